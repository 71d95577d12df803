#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The slow cases of tests/verbs, and the others under loss and against rxe.
# The soak lasts $SOAK seconds on each of its two paths.
# shellcheck source=tests/guest/lib-verbs.sh
. "$(dirname "$0")/lib-verbs.sh"

must add_host switch
must on switch ip link add bridge0 up type bridge
n=0
for host in a b c; do
	must cable $host veth_$host switch port_$host
	must on switch ip link set port_$host master bridge0
	must address $host veth_$host 10.0.0.$((++n))/24
	must adapter $host myna
done
must huge_pages 3
slow=(-l 'data.very_large/*' 'data.counter_wrap/*' 'dc.1000_initiators/*')
verbs "slow, local copy" a "${slow[@]}" memory.many_gib/rc life.wakes_long/rc \
	'trust.scribble_long/*' limit.domains/rc limit.doorbell_pages/rc limit.groups/ud
verbs "slow, three adapters" "a b c" "${slow[@]}" dc.1000_targets/dc dc.changing_target/dc \
	dc.past_the_limit/dc
verbs "soak, local copy" a -t "${SOAK:-5}" life.soak/rc
must huge_pages 0

must param local_copy 0
verbs "looped packets" a -x 'wire.*' -x 'dc.idle*' -x 'limit.*' \
	-x 'atomic.duplicate/*' -x 'memory.huge_pages/*'

must lossy 2
verbs "loss" "a b" -x '*/u[cd]' -x 'data.path_taken/*' -x 'data.sq_drain/*' 'data.*' 'atomic.c*' 'srq.shared/*' \
	'dc.changing*' 'dc.30_*' 'dc.restart/*'
verbs "soak, loss" "a b" -t "${SOAK:-5}" life.soak/rc
check "loss: packets were sent again" test "$(counter a retransmitted_packets)" -gt 0
verbs "removal" "a b" life.link_deleted/dc
cleanup

# Left out: what rxe lacks, and where it departs from the specification.
generic=(-x '*/xrc' -x '*/dc' -x 'data.sq_drain/*' -x 'data.last_byte_last/*'
	-x 'data.path_taken/*' -x 'data.stays_in_order/*'
	-x 'atomic.contended/*' -x 'atomic.grant_and_revoke/*'
	'data.*' 'atomic.*' 'error.rnr_*' 'event.none_lost/*' 'srq.every_operation/*')
must two_hosts root rxe b myna
verbs "myna to rxe" "b root" "${generic[@]}"
verbs "rxe to myna" "root b" "${generic[@]}"
finish
