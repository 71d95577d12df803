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
#include <myna/paging.h>

/**
 * struct myna_mapping - the part of a memory key that a UMR can change
 * @start: the first address that the key covers
 * @len: the bytes that it covers
 * @offset: where @start lies: in the key's pages (MTT), in @parent (a window), in memory (PA)
 *	or in an allocation of device memory (MEMIC)
 * @key: the key's index and its 8-bit tag
 * @pdn: the PD whose QPs may use it
 * @qpn: the only QP that may use it, as for a type 2 window, or MYNA_ANY_QPN
 * @parent: the key of the region that a window is bound to
 * @num_pages: the entries of the key's page list that have been written
 * @access: MLX5_PERM_* rights
 * @page_shift: log2 of the bytes in each page
 * @en_rinval: a peer may invalidate it. A window with this is of type 2.
 */
struct myna_mapping {
	u64 start;
	u64 len;
	u64 offset;
	u32 key;
	u32 pdn;
	u32 qpn;
	u32 parent;
	u32 num_pages;
	u8 access;
	u8 page_shift;
	bool en_rinval;
};

/* A piece of an indirect key */
struct myna_entry {
	u64 end;		/* from the start of the first entry */
	u64 addr;		/* under @key */
	u32 key;
	u32 stride;		/* added to @addr in each repetition */
};

/* Device memory takes the pages of BAR 0 that the highest UARs would have. */
#define MYNA_LAST_UAR		(MYNA_MAX_UARS - MYNA_MEMIC_PAGES)

/* An allocation of device memory. Its number is that of its first page in BAR 0. */
struct myna_memic {
	struct myna_obj obj;
	u32 size;		/* as requested; @bytes has whole pages */
	u8 bytes[] __aligned(sizeof(u64));
};

static inline u64 myna_memic_start(const struct myna_memic *memic)
{
	return (u64)memic->obj.id << MLX5_ADAPTER_PAGE_SHIFT;
}

/* Where an on-demand key's table of struct myna_pte lies */
struct myna_page_table {
	u8 log_slots;
	u64 pages[];
};

/*
 * @map, @pages and the entries change only while the key is closed, which a ConnectX calls free.
 * @state is then negative. Closing waits for the copies in flight: for those that @state counts
 * if the key is @counted, and otherwise for those of every CPU. So CPUs that share a region
 * write to no common cache line, and a key that is opened for one I/O is cheap to close.
 */
struct myna_mkey {
	struct myna_obj obj;
	atomic_t state;
	u8 mode;		/* MLX5_MKC_ACCESS_MODE_* */
	bool counted;
	bool umr_en;
	bool bindable;
	bool held_by_windows;	/* it cannot be destroyed while one is bound, as a ConnectX's can */
	bool on_demand;		/* it has @table, or no pages yet, in place of @pages */
	bool has_short_list;	/* @pages is @short_list */
	struct myna_mapping map;
	struct myna_page_table *table;
	u64 *pages;
	u32 max_pages;
	u32 max_entries;
	u32 num_entries;
	u32 repetitions;
	struct myna_entry *entries;
	struct myna_memic *memic;	/* held by a MEMIC key, unless the key is empty */

	spinlock_t lock;	/* closing and opening, and the fields below */
	struct myna_obj *pd;
	struct myna_obj *parent;	/* of a bound window, if that region is @held_by_windows */
	bool dead;

	u64 short_list[];
};

/* The lkey of ibv_alloc_null_mr(): it reads as zeroes, and what is written to it is dropped. */
#define MYNA_NULL_LKEY		0x200

/* A page address carries flags in these bits. */
#define MYNA_MTT_FLAGS		GENMASK_ULL(5, 0)

/* An access to a page of an on-demand key, at the page's first address under that key */
struct myna_page {
	u64 addr;
	u32 key;
	bool write;
};

enum myna_miss_state { MYNA_MISS_NONE, MYNA_MISS_FOUND, MYNA_MISS_REPORTED };

