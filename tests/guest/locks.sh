#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# With 64 flows on eight CPUs, none waits for a lock that a whole adapter or the machine shares.
# It needs the debug kernel's lock statistics.
# guest: --cpus 8
# shellcheck source=tests/guest/lib-cpus.sh
. "$(dirname "$0")/lib-cpus.sh"

# The names of myna's locks, but for those that each CPU, QP, CQ or UAR page has
shared='eng->|eq->lock|nic->|srq->lock|mkey->lock|dev->|(link|addr|port|devs)_mutex'

# classes: each class of locks that was taken: its contentions, its acquisitions and its name.
classes() {
	awk -F ': +' '$2 ~ /^[0-9]+ +[0-9]+ +[0-9.]+ / {
		split($2, n, " +"); sub(/^ +/, "", $1); print n[2], n[8], $1 }' /proc/lock_stat
}

no_shared_lock() {
	local pid

	all_to_all 25 "$1" &
	pid=$!
	flows a
	echo 0 >/proc/lock_stat
	echo 1 >/proc/sys/kernel/lock_stat
	sleep 12
	echo 0 >/proc/sys/kernel/lock_stat
	wait $pid

	classes >"$OUT/locks-$1"
	echo "# most contended: $(sort -rn "$OUT/locks-$1" | head -n 8 | paste -sd ,)" >&5
	grep -qE '^[0-9]+ [0-9]{4,} &lane->lock' "$OUT/locks-$1"
	same '' "$(grep -v '^0 ' "$OUT/locks-$1" | grep -E "$shared" || true)"
}

exec 5>&1
[ -e /proc/lock_stat ] || bail "this kernel keeps no lock statistics"
must two_hosts a myna b myna
check "no shared lock is contended, on one host" no_shared_lock a
check "no shared lock is contended, by packets" no_shared_lock b
finish
