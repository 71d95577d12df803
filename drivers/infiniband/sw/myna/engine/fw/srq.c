// SPDX-License-Identifier: GPL-2.0
/*
 * Commands on shared receive queues. A ConnectX calls a plain one an RMP, and has other
 * commands for an XRC SRQ. Drivers keep both in one table, so they share one number space.
 */
#include "fw.h"

static void release(struct myna_srq *srq)
{
	myna_obj_put(srq->pd);
	myna_obj_put(srq->xrcd);
	myna_obj_put(srq->cq);
	kvfree(srq->ring.pages);
}

/* XRC packets find an SRQ by number, so some may still hold it. */
static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_srq *srq = container_of(obj, struct myna_srq, obj);

	spin_lock_bh(&srq->lock);
	srq->dead = true;
	spin_unlock_bh(&srq->lock);

	myna_async_cancel(eng, &srq->events);
	release(srq);
	kfree_rcu(srq, obj.rcu);
}

static const struct myna_obj_type srq_type = {
	MYNA_SRQ, 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_SRQ), destroy,
};

static int load_ring(struct myna_srq *srq, struct myna_cmd *cmd, struct myna_ring_layout *layout,
		     const struct myna_umem_place *record)
{
	if (srq->log_size > MYNA_LOG_MAX_WQ_SIZE || srq->limit >= BIT(srq->log_size) ||
	    !srq->log_sge || srq->log_sge > MYNA_LOG_MAX_RECV_SGE)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	layout->stride = MLX5_SEND_WQE_DS << srq->log_sge;
	layout->bytes = layout->stride << srq->log_size;
	return myna_record_locate(&srq->dbr, cmd, record, sizeof(__be32)) ?:
	       myna_ring_load(&srq->ring, cmd, layout);
}

static int init_rmp(struct myna_srq *srq, struct myna_cmd *cmd)
{
	const void *rmpc = MLX5_ADDR_OF(create_rmp_in, cmd->in, ctx);
	const void *wq = MLX5_ADDR_OF(rmpc, rmpc, wq);
	struct myna_ring_layout layout = {
		.list = MLX5_ST_SZ_BYTES(create_rmp_in),
		.log_page_size = MLX5_GET(wq, wq, log_wq_pg_sz),
		.page_offset = MLX5_GET(wq, wq, page_offset),
		.umem.valid = MLX5_GET(wq, wq, wq_umem_valid),
		.umem.id = MLX5_GET(myna_wq, wq, wq_umem_id),
		.umem.offset = MLX5_GET64(myna_wq, wq, wq_umem_offset),
	};
	struct myna_umem_place record = {
		.valid = MLX5_GET(wq, wq, dbr_umem_valid),
		.id = MLX5_GET(myna_wq, wq, dbr_umem_id),
		.offset = MLX5_GET64(wq, wq, dbr_addr),
	};

	if (MLX5_GET(rmpc, rmpc, state) != MLX5_RMPC_STATE_RDY ||
	    MLX5_GET(wq, wq, wq_type) > MLX5_WQ_TYPE_CYCLIC ||
	    MLX5_GET(rmpc, rmpc, basic_cyclic_rcv_wqe) || MLX5_GET(wq, wq, wq_signature))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	srq->log_size = MLX5_GET(wq, wq, log_wq_sz);
	srq->log_sge = MLX5_GET(wq, wq, log_wq_stride) - ilog2(MLX5_SEND_WQE_DS);
	srq->limit = MLX5_GET(wq, wq, lwm);
	srq->cyclic = MLX5_GET(wq, wq, wq_type) == MLX5_WQ_TYPE_CYCLIC;
	srq->pd = myna_cmd_get(cmd, MYNA_PD, MLX5_GET(wq, wq, pd));
	return srq->pd ? load_ring(srq, cmd, &layout, &record) : MLX5_CMD_STAT_BAD_RES_ERR;
}

