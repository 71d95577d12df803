#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every transport between two myna-cards under stock mlx5, which copy directly.
# guest: --guests 2 --card --no-myna --memory 1024
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

# Whether an RC transfer of 20 messages of 64 KiB shows as frames on the switch
takes_path() {
	local before frames

	before=$(statistic root tx_packets_phy)
	perftest peer root ib_write_bw -n 20
	frames=$(($(statistic root tx_packets_phy) - before))
	if [ -n "${PACKETS:-}" ]; then
		[ $frames -ge 1280 ]
	else
		# perftest's own TCP connection sends a few.
		[ $frames -lt 200 ]
	fi
}

multicast() {
	local options=(-m 239.1.1.1 -C 10 -S 500) receiver

	spawn root timeout "$LIMIT" stdbuf -oL mckey "${options[@]}" -b "${ADDR[root]}" >"$WORK/mckey"
	receiver=$!
	within "$LIMIT" grep -q 'joined' "$WORK/mckey"
	on peer timeout "$LIMIT" mckey "${options[@]}" -b "${ADDR[peer]}" -s
	wait $receiver
	says 'data transfers complete' cat "$WORK/mckey"
}

connected_and_datagrams() {
	pingpong peer root ibv_rc_pingpong -n 20 -c
	pingpong peer root ibv_ud_pingpong -n 20 -c
	perftest peer root ib_read_bw -n 20
	perftest peer root ib_write_bw -n 20 -c DC
}

# over INTERFACE ADDRESS1 ADDRESS2 PREFIX
over() {
	address root "$1" "$2/$4"
	address peer "$1" "$3/$4"
	within "$LIMIT" gid_index root
	within "$LIMIT" gid_index peer
	compare_data peer root
	# The programs exchange their parameters over IPv4.
	pingpong_at ibv_rc_pingpong
	ROCE=1 pingpong_at ibv_ud_pingpong
}

pingpong_at() {
	BY_TCP=1 pair peer "$1" -n 20 -c -g "$(gid_index peer)" -- \
		root "$1" -n 20 -c -g "$(gid_index root)" 10.0.0.2
}

vlan() {
	ip link add link card0 name vlan7 up type vlan id 7
	on peer ip link add link card0 name vlan7 up type vlan id 7
	over vlan7 10.0.7.1 10.0.7.2 24
}

must two_cards
check "RC takes the path that was asked for" takes_path
check "rping -V" compare_data peer root
check "rping -V, within one guest" compare_data root root
check "ucmatose" cm_pair peer root ucmatose -c 2
check "udaddy" cm_pair peer root udaddy
for kind in rc uc ud srq xsrq; do
	check "ibv_${kind}_pingpong" pingpong peer root "ibv_${kind}_pingpong" -n 40
done
check "ibv_rc_pingpong, sleeping for events" pingpong peer root ibv_rc_pingpong -n 40 -e -c
each_perftest "two guests" peer root
for run in "write_bw -c UC" "send_lat -c UC" "send_bw -c UD" "send_lat -c UD" "write_bw -c XRC" \
	"read_lat -c XRC" "send_bw -c XRC" "atomic_bw -c XRC" {write,read,send,atomic}"_bw -c DC"; do
	# shellcheck disable=SC2086 # a program and its options
	check "ib_$run" perftest peer root ib_$run -n 20
done
check "mckey" multicast
ROCE=1 check "RC, UD and DC over RoCE v1" connected_and_datagrams
check "RoCE over IPv6" over card0 fd00::1 fd00::2 64
check "RoCE over a VLAN" vlan
check "mlx5 has logged no warning" no_complaints
finish
