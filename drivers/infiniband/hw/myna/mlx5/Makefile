# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_INFINIBAND_MYNA_MLX5) += myna_mlx5.o

myna_mlx5-y := bus.o main.o
