#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What myna-card records: frames, as tshark reads them, and commands and kernel WQEs.
# guest: --guests 2 --no-myna --memory 1024 --card-option --pcap=card.pcap --card-option --record=card.txt
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

traffic() {
	pingpong peer root ibv_rc_pingpong -n 2
	pingpong peer root ibv_ud_pingpong -n 2
	perftest peer root ib_write_bw -n 5 -s 4096
	perftest peer root ib_read_bw -n 5 -s 4096
	perftest peer root ib_atomic_bw -n 5
}

# decodes FILTER OPCODE...: the frames that FILTER picks all decode, and have those opcodes.
decodes() {
	local opcode

	tshark -nr "$OUT/card.pcap" --disable-protocol rpcordma -Y "$1 && infiniband.bth.opcode < 192" \
		-T fields -e infiniband.bth.opcode -e _ws.malformed | sort -u >"$WORK/opcodes"
	same '' "$(grep -vxP '\d+\t' "$WORK/opcodes")"
	for opcode in "${@:2}"; do
		says "^$opcode\\s" cat "$WORK/opcodes" >/dev/null
	done
}

# SEND, WRITE and READ in parts, ACK, atomic ACK, fetch-and-add, and UD's SEND
opcodes=(0 1 2 6 7 8 12 13 14 15 17 18 20 100)

# CREATE_QP with a good reply, and a UMR (opcode 0x25), from each function
recorded() {
	local n

	for n in 0 1; do
		grep -qE "^$n command 0x500 0500[0-9a-f]+ 00[0-9a-f]{30}$" "$OUT/card.txt"
		grep -qE "^$n wqe 0x[0-9a-f]+ [0-9a-f]{6}25" "$OUT/card.txt"
	done
}

service_level() {
	local host n=0

	for host in root peer; do
		on $host ip link add vlan7 link card0 up type vlan id 7
		address $host vlan7 "10.0.7.$((++n))/24"
		within "$LIMIT" gid_index $host
	done
	pingpong peer root ibv_rc_pingpong -n 2 -l 5
	same 5 "$(tshark -nr "$OUT/card.pcap" -Y 'vlan.id == 7 && udp.dstport == 4791' \
		-T fields -e vlan.priority | sort -u)"
}

must two_cards
check "RoCE v2 traffic" traffic
ROCE=1 check "RoCE v1 traffic" traffic
check "tshark decodes RoCE v2" decodes udp "${opcodes[@]}"
check "tshark decodes RoCE v1" decodes 'eth.type == 0x8915' "${opcodes[@]}"
check "commands and kernel WQEs are recorded" recorded
check "the service level is the VLAN priority" service_level
finish
