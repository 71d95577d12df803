// SPDX-License-Identifier: GPL-2.0
/* Commands for Ethernet send and receive queues. */
#include "card.h"

/* mlx5_ib shows these numbers as QP numbers, so they start far from those. */
#define FIRST_SQN	0x800000
#define FIRST_RQN	0xc00000

static void release_wq(struct myna_wq *wq)
{
	myna_obj_put(wq->cq);
	kvfree(wq->ring.pages);
}

static void destroy_sq(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_eth_sq *sq = container_of(obj, struct myna_eth_sq, wq.obj);

	myna_task_stop(&sq->task);
	release_wq(&sq->wq);
	kfree(sq);
}

static void destroy_rq(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_eth_rq *rq = container_of(obj, struct myna_eth_rq, wq.obj);

	release_wq(&rq->wq);
	kfree(rq);
}

static const struct myna_obj_type sq_type = MYNA_ETH_TYPE_OF(MYNA_ETH_SQ, FIRST_SQN, destroy_sq);
static const struct myna_obj_type rq_type = MYNA_ETH_TYPE_OF(MYNA_ETH_RQ, FIRST_RQN, destroy_rq);

/* Read the work queue context at @ctx. @word is the queue's in the doorbell record. */
static int load_wq(struct myna_cmd *cmd, struct myna_wq *wq, const void *ctx, u32 cqn, int word)
{
	struct myna_ring_layout layout = {
		.list = ctx - cmd->in + MLX5_BYTE_OFF(wq, pas),
		.log_page_size = MLX5_GET(wq, ctx, log_wq_pg_sz),
		.page_offset = MLX5_GET(wq, ctx, page_offset),
		.stride = MLX5_SEND_WQE_DS,
	};
	u64 dbr = MLX5_GET64(wq, ctx, dbr_addr);

	wq->eth = &myna_hca_of(cmd)->eth;
	wq->owner = (struct myna_owner){
		.eng = cmd->eng, .pd = MLX5_GET(wq, ctx, pd), .privileged = !cmd->uid,
	};
	wq->dbr = dbr + word * sizeof(__be32);
	wq->log_size = MLX5_GET(wq, ctx, log_wq_sz);
	wq->log_stride = MLX5_GET(wq, ctx, log_wq_stride);
	if (MLX5_GET(wq, ctx, wq_type) != MLX5_WQ_TYPE_CYCLIC || MLX5_GET(wq, ctx, wq_signature) ||
	    MLX5_GET(wq, ctx, dbr_umem_valid) || MLX5_GET(wq, ctx, wq_umem_valid) ||
	    wq->log_size > MYNA_LOG_MAX_WQ_SIZE || !IS_ALIGNED(dbr, sizeof(__be32)))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	wq->cq = myna_cmd_get(cmd, MYNA_CQ, cqn);
	if (!wq->cq || (cmd->uid && !myna_cmd_find(cmd, MYNA_PD, wq->owner.pd)))
		return MLX5_CMD_STAT_BAD_RES_ERR;

	layout.bytes = BIT(wq->log_size + wq->log_stride);
	return myna_ring_load(&wq->ring, cmd, &layout);
}

static void store_wq(const struct myna_wq *wq, void *ctx)
{
	MLX5_SET(wq, ctx, wq_type, MLX5_WQ_TYPE_CYCLIC);
	MLX5_SET(wq, ctx, pd, wq->owner.pd);
	MLX5_SET(wq, ctx, hw_counter, wq->consumer);
	MLX5_SET(wq, ctx, log_wq_stride, wq->log_stride);
	MLX5_SET(wq, ctx, log_wq_sz, wq->log_size);
	MLX5_SET(wq, ctx, log_wq_pg_sz, wq->ring.page_shift - MLX5_ADAPTER_PAGE_SHIFT);
}

/* A queue may have gone into error by itself since its owner last saw it ready. */
static int change_state(struct myna_wq *wq, u8 from, u8 to)
{
	bool failed_since = from == MLX5_SQC_STATE_RDY && wq->state == MLX5_SQC_STATE_ERR;

	if (to != MLX5_SQC_STATE_RST && to != MLX5_SQC_STATE_RDY && to != MLX5_SQC_STATE_ERR)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if ((from != wq->state && !failed_since) ||
	    (wq->state == MLX5_SQC_STATE_ERR && to == MLX5_SQC_STATE_RDY))
		return MLX5_CMD_STAT_BAD_RES_STATE_ERR;

	wq->state = to;
	if (to == MLX5_SQC_STATE_RST)
		wq->consumer = 0;
	return 0;
}

static int load_sq(struct myna_cmd *cmd, struct myna_eth_sq *sq, const void *sqc)
{
	struct myna_tis *tis = myna_cmd_find(cmd, MYNA_TIS, MLX5_GET(sqc, sqc, tis_num_0));
	const void *wq = MLX5_ADDR_OF(sqc, sqc, wq);
	u32 num_tises = MLX5_GET(sqc, sqc, tis_lst_sz);

	if (MLX5_GET(sqc, sqc, state) != MLX5_SQC_STATE_RST || MLX5_GET(sqc, sqc, hairpin) ||
	    MLX5_GET(sqc, sqc, reg_umr) || MLX5_GET(sqc, sqc, allow_swp) || num_tises > 1 ||
	    BIT(MLX5_GET(wq, wq, log_wq_stride)) != MLX5_SEND_WQE_BB)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	sq->uarn = MLX5_GET(wq, wq, uar_page);
	if (!myna_cmd_find(cmd, MYNA_UAR, sq->uarn) || (num_tises && !tis))
		return MLX5_CMD_STAT_BAD_RES_ERR;

	sq->domain = num_tises ? tis->domain : 0;
	sq->wq.user_index = MLX5_GET(sqc, sqc, user_index);
	return load_wq(cmd, &sq->wq, wq, MLX5_GET(sqc, sqc, cqn), MLX5_SND_DBR);
}

