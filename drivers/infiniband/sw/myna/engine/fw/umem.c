// SPDX-License-Identifier: GPL-2.0
/* User contexts, and umems: the pinned memory that is all a DEVX user can name. */
#include "fw.h"

struct umem {
	struct myna_obj obj;
	u64 start;		/* into the first page */
	u64 size;		/* from there to the end of the last page */
	u8 page_shift;
	bool writable;
	u64 pages[];
};

/* Only commands look these objects up, but another user's may be checking the owner. */
static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	kvfree_rcu(obj, rcu);
}

static const struct myna_obj_type uctx_type = {
	MYNA_UCTX, 1, MLX5_SHARED_RESOURCE_UID - 1, BIT(MYNA_LOG_MAX_UCTX), destroy,
};

static const struct myna_obj_type umem_type = {
	MYNA_UMEM, 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_UMEM), destroy,
};

int myna_uctx_create(struct myna_cmd *cmd)
{
	u32 rights = MLX5_GET(create_uctx_in, cmd->in, uctx.cap);
	struct myna_uctx *uctx;
	int status;

	/* Only the card has Ethernet queues. */
	if (rights & ~(cmd->eng->extension ? MLX5_UCTX_CAP_RAW_TX : 0))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	uctx = kzalloc(sizeof(*uctx), GFP_KERNEL_ACCOUNT);
	if (!uctx)
		return MLX5_CMD_STAT_NO_RES_ERR;

	uctx->raw = rights;
	status = myna_obj_add(cmd, &uctx_type, &uctx->obj);
	if (status)
		kfree(uctx);
	return status;
}

/* The driver sends this under the user's uid, and never passes on a user's own. */
int myna_umem_create(struct myna_cmd *cmd)
{
	u32 page_shift = MLX5_ADAPTER_PAGE_SHIFT +
			 MLX5_GET(create_umem_in, cmd->in, umem.log_page_size);
	u64 count = MLX5_GET64(create_umem_in, cmd->in, umem.num_of_mtt);
	u64 start = MLX5_GET(create_umem_in, cmd->in, umem.page_offset);
	u32 list = MLX5_ST_SZ_BYTES(create_umem_in);
	const __be64 *pages = cmd->in + list;
	struct umem *umem;
	int status;

	if (!cmd->uid || !count || page_shift > 31 || start >> page_shift)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (count > (cmd->inlen - list) / sizeof(*pages))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	umem = kvzalloc(sizeof(*umem) + count * sizeof(*pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!umem)
		return MLX5_CMD_STAT_NO_RES_ERR;

	umem->start = start;
	umem->size = (count << page_shift) - start;
	umem->page_shift = page_shift;
	umem->writable = true;
	for (u32 i = 0; i < count; i++)
		umem->writable &= !!(be64_to_cpu(pages[i]) & MYNA_UMEM_WRITE);
	status = myna_pages_load(umem->pages, cmd, list, count) ?:
		 myna_obj_add(cmd, &umem_type, &umem->obj);
	if (status)
		kvfree(umem);
	return status;
}

/* Find the umem with @bytes at @place, and note that the command's new object lies in it. */
static int find_umem(const struct umem **found, struct myna_cmd *cmd,
		     const struct myna_umem_place *place, u64 bytes)
{
	const struct umem *umem = myna_cmd_find(cmd, MYNA_UMEM, place->id);

	/* The kernel has no umems, and must not lean on a user's. */
	if (!cmd->uid)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (!umem)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (bytes > umem->size || place->offset > umem->size - bytes ||
	    (place->written && !umem->writable))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	/* No object has more than a ring and a doorbell record. */
	cmd->umems[cmd->umems[0] ? 1 : 0] = umem->obj.id;
	*found = umem;
	return 0;
}

/* Give @ring a copy of the page addresses of @bytes at @place. */
int myna_umem_load(struct myna_ring *ring, struct myna_cmd *cmd,
		   const struct myna_umem_place *place, u64 bytes)
{
	const struct umem *umem;
	int status = find_umem(&umem, cmd, place, bytes);
	u64 first, count;

	if (status)
		return status;

	first = (umem->start + place->offset) >> umem->page_shift;
	ring->page_shift = umem->page_shift;
	ring->start = umem->start + place->offset - (first << umem->page_shift);
	count = DIV_ROUND_UP(ring->start + bytes, BIT_ULL(umem->page_shift));
	ring->pages = kvmalloc_array(count, sizeof(u64), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!ring->pages)
		return MLX5_CMD_STAT_NO_RES_ERR;

	memcpy(ring->pages, umem->pages + first, count * sizeof(u64));
	return 0;
}

/*
 * The DMA address of a doorbell record of @size bytes. If @place is not valid, its offset
 * is that address. A record is aligned to its size, so it lies within one page.
 */
int myna_record_locate(u64 *addr, struct myna_cmd *cmd, const struct myna_umem_place *place,
		       u32 size)
{
	u64 at = place->offset;

	if (place->valid) {
		const struct umem *umem;
		int status = find_umem(&umem, cmd, place, size);

		if (status)
			return status;
		at += umem->start;
		at = umem->pages[at >> umem->page_shift] + (at & (BIT_ULL(umem->page_shift) - 1));
	}
	*addr = at;
	return IS_ALIGNED(at, size) ? 0 : MLX5_CMD_STAT_BAD_PARAM_ERR;
}
