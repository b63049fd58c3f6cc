#!/bin/sh
# Packs a built program and the libtorch that it links against into a .deb, and prints the file's path.
#
#   package.sh PROGRAM FOLDER
set -eu
umask 022

program=$(realpath "${1:?usage: package.sh PROGRAM FOLDER}")
out=$(realpath "${2:?usage: package.sh PROGRAM FOLDER}")
root=$(cd "$(dirname "$0")/.." && pwd)
version=$("$program" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
deb=$out/airlint_${version}_$architecture.deb

work=$(mktemp -d "$out/package.XXXXXX")
trap 'rm -rf "$work"' EXIT
tree=$work/debian/airlint
share=$tree/usr/share
doc=$share/doc/airlint

# The program, and the libraries that Debian does not have.
install -D -s "$program" "$tree/usr/bin/airlint"
patchelf --set-rpath /usr/lib/airlint "$tree/usr/bin/airlint"
ldd "$program" | sed -En 's/^\s*lib(torch|c10|cudart|cupti)\S* => (.*) \(0x.*/\2/p' | while read -r library; do
    install -D -m 0644 -t "$tree/usr/lib/airlint" "$library"
done
for terms in "$(patchelf --print-rpath "$program")"/../../*.dist-info/licenses; do
    wheel=$(basename "${terms%.dist-info/licenses}")
    case $wheel in torch-* | nvidia_cuda_runtime-* | nvidia_cuda_cupti-*)
        install -D -m 0644 -t "$doc/licenses/$wheel" "$terms"/*
        ;;
    esac
done

# The service and its settings.
install -D -m 0644 -t "$tree/lib/systemd/system" "$root/deploy/debian/airlint.service"
mkdir -p "$tree/etc/airlint" "$tree/DEBIAN"
sed 's/#> data_dir:/data_dir:/; s/Every value here is/Every value here but data_dir is/' "$root/config/airlint.yaml" \
    >"$tree/etc/airlint/airlint.yaml"

# What there is to read, and to try.
"$program" manual "$share/man/man1"
gzip -9n "$share"/man/man1/*
mkdir -p "$share/bash-completion/completions" "$share/zsh/vendor-completions" "$share/fish/vendor_completions.d"
"$program" completions bash >"$share/bash-completion/completions/airlint"
"$program" completions zsh >"$share/zsh/vendor-completions/_airlint"
"$program" completions fish >"$share/fish/vendor_completions.d/airlint.fish"
install -D -m 0644 -t "$doc" "$root/deploy/debian/copyright"
cp -r --no-preserve=mode "$root/docs" "$doc"
install -D -m 0644 -t "$share/airlint" "$root/tests/samples/ap-full.pcap" "$root/deploy/prometheus/rules.yml"
install -m 0644 "$root/deploy/grafana/dashboards/airlint.json" "$share/airlint/dashboard.json"

# What dpkg needs.
cd "$work"
touch debian/control
libraries=$(dpkg-shlibdeps -O --warnings=0 --ignore-missing-info -l"$tree/usr/lib/airlint" \
    "$tree/usr/bin/airlint" "$tree"/usr/lib/airlint/*)
cd "$tree"
Version=$version Architecture=$architecture Libraries=${libraries#*=} Size=$(du -sk . | cut -f1) \
    Maintainer="${DEBFULLNAME:-airlint} <${DEBEMAIL:-airlint@example.org}>" \
    envsubst <"$root/deploy/debian/control" >DEBIAN/control
install "$root/deploy/debian/postinst" "$root/deploy/debian/prerm" "$root/deploy/debian/postrm" DEBIAN
echo /etc/airlint/airlint.yaml >DEBIAN/conffiles
find lib usr -type f -exec md5sum {} + >DEBIAN/md5sums
dpkg-deb --root-owner-group -Zzstd -z9 --build . "$work/built.deb" >/dev/null
mv "$work/built.deb" "$deb"
echo "$deb"
