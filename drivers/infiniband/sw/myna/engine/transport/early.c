// SPDX-License-Identifier: GPL-2.0
/* Requests that arrive after a hole or lack a page, held until they can be carried out. */
#include "responder.h"

static s32 ahead(const struct myna_conn *conn, const struct myna_pkt *pkt)
{
	return myna_psn_diff(pkt->psn, conn->epsn);
}

bool myna_early_hold(struct myna_conn *conn, const struct myna_pkt *pkt)
{
	if (ahead(conn, pkt) >= MYNA_MAX_WINDOW ||
	    !myna_held_add(conn->qp->eng, &conn->early, pkt, 0))
		return false;

	conn->num_early++;
	return true;
}

/* The PSN that follows the expected request and all that are held */
u32 myna_early_end(const struct myna_conn *conn)
{
	const struct myna_pkt *last;

	if (!conn->num_early)
		return conn->epsn + 1;

	last = &list_last_entry(&conn->early, struct myna_held, node)->pkt;
	return last->psn +
	       (last->flags & MYNA_PKT_READ ? myna_packets(last->dma_len, conn->log_mtu) : 1);
}

static struct myna_held *pop(struct myna_conn *conn)
{
	struct myna_held *early = list_first_entry(&conn->early, struct myna_held, node);

	list_del(&early->node);
	conn->num_early--;
	return early;
}

/* The expected request, if it is held. The caller frees it. */
struct myna_held *myna_early_take(struct myna_conn *conn)
{
	while (conn->num_early) {
		struct myna_held *first = list_first_entry(&conn->early, struct myna_held, node);
		s32 gap = ahead(conn, &first->pkt);

		if (gap >= 0)
			return gap ? NULL : pop(conn);
		myna_held_free(conn->qp->eng, pop(conn));
	}
	return NULL;
}

void myna_early_purge(struct myna_conn *conn)
{
	conn->request_waits = false;
	while (conn->num_early)
		myna_held_free(conn->qp->eng, pop(conn));
}
