// SPDX-License-Identifier: GPL-2.0
/* Completing send WQEs in order: with success, with an error, or flushed. */
#include "requester.h"

/* Complete the oldest WQE. A successful WQE gets a CQE only if it is signaled. */
static void pop(struct myna_qp *qp, u8 syndrome, u8 cause)
{
	struct myna_sq *sq = &qp->sq;
	const struct myna_swqe *wqe = myna_swqe(sq, sq->head);
	const struct mlx5_wqe_ctrl_seg *ctrl = myna_swqe_at(sq, wqe, 0);

	if (syndrome || ctrl->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) {
		struct mlx5_cqe64 cqe = {
			.srqn = cpu_to_be32(qp->user_index),
			.sop_drop_qpn = cpu_to_be32(FIELD_PREP(MYNA_CQE_WQE_OPCODE, wqe->opcode)),
			.wqe_counter = cpu_to_be16(sq->head),
		};

		if (syndrome)
			myna_cqe_set_error(&cqe, MLX5_CQE_REQ_ERR, syndrome, cause);
		else
			cqe.byte_cnt = cpu_to_be32(wqe->len);
		myna_qp_post_cqe(qp, qp->send_cq, &cqe);
	}
	if (sq->cur == sq->head)
		sq->cur += wqe->nbb;
	sq->head += wqe->nbb;
}

/* Fail the oldest WQE. The QP's state changes before the CQE can be polled. */
void myna_fail_head(struct myna_qp *qp, u8 syndrome, u8 cause)
{
	u32 state = myna_qp_state(qp);

	if (myna_qp_reliable(qp)) {
		myna_qp_fail(qp, syndrome, cause, MYNA_NO_EVENT);
	} else if (state != MLX5_QP_STATE_ERR && myna_qp_move(qp, state, MLX5_QP_STATE_SQER)) {
		qp->last_syndrome = syndrome;
		qp->last_cause = cause;
		myna_task_wake(&qp->task);
	}
	pop(qp, syndrome, cause);
}

/* Complete the WQEs that are acknowledged or have failed, oldest first. */
void myna_retire(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
	while (sq->head != sq->tail && myna_qp_sends(qp)) {
		const struct myna_swqe *wqe = myna_swqe(sq, sq->head);

		if (!wqe->started)
			break;
		if (wqe->syndrome)
			myna_fail_head(qp, wqe->syndrome, wqe->cause);
		else if (!myna_before(sq->una, myna_swqe_end(wqe)))
			pop(qp, 0, 0);
		else
			return;
	}

	if (myna_qp_state(qp) == MLX5_QP_STATE_SQ_DRAINING &&
	    myna_qp_move(qp, MLX5_QP_STATE_SQ_DRAINING, MLX5_QP_STATE_SQD) && qp->drained_event)
		myna_async_event(qp->eng, &qp->events, MLX5_EVENT_TYPE_SQ_DRAINED);
}

/* Flush a turn's worth of WQEs. Returns true if more may be left. */
bool myna_sq_flush(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;
	int left = MYNA_QUANTUM;

	for (; left && (sq->head != sq->tail || myna_wqe_fetch(qp)); left--)
		pop(qp, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, qp->last_cause);
	sq->next_psn = sq->max;
	return !left;
}
