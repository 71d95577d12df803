/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Rings that the adapter shares with its owner, and the doorbells that announce work.
 *
 * Rings and doorbell records are user memory. Whatever is read from them is read
 * once, and is no more trusted than a packet.
 *
 * The firmware creates and destroys these objects in commands, which sleep. Functions
 * that serve the data path run with bottom halves off, and take the object's own lock.
 */
#ifndef MYNA_QUEUE_H
#define MYNA_QUEUE_H

#include "mem/mem.h"

/* A queue's buffer */
struct myna_ring {
	u64 *pages;
	u64 start;		/* into the first page */
	u8 page_shift;
};

/* A CQ error's syndrome lies above the CQ number in its event source's id. */
#define MYNA_EVENT_SYNDROME_SHIFT 24

/* A page fault of one role of a QP, from its event until PAGE_FAULT_RESUME */
struct myna_page_fault {
	struct myna_event_source event;
	struct myna_miss miss;
	bool requester;
	bool abandoned;		/* the QP has been reset since */
	bool resumed;		/* and the role has yet to go on */
};

struct myna_eq {
	struct myna_obj obj;
	struct myna_uar *uar;
	struct myna_ring ring;
	u32 size;
	u32 types;		/* a bit for each asynchronous event that it takes */
	u16 vector;

	spinlock_t lock;	/* all below, and the ring's entries */
	struct list_head backlog;
	u32 producer;
	u32 consumer;
	bool armed;
};

/* A queue's tie to the UAR that takes its doorbells */
struct myna_dbr {
	struct myna_uar *uar;
	u32 uarn;
	u32 slot;
	struct myna_task *task;	/* serves a send queue; NULL in a CQ */
};

/* A doorbell record that a UAR watches. Its queue has rung if the record is not @seen. */
struct myna_slot {
	u64 record;		/* its DMA address */
	__be32 seen;
	struct myna_dbr *watch;
};

#define MYNA_HINTS		3

struct myna_uar {
	struct myna_obj obj;
	struct myna_engine *eng;
	void *page;		/* NULL if stores are trapped, and not polled for */
	void *env;
	spinlock_t lock;	/* all below, and each queue's struct myna_dbr */
	struct myna_slot *slots;
	u32 num_records;
	u32 max_records;
	__be64 hints[MYNA_HINTS];	/* what the page's registers last held */
};

enum myna_arm {
	MYNA_ARM_NONE,
	MYNA_ARM_SOLICITED,
	MYNA_ARM_ANY,
};

struct myna_cq {
	struct myna_obj obj;
	struct myna_engine *eng;
	struct myna_eq *eq;
	struct myna_dbr watch;
	struct myna_task task;	/* ends moderation, and takes trapped arms */
	struct myna_event_source completions;
	struct myna_event_source errors;
	u64 dbr;
	__be32 trapped_arm;	/* stands in for the arm record, unless @polled */
	bool polled;
	bool ignore_overrun;
	u8 log_stride;

	spinlock_t lock;	/* all below */
	struct myna_ring ring;
	u8 log_size;
	u8 arm;
	u8 error;		/* MLX5_CQ_ERROR_SYNDROME_*, after which it takes no entry */
	u32 producer;
	u32 consumer;		/* as last read */
	u32 solicited;		/* the producer after the last such entry */
	u16 period_us;
	u16 max_count;
	u32 held;		/* entries whose event moderation holds back */
	u64 event_at;
};

struct myna_srq {
	struct myna_obj obj;
	struct myna_engine *eng;
	struct myna_obj *pd;
	struct myna_obj *xrcd;
	struct myna_cq *cq;
	struct myna_event_source events;
	struct myna_ring ring;
	u64 dbr;
	u32 user_index;
	u8 log_size;
	u8 log_sge;
	bool cyclic;		/* WQEs are taken in the ring's order, whatever their links */

	spinlock_t lock;	/* all below */
	u16 head;
	u16 consumer;
	u16 limit;
	bool dead;		/* destroyed, or its memory is gone */
};

/* An entry of a ring, or NULL if its memory is not mapped. No entry straddles two pages. */
static inline void *myna_ring_at(struct myna_engine *eng, const struct myna_ring *ring, u32 offset,
				 u32 len, bool write)
{
	u64 at = ring->start + offset;

	return myna_dma_ptr(eng, ring->pages[at >> ring->page_shift] +
			    (at & (BIT_ULL(ring->page_shift) - 1)), len, write);
}

/* The 24-bit counter in a doorbell record, or -EFAULT if the record is not mapped */
static inline int myna_dbr_read(struct myna_engine *eng, u64 addr)
{
	const __be32 *record = myna_dma_ptr(eng, addr, sizeof(*record), false);

	/* Pairs with the barrier between the owner's use of its ring and the record. */
	return likely(record) ? be32_to_cpu(smp_load_acquire(record)) & MYNA_24BIT : -EFAULT;
}

/* eq.c */
void myna_eq_doorbell(struct myna_engine *eng, struct myna_eq *eq, u32 consumer, bool arm);
void myna_eq_cancel_all(struct myna_eq *eq);
void myna_event_init(struct myna_event_source *src, u32 id);
void myna_event_post(struct myna_engine *eng, struct myna_eq *eq, struct myna_event_source *src,
		     u8 type);
void myna_event_cancel(struct myna_eq *eq, struct myna_event_source *src);
void myna_async_event(struct myna_engine *eng, struct myna_event_source *src, u8 type);
void myna_async_cancel(struct myna_engine *eng, struct myna_event_source *src);

/* cq.c */
void myna_cq_init(struct myna_cq *cq, struct myna_engine *eng);
bool myna_cq_post(struct myna_cq *cq, struct mlx5_cqe64 *cqe);
void myna_cq_start(struct myna_cq *cq);
void myna_cq_doorbell(struct myna_cq *cq, u32 arm);
void myna_cq_rung(struct myna_cq *cq);
int myna_cq_resize(struct myna_cq *cq, struct myna_ring *ring, u8 log_size);

/* srq.c */
u16 myna_srq_producer(struct myna_srq *srq);
bool myna_srq_take(struct myna_srq *srq, struct mlx5_wqe_data_seg *sge, u16 *index);

/* doorbell.c */
int myna_dbr_watch(struct myna_dbr *watch, struct myna_uar *uar, u64 record);
void myna_dbr_unwatch(struct myna_dbr *watch);
void myna_dbr_recheck(struct myna_dbr *watch);
bool myna_uar_stored(const struct myna_uar *uar);
bool myna_uar_rung(struct myna_uar *uar);
bool myna_uar_follow(struct myna_uar *uar);
bool myna_uar_sweep(struct myna_uar *uar, u32 *unswept, u32 *budget);

#endif
