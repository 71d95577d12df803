// SPDX-License-Identifier: GPL-2.0
/* The engine's tasks: a queue of those that are ready, and a heap of those with a timer. */
#include <stdlib.h>
#include "card.h"

/* The longest that tasks keep the loop from its sockets, apart from one task's own quantum */
#define SLICE	(100 * NSEC_PER_USEC)

static LIST_HEAD(ready);

/* The earliest timer is in slot 1, and the children of slot n are in 2n and 2n + 1. */
static struct myna_task **heap;
static u32 heap_len, heap_room;

static void place(struct myna_task *task, u32 slot)
{
	heap[slot] = task;
	task->env.slot = slot;
}

/* Put @task in the vacant @slot, or as near as its time allows. */
static void sift(struct myna_task *task, u32 slot)
{
	for (; slot > 1 && heap[slot / 2]->env.when > task->env.when; slot /= 2)
		place(heap[slot / 2], slot);

	for (u32 child = 2 * slot; child <= heap_len; slot = child, child *= 2) {
		if (child < heap_len && heap[child + 1]->env.when < heap[child]->env.when)
			child++;
		if (heap[child]->env.when >= task->env.when)
			break;
		place(heap[child], slot);
	}
	place(task, slot);
}

static void cancel_timer(struct myna_task *task)
{
	struct myna_task *last;

	if (!task->env.slot)
		return;

	last = heap[heap_len--];
	if (last != task)
		sift(last, task->env.slot);
	task->env.slot = 0;
}

static bool grow_heap(void)
{
	u32 room = 2 * heap_room + 64;
	void *bigger = reallocarray(heap, room + 1, sizeof(*heap));

	if (bigger) {
		heap = bigger;
		heap_room = room;
	}
	return bigger;
}

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task))
{
	*task = (struct myna_task){ .run = run };
	INIT_LIST_HEAD(&task->env.node);
}

void myna_task_wake(struct myna_task *task)
{
	if (!task->env.stopped && list_empty(&task->env.node))
		list_add_tail(&task->env.node, &ready);
}

void myna_task_wake_at(struct myna_task *task, u64 when)
{
	if (task->env.stopped || (task->env.slot && task->env.when <= when))
		return;

	task->env.when = when;
	if (task->env.slot)
		sift(task, task->env.slot);
	else if (heap_len < heap_room || grow_heap())
		sift(task, ++heap_len);
	else
		myna_task_wake(task);	/* A task may always run early. */
}

void myna_task_stop(struct myna_task *task)
{
	task->env.stopped = true;
	list_del_init(&task->env.node);
	cancel_timer(task);
}

void myna_task_resume(struct myna_task *task)
{
	task->env.stopped = false;
}

u64 card_next_timer(void)
{
	return heap_len ? heap[1]->env.when : U64_MAX;
}

/* Returns true if tasks are still ready. */
bool card_tasks_run(void)
{
	u64 start = myna_now();

	while (card_next_timer() <= start) {
		myna_task_wake(heap[1]);
		cancel_timer(heap[1]);
	}
	while (!list_empty(&ready)) {
		struct myna_task *task = list_first_entry(&ready, struct myna_task, env.node);

		list_del_init(&task->env.node);
		if (task->run(task))
			myna_task_wake(task);
		card_switch_settle();
		if (myna_now() - start > SLICE)
			break;
	}
	return !list_empty(&ready);
}
