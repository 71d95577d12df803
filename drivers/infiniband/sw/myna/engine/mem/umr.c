// SPDX-License-Identifier: GPL-2.0
/*
 * Work requests that change a memory key: binding a window, registering pages, and
 * invalidation. A UMR WQE has a mask that selects fields of its key segment, and may
 * bring a translation: one KLM for a window, a list of entries for another indirect
 * key, or page addresses for an MTT key.
 */
#include "mem.h"

#define UMR_FAIL_IF_VALID	MLX5_UMR_CHECK_NOT_FREE
#define UMR_FAIL_IF_FREE	MLX5_UMR_CHECK_FREE

/* The engine has no fences inside a key and reorders nothing, so some bits change nothing. */
#define KNOWN_MASK	(MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_PAGE_SIZE | \
			 MLX5_MKEY_MASK_START_ADDR | MLX5_MKEY_MASK_PD | \
			 MLX5_MKEY_MASK_EN_RINVAL | MLX5_MKEY_MASK_KEY | MLX5_MKEY_MASK_QPN | \
			 MLX5_MKEY_MASK_LR | MLX5_MKEY_MASK_LW | MLX5_MKEY_MASK_RR | \
			 MLX5_MKEY_MASK_RW | MLX5_MKEY_MASK_A | MLX5_MKEY_MASK_SMALL_FENCE | \
			 MLX5_MKEY_MASK_FREE)

/* From MLX5_MKEY_MASK_LR to _A, the mask's bits are in the order of the rights. */
#define MASK_RIGHTS	GENMASK_ULL(21, 17)

/* A UMR in progress */
struct umr {
	const struct myna_owner *owner;
	const struct myna_umr_wqe *wqe;
	struct myna_mkey *mkey;
	struct myna_mapping next;	/* what the key will hold if all goes well */
	u64 mask;
	u32 list_room;			/* bytes of the WQE from its list on */
	u32 first_page;
	u32 new_pages;
	u32 new_entries;
	bool window;
	bool valid;			/* the key will be open */
};

/* Page addresses reach all memory, so a user's queue may change only indirect keys. */
static int check_owner(const struct myna_owner *owner, const struct myna_mkey *mkey)
{
	if (mkey->dead)
		return MYNA_CAUSE_KEY_UNKNOWN;
	if (mkey->map.pdn != owner->pd && !owner->any_pd)
		return MYNA_CAUSE_KEY_OWNER;
	if (mkey->umr_en && (myna_mkey_is_indirect(mkey) || owner->privileged))
		return 0;
	/* A key that is free, or that a peer may invalidate, is for fast registration. */
	return mkey->map.en_rinval || !myna_mkey_is_open(mkey) ? MYNA_CAUSE_KEY_OWNER :
								 MYNA_CAUSE_KEY_STATE;
}

/* Whether @owner names an open key rightly, in order to invalidate it */
static int check_invalidation(const struct myna_owner *owner, const struct myna_mapping *map,
			      u32 key)
{
	if (map->key != key)
		return MYNA_CAUSE_KEY_UNKNOWN;
	return map->qpn == MYNA_ANY_QPN || map->qpn == owner->qpn ? 0 : MYNA_CAUSE_KEY_OWNER;
}

static void close_and_unbind(struct myna_engine *eng, struct myna_mkey *mkey)
{
	myna_mkey_close(eng, mkey);
	myna_obj_put(mkey->parent);
	mkey->parent = NULL;
}

/* A peer's SEND with invalidate. A key that is already free stays so. */
int myna_invalidate(const struct myna_owner *owner, u32 key)
{
	struct myna_mkey *mkey = myna_find(owner->eng, MYNA_MKEY, key >> 8);
	int cause;

	if (!mkey)
		return MYNA_CAUSE_KEY_UNKNOWN;

	spin_lock(&mkey->lock);
	cause = check_owner(owner, mkey);
	if (!cause && !mkey->map.en_rinval &&
	    (myna_mkey_is_window(mkey, owner) || myna_mkey_is_open(mkey)))
		cause = MYNA_CAUSE_KEY_STATE;
	if (!cause && myna_mkey_is_open(mkey))
		cause = check_invalidation(owner, &mkey->map, key);
	if (!cause)
		close_and_unbind(owner->eng, mkey);
	spin_unlock(&mkey->lock);
	return cause;
}

