// SPDX-License-Identifier: GPL-2.0
/*
 * UD and UC packets that wait for a page. Nobody would send them again, and their sender
 * must not be held up, so they are copied, and so are those that follow, up to a bound.
 */
#include "responder.h"

#define MAX_PARKED_BYTES	(MYNA_MAX_EARLY_BYTES / 4)	/* of one QP */
#define MAX_SHARE		(MYNA_MAX_EARLY_BYTES / 2)	/* the rest is for RC and DC */

struct parked {
	struct list_head node;
	struct myna_path from;
	union ib_gid to;
	struct myna_pkt pkt;
	u8 payload[];
};

static int take(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	rx->page_wait = 0;
	return qp->transport == MYNA_UD ? myna_receive_ud(qp, rx, pkt) :
					  myna_respond_uc(&qp->rq.conn, rx, pkt);
}

static void drop(struct myna_qp *qp, struct parked *parked)
{
	u32 size = sizeof(*parked) + parked->pkt.len;

	list_del(&parked->node);
	qp->rq.parked_bytes -= size;
	atomic_sub(size, &qp->eng->early_bytes);
	kfree(parked);
}

static int park(struct myna_qp *qp, const struct myna_rx *rx, const struct myna_pkt *pkt)
{
	u32 size = sizeof(struct parked) + pkt->len;
	struct parked *parked = NULL;
	int cause;

	if (qp->rq.parked_bytes + size <= MAX_PARKED_BYTES)
		parked = myna_held_alloc(qp->eng, size, MAX_SHARE);
	if (!parked) {
		myna_count(qp->counters, DROP_BACKLOG, 1);
		return 0;
	}

	parked->from = rx->from;
	parked->to = *rx->to;
	parked->pkt = *pkt;
	parked->pkt.data = myna_buf_flat(parked->payload);
	list_add_tail(&parked->node, &qp->rq.parked);
	qp->rq.parked_bytes += size;

	cause = myna_copy(&parked->pkt.data, &pkt->data, pkt->len);
	if (cause)
		drop(qp, parked);
	return cause & ~MYNA_SOURCE_FAULT;
}

/* Take a UD or UC packet. Returns 0, or the cause for which its payload could not be read. */
int myna_receive_unreliable(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	if (likely(list_empty(&qp->rq.parked))) {
		int cause = take(qp, rx, pkt);

		if (likely(!rx->page_wait))
			return cause;
		rx->page_wait = 0;
	}
	return park(qp, rx, pkt);
}

/* Take a turn's worth of parked packets. Returns true if more are ready. */
bool myna_parked_resume(struct myna_qp *qp)
{
	struct parked *parked, *next;
	int budget = MYNA_QUANTUM;
	struct myna_rx rx;

	list_for_each_entry_safe(parked, next, &qp->rq.parked, node) {
		if (budget <= 0 || !myna_qp_receives(qp))
			return true;

		budget -= parked->pkt.npsn;
		myna_rx_begin(&rx, qp->eng, &parked->from, &parked->to);
		take(qp, &rx, &parked->pkt);
		if (rx.page_wait)
			break;
		drop(qp, parked);
	}
	return false;
}

void myna_parked_purge(struct myna_qp *qp)
{
	while (!list_empty(&qp->rq.parked))
		drop(qp, list_first_entry(&qp->rq.parked, struct parked, node));
}
