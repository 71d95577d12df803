#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Faults on demand, counters and tracepoints, as the manual describes them.
# shellcheck source=tests/guest/lib-tool.sh
. "$(dirname "$0")/lib-tool.sh"

faults=/sys/kernel/debug/myna/myna_root
tracing=/sys/kernel/tracing

# inject FILE TEXT
inject() { echo "$2" >"$faults/$1"; }

rounds() { pingpong b root ibv_rc_pingpong -n "$1" -s 100; }

qp_error() {
	inject qp_error "$(qpn sender)"
	says "^myna_root +$(qpn sender) +RC +ERR .*injected through debugfs" myna qp
	says "^myna_root +$(qpn dci) +DCI +RTS" myna qp
}

bad_input() {
	refuses 'No such' inject qp_error 16000000
	refuses 'Invalid' inject qp_error word
	refuses 'Invalid' inject fail_request '1 99'
	refuses 'Invalid' inject fail_request 1
}

# The peer waits for a message that never comes, so it is ended by hand.
fail_request() {
	local server

	spawn b ibv_rc_pingpong -d myna_b -g "$(gid_index b)" -s 100
	server=$!
	within "$LIMIT" listening b
	inject fail_request '5 10'
	refuses 'Failed status remote access error \(10\)' timeout "$LIMIT" \
		ibv_rc_pingpong -d myna_root -g "$(gid_index root)" -s 100 "${ADDR[b]}"
	# Four messages went out before it.
	says '^msn +4$' myna qp -l -d myna_b
	kill $server
}

fail_command() {
	inject fail_command '1 15'
	refuses "Couldn't" timeout "$LIMIT" ibv_rc_pingpong -d myna_root -g 0
}

fatal() {
	watch_events root
	inject fatal 1
	within "$LIMIT" event IBV_EVENT_DEVICE_FATAL
}

counts() {
	local packets bytes

	rdma statistic qp set link myna_root/1 auto type on
	stall
	says "rx_rnr_naks [1-9].*LQPN: <$(qpn sender)>" \
		eval "rdma statistic qp show link myna_root/1 | tr -d '\n'"
	unstall
	rdma statistic qp set link myna_root/1 auto off
	packets=$(counter b rx_packets) bytes=$(counter b rx_bytes)
	rounds 10
	[ $(($(counter b rx_packets) - packets)) -ge 10 ]
	[ $(($(counter b rx_bytes) - bytes)) -ge 1000 ]
	same 0 "$(counter b icrc_errors)"
}

traces() {
	local event

	echo 1 | tee $tracing/events/myna_{ib,nic}/enable
	rounds 2
	echo 0 | tee $tracing/events/myna_{ib,nic}/enable
	cp $tracing/trace "$WORK/trace"
	for event in "$@"; do
		says " $event: " grep -m 1 " $event: " "$WORK/trace"
	done
}

must two_hosts root myna b myna
must stall
check "qp_error stops that QP alone" qp_error
unstall
check "bad input to debugfs is refused" bad_input
check "fail_request fails the fifth request, with that status" fail_request
check "fail_command fails the next command" fail_command
check "ports and QPs count, and the faults have left no trace" counts
check "tracepoints fire" traces myna_{ib_command,wqe,cqe,tx,rx,state}
check "fatal raises the event" fatal
finish
