# SPDX-License-Identifier: GPL-2.0
# How the engine is compiled as native code, for the card, the simulator and the fuzzers.

ifndef ENGINE
ENGINE := drivers/infiniband/sw/myna/engine
CARD := drivers/infiniband/sw/myna/card
NATIVE_HEADERS := build/native/include
NATIVE_FLAGS := -std=gnu11 -g -Wall -Wno-pointer-sign -Wno-address-of-packed-member \
	-fno-strict-aliasing -fno-strict-overflow -MMD -MP \
	-I$(ENGINE) -I$(CARD) -Iinclude -isystem $(NATIVE_HEADERS)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

NATIVE_ENGINE := $(wildcard $(foreach part,fw transport queue mem wire,$(ENGINE)/$(part)/*.c)) \
	$(CARD)/native/crc.c $(CARD)/native/xarray.c

# native FLAVOUR, COMMAND, FOLDER: compile any source into build/native/FLAVOUR, with the
# <platform.h> of FOLDER
define native
build/native/$(1)/%.o: %.c | $(NATIVE_HEADERS)/rdma/ib_pack.h
	@mkdir -p $$(@D)
	@$(2) -I$(3) $(NATIVE_FLAGS) -c $$< -o $$@
-include $(shell find build/native/$(1) -name '*.d' 2>/dev/null)
endef
native_objects = $(patsubst %.c,build/native/$(1)/%.o,$(2))

$(NATIVE_HEADERS)/rdma/ib_pack.h:
	@$(CARD)/native/headers $(NATIVE_HEADERS)
endif
