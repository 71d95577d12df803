// SPDX-License-Identifier: GPL-2.0
/* What directed tests set up, and how they wait. */
#include "cases.h"

#define PATIENCE	(120 * SECONDS)

static struct end end_on(struct host *host, u32 memory)
{
	struct end end = { .host = host };

	end.mr = mr_new(end.host, memory, ALL_ACCESS);
	mr_write(end.mr, 0, NULL, memory);
	end.cq = cq_new(end.host, 11, false);
	return end;
}

struct end end_new(u32 memory)
{
	return end_on(host_new(), memory);
}

static struct end user_end_new(u32 memory)
{
	struct host *host = host_new();

	share_eq(host);
	user_new(host);
	return end_on(host, memory);
}

static void share_machine(struct host *a, struct host *b)
{
	b->machine = a;
	a->local_copy = sim_seed % 2;
	b->local_copy = sim_seed % 2;
}

/* Two QPs in reset, whose attributes can still be changed. Half of all pairs copy directly. */
void pair_new(struct end *a, struct end *b, u8 st)
{
	struct qp_attr attr;

	*a = end_new(64 * KIB);
	*b = end_new(64 * KIB);
	share_machine(a->host, b->host);
	attr = qp_defaults(st, a->cq);
	a->qp = qp_new(a->host, &attr);
	attr = qp_defaults(st, b->cq);
	b->qp = qp_new(b->host, &attr);
}

/* As pair_new(), for two DEVX users, and connected. A DCI's peer is a DCT. */
void user_pair_new(struct end *a, struct end *b, u8 st)
{
	struct qp_attr attr;

	*a = user_end_new(64 * KIB);
	*b = user_end_new(64 * KIB);
	share_machine(a->host, b->host);
	attr = qp_defaults(st, a->cq);
	a->qp = qp_new(a->host, &attr);
	attr = qp_defaults(st == MLX5_QP_ST_DCI ? MLX5_QP_ST_DCT : st, b->cq);
	attr.srq = st == MLX5_QP_ST_DCI ? srq_new(b->host, 4, NULL, 0) : NULL;
	b->qp = qp_new(b->host, &attr);
	if (st == MLX5_QP_ST_DCI)
		qp_connect(a->qp, NULL);
	else
		pair_connect(a, b);
}

void pair_connect(struct end *a, struct end *b)
{
	bool datagrams = a->qp->attr.st == MLX5_QP_ST_UD;

	qp_connect(a->qp, datagrams ? NULL : b->qp);
	qp_connect(b->qp, datagrams ? NULL : a->qp);
}

/* A signaled request that uses the same @offset at both ends. An add adds one. */
struct wr wr_between(u8 opcode, const struct end *from, const struct end *to, u32 offset, u32 len)
{
	return (struct wr){
		.opcode = opcode, .flags = SIGNALED, .nsge = 1,
		.sge = { mr_sge(from->mr, offset, len) }, .raddr = to->mr->iova + offset,
		.rkey = to->mr->key, .atomic.swap_add = 1, .to = to->qp,
	};
}

struct wc await(struct cq *cq)
{
	u64 deadline = sim_now + PATIENCE;
	struct wc wc;

	while (!cq_poll(cq, &wc))
		expect(sim_step(deadline), "no completion comes on host %u", cq->host->index);
	return wc;
}

struct wc request(struct qp *qp, const struct wr *wr)
{
	post_send(qp, wr);
	ring(qp);
	return await(qp->attr.send_cq);
}

/* The target gives @command the moment it sees the data. The write must still succeed. */
void write_and_leave(struct end *from, struct end *to, u16 command)
{
	struct wr wr = wr_between(MLX5_OPCODE_RDMA_WRITE, from, to, 0, 8);

	mr_write(from->mr, 0, "goodbye", 8);
	net.stall = true;
	post_send(from->qp, &wr);
	ring(from->qp);
	while (mr_word(to->mr, 0) != mr_word(from->mr, 0))
		expect(sim_step(sim_now + SECONDS), "the data does not come");
	net.stall = false;
	qp_move(to->qp, command);
	expect_success(await(from->cq));
}

void expect_idle(struct cq *cq)
{
	struct wc wc;

	sim_run(SECONDS);
	expect(!cq_poll(cq, &wc), "QP %#x has a completion too many", wc.qpn);
}
