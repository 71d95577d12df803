#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each queue and delay against myna and rxe, with the rates. It needs a machine at rest.
# shellcheck source=tests/guest/lib-paths.sh
. "$(dirname "$0")/lib-paths.sh"

# fills READER SERVER QUEUE: a busy machine can only lower the rate, so the best of three counts.
fills() {
	for _ in 1 2 3; do
		served "$@" 2
		((100 * rate < 80 * LINK_RATE)) || break
	done
	holds "100 * $rate >= 80 * $LINK_RATE"
}

# outruns_rxe: the same target, read by rxe and then by myna.
outruns_rxe() {
	local theirs

	impair "root b" delay 25ms
	stream root b 4 reads/rc
	theirs=$rate
	figure "rxe reads $theirs KiB/s"
	far b root 4 reads/rc 2
	holds "$rate >= 2 * $theirs"
}

# beside_tcp INITIATOR TARGET CASE SENDER RECEIVER QUEUE_HOST IF QUEUE: both cross that queue.
beside_tcp() {
	local pid tcp

	unshape "$1" "$2"
	# Packets keep their sockets across a veth, so a switch's queue would hold the senders
	# back as their own does. netem cuts that tie, as a cable would.
	[ "$6" != switch ] || impair "$1 $2" delay 200us
	shape "$6" "$7" "$8" 64k
	spawn "$5" qperf >/dev/null
	BY_TCP=1 within "$LIMIT" listening "$5"
	path "$1" "$2" -t 8 "path.$3" >"$WORK/stream" &
	pid=$!
	flows "$1"
	[[ $(on "$4" qperf "${ADDR[$5]}" -t 5 -uu -m 16384 tcp_bw quit) =~ bw\ +=\ +([0-9]+) ]]
	tcp=$((BASH_REMATCH[1] / 1024))
	wait $pid
	on "$6" tc qdisc delete dev "$7" root
	figure "TCP $tcp KiB/s of 4883; the QP $(grep -o '[0-9]* KiB/s' "$WORK/stream"), partly alone"
	holds "100 * $tcp >= 40 * 4883"
}

# switched HOST1 TYPE1 HOST2 TYPE2: as two_hosts, but through a bridge with ports to_HOST.
switched() {
	local host n=0

	add_host switch && on switch ip link add br0 up type bridge || return
	for host in "$1" "$3"; do
		cable "$host" "veth_$host" switch "to_$host" &&
			on switch ip link set "to_$host" master br0 &&
			address "$host" "veth_$host" "10.0.0.$((++n))/24" || return
	done
	adapter "$1" "$2" && adapter "$3" "$4"
}

# against PEER LABEL: myna is on b.
against() {
	local queue

	must in_order switch "to_$1"
	must in_order switch to_b
	for queue in tbf fq_codel; do
		check "$queue: a long UC SEND reaches $2" long_send b "$1" $queue
		check "$queue: $2's long READs fill the link" fills "$1" b $queue
		check "$queue at a switch: TCP beside writes to $2" \
			beside_tcp b "$1" writes/rc b "$1" switch "to_$1" $queue
	done
	check "tbf at a switch: TCP beside READs from $2" \
		beside_tcp b "$1" reads/rc "$1" b switch to_b tbf
	check "tbf at the sender: TCP beside writes to $2" \
		beside_tcp b "$1" writes/rc b "$1" b veth_b tbf
	check "50 ms: writes to $2" far b "$1" 3 writes/rc 2
	check "50 ms: adds on $2" far b "$1" 3 adds/rc 2
	check "$2's losses draw few NAKs" few_naks "$1" b 2
	unshape "$1" b
}

must switched a myna b myna
against a myna
for case in reads/rc reads/dc writes/dc adds/dc; do
	check "50 ms: $case on myna" far b a 3 $case 2
done
for case in reads/rc reads/dc; do
	check "5% loss: $case on myna" repaired b a 2 $case
done
cleanup

must switched root rxe b myna
against root rxe
check "50 ms: READs from rxe are twice as fast as its own" outruns_rxe
finish
