// SPDX-License-Identifier: GPL-2.0
/* A bad request ends in the status that the specification gives it, and writes nothing. */
#include "end.h"

#define CAUSE_LINK_MTU	29

enum flaw_kind { WRONG_KEY, STALE_KEY, OTHER_PD, PAST_END, BEFORE_START, WRAPS, NO_RIGHT, FLAWS };

static const char * const flaw_names[FLAWS] = {
	"wrong key", "stale key", "other PD", "past the end", "before the start",
	"address wraps", "no permission",
};

static const struct kind {
	enum ibv_wr_opcode opcode;
	u32 len;
	int right;
} kinds[] = {
	{ WRITE, 3000, IBV_ACCESS_REMOTE_WRITE },
	{ READ, 3000, IBV_ACCESS_REMOTE_READ },
	{ FETCH_ADD, 8, IBV_ACCESS_REMOTE_ATOMIC },
	{ CMP_SWAP, 8, IBV_ACCESS_REMOTE_ATOMIC },
};

/* A key and address that miss @len bytes of @e by @flaw alone; @access is for NO_RIGHT. */
static struct ibv_sge flawed(struct end *e, enum flaw_kind flaw, u32 len, int access)
{
	struct ibv_pd *pd = flaw == OTHER_PD ? MUST(ibv_alloc_pd(e->host->ctx)) : e->pd;
	struct ibv_sge sge = { (u64)e->buf + PAGE, len };
	struct ibv_mr *mr;

	mr = MUST(ibv_reg_mr(pd, e->buf + PAGE, len - (flaw == PAST_END),
			     flaw == NO_RIGHT ? access : FULL_ACCESS));
	sge.lkey = mr->lkey ^ (flaw == WRONG_KEY);
	if (flaw == STALE_KEY)
		OK(ibv_dereg_mr(mr));
	if (flaw == BEFORE_START)
		sge.addr -= 8;
	if (flaw == WRAPS)
		sge.addr = -8;
	return sge;
}

static void bad_local_memory(void)
{
	struct end *a = PAIR();

	for (const struct kind *k = kinds; k < kinds + 3; k++) {
		for (enum flaw_kind flaw = 0; flaw < FLAWS; flaw++) {
			struct ibv_sge sge = flawed(a, flaw, k->len, 0);
			struct op op = { k->opcode, k->len, .lkey = sge.lkey,
					 .lshift = sge.addr - (u64)a->buf };

			/* Reading local memory takes no permission. */
			if (flaw == NO_RIGHT && k->opcode == WRITE)
				continue;
			step("opcode %d, %s", k->opcode, flaw_names[flaw]);
			fails(a, IBV_WC_LOC_PROT_ERR, &op);
			EQ(query(a).qp_state, IBV_QPS_ERR);
			rejoin(a);
		}
	}
	RUN(a, WRITE, 100);
}

/* An RC responder fails with the request; a DCT goes on serving. */
static void recover(struct end *a, enum ibv_event_type event)
{
	struct end *b = a->peer;

	EQ(query(a).qp_state, IBV_QPS_ERR);
	if (transport != DC)
		expect_event(b->host, event, b->qp);
	if (transport == XRC)
		expect_event(b->host, IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	EQ(query(b).qp_state, transport == DC ? IBV_QPS_RTR : IBV_QPS_ERR);
	rejoin(a);
}

static void bad_remote_memory(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (const struct kind *k = kinds; k < END_OF(kinds); k++) {
		for (int flaw = k->opcode == CMP_SWAP ? NO_RIGHT : 0; flaw < FLAWS; flaw++) {
			struct ibv_sge sge = flawed(b, flaw, k->len, FULL_ACCESS & ~k->right);

			step("opcode %d, %s", k->opcode, flaw_names[flaw]);
			FAILS(a, IBV_WC_REM_ACCESS_ERR, k->opcode, k->len, .rkey = sge.lkey,
			      .rshift = sge.addr - (u64)b->buf, .compare_add = 1);
			recover(a, IBV_EVENT_QP_ACCESS_ERR);
		}
	}
	RUN(a, WRITE, 100);
}

static void bad_rkey_with_immediate(void)
{
	struct end *a = PAIR(), *b = a->peer;

	post_recv(b, 1, 0, 0);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE_IMM, 100, .rkey = b->mr->rkey ^ 1);
	EXPECT(b, 1, IBV_WC_LOC_ACCESS_ERR);
}

/* libmlx5 lets these lengths set the bit that marks inline data. */
static void huge_sge(void)
{
	static const u32 lens[] = { 0x80000000, 0x80000400, 0xc0000000, 0xffffffff };
	struct end *a = PAIR(), *b = a->peer;

	for (const u32 *len = lens; len < END_OF(lens); len++) {
		struct ibv_sge sge = { (u64)a->buf, *len, a->mr->lkey };
		struct ibv_send_wr *bad, wr = {
			.sg_list = &sge, .num_sge = 1, .opcode = WRITE,
			.send_flags = IBV_SEND_SIGNALED, .wr.rdma = { (u64)b->buf, b->mr->rkey },
		};

		step("%#x bytes", *len);
		OK(ibv_post_send(a->qp, &wr, &bad));
		EXPECT(a, 0, IBV_WC_LOC_LEN_ERR);
		SAME(b);
		rejoin(a);
	}
}

