# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_MYNA_KTEST) += myna_ktest.o

myna_ktest-y := cases.o rig.o