static int init_xrc(struct myna_srq *srq, struct myna_cmd *cmd)
{
	const void *ctx = MLX5_ADDR_OF(create_xrc_srq_in, cmd->in, xrc_srq_context_entry);
	struct myna_ring_layout layout = {
		.list = MLX5_BYTE_OFF(create_xrc_srq_in, pas),
		.log_page_size = MLX5_GET(xrc_srqc, ctx, log_page_size),
		.page_offset = MLX5_GET(xrc_srqc, ctx, page_offset),
	};
	struct myna_umem_place record = {
		.offset = (u64)MLX5_GET(xrc_srqc, ctx, db_record_addr_h) << 32 |
			  MLX5_GET(xrc_srqc, ctx, db_record_addr_l) << 2,
	};

	if (MLX5_GET(xrc_srqc, ctx, wq_signature) || MLX5_GET(xrc_srqc, ctx, cont_srq) ||
	    MLX5_GET(xrc_srqc, ctx, basic_cyclic_rcv_wqe) ||
	    MLX5_GET(xrc_srqc, ctx, dbr_umem_valid) ||
	    MLX5_GET(create_xrc_srq_in, cmd->in, xrc_srq_umem_valid))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	srq->log_size = MLX5_GET(xrc_srqc, ctx, log_xrc_srq_size);
	srq->log_sge = MLX5_GET(xrc_srqc, ctx, log_rq_stride);
	srq->limit = MLX5_GET(xrc_srqc, ctx, lwm);
	srq->user_index = MLX5_GET(xrc_srqc, ctx, user_index);
	srq->pd = myna_cmd_get(cmd, MYNA_PD, MLX5_GET(xrc_srqc, ctx, pd));
	srq->xrcd = myna_cmd_get(cmd, MYNA_XRCD, MLX5_GET(xrc_srqc, ctx, xrcd));
	srq->cq = myna_cmd_get(cmd, MYNA_CQ, MLX5_GET(xrc_srqc, ctx, cqn));
	if (!srq->pd || !srq->xrcd || !srq->cq)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	return load_ring(srq, cmd, &layout, &record);
}

