// SPDX-License-Identifier: GPL-2.0
/*
 * The rate of READ responses.
 *
 * Nothing acknowledges a response, so a responder has no window, and other adapters ask for
 * a whole READ at once. A responder that hears of congestion therefore spaces its packets.
 * It counts them in rounds: a round with such news slows it, and any other speeds it up.
 */
#include "responder.h"

#define ROUND		16			/* packets */
#define LOG_FIRST_RATE	1			/* 2 ns for each byte, or 4 Gbit/s */
#define MAX_INTERVAL	(2 * NSEC_PER_MSEC)	/* far below any requester's timeout */
#define SLACK		(100 * NSEC_PER_USEC)	/* made up for, if the timer is late */
#define CALM		(250 * NSEC_PER_MSEC)	/* without news, after which the limit ends */

void myna_pace_congested(struct myna_conn *conn, u64 now)
{
	struct myna_pace *pace = &conn->pace;

	if (!pace->interval || now - pace->cut_at > CALM)
		*pace = (struct myna_pace){ .interval = BIT(conn->log_mtu + LOG_FIRST_RATE) };
	else if (!pace->cut)
		pace->interval = min_t(u32, pace->interval + pace->interval / 8, MAX_INTERVAL);
	pace->cut = true;
	pace->cut_at = now;
}

void myna_pace_sent(struct myna_pace *pace, u64 now)
{
	pace->next_at = max(pace->next_at, now - SLACK) + pace->interval;
	if (++pace->sent < ROUND)
		return;

	if (now > pace->cut_at + CALM)
		pace->interval = 0;
	else if (!pace->cut)
		pace->interval -= pace->interval / 32;
	pace->sent = 0;
	pace->cut = false;
}
