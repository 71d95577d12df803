/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The scheduler's policy: which task runs next, who polls which UAR page, and for how long.
 *
 * Each CPU has a lane, which holds the tasks that were woken on that CPU and the pages that
 * woke there. RDMA programs spin, often on every CPU, so a thread of normal priority would
 * wait whole time slices. A lane therefore has two kinds of server:
 *
 *  - A pass runs in softirq on the lane's own CPU, when the lane is kicked.
 *  - A poller is a thread that spins on some other CPU, for as long as nothing else wants it.
 *
 * A lane with a ready task or a polled page always has a server, a kick on its way, or its
 * timer running. An empty lane has none of these.
 *
 * The policy knows no thread, softirq or page table. It asks for them through the
 * myna_env_*() calls below, so that the simulator can check it. Unless a function says
 * otherwise, it runs with bottom halves off.
 */
#ifndef MYNA_SCHED_H
#define MYNA_SCHED_H

#include "queue/queue.h"

/* The least time between two passes that only poll */
#define MYNA_TICK		(30 * NSEC_PER_USEC)
/* The longest wait for an answer. An emulated CPU takes half of it to leave its own pass. */
#define MYNA_PATIENCE		(120 * NSEC_PER_USEC)
/* The longest time between two passes */
#define MYNA_SLOW_TICK		(500 * NSEC_PER_USEC)
/* The time after which a pass starts no further turn */
#define MYNA_PASS_BUDGET	(500 * NSEC_PER_USEC)
/* Passes take at most this many times the time that they leave to their CPU's programs. */
#define MYNA_PASS_SHARE		8
/* The polling that a doorbell earns its page, if it follows its lane's work within that time */
#define MYNA_CREDIT		(250 * NSEC_PER_USEC)
/* The most polling that a page can save up */
#define MYNA_MAX_CREDIT		(2 * NSEC_PER_MSEC)
/* How long a page is polled for a busy lane's sake, and stays with a CPU that it may have left */
#define MYNA_STAY		(16 * NSEC_PER_MSEC)

/**
 * enum myna_page_state - how a UAR page's next doorbell will be noticed
 * @MYNA_PAGE_ASLEEP: it is unmapped, so the store faults. In every other state it is polled.
 * @MYNA_PAGE_WAKING: the store that faulted is yet to be retried, and must find the page mapped
 * @MYNA_PAGE_AWAKE: its lane polls it
 * @MYNA_PAGE_AWAITED: its owner has got a message, and the CPU that delivered the message
 *	watches for an answer
 * @MYNA_PAGE_ANSWERING: its last doorbell was such an answer, so its lane can poll slowly
 * @MYNA_PAGE_DROWSY: it is about to be unmapped
 */
enum myna_page_state {
	MYNA_PAGE_ASLEEP,
	MYNA_PAGE_WAKING,
	MYNA_PAGE_AWAKE,
	MYNA_PAGE_AWAITED,
	MYNA_PAGE_ANSWERING,
	MYNA_PAGE_DROWSY,
	MYNA_NUM_PAGE_STATES
};

/**
 * struct myna_polled_page - a UAR page whose stores are not trapped. It starts zeroed.
 * @uar: the UAR, which the environment sets
 * @is_clock: the page takes no doorbells, and polling writes the time to it
 * @lane: that polls it, or NULL while it is asleep. Its @pages_lock guards all below.
 * @node: in that lane
 * @state: enum myna_page_state
 * @misses: how many times in a row its owner has not answered
 * @resweep: a doorbell has been stored since the current sweep began
 * @unswept: the records that the current sweep has yet to read
 * @woke_at: the time of its last fault
 * @rung_at: the time of its last doorbell
 * @paid_until: the end of the polling that its doorbells have earned
 * @await_from: the end of the current wait for an answer, or of the pause after a miss
 */
struct myna_polled_page {
	struct myna_uar *uar;
	bool is_clock;
	struct myna_lane *lane;
	struct list_head node;
	u8 state;
	u8 misses;
	bool resweep;
	u32 unswept;
	u64 woke_at;
	u64 rung_at;
	u64 paid_until;
	u64 await_from;
};

