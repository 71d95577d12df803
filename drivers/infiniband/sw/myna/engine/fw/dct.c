// SPDX-License-Identifier: GPL-2.0
/* Creating, draining and destroying DC targets. A DCT has no transitions: it is born ready. */
#include "fw.h"

static int init_dct(struct myna_qp *qp, const struct myna_cmd *cmd, const void *dctc)
{
	u8 rights = MYNA_GET_RIGHTS(dctc, dctc);
	u32 mtu = MLX5_GET(dctc, dctc, mtu);
	struct myna_dct *dct;

	if (!myna_mtu_valid(mtu) || MLX5_GET(dctc, dctc, port) != 1 ||
	    MLX5_GET(dctc, dctc, pkey_index) || MLX5_GET(dctc, dctc, rlky) ||
	    !myna_atomic_mode_valid(rights, MLX5_GET(dctc, dctc, atomic_mode)))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	qp->owner.pd = MLX5_GET(dctc, dctc, pd);
	qp->pd = myna_cmd_get(cmd, MYNA_PD, qp->owner.pd);
	qp->recv_cq = myna_cmd_get(cmd, MYNA_CQ, MLX5_GET(dctc, dctc, cqn));
	qp->srq = myna_cmd_get(cmd, MYNA_SRQ, MLX5_GET(dctc, dctc, srqn_xrqn));
	if (!qp->pd || !qp->recv_cq || !qp->srq || qp->srq->xrcd)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	dct = kzalloc(sizeof(*dct), GFP_KERNEL_ACCOUNT);
	if (!dct)
		return MLX5_CMD_STAT_NO_RES_ERR;

	INIT_LIST_HEAD(&dct->sessions);
	INIT_LIST_HEAD(&dct->pending);
	dct->key = MLX5_GET64(dctc, dctc, dc_access_key);
	dct->hash_seed = get_random_u32();

	qp->dct = dct;
	qp->st = MLX5_QP_ST_DCT;
	qp->transport = MYNA_DC;
	qp->rq.log_sge = qp->srq->log_sge;
	qp->user_index = MLX5_GET(dctc, dctc, user_index);
	qp->log_mtu = MYNA_MTU_LOG_BASE + mtu;
	qp->min_rnr = MLX5_GET(dctc, dctc, min_rnr_nak);
	qp->max_dest_rd_atomic = MYNA_MAX_RD_ATOMIC;
	qp->access = rights;
	qp->path.gid_index = MLX5_GET(dctc, dctc, my_addr_index);
	qp->path.tclass = MYNA_GET_TCLASS(dctc, dctc);
	qp->path.flow_label = MLX5_GET(dctc, dctc, flow_label);
	qp->path.hop_limit = MLX5_GET(dctc, dctc, hop_limit);
	qp->sl = MLX5_GET(dctc, dctc, eth_prio);
	qp->path.sl = qp->sl;
	return 0;
}

/* With a @dctn of 0, the adapter chooses the number. */
static int create(struct myna_cmd *cmd, const void *create_in, u32 dctn)
{
	const void *dctc = MLX5_ADDR_OF(create_dct_in, create_in, dct_context_entry);
	struct myna_counter_set *counters;
	struct myna_qp *qp;
	int status;

	counters = myna_counters_find(cmd, MLX5_GET(dctc, dctc, counter_set_id));
	if (!counters)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	qp = myna_qp_alloc(cmd->eng);
	if (!qp)
		return MLX5_CMD_STAT_NO_RES_ERR;

	qp->obj.id = dctn;
	status = myna_qp_publish(qp, cmd, init_dct(qp, cmd, dctc));
	if (status)
		return status;

	myna_qp_lock(qp);
	myna_qp_bind_counters(qp, counters);
	myna_qp_move(qp, MLX5_QP_STATE_RST, MLX5_QP_STATE_RTR);
	myna_qp_unlock(qp);
	return 0;
}

int myna_dct_create(struct myna_cmd *cmd)
{
	return create(cmd, cmd->in, 0);
}

int myna_dct_create_vendor(struct myna_cmd *cmd)
{
	u32 dctn = MLX5_GET(myna_obj_in, cmd->in, id);

	/* The highest number stands for multicast. */
	if (dctn < MYNA_FIRST_DRIVER_QPN || dctn == MYNA_24BIT)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	return create(cmd, MLX5_ADDR_OF(myna_create_dct_in, cmd->in, base), dctn);
}

/* Requests run under the lock that this takes, so none touches memory afterwards. */
int myna_dct_drain(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;

	if (!qp->dct)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	myna_qp_lock(qp);
	myna_qp_flush_replies(qp);
	myna_qp_fail(qp, 0, MYNA_CAUSE_MODIFY, MYNA_NO_EVENT);
	myna_dct_empty(qp);
	myna_async_event(qp->eng, &qp->events, MLX5_EVENT_TYPE_DCT_DRAINED);
	myna_qp_unlock(qp);
	return 0;
}

int myna_dct_destroy(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;

	if (!qp->dct)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (myna_qp_receives(qp))
		return MLX5_CMD_STAT_BAD_RES_STATE_ERR;
	return myna_obj_destroy(cmd->eng, MYNA_QP, &qp->obj);
}
