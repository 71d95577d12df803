#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# RC against the kernel's rxe in both roles, and tshark's reading of the packets.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

programs() {
	check "ibv_rc_pingpong -c, $1" pingpong "$2" "$3" ibv_rc_pingpong -n 50 -c
	check "rping -V, $1" compare_data "$2" "$3"
	each_perftest "$@"
}

# myna's packets must all decode, and hold between them each RC opcode that the
# programs cause: SEND and WRITE in parts, READ request and
# responses, ACK, atomic ACK and fetch-and-add; and rdma_cm's UD SEND.
decodes() {
	local opcode

	capture b "$OUT/rxe.pcap"
	pingpong root b ibv_rc_pingpong -n 2
	compare_data root b
	compare_data b root
	perftest root b ib_atomic_bw -n 5
	perftest b root ib_atomic_bw -n 5
	within "$LIMIT" says UDP tcpdump -nr "$OUT/rxe.pcap" -c 1 "src ${ADDR[b]} and udp[8] = 18"
	stop_capture
	tshark -nr "$OUT/rxe.pcap" --disable-protocol rpcordma -Y "ip.src == ${ADDR[b]}" \
		-T fields -e infiniband.bth.opcode -e _ws.malformed | sort -u >"$WORK/opcodes"
	same '' "$(grep -vxP '\d+\t' "$WORK/opcodes")"
	for opcode in 0 1 2 4 6 7 8 12 13 14 15 17 18 20 100; do
		says "^$opcode\\s" cat "$WORK/opcodes" >/dev/null
	done
}

# rxe keeps nothing that follows a hole, and must ignore myna's reports of them.
# The delay puts several holes in flight.
lossy() {
	local host

	param gso 0
	for host in root b; do
		on $host tc qdisc add dev "${NETDEV[$host]}" root netem delay 10ms
		on $host tc qdisc add dev "${NETDEV[$host]}" ingress
		on $host tc filter add dev "${NETDEV[$host]}" ingress basic \
			match 'meta(pkt_len gt 1000)' action pass random netrand drop 20
	done
	"$TOP/build/verbs-test" "$(endpoint root)" "$(endpoint b)" data.lossy/rc
	"$TOP/build/verbs-test" "$(endpoint b)" "$(endpoint root)" data.lossy/rc
	says ' tx_hole_reports [1-9]' rdma statistic show link myna_b/1
	says ' retransmitted_packets [1-9]' rdma statistic show link myna_b/1
}

must two_hosts root rxe b myna
programs "myna to rxe" root b
programs "rxe to myna" b root
check "tshark decodes myna's packets as RoCEv2" decodes
check "both roles keep every byte with 5% of the data lost" lossy
finish