static int check_request(const struct umr *umr)
{
	const struct myna_mkey *mkey = umr->mkey;
	bool open = myna_mkey_is_open(mkey);
	u8 flags = umr->wqe->umr.flags;

	if (umr->mask & ~KNOWN_MASK || (umr->mask & MLX5_MKEY_MASK_PD && !umr->owner->any_pd))
		return MYNA_CAUSE_BAD_WQE;
	if (flags & (open ? UMR_FAIL_IF_VALID : UMR_FAIL_IF_FREE))
		return MYNA_CAUSE_KEY_STATE;
	/* A window keeps its type, and exactly the requests for type 2 name a QP. */
	if (umr->window && (umr->mask & MLX5_MKEY_MASK_EN_RINVAL ||
			    !!(umr->mask & MLX5_MKEY_MASK_QPN) != mkey->map.en_rinval))
		return MYNA_CAUSE_KEY_STATE;
	if (open && (flags & MYNA_UMR_CHECK_QPN || (!umr->valid && !umr->window)))
		return check_invalidation(umr->owner, &mkey->map,
					  be32_to_cpu(umr->wqe->ctrl.umr_mkey));
	return 0;
}

static void take_fields(struct umr *umr)
{
	u8 rights = FIELD_GET(MASK_RIGHTS, umr->mask) * MLX5_PERM_LOCAL_READ;
	const struct mlx5_mkey_seg *seg = &umr->wqe->mkey;
	struct myna_mapping *next = &umr->next;
	u64 mask = umr->mask;

	next->access = (next->access & ~rights) | (seg->flags & rights);
	if (mask & MLX5_MKEY_MASK_LEN)
		next->len = MLX5_GET64(mkc, seg, len);
	if (mask & MLX5_MKEY_MASK_START_ADDR)
		next->start = MLX5_GET64(mkc, seg, start_addr);
	if (mask & MLX5_MKEY_MASK_PAGE_SIZE)
		next->page_shift = MLX5_GET(mkc, seg, log_page_size);
	if (mask & MLX5_MKEY_MASK_PD)
		next->pdn = MLX5_GET(mkc, seg, pd);
	if (mask & MLX5_MKEY_MASK_EN_RINVAL)
		next->en_rinval = MLX5_GET(mkc, seg, en_rinval);
	if (mask & MLX5_MKEY_MASK_KEY)
		next->key = umr->mkey->obj.id << 8 | MLX5_GET(mkc, seg, mkey_7_0);
	if (mask & MLX5_MKEY_MASK_QPN)
		next->qpn = MLX5_GET(mkc, seg, qpn);
}

/* A window takes one inline KLM, whose region must allow all that the window will. */
static int plan_window(struct umr *umr)
{
	const struct myna_umr_wqe *wqe = umr->wqe;
	struct myna_mapping *next = &umr->next;

	next->access &= MYNA_PERM_REMOTE;
	/* A type 2 bind of no bytes differs from an invalidation only in that it brings a tag. */
	if (!umr->valid)
		return next->en_rinval && MLX5_GET(mkc, &wqe->mkey, mkey_7_0) ?
		       MYNA_CAUSE_KEY_RANGE : 0;
	if (!wqe->umr.xlt_octowords || !(wqe->umr.flags & MLX5_UMR_INLINE) ||
	    wqe->umr.xlt_offset || umr->list_room < sizeof(wqe->list) ||
	    next->len != be32_to_cpu(wqe->list.byte_count) ||
	    (next->en_rinval && next->qpn != umr->owner->qpn))
		return MYNA_CAUSE_BAD_WQE;

	next->parent = be32_to_cpu(wqe->list.lkey);
	next->offset = be64_to_cpu(wqe->list.addr);
	return myna_check_parent(umr->owner, next->parent, next->offset, next->len, next->access);
}

