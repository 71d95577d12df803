// SPDX-License-Identifier: GPL-2.0
/*
 * QPs that wait for room in the interface's queue, and get it in the order of their arrival.
 * They arrive from every CPU, and so take no lock. One task lines them up and calls them.
 */
#include "qp.h"

static void line_up(struct myna_engine *eng)
{
	struct llist_node *node = llist_del_all(&eng->link_arrivals);
	struct list_head *last = eng->link_waiters.prev;

	lockdep_assert_held(&eng->watch_lock);
	for (; node; node = node->next)
		list_add(&container_of(node, struct myna_qp, link_arrival)->link_waiter, last);
}

/* Call one QP, whose turn then comes before this task's next. */
static bool call_next(struct myna_task *task)
{
	struct myna_engine *eng = container_of(task, struct myna_engine, link_task);
	struct myna_qp *qp;
	bool more = false;

	spin_lock(&eng->watch_lock);
	line_up(eng);
	qp = list_first_entry_or_null(&eng->link_waiters, struct myna_qp, link_waiter);
	if (qp && myna_env_tx_room(eng) > 0) {
		list_del_init(&qp->link_waiter);
		WRITE_ONCE(qp->link_called, true);
		/* Pairs with myna_link_wait(), which may then use the QP's nodes again. */
		smp_store_release(&qp->link_waits, false);
		myna_task_wake(&qp->task);
		more = !list_empty(&eng->link_waiters);
	}
	spin_unlock(&eng->watch_lock);
	return more;
}

/* Only the QP's own task calls this, with no lock held. */
void myna_link_wait(struct myna_qp *qp)
{
	/* Pairs with call_next(), whose wake-up gives another turn if this load is too early. */
	if (smp_load_acquire(&qp->link_waits))
		return;

	WRITE_ONCE(qp->link_waits, true);
	/* The queue may have drained while nobody was listed. */
	if (llist_add(&qp->link_arrival, &qp->eng->link_arrivals))
		myna_link_resume(qp->eng);
}

/* The QP's task has been stopped. */
void myna_link_leave(struct myna_qp *qp)
{
	spin_lock_bh(&qp->eng->watch_lock);
	line_up(qp->eng);
	list_del_init(&qp->link_waiter);
	WRITE_ONCE(qp->link_waits, false);
	spin_unlock_bh(&qp->eng->watch_lock);
}

void myna_link_init(struct myna_engine *eng)
{
	INIT_LIST_HEAD(&eng->link_waiters);
	init_llist_head(&eng->link_arrivals);
	myna_task_init(&eng->link_task, call_next);
}
