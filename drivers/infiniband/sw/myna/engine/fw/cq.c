// SPDX-License-Identifier: GPL-2.0
/* Commands on completion queues. */
#include "fw.h"

static int load_ring(struct myna_ring *ring, const struct myna_cmd *cmd, const void *cqc,
		     u8 log_stride)
{
	u32 log_size = MLX5_GET(cqc, cqc, log_cq_size);

	if (log_size > MYNA_LOG_MAX_CQ_SIZE)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	return myna_ring_load(ring, cmd, MLX5_BYTE_OFF(myna_cq_cmd, pas),
			      MLX5_GET(cqc, cqc, log_page_size), BIT(log_size + log_stride));
}

/* No QP or SRQ uses it any more, so only its doorbell and its timer can reach it. */
static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_cq *cq = container_of(obj, struct myna_cq, obj);

	myna_obj_put(cq->watch.uar);
	myna_dbr_unwatch(&cq->watch);
	myna_task_stop(&cq->moderator);
	myna_event_cancel(cq->eq, &cq->completions);
	myna_async_cancel(eng, &cq->errors);
	myna_obj_put(cq->eq);
	kvfree(cq->ring.pages);
	kfree_rcu(cq, obj.rcu);
}

static const struct myna_obj_type cq_type = {
	MYNA_CQ, 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_CQ), destroy,
};

int myna_cq_create(struct myna_cmd *cmd)
{
	const void *cqc = MLX5_ADDR_OF(myna_cq_cmd, cmd->in, ctx.cqc);
	u32 uarn = MLX5_GET(cqc, cqc, uar_page);
	u64 dbr = MLX5_GET64(cqc, cqc, dbr_addr);
	struct myna_engine *eng = cmd->eng;
	struct myna_cq *cq;
	int status;

	if (MLX5_GET(cqc, cqc, cqe_sz) > MLX5_CQC_CQE_SZ_128_BYTES || !IS_ALIGNED(dbr, 8) ||
	    !myna_uar_usable(eng, uarn))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	cq = kzalloc(sizeof(*cq), GFP_KERNEL_ACCOUNT);
	if (!cq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	myna_cq_init(cq, eng);
	cq->dbr = myna_dma_ptr(dbr, 2 * sizeof(*cq->dbr));
	cq->ignore_overrun = MLX5_GET(cqc, cqc, oi);
	cq->log_size = MLX5_GET(cqc, cqc, log_cq_size);
	cq->log_stride = ilog2(sizeof(struct mlx5_cqe64)) + MLX5_GET(cqc, cqc, cqe_sz);
	cq->eq = myna_obj_get(eng, MYNA_EQ, MLX5_GET(cqc, cqc, c_eqn_or_apu_element));
	status = cq->eq ? load_ring(&cq->ring, cmd, cqc, cq->log_stride) :
			  MLX5_CMD_STAT_BAD_RES_ERR;
	if (!status)
		status = myna_obj_add(cmd, &cq_type, &cq->obj);
	if (status) {
		myna_obj_put(cq->eq);
		kvfree(cq->ring.pages);
		kfree(cq);
		return status;
	}

	myna_event_init(&cq->completions, cq->obj.id);
	cq->completions.steer = cmd->op_mod == MYNA_CQ_OPMOD_STEER;
	myna_event_init(&cq->errors, cq->obj.id);
	WRITE_ONCE(cq->dbr[MYNA_CQ_DBR_ARM], cpu_to_be32(MYNA_CQ_UNARMED));
	myna_dbr_watch(&cq->watch, myna_obj_get(eng, MYNA_UAR, uarn),
			 &cq->dbr[MYNA_CQ_DBR_ARM]);
	return 0;
}

static int resize(struct myna_cq *cq, struct myna_cmd *cmd, const void *cqc)
{
	struct myna_ring ring = {};
	int status;

	status = load_ring(&ring, cmd, cqc, cq->log_stride) ?:
		 myna_cq_resize(cq, &ring, MLX5_GET(cqc, cqc, log_cq_size));
	kvfree(ring.pages);
	return status;
}

int myna_cq_modify(struct myna_cmd *cmd)
{
	const void *cqc = MLX5_ADDR_OF(myna_cq_cmd, cmd->in, ctx.cqc);
	struct myna_cq *cq = cmd->obj;

	if (cmd->op_mod == MLX5_CQ_OPMOD_RESIZE)
		return resize(cq, cmd, cqc);

	spin_lock_bh(&cq->lock);
	cq->period_us = MLX5_GET(cqc, cqc, cq_period);
	cq->max_count = MLX5_GET(cqc, cqc, cq_max_count);
	spin_unlock_bh(&cq->lock);
	return 0;
}

int myna_cq_query(struct myna_cmd *cmd)
{
	static const u8 arm_states[] = {
		[MYNA_ARM_NONE] = MLX5_CQC_ST_FIRED,
		[MYNA_ARM_SOLICITED] = MLX5_CQC_ST_SOLICITED_NOTIFICATION_REQUEST_ARMED,
		[MYNA_ARM_ANY] = MLX5_CQC_ST_NOTIFICATION_REQUEST_ARMED,
	};
	void *ctx = MLX5_ADDR_OF(myna_cq_cmd, cmd->out, ctx);
	struct myna_cq *cq = cmd->obj;

	MLX5_SET(myna_cqc, ctx, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_cqc, ctx, cqn, cq->obj.id);
	MLX5_SET(cqc, ctx, oi, cq->ignore_overrun);
	MLX5_SET(cqc, ctx, cqe_sz, cq->log_stride - ilog2(sizeof(struct mlx5_cqe64)));
	MLX5_SET(cqc, ctx, uar_page, cq->watch.uar ? cq->watch.uar->obj.id : 0);
	MLX5_SET(cqc, ctx, c_eqn_or_apu_element, cq->eq->obj.id);

	local_bh_disable();
	myna_cq_rung(cq);
	local_bh_enable();

	spin_lock_bh(&cq->lock);
	MLX5_SET(cqc, ctx, status, cq->overrun ? MLX5_CQC_STATUS_CQ_OVERFLOW : MLX5_CQC_STATUS_OK);
	MLX5_SET(cqc, ctx, st, arm_states[cq->arm]);
	MLX5_SET(cqc, ctx, log_cq_size, cq->log_size);
	MLX5_SET(cqc, ctx, log_page_size, cq->ring.page_shift - MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET(cqc, ctx, cq_period, cq->period_us);
	MLX5_SET(cqc, ctx, cq_max_count, cq->max_count);
	MLX5_SET(cqc, ctx, last_solicit_index, cq->solicited);
	MLX5_SET(cqc, ctx, producer_counter, cq->producer);
	MLX5_SET(cqc, ctx, consumer_counter, be32_to_cpu(READ_ONCE(cq->dbr[MYNA_CQ_DBR_CONSUMER])));
	spin_unlock_bh(&cq->lock);
	return 0;
}