static int plan_indirect(struct umr *umr)
{
	const struct mlx5_wqe_umr_ctrl_seg *ctrl = &umr->wqe->umr;
	u32 count = be16_to_cpu(ctrl->xlt_octowords);

	if (!count)
		return 0;
	if (umr->list_room < sizeof(umr->wqe->list) || ctrl->xlt_offset || ctrl->xlt_offset_47_16)
		return MYNA_CAUSE_BAD_WQE;

	/* A list in memory can be long, and is read under a spinlock, so only the kernel's are. */
	if (!(ctrl->flags & MLX5_UMR_INLINE)) {
		umr->new_entries = count;
		return umr->owner->privileged ? 0 : MYNA_CAUSE_BAD_WQE;
	}

	umr->new_entries = min_t(u32, count, umr->list_room / sizeof(struct mlx5_klm));
	return myna_entries_valid(umr->mkey, &umr->next, (const void *)&umr->wqe->list,
				  umr->new_entries) ? 0 : MYNA_CAUSE_BAD_WQE;
}

/* Drivers pad a list to 64 bytes, so it may be longer than the WQE's or the key's room. */
static int plan_list(struct umr *umr, u32 bytes)
{
	const struct mlx5_wqe_umr_ctrl_seg *ctrl = &umr->wqe->umr;
	struct myna_mapping *next = &umr->next;
	u64 first = 0;

	if (ctrl->flags & MLX5_UMR_INLINE)
		bytes = min(bytes, umr->list_room);
	else if (umr->list_room >= sizeof(umr->wqe->list))
		bytes = min(bytes, be32_to_cpu(umr->wqe->list.byte_count));
	else
		return MYNA_CAUSE_BAD_WQE;

	if (ctrl->flags & MLX5_UMR_TRANSLATION_OFFSET_EN)
		first = 2 * ((u64)be32_to_cpu(ctrl->xlt_offset_47_16) << 16 |
			     be16_to_cpu(ctrl->xlt_offset));
	/* A gap would leave page addresses that nobody has written. */
	if (first > next->num_pages)
		return MYNA_CAUSE_KEY_RANGE;

	umr->first_page = first;
	umr->new_pages = min_t(u32, bytes / sizeof(__be64), umr->mkey->max_pages - first);
	next->num_pages = max_t(u32, first ? next->num_pages : 0, first + umr->new_pages);
	return 0;
}

static int plan_region(struct umr *umr)
{
	u32 bytes = be16_to_cpu(umr->wqe->umr.xlt_octowords) * MLX5_SEND_WQE_DS;
	struct myna_mapping *next = &umr->next;
	int cause = bytes ? plan_list(umr, bytes) : 0;

	if (cause)
		return cause;
	if (umr->mask & (MLX5_MKEY_MASK_START_ADDR | MLX5_MKEY_MASK_PAGE_SIZE))
		next->offset = next->start & (BIT_ULL(next->page_shift) - 1);
	if (umr->valid && (!myna_mapping_valid(next) || myna_mapping_pages(next) > next->num_pages))
		return MYNA_CAUSE_KEY_RANGE;
	return 0;
}

/* The key is closed. A list that cannot be read leaves it so, with no pages. */
static int load_pages(struct umr *umr)
{
	u64 *pages = umr->mkey->pages + umr->first_page;
	struct myna_buf to = myna_buf_flat(pages), from;
	int cause;

	if (umr->wqe->umr.flags & MLX5_UMR_INLINE)
		from = myna_buf_flat((void *)&umr->wqe->list);
	else
		from = myna_buf_keyed(umr->owner, &umr->wqe->list, 1, 0, MLX5_PERM_LOCAL_READ);
	cause = myna_copy(&to, &from, umr->new_pages * sizeof(*pages));
	if (cause) {
		umr->mkey->map.num_pages = 0;
		return cause & ~MYNA_SOURCE_FAULT;
	}

	for (u32 i = 0; i < umr->new_pages; i++)
		pages[i] = get_unaligned_be64(&pages[i]) & ~MYNA_MTT_FLAGS;
	return 0;
}

