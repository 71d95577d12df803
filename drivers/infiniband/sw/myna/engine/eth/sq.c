// SPDX-License-Identifier: GPL-2.0
/* Ethernet send queues: WQEs become frames, with checksums, VLAN tags and segmentation. */
#include "eth.h"

#define QUANTUM		64	/* WQEs and frames in one turn */
/* What mlx5's netdev may hand over at once, and so many frames that no one WQE takes long */
#define MAX_LSO_BYTES	(2 << MYNA_LOG_MAX_LSO)
#define MAX_SEGMENTS	8192

#define INLINE_HEADER_SIZE	GENMASK(9, 0)
#define TCP_FIN_PSH	0x09
#define TCP_CWR		0x80

struct eth_wqe {
	struct mlx5_wqe_ctrl_seg ctrl;
	u8 segments[MYNA_MAX_WQE_SIZE];		/* the Ethernet segment comes first */
};

/* What a WQE asks to send: a header that was inline, and then a payload */
struct message {
	u8 frame[MYNA_MAX_FRAME + MYNA_VLAN_SIZE];
	u32 header_len;
	struct myna_buf payload;
	u32 payload_len;
	const struct mlx5_wqe_eth_seg *eth;
};

/* Functions that return u8 return 0 or a MLX5_CQE_SYNDROME_*. */

static u8 find_payload(struct myna_eth_sq *sq, struct message *msg, void *segments, u32 size)
{
	const struct mlx5_wqe_data_seg *sge = segments;
	u32 count = size / sizeof(*sge);
	u64 total = 0;

	if (count && be32_to_cpu(sge->byte_count) & MLX5_INLINE_SEG) {
		msg->payload = myna_buf_flat(segments + sizeof(sge->byte_count));
		msg->payload_len = be32_to_cpu(sge->byte_count) & ~MLX5_INLINE_SEG;
		return msg->payload_len > size - sizeof(sge->byte_count) ?
		       MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR : 0;
	}

	for (u32 i = 0; i < count; i++)
		total += be32_to_cpu(sge[i].byte_count);
	msg->payload = myna_buf_keyed(&sq->wq.owner, sge, count, 0, MLX5_PERM_LOCAL_READ);
	msg->payload_len = total;
	return total > MAX_LSO_BYTES ? MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR : 0;
}

static u8 decode(struct myna_eth_sq *sq, struct eth_wqe *wqe, u32 size, struct message *msg)
{
	const struct mlx5_wqe_eth_seg *eth = (const void *)wqe->segments;
	u32 start = eth->inline_hdr.start - (const u8 *)wqe, end;
	u16 field = be16_to_cpu(eth->inline_hdr.sz);

	msg->eth = eth;
	msg->header_len = field & MLX5_ETH_WQE_INSERT_VLAN ? 0 : field & INLINE_HEADER_SIZE;
	end = ALIGN(start + msg->header_len, MLX5_SEND_WQE_DS);
	if (end > size)
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;

	memcpy(msg->frame, (u8 *)wqe + start, msg->header_len);
	return find_payload(sq, msg, (u8 *)wqe + end, size - end);
}

/* Put the next @len bytes of the payload after the header. */
static u8 take_payload(struct message *msg, u32 len)
{
	struct myna_buf to = myna_buf_flat(msg->frame + msg->header_len);

	if (len && myna_copy(&to, &msg->payload, len))
		return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;

	if (msg->payload.flat)
		msg->payload.flat += len;
	else
		msg->payload.offset += len;
	return 0;
}

static u32 insert_tag(u8 *data, u32 len, const struct mlx5_wqe_eth_seg *eth)
{
	u16 type = be16_to_cpu(eth->insert.type);
	u8 *tag = data + MYNA_ETH_TYPE;

	if (!(type & MLX5_ETH_WQE_INSERT_VLAN))
		return len;

	memmove(tag + MYNA_VLAN_SIZE, tag, len - MYNA_ETH_TYPE);
	put_unaligned_be16(type & MLX5_ETH_WQE_SVLAN ? ETH_P_8021AD : ETH_P_8021Q, tag);
	put_unaligned_be16(be16_to_cpu(eth->insert.vlan_tci), tag + 2);
	return len + MYNA_VLAN_SIZE;
}

static void transmit(struct myna_eth_sq *sq, u8 *data, u32 len)
{
	struct myna_eth *eth = sq->wq.eth;

	if (len < ETH_ZLEN) {
		memset(data + len, 0, ETH_ZLEN - len);
		len = ETH_ZLEN;
	}
	if (len + ETH_FCS_LEN > eth->mtu) {
		eth->sent.too_long.frames++;
		eth->sent.too_long.bytes += len;
	} else if (eth->up) {
		myna_traffic_count(eth->sent.eth, data, len);
		myna_env_eth_send(eth, data, len, sq->domain);
	}
}

static void set_checksums(const struct myna_frame *frame, u8 flags)
{
	if (flags & MLX5_ETH_WQE_L3_CSUM && frame->ip_version == 4)
		myna_ipv4_set_checksum(frame->data + frame->l3);
	if (flags & MLX5_ETH_WQE_L4_CSUM)
		myna_frame_set_l4_checksum(frame);
}

static u8 send_frame(struct myna_eth_sq *sq, struct message *msg)
{
	u32 len = msg->header_len + msg->payload_len;
	struct myna_frame frame;
	u8 syndrome;

	if (len < ETH_HLEN || len > MYNA_MAX_FRAME)
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;

	syndrome = take_payload(msg, msg->payload_len);
	if (syndrome)
		return syndrome;

	myna_frame_parse(&frame, msg->frame, len);
	set_checksums(&frame, msg->eth->cs_flags);
	transmit(sq, msg->frame, insert_tag(msg->frame, len, msg->eth));
	return 0;
}

