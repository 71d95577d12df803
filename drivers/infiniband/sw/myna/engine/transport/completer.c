// SPDX-License-Identifier: GPL-2.0
/* The completer: takes the responder's ACKs, NAKs and responses. */
#include "requester.h"

static void advance(struct myna_qp *qp, u32 una)
{
	struct myna_sq *sq = &qp->sq;
	u32 acked = una - sq->una;

	if (!acked)
		return;

	sq->una = una;
	while (sq->nreads && !myna_before(una, sq->reads[sq->first_read])) {
		sq->first_read = (sq->first_read + 1) % MYNA_MAX_RD_ATOMIC;
		sq->nreads--;
	}
	myna_on_progress(qp, acked);
	myna_retire(qp);
}

/*
 * The responder has received every PSN before @psn. That completes SENDs and WRITEs.
 * A READ or atomic among them has lost its response, and then this returns false.
 */
static bool acknowledge(struct myna_qp *qp, u32 psn)
{
	struct myna_sq *sq = &qp->sq;
	u32 una = sq->una;

	for (u16 at = sq->head; una != psn; at += myna_swqe(sq, at)->nbb) {
		const struct myna_swqe *wqe = myna_swqe(sq, at);
		u32 end = myna_swqe_end(wqe);

		if (!myna_before(una, end))
			continue;
		if (myna_swqe_fetches(wqe))
			break;
		una = myna_before(psn, end) ? psn : end;
	}

	advance(qp, una);
	if (una != psn && myna_qp_sends(qp))
		myna_on_lost_response(qp);
	return una == psn && myna_qp_sends(qp);
}

static void take_nak(struct myna_qp *qp, u8 syndrome)
{
	static const u8 statuses[] = {
		[MYNA_NAK_INVALID & MYNA_AETH_VALUE] = MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
		[MYNA_NAK_ACCESS & MYNA_AETH_VALUE] = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR,
		[MYNA_NAK_OPERATION & MYNA_AETH_VALUE] = MLX5_CQE_SYNDROME_REMOTE_OP_ERR,
	};

	if ((syndrome & MYNA_AETH_KIND) == MYNA_NAK_RNR) {
		myna_count(qp->counters, RX_RNR_NAKS, 1);
		myna_on_rnr_nak(qp, syndrome & MYNA_AETH_VALUE);
	} else if (syndrome == MYNA_NAK_SEQUENCE) {
		myna_count(qp->counters, RX_SEQ_NAKS, 1);
		myna_on_sequence_nak(qp);
	} else if (syndrome >= MYNA_NAK_INVALID && syndrome <= MYNA_NAK_OPERATION) {
		myna_count(qp->counters, RX_ERROR_NAKS, 1);
		myna_fail_head(qp, statuses[syndrome & MYNA_AETH_VALUE], MYNA_CAUSE_PEER_NAK);
	} else {
		myna_count(qp->counters, DROP_MALFORMED, 1);
	}
}

/* @pkt answers the oldest PSN. Returns 0, or the cause for which its payload could not be read. */
static int take_data(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;
	const struct myna_swqe *wqe = myna_swqe(sq, sq->head);
	u32 offset = (sq->una - wqe->psn) << qp->log_mtu;
	bool atomic = pkt->flags & MYNA_PKT_ORIGINAL;
	u32 len = atomic ? sizeof(u64) : pkt->len;
	u64 original = atomic ? pkt->original : 0;
	struct myna_buf to, from;
	int cause;

	if (wqe->kind != (atomic ? MYNA_PKT_ATOMIC : MYNA_PKT_READ) ||
	    pkt->npsn > min(sq->max - sq->una, myna_swqe_end(wqe) - sq->una) ||
	    len != min(wqe->len - offset, pkt->npsn << qp->log_mtu)) {
		myna_fail_head(qp, MLX5_CQE_SYNDROME_BAD_RESP_ERR, MYNA_CAUSE_BAD_RESPONSE);
		return 0;
	}

	to = myna_wqe_buf(qp, wqe, offset);
	from = atomic ? myna_buf_flat(&original) : pkt->data;
	cause = myna_copy(&to, &from, len);
	if (cause & MYNA_SOURCE_FAULT)
		return cause & ~MYNA_SOURCE_FAULT;

	if (cause)
		myna_fail_head(qp, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, cause);
	else
		advance(qp, sq->una + pkt->npsn);
	return 0;
}

/* Take a response. Returns 0, or the cause for which its payload could not be read. */
int myna_complete(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;
	u32 psn = sq->una + myna_psn_diff(pkt->psn, sq->una);
	bool bare = pkt->op == IB_OPCODE_ACKNOWLEDGE;

	lockdep_assert_held(&sq->lock);
	if (!myna_qp_sends(qp))
		return 0;

	/* A duplicate or late response, or one to a PSN that was never sent */
	if (psn - sq->una >= sq->max - sq->una) {
		if (!bare)
			myna_count(qp->counters, DROP_SEQUENCE, 1);
		return 0;
	}

	if (bare && !(pkt->syndrome & MYNA_AETH_KIND)) {
		if (acknowledge(qp, psn + 1))
			myna_on_ack(qp);
	} else if (!acknowledge(qp, psn)) {
		myna_count(qp->counters, DROP_SEQUENCE, 1);
	} else if (bare) {
		take_nak(qp, pkt->syndrome);
	} else {
		return take_data(qp, pkt);
	}
	return 0;
}
