// SPDX-License-Identifier: GPL-2.0
/* Kernel verbs through the real adapter: what no in-tree consumer checks. */
#include <linux/delay.h>
#include <linux/ip.h>
#include "rig.h"

#define SUCCESS		IB_WC_SUCCESS
#define FLUSHED		IB_WC_WR_FLUSH_ERR
#define IMMEDIATE	cpu_to_be32(0xa1b2c3d4)

/* mlx5_ib, which some cases also run on, gives the header's type for connected QPs too. */
static int connected_flags(const struct ib_wc *wc)
{
	return wc->wc_flags & ~IB_WC_WITH_NETWORK_HDR_TYPE;
}

static const struct ib_wc *perform(struct rig *rig, struct ib_send_wr *wr, enum ib_wc_status status)
{
	return rig_wait(rig, rig_send(rig, &rig->initiator, wr), status);
}

static void expose(struct rig *rig, int access)
{
	struct scatterlist sg;

	sg_init_one(&sg, rig->target.memory, RIG_BYTES);
	rig_register(rig, &sg, 1, access);
}

/* Move the first @length bytes of the initiator's memory to or from the region. */
static const struct ib_wc *rdma(struct rig *rig, enum ib_wr_opcode opcode, u32 offset, u32 length,
				enum ib_wc_status status)
{
	struct ib_sge sge = rig_sge(rig, rig->initiator.memory, length);
	struct ib_rdma_wr wr = {
		.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1, .ex.imm_data = IMMEDIATE },
		.remote_addr = RIG_IOVA + offset,
		.rkey = rig->mr->rkey,
	};

	return perform(rig, &wr.wr, status);
}

/* Enough messages to wrap every ring several times, with WQEs of one to four blocks. */
static void messages(struct rig *rig)
{
	u8 *from = rig->initiator.memory, *to = rig->target.memory;

	for (u32 i = 0; i < 150 && !rig->failed; i++) {
		u32 length = i % 2 ? 1 + i * 37 % RIG_INLINE : i * 53, split = length / 3;
		struct ib_sge in[] = { rig_sge(rig, to, 7), rig_sge(rig, to + 7, length) };
		struct ib_sge out[] = {
			rig_sge(rig, from + i, split),
			rig_sge(rig, NULL, 0),
			rig_sge(rig, from + i + split, length - split),
		};
		struct ib_send_wr wr = {
			.opcode = i % 3 ? IB_WR_SEND : IB_WR_SEND_WITH_IMM,
			.send_flags = i % 2 ? IB_SEND_INLINE : 0,
			.sg_list = out,
			.num_sge = ARRAY_SIZE(out),
			.ex.imm_data = IMMEDIATE,
		};
		struct outcome *arrival = rig_recv(rig, in, ARRAY_SIZE(in));
		const struct ib_wc *wc;

		/* The driver reads inline data itself. */
		if (wr.send_flags & IB_SEND_INLINE) {
			out[0].addr = (uintptr_t)from + i;
			out[2].addr = (uintptr_t)from + i + split;
		}
		EXPECT_EQ(rig, perform(rig, &wr, SUCCESS)->opcode, IB_WC_SEND);
		wc = rig_wait(rig, arrival, SUCCESS);
		EXPECT_EQ(rig, wc->opcode, IB_WC_RECV);
		EXPECT_EQ(rig, wc->byte_len, length);
		EXPECT_EQ(rig, connected_flags(wc), i % 3 ? 0 : IB_WC_WITH_IMM);
		EXPECT(rig, i % 3 || wc->ex.imm_data == IMMEDIATE);
		EXPECT(rig, wc->qp == rig->target.qp);
		EXPECT_EQ(rig, memcmp(to, from + i, length), 0);
	}
}

