#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The conda suite, between two myna-cards under stock mlx5.
# guest: --guests 2 --card --no-myna --memory 1024
# shellcheck source=tests/guest/conda.sh
. "$(dirname "$0")/conda.sh"
