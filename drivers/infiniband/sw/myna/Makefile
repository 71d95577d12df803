# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_RDMA_MYNA_NIC) += myna_nic.o

myna_nic-y := addr.o bus.o crc.o debugfs.o irq.o main.o route.o rx.o sched.o trace.o tx.o \
	uar.o wake.o
myna_nic-y += $(addprefix engine/, \
	buf.o caps.o completer.o counters.o cq.o dci.o dct.o doorbell.o early.o eq.o \
	execute.o fw.o group.o ip.o link.o mkey.o object.o qp.o qp_cmd.o qp_modify.o \
	qp_query.o recovery.o reply.o requester.o responder.o rq.o srq.o ud.o umr.o window.o \
	wire.o wqe.o)

# Each request clears a few small structures, and x86's string instructions are slow to start.
small_blocks := unrolled_loop:256:noalign,libcall:-1:noalign
ccflags-y += $(call cc-option,-mmemset-strategy=$(small_blocks) -mmemcpy-strategy=$(small_blocks))

# For <platform.h> and the tracepoints
ccflags-y += -I$(src)
