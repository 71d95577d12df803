// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues: a linked list of WQEs, which their owner recycles in any order. */
#include "queue.h"

/* The ring or the record is not mapped. */
static void fail_srq(struct myna_srq *srq)
{
	srq->dead = true;
	myna_async_event(srq->eng, &srq->events, MLX5_EVENT_TYPE_SRQ_CATAS_ERROR);
}

u16 myna_srq_producer(struct myna_srq *srq)
{
	int producer;

	lockdep_assert_held(&srq->lock);
	if (srq->dead)
		return srq->consumer;

	producer = myna_dbr_read(srq->eng, srq->dbr);
	if (likely(producer >= 0))
		return producer;

	fail_srq(srq);
	return srq->consumer;
}

static bool take(struct myna_srq *srq, struct mlx5_wqe_data_seg *sge, u16 *index)
{
	u16 posted = myna_srq_producer(srq) - srq->consumer;
	u32 stride = MLX5_SEND_WQE_DS << srq->log_sge;
	const struct mlx5_wqe_srq_next_seg *link;

	if (!posted)
		return false;

	link = myna_ring_at(srq->eng, &srq->ring, srq->head * stride, stride, false);
	if (unlikely(!link)) {
		fail_srq(srq);
		return false;
	}

	memcpy(sge, link + 1, stride - sizeof(*link));
	*index = srq->head;
	srq->head = srq->cyclic ? srq->head + 1 : be16_to_cpu(READ_ONCE(link->next_wqe_index));
	srq->head &= BIT(srq->log_size) - 1;
	srq->consumer++;
	if (posted <= srq->limit) {
		srq->limit = 0;
		myna_async_event(srq->eng, &srq->events, MLX5_EVENT_TYPE_SRQ_RQ_LIMIT);
	}
	return true;
}

/* Copy the next WQE's scatter list, which is one entry short of the stride. */
bool myna_srq_take(struct myna_srq *srq, struct mlx5_wqe_data_seg *sge, u16 *index)
{
	bool taken;

	spin_lock(&srq->lock);
	taken = take(srq, sge, index);
	spin_unlock(&srq->lock);
	return taken;
}