static void datagram(struct rig *rig)
{
	struct ib_sge in = rig_sge(rig, rig->target.memory, RIG_BYTES);
	struct ib_sge out = rig_sge(rig, rig->initiator.memory, 1000);
	const union rdma_network_hdr *grh = (void *)rig->target.memory;
	struct outcome *arrival = rig_recv(rig, &in, 1);
	struct ib_ud_wr wr = {
		.wr = { .opcode = IB_WR_SEND, .sg_list = &out, .num_sge = 1 },
		.ah = rig->ah,
		.remote_qpn = rig->target.qp->qp_num,
		.remote_qkey = RIG_QKEY,
	};
	const struct ib_wc *wc;

	perform(rig, &wr.wr, SUCCESS);
	wc = rig_wait(rig, arrival, SUCCESS);
	EXPECT_EQ(rig, wc->byte_len, sizeof(*grh) + out.length);
	EXPECT_EQ(rig, wc->src_qp, rig->initiator.qp->qp_num);
	EXPECT_EQ(rig, wc->wc_flags, IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE);
	EXPECT_EQ(rig, wc->network_hdr_type, RDMA_NETWORK_IPV4);
	EXPECT_EQ(rig, memcmp(&grh->roce4grh.saddr, &rig->gid->gid.raw[12], 4), 0);
	EXPECT_EQ(rig, memcmp(grh + 1, rig->initiator.memory, out.length), 0);
}

/* The region has the target's pages in reverse. */
static void scattered_region(struct rig *rig)
{
	u8 *local = rig->initiator.memory, *remote = rig->target.memory;
	struct outcome *arrival = rig_recv(rig, NULL, 0);
	struct scatterlist sg[RIG_PAGES];
	const struct ib_wc *wc;

	sg_init_table(sg, RIG_PAGES);
	for (int i = 0; i < RIG_PAGES; i++)
		sg_set_buf(&sg[i], remote + (RIG_PAGES - 1 - i) * PAGE_SIZE, PAGE_SIZE);
	rig_register(rig, sg, RIG_PAGES, REMOTE_ALL);

	wc = rdma(rig, IB_WR_RDMA_WRITE_WITH_IMM, 0, RIG_BYTES, SUCCESS);
	EXPECT_EQ(rig, wc->opcode, IB_WC_RDMA_WRITE);
	wc = rig_wait(rig, arrival, SUCCESS);
	EXPECT_EQ(rig, wc->opcode, IB_WC_RECV_RDMA_WITH_IMM);
	EXPECT_EQ(rig, wc->byte_len, RIG_BYTES);
	EXPECT(rig, wc->ex.imm_data == IMMEDIATE);
	for (int i = 0; i < RIG_PAGES; i++)
		EXPECT_EQ(rig, memcmp(sg_virt(&sg[i]), local + i * PAGE_SIZE, PAGE_SIZE), 0);

	wc = rdma(rig, IB_WR_RDMA_READ, PAGE_SIZE - 100, 300, SUCCESS);
	EXPECT_EQ(rig, wc->opcode, IB_WC_RDMA_READ);
	EXPECT_EQ(rig, wc->byte_len, 300);
	EXPECT_EQ(rig, memcmp(local, sg_virt(&sg[0]) + PAGE_SIZE - 100, 100), 0);
	EXPECT_EQ(rig, memcmp(local + 100, sg_virt(&sg[1]), 200), 0);

	rdma(rig, IB_WR_RDMA_WRITE, RIG_BYTES - 7, 8, IB_WC_REM_ACCESS_ERR);
}

static void local_invalidate(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };

	for (int i = 0; i < 3; i++) {
		expose(rig, REMOTE_ALL);
		rdma(rig, IB_WR_RDMA_WRITE, 0, 8, SUCCESS);
		wr.ex.invalidate_rkey = rig->mr->rkey;
		EXPECT_EQ(rig, rig_wait(rig, rig_send(rig, &rig->target, &wr), SUCCESS)->opcode,
			  IB_WC_LOCAL_INV);
	}
	rdma(rig, IB_WR_RDMA_WRITE, 8, 8, IB_WC_REM_ACCESS_ERR);
	EXPECT(rig, !memchr_inv(rig->target.memory + 8, 0, 8));
}

static void remote_invalidate(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND_WITH_INV };
	struct outcome *arrival = rig_recv(rig, NULL, 0);
	const struct ib_wc *wc;

	expose(rig, REMOTE_ALL);
	wr.ex.invalidate_rkey = rig->mr->rkey;
	perform(rig, &wr, SUCCESS);
	wc = rig_wait(rig, arrival, SUCCESS);
	EXPECT_EQ(rig, connected_flags(wc), IB_WC_WITH_INVALIDATE);
	EXPECT_EQ(rig, wc->ex.invalidate_rkey, rig->mr->rkey);
	rdma(rig, IB_WR_RDMA_READ, 0, 8, IB_WC_REM_ACCESS_ERR);
}

