#!/bin/sh
# Installs a .deb into a clean Debian root that cannot see the checkout, boots it, and uses it. Needs root.
#
#   install.sh PACKAGE [MIRROR]
set -eu

deb=$(realpath "${1:?usage: install.sh PACKAGE [MIRROR]}")
work=$(mktemp -d /var/tmp/airlint-install.XXXXXX)
root=$work/root container='' init=''
sample=/usr/share/airlint/ap-full.pcap

finish() {
    status=$?
    [ $status = 0 ] || [ -z "$init" ] || inside journalctl -u airlint -n 30 --no-pager || true
    [ -z "$container" ] || { kill "$container" && wait "$container"; } || true
    rm -rf --one-file-system "$work"
    exit $status
}
trap finish EXIT

inside() { nsenter --target "$init" --all env -i PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"; }

# expect TEXT COMMAND...: the command's output comes to hold the text.
expect() {
    text=$1
    shift
    for _ in $(seq 60); do
        said=$(inside "$@" 2>&1) || true
        case $said in *"$text"*) echo "ok  $*: $text" && return ;; esac
        sleep 0.5
    done
    printf 'FAILED  %s: expected %s, got:\n%s\n' "$*" "$text" "$said" >&2
    exit 1
}

debootstrap --variant=minbase --include=systemd,dbus,iproute2,procps,man-db bookworm "$root" \
    "${2:-http://deb.debian.org/debian}" >/dev/null
cp "$deb" "$root/airlint.deb"
chroot "$root" apt-get update -qq
DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y -qq --no-install-recommends /airlint.deb >/dev/null

systemd-nspawn --quiet --boot --register=no --keep-unit --private-network --console=pipe --directory "$root" \
    </dev/null >/dev/null &
container=$!
until init=$(pgrep --parent $container --exact systemd); do kill -0 $container && sleep 0.2 || exit 1; done
expect =active systemctl show --property ActiveState multi-user.target

expect "error ap_full" setpriv --reuid nobody airlint scan $sample
expect --html man airlint-scan
expect disabled systemctl is-enabled airlint
inside systemd-analyze verify airlint.service
inside systemd-analyze security --threshold=20 airlint.service | tail -1

# A tap device with radiotap's link type stands in for a radio. It plays the sample when /run/play appears.
# shellcheck disable=SC2016
inside systemd-run --quiet perl -e '
    open(TAP, "+<", "/dev/net/tun") and ioctl(TAP, 0x400454ca, my $request = pack("a16 s x22", "mon0", 0x1002))
        and ioctl(TAP, 0x400454cd, 803) and system("ip link set mon0 up") == 0 or die $!;
    sleep 1 until -e "/run/play";
    open(PCAP, "<", $ARGV[0]) and read(PCAP, $_, 24);
    while (read(PCAP, $_, 16)) { read(PCAP, $_, unpack("x8 V")); syswrite(TAP, $_); select(undef, undef, undef, 0.002) }
    sleep' $sample
expect radiotap ip link show up dev mon0
inside sed -i 's/#> \(- interface: mon0\|json_lines:\)/\1/' /etc/airlint/airlint.yaml
inside systemctl enable --quiet --now airlint
expect capturing airlint status
inside touch /run/play
expect ap_full airlint alerts
expect ap_full cat /var/log/airlint/alerts.jsonl

daemon=$(inside systemctl show --value --property MainPID airlint)
expect airlint ps -o user= "$daemon"
expect "$(printf 'CapEff:\t0000000000002000')" cat "/proc/$daemon/status"
expect "$(printf 'Seccomp:\t2')" cat "/proc/$daemon/status"
cp "$(dirname "$0")/../models/default.safetensors" "$root/site.safetensors"
inside airlint model load /site.safetensors --data-dir /var/lib/airlint >/dev/null
inside systemctl reload airlint
expect "INFO reloaded" journalctl -u airlint

# An upgrade restarts the daemon, and keeps its settings and alerts.
inside dpkg -i /airlint.deb >/dev/null
[ "$(inside systemctl show --value --property MainPID airlint)" != "$daemon" ]
expect capturing airlint status
expect ap_full airlint alerts

inside dpkg --purge airlint >/dev/null
expect inactive systemctl is-active airlint
left=$(inside find /etc /usr /var/lib /var/log -name '*airlint*')
[ -z "$left" ] || { echo "FAILED  a purge left: $left" >&2 && exit 1; }
echo "ok  all"
