// SPDX-License-Identifier: GPL-2.0
/*
 * Carrying out one request that is in sequence. A request that is refused for
 * now leaves the connection as it was, so that it can come again.
 */
#include "responder.h"

static const struct myna_verdict done;

static struct myna_verdict nak(u8 syndrome, u8 cause)
{
	return (struct myna_verdict){ .nak = syndrome, .cause = cause };
}

/* The verdict on a failed copy. A fault in the destination is answered with @syndrome. */
static struct myna_verdict copy_failed(int cause, u8 syndrome)
{
	if (cause & MYNA_SOURCE_FAULT)
		return (struct myna_verdict){ .cause = cause & U8_MAX, .source_fault = true };
	return nak(cause == MYNA_CAUSE_TOO_LONG ? MYNA_NAK_INVALID : syndrome, cause);
}

/* With XRC, the SRQ that a request names decides its PD. */
static bool find_owner(struct myna_qp *qp, const struct myna_pkt *pkt, struct myna_owner *owner)
{
	struct myna_srq *srq;

	*owner = myna_responder_owner(qp, qp->owner.pd);
	if (qp->transport != MYNA_XRC)
		return true;

	srq = myna_xrc_srq(qp, pkt->srqn);
	if (srq)
		owner->pd = srq->pd->id;
	return srq;
}

static void complete_receive(struct myna_conn *conn, const struct myna_pkt *pkt, u32 len)
{
	struct mlx5_cqe64 cqe = {
		.byte_cnt = cpu_to_be32(len),
		.flags_rqpn = cpu_to_be32(conn->remote_qpn),
	};

	myna_recv_complete(conn, &cqe, pkt);
}

static struct myna_verdict do_send(struct myna_conn *conn, const struct myna_owner *owner,
				   const struct myna_pkt *pkt, u32 offset)
{
	int cause;

	if (pkt->flags & MYNA_PKT_FIRST) {
		if (!myna_recv_take(conn, pkt->srqn))
			return nak(MYNA_NAK_RNR, 0);
	} else if (!conn->recv.held || conn->recv.srqn != pkt->srqn) {
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_XRC_SRQ);
	}

	cause = myna_recv_scatter(conn, offset, &pkt->data, pkt->len, pkt->flags & MYNA_PKT_LAST);
	if (cause)
		return copy_failed(cause, MYNA_NAK_OPERATION);

	if (pkt->flags & MYNA_PKT_INVALIDATE) {
		cause = myna_invalidate(owner, be32_to_cpu(pkt->imm));
		if (cause)
			return nak(MYNA_NAK_ACCESS, cause);
	}
	if (pkt->flags & MYNA_PKT_LAST)
		complete_receive(conn, pkt, offset + pkt->len);
	return done;
}

static struct myna_verdict do_write(struct myna_conn *conn, const struct myna_owner *owner,
				    const struct myna_pkt *pkt, u32 offset)
{
	struct myna_buf to = myna_buf_keyed(owner, &conn->target, 1, offset,
					    MLX5_PERM_REMOTE_WRITE);
	bool last = pkt->flags & MYNA_PKT_LAST;
	u32 total;
	int cause;

	if (!(conn->qp->access & MLX5_PERM_REMOTE_WRITE))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_QP_ACCESS);
	if (pkt->flags & MYNA_PKT_FIRST)
		conn->target = myna_range(pkt->rkey, pkt->va, pkt->dma_len);

	total = be32_to_cpu(conn->target.byte_count);
	if (total > BIT_ULL(MYNA_LOG_MAX_MSG) ||
	    (last ? pkt->len != total - offset : pkt->len >= total - offset))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_BAD_LENGTH);

	/* Check the whole range before any byte is written. */
	if (pkt->flags & MYNA_PKT_FIRST && (!last || pkt->flags & MYNA_PKT_IMM)) {
		cause = myna_check(&to, total);
		/* The receive then reports the error. A DCT's receives are for all its peers. */
		if (cause && pkt->flags & MYNA_PKT_IMM && !conn->qp->dct)
			myna_recv_take(conn, pkt->srqn);
		if (cause)
			return nak(MYNA_NAK_ACCESS, cause);
	}
	if (pkt->flags & MYNA_PKT_IMM && !myna_recv_take(conn, pkt->srqn))
		return nak(MYNA_NAK_RNR, 0);

	cause = myna_copy(&to, &pkt->data, pkt->len);
	if (cause)
		return copy_failed(cause, MYNA_NAK_ACCESS);
	if (last)
		myna_count(conn->qp->counters, RX_WRITES, 1);
	if (pkt->flags & MYNA_PKT_IMM)
		complete_receive(conn, pkt, total);
	return done;
}

static bool may_fetch(const struct myna_qp *qp, u8 right)
{
	return qp->access & right && qp->max_dest_rd_atomic;
}

