// SPDX-License-Identifier: GPL-2.0
/* Packets on their way out, and on their way in to a QP, by wire or from this host. */
#include "qp.h"

/* Returns 0, or the cause for which the payload could not be read. */
int myna_transmit(struct myna_engine *eng, struct myna_counter_set *counters,
		  const struct myna_path *path, const struct myna_pkt *pkt)
{
	u32 size = myna_wire_size(pkt);
	struct myna_buf payload;
	u8 *packet;
	int cause;

	packet = myna_env_tx_begin(eng, path, pkt->psn, size);
	if (!packet)
		return 0;

	payload = myna_buf_flat(myna_wire_build(pkt, packet));
	cause = pkt->len ? myna_copy(&payload, &pkt->data, pkt->len) : 0;
	if (cause)
		return cause & ~MYNA_SOURCE_FAULT;

	myna_env_tx_commit(eng);
	trace_myna_tx(pkt);
	myna_count(counters, TX_PACKETS, 1);
	myna_count(counters, TX_BYTES, size);
	return 0;
}

static void count_received(struct myna_counter_set *counters, const struct myna_rx *rx)
{
	if (!rx->origin) {
		myna_count(counters, RX_PACKETS, 1);
		myna_count(counters, RX_BYTES, rx->size);
	}
}

/* Whether the packet travels between the two addresses that the QP is connected with */
static bool from_peer(const struct myna_qp *qp, const struct myna_rx *rx)
{
	return myna_gid_equal(&rx->from.dgid, &qp->path.dgid) &&
	       myna_gid_equal(rx->to, &qp->eng->gids[qp->path.gid_index].gid);
}

/* Send what the responder owes. Returns true if the budget ran out first. */
bool myna_qp_reply(struct myna_qp *qp, struct myna_rx *rx)
{
	bool more = qp->dct ? myna_dct_reply(qp, rx) : myna_reply_all(&qp->rq.conn, rx);

	/* Still under the lock, so that another CPU's replies cannot overtake these. */
	myna_env_tx_flush(qp->eng);
	return more;
}

/* An owner that has seen its data may end the QP before the batch that brought it ends. */
void myna_qp_last_reply(struct myna_qp *qp)
{
	struct myna_rx rx;

	lockdep_assert_held(&qp->rq.lock);
	if (!myna_qp_receives(qp))
		return;

	myna_rx_begin(&rx, qp->eng, &qp->path, NULL);
	rcu_read_lock();
	myna_qp_reply(qp, &rx);
	rcu_read_unlock();
}

/* Replies wait for the end of a batch, so that one ACK covers it. */
void myna_rx_end(struct myna_rx *rx)
{
	struct myna_qp *qp = rx->owes_ack;

	if (qp) {
		rx->owes_ack = NULL;
		spin_lock(&qp->rq.lock);
		if (myna_qp_receives(qp) && myna_qp_reply(qp, rx))
			myna_task_wake(&qp->task);
		spin_unlock(&qp->rq.lock);
	}
	myna_env_tx_flush(rx->eng);
}

/* DC tells a sender that its peer is gone, so that it need not wait to find out. */
static void unclaimed(struct myna_rx *rx, struct myna_counter_set *counters,
		      const struct myna_pkt *pkt)
{
	if (pkt->transport != MYNA_DC)
		return;

	if (pkt->flags & MYNA_PKT_REQUEST) {
		myna_count(counters, DC_REFUSED, 1);
		myna_dc_notify(rx, counters, pkt, MYNA_DC_NO_TARGET, 0);
	} else if (pkt->dc.notice == MYNA_DC_NUDGE) {
		myna_dc_notify(rx, counters, pkt, MYNA_DC_CLOSE, 0);
	}
}

static int serve(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	if (qp->dct)
		return myna_dct_receive(qp, rx, pkt);
	if (qp->transport == MYNA_UD)
		return myna_receive_ud(qp, rx, pkt);

	if (!from_peer(qp, rx) || (rx->origin && rx->origin->obj.id != qp->remote_qpn)) {
		myna_count(qp->counters, DROP_SOURCE, 1);
		return 0;
	}
	if (myna_qp_state(qp) == MLX5_QP_STATE_RTR && !qp->rq.established) {
		qp->rq.established = true;
		myna_async_event(qp->eng, &qp->events, MLX5_EVENT_TYPE_COMM_EST);
	}
	if (qp->transport == MYNA_UC)
		return myna_respond_uc(&qp->rq.conn, rx, pkt);
	return myna_respond(&qp->rq.conn, rx, pkt);
}

static int to_responder(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	int cause = 0;

	if (rx->owes_ack && rx->owes_ack != qp)
		myna_rx_end(rx);

	spin_lock(&qp->rq.lock);
	count_received(qp->counters, rx);
	if (myna_qp_receives(qp) && pkt->transport == qp->transport && qp->st != MLX5_QP_ST_DCI) {
		cause = serve(qp, rx, pkt);
	} else {
		myna_count(qp->counters, DROP_STATE, 1);
		unclaimed(rx, qp->counters, pkt);
	}
	spin_unlock(&qp->rq.lock);
	return cause;
}

