#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The DEVX cases of tests/verbs: commands that programs write themselves.
# shellcheck source=tests/guest/lib-verbs.sh
. "$(dirname "$0")/lib-verbs.sh"

lists_devx_qps() {
	local pid qpn dctn

	spawn root "$TOP/build/verbs-test" "$(endpoint root)" -t "$LIMIT" devx.held/rc >"$WORK/held"
	within "$LIMIT" grep -qs '^holding ' "$WORK/held"
	read -r _ pid qpn dctn <"$WORK/held"
	"$TOP/build/myna" qp >"$WORK/qps"
	kill "$pid"
	wait $! || true
	says "^${DEV[root]} +$qpn +RC +RTS +$qpn .* $pid +verbs-test" cat "$WORK/qps"
	says "^${DEV[root]} +$dctn +DCT .* $pid +verbs-test" cat "$WORK/qps"
}

auto_counters() { rdma statistic qp set link "${DEV[root]}/1" auto "$@"; }

must two_hosts root myna b myna
idle=$(resources)
verbs "one adapter" root 'devx.*'
verbs "two adapters" "root b" 'devx.traffic*' devx.verbs_qp/rc
check "myna qp lists a DEVX program's QPs" lists_devx_qps
must auto_counters type on
verbs "counters" root devx.bound_counter/rc
must auto_counters off
check "the programs have left nothing" within "$LIMIT" resources_are "$idle"
verbs "removal" root devx.link_deleted/rc
verbs "port" b devx.port_events/rc
must rdma link delete "${DEV[b]}"
check "nothing is left after unloading" unloads
cleanup

must insmod "$MYNA_MODULES/myna_ib.ko" devx=0
must two_hosts root myna b myna
verbs "devx=0" root devx.switched_off/rc
finish
