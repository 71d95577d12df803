// SPDX-License-Identifier: GPL-2.0
/*
 * READ and atomic responses that arrive after a gap.
 *
 * If the responder keeps copies (kept.c), the requester holds these packets and asks for
 * the missing ones alone. It still writes local memory in PSN order. Packets of two
 * generations were not read in that order, so only those of one are ever held.
 */
#include "requester.h"

#define MAX_GAP		(2 * MYNA_QUANTUM)	/* beyond which going back is quicker */
#define MAX_INVITATIONS	8			/* ignored, after which the peer is not myna */

static struct myna_held *first_held(const struct myna_sq *sq)
{
	return list_empty(&sq->held) ? NULL : list_first_entry(&sq->held, struct myna_held, node);
}

/* Drop what is held. The caller sees to it that all is asked for again. */
void myna_gaps_forget(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_held *held;

	while ((held = first_held(sq))) {
		list_del(&held->node);
		myna_held_free(qp->eng, held);
	}
	sq->gaps.seen = sq->una;
	sq->gaps.to = sq->gaps.from;
}

/* The requester has gone back for a response. Have the responder keep the next ones. */
void myna_gaps_invite(struct myna_sq *sq)
{
	struct myna_gaps *gaps = &sq->gaps;

	if (gaps->invitations < MAX_INVITATIONS) {
		gaps->invitations++;
		gaps->invite = true;
		gaps->invited = true;
	}
}

/* A response has come that is not of the current generation. */
enum myna_generation myna_gaps_judge(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	struct myna_gaps *gaps = &qp->sq.gaps;
	bool had_gaps = myna_has_gaps(&qp->sq);

	/* Other adapters have their own uses for the tag's bits. */
	if (!gaps->invited)
		return MYNA_SAME;
	if (pkt->tag && gaps->generation &&
	    ((pkt->tag - gaps->generation) & MYNA_TAG_MASK) > MYNA_TAG_MASK / 2)
		return MYNA_OUTDATED;

	myna_gaps_forget(qp);
	gaps->generation = pkt->tag;
	if (pkt->tag)
		gaps->invitations = 0;
	return had_gaps ? MYNA_SUPERSEDES : MYNA_SAME;
}

/*
 * @pkt shows that every PSN before @psn was answered, but the oldest one's response has not
 * come. Hold @pkt if it is a response. Returns false if the requester must go back instead.
 */
bool myna_gaps_note(struct myna_qp *qp, const struct myna_pkt *pkt, u32 psn)
{
	bool bare = pkt->op == IB_OPCODE_ACKNOWLEDGE;
	struct myna_sq *sq = &qp->sq;
	struct myna_gaps *gaps = &sq->gaps;
	s32 missing = psn - gaps->seen;

	if (!gaps->generation)
		return false;
	/* The requester has gone back, and is about to ask for this again. */
	if (myna_before(sq->nxt, psn + !bare))
		return true;
	if (missing > MAX_GAP)
		return false;

	if (!myna_has_gaps(sq))
		gaps->asked_at = sq->now;
	if (missing > 0) {
		gaps->from = gaps->seen;
		gaps->to = psn;
		gaps->seen = psn;
		myna_cwnd_lost(sq, missing);
	}
	if (bare)
		return true;

	if (!myna_held_add(qp->eng, &sq->held, pkt, sq->now))
		myna_count(qp->counters, DROP_SEQUENCE, 1);
	gaps->seen = myna_later(gaps->seen, psn + 1);
	myna_cwnd_answered(sq, psn);
	return true;
}

/* The PSN of the first response that is held, or else the end of what was answered */
u32 myna_gaps_first_end(const struct myna_sq *sq)
{
	const struct myna_held *held = first_held(sq);

	return held ? sq->una + myna_psn_diff(held->pkt.psn, sq->una) : sq->gaps.seen;
}

/* The first response that is held, unless a gap is before it. The caller frees it. */
struct myna_held *myna_gaps_take(struct myna_sq *sq)
{
	struct myna_held *held = first_held(sq);

	if (!held)
		return NULL;
	if (myna_psn_diff(held->pkt.psn, sq->una) > 0)
		return NULL;

	list_del(&held->node);
	/* The next gap was asked for when the packet that follows it came. */
	if (first_held(sq))
		sq->gaps.asked_at = first_held(sq)->at;
	return held;
}
