// SPDX-License-Identifier: GPL-2.0
/* Commands on shared receive queues. */
#include "fw.h"

static void put_users(struct myna_srq *srq)
{
	myna_obj_put(srq->pd);
	myna_obj_put(srq->xrcd);
	myna_obj_put(srq->cq);
	kvfree(srq->ring.pages);
}

static int init_srq(struct myna_srq *srq, struct myna_cmd *cmd, const void *ctx)
{
	u64 dbr = MLX5_GET64(srqc, ctx, dbr_addr);
	u32 xrcd = MLX5_GET(srqc, ctx, xrcd);

	srq->log_size = MLX5_GET(srqc, ctx, log_srq_size);
	srq->log_sge = MLX5_GET(srqc, ctx, log_rq_stride);
	if (!srq->log_sge || srq->log_sge > MYNA_LOG_MAX_RECV_SGE || !IS_ALIGNED(dbr, 4))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	srq->dbr = myna_dma_ptr(dbr, sizeof(*srq->dbr));
	srq->user_index = MLX5_GET(myna_srqc, ctx, user_index);
	srq->pd = myna_obj_get(cmd->eng, MYNA_PD, MLX5_GET(srqc, ctx, pd));
	if (xrcd) {
		srq->xrcd = myna_obj_get(cmd->eng, MYNA_XRCD, xrcd);
		srq->cq = myna_obj_get(cmd->eng, MYNA_CQ, MLX5_GET(srqc, ctx, cqn));
	}
	if (!srq->pd || (xrcd && (!srq->xrcd || !srq->cq)))
		return MLX5_CMD_STAT_BAD_RES_ERR;

	return myna_ring_load(&srq->ring, cmd, MLX5_BYTE_OFF(myna_srq_cmd, pas),
			      MLX5_GET(srqc, ctx, log_page_size),
			      MLX5_SEND_WQE_DS << (srq->log_size + srq->log_sge));
}

/* XRC packets find an SRQ by number, so some may still hold it. */
static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_srq *srq = container_of(obj, struct myna_srq, obj);

	spin_lock_bh(&srq->lock);
	srq->dead = true;
	spin_unlock_bh(&srq->lock);

	myna_async_cancel(eng, &srq->events);
	put_users(srq);
	kfree_rcu(srq, obj.rcu);
}

static const struct myna_obj_type srq_type = {
	MYNA_SRQ, 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_SRQ), destroy,
};

int myna_srq_create(struct myna_cmd *cmd)
{
	struct myna_srq *srq = kzalloc(sizeof(*srq), GFP_KERNEL_ACCOUNT);
	int status;

	if (!srq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	spin_lock_init(&srq->lock);
	srq->eng = cmd->eng;
	status = init_srq(srq, cmd, MLX5_ADDR_OF(myna_srq_cmd, cmd->in, ctx)) ?:
		 myna_obj_add(cmd, &srq_type, &srq->obj);
	if (status) {
		put_users(srq);
		kfree(srq);
		return status;
	}

	/* It raises none before it is armed. */
	myna_event_init(&srq->events, srq->obj.id);
	return 0;
}

int myna_srq_arm(struct myna_cmd *cmd)
{
	u32 limit = MLX5_GET(arm_rq_in, cmd->in, lwm);
	struct myna_srq *srq = cmd->obj;

	if (limit >= BIT(srq->log_size))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	spin_lock_bh(&srq->lock);
	srq->limit = limit;
	spin_unlock_bh(&srq->lock);
	return 0;
}

int myna_srq_query(struct myna_cmd *cmd)
{
	void *ctx = MLX5_ADDR_OF(myna_srq_cmd, cmd->out, ctx);
	struct myna_srq *srq = cmd->obj;
	u16 posted;

	MLX5_SET(myna_srqc, ctx, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_srqc, ctx, srqn, srq->obj.id);
	MLX5_SET(myna_srqc, ctx, user_index, srq->user_index);
	MLX5_SET(srqc, ctx, log_srq_size, srq->log_size);
	MLX5_SET(srqc, ctx, log_rq_stride, srq->log_sge);
	MLX5_SET(srqc, ctx, log_page_size, srq->ring.page_shift - MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET(srqc, ctx, pd, srq->pd->id);
	MLX5_SET(srqc, ctx, xrcd, srq->xrcd ? srq->xrcd->id : 0);
	MLX5_SET(srqc, ctx, cqn, srq->cq ? srq->cq->obj.id : 0);

	spin_lock_bh(&srq->lock);
	posted = myna_srq_producer(srq);
	MLX5_SET(srqc, ctx, lwm, srq->limit);
	MLX5_SET(srqc, ctx, wqe_cnt, posted - srq->consumer);
	MLX5_SET(myna_srqc, ctx, producer_counter, posted);
	MLX5_SET(myna_srqc, ctx, consumer_counter, srq->consumer);
	MLX5_SET(myna_srqc, ctx, next_wqe_index, srq->head);
	spin_unlock_bh(&srq->lock);
	return 0;
}