static const struct atomic_step {
	enum ib_wr_opcode opcode;
	enum ib_wc_opcode completion;
	u64 before, compare_add, compare_add_mask, swap, swap_mask, after;
} atomic_steps[] = {
	{ IB_WR_ATOMIC_FETCH_AND_ADD, IB_WC_FETCH_ADD, 0xffffffff, 2, 0, 0, 0, 0x100000001 },
	{ IB_WR_ATOMIC_CMP_AND_SWP, IB_WC_COMP_SWAP, 5, 5, 0, 0x0102030405, 0, 0x0102030405 },
	{ IB_WR_ATOMIC_CMP_AND_SWP, IB_WC_COMP_SWAP, 5, 6, 0, 9, 0, 5 },
	/* Only the low byte is compared, and only the top 16 bits are swapped. */
	{ IB_WR_MASKED_ATOMIC_CMP_AND_SWP, IB_WC_MASKED_COMP_SWAP, 0x1122334455667788,
	  0xffffffffffffff88, 0xff, 0xabcdeeeeeeeeeeee, 0xffff000000000000, 0xabcd334455667788 },
	{ IB_WR_MASKED_ATOMIC_CMP_AND_SWP, IB_WC_MASKED_COMP_SWAP, 0x1122334455667788,
	  0x1122334455667789, 0xff, 0, U64_MAX, 0x1122334455667788 },
	/* Four 16-bit fields, of which two overflow and carry nothing to their neighbours */
	{ IB_WR_MASKED_ATOMIC_FETCH_AND_ADD, IB_WC_MASKED_FETCH_ADD, 0x0001ffff00ffffff,
	  0x0001000200010001, 0x8000800080008000, 0, 0, 0x0002000101000000 },
	{ IB_WR_MASKED_ATOMIC_FETCH_AND_ADD, IB_WC_MASKED_FETCH_ADD, 0x0001ffff00ffffff,
	  0x0001000200010001, 0, 0, 0, 0x0003000101010000 },
};

static const struct ib_wc *atomic(struct rig *rig, const struct atomic_step *step,
				  enum ib_wc_status status)
{
	struct ib_sge sge = rig_sge(rig, rig->initiator.memory, sizeof(u64));
	struct ib_atomic_wr wr = {
		.wr = { .opcode = step->opcode, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = RIG_IOVA,
		.rkey = rig->mr->rkey,
		.compare_add = step->compare_add,
		.compare_add_mask = step->compare_add_mask,
		.swap = step->swap,
		.swap_mask = step->swap_mask,
	};

	*(u64 *)rig->target.memory = step->before;
	return perform(rig, &wr.wr, status);
}

static void atomics(struct rig *rig)
{
	EXPECT_EQ(rig, rig->dev->attrs.masked_atomic_cap, IB_ATOMIC_HCA);
	expose(rig, REMOTE_ALL);
	for (int i = 0; i < ARRAY_SIZE(atomic_steps); i++) {
		const struct atomic_step *step = &atomic_steps[i];
		const struct ib_wc *wc = atomic(rig, step, SUCCESS);

		EXPECT_EQ(rig, wc->opcode, step->completion);
		EXPECT_EQ(rig, wc->byte_len, sizeof(u64));
		EXPECT_EQ(rig, *(u64 *)rig->initiator.memory, step->before);
		EXPECT_EQ(rig, *(u64 *)rig->target.memory, step->after);
	}
}

static void atomics_forbidden(struct rig *rig)
{
	expose(rig, REMOTE_ALL & ~IB_ACCESS_REMOTE_ATOMIC);
	for (int i = 0; i < ARRAY_SIZE(atomic_steps); i++) {
		atomic(rig, &atomic_steps[i], IB_WC_REM_ACCESS_ERR);
		EXPECT_EQ(rig, *(u64 *)rig->target.memory, atomic_steps[i].before);
		rig_connect(rig);
	}
}

/* One chain that is too long, of which only the last request to fit is signaled */
static void full_queue(struct rig *rig)
{
	struct outcome *unsignaled = rig_outcome(rig), *last = rig_outcome(rig);
	struct ib_rdma_wr *wr = kcalloc(RIG_DEPTH + 1, sizeof(*wr), GFP_KERNEL);
	const struct ib_send_wr *bad = NULL;
	struct ib_sge sge[RIG_DEPTH + 1];

	expose(rig, REMOTE_ALL);
	if (!EXPECT(rig, wr))
		goto out;

	memset(rig->initiator.memory, 0x5a, RIG_DEPTH + 1);
	for (int i = 0; i <= RIG_DEPTH; i++) {
		sge[i] = rig_sge(rig, rig->initiator.memory + i, 1);
		wr[i].wr = (struct ib_send_wr){
			.next = i < RIG_DEPTH ? &wr[i + 1].wr : NULL,
			.wr_cqe = i == RIG_DEPTH - 1 ? &last->cqe : &unsignaled->cqe,
			.send_flags = i == RIG_DEPTH - 1 ? IB_SEND_SIGNALED : 0,
			.opcode = IB_WR_RDMA_WRITE,
			.sg_list = &sge[i],
			.num_sge = 1,
		};
		wr[i].remote_addr = RIG_IOVA + i;
		wr[i].rkey = rig->mr->rkey;
	}

	/* The second round finds that one completion has freed the whole queue. */
	for (int round = 0; round < 2; round++) {
		EXPECT_EQ(rig, ib_post_send(rig->initiator.qp, &wr[0].wr, &bad), -ENOMEM);
		EXPECT(rig, bad == &wr[RIG_DEPTH].wr);
		rig_wait(rig, last, SUCCESS);
	}
	EXPECT(rig, !completion_done(&unsignaled->done));
	EXPECT(rig, !memchr_inv(rig->target.memory, 0x5a, RIG_DEPTH));
	EXPECT_EQ(rig, rig->target.memory[RIG_DEPTH], 0);
out:
	kfree(wr);
}

/* Leave the target with receives, and with a send for which its peer has none. */
static void stall(struct rig *rig, struct outcome **pending, int count)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND };
	int i = 0;

	if (rig->test->type == IB_QPT_RC)
		pending[i++] = rig_send(rig, &rig->target, &wr);
	while (i < count)
		pending[i++] = rig_recv(rig, NULL, 0);
}

