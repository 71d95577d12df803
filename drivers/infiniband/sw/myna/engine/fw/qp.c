// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying QPs, and the part of that which DCTs share. */
#include "fw.h"

#define MIN_SHADOW_WQEBBS	(2 * MLX5_SEND_WQE_MAX_WQEBBS)
#define FIRST_QPN		0x100

struct myna_qp *myna_qp_alloc(struct myna_engine *eng)
{
	struct myna_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);

	if (qp) {
		myna_qp_init(qp, eng);
		qp->owner.eng = eng;
	}
	return qp;
}

/* Release everything but the structure, which a packet may still find in the reset state. */
static void release_parts(struct myna_qp *qp)
{
	myna_obj_put(qp->pd);
	myna_obj_put(qp->xrcd);
	myna_obj_put(qp->send_cq);
	myna_obj_put(qp->recv_cq);
	myna_obj_put(qp->srq);
	kvfree(qp->ring.pages);
	kvfree(qp->sq.shadow);
	kfree(qp->rq.conn.recv.sge);
	kfree(qp->dct);
}

/* Return to the reset state. A reset of the whole adapter sends nothing more. */
void myna_qp_reset(struct myna_qp *qp)
{
	bool orderly = !qp->eng->resetting;

	if (orderly && qp->sq.size && !myna_qp_reliable(qp))
		myna_qp_flush_unreliable(qp);

	myna_qp_lock(qp);
	if (orderly)
		myna_qp_flush_replies(qp);
	myna_qp_clear(qp);
	myna_qp_unlock(qp);
}

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_qp *qp = container_of(obj, struct myna_qp, obj);
	struct myna_uar *uar = qp->watch.uar;

	if (qp->st == MLX5_QP_ST_QP1)
		WRITE_ONCE(eng->gsi_qpn, 0);
	myna_dbr_unwatch(&qp->watch);
	myna_obj_put(uar);
	myna_qp_reset(qp);
	myna_qp_lock(qp);
	myna_qp_bind_counters(qp, &eng->counters);
	myna_qp_unlock(qp);

	myna_qp_stop(qp);
	myna_async_cancel(eng, &qp->events);
	myna_async_cancel(eng, &qp->sq.fault.event);
	myna_async_cancel(eng, &qp->rq.fault.event);
	release_parts(qp);
	kfree_rcu(qp, obj.rcu);
}

static const struct myna_obj_type qp_type = {
	MYNA_QP, FIRST_QPN, MYNA_FIRST_DRIVER_QPN - 1, BIT(MYNA_LOG_MAX_QP), destroy,
};

/* Give a QP in the reset state its number or, if @status is an error, free it. */
int myna_qp_publish(struct myna_qp *qp, struct myna_cmd *cmd, int status)
{
	status = status ?: myna_obj_add(cmd, &qp_type, &qp->obj);
	if (status) {
		release_parts(qp);
		kfree(qp);
		return status;
	}

	qp->owner.qpn = qp->obj.id;
	myna_event_init(&qp->events, qp->obj.id);
	myna_event_init(&qp->sq.fault.event, qp->obj.id);
	myna_event_init(&qp->rq.fault.event, qp->obj.id);
	return 0;
}

static int init_sq(struct myna_qp *qp, const struct myna_cmd *cmd, const void *qpc)
{
	struct myna_sq *sq = &qp->sq;
	u32 slots, bytes;

	qp->send_cq = myna_cmd_get(cmd, MYNA_CQ, MLX5_GET(qpc, qpc, cqn_snd));
	if (!qp->send_cq)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	/* A ring has room for the longest requests, and those in flight are mostly short. */
	sq->size = BIT(MLX5_GET(qpc, qpc, log_sq_size));
	slots = min(sq->size, clamp_t(u32, sq->size / 2, MIN_SHADOW_WQEBBS, MYNA_SHADOW_WQEBBS));
	sq->shadow_mask = slots - 1;

	/* A copy that starts in the last slots runs on past them, rather than wrap. */
	bytes = (slots + min_t(u32, slots, MLX5_SEND_WQE_MAX_WQEBBS) - 1) * MLX5_SEND_WQE_BB;
	sq->shadow = kvzalloc(bytes + slots * sizeof(*sq->wqes), GFP_KERNEL_ACCOUNT);
	if (!sq->shadow)
		return MLX5_CMD_STAT_NO_RES_ERR;

	sq->wqes = (struct myna_swqe *)(sq->shadow + bytes);
	return 0;
}

static int init_own_rq(struct myna_qp *qp, const void *qpc)
{
	struct myna_rq *rq = &qp->rq;

	rq->size = BIT(MLX5_GET(qpc, qpc, log_rq_size));
	rq->log_sge = MLX5_GET(qpc, qpc, log_rq_stride);
	qp->sq.offset = rq->size * MLX5_SEND_WQE_DS << rq->log_sge;
	if (rq->log_sge > MYNA_LOG_MAX_RECV_SGE || qp->sq.offset < MLX5_SEND_WQE_BB)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	return 0;
}

