// SPDX-License-Identifier: GPL-2.0
/* Packets from the wire: each goes to the requester or the responder of the QP that it names. */
#include "requester.h"
#include "responder.h"

static void count_received(struct myna_counter_set *counters, const struct myna_rx *rx)
{
	myna_count(counters, RX_PACKETS, 1);
	myna_count(counters, RX_BYTES, rx->size);
}

static void settle(struct myna_rx *rx)
{
	struct myna_qp *qp = rx->owes_ack;

	rx->owes_ack = NULL;
	spin_lock(&qp->rq.lock);
	if (myna_qp_receives(qp) && myna_qp_reply(qp, rx))
		myna_task_wake(&qp->task);
	spin_unlock(&qp->rq.lock);
}

/* Replies wait for the end of a batch, so that one ACK covers it. */
void myna_rx_end(struct myna_rx *rx)
{
	if (rx->owes_ack)
		settle(rx);
	myna_env_tx_flush(rx->eng);
}

static void to_responder(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	if (rx->owes_ack && rx->owes_ack != qp)
		settle(rx);

	spin_lock(&qp->rq.lock);
	count_received(qp->counters, rx);
	myna_responder_receive(qp, rx, pkt);
	spin_unlock(&qp->rq.lock);
}

static void to_dci(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_dci_session *session = myna_dci_find(qp, rx, pkt);

	if (!session && pkt->transport == MYNA_DC)
		myna_unclaimed(rx, qp->counters, pkt);
	else if (!session || !myna_on_path(&session->path, rx))
		myna_count(qp->counters, DROP_SOURCE, 1);
	else
		myna_requester_answer(qp, rx, pkt, session);
}

static void to_requester(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	bool shared = pkt->op == MYNA_OP_CNP || pkt->op == MYNA_OP_HOLE;
	bool fits = shared ? myna_qp_reliable(qp) : pkt->transport == qp->transport;

	spin_lock(&qp->sq.lock);
	count_received(qp->counters, rx);
	if (!myna_qp_sends(qp) || !fits || !qp->sq.size) {
		myna_count(qp->counters, DROP_STATE, 1);
		myna_unclaimed(rx, qp->counters, pkt);
	} else if (qp->transport == MYNA_DC) {
		to_dci(qp, rx, pkt);
	} else if (!myna_from_peer(qp, rx)) {
		myna_count(qp->counters, DROP_SOURCE, 1);
	} else {
		myna_requester_answer(qp, rx, pkt, NULL);
	}
	spin_unlock(&qp->sq.lock);
}

/* A CNP is about all that the QP sends, so a requester gets it as well as a responder. */
static void to_both(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	bool cnp = pkt->op == MYNA_OP_CNP, passed_on, taken;

	spin_lock(&qp->rq.lock);
	taken = myna_responder_notice(qp, rx, pkt);
	passed_on = cnp && (!taken || myna_qp_sends(qp));
	if (!passed_on) {
		count_received(qp->counters, rx);
		if (!taken)
			myna_count(qp->counters, DROP_STATE, 1);
		else if (cnp)
			myna_count(qp->counters, RX_CNPS, 1);
	}
	spin_unlock(&qp->rq.lock);

	if (passed_on)
		to_requester(qp, rx, pkt);
}

static void to_group(struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_group *group = myna_group_find(rx->eng, rx->to);

	if (!group || pkt->transport != MYNA_UD || pkt->dqpn != MYNA_24BIT) {
		count_received(&rx->eng->counters, rx);
		myna_count(&rx->eng->counters, DROP_NO_QP, 1);
		return;
	}

	for (int i = 0; i < MYNA_MAX_GROUP_QPS; i++) {
		struct myna_qp *qp = myna_find(rx->eng, MYNA_QP, READ_ONCE(group->qpns[i]));

		if (qp)
			to_responder(qp, rx, pkt);
	}
}

static bool for_responder(const struct myna_pkt *pkt)
{
	return pkt->flags & MYNA_PKT_REQUEST ||
	       (pkt->op == MYNA_OP_DC_CONTROL && pkt->dc.notice == MYNA_DC_CLOSE);
}

static void dispatch(struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_qp *qp = myna_rx_find_qp(rx, pkt->dqpn);

	trace_myna_rx(pkt);
	if (myna_gid_is_multicast(rx->to)) {
		to_group(rx, pkt);
	} else if (qp && for_responder(pkt)) {
		to_responder(qp, rx, pkt);
	} else if (qp && (pkt->op == MYNA_OP_CNP || pkt->op == MYNA_OP_KEEP)) {
		to_both(qp, rx, pkt);
	} else if (qp) {
		to_requester(qp, rx, pkt);
	} else {
		count_received(&rx->eng->counters, rx);
		myna_count(&rx->eng->counters, DROP_NO_QP, 1);
		myna_unclaimed(rx, &rx->eng->counters, pkt);
	}
}

void myna_rx_packet(struct myna_rx *rx, u8 *packet, u32 size)
{
	struct myna_pkt pkt;
	int drop;

	rx->size = size;
	myna_tally_add(&rx->eng->traffic->received, myna_gid_is_multicast(rx->to), 1, size);
	drop = myna_wire_parse(&pkt, packet, size);
	if (drop) {
		count_received(&rx->eng->counters, rx);
		this_cpu_add(rx->eng->counters.values[drop], 1);
		return;
	}
	dispatch(rx, &pkt);
}
