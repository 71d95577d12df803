// SPDX-License-Identifier: GPL-2.0
/* Copies of packets that came out of order. The adapter bounds their bytes. */
#include "qp.h"

/* Allocate, unless the adapter would then hold more than @limit bytes. */
void *myna_held_alloc(struct myna_engine *eng, int size, int limit)
{
	void *copy = NULL;

	if (atomic_add_return(size, &eng->early_bytes) <= limit)
		copy = kmalloc(size, GFP_ATOMIC | __GFP_NOWARN);
	if (!copy)
		atomic_sub(size, &eng->early_bytes);
	return copy;
}

/* Copy @pkt, which came by wire, into a list in PSN order. Fails if it is there already. */
bool myna_held_add(struct myna_engine *eng, struct list_head *list, const struct myna_pkt *pkt,
		   u64 now)
{
	struct myna_held *before, *held;

	list_for_each_entry_reverse(before, list, node) {
		s32 ahead = myna_psn_diff(pkt->psn, before->pkt.psn);

		if (!ahead)
			return false;
		if (ahead > 0)
			break;
	}

	held = myna_held_alloc(eng, sizeof(*held) + pkt->len, MYNA_MAX_EARLY_BYTES);
	if (!held)
		return false;

	held->at = now;
	held->pkt = *pkt;
	held->pkt.data = myna_buf_flat(memcpy(held->payload, pkt->data.flat, pkt->len));
	list_add(&held->node, &before->node);
	return true;
}

/* @held has been taken off its list. */
void myna_held_free(struct myna_engine *eng, struct myna_held *held)
{
	atomic_sub(sizeof(*held) + held->pkt.len, &eng->early_bytes);
	kfree(held);
}
