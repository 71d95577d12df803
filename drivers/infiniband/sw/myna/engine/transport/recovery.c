// SPDX-License-Identifier: GPL-2.0
/*
 * What a requester does about loss: NAKs, RNR waits and timers.
 *
 * A myna responder keeps the packets that follow a hole (a gap in the PSNs), and
 * other responders drop them. The requester need not know which kind it faces. It
 * first retransmits only the hole. If the ACK covers just those packets, the later
 * ones were dropped, and the requester goes back and sends everything. A myna
 * responder also reports each later hole, so one round trip repairs them all.
 *
 * The QP's timeout and retry count decide when a peer is dead. They are far too
 * slow to repair a lost tail or NAK, so a few probes go out before them.
 */
#include "requester.h"

#define MAX_PROBES	6
#define RNR_FOREVER	7
#define TIMEOUT_UNIT	4096ULL		/* nanoseconds */

static void end_repair(struct myna_sq *sq)
{
	sq->repair_len = 0;
	sq->probing = false;
}

/* Go back to the oldest unacknowledged PSN. */
static void rewind_queue(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	end_repair(sq);
	sq->cur = sq->head;
	sq->nxt = sq->una;
	sq->reported = sq->una;
	myna_gaps_forget(qp);
	sq->rewound_psn = sq->una;
	sq->rewound_at = sq->now;
	sq->cwnd.sample_at = 0;
}

/* Packets that were in flight at the last rewind still draw NAKs for a round trip. */
static bool just_rewound(const struct myna_sq *sq)
{
	return sq->rewound_at && sq->rewound_psn == sq->una &&
	       sq->now - sq->rewound_at < myna_probe_timeout(sq);
}

static void start_repair(struct myna_qp *qp, u32 len)
{
	struct myna_sq *sq = &qp->sq;

	sq->repair_len = min(len, sq->nxt - sq->una);
	sq->repair = sq->una;
	sq->repair_end = sq->una + sq->repair_len;
	sq->probing = false;
	sq->resent_psn = sq->una;
	sq->resent_max = sq->max;
}

/* Go back and wait for @delay: the responder is alive, but cannot take the oldest packet yet. */
void myna_pause(struct myna_qp *qp, enum myna_wait why, u64 delay)
{
	struct myna_sq *sq = &qp->sq;

	rewind_queue(qp);
	sq->wait = why;
	sq->resume_at = sq->now + delay;
	sq->paused = why;
	sq->retries = qp->retry_count;
	sq->probes = 0;
	sq->cwnd.backoff = 0;
}

static void restart_probe(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	/* A retry count of 0 means that nothing is sent twice. */
	if (qp->retry_count && sq->probes < MAX_PROBES)
		sq->probe_at = sq->now + (myna_probe_timeout(sq) << sq->probes);
	else
		sq->probe_at = U64_MAX;
}

void myna_timers_restart(struct myna_qp *qp)
{
	u64 timeout = TIMEOUT_UNIT << max_t(u8, qp->timeout, MYNA_LOG_MIN_TIMEOUT);

	/* The specification lets a timeout last four times as long, which a long path needs. */
	timeout = clamp_t(u64, 3ULL * qp->sq.cwnd.srtt, timeout, 4 * timeout);
	qp->sq.retry_at = qp->timeout ? qp->sq.now + timeout : U64_MAX;
	restart_probe(qp);
}

void myna_on_progress(struct myna_qp *qp, u32 acked)
{
	struct myna_sq *sq = &qp->sq;

	if (myna_before(sq->nxt, sq->una))
		sq->nxt = sq->una;
	if (myna_before(sq->reported, sq->una))
		sq->reported = sq->una;
	if (myna_before(sq->resent_psn, sq->una))
		sq->resent_psn = sq->una - 1;
	if (myna_before(sq->gaps.seen, sq->una))
		sq->gaps.seen = sq->una;
	if (sq->repair_len && myna_before(sq->repair_end, sq->una))
		end_repair(sq);
	else if (myna_before(sq->repair, sq->una))
		sq->repair = sq->una;

	sq->retries = qp->retry_count;
	sq->rnr_retries = qp->rnr_retry;
	if (sq->probes)
		myna_cwnd_probed(sq, sq->probes);
	sq->probes = 0;
	sq->wait = MYNA_WAIT_NONE;
	sq->paused = MYNA_WAIT_NONE;
	myna_cwnd_acked(sq, acked);
	if (sq->una != sq->max)
		myna_timers_restart(qp);
}

/* Retransmit everything in flight, which counts as the loss of a whole window. */
void myna_go_back(struct myna_qp *qp)
{
	/* Before the round trip is known, a probe is a guess, and no sign of congestion. */
	if (!qp->sq.probing || qp->sq.cwnd.srtt)
		myna_cwnd_lost(&qp->sq, qp->sq.cwnd.size);
	rewind_queue(qp);
}

/* A DCI's next session leads. A repair ends with the session that it was for. */
void myna_on_new_leader(struct myna_qp *qp, bool troubled)
{
	end_repair(&qp->sq);
	qp->sq.gaps.generation = 0;
	if (troubled)
		rewind_queue(qp);
}

