# SPDX-License-Identifier: GPL-2.0
# The product's modules export nothing, so each test module has its own copy of their units.
obj-$(CONFIG_MYNA_KUNIT_TEST) += myna_ib_kunit.o myna_nic_kunit.o

ib := $(src)/../../drivers/infiniband/hw/myna
nic := $(src)/../../drivers/infiniband/sw/myna
units = $(patsubst %.c,$(1)_%.o,$(filter-out main.c %.mod.c,$(notdir $(wildcard $(2)/*.c))))

myna_ib_kunit-y := $(call units,ib,$(ib)) \
	$(addprefix driver/,fake_nic.o objects.o attr.o cmd.o dct.o dump.o event.o poll.o wr.o)
layers := fw transport queue mem wire
myna_nic_kunit-y := $(foreach layer,$(layers),$(call units,$(layer),$(nic)/engine/$(layer))) \
	nic_crc.o \
	$(addprefix engine/,fake_env.o command.o dump.o event.o key.o parallel.o wire.o)

# The product's tracepoints may be registered at the same time.
ccflags-y += -DNOTRACE -I$(src) -I$(nic)/engine -I$(nic)/kernel -I$(ib)/..
CFLAGS_ib_cmd.o := -iquote $(ib)

$(obj)/ib_%.o: $(ib)/%.c FORCE
	$(call if_changed_rule,cc_o_c)

$(obj)/nic_%.o: $(nic)/kernel/%.c FORCE
	$(call if_changed_rule,cc_o_c)

define layer_rule
$$(obj)/$(1)_%.o: $$(nic)/engine/$(1)/%.c FORCE
	$$(call if_changed_rule,cc_o_c)
endef
$(foreach layer,$(layers),$(eval $(call layer_rule,$(layer))))