static int init_shared_rq(struct myna_qp *qp, const struct myna_cmd *cmd, const void *qpc)
{
	qp->srq = myna_cmd_get(cmd, MYNA_SRQ, MLX5_GET(qpc, qpc, srqn_rmpn_xrqn));
	if (!qp->srq || qp->srq->xrcd)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	qp->rq.log_sge = qp->srq->log_sge;
	return 0;
}

/* Drivers name placeholder objects where a QP has no use for one. Those are ignored. */
static int init_rq(struct myna_qp *qp, const struct myna_cmd *cmd, const void *qpc)
{
	u32 type = MLX5_GET(qpc, qpc, rq_type);
	struct myna_rq *rq = &qp->rq;
	int status;

	if (type != MLX5_NON_ZERO_RQ && type != MLX5_SRQ_RQ && type != MLX5_ZERO_LEN_RQ)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	/* An initiator of XRC or DC receives nothing. */
	if ((qp->transport == MYNA_XRC && qp->sq.size) || qp->transport == MYNA_DC)
		return type == MLX5_NON_ZERO_RQ ? MLX5_CMD_STAT_BAD_PARAM_ERR : 0;
	if (qp->transport != MYNA_XRC && type == MLX5_ZERO_LEN_RQ)
		return 0;

	if (qp->transport == MYNA_XRC) {
		qp->xrcd = myna_cmd_get(cmd, MYNA_XRCD, MLX5_GET(qpc, qpc, xrcd));
		status = qp->xrcd ? 0 : MLX5_CMD_STAT_BAD_RES_ERR;
		rq->log_sge = MYNA_LOG_MAX_RECV_SGE;
	} else {
		qp->recv_cq = myna_cmd_get(cmd, MYNA_CQ, MLX5_GET(qpc, qpc, cqn_rcv));
		if (!qp->recv_cq)
			return MLX5_CMD_STAT_BAD_RES_ERR;
		status = type == MLX5_SRQ_RQ ? init_shared_rq(qp, cmd, qpc) : init_own_rq(qp, qpc);
	}
	if (status)
		return status;

	rq->conn.recv.sge = kmalloc(MLX5_SEND_WQE_DS << rq->log_sge, GFP_KERNEL_ACCOUNT);
	return rq->conn.recv.sge ? 0 : MLX5_CMD_STAT_NO_RES_ERR;
}

static int transport_of(u8 st)
{
	switch (st) {
	case MLX5_QP_ST_RC:
	case MLX5_QP_ST_REG_UMR:
		return MYNA_RC;
	case MLX5_QP_ST_UC:
		return MYNA_UC;
	case MLX5_QP_ST_UD:
	case MLX5_QP_ST_QP1:
		return MYNA_UD;
	case MLX5_QP_ST_XRC:
		return MYNA_XRC;
	case MLX5_QP_ST_DCI:
		return MYNA_DC;
	default:
		return -EINVAL;
	}
}

/* Whether the command asks for a feature that the adapter does not advertise */
static bool asks_for_more(const void *in, const void *qpc)
{
	return MLX5_GET(create_qp_in, in, input_qpn) || MLX5_GET(create_qp_in, in, ece) ||
	       MLX5_GET(qpc, qpc, pm_state) != MLX5_QPC_PM_STATE_MIGRATED ||
	       MLX5_GET(qpc, qpc, offload_type) || MLX5_GET(qpc, qpc, wq_signature) ||
	       MLX5_GET(qpc, qpc, block_lb_mc) || MLX5_GET(qpc, qpc, drain_sigerr) ||
	       MLX5_GET(qpc, qpc, ts_format) > MLX5_TIMESTAMP_FORMAT_DEFAULT ||
	       MLX5_GET(qpc, qpc, ulp_stateless_offload_mode) || MLX5_GET(qpc, qpc, deth_sqpn) ||
	       MLX5_GET(qpc, qpc, cd_master) || MLX5_GET(qpc, qpc, cd_slave_send) ||
	       MLX5_GET(qpc, qpc, cd_slave_receive);
}

/* Targets are served side by side whatever the streams, so their number only has to be valid. */
static int init_streams(struct myna_qp *qp, const void *qpc)
{
	u32 log_failed = MLX5_GET(qpc, qpc, log_num_dci_errored_streams);
	u32 log_streams = MLX5_GET(qpc, qpc, log_num_dci_stream_channels);

	if (log_streams > MYNA_LOG_MAX_STREAMS || log_failed > MYNA_LOG_MAX_FAILED_STREAMS ||
	    ((log_streams || log_failed) && qp->st != MLX5_QP_ST_DCI))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	qp->sq.log_streams = log_streams;
	qp->sq.streams_may_fail = BIT(log_failed) - 1;
	return 0;
}

