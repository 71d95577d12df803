// SPDX-License-Identifier: GPL-2.0
/* What a DEVX user's commands must not reach. */
#include "devx.h"

#define KEY_FIELD(name)	BIT_AT(create_mkey_in, memory_key_mkey_entry.name)
#define QP_FIELD(name)	BIT_AT(create_qp_in, qpc.name)
#define DCT_FIELD(name)	BIT_AT(create_dct_in, dct_context_entry.name)
#define CQ_RECORD	BIT_AT(create_cq_in, cq_context.dbr_addr)
#define RMP_RECORD	BIT_AT(create_rmp_in, ctx.wq.dbr_addr)
/* The start of the kernel's map of all memory, on x86-64 */
#define KERNEL_ADDRESS	0xffff888000000000ULL
#define PRIVILEGED_QKEY	0x80010000

/* Each command works as it is, and is refused with one number of another context's. */
static void foreign_objects(void)
{
	struct rig *victim = RIG(host(0), true), *r = RIG(another_context(host(0)), true);
	const struct row {
		struct command (*build)(const struct rig *r);
		size_t bit;
		u32 number;
	} rows[] = {
		{ cq_command, BIT_AT(create_cq_in, cq_context.uar_page), victim->uar->page_id },
		{ cq_command, CQ_RING_UMEM, victim->umem->umem_id },
		{ cq_command, CQ_RECORD_UMEM, victim->umem->umem_id },
		{ rmp_command, BIT_AT(create_rmp_in, ctx.wq.pd), victim->pdn },
		{ rmp_command, RMP_RING_UMEM, victim->umem->umem_id },
		{ rmp_command, RMP_RECORD_UMEM, victim->umem->umem_id },
		{ qp_command, QP_FIELD(pd), victim->pdn },
		{ qp_command, QP_FIELD(uar_page), victim->uar->page_id },
		{ qp_command, QP_FIELD(cqn_snd), victim->cq.id },
		{ qp_command, QP_FIELD(cqn_rcv), victim->cq.id },
		{ qp_command, QP_FIELD(srqn_rmpn_xrqn), victim->rmp.id },
		{ qp_command, QP_RING_UMEM, victim->umem->umem_id },
		{ qp_command, QP_RECORD_UMEM, victim->umem->umem_id },
		{ dct_command, DCT_FIELD(pd), victim->pdn },
		{ dct_command, DCT_FIELD(cqn), victim->cq.id },
		{ dct_command, DCT_FIELD(srqn_xrqn), victim->rmp.id },
		{ key_command, KEY_FIELD(pd), victim->pdn },
		{ key_command, KEY_UMEM, victim->umem->umem_id },
		/* The first object of each of these kinds is the kernel's. */
		{ key_command, KEY_FIELD(pd), 1 },
		{ qp_command, QP_FIELD(cqn_snd), 1 },
		{ qp_command, QP_FIELD(uar_page), 1 },
	};

	for (const struct row *row = rows; row < END_OF(rows); row++) {
		struct command c = row->build(r);

		step("row %zu", row - rows);
		OK(mlx5dv_devx_obj_destroy(CREATE(r, c).handle));
		set_number(&c, row->bit, row->number);
		DENIED(r, c, BAD_RESOURCE);
	}
	/* No refusal has left a hold on anything. */
	rig_free(r);
	rig_free(victim);
}

static void foreign_qp(void)
{
	struct rig *victim = RIG(host(0), false), *peer = RIG(host(0), false);
	struct rig *r = RIG(another_context(host(0)), false);
	struct command query = COMMAND(QUERY_QP, query_qp_in, victim->qp.id);
	struct command stop = COMMAND(2ERR_QP, qp_2err_in, victim->qp.id);
	struct end *e = end_new(r->host, OPTS());

	rig_join(victim, peer);
	EQ(ISSUE(obj_query, r->qp.handle, &query), EINVAL);
	EQ(ISSUE(obj_modify, r->qp.handle, &stop), EINVAL);
	EQ(ISSUE(qp_query, e->qp, &query), EINVAL);
	EQ(ISSUE(qp_modify, e->qp, &stop), EINVAL);
	EQ(ISSUE(general_cmd, r->ctx, &query), EOPNOTSUPP);
	EQ(ISSUE(general_cmd, r->ctx, &stop), EOPNOTSUPP);
	rig_write(victim, peer);
}

