/* SPDX-License-Identifier: GPL-2.0 */
/* An on-demand region, as its faults and its page table share it. See <myna/paging.h>. */
#ifndef MYNA_ODP_H
#define MYNA_ODP_H

#include <linux/hmm.h>
#include <linux/kref.h>
#include <linux/mmu_notifier.h>
#include "verbs.h"

/* A hash table of struct myna_pte, if @buf has pages */
struct myna_ib_ptes {
	struct myna_ib_buf buf;
	u32 used;		/* slots that have a tag */
	u8 log_slots;
};

/**
 * struct myna_ib_odp - an on-demand region. Faults and prefetches may outlast its MR.
 * @notifier: tells when the process loses pages of the region
 * @kref: the MR's reference, and one for each fault or prefetch
 * @dev: the device
 * @pd: only to be compared
 * @address: of the region's first page, in the process
 * @iova: of its first byte, under the key
 * @length: in bytes
 * @key: its lkey
 * @writable: the key grants some right to write
 * @next_page: the index after the last fault's pages; only a hint
 * @read_ahead: how many pages that fault took; only a hint
 * @prefetches: those that wait for a worker
 * @fill_mutex: held to add pages or replace the table, which may allocate; guards @dead
 * @dead: the key is gone, and its index may be another's
 * @mutex: guards the tables and @present. Reclaim takes it, so its holder allocates nothing.
 * @table: what the adapter reads
 * @incoming: while the table is replaced, a copy that the adapter may already read
 * @present: the pages in @table
 * @faulted: pages that faults have brought in, for "rdma statistic mr"
 * @prefetched: likewise
 * @invalidated: likewise
 */
struct myna_ib_odp {
	struct mmu_interval_notifier notifier;
	struct kref kref;
	struct myna_ib_dev *dev;
	const struct ib_pd *pd;
	unsigned long address;
	u64 iova;
	u64 length;
	u32 key;
	bool writable;
	unsigned long next_page;
	unsigned long read_ahead;
	atomic_t prefetches;

	struct mutex fill_mutex;	/* one fault or prefetch at a time */
	bool dead;

	struct mutex mutex;		/* the table, against the MMU notifier */
	struct myna_ib_ptes table;
	struct myna_ib_ptes incoming;
	unsigned long present;

	atomic64_t faulted;
	atomic64_t prefetched;
	atomic64_t invalidated;
};

/* odp_table.c */
long myna_odp_fill(struct myna_ib_odp *odp, const struct hmm_range *range, bool write);
bool myna_odp_invalidate(struct myna_ib_odp *odp, struct mmu_interval_notifier *notifier,
			 const struct mmu_notifier_range *range, unsigned long seq);
void myna_odp_free_table(struct myna_ib_odp *odp);

#endif
