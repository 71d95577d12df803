// SPDX-License-Identifier: GPL-2.0
/* The adapter's life cycle: set-up, fatal errors and reset. */
#include "fw.h"

/* A fatal error: every QP flushes, and nothing new can be made. */
void myna_engine_fail(struct myna_engine *eng)
{
	struct myna_qp *qp;
	unsigned long qpn;

	down_write(&eng->command_lock);
	if (!eng->failed) {
		eng->failed = true;
		xa_for_each(&eng->tables[MYNA_QP].xa, qpn, qp) {
			myna_qp_abort(qp, MYNA_CAUSE_DEVICE_FATAL);
			cond_resched();
		}
		local_bh_disable();
		myna_async_event(eng, &eng->events, MLX5_EVENT_TYPE_INTERNAL_ERROR);
		local_bh_enable();
	}
	up_write(&eng->command_lock);
}

/* Move a QP to the error state, as a fault on demand. */
int myna_engine_fail_qp(struct myna_engine *eng, u32 qpn)
{
	struct myna_qp *qp;

	down_write(&eng->command_lock);
	qp = myna_find(eng, MYNA_QP, myna_own_qpn(eng, qpn));
	if (qp)
		myna_qp_abort(qp, MYNA_CAUSE_INJECTED);
	up_write(&eng->command_lock);
	return qp ? 0 : -ENOENT;
}

void myna_engine_reset(struct myna_engine *eng)
{
	down_write(&eng->command_lock);
	eng->resetting = true;
	if (eng->extension)
		eng->extension->reset(eng);
	myna_tables_empty(eng);
	myna_gids_clear(eng);
	eng->failed = false;
	eng->resetting = false;
	up_write(&eng->command_lock);
}

/* @eng is zeroed. */
int myna_engine_init(struct myna_engine *eng)
{
	init_rwsem(&eng->command_lock);
	for (int i = 0; i < MYNA_COMMAND_MUTEXES; i++) {
		mutex_init(&eng->user_mutexes[i]);
		mutex_init(&eng->object_mutexes[i]);
	}
	spin_lock_init(&eng->event_lock);
	spin_lock_init(&eng->watch_lock);
	INIT_LIST_HEAD(&eng->watched);
	myna_tables_init(eng);
	myna_event_init(&eng->events, 0);
	myna_event_init(&eng->commands, 0);
	myna_task_init(&eng->watcher, myna_watcher_run);
	myna_link_init(eng);
	eng->dc_limit = MYNA_MAX_DC_SESSIONS;
	eng->traffic = __alloc_percpu(sizeof(*eng->traffic), sizeof(u64));
	eng->walks = __alloc_percpu(sizeof(*eng->walks), sizeof(u64));
	if (eng->traffic && eng->walks && !myna_counters_init(&eng->counters))
		return 0;

	free_percpu(eng->walks);
	free_percpu(eng->traffic);
	return -ENOMEM;
}

void myna_engine_cleanup(struct myna_engine *eng)
{
	myna_engine_reset(eng);
	myna_task_stop(&eng->watcher);
	myna_task_stop(&eng->link_task);
	/* Packets that found the adapter before it lost its GIDs */
	synchronize_rcu();
	free_percpu(eng->counters.values);
	free_percpu(eng->walks);
	free_percpu(eng->traffic);
	for (int i = 0; i < MYNA_COMMAND_MUTEXES; i++) {
		mutex_destroy(&eng->user_mutexes[i]);
		mutex_destroy(&eng->object_mutexes[i]);
	}
}
