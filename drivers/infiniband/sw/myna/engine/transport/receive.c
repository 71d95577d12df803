// SPDX-License-Identifier: GPL-2.0
/* The responder's entry: a request goes to the handler of its QP's transport. */
#include "responder.h"

static int serve(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	if (!myna_may_use_gid(qp, rx->from.gid_index)) {
		myna_count(qp->counters, DROP_SOURCE, 1);
		return 0;
	}
	if (qp->dct)
		return myna_dct_receive(qp, rx, pkt);
	if (qp->transport == MYNA_UD)
		return myna_receive_unreliable(qp, rx, pkt);

	if (!myna_from_peer(qp, rx)) {
		myna_count(qp->counters, DROP_SOURCE, 1);
		return 0;
	}
	if (myna_qp_state(qp) == MLX5_QP_STATE_RTR && !qp->rq.established) {
		qp->rq.established = true;
		myna_async_event(qp->eng, &qp->events, MLX5_EVENT_TYPE_COMM_EST);
	}
	if (qp->transport == MYNA_UC)
		return myna_receive_unreliable(qp, rx, pkt);
	return myna_respond(&qp->rq.conn, rx, pkt);
}

/*
 * Take a request. Its replies wait, with @rx->owing set. Returns 0, or the cause for
 * which the payload could not be read.
 */
int myna_responder_receive(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	lockdep_assert_held(&qp->rq.lock);
	if (myna_qp_accepts(qp, pkt))
		return serve(qp, rx, pkt);

	myna_count(qp->counters, DROP_STATE, 1);
	myna_unclaimed(rx, qp->counters, pkt);
	return 0;
}

/*
 * The connection on which @pkt, from this host, would go straight to myna_execute() and be
 * answered first. NULL if it would not.
 */
struct myna_conn *myna_responder_ready(struct myna_qp *qp, const struct myna_rx *rx,
				       const struct myna_pkt *pkt)
{
	struct myna_conn *conn = NULL;

	lockdep_assert_held(&qp->rq.lock);
	if (!myna_qp_accepts(qp, pkt) || !myna_may_use_gid(qp, rx->from.gid_index))
		return NULL;

	if (qp->dct)
		conn = myna_dct_continue(qp, rx, pkt);
	else if (qp->remote_qpn == pkt->sqpn && myna_from_peer(qp, rx) &&
		 (myna_qp_state(qp) != MLX5_QP_STATE_RTR || qp->rq.established))
		conn = &qp->rq.conn;
	if (!conn || myna_psn_diff(pkt->psn, conn->epsn) || conn->nak || conn->due ||
	    conn->nresponses || conn->num_early || conn->message)
		return NULL;
	return conn;
}

/* Take a CNP, or an invitation to keep responses. Returns false if it is not for this QP. */
bool myna_responder_notice(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	lockdep_assert_held(&qp->rq.lock);
	if (!myna_qp_receives(qp) || !myna_qp_reliable(qp) || qp->transport == MYNA_DC ||
	    !myna_from_peer(qp, rx))
		return false;

	if (pkt->op == MYNA_OP_CNP)
		myna_pace_congested(&qp->rq.conn, rx->now);
	else
		myna_kept_start(&qp->rq.conn, rx->now);
	return true;
}

/* A page fault is over: go on with what has waited. Returns true if more is ready. */
bool myna_responder_resume(struct myna_qp *qp, struct myna_rx *rx)
{
	if (!myna_qp_reliable(qp))
		return myna_parked_resume(qp);

	if (qp->dct)
		myna_dct_resume(qp, rx);
	else
		myna_respond_resume(&qp->rq.conn, rx);
	return false;
}

/* Send what the responder owes; the caller flushes. Returns true if some must wait. */
bool myna_qp_reply(struct myna_qp *qp, struct myna_rx *rx)
{
	bool more;

	rx->stalled = false;
	more = qp->dct ? myna_dct_reply(qp, rx) : myna_reply_all(&qp->rq.conn, rx);

	/*
	 * Still under the lock, so that another CPU's replies cannot overtake a response.
	 * A DCT's bare ACKs wait, to share a batch with those of the next DCT.
	 */
	if (rx->responded || !qp->dct)
		myna_env_tx_flush(qp->eng);
	rx->responded = false;
	return more;
}

/* Send the ACK that waits for the end of a batch, before a command ends the QP. */
void myna_qp_flush_replies(struct myna_qp *qp)
{
	struct myna_rx rx;

	lockdep_assert_held(&qp->rq.lock);
	if (!myna_qp_receives(qp))
		return;

	myna_rx_begin(&rx, qp->eng, &qp->path, NULL);
	rcu_read_lock();
	rx.urgent = true;
	myna_qp_reply(qp, &rx);
	myna_env_tx_flush(qp->eng);
	rcu_read_unlock();
}
