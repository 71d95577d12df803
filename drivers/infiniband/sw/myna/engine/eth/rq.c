// SPDX-License-Identifier: GPL-2.0
/* Ethernet receive queues: a frame is scattered, and its CQE says what the adapter has checked. */
#include "eth.h"

#define CQE_L3_TYPE	GENMASK(3, 2)	/* in l4_l3_hdr_type */
#define CQE_L4_TYPE	GENMASK(6, 4)
#define TCP_ACK		0x10

enum { L3_IPV6 = 1, L3_IPV4 = 2 };

static u8 l4_type(const struct myna_frame *frame)
{
	const u8 *tcp = frame->data + frame->l4;

	if (!frame->l4)
		return CQE_L4_HDR_TYPE_NONE;
	if (frame->protocol == MYNA_PROTO_UDP)
		return CQE_L4_HDR_TYPE_UDP;
	if (!(tcp[MYNA_TCP_FLAGS] & TCP_ACK))
		return CQE_L4_HDR_TYPE_TCP_NO_ACK;
	return frame->l4 + 4 * (tcp[MYNA_TCP_OFFSET] >> 4) < frame->end ?
	       CQE_L4_HDR_TYPE_TCP_ACK_AND_DATA : CQE_L4_HDR_TYPE_TCP_ACK_NO_DATA;
}

/* @stripped bytes of VLAN tag have been left out. */
static void describe(struct mlx5_cqe64 *cqe, const struct myna_frame *frame, u32 stripped)
{
	u32 start = ETH_HLEN + stripped;

	cqe->byte_cnt = cpu_to_be32(frame->len - stripped);
	cqe->check_sum = cpu_to_be16(myna_checksum(frame->data + start, frame->len - start, 0));
	cqe->hds_ip_ext = CQE_L2_OK | (myna_frame_l3_ok(frame) ? CQE_L3_OK : 0) |
			  (myna_frame_l4_ok(frame) ? CQE_L4_OK : 0);
	cqe->l4_l3_hdr_type = FIELD_PREP(CQE_L4_TYPE, l4_type(frame));
	if (frame->ip_version)
		cqe->l4_l3_hdr_type |= FIELD_PREP(CQE_L3_TYPE,
						  frame->ip_version == 4 ? L3_IPV4 : L3_IPV6);
	if (stripped) {
		cqe->l4_l3_hdr_type |= MYNA_CQE_VLAN;
		cqe->vlan_info = cpu_to_be16(frame->tci);
	}
}

/* Returns 0 or a MLX5_CQE_SYNDROME_*. */
static u8 scatter(struct myna_wq *wq, const struct myna_frame *frame, u32 stripped)
{
	struct myna_buf to, addresses = myna_buf_flat(frame->data);
	struct myna_buf rest = myna_buf_flat(frame->data + MYNA_ETH_TYPE + stripped);
	struct mlx5_wqe_data_seg sge[BIT(MYNA_LOG_MAX_RECV_SGE)];
	u32 count, size = BIT(wq->log_stride);
	u64 room = 0;

	if (!myna_wq_read(wq, 0, sge, size))
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;

	for (count = 0; count < size / sizeof(*sge); count++) {
		if (be32_to_cpu(sge[count].lkey) == MYNA_LKEY_END)
			break;
		/* That bit lets an adapter pad the start to a cache line, and is no length. */
		sge[count].byte_count &= ~cpu_to_be32(MLX5_HW_START_PADDING);
		room += be32_to_cpu(sge[count].byte_count);
	}
	if (room < frame->len - stripped)
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;

	to = myna_buf_keyed(&wq->owner, sge, count, 0, MLX5_PERM_LOCAL_WRITE);
	if (myna_copy(&to, &addresses, MYNA_ETH_TYPE))
		return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;

	to.offset = MYNA_ETH_TYPE;
	return myna_copy(&to, &rest, frame->len - stripped - MYNA_ETH_TYPE) ?
	       MLX5_CQE_SYNDROME_LOCAL_PROT_ERR : 0;
}

/* Put the queue in error, and complete every receive that it holds. */
void myna_eth_rq_flush(struct myna_eth_rq *rq)
{
	struct myna_wq *wq = &rq->wq;

	wq->state = MLX5_RQC_STATE_ERR;
	for (u16 posted = myna_wq_posted(wq); posted; posted--, wq->consumer++)
		myna_wq_complete_error(wq, MLX5_CQE_RESP_ERR, 0, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}

/* @cqe holds what steering has found: the hash and the flow tag. */
void myna_eth_rq_deliver(struct myna_eth_rq *rq, const struct myna_frame *frame,
			 struct mlx5_cqe64 *cqe)
{
	u32 stripped = rq->strip_vlan && frame->tag_type == ETH_P_8021Q ? MYNA_VLAN_SIZE : 0;
	struct myna_engine *eng = rq->wq.eth->eng;
	struct myna_wq *wq = &rq->wq;
	u8 syndrome;

	if (wq->state != MLX5_RQC_STATE_RDY)
		return;

	if (!myna_wq_posted(wq)) {
		struct myna_counter_set *set = myna_find(eng, MYNA_COUNTER_SET, rq->counter_set);

		myna_count(set ?: &eng->counters, DROP_NO_RECEIVE, 1);
		return;
	}

	syndrome = scatter(wq, frame, stripped);
	if (syndrome) {
		myna_wq_complete_error(wq, MLX5_CQE_RESP_ERR, 0, syndrome);
	} else {
		describe(cqe, frame, stripped);
		myna_wq_complete(wq, cqe, MLX5_CQE_RESP_SEND);
	}
	wq->consumer++;

	/* Anyone can send a long frame, so one costs a receive but not the queue. */
	if (syndrome && syndrome != MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR)
		myna_eth_rq_flush(rq);
}
