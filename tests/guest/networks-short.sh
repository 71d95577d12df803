#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One of each kind of case in networks.sh.
cases='^(IPv6|a VLAN|a routed hop)$|macvlans in|IPv4 carries|carrier goes|outlives the removal'
ONLY=${ONLY:-$cases} exec bash "$(dirname "$0")/networks.sh"