/* Check a READ and describe its response, whose data is read when it is sent. */
struct myna_verdict myna_admit_read(struct myna_conn *conn, const struct myna_pkt *pkt,
				    struct myna_response *rsp)
{
	struct mlx5_wqe_data_seg range = myna_range(pkt->rkey, pkt->va, pkt->dma_len);
	struct myna_owner owner;
	struct myna_buf from;
	int cause;

	if (!find_owner(conn->qp, pkt, &owner))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_XRC_SRQ);
	if (!may_fetch(conn->qp, MLX5_PERM_REMOTE_READ))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_QP_ACCESS);
	if (pkt->dma_len > BIT_ULL(MYNA_LOG_MAX_MSG))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_BAD_LENGTH);

	from = myna_buf_keyed(&owner, &range, 1, 0, MLX5_PERM_REMOTE_READ);
	cause = myna_check(&from, pkt->dma_len);
	if (cause)
		return nak(MYNA_NAK_ACCESS, cause);

	myna_count(conn->qp->counters, RX_READS, rsp->repeated ? 0 : 1);
	rsp->va = pkt->va;
	rsp->rkey = pkt->rkey;
	rsp->len = pkt->dma_len;
	rsp->pd = owner.pd;
	return done;
}

/* A READ of one packet on RC or DC, for a requester on this host. Returns false for any refusal. */
bool myna_read_into(struct myna_conn *conn, const struct myna_pkt *pkt, const struct myna_buf *to)
{
	struct mlx5_wqe_data_seg range = myna_range(pkt->rkey, pkt->va, pkt->dma_len);
	struct myna_owner owner = myna_responder_owner(conn->qp, conn->qp->owner.pd);
	struct myna_buf from = myna_buf_keyed(&owner, &range, 1, 0, MLX5_PERM_REMOTE_READ);

	if (!may_fetch(conn->qp, MLX5_PERM_REMOTE_READ) || pkt->dma_len > BIT(conn->log_mtu) ||
	    myna_copy(to, &from, pkt->dma_len))
		return false;

	myna_count(conn->qp->counters, RX_READS, 1);
	return true;
}

static struct myna_verdict do_atomic(struct myna_conn *conn, const struct myna_owner *owner,
				     const struct myna_pkt *pkt, struct myna_response *rsp)
{
	struct mlx5_wqe_data_seg range = myna_range(pkt->rkey, pkt->va, myna_atomic_size(pkt->op));
	struct myna_buf word = myna_buf_keyed(owner, &range, 1, 0, MLX5_PERM_ATOMIC);
	int cause = MYNA_CAUSE_MISALIGNED;

	if (!may_fetch(conn->qp, MLX5_PERM_ATOMIC))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_QP_ACCESS);
	if (IS_ALIGNED(pkt->va, myna_atomic_size(pkt->op)))
		cause = myna_atomic_apply(&word, pkt->op, &pkt->atomic, &rsp->va);
	if (cause)
		return nak(cause == MYNA_CAUSE_MISALIGNED ? MYNA_NAK_INVALID : MYNA_NAK_ACCESS,
			   cause);

	myna_count(conn->qp->counters, RX_ATOMICS, 1);
	rsp->atomic = true;
	return done;
}

static bool fits_mtu(const struct myna_pkt *pkt, u8 log_mtu)
{
	if (!(pkt->flags & MYNA_PKT_LAST))
		return pkt->len == pkt->npsn << log_mtu;
	return myna_packets(pkt->len, log_mtu) == pkt->npsn &&
	       (pkt->len || pkt->flags & MYNA_PKT_FIRST);
}

/* @rsp describes the response to a READ or atomic. */
struct myna_verdict myna_execute(struct myna_conn *conn, const struct myna_pkt *pkt,
				 struct myna_response *rsp)
{
	u16 kind = pkt->flags & MYNA_PKT_REQUEST;
	bool first = pkt->flags & MYNA_PKT_FIRST;
	u32 offset = first ? 0 : conn->offset;
	struct myna_verdict verdict;
	struct myna_owner owner;

	if (conn->message != (first ? 0 : kind))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_BAD_SEQUENCE);
	if (kind == MYNA_PKT_READ)
		return myna_admit_read(conn, pkt, rsp);
	if (!find_owner(conn->qp, pkt, &owner))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_XRC_SRQ);
	if (kind == MYNA_PKT_ATOMIC)
		return do_atomic(conn, &owner, pkt, rsp);
	if (!fits_mtu(pkt, conn->log_mtu))
		return nak(MYNA_NAK_INVALID, MYNA_CAUSE_BAD_LENGTH);

	verdict = kind == MYNA_PKT_SEND ? do_send(conn, &owner, pkt, offset) :
					  do_write(conn, &owner, pkt, offset);
	if (!verdict.nak && !verdict.source_fault) {
		conn->message = pkt->flags & MYNA_PKT_LAST ? 0 : kind;
		conn->offset = offset + pkt->len;
		if (!conn->message)
			myna_qp_delivered(conn->qp);
	}
	return verdict;
}
