#!/bin/sh
# Builds the guest's kernel and initramfs in the per-user cache.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/airlint/lab
PATH=$PATH:/usr/sbin:/sbin

MODULES="virtio_pci 9pnet_virtio 9p ccm gcm ghash_generic cmac ctr cbc ecb drbg sha512_generic md4 des_generic
    algif_hash algif_skcipher pkcs8_key_parser sch_ingress cls_u32 act_gact bridge mac80211_hwsim"

"$here/../../deploy/setup.sh" apt qemu-system-x86 kmod cpio openssl iproute2 python3 dbus-daemon dbus-bin \
    libnl-3-200 libnl-genl-3-200 libnl-route-3-200 libpcsclite1 libell0 libreadline8 libsqlite3-0 \
    libnetfilter-conntrack3 libnftables1

mkdir -p "$cache"
cd "$cache"

# These are unpacked and never installed: as services they would take over the host's own Wi-Fi.
if [ ! -d root ]; then
    rm -rf unpack
    mkdir -p unpack/root
    kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
    (cd unpack && apt-get download -qq "$kernel" busybox-static wireless-regdb hostapd wpasupplicant iwd iw \
        dnsmasq-base isc-dhcp-client)
    for deb in unpack/*.deb; do dpkg -x "$deb" unpack/root; done
    depmod -b unpack/root "${kernel#linux-image-}"
    mv unpack/root root
    rm -rf unpack
fi

[ -d pki ] || "$here/make-pki.sh" "$cache/pki"

stamp=$(cat "$here"/*.sh pki/* | cksum)
if [ "$stamp" != "$(cat stamp 2>/dev/null)" ]; then
    rm -rf initramfs
    mkdir -p initramfs/bin initramfs/sbin initramfs/etc initramfs/modules initramfs/lib/firmware
    cp root/boot/vmlinuz-* vmlinuz
    cp root/bin/busybox initramfs/bin/
    install -m 755 "$here/init.sh" initramfs/init
    cp -R pki "$here/lease.sh" initramfs/
    printf '%s\n' root:x:0:0::/: nobody:x:65534:65534::/: >initramfs/etc/passwd
    cp root/sbin/wpa_supplicant root/sbin/iw root/sbin/dhclient root/usr/sbin/hostapd root/usr/sbin/dnsmasq \
        root/usr/libexec/iwd /sbin/ip /sbin/tc /usr/bin/dbus-daemon /usr/bin/dbus-send initramfs/sbin/
    # MSCHAPv2 needs MD4 and DES, which OpenSSL loads at run time.
    ldd initramfs/sbin/* | grep -o '/lib[^ ]*' | sort -u |
        xargs cp -L --parents -t initramfs /usr/lib/x86_64-linux-gnu/ossl-modules/legacy.so
    cp root/lib/firmware/regulatory.db-debian initramfs/lib/firmware/regulatory.db
    cp root/lib/firmware/regulatory.db.p7s-debian initramfs/lib/firmware/regulatory.db.p7s
    # shellcheck disable=SC2086
    modprobe -d root -S "$(ls root/lib/modules)" --show-depends -a $MODULES |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            cp "$module" initramfs/modules/
            basename "$module" >>initramfs/modules/order
        done
    (cd initramfs && find . | cpio --quiet -o -H newc) >initramfs.cpio
    rm -rf initramfs
    echo "$stamp" >stamp
fi
