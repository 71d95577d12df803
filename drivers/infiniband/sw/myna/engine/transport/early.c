// SPDX-License-Identifier: GPL-2.0
/* Requests that arrive after a hole, held until it is filled. The adapter bounds their bytes. */
#include "responder.h"

static s32 ahead(const struct myna_conn *conn, const struct myna_pkt *pkt)
{
	return myna_psn_diff(pkt->psn, conn->epsn);
}

static int cost(const struct myna_pkt *pkt)
{
	return sizeof(struct myna_early) + pkt->len;
}

/* @pkt came by wire, so its payload is flat. */
bool myna_early_hold(struct myna_conn *conn, const struct myna_pkt *pkt)
{
	atomic_t *bytes = &conn->qp->eng->early_bytes;
	struct myna_early *before, *early = NULL;

	if (ahead(conn, pkt) >= MYNA_MAX_WINDOW + MYNA_BURST)
		return false;

	list_for_each_entry_reverse(before, &conn->early, node) {
		if (before->pkt.psn == pkt->psn)
			return false;
		if (ahead(conn, &before->pkt) < ahead(conn, pkt))
			break;
	}

	if (atomic_add_return(cost(pkt), bytes) <= MYNA_MAX_EARLY_BYTES)
		early = kmalloc(cost(pkt), GFP_ATOMIC | __GFP_NOWARN);
	if (!early) {
		atomic_sub(cost(pkt), bytes);
		return false;
	}

	early->pkt = *pkt;
	early->pkt.data = myna_buf_flat(memcpy(early->payload, pkt->data.flat, pkt->len));
	list_add(&early->node, &before->node);
	conn->num_early++;
	return true;
}

/* The PSN that follows the expected request and all that are held */
u32 myna_early_end(const struct myna_conn *conn)
{
	const struct myna_pkt *last;

	if (!conn->num_early)
		return conn->epsn + 1;

	last = &list_last_entry(&conn->early, struct myna_early, node)->pkt;
	return last->psn +
	       (last->flags & MYNA_PKT_READ ? myna_packets(last->dma_len, conn->log_mtu) : 1);
}

static struct myna_early *pop(struct myna_conn *conn)
{
	struct myna_early *early = list_first_entry(&conn->early, struct myna_early, node);

	list_del(&early->node);
	conn->num_early--;
	atomic_sub(cost(&early->pkt), &conn->qp->eng->early_bytes);
	return early;
}

/* The expected request, if it is held. The caller frees it. */
struct myna_early *myna_early_take(struct myna_conn *conn)
{
	while (conn->num_early) {
		struct myna_early *first = list_first_entry(&conn->early, struct myna_early, node);
		s32 gap = ahead(conn, &first->pkt);

		if (gap >= 0)
			return gap ? NULL : pop(conn);
		kfree(pop(conn));
	}
	return NULL;
}

void myna_early_purge(struct myna_conn *conn)
{
	while (conn->num_early)
		kfree(pop(conn));
}
