// SPDX-License-Identifier: GPL-2.0
/* Indirect keys: KLM and KSM lists and repeat blocks, by command and by UMR. */
#include "cases.h"

#define MEMORY		(64 * KIB)
#define MAX_LEN		(16 * KIB)
#define SLOT		(MEMORY / MAX_PIECES)	/* pieces lie in slots, so that none overlap */

/* A key of b's, and for each of its bytes, the offset into b's region that it should reach */
struct view {
	u32 key;
	u64 start;
	u32 len;
	u16 offsets[MAX_LEN];
};

static struct end a, b;
static struct view view;

static void view_add(struct view *to, u32 offset, u32 len)
{
	while (len--)
		to->offsets[to->len++] = offset++;
}

static struct wc post_wqe(struct qp *qp, const u8 *wqe, u32 size)
{
	wqe_post(qp, wqe, size);
	ring(qp);
	return await(qp->attr.send_cq);
}

static struct wc post_layout(u32 key, const struct layout *layout)
{
	u8 wqe[WQE_ROOM * MLX5_SEND_WQE_BB] __aligned(8) = {};

	return post_wqe(b.qp, wqe, umr_build_indirect(b.qp, key, layout, wqe));
}

static u32 key_new(const struct layout *layout, bool by_umr)
{
	u32 key;

	if (!by_umr)
		return indirect_new(b.host, layout);

	key = indirect_new(b.host, &(struct layout){ .page_shift = layout->page_shift });
	expect_success(post_layout(key, layout));
	return key;
}

static void fill(const struct mr *mr, u8 *copy)
{
	for (u32 at = 0; at < MEMORY; at += sizeof(u64))
		put_unaligned(rand64(), (u64 *)(copy + at));
	mr_write(mr, 0, copy, MEMORY);
}

static void expect_holds(const struct mr *mr, const u8 *wanted)
{
	static u8 got[MEMORY];

	mr_read(mr, 0, got, MEMORY);
	expect_true(!memcmp(got, wanted, MEMORY));
}

/* Move part of the view to or from the start of a's region, and compare all memory of both. */
static void transfer(u8 opcode, bool from_b, u32 skip, u32 len)
{
	struct sge keyed = { view.start + skip, len, view.key }, plain = mr_sge(a.mr, 0, len);
	struct sge local = from_b ? keyed : plain, remote = from_b ? plain : keyed;
	bool into_view = from_b == (opcode == MLX5_OPCODE_RDMA_READ);
	struct end *requester = from_b ? &b : &a, *responder = from_b ? &a : &b;
	struct wr wr = {
		.opcode = opcode, .flags = SIGNALED, .nsge = 1, .sge = { local },
		.raddr = remote.addr, .rkey = remote.key,
	};
	static u8 at_a[MEMORY], at_b[MEMORY];

	fill(a.mr, at_a);
	fill(b.mr, at_b);
	for (u32 i = 0; i < len; i++) {
		if (into_view)
			at_b[view.offsets[skip + i]] = at_a[i];
		else
			at_a[i] = at_b[view.offsets[skip + i]];
	}

	if (opcode == MLX5_OPCODE_SEND)
		post_recv(&responder->qp->rq, &remote, 1);
	expect_success(request(requester->qp, &wr));
	if (opcode == MLX5_OPCODE_SEND)
		expect_success(await(responder->cq));
	expect_holds(a.mr, at_a);
	expect_holds(b.mr, at_b);
}

/* Use the view in each of the six roles that a key can have, whole or in part. */
static void exercise(void)
{
	static const u8 opcodes[] = {
		MLX5_OPCODE_SEND, MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_READ,
	};

	for (int i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		u32 skip = chance(500) ? 0 : below(view.len);
		u32 len = chance(500) ? view.len - skip : between(1, view.len - skip);

		transfer(opcodes[i / 2], i % 2, skip, len);
	}
}

static void reconnect(void)
{
	sim_run(MS);
	qp_reset(a.qp);
	qp_reset(b.qp);
	pair_connect(&a, &b);
}

