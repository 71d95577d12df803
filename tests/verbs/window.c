// SPDX-License-Identifier: GPL-2.0
/* Memory windows of both types grant what was bound, for as long as it is bound. */
#include "end.h"

#define BASE	(PAGE + 8)
#define LEN	5000

static struct ibv_mw *window(struct end *e, enum ibv_mw_type type)
{
	return MUST(ibv_alloc_mw(e->pd, type));
}

static struct ibv_mw_bind_info span(struct end *e, int access)
{
	return (struct ibv_mw_bind_info) { e->mr, (u64)e->buf + BASE, LEN, access };
}

/* Returns the key that the bind asked for. */
static u32 try_bind(struct end *e, struct ibv_mw *mw, struct ibv_mw_bind_info info,
		    enum ibv_wc_status status)
{
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED, .bind_info = info };
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), info },
	};
	struct ibv_wc wc;

	OK(mw->type == IBV_MW_TYPE_1 ? ibv_bind_mw(e->qp, mw, &bind) :
				       ibv_post_send(e->qp, &wr, &bad));
	wc = expect(e, 0, status);
	if (status == IBV_WC_SUCCESS) {
		EQ(wc.opcode, IBV_WC_BIND_MW);
		mw->rkey = wr.bind_mw.rkey;
	}
	return wr.bind_mw.rkey;
}

static u32 bind(struct end *e, struct ibv_mw *mw, int access)
{
	return try_bind(e, mw, span(e, access), IBV_WC_SUCCESS);
}

static void denied(struct end *a, const struct op *op)
{
	fails(a, IBV_WC_REM_ACCESS_ERR, op);
	rejoin(a);
}

static void rights(void)
{
	static const struct row {
		int access;
		enum ibv_wr_opcode allowed, forbidden;
	} rows[] = {
		{ IBV_ACCESS_REMOTE_READ, READ, WRITE },
		{ IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE, WRITE, FETCH_ADD },
		{ IBV_ACCESS_REMOTE_ATOMIC, FETCH_ADD, READ },
	};
	struct end *a = PAIR(), *b = a->peer;

	/* A window may grant remote rights that its region does not. */
	b->mr = MUST(ibv_reg_mr(b->pd, b->buf, b->size,
				IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		for (const struct row *r = rows; r < END_OF(rows); r++) {
			u32 key = bind(b, window(b, type), r->access);

			step("type %d, access %#x", type, r->access);
			RUN(a, r->allowed, 8, 0, BASE, .rkey = key, .compare_add = 1);
			denied(a, OP(r->forbidden, 8, 0, BASE, .rkey = key, .compare_add = 1));
		}
	}
}

static void bounds(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		for (int off = -1; off <= 1; off += 2) {
			u32 key = bind(b, window(b, type), REMOTE_ACCESS);

			step("type %d, off by %d", type, off);
			RUN(a, WRITE, LEN, 0, BASE, .rkey = key);
			denied(a, OP(WRITE, LEN, 8, BASE + off, .rkey = key));
		}
	}
	step("a window is not a local key");
	FAILS(b, IBV_WC_LOC_PROT_ERR, WRITE, 8, BASE,
	      .lkey = bind(b, window(b, IBV_MW_TYPE_1), REMOTE_ACCESS));
}

static void zero_based(void)
{
	struct end *a = PAIR(), *b = a->peer;
	u32 key = bind(b, window(b, IBV_MW_TYPE_2), REMOTE_ACCESS | IBV_ACCESS_ZERO_BASED);

	RUN(a, WRITE, LEN, 0, BASE, .rkey = key, .rshift = -(u64)b->buf - BASE);
}

static void type_1_life(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_mw *mw = window(b, IBV_MW_TYPE_1);
	struct ibv_mw_bind_info nothing = { b->mr };
	u32 old, key;

	denied(a, OP(WRITE, 8, 0, BASE, .rkey = mw->rkey));
	old = bind(b, mw, REMOTE_ACCESS);
	key = bind(b, mw, REMOTE_ACCESS);
	denied(a, OP(WRITE, 8, 0, BASE, .rkey = old));
	RUN(join(end_clone(a), end_clone(b)), WRITE, 8, 0, BASE, .rkey = key);

	key = try_bind(b, mw, nothing, IBV_WC_SUCCESS);
	denied(a, OP(WRITE, 8, 8, BASE, .rkey = key));
	key = bind(b, mw, REMOTE_ACCESS);
	OK(ibv_dealloc_mw(mw));
	denied(a, OP(WRITE, 8, 8, BASE, .rkey = key));
}

static void type_2_life(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_mw *mw = window(b, IBV_MW_TYPE_2);
	u32 key = bind(b, mw, REMOTE_ACCESS);

	step("it belongs to the QP that bound it");
	denied(join(end_clone(a), end_clone(b)), OP(WRITE, 8, 0, BASE, .rkey = key));
	RUN(a, WRITE, 8, 0, BASE, .rkey = key);

	step("local invalidation");
	POST(b, IBV_WR_LOCAL_INV, .imm = key);
	EQ(DONE(b, 0).opcode, IBV_WC_LOCAL_INV);
	denied(a, OP(WRITE, 8, 8, BASE, .rkey = key));

	step("remote invalidation");
	key = bind(b, mw, REMOTE_ACCESS);
	RUN(a, IBV_WR_SEND_WITH_INV, 3000, .imm = key);
	denied(a, OP(WRITE, 8, 8, BASE, .rkey = key));

	step("a bound one cannot be bound again");
	bind(b, mw, REMOTE_ACCESS);
	try_bind(b, mw, span(b, REMOTE_ACCESS), IBV_WC_MW_BIND_ERR);
}

