// SPDX-License-Identifier: GPL-2.0
/* Commands on completion queues. */
#include "fw.h"

#define RESIZE_FIELDS	(MLX5_RESIZE_FIELD_SELECT_RESIZE_FIELD_SELECT_LOG_CQ_SIZE | \
			 MLX5_RESIZE_FIELD_SELECT_RESIZE_FIELD_SELECT_PAGE_OFFSET | \
			 MLX5_RESIZE_FIELD_SELECT_RESIZE_FIELD_SELECT_LOG_PAGE_SIZE)

/* CREATE_CQ and MODIFY_CQ have their contexts, and their page lists, in the same places. */
static const void *context_of(const struct myna_cmd *cmd)
{
	return MLX5_ADDR_OF(create_cq_in, cmd->in, cq_context);
}

static u8 log_stride_of(const void *cqc)
{
	return ilog2(sizeof(struct mlx5_cqe64)) + MLX5_GET(cqc, cqc, cqe_sz);
}

static int load_ring(struct myna_ring *ring, struct myna_cmd *cmd)
{
	const void *cqc = context_of(cmd);
	u32 log_size = MLX5_GET(cqc, cqc, log_cq_size);
	struct myna_ring_layout layout = {
		.list = MLX5_BYTE_OFF(create_cq_in, pas),
		.log_page_size = MLX5_GET(cqc, cqc, log_page_size),
		.page_offset = MLX5_GET(cqc, cqc, page_offset),
		.stride = sizeof(struct mlx5_cqe64),
		.umem.valid = MLX5_GET(create_cq_in, cmd->in, cq_umem_valid),
		.umem.written = true,
		.umem.id = MLX5_GET(myna_create_cq_in, cmd->in, cq_umem_id),
		.umem.offset = MLX5_GET64(myna_create_cq_in, cmd->in, cq_umem_offset),
	};

	if (log_size > MYNA_LOG_MAX_CQ_SIZE ||
	    MLX5_GET(cqc, cqc, cqe_sz) > MLX5_CQC_CQE_SZ_128_BYTES)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	layout.bytes = BIT(log_size + log_stride_of(cqc));
	return myna_ring_load(ring, cmd, &layout);
}

static int locate_record(struct myna_cq *cq, struct myna_cmd *cmd, const struct myna_uar *uar)
{
	const void *cqc = context_of(cmd);
	struct myna_umem_place record = {
		.valid = MLX5_GET(cqc, cqc, dbr_umem_valid),
		/* See MYNA_CQ_UNARMED. */
		.written = uar->page,
		.id = MLX5_GET(myna_create_cq_in, cmd->in, dbr_umem_id),
		.offset = MLX5_GET64(cqc, cqc, dbr_addr),
	};

	return myna_record_locate(&cq->dbr, cmd, &record, 2 * sizeof(__be32));
}

/* No QP or SRQ uses the CQ any more, so only its doorbell and its task can reach it. */
static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_cq *cq = container_of(obj, struct myna_cq, obj);
	struct myna_uar *uar = cq->watch.uar;

	myna_dbr_unwatch(&cq->watch);
	myna_obj_put(uar);
	myna_task_stop(&cq->task);
	myna_event_cancel(cq->eq, &cq->completions);
	myna_async_cancel(eng, &cq->errors);
	myna_obj_put(cq->eq);
	kvfree(cq->ring.pages);
	kfree_rcu(cq, obj.rcu);
}

static const struct myna_obj_type cq_type = {
	MYNA_CQ, 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_CQ), destroy,
};

static bool asks_for_more(const void *cqc)
{
	return MLX5_GET(cqc, cqc, apu_cq) || MLX5_GET(cqc, cqc, cc) ||
	       MLX5_GET(cqc, cqc, cq_period_mode) || MLX5_GET(cqc, cqc, cqe_comp_en);
}

