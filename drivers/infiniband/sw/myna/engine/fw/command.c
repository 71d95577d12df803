// SPDX-License-Identifier: GPL-2.0
/* The command table, and the dispatch of commands. */
#include "fw.h"

static int do_nothing(struct myna_cmd *cmd)
{
	return 0;
}

#define NOTHING		MYNA_NUM_KINDS
#define COMMAND(op, fn, names, in, out) \
	{ op, names, MLX5_ST_SZ_BYTES(in), MLX5_ST_SZ_BYTES(out), fn }
#define SIMPLE(op, fn, names)	COMMAND(MLX5_CMD_OP_##op, fn, names, myna_obj_in, myna_obj_out)
#define CREATE(op, fn, in)	COMMAND(MLX5_CMD_OP_##op, fn, NOTHING, in, myna_obj_out)
#define QUERY(op, fn, names, out) COMMAND(MLX5_CMD_OP_##op, fn, names, myna_obj_in, out)
#define DESTROY(op, names)	SIMPLE(op, NULL, names)
#define TRANSITION(op)		COMMAND(op, myna_qp_modify, MYNA_QP, myna_qp_cmd, myna_obj_out)

static const struct command {
	u16 opcode;
	u8 names;	/* the kind of object that must exist */
	u16 inlen;
	u16 outlen;
	int (*run)(struct myna_cmd *cmd);	/* NULL destroys that object */
} commands[] = {
	QUERY(QUERY_QP, myna_qp_query, MYNA_QP, myna_qp_cmd),
	TRANSITION(MLX5_CMD_OP_RST2INIT_QP),
	TRANSITION(MLX5_CMD_OP_INIT2INIT_QP),
	TRANSITION(MLX5_CMD_OP_INIT2RTR_QP),
	TRANSITION(MLX5_CMD_OP_RTR2RTS_QP),
	TRANSITION(MLX5_CMD_OP_RTS2RTS_QP),
	TRANSITION(MYNA_CMD_OP_RTS2SQD_QP),
	TRANSITION(MYNA_CMD_OP_SQD2SQD_QP),
	TRANSITION(MLX5_CMD_OP_SQD_RTS_QP),
	TRANSITION(MLX5_CMD_OP_SQERR2RTS_QP),
	TRANSITION(MLX5_CMD_OP_2ERR_QP),
	TRANSITION(MLX5_CMD_OP_2RST_QP),
	CREATE(CREATE_QP, myna_qp_create, myna_qp_cmd),
	DESTROY(DESTROY_QP, MYNA_QP),

	CREATE(CREATE_DCT, myna_dct_create, myna_qp_cmd),
	QUERY(QUERY_DCT, myna_qp_query, MYNA_QP, myna_qp_cmd),
	SIMPLE(DRAIN_DCT, myna_dct_drain, MYNA_QP),
	DESTROY(DESTROY_DCT, MYNA_QP),

	CREATE(CREATE_MKEY, myna_mkey_create, myna_mkey_cmd),
	QUERY(QUERY_MKEY, myna_mkey_query, MYNA_MKEY, myna_mkey_cmd),
	DESTROY(DESTROY_MKEY, MYNA_MKEY),

	CREATE(CREATE_CQ, myna_cq_create, myna_cq_cmd),
	COMMAND(MLX5_CMD_OP_MODIFY_CQ, myna_cq_modify, MYNA_CQ, myna_cq_cmd, myna_obj_out),
	QUERY(QUERY_CQ, myna_cq_query, MYNA_CQ, myna_cq_cmd),
	DESTROY(DESTROY_CQ, MYNA_CQ),

	CREATE(CREATE_SRQ, myna_srq_create, myna_srq_cmd),
	COMMAND(MLX5_CMD_OP_ARM_RQ, myna_srq_arm, MYNA_SRQ, arm_rq_in, myna_obj_out),
	QUERY(QUERY_SRQ, myna_srq_query, MYNA_SRQ, myna_srq_cmd),
	DESTROY(DESTROY_SRQ, MYNA_SRQ),

	SIMPLE(ALLOC_PD, myna_domain_create, NOTHING),
	DESTROY(DEALLOC_PD, MYNA_PD),
	SIMPLE(ALLOC_XRCD, myna_domain_create, NOTHING),
	DESTROY(DEALLOC_XRCD, MYNA_XRCD),
	SIMPLE(ALLOC_UAR, myna_uar_create, NOTHING),
	DESTROY(DEALLOC_UAR, MYNA_UAR),
	CREATE(CREATE_EQ, myna_eq_create, create_eq_in),
	DESTROY(DESTROY_EQ, MYNA_EQ),
	SIMPLE(ALLOC_Q_COUNTER, myna_counters_create, NOTHING),
	QUERY(QUERY_Q_COUNTER, myna_counters_query, NOTHING, myna_counters_out),
	DESTROY(DEALLOC_Q_COUNTER, MYNA_COUNTER_SET),

	COMMAND(MLX5_CMD_OP_ATTACH_TO_MCG, myna_group_attach, MYNA_QP, attach_to_mcg_in,
		myna_obj_out),
	COMMAND(MLX5_CMD_OP_DETACH_FROM_MCG, myna_group_detach, MYNA_QP, detach_from_mcg_in,
		myna_obj_out),
	CREATE(SET_ROCE_ADDRESS, myna_gid_set, myna_set_address_in),
	QUERY(QUERY_HCA_CAP, myna_caps_query, NOTHING, query_hca_cap_out),
	SIMPLE(NOP, do_nothing, NOTHING),
};

