// SPDX-License-Identifier: GPL-2.0
/*
 * QP transitions. Each sets the attributes that the specification requires of it, and
 * those of its optional ones that opt_param_mask selects.
 */
#include "fw.h"

#define FROM(state)	BIT(MLX5_QP_STATE_##state)
#define UNCHANGED	U8_MAX

#define OPT(name)	MLX5_QP_OPTPAR_##name
#define RIGHTS		(OPT(RRE) | OPT(RWE) | OPT(RAE))
#define PORT		(OPT(PRI_PORT) | OPT(PKEY_INDEX))
/* What can change once a QP has been connected */
#define RUNNING		(RIGHTS | OPT(Q_KEY) | OPT(RNR_TIMEOUT) | OPT(PM_STATE))
#define RESPONDER	(OPT(PRIMARY_ADDR_PATH) | OPT(RRA_MAX) | OPT(RNR_TIMEOUT))
#define REQUESTER	(OPT(ACK_TIMEOUT) | OPT(RETRY_COUNT) | OPT(RNR_RETRY) | OPT(SRA_MAX))

/* The MTU, the peer's number and the PSNs have no bit: see enter_state(). */
static const struct transition {
	u16 opcode;
	u16 from;
	u8 to;
	u32 required;
	u32 optional;
} transitions[] = {
	{ MLX5_CMD_OP_RST2INIT_QP, FROM(RST), MLX5_QP_STATE_INIT,
	  RIGHTS | PORT | OPT(Q_KEY) | OPT(COUNTER_SET_ID), 0 },
	{ MLX5_CMD_OP_INIT2INIT_QP, FROM(INIT), UNCHANGED, 0, RIGHTS | PORT | OPT(Q_KEY) },
	{ MLX5_CMD_OP_INIT2RTR_QP, FROM(INIT), MLX5_QP_STATE_RTR,
	  RESPONDER, RIGHTS | OPT(PKEY_INDEX) | OPT(Q_KEY) },
	{ MLX5_CMD_OP_RTR2RTS_QP, FROM(RTR), MLX5_QP_STATE_RTS, REQUESTER, RUNNING },
	{ MLX5_CMD_OP_RTS2RTS_QP, FROM(RTS), UNCHANGED, 0, RUNNING | OPT(COUNTER_SET_ID) },
	{ MLX5_CMD_OP_SQD_RTS_QP, FROM(SQD) | FROM(SQ_DRAINING), MLX5_QP_STATE_RTS, 0, RUNNING },
	{ MLX5_CMD_OP_SQERR2RTS_QP, FROM(SQER), MLX5_QP_STATE_RTS, 0, RUNNING },
	{ MYNA_CMD_OP_RTS2SQD_QP, FROM(RTS), MLX5_QP_STATE_SQ_DRAINING, 0, 0 },
	{ MYNA_CMD_OP_SQD2SQD_QP, FROM(SQD), UNCHANGED, 0, RUNNING | PORT | RESPONDER | REQUESTER },
};

/* UD takes its path from each WQE, and a REG_UMR QP sends nothing. */
static bool has_path(const struct myna_qp *qp)
{
	return qp->transport != MYNA_UD && qp->st != MLX5_QP_ST_REG_UMR;
}

/* A DCI's path only stands until its first WQE brings another. */
static bool path_valid(const struct myna_qp *qp, const void *ads)
{
	const struct myna_gid *gid = &qp->eng->gids[MLX5_GET(ads, ads, src_addr_index)];

	return qp->transport == MYNA_DC ||
	       (gid->valid && (gid->v1 || MLX5_GET(ads, ads, udp_sport) >= MYNA_MIN_SPORT));
}

static bool attributes_valid(const struct myna_qp *qp, u16 opcode, const void *qpc, u32 mask)
{
	const void *ads = MLX5_ADDR_OF(qpc, qpc, primary_address_path);
	u32 log_msg_max = MLX5_GET(qpc, qpc, log_msg_max);

	if (opcode == MLX5_CMD_OP_INIT2RTR_QP &&
	    (!myna_mtu_valid(MLX5_GET(qpc, qpc, mtu)) || !log_msg_max ||
	     log_msg_max > MYNA_LOG_MAX_SGE_LEN))
		return false;
	if (mask & OPT(RAE) &&
	    !myna_atomic_mode_valid(MYNA_GET_RIGHTS(qpc, qpc), MLX5_GET(qpc, qpc, atomic_mode)))
		return false;

	return !((mask & OPT(PRI_PORT) && MLX5_GET(ads, ads, vhca_port_num) != 1) ||
		 (mask & OPT(PKEY_INDEX) && MLX5_GET(ads, ads, pkey_index)) ||
		 (mask & OPT(PRIMARY_ADDR_PATH) && !path_valid(qp, ads)) ||
		 (mask & OPT(PM_STATE) &&
		  MLX5_GET(qpc, qpc, pm_state) != MLX5_QPC_PM_STATE_MIGRATED) ||
		 (mask & OPT(SRA_MAX) &&
		  MLX5_GET(qpc, qpc, log_sra_max) > MYNA_LOG_MAX_RD_ATOMIC) ||
		 (mask & OPT(RRA_MAX) && MLX5_GET(qpc, qpc, log_rra_max) > MYNA_LOG_MAX_RD_ATOMIC));
}

