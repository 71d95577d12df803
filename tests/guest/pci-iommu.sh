#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The suite pci-verbs behind a strict IOMMU, where a wrong or missing mapping faults.
# guest: --iommu --card-option --no-vendor-commands --card-option --device-memory
# shellcheck source=tests/guest/lib-pci.sh
. "$(dirname "$0")/lib-pci.sh"

translates() { same DMA "$(<"$(card_function)/iommu_group/type")"; }

must load_mlx5
must translates
# shellcheck source=tests/guest/pci-verbs.sh
. "$(dirname "$0")/pci-verbs.sh"
