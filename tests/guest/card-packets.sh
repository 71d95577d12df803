#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every transport between two myna-cards, as frames through the switch.
# guest: --guests 2 --no-myna --memory 1024 --card-option --no-direct-copy
PACKETS=1
# shellcheck source=tests/guest/card-rdma.sh
. "$(dirname "$0")/card-rdma.sh"
