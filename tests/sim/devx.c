// SPDX-License-Identifier: GPL-2.0
/* DEVX users: what the firmware refuses them, and queues and regions in their umems. */
#include "cases.h"

#define OP(name)	MLX5_CMD_OP_##name
#define STATUS(name)	MLX5_CMD_STAT_##name##_ERR

struct draft {
	u64 in[128];
	u32 len;
};

/* One object of each kind, and the commands that created them */
struct owner {
	u16 uid;
	u32 pd, uarn, umem;
	struct mr *mr;
	struct cq *cq;
	struct rq *srq;
	struct qp *qp, *dct;
	struct draft create_mkey, create_cq, create_rmp, create_qp, create_dct;
};

static struct draft latest;
static struct host *host;
static u32 created;		/* the number in the latest reply */

static void keep(const void *in, u32 inlen)
{
	expect_true(inlen <= sizeof(latest.in));
	latest = (struct draft){ .len = inlen };
	memcpy(latest.in, in, inlen);
}

static u8 run_unconfined(const struct draft *draft)
{
	static u64 out[KIB];
	u8 status = command(host, draft->in, draft->len, out, sizeof(out));

	created = MLX5_GET(myna_obj_out, out, id);
	return status;
}

/* As the driver passes on a command from the current user */
static u8 run(struct draft draft)
{
	expect_true(myna_devx_confine(draft.in, draft.len, host->uid));
	return run_unconfined(&draft);
}

static struct draft naming(u16 opcode, u32 id)
{
	struct draft draft = { .len = sizeof(draft.in) };

	MLX5_SET(myna_obj_in, draft.in, opcode, opcode);
	MLX5_SET(myna_obj_in, draft.in, id, id);
	return draft;
}

#define WITH(base, layout, field, value) ({			\
	struct draft copy_ = (base);				\
								\
	MLX5_SET(layout, copy_.in, field, value);		\
	copy_;							\
})

#define WITH64(base, layout, field, value) ({			\
	struct draft wide_ = (base);				\
								\
	MLX5_SET64(layout, wide_.in, field, value);		\
	wide_;							\
})

/* The fields of an RMP that the kernel's header lacks */
struct mlx5_ifc_myna_create_rmp_in_bits {
	u8 reserved_at_0[__mlx5_bit_off(create_rmp_in, ctx.wq)];
	struct mlx5_ifc_myna_wq_bits wq;
};

static struct umem *umem_of_pages(u32 pages, bool writable)
{
	struct mem mem = mem_alloc(pages * PAGE_SIZE, PAGE_SHIFT);

	mem_write(&mem, 0, NULL, pages * PAGE_SIZE);
	return umem_new(host, mem, writable);
}

static void populate(struct owner *owner)
{
	struct qp_attr attr;

	*owner = (struct owner){ .uid = host->uid, .pd = host->pd, .uarn = host->uarn };
	command_hook = keep;
	owner->mr = mr_new(host, PAGE_SIZE, ALL_ACCESS);
	owner->create_mkey = latest;
	owner->cq = cq_new(host, 4, false);
	owner->create_cq = latest;
	owner->srq = srq_new(host, 4, NULL, 0);
	owner->create_rmp = latest;
	attr = qp_defaults(MLX5_QP_ST_RC, owner->cq);
	attr.log_sq = 4;
	attr.srq = owner->srq;
	owner->qp = qp_new(host, &attr);
	owner->create_qp = latest;
	attr.st = MLX5_QP_ST_DCT;
	owner->dct = qp_new(host, &attr);
	owner->create_dct = latest;
	command_hook = NULL;
	owner->umem = host->uid ? umem_of_pages(2, true)->id : 0;
}

static void start(struct owner *user)
{
	host = host_new();
	share_eq(host);
	user_new(host);
	populate(user);
}

