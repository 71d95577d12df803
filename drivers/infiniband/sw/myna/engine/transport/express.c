// SPDX-License-Identifier: GPL-2.0
/*
 * A run of short WRITEs and atomics between two RC QPs of one host.
 *
 * With nothing in flight and both locks held, no request can be lost, repeated or overtaken.
 * So these need no sequencing, no ACK and no timer: myna_execute() makes the responder's checks,
 * and the WQE is complete. A request that fails is left as it was for local.c, which tries it
 * again and reports the failure.
 */
#include "responder.h"
#include "turn.h"

static bool requester_ready(const struct myna_qp *qp)
{
	const struct myna_sq *sq = &qp->sq;

	return sq->head == sq->cur && sq->una == sq->max && !sq->repair_len &&
	       myna_qp_state(qp) == MLX5_QP_STATE_RTS &&
	       !atomic_read(&qp->eng->faults.requests) && myna_may_use_gid(qp, qp->path.gid_index);
}

static bool execute(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_conn *conn,
		    struct myna_pkt *pkt)
{
	struct myna_verdict verdict;
	struct myna_response rsp;

	if (wqe->kind == MYNA_PKT_ATOMIC) {
		struct myna_buf result = myna_wqe_buf(qp, wqe, 0);

		if (myna_check_pages(&result, wqe->len))
			return false;
	}

	myna_wqe_request(qp, wqe, wqe->psn, 1, pkt);
	verdict = myna_execute(conn, pkt, &rsp);
	if (verdict.nak || verdict.source_fault)
		return false;

	trace_myna_rx(pkt);
	conn->epsn++;
	conn->msn++;
	if (wqe->kind == MYNA_PKT_ATOMIC) {
		*myna_swqe_result(&qp->sq, wqe) = rsp.va;
		wqe->unplaced = true;
	}
	return true;
}

/* Returns how many requests were carried out, and adds their payloads to @bytes. */
static u32 run(struct myna_qp *qp, struct myna_qp *peer, int budget, u32 *bytes)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe(sq, sq->cur);
	struct myna_pkt pkt;	/* one for all, as a hardened kernel clears each new one */
	u32 done = 0;

	while (execute(qp, wqe, &peer->rq.conn, &pkt)) {
		sq->una++;
		sq->nxt = sq->una;
		sq->max = sq->una;
		wqe->started = true;
		done++;
		if (wqe->unplaced) {
			myna_retire(qp);
			if (myna_sq_paging(sq))
				return done;
		} else {
			*bytes += wqe->len;
			myna_complete_head(qp, 0, 0);
		}

		if (done == budget || !myna_qp_sends(qp) || !myna_qp_receives(peer) ||
		    (sq->cur == sq->tail && !myna_wqe_fetch(qp)))
			return done;
		wqe = myna_swqe(sq, sq->cur);
		if (!myna_express_takes(qp, wqe) || atomic_read(&qp->eng->faults.requests))
			return done;
	}

	/* Neither role was waiting for a page. local.c misses it again, and then reports it. */
	sq->fault.miss.state = MYNA_MISS_NONE;
	peer->rq.fault.miss.state = MYNA_MISS_NONE;
	return done;
}

/* Start with the WQE at sq.cur, which myna_express_takes(). Returns false if none was done. */
bool myna_express_run(struct myna_qp *qp, struct myna_turn *turn)
{
	struct myna_rx *rx = &turn->local.rx;
	struct myna_sq *sq = &qp->sq;
	u32 done = 0, bytes = 0;
	struct myna_qp *peer;

	if (!requester_ready(qp))
		return false;
	if (!turn->routed)
		myna_turn_route(qp, myna_swqe(sq, sq->cur), turn);
	peer = turn->direct ? myna_rx_find_qp(rx, qp->remote_qpn) : NULL;
	if (!peer)
		return false;

	spin_lock(&peer->rq.lock);
	if (peer->remote_qpn == myna_qp_number(qp) && myna_responder_ready(peer, rx, sq->una) &&
	    peer->rq.fault.miss.state == MYNA_MISS_NONE)
		done = run(qp, peer, turn->budget, &bytes);
	spin_unlock(&peer->rq.lock);
	if (!done)
		return false;

	turn->budget -= done;
	myna_on_progress(qp, done);
	myna_local_count(&turn->local, false, done, done, bytes);
	return true;
}