int myna_cq_create(struct myna_cmd *cmd)
{
	const void *cqc = context_of(cmd);
	struct myna_engine *eng = cmd->eng;
	struct myna_uar *uar;
	struct myna_cq *cq;
	int status;

	if (asks_for_more(cqc))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	cq = kzalloc(sizeof(*cq), GFP_KERNEL_ACCOUNT);
	if (!cq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	myna_cq_init(cq, eng);
	cq->ignore_overrun = MLX5_GET(cqc, cqc, oi);
	cq->log_size = MLX5_GET(cqc, cqc, log_cq_size);
	cq->log_stride = log_stride_of(cqc);
	cq->period_us = MLX5_GET(cqc, cqc, cq_period);
	cq->max_count = MLX5_GET(cqc, cqc, cq_max_count);
	cq->eq = myna_cmd_get(cmd, MYNA_EQ, MLX5_GET(cqc, cqc, c_eqn_or_apu_element));
	uar = myna_cmd_get(cmd, MYNA_UAR, MLX5_GET(cqc, cqc, uar_page));
	status = cq->eq && uar ? locate_record(cq, cmd, uar) : MLX5_CMD_STAT_BAD_RES_ERR;
	if (!status)
		status = load_ring(&cq->ring, cmd) ?: myna_obj_add(cmd, &cq_type, &cq->obj);
	if (status) {
		myna_obj_put(uar);
		myna_obj_put(cq->eq);
		kvfree(cq->ring.pages);
		kfree(cq);
		return status;
	}

	cq->polled = uar->page;
	myna_cq_start(cq);
	if (myna_dbr_watch(&cq->watch, uar, cq->dbr + MYNA_CQ_DBR_ARM * sizeof(__be32)))
		return myna_obj_take_back(cmd, MYNA_CQ);
	return 0;
}

static int resize(struct myna_cq *cq, struct myna_cmd *cmd)
{
	const void *cqc = context_of(cmd);
	struct myna_ring ring = {};
	int status;

	/* An object keeps the umems that it was created in. */
	if (log_stride_of(cqc) != cq->log_stride || MLX5_GET(create_cq_in, cmd->in, cq_umem_valid))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	status = load_ring(&ring, cmd) ?:
		 myna_cq_resize(cq, &ring, MLX5_GET(cqc, cqc, log_cq_size));
	kvfree(ring.pages);
	return status;
}

int myna_cq_modify(struct myna_cmd *cmd)
{
	const void *select = MLX5_ADDR_OF(modify_cq_in, cmd->in,
					  modify_field_select_resize_field_select);
	u32 fields = MLX5_GET(modify_field_select, select, modify_field_select);
	const void *cqc = context_of(cmd);
	struct myna_cq *cq = cmd->obj;

	if (cmd->op_mod == MLX5_CQ_OPMOD_RESIZE && fields == RESIZE_FIELDS)
		return resize(cq, cmd);
	if (cmd->op_mod || fields & ~(MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	spin_lock_bh(&cq->lock);
	if (fields & MLX5_CQ_MODIFY_PERIOD)
		cq->period_us = MLX5_GET(cqc, cqc, cq_period);
	if (fields & MLX5_CQ_MODIFY_COUNT)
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
	static const u8 statuses[] = {
		[0] = MLX5_CQC_STATUS_OK,
		[MLX5_CQ_ERROR_SYNDROME_CQ_OVERRUN] = MLX5_CQC_STATUS_CQ_OVERFLOW,
		[MLX5_CQ_ERROR_SYNDROME_CQ_ACCESS_VIOLATION_ERROR] = MLX5_CQC_STATUS_CQ_WRITE_FAIL,
	};
	void *ctx = MLX5_ADDR_OF(query_cq_out, cmd->out, cq_context);
	struct myna_cq *cq = cmd->obj;

	MLX5_SET(cqc, ctx, oi, cq->ignore_overrun);
	MLX5_SET(cqc, ctx, cqe_sz, cq->log_stride - ilog2(sizeof(struct mlx5_cqe64)));
	MLX5_SET(cqc, ctx, uar_page, cq->watch.uarn);
	MLX5_SET(cqc, ctx, c_eqn_or_apu_element, cq->eq->obj.id);

	local_bh_disable();
	myna_cq_rung(cq);
	local_bh_enable();

	spin_lock_bh(&cq->lock);
	MLX5_SET(cqc, ctx, status, statuses[cq->error]);
	MLX5_SET(cqc, ctx, st, arm_states[cq->arm]);
	MLX5_SET(cqc, ctx, log_cq_size, cq->log_size);
	MLX5_SET(cqc, ctx, log_page_size, cq->ring.page_shift - MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET(cqc, ctx, cq_period, cq->period_us);
	MLX5_SET(cqc, ctx, cq_max_count, cq->max_count);
	MLX5_SET(cqc, ctx, last_solicit_index, cq->solicited);
	MLX5_SET(cqc, ctx, producer_counter, cq->producer);
	MLX5_SET(cqc, ctx, consumer_counter, max(myna_dbr_read(cq->eng, cq->dbr), 0));
	spin_unlock_bh(&cq->lock);
	return 0;
}