static void opcodes(void)
{
	static const u16 allowed[] = {
		OP(CREATE_QP), OP(RST2INIT_QP), OP(INIT2INIT_QP), OP(INIT2RTR_QP), OP(RTR2RTS_QP),
		OP(RTS2RTS_QP), OP(SQD_RTS_QP), OP(SQERR2RTS_QP), OP(2ERR_QP), OP(2RST_QP),
		OP(QUERY_QP), OP(DESTROY_QP), OP(CREATE_DCT), OP(QUERY_DCT), OP(DRAIN_DCT),
		OP(DESTROY_DCT), OP(CREATE_MKEY), OP(QUERY_MKEY), OP(DESTROY_MKEY), OP(CREATE_CQ),
		OP(MODIFY_CQ), OP(QUERY_CQ), OP(DESTROY_CQ), OP(CREATE_RMP), OP(MODIFY_RMP),
		OP(QUERY_RMP), OP(DESTROY_RMP), OP(ALLOC_PD), OP(DEALLOC_PD), OP(ALLOC_UAR),
		OP(DEALLOC_UAR), OP(CREATE_UMEM), OP(DESTROY_UMEM), OP(ATTACH_TO_MCG),
		OP(DETACH_FROM_MCG), OP(QUERY_HCA_CAP), OP(QUERY_ADAPTER), OP(QUERY_LAG), OP(NOP),
		MYNA_CMD_OP_CREATE_DCT,
	};
	struct owner user;

	start(&user);
	for (u32 opcode = 0; opcode < 0x1000; opcode++) {
		bool refused = run(naming(opcode, 0)) == STATUS(BAD_OP), listed = false;

		for (int i = 0; i < ARRAY_SIZE(allowed); i++)
			listed |= allowed[i] == opcode;
		expect(refused != listed, "opcode %#x is %s", opcode,
		       refused ? "refused" : "taken");
	}

	host->uid = user.uid + 1;
	expect_eq(run(naming(OP(ALLOC_PD), 0)), STATUS(BAD_PARAM));
	host->uid = MLX5_SHARED_RESOURCE_UID;
	expect_eq(run(naming(OP(ALLOC_PD), 0)), STATUS(BAD_PARAM));
}

static void expect_commands_refused(const struct owner *other)
{
	const u32 named[][2] = {
		{ OP(QUERY_QP), other->qp->qpn }, { OP(RST2INIT_QP), other->qp->qpn },
		{ OP(2ERR_QP), other->qp->qpn }, { OP(2RST_QP), other->qp->qpn },
		{ OP(ATTACH_TO_MCG), other->qp->qpn }, { OP(DESTROY_QP), other->qp->qpn },
		{ OP(QUERY_DCT), other->dct->qpn }, { OP(DRAIN_DCT), other->dct->qpn },
		{ OP(DESTROY_DCT), other->dct->qpn }, { OP(QUERY_CQ), other->cq->cqn },
		{ OP(MODIFY_CQ), other->cq->cqn }, { OP(DESTROY_CQ), other->cq->cqn },
		{ OP(QUERY_RMP), other->srq->srqn }, { OP(MODIFY_RMP), other->srq->srqn },
		{ OP(DESTROY_RMP), other->srq->srqn }, { OP(QUERY_MKEY), other->mr->key >> 8 },
		{ OP(DESTROY_MKEY), other->mr->key >> 8 }, { OP(DEALLOC_PD), other->pd },
		{ OP(DEALLOC_UAR), other->uarn }, { OP(DESTROY_UMEM), other->umem },
	};

	for (int i = 0; i < ARRAY_SIZE(named); i++)
		expect(run(naming(named[i][0], named[i][1])) == STATUS(BAD_RES),
		       "opcode %#x finds an object of uid %u", named[i][0], other->uid);
}