static void expect_drained(struct rig *rig, struct outcome **pending, int count)
{
	ib_drain_qp(rig->target.qp);
	for (int i = 0; i < count; i++) {
		EXPECT(rig, completion_done(&pending[i]->done));
		rig_wait(rig, pending[i], FLUSHED);
	}
	ib_drain_qp(rig->initiator.qp);
}

static void drain(struct rig *rig)
{
	struct outcome *pending[5];

	stall(rig, pending, ARRAY_SIZE(pending));
	expect_drained(rig, pending, ARRAY_SIZE(pending));
	rig_wait(rig, rig_recv(rig, NULL, 0), FLUSHED);
}

/* The scenario makes the adapter fail, or fall silent, in the middle of this one. */
static void fatal(struct rig *rig)
{
	struct outcome *pending[5];

	stall(rig, pending, ARRAY_SIZE(pending));
	rig_await_fatal(rig);
	/* The flush comes unasked: a consumer may be waiting for nothing else. */
	for (int i = 0; i < ARRAY_SIZE(pending); i++)
		rig_wait(rig, pending[i], FLUSHED);
	expect_drained(rig, NULL, 0);
}

/* A reset takes a QP's entries out of a CQ, and leaves the others in order. */
static void reset_cleans_cq(struct rig *rig)
{
	struct ib_qp_attr reset = { .qp_state = IB_QPS_RESET };
	struct outcome *sent[3], *arrived[3];
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr = {};

	for (int i = 0; i < ARRAY_SIZE(sent); i++) {
		struct ib_send_wr wr = { .opcode = IB_WR_SEND };

		arrived[i] = rig_recv(rig, NULL, 0);
		sent[i] = rig_send(rig, &rig->initiator, &wr);
	}

	/* Polling would take the entries, so watch the target's sequence number instead. */
	for (int i = 0; i < 2000 && !rig->failed; i++) {
		EXPECT_EQ(rig, ib_query_qp(rig->target.qp, &attr, IB_QP_RQ_PSN, &init), 0);
		if (attr.rq_psn == ARRAY_SIZE(sent))
			break;
		usleep_range(5000, 6000);
	}
	EXPECT_EQ(rig, attr.rq_psn, ARRAY_SIZE(sent));
	EXPECT_EQ(rig, ib_modify_qp(rig->target.qp, &reset, IB_QP_STATE), 0);

	for (int i = 0; i < ARRAY_SIZE(sent); i++)
		rig_wait(rig, sent[i], SUCCESS);
	for (int i = 0; i < ARRAY_SIZE(arrived); i++)
		EXPECT(rig, !completion_done(&arrived[i]->done));

	/* Nor are the receives of the dropped entries lost to an SRQ. */
	rig_connect(rig);
	for (int i = 0; i < RIG_DEPTH - 1; i++)
		rig_recv(rig, NULL, 0);
}