static int create(struct myna_cmd *cmd, int (*init)(struct myna_srq *srq, struct myna_cmd *cmd))
{
	struct myna_srq *srq = kzalloc(sizeof(*srq), GFP_KERNEL_ACCOUNT);
	int status;

	if (!srq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	spin_lock_init(&srq->lock);
	srq->eng = cmd->eng;
	/* An XRC packet can find the SRQ as soon as it has a number, which its events need. */
	srq->dead = true;
	status = init(srq, cmd) ?: myna_obj_add(cmd, &srq_type, &srq->obj);
	if (status) {
		release(srq);
		kfree(srq);
		return status;
	}

	spin_lock_bh(&srq->lock);
	myna_event_init(&srq->events, srq->obj.id);
	srq->dead = false;
	spin_unlock_bh(&srq->lock);
	return 0;
}

int myna_rmp_create(struct myna_cmd *cmd)
{
	return create(cmd, init_rmp);
}

int myna_xrc_srq_create(struct myna_cmd *cmd)
{
	return create(cmd, init_xrc);
}

int myna_srq_destroy(struct myna_cmd *cmd)
{
	struct myna_srq *srq = cmd->obj;

	if (cmd->opcode != (srq->xrcd ? MLX5_CMD_OP_DESTROY_XRC_SRQ : MLX5_CMD_OP_DESTROY_RMP))
		return MLX5_CMD_STAT_BAD_RES_ERR;
	return myna_obj_destroy(cmd->eng, MYNA_SRQ, &srq->obj);
}

static int arm(struct myna_srq *srq, u32 limit)
{
	if (limit >= BIT(srq->log_size))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	spin_lock_bh(&srq->lock);
	srq->limit = limit;
	spin_unlock_bh(&srq->lock);
	return 0;
}

int myna_rmp_modify(struct myna_cmd *cmd)
{
	struct myna_srq *srq = cmd->obj;

	if (srq->xrcd)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (MLX5_GET(modify_rmp_in, cmd->in, rmp_state) != MLX5_RMPC_STATE_RDY ||
	    MLX5_GET(modify_rmp_in, cmd->in, ctx.state) != MLX5_RMPC_STATE_RDY ||
	    !MLX5_GET(modify_rmp_in, cmd->in, bitmask.lwm))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	return arm(srq, MLX5_GET(modify_rmp_in, cmd->in, ctx.wq.lwm));
}

int myna_xrc_srq_arm(struct myna_cmd *cmd)
{
	struct myna_srq *srq = cmd->obj;

	if (!srq->xrcd)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (cmd->op_mod != MLX5_ARM_XRC_SRQ_IN_OP_MOD_XRC_SRQ)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	return arm(srq, MLX5_GET(arm_xrc_srq_in, cmd->in, lwm));
}

int myna_rmp_query(struct myna_cmd *cmd)
{
	void *rmpc = MLX5_ADDR_OF(query_rmp_out, cmd->out, rmp_context);
	void *wq = MLX5_ADDR_OF(rmpc, rmpc, wq);
	struct myna_srq *srq = cmd->obj;

	if (srq->xrcd)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	MLX5_SET(wq, wq, wq_type, srq->cyclic ? MLX5_WQ_TYPE_CYCLIC : MLX5_WQ_TYPE_LINKED_LIST);
	MLX5_SET(wq, wq, pd, srq->pd->id);
	MLX5_SET(wq, wq, log_wq_sz, srq->log_size);
	MLX5_SET(wq, wq, log_wq_stride, srq->log_sge + ilog2(MLX5_SEND_WQE_DS));
	MLX5_SET(wq, wq, log_wq_pg_sz, srq->ring.page_shift - MLX5_ADAPTER_PAGE_SHIFT);

	spin_lock_bh(&srq->lock);
	MLX5_SET(wq, wq, lwm, srq->limit);
	MLX5_SET(wq, wq, sw_counter, myna_srq_producer(srq));
	MLX5_SET(wq, wq, hw_counter, srq->consumer);
	MLX5_SET(rmpc, rmpc, state, srq->dead ? MLX5_RMPC_STATE_ERR : MLX5_RMPC_STATE_RDY);
	spin_unlock_bh(&srq->lock);
	return 0;
}

int myna_xrc_srq_query(struct myna_cmd *cmd)
{
	void *ctx = MLX5_ADDR_OF(query_xrc_srq_out, cmd->out, xrc_srq_context_entry);
	struct myna_srq *srq = cmd->obj;

	if (!srq->xrcd)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	MLX5_SET(xrc_srqc, ctx, pd, srq->pd->id);
	MLX5_SET(xrc_srqc, ctx, xrcd, srq->xrcd->id);
	MLX5_SET(xrc_srqc, ctx, cqn, srq->cq->obj.id);
	MLX5_SET(xrc_srqc, ctx, user_index, srq->user_index);
	MLX5_SET(xrc_srqc, ctx, log_xrc_srq_size, srq->log_size);
	MLX5_SET(xrc_srqc, ctx, log_rq_stride, srq->log_sge);
	MLX5_SET(xrc_srqc, ctx, log_page_size, srq->ring.page_shift - MLX5_ADAPTER_PAGE_SHIFT);

	spin_lock_bh(&srq->lock);
	MLX5_SET(xrc_srqc, ctx, lwm, srq->limit);
	MLX5_SET(xrc_srqc, ctx, wqe_cnt, myna_srq_producer(srq) - srq->consumer);
	MLX5_SET(xrc_srqc, ctx, state,
		 srq->dead ? MLX5_XRC_SRQC_STATE_ERROR : MLX5_XRC_SRQC_STATE_GOOD);
	spin_unlock_bh(&srq->lock);
	return 0;
}

int myna_srq_query_vendor(struct myna_cmd *cmd)
{
	struct myna_srq *srq = cmd->obj;

	spin_lock_bh(&srq->lock);
	MLX5_SET(myna_query_srq_out, cmd->out, producer_counter, myna_srq_producer(srq));
	MLX5_SET(myna_query_srq_out, cmd->out, consumer_counter, srq->consumer);
	MLX5_SET(myna_query_srq_out, cmd->out, next_wqe_index, srq->head);
	spin_unlock_bh(&srq->lock);
	return 0;
}