/* Neither a peer's request nor b's own can write at @addr, or unless @readable, read there. */
static void expect_refused(u32 key, u64 addr, u32 len, u8 cause, bool readable)
{
	for (int write = 0; write < 2; write++) {
		u8 opcodes[] = { MLX5_OPCODE_RDMA_READ, MLX5_OPCODE_RDMA_WRITE };
		struct wr remote = wr_between(opcodes[write], &a, &b, 0, len);
		struct wr local = wr_between(opcodes[!write], &b, &a, 0, len);
		struct wc wc;

		remote.raddr = addr;
		remote.rkey = key;
		local.sge[0] = (struct sge){ addr, len, key };
		if (readable && !write) {
			expect_success(request(a.qp, &remote));
			expect_success(request(b.qp, &local));
			continue;
		}

		expect_outcome(request(a.qp, &remote), REMOTE_ACCESS_ERR, PEER_NAK);
		reconnect();
		wc = request(b.qp, &local);
		expect_eq(wc.syndrome, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
		expect_eq(wc.cause, cause);
		reconnect();
	}
}

/* Pieces of any length, from none to two packets', from the last slot to the first */
static struct layout list_layout(void)
{
	struct layout layout = {
		.access = ALL_ACCESS, .start = rand64() >> 20, .count = between(2, MAX_PIECES),
	};

	view.len = 0;
	for (u32 i = 0; i < layout.count; i++) {
		u32 len = i ? one_of(0, 1, 7, below(2 * KIB), below(2 * KIB)) : between(1100, 2000);
		u32 offset = (MAX_PIECES - 1 - i) * SLOT + below(SLOT - len);

		layout.pieces[i] = mr_sge(b.mr, offset, len);
		view_add(&view, offset, len);
	}
	layout.len = view.len;
	view.start = layout.start;
	return layout;
}

static void klm(void)
{
	user_pair_new(&a, &b, MLX5_QP_ST_RC);
	for (int by_umr = 0; by_umr < 2; by_umr++) {
		struct layout layout = list_layout();

		view.key = key_new(&layout, by_umr);
		exercise();
		expect_refused(view.key, view.start + view.len, 1, MYNA_CAUSE_KEY_RANGE, false);

		layout = list_layout();
		expect_success(post_layout(view.key, &layout));
		exercise();

		expect_success(post_layout(view.key, &(struct layout){}));
		expect_refused(view.key, view.start, 1, MYNA_CAUSE_KEY_UNKNOWN, false);
	}
}

/* As UCX's: the start is not aligned to the entries' size, and the last overhangs the region. */
static void ksm(void)
{
	user_pair_new(&a, &b, MLX5_QP_ST_RC);
	for (int by_umr = 0; by_umr < 2; by_umr++) {
		u32 offsets[] = { 20 * KIB + below(KIB), below(KIB), MEMORY - between(1, 4000) };
		struct layout layout = {
			.access = ALL_ACCESS, .page_shift = 12, .len = 3 * 4 * KIB, .count = 3,
			.start = b.mr->iova + 8 * between(1, 255),
		};

		view.len = 0;
		for (u32 i = 0; i < layout.count; i++) {
			layout.pieces[i] = mr_sge(b.mr, offsets[i], 0);
			view_add(&view, offsets[i], min(4 * KIB, MEMORY - offsets[i]));
		}
		view.start = layout.start;
		view.key = key_new(&layout, by_umr);
		exercise();
		expect_refused(view.key, view.start + view.len - 1, 2, MYNA_CAUSE_KEY_RANGE, false);
		expect_refused(view.key, view.start - 1, 1, MYNA_CAUSE_KEY_RANGE, false);
	}
}

static void interleaved(void)
{
	user_pair_new(&a, &b, MLX5_QP_ST_RC);
	for (int by_umr = 0; by_umr < 2; by_umr++) {
		struct layout layout = {
			.access = ALL_ACCESS, .repetitions = between(8, 12), .count = between(1, 4),
		};

		for (u32 i = 0; i < layout.count; i++) {
			layout.pieces[i] = mr_sge(b.mr, i * SLOT + i, between(i ? 1 : 200, 300));
			layout.strides[i] = layout.pieces[i].len + below(300);
		}
		view.len = 0;
		for (u32 n = 0; n < layout.repetitions; n++)
			for (u32 i = 0; i < layout.count; i++)
				view_add(&view, i * SLOT + i + n * layout.strides[i],
					 layout.pieces[i].len);
		/* The key claims more than its repetitions give. */
		layout.len = view.len + 1;
		view.start = 0;
		view.key = key_new(&layout, by_umr);
		exercise();
		expect_refused(view.key, view.len, 1, MYNA_CAUSE_KEY_RANGE, false);
	}
}

static struct layout layout_over(struct sge piece)
{
	return (struct layout){
		.access = ALL_ACCESS, .len = piece.len, .count = 1, .pieces = { piece },
	};
}

static u32 key_over(struct sge piece)
{
	struct layout layout = layout_over(piece);

	return key_new(&layout, chance(500));
}

static void depth(void)
{
	static struct view inner;
	struct layout layout;
	u32 cut, key;

	user_pair_new(&a, &b, MLX5_QP_ST_RC);
	layout = list_layout();
	view.key = key_new(&layout, chance(500));
	inner = view;

	/* The outer key has the inner one's two parts the other way round. */
	cut = between(1, inner.len - 1);
	layout.count = 2;
	layout.pieces[0] = (struct sge){ inner.start + cut, inner.len - cut, inner.key };
	layout.pieces[1] = (struct sge){ inner.start, cut, inner.key };
	for (u32 i = 0; i < view.len; i++)
		view.offsets[i] = inner.offsets[(cut + i) % inner.len];
	view.key = key_new(&layout, chance(500));
	exercise();

	key = key_over((struct sge){ view.start, 8, view.key });
	expect_refused(key, 0, 8, MYNA_CAUSE_KEY_ACCESS, false);

	layout = layout_over((struct sge){ 0, 8, key });
	expect_success(post_layout(key, &layout));
	expect_refused(key, 0, 8, MYNA_CAUSE_KEY_ACCESS, false);

	/* A refusal has let go of each key on its way, or these would wait for ever. */
	simple_command(b.host, MLX5_CMD_OP_DESTROY_MKEY, key >> 8);
	simple_command(b.host, MLX5_CMD_OP_DESTROY_MKEY, view.key >> 8);
	simple_command(b.host, MLX5_CMD_OP_DESTROY_MKEY, inner.key >> 8);
}

static void parents(void)
{
	struct mr *parent;
	struct wr wr;
	u32 key, pd;

	user_pair_new(&a, &b, MLX5_QP_ST_RC);
	parent = mr_new(b.host, KIB, MLX5_PERM_REMOTE_READ);
	expect_refused(key_over(mr_sge(parent, 0, 8)), 0, 8, MYNA_CAUSE_KEY_ACCESS, true);

	pd = b.host->pd;
	b.host->pd = simple_command(b.host, MLX5_CMD_OP_ALLOC_PD, 0);
	parent = mr_new(b.host, KIB, ALL_ACCESS);
	b.host->pd = pd;
	expect_refused(key_over(mr_sge(parent, 0, 8)), 0, 8, MYNA_CAUSE_KEY_OWNER, false);

	/* The remote rights are the indirect key's to give. */
	parent = mr_new(b.host, KIB, MLX5_PERM_LOCAL_WRITE);
	key = key_over(mr_sge(parent, 16, 8));
	wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &a, &b, 0, 8);
	wr.raddr = 0;
	wr.rkey = key;
	expect_success(request(a.qp, &wr));
	expect_eq(mr_word(parent, 16), 1);

	simple_command(b.host, MLX5_CMD_OP_DESTROY_MKEY, parent->key >> 8);
	expect_refused(key, 0, 8, MYNA_CAUSE_KEY_UNKNOWN, false);
}

