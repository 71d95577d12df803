#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On-demand paging under the other verbs cases and perftest, and the size of its tables.
# shellcheck source=tests/guest/lib-odp.sh
. "$(dirname "$0")/lib-odp.sh"

must two_hosts a myna b myna
verbs tables a odp.sparse/rc odp.bounded/rc
for hosts in a "a b"; do
	# The case left out sends 8 MiB of UC at once, and only 4 MiB may wait for pages.
	verbs "on demand, hosts $hosts" "$hosts" -o -x data.stays_in_order/uc 'data.s*' \
		'atomic.results/*' 'srq.*' 'dc.changing*' wqe.memcpy/rc
	# The perftest of Debian 12 refuses --odp for atomics on any adapter.
	for verb in write read send; do
		check "ib_${verb}_bw --odp, hosts $hosts" \
			faulting "${hosts: -1}" perftest a "${hosts: -1}" ib_${verb}_bw -n 20 --odp
	done
done
must lossy 2
verbs "under loss" "a b" 'odp.first_touch/[rxd]*'
finish
