#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts the host's root, read-only, and runs the job that the host left in the share.
/bin/busybox --install -s /bin
while read -r module; do
    case $module in
    mac80211_hwsim*) insmod "/modules/$module" radios=8 support_p2p_device=0 ;;
    *) insmod "/modules/$module" ;;
    esac
done </modules/order

mkdir -p /host /proc /sys /dev /run /var
ln -s /run /var/run
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t debugfs debugfs /sys/kernel/debug
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /run

options=trans=virtio,version=9p2000.L,msize=512000
mkdir /run/share
mount -t 9p -o "$options" share /run/share
mount -t 9p -o "$options,ro,cache=loose" host /host
for folder in /proc /sys /dev /run; do mount -o rbind $folder /host$folder; done

chroot /host /bin/sh /run/share/job.sh
echo $? >/run/share/status
poweroff -f
