// SPDX-License-Identifier: GPL-2.0
/* A queue's ring, from a command's page list or from a umem. */
#include "fw.h"

static int load_listed(struct myna_ring *ring, const struct myna_cmd *cmd,
		       const struct myna_ring_layout *layout)
{
	u64 count;

	if (layout->log_page_size > 31)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	ring->page_shift = MLX5_ADAPTER_PAGE_SHIFT + layout->log_page_size;
	ring->start = (u64)layout->page_offset << (ring->page_shift - MYNA_LOG_PAGE_PARTS);
	count = DIV_ROUND_UP(ring->start + layout->bytes, BIT_ULL(ring->page_shift));
	ring->pages = kvmalloc_array(count, sizeof(u64), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!ring->pages)
		return MLX5_CMD_STAT_NO_RES_ERR;

	return myna_pages_load(ring->pages, cmd, layout->list, count);
}

/* The caller frees @ring->pages, also after a failure. */
int myna_ring_load(struct myna_ring *ring, struct myna_cmd *cmd,
		   const struct myna_ring_layout *layout)
{
	int status = layout->umem.valid ? myna_umem_load(ring, cmd, &layout->umem, layout->bytes) :
					  load_listed(ring, cmd, layout);

	return status ?: IS_ALIGNED(ring->start, layout->stride) ? 0 : MLX5_CMD_STAT_BAD_PARAM_ERR;
}
