# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the suites for the scheduler share.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# all_to_all SECONDS TARGET_HOST: 64 flows of 8 threads on host a, which compare their data.
all_to_all() {
	"$TOP/build/verbs-test" "$(endpoint a)" "$(endpoint "$2")" -t "$1" cpus.all_to_all/rc
}

# both_paths LABEL SECONDS
both_paths() {
	check "all to all on one host, $1" all_to_all "$2" a
	check "all to all by packets, $1" all_to_all "$2" b
}

# set_online 0|1 CPU...
set_online() {
	local cpu

	for cpu in "${@:2}"; do
		echo "$1" >"/sys/devices/system/cpu/cpu$cpu/online" || return
	done
}

# hotplug SECONDS TARGET_HOST: every CPU but the first goes and comes back, under traffic.
hotplug() {
	local pid cpu last=$(($(nproc) - 1)) changes=0

	all_to_all "$@" &
	pid=$!
	flows a
	while ! ended $pid; do
		cpu=$((1 + changes++ % last))
		set_online 0 $cpu
		sleep 0.1
		set_online 1 $cpu
	done
	wait $pid
	echo "CPUs went $changes times"
	[ $changes -ge 2 ]
}
