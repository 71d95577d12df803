// SPDX-License-Identifier: GPL-2.0
/*
 * Same-host delivery: the seam at which a requester and a responder meet.
 *
 * The requester hands over a parsed packet whose payload is still in the sender's
 * memory. The responder makes the same checks as for the wire, and copies the data
 * once. Its replies come back through myna_rx.reply, within the same call. Every
 * sq.lock ranks before every rq.lock, so both locks can be held.
 */
#include "local.h"
#include "requester.h"
#include "responder.h"

/* Runs under the responder's rq.lock, and under the sender's sq.lock too. */
static int reply_to_sender(struct myna_rx *rx, struct myna_counter_set *counters,
			   const struct myna_path *path, const struct myna_pkt *pkt)
{
	struct myna_qp *sender = container_of(rx, struct myna_local, rx)->sender;
	struct myna_dci_session *leader = myna_dci_leader(&sender->sq.dci);

	if (pkt->op != MYNA_OP_DC_CONTROL)
		return myna_complete(sender, pkt);

	/* The DCT has dropped the session, so a new one starts with the refused request. */
	leader->first_psn = sender->sq.una;
	myna_dci_notice(sender, leader, pkt);
	return 0;
}

/* Returns true if @path leads to this host. The channel keeps a pointer into @path. */
bool myna_local_open(struct myna_local *local, struct myna_qp *qp, const struct myna_path *path)
{
	const struct myna_gid *gid = &qp->eng->gids[path->gid_index];
	struct myna_rx *rx = &local->rx;

	local->sender = qp;
	*rx = (struct myna_rx){
		.from = *path, .to = &path->dgid, .now = qp->sq.now,
		.reply = reply_to_sender, .burst = MYNA_BURST, .in_order = true,
	};
	rx->from.dgid = gid->gid;
	memcpy(rx->from.dmac, gid->mac, sizeof(rx->from.dmac));
	rx->eng = myna_env_local_peer(qp->eng, path, &rx->from.gid_index);
	return rx->eng;
}

/* The wire does not name the sender of a connected transport, but this channel does. */
static bool from_stranger(const struct myna_qp *qp, const struct myna_pkt *pkt)
{
	return qp->remote_qpn != pkt->sqpn && !qp->dct && qp->transport != MYNA_UD &&
	       myna_qp_accepts(qp, pkt);
}

/* The data of a READ is @inbound. */
void myna_local_count(const struct myna_local *local, bool inbound, u32 copies, u32 packets,
		      u32 bytes)
{
	struct myna_engine *from = local->sender->eng, *to = local->rx.eng;

	if (inbound)
		swap(from, to);
	myna_count(local->sender->counters, LOCAL_COPIES, copies);
	myna_count(local->sender->counters, LOCAL_BYTES, bytes);
	myna_tally_add(&from->traffic->sent, false, packets, bytes);
	myna_tally_add(&to->traffic->received, false, packets, bytes);
}

static void count_copy(const struct myna_local *local, const struct myna_pkt *pkt)
{
	bool read = pkt->flags & MYNA_PKT_READ;
	u32 len = read ? pkt->dma_len : pkt->len;

	myna_local_count(local, read, 1, myna_packets(len, local->sender->log_mtu), len);
}

/* Hand over a request, and take its answer. Returns as myna_transmit() does. */
int myna_local_deliver(struct myna_local *local, struct myna_pkt *pkt)
{
	struct myna_rx *rx = &local->rx;
	struct myna_qp *qp;
	int cause = 0;

	lockdep_assert_held(&local->sender->sq.lock);
	trace_myna_rx(pkt);
	rx->page_wait = 0;

	qp = myna_rx_find_qp(rx, pkt->dqpn);
	if (!qp) {
		count_copy(local, pkt);
		myna_count(&rx->eng->counters, DROP_NO_QP, 1);
		myna_unclaimed(rx, &rx->eng->counters, pkt);
		return 0;
	}

	/* A DCT may drop an in-order session between messages, so any request can open one. */
	pkt->dc.first_psn = pkt->psn;
	rx->budget = MYNA_QUANTUM;
	rx->owing = NULL;

	spin_lock(&qp->rq.lock);
	if (from_stranger(qp, pkt))
		myna_count(qp->counters, DROP_SOURCE, 1);
	else
		cause = myna_responder_receive(qp, rx, pkt);
	if (rx->owing && myna_reply_all(rx->owing, rx))
		myna_task_wake(&qp->task);
	spin_unlock(&qp->rq.lock);
	if (likely(cause != MYNA_PAGE_WAIT && !rx->page_wait))
		count_copy(local, pkt);
	return cause;
}
