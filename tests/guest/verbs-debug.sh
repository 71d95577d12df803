#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cases of tests/verbs that are likeliest to show a fault under KASAN and lockdep.
# shellcheck source=tests/guest/lib-verbs.sh
. "$(dirname "$0")/lib-verbs.sh"

must two_hosts a myna b myna
verbs "local copy" a trust.scribble/dc memory.rereg/rc memory.device_memory/rc cq.resize/rc \
	window.type_2_life/rc wqe.reg_mr/rc attr.failed_creates/rc dump.dc/dc
verbs "two adapters" "a b" dc.destroy_under_traffic/dc memory.dereg_under_traffic/rc \
	srq.xrc_domain/xrc ud.multicast/ud life.killed_under_traffic/rc
verbs "removal" "a b" life.link_deleted/dc
finish