/* One buffer holds the receive queue, and then the send queue. An XRC target has neither. */
static int load_ring(struct myna_qp *qp, struct myna_cmd *cmd, const void *qpc)
{
	struct myna_ring_layout layout = {
		.list = MLX5_BYTE_OFF(create_qp_in, pas),
		.log_page_size = MLX5_GET(qpc, qpc, log_page_size),
		.page_offset = MLX5_GET(qpc, qpc, page_offset),
		.stride = max_t(u32, qp->rq.size ? MLX5_SEND_WQE_DS << qp->rq.log_sge : 0,
				MLX5_SEND_WQE_BB),
		.bytes = qp->sq.offset + qp->sq.size * MLX5_SEND_WQE_BB,
		.umem.valid = MLX5_GET(create_qp_in, cmd->in, wq_umem_valid),
		.umem.id = MLX5_GET(myna_create_qp_in, cmd->in, wq_umem_id),
		.umem.offset = MLX5_GET64(myna_create_qp_in, cmd->in, wq_umem_offset),
	};
	struct myna_umem_place record = {
		.valid = MLX5_GET(qpc, qpc, dbr_umem_valid),
		.id = MLX5_GET(myna_create_qp_in, cmd->in, dbr_umem_id),
		.offset = MLX5_GET64(qpc, qpc, dbr_addr),
	};

	if (!layout.bytes)
		return 0;
	return myna_record_locate(&qp->dbr, cmd, &record, 2 * sizeof(__be32)) ?:
	       myna_ring_load(&qp->ring, cmd, &layout);
}

static int init_qp(struct myna_qp *qp, struct myna_cmd *cmd, const void *qpc)
{
	int transport = transport_of(MLX5_GET(qpc, qpc, st));
	struct myna_owner *owner = &qp->owner;

	qp->st = MLX5_GET(qpc, qpc, st);
	qp->transport = transport;
	qp->user_index = MLX5_GET(qpc, qpc, user_index);
	owner->privileged = MLX5_GET(qpc, qpc, rlky);
	owner->any_pd = qp->st == MLX5_QP_ST_REG_UMR;
	if (transport < 0 || asks_for_more(cmd->in, qpc) || (owner->any_pd && !owner->privileged))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	/* A privileged queue reaches all memory, and QP 1 takes every connection request. */
	if (cmd->uid && (owner->privileged || qp->st == MLX5_QP_ST_QP1))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (qp->st == MLX5_QP_ST_QP1) {
		/* Of two creates at once, the second must see the first one's QP. */
		myna_cmd_lock(cmd, 0, MYNA_QP1);
		if (READ_ONCE(qp->eng->gsi_qpn))
			return MLX5_CMD_STAT_RES_BUSY;
	}

	/* A REG_UMR QP gets its PD only with RST2INIT. */
	if (!owner->any_pd) {
		owner->pd = MLX5_GET(qpc, qpc, pd);
		qp->pd = myna_cmd_get(cmd, MYNA_PD, owner->pd);
		if (!qp->pd)
			return MLX5_CMD_STAT_BAD_RES_ERR;
	}
	return (MLX5_GET(qpc, qpc, no_sq) ? 0 : init_sq(qp, cmd, qpc)) ?: init_rq(qp, cmd, qpc) ?:
	       init_streams(qp, qpc) ?: load_ring(qp, cmd, qpc);
}

int myna_qp_create(struct myna_cmd *cmd)
{
	const void *qpc = MLX5_ADDR_OF(create_qp_in, cmd->in, qpc);
	struct myna_engine *eng = cmd->eng;
	struct myna_uar *uar = NULL;
	struct myna_qp *qp;
	int status;

	if (!MLX5_GET(qpc, qpc, no_sq)) {
		uar = myna_cmd_get(cmd, MYNA_UAR, MLX5_GET(qpc, qpc, uar_page));
		if (!uar)
			return MLX5_CMD_STAT_BAD_RES_ERR;
	}

	qp = myna_qp_alloc(eng);
	status = qp ? myna_qp_publish(qp, cmd, init_qp(qp, cmd, qpc)) : MLX5_CMD_STAT_NO_RES_ERR;
	if (status) {
		myna_obj_put(uar);
		return status;
	}

	if (qp->st == MLX5_QP_ST_QP1)
		WRITE_ONCE(eng->gsi_qpn, qp->obj.id);
	if (uar && myna_dbr_watch(&qp->watch, uar, qp->dbr + MLX5_SND_DBR * sizeof(__be32)))
		return myna_obj_take_back(cmd, MYNA_QP);
	return 0;
}

int myna_qp_destroy(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;

	return qp->dct ? MLX5_CMD_STAT_BAD_RES_ERR : myna_obj_destroy(cmd->eng, MYNA_QP, &qp->obj);
}

int myna_qp_resume(struct myna_cmd *cmd)
{
	bool requester = MLX5_GET(myna_resume_in, cmd->in, page_fault_type) & MYNA_FAULT_REQUESTER;
	struct myna_qp *qp = cmd->obj;
	bool waited;

	myna_qp_lock(qp);
	waited = myna_fault_resume(qp, requester ? &qp->sq.fault : &qp->rq.fault,
				   MLX5_GET(myna_resume_in, cmd->in, error));
	myna_qp_unlock(qp);
	return waited ? 0 : MLX5_CMD_STAT_BAD_RES_STATE_ERR;
}
