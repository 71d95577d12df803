# SPDX-License-Identifier: GPL-2.0
# The engine on real threads: a suite under ThreadSanitizer, and the benchmark of two threads.

include tests/sim/native.mk

THREADS_BASE := $(NATIVE_ENGINE) \
	$(addprefix tests/sim/,world.c memory.c driver.c pager.c queues.c) \
	$(addprefix tests/threads/,platform.c cpus.c host.c wire.c)
# The second folder has <trace.h> and the driver's headers.
THREADS_FOLDERS := tests/threads -Itests/sim

# ThreadSanitizer takes no order from a fence, and gcc warns of each. Its memcpy() is checked
# only where it is called.
TSAN := -fsanitize=thread -Wno-tsan -fno-builtin

$(eval $(call native,tsan,gcc -O1 -D_GNU_SOURCE $(TSAN),$(THREADS_FOLDERS)))
$(eval $(call native,threads,gcc -O2 -D_GNU_SOURCE -DSIM_UNCHECKED,$(THREADS_FOLDERS)))

build/threads: $(call native_objects,tsan,$(THREADS_BASE) tests/threads/races.c)
	@gcc -fsanitize=thread -pthread $^ -lisal -o $@

build/bench-threads: $(call native_objects,threads,$(THREADS_BASE) tests/threads/bench.c)
	@gcc -pthread $^ -lisal -o $@

PROGRAMS += build/threads
TEST += threads
# ThreadSanitizer cannot place its shadow memory among the random addresses of newer kernels.
# A container may forbid setarch -R, and the suite then takes the addresses as they come.
RUN_threads := if setarch -R true 2>/dev/null; then setarch -R build/threads; else build/threads; fi