int myna_eth_sq_create(struct myna_cmd *cmd)
{
	struct myna_eth_sq *sq = kzalloc(sizeof(*sq), GFP_KERNEL_ACCOUNT);
	int status;

	if (!sq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	myna_task_init(&sq->task, myna_eth_sq_run);
	status = load_sq(cmd, sq, MLX5_ADDR_OF(create_sq_in, cmd->in, ctx)) ?:
		 myna_obj_add(cmd, &sq_type, &sq->wq.obj);
	if (status)
		destroy_sq(cmd->eng, &sq->wq.obj);
	return status;
}

int myna_eth_sq_modify(struct myna_cmd *cmd)
{
	struct myna_eth_sq *sq = cmd->obj;

	/* The other attributes are for rate limits, which are not offered. */
	if (MLX5_GET64(modify_sq_in, cmd->in, modify_bitmask))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	/* What is posted must be flushed. A queue that leaves reset waits for its doorbell. */
	if (MLX5_GET(modify_sq_in, cmd->in, ctx.state) == MLX5_SQC_STATE_ERR)
		myna_task_wake(&sq->task);
	return change_state(&sq->wq, MLX5_GET(modify_sq_in, cmd->in, sq_state),
			    MLX5_GET(modify_sq_in, cmd->in, ctx.state));
}

int myna_eth_sq_query(struct myna_cmd *cmd)
{
	void *sqc = MLX5_ADDR_OF(query_sq_out, cmd->out, sq_context);
	struct myna_eth_sq *sq = cmd->obj;

	MLX5_SET(sqc, sqc, state, sq->wq.state);
	MLX5_SET(sqc, sqc, flush_in_error_en, 1);
	MLX5_SET(sqc, sqc, user_index, sq->wq.user_index);
	MLX5_SET(sqc, sqc, cqn, sq->wq.cq->obj.id);
	MLX5_SET(sqc, sqc, wq.uar_page, sq->uarn);
	store_wq(&sq->wq, MLX5_ADDR_OF(sqc, sqc, wq));
	return 0;
}

static int load_rq(struct myna_cmd *cmd, struct myna_eth_rq *rq, const void *rqc)
{
	const void *wq = MLX5_ADDR_OF(rqc, rqc, wq);
	u32 log_sge = MLX5_GET(wq, wq, log_wq_stride) - ilog2(MLX5_SEND_WQE_DS);

	if (MLX5_GET(rqc, rqc, state) != MLX5_RQC_STATE_RST || MLX5_GET(rqc, rqc, hairpin) ||
	    MLX5_GET(rqc, rqc, mem_rq_type) != MLX5_RQC_MEM_RQ_TYPE_MEMORY_RQ_INLINE ||
	    MLX5_GET(rqc, rqc, scatter_fcs) || MLX5_GET(rqc, rqc, delay_drop_en) ||
	    log_sge > MYNA_LOG_MAX_RECV_SGE)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	rq->strip_vlan = !MLX5_GET(rqc, rqc, vsd);
	rq->counter_set = MLX5_GET(rqc, rqc, counter_set_id);
	rq->wq.user_index = MLX5_GET(rqc, rqc, user_index);
	return load_wq(cmd, &rq->wq, wq, MLX5_GET(rqc, rqc, cqn), MLX5_RCV_DBR);
}

int myna_eth_rq_create(struct myna_cmd *cmd)
{
	struct myna_eth_rq *rq = kzalloc(sizeof(*rq), GFP_KERNEL_ACCOUNT);
	int status;

	if (!rq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	status = load_rq(cmd, rq, MLX5_ADDR_OF(create_rq_in, cmd->in, ctx)) ?:
		 myna_obj_add(cmd, &rq_type, &rq->wq.obj);
	if (status)
		destroy_rq(cmd->eng, &rq->wq.obj);
	return status;
}

int myna_eth_rq_modify(struct myna_cmd *cmd)
{
	u64 mask = MLX5_GET64(modify_rq_in, cmd->in, modify_bitmask);
	const void *rqc = MLX5_ADDR_OF(modify_rq_in, cmd->in, ctx);
	struct myna_eth_rq *rq = cmd->obj;
	int status;

	if (mask & ~(MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD |
		     MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	status = change_state(&rq->wq, MLX5_GET(modify_rq_in, cmd->in, rq_state),
			      MLX5_GET(rqc, rqc, state));
	if (status)
		return status;

	if (mask & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD)
		rq->strip_vlan = !MLX5_GET(rqc, rqc, vsd);
	if (mask & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID)
		rq->counter_set = MLX5_GET(rqc, rqc, counter_set_id);
	if (rq->wq.state == MLX5_RQC_STATE_ERR)
		myna_eth_rq_flush(rq);
	return 0;
}

int myna_eth_rq_query(struct myna_cmd *cmd)
{
	void *rqc = MLX5_ADDR_OF(query_rq_out, cmd->out, rq_context);
	struct myna_eth_rq *rq = cmd->obj;

	MLX5_SET(rqc, rqc, state, rq->wq.state);
	MLX5_SET(rqc, rqc, vsd, !rq->strip_vlan);
	MLX5_SET(rqc, rqc, flush_in_error_en, 1);
	MLX5_SET(rqc, rqc, user_index, rq->wq.user_index);
	MLX5_SET(rqc, rqc, cqn, rq->wq.cq->obj.id);
	MLX5_SET(rqc, rqc, counter_set_id, rq->counter_set);
	store_wq(&rq->wq, MLX5_ADDR_OF(rqc, rqc, wq));
	return 0;
}
