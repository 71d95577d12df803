// SPDX-License-Identifier: GPL-2.0
/*
 * A lane's run queue, and the count of its servers.
 *
 * Tasks whose last turn was short go before the bulk tasks, so that a small request waits
 * for one long turn and not for one of each.
 */
#include "lane.h"

/* After so many turns of short tasks, a bulk task has one. */
#define MAX_SHORT_TURNS		32

void myna_lane_init(struct myna_lane *lane)
{
	spin_lock_init(&lane->lock);
	spin_lock_init(&lane->pages_lock);
	INIT_LIST_HEAD(&lane->short_tasks);
	INIT_LIST_HEAD(&lane->bulk_tasks);
	INIT_LIST_HEAD(&lane->pages);
}

void myna_place_init(struct myna_task *task, struct myna_lane *lane)
{
	task->env.place = (struct myna_place){ .lane = lane };
}

/* The task may move to another lane while this waits for the lock. */
static struct myna_lane *lock_lane_of(const struct myna_place *place, unsigned long *flags)
	__acquires(&place->lane->lock)
{
	for (;;) {
		struct myna_lane *lane = READ_ONCE(place->lane);

		spin_lock_irqsave(&lane->lock, *flags);
		if (likely(lane == READ_ONCE(place->lane)))
			return lane;
		spin_unlock_irqrestore(&lane->lock, *flags);
	}
}

static void enqueue(struct myna_lane *lane, struct myna_place *place, bool bulk)
{
	place->state = MYNA_TASK_READY;
	list_add_tail(&place->node, bulk ? &lane->bulk_tasks : &lane->short_tasks);
	WRITE_ONCE(lane->num_ready, lane->num_ready + 1);
	/* If other tasks wait and nobody serves them, a pass has used up its budget. */
	if (!lane->servers && lane->num_ready == 1 && !lane->poller_returns)
		myna_env_kick(lane);
}

static void dequeue(struct myna_lane *lane, struct myna_place *place, enum myna_task_state state)
{
	place->state = state;
	list_del(&place->node);
	WRITE_ONCE(lane->num_ready, lane->num_ready - 1);
}

/*
 * As myna_task_wake(). An idle task moves @here, to the lane that the calling CPU serves. It
 * waits for a poller that is about to return, or its packets would keep that poller's CPU busy.
 */
void myna_place_wake(struct myna_task *task, struct myna_lane *here)
{
	struct myna_place *place = &task->env.place;
	struct myna_lane *lane;
	unsigned long flags;

	lane = lock_lane_of(place, &flags);
	if (lane != here && place->state == MYNA_TASK_IDLE && !lane->poller_returns) {
		/* The next lane's lock is taken after this store, which hands it the place. */
		smp_store_release(&place->lane, here);
		spin_unlock_irqrestore(&lane->lock, flags);
		lane = lock_lane_of(place, &flags);
	}
	/*
	 * A stream's task is never idle. If it has strayed from its page, one lane holds the
	 * poller while the other needs a timer, so the next doorbell calls it back.
	 */
	if (place->state != MYNA_TASK_IDLE && !READ_ONCE(lane->num_pages) &&
	    READ_ONCE(here->num_pages))
		place->next_lane = here;
	if (place->state == MYNA_TASK_RUNNING)
		place->state = MYNA_TASK_WOKEN;
	else if (place->state == MYNA_TASK_IDLE && !place->stopped)
		enqueue(lane, place, READ_ONCE(task->bulk));
	spin_unlock_irqrestore(&lane->lock, flags);
}

/* Keep the task from further turns. Returns false while it is still in one. */
bool myna_place_stop(struct myna_task *task)
{
	struct myna_place *place = &task->env.place;
	struct myna_lane *lane;
	unsigned long flags;
	bool idle;

	lane = lock_lane_of(place, &flags);
	place->stopped = true;
	if (place->state == MYNA_TASK_READY)
		dequeue(lane, place, MYNA_TASK_IDLE);
	idle = place->state == MYNA_TASK_IDLE;
	spin_unlock_irqrestore(&lane->lock, flags);
	return idle;
}

