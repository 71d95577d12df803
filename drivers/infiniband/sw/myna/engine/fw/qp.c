// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying QPs and DCTs. */
#include "fw.h"

#define MIN_SHADOW_WQEBBS	(2 * MLX5_SEND_WQE_MAX_WQEBBS)

static struct myna_qp *alloc_qp(struct myna_cmd *cmd)
{
	struct myna_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);

	if (!qp)
		return NULL;

	myna_qp_init(qp, cmd->eng);
	qp->obj.id = MLX5_GET(myna_obj_in, cmd->in, id);
	myna_event_init(&qp->events, qp->obj.id);
	qp->owner = (struct myna_owner){ .eng = cmd->eng, .qpn = qp->obj.id };
	return qp;
}

/* Let go of all but the structure, which a packet may still find in the reset state. */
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

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_qp *qp = container_of(obj, struct myna_qp, obj);
	/* A reset has taken the command ring away, and sends nothing. */
	bool orderly = eng->command_ring;

	if (qp->sq.size && !myna_qp_reliable(qp) && orderly)
		myna_qp_flush_on_destroy(qp);

	myna_obj_put(qp->watch.uar);
	myna_dbr_unwatch(&qp->watch);
	myna_qp_lock(qp);
	if (orderly)
		myna_qp_flush_replies(qp);
	myna_qp_clear(qp);
	myna_qp_bind_counters(qp, &eng->counters);
	myna_qp_unlock(qp);

	myna_qp_stop(qp);
	myna_async_cancel(eng, &qp->events);
	release_parts(qp);
	kfree_rcu(qp, obj.rcu);
}

static const struct myna_obj_type qp_type = {
	MYNA_QP, MYNA_QP1, MYNA_24BIT - 1, BIT(MYNA_LOG_MAX_QP), destroy,
};

static int publish(struct myna_qp *qp, struct myna_cmd *cmd, int status)
{
	status = status ?: myna_obj_add(cmd, &qp_type, &qp->obj);
	if (status) {
		release_parts(qp);
		kfree(qp);
	}
	return status;
}