/* Repeat each of @user's create commands with one object of @from's, and expect @status. */
static void borrow(const struct owner *user, const struct owner *from, u8 status)
{
	struct draft qp = user->create_qp, dct = user->create_dct, cq = user->create_cq;
	struct draft rmp = user->create_rmp, mkey = user->create_mkey;
	u32 cqn = from->cq->cqn, srqn = from->srq->srqn;

	expect_eq(run(WITH(qp, create_qp_in, qpc.pd, from->pd)), status);
	expect_eq(run(WITH(qp, create_qp_in, qpc.uar_page, from->uarn)), status);
	expect_eq(run(WITH(qp, create_qp_in, qpc.cqn_snd, cqn)), status);
	expect_eq(run(WITH(qp, create_qp_in, qpc.cqn_rcv, cqn)), status);
	expect_eq(run(WITH(qp, create_qp_in, qpc.srqn_rmpn_xrqn, srqn)), status);
	expect_eq(run(WITH(qp, myna_create_qp_in, wq_umem_id, from->umem)), status);
	expect_eq(run(WITH(qp, myna_create_qp_in, dbr_umem_id, from->umem)), status);
	expect_eq(run(WITH(dct, create_dct_in, dct_context_entry.pd, from->pd)), status);
	expect_eq(run(WITH(dct, create_dct_in, dct_context_entry.cqn, cqn)), status);
	expect_eq(run(WITH(dct, create_dct_in, dct_context_entry.srqn_xrqn, srqn)), status);
	expect_eq(run(WITH(cq, create_cq_in, cq_context.uar_page, from->uarn)), status);
	expect_eq(run(WITH(cq, myna_create_cq_in, cq_umem_id, from->umem)), status);
	expect_eq(run(WITH(cq, myna_create_cq_in, dbr_umem_id, from->umem)), status);
	expect_eq(run(WITH(rmp, create_rmp_in, ctx.wq.pd, from->pd)), status);
	expect_eq(run(WITH(rmp, myna_create_rmp_in, wq.wq_umem_id, from->umem)), status);
	expect_eq(run(WITH(rmp, myna_create_rmp_in, wq.dbr_umem_id, from->umem)), status);
	expect_eq(run(WITH(mkey, create_mkey_in, memory_key_mkey_entry.pd, from->pd)), status);
	expect_eq(run(WITH(mkey, myna_mkey_umem_in, mkey_umem_id, from->umem)), status);
}

static void owners(void)
{
	struct owner others[2], user;
	u32 counters;

	host = host_new();
	share_eq(host);
	counters = simple_command(host, OP(ALLOC_Q_COUNTER), 0);
	populate(&others[0]);
	user_new(host);
	populate(&others[1]);
	user_new(host);
	populate(&user);

	borrow(&user, &user, 0);
	for (int i = 0; i < ARRAY_SIZE(others); i++) {
		expect_commands_refused(&others[i]);
		borrow(&user, &others[i], STATUS(BAD_RES));
	}
	expect_eq(run(WITH(user.create_cq, create_cq_in, cq_context.c_eqn_or_apu_element,
			   host->eqn)), STATUS(BAD_RES));
	expect_eq(run(WITH(user.create_dct, create_dct_in, dct_context_entry.counter_set_id,
			   counters)), STATUS(BAD_RES));
}

/* @draft, followed by a list of pages as the kernel would send it */
static struct draft with_pages(struct draft draft, const struct mem *mem)
{
	for (int i = 0; i < 2; i++, draft.len += sizeof(u64))
		put_unaligned_be64(mem_page(mem, 0), (void *)draft.in + draft.len);
	return draft;
}

