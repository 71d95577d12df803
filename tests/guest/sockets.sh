#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# SMC-R and RDS, the kernel's sockets over RDMA, carry checked data between two guests.
# guest: --guests 2
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

program=$TOP/build/tests/sockets

# by_rdma COMMAND...: both fall back to TCP in silence, so the adapter must have got the bytes.
by_rdma() {
	local before

	before=$(counter root rx_bytes)
	"$@"
	[ $(($(counter root rx_bytes) - before)) -gt 1400000 ]
}

both() { "$@" && on peer "$@"; }

smc() {
	both modprobe smc
	BY_TCP=1 by_rdma pair peer "$program" smc "${ADDR[peer]}" -- \
		root "$program" smc "${ADDR[root]}" "${ADDR[peer]}"
}

bound() { [ "$(on peer cat /sys/module/rds/refcnt)" -gt 1 ]; }

rds() {
	local server

	both modprobe rds_rdma
	spawn peer timeout "$LIMIT" "$program" rds "${ADDR[peer]}"
	server=$!
	within "$LIMIT" bound
	by_rdma timeout "$LIMIT" "$program" rds "${ADDR[root]}" "${ADDR[peer]}"
	wait $server
}

must two_guests myna
check "SMC-R" smc
check "RDS" rds
check "their modules unload" within "$LIMIT" both rmmod rds_rdma rds smc
finish
