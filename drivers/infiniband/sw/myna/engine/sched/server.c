// SPDX-License-Identifier: GPL-2.0
/* A lane's servers: when a pass ends, when the next begins, and when pollers come and go. */
#include "lane.h"

/* The time between searches for a free CPU, for a lane's first poller and for a further one */
#define RECRUIT_INTERVAL	NSEC_PER_MSEC
#define HELPER_INTERVAL		(8 * NSEC_PER_MSEC)
/* More pollers would spend their time on the lane's lock. */
#define MAX_POLLERS		8

/* A stream's turn uses up no credit, and earns as much polling as it has taken time. */
static void pay_for_turn(struct myna_lane *lane, u64 began, u64 now)
{
	u64 paid_until = READ_ONCE(lane->paid_until);

	WRITE_ONCE(lane->worked_at, now);
	if (paid_until >= began)
		WRITE_ONCE(lane->paid_until,
			   min(paid_until + 2 * (now - began), now + MYNA_MAX_CREDIT));
}

static u64 begin_step(struct myna_server *server, struct myna_task **task)
{
	u64 now = myna_now();

	if (server->working)
		pay_for_turn(server->lane, server->now, now);
	server->working = false;
	server->now = now;
	*task = NULL;
	return now;
}

/* Returns false if the lane has nothing to do for now. */
static bool find_work(struct myna_server *server, u64 now, struct myna_task **task)
{
	bool sweeping = myna_pages_scan(server->lane, now);

	*task = myna_turn_begin(server->lane);
	server->working = *task;
	return *task || myna_page_await(server, now) || sweeping;
}

static void recruit(struct myna_lane *lane, u64 now, u64 interval)
{
	if (now >= READ_ONCE(lane->recruit_from)) {
		WRITE_ONCE(lane->recruit_from, now + interval);
		myna_env_recruit(lane);
	}
}

static bool polling_is_paid(const struct myna_lane *lane, u64 now)
{
	return now <= READ_ONCE(lane->paid_until) && READ_ONCE(lane->num_pages) &&
	       myna_env_may_spin();
}

static void begin_pass(struct myna_server *pass, u64 now)
{
	myna_lane_enter(pass->lane, false);
	pass->debt -= min(pass->debt, (now - pass->ended) * MYNA_PASS_SHARE);
	pass->since = now;
	pass->awaited = NULL;
}

/* The interrupted program gets its share, and more while nothing happens. */
static u64 gap_after(const struct myna_server *pass, u64 now)
{
	const struct myna_lane *lane = pass->lane;
	s64 quiet = now - READ_ONCE(lane->worked_at);

	if (READ_ONCE(lane->relaxed) && !READ_ONCE(lane->num_ready) &&
	    pass->debt < MYNA_PASS_BUDGET)
		return MYNA_SLOW_TICK;
	return clamp_t(u64, max_t(s64, pass->debt, quiet) / MYNA_PASS_SHARE, MYNA_TICK,
		       MYNA_SLOW_TICK);
}

static void end_pass(struct myna_server *pass, u64 now)
{
	struct myna_lane *lane = pass->lane;

	myna_page_stop_awaiting(pass);
	pass->debt = min_t(u64, pass->debt + now - pass->since, MYNA_PASS_BUDGET);
	pass->ended = now;
	pass->since = 0;
	if (!READ_ONCE(lane->pollers) && (READ_ONCE(lane->num_ready) || polling_is_paid(lane, now)))
		recruit(lane, now, RECRUIT_INTERVAL);
	myna_lane_leave(lane, false, false, now + gap_after(pass, now));
}

bool myna_pass_step(struct myna_server *pass, struct myna_task **task)
{
	u64 now = begin_step(pass, task);

	if (!pass->since)
		begin_pass(pass, now);
	if (!READ_ONCE(pass->lane->pollers) && pass->debt + now - pass->since < MYNA_PASS_BUDGET &&
	    find_work(pass, now, task))
		return true;

	end_pass(pass, now);
	return false;
}

void myna_poller_enter(struct myna_server *poller, struct myna_lane *lane)
{
	*poller = (struct myna_server){ .lane = lane, .since = myna_now() };
	myna_lane_enter(lane, true);
}

bool myna_poller_step(struct myna_server *poller, struct myna_task **task)
{
	struct myna_lane *lane = poller->lane;
	u32 pollers = READ_ONCE(lane->pollers);
	u64 now = begin_step(poller, task);
	bool busy = find_work(poller, now, task);

	if (*task) {
		poller->since = now;
		if (READ_ONCE(lane->num_ready) && pollers < MAX_POLLERS)
			recruit(lane, now, HELPER_INTERVAL);
		return true;
	}
	/* One poller is enough to watch the pages. */
	if (pollers > 1 && now > poller->since + MYNA_CREDIT)
		return false;
	return busy || polling_is_paid(lane, now) ||
	       (now < READ_ONCE(lane->worked_at) + MYNA_TICK && myna_env_may_spin());
}

/*
 * A poller that is @returning expects to be back at once. A pass meanwhile would push
 * the program off its CPU, and onto the poller's. So the timer is only a safeguard.
 */
void myna_poller_leave(struct myna_server *poller, bool returning)
{
	struct myna_lane *lane = poller->lane;
	u64 now = myna_now();

	myna_page_stop_awaiting(poller);
	WRITE_ONCE(lane->poller_left_at, now);
	if (!returning && READ_ONCE(lane->pollers) == 1)
		WRITE_ONCE(lane->recruit_from, now);
	myna_lane_leave(lane, true, returning, now + (returning ? MYNA_SLOW_TICK : MYNA_TICK));
}
