// SPDX-License-Identifier: GPL-2.0
/* QP transitions, and the attributes that come with them. */
#include "fw.h"

#define FROM(state)	BIT(MLX5_QP_STATE_##state)
#define FROM_ANY	U16_MAX
#define UNCHANGED	U8_MAX

static const struct transition {
	u16 opcode;
	u16 from;
	u8 to;
} transitions[] = {
	{ MLX5_CMD_OP_RST2INIT_QP, FROM(RST), MLX5_QP_STATE_INIT },
	{ MLX5_CMD_OP_INIT2INIT_QP, FROM(INIT), UNCHANGED },
	{ MLX5_CMD_OP_INIT2RTR_QP, FROM(INIT), MLX5_QP_STATE_RTR },
	{ MLX5_CMD_OP_RTR2RTS_QP, FROM(RTR), MLX5_QP_STATE_RTS },
	{ MLX5_CMD_OP_RTS2RTS_QP, FROM(RTS), UNCHANGED },
	{ MYNA_CMD_OP_RTS2SQD_QP, FROM(RTS), MLX5_QP_STATE_SQ_DRAINING },
	{ MYNA_CMD_OP_SQD2SQD_QP, FROM(SQD), UNCHANGED },
	{ MLX5_CMD_OP_SQD_RTS_QP, FROM(SQD) | FROM(SQ_DRAINING), MLX5_QP_STATE_RTS },
	{ MLX5_CMD_OP_SQERR2RTS_QP, FROM(SQER), MLX5_QP_STATE_RTS },
	{ MLX5_CMD_OP_2ERR_QP, FROM_ANY, MLX5_QP_STATE_ERR },
	{ MLX5_CMD_OP_2RST_QP, FROM_ANY, MLX5_QP_STATE_RST },
};

/* These define the sequence space, so each is set once between resets. */
#define RTR_ONLY	(MYNA_QP_OPTPAR_MTU | MYNA_QP_OPTPAR_DEST_QPN | MYNA_QP_OPTPAR_RQ_PSN)

static bool attributes_valid(const struct myna_cmd *cmd, const void *ctx, u32 mask)
{
	u32 mtu = MLX5_GET(qpc, ctx, mtu);

	if (cmd->opcode != MLX5_CMD_OP_INIT2RTR_QP && mask & RTR_ONLY)
		return false;
	if (cmd->opcode != MLX5_CMD_OP_RTR2RTS_QP && mask & MYNA_QP_OPTPAR_SQ_PSN)
		return false;
	if (mask & MYNA_QP_OPTPAR_MTU &&
	    (mtu < MLX5_QPC_MTU_256_BYTES || mtu > MLX5_QPC_MTU_4K_BYTES))
		return false;
	return MLX5_GET(myna_qpc, ctx, max_rd_atomic) <= BIT(MYNA_LOG_MAX_RD_ALLOWED) &&
	       MLX5_GET(myna_qpc, ctx, max_dest_rd_atomic) <= MYNA_MAX_RD_ATOMIC;
}

static void set_path(struct myna_qp *qp, const void *ads)
{
	struct myna_path *path = &qp->path;

	memcpy(&path->dgid, MLX5_ADDR_OF(ads, ads, rgid_rip), sizeof(path->dgid));
	memcpy(qp->dmac, MLX5_ADDR_OF(ads, ads, rmac_47_32), sizeof(qp->dmac));
	path->gid_index = MLX5_GET(ads, ads, src_addr_index);
	path->flow_label = MLX5_GET(ads, ads, flow_label);
	path->sport = MLX5_GET(ads, ads, udp_sport);
	path->tclass = MLX5_GET(ads, ads, tclass);
	path->hop_limit = MLX5_GET(ads, ads, hop_limit);
	qp->sl = MLX5_GET(ads, ads, sl);
	path->sl = qp->sl;
	qp->rq.conn.path = *path;
}

static void set_right(struct myna_qp *qp, u8 right, bool granted)
{
	qp->access = granted ? qp->access | right : qp->access & ~right;
}

static void set_attributes(struct myna_qp *qp, const void *ctx, u32 mask)
{
	if (mask & MLX5_QP_OPTPAR_RRE)
		set_right(qp, MLX5_PERM_REMOTE_READ, MLX5_GET(qpc, ctx, rre));
	if (mask & MLX5_QP_OPTPAR_RWE)
		set_right(qp, MLX5_PERM_REMOTE_WRITE, MLX5_GET(qpc, ctx, rwe));
	if (mask & MLX5_QP_OPTPAR_RAE)
		set_right(qp, MLX5_PERM_ATOMIC, MLX5_GET(qpc, ctx, rae));
	if (mask & MLX5_QP_OPTPAR_Q_KEY)
		qp->qkey = MLX5_GET(qpc, ctx, q_key);
	if (mask & MLX5_QP_OPTPAR_RNR_TIMEOUT)
		qp->min_rnr = MLX5_GET(qpc, ctx, min_rnr_nak);
	if (mask & MLX5_QP_OPTPAR_PRIMARY_ADDR_PATH)
		set_path(qp, MLX5_ADDR_OF(qpc, ctx, primary_address_path));
	if (mask & MLX5_QP_OPTPAR_ACK_TIMEOUT)
		qp->timeout = MLX5_GET(qpc, ctx, primary_address_path.ack_timeout);
	if (mask & MLX5_QP_OPTPAR_SRA_MAX)
		qp->max_rd_atomic = MLX5_GET(myna_qpc, ctx, max_rd_atomic);
	if (mask & MLX5_QP_OPTPAR_RRA_MAX)
		qp->max_dest_rd_atomic = MLX5_GET(myna_qpc, ctx, max_dest_rd_atomic);
	if (mask & MLX5_QP_OPTPAR_RETRY_COUNT) {
		qp->retry_count = MLX5_GET(qpc, ctx, retry_count);
		qp->sq.retries = qp->retry_count;
	}
	if (mask & MLX5_QP_OPTPAR_RNR_RETRY) {
		qp->rnr_retry = MLX5_GET(qpc, ctx, rnr_retry);
		qp->sq.rnr_retries = qp->rnr_retry;
	}
	if (mask & MYNA_QP_OPTPAR_MTU)
		qp->log_mtu = MYNA_MTU_LOG_BASE + MLX5_GET(qpc, ctx, mtu);
	if (mask & MYNA_QP_OPTPAR_DEST_QPN)
		qp->remote_qpn = MLX5_GET(qpc, ctx, remote_qpn);
	if (mask & MYNA_QP_OPTPAR_RQ_PSN)
		qp->rq.conn.epsn = MLX5_GET(qpc, ctx, next_rcv_psn);
}

