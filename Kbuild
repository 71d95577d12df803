# SPDX-License-Identifier: GPL-2.0
# myna's modules. This works in a kernel tree, with Kconfig, and as an external module.

subdir-ccflags-y += -I$(src)/include

ifneq ($(KBUILD_EXTMOD),)
export CONFIG_INFINIBAND_MYNA := m
export CONFIG_RDMA_MYNA_NIC := m
export CONFIG_INFINIBAND_MYNA_MLX5 := $(if $(CONFIG_MLX5_CORE_EN),m)

# scripts/build/probe writes this header for the kernel at hand.
ifneq ($(wildcard $(obj)/generated/myna/probes.h),)
subdir-ccflags-y += -I$(obj)/generated -DMYNA_PROBED
endif
endif

obj-$(CONFIG_INFINIBAND_MYNA) += drivers/infiniband/hw/myna/
obj-$(CONFIG_RDMA_MYNA_NIC) += drivers/infiniband/sw/myna/
obj-$(CONFIG_MYNA_KTEST) += tests/ktest/
obj-$(CONFIG_MYNA_KUNIT_TEST) += tests/kunit/
