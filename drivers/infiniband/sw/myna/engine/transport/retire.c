// SPDX-License-Identifier: GPL-2.0
/* Completing send WQEs in order: with success, with an error, or flushed. */
#include "requester.h"

/* Complete the oldest WQE. A successful WQE gets a CQE only if it is signaled. */
void myna_complete_head(struct myna_qp *qp, u8 syndrome, u8 cause)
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

/* The oldest WQE has failed. The QP's state changes before the CQE can be polled. */
static void fail_head(struct myna_qp *qp, const struct myna_swqe *wqe)
{
	u8 syndrome = wqe->syndrome, cause = wqe->cause;
	u32 state = myna_qp_state(qp);

	/* The callers go on as if the queue were unchanged, so the task ends a stream. */
	if (unlikely(qp->sq.streams_may_fail)) {
		myna_task_wake(&qp->task);
		return;
	}

	if (myna_qp_reliable(qp)) {
		myna_qp_fail(qp, syndrome, cause, MYNA_NO_EVENT);
	} else if (state != MLX5_QP_STATE_ERR && myna_qp_move(qp, state, MLX5_QP_STATE_SQER)) {
		myna_qp_note_error(qp, syndrome, cause);
		myna_task_wake(&qp->task);
	}
	myna_complete_head(qp, syndrome, cause);
}

/* What may be left to do for an acknowledged WQE. Returns false while it lacks a page. */
static bool finish(struct myna_qp *qp, struct myna_swqe *wqe)
{
	struct myna_buf result = myna_buf_flat(myna_swqe_result(&qp->sq, wqe));
	int cause = wqe->unplaced ? myna_wqe_scatter(qp, wqe, 0, &result, wqe->len) : 0;

	if (cause == MYNA_PAGE_WAIT)
		return false;

	if (cause)
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, cause);
	else if (myna_stream_failed(&qp->sq, wqe))
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, MYNA_CAUSE_NONE);
	return true;
}

/* Complete the WQEs that are acknowledged or have failed, oldest first. */
void myna_retire(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
	while (sq->head != sq->tail && myna_qp_sends(qp)) {
		struct myna_swqe *wqe = myna_swqe(sq, sq->head);

		if (!wqe->started)
			break;
		if (wqe->syndrome) {
			fail_head(qp, wqe);
			return;
		}
		if (myna_before(sq->una, myna_swqe_end(wqe)) ||
		    (unlikely(wqe->unplaced || sq->dci.num_failed_streams) && !finish(qp, wqe)))
			return;
		if (!wqe->syndrome)
			myna_complete_head(qp, 0, 0);
	}

	if (myna_qp_state(qp) == MLX5_QP_STATE_SQ_DRAINING &&
	    myna_qp_move(qp, MLX5_QP_STATE_SQ_DRAINING, MLX5_QP_STATE_SQD) && qp->drained_event)
		myna_async_event(qp->eng, &qp->events, MLX5_EVENT_TYPE_SQ_DRAINED);
}

/* Fail the WQE of the oldest unacknowledged PSN, which atomics that lack a page may precede. */
void myna_fail_oldest(struct myna_qp *qp, u8 syndrome, u8 cause)
{
	myna_swqe_fail(myna_swqe_of(&qp->sq, qp->sq.una), syndrome, cause);
	myna_retire(qp);
}

/* Flush a turn's worth of WQEs. Returns true if more may be left. */
bool myna_sq_flush(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;
	int left = MYNA_QUANTUM;

	for (; left && (sq->head != sq->tail || myna_wqe_fetch(qp)); left--)
		myna_complete_head(qp, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, READ_ONCE(qp->last_cause));
	sq->next_psn = sq->max;
	return !left;
}
