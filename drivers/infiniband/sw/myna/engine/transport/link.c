// SPDX-License-Identifier: GPL-2.0
/* QPs that wait for room in the interface's queue, and get it in the order of their arrival. */
#include "qp.h"

/* Call one QP, whose turn then comes before this task's next. */
static bool call_next(struct myna_task *task)
{
	struct myna_engine *eng = container_of(task, struct myna_engine, link_task);
	struct myna_qp *qp;
	bool more = false;

	spin_lock(&eng->watch_lock);
	qp = list_first_entry_or_null(&eng->link_waiters, struct myna_qp, link_waiter);
	if (qp && myna_env_tx_room(eng) > 0) {
		list_del_init(&qp->link_waiter);
		WRITE_ONCE(qp->link_called, true);
		myna_task_wake(&qp->task);
		more = !list_empty(&eng->link_waiters);
	}
	spin_unlock(&eng->watch_lock);
	return more;
}

/* Only the QP's own task calls this, with no lock held. */
void myna_link_wait(struct myna_qp *qp)
{
	struct myna_engine *eng = qp->eng;
	bool first;

	spin_lock(&eng->watch_lock);
	first = list_empty(&eng->link_waiters);
	if (list_empty(&qp->link_waiter))
		list_add_tail(&qp->link_waiter, &eng->link_waiters);
	spin_unlock(&eng->watch_lock);

	/* The queue may have drained while nobody was listed. */
	if (first)
		myna_link_resume(eng);
}

/* The QP's task has been stopped. */
void myna_link_leave(struct myna_qp *qp)
{
	spin_lock_bh(&qp->eng->watch_lock);
	list_del_init(&qp->link_waiter);
	spin_unlock_bh(&qp->eng->watch_lock);
}

void myna_link_init(struct myna_engine *eng)
{
	INIT_LIST_HEAD(&eng->link_waiters);
	myna_task_init(&eng->link_task, call_next);
}