struct sleeper {
	struct completion woke;
	enum ib_event_type event;
	bool could_sleep;
};

static void sleep_in_handler(struct ib_event *event, void *context)
{
	struct sleeper *sleeper = context;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	sleeper->event = event->event;
	/* A query takes a mutex and waits for the adapter. */
	if (!in_interrupt() && !irqs_disabled())
		sleeper->could_sleep = !ib_query_qp(event->element.qp, &attr, IB_QP_STATE, &init);
	complete(&sleeper->woke);
}

static void handler_may_sleep(struct rig *rig)
{
	struct ib_qp_attr error = { .qp_state = IB_QPS_ERR };
	static struct sleeper sleeper;

	sleeper = (struct sleeper){};
	init_completion(&sleeper.woke);
	rig->target.qp->qp_context = &sleeper;
	rig->target.qp->event_handler = sleep_in_handler;
	EXPECT_EQ(rig, ib_modify_qp(rig->target.qp, &error, IB_QP_STATE), 0);
	EXPECT(rig, wait_for_completion_timeout(&sleeper.woke, RIG_TIMEOUT));
	EXPECT_EQ(rig, sleeper.event, IB_EVENT_QP_LAST_WQE_REACHED);
	EXPECT(rig, sleeper.could_sleep);
}

/* More pages than fit in the WQE, so the adapter fetches the list. All but the last are one. */
static void long_page_list(struct rig *rig)
{
	struct scatterlist *sg = kcalloc(RIG_MR_PAGES, sizeof(*sg), GFP_KERNEL);
	u8 *remote = rig->target.memory;

	if (!EXPECT(rig, sg))
		goto out;

	sg_init_table(sg, RIG_MR_PAGES);
	for (int i = 0; i < RIG_MR_PAGES; i++)
		sg_set_buf(&sg[i], remote + (i == RIG_MR_PAGES - 1 ? 2 * PAGE_SIZE : 0), PAGE_SIZE);
	rig_register(rig, sg, RIG_MR_PAGES, REMOTE_ALL);
	rdma(rig, IB_WR_RDMA_WRITE, (RIG_MR_PAGES - 1) * PAGE_SIZE - 50, 100, SUCCESS);
	EXPECT_EQ(rig, memcmp(remote + PAGE_SIZE - 50, rig->initiator.memory, 50), 0);
	EXPECT_EQ(rig, memcmp(remote + 2 * PAGE_SIZE, rig->initiator.memory + 50, 50), 0);
out:
	kfree(sg);
}

const struct rig_case rig_cases[] = {
	{ "messages_direct", messages, IB_QPT_RC, IB_POLL_DIRECT },
	{ "messages_softirq", messages, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "messages_workqueue", messages, IB_QPT_RC, IB_POLL_WORKQUEUE },
	{ "drain_direct", drain, IB_QPT_RC, IB_POLL_DIRECT },
	{ "drain_softirq", drain, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "drain_workqueue", drain, IB_QPT_RC, IB_POLL_WORKQUEUE },
	{ "fatal_direct", fatal, IB_QPT_RC, IB_POLL_DIRECT },
	{ "fatal_softirq", fatal, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "fatal_workqueue", fatal, IB_QPT_RC, IB_POLL_WORKQUEUE },
	{ "messages_uc", messages, IB_QPT_UC, IB_POLL_SOFTIRQ },
	{ "messages_srq", messages, IB_QPT_RC, IB_POLL_SOFTIRQ, true },
	{ "drain_ud", drain, IB_QPT_UD, IB_POLL_SOFTIRQ },
	{ "datagram", datagram, IB_QPT_UD, IB_POLL_SOFTIRQ },
	{ "scattered_region", scattered_region, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "long_page_list", long_page_list, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "local_invalidate", local_invalidate, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "remote_invalidate", remote_invalidate, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "atomics", atomics, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "atomics_forbidden", atomics_forbidden, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "full_queue", full_queue, IB_QPT_RC, IB_POLL_SOFTIRQ },
	{ "reset_cleans_cq", reset_cleans_cq, IB_QPT_RC, IB_POLL_DIRECT, true },
	{ "handler_may_sleep", handler_may_sleep, IB_QPT_RC, IB_POLL_SOFTIRQ, true },
	{}
};