static bool objects_exist(const struct myna_qp *qp, const struct myna_cmd *cmd, const void *qpc,
			  u32 mask)
{
	if (cmd->opcode == MLX5_CMD_OP_RST2INIT_QP && qp->st == MLX5_QP_ST_REG_UMR &&
	    !myna_cmd_find(cmd, MYNA_PD, MLX5_GET(qpc, qpc, pd)))
		return false;
	return !(mask & OPT(COUNTER_SET_ID)) ||
	       myna_counters_find(cmd, MLX5_GET(qpc, qpc, counter_set_id));
}

static void set_path(struct myna_qp *qp, const void *ads)
{
	struct myna_path *path = &qp->path;

	memcpy(&path->dgid, MLX5_ADDR_OF(ads, ads, rgid_rip), sizeof(path->dgid));
	memcpy(path->dmac, MLX5_ADDR_OF(ads, ads, rmac_47_32), sizeof(path->dmac));
	path->gid_index = MLX5_GET(ads, ads, src_addr_index);
	path->flow_label = MLX5_GET(ads, ads, flow_label);
	path->sport = MLX5_GET(ads, ads, udp_sport);
	path->tclass = MYNA_GET_TCLASS(ads, ads);
	path->hop_limit = MLX5_GET(ads, ads, hop_limit);
	qp->sl = MLX5_GET(ads, ads, eth_prio);
	path->sl = qp->sl;
	qp->rq.conn.path = *path;
}

static void set_attributes(struct myna_qp *qp, const struct myna_cmd *cmd, const void *qpc,
			   u32 mask)
{
	u8 rights = (mask & OPT(RRE) ? MLX5_PERM_REMOTE_READ : 0) |
		    (mask & OPT(RWE) ? MLX5_PERM_REMOTE_WRITE : 0) |
		    (mask & OPT(RAE) ? MLX5_PERM_ATOMIC : 0);
	u32 counter_set = MLX5_GET(qpc, qpc, counter_set_id);

	qp->access = (qp->access & ~rights) | (MYNA_GET_RIGHTS(qpc, qpc) & rights);
	if (mask & OPT(COUNTER_SET_ID))
		myna_qp_bind_counters(qp, myna_counters_find(cmd, counter_set));
	if (mask & OPT(Q_KEY))
		qp->qkey = MLX5_GET(qpc, qpc, q_key);
	if (mask & OPT(RNR_TIMEOUT))
		qp->min_rnr = MLX5_GET(qpc, qpc, min_rnr_nak);
	if (mask & OPT(PRIMARY_ADDR_PATH))
		set_path(qp, MLX5_ADDR_OF(qpc, qpc, primary_address_path));
	if (mask & OPT(ACK_TIMEOUT))
		qp->timeout = MLX5_GET(qpc, qpc, primary_address_path.ack_timeout);
	if (mask & OPT(SRA_MAX))
		qp->max_rd_atomic = BIT(MLX5_GET(qpc, qpc, log_sra_max));
	if (mask & OPT(RRA_MAX))
		qp->max_dest_rd_atomic = BIT(MLX5_GET(qpc, qpc, log_rra_max));
	if (mask & OPT(RETRY_COUNT)) {
		qp->retry_count = MLX5_GET(qpc, qpc, retry_count);
		qp->sq.retries = qp->retry_count;
	}
	if (mask & OPT(RNR_RETRY)) {
		qp->rnr_retry = MLX5_GET(qpc, qpc, rnr_retry);
		qp->sq.rnr_retries = qp->rnr_retry;
	}
}

