#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# All-to-all traffic on eight CPUs, while they come and go, and on two and one of them.
# guest: --cpus 8
# shellcheck source=tests/guest/lib-cpus.sh
. "$(dirname "$0")/lib-cpus.sh"

must two_hosts a myna b myna
both_paths "on 8 CPUs" 3
check "CPUs go and come back, on one host" hotplug 8 a
check "CPUs go and come back, by packets" hotplug 8 b
must set_online 0 {2..7}
both_paths "on 2 CPUs" 2
must set_online 0 1
both_paths "on one CPU" 2
must set_online 1 {1..7}
check "rmmod leaves nothing" unloads
finish
