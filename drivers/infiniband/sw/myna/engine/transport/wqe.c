// SPDX-License-Identifier: GPL-2.0
/* Send WQEs: copied from the ring once, checked, and turned into requests. */
#include "requester.h"

#define ON(transport)	BIT(MYNA_##transport >> 5)
#define RELIABLE	(ON(RC) | ON(XRC) | ON(DC))
#define CONNECTED	(RELIABLE | ON(UC))
#define ANYWHERE	(CONNECTED | ON(UD))

#define INLINE_SIZE	GENMASK(9, 0)
#define AV_SL		GENMASK(3, 1)	/* in stat_rate_sl */

/* For a SEND or WRITE, the operations are those of its last and only packets. */
static const struct rule {
	u16 kind;
	u8 transports;
	u8 only;
	u8 last;
} rules[MYNA_OPCODE_MMO + 1] = {
	[MLX5_OPCODE_NOP] = { 0, ANYWHERE },
	[MLX5_OPCODE_UMR] = { 0, CONNECTED },
	[MYNA_OPCODE_MMO] = { 0, ON(RC) | ON(DC) },
	[MLX5_OPCODE_SEND] = { MYNA_PKT_SEND, ANYWHERE, IB_OPCODE_SEND_ONLY, IB_OPCODE_SEND_LAST },
	[MLX5_OPCODE_SEND_IMM] = {
		MYNA_PKT_SEND, ANYWHERE,
		IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE, IB_OPCODE_SEND_LAST_WITH_IMMEDIATE,
	},
	[MLX5_OPCODE_SEND_INVAL] = {
		MYNA_PKT_SEND, RELIABLE,
		IB_OPCODE_SEND_ONLY_WITH_INVALIDATE, IB_OPCODE_SEND_LAST_WITH_INVALIDATE,
	},
	[MLX5_OPCODE_RDMA_WRITE] = {
		MYNA_PKT_WRITE, CONNECTED, IB_OPCODE_RDMA_WRITE_ONLY, IB_OPCODE_RDMA_WRITE_LAST,
	},
	[MLX5_OPCODE_RDMA_WRITE_IMM] = {
		MYNA_PKT_WRITE, CONNECTED,
		IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE, IB_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE,
	},
	[MLX5_OPCODE_RDMA_READ] = { MYNA_PKT_READ, RELIABLE, IB_OPCODE_RDMA_READ_REQUEST },
	[MLX5_OPCODE_ATOMIC_CS] = { MYNA_PKT_ATOMIC, RELIABLE, IB_OPCODE_COMPARE_SWAP },
	[MLX5_OPCODE_ATOMIC_FA] = { MYNA_PKT_ATOMIC, RELIABLE, IB_OPCODE_FETCH_ADD },
	[MLX5_OPCODE_ATOMIC_MASKED_CS] = { MYNA_PKT_ATOMIC, ON(RC) | ON(DC), MYNA_OP_MASKED_SWAP },
	[MLX5_OPCODE_ATOMIC_MASKED_FA] = { MYNA_PKT_ATOMIC, ON(RC) | ON(DC), MYNA_OP_MASKED_ADD },
};

/*
 * The top bit of a byte count marks inline data, and libmlx5 does not keep an SGE of 2 GiB
 * or more from setting it. No library posts inline data of no bytes, or beyond INLINE_SIZE.
 */
static bool is_huge_sge(struct myna_qp *qp, const struct mlx5_wqe_data_seg *sge)
{
	u32 len = be32_to_cpu(sge->byte_count) & ~MLX5_INLINE_SEG;

	return len ? len > INLINE_SIZE :
		     !!myna_find(qp->eng, MYNA_MKEY, be32_to_cpu(sge->lkey) >> 8);
}

