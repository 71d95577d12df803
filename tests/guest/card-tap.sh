#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A myna-card in the first guest, through a tap, with rxe and with myna_nic in the second.
# guest: --tap --memory 1024
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

# connect TYPE
connect() {
	load_mlx5 mlx5_ib && card_host root 10.0.0.1/24 && on peer ip link set eth0 up &&
		address peer eth0 10.0.0.2/24 && adapter peer "$1" eth0 "${1}0"
}

# both_roles COMMAND [ARGUMENT]...: with the card as the client, and then as the server.
both_roles() { "$1" peer root "${@:2}" && "$1" root peer "${@:2}"; }

# perftest asks for as many READs in flight as its peer offers. rxe offers 128, which
# mlx5_ib refuses on any ConnectX.
reads=(-o 16)

# bulk RC|DC
bulk() {
	both_roles perftest ib_write_bw -n 10 -c "$1"
	both_roles perftest ib_read_bw -n 10 -c "$1" "${reads[@]}"
}

# A ping-pong would not do under loss: it may end before its last ACK is sent again.
rc() {
	both_roles compare_data
	bulk RC
}

# lossy COMMAND...: 1% each way at the second guest, which must have dropped in both directions.
# Each packet goes singly, so that a drop takes one and not a batch. Unlike a filter, netem
# hides its drops from the sender, as a network would; rxe stalls for good if it sees one.
lossy() {
	local status=0

	on peer ethtool -K eth0 gro off
	[ "$type" != myna ] || on peer sh -c 'echo 0 >/sys/module/myna_nic/parameters/gso'
	on peer tc qdisc add dev eth0 root netem loss 1%
	on peer tc qdisc add dev eth0 ingress
	on peer tc filter add dev eth0 ingress basic match 'cmp(u16 at 22 layer 1 eq 4791)' \
		action pass random netrand drop 100
	"$@" &
	wait $! || status=$?
	same 2 "$(on peer tc -s qdisc show dev eth0 | grep -c 'dropped [1-9]')" || status=$?
	on peer tc qdisc delete dev eth0 root
	on peer tc qdisc delete dev eth0 ingress
	return $status
}

for type in rxe myna; do
	must connect $type
	check "ping and TCP, to $type's guest" eval 'reaches 10.0.0.2; tcp_transfer 10.0.0.2 1'
	check "RC with $type" rc
	check "atomics with $type" both_roles perftest ib_atomic_bw -n 20 "${reads[@]}"
	check "UD with $type" both_roles pingpong ibv_ud_pingpong -n 10 -c
	check "RC with $type, at 1% loss" lossy rc
	if [ $type = myna ]; then
		check "DC with myna" bulk DC
		check "DC with myna, at 1% loss" lossy bulk DC
	fi
	cleanup
done
finish