static void add_be16(u8 *field, u16 amount)
{
	put_unaligned_be16(get_unaligned_be16(field) + amount, field);
}

/* Turn the header of a whole message into that of its segment @index, of @mss bytes each. */
static void fit_header(struct myna_frame *frame, u32 index, u32 mss, bool last)
{
	u8 *ip = frame->data + frame->l3, *l4 = frame->data + frame->l4;

	frame->end = frame->len;
	if (frame->ip_version == 4) {
		put_unaligned_be16(frame->len - frame->l3, ip + MYNA_IPV4_LENGTH);
		add_be16(ip + MYNA_IPV4_ID, index);
	} else {
		put_unaligned_be16(frame->len - frame->l3 - MYNA_IPV6_SIZE, ip + MYNA_IPV6_LENGTH);
	}

	if (frame->protocol == MYNA_PROTO_UDP) {
		put_unaligned_be16(frame->len - frame->l4, l4 + MYNA_UDP_LENGTH);
		return;
	}
	put_unaligned_be32(get_unaligned_be32(l4 + MYNA_TCP_SEQUENCE) + index * mss,
			   l4 + MYNA_TCP_SEQUENCE);
	l4[MYNA_TCP_FLAGS] &= ~((index ? TCP_CWR : 0) | (last ? 0 : TCP_FIN_PSH));
}

static u8 send_segments(struct myna_eth_sq *sq, struct message *msg, int *budget)
{
	u32 mss = be16_to_cpu(msg->eth->mss), left = msg->payload_len, index = 0;
	u8 header[INLINE_HEADER_SIZE];
	struct myna_frame frame;

	if (!myna_frame_parse(&frame, msg->frame, msg->header_len) || !frame.l4)
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
	if (!mss || left > mss * MAX_SEGMENTS || msg->header_len + min(mss, left) > MYNA_MAX_FRAME)
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;

	memcpy(header, msg->frame, msg->header_len);
	do {
		u32 len = min(mss, left);
		u8 syndrome = take_payload(msg, len);

		if (syndrome)
			return syndrome;

		left -= len;
		frame.len = msg->header_len + len;
		memcpy(msg->frame, header, msg->header_len);
		fit_header(&frame, index++, mss, !left);
		set_checksums(&frame, MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM);
		transmit(sq, msg->frame, frame.len);
		--*budget;
	} while (left);
	return 0;
}

static u8 execute(struct myna_eth_sq *sq, struct eth_wqe *wqe, u8 opcode, u32 size, int *budget)
{
	struct message msg;

	if (opcode == MLX5_OPCODE_NOP)
		return 0;
	if ((opcode != MLX5_OPCODE_SEND && opcode != MLX5_OPCODE_LSO) || !sq->domain ||
	    size < sizeof(wqe->ctrl) + sizeof(struct mlx5_wqe_eth_seg) ||
	    !myna_wq_read(&sq->wq, sizeof(wqe->ctrl), wqe->segments, size - sizeof(wqe->ctrl)))
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;

	return decode(sq, wqe, size, &msg) ?:
	       opcode == MLX5_OPCODE_LSO ? send_segments(sq, &msg, budget) : send_frame(sq, &msg);
}

/* Serve the next WQE, which lies within the @posted blocks. A fault flushes those after it. */
static void serve(struct myna_eth_sq *sq, u16 posted, int *budget)
{
	struct myna_wq *wq = &sq->wq;
	u8 syndrome, opcode;
	struct eth_wqe wqe;
	u32 size, blocks;

	if (!myna_wq_read(wq, 0, &wqe.ctrl, sizeof(wqe.ctrl)))
		memset(&wqe.ctrl, 0, sizeof(wqe.ctrl));

	opcode = FIELD_GET(MYNA_WQE_OPCODE, be32_to_cpu(wqe.ctrl.opmod_idx_opcode));
	size = (be32_to_cpu(wqe.ctrl.qpn_ds) & MLX5_WQE_CTRL_DS_MASK) * MLX5_SEND_WQE_DS;
	blocks = DIV_ROUND_UP(size, MLX5_SEND_WQE_BB);
	if (wq->state == MLX5_SQC_STATE_ERR)
		syndrome = MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
	else if (!blocks || blocks > posted)
		syndrome = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
	else
		syndrome = execute(sq, &wqe, opcode, size, budget);

	if (syndrome) {
		wq->state = MLX5_SQC_STATE_ERR;
		myna_wq_complete_error(wq, MLX5_CQE_REQ_ERR, opcode, syndrome);
	} else if (wqe.ctrl.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) {
		struct mlx5_cqe64 cqe = {
			.sop_drop_qpn = cpu_to_be32(FIELD_PREP(MYNA_CQE_WQE_OPCODE, opcode) |
						    wq->obj.id),
		};

		myna_wq_complete(wq, &cqe, MLX5_CQE_REQ);
	}
	wq->consumer += clamp_t(u32, blocks, 1, posted);
}

bool myna_eth_sq_run(struct myna_task *task)
{
	struct myna_eth_sq *sq = container_of(task, struct myna_eth_sq, task);

	for (int budget = QUANTUM; budget > 0; budget--) {
		u16 posted = myna_wq_posted(&sq->wq);

		if (!posted || sq->wq.state == MLX5_SQC_STATE_RST)
			return false;
		serve(sq, posted, &budget);
	}
	return true;
}

void myna_eth_doorbell(struct myna_eth *eth, u32 uarn, u32 sqn)
{
	struct myna_eth_sq *sq = myna_find(eth->eng, MYNA_ETH_SQ, sqn);

	if (sq && sq->uarn == uarn)
		myna_task_wake(&sq->task);
}
