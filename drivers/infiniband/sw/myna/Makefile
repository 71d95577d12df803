# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_RDMA_MYNA_NIC) += myna_nic.o

myna_nic-y := $(addprefix kernel/, \
	backlog.o bus.o command.o crc.o debugfs.o eq.o gid.o main.o mcast.o poller.o rival.o \
	route.o rx.o sched.o socket.o sysfs.o trace.o tx.o uar.o)
myna_nic-$(CONFIG_NETFILTER_EGRESS) += kernel/vlan.o
myna_nic-y += $(addprefix engine/sched/, lane.o page.o server.o)
myna_nic-y += $(addprefix engine/fw/, \
	adapter.o caps.o command.o counters.o cq.o dct.o domain.o eq.o gid.o group.o mkey.o \
	object.o qp.o qp_modify.o qp_query.o ring.o srq.o uar.o umem.o)
myna_nic-y += $(addprefix engine/transport/, \
	completer.o congestion.o conn.o dci.o dct.o demux.o early.o execute.o express.o fault.o \
	gaps.o held.o kept.o link.o local.o memcpy.o notice.o pace.o parked.o receive.o recovery.o \
	reply.o requester.o resend.o responder.o retire.o rq.o scope.o state.o stream.o task.o \
	transmit.o turn.o ud.o wqe.o)
myna_nic-y += $(addprefix engine/queue/, cq.o doorbell.o eq.o srq.o)
myna_nic-y += $(addprefix engine/mem/, copy.o indirect.o mkey.o paging.o umr.o)
myna_nic-y += $(addprefix engine/wire/, ip.o packet.o)

# Each request clears a few small structures, and x86's string instructions are slow to start.
small_blocks := unrolled_loop:256:noalign,libcall:-1:noalign
ccflags-y += $(call cc-option,-mmemset-strategy=$(small_blocks) -mmemcpy-strategy=$(small_blocks))

# The engine finds its environment's <platform.h> and <trace.h> in kernel/.
ccflags-y += -I$(src)/engine -I$(src)/kernel
