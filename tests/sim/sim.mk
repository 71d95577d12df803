# SPDX-License-Identifier: GPL-2.0
# The simulator and the engine's benchmark.

include tests/sim/native.mk

SIM_SOURCES := $(filter-out tests/sim/bench.c,$(sort $(NATIVE_BASE) $(wildcard tests/sim/*.c)))
SIM_SOURCES += $(wildcard $(ENGINE)/sched/*.c)

$(eval $(call native,sim,gcc -O1 $(SANITIZE),tests/sim))
$(eval $(call native,bench,gcc -O2 -DSIM_UNCHECKED,tests/sim))

build/sim: $(call native_objects,sim,$(SIM_SOURCES))
	@gcc $(SANITIZE) $^ -lisal -o $@

build/bench-engine: $(call native_objects,bench,$(NATIVE_BASE) tests/sim/bench.c)
	@gcc $^ -lisal -o $@

PROGRAMS += build/sim
TEST += sim
TEST_WIDE += sim_long
# Public frames, which are not ours to ship
ROCE_FRAMES ?= $(wildcard ../shared/vectors/roce-frames.pcap)
export ROCE_FRAMES
RUN_sim := build/sim --seeds 1000
RUN_sim_long := build/sim --seeds 10000

.PHONY: bench-engine
bench-engine: ## time the engine natively, beside memcpy and CRC32, and on two threads
	@scripts/build/packages native
	@$(MAKE) -s -j$(shell nproc) build/bench-engine build/bench-threads
	@build/bench-engine
	@build/bench-threads
