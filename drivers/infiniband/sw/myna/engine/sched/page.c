// SPDX-License-Identifier: GPL-2.0
/*
 * When a UAR page is polled, and when a store to it must fault instead.
 *
 * A page sleeps in this order: it is unmapped, and then all its records are read once more.
 * A program writes the record before it stores to the page, so a doorbell that this last
 * sweep misses is sure to fault.
 */
#include "lane.h"

/* The budget of one scan. The records are those of all its pages. */
#define SCAN_PAGES		16
#define SCAN_RECORDS		8192
/* A scan sweeps so many records, and one more for each RECORD_TIME since the last scan. */
#define MIN_RECORDS		256
#define RECORD_TIME		16	/* nanoseconds */

/* Each miss doubles the pause before an answer is awaited again, up to so many times. */
#define MAX_MISSES		4

enum page_event {
	FAULT,
	STORE,		/* a register has changed */
	DOORBELL,	/* a record has changed */
	MESSAGE,	/* a CPU has delivered one, and has time to wait for the answer */
	NO_ANSWER,
	EXPIRY,
	NUM_EVENTS
};

/* An event that is not listed changes nothing. Unmapping leads from any state to sleep. */
static const u8 transitions[MYNA_NUM_PAGE_STATES][NUM_EVENTS] = {
	[MYNA_PAGE_ASLEEP] = {
		[FAULT] = MYNA_PAGE_WAKING,
	},
	[MYNA_PAGE_WAKING] = {
		[STORE] = MYNA_PAGE_AWAKE,
		[MESSAGE] = MYNA_PAGE_AWAITED,
		[EXPIRY] = MYNA_PAGE_DROWSY,
	},
	[MYNA_PAGE_AWAKE] = {
		[MESSAGE] = MYNA_PAGE_AWAITED,
		[EXPIRY] = MYNA_PAGE_DROWSY,
	},
	[MYNA_PAGE_AWAITED] = {
		[DOORBELL] = MYNA_PAGE_ANSWERING,
		[NO_ANSWER] = MYNA_PAGE_AWAKE,
		[EXPIRY] = MYNA_PAGE_DROWSY,
	},
	[MYNA_PAGE_ANSWERING] = {
		[MESSAGE] = MYNA_PAGE_AWAITED,
		[DOORBELL] = MYNA_PAGE_AWAKE,
		[EXPIRY] = MYNA_PAGE_DROWSY,
	},
};

/* Returns true if the state has changed. */
static bool happen(struct myna_polled_page *page, enum page_event event)
{
	u8 next = transitions[page->state][event];

	lockdep_assert_held(&page->lane->pages_lock);
	if (next)
		page->state = next;
	return next;
}

/*
 * A lone doorbell earns nothing: a fault for each costs less than polling between them.
 * The doorbell counts from the @earliest time at which it can have been stored. Otherwise
 * a late timer would make a stream look sparse, and so leave the stream to that timer.
 */
static void earn(struct myna_polled_page *page, u64 earliest, u64 now)
{
	struct myna_lane *lane = page->lane;

	if (earliest < max(page->rung_at, READ_ONCE(lane->worked_at)) + MYNA_CREDIT ||
	    page->state == MYNA_PAGE_AWAITED) {
		page->paid_until = min(max(page->paid_until, now) + MYNA_CREDIT,
				       now + MYNA_MAX_CREDIT);
		if (page->paid_until > READ_ONCE(lane->paid_until))
			WRITE_ONCE(lane->paid_until, page->paid_until);
	}
	page->rung_at = now;
}

