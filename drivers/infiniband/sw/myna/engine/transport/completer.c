// SPDX-License-Identifier: GPL-2.0
/* The completer: takes the responder's ACKs, NAKs and responses. */
#include "requester.h"

/* Every PSN before @una is done with. */
void myna_advance(struct myna_qp *qp, u32 una)
{
	const struct myna_swqe *oldest = myna_swqe(&qp->sq, qp->sq.head);
	struct myna_sq *sq = &qp->sq;
	u8 leader = sq->dci.leader;
	u32 acked;

	if (una == sq->una)
		return;
	if (qp->transport == MYNA_DC)
		una = myna_dci_advance(qp, una);

	acked = una - sq->una;
	sq->una = una;
	while (sq->nreads && !myna_before(una, myna_read_end(sq, 0))) {
		sq->first_read = (sq->first_read + 1) % MYNA_MAX_RD_ATOMIC;
		sq->nreads--;
	}
	myna_on_progress(qp, acked);
	/* Within a long message there is nothing to complete. */
	if (oldest->syndrome || !myna_before(una, myna_swqe_end(oldest)))
		myna_retire(qp);
	if (sq->dci.leader != leader)
		myna_on_new_leader(qp, myna_dci_leader(&sq->dci)->troubled && una != sq->max);
}

/*
 * The responder has received every PSN before @psn. That completes the SENDs and WRITEs
 * from @una on, up to the first READ or atomic, whose response is then missing.
 */
static u32 implied_una(const struct myna_sq *sq, u32 una, u32 psn)
{
	for (u16 at = sq->head; una != psn; at += myna_swqe(sq, at)->nbb) {
		const struct myna_swqe *wqe = myna_swqe(sq, at);
		u32 end = myna_swqe_end(wqe);

		if (!myna_before(una, end))
			continue;
		if (myna_swqe_fetches(wqe))
			break;
		una = myna_earlier(psn, end);
	}
	return una;
}

/* The status that a fatal NAK gives its request, or 0 for any other syndrome */
static u8 fatal_status(u8 syndrome)
{
	switch (syndrome) {
	case MYNA_NAK_INVALID:
		return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
	case MYNA_NAK_ACCESS:
		return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
	case MYNA_NAK_OPERATION:
		return MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
	default:
		return 0;
	}
}

static void take_nak(struct myna_qp *qp, u8 syndrome)
{
	if ((syndrome & MYNA_AETH_KIND) == MYNA_NAK_RNR) {
		myna_count(qp->counters, RX_RNR_NAKS, 1);
		myna_on_rnr_nak(qp, syndrome & MYNA_AETH_VALUE);
	} else if (syndrome == MYNA_NAK_SEQUENCE) {
		myna_count(qp->counters, RX_SEQ_NAKS, 1);
		myna_on_sequence_nak(qp);
	} else if (fatal_status(syndrome)) {
		myna_count(qp->counters, RX_ERROR_NAKS, 1);
		myna_fail_oldest(qp, fatal_status(syndrome), MYNA_CAUSE_PEER_NAK);
	} else {
		myna_count(qp->counters, DROP_MALFORMED, 1);
	}
}

/* Write the response to @psn into local memory. Returns as myna_copy() does. */
static int place(struct myna_qp *qp, u32 psn, const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe_of(sq, psn);
	u32 offset = (psn - wqe->psn) << qp->log_mtu;
	bool atomic = pkt->flags & MYNA_PKT_ORIGINAL;
	u32 len = atomic ? wqe->len : pkt->len;
	u64 original = atomic ? pkt->original : 0;
	struct myna_buf from;
	int cause;

	if (wqe->kind != (atomic ? MYNA_PKT_ATOMIC : MYNA_PKT_READ) ||
	    pkt->npsn > min(sq->max - psn, myna_swqe_end(wqe) - psn) ||
	    len != min(wqe->len - offset, pkt->npsn << qp->log_mtu))
		return MYNA_CAUSE_BAD_RESPONSE;

	/* A ConnectX stores only results of 8 bytes in the host's byte order. */
	if (myna_swqe_is_narrow(wqe))
		put_unaligned_be32(original, &original);
	from = atomic ? myna_buf_flat(&original) : pkt->data;
	cause = myna_wqe_scatter(qp, wqe, offset, &from, len);
	if (likely(cause != MYNA_PAGE_WAIT) || !atomic)
		return cause;

	/* A READ can be asked for again, but a DCT on this host keeps no atomic's result. */
	*myna_swqe_result(sq, wqe) = original;
	wqe->unplaced = true;
	return 0;
}

static u8 placement_status(int cause)
{
	return cause == MYNA_CAUSE_BAD_RESPONSE ? MLX5_CQE_SYNDROME_BAD_RESP_ERR :
						  MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
}

