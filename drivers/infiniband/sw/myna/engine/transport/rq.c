// SPDX-License-Identifier: GPL-2.0
/* Receive WQEs, from a QP's own queue or a shared one: taken, filled and completed. */
#include "responder.h"

struct myna_srq *myna_xrc_srq(struct myna_qp *qp, u32 srqn)
{
	struct myna_srq *srq = myna_find(qp->eng, MYNA_SRQ, srqn);

	return srq && qp->xrcd && srq->xrcd == qp->xrcd ? srq : NULL;
}

/* A doorbell record that counts more receives than the ring holds is ignored. */
bool myna_rq_posted(const struct myna_qp *qp)
{
	int producer = qp->rq.size ? myna_qp_doorbell(qp, MLX5_RCV_DBR) : -ENOENT;
	u16 posted = producer < 0 ? 0 : producer - READ_ONCE(qp->rq.head);

	return posted && posted <= qp->rq.size;
}

static bool take_own(struct myna_qp *qp, struct myna_recv *recv)
{
	struct myna_rq *rq = &qp->rq;
	u32 stride = MLX5_SEND_WQE_DS << rq->log_sge;
	const void *wqe = NULL;

	if (myna_rq_posted(qp))
		wqe = myna_ring_at(qp->eng, &qp->ring, (rq->head & (rq->size - 1)) * stride, stride,
				   false);
	else if (!rq->size || myna_qp_doorbell(qp, MLX5_RCV_DBR) >= 0)
		return false;
	if (unlikely(!wqe)) {
		myna_qp_dma_fault(qp);
		return false;
	}

	memcpy(recv->sge, wqe, stride);
	recv->index = rq->head;
	WRITE_ONCE(rq->head, rq->head + 1);
	return true;
}

/* Take a receive WQE, or reuse the one that a dropped message left behind. */
bool myna_recv_take(struct myna_conn *conn, u32 srqn)
{
	struct myna_recv *recv = &conn->recv;
	struct myna_qp *qp = conn->qp;
	struct myna_srq *srq = qp->srq;
	u64 capacity = 0;
	u8 max_sge;

	if (recv->held && recv->srqn == srqn)
		return true;
	myna_recv_abort(conn, MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR, MYNA_CAUSE_XRC_SRQ);

	if (qp->xrcd)
		srq = myna_xrc_srq(qp, srqn);
	if (!(srq ? myna_srq_take(srq, recv->sge, &recv->index) : take_own(qp, recv)))
		return false;

	max_sge = srq ? BIT(srq->log_sge) - 1 : BIT(qp->rq.log_sge);
	for (recv->nsge = 0; recv->nsge < max_sge; recv->nsge++) {
		if (recv->sge[recv->nsge].lkey == cpu_to_be32(MYNA_LKEY_END))
			break;
		capacity += be32_to_cpu(recv->sge[recv->nsge].byte_count);
	}
	recv->capacity = min_t(u64, capacity, BIT_ULL(MYNA_LOG_MAX_MSG));
	recv->pd = srq ? srq->pd->id : qp->owner.pd;
	recv->srqn = srqn;
	recv->held = true;
	return true;
}

/* Returns as myna_copy() does. After the @last bytes of a message, no further page is needed. */
int myna_recv_scatter(struct myna_conn *conn, u32 offset, const struct myna_buf *src, u32 len,
		      bool last)
{
	const struct myna_recv *recv = &conn->recv;
	struct myna_owner owner = myna_responder_owner(conn->qp, recv->pd);
	struct myna_buf to;
	int cause;

	if ((u64)offset + len > recv->capacity)
		return MYNA_CAUSE_TOO_LONG;

	to = myna_buf_keyed(&owner, recv->sge, recv->nsge, offset, MLX5_PERM_LOCAL_WRITE);
	cause = myna_copy(&to, src, len);
	if (unlikely(cause == MYNA_PAGE_WAIT) && last && owner.miss->state == MYNA_MISS_FOUND)
		owner.miss->len = min(owner.miss->len, len);
	return cause;
}

/* An XRC receive completes on the CQ of its SRQ, if that still exists. */
static void post(struct myna_conn *conn, struct mlx5_cqe64 *cqe)
{
	struct myna_qp *qp = conn->qp;
	struct myna_srq *srq;

	conn->recv.held = false;
	cqe->wqe_counter = cpu_to_be16(conn->recv.index);
	if (!qp->xrcd) {
		cqe->srqn = cpu_to_be32(qp->user_index);
		myna_qp_post_cqe(qp, qp->recv_cq, cqe);
		return;
	}

	srq = myna_xrc_srq(qp, conn->recv.srqn);
	if (!srq)
		return;

	spin_lock(&srq->lock);
	cqe->srqn = cpu_to_be32(srq->user_index);
	if (!srq->dead)
		myna_qp_post_cqe(qp, srq->cq, cqe);
	spin_unlock(&srq->lock);
}

/* @cqe has the length and the source; the message's @last packet gives the rest. */
void myna_recv_complete(struct myna_conn *conn, struct mlx5_cqe64 *cqe,
			const struct myna_pkt *last)
{
	u8 opcode = MLX5_CQE_RESP_SEND;

	if (last->flags & MYNA_PKT_WRITE)
		opcode = MLX5_CQE_RESP_WR_IMM;
	else if (last->flags & MYNA_PKT_IMM)
		opcode = MLX5_CQE_RESP_SEND_IMM;
	else if (last->flags & MYNA_PKT_INVALIDATE)
		opcode = MLX5_CQE_RESP_SEND_INV;

	if (opcode != MLX5_CQE_RESP_SEND)
		cqe->immediate = last->imm;
	cqe->op_own = FIELD_PREP(MYNA_CQE_OPCODE, opcode) |
		      (last->solicited ? MYNA_CQE_SOLICITED : 0);
	post(conn, cqe);
}

/* Complete the held receive in error, if there is one. */
void myna_recv_abort(struct myna_conn *conn, u8 syndrome, u8 cause)
{
	struct mlx5_cqe64 cqe = {};

	if (conn->recv.held) {
		myna_cqe_set_error(&cqe, MLX5_CQE_RESP_ERR, syndrome, cause);
		post(conn, &cqe);
	}
}

/* Returns true if more may be left. */
bool myna_rq_flush(struct myna_qp *qp)
{
	struct myna_conn *conn = &qp->rq.conn;
	int left = MYNA_QUANTUM;

	lockdep_assert_held(&qp->rq.lock);
	myna_early_purge(conn);
	WRITE_ONCE(conn->nresponses, 0);
	do
		myna_recv_abort(conn, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, READ_ONCE(qp->last_cause));
	while (--left && qp->rq.size && myna_recv_take(conn, 0));

	if ((qp->srq || qp->xrcd) && !qp->rq.flushed)
		myna_async_event(qp->eng, &qp->events, MLX5_EVENT_TYPE_SRQ_LAST_WQE);
	qp->rq.flushed = true;
	return !left;
}