void myna_place_resume(struct myna_task *task)
{
	struct myna_lane *lane;
	unsigned long flags;

	lane = lock_lane_of(&task->env.place, &flags);
	task->env.place.stopped = false;
	spin_unlock_irqrestore(&lane->lock, flags);
}

/* Take the task whose turn it is, if there is one. */
struct myna_task *myna_turn_begin(struct myna_lane *lane)
{
	struct myna_task *task;
	unsigned long flags;
	bool bulk;

	if (!READ_ONCE(lane->num_ready))
		return NULL;

	spin_lock_irqsave(&lane->lock, flags);
	bulk = !list_empty(&lane->bulk_tasks) &&
	       (list_empty(&lane->short_tasks) || ++lane->short_turns > MAX_SHORT_TURNS);
	if (bulk)
		lane->short_turns = 0;
	task = list_first_entry_or_null(bulk ? &lane->bulk_tasks : &lane->short_tasks,
					struct myna_task, env.place.node);
	if (task)
		dequeue(lane, &task->env.place, MYNA_TASK_RUNNING);
	spin_unlock_irqrestore(&lane->lock, flags);
	return task;
}

/* @more is what the task's turn returned. After this call the task may be freed. */
void myna_turn_end(struct myna_task *task, bool more)
{
	struct myna_place *place = &task->env.place;
	struct myna_lane *lane = place->lane;
	unsigned long flags;

	spin_lock_irqsave(&lane->lock, flags);
	if (unlikely(place->next_lane)) {
		struct myna_lane *next = place->next_lane;

		place->next_lane = NULL;
		/* As in myna_place_wake(). The task is not idle yet, so it cannot be freed. */
		smp_store_release(&place->lane, next);
		spin_unlock_irqrestore(&lane->lock, flags);
		lane = next;
		spin_lock_irqsave(&lane->lock, flags);
	}
	if ((more || place->state == MYNA_TASK_WOKEN) && !place->stopped)
		enqueue(lane, place, more || task->bulk);
	else
		place->state = MYNA_TASK_IDLE;
	spin_unlock_irqrestore(&lane->lock, flags);
}

void myna_lane_ensure_server(struct myna_lane *lane)
{
	unsigned long flags;

	spin_lock_irqsave(&lane->lock, flags);
	if (!lane->servers)
		myna_env_kick(lane);
	spin_unlock_irqrestore(&lane->lock, flags);
}

void myna_lane_enter(struct myna_lane *lane, bool poller)
{
	unsigned long flags;

	spin_lock_irqsave(&lane->lock, flags);
	lane->servers++;
	lane->poller_returns = false;
	WRITE_ONCE(lane->pollers, lane->pollers + poller);
	spin_unlock_irqrestore(&lane->lock, flags);
}

/* Whoever adds a page takes the lock afterwards, in myna_lane_ensure_server(). */
static bool is_empty(const struct myna_lane *lane)
{
	lockdep_assert_held(&lane->lock);
	return !lane->num_ready && !READ_ONCE(lane->num_pages);
}

/* The last server to leave a lane that is not empty starts the timer, for @next_pass. */
void myna_lane_leave(struct myna_lane *lane, bool poller, bool returning, u64 next_pass)
{
	unsigned long flags;

	spin_lock_irqsave(&lane->lock, flags);
	WRITE_ONCE(lane->pollers, lane->pollers - poller);
	if (!--lane->servers && !is_empty(lane)) {
		lane->poller_returns = returning;
		myna_env_lane_timer(lane, next_pass);
	}
	spin_unlock_irqrestore(&lane->lock, flags);
}

void myna_lane_stop_timer_if_empty(struct myna_lane *lane)
{
	unsigned long flags;

	spin_lock_irqsave(&lane->lock, flags);
	if (is_empty(lane)) {
		lane->poller_returns = false;
		myna_env_lane_timer(lane, 0);
	}
	spin_unlock_irqrestore(&lane->lock, flags);
}
