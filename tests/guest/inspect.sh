#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Find out why a QP has stalled, with the myna command and the counters alone.
# shellcheck source=tests/guest/lib-tool.sh
. "$(dirname "$0")/lib-tool.sh"

finds_the_cause() {
	local sender peer

	sender=$(myna qp | awk '/waits for the peer to post a receive/ { print $1, $2, $5 }')
	same "${DEV[root]} $(qpn sender) $(qpn receiver)" "$sender"
	peer=$(myna qp -d "${DEV[b]}" "${sender##* }")
	says '^rq_posted +0$' echo "$peer"
	says '^rnr_naks_sent +[1-9]' echo "$peer"
	says "^pid +$stalled$" echo "$peer"
	[ "$(counter root rx_rnr_naks)" -gt 0 ]
	[ "$(counter b tx_rnr_naks)" -gt 0 ]
	same 0 "$(counter root tx_rnr_naks)"
}

equals_query_qp() {
	myna qp -j >"$WORK/live"
	jq -c --slurpfile query "$WORK/query" --arg a "${DEV[root]}" --arg b "${DEV[b]}" \
		-f "$TOP/tests/tool/query.jq" "$WORK/live" >"$WORK/compared"
	same '{"compared":57,"different":[]}' "$(<"$WORK/compared")"
}

follows_the_references() {
	local cq

	cq=$(myna qp -d "${DEV[root]}" "$(qpn sender)" | awk '$1 == "send_cq" { print $2 }')
	same $'producer 1\nconsumer 1' \
		"$(myna cq -d "${DEV[root]}" "$cq" | awk '/^(producer|consumer)/ { print $1, $2 }')"
}

keys_match_the_core() {
	local keys

	keys=$(rdma resource show mr dev "${DEV[b]}" | grep -o 'lkey 0x[0-9a-f]*' | cut -c6- | sort)
	[ -n "$keys" ]
	same "$keys" "$(myna mr -d "${DEV[b]}" | awk '$4 == "user" { print $3 }' | sort)"
}

shows_the_srq() {
	local srq

	srq=$(myna qp -d "${DEV[b]}" "$(qpn dct)" | awk '$1 == "srq" { print $2 }')
	if grep -q nldev_res_get_srq_raw /proc/kallsyms; then
		says "^${DEV[b]} +$srq .* $stalled +verbs-test" myna srq
	else
		refuses 'this kernel cannot dump SRQs' myna srq
	fi
}

# The sender's retries change its context all the time, and the receiver's indices stay.
saved_equals_live() {
	local lasting='/^(pid|command|id|rnr_naks_sent) /d'

	rdma -j -r resource show qp >"$WORK/saved"
	same "$(myna qp -d "${DEV[b]}" "$(qpn receiver)" | sed -E "$lasting")" \
		"$(myna qp -d "${DEV[b]}" "$(qpn receiver)" -f "$WORK/saved" | sed -E "$lasting")"
}

as_nobody() {
	cp "$TOP/build/myna" /run/myna
	setpriv --reuid 65534 --regid 65534 --clear-groups /run/myna "$@"
}

doctor_names_the_gid() {
	says "use GID index $(gid_index root) for 10.0.0.1 " as_nobody doctor
}

doctor_finds_faults() {
	local report

	ip address flush veth_root
	ip link set veth_root down mtu 300
	ip link add br0 type bridge
	ip link set veth_root master br0
	ulimit -l 64
	report=$(myna doctor) && return 1
	for fault in 'port is down' 'veth_root has no address' 'MTU 300 is too small' 'only 64 KiB' \
		'port of a bond or bridge'; do
		says "$fault" echo "$report"
	done
}

doctor_finds_rxe() {
	load_rxe
	cable root veth0 b veth1
	rdma link add rxe0 type rxe netdev veth0
	refuses 'PROBLEM +rxe holds UDP port 4791' myna doctor
	refuses 'ok +nothing else holds UDP port 4791' on b "$TOP/build/myna" doctor
	refuses 'no myna device' myna qp
}

must two_hosts root myna b myna
must stall
check "the table and the counters tell why a QP stalls" finds_the_cause
check "decoded fields equal query_qp's, for RC, DCI and DCT" equals_query_qp
check "a QP's CQ shows its one completion" follows_the_references
check "memory keys equal the core's" keys_match_the_core
check "a DCT's SRQ is shown, where the kernel can" shows_the_srq
check "a saved dump decodes as the live one" saved_equals_live
check "a user without privilege is told so" refuses 'try sudo' as_nobody qp
unstall
check "doctor passes a good set-up and names its GID index" doctor_names_the_gid
check "doctor finds a bad link, address, MTU and memlock limit" doctor_finds_faults
cleanup
check "doctor finds rxe on the port" doctor_finds_rxe
finish
