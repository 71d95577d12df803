# SPDX-License-Identifier: GPL-2.0
# myna-card's tests. The suites that need a guest are tests/guest/card*.sh.

TEST += card
TEST_CARD := card-cycles card-cycles@6.1 card-cycles@newest card-iommu card-ethernet card-rdma \
	card-packets card-frames card-storage card-mpi card-pyverbs card-tap
PROGRAMS += build/myna-card

.PHONY: test-card demo-card
test-card: programs ## myna-card under stock mlx5: three kernels, every transport, storage, MPI
	@scripts/lab/run-tests $(or $(SUITE),$(TEST_CARD))

demo-card: ## boot two guests with virtual cards, and show stock mlx5 at work on them
	@echo 'myna: building the card and booting two guests'
	@scripts/lab/guest --guests 2 --card --no-myna --memory 1024 -- scripts/lab/demo-card