static void privilege(void)
{
	struct draft qp, mkey, resize;
	struct owner user, kernel;
	u16 uid;

	start(&user);
	qp = user.create_qp;
	expect_eq(run(WITH(qp, create_qp_in, qpc.rlky, 1)), STATUS(BAD_PARAM));
	expect_eq(run(WITH(qp, create_qp_in, qpc.st, MLX5_QP_ST_QP1)), STATUS(BAD_PARAM));
	expect_eq(run(WITH(qp, create_qp_in, qpc.st, MLX5_QP_ST_REG_UMR)), STATUS(BAD_PARAM));
	expect_eq(run(WITH(user.create_dct, create_dct_in, dct_context_entry.rlky, 1)),
		  STATUS(BAD_PARAM));

	/* A physical key, and a key that would take page addresses from a UMR */
	mkey = WITH(user.create_mkey, create_mkey_in, memory_key_mkey_entry.free, 1);
	expect_eq(run(mkey), STATUS(BAD_PARAM));
	uid = host->uid;
	host->uid = 0;
	command_hook = keep;
	mkey_new(host, MLX5_MKC_ACCESS_MODE_PA, false);
	mkey = latest;
	populate(&kernel);
	host->uid = uid;
	expect_eq(run(WITH(mkey, myna_mkey_umem_in, mkey_umem_id, user.umem)), STATUS(BAD_PARAM));

	/* These commands have the user's PD and UAR, and worked for the kernel with their pages. */
	expect_eq(run(kernel.create_mkey), STATUS(BAD_RES));
	expect_eq(run(kernel.create_rmp), STATUS(BAD_RES));
	expect_eq(run(WITH(kernel.create_cq, create_cq_in, cq_context.c_eqn_or_apu_element,
			   host->shared_eqn)), STATUS(BAD_RES));
	qp = with_pages(WITH(qp, myna_create_qp_in, wq_umem_id, 0), &user.mr->mem);
	expect_eq(run(WITH(qp, create_qp_in, wq_umem_valid, 0)), STATUS(BAD_RES));
	mkey = WITH(kernel.create_mkey, myna_obj_in, uid, uid);
	expect_eq(run_unconfined(&mkey), STATUS(BAD_PARAM));

	resize = with_pages(WITH(user.create_cq, myna_obj_in, opcode, OP(MODIFY_CQ)),
			    &user.mr->mem);
	MLX5_SET(myna_obj_in, resize.in, op_mod, MLX5_CQ_OPMOD_RESIZE);
	MLX5_SET(myna_obj_in, resize.in, id, user.cq->cqn);
	MLX5_SET(modify_cq_in, resize.in, cq_umem_valid, 0);
	put_unaligned_be32(GENMASK(2, 0), MLX5_ADDR_OF(modify_cq_in, resize.in,
						       modify_field_select_resize_field_select));
	expect_eq(run(resize), STATUS(BAD_PARAM));
	expect_eq(run_unconfined(&resize), 0);
}

/* @base puts @bytes at @field into a umem of two pages. They fit its end, and no further. */
#define expect_bounded(layout, field, base, bytes, step) ({					\
	struct draft d_ = (base);								\
	u64 last_ = 2 * PAGE_SIZE - (bytes), step_ = (step);					\
												\
	expect_eq(run(WITH64(d_, layout, field, last_)), 0);					\
	expect_eq(run(WITH64(d_, layout, field, last_ + step_)), STATUS(BAD_PARAM));		\
	expect_eq(run(WITH64(d_, layout, field, -step_)), STATUS(BAD_PARAM));			\
})

