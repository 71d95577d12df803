// SPDX-License-Identifier: GPL-2.0
/* Sending requests again out of order, when recovery.c or gaps.c has found them missing. */
#include "turn.h"

#define MAX_LONE_PROBES	2			/* after which the peer may have lost its copies */

void myna_count_resend(struct myna_qp *qp)
{
	qp->sq.retransmits++;
	myna_count(qp->counters, RETRANSMITS, 1);
}

/*
 * How many PSNs from @psn on are left of the request that asked for them. A responder
 * accepts a duplicate READ only within one request that it has seen.
 */
u32 myna_rest_of_request(const struct myna_sq *sq, u32 psn)
{
	unsigned int n = 0;

	while (n + 1 < sq->nreads && !myna_before(psn, myna_read_end(sq, n)))
		n++;
	return myna_read_end(sq, n) - psn;
}

/*
 * Retransmit one request out of order, and return its PSNs. Of a READ, ask for @limit at
 * most, which is safe only if the responder is known to have seen the request.
 */
static u32 resend(struct myna_qp *qp, u32 psn, u32 limit, bool ack_req, struct myna_turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe_of(sq, psn);
	bool fetches = myna_swqe_fetches(wqe);
	struct myna_pkt pkt;
	u32 npsn;

	myna_turn_route(qp, wqe, turn);
	limit = fetches ? min(limit, myna_rest_of_request(sq, psn)) : 1;
	npsn = myna_wqe_request(qp, wqe, psn, limit, &pkt);
	if (wqe->syndrome)
		return npsn;

	if (fetches)
		pkt.tag = sq->gaps.generation;
	pkt.ack_req = ack_req;
	myna_count_resend(qp);
	myna_turn_emit(qp, wqe, &pkt, turn);
	return npsn;
}

/* Unless it keeps copies, a responder takes a duplicate READ or atomic for going back. */
static bool may_resend_alone(const struct myna_sq *sq, const struct myna_swqe *wqe)
{
	return !wqe->syndrome && (!myna_swqe_fetches(wqe) || sq->gaps.generation);
}

/* Whether @psn is in flight, and a packet for it may leave out of turn */
static bool may_hurry(struct myna_qp *qp, u32 psn, const struct myna_turn *turn)
{
	return turn->budget > 0 && myna_qp_sends(qp) &&
	       psn - qp->sq.una < qp->sq.nxt - qp->sq.una && myna_link_has_reserve(qp->eng);
}

/* Ask for the READ and atomic responses from @psn to @end, which the responder has sent once. */
static void fill_gap(struct myna_qp *qp, u32 psn, u32 end, struct myna_turn *turn)
{
	while (myna_before(psn, end) && may_hurry(qp, psn, turn)) {
		const struct myna_swqe *wqe = myna_swqe_of(&qp->sq, psn);

		if (myna_swqe_fetches(wqe))
			psn += resend(qp, psn, end - psn, false, turn);
		else
			psn = myna_swqe_end(wqe);
	}
}

static void fill_first_gap(struct myna_qp *qp, struct myna_turn *turn)
{
	qp->sq.gaps.asked_at = qp->sq.now;
	fill_gap(qp, qp->sq.una, myna_gaps_first_end(&qp->sq), turn);
}

/*
 * To ask again for the oldest READ would mean going back. If the last request is a READ or
 * atomic too, the first probe repeats that instead: its response shows what else is missing.
 */
static bool probe_tail(struct myna_qp *qp, struct myna_turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	u32 psn = sq->gaps.seen;

	if (!sq->probing || sq->probes != 1 || sq->nxt != sq->max || sq->dci.count > 1 ||
	    psn == sq->max || myna_read_end(sq, sq->nreads - 1) != sq->max)
		return false;

	psn = myna_later(psn, myna_swqe_of(sq, sq->max - 1)->psn);
	if (sq->nreads > 1)
		psn = myna_later(psn, myna_read_end(sq, sq->nreads - 2));
	myna_cwnd_resent(sq, psn);
	resend(qp, psn, U32_MAX, false, turn);
	return true;
}