static void enter_state(struct myna_qp *qp, u16 opcode, const void *ctx, u32 mask)
{
	switch (opcode) {
	case MLX5_CMD_OP_INIT2RTR_QP:
		qp->log_mtu = qp->log_mtu ?: MYNA_MTU_LOG_BASE + MLX5_QPC_MTU_256_BYTES;
		qp->local_copy = myna_env_local_copy(qp->eng);
		qp->rq.conn.log_mtu = qp->log_mtu;
		qp->rq.conn.remote_qpn = qp->remote_qpn;
		break;
	case MLX5_CMD_OP_RTR2RTS_QP:
		myna_requester_start(qp, MLX5_GET(qpc, ctx, next_send_psn));
		break;
	case MYNA_CMD_OP_RTS2SQD_QP:
		qp->drained_event = mask & MYNA_QP_OPTPAR_DRAINED_EVENT;
		break;
	case MLX5_CMD_OP_SQERR2RTS_QP:
		/* What was posted before this moment is flushed, and never sent. */
		for (u32 i = 0; i <= qp->sq.size / MYNA_QUANTUM && myna_sq_flush(qp); i++)
			;
		break;
	}
}

static int transition(struct myna_qp *qp, const struct myna_cmd *cmd, const void *ctx, u32 mask)
{
	const struct transition *t = transitions;
	u32 state = myna_qp_state(qp);

	while (t->opcode != cmd->opcode)
		t++;
	if (!(t->from & BIT(state)))
		return MLX5_CMD_STAT_BAD_QP_STATE_ERR;

	if (t->to == MLX5_QP_STATE_RST) {
		myna_qp_flush_replies(qp);
		myna_qp_clear(qp);
	} else if (t->to == MLX5_QP_STATE_ERR) {
		myna_qp_flush_replies(qp);
		myna_qp_fail(qp, 0, MYNA_CAUSE_MODIFY, MYNA_NO_EVENT);
	} else {
		set_attributes(qp, ctx, mask);
		enter_state(qp, cmd->opcode, ctx, mask);
		if (t->to != UNCHANGED)
			myna_qp_move(qp, state, t->to);
		if (t->to == MLX5_QP_STATE_SQ_DRAINING)
			myna_retire(qp);
		if (myna_qp_sends(qp) && myna_requester_has_work(qp))
			myna_task_wake(&qp->task);
	}
	return 0;
}

/* The caller holds the command mutex and both of the QP's locks. */
void myna_qp_bind_counters(struct myna_qp *qp, struct myna_counter_set *set)
{
	if (qp->counters != &qp->eng->counters)
		qp->counters->obj.users--;
	if (set != &qp->eng->counters)
		set->obj.users++;
	qp->counters = set;
}

static int bind_counters(struct myna_qp *qp, u32 id)
{
	struct myna_counter_set *set = myna_counters_find(qp->eng, id);

	if (!set)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	myna_qp_lock(qp);
	myna_qp_bind_counters(qp, set);
	myna_qp_unlock(qp);
	return 0;
}

int myna_qp_modify(struct myna_cmd *cmd)
{
	const void *ctx = MLX5_ADDR_OF(myna_qp_cmd, cmd->in, ctx);
	u32 mask = MLX5_GET(myna_qp_cmd, cmd->in, opt_param_mask);
	struct myna_qp *qp = cmd->obj;
	int status;

	if (cmd->opcode == MLX5_CMD_OP_RTS2RTS_QP && cmd->op_mod == MYNA_QP_OPMOD_COUNTERS)
		return bind_counters(qp, MLX5_GET(qpc, ctx, counter_set_id));
	if (qp->dct)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (!attributes_valid(cmd, ctx, mask))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	if (cmd->opcode == MLX5_CMD_OP_RTR2RTS_QP || cmd->opcode == MLX5_CMD_OP_2ERR_QP)
		myna_dbr_recheck(&qp->watch);

	myna_qp_lock(qp);
	status = transition(qp, cmd, ctx, mask);
	myna_qp_unlock(qp);
	return status;
}