static bool has_expired(const struct myna_polled_page *page, u64 now)
{
	const struct myna_lane *lane = page->lane;
	u64 busy_until;

	if (page->state == MYNA_PAGE_WAKING)
		return now > page->woke_at + MYNA_MAX_CREDIT;
	if (page->state == MYNA_PAGE_AWAITED && now < page->await_from)
		return false;
	/* Only a fault tells on which CPU the owner runs now, and that CPU is to do the work. */
	if (!READ_ONCE(lane->pollers) &&
	    now > max(page->woke_at, READ_ONCE(lane->poller_left_at)) + MYNA_STAY)
		return true;
	/* While a lane works, polling is nearly free, and owners wait for room to post more. */
	busy_until = max(READ_ONCE(lane->worked_at) + MYNA_TICK, READ_ONCE(lane->paid_until));
	return now > page->paid_until && now >= min(busy_until, page->rung_at + MYNA_STAY);
}

static bool needs_quick_tick(const struct myna_polled_page *page, u64 now)
{
	if (page->state == MYNA_PAGE_DROWSY)
		return now <= page->paid_until;
	return page->state != MYNA_PAGE_AWAITED && page->state != MYNA_PAGE_ANSWERING;
}

static void show_time(const struct myna_polled_page *page)
{
	WRITE_ONCE(*(__be64 *)page->uar->page, cpu_to_be64(myna_now()));
}

/* Any store may have overwritten another, so each is followed by a sweep. */
static bool find_doorbells(struct myna_polled_page *page, u32 *records)
{
	bool rung = false;

	if (myna_uar_stored(page->uar)) {
		rung = myna_uar_follow(page->uar);
		page->resweep = true;
		happen(page, STORE);
	}
	if (!page->unswept && page->resweep) {
		page->unswept = U32_MAX;
		page->resweep = false;
	}
	if (page->unswept && *records)
		rung |= myna_uar_sweep(page->uar, &page->unswept, records);
	return rung;
}

static void scan_page(struct myna_polled_page *page, u64 now, u32 *records)
{
	if (page->is_clock) {
		show_time(page);
	} else if (find_doorbells(page, records)) {
		earn(page, page->lane->scanned_at, now);
		if (happen(page, DOORBELL) && page->state == MYNA_PAGE_ANSWERING) {
			page->misses = 0;
			page->await_from = 0;
		}
	}
	if (has_expired(page, now) && happen(page, EXPIRY))
		myna_env_doze(page);
}

/* Wake the queues that have rung. Returns true if the next scan should come at once. */
bool myna_pages_scan(struct myna_lane *lane, u64 now)
{
	bool sweeping = false, relaxed;
	struct myna_polled_page *page;
	u32 records, pages = 0;

	if (!READ_ONCE(lane->num_pages))
		return false;
	if (!spin_trylock(&lane->pages_lock))
		return true;

	now = max(now, lane->scanned_at);
	records = min_t(u64, MIN_RECORDS + (now - lane->scanned_at) / RECORD_TIME, SCAN_RECORDS);
	relaxed = true;
	list_for_each_entry(page, &lane->pages, node) {
		if (pages++ == SCAN_PAGES || !records) {
			list_rotate_to_front(&page->node, &lane->pages);
			sweeping |= !records;
			relaxed = false;
			break;
		}
		scan_page(page, now, &records);
		sweeping |= page->unswept || page->resweep;
		relaxed &= !needs_quick_tick(page, now);
	}
	lane->scanned_at = now;
	WRITE_ONCE(lane->relaxed, relaxed);
	spin_unlock(&lane->pages_lock);
	return sweeping;
}

static struct myna_polled_page *find_awaited(const struct myna_server *server,
					     const struct myna_lane *peer)
{
	struct myna_polled_page *page;
	u32 pages = 0;

	list_for_each_entry(page, &peer->pages, node) {
		if (page == server->awaited)
			return page;
		if (++pages == SCAN_PAGES)
			break;
	}
	return NULL;
}

/* Returns true while the answer is yet to come, and may. */
static bool watch(struct myna_server *server, struct myna_polled_page *page, u64 now)
{
	if (!server->await_until && now >= page->await_from && happen(page, MESSAGE)) {
		server->await_until = now + MYNA_PATIENCE;
		page->await_from = server->await_until;
	}
	if (!server->await_until || page->state != MYNA_PAGE_AWAITED || myna_uar_rung(page->uar))
		return false;
	if (now < server->await_until)
		return true;

	happen(page, NO_ANSWER);
	page->await_from = now + (MYNA_PATIENCE << page->misses) - MYNA_PATIENCE;
	page->misses = min(page->misses + 1, MAX_MISSES);
	return false;
}

