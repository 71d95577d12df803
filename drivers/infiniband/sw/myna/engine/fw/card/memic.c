// SPDX-License-Identifier: GPL-2.0
/*
 * Device memory (MEMIC): the last pages of BAR 0, which the driver allocates by address.
 *
 * Each allocation has whole pages, because a driver maps it into a process, and new
 * zeroed storage, so that no owner sees another's data. Only the kernel may allocate
 * device memory or make a key for it: a DEVX user reaches it through keys of its own PD.
 */
#include "card.h"

/* Sizes are multiples of this unit, and alignments are counted in it. */
#define LOG_UNIT		6
#define LOG_MAX_ALIGNMENT	(PAGE_SHIFT - LOG_UNIT)

static const struct myna_obj_type memic_type = {
	MYNA_MEMIC, MYNA_LAST_UAR + 1, MYNA_MAX_UARS, MYNA_MEMIC_PAGES, myna_plain_destroy,
};

void myna_memic_caps(void *cap)
{
	MLX5_SET(device_mem_cap, cap, memic, 1);
	MLX5_SET(device_mem_cap, cap, log_min_memic_alloc_size, LOG_UNIT);
	MLX5_SET(device_mem_cap, cap, log_max_memic_addr_alignment, LOG_MAX_ALIGNMENT);
	MLX5_SET64(device_mem_cap, cap, memic_bar_start_addr, MYNA_MEMIC_START);
	MLX5_SET(device_mem_cap, cap, memic_bar_size, MYNA_MEMIC_END - MYNA_MEMIC_START);
	MLX5_SET(device_mem_cap, cap, max_memic_size, MYNA_MAX_MEMIC_SIZE);
}

static bool in_bar(u64 addr, u64 len)
{
	return addr >= MYNA_MEMIC_START && addr <= MYNA_MEMIC_END && len <= MYNA_MEMIC_END - addr;
}

/* The allocation whose pages include @addr, or NULL */
static struct myna_memic *find(struct myna_engine *eng, u64 addr)
{
	if (!in_bar(addr, 1))
		return NULL;

	for (u32 back = 0; back < MYNA_MAX_MEMIC_SIZE / PAGE_SIZE; back++) {
		struct myna_memic *memic = myna_find(eng, MYNA_MEMIC, addr / PAGE_SIZE - back);

		if (memic)
			return back * PAGE_SIZE < memic->size ? memic : NULL;
	}
	return NULL;
}

/* The first of enough free pages for @size bytes between @from and @end, or 0 */
static u64 find_room(struct myna_engine *eng, u64 from, u64 end, u32 size)
{
	for (u64 at = from; at + PAGE_SIZE <= end; at += PAGE_SIZE) {
		if (find(eng, at))
			from = at + PAGE_SIZE;
		else if (at + PAGE_SIZE - from >= size)
			return from;
	}
	return 0;
}

int myna_memic_alloc(struct myna_cmd *cmd)
{
	u64 from = MLX5_GET64(alloc_memic_in, cmd->in, range_start_addr);
	u32 range = MLX5_GET(alloc_memic_in, cmd->in, range_size);
	u32 size = MLX5_GET(alloc_memic_in, cmd->in, memic_size);
	struct myna_memic *memic;
	u64 start;
	int status;

	if (!myna_hca_of(cmd)->has_memic)
		return MLX5_CMD_STAT_BAD_OP_ERR;
	if (!size || size > MYNA_MAX_MEMIC_SIZE || !IS_ALIGNED(size, BIT(LOG_UNIT)) ||
	    size > range || !in_bar(from, range) ||
	    MLX5_GET(alloc_memic_in, cmd->in, log_memic_addr_alignment) > LOG_MAX_ALIGNMENT)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	/* With this status, a driver tries another range. */
	start = find_room(cmd->eng, ALIGN(from, PAGE_SIZE), from + range, size);
	if (!start)
		return MLX5_CMD_STAT_NO_RES_ERR;

	memic = kzalloc(sizeof(*memic) + ALIGN(size, PAGE_SIZE), GFP_KERNEL_ACCOUNT);
	if (!memic)
		return MLX5_CMD_STAT_LIM_ERR;

	memic->obj.id = start / PAGE_SIZE;
	memic->size = size;
	status = myna_obj_add(cmd, &memic_type, &memic->obj);
	if (status)
		kfree(memic);
	else
		MLX5_SET64(alloc_memic_out, cmd->out, memic_start_addr, start);
	return status;
}

int myna_memic_dealloc(struct myna_cmd *cmd)
{
	u64 start = MLX5_GET64(dealloc_memic_in, cmd->in, memic_start_addr);
	struct myna_memic *memic = find(cmd->eng, start);

	if (!memic || myna_memic_start(memic) != start ||
	    memic->size != MLX5_GET(dealloc_memic_in, cmd->in, memic_size))
		return MLX5_CMD_STAT_BAD_RES_ERR;
	return myna_obj_destroy(cmd->eng, MYNA_MEMIC, &memic->obj);
}

/* The context's start_addr is a place in the BAR, and the key's own addresses start at 0. */
int myna_memic_init_key(struct myna_engine *eng, struct myna_mkey *mkey)
{
	struct myna_mapping *map = &mkey->map;
	struct myna_memic *memic;
	u64 addr = map->start;

	/* A UMR could move the key out of the allocation that it holds. */
	if (mkey->umr_en || !in_bar(addr, map->len))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	map->start = 0;
	/* An empty key at the end of one allocation must not hold the next. */
	if (!map->len)
		return 0;

	memic = find(eng, addr);
	if (!memic || addr + map->len > myna_memic_start(memic) + memic->size)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	map->offset = addr - myna_memic_start(memic);
	mkey->memic = myna_obj_get(eng, MYNA_MEMIC, memic->obj.id);
	return 0;
}

/* A guest's load or store. A page that is not allocated reads as zeroes, and drops stores. */
void myna_memic_access(struct myna_engine *eng, u64 addr, u8 *data, u32 len, bool write)
{
	for (u32 piece; len; addr += piece, data += piece, len -= piece) {
		struct myna_memic *memic = find(eng, addr);

		piece = min_t(u32, len, PAGE_SIZE - addr % PAGE_SIZE);
		if (memic && write)
			memcpy(&memic->bytes[addr - myna_memic_start(memic)], data, piece);
		else if (memic)
			memcpy(data, &memic->bytes[addr - myna_memic_start(memic)], piece);
		else if (!write)
			memset(data, 0, piece);
	}
}
