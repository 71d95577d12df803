// SPDX-License-Identifier: GPL-2.0
/* Commands on memory keys. */
#include "fw.h"

/* A key's page list is allocated whole: 1 GiB of it covers 512 GiB in pages of 4 KiB. */
#define MAX_OCTWORDS	BIT(26)
/* A list of up to 32 pages is allocated in one piece with its key. */
#define SHORT_OCTWORDS	16

/* Commands on other keys may change the count at the same time. */
static void count_on_demand(struct myna_engine *eng, int change)
{
	u32 count = READ_ONCE(eng->on_demand_keys);

	while (!try_cmpxchg(&eng->on_demand_keys, &count, count + change))
		;
}

/* A key has at most one of these lists. */
static void free_list(struct myna_mkey *mkey)
{
	if (mkey->entries)
		kvfree(mkey->entries);
	else if (mkey->on_demand)
		kvfree(mkey->table);
	else if (!mkey->has_short_list)
		kvfree(mkey->pages);
}

/* Any window that is still bound to the key finds its parent gone, and grants nothing more. */
static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_mkey *mkey = container_of(obj, struct myna_mkey, obj);

	spin_lock_bh(&mkey->lock);
	mkey->dead = true;
	myna_mkey_close(eng, mkey);
	spin_unlock_bh(&mkey->lock);

	if (mkey->on_demand)
		count_on_demand(eng, -1);
	myna_obj_put(mkey->parent);
	myna_obj_put(mkey->memic);
	myna_obj_put(mkey->pd);
	free_list(mkey);
	kfree_rcu(mkey, obj.rcu);
}

/* Lower indices could make MYNA_LKEY_END, MYNA_NULL_LKEY or MYNA_REPEAT_OP. */
static const struct myna_obj_type mkey_type = {
	MYNA_MKEY, (MYNA_REPEAT_OP >> 8) + 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_MKEY), destroy,
};

static const void *context_of(const void *create_in)
{
	return MLX5_ADDR_OF(create_mkey_in, create_in, memory_key_mkey_entry);
}

static bool asks_for_more(const struct myna_engine *eng, const void *create_in)
{
	const void *mkc = context_of(create_in);

	return (MLX5_GET(create_mkey_in, create_in, pg_access) && !eng->on_demand) ||
	       MLX5_GET(mkc, mkc, bsf_en) || MLX5_GET(mkc, mkc, qpn) != MYNA_ANY_QPN;
}

/* A free key has room for a page list, and a valid one brings the list too. */
static int init_pages(struct myna_mkey *mkey, struct myna_cmd *cmd, const void *create_in)
{
	u32 listed = MLX5_GET(create_mkey_in, create_in, translations_octword_actual_size);
	const void *mkc = context_of(create_in);
	u32 octwords = MLX5_GET(mkc, mkc, translations_octword_size);
	struct myna_mapping *map = &mkey->map;
	u64 count = 0;

	if (!MLX5_GET(mkc, mkc, free)) {
		if (!myna_mapping_valid(map))
			return MLX5_CMD_STAT_BAD_PARAM_ERR;
		count = myna_mapping_pages(map);
	}
	if (octwords > MAX_OCTWORDS || listed > octwords || count > 2ULL * listed)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	mkey->max_pages = 2 * octwords;
	if (mkey->has_short_list)
		mkey->pages = mkey->short_list;
	else
		mkey->pages = kvmalloc_array(mkey->max_pages, sizeof(*mkey->pages),
					     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mkey->pages)
		return MLX5_CMD_STAT_NO_RES_ERR;

	map->num_pages = count;
	return myna_pages_load(mkey->pages, cmd,
			       create_in - cmd->in + MLX5_ST_SZ_BYTES(create_mkey_in), count);
}