/* From @pos to @end are inline bytes, SGEs, or both: UCX inlines a header before its payload. */
static int parse_data(struct myna_qp *qp, struct myna_swqe *wqe, u32 pos, u32 end)
{
	const struct mlx5_wqe_data_seg *sge = myna_swqe_at(&qp->sq, wqe, pos);
	u32 first = pos < end ? be32_to_cpu(sge->byte_count) : 0;
	u64 len;

	if (first & MLX5_INLINE_SEG) {
		wqe->inline_len = first & INLINE_SIZE;
		wqe->inlined = pos + sizeof(first);
		pos = ALIGN(wqe->inlined + wqe->inline_len, MLX5_SEND_WQE_DS);
		if (is_huge_sge(qp, sge))
			return MYNA_CAUSE_TOO_LONG;
		if (myna_swqe_fetches(wqe) || pos > end)
			return MYNA_CAUSE_BAD_WQE;
	}

	wqe->sges = pos;
	wqe->nsge = (end - pos) / sizeof(*sge);
	sge = myna_swqe_at(&qp->sq, wqe, pos);
	len = wqe->inline_len;
	for (int i = 0; i < wqe->nsge; i++)
		len += be32_to_cpu(sge[i].byte_count);

	if (wqe->kind == MYNA_PKT_ATOMIC)
		return len < wqe->len ? MYNA_CAUSE_TOO_LONG : 0;
	if (len > BIT_ULL(qp->transport == MYNA_UD ? qp->log_mtu : MYNA_LOG_MAX_MSG))
		return MYNA_CAUSE_TOO_LONG;
	wqe->len = len;
	return 0;
}

/* After the control segment: an SRQ number or address vector, an address, operands, data */
static int parse(struct myna_qp *qp, struct myna_swqe *wqe, u32 size, u8 opmod)
{
	u32 pos = sizeof(struct mlx5_wqe_ctrl_seg);
	const struct rule *rule;

	if (wqe->opcode >= ARRAY_SIZE(rules))
		return MYNA_CAUSE_BAD_OPCODE;
	rule = &rules[wqe->opcode];
	if (!(rule->transports & BIT(qp->transport >> 5)))
		return MYNA_CAUSE_BAD_OPCODE;
	if (qp->st == MLX5_QP_ST_REG_UMR && rule->kind)
		return MYNA_CAUSE_BAD_OPCODE;
	if (wqe->opcode == MLX5_OPCODE_UMR && size < offsetof(struct myna_umr_wqe, list))
		return MYNA_CAUSE_BAD_WQE;
	if (wqe->opcode == MYNA_OPCODE_MMO)
		return myna_memcpy_parse(&qp->sq, wqe, size, opmod);
	if (!rule->kind)
		return 0;

	wqe->kind = rule->kind;
	if (qp->transport == MYNA_XRC)
		pos += sizeof(struct mlx5_wqe_xrc_seg);
	else if (qp->transport == MYNA_UD || qp->transport == MYNA_DC)
		pos += sizeof(struct mlx5_av);

	wqe->remote = pos;
	if (wqe->kind != MYNA_PKT_SEND)
		pos += sizeof(struct mlx5_wqe_raddr_seg);
	if (wqe->kind == MYNA_PKT_ATOMIC) {
		bool masked = myna_op_flags[rule->only] & MYNA_PKT_MASKS;

		if (masked && opmod != MYNA_OPMOD_4_BYTES && opmod != MYNA_OPMOD_8_BYTES)
			return MYNA_CAUSE_BAD_WQE;
		wqe->len = masked && opmod == MYNA_OPMOD_4_BYTES ? sizeof(u32) : sizeof(u64);
		/* A masked compare-and-swap has four operands, and the others have two. */
		pos += ALIGN(wqe->len * (wqe->opcode == MLX5_OPCODE_ATOMIC_MASKED_CS ? 4 : 2),
			     MLX5_SEND_WQE_DS);
	}
	return pos > size ? MYNA_CAUSE_BAD_WQE : parse_data(qp, wqe, pos, size);
}

static __always_inline bool copy_wqebb(struct myna_qp *qp, const struct myna_swqe *wqe, u32 n)
{
	struct myna_sq *sq = &qp->sq;
	u32 offset = sq->offset + ((sq->tail + n) & (sq->size - 1)) * MLX5_SEND_WQE_BB;
	const void *block = myna_ring_at(qp->eng, &qp->ring, offset, MLX5_SEND_WQE_BB, false);

	if (likely(block))
		memcpy(myna_swqe_at(sq, wqe, n * MLX5_SEND_WQE_BB), block, MLX5_SEND_WQE_BB);
	else
		myna_qp_dma_fault(qp);
	return block;
}

