/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Memory keys, and the only way from a key to memory.
 *
 * Callers hold rcu_read_lock() with bottom halves off, so a key that they look up
 * is not freed. No function here sleeps, and none takes a lock while it holds a key.
 */
#ifndef MYNA_MEM_H
#define MYNA_MEM_H

#include "engine.h"

enum myna_mkey_type {
	MYNA_MKEY_USER,
	MYNA_MKEY_DMA,
	MYNA_MKEY_FAST,
	MYNA_MKEY_WINDOW1,
	MYNA_MKEY_WINDOW2,
};

/*
 * The fields from @key on change only while the key is closed: @state is then
 * negative, and otherwise counts the copies in flight.
 */
struct myna_mkey {
	struct myna_obj obj;
	struct myna_obj *pd;
	u32 pdn;
	u32 max_pages;
	u8 type;
	bool bindable;
	bool dead;
	atomic_t state;
	spinlock_t lock;	/* serializes those who close and open it */

	u32 key;
	u32 qpn;		/* of a type 2 window */
	u32 parent;		/* a window's region */
	u8 access;
	u8 page_shift;
	u64 start;
	u64 len;
	u64 offset;		/* of @start in @pages, or its address in @parent */
	u64 *pages;
};

/* On whose behalf a key is used */
struct myna_owner {
	struct myna_engine *eng;
	u32 pd;
	u32 qpn;
	bool privileged;
};

static inline struct myna_buf myna_buf_keyed(const struct myna_owner *owner,
					     const struct mlx5_wqe_data_seg *sge,
					     u8 nsge, u32 offset, u8 access)
{
	return (struct myna_buf){
		.sge = sge, .owner = owner, .offset = offset, .nsge = nsge, .access = access,
	};
}

static inline struct mlx5_wqe_data_seg myna_range(u32 key, u64 addr, u32 len)
{
	return (struct mlx5_wqe_data_seg){
		.byte_count = cpu_to_be32(len), .lkey = cpu_to_be32(key), .addr = cpu_to_be64(addr),
	};
}

/* Added to the cause that myna_copy() returns, if the source is at fault */
#define MYNA_SOURCE_FAULT	0x100

static inline bool myna_mkey_is_open(const struct myna_mkey *mkey)
{
	return atomic_read(&mkey->state) >= 0;
}

/* mkey.c */
void myna_mkey_init(struct myna_mkey *mkey);
void myna_mkey_close(struct myna_mkey *mkey);
void myna_mkey_open(struct myna_mkey *mkey);
int myna_mkey_pages(const struct myna_mkey *mkey, u64 *count);

/* copy.c, umr.c. Each returns 0 or an enum myna_cause. */
int myna_copy(const struct myna_buf *dst, const struct myna_buf *src, u32 len);
int myna_check(const struct myna_buf *buf, u32 len);
int myna_check_parent(const struct myna_owner *owner, u32 key, u64 addr, u64 len, u8 access);
int myna_atomic_apply(const struct myna_buf *buf, u8 op, const struct myna_atomic *args,
		      u64 *original);
int myna_umr(const struct myna_owner *owner, const struct myna_umr_wqe *wqe, u32 size);
int myna_invalidate(const struct myna_owner *owner, u32 key);

#endif