static int init_sq(struct myna_qp *qp, const void *qpc)
{
	struct myna_sq *sq = &qp->sq;
	u32 slots, bytes;

	qp->send_cq = myna_obj_get(qp->eng, MYNA_CQ, MLX5_GET(qpc, qpc, cqn_snd));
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

static int init_rq(struct myna_qp *qp, const void *qpc)
{
	struct myna_rq *rq = &qp->rq;

	if (qp->transport == MYNA_XRC) {
		qp->xrcd = myna_obj_get(qp->eng, MYNA_XRCD, MLX5_GET(qpc, qpc, xrcd));
		if (!qp->xrcd)
			return qp->sq.size ? 0 : MLX5_CMD_STAT_BAD_RES_ERR;
		rq->log_sge = MYNA_LOG_MAX_RECV_SGE;
	} else if (MLX5_GET(qpc, qpc, rq_type) != MLX5_ZERO_LEN_RQ && qp->transport != MYNA_DC) {
		qp->recv_cq = myna_obj_get(qp->eng, MYNA_CQ, MLX5_GET(qpc, qpc, cqn_rcv));
		if (!qp->recv_cq)
			return MLX5_CMD_STAT_BAD_RES_ERR;
	} else {
		return 0;
	}

	if (qp->recv_cq && MLX5_GET(qpc, qpc, rq_type) == MLX5_SRQ_RQ) {
		qp->srq = myna_obj_get(qp->eng, MYNA_SRQ, MLX5_GET(qpc, qpc, srqn_rmpn_xrqn));
		if (!qp->srq || qp->srq->xrcd)
			return MLX5_CMD_STAT_BAD_RES_ERR;
		rq->log_sge = qp->srq->log_sge;
	} else if (qp->recv_cq) {
		rq->size = BIT(MLX5_GET(qpc, qpc, log_rq_size));
		rq->log_sge = MLX5_GET(qpc, qpc, log_rq_stride);
		qp->sq.offset = rq->size * MLX5_SEND_WQE_DS << rq->log_sge;
		if (rq->log_sge > MYNA_LOG_MAX_RECV_SGE || qp->sq.offset < MLX5_SEND_WQE_BB)
			return MLX5_CMD_STAT_BAD_PARAM_ERR;
	}

	rq->conn.recv.sge = kmalloc(MLX5_SEND_WQE_DS << rq->log_sge, GFP_KERNEL_ACCOUNT);
	return rq->conn.recv.sge ? 0 : MLX5_CMD_STAT_NO_RES_ERR;
}

static int transport_of(u8 st)
{
	switch (st) {
	case MLX5_QP_ST_RC:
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

/* The ring may start in mid-page, as long as no receive WQE then straddles two. */
static int load_ring(struct myna_qp *qp, struct myna_cmd *cmd, const void *qpc, u32 bytes)
{
	u32 log_page_size = MLX5_GET(qpc, qpc, log_page_size);
	u64 part = BIT_ULL(MLX5_ADAPTER_PAGE_SHIFT + log_page_size - MYNA_LOG_PAGE_PARTS);

	qp->ring.start = MLX5_GET(qpc, qpc, page_offset) * part;
	if (qp->rq.size && !IS_ALIGNED(qp->ring.start, MLX5_SEND_WQE_DS << qp->rq.log_sge))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	return myna_ring_load(&qp->ring, cmd, MLX5_BYTE_OFF(myna_qp_cmd, pas), log_page_size,
			      bytes);
}

/* An XRC target has no PD, no queue and no doorbell record. */
static int init_qp(struct myna_qp *qp, struct myna_cmd *cmd, const void *qpc)
{
	u64 dbr = MLX5_GET64(qpc, qpc, dbr_addr);
	int transport, status;
	u32 bytes;
	bool gsi;

	qp->st = MLX5_GET(qpc, qpc, st);
	transport = transport_of(qp->st);
	gsi = qp->st == MLX5_QP_ST_QP1;
	if (transport < 0 || (gsi ? qp->obj.id != MYNA_QP1 : qp->obj.id == MYNA_QP1) ||
	    !IS_ALIGNED(dbr, 8) || !myna_uar_usable(qp->eng, MLX5_GET(qpc, qpc, uar_page)))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	qp->transport = transport;
	qp->user_index = MLX5_GET(qpc, qpc, user_index);
	qp->owner.privileged = MLX5_GET(qpc, qpc, rlky);
	qp->owner.pd = MLX5_GET(qpc, qpc, pd);
	qp->pd = myna_obj_get(qp->eng, MYNA_PD, qp->owner.pd);
	status = (MLX5_GET(qpc, qpc, no_sq) ? 0 : init_sq(qp, qpc)) ?: init_rq(qp, qpc);
	if (status)
		return status;
	if (!qp->pd && (qp->sq.size || !qp->xrcd))
		return MLX5_CMD_STAT_BAD_RES_ERR;

	bytes = qp->sq.offset + qp->sq.size * MLX5_SEND_WQE_BB;
	if (!bytes)
		return 0;

	qp->dbr = myna_dma_ptr(dbr, 2 * sizeof(*qp->dbr));
	return load_ring(qp, cmd, qpc, bytes);
}

int myna_qp_create(struct myna_cmd *cmd)
{
	const void *qpc = MLX5_ADDR_OF(myna_qp_cmd, cmd->in, ctx);
	struct myna_qp *qp = alloc_qp(cmd);
	int status;

	if (!qp)
		return MLX5_CMD_STAT_NO_RES_ERR;

	status = publish(qp, cmd, init_qp(qp, cmd, qpc));
	if (!status && qp->sq.size)
		myna_dbr_watch(&qp->watch,
				 myna_obj_get(qp->eng, MYNA_UAR, MLX5_GET(qpc, qpc, uar_page)),
				 &qp->dbr[MLX5_SND_DBR]);
	return status;
}

static int init_dct(struct myna_qp *qp, const void *dctc)
{
	u32 mtu = MLX5_GET(dctc, dctc, mtu);
	struct myna_dct *dct;

	if (mtu < MLX5_DCTC_MTU_256_BYTES || mtu > MLX5_DCTC_MTU_4K_BYTES || qp->obj.id == MYNA_QP1)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	qp->owner.pd = MLX5_GET(dctc, dctc, pd);
	qp->pd = myna_obj_get(qp->eng, MYNA_PD, qp->owner.pd);
	qp->recv_cq = myna_obj_get(qp->eng, MYNA_CQ, MLX5_GET(dctc, dctc, cqn));
	qp->srq = myna_obj_get(qp->eng, MYNA_SRQ, MLX5_GET(dctc, dctc, srqn_xrqn));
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
	qp->state = MLX5_QP_STATE_RTR;
	qp->rq.log_sge = qp->srq->log_sge;
	qp->user_index = MLX5_GET(dctc, dctc, user_index);
	qp->log_mtu = MYNA_MTU_LOG_BASE + mtu;
	qp->min_rnr = MLX5_GET(dctc, dctc, min_rnr_nak);
	qp->max_dest_rd_atomic = MYNA_MAX_RD_ATOMIC;
	qp->access = (MLX5_GET(dctc, dctc, rre) ? MLX5_PERM_REMOTE_READ : 0) |
		     (MLX5_GET(dctc, dctc, rwe) ? MLX5_PERM_REMOTE_WRITE : 0) |
		     (MLX5_GET(dctc, dctc, rae) ? MLX5_PERM_ATOMIC : 0);
	qp->path.gid_index = MLX5_GET(dctc, dctc, my_addr_index);
	qp->path.tclass = MLX5_GET(dctc, dctc, tclass);
	qp->path.flow_label = MLX5_GET(dctc, dctc, flow_label);
	qp->path.hop_limit = MLX5_GET(dctc, dctc, hop_limit);
	return 0;
}

int myna_dct_create(struct myna_cmd *cmd)
{
	struct myna_qp *qp = alloc_qp(cmd);

	if (!qp)
		return MLX5_CMD_STAT_NO_RES_ERR;

	return publish(qp, cmd, init_dct(qp, MLX5_ADDR_OF(myna_qp_cmd, cmd->in, ctx)));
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
