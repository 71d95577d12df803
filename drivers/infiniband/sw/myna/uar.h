/* SPDX-License-Identifier: GPL-2.0 */
/* A doorbell page, as its mappings and its poller share it. */
#ifndef MYNA_UAR_H
#define MYNA_UAR_H

#include <linux/kref.h>
#include "nic.h"

/* The core cannot revoke these mappings, so a page outlives its UAR while it has any. */
struct doorbell {
	struct kref kref;
	struct page *page;
	struct work_struct doze;
	struct rcu_head rcu;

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
void myna_doorbell_put(struct doorbell *db);
void myna_doorbell_unmap(struct doorbell *db);
bool myna_doorbell_mapped_once(struct doorbell *db);

/* wake.c */
void myna_doorbell_watch(struct doorbell *db, struct myna_uar *uar);
void myna_doorbell_unwatch(struct doorbell *db);
void myna_doorbell_trap_reply(struct doorbell *db);
void myna_doorbell_wake(struct doorbell *db);

#endif