/* Whether the ACK that has just come may well answer the first copy of the probe's packet */
static bool probe_was_early(const struct myna_sq *sq)
{
	return sq->probing && (!sq->cwnd.srtt || sq->now - sq->cwnd.probed_at < sq->cwnd.min_rtt);
}

void myna_on_ack(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	if (!sq->repair_len || sq->una != sq->repair_end)
		return;

	/* A responder that reminds of a hole at the next packet has kept what follows it. */
	if (sq->una == sq->nxt || sq->resent_psn == sq->una || probe_was_early(sq))
		end_repair(sq);
	else
		myna_go_back(qp);
}

static bool may_resend(struct myna_qp *qp)
{
	if (qp->sq.wait || myna_sq_paging(&qp->sq) || just_rewound(&qp->sq))
		return false;
	if (!qp->retry_count) {
		myna_fail_oldest(qp, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, MYNA_CAUSE_NO_ACK);
		return false;
	}
	return true;
}

/* A NAK does not give the hole's length, so each further NAK doubles the packets resent. */
void myna_on_sequence_nak(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	if (sq->repair_len && sq->una != sq->repair_end && !sq->probing)
		return;
	if (!may_resend(qp))
		return;

	start_repair(qp, 2 * sq->repair_len ?: 1);
	if (sq->reported == sq->una)
		myna_cwnd_lost(sq, sq->repair_len);
}

/*
 * Whether to retransmit a hole that the responder reports. Reports may repeat or be
 * forged, so each packet is retransmitted for one report at most.
 */
bool myna_on_hole(struct myna_qp *qp, u32 psn, u32 missing)
{
	struct myna_sq *sq = &qp->sq;

	if (!qp->retry_count || psn - sq->reported >= sq->nxt - sq->reported ||
	    missing > sq->nxt - psn)
		return false;

	sq->reported = psn + missing;
	myna_cwnd_lost(sq, missing);
	return true;
}

/*
 * The responder still lacks @psn, now that the packet @ahead PSNs later has come, or with
 * none, a duplicate. Whether to retransmit @psn: its NAK or its repair must have been lost.
 */
bool myna_on_reminder(struct myna_qp *qp, u32 psn, u32 ahead)
{
	struct myna_sq *sq = &qp->sq;

	if (!qp->retry_count || sq->wait || psn - sq->una >= sq->nxt - sq->una ||
	    ahead >= sq->nxt - psn)
		return false;
	if (!myna_before(sq->resent_psn, psn) &&
	    (psn != sq->resent_psn || myna_before(psn + ahead, sq->resent_max)))
		return false;

	sq->resent_psn = psn;
	sq->resent_max = sq->max;
	return true;
}

void myna_on_lost_response(struct myna_qp *qp)
{
	if (may_resend(qp)) {
		myna_go_back(qp);
		myna_gaps_invite(&qp->sq);
	}
}

/* From 0.01 ms, each code is alternately 3/2 and 4/3 of the last. Code 0 is the longest. */
static u64 rnr_delay(u8 code)
{
	u64 unit = 10 * NSEC_PER_USEC;

	code = code ?: 32;
	if (code == 1)
		return unit;
	return (code & 1 ? 3 * unit : 2 * unit) << (code / 2 - 1);
}

void myna_on_rnr_nak(struct myna_qp *qp, u8 timer)
{
	struct myna_sq *sq = &qp->sq;

	if (sq->wait)
		return;

	sq->rnr_naks++;
	if (!sq->rnr_retries) {
		myna_fail_oldest(qp, MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, MYNA_CAUSE_NO_RECEIVE);
		return;
	}
	if (qp->rnr_retry != RNR_FOREVER)
		sq->rnr_retries--;
	myna_pause(qp, MYNA_WAIT_RNR, rnr_delay(timer));
}

static void time_out(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	myna_count(qp->counters, TIMEOUTS, 1);
	if (!sq->retries) {
		myna_fail_oldest(qp, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, MYNA_CAUSE_NO_ACK);
		return;
	}
	sq->retries--;
	sq->paused = MYNA_WAIT_NONE;
	sq->gaps.generation = 0;
	myna_cwnd_timed_out(sq);
	rewind_queue(qp);
	myna_timers_restart(qp);
}

void myna_timers_expire(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;

	if (sq->wait) {
		if (sq->now >= sq->resume_at) {
			sq->wait = MYNA_WAIT_NONE;
			myna_timers_restart(qp);
		}
	} else if (sq->una == sq->max || sq->stalled || myna_sq_paging(sq)) {
		return;
	} else if (sq->now >= sq->retry_at) {
		time_out(qp);
	} else if (sq->now >= sq->probe_at) {
		myna_count(qp->counters, PROBES, 1);
		sq->probes++;
		sq->cwnd.probed_at = sq->now;
		start_repair(qp, 1);
		sq->probing = true;
		restart_probe(qp);
	}
}

void myna_timers_arm(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;
	u64 when = U64_MAX;

	if (sq->wait)
		when = sq->resume_at;
	else if (sq->una != sq->max && !sq->stalled && !myna_sq_paging(sq))
		when = min(sq->retry_at, sq->probe_at);
	if (sq->dci.count > 1)
		when = min(when, sq->dci.chase_at);
	if (when != U64_MAX && myna_qp_sends(qp))
		myna_task_wake_at(&qp->task, when);
}
