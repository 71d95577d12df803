// SPDX-License-Identifier: GPL-2.0
/* A QP's locks and state, and the completions of both its roles. */
#include "qp.h"

void myna_qp_lock(struct myna_qp *qp)
	__acquires(&qp->sq.lock) __acquires(&qp->rq.lock)
{
	spin_lock_bh(&qp->sq.lock);
	spin_lock(&qp->rq.lock);
}

void myna_qp_unlock(struct myna_qp *qp)
	__releases(&qp->rq.lock) __releases(&qp->sq.lock)
{
	spin_unlock(&qp->rq.lock);
	spin_unlock_bh(&qp->sq.lock);
}

/* Fails if the holder of the QP's other lock has just moved it to error. */
bool myna_qp_move(struct myna_qp *qp, u32 from, u32 to)
{
	if (cmpxchg(&qp->state, from, to) != from)
		return false;

	trace_myna_state(qp->obj.id, from, to, MYNA_CAUSE_NONE);
	return true;
}

/* Enter the error state, under either lock. The QP's task does the flushing. */
void myna_qp_fail(struct myna_qp *qp, u8 syndrome, u8 cause, u8 event)
{
	u32 from;

	if (myna_qp_state(qp) == MLX5_QP_STATE_ERR)
		return;

	/* The other role flushes with this cause as soon as it sees the state. */
	myna_qp_note_error(qp, syndrome, cause);
	from = xchg(&qp->state, MLX5_QP_STATE_ERR);
	if (from == MLX5_QP_STATE_ERR)
		return;

	trace_myna_state(qp->obj.id, from, MLX5_QP_STATE_ERR, cause);
	if (event != MYNA_NO_EVENT && !qp->dct)
		myna_async_event(qp->eng, &qp->events, event);
	myna_task_wake(&qp->task);
}

/* The QP's ring or doorbell record is not mapped. */
void myna_qp_dma_fault(struct myna_qp *qp)
{
	myna_qp_fail(qp, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, MYNA_CAUSE_DMA,
		     MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
}

void myna_cqe_set_error(struct mlx5_cqe64 *cqe, u8 opcode, u8 syndrome, u8 cause)
{
	struct mlx5_err_cqe *err = (struct mlx5_err_cqe *)cqe;

	err->op_own = FIELD_PREP(MYNA_CQE_OPCODE, opcode);
	err->syndrome = syndrome;
	err->vendor_err_synd = cause;
}

void myna_qp_post_cqe(struct myna_qp *qp, struct myna_cq *cq, struct mlx5_cqe64 *cqe)
{
	cqe->sop_drop_qpn |= cpu_to_be32(qp->obj.id);
	if (FIELD_GET(MYNA_CQE_OPCODE, cqe->op_own) >= MLX5_CQE_REQ_ERR)
		myna_count(qp->counters, ERROR_CQES, 1);
	if (!myna_cq_post(cq, cqe))
		myna_qp_fail(qp, 0, MYNA_CAUSE_CQ_OVERRUN, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
}
