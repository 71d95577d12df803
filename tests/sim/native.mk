# SPDX-License-Identifier: GPL-2.0
# How the engine is compiled as native code, for the simulator and the fuzzers.

ifndef ENGINE
ENGINE := drivers/infiniband/sw/myna/engine
NATIVE_HEADERS := build/native/include
NATIVE_FLAGS := -std=gnu11 -g -Wall -Wno-pointer-sign -Wno-address-of-packed-member \
	-fno-strict-aliasing -fno-strict-overflow -MMD -MP \
	-Itests/sim -I$(ENGINE) -Iinclude -isystem $(NATIVE_HEADERS)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

NATIVE_BASE := $(wildcard $(ENGINE)/*/*.c) \
	$(addprefix tests/sim/,platform.c world.c memory.c host.c driver.c queues.c)

# native FLAVOUR, COMMAND: compile any source into build/native/FLAVOUR
define native
build/native/$(1)/%.o: %.c | $(NATIVE_HEADERS)/rdma/ib_pack.h
	@mkdir -p $$(@D)
	@$(2) $(NATIVE_FLAGS) -c $$< -o $$@
-include $(wildcard build/native/$(1)/$(ENGINE)/*/*.d build/native/$(1)/tests/*/*.d)
endef
native_objects = $(patsubst %.c,build/native/$(1)/%.o,$(2))

$(NATIVE_HEADERS)/rdma/ib_pack.h:
	@tests/sim/headers $(NATIVE_HEADERS)
endif