static void bad_binds(void)
{
	static const struct row {
		const char *name;
		int access, shift;
		bool foreign_region, foreign_window;
	} rows[] = {
		{ "region without MW_BIND", FULL_ACCESS & ~IBV_ACCESS_MW_BIND },
		{ "region without local write", IBV_ACCESS_MW_BIND },
		{ "before the region", FULL_ACCESS, -1 },
		{ "past the region", FULL_ACCESS, 1 },
		{ "region of another PD", FULL_ACCESS, .foreign_region = true },
		{ "window of another PD", FULL_ACCESS, .foreign_window = true },
	};
	struct ibv_pd *foreign = MUST(ibv_alloc_pd(host(1)->ctx));
	struct end *a = PAIR(), *b = a->peer;

	for (const struct row *r = rows; r < END_OF(rows); r++) {
		struct ibv_mw_bind_info info = span(b, IBV_ACCESS_REMOTE_WRITE);
		struct ibv_mw *mw;
		u32 key;

		step("%s", r->name);
		mw = MUST(ibv_alloc_mw(r->foreign_window ? foreign : b->pd, IBV_MW_TYPE_2));
		info.mr = MUST(ibv_reg_mr(r->foreign_region ? foreign : b->pd, b->buf + BASE, LEN,
					  r->access));
		info.addr += r->shift;
		key = try_bind(b, mw, info, IBV_WC_MW_BIND_ERR);
		rejoin(a);
		denied(a, OP(WRITE, 8, 0, BASE + 8, .rkey = key));
	}
}

static void holds_its_region(void)
{
	enum { FREED, REBOUND, INVALIDATED, INVALIDATED_BY_PEER, WAYS };
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_mw *older = window(b, IBV_MW_TYPE_1);

	for (int way = 0; way < WAYS; way++) {
		struct ibv_mw *mw = window(b, way < INVALIDATED ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
		u32 key = bind(b, mw, REMOTE_ACCESS);
		struct ibv_mr *mr = b->mr;

		step("way %d", way);
		b->mr = MUST(ibv_reg_mr(b->pd, b->buf, b->size, FULL_ACCESS));
		EQ(ibv_dereg_mr(mr), EBUSY);
		EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0),
		   IBV_REREG_MR_ERR_CMD);
		RUN(a, WRITE, 8, 0, BASE, .rkey = key);

		if (way == FREED) {
			OK(ibv_dealloc_mw(mw));
		} else if (way == REBOUND) {
			try_bind(b, mw, (struct ibv_mw_bind_info) { mr }, IBV_WC_SUCCESS);
		} else if (way == INVALIDATED) {
			POST(b, IBV_WR_LOCAL_INV, .imm = key);
			DONE(b, 0);
		} else {
			RUN(a, IBV_WR_SEND_WITH_INV, 8, .imm = key);
		}
		OK(ibv_dereg_mr(mr));
	}
	step("the process ends with a window that is bound to a newer region");
	b->mr = MUST(ibv_reg_mr(b->pd, b->buf, b->size, FULL_ACCESS));
	bind(b, older, REMOTE_ACCESS);
}

static void type_2_needs_bytes(void)
{
	struct end *b = PAIR()->peer;
	struct ibv_mw *mw = window(b, IBV_MW_TYPE_2);

	/* Under the tag 0, libmlx5 writes the same WQE as for an invalidation. */
	while ((mw->rkey & 0xff) == 0xff)
		mw = window(b, IBV_MW_TYPE_2);
	try_bind(b, mw, (struct ibv_mw_bind_info) { b->mr }, IBV_WC_MW_BIND_ERR);
}

static void region_cannot_be_invalidated(void)
{
	struct end *a = PAIR(), *b = a->peer;

	FAILS(b, IBV_WC_MW_BIND_ERR, IBV_WR_LOCAL_INV, .imm = b->mr->rkey);
	rejoin(a);
	post_recv(b, 1, 0, 0);
	POST(a, IBV_WR_SEND_WITH_INV, .imm = b->mr->rkey);
	CHECK(next_wc(b->cq).status != IBV_WC_SUCCESS);
	rejoin(a);
	RUN(a, WRITE, 100);
}

const struct test window_tests[] = {
	{ "rights", rights, RC },
	{ "bounds", bounds, RC },
	{ "zero_based", zero_based, RC },
	{ "type_1_life", type_1_life, RC },
	{ "type_2_life", type_2_life, RC },
	{ "bad_binds", bad_binds, RC },
	{ "holds_its_region", holds_its_region, RC | MLX5 },
	{ "type_2_needs_bytes", type_2_needs_bytes, RC },
	{ "region_cannot_be_invalidated", region_cannot_be_invalidated, RC },
	{}
};
