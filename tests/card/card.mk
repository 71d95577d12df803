# SPDX-License-Identifier: GPL-2.0
# myna-card's tests. The suites that need a guest are tests/guest/card*.sh.

CARD_FUZZERS := $(addprefix build/fuzz/card-,protocol registers ethernet)
CARD_RIG := $(CARD_SOURCES) tests/card/rig.c tests/card/driver.c
CARD_FUZZ_SOURCES := $(CARD_RIG) tests/card/fuzz.c tests/fuzz/input.c
# A guest's DMA address need not be aligned, as one from a driver is.
CARD_SANITIZE := $(SANITIZE) -fno-sanitize=alignment
CARD_COVERAGE := -fprofile-instr-generate -fcoverage-mapping

$(eval $(call native,card-asan,clang -O1 $(CARD_SANITIZE) -fsanitize=fuzzer-no-link \
	$(CARD_FLAGS),$(CARD)))
$(eval $(call native,card-coverage,clang $(CARD_COVERAGE) $(CARD_FLAGS),$(CARD)))

# MYNA_CARD=$PWD/build/tests/myna-card-asan gives this server to the guests too.
build/tests/myna-card-asan: $(call native_objects,card-asan,$(CARD_SOURCES) $(CARD)/main.c)
build/tests/card-queues: $(call native_objects,card-asan,$(CARD_RIG) tests/card/queues.c)
build/tests/card-memic: $(call native_objects,card-asan,$(CARD_RIG) tests/card/memic.c)
build/tests/myna-card-asan build/tests/card-queues build/tests/card-memic:
	@mkdir -p $(@D)
	@clang $(CARD_SANITIZE) $^ -lisal -o $@

$(CARD_FUZZERS): build/fuzz/card-%: \
		$(call native_objects,card-asan,$(CARD_FUZZ_SOURCES) tests/card/fuzz-%.c)
	@mkdir -p $(@D)
	@clang -fsanitize=fuzzer $(CARD_SANITIZE) $^ -lisal -o $@

$(CARD_FUZZERS:=-coverage): build/fuzz/card-%-coverage: \
		$(call native_objects,card-coverage,$(CARD_FUZZ_SOURCES) tests/card/fuzz-%.c)
	@mkdir -p $(@D)
	@clang -fsanitize=fuzzer $(CARD_COVERAGE) $^ -lisal -o $@

PROGRAMS += build/myna-card build/tests/myna-card-asan build/tests/card-queues \
	build/tests/card-memic $(CARD_FUZZERS)
TEST += card_server card_queues card_memic card_fuzz card
RUN_card_server := /usr/bin/python3 -B tests/card/server.py build/tests/myna-card-asan
RUN_card_queues := build/tests/card-queues
RUN_card_memic := build/tests/card-memic
RUN_card_fuzz := tests/fuzz/run --runs 2000 $(notdir $(CARD_FUZZERS))
TEST_CARD := card-cycles card-cycles@6.1 card-cycles@newest card-iommu card-ethernet card-rdma \
	card-packets card-frames card-storage card-mpi card-pyverbs card-tap

.PHONY: test-card fuzz-card demo-card
test-card: programs ## myna-card under stock mlx5: three kernels, every transport, storage, MPI
	@scripts/lab/run-tests $(or $(SUITE),$(TEST_CARD))

fuzz-card: fuzz-packages ## fuzz the card's protocol, registers and Ethernet queues for FUZZ_SECONDS
	@$(MAKE) -s -j$(shell nproc) $(CARD_FUZZERS) $(CARD_FUZZERS:=-coverage)
	@tests/fuzz/run --seconds $(FUZZ_SECONDS) $(or $(TARGETS),$(notdir $(CARD_FUZZERS)))

demo-card: ## boot two guests with virtual cards, and show stock mlx5 at work on them
	@echo 'myna: building the card and booting two guests'
	@scripts/lab/guest --guests 2 --card --no-myna --memory 1024 -- scripts/lab/demo-card