/* Programs hard-code a path MTU of 4096, and get by as long as their messages are short. */
static void path_mtu_beyond_link(void)
{
	struct end *a = PAIR(.mtu = IBV_MTU_4096), *b = a->peer;

	if (a->host->mtu > IBV_MTU_1024)
		skip("the link carries such packets");
	EQ(query(a).path_mtu, IBV_MTU_4096);
	RUN(a, WRITE, 1300);
	RUN(a, READ, 1300);
	POST(a, WRITE, 3000);
	EQ(EXPECT(a, 0, IBV_WC_LOC_LEN_ERR).vendor_err, CAUSE_LINK_MTU);
	SAME(b);
	rejoin(a);
	FAILS(a, IBV_WC_REM_OP_ERR, READ, 3000);
}

static void forbidden_by_qp(void)
{
	for (const struct kind *k = kinds; k < END_OF(kinds); k++) {
		struct end *a = PAIR(.access = REMOTE_ACCESS & ~k->right);

		step("opcode %d", k->opcode);
		FAILS(a, IBV_WC_REM_INV_REQ_ERR, k->opcode, k->len, .compare_add = 1);
		recover(a, IBV_EVENT_QP_REQ_ERR);
		RUN(a, k->opcode == WRITE ? READ : WRITE, 100);
	}
}

static void misaligned_atomic(void)
{
	struct end *a = PAIR();

	for (int offset = 1; offset < 8; offset *= 2) {
		FAILS(a, IBV_WC_REM_INV_REQ_ERR, offset & 2 ? CMP_SWAP : FETCH_ADD, 8, 0, offset,
		      .compare_add = 1);
		recover(a, IBV_EVENT_QP_REQ_ERR);
	}
}

/* The sender's own error comes first, whatever its peer would have done. */
static void bad_key_and_no_receive(void)
{
	struct end *a = PAIR();

	FAILS(a, IBV_WC_LOC_PROT_ERR, SEND, 8, .lkey = 0xbad);
	if (transport == DC)
		return;
	rejoin(a);
	advance(a->peer, IBV_QPS_RESET);
	FAILS(a, IBV_WC_LOC_PROT_ERR, SEND, 8, .lkey = 0xbad);
}

static void receive_too_short(void)
{
	static const u32 lens[] = { 1, 100, 3000 };
	struct end *a = PAIR(), *b = a->peer;

	for (const u32 *len = lens; len < END_OF(lens); len++) {
		step("%u bytes", *len);
		post_recv(b, 1, 0, *len - 1);
		POST(a, SEND, *len);
		EXPECT(a, 0, IBV_WC_REM_INV_REQ_ERR);
		EXPECT(b, 1, IBV_WC_LOC_LEN_ERR);
		/* What is inside the receive is undefined. */
		refill(b, 0, *len - 1);
		SAME(b);
		rejoin(a);
	}
}

static void bad_receive_memory(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (enum flaw_kind flaw = 0; flaw < FLAWS; flaw++) {
		struct ibv_sge sge = flawed(b, flaw, 100, IBV_ACCESS_REMOTE_READ);

		step("%s", flaw_names[flaw]);
		post_recv_sges(b, 1, &sge, 1);
		FAILS(a, IBV_WC_REM_OP_ERR, SEND, 100);
		EXPECT(b, 1, IBV_WC_LOC_PROT_ERR);
		rejoin(a);
	}
}

static void rnr_recovers(void)
{
	struct end *a = PAIR(), *b = a->peer;

	START(a, SEND, 3000, .id = 1);
	START(a, WRITE_IMM, 3000, 3000, 3000, .id = 2);
	START(a, FETCH_ADD, 8, 8000, 8000, .id = 3, .compare_add = 1);
	for (int id = 1; id <= 2; id++) {
		NOTHING(a);
		post_recv(b, id, 0, 3000);
		DONE(a, id);
		EQ(DONE(b, id).byte_len, 3000);
	}
	DONE(a, 3);
	SAME(a);
	SAME(b);
}

static void rnr_exceeded(void)
{
	for (int retries = 0; retries <= 3; retries += 3) {
		/* Timer code 20 is 10.24 ms. */
		struct end *a = PAIR(.rnr_retry = retries, .rnr_timer = 20);
		u64 since = now();

		FAILS(a, IBV_WC_RNR_RETRY_EXC_ERR, SEND, 100);
		CHECK(now() - since >= retries * 10240000ULL);
		EQ(query(a).qp_state, IBV_QPS_ERR);
		EQ(query(a->peer).qp_state, transport == DC ? IBV_QPS_RTR : IBV_QPS_RTS);
	}
}