/**
 * struct myna_miss - the page that one role of a QP waits for. The role's lock guards it.
 * @page: the page, unless @state is MYNA_MISS_NONE
 * @len: the bytes from there on that the request is going to need
 * @state: enum myna_miss_state
 * @refused: the last page that the driver could not supply, whose next access fails
 * @refused_until: when @refused is forgotten, in case that access never comes
 */
struct myna_miss {
	struct myna_page page;
	u32 len;
	u8 state;
	struct myna_page refused;
	u64 refused_until;
};

/* On whose behalf a key is used */
struct myna_owner {
	struct myna_engine *eng;
	struct myna_miss *miss;	/* NULL if the user of the key cannot wait for a page */
	u32 pd;
	u32 qpn;
	bool privileged;	/* a kernel queue, which may name DMA addresses */
	bool any_pd;		/* the driver's REG_UMR QP, which changes keys for all PDs */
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

/* In place of a cause: a page is missing, and the same access is to be tried again later. */
#define MYNA_PAGE_WAIT		0xff

static inline bool myna_mkey_is_open(const struct myna_mkey *mkey)
{
	return atomic_read(&mkey->state) >= 0;
}

static inline bool myna_mkey_is_indirect(const struct myna_mkey *mkey)
{
	return mkey->mode == MLX5_MKC_ACCESS_MODE_KLMS || mkey->mode == MLX5_MKC_ACCESS_MODE_KSM;
}

/*
 * A ConnectX has no windows, only KLM keys that the kernel creates free. For a user's queue
 * such a key is a window, which keeps the rules of the verbs, with @map.parent in place of
 * entries. For a kernel queue it is a fast registration that may have gaps.
 */
static inline bool myna_mkey_is_window(const struct myna_mkey *mkey, const struct myna_owner *owner)
{
	return myna_mkey_is_indirect(mkey) && !mkey->obj.uid && !owner->privileged;
}

/* indirect.c */
bool myna_entries_valid(const struct myna_mkey *mkey, const struct myna_mapping *map,
			const struct mlx5_klm *list, u32 count);
void myna_entries_load(struct myna_mkey *mkey, const struct mlx5_klm *list, u32 count);
int myna_entries_fetch(struct myna_mkey *mkey, const struct myna_owner *owner,
		       const struct mlx5_wqe_data_seg *list, u32 count);

/* mkey.c */
void myna_mkey_init(struct myna_mkey *mkey);
void myna_mkey_close(struct myna_engine *eng, struct myna_mkey *mkey);
void myna_mkey_open(struct myna_mkey *mkey);
bool myna_mapping_valid(const struct myna_mapping *map);
u64 myna_mapping_pages(const struct myna_mapping *map);

/* paging.c */
u64 myna_walk(struct myna_engine *eng, const struct myna_mkey *mkey, u64 index);
int myna_page_missed(const struct myna_owner *owner, const struct myna_mkey *mkey, u64 offset,
		     u32 len, bool write);

/* copy.c, umr.c. Each returns 0 or an enum myna_cause; those that need pages, MYNA_PAGE_WAIT. */
int myna_copy(const struct myna_buf *dst, const struct myna_buf *src, u32 len);
int myna_copy_summed(u8 *packet, u32 headers, const struct myna_buf *src, u32 len, u32 *crc);
int myna_check(const struct myna_buf *buf, u32 len);
int myna_check_pages(const struct myna_buf *buf, u32 len);
int myna_check_parent(const struct myna_owner *owner, u32 key, u64 addr, u64 len, u8 access);
int myna_atomic_apply(const struct myna_buf *buf, u8 op, const struct myna_atomic *args,
		      u64 *original);
int myna_umr(const struct myna_owner *owner, const struct myna_umr_wqe *wqe, u32 size);
int myna_invalidate(const struct myna_owner *owner, u32 key);

#endif
