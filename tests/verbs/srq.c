// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues, and the XRC domains that are built on them. */
#include "end.h"

static struct ibv_srq_attr query_srq(struct end *e)
{
	struct ibv_srq_attr attr;

	OK(ibv_query_srq(e->srq, &attr));
	return attr;
}

/* Long messages from two QPs interleave, so entries come back out of order. */
static void shared(void)
{
	struct end *a = PAIR(.use_srq = true, .depth = 7), *b = a->peer;
	struct end *senders[] = { a, join(end_clone(a), end_clone(b)) };

	for (int round = 0; round < 12; round++) {
		int next[] = { 0, 1 };

		refill(a, 0, a->size);
		for (int i = 0; i < 6; i++)
			post_recv(b, i, i * PAGE, PAGE);
		for (int i = 0; i < 6; i++)
			POST(senders[i & 1], SEND_IMM, i & 1 ? 10 : PAGE, i * PAGE, .imm = i);
		for (int i = 0; i < 6; i++) {
			struct ibv_wc wc = DONE(b, ANY_ID);
			int from = wc.imm_data & 1;

			EQ(wc.imm_data, next[from]);
			next[from] += 2;
			EQ(wc.qp_num, senders[from]->peer->qp->qp_num);
			model(a, OP(SEND, from ? 10 : PAGE, wc.imm_data * PAGE, wc.wr_id * PAGE));
			DONE(a, 0);
		}
		SAME(b);
	}
}

static void every_operation(void)
{
	struct end *a = PAIR(.use_srq = true, .depth = 3);

	for (int i = 0; i < 40; i++)
		run_random(a);
}

static void limit(void)
{
	struct end *a = PAIR(.use_srq = true, .sges = 2), *b = a->peer;
	struct ibv_srq_attr attr = query_srq(b);

	CHECK(attr.max_wr >= 16 && attr.max_sge >= 2 && !attr.srq_limit);
	attr.srq_limit = 2 * attr.max_wr + 2;
	EQ(ibv_modify_srq(b->srq, &attr, IBV_SRQ_LIMIT), EINVAL);

	for (int id = 0; id < 6; id++)
		post_recv(b, id, 0, 8);
	attr.srq_limit = 4;
	for (int id = 0; id < 6; id++) {
		step("%d left", 6 - id);
		if (id == 0 || id == 4) {
			OK(ibv_modify_srq(b->srq, &attr, IBV_SRQ_LIMIT));
			EQ(query_srq(b).srq_limit, attr.srq_limit);
		}
		POST(a, SEND, 8);
		DONE(a, 0);
		DONE(b, id);
		/* It fires when fewer than the limit remain, and so disarms itself. */
		if (id == 2 || id == 4) {
			expect_event(b->host, IBV_EVENT_SRQ_LIMIT_REACHED, b->srq);
			EQ(query_srq(b).srq_limit, 0);
			attr.srq_limit = 2;
		} else if (id) {
			expect_no_event(b->host);
		}
	}
}

/* A QP in error leaves the shared receives to the others. */
static void last_wqe(void)
{
	struct end *a = PAIR(.use_srq = true), *b = a->peer;
	struct end *other = join(end_clone(a), end_clone(b));

	post_recv(b, 1, 0, 8);
	advance(b, IBV_QPS_ERR);
	expect_event(b->host, IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	NOTHING(b);
	expect_no_event(b->host);
	START(other, SEND, 8);
	DONE(other, 0);
	EQ(DONE(b, 1).qp_num, other->peer->qp->qp_num);

	step("an error that the adapter finds");
	FAILS(other, IBV_WC_REM_ACCESS_ERR, WRITE, 8, .rkey = 0xbad);
	expect_event(b->host, IBV_EVENT_QP_ACCESS_ERR, other->peer->qp);
	expect_event(b->host, IBV_EVENT_QP_LAST_WQE_REACHED, other->peer->qp);
	EQ(ibv_destroy_srq(b->srq), EBUSY);
}

static void last_wqe_of_a_target(void)
{
	struct end *b = PAIR()->peer;

	advance(b, IBV_QPS_ERR);
	expect_event(b->host, IBV_EVENT_QP_LAST_WQE_REACHED, NULL);
	expect_no_event(b->host);
}

/* Receives are checked against the SRQ's PD, and RDMA against the QP's. */
static void own_pd(void)
{
	struct end *owner = TARGET(.use_srq = true, .pd = MUST(ibv_alloc_pd(host(1)->ctx)));
	struct end *b = TARGET(.srq = owner->srq);
	struct end *a = join(INITIATOR(), b);

	post_recv(owner, 1, 0, 100);
	START(a, SEND, 100, .to = owner);
	DONE(a, 0);
	DONE(b, 1);
	SAME(owner);
	RUN(a, WRITE, 100);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 100, .to = owner);
}

/* One connection reaches every SRQ of its domain, each with its own PD and CQ. */
static void xrc_domain(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct end *second = TARGET(.pd = MUST(ibv_alloc_pd(b->host->ctx)));
	struct end *stranger = TARGET();
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = 4, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = second->pd,
		.xrcd = b->xrcd,
		.cq = second->cq,
	};

	second->srq = MUST(ibv_create_srq_ex(b->host->ctx, &init));
	second->qp = b->qp;
	for (const enum ibv_wr_opcode *o = data_opcodes; o < END_OF(data_opcodes); o++) {
		RUN(a, *o, 3000);
		RUN(a, *o, 3000, .to = second);
	}
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 8, .to = second, .rkey = b->mr->rkey,
	      .rshift = b->buf - second->buf);
	SAME(b);
	rejoin(a);
	post_recv(stranger, 0, 0, 8);
	FAILS(a, IBV_WC_REM_INV_REQ_ERR, SEND, 8, .to = stranger);
}

const struct test srq_tests[] = {
	{ "shared", shared, RC | XRC | DC },
	{ "every_operation", every_operation, RC | UD },
	{ "limit", limit, RC | XRC | DC },
	{ "last_wqe", last_wqe, RC },
	{ "last_wqe_of_a_target", last_wqe_of_a_target, XRC },
	{ "own_pd", own_pd, RC },
	{ "xrc_domain", xrc_domain, XRC },
	{}
};
