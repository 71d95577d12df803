// SPDX-License-Identifier: GPL-2.0
/* Page faults that are slow or are refused, and the memcpy WQE. "mixed" has the ordinary ones. */
#include "cases.h"

#define MEMORY		(64 * KIB)
#define LEN		(5 * PAGE_SIZE)

static void go_on_demand(struct end *end)
{
	end->mr = mr_on_demand(end->host, MEMORY);
	mr_write(end->mr, 0, NULL, MEMORY);
}

/* Two ends, not yet connected, whose memory comes on demand. A DCI's peer is a DCT. */
static void paged_pair(struct end *a, struct end *b, u8 st)
{
	pair_new(a, b, st);
	go_on_demand(a);
	go_on_demand(b);
	if (st == MLX5_QP_ST_DCI) {
		struct qp_attr attr = qp_defaults(MLX5_QP_ST_DCT, b->cq);

		attr.srq = srq_new(b->host, 4, NULL, 0);
		b->qp = qp_new(b->host, &attr);
	}
}

static void connect_ends(struct end *a, struct end *b)
{
	if (a->qp->attr.st == MLX5_QP_ST_DCI)
		qp_connect(a->qp, NULL);
	else
		pair_connect(a, b);
}

static void receive_into(struct end *end, u32 offset, u32 len)
{
	struct sge sge = mr_sge(end->mr, offset, len);

	post_recv(end->qp->attr.srq ?: &end->qp->rq, &sge, 1);
}

static struct wr any_request(struct end *a, struct end *b)
{
	u8 opcode = one_of(MLX5_OPCODE_SEND, MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_READ,
			   MLX5_OPCODE_ATOMIC_FA);

	if (opcode == MLX5_OPCODE_SEND)
		receive_into(b, 0, LEN);
	return wr_between(opcode, a, b, 0, opcode == MLX5_OPCODE_ATOMIC_FA ? 8 : LEN);
}

/* Any one page, at either end, is unmapped or is read-only where it must be written. */
static void refused(void)
{
	bool remote = chance(500), fetches, written;
	struct end a, b, *bad;
	u32 offset;
	struct wr wr;

	paged_pair(&a, &b, one_of(MLX5_QP_ST_RC, MLX5_QP_ST_DCI));
	connect_ends(&a, &b);
	wr = any_request(&a, &b);
	fetches = wr.opcode >= MLX5_OPCODE_RDMA_READ;
	written = remote ? wr.opcode != MLX5_OPCODE_RDMA_READ : fetches;
	bad = remote ? &b : &a;
	bad->mr->pager->least_delay = one_of(0, 0, 30 * MS, SECONDS);
	offset = below(wr.sge[0].len) & ~7;
	pager_protect(bad->mr, offset, 1, written && chance(500) ? MYNA_PTE_READ : 0);
	mr_write((remote ? &a : &b)->mr, offset, "not here", 8);

	if (!remote)
		expect_outcome(request(a.qp, &wr), LOCAL_PROT_ERR, NO_PAGE);
	else if (wr.opcode != MLX5_OPCODE_SEND)
		expect_outcome(request(a.qp, &wr), REMOTE_ACCESS_ERR, PEER_NAK);
	else
		expect_outcome(request(a.qp, &wr), REMOTE_OP_ERR, PEER_NAK);
	if (remote && wr.opcode == MLX5_OPCODE_SEND)
		expect_outcome(await(b.cq), LOCAL_PROT_ERR, NO_PAGE);
	expect_eq(mr_word(bad->mr, offset), 0);
}

/* A quick fault draws no RNR NAK and no retransmission, so it needs no retry of either kind. */
static void quick(void)
{
	struct end a, b;
	struct wr wr;

	paged_pair(&a, &b, one_of(MLX5_QP_ST_RC, MLX5_QP_ST_DCI));
	a.qp->attr.retry_count = 0;
	a.qp->attr.rnr_retry = 0;
	connect_ends(&a, &b);
	wr = any_request(&a, &b);
	expect_success(request(a.qp, &wr));
	expect_true(counter(a.host, MYNA_CNT_PAGE_FAULTS) && counter(b.host, MYNA_CNT_PAGE_FAULTS));
	expect_eq(counter(b.host, MYNA_CNT_TX_RNR_NAKS), 0);
}