/* As mlx5_ib registers an IB_MR_TYPE_SG_GAPS region: KLMs of the DMA key, listed in memory */
static struct wc register_gaps(u32 key, const struct layout *layout, u32 dma_key)
{
	u8 wqe[WQE_ROOM * MLX5_SEND_WQE_BB] __aligned(8) = {};
	u32 bytes = MAX_PIECES * sizeof(struct mlx5_klm);
	struct umr umr = {
		.key = key, .access = ALL_ACCESS, .fast = true, .start = layout->start,
		.len = layout->len, .list = { dma_alloc(bytes), bytes, dma_key },
	};
	u32 size = umr_build(b.qp, &umr, wqe);

	layout_build(layout, sim_dma_at(umr.list.addr));
	((struct myna_umr_wqe *)wqe)->umr.xlt_octowords = cpu_to_be16(ALIGN(layout->count, 4));
	return post_wqe(b.qp, wqe, size);
}

static void gaps(void)
{
	struct layout layout = { .start = rand64() >> 20, .count = between(2, MAX_PIECES) };
	struct qp_attr attr;
	u32 dma_key;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	attr = b.qp->attr;
	attr.kernel = true;
	b.qp = qp_new(b.host, &attr);
	pair_connect(&a, &b);
	dma_key = mkey_new(b.host, MLX5_MKC_ACCESS_MODE_PA, false);

	view.len = 0;
	for (u32 i = 0; i < layout.count; i++) {
		u32 page = 1 + 2 * i, within = below(2 * KIB), len = between(1, 2 * KIB);
		u64 addr = mem_page(&b.mr->mem, page) + within;

		layout.pieces[i] = (struct sge){ addr, len, dma_key };
		view_add(&view, page * PAGE_SIZE + within - b.mr->skip, len);
	}
	layout.len = view.len;
	view.start = layout.start;
	view.key = indirect_new(b.host, &(struct layout){});
	expect_success(register_gaps(view.key, &layout, dma_key));
	exercise();

	/* A user's QP in the same PD gets no DMA address through that key. */
	attr.kernel = false;
	b.qp = qp_new(b.host, &attr);
	reconnect();
	expect_refused(view.key, view.start, 1, MYNA_CAUSE_KEY_UNKNOWN, false);

	/* Nor may a user's queue have its list in memory. */
	user_pair_new(&a, &b, MLX5_QP_ST_RC);
	expect_outcome(register_gaps(indirect_new(b.host, &(struct layout){}), &layout, b.mr->key),
		       MW_BIND_ERR, BAD_WQE);
}

const struct test indirect_tests[] = {
	{ "klm", klm, 50, "a list of ranges works in every role, and a UMR replaces or ends it" },
	{ "ksm", ksm, 50, "a KSM key may start anywhere, and overhang its region" },
	{ "interleaved", interleaved, 50, "a repeat block interleaves its ranges in every role" },
	{ "key_depth", depth, 50, "indirect keys nest two deep, and no deeper or in a cycle" },
	{ "key_parents", parents, 100, "the keys behind an indirect key are checked at each use" },
	{ "key_gaps", gaps, 50, "a kernel queue registers memory with gaps, from a list of KLMs" },
	{}
};
