#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The conda suite, between two myna-cards under myna_ib.
# guest: --guests 2 --card-option --no-vendor-commands --memory 1024
# shellcheck source=tests/guest/lib-pci.sh
. "$(dirname "$0")/lib-pci.sh"

# shellcheck disable=SC2317 # conda.sh calls it
both_under_myna() { pci_hosts myna_ib; }

export SET_UP=both_under_myna
# shellcheck source=tests/guest/conda.sh
. "$(dirname "$0")/conda.sh"