/* Ten times as long as all of a QP's retries, and meanwhile another QP is not held up */
static void slow(void)
{
	struct end a, b, c, d, *late;
	struct qp_attr attr;
	struct wr wr;
	u64 start;

	paged_pair(&a, &b, one_of(MLX5_QP_ST_RC, MLX5_QP_ST_DCI));
	connect_ends(&a, &b);
	c = a;
	d = b;
	c.cq = cq_new(a.host, 4, false);
	attr = qp_defaults(MLX5_QP_ST_RC, c.cq);
	c.qp = qp_new(a.host, &attr);
	attr = qp_defaults(MLX5_QP_ST_RC, b.cq);
	d.qp = qp_new(b.host, &attr);
	pair_connect(&c, &d);
	wr = wr_between(MLX5_OPCODE_RDMA_WRITE, &c, &d, 2 * LEN, 8);
	expect_success(request(c.qp, &wr));

	late = chance(500) ? &a : &b;
	late->mr->pager->least_delay = 5 * SECONDS;
	late->mr->pager->lazy = false;
	wr = any_request(&a, &b);
	post_send(a.qp, &wr);
	ring(a.qp);
	sim_run(SECONDS);
	if (late == &a)
		expect_eq(qp_wait(a.qp), MYNA_WAIT_PAGE);

	start = sim_now;
	wr = wr_between(MLX5_OPCODE_RDMA_WRITE, &c, &d, 2 * LEN, 8);
	expect_success(request(c.qp, &wr));
	expect_true(sim_now - start < MS);
	expect_success(await(a.cq));
	expect_true(sim_now - start > 3 * SECONDS && mr_word(b.mr, 0) <= 1);
}

/* The sender is done at once. The receiver gets each datagram, in order, when it has the pages. */
static void datagrams(void)
{
	struct end a, b;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_UD);
	go_on_demand(&b);
	b.mr->pager->least_delay = SECONDS;
	pair_connect(&a, &b);
	for (u64 i = 0; i < 8; i++) {
		receive_into(&b, i * PAGE_SIZE, 1000);
		mr_write(a.mr, 0, &i, sizeof(i));
		wr = wr_between(MLX5_OPCODE_SEND, &a, &b, 0, 100);
		expect_success(request(a.qp, &wr));
	}
	expect_true(sim_now < SECONDS + MS * 10);
	for (u64 i = 0; i < 8; i++) {
		expect_success(await(b.cq));
		expect_eq(mr_word(b.mr, i * PAGE_SIZE + 40), i);
	}
}

/* A refusal that comes after the QP's reset is about no request of the new connection. */
static void reset(void)
{
	struct end a, b;
	struct wr wr;

	paged_pair(&a, &b, MLX5_QP_ST_RC);
	pair_connect(&a, &b);
	a.mr->pager->least_delay = 10 * MS;
	pager_protect(a.mr, 0, 1, 0);
	wr = wr_between(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, 8);
	post_send(a.qp, &wr);
	ring(a.qp);
	sim_run(MS);
	qp_reset(a.qp);
	sim_run(20 * MS);

	pager_protect(a.mr, 0, 1, MYNA_PTE_RIGHTS);
	qp_connect(a.qp, b.qp);
	expect_success(request(a.qp, &wr));
}

static struct wc copy(struct end *end, struct sge to, struct sge from)
{
	u8 wqe[MLX5_SEND_WQE_BB] __aligned(8) = {};

	wqe_post(end->qp, wqe, memcpy_build(end->qp, to, from, wqe));
	ring(end->qp);
	return await(end->cq);
}

static void memcpy_wqe(void)
{
	static u8 data[MIB], got[MIB];
	u32 len = one_of(1, 100, 64 * KIB, below(MIB - 8) + 1);
	struct mr *from, *to, *closed;
	struct end a, b;

	paged_pair(&a, &b, one_of(MLX5_QP_ST_RC, MLX5_QP_ST_DCI));
	connect_ends(&a, &b);
	from = mr_on_demand(a.host, MIB);
	to = chance(500) ? mr_on_demand(a.host, MIB) : mr_new(a.host, MIB, ALL_ACCESS);
	closed = mr_new(a.host, MIB, 0);
	for (u32 i = 0; i < len; i += 61)
		data[i] = rand64();
	mr_write(from, 3, data, len);
	mr_write(to, 0, NULL, MIB);
	pager_harass(from, MIB, 20, 50 * US);

	expect_success(copy(&a, mr_sge(to, 7, len), mr_sge(from, 3, len)));
	mr_read(to, 0, got, MIB);
	expect_true(!memcmp(got + 7, data, len) && !got[6] && !got[7 + len]);
	expect_eq(counter(a.host, MYNA_CNT_TX_PACKETS), 0);

	if (chance(300))
		expect_outcome(copy(&a, mr_sge(closed, 0, len), mr_sge(from, 0, len)),
			       LOCAL_PROT_ERR, KEY_ACCESS);
	else if (chance(500))
		expect_outcome(copy(&a, mr_sge(to, MIB - len + 1, len), mr_sge(from, 0, len)),
			       LOCAL_PROT_ERR, KEY_RANGE);
	else
		expect_outcome(copy(&a, mr_sge(to, 0, len), mr_sge(from, 0, len + 1)),
			       LOCAL_QP_OP_ERR, BAD_WQE);
}

const struct test paging_tests[] = {
	{ "page-refused", refused, 2, "an unmapped or read-only page gives the proper error" },
	{ "page-quick", quick, 10, "a quick page fault uses up no retry" },
	{ "page-slow", slow, 10, "a slow page fault pauses only its own QP" },
	{ "page-datagrams", datagrams, 100, "datagrams wait for their receiver's pages" },
	{ "page-reset", reset, 100, "a refusal does not outlast a reset" },
	{ "memcpy", memcpy_wqe, 20, "the memcpy WQE copies between keys that allow it" },
	{}
};
