// SPDX-License-Identifier: GPL-2.0
/* The command table, and the dispatch of commands. */
#include "fw.h"
#include "table.h"

static int do_nothing(struct myna_cmd *cmd)
{
	return 0;
}

#define PLAIN		SIZE(myna_obj_out)
/* Kernels differ in what they reserve after the context in a reply. */
#define UP_TO(layout, field) (MLX5_BYTE_OFF(layout, field) + MLX5_FLD_SZ_BYTES(layout, field))

#define STANDARD(op, run, names, in, outlen, flags) \
	{ MLX5_CMD_OP_##op, names, flags, SIZE(in), outlen, run }
#define VENDOR(op, run, names, in, outlen, flags) \
	{ MYNA_CMD_OP_##op, names, (flags) | MYNA_CMD_VENDOR, SIZE(in), outlen, run }
#define CREATE(op, run, in, flags)	STANDARD(op, run, NOTHING, in, PLAIN, flags)
#define MODIFY(op, run, names, in, flags) STANDARD(op, run, names, in, PLAIN, flags)
#define QUERY(op, run, names, outlen, flags) \
	STANDARD(op, run, names, myna_obj_in, outlen, (flags) | ALWAYS)
#define END(op, run, names, flags)	QUERY(op, run, names, PLAIN, flags)
#define DESTROY(op, names, flags)	END(op, NULL, names, flags)

/*
 * A row with no handler destroys the object that it names. The table is searched from the
 * top, and keys come first because some programs register a region for each message.
 */
static const struct myna_command commands[] = {
	VENDOR(CREATE_MKEY, myna_mkey_create_vendor, NOTHING, myna_create_mkey_in, PLAIN, LIST),
	CREATE(CREATE_MKEY, myna_mkey_create, create_mkey_in, USER | LIST),
	QUERY(QUERY_MKEY, myna_mkey_query, MYNA_MKEY, UP_TO(query_mkey_out, memory_key_mkey_entry),
	      USER),
	DESTROY(DESTROY_MKEY, MYNA_MKEY, USER),
	STANDARD(QUERY_SPECIAL_CONTEXTS, myna_special_keys_query, NOTHING,
		 query_special_contexts_in, UP_TO(query_special_contexts_out, resd_lkey), 0),

	CREATE(CREATE_QP, myna_qp_create, create_qp_in, USER | LIST),
	MODIFY(RST2INIT_QP, myna_qp_modify, MYNA_QP, rst2init_qp_in, USER),
	MODIFY(INIT2INIT_QP, myna_qp_modify, MYNA_QP, init2init_qp_in, USER),
	MODIFY(INIT2RTR_QP, myna_qp_modify, MYNA_QP, init2rtr_qp_in, USER),
	MODIFY(RTR2RTS_QP, myna_qp_modify, MYNA_QP, rtr2rts_qp_in, USER),
	MODIFY(RTS2RTS_QP, myna_qp_modify, MYNA_QP, rts2rts_qp_in, USER),
	MODIFY(SQD_RTS_QP, myna_qp_modify, MYNA_QP, sqd2rts_qp_in, USER),
	MODIFY(SQERR2RTS_QP, myna_qp_modify, MYNA_QP, sqerr2rts_qp_in, USER),
	END(2ERR_QP, myna_qp_modify, MYNA_QP, USER),
	END(2RST_QP, myna_qp_modify, MYNA_QP, USER),
	QUERY(QUERY_QP, myna_qp_query, MYNA_QP, UP_TO(query_qp_out, qpc), USER),
	END(DESTROY_QP, myna_qp_destroy, MYNA_QP, USER),
	END(PAGE_FAULT_RESUME, myna_qp_resume, MYNA_QP, 0),

	CREATE(CREATE_DCT, myna_dct_create, create_dct_in, USER),
	QUERY(QUERY_DCT, myna_dct_query, MYNA_QP, UP_TO(query_dct_out, dct_context_entry), USER),
	END(DRAIN_DCT, myna_dct_drain, MYNA_QP, USER),
	END(DESTROY_DCT, myna_dct_destroy, MYNA_QP, USER),

	CREATE(CREATE_CQ, myna_cq_create, create_cq_in, USER | LIST),
	MODIFY(MODIFY_CQ, myna_cq_modify, MYNA_CQ, modify_cq_in, USER | LIST),
	QUERY(QUERY_CQ, myna_cq_query, MYNA_CQ, UP_TO(query_cq_out, cq_context), USER),
	DESTROY(DESTROY_CQ, MYNA_CQ, USER),

	CREATE(CREATE_RMP, myna_rmp_create, create_rmp_in, USER | LIST),
	MODIFY(MODIFY_RMP, myna_rmp_modify, MYNA_SRQ, modify_rmp_in, USER),
	QUERY(QUERY_RMP, myna_rmp_query, MYNA_SRQ, SIZE(query_rmp_out), USER),
	END(DESTROY_RMP, myna_srq_destroy, MYNA_SRQ, USER),

	CREATE(CREATE_XRC_SRQ, myna_xrc_srq_create, create_xrc_srq_in, LIST),
	MODIFY(ARM_XRC_SRQ, myna_xrc_srq_arm, MYNA_SRQ, arm_xrc_srq_in, 0),
	QUERY(QUERY_XRC_SRQ, myna_xrc_srq_query, MYNA_SRQ,
	      UP_TO(query_xrc_srq_out, xrc_srq_context_entry), 0),
	END(DESTROY_XRC_SRQ, myna_srq_destroy, MYNA_SRQ, 0),

	CREATE(ALLOC_PD, myna_domain_create, alloc_pd_in, USER),
	DESTROY(DEALLOC_PD, MYNA_PD, USER),
	CREATE(ALLOC_XRCD, myna_domain_create, alloc_xrcd_in, 0),
	DESTROY(DEALLOC_XRCD, MYNA_XRCD, 0),
	CREATE(ALLOC_UAR, myna_uar_create, alloc_uar_in, USER),
	DESTROY(DEALLOC_UAR, MYNA_UAR, USER),
	CREATE(CREATE_EQ, myna_eq_create, create_eq_in, SHARED | LIST | ALONE),
	DESTROY(DESTROY_EQ, MYNA_EQ, ALONE),
	CREATE(ALLOC_Q_COUNTER, myna_counters_create, alloc_q_counter_in, SHARED | ALONE),
	STANDARD(QUERY_Q_COUNTER, myna_counters_query, NOTHING, query_q_counter_in,
		 SIZE(query_q_counter_out), ALWAYS),
	DESTROY(DEALLOC_Q_COUNTER, MYNA_COUNTER_SET, ALONE),
	STANDARD(QUERY_VPORT_COUNTER, myna_traffic_query, NOTHING, query_vport_counter_in,
		 SIZE(query_vport_counter_out), ALWAYS),
	CREATE(CREATE_UCTX, myna_uctx_create, create_uctx_in, 0),
	DESTROY(DESTROY_UCTX, MYNA_UCTX, 0),
	CREATE(CREATE_UMEM, myna_umem_create, create_umem_in, USER | LIST),
	DESTROY(DESTROY_UMEM, MYNA_UMEM, USER),

	MODIFY(ATTACH_TO_MCG, myna_group_attach, MYNA_QP, attach_to_mcg_in, USER | ALONE),
	MODIFY(DETACH_FROM_MCG, myna_group_detach, MYNA_QP, detach_from_mcg_in,
	       USER | ALWAYS | ALONE),
	MODIFY(SET_ROCE_ADDRESS, myna_gid_set, NOTHING, set_roce_address_in, ALWAYS | ALONE),
	QUERY(QUERY_HCA_CAP, myna_caps_query, NOTHING, SIZE(query_hca_cap_out), USER),
	QUERY(QUERY_ADAPTER, myna_adapter_query, NOTHING, SIZE(query_adapter_out), USER),
	/* A reply of zeroes says that the port is in no bond. */
	QUERY(QUERY_LAG, do_nothing, NOTHING, SIZE(query_lag_out), USER),
	MODIFY(NOP, do_nothing, NOTHING, nop_in, USER),

	VENDOR(RTS2SQD_QP, myna_qp_modify, MYNA_QP, rts2rts_qp_in, PLAIN, 0),
	VENDOR(SQD2SQD_QP, myna_qp_modify, MYNA_QP, rts2rts_qp_in, PLAIN, 0),
	VENDOR(BIND_COUNTERS, myna_counters_bind, MYNA_QP, myna_bind_counters_in, PLAIN, ALWAYS),
	VENDOR(QUERY_COUNTERS, myna_counters_query_vendor, NOTHING, myna_obj_in,
	       SIZE(myna_counters_out), ALWAYS),
	VENDOR(QUERY_QP, myna_qp_query_vendor, MYNA_QP, myna_obj_in, SIZE(myna_query_qp_out),
	       ALWAYS),
	VENDOR(QUERY_SRQ, myna_srq_query_vendor, MYNA_SRQ, myna_obj_in, SIZE(myna_query_srq_out),
	       ALWAYS),
	VENDOR(CREATE_DCT, myna_dct_create_vendor, NOTHING, myna_create_dct_in, PLAIN, USER),
	VENDOR(SET_GID_INTERFACE, myna_gid_set_interface, NOTHING, myna_set_gid_interface_in, PLAIN,
	       ALWAYS | ALONE),
	VENDOR(SET_PAGE_TABLE, myna_mkey_set_table, MYNA_MKEY, myna_set_page_table_in, PLAIN, LIST),
	{}
};

static const struct myna_command *find_row(const struct myna_command *row, u16 opcode)
{
	for (; row->opcode; row++)
		if (row->opcode == opcode)
			return row;
	return NULL;
}

static int identify_sender(struct myna_cmd *cmd, const struct myna_command *row)
{
	u16 uid = MLX5_GET(myna_obj_in, cmd->in, uid);
	const struct myna_uctx *uctx;

	cmd->shared = uid == MLX5_SHARED_RESOURCE_UID && row->flags & MYNA_CMD_SHARED;
	cmd->uid = cmd->shared ? 0 : uid;
	if (!cmd->uid)
		return 0;

	uctx = myna_cmd_lock_sender(cmd);
	if (!uctx)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (row->flags & MYNA_CMD_USER || (row->flags & MYNA_CMD_RAW && uctx->raw))
		return 0;
	return MLX5_CMD_STAT_BAD_OP_ERR;
}

/* A library that has room for less than the whole reply gets the start of it. */
static int run_into_less(struct myna_cmd *cmd, const struct myna_command *row)
{
	void *whole = kzalloc(row->outlen, GFP_KERNEL);
	u32 room = cmd->outlen;
	void *out = cmd->out;
	int status;

	if (!whole)
		return MLX5_CMD_STAT_NO_RES_ERR;

	cmd->out = whole;
	cmd->outlen = row->outlen;
	status = row->run(cmd);
	memcpy(out, whole, room);
	kfree(whole);
	return status;
}

static int run_row(struct myna_cmd *cmd, const struct myna_command *row)
{
	struct myna_engine *eng = cmd->eng;
	int status;

	status = identify_sender(cmd, row);
	if (status)
		return status;

	/* Libraries bring layouts of their own, which may end in fields of later adapters. */
	if (cmd->inlen < row->inlen ||
	    (cmd->inlen > row->inlen && !(row->flags & MYNA_CMD_LIST) && !cmd->uid))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
	if (cmd->outlen < row->outlen && !cmd->uid)
		return MLX5_CMD_STAT_BAD_OUTP_LEN_ERR;
	if (eng->failed && !(row->flags & MYNA_CMD_AFTER_FATAL))
		return MLX5_CMD_STAT_BAD_SYS_STATE_ERR;

	if (row->names != NOTHING) {
		cmd->obj = myna_cmd_lock_named(cmd, row->names);
		if (!cmd->obj)
			return MLX5_CMD_STAT_BAD_RES_ERR;
	}
	if (!row->run)
		return myna_obj_destroy(eng, row->names, cmd->obj);
	return cmd->outlen < row->outlen ? run_into_less(cmd, row) : row->run(cmd);
}

static int dispatch(struct myna_cmd *cmd)
{
	const struct myna_command *row, *extra;
	struct myna_engine *eng = cmd->eng;
	int status;

	if (cmd->inlen < SIZE(myna_obj_in))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	cmd->opcode = MLX5_GET(myna_obj_in, cmd->in, opcode);
	cmd->op_mod = MLX5_GET(myna_obj_in, cmd->in, op_mod);
	extra = eng->extension ? find_row(eng->extension->commands, cmd->opcode) : NULL;
	row = extra ?: find_row(commands, cmd->opcode);
	if (!row || (row->flags & MYNA_CMD_VENDOR && eng->no_vendor_commands))
		return MLX5_CMD_STAT_BAD_OP_ERR;

	if (extra || row->flags & MYNA_CMD_ALONE) {
		down_write(&eng->command_lock);
		status = run_row(cmd, row);
		myna_cmd_end(cmd);
		up_write(&eng->command_lock);
	} else {
		down_read(&eng->command_lock);
		status = run_row(cmd, row);
		myna_cmd_end(cmd);
		up_read(&eng->command_lock);
	}
	return status;
}

/*
 * Whether a fault on demand strikes this command. libmlx5 sends some whenever it opens a
 * device, and hides their failure, so those do not count: a fault is to fail a verb.
 */
static bool fault_strikes(const struct myna_cmd *cmd)
{
	bool whole = cmd->inlen >= SIZE(myna_obj_in);
	u16 opcode = whole ? MLX5_GET(myna_obj_in, cmd->in, opcode) : 0;

	if (opcode == MLX5_CMD_OP_CREATE_UCTX || opcode == MLX5_CMD_OP_DESTROY_UCTX ||
	    (opcode == MLX5_CMD_OP_QUERY_HCA_CAP && MLX5_GET(myna_obj_in, cmd->in, uid)))
		return false;
	return !atomic_dec_if_positive(&cmd->eng->faults.commands);
}

/**
 * myna_engine_exec() - run a command
 * @eng: the adapter
 * @in: the request, aligned to 8 bytes, in memory that does not change meanwhile
 * @inlen: its length
 * @out: room for the reply, likewise aligned
 * @outlen: its length
 *
 * The command runs in the caller's task, whose cgroup pays for what is created.
 *
 * Context: sleeps. Several tasks may call this at once; fw.h says which commands then wait.
 * Return: false if there is no reply: @out has no room for a status, or a fault on
 * demand has silenced the command.
 */
bool myna_engine_exec(struct myna_engine *eng, const void *in, u32 inlen, void *out, u32 outlen)
{
	struct myna_cmd cmd = {
		.eng = eng, .in = in, .inlen = inlen, .out = out, .outlen = outlen,
	};
	bool replied = true;
	int status;

	if (outlen < SIZE(myna_obj_out))
		return false;

	memset(out, 0, outlen);
	if (!fault_strikes(&cmd)) {
		status = dispatch(&cmd);
	} else {
		status = READ_ONCE(eng->faults.status);
		replied = status;
	}
	MLX5_SET(myna_obj_out, out, status, status);
	return replied;
}