/* Copy and parse the next WQE, if any fits the shadow ring. A bad WQE is marked as failed. */
bool myna_wqe_fetch(struct myna_qp *qp)
{
	int producer = myna_qp_doorbell(qp, MLX5_SND_DBR);
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe(sq, sq->tail);
	const struct mlx5_wqe_ctrl_seg *ctrl;
	u16 posted = producer - sq->tail;
	u16 used = sq->tail - sq->head;
	u32 size, nbb, head;
	int cause = 0;

	if (unlikely(producer < 0)) {
		myna_qp_dma_fault(qp);
		return false;
	}
	if (!posted || used > sq->shadow_mask)
		return false;
	if (posted > sq->size - used) {
		myna_qp_fail(qp, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, MYNA_CAUSE_BAD_DOORBELL,
			     MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
		return false;
	}

	if (!copy_wqebb(qp, wqe, 0))
		return false;
	ctrl = myna_swqe_at(sq, wqe, 0);
	head = be32_to_cpu(ctrl->opmod_idx_opcode);
	size = FIELD_GET(MYNA_WQE_DS, be32_to_cpu(ctrl->qpn_ds)) * MLX5_SEND_WQE_DS;
	nbb = DIV_ROUND_UP(size, MLX5_SEND_WQE_BB);
	if (!nbb || nbb > posted || nbb > MLX5_SEND_WQE_MAX_WQEBBS) {
		cause = MYNA_CAUSE_BAD_WQE;
		nbb = clamp_t(u32, nbb, 1, min_t(u32, posted, MLX5_SEND_WQE_MAX_WQEBBS));
	}
	if (used + nbb > sq->shadow_mask + 1)
		return false;
	for (u32 n = 1; n < nbb; n++)
		if (!copy_wqebb(qp, wqe, n))
			return false;

	*wqe = (struct myna_swqe){
		.psn = sq->next_psn, .nbb = nbb, .opcode = FIELD_GET(MYNA_WQE_OPCODE, head),
	};
	cause = cause ?: parse(qp, wqe, size, FIELD_GET(MYNA_WQE_OPMOD, head));
	if (cause)
		myna_swqe_fail(wqe, cause == MYNA_CAUSE_TOO_LONG ?
			       MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR :
			       MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, cause);
	else if (wqe->kind)
		wqe->npsn = myna_packets(wqe->len, qp->log_mtu);

	trace_myna_wqe_bytes(qp, ctrl, min(size, nbb * MLX5_SEND_WQE_BB));
	trace_myna_wqe(qp->obj.id, sq->tail, wqe->opcode, wqe->len, wqe->psn);
	sq->next_psn += wqe->npsn;
	sq->tail += nbb;
	return true;
}

/* Write a response into the WQE's local memory. Returns as myna_copy() does. */
int myna_wqe_scatter(struct myna_qp *qp, const struct myna_swqe *wqe, u32 offset,
		     const struct myna_buf *from, u32 len)
{
	struct myna_buf to = myna_wqe_buf(qp, wqe, offset);
	int cause = myna_copy(&to, from, len);

	if (unlikely(cause == MYNA_PAGE_WAIT))
		myna_fault_report(qp, &qp->sq.fault);
	return cause;
}

void myna_av_path(const struct mlx5_av *av, u32 qpn, struct myna_path *path)
{
	u32 word = be32_to_cpu(av->grh_gid_fl);

	memcpy(&path->dgid, av->rgid, sizeof(path->dgid));
	memcpy(path->dmac, av->rmac, sizeof(path->dmac));
	path->gid_index = FIELD_GET(MYNA_AV_GID_INDEX, word);
	path->flow_label = FIELD_GET(MYNA_AV_FLOW_LABEL, word);
	path->tclass = av->tclass;
	path->hop_limit = av->hop_limit;
	path->sl = FIELD_GET(AV_SL, av->stat_rate_sl);
	path->sport = rdma_get_udp_sport(path->flow_label, qpn,
					 be32_to_cpu(av->dqp_dct) & MYNA_24BIT);
}

static void set_operands(const struct myna_swqe *wqe, const void *seg, struct myna_atomic *args)
{
	const struct mlx5_wqe_masked_atomic_seg *swap = seg;
	const struct myna_masked_add_seg *add = seg;

	*args = (struct myna_atomic){ .swap_add = be64_to_cpu(swap->swap_add) };
	switch (wqe->opcode) {
	case MLX5_OPCODE_ATOMIC_MASKED_FA:
		args->swap_mask = be64_to_cpu(add->boundary);
		break;
	case MLX5_OPCODE_ATOMIC_MASKED_CS:
		args->swap_mask = be64_to_cpu(swap->swap_add_mask);
		args->compare_mask = be64_to_cpu(swap->compare_mask);
		fallthrough;
	case MLX5_OPCODE_ATOMIC_CS:
		args->compare = be64_to_cpu(swap->compare);
	}
}

static void set_narrow_operands(const struct myna_swqe *wqe,
				const struct myna_narrow_atomic_seg *seg, struct myna_atomic *args)
{
	*args = (struct myna_atomic){ .swap_add = be32_to_cpu(seg->swap_add) };
	if (wqe->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA) {
		args->swap_mask = be32_to_cpu(seg->compare);
	} else {
		args->compare = be32_to_cpu(seg->compare);
		args->swap_mask = be32_to_cpu(seg->swap_mask);
		args->compare_mask = be32_to_cpu(seg->compare_mask);
	}
}

static void set_destination(struct myna_qp *qp, const struct myna_swqe *wqe, struct myna_pkt *pkt)
{
	const struct mlx5_av *av = myna_swqe_av(&qp->sq, wqe);

	pkt->sqpn = myna_qp_number(qp);
	pkt->srqn = 0;
	if (qp->transport == MYNA_XRC) {
		pkt->srqn = be32_to_cpu(((struct mlx5_wqe_xrc_seg *)av)->xrc_srqn) & MYNA_24BIT;
	} else if (qp->transport == MYNA_DC) {
		const struct myna_dci_session *session = myna_dci_at(&qp->sq.dci, wqe->session);

		myna_dci_header(qp, session, &pkt->dc);
		pkt->dqpn = session->dctn;
	} else if (qp->transport == MYNA_UD) {
		pkt->dqpn = be32_to_cpu(av->dqp_dct) & MYNA_24BIT;
		pkt->qkey = be32_to_cpu(av->key.qkey.qkey);
		if (pkt->qkey & MYNA_QKEY_FROM_QP)
			pkt->qkey = qp->qkey;
	}
}

static u8 operation(const struct myna_swqe *wqe, bool first, bool last)
{
	if (unlikely(myna_swqe_is_narrow(wqe)))
		return wqe->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA ? MYNA_OP_NARROW_ADD :
								     MYNA_OP_NARROW_SWAP;
	if (myna_swqe_fetches(wqe) || (first && last))
		return rules[wqe->opcode].only;
	if (last)
		return rules[wqe->opcode].last;
	if (wqe->kind == MYNA_PKT_SEND)
		return first ? IB_OPCODE_SEND_FIRST : IB_OPCODE_SEND_MIDDLE;
	return first ? IB_OPCODE_RDMA_WRITE_FIRST : IB_OPCODE_RDMA_WRITE_MIDDLE;
}

/* Describe the request that starts at @psn, and return how many PSNs it takes, up to @limit. */
u32 myna_wqe_request(struct myna_qp *qp, const struct myna_swqe *wqe, u32 psn, u32 limit,
		     struct myna_pkt *pkt)
{
	const struct mlx5_wqe_raddr_seg *remote = myna_swqe_at(&qp->sq, wqe, wqe->remote);
	const struct mlx5_wqe_ctrl_seg *ctrl = myna_swqe_at(&qp->sq, wqe, 0);
	u32 done = psn - wqe->psn, offset = done << qp->log_mtu;
	u32 npsn, len;

	npsn = min(wqe->npsn - done, limit);
	len = min(wqe->len - offset, npsn << qp->log_mtu);

	myna_pkt_init(pkt, qp->transport, operation(wqe, !done, done + npsn == wqe->npsn),
		      qp->remote_qpn, psn);
	set_destination(qp, wqe, pkt);
	if (wqe->kind != MYNA_PKT_SEND) {
		pkt->va = be64_to_cpu(remote->raddr) + offset;
		pkt->rkey = be32_to_cpu(remote->rkey);
		pkt->dma_len = wqe->kind == MYNA_PKT_READ ? len : wqe->len;
	}

	if (unlikely(myna_swqe_is_narrow(wqe))) {
		set_narrow_operands(wqe, (const void *)(remote + 1), &pkt->atomic);
	} else if (wqe->kind == MYNA_PKT_ATOMIC) {
		set_operands(wqe, remote + 1, &pkt->atomic);
	} else if (wqe->kind != MYNA_PKT_READ) {
		pkt->npsn = npsn;
		pkt->len = len;
		pkt->data = myna_wqe_buf(qp, wqe, offset);
		pkt->imm = ctrl->imm;
		pkt->solicited = ctrl->fm_ce_se & MLX5_WQE_CTRL_SOLICITED &&
				 pkt->flags & MYNA_PKT_LAST &&
				 pkt->flags & (MYNA_PKT_SEND | MYNA_PKT_IMM);
	}
	return npsn;
}
