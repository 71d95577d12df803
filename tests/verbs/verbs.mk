# SPDX-License-Identifier: GPL-2.0
# The programs that test myna through stock libibverbs and libmlx5.

VERBS_CFLAGS := -O2 -g -Wall -Wextra -Wno-override-init -Wno-missing-field-initializers \
		-Wno-sign-compare -Wno-unused-parameter -D_GNU_SOURCE
VERBS_OBJS := $(patsubst tests/%.c,build/%.o,$(wildcard tests/verbs/*.c))

PROGRAMS += build/verbs-test build/dc-example
TEST += verbs devx
TEST_WIDE += verbs-long
TEST_DEBUG += verbs-debug devx

build/verbs/%.o: tests/verbs/%.c $(wildcard tests/verbs/*.h)
	@mkdir -p $(@D)
	$(CC) $(VERBS_CFLAGS) -c -o $@ $<

# Commands have the layouts of the kernel's <linux/mlx5/mlx5_ifc.h>.
include drivers/infiniband/sw/myna/card/native/native.mk
DEVX_OBJS := $(filter build/verbs/devx%,$(VERBS_OBJS))
$(DEVX_OBJS): VERBS_CFLAGS += -fno-strict-aliasing -idirafter $(NATIVE_HEADERS)
$(DEVX_OBJS): | $(NATIVE_HEADERS)/rdma/ib_pack.h

build/verbs-test: $(VERBS_OBJS)
	$(CC) -pthread -Wl,-z,now -o $@ $^ -libverbs -lmlx5 -lmnl

build/dc-example: Documentation/examples/dc.c
	@mkdir -p $(@D)
	$(CC) $(VERBS_CFLAGS) -o $@ $< -libverbs -lmlx5