/* The key is closed. A list that cannot be read leaves it so. */
static int load_entries(struct umr *umr)
{
	if (!(umr->wqe->umr.flags & MLX5_UMR_INLINE))
		return myna_entries_fetch(umr->mkey, umr->owner, &umr->wqe->list, umr->new_entries);

	umr->mkey->map.page_shift = umr->next.page_shift;
	myna_entries_load(umr->mkey, (const void *)&umr->wqe->list, umr->new_entries);
	return 0;
}

/* The window is closed. The region that was checked may have gone or been replaced since. */
static int hold_parent(struct umr *umr)
{
	const struct myna_mapping *next = &umr->next;
	struct myna_mkey *parent;
	int cause;

	parent = myna_find(umr->owner->eng, MYNA_MKEY, next->parent >> 8);
	if (parent && !parent->held_by_windows)
		return 0;
	if (!parent || !atomic_inc_unless_negative(&parent->obj.users))
		return MYNA_CAUSE_KEY_UNKNOWN;

	cause = myna_check_parent(umr->owner, next->parent, next->offset, next->len, next->access);
	if (cause)
		myna_obj_put(&parent->obj);
	else
		umr->mkey->parent = &parent->obj;
	return cause;
}

static int load(struct umr *umr)
{
	if (umr->window)
		return umr->valid ? hold_parent(umr) : 0;
	return umr->new_pages ? load_pages(umr) : umr->new_entries ? load_entries(umr) : 0;
}

static int commit(struct umr *umr)
{
	struct myna_obj *pd = myna_obj_get(umr->owner->eng, MYNA_PD, umr->next.pdn);
	struct myna_mkey *mkey = umr->mkey;
	int cause;

	if (!pd)
		return MYNA_CAUSE_KEY_OWNER;

	close_and_unbind(umr->owner->eng, mkey);
	cause = load(umr);
	if (!cause) {
		swap(mkey->pd, pd);
		mkey->map = umr->next;
		if (umr->valid)
			myna_mkey_open(mkey);
	}
	myna_obj_put(pd);
	return cause;
}

static int run(struct umr *umr)
{
	struct myna_mkey *mkey = umr->mkey;
	int cause;

	umr->next = mkey->map;
	umr->window = myna_mkey_is_window(mkey, umr->owner);
	umr->valid = umr->mask & MLX5_MKEY_MASK_FREE ? !MLX5_GET(mkc, &umr->wqe->mkey, free) :
						       myna_mkey_is_open(mkey);
	cause = check_owner(umr->owner, mkey) ?: check_request(umr);
	if (cause)
		return cause;

	take_fields(umr);
	if (umr->window)
		cause = plan_window(umr);
	else
		cause = myna_mkey_is_indirect(mkey) ? plan_indirect(umr) : plan_region(umr);
	return cause ?: commit(umr);
}

/* @wqe is a private copy of @size bytes, which reaches at least to its list. */
int myna_umr(const struct myna_owner *owner, const struct myna_umr_wqe *wqe, u32 size)
{
	struct myna_owner impatient = *owner;
	struct umr umr = {
		.owner = &impatient,
		.wqe = wqe,
		.mkey = myna_find(owner->eng, MYNA_MKEY, be32_to_cpu(wqe->ctrl.umr_mkey) >> 8),
		.mask = be64_to_cpu(wqe->umr.mkey_mask),
		.list_room = size - offsetof(struct myna_umr_wqe, list),
	};
	int cause;

	if (!umr.mkey)
		return MYNA_CAUSE_KEY_UNKNOWN;

	/* A list is read while the key is closed, which cannot be undone to wait for a page. */
	impatient.miss = NULL;
	spin_lock(&umr.mkey->lock);
	cause = run(&umr);
	spin_unlock(&umr.mkey->lock);
	return cause;
}
