// SPDX-License-Identifier: GPL-2.0
/* Completion queues: writing entries, and one event for each arm. */
#include "engine.h"

static bool moderator_run(struct myna_task *task);

static int load_ring(struct myna_ring *ring, const struct myna_cmd *cmd, const void *cqc,
		     u8 log_stride)
{
	u32 log_size = MLX5_GET(cqc, cqc, log_cq_size);

	if (log_size > MYNA_LOG_MAX_CQ_SIZE)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	return myna_ring_load(ring, cmd, MLX5_BYTE_OFF(myna_cq_cmd, pas),
			      MLX5_GET(cqc, cqc, log_page_size), BIT(log_size + log_stride));
}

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

	spin_lock_init(&cq->lock);
	myna_task_init(&cq->moderator, moderator_run);
	cq->eng = eng;
	cq->bell.is_cq = true;
	cq->dbr = myna_dma_ptr(dbr, 2 * sizeof(*cq->dbr));
	cq->ignore_overrun = MLX5_GET(cqc, cqc, oi);
	cq->log_size = MLX5_GET(cqc, cqc, log_cq_size);
	cq->log_stride = ilog2(sizeof(struct mlx5_cqe64)) + MLX5_GET(cqc, cqc, cqe_sz);
	cq->eq = myna_obj_get(eng, MYNA_EQ, MLX5_GET(cqc, cqc, c_eqn_or_apu_element));
	status = cq->eq ? load_ring(&cq->ring, cmd, cqc, cq->log_stride) :
			  MLX5_CMD_STAT_BAD_RES_ERR;
	if (!status)
		status = myna_obj_add(cmd, MYNA_CQ, &cq->obj);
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
	myna_bell_attach(&cq->bell, eng, uarn, &cq->dbr[MYNA_CQ_DBR_ARM]);
	return 0;
}

/* No QP or SRQ uses it any more, so only its bell and its timer can reach it. */
void myna_cq_destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_cq *cq = container_of(obj, struct myna_cq, obj);

	myna_bell_detach(&cq->bell);
	myna_task_stop(&cq->moderator);
	myna_event_cancel(cq->eq, &cq->completions);
	myna_async_cancel(eng, &cq->errors);
	myna_obj_put(cq->eq);
	kvfree(cq->ring.pages);
	kfree_rcu(cq, obj.rcu);
}

static void fire(struct myna_cq *cq)
{
	cq->arm = MYNA_ARM_NONE;
	cq->held = 0;
	myna_event_post(cq->eng, cq->eq, &cq->completions, MLX5_EVENT_TYPE_COMP);
}

/* @count entries satisfy the arm. */
static void notify(struct myna_cq *cq, u32 count)
{
	if (!cq->period_us || (cq->max_count && cq->held + count >= cq->max_count)) {
		fire(cq);
		return;
	}
	if (!cq->held) {
		cq->event_at = myna_now() + cq->period_us * NSEC_PER_USEC;
		myna_task_wake_at(&cq->moderator, cq->event_at);
	}
	cq->held += count;
}

static bool moderator_run(struct myna_task *task)
{
	struct myna_cq *cq = container_of(task, struct myna_cq, moderator);

	spin_lock(&cq->lock);
	if (cq->held && myna_now() >= cq->event_at)
		fire(cq);
	else if (cq->held)
		myna_task_wake_at(task, cq->event_at);
	spin_unlock(&cq->lock);
	return false;
}

/*
 * Take a new arm from the doorbell record. It names the first entry that its
 * owner has not seen, and any entry from there on satisfies it.
 */
static bool take_arm(struct myna_cq *cq)
{
	__be32 unarmed = cpu_to_be32(MYNA_CQ_UNARMED);
	bool solicited;
	s32 unseen;
	u32 arm;

	if (READ_ONCE(cq->dbr[MYNA_CQ_DBR_ARM]) == unarmed)
		return false;

	arm = be32_to_cpu((__force __be32)xchg((__force u32 *)&cq->dbr[MYNA_CQ_DBR_ARM],
					       (__force u32)unarmed));
	solicited = arm & MLX5_CQ_DB_REQ_NOT_SOL;
	cq->arm = max_t(u8, cq->arm, solicited ? MYNA_ARM_SOLICITED : MYNA_ARM_ANY);

	unseen = (cq->producer - arm) & MYNA_24BIT;
	if (cq->arm == MYNA_ARM_SOLICITED)
		unseen = cq->producer - cq->solicited < unseen;
	if (unseen)
		notify(cq, max_t(s32, unseen - cq->held, 1));
	return true;
}