/* Another's key is of no use, by itself or in a list. */
static void foreign_key(void)
{
	struct host *other = another_context(host(0));
	struct rig *victim = RIG(host(0), false);

	for (int listed = 0; listed <= 1; listed++) {
		struct rig *r = RIG(other, false);
		struct mlx5_wqe_data_seg klm;
		u8 before[DATA_SIZE];
		u32 key = victim->lkey;

		mlx5dv_set_data_seg(&klm, DATA_SIZE, key, 0);
		if (listed)
			key = key_of(CREATE(r, list_command(r, &klm, 1)));
		memcpy(before, r->mem->data, DATA_SIZE);
		rig_join(r, r);
		rig_post(r, MLX5_OPCODE_RDMA_WRITE, key, r->lkey, DATA_SIZE);
		rig_poll(r, MLX5_CQE_REQ_ERR);
		OK(memcmp(before, r->mem->data, DATA_SIZE));
	}
}

static void addresses(void)
{
	static const struct row {
		struct command (*build)(const struct rig *r);
		size_t umem, offset;
	} rows[] = {
		{ cq_command, CQ_RING_UMEM, CQ_RING_OFFSET },
		{ cq_command, CQ_RECORD_UMEM, CQ_RECORD },
		{ rmp_command, RMP_RING_UMEM, RMP_RING_OFFSET },
		{ rmp_command, RMP_RECORD_UMEM, RMP_RECORD },
		{ qp_command, QP_RING_UMEM, QP_RING_OFFSET },
		{ qp_command, QP_RECORD_UMEM, QP_FIELD(dbr_addr) },
		{ key_command, KEY_UMEM, KEY_OFFSET },
	};
	static const u64 offsets[] = {
		sizeof(struct rig_memory), sizeof(struct rig_memory) - 2, KERNEL_ADDRESS, -64ULL,
	};
	struct rig *r = RIG(host(0), false);

	for (const struct row *row = rows; row < END_OF(rows); row++) {
		struct command c = row->build(r);

		for (const u64 *offset = offsets; offset < END_OF(offsets); offset++) {
			step("row %zu, offset %#llx", row - rows, *offset);
			_devx_set64(c.in, *offset, row->offset);
			DENIED(r, c, BAD_PARAMETER);
		}

		/* As the kernel would send it: with no umem, but an address and a page list */
		step("row %zu, with no umem", row - rows);
		set_number(&c, row->umem, 0);
		_devx_set64(c.in, KERNEL_ADDRESS, row->offset);
		for (int i = 0; i < 4; i++, c.len += sizeof(u64))
			c.in[c.len / sizeof(u64)] = htobe64(KERNEL_ADDRESS);
		DENIED(r, c, BAD_RESOURCE);
	}
}

/* The rest of an entry that straddled a page would come from the next one in physical memory. */
static void straddling_entries(void)
{
	static const struct row {
		struct command (*build)(const struct rig *r);
		size_t bit;
		u64 offset;
	} rows[] = {
		{ qp_command, QP_RING_OFFSET, PAGE - 16 },
		{ qp_command, QP_RING_OFFSET, PAGE - 32 },
		{ qp_command, QP_FIELD(dbr_addr), PAGE - 4 },
		{ cq_command, CQ_RING_OFFSET, PAGE - 32 },
		{ cq_command, CQ_RECORD, PAGE - 4 },
		{ rmp_command, RMP_RING_OFFSET, PAGE - 16 },
		{ rmp_command, RMP_RECORD, PAGE - 2 },
	};
	struct rig *r = RIG(host(0), false);

	for (const struct row *row = rows; row < END_OF(rows); row++) {
		struct command c = row->build(r);

		step("row %zu", row - rows);
		_devx_set64(c.in, row->offset, row->bit);
		DENIED(r, c, BAD_PARAMETER);
	}
}

