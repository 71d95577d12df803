// SPDX-License-Identifier: GPL-2.0
/*
 * A DCI's streams. An error ends only its own stream, whose WQEs are then flushed until
 * the owner resets it. The DCI fails once too many streams are in error at the same time.
 *
 * No session carries WQEs of two streams. So when one is given up, no WQE of a good stream
 * is left of which nobody knows whether it has run.
 */
#include "requester.h"

/* Returns false if the stream is not in error. */
bool myna_stream_reset(struct myna_sq *sq, u16 stream)
{
	struct myna_dci *dci = &sq->dci;
	int at = myna_stream_find(dci, stream);

	if (at >= 0)
		dci->failed_streams[at] = dci->failed_streams[--dci->num_failed_streams];
	return at >= 0;
}

/* Returns false if the whole DCI must fail. A malformed WQE may not even name its stream. */
static bool confine(struct myna_sq *sq, struct myna_swqe *wqe)
{
	struct myna_dci *dci = &sq->dci;

	if (wqe->cause == MYNA_CAUSE_BAD_WQE || wqe->cause == MYNA_CAUSE_BAD_OPCODE)
		return false;

	if (myna_stream_failed(sq, wqe))
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, MYNA_CAUSE_NONE);
	/* A flush that is late for the stream's reset is no new error. */
	if (wqe->syndrome == MLX5_CQE_SYNDROME_WR_FLUSH_ERR)
		return true;
	if (dci->num_failed_streams == sq->streams_may_fail)
		return false;

	dci->failed_streams[dci->num_failed_streams++] = myna_swqe_stream(sq, wqe);
	return true;
}

/* The oldest WQE has failed. Complete it, and skip the PSNs that are left of its session. */
void myna_stream_fail(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe(sq, sq->head);
	u32 end = sq->una;

	if (!confine(sq, wqe)) {
		myna_qp_fail(qp, wqe->syndrome, wqe->cause, MYNA_NO_EVENT);
		myna_complete_head(qp, wqe->syndrome, wqe->cause);
		return;
	}

	if (myna_before(sq->una, myna_swqe_end(wqe))) {
		end = myna_dci_give_up(qp);
		myna_pause(qp, MYNA_WAIT_NONE, 0);
	}
	myna_complete_head(qp, wqe->syndrome, wqe->cause);
	myna_advance(qp, end);
	myna_retire(qp);
}
