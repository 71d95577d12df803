// SPDX-License-Identifier: GPL-2.0
/*
 * The congestion window, in packets, and the round-trip time.
 *
 * The window doubles each round trip up to a threshold, and then grows by one. It grows
 * beyond SHORT_WINDOW only on a path that is long enough to hold it without a queue.
 * ECN, a full interface queue and a timeout cut it. Loss alone does not prove congestion,
 * and counts only if the round trip shows a queue, or if the loss is heavy.
 */
#include "requester.h"

#define INITIAL_WINDOW	64
#define SHORT_WINDOW	256
#define LONG_PATH	(200 * NSEC_PER_USEC)
#define HEAVY_LOSS	8	/* one packet in this many */
#define LOSS_FLOOR	8
#define MIN_WINDOW	2

/* A queue counts from this delay on, and if the QP has more than its share of packets in it. */
#define MIN_QUEUE	NSEC_PER_MSEC
#define QUEUE_SHARE	12
/* Behind a queue, the window grows so many times more slowly, as TCP's bursts lose more there. */
#define QUEUE_CAUTION	2
#define MIN_RTT_LIFE	(10ULL * NSEC_PER_SEC)

#define FIRST_PROBE	(20 * NSEC_PER_MSEC)	/* before any round trip is known */
#define MIN_PROBE	NSEC_PER_MSEC
#define MAX_BACKOFF	8

void myna_cwnd_init(struct myna_sq *sq, u8 log_mtu)
{
	u32 limit = min_t(u32, MYNA_MAX_WINDOW, MYNA_MAX_WINDOW_BYTES >> log_mtu);

	sq->cwnd = (struct myna_cwnd){
		.size = INITIAL_WINDOW, .limit = limit, .threshold = limit, .cut_psn = sq->una,
	};
}

/* @psn goes out, and asks for an answer. */
void myna_cwnd_sent(struct myna_sq *sq, u32 psn, enum myna_sample sample)
{
	if (!sq->cwnd.sample_at) {
		sq->cwnd.sample_psn = psn;
		sq->cwnd.sample_at = sq->now;
		sq->cwnd.sample = sample;
	}
}

/* The answer to @psn, or to any later PSN, no longer tells the round trip. */
void myna_cwnd_resent(struct myna_sq *sq, u32 psn)
{
	if (!myna_before(sq->cwnd.sample_psn, psn))
		sq->cwnd.sample_at = 0;
}

/*
 * An answer has come after @probes. A probe spoils the sample, so the timeout stays doubled
 * until one succeeds (Karn's rule), or a longer path would never be learnt. That slows the
 * repair of real losses, so once it is waived for an answer that fits the last probe.
 */
void myna_cwnd_probed(struct myna_sq *sq, u8 probes)
{
	struct myna_cwnd *cwnd = &sq->cwnd;
	bool fits = sq->now - cwnd->probed_at <= cwnd->srtt + 4ULL * cwnd->rttvar;

	cwnd->excused = fits && !cwnd->excused && !cwnd->backoff;
	if (!cwnd->excused)
		cwnd->backoff = min(cwnd->backoff + probes, MAX_BACKOFF);
}

/* The estimator of RFC 6298 */
static void smooth(struct myna_cwnd *cwnd, u32 rtt)
{
	u32 error = rtt > cwnd->srtt ? rtt - cwnd->srtt : cwnd->srtt - rtt;

	if (cwnd->srtt) {
		cwnd->rttvar += error / 4 - cwnd->rttvar / 4;
		cwnd->srtt += rtt / 8 - cwnd->srtt / 8;
	} else {
		cwnd->rttvar = rtt / 2;
		cwnd->srtt = rtt;
	}
}

/* An answer to @psn has come. */
void myna_cwnd_answered(struct myna_sq *sq, u32 psn)
{
	struct myna_cwnd *cwnd = &sq->cwnd;
	bool outdated;
	u32 rtt;

	if (!cwnd->sample_at || myna_before(psn, cwnd->sample_psn))
		return;

	rtt = clamp_t(s64, sq->now - cwnd->sample_at, 1, NSEC_PER_SEC);
	cwnd->sample_at = 0;
	if (cwnd->sample == MYNA_SAMPLE_REPAIR &&
	    (!cwnd->min_rtt || rtt < max(cwnd->min_rtt, cwnd->srtt / 2)))
		return;

	/* A path may get longer, but only a sample without the QP's own queue can show that. */
	outdated = cwnd->sample == MYNA_SAMPLE_IDLE && sq->now - cwnd->min_rtt_at > MIN_RTT_LIFE;
	if (!cwnd->min_rtt || rtt < cwnd->min_rtt || outdated) {
		cwnd->min_rtt = rtt;
		cwnd->min_rtt_at = sq->now;
	}
	cwnd->last_rtt = rtt;
	cwnd->backoff = 0;
	cwnd->reasks = 0;
	cwnd->excused = false;
	smooth(cwnd, rtt);
}

