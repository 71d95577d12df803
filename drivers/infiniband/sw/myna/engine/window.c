// SPDX-License-Identifier: GPL-2.0
/*
 * The congestion window, in packets, and the round-trip time.
 *
 * The window doubles each round trip up to a threshold, and then grows by one.
 * ECN, a full interface queue and a timeout cut it. Loss alone does not prove
 * congestion, and counts only once it is heavy.
 */
#include "qp.h"

#define INITIAL_WINDOW	64
#define HEAVY_LOSS	8	/* one packet in this many */
#define LOSS_FLOOR	8
#define MIN_WINDOW	2

#define FIRST_PATIENCE	(20 * NSEC_PER_MSEC)	/* before any round trip is known */
#define MIN_PATIENCE	NSEC_PER_MSEC

void myna_window_init(struct myna_sq *sq)
{
	sq->window = (struct myna_window){
		.size = INITIAL_WINDOW, .threshold = MYNA_MAX_WINDOW, .cut_psn = sq->una,
	};
}

/* @psn goes out for the first time, and asks for an answer. */
void myna_window_sent(struct myna_sq *sq, u32 psn)
{
	if (!sq->window.sample_at) {
		sq->window.sample_psn = psn;
		sq->window.sample_at = sq->now;
	}
}

/* The estimator of RFC 6298 */
static void take_sample(struct myna_window *window, u32 rtt)
{
	u32 error = rtt > window->srtt ? rtt - window->srtt : window->srtt - rtt;

	if (window->srtt) {
		window->rttvar += error / 4 - window->rttvar / 4;
		window->srtt += rtt / 8 - window->srtt / 8;
	} else {
		window->rttvar = rtt / 2;
		window->srtt = rtt;
	}
	window->sample_at = 0;
}

void myna_window_acked(struct myna_sq *sq, u32 acked)
{
	struct myna_window *window = &sq->window;

	if (window->sample_at && myna_before(window->sample_psn, sq->una))
		take_sample(window, clamp_t(s64, sq->now - window->sample_at, 1, NSEC_PER_SEC));
	if (myna_before(window->cut_psn, sq->una))
		window->cut_psn = sq->una;
	window->debt -= min(window->debt, acked);

	if (window->size < window->threshold) {
		window->size = min(window->size + acked, window->threshold);
	} else if (window->size < MYNA_MAX_WINDOW) {
		window->credit += acked;
		if (window->credit >= window->size) {
			window->credit = 0;
			window->size++;
		}
	}
}

static void cut(struct myna_sq *sq, u32 floor)
{
	struct myna_window *window = &sq->window;

	if (myna_before(sq->una, window->cut_psn) || window->size <= floor)
		return;

	window->cut_psn = sq->max;
	window->size = max(window->size * 3 / 4, floor);
	window->threshold = window->size;
}

void myna_window_lost(struct myna_sq *sq, u32 packets)
{
	struct myna_window *window = &sq->window;

	window->debt += packets * HEAVY_LOSS;
	if (window->debt > window->size) {
		window->debt = 0;
		cut(sq, LOSS_FLOOR);
	}
}

void myna_window_congested(struct myna_sq *sq)
{
	cut(sq, MIN_WINDOW);
}

void myna_window_timed_out(struct myna_sq *sq)
{
	cut(sq, LOSS_FLOOR);
	sq->window.size = MIN_WINDOW;
}

/* How long an answer may take before it is probably lost */
u64 myna_window_patience(const struct myna_sq *sq)
{
	const struct myna_window *window = &sq->window;

	if (!window->srtt)
		return FIRST_PATIENCE;
	return MIN_PATIENCE + window->srtt + 4ULL * window->rttvar;
}
