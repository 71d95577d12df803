#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On-demand paging, by direct copy and by packets.
# shellcheck source=tests/guest/lib-odp.sh
. "$(dirname "$0")/lib-odp.sh"

must two_hosts a myna b myna
must add_disks
must huge_pages 2
verbs "local copy" a 'odp.*'
verbs "two adapters" "a b" 'odp.first_touch/*' 'odp.unmapped/*'
verbs "pages taken away" "a b" -t 2 odp.stress/rc
must huge_pages 0
must remove_disks
finish
