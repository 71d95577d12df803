# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the suites for myna_ib on a myna-card share. myna_nic is never loaded in them.
# shellcheck source=tests/guest/lib-card.sh
. "$TOP/tests/guest/lib-card.sh"

# drive myna_ib|mlx5_ib: load that driver for the card, with card0 up, as the manual says.
drive() {
	undrive || return
	if [ "$1" = mlx5_ib ]; then
		load_mlx5 mlx5_ib
		return
	fi
	load_mlx5 ib_uverbs && insmod "$MYNA_MODULES/myna_ib.ko" &&
		insmod "$MYNA_MODULES/myna_mlx5.ko" && [ -d /sys/class/infiniband/myna0 ]
}

undrive() {
	local module

	for module in myna_ktest myna_mlx5 myna_ib mlx5_ib; do
		[ ! -d /sys/module/$module ] || rmmod $module || return
	done
}

# at HOST FUNCTION [ARGUMENT]...: run one of this file's functions there.
at() { if [ "$1" = peer ]; then on peer bash -c ". tests/guest/lib-pci.sh && ${*:2}"; else "${@:2}"; fi; }

# pci_host HOST DRIVER: "root" as 10.0.0.1 or "peer" as 10.0.0.2, under that driver.
pci_host() {
	at "$1" drive "$2" || return
	name_host "$1" "$2"
}

name_host() {
	DEV[$1]=${2/%myna_ib/myna0}
	DEV[$1]=${DEV[$1]/%mlx5_ib/mlx5_0}
	on "$1" ip address flush card0 scope global &&
		address "$1" card0 "10.0.0.$([ "$1" = root ] && echo 1 || echo 2)/24" &&
		within "$LIMIT" gid_index "$1" >/dev/null
}

# pci_hosts PEER_DRIVER: both guests at once, the first under myna_ib.
pci_hosts() {
	at peer drive "$1" &
	drive myna_ib && wait $! && name_host root myna_ib && name_host peer "$1"
}

# The card must be a bare ConnectX to the driver, and no software adapter may be there.
standard_only() {
	[ ! -d /sys/module/myna_nic ]
	says myna cat /sys/class/infiniband/myna0/hca_type
	[ -e /sys/class/infiniband/myna0/ports/1/hw_counters/out_of_buffer ]
}

# An earlier suite of the same boot may have injected faults.
earlier_log=$(dmesg | wc -l)

# Unload, and see that nothing is left and that no command was refused on the way.
leaves_cleanly() {
	undrive
	same '' "$(find /sys/class/infiniband -mindepth 1)"
	same '' "$(dmesg | tail -n "+$((earlier_log + 1))" |
		grep -E 'failed to release|timed out|did not drain|still busy' || true)"
}

finish_pci() {
	undrive
	[ "$GUESTS" = 1 ] || at peer undrive
	finish
}