/*
 * With every CPU taken by a program, only a timer would notice a doorbell. But a program that
 * has just sent a message often waits for the answer, so its CPU can be spared to watch the
 * receiver's page. Returns true while the server should go on doing so.
 */
bool myna_page_await(struct myna_server *server, u64 now)
{
	struct myna_lane *peer = READ_ONCE(server->peer);
	struct myna_polled_page *page;
	bool waiting = false;

	/* A CPU that comes online can deliver a message while its pass still runs on another. */
	if (!server->awaited || !peer)
		return false;

	if (!READ_ONCE(peer->pollers) && myna_env_may_spin()) {
		if (!spin_trylock(&peer->pages_lock))
			return true;
		page = find_awaited(server, peer);
		waiting = page && watch(server, page, now);
		spin_unlock(&peer->pages_lock);
	}
	if (!waiting)
		myna_page_stop_awaiting(server);
	return waiting;
}

/* With an answer or without, the page's own lane takes over. */
void myna_page_stop_awaiting(struct myna_server *server)
{
	if (server->await_until)
		myna_env_kick(server->peer);
	server->awaited = NULL;
	server->await_until = 0;
}

static bool sweep_some(struct myna_polled_page *page, u32 *unswept)
{
	u32 records = SCAN_RECORDS;

	return myna_uar_sweep(page->uar, unswept, &records);
}

/* Finish a sweep, with bottom halves on between its parts. Returns true if a record has rung. */
static bool sweep_rest(struct myna_polled_page *page, u32 unswept)
{
	bool rung = false;

	while (unswept) {
		local_bh_disable();
		rung |= sweep_some(page, &unswept);
		local_bh_enable();
	}
	return rung;
}

/*
 * A store to the page has faulted @here, and the page is about to be mapped. The store's
 * record is already written, so its work can start. The sweep also takes an arm of a CQ
 * before the program can overwrite it with a narrower one.
 */
void myna_page_fault(struct myna_polled_page *page, struct myna_lane *here)
{
	struct myna_lane *lane = page->lane ?: here;
	u32 unswept = U32_MAX;
	u64 now = myna_now();

	spin_lock_bh(&lane->pages_lock);
	if (!page->lane) {
		WRITE_ONCE(page->lane, lane);
		list_add(&page->node, &lane->pages);
		WRITE_ONCE(lane->num_pages, lane->num_pages + 1);
	}
	happen(page, FAULT);
	page->woke_at = now;
	earn(page, now, now);
	WRITE_ONCE(lane->worked_at, now);
	if (page->is_clock)
		show_time(page);
	else
		myna_uar_follow(page->uar);
	spin_unlock(&lane->pages_lock);

	/* The pass starts when bottom halves come on, so have it find the work. */
	sweep_some(page, &unswept);
	myna_lane_ensure_server(lane);
	local_bh_enable();
	sweep_rest(page, unswept);
}

/* Poll the page no more. */
void myna_page_remove(struct myna_polled_page *page)
{
	struct myna_lane *lane = page->lane;

	if (!lane)
		return;

	spin_lock_bh(&lane->pages_lock);
	list_del(&page->node);
	WRITE_ONCE(lane->num_pages, lane->num_pages - 1);
	WRITE_ONCE(page->lane, NULL);
	page->state = MYNA_PAGE_ASLEEP;
	page->unswept = 0;
	page->resweep = false;
	spin_unlock_bh(&lane->pages_lock);
	myna_lane_stop_timer_if_empty(lane);
}

/* The next store will fault, so the page may sleep, whatever the last sweep finds. */
void myna_page_unmapped(struct myna_polled_page *page)
{
	myna_page_remove(page);
	if (sweep_rest(page, U32_MAX))
		page->rung_at = myna_now();
}
