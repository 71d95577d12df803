#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The manual's boot rule under systemd's own udev service, which may use no IP.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

# systemd must be process 1, so it gets namespaces for processes and mounts, but not the network.
start_systemd() {
	mkdir -p /etc/udev/rules.d /etc/systemd/system
	sed -n 's/^ *\(ACTION==.*\)/\1/p' "$TOP/Documentation/install.rst" \
		>/etc/udev/rules.d/90-myna.rules
	printf '%s\n' '[Unit]' DefaultDependencies=no Wants=systemd-udevd.service \
		>/etc/systemd/system/udev-only.target
	# The distribution's other rules, and its generators, only take time here.
	unshare --pid --mount --mount-proc --kill-child sh -ec '
		mount -t tmpfs none /lib/udev/rules.d
		mount -t tmpfs none /lib/systemd/system-generators
		mount -t cgroup2 none /sys/fs/cgroup
		exec env -i container=other /lib/systemd/systemd --system --unit=udev-only.target' \
		&>"$WORK/systemd" &
	manager=$!
	within 60 udev_runs
}

inside() { nsenter -t "$(tr -d ' ' <"/proc/$manager/task/$manager/children")" -p -m "$@"; }

udev_runs() { inside systemctl -q is-active systemd-udevd 2>/dev/null; }

rule_attaches() {
	local group

	cable root eth0 b veth_b
	within "$LIMIT" says 'myna0/1 .* netdev eth0' rdma link
	DEV[root]=myna0
	address root eth0 10.0.0.1/24
	within "$LIMIT" gid_index root
	address b veth_b 10.0.0.2/24
	adapter b myna

	# The filter is in force: a process of udev's cgroup cannot reach the peer.
	says '1 packets received' busybox ping -c 1 -W 5 10.0.0.2
	group=$(inside cat "/proc/$(inside systemctl show -P MainPID systemd-udevd)/cgroup")
	refuses 'not permitted' inside sh -c \
		"echo \$\$ >/sys/fs/cgroup${group#0::}/cgroup.procs && busybox ping -c 1 10.0.0.2"

	pingpong root b ibv_rc_pingpong -n 20 -c
	compare_data b root
}

must load_myna
start_systemd || bail "systemd does not start udev: $(tail "$WORK/systemd")"
check "the adapter that the rule attaches hears its peer" rule_attaches
{ kill -KILL "$manager" && wait "$manager"; } 2>/dev/null
ip link delete eth0
finish