void myna_cq_rung(struct myna_cq *cq)
{
	spin_lock(&cq->lock);
	take_arm(cq);
	spin_unlock(&cq->lock);
}

static u32 unpolled(struct myna_cq *cq)
{
	return (cq->producer - cq->consumer) & MYNA_24BIT;
}

/* The consumer's cache line is left alone until the ring looks full. */
static bool has_room(struct myna_cq *cq, u8 log_size)
{
	if (unpolled(cq) < BIT(log_size))
		return true;

	/* Pairs with the barrier between a poll's reads and its update of the record. */
	cq->consumer = be32_to_cpu(smp_load_acquire(&cq->dbr[MYNA_CQ_DBR_CONSUMER]));
	return unpolled(cq) < BIT(log_size);
}

static void write_cqe(struct myna_cq *cq, const struct mlx5_cqe64 *cqe)
{
	u32 slot = cq->producer & (BIT(cq->log_size) - 1);
	u8 owner = cq->producer >> cq->log_size & MLX5_CQE_OWNER_MASK;
	struct mlx5_cqe64 *dst;

	dst = myna_ring_at(&cq->ring, ((slot + 1) << cq->log_stride) - sizeof(*dst), sizeof(*dst));
	memcpy(dst, cqe, offsetof(struct mlx5_cqe64, op_own));
	/* Publishes the entry and its data; pairs with the poller's read barrier. */
	smp_store_release(&dst->op_own, cqe->op_own | owner);
	trace_myna_cqe(cq->obj.id, cq->producer, cqe);
	cq->producer++;
}

/* Returns false if the queue has overrun. */
bool myna_cq_post(struct myna_cq *cq, struct mlx5_cqe64 *cqe)
{
	u8 opcode = FIELD_GET(MYNA_CQE_OPCODE, cqe->op_own);
	bool solicited, posted;
	u64 now = myna_now();

	solicited = cqe->op_own & MYNA_CQE_SOLICITED;
	if (opcode == MLX5_CQE_REQ_ERR || opcode == MLX5_CQE_RESP_ERR) {
		solicited = true;
	} else {
		cqe->timestamp_h = cpu_to_be32(now >> 32);
		cqe->timestamp_l = cpu_to_be32(now);
	}

	spin_lock(&cq->lock);
	if (!cq->overrun && !cq->ignore_overrun && !has_room(cq, cq->log_size)) {
		cq->overrun = true;
		myna_count(&cq->eng->counters, CQ_OVERRUNS, 1);
		myna_async_event(cq->eng, &cq->errors, MLX5_EVENT_TYPE_CQ_ERROR);
	}
	posted = !cq->overrun;
	if (posted) {
		write_cqe(cq, cqe);
		if (solicited)
			cq->solicited = cq->producer;
		if (!READ_ONCE(cq->bell.uar)) {
			/*
			 * A kernel consumer rings no doorbell. This pairs with the
			 * barrier after its arm: it sees the entry, or we see the arm.
			 */
			smp_mb();
		}
		if (!take_arm(cq) && cq->arm >= (solicited ? MYNA_ARM_SOLICITED : MYNA_ARM_ANY))
			notify(cq, 1);
	}
	spin_unlock(&cq->lock);
	return posted;
}

/* The owner moves what it has not polled, once it finds the last entry of the old ring. */
static int resize(struct myna_cq *cq, struct myna_cmd *cmd, const void *cqc)
{
	struct mlx5_cqe64 last = { .op_own = FIELD_PREP(MYNA_CQE_OPCODE, MLX5_CQE_RESIZE_CQ) };
	u8 log_size = MLX5_GET(cqc, cqc, log_cq_size);
	struct myna_ring ring = {};
	int status;

	status = load_ring(&ring, cmd, cqc, cq->log_stride);
	if (status)
		return status;

	spin_lock_bh(&cq->lock);
	if (cq->overrun) {
		status = MLX5_CMD_STAT_BAD_RES_STATE_ERR;
	} else if (!has_room(cq, min(log_size, cq->log_size))) {
		status = MLX5_CMD_STAT_BAD_SIZE_OUTS_CQES_ERR;
	} else {
		write_cqe(cq, &last);
		swap(cq->ring, ring);
		cq->log_size = log_size;
	}
	spin_unlock_bh(&cq->lock);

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
	MLX5_SET(cqc, ctx, uar_page, cq->bell.uar ? cq->bell.uar->obj.id : 0);
	MLX5_SET(cqc, ctx, c_eqn_or_apu_element, cq->eq->obj.id);

	spin_lock_bh(&cq->lock);
	take_arm(cq);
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
