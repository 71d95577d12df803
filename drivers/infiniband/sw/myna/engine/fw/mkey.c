// SPDX-License-Identifier: GPL-2.0
/* Commands on memory keys. */
#include "fw.h"

static u8 get_access(const void *mkc)
{
	return MLX5_PERM_LOCAL_READ |
	       (MLX5_GET(mkc, mkc, lw) ? MLX5_PERM_LOCAL_WRITE : 0) |
	       (MLX5_GET(mkc, mkc, rr) ? MLX5_PERM_REMOTE_READ : 0) |
	       (MLX5_GET(mkc, mkc, rw) ? MLX5_PERM_REMOTE_WRITE : 0) |
	       (MLX5_GET(mkc, mkc, a) ? MLX5_PERM_ATOMIC : 0);
}

static int init_region(struct myna_mkey *mkey, struct myna_cmd *cmd, const void *ctx)
{
	u64 count;

	mkey->type = MYNA_MKEY_USER;
	mkey->access = get_access(ctx);
	mkey->bindable = MLX5_GET(myna_mkc, ctx, bind_enable);
	mkey->start = MLX5_GET64(mkc, ctx, start_addr);
	mkey->len = MLX5_GET64(mkc, ctx, len);
	mkey->offset = MLX5_GET(myna_mkc, ctx, first_byte_offset);
	mkey->page_shift = MLX5_GET(mkc, ctx, log_page_size);
	return myna_mkey_pages(mkey, &count) ?:
	       myna_pages_load(&mkey->pages, cmd, MLX5_BYTE_OFF(myna_mkey_cmd, pas), count);
}

static int init_fast(struct myna_mkey *mkey, const void *ctx)
{
	u32 octwords = MLX5_GET(mkc, ctx, translations_octword_size);

	if (!octwords || octwords > BIT(MYNA_LOG_MAX_FAST_PAGES) / 2)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	mkey->type = MYNA_MKEY_FAST;
	mkey->max_pages = octwords * 2;
	mkey->pages = kvmalloc_array(mkey->max_pages, sizeof(*mkey->pages), GFP_KERNEL_ACCOUNT);
	return mkey->pages ? 0 : MLX5_CMD_STAT_NO_RES_ERR;
}

static int init_mkey(struct myna_mkey *mkey, struct myna_cmd *cmd, const void *ctx)
{
	switch (MLX5_GET(mkc, ctx, access_mode_1_0)) {
	case MLX5_MKC_ACCESS_MODE_PA:
		mkey->type = MYNA_MKEY_DMA;
		mkey->access = get_access(ctx);
		mkey->len = U64_MAX;
		return mkey->access & MYNA_PERM_REMOTE ? MLX5_CMD_STAT_BAD_PARAM_ERR : 0;
	case MLX5_MKC_ACCESS_MODE_MTT:
		if (MLX5_GET(mkc, ctx, free))
			return init_fast(mkey, ctx);
		return init_region(mkey, cmd, ctx);
	case MLX5_MKC_ACCESS_MODE_KLMS:
		mkey->type = MLX5_GET(mkc, ctx, en_rinval) ? MYNA_MKEY_WINDOW2 : MYNA_MKEY_WINDOW1;
		return 0;
	default:
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	}
}

/* A window that is bound to it finds its parent gone, and grants nothing more. */
static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_mkey *mkey = container_of(obj, struct myna_mkey, obj);

	spin_lock_bh(&mkey->lock);
	mkey->dead = true;
	myna_mkey_close(mkey);
	spin_unlock_bh(&mkey->lock);

	myna_obj_put(mkey->pd);
	kvfree(mkey->pages);
	kfree_rcu(mkey, obj.rcu);
}

/* Index 1 would make MYNA_LKEY_END. */
static const struct myna_obj_type mkey_type = {
	MYNA_MKEY, 2, MYNA_24BIT, BIT(MYNA_LOG_MAX_MKEY), destroy,
};

