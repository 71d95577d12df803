# SPDX-License-Identifier: GPL-2.0
# libFuzzer targets for the engine.

include tests/sim/native.mk

RIG_TARGETS := commands wqes packets
FUZZ_TARGETS := $(addprefix build/fuzz/,$(RIG_TARGETS) devx)
FUZZ_SECONDS ?= 1200
FUZZ_SOURCES := $(NATIVE_BASE) tests/sim/net.c tests/fuzz/input.c
DEVX_SOURCES := $(addprefix tests/fuzz/,devx_commands.c devx_oracle.c devx_queues.c)
# A made-up DMA address need not be aligned, as one from the driver is.
FUZZ_SANITIZE := $(SANITIZE) -fno-sanitize=alignment
COVERAGE := -fprofile-instr-generate -fcoverage-mapping

# Only the engine guides the search; the rig around it would just slow it down.
$(eval $(call native,fuzz,clang -O1 $(FUZZ_SANITIZE) $$(GUIDANCE),tests/sim))
$(eval $(call native,coverage,clang $(COVERAGE),tests/sim))
build/native/fuzz/$(ENGINE)/%.o: GUIDANCE := -fsanitize=fuzzer-no-link

$(FUZZ_TARGETS): build/fuzz/%: $(call native_objects,fuzz,$(FUZZ_SOURCES) tests/fuzz/%.c)
	@mkdir -p $(@D)
	@clang -fsanitize=fuzzer $(FUZZ_SANITIZE) $^ -lisal -o $@

$(FUZZ_TARGETS:=-coverage): build/fuzz/%-coverage: \
		$(call native_objects,coverage,$(FUZZ_SOURCES) tests/fuzz/%.c)
	@mkdir -p $(@D)
	@clang -fsanitize=fuzzer $(COVERAGE) $^ -lisal -o $@

$(RIG_TARGETS:%=build/fuzz/%): $(call native_objects,fuzz,tests/fuzz/rig.c)
$(RIG_TARGETS:%=build/fuzz/%-coverage): $(call native_objects,coverage,tests/fuzz/rig.c)
build/fuzz/devx: $(call native_objects,fuzz,$(DEVX_SOURCES))
build/fuzz/devx-coverage: $(call native_objects,coverage,$(DEVX_SOURCES))

PROGRAMS += $(FUZZ_TARGETS)
TEST += fuzz
RUN_fuzz := tests/fuzz/run --runs 3000

.PHONY: fuzz fuzz-packages
fuzz: fuzz-packages ## fuzz commands, WQEs, packets and DEVX for FUZZ_SECONDS=1200, and report coverage
	@$(MAKE) -s -j$(shell nproc) $(FUZZ_TARGETS) $(FUZZ_TARGETS:=-coverage)
	@tests/fuzz/run --seconds $(FUZZ_SECONDS) $(TARGETS)

programs: fuzz-packages
fuzz-packages:
	@scripts/build/packages native fuzz