/* @pkt answers the oldest PSN. Returns 0, or the cause for which its payload could not be read. */
static int take_data(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	int cause = place(qp, qp->sq.una, pkt);

	if (cause & MYNA_SOURCE_FAULT)
		return cause & ~MYNA_SOURCE_FAULT;

	if (unlikely(cause == MYNA_PAGE_WAIT))
		myna_pause(qp, MYNA_WAIT_PAGE, 0);
	else if (cause)
		myna_fail_oldest(qp, placement_status(cause), cause);
	else
		myna_advance(qp, qp->sq.una + pkt->npsn);
	return 0;
}

/* A gap may have been filled: take what was held behind it. */
static void catch_up(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_held *held;

	while (myna_qp_sends(qp) && myna_has_gaps(sq)) {
		myna_advance(qp, implied_una(sq, sq->una, myna_gaps_first_end(sq)));
		held = myna_qp_sends(qp) ? myna_gaps_take(sq) : NULL;
		if (!held)
			return;
		take_data(qp, &held->pkt);
		myna_held_free(qp->eng, held);
	}
}

/* Take a response. Returns 0, or the cause for which its payload could not be read. */
int myna_complete(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;
	u32 end = sq->dci.count > 1 ? myna_dci_end(sq, myna_dci_leader(&sq->dci)) : sq->max;
	u32 psn = sq->una + myna_psn_diff(pkt->psn, sq->una), una;
	bool bare = pkt->op == IB_OPCODE_ACKNOWLEDGE;
	bool ack = bare && !(pkt->syndrome & MYNA_AETH_KIND);
	enum myna_generation age = MYNA_SAME;
	int cause = 0;

	lockdep_assert_held(&sq->lock);
	if (!myna_qp_sends(qp))
		return 0;

	/* The response that is due next, with no gap behind it, acknowledges nothing else. */
	if (!bare && psn == sq->una && psn != end && pkt->tag == sq->gaps.generation &&
	    !myna_has_gaps(sq))
		return take_data(qp, pkt);

	/* A duplicate or late response, or one to a PSN that was never sent */
	if (psn - sq->una >= end - sq->una)
		age = MYNA_OUTDATED;
	else if (!bare && pkt->tag != sq->gaps.generation)
		age = myna_gaps_judge(qp, pkt);
	if (age == MYNA_OUTDATED) {
		if (!bare)
			myna_count(qp->counters, DROP_SEQUENCE, 1);
		return 0;
	}
	if (age == MYNA_SUPERSEDES)
		myna_go_back(qp);

	psn += ack;
	/* Only a request that awaits data can hold an acknowledgment up. */
	una = sq->nreads ? implied_una(sq, sq->una, psn) : psn;
	myna_advance(qp, una);
	if (!myna_qp_sends(qp))
		return 0;

	if (una != psn) {
		if (!myna_gaps_note(qp, pkt, psn)) {
			if (!ack)
				myna_count(qp->counters, DROP_SEQUENCE, 1);
			myna_on_lost_response(qp);
		}
	} else if (ack) {
		myna_on_ack(qp);
	} else if (bare) {
		take_nak(qp, pkt->syndrome);
	} else {
		cause = take_data(qp, pkt);
		catch_up(qp);
	}
	return cause;
}

/* Take a response for a DCI's follower. It repairs nothing until it leads, or is chased. */
void myna_complete_follower(struct myna_qp *qp, struct myna_dci_session *session,
			    const struct myna_pkt *pkt)
{
	u32 psn = session->una + myna_psn_diff(pkt->psn, session->una);
	bool bare = pkt->op == IB_OPCODE_ACKNOWLEDGE;
	bool ack = bare && !(pkt->syndrome & MYNA_AETH_KIND);
	struct myna_sq *sq = &qp->sq;
	int cause;

	if (session->failed || psn - session->una >= myna_dci_end(sq, session) - session->una)
		return;

	psn += ack;
	session->una = implied_una(sq, session->una, psn);
	if (session->una != psn || (bare && !ack && !fatal_status(pkt->syndrome))) {
		session->troubled = true;
	} else if (bare && !ack) {
		myna_count(qp->counters, RX_ERROR_NAKS, 1);
		myna_dci_fail(qp, session, fatal_status(pkt->syndrome), MYNA_CAUSE_PEER_NAK);
	} else if (!bare) {
		cause = place(qp, psn, pkt);
		if (unlikely(cause == MYNA_PAGE_WAIT))
			session->troubled = true;
		else if (cause)
			myna_dci_fail(qp, session, placement_status(cause), cause);
		else
			session->una++;
	}
}
