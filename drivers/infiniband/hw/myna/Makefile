# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_INFINIBAND_MYNA) += myna_ib.o
obj-$(CONFIG_INFINIBAND_MYNA_MLX5) += mlx5/

myna_ib-y := ah.o buf.o caps.o cmd.o context.o counters.o cq.o dct.o device.o devx.o \
	     devx_cmd.o devx_event.o devx_list.o devx_obj.o devx_umem.o dm.o dmabuf.o \
	     dump.o event.o gid.o health.o main.o mcast.o mmap.o mr.o pd.o pma.o poll.o port.o \
	     qp.o qp_query.o qp_state.o restrack.o srq.o sysfs.o umr.o wr.o
myna_ib-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += odp.o odp_table.o

# define_trace.h includes trace.h by name.
CFLAGS_cmd.o := -I$(src)
