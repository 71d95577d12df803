// SPDX-License-Identifier: GPL-2.0
/* What Ethernet send and receive queues share: their ring, their completions, the counters. */
#include "eth.h"

void myna_traffic_count(struct myna_traffic *casts, const u8 *frame, u32 len)
{
	enum myna_cast cast = MYNA_UNICAST;

	if (myna_mac_is_multicast(frame))
		cast = memcmp(frame, "\xff\xff\xff\xff\xff\xff", ETH_ALEN) ? MYNA_MULTICAST :
									     MYNA_BROADCAST;
	casts[cast].frames++;
	casts[cast].bytes += len + ETH_FCS_LEN;
}

/* How many entries wait. A record that is out of reach or makes no sense offers none. */
u16 myna_wq_posted(struct myna_wq *wq)
{
	int producer = myna_dbr_read(wq->eth->eng, wq->dbr);
	u16 posted = producer - wq->consumer;

	return producer >= 0 && posted <= BIT(wq->log_size) ? posted : 0;
}

/* Copy from the ring, starting @offset bytes beyond the consumer, and wrapping at its end. */
bool myna_wq_read(struct myna_wq *wq, u32 offset, void *to, u32 len)
{
	u32 mask = BIT(wq->log_size + wq->log_stride) - 1;

	offset += wq->consumer << wq->log_stride;
	for (u32 at = 0; at < len; at += MLX5_SEND_WQE_DS) {
		const void *segment = myna_ring_at(wq->eth->eng, &wq->ring, (offset + at) & mask,
						   MLX5_SEND_WQE_DS, false);

		if (!segment)
			return false;
		memcpy(to + at, segment, MLX5_SEND_WQE_DS);
	}
	return true;
}

/* Complete the WQE at the consumer. */
void myna_wq_complete(struct myna_wq *wq, struct mlx5_cqe64 *cqe, u8 opcode)
{
	cqe->srqn = cpu_to_be32(wq->user_index);
	cqe->wqe_counter = cpu_to_be16(wq->consumer);
	cqe->op_own = FIELD_PREP(MYNA_CQE_OPCODE, opcode);
	myna_cq_post(wq->cq, cqe);
}

void myna_wq_complete_error(struct myna_wq *wq, u8 opcode, u8 wqe_opcode, u8 syndrome)
{
	union {
		struct mlx5_err_cqe error;
		struct mlx5_cqe64 plain;
	} cqe = { .error.syndrome = syndrome };

	cqe.error.s_wqe_opcode_qpn = cpu_to_be32(FIELD_PREP(MYNA_CQE_WQE_OPCODE, wqe_opcode) |
						 wq->obj.id);
	myna_wq_complete(wq, &cqe.plain, opcode);
}
