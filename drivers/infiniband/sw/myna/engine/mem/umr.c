// SPDX-License-Identifier: GPL-2.0
/* Work requests that change a memory key: bind, fast registration and invalidation. */
#include "mem.h"

/* The key with @key's index, if @owner may change it */
static int find_key(const struct myna_owner *owner, u32 key, struct myna_mkey **found)
{
	struct myna_mkey *mkey = myna_find(owner->eng, MYNA_MKEY, key >> 8);

	if (!mkey)
		return MYNA_CAUSE_KEY_UNKNOWN;
	if (mkey->pdn != owner->pd || (mkey->type == MYNA_MKEY_FAST && !owner->privileged))
		return MYNA_CAUSE_KEY_OWNER;

	*found = mkey;
	return 0;
}

static int invalidate(const struct myna_owner *owner, struct myna_mkey *mkey, u32 key)
{
	if (mkey->type != MYNA_MKEY_FAST && mkey->type != MYNA_MKEY_WINDOW2)
		return MYNA_CAUSE_KEY_STATE;
	if (!myna_mkey_is_open(mkey))
		return 0;
	if (mkey->key != key)
		return MYNA_CAUSE_KEY_UNKNOWN;
	if (mkey->type == MYNA_MKEY_WINDOW2 && mkey->qpn != owner->qpn)
		return MYNA_CAUSE_KEY_OWNER;

	myna_mkey_close(mkey);
	return 0;
}

int myna_invalidate(const struct myna_owner *owner, u32 key)
{
	struct myna_mkey *mkey;
	int cause;

	cause = find_key(owner, key, &mkey);
	if (cause)
		return cause;

	spin_lock(&mkey->lock);
	cause = mkey->dead ? MYNA_CAUSE_KEY_UNKNOWN : invalidate(owner, mkey, key);
	spin_unlock(&mkey->lock);
	return cause;
}

static void set_range(struct myna_mkey *mkey, const struct mlx5_mkey_seg *seg)
{
	mkey->key = mkey->obj.id << 8 | (be32_to_cpu(seg->qpn_mkey7_0) & U8_MAX);
	mkey->start = be64_to_cpu(seg->start_addr);
	mkey->len = be64_to_cpu(seg->len);
}

static int bind(const struct myna_owner *owner, struct myna_mkey *mkey,
		const struct myna_umr_wqe *wqe)
{
	u8 access = wqe->mkey.flags & MYNA_PERM_REMOTE;
	u64 len = be64_to_cpu(wqe->mkey.len);
	u32 parent = be32_to_cpu(wqe->list.lkey);
	u64 addr = be64_to_cpu(wqe->list.addr);
	int cause;

	if (!(wqe->umr.flags & MLX5_UMR_INLINE) || len != be32_to_cpu(wqe->list.byte_count))
		return MYNA_CAUSE_BAD_WQE;
	if (mkey->type == MYNA_MKEY_WINDOW2 && myna_mkey_is_open(mkey))
		return MYNA_CAUSE_KEY_STATE;

	cause = myna_check_parent(owner, parent, addr, len, access);
	if (cause)
		return cause;

	myna_mkey_close(mkey);
	set_range(mkey, &wqe->mkey);
	mkey->access = access;
	mkey->qpn = owner->qpn;
	mkey->parent = parent;
	mkey->offset = addr;
	myna_mkey_open(mkey);
	return 0;
}

/* Only a kernel queue gets here, so the page list is at a DMA address. */
static int fast_register(struct myna_mkey *mkey, const struct myna_umr_wqe *wqe)
{
	u32 listed = be32_to_cpu(wqe->list.byte_count) / sizeof(__be64);
	const __be64 *list;
	u64 count;

	if (myna_mkey_is_open(mkey))
		return MYNA_CAUSE_KEY_STATE;
	if (wqe->umr.flags & MLX5_UMR_INLINE || wqe->mkey.log2_page_size >= 64)
		return MYNA_CAUSE_BAD_WQE;

	set_range(mkey, &wqe->mkey);
	mkey->access = MLX5_PERM_LOCAL_READ |
		       (wqe->mkey.flags & (MLX5_PERM_LOCAL_WRITE | MYNA_PERM_REMOTE));
	mkey->page_shift = wqe->mkey.log2_page_size;
	mkey->offset = mkey->start & (BIT_ULL(mkey->page_shift) - 1);
	if (myna_mkey_pages(mkey, &count) || count > min(listed, mkey->max_pages))
		return MYNA_CAUSE_KEY_RANGE;

	list = myna_dma_ptr(be64_to_cpu(wqe->list.addr), count * sizeof(*list));
	for (u32 i = 0; i < count; i++)
		mkey->pages[i] = be64_to_cpu(list[i]);
	myna_mkey_open(mkey);
	return 0;
}

static int change(const struct myna_owner *owner, struct myna_mkey *mkey,
		  const struct myna_umr_wqe *wqe, u32 size)
{
	bool names_qp = be64_to_cpu(wqe->umr.mkey_mask) & MLX5_MKEY_MASK_QPN;
	bool frees = wqe->mkey.status & MLX5_MKEY_STATUS_FREE;

	if (!frees && size < sizeof(*wqe))
		return MYNA_CAUSE_BAD_WQE;

	/* The library names the QP in all that it sends for a type 2 window, and only then. */
	if (mkey->type == MYNA_MKEY_WINDOW1 && !names_qp) {
		if (!frees)
			return bind(owner, mkey, wqe);
		myna_mkey_close(mkey);
		return 0;
	}
	if (frees)
		return invalidate(owner, mkey, be32_to_cpu(wqe->ctrl.umr_mkey));
	if (mkey->type == MYNA_MKEY_WINDOW2 && names_qp)
		return bind(owner, mkey, wqe);
	return mkey->type == MYNA_MKEY_FAST ? fast_register(mkey, wqe) : MYNA_CAUSE_KEY_STATE;
}

/* @wqe is a private copy, which reaches at least to the end of its key segment. */
int myna_umr(const struct myna_owner *owner, const struct myna_umr_wqe *wqe, u32 size)
{
	struct myna_mkey *mkey;
	int cause;

	cause = find_key(owner, be32_to_cpu(wqe->ctrl.umr_mkey), &mkey);
	if (cause)
		return cause;

	spin_lock(&mkey->lock);
	cause = mkey->dead ? MYNA_CAUSE_KEY_UNKNOWN : change(owner, mkey, wqe, size);
	spin_unlock(&mkey->lock);
	return cause;
}
