// SPDX-License-Identifier: GPL-2.0
/*
 * The congestion window, in packets, and the round-trip time.
 *
 * The window doubles each round trip up to a threshold, and then grows by one.
 * ECN, a full interface queue and a timeout cut it. Loss alone does not prove
 * congestion, and counts only once it is heavy.
 */
#include "requester.h"

#define INITIAL_WINDOW	64
#define HEAVY_LOSS	8	/* one packet in this many */
#define LOSS_FLOOR	8
#define MIN_WINDOW	2

#define FIRST_PROBE	(20 * NSEC_PER_MSEC)	/* before any round trip is known */
#define MIN_PROBE	NSEC_PER_MSEC

void myna_cwnd_init(struct myna_sq *sq)
{
	sq->cwnd = (struct myna_cwnd){
		.size = INITIAL_WINDOW, .threshold = MYNA_MAX_WINDOW, .cut_psn = sq->una,
	};
}

/* @psn goes out for the first time, and asks for an answer. */
void myna_cwnd_sent(struct myna_sq *sq, u32 psn)
{
	if (!sq->cwnd.sample_at) {
		sq->cwnd.sample_psn = psn;
		sq->cwnd.sample_at = sq->now;
	}
}

/* The estimator of RFC 6298 */
static void take_sample(struct myna_cwnd *cwnd, u32 rtt)
{
	u32 error = rtt > cwnd->srtt ? rtt - cwnd->srtt : cwnd->srtt - rtt;

	if (cwnd->srtt) {
		cwnd->rttvar += error / 4 - cwnd->rttvar / 4;
		cwnd->srtt += rtt / 8 - cwnd->srtt / 8;
	} else {
		cwnd->rttvar = rtt / 2;
		cwnd->srtt = rtt;
	}
	cwnd->sample_at = 0;
}

void myna_cwnd_acked(struct myna_sq *sq, u32 acked)
{
	struct myna_cwnd *cwnd = &sq->cwnd;

	if (cwnd->sample_at && myna_before(cwnd->sample_psn, sq->una))
		take_sample(cwnd, clamp_t(s64, sq->now - cwnd->sample_at, 1, NSEC_PER_SEC));
	if (myna_before(cwnd->cut_psn, sq->una))
		cwnd->cut_psn = sq->una;
	cwnd->debt -= min(cwnd->debt, acked);

	if (cwnd->size < cwnd->threshold) {
		cwnd->size = min(cwnd->size + acked, cwnd->threshold);
	} else if (cwnd->size < MYNA_MAX_WINDOW) {
		cwnd->credit += acked;
		if (cwnd->credit >= cwnd->size) {
			cwnd->credit = 0;
			cwnd->size++;
		}
	}
}

static void cut(struct myna_sq *sq, u32 floor)
{
	struct myna_cwnd *cwnd = &sq->cwnd;

	if (myna_before(sq->una, cwnd->cut_psn) || cwnd->size <= floor)
		return;

	cwnd->cut_psn = sq->max;
	cwnd->size = max(cwnd->size * 3 / 4, floor);
	cwnd->threshold = cwnd->size;
}

void myna_cwnd_lost(struct myna_sq *sq, u32 packets)
{
	struct myna_cwnd *cwnd = &sq->cwnd;

	cwnd->debt += packets * HEAVY_LOSS;
	if (cwnd->debt > cwnd->size) {
		cwnd->debt = 0;
		cut(sq, LOSS_FLOOR);
	}
}

void myna_cwnd_congested(struct myna_sq *sq)
{
	cut(sq, MIN_WINDOW);
}

void myna_cwnd_timed_out(struct myna_sq *sq)
{
	cut(sq, LOSS_FLOOR);
	sq->cwnd.size = MIN_WINDOW;
}

/* How long an answer may take before it is probably lost */
u64 myna_probe_timeout(const struct myna_sq *sq)
{
	const struct myna_cwnd *cwnd = &sq->cwnd;

	if (!cwnd->srtt)
		return FIRST_PROBE;
	return MIN_PROBE + cwnd->srtt + 4ULL * cwnd->rttvar;
}
