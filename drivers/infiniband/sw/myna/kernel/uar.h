/* SPDX-License-Identifier: GPL-2.0 */
/* A doorbell page, as its mappings and its poller share it. */
#ifndef MYNA_UAR_H
#define MYNA_UAR_H

#include <linux/kref.h>
#include "nic.h"
#include "queue/queue.h"

/* ib_core cannot revoke these mappings, so a page outlives its UAR while it is mapped. */
struct uar_page {
	struct kref kref;
	struct page *page;
	struct work_struct doze;
	struct rcu_head rcu;
	bool is_clock;

	struct mutex mutex;	/* orders faults against unmapping; guards the next three */
	u64 before_store;	/* the registers at the last fault */
	struct list_head views;
	struct myna_uar *uar;	/* NULL once destroyed */

	/* Guarded by wake.c's awake_lock */
	struct list_head node;
	u64 quiet_from;
	bool just_woken;	/* and not yet seen to ring */
	bool dozing;
};

/* uar.c */
void myna_uar_page_put(struct uar_page *db);
void myna_uar_page_unmap(struct uar_page *db);
bool myna_uar_page_mapped_once(struct uar_page *db);

/* wake.c */
void myna_uar_page_watch(struct uar_page *db, struct myna_uar *uar);
void myna_uar_page_unwatch(struct uar_page *db);
void myna_uar_page_trap_reply(struct uar_page *db);
void myna_uar_page_wake(struct uar_page *db);

#endif