/* A user's region is valid from the start, and takes its page size from its umem. */
static int init_from_umem(struct myna_mkey *mkey, struct myna_cmd *cmd)
{
	struct myna_mapping *map = &mkey->map;
	struct myna_umem_place place = {
		.written = map->access & ~(MLX5_PERM_LOCAL_READ | MLX5_PERM_REMOTE_READ),
		.id = MLX5_GET(myna_mkey_umem_in, cmd->in, mkey_umem_id),
		.offset = MLX5_GET64(myna_mkey_umem_in, cmd->in, mkey_umem_offset),
	};
	struct myna_ring pages = {};
	int status;

	if (MLX5_GET(mkc, context_of(cmd->in), free))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	status = myna_umem_load(&pages, cmd, &place, map->len);
	mkey->pages = pages.pages;
	if (status)
		return status;

	mkey->umr_en = false;
	map->page_shift = pages.page_shift;
	map->offset = pages.start;
	map->num_pages = myna_mapping_pages(map);
	mkey->max_pages = map->num_pages;
	return myna_mapping_valid(map) ? 0 : MLX5_CMD_STAT_BAD_PARAM_ERR;
}

/* A free key has room for entries, and a valid one brings them too. */
static int init_indirect(struct myna_mkey *mkey, const struct myna_cmd *cmd, const void *create_in)
{
	u32 listed = MLX5_GET(create_mkey_in, create_in, translations_octword_actual_size);
	const void *list = MLX5_ADDR_OF(create_mkey_in, create_in, klm_pas_mtt);
	const void *mkc = context_of(create_in);

	mkey->max_entries = MLX5_GET(mkc, mkc, translations_octword_size);
	if (MLX5_GET(mkc, mkc, free))
		listed = 0;
	if (mkey->max_entries > BIT(MYNA_LOG_MAX_FAST_PAGES) || listed > mkey->max_entries)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (listed > (cmd->in + cmd->inlen - list) / sizeof(struct mlx5_klm))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
	if (listed && !myna_entries_valid(mkey, &mkey->map, list, listed))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	mkey->entries = kvmalloc_array(mkey->max_entries, sizeof(*mkey->entries),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mkey->entries)
		return MLX5_CMD_STAT_NO_RES_ERR;

	if (listed)
		myna_entries_load(mkey, list, listed);
	return 0;
}

static void read_context(struct myna_mkey *mkey, const void *mkc)
{
	struct myna_mapping *map = &mkey->map;

	mkey->mode = MLX5_GET(mkc, mkc, access_mode_4_2) << 2 | MLX5_GET(mkc, mkc, access_mode_1_0);
	mkey->counted = MLX5_GET(mkc, mkc, free) || myna_mkey_is_indirect(mkey);
	mkey->umr_en = MLX5_GET(mkc, mkc, umr_en);
	mkey->bindable = mkey->mode == MLX5_MKC_ACCESS_MODE_MTT;
	*map = (struct myna_mapping){
		.start = MLX5_GET64(mkc, mkc, start_addr),
		.len = MLX5_GET64(mkc, mkc, len),
		.pdn = MLX5_GET(mkc, mkc, pd),
		.qpn = MYNA_ANY_QPN,
		.page_shift = MLX5_GET(mkc, mkc, log_page_size),
		.en_rinval = MLX5_GET(mkc, mkc, en_rinval),
		.access = (MLX5_GET(mkc, mkc, lr) ? MLX5_PERM_LOCAL_READ : 0) |
			  (MLX5_GET(mkc, mkc, lw) ? MLX5_PERM_LOCAL_WRITE : 0) |
			  (MLX5_GET(mkc, mkc, rr) ? MLX5_PERM_REMOTE_READ : 0) |
			  (MLX5_GET(mkc, mkc, rw) ? MLX5_PERM_REMOTE_WRITE : 0) |
			  (MLX5_GET(mkc, mkc, a) ? MLX5_PERM_ATOMIC : 0),
	};
	map->offset = map->start & (BIT_ULL(map->page_shift) - 1);
}

/* An on-demand key has no table until its first fault. With length64, it covers all addresses. */
static int init_on_demand(struct myna_mkey *mkey, const struct myna_cmd *cmd, const void *mkc)
{
	struct myna_mapping *map = &mkey->map;

	if (!cmd->eng->on_demand || mkey->mode != MLX5_MKC_ACCESS_MODE_MTT || mkey->umr_en ||
	    MLX5_GET(mkc, mkc, free) || !myna_mapping_valid(map))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	if (MLX5_GET(mkc, mkc, length64)) {
		map->start = 0;
		map->offset = 0;
		map->len = U64_MAX;
	}
	return 0;
}

