# SPDX-License-Identifier: GPL-2.0
# The engine on the simulator's platform, for the simulator and the fuzzers.

include drivers/infiniband/sw/myna/card/native/native.mk

NATIVE_BASE := $(NATIVE_ENGINE) \
	$(addprefix tests/sim/,platform.c world.c memory.c host.c driver.c pager.c queues.c)
