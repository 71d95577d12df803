# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the suites for guests with a myna-card share. In them, the card's netdev is card0.
# shellcheck source=tests/guest/lib.sh
. "$TOP/tests/guest/lib.sh"

card_function() { dirname "$(grep -lx 0x15b3 /sys/bus/pci/devices/*/vendor)"; }

# load_mlx5 [MODULE]...: mlx5_core and those modules, with card0 up.
# shellcheck disable=SC2120 # a reload needs none
load_mlx5() {
	local netdev

	modprobe -a mlx5_core "$@" || return
	netdev=$(echo "$(card_function)"/net/*)
	[ "${netdev##*/}" = card0 ] || ip link set "${netdev##*/}" name card0 || return
	ip link set card0 up && within "$LIMIT" grep -qx up /sys/class/net/card0/operstate
}

# card_fault 1|2: the function reports a fatal error, or stops answering commands.
card_fault() {
	printf '%b' "\\0$1" |
		dd of="$(card_function)/config" bs=1 seek=$((0xf0)) conv=notrunc status=none
}

# on_both FUNCTION [ARGUMENT]...: run one of this file's functions in both guests at once.
on_both() {
	local other status=0

	spawn peer bash -c ". tests/guest/lib-card.sh && $*"
	other=$!
	"$@" || status=$?
	wait $other && return $status
}

# card_host HOST ADDRESS/PREFIX: make its card, under stock mlx5_ib, the device that tests use.
card_host() {
	DEV[$1]=mlx5_0
	address "$1" card0 "$2" && within "$LIMIT" gid_index "$1" >/dev/null
}

# two_cards: "root" and "peer" as 10.0.0.1 and 10.0.0.2, under stock mlx5.
two_cards() {
	on_both load_mlx5 mlx5_ib && card_host root 10.0.0.1/24 && card_host peer 10.0.0.2/24
}

# two_adapters: the guests' cards if they have any, and otherwise myna on eth0.
two_adapters() { if [ -n "$CARD" ]; then two_cards; else two_guests myna; fi; }

# statistic HOST NAME: a counter of "ethtool -S".
statistic() { on "$1" ethtool -S card0 | awk -v name="$2:" '$1 == name { print $2 }'; }

# grows HOST NAME COMMAND...: COMMAND succeeds, and makes that counter grow.
grows() {
	local before

	before=$(statistic "$1" "$2")
	"${@:3}"
	[ "$(statistic "$1" "$2")" -gt "$before" ] || { echo "$2 of $1 stays at $before" && false; }
}

# reaches ADDRESS [PING OPTION]...: from the first guest
reaches() { says ' 0% packet loss' busybox ping -c 2 -A -W "$LIMIT" "${@:2}" "$1"; }

# tcp_transfer ADDRESS [MIB]: the second guest listens there, and gets every byte.
tcp_transfer() {
	local sum

	head -c "${2:-4}M" /dev/urandom >"$WORK/data"
	sum=$(md5sum <"$WORK/data")
	BY_TCP=1 pair peer busybox nc -l -p 5001 -e sh -c 'md5sum >/run/sum' -- \
		root bash -c "cat $WORK/data >/dev/tcp/$1/5001"
	same "$sum" "$(on peer cat /run/sum)"
}

# What mlx5 has logged at the level of a warning or worse.
complaints() { dmesg -l emerg,alert,crit,err,warn | grep -iE 'mlx5|infiniband|card0' || true; }

no_complaints() {
	same '' "$(complaints)"
	[ "$GUESTS" = 1 ] || same '' "$(on peer bash -c "$(declare -f complaints); complaints")"
}
