#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Kernel verbs through the real adapter: the cases of tests/ktest.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

ktest=/sys/kernel/debug/myna_ktest

run_case() {
	echo "${NETDEV[root]} $gid" >"$ktest/cases/$1" && return
	dmesg | grep 'myna_ktest:' | tail -n 1
	return 1
}

report_failure() { echo 1 >"/sys/kernel/debug/myna/${DEV[root]}/fatal"; }

# The query behind the listing gets no answer.
fall_silent() {
	echo 1 0 >"/sys/kernel/debug/myna/${DEV[root]}/fail_command"
	rdma resource show qp link "${DEV[root]}/1"
}

# survive CASE FAULT: the case runs on a new adapter, which fails under it.
survive() {
	rdma link delete "${DEV[root]}"
	within "$LIMIT" adapter root myna
	run_case "$1" &
	within "$LIMIT" grep -q Y "$ktest/awaiting_fatal"
	"$2"
	wait $!
}

must two_hosts root myna b myna
must insmod "$MYNA_MODULES/myna_ktest.ko"
trap 'rmmod myna_ktest' EXIT
gid=$(gid_index root)

for copy in 1 0; do
	param local_copy $copy
	for path in "$ktest"/cases/*; do
		name=${path##*/}
		[[ $name == fatal_* ]] || check "$name, local_copy=$copy" run_case "$name"
	done
done

check "an adapter that reports a failure flushes" survive fatal_softirq report_failure
for mode in direct softirq workqueue; do
	check "a silent adapter's requests are flushed: $mode" survive "fatal_$mode" fall_silent
done
finish