static void enter_state(struct myna_qp *qp, const struct myna_cmd *cmd, const void *qpc)
{
	switch (cmd->opcode) {
	case MLX5_CMD_OP_RST2INIT_QP:
		if (qp->st == MLX5_QP_ST_REG_UMR) {
			myna_obj_put(qp->pd);
			qp->owner.pd = MLX5_GET(qpc, qpc, pd);
			qp->pd = myna_obj_get(qp->eng, MYNA_PD, qp->owner.pd);
		}
		break;
	case MLX5_CMD_OP_INIT2RTR_QP:
		qp->log_mtu = MYNA_MTU_LOG_BASE + MLX5_GET(qpc, qpc, mtu);
		qp->remote_qpn = MLX5_GET(qpc, qpc, remote_qpn);
		qp->local_copy = myna_env_local_copy(qp->eng);
		qp->rq.conn.epsn = MLX5_GET(qpc, qpc, next_rcv_psn);
		qp->rq.conn.log_mtu = qp->log_mtu;
		qp->rq.conn.remote_qpn = qp->remote_qpn;
		break;
	case MLX5_CMD_OP_RTR2RTS_QP:
		myna_requester_start(qp, MLX5_GET(qpc, qpc, next_send_psn));
		break;
	case MYNA_CMD_OP_RTS2SQD_QP:
		qp->drained_event = cmd->op_mod == MYNA_QP_OPMOD_DRAINED_EVENT;
		break;
	case MLX5_CMD_OP_SQERR2RTS_QP:
		/* What was posted before this moment is flushed, and never sent. */
		for (u32 i = 0; i <= qp->sq.size / MYNA_QUANTUM && myna_sq_flush(qp); i++)
			;
		break;
	}
}

/* The state is checked under the QP's locks, since the transport can move it to error. */
static int apply(struct myna_qp *qp, const struct myna_cmd *cmd, const struct transition *t,
		 const void *qpc, u32 mask)
{
	u32 state = myna_qp_state(qp);

	if (!(t->from & BIT(state)))
		return MLX5_CMD_STAT_BAD_QP_STATE_ERR;

	set_attributes(qp, cmd, qpc, mask);
	enter_state(qp, cmd, qpc);
	if (t->to != UNCHANGED)
		myna_qp_move(qp, state, t->to);
	if (t->to == MLX5_QP_STATE_SQ_DRAINING)
		myna_retire(qp);
	if (myna_qp_sends(qp) && myna_requester_has_work(qp))
		myna_task_wake(&qp->task);
	return 0;
}

/* All the transitions that carry a context have one layout. */
static int transition(struct myna_qp *qp, const struct myna_cmd *cmd)
{
	const void *qpc = MLX5_ADDR_OF(rts2rts_qp_in, cmd->in, qpc);
	u32 mask = MLX5_GET(rts2rts_qp_in, cmd->in, opt_param_mask);
	const struct transition *t = transitions;
	int status;

	while (t->opcode != cmd->opcode)
		t++;
	if (mask & ~t->optional)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	mask |= t->required;
	if (!has_path(qp))
		mask &= ~OPT(PRIMARY_ADDR_PATH);
	if (!attributes_valid(qp, cmd->opcode, qpc, mask))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (!objects_exist(qp, cmd, qpc, mask))
		return MLX5_CMD_STAT_BAD_RES_ERR;

	if (cmd->opcode == MLX5_CMD_OP_RTR2RTS_QP)
		myna_dbr_recheck(&qp->watch);
	myna_qp_lock(qp);
	status = apply(qp, cmd, t, qpc, mask);
	myna_qp_unlock(qp);
	return status;
}

/* The only extension of a context that the adapter knows. Only a user's command can be so long. */
static int reset_stream(struct myna_qp *qp, const struct myna_cmd *cmd)
{
	u16 stream;
	bool reset;

	if (cmd->inlen < MLX5_ST_SZ_BYTES(myna_reset_stream_in))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
	if (cmd->opcode != MLX5_CMD_OP_RTS2RTS_QP ||
	    MLX5_GET(rts2rts_qp_in, cmd->in, opt_param_mask) ||
	    MLX5_GET64(myna_reset_stream_in, cmd->in, opt_param_mask_95_32) !=
	    MYNA_OPTPAR_32_STREAM)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (myna_qp_state(qp) != MLX5_QP_STATE_RTS)
		return MLX5_CMD_STAT_BAD_QP_STATE_ERR;

	stream = MLX5_GET(myna_reset_stream_in, cmd->in, dci_stream_channel_id);
	myna_qp_lock(qp);
	reset = myna_stream_reset(&qp->sq, stream);
	myna_qp_unlock(qp);
	return reset ? 0 : MLX5_CMD_STAT_BAD_PARAM_ERR;
}

static void move_to_error(struct myna_qp *qp)
{
	myna_dbr_recheck(&qp->watch);
	myna_qp_lock(qp);
	myna_qp_flush_replies(qp);
	myna_qp_fail(qp, 0, MYNA_CAUSE_MODIFY, MYNA_NO_EVENT);
	myna_qp_unlock(qp);
}

int myna_qp_modify(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;

	if (qp->dct)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	if (cmd->opcode == MLX5_CMD_OP_2RST_QP)
		myna_qp_reset(qp);
	else if (cmd->opcode == MLX5_CMD_OP_2ERR_QP)
		move_to_error(qp);
	else if (MLX5_GET(myna_reset_stream_in, cmd->in, qpc_ext))
		return reset_stream(qp, cmd);
	else
		return transition(qp, cmd);
	return 0;
}