static void dead_peer(void)
{
	static const struct row {
		enum ibv_wr_opcode opcode;
		enum ibv_qp_state peer;
		u8 timeout, retry;
	} rows[] = {
		{ WRITE, IBV_QPS_RESET, 13, 0 },
		{ READ, IBV_QPS_ERR, 12, 3 },
		/* Destroyed. */
		{ FETCH_ADD, IBV_QPS_UNKNOWN, 10, 7 },
	};

	for (const struct row *r = rows; r < END_OF(rows); r++) {
		struct end *a = PAIR(.timeout = r->timeout, .retry = r->retry);
		u64 since;

		step("row %td", r - rows);
		if (r->peer == IBV_QPS_UNKNOWN)
			OK(ibv_destroy_qp(a->peer->qp));
		else
			advance(a->peer, r->peer);
		since = now();
		POST(a, r->opcode, 8, .id = 1, .compare_add = 1);
		POST(a, WRITE, 8, .id = 2);
		EXPECT(a, 1, IBV_WC_RETRY_EXC_ERR);
		CHECK(now() - since >= (r->retry + 1) * (4096ULL << r->timeout));
		EXPECT(a, 2, IBV_WC_WR_FLUSH_ERR);
		SAME(a->peer);
	}
}

/* What came before the bad request completes; it and the rest do, signaled or not. */
static void flush_after_error(void)
{
	struct end *a = PAIR();

	START(a, WRITE, 3000, .id = 1);
	START(a, READ, 3000, 3000, 3000, .id = 2);
	POST(a, WRITE, 8, 0, 7000, .id = 3, .lkey = 0xbad, .unsignaled = true);
	for (int id = 4; id < 8; id++)
		POST(a, WRITE, 8, 0, 7000, id, .unsignaled = id & 1);
	DONE(a, 1);
	DONE(a, 2);
	EXPECT(a, 3, IBV_WC_LOC_PROT_ERR);
	for (int id = 4; id < 8; id++)
		EXPECT(a, id, IBV_WC_WR_FLUSH_ERR);
	SAME(a);
	SAME(a->peer);
}

static void flush_by_modify(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (int id = 0; id < 4; id++)
		post_recv(b, id, 0, 100);
	advance(b, IBV_QPS_ERR);
	for (int id = 0; id < 4; id++)
		EXPECT(b, id, IBV_WC_WR_FLUSH_ERR);

	/* A receive rings no doorbell, and by now the adapter is idle. */
	for (int id = 4; id < 6; id++) {
		NOTHING(b);
		post_recv(b, id, 0, 100);
		EXPECT(b, id, IBV_WC_WR_FLUSH_ERR);
	}
	FAILS(b, IBV_WC_WR_FLUSH_ERR, SEND, 100);
	expect_no_event(b->host);
}

static void reset_forgets_work(void)
{
	struct end *a = PAIR();

	post_recv(a, 1, 0, 100);
	POST(a, SEND, 100, .id = 2);
	NOTHING(a);
	rejoin(a);
	RUN(a, SEND, 200, .id = 3);
	RUN(a->peer, SEND, 200, .id = 4);
}

/* An unreliable QP loses only its send queue to an error, and can resume. */
static void send_queue_error(void)
{
	struct end *a = PAIR();

	FAILS(a, IBV_WC_LOC_PROT_ERR, SEND, 100, .lkey = 0xbad);
	EQ(query(a).qp_state, IBV_QPS_SQE);
	FAILS(a, IBV_WC_WR_FLUSH_ERR, SEND, 100);
	RUN(a->peer, SEND, 100);
	advance(a, IBV_QPS_RTS);
	RUN(a, SEND, 100);
}

const struct test error_tests[] = {
	{ "bad_rkey_with_immediate", bad_rkey_with_immediate, RC | MLX5 },
	{ "huge_sge", huge_sge, RC | UC | MLX5 },
	{ "path_mtu_beyond_link", path_mtu_beyond_link, RC | DC | MLX5 | WIRE },
	{ "bad_local_memory", bad_local_memory, RC | DC },
	{ "bad_remote_memory", bad_remote_memory, RC | DC },
	{ "forbidden_by_qp", forbidden_by_qp, RC | DC },
	{ "misaligned_atomic", misaligned_atomic, RC | XRC | DC },
	{ "bad_key_and_no_receive", bad_key_and_no_receive, RC | UC | UD | DC },
	{ "receive_too_short", receive_too_short, RC | DC },
	{ "bad_receive_memory", bad_receive_memory, RC | DC },
	{ "rnr_recovers", rnr_recovers, RC | XRC | DC },
	{ "rnr_exceeded", rnr_exceeded, RC | DC },
	{ "dead_peer", dead_peer, RC },
	{ "flush_after_error", flush_after_error, RC | DC },
	{ "flush_by_modify", flush_by_modify, RC | UD },
	{ "reset_forgets_work", reset_forgets_work, RC },
	{ "send_queue_error", send_queue_error, UC | UD },
	{}
};
