// SPDX-License-Identifier: GPL-2.0
/* Completion queues: writing entries, and one event for each arm. */
#include "queue.h"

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
		myna_task_wake_at(&cq->task, cq->event_at);
	}
	cq->held += count;
}

/* A polled page shows only its last store, so there the record is what counts. */
static __be32 *arm_record(struct myna_cq *cq)
{
	if (!cq->polled)
		return &cq->trapped_arm;
	return myna_dma_ptr(cq->eng, cq->dbr + MYNA_CQ_DBR_ARM * sizeof(__be32), sizeof(__be32),
			    true);
}

/*
 * Take a new arm from the doorbell record. It names the first entry that its
 * owner has not seen, and any entry from there on satisfies it.
 */
static bool take_arm(struct myna_cq *cq)
{
	__be32 unarmed = cpu_to_be32(MYNA_CQ_UNARMED);
	__be32 *record = arm_record(cq);
	bool solicited;
	s32 unseen;
	u32 arm;

	if (!record || READ_ONCE(*record) == unarmed)
		return false;

	arm = be32_to_cpu((__force __be32)xchg((__force u32 *)record, (__force u32)unarmed));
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

/* A trapped store arms the CQ. Any context, so the lock is left to the task. */
void myna_cq_doorbell(struct myna_cq *cq, u32 arm)
{
	arm &= MLX5_CQ_DB_REQ_NOT_SOL | MYNA_24BIT;
	/* An arm for any entry that is still to be taken must not be narrowed. */
	if (!(arm & MLX5_CQ_DB_REQ_NOT_SOL) ||
	    be32_to_cpu(READ_ONCE(cq->trapped_arm)) & MLX5_CQ_DB_REQ_NOT_SOL)
		WRITE_ONCE(cq->trapped_arm, cpu_to_be32(arm));
	/* Pairs with the barrier in myna_cq_post(): one of the two sees the other's store. */
	smp_mb();
	if ((READ_ONCE(cq->producer) - arm) & MYNA_24BIT)
		myna_task_wake(&cq->task);
}

static_assert(MYNA_CQ_UNARMED & MLX5_CQ_DB_REQ_NOT_SOL);

static bool task_run(struct myna_task *task)
{
	struct myna_cq *cq = container_of(task, struct myna_cq, task);

	spin_lock(&cq->lock);
	take_arm(cq);
	if (cq->held && myna_now() >= cq->event_at)
		fire(cq);
	else if (cq->held)
		myna_task_wake_at(task, cq->event_at);
	spin_unlock(&cq->lock);
	return false;
}

static void fail_cq(struct myna_cq *cq, u8 syndrome)
{
	if (cq->error)
		return;

	cq->error = syndrome;
	cq->errors.id |= syndrome << MYNA_EVENT_SYNDROME_SHIFT;
	if (syndrome == MLX5_CQ_ERROR_SYNDROME_CQ_OVERRUN)
		myna_count(&cq->eng->counters, CQ_OVERRUNS, 1);
	myna_async_event(cq->eng, &cq->errors, MLX5_EVENT_TYPE_CQ_ERROR);
}

static u32 unpolled(struct myna_cq *cq)
{
	return (cq->producer - cq->consumer) & MYNA_24BIT;
}

/* The consumer's cache line is left alone until the ring looks full. */
static bool has_room(struct myna_cq *cq, u8 log_size)
{
	int consumer;

	if (unpolled(cq) < BIT(log_size))
		return true;

	consumer = myna_dbr_read(cq->eng, cq->dbr);
	if (consumer < 0)
		fail_cq(cq, MLX5_CQ_ERROR_SYNDROME_CQ_ACCESS_VIOLATION_ERROR);
	else
		cq->consumer = consumer;
	return unpolled(cq) < BIT(log_size);
}

static void write_cqe(struct myna_cq *cq, const struct mlx5_cqe64 *cqe)
{
	u32 slot = cq->producer & (BIT(cq->log_size) - 1);
	u8 owner = cq->producer >> cq->log_size & MLX5_CQE_OWNER_MASK;
	struct mlx5_cqe64 *dst;

	dst = myna_ring_at(cq->eng, &cq->ring, ((slot + 1) << cq->log_stride) - sizeof(*dst),
			   sizeof(*dst), true);
	if (unlikely(!dst)) {
		fail_cq(cq, MLX5_CQ_ERROR_SYNDROME_CQ_ACCESS_VIOLATION_ERROR);
		return;
	}

	memcpy(dst, cqe, offsetof(struct mlx5_cqe64, op_own));
	/* Publishes the entry and its data; pairs with the poller's read barrier. */
	smp_store_release(&dst->op_own, cqe->op_own | owner);
	trace_myna_cqe(cq->obj.id, cq->producer, cqe);
	WRITE_ONCE(cq->producer, cq->producer + 1);
}

/* Returns false if the CQ is in error, as after an overrun. */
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
	if (!cq->ignore_overrun && !has_room(cq, cq->log_size))
		fail_cq(cq, MLX5_CQ_ERROR_SYNDROME_CQ_OVERRUN);
	if (!cq->error)
		write_cqe(cq, cqe);
	posted = !cq->error;
	if (posted) {
		if (solicited)
			cq->solicited = cq->producer;
		if (!cq->polled)
			smp_mb();	/* pairs with the barrier in myna_cq_doorbell() */
		if (!take_arm(cq) && cq->arm >= (solicited ? MYNA_ARM_SOLICITED : MYNA_ARM_ANY))
			notify(cq, 1);
	}
	spin_unlock(&cq->lock);
	return posted;
}

/*
 * Swap the CQ's ring with @ring. The old ring gets a last CQE, at which the owner moves
 * the entries that it has not polled. Returns a command status.
 */
int myna_cq_resize(struct myna_cq *cq, struct myna_ring *ring, u8 log_size)
{
	struct mlx5_cqe64 last = { .op_own = FIELD_PREP(MYNA_CQE_OPCODE, MLX5_CQE_RESIZE_CQ) };
	int status = 0;

	spin_lock_bh(&cq->lock);
	if (cq->error) {
		status = MLX5_CMD_STAT_BAD_RES_STATE_ERR;
	} else if (!has_room(cq, min(log_size, cq->log_size))) {
		status = MLX5_CMD_STAT_BAD_SIZE_OUTS_CQES_ERR;
	} else {
		write_cqe(cq, &last);
		swap(cq->ring, *ring);
		cq->log_size = log_size;
	}
	spin_unlock_bh(&cq->lock);
	return status;
}

void myna_cq_init(struct myna_cq *cq, struct myna_engine *eng)
{
	spin_lock_init(&cq->lock);
	myna_task_init(&cq->task, task_run);
	cq->eng = eng;
	cq->obj.watch = &cq->watch;
}

/* The CQ has its number, and nothing uses it yet. */
void myna_cq_start(struct myna_cq *cq)
{
	__be32 *record;

	myna_event_init(&cq->completions, cq->obj.id);
	myna_event_init(&cq->errors, cq->obj.id);
	record = arm_record(cq);
	if (record)
		WRITE_ONCE(*record, cpu_to_be32(MYNA_CQ_UNARMED));
}
