#!/bin/sh
# Gives the interface the address that udhcpc or dhclient has leased.
address=${ip:-${new_ip_address:-}}
case ${1:-${reason:-}} in
bound | BOUND | REBOOT)
    /bin/busybox ifconfig "${interface:?}" "$address" netmask 255.255.255.0
    ;;
esac
