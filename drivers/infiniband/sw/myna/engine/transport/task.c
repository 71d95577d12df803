// SPDX-License-Identifier: GPL-2.0
/* A QP's task, which drives both its roles, and the ends of a QP: error, reset and stop. */
#include "requester.h"
#include "responder.h"

#define WATCH_INTERVAL	(50 * NSEC_PER_MSEC)
#define WATCH_BATCH	1024

/* Fail a QP for a reason that is no request's fault. */
void myna_qp_abort(struct myna_qp *qp, u8 cause)
{
	myna_dbr_recheck(&qp->watch);
	myna_qp_lock(qp);
	myna_qp_fail(qp, 0, cause, cause == MYNA_CAUSE_DEVICE_FATAL ?
		     MYNA_NO_EVENT : MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
	myna_qp_unlock(qp);
}

/* Return to the reset state, in which neither a packet nor the task touches the queues. */
void myna_qp_clear(struct myna_qp *qp)
{
	struct myna_conn *conn = &qp->rq.conn;

	lockdep_assert_held(&qp->sq.lock);
	lockdep_assert_held(&qp->rq.lock);

	/* A receive of a shared queue must go back to its owner. */
	if (qp->dct)
		myna_dct_empty(qp);
	else if (!qp->rq.size)
		myna_recv_abort(conn, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, MYNA_CAUSE_MODIFY);
	myna_early_purge(conn);
	myna_kept_stop(conn);
	myna_parked_purge(qp);
	myna_fault_abandon(&qp->sq.fault);
	myna_fault_abandon(&qp->rq.fault);
	myna_conn_init(conn, qp, conn->recv.sge);
	myna_gaps_forget(qp);
	kfree(qp->sq.dci.ring);

	trace_myna_state(qp->obj.id, qp->state, MLX5_QP_STATE_RST, MYNA_CAUSE_NONE);
	WRITE_ONCE(qp->state, MLX5_QP_STATE_RST);
	memset(&qp->settings, 0, sizeof(qp->settings));
	memset(&qp->sq.progress, 0, sizeof(qp->sq.progress));
	WRITE_ONCE(qp->rq.head, 0);
	qp->rq.rnr_naks = 0;
	qp->rq.established = false;
	qp->rq.flushed = false;
}

static void watch(struct myna_qp *qp)
{
	struct myna_engine *eng = qp->eng;

	spin_lock(&eng->watch_lock);
	if (list_empty(&eng->watched))
		myna_task_wake_at(&eng->watcher, myna_now() + WATCH_INTERVAL);
	if (list_empty(&qp->watched))
		list_add_tail(&qp->watched, &eng->watched);
	spin_unlock(&eng->watch_lock);
}

bool myna_watcher_run(struct myna_task *task)
{
	struct myna_engine *eng = container_of(task, struct myna_engine, watcher);
	struct myna_qp *qp, *next;
	int left = WATCH_BATCH;

	spin_lock(&eng->watch_lock);
	list_for_each_entry_safe(qp, next, &eng->watched, watched) {
		if (!left--) {
			list_rotate_to_front(&qp->watched, &eng->watched);
			break;
		}
		if (myna_qp_state(qp) != MLX5_QP_STATE_ERR)
			list_del_init(&qp->watched);
		else if (myna_rq_posted(qp))
			myna_task_wake(&qp->task);
	}
	if (!list_empty(&eng->watched))
		myna_task_wake_at(task, myna_now() + WATCH_INTERVAL);
	spin_unlock(&eng->watch_lock);
	return false;
}

static bool run_sq(struct myna_qp *qp, bool *stalled)
{
	bool more = false;
	u32 state;

	spin_lock(&qp->sq.lock);
	if (myna_qp_sends(qp)) {
		more = myna_requester_run(qp, false);
		*stalled |= qp->sq.stalled;
	}
	state = myna_qp_state(qp);
	if (state == MLX5_QP_STATE_ERR || state == MLX5_QP_STATE_SQER) {
		myna_gaps_forget(qp);
		more = myna_sq_flush(qp);
	}
	spin_unlock(&qp->sq.lock);

	/* Outside the lock, so that ACKs are not held up. Only this task flushes requests. */
	if (!myna_env_tx_flush(qp->eng)) {
		spin_lock(&qp->sq.lock);
		if (myna_qp_sends(qp))
			myna_requester_slow_down(qp);
		spin_unlock(&qp->sq.lock);
	}
	return more;
}

/* When a connected responder must next run, if nothing else wakes it */
static u64 responder_deadline(struct myna_conn *conn, u64 now)
{
	if (conn->kept.until && now >= conn->kept.until)
		myna_kept_stop(conn);
	if (conn->nresponses && myna_pace_holds(&conn->pace, now))
		return conn->pace.next_at;
	return conn->kept.until;
}

static bool run_rq(struct myna_qp *qp, bool *stalled)
{
	bool more = false, resumed, failed;
	struct myna_rx rx;
	u64 deadline = 0;

	myna_rx_begin(&rx, qp->eng, &qp->path, NULL);
	spin_lock(&qp->rq.lock);
	resumed = qp->rq.fault.resumed && myna_qp_receives(qp) && myna_responder_resume(qp, &rx);
	WRITE_ONCE(qp->rq.fault.resumed, resumed);
	if (myna_qp_receives(qp)) {
		more = (myna_qp_reply(qp, &rx) && !rx.stalled && rx.budget <= 0) || resumed;
		*stalled |= rx.stalled;
		if (qp->dct)
			more |= myna_dct_sweep(qp, &rx);
		else
			deadline = responder_deadline(&qp->rq.conn, rx.now);
		myna_env_tx_flush(qp->eng);
	}
	failed = myna_qp_state(qp) == MLX5_QP_STATE_ERR;
	if (failed && qp->dct) {
		myna_dct_empty(qp);
		more = false;
	} else if (failed) {
		myna_kept_stop(&qp->rq.conn);
		myna_parked_purge(qp);
		more = myna_rq_flush(qp);
	}
	spin_unlock(&qp->rq.lock);

	if (deadline) {
		spin_lock(&qp->sq.lock);
		myna_task_wake_at(&qp->task, deadline);
		spin_unlock(&qp->sq.lock);
	}
	if (failed && qp->rq.size)
		watch(qp);
	return more;
}

/* Read without rq.lock: each writer of these fields wakes the task, unless it sends all. */
static bool responder_has_work(const struct myna_qp *qp)
{
	const struct myna_conn *conn = &qp->rq.conn;

	return qp->dct || READ_ONCE(conn->nresponses) || READ_ONCE(conn->ack_waits) ||
	       READ_ONCE(conn->kept.until) || READ_ONCE(qp->rq.fault.resumed) ||
	       myna_qp_state(qp) == MLX5_QP_STATE_ERR;
}

static bool run(struct myna_task *task)
{
	struct myna_qp *qp = container_of(task, struct myna_qp, task);
	bool called = READ_ONCE(qp->link_called);
	bool more = false, stalled = false;

	/* The role that goes first may take all the room, so the two roles alternate. */
	if (unlikely(called)) {
		WRITE_ONCE(qp->link_called, false);
		WRITE_ONCE(qp->link_turn, true);
		qp->responder_first = !qp->responder_first;
		if (qp->responder_first && responder_has_work(qp))
			more = run_rq(qp, &stalled);
	}
	if (qp->sq.size)
		more |= run_sq(qp, &stalled);
	if (responder_has_work(qp))
		more |= run_rq(qp, &stalled);

	WRITE_ONCE(qp->link_turn, false);
	if (stalled)
		myna_link_wait(qp);
	return more;
}

/* @qp is zeroed. */
void myna_qp_init(struct myna_qp *qp, struct myna_engine *eng)
{
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);
	INIT_LIST_HEAD(&qp->watched);
	INIT_LIST_HEAD(&qp->link_waiter);
	INIT_LIST_HEAD(&qp->sq.held);
	INIT_LIST_HEAD(&qp->rq.parked);
	qp->sq.fault.requester = true;
	qp->owner.miss = &qp->sq.fault.miss;
	myna_task_init(&qp->task, run);
	qp->obj.watch = &qp->watch;
	qp->watch.task = &qp->task;
	myna_conn_init(&qp->rq.conn, qp, NULL);
	qp->eng = eng;
	qp->netns = myna_env_netns();
	qp->counters = &eng->counters;
}

/* Programs end a UD or UC QP straight after posting, and expect the request to go out. */
void myna_qp_flush_unreliable(struct myna_qp *qp)
{
	/* The task may still hold packets, which this turn's must not overtake. */
	myna_task_stop(&qp->task);

	spin_lock_bh(&qp->sq.lock);
	rcu_read_lock();
	if (myna_qp_sends(qp))
		myna_requester_run(qp, true);
	myna_env_tx_flush(qp->eng);
	rcu_read_unlock();
	spin_unlock_bh(&qp->sq.lock);
	myna_task_resume(&qp->task);
}

/* After this, neither the QP's task nor the watcher touches the QP. Sleeps. */
void myna_qp_stop(struct myna_qp *qp)
{
	myna_task_stop(&qp->task);
	myna_link_leave(qp);
	spin_lock_bh(&qp->eng->watch_lock);
	list_del_init(&qp->watched);
	spin_unlock_bh(&qp->eng->watch_lock);
}