static void answer(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;

	sq->now = max(sq->now, rx->now);
	if (pkt->op == MYNA_OP_CNP) {
		myna_count(qp->counters, RX_CNPS, 1);
		myna_window_congested(sq);
	} else if (pkt->op == MYNA_OP_HOLE) {
		myna_count(qp->counters, RX_HOLES, 1);
		myna_on_hole(qp, sq->una + myna_psn_diff(pkt->psn, sq->una), pkt->missing);
	} else if (pkt->op == MYNA_OP_DC_CONTROL) {
		myna_dci_notice(qp, pkt);
	} else {
		/* A marked READ response says what a CNP would. */
		if ((rx->from.tclass & MYNA_ECN_MASK) == MYNA_ECN_CONGESTED) {
			myna_count(qp->counters, ECN_MARKS, 1);
			myna_window_congested(sq);
		}
		myna_complete(qp, pkt);
	}

	if (myna_qp_sends(qp) && !sq->wait && myna_requester_has_work(qp))
		myna_task_wake(&qp->task);
	else
		myna_timers_arm(qp);
}

static void to_requester(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	bool shared = pkt->op == MYNA_OP_CNP || pkt->op == MYNA_OP_HOLE;
	bool fits = shared ? myna_qp_reliable(qp) : pkt->transport == qp->transport;

	spin_lock(&qp->sq.lock);
	count_received(qp->counters, rx);
	if (!myna_qp_sends(qp) || !fits || !qp->sq.size) {
		myna_count(qp->counters, DROP_STATE, 1);
		unclaimed(rx, qp->counters, pkt);
	} else if (pkt->transport == MYNA_DC && !myna_dci_owns(qp, pkt)) {
		unclaimed(rx, qp->counters, pkt);
	} else if (!from_peer(qp, rx)) {
		myna_count(qp->counters, DROP_SOURCE, 1);
	} else {
		answer(qp, rx, pkt);
	}
	spin_unlock(&qp->sq.lock);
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

static int dispatch(struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_qp *qp = rx->last;
	int cause = 0;

	if (!qp || qp->obj.id != pkt->dqpn)
		qp = myna_find(rx->eng, MYNA_QP, pkt->dqpn);
	rx->last = qp;

	trace_myna_rx(pkt);
	if (myna_gid_is_multicast(rx->to)) {
		to_group(rx, pkt);
	} else if (qp && for_responder(pkt)) {
		cause = to_responder(qp, rx, pkt);
	} else if (qp) {
		to_requester(qp, rx, pkt);
	} else {
		count_received(&rx->eng->counters, rx);
		myna_count(&rx->eng->counters, DROP_NO_QP, 1);
		unclaimed(rx, &rx->eng->counters, pkt);
	}
	return cause;
}

void myna_rx_begin(struct myna_rx *rx, struct myna_engine *eng, const struct myna_path *from,
		   const union ib_gid *to)
{
	*rx = (struct myna_rx){
		.eng = eng, .from = *from, .to = to, .now = myna_now(), .budget = MYNA_QUANTUM,
	};
}

void myna_rx_packet(struct myna_rx *rx, u8 *packet, u32 size)
{
	struct myna_pkt pkt;
	int drop;

	rx->size = size;
	drop = myna_wire_parse(&pkt, packet, size);
	if (drop) {
		count_received(&rx->eng->counters, rx);
		this_cpu_add(rx->eng->counters.values[drop], 1);
		return;
	}
	dispatch(rx, &pkt);
}

/* If @path leads to this host, set @rx up for myna_deliver(). It refers to @path. */
bool myna_rx_direct(struct myna_rx *rx, struct myna_qp *qp, const struct myna_path *path)
{
	*rx = (struct myna_rx){ .from = *path, .to = &path->dgid, .now = qp->sq.now, .origin = qp };
	rx->from.dgid = qp->eng->gids[path->gid_index].gid;
	rx->eng = myna_env_local_peer(qp->eng, path, &rx->from.gid_index);
	return rx->eng;
}

/*
 * Hand a request to a QP of this host, which answers before this returns. It
 * meets the same checks as a packet. Returns as myna_transmit() does.
 */
int myna_deliver(struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_counter_set *counters = rx->origin->counters;

	lockdep_assert_held(&rx->origin->sq.lock);
	myna_count(counters, LOCAL_COPIES, 1);
	myna_count(counters, LOCAL_BYTES, pkt->flags & MYNA_PKT_READ ? pkt->dma_len : pkt->len);
	rx->budget = MYNA_QUANTUM;
	return dispatch(rx, pkt);
}
