#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The conda suite, between two myna-cards under myna_ib.
# guest: --guests 2 --card-option --no-vendor-commands --memory 1024
# shellcheck source=tests/guest/conda.sh
. "$(dirname "$0")/conda.sh"
