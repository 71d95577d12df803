#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# 1,000 rdma_cm connections come and go, and leave no object behind.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

# Each ucmatose run connects, exchanges a message on, and disconnects 100 QPs.
cycles() {
	local before

	two_hosts a myna b myna
	before=$(resources)
	for _ in {1..10}; do
		says 'return status 0' cm_pair a b ucmatose -c 100 -C 1
	done
	within 10 resources_are "$before"
}

scenario "1,000 connections leave rdma resource where it began" cycles
finish