static int init_translation(struct myna_mkey *mkey, struct myna_cmd *cmd, const void *create_in)
{
	const void *mkc = context_of(create_in);
	bool length64 = MLX5_GET(mkc, mkc, length64);
	bool free = MLX5_GET(mkc, mkc, free);
	struct myna_mapping *map = &mkey->map;

	if (mkey->on_demand)
		return init_on_demand(mkey, cmd, mkc);
	if ((free && !mkey->umr_en) || (length64 && mkey->mode != MLX5_MKC_ACCESS_MODE_PA))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	/* A user names memory only through a umem or through other keys. */
	if (cmd->uid && myna_mkc_is_indirect(mkc))
		return init_indirect(mkey, cmd, create_in);
	if (MLX5_GET(create_mkey_in, create_in, mkey_umem_valid) != !!cmd->uid)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (cmd->uid)
		return mkey->mode == MLX5_MKC_ACCESS_MODE_MTT ? init_from_umem(mkey, cmd) :
								MLX5_CMD_STAT_BAD_PARAM_ERR;

	switch (mkey->mode) {
	case MLX5_MKC_ACCESS_MODE_PA:
		map->start = length64 ? 0 : map->start;
		map->len = length64 ? U64_MAX : map->len;
		map->offset = map->start;
		/* This key can reach all of memory, so no peer may have it. */
		return mkey->umr_en || map->access & MYNA_PERM_REMOTE ?
		       MLX5_CMD_STAT_BAD_PARAM_ERR : 0;
	case MLX5_MKC_ACCESS_MODE_MTT:
		return init_pages(mkey, cmd, create_in);
	case MLX5_MKC_ACCESS_MODE_KLMS:
		/* See myna_mkey_is_window(). */
		return free ? init_indirect(mkey, cmd, create_in) : MLX5_CMD_STAT_BAD_PARAM_ERR;
	case MLX5_MKC_ACCESS_MODE_MEMIC:
		return cmd->eng->extension ? cmd->eng->extension->init_memic_key(cmd->eng, mkey) :
					     MLX5_CMD_STAT_BAD_PARAM_ERR;
	default:
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	}
}

/* A user's key takes its pages from a umem, so its command does not tell how many there are. */
static struct myna_mkey *alloc_key(const struct myna_cmd *cmd, const void *mkc)
{
	u32 octwords = MLX5_GET(mkc, mkc, translations_octword_size);
	bool is_short = !cmd->uid && octwords <= SHORT_OCTWORDS &&
			MLX5_GET(mkc, mkc, access_mode_1_0) == MLX5_MKC_ACCESS_MODE_MTT;
	struct myna_mkey *mkey;

	mkey = kzalloc(struct_size(mkey, short_list, is_short ? 2 * octwords : 0),
		       GFP_KERNEL_ACCOUNT);
	if (mkey)
		mkey->has_short_list = is_short;
	return mkey;
}

static int create(struct myna_cmd *cmd, const void *create_in, bool vendor)
{
	const void *mkc = context_of(create_in);
	struct myna_mkey *mkey;
	int status;

	if (asks_for_more(cmd->eng, create_in) ||
	    cmd->op_mod > (vendor ? MYNA_MKEY_OPMOD_REPLACE : 0))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	mkey = alloc_key(cmd, mkc);
	if (!mkey)
		return MLX5_CMD_STAT_NO_RES_ERR;

	myna_mkey_init(mkey);
	read_context(mkey, mkc);
	if (vendor) {
		mkey->bindable &= MLX5_GET(myna_create_mkey_in, cmd->in, bind_enable);
		mkey->held_by_windows = true;
		mkey->on_demand = MLX5_GET(myna_create_mkey_in, cmd->in, on_demand);
		mkey->map.offset = MLX5_GET(myna_create_mkey_in, cmd->in, first_byte_offset);
	}

	mkey->pd = myna_cmd_get(cmd, MYNA_PD, mkey->map.pdn);
	status = mkey->pd ? init_translation(mkey, cmd, create_in) : MLX5_CMD_STAT_BAD_RES_ERR;
	if (!status && cmd->op_mod == MYNA_MKEY_OPMOD_REPLACE)
		status = myna_obj_replace(cmd, MYNA_MKEY, &mkey->obj);
	else if (!status)
		status = myna_obj_add(cmd, &mkey_type, &mkey->obj);
	if (status) {
		myna_obj_put(mkey->memic);
		myna_obj_put(mkey->pd);
		free_list(mkey);
		kfree(mkey);
		return status;
	}

	if (mkey->on_demand)
		count_on_demand(cmd->eng, 1);
	spin_lock_bh(&mkey->lock);
	mkey->map.key = mkey->obj.id << 8 | MLX5_GET(mkc, mkc, mkey_7_0);
	mkey->dead = false;
	if (!MLX5_GET(mkc, mkc, free))
		myna_mkey_open(mkey);
	spin_unlock_bh(&mkey->lock);
	return 0;
}