/* Retransmit the next packet of the first hole, before any new packet. */
bool myna_repair(struct myna_qp *qp, struct myna_turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe_of(sq, sq->repair);
	u32 psn = sq->repair;
	bool last;

	if (!myna_turn_may_emit(qp, wqe, turn))
		return false;

	last = ++sq->repair == sq->repair_end;
	if (myna_swqe_fetches(wqe) && sq->probes > MAX_LONE_PROBES)
		sq->gaps.generation = 0;
	if (myna_has_gaps(sq) && sq->gaps.generation) {
		sq->repair = sq->repair_end;
		fill_first_gap(qp, turn);
		if (sq->probing && myna_qp_sends(qp) && myna_has_gaps(sq))
			probe_tail(qp, turn);
	} else if (myna_swqe_fetches(wqe) && probe_tail(qp, turn)) {
		return true;
	} else if (may_resend_alone(sq, wqe)) {
		if (myna_swqe_fetches(wqe))
			sq->repair = myna_earlier(psn + myna_rest_of_request(sq, psn),
						  sq->repair_end);
		myna_cwnd_resent(sq, psn);
		if (!sq->probing && !turn->direct)
			myna_cwnd_sent(sq, psn, MYNA_SAMPLE_REPAIR);
		resend(qp, psn, U32_MAX, last, turn);
	} else {
		myna_go_back(qp);
		myna_gaps_invite(sq);
	}
	return true;
}

/* Retransmit a reported hole at once. If the budget runs out, a NAK will ask for the rest. */
static void fill_hole(struct myna_qp *qp, u32 psn, u32 end, struct myna_turn *turn)
{
	struct myna_sq *sq = &qp->sq;

	while (myna_before(psn, end) && may_hurry(qp, psn, turn) &&
	       may_resend_alone(sq, myna_swqe_of(sq, psn)))
		psn += resend(qp, psn, U32_MAX, false, turn);
}

/* Send each follower's oldest unanswered request again. */
void myna_chase(struct myna_qp *qp, struct myna_turn *turn)
{
	struct myna_sq *sq = &qp->sq;

	for (u8 n = 1; n < sq->dci.count && myna_link_has_reserve(qp->eng); n++) {
		struct myna_dci_session *session = myna_dci_at(&sq->dci, sq->dci.leader + n);
		u32 psn = session->una, end = myna_dci_end(sq, session);
		const struct myna_swqe *wqe;

		if (session->failed || psn == end)
			continue;

		wqe = myna_swqe_of(sq, psn);
		end = myna_earlier(end, myna_swqe_end(wqe));
		while (psn != end)
			psn += resend(qp, psn, U32_MAX, psn + 1 == end, turn);
		session->failed = wqe->syndrome;
	}
}

static void remind(struct myna_qp *qp, u32 psn, u32 ahead, struct myna_turn *turn)
{
	if (myna_on_reminder(qp, psn, ahead)) {
		myna_cwnd_resent(&qp->sq, psn);
		fill_hole(qp, psn, psn + 1, turn);
	}
}

/* @pkt has come while responses are missing. Ask for those that are new or overdue. */
void myna_tend_gaps(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	struct myna_turn turn = { .budget = MYNA_QUANTUM };
	struct myna_sq *sq = &qp->sq;
	struct myna_gaps *gaps = &sq->gaps;
	u32 from = gaps->from, to = gaps->to;

	gaps->to = from;
	fill_gap(qp, from, to, &turn);
	if (myna_cwnd_overdue(sq, gaps->asked_at))
		fill_first_gap(qp, &turn);

	/* A request that follows the gaps is missing too. */
	if (pkt->op == IB_OPCODE_ACKNOWLEDGE && pkt->syndrome == MYNA_NAK_SEQUENCE &&
	    !myna_psn_diff(pkt->psn, gaps->seen)) {
		myna_count(qp->counters, RX_SEQ_NAKS, 1);
		remind(qp, gaps->seen, 0, &turn);
	}
}

void myna_take_hole_report(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	u32 psn = qp->sq.una + myna_psn_diff(pkt->psn, qp->sq.una);
	struct myna_turn turn = { .budget = MYNA_QUANTUM };

	myna_count(qp->counters, RX_HOLES, 1);
	if (pkt->missing & MYNA_HOLE_REMINDER)
		remind(qp, psn, pkt->missing & ~MYNA_HOLE_REMINDER, &turn);
	else if (myna_on_hole(qp, psn, pkt->missing))
		fill_hole(qp, psn, psn + pkt->missing, &turn);
}
