// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues: a linked list of WQEs, which their owner recycles in any order. */
#include "queue.h"

u16 myna_srq_producer(const struct myna_srq *srq)
{
	/* Pairs with the barrier between the owner's WQEs and its record. */
	return be32_to_cpu(smp_load_acquire(srq->dbr));
}

/* Copy the next WQE's scatter list, which is one entry short of the stride. */
bool myna_srq_take(struct myna_srq *srq, struct mlx5_wqe_data_seg *sge, u16 *index)
{
	u32 stride = MLX5_SEND_WQE_DS << srq->log_sge;
	const struct mlx5_wqe_srq_next_seg *link;
	u16 posted;

	spin_lock(&srq->lock);
	posted = srq->dead ? 0 : myna_srq_producer(srq) - srq->consumer;
	if (posted) {
		link = myna_ring_at(&srq->ring, srq->head * stride, stride);
		memcpy(sge, link + 1, stride - sizeof(*link));
		*index = srq->head;
		srq->head = be16_to_cpu(READ_ONCE(link->next_wqe_index)) & (BIT(srq->log_size) - 1);
		srq->consumer++;
		if (posted <= srq->limit) {
			srq->limit = 0;
			myna_async_event(srq->eng, &srq->events, MLX5_EVENT_TYPE_SRQ_RQ_LIMIT);
		}
	}
	spin_unlock(&srq->lock);
	return posted;
}
