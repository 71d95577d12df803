#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# guest: --guests 2
# RC and DC between these modules and the first release's, in both roles and under loss.
# "make test-released" builds those.
# shellcheck source=tests/guest/lib-paths.sh
. "$(dirname "$0")/lib-paths.sh"

released=$TOP/build/released/build/$(uname -r)
if [ ! -e "$released/myna_nic.ko" ]; then
	skip "the released modules" "make test-released has not built them, or git lacks their commit"
	finish
	exit
fi

# visits INITIATOR TARGET TRANSPORT
visits() {
	local test=("$TOP/build/verbs-test" -t 3) before pid

	before=$(on "$1" rdma statistic show link myna0/1)
	spawn "$2" "${test[@]}" "-emyna0,${ADDR[$2]}" "path.serve/$3"
	pid=$!
	on "$1" "${test[@]}" "-emyna0,${ADDR[$1]}" "path.visit/$3"
	wait $pid
	holds "$(on "$1" rdma statistic show link myna0/1 | resent) > $(resent <<<"$before")"
}

resent() { grep -oP ' retransmitted_packets \K\d+'; }

is_released() {
	says myna_nic on peer grep myna_on_lost_response /proc/kallsyms
	refuses '' on peer grep myna_kept_add /proc/kallsyms
	says myna_nic grep myna_kept_add /proc/kallsyms
}

must on peer env MYNA_MODULES="$released" bash -c '. tests/guest/lib.sh && load_myna gso=0'
must load_myna gso=0
must two_guests myna
check "the second guest runs the released modules" is_released
must impair "root peer" loss 3% duplicate 1% delay 1ms reorder 95%
for transport in rc dc; do
	check "$transport to the released myna" visits root peer $transport
	check "$transport from the released myna" visits peer root $transport
done
unshape root peer
finish
