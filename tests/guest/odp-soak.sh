#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# For $MINUTES, pages are remapped, dropped, swapped and moved under checked traffic.
# shellcheck source=tests/guest/lib-odp.sh
. "$(dirname "$0")/lib-odp.sh"

seconds=$((${MINUTES:-10} * 60 / 6))
group=/sys/fs/cgroup/odp

# The test shares a cgroup with a file that does not fit in it, so reclaim never rests.
squeeze() {
	mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup || return
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control && mkdir $group &&
		echo 64M >$group/memory.high && echo $$ >$group/cgroup.procs || return
	while [ ! -e "$WORK/over" ]; do
		dd if=/dev/zero of=/dev/shm/ballast bs=1M count=80 conv=notrunc status=none
		sleep 1
	done &
}

reclaimed() { says '^pgsteal [1-9]' grep '^pgsteal ' $group/memory.stat; }

must two_hosts a myna b myna
must add_disks
must squeeze
for hosts in a "a b"; do
	verbs "hosts $hosts" "$hosts" -t $seconds odp.stress/{rc,dc,ud}
done
touch "$WORK/over"
wait
check "memory was short" reclaimed
rm /dev/shm/ballast
must remove_disks
finish
