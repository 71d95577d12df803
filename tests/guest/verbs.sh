#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cases of tests/verbs: on one adapter, between two, and over IPv6.
# shellcheck source=tests/guest/lib-verbs.sh
. "$(dirname "$0")/lib-verbs.sh"

must two_hosts a myna b myna
must huge_pages 3
# Not the usual 64, so that a constant in the packet would show.
must on a sysctl -qw net.ipv4.ip_default_ttl=33 net.ipv6.conf.veth_a.hop_limit=44

verbs "local copy" a -x 'wire.*' -x 'dc.idle*' -x 'atomic.duplicate/*'
check "the DC example" says '^DCT [0-9]+ got "hello over DC"' \
	on a "$TOP/build/dc-example" "${DEV[a]}" "$(gid_index a)"
verbs "two adapters" "a b" -x 'attr.*' -x 'cq.*' -x 'dump.*' -x 'trust.[bm]*' \
	-x 'limit.*' -x 'life.wakes/*'

must param local_copy 0
verbs "looped packets" a 'data.[sp]*' 'data.to_itself/*' 'atomic.results/*' 'dc.changing*' 'ud.*'

ipv4=${ADDR[a]}
must address a veth_a fd00::1/64
must address b veth_b fd00::2/64
must within "$LIMIT" gid_index a >/dev/null
must within "$LIMIT" gid_index b >/dev/null
verbs IPv6 "a b" 'data.sizes/*' 'ud.*' 'wire.header/*'

ADDR[a]=$ipv4
verbs "removal" a life.link_deleted/rc
must huge_pages 0
finish