/* A failed adapter still lets its owners look, clean up and leave. */
static bool works_after_failure(const struct command *entry, u16 op_mod)
{
	switch (entry->opcode) {
	case MLX5_CMD_OP_2ERR_QP:
	case MLX5_CMD_OP_2RST_QP:
	case MLX5_CMD_OP_DRAIN_DCT:
	case MLX5_CMD_OP_DETACH_FROM_MCG:
	case MLX5_CMD_OP_SET_ROCE_ADDRESS:
		return true;
	case MLX5_CMD_OP_RTS2RTS_QP:
		return op_mod == MYNA_QP_OPMOD_COUNTERS;
	default:
		return !entry->run || entry->outlen > MLX5_ST_SZ_BYTES(myna_obj_out);
	}
}

static int dispatch(struct myna_cmd *cmd, u32 outlen)
{
	const struct command *entry = commands;

	if (cmd->inlen < MLX5_ST_SZ_BYTES(myna_obj_in))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	cmd->opcode = MLX5_GET(myna_obj_in, cmd->in, opcode);
	cmd->op_mod = MLX5_GET(myna_obj_in, cmd->in, op_mod);
	while (entry->opcode != cmd->opcode)
		if (++entry == commands + ARRAY_SIZE(commands))
			return MLX5_CMD_STAT_BAD_OP_ERR;

	if (cmd->inlen < entry->inlen)
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
	if (outlen < entry->outlen)
		return MLX5_CMD_STAT_BAD_OUTP_LEN_ERR;
	if (cmd->eng->failed && !works_after_failure(entry, cmd->op_mod))
		return MLX5_CMD_STAT_BAD_SYS_STATE_ERR;

	if (entry->names != NOTHING) {
		cmd->obj = myna_find(cmd->eng, entry->names, MLX5_GET(myna_obj_in, cmd->in, id));
		if (!cmd->obj)
			return MLX5_CMD_STAT_BAD_RES_ERR;
	}
	return entry->run ? entry->run(cmd) : myna_obj_destroy(cmd->eng, entry->names, cmd->obj);
}

static void execute(struct myna_engine *eng, const void *in, u32 inlen, void *out, u32 outlen,
		    u8 forced_status)
{
	struct myna_cmd cmd = { .eng = eng, .in = in, .inlen = inlen, .out = out };

	if (outlen < MLX5_ST_SZ_BYTES(myna_obj_out))
		return;

	memset(out, 0, outlen);
	MLX5_SET(myna_obj_out, out, status, forced_status ?: dispatch(&cmd, outlen));
}

/* Run a command that does not come from the ring. */
void myna_engine_exec(struct myna_engine *eng, const void *in, u32 inlen, void *out, u32 outlen)
{
	mutex_lock(&eng->mutex);
	execute(eng, in, inlen, out, outlen, 0);
	mutex_unlock(&eng->mutex);
}

static void run_slot(struct myna_engine *eng, unsigned int slot)
{
	struct mlx5_cmd_layout *entry = &eng->command_ring[slot];
	u32 inlen, outlen;
	u8 forced = 0;

	/* Pairs with the driver's release of the entry. */
	if (!(smp_load_acquire(&entry->status_own) & MYNA_CMD_OWNER_NIC))
		return;

	if (!atomic_dec_if_positive(&eng->faults.commands)) {
		forced = READ_ONCE(eng->faults.status);
		if (!forced)
			return;
	}

	inlen = be32_to_cpu(entry->inlen);
	outlen = be32_to_cpu(entry->outlen);
	execute(eng, myna_dma_ptr(be64_to_cpu(entry->in_ptr), inlen), inlen,
		myna_dma_ptr(be64_to_cpu(entry->out_ptr), outlen), outlen, forced);

	/* Pairs with the driver's acquire, after which it reads the reply. */
	smp_store_release(&entry->status_own, 0);
	myna_command_event(eng, slot);
}

/* This runs in the task that rang, so that its cgroup pays for what is created. */
void myna_engine_command(struct myna_engine *eng, unsigned int slot)
{
	mutex_lock(&eng->mutex);
	if (eng->command_ring && slot < MYNA_CMD_SLOTS)
		run_slot(eng, slot);
	mutex_unlock(&eng->mutex);
}