static u32 queue_delay(const struct myna_cwnd *cwnd)
{
	return cwnd->min_rtt ? cwnd->last_rtt - cwnd->min_rtt : 0;
}

static bool queue_shows(const struct myna_cwnd *cwnd)
{
	return queue_delay(cwnd) > max_t(u32, MIN_QUEUE, cwnd->min_rtt / 8);
}

/* The size up to which the window may grow, now that @in_flight packets have used it */
static u32 ceiling(const struct myna_cwnd *cwnd, u32 in_flight)
{
	if (cwnd->min_rtt >= LONG_PATH && queue_delay(cwnd) < cwnd->min_rtt / 4 &&
	    in_flight >= cwnd->size / 2)
		return cwnd->limit;
	return max_t(u32, cwnd->size, SHORT_WINDOW);
}

void myna_cwnd_acked(struct myna_sq *sq, u32 acked)
{
	struct myna_cwnd *cwnd = &sq->cwnd;
	u32 most;

	myna_cwnd_answered(sq, sq->una - 1);
	if (myna_before(cwnd->cut_psn, sq->una))
		cwnd->cut_psn = sq->una;
	cwnd->debt -= min(cwnd->debt, acked);

	most = ceiling(cwnd, sq->max - sq->una + acked);
	if (cwnd->size < cwnd->threshold) {
		cwnd->size = min3(cwnd->size + acked, cwnd->threshold, most);
	} else if (cwnd->size < most) {
		/* By one in each round trip, or on a long path by one for each SHORT_WINDOW / 4 */
		u32 price = cwnd->size < SHORT_WINDOW ? cwnd->size : SHORT_WINDOW / 4;

		cwnd->credit += acked;
		if (cwnd->credit >= price * (queue_shows(cwnd) ? QUEUE_CAUTION : 1)) {
			cwnd->credit = 0;
			cwnd->size++;
		}
	}
}

static void cut(struct myna_sq *sq, u32 size, u32 floor)
{
	struct myna_cwnd *cwnd = &sq->cwnd;

	if (myna_before(sq->una, cwnd->cut_psn) || cwnd->size <= floor)
		return;

	cwnd->cut_psn = sq->max;
	cwnd->size = max(size, floor);
	cwnd->threshold = cwnd->size;
}

void myna_cwnd_lost(struct myna_sq *sq, u32 packets)
{
	struct myna_cwnd *cwnd = &sq->cwnd;

	/* Halve the window as TCP does, but keep what the path itself holds. */
	if (queue_shows(cwnd))
		cut(sq, cwnd->size / 2,
		    div_u64((u64)cwnd->size * cwnd->min_rtt, cwnd->last_rtt) + QUEUE_SHARE);

	cwnd->debt += packets * HEAVY_LOSS;
	if (cwnd->debt > cwnd->size) {
		cwnd->debt = 0;
		cut(sq, cwnd->size * 3 / 4, LOSS_FLOOR);
	}
}

void myna_cwnd_congested(struct myna_sq *sq)
{
	cut(sq, sq->cwnd.size * 3 / 4, MIN_WINDOW);
}

void myna_cwnd_timed_out(struct myna_sq *sq)
{
	cut(sq, sq->cwnd.size * 3 / 4, LOSS_FLOOR);
	sq->cwnd.size = MIN_WINDOW;
}

/* How long an answer may take before it is probably lost */
u64 myna_probe_timeout(const struct myna_sq *sq)
{
	const struct myna_cwnd *cwnd = &sq->cwnd;
	u64 margin = MIN_PROBE + max_t(u64, 4ULL * cwnd->rttvar, cwnd->srtt / 2);

	return (cwnd->srtt ? cwnd->srtt + margin : FIRST_PROBE) << cwnd->backoff;
}

/*
 * Whether a repair that was asked for at @asked_at should have come. If the queue has grown
 * unseen, asking again only adds to it, so each time doubles the wait until the next sample.
 */
bool myna_cwnd_overdue(struct myna_sq *sq, u64 asked_at)
{
	struct myna_cwnd *cwnd = &sq->cwnd;
	u64 rtt = max(cwnd->srtt, cwnd->last_rtt);

	if (!rtt || sq->now - asked_at <= (rtt + rtt / 4) << cwnd->reasks)
		return false;

	cwnd->reasks = min(cwnd->reasks + 1, MAX_BACKOFF);
	return true;
}
