#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The scheduler on two CPUs, on one, and under an operator's settings. cpus-wide.sh has eight.
# shellcheck source=tests/guest/lib-cpus.sh
. "$(dirname "$0")/lib-cpus.sh"

pollers() { grep -l '^myna/[0-9]' /proc/[0-9]*/comm 2>/dev/null | cut -d / -f 3 || true; }

# pollers_on LIST: there are pollers, and each may run on just those CPUs.
pollers_on() {
	local pid lists=()

	for pid in $(pollers); do
		lists+=("$(awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$pid/status")")
	done
	same "$1 $1" "${lists[*]}"
}

confined() {
	pollers_on 0-1
	param poller_cpus 1
	pollers_on 1
	all_to_all 1 a
	refuses 'Invalid argument' param poller_cpus one
	refuses 'out of range|Invalid argument' param poller_cpus 4095
	same 1 "$(</sys/module/myna_nic/parameters/poller_cpus)"
	param poller_cpus ''
	pollers_on 0-1
}

at_load() {
	load_myna poller_cpus=0 spin=0
	pollers_on 0
	two_hosts a myna b myna
	all_to_all 1 b
	perftest a a ib_write_lat -n 200
}

must two_hosts a myna b myna
check "a CPU goes and comes back under traffic" hotplug 3 b
must set_online 0 1
both_paths "on one CPU" 1
must set_online 1 1
check "poller_cpus confines the threads, and a bad list changes nothing" confined
cleanup
scenario "both settings can be given at loading" at_load
finish