static void privileges(void)
{
	static const struct row {
		struct command (*build)(const struct rig *r);
		size_t bit, width;
		u32 value;
	} rows[] = {
		{ qp_command, QP_FIELD(rlky), 1, 1 },
		{ qp_command, QP_FIELD(st), 8, MLX5_QPC_ST_QP1 },
		{ qp_command, QP_FIELD(st), 8, MLX5_QPC_ST_REG_UMR },
		{ dct_command, DCT_FIELD(rlky), 1, 1 },
		{ key_command, KEY_FIELD(access_mode_1_0), 2, MLX5_MKC_ACCESS_MODE_PA },
		{ key_command, KEY_FIELD(length64), 1, 1 },
		{ key_command, KEY_FIELD(free), 1, 1 },
	};
	static const u16 opcodes[] = {
		MLX5_CMD_OP_CREATE_UMEM, MLX5_CMD_OP_CREATE_UCTX, MLX5_CMD_OP_CREATE_EQ,
		MLX5_CMD_OP_ALLOC_UAR, MLX5_CMD_OP_CREATE_XRC_SRQ, MLX5_CMD_OP_SET_ROCE_ADDRESS,
		MLX5_CMD_OP_ATTACH_TO_MCG, MLX5_CMD_OP_DESTROY_QP, MLX5_CMD_OP_TEARDOWN_HCA,
	};
	struct rig *r = RIG(host(0), false);
	struct command c;

	for (const struct row *row = rows; row < END_OF(rows); row++) {
		step("row %zu", row - rows);
		c = row->build(r);
		_devx_set(c.in, row->value, row->bit, row->width);
		DENIED(r, c, BAD_PARAMETER);
	}
	for (const u16 *opcode = opcodes; opcode < END_OF(opcodes); opcode++) {
		step("opcode %#x", *opcode);
		c = command(*opcode, sizeof(c.in), r->qp.id);
		REFUSED(ISSUE(obj_create, r->ctx, &c), EOPNOTSUPP);
		EQ(ISSUE(obj_modify, r->qp.handle, &c), EOPNOTSUPP);
		EQ(ISSUE(general_cmd, r->ctx, &c), EOPNOTSUPP);
	}

	step("Q_Key");
	c = transition(MLX5_CMD_OP_RST2INIT_QP, r->qp.id, r->host, r->host, 0);
	DEVX_SET(rst2init_qp_in, c.in, qpc.q_key, PRIVILEGED_QKEY);
	EQ(ISSUE(obj_modify, r->qp.handle, &c), EPERM);
}

static void read_only_memory(void)
{
	void *memory = map(sizeof(struct rig_memory), PROT_READ, MAP_SHARED, -1);
	struct rig *r = RIG(host(0), false);
	struct mlx5dv_devx_umem *umem;
	struct mlx5_wqe_data_seg klm;
	struct command c;

	REFUSED(mlx5dv_devx_umem_reg(r->ctx, memory, PAGE, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	umem = MUST(mlx5dv_devx_umem_reg(r->ctx, memory, sizeof(struct rig_memory), 0));
	c = cq_command(r);
	set_number(&c, CQ_RING_UMEM, umem->umem_id);
	DENIED(r, c, BAD_PARAMETER);
	c = cq_command(r);
	set_number(&c, CQ_RECORD_UMEM, umem->umem_id);
	DENIED(r, c, BAD_PARAMETER);
	c = key_command(r);
	set_number(&c, KEY_UMEM, umem->umem_id);
	DENIED(r, c, BAD_PARAMETER);

	/* A key for reading is allowed, and a list that has every right adds none to it. */
	DEVX_SET(create_mkey_in, c.in, memory_key_mkey_entry.lw, 0);
	DEVX_SET(create_mkey_in, c.in, memory_key_mkey_entry.rw, 0);
	mlx5dv_set_data_seg(&klm, DATA_SIZE, key_of(CREATE(r, c)), 0);
	rig_join(r, r);
	rig_post(r, MLX5_OPCODE_RDMA_WRITE, r->lkey, key_of(CREATE(r, list_command(r, &klm, 1))),
		 DATA_SIZE);
	rig_poll(r, MLX5_CQE_REQ_ERR);
	for (size_t i = 0; i < DATA_SIZE; i++)
		EQ(((struct rig_memory *)memory)->data[i], 0);
}

static void locked_memory(void)
{
	const size_t size = UNPRIVILEGED_MEMLOCK / 2 + PAGE;
	void *memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	struct ibv_context *ctx = host(0)->ctx;
	struct mlx5dv_devx_umem *umem = MUST(mlx5dv_devx_umem_reg(ctx, memory, size, 0));

	EQ(proc_value("/proc/self/status", "VmPin:") * KIB, size);
	REFUSED(mlx5dv_devx_umem_reg(ctx, memory, size, 0), ENOMEM);
	OK(mlx5dv_devx_umem_dereg(umem));
	EQ(proc_value("/proc/self/status", "VmPin:"), 0);
	MUST(mlx5dv_devx_umem_reg(ctx, memory, size, 0));
}

const struct test devx_trust_tests[] = {
	{ "foreign_objects", foreign_objects, RC | DEVX | UNPRIVILEGED },
	{ "foreign_qp", foreign_qp, RC | DEVX | UNPRIVILEGED },
	{ "foreign_key", foreign_key, RC | DEVX | UNPRIVILEGED },
	{ "addresses", addresses, RC | DEVX | UNPRIVILEGED },
	{ "straddling_entries", straddling_entries, RC | DEVX | UNPRIVILEGED },
	{ "privileges", privileges, RC | DEVX | UNPRIVILEGED },
	{ "read_only_memory", read_only_memory, RC | DEVX | UNPRIVILEGED },
	{ "locked_memory", locked_memory, RC | DEVX | UNPRIVILEGED },
	{}
};
