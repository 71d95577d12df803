# SPDX-License-Identifier: GPL-2.0
# myna_ib on a PCI function. The suites are tests/guest/pci*.sh.

TEST += pci
TEST_PCI := pci@6.1 pci-verbs pci-verbs@6.1 pci-pyverbs pci-pyverbs@6.1 pci-storage \
	pci-storage@6.1 pci-iommu pci-iommu@debug pci-compare pci-faults

.PHONY: test-pci
test-pci: programs ## myna_ib on myna-card: two kernels, an IOMMU, faults, and beside mlx5_ib
	@scripts/lab/run-tests $(or $(SUITE),$(TEST_PCI))