static void ranges(void)
{
	struct draft qp, cq, rmp, mkey;
	struct owner user;

	start(&user);
	qp = WITH(user.create_qp, myna_create_qp_in, wq_umem_id, user.umem);
	MLX5_SET(myna_create_qp_in, qp.in, dbr_umem_id, user.umem);
	expect_bounded(myna_create_qp_in, wq_umem_offset, qp, KIB, 64);
	expect_bounded(create_qp_in, qpc.dbr_addr, qp, 8, 8);

	cq = WITH(user.create_cq, myna_create_cq_in, cq_umem_id, user.umem);
	MLX5_SET(myna_create_cq_in, cq.in, dbr_umem_id, user.umem);
	expect_bounded(myna_create_cq_in, cq_umem_offset, cq, 16 << user.cq->log_stride, 64);
	expect_bounded(create_cq_in, cq_context.dbr_addr, cq, 8, 8);

	rmp = WITH(user.create_rmp, myna_create_rmp_in, wq.wq_umem_id, user.umem);
	MLX5_SET(myna_create_rmp_in, rmp.in, wq.dbr_umem_id, user.umem);
	expect_bounded(myna_create_rmp_in, wq.wq_umem_offset, rmp, KIB, 64);
	expect_bounded(create_rmp_in, ctx.wq.dbr_addr, rmp, 4, 4);

	mkey = WITH(user.create_mkey, myna_mkey_umem_in, mkey_umem_id, user.umem);
	expect_bounded(myna_mkey_umem_in, mkey_umem_offset, mkey, PAGE_SIZE, 1);
	expect_eq(run(WITH64(mkey, create_mkey_in, memory_key_mkey_entry.len, U64_MAX)),
		  STATUS(BAD_PARAM));

	/* An entry or a record that straddled two pages would reach into a stranger's page. */
	expect_eq(run(WITH64(qp, create_qp_in, qpc.dbr_addr, PAGE_SIZE - 4)), STATUS(BAD_PARAM));
	expect_eq(run(WITH64(cq, myna_create_cq_in, cq_umem_offset, 32)), STATUS(BAD_PARAM));
	expect_eq(run(WITH64(rmp, myna_create_rmp_in, wq.wq_umem_offset, 32)), STATUS(BAD_PARAM));
	MLX5_SET(create_qp_in, qp.in, qpc.rq_type, MLX5_NON_ZERO_RQ);
	for (u32 log_stride = 0; log_stride < 4; log_stride++) {
		u32 longest = max(MLX5_SEND_WQE_BB, MLX5_SEND_WQE_DS << log_stride);

		MLX5_SET(create_qp_in, qp.in, qpc.log_rq_stride, log_stride);
		expect_eq(run(WITH64(qp, myna_create_qp_in, wq_umem_offset, longest)), 0);
		expect_eq(run(WITH64(qp, myna_create_qp_in, wq_umem_offset, longest / 2)),
			  STATUS(BAD_PARAM));
	}
}

static void read_only(void)
{
	struct owner user;
	struct draft mkey;
	u32 umem;

	start(&user);
	umem = umem_of_pages(2, false)->id;
	expect_eq(run(WITH(user.create_cq, myna_create_cq_in, cq_umem_id, umem)),
		  STATUS(BAD_PARAM));
	expect_eq(run(WITH(user.create_cq, myna_create_cq_in, dbr_umem_id, umem)),
		  STATUS(BAD_PARAM));
	expect_eq(run(WITH(user.create_qp, myna_create_qp_in, wq_umem_id, umem)), 0);

	mkey = WITH(user.create_mkey, myna_mkey_umem_in, mkey_umem_id, umem);
	for (u32 rights = 0; rights < 8; rights++) {
		MLX5_SET(create_mkey_in, mkey.in, memory_key_mkey_entry.lw, rights & 1);
		MLX5_SET(create_mkey_in, mkey.in, memory_key_mkey_entry.rw, rights >> 1 & 1);
		MLX5_SET(create_mkey_in, mkey.in, memory_key_mkey_entry.a, rights >> 2);
		expect_eq(run(mkey), rights ? STATUS(BAD_PARAM) : 0);
	}
}

static void expect_umem_held(struct draft create, u16 destroy, u32 umem)
{
	u32 id;

	expect_eq(run(create), 0);
	id = created;
	expect_eq(run(naming(OP(DESTROY_UMEM), umem)), MLX5_CMD_STAT_RES_BUSY);
	expect_eq(run(naming(destroy, id)), 0);
	expect_eq(run(naming(OP(DESTROY_UMEM), umem)), 0);
	expect_eq(run(create), STATUS(BAD_RES));
}

#define expect_holds(base, layout, field, destroy) ({					\
	u32 umem_ = umem_of_pages(2, true)->id;						\
											\
	expect_umem_held(WITH(base, layout, field, umem_), OP(destroy), umem_);	\
})

static u8 destroy_context(u16 uid)
{
	struct draft draft = naming(OP(DESTROY_UCTX), uid);

	draft.len = MLX5_ST_SZ_BYTES(myna_obj_in);
	return run_unconfined(&draft);
}