int myna_mkey_create(struct myna_cmd *cmd)
{
	const void *ctx = MLX5_ADDR_OF(myna_mkey_cmd, cmd->in, ctx);
	struct myna_mkey *mkey;
	int status;

	mkey = kzalloc(sizeof(*mkey), GFP_KERNEL_ACCOUNT);
	if (!mkey)
		return MLX5_CMD_STAT_NO_RES_ERR;

	myna_mkey_init(mkey);
	mkey->pdn = MLX5_GET(mkc, ctx, pd);
	mkey->pd = myna_obj_get(cmd->eng, MYNA_PD, mkey->pdn);
	status = mkey->pd ? init_mkey(mkey, cmd, ctx) : MLX5_CMD_STAT_BAD_RES_ERR;
	if (!status && cmd->op_mod == MYNA_MKEY_OPMOD_REPLACE)
		status = myna_obj_replace(cmd, MYNA_MKEY, &mkey->obj);
	else if (!status)
		status = myna_obj_add(cmd, &mkey_type, &mkey->obj);
	if (status) {
		myna_obj_put(mkey->pd);
		kvfree(mkey->pages);
		kfree(mkey);
		return status;
	}

	spin_lock_bh(&mkey->lock);
	mkey->key = mkey->obj.id << 8 | MLX5_GET(mkc, ctx, mkey_7_0);
	mkey->dead = false;
	if (mkey->type == MYNA_MKEY_USER || mkey->type == MYNA_MKEY_DMA)
		myna_mkey_open(mkey);
	spin_unlock_bh(&mkey->lock);
	return 0;
}

int myna_mkey_query(struct myna_cmd *cmd)
{
	static const u8 modes[] = {
		[MYNA_MKEY_USER] = MLX5_MKC_ACCESS_MODE_MTT,
		[MYNA_MKEY_DMA] = MLX5_MKC_ACCESS_MODE_PA,
		[MYNA_MKEY_FAST] = MLX5_MKC_ACCESS_MODE_MTT,
		[MYNA_MKEY_WINDOW1] = MLX5_MKC_ACCESS_MODE_KLMS,
		[MYNA_MKEY_WINDOW2] = MLX5_MKC_ACCESS_MODE_KLMS,
	};
	void *ctx = MLX5_ADDR_OF(myna_mkey_cmd, cmd->out, ctx);
	struct myna_mkey *mkey = cmd->obj;
	u8 type = mkey->type;

	MLX5_SET(myna_mkc, ctx, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_mkc, ctx, index, mkey->obj.id);
	MLX5_SET(myna_mkc, ctx, bind_enable, mkey->bindable);
	MLX5_SET(mkc, ctx, pd, mkey->pdn);
	MLX5_SET(mkc, ctx, access_mode_1_0, modes[type]);
	MLX5_SET(mkc, ctx, umr_en, type != MYNA_MKEY_USER && type != MYNA_MKEY_DMA);
	MLX5_SET(mkc, ctx, en_rinval, type == MYNA_MKEY_FAST || type == MYNA_MKEY_WINDOW2);
	MLX5_SET(mkc, ctx, length64, type == MYNA_MKEY_DMA);
	MLX5_SET(mkc, ctx, translations_octword_size, mkey->max_pages / 2);

	spin_lock_bh(&mkey->lock);
	MLX5_SET(mkc, ctx, free, !myna_mkey_is_open(mkey));
	MLX5_SET(mkc, ctx, mkey_7_0, mkey->key);
	MLX5_SET(mkc, ctx, qpn, type == MYNA_MKEY_WINDOW2 ? mkey->qpn : MYNA_24BIT);
	MLX5_SET(mkc, ctx, lr, !!(mkey->access & MLX5_PERM_LOCAL_READ));
	MLX5_SET(mkc, ctx, lw, !!(mkey->access & MLX5_PERM_LOCAL_WRITE));
	MLX5_SET(mkc, ctx, rr, !!(mkey->access & MLX5_PERM_REMOTE_READ));
	MLX5_SET(mkc, ctx, rw, !!(mkey->access & MLX5_PERM_REMOTE_WRITE));
	MLX5_SET(mkc, ctx, a, !!(mkey->access & MLX5_PERM_ATOMIC));
	MLX5_SET(mkc, ctx, log_page_size, mkey->page_shift);
	if (type != MYNA_MKEY_DMA)
		MLX5_SET64(mkc, ctx, len, mkey->len);
	if (type == MYNA_MKEY_USER)
		MLX5_SET(myna_mkc, ctx, first_byte_offset, mkey->offset);
	MLX5_SET64(mkc, ctx, start_addr, mkey->start);
	spin_unlock_bh(&mkey->lock);
	return 0;
}