/**
 * struct myna_server - a lane's passes, or a poller. Only the CPU that runs it touches it.
 * @lane: the lane that it serves
 * @working: its last step gave a task a turn
 * @now: the time of its last step
 * @since: when the pass began, or 0 between passes; or when the poller last had work
 * @ended: when the last pass ended
 * @debt: the time of earlier passes for which the CPU's programs have not had their share
 * @awaited: the page of the last QP that got a message, or NULL. It may have been freed, so
 *	it is only compared with the pages of @peer.
 * @peer: the lane of @awaited
 * @await_until: the end of the wait for an answer, or 0 if that has not begun
 */
struct myna_server {
	struct myna_lane *lane;
	bool working;
	u64 now;
	u64 since;
	u64 ended;
	u64 debt;
	const struct myna_polled_page *awaited;
	struct myna_lane *peer;
	u64 await_until;
};

struct myna_lane {
	spinlock_t lock;	/* these, and each task's place. Interrupts are off under it. */
	struct list_head short_tasks;
	struct list_head bulk_tasks;
	u32 num_ready;
	u32 short_turns;	/* since the last bulk task's */
	u32 servers;
	u32 pollers;		/* of those */
	bool poller_returns;	/* the last server is expected back, and the timer runs */

	spinlock_t pages_lock;	/* these, and the pages */
	struct list_head pages;
	u32 num_pages;
	bool relaxed;		/* no page needs more than the slow tick */
	u64 scanned_at;

	/* Hints, which any server may write */
	u64 worked_at;
	u64 paid_until;		/* the latest of any page, or later after long turns */
	u64 recruit_from;
	u64 poller_left_at;
};

/* lane.c. Any context. */
void myna_lane_init(struct myna_lane *lane);
void myna_lane_ensure_server(struct myna_lane *lane);
void myna_place_init(struct myna_task *task, struct myna_lane *lane);
void myna_place_wake(struct myna_task *task, struct myna_lane *here);
bool myna_place_stop(struct myna_task *task);
void myna_place_resume(struct myna_task *task);
void myna_turn_end(struct myna_task *task, bool more);

/* page.c. The environment runs one of the first three at a time for a page; they may sleep. */
void myna_page_fault(struct myna_polled_page *page, struct myna_lane *here);
void myna_page_unmapped(struct myna_polled_page *page);
void myna_page_remove(struct myna_polled_page *page);

/* A QP of @page has got a message, from work that @server does. */
static inline void myna_page_delivered(const struct myna_polled_page *page,
				       struct myna_server *server)
{
	struct myna_lane *lane = READ_ONCE(page->lane);

	if (lane && lane != server->lane && !server->await_until) {
		server->awaited = page;
		WRITE_ONCE(server->peer, lane);
	}
}

/*
 * server.c. A step polls, and may set @task. The environment then runs that task, and calls
 * myna_turn_end(). It goes on stepping until a step returns false, but may first let other
 * softirqs run. A poller may also leave at any time.
 */
bool myna_pass_step(struct myna_server *pass, struct myna_task **task);
void myna_poller_enter(struct myna_server *poller, struct myna_lane *lane);
bool myna_poller_step(struct myna_server *poller, struct myna_task **task);
void myna_poller_leave(struct myna_server *poller, bool returning);

/* Have the lane's CPU start or continue a pass, but not within this call. Any context. */
void myna_env_kick(struct myna_lane *lane);
/* Call myna_lane_ensure_server() by @when; with 0, no longer. The lane's lock is held. */
void myna_env_lane_timer(struct myna_lane *lane, u64 when);
/* Try to find a free CPU for one more poller. */
void myna_env_recruit(struct myna_lane *lane);
/* Unmap the page soon, and then call myna_page_unmapped(). Its lane's pages_lock is held. */
void myna_env_doze(struct myna_polled_page *page);
/* Whether a CPU may spin while it has nothing to do */
bool myna_env_may_spin(void);

#endif