static void in_use(void)
{
	struct owner user;
	u32 umem;

	start(&user);
	expect_holds(user.create_qp, myna_create_qp_in, wq_umem_id, DESTROY_QP);
	expect_holds(user.create_qp, myna_create_qp_in, dbr_umem_id, DESTROY_QP);
	expect_holds(user.create_cq, myna_create_cq_in, cq_umem_id, DESTROY_CQ);
	expect_holds(user.create_cq, myna_create_cq_in, dbr_umem_id, DESTROY_CQ);
	expect_holds(user.create_rmp, myna_create_rmp_in, wq.wq_umem_id, DESTROY_RMP);
	expect_holds(user.create_rmp, myna_create_rmp_in, wq.dbr_umem_id, DESTROY_RMP);
	expect_holds(user.create_mkey, myna_mkey_umem_in, mkey_umem_id, DESTROY_MKEY);
	expect_eq(run(naming(OP(DEALLOC_PD), user.pd)), MLX5_CMD_STAT_RES_BUSY);
	expect_eq(run(naming(OP(DEALLOC_UAR), user.uarn)), MLX5_CMD_STAT_RES_BUSY);
	expect_eq(run(naming(OP(DESTROY_CQ), user.cq->cqn)), MLX5_CMD_STAT_RES_BUSY);

	user_new(host);
	umem = umem_of_pages(1, true)->id;
	simple_command(host, OP(DEALLOC_PD), host->pd);
	simple_command(host, OP(DEALLOC_UAR), host->uarn);
	expect_eq(destroy_context(host->uid), MLX5_CMD_STAT_RES_BUSY);
	simple_command(host, OP(DESTROY_UMEM), umem);
	expect_eq(destroy_context(host->uid), 0);
	expect_eq(run(naming(OP(ALLOC_PD), 0)), STATUS(BAD_PARAM));
}

static void carry(u8 st)
{
	static u8 sent[3 * PAGE_SIZE], got[sizeof(sent)];
	struct end a, b;

	user_pair_new(&a, &b, st);
	/* More than the rings hold, so that each wraps */
	for (int i = 0; i < 100; i++) {
		u8 opcode = one_of(MLX5_OPCODE_SEND, MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_READ);
		u32 offset = below(32 * KIB), len = between(1, sizeof(sent));
		struct wr wr = wr_between(opcode, &a, &b, offset, len);
		struct rq *rq = b.qp->attr.srq ?: &b.qp->rq;
		bool read = opcode == MLX5_OPCODE_RDMA_READ;
		struct sge sge = mr_sge(b.mr, offset, len);

		for (u32 at = 0; at < len; at += sizeof(u64))
			put_unaligned_be64(rand64(), sent + at);
		mr_write(read ? b.mr : a.mr, offset, sent, len);
		if (opcode == MLX5_OPCODE_SEND)
			post_recv(rq, &sge, 1);
		expect_success(request(a.qp, &wr));
		if (opcode == MLX5_OPCODE_SEND) {
			struct wc wc = await(b.cq);

			expect_success(wc);
			expect_eq(wc.len, len);
			if (rq->srqn)
				srq_release(rq, wc.index);
		}
		mr_read(read ? a.mr : b.mr, offset, got, len);
		expect_true(!memcmp(got, sent, len));
	}
}

static void traffic(void)
{
	carry(MLX5_QP_ST_RC);
	carry(MLX5_QP_ST_DCI);
}

const struct test devx_tests[] = {
	{ "devx_opcodes", opcodes, 1000, "a uid can send only the commands that are meant for it" },
	{ "devx_owners", owners, 100, "a uid cannot name the kernel's or another uid's objects" },
	{ "devx_privilege", privilege, 100, "a uid gets no privileged QP, DMA key or page list" },
	{ "devx_ranges", ranges, 100, "rings, records and regions stay inside their umems" },
	{ "devx_read_only", read_only, 100, "nothing that is written lies in a read-only umem" },
	{ "devx_in_use", in_use, 100, "a umem or a context outlives the objects that use it" },
	{ "devx_traffic", traffic, 100, "RC and DC carry data with all their memory in umems" },
	{}
};