int myna_mkey_create(struct myna_cmd *cmd)
{
	return create(cmd, cmd->in, false);
}

int myna_mkey_create_vendor(struct myna_cmd *cmd)
{
	return create(cmd, MLX5_ADDR_OF(myna_create_mkey_in, cmd->in, base), true);
}

int myna_mkey_set_table(struct myna_cmd *cmd)
{
	u8 log_slots = MLX5_GET(myna_set_page_table_in, cmd->in, log_slots);
	const u32 list = MLX5_ST_SZ_BYTES(myna_set_page_table_in);
	struct myna_page_table *table, *old;
	struct myna_mkey *mkey = cmd->obj;
	u64 count;

	if (!mkey->on_demand || !log_slots || log_slots > MYNA_LOG_MAX_PTES)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	count = (sizeof(struct myna_pte) << log_slots >> mkey->map.page_shift) ?: 1;
	if (count * sizeof(__be64) != cmd->inlen - list)
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	table = kvmalloc(struct_size(table, pages, count), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!table)
		return MLX5_CMD_STAT_NO_RES_ERR;

	table->log_slots = log_slots;
	myna_pages_load(table->pages, cmd, list, count);
	old = mkey->table;
	/* Pairs with the acquire in myna_walk(). */
	smp_store_release(&mkey->table, table);
	myna_pages_fence(cmd->eng);
	kvfree(old);
	return 0;
}

int myna_special_keys_query(struct myna_cmd *cmd)
{
	MLX5_SET(query_special_contexts_out, cmd->out, dump_fill_mkey, MYNA_NULL_LKEY);
	return 0;
}

int myna_mkey_query(struct myna_cmd *cmd)
{
	void *mkc = MLX5_ADDR_OF(query_mkey_out, cmd->out, memory_key_mkey_entry);
	struct myna_mkey *mkey = cmd->obj;
	const struct myna_mapping *map = &mkey->map;

	MLX5_SET(mkc, mkc, access_mode_1_0, mkey->mode);
	MLX5_SET(mkc, mkc, access_mode_4_2, mkey->mode >> 2);
	MLX5_SET(mkc, mkc, umr_en, mkey->umr_en);
	MLX5_SET(mkc, mkc, translations_octword_size, mkey->max_entries ?: mkey->max_pages / 2);

	spin_lock_bh(&mkey->lock);
	MLX5_SET(mkc, mkc, free, !myna_mkey_is_open(mkey));
	MLX5_SET(mkc, mkc, pd, map->pdn);
	MLX5_SET(mkc, mkc, en_rinval, map->en_rinval);
	MLX5_SET(mkc, mkc, mkey_7_0, map->key);
	MLX5_SET(mkc, mkc, qpn, map->qpn);
	MLX5_SET(mkc, mkc, lr, !!(map->access & MLX5_PERM_LOCAL_READ));
	MLX5_SET(mkc, mkc, lw, !!(map->access & MLX5_PERM_LOCAL_WRITE));
	MLX5_SET(mkc, mkc, rr, !!(map->access & MLX5_PERM_REMOTE_READ));
	MLX5_SET(mkc, mkc, rw, !!(map->access & MLX5_PERM_REMOTE_WRITE));
	MLX5_SET(mkc, mkc, a, !!(map->access & MLX5_PERM_ATOMIC));
	MLX5_SET(mkc, mkc, log_page_size, map->page_shift);
	MLX5_SET(mkc, mkc, length64, map->len == U64_MAX);
	MLX5_SET64(mkc, mkc, len, map->len == U64_MAX ? 0 : map->len);
	MLX5_SET64(mkc, mkc, start_addr,
		   mkey->memic ? myna_memic_start(mkey->memic) + map->offset : map->start);
	spin_unlock_bh(&mkey->lock);
	return 0;
}
