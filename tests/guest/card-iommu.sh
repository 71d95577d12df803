#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cycles of loading, traffic and unloading, behind an IOMMU.
# guest: --guests 2 --iommu --no-myna --memory 1024
# shellcheck source=tests/guest/card-cycles.sh
. "$(dirname "$0")/card-cycles.sh"
