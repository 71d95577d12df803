// SPDX-License-Identifier: GPL-2.0
/*
 * A run of short WRITEs, READs and atomics on one host, between two RC QPs or in a DC session.
 *
 * With nothing in flight and both locks held, no request can be lost, repeated or overtaken.
 * So these need no sequencing, no ACK and no timer: execute.c makes the responder's checks,
 * and the WQE is complete. A request that fails is left as it was for local.c, which tries it
 * again and reports the failure.
 */
#include "responder.h"
#include "turn.h"

/* What a run has carried out */
struct run_total {
	u32 requests;
	u32 reads;		/* of those */
	u32 bytes_written;
	u32 bytes_read;
};

static bool requester_ready(const struct myna_qp *qp)
{
	const struct myna_sq *sq = &qp->sq;

	return sq->head == sq->cur && sq->una == sq->max && !sq->repair_len &&
	       myna_qp_state(qp) == MLX5_QP_STATE_RTS && myna_may_use_gid(qp, qp->path.gid_index);
}

/* No fault is to be injected, and a DCI keeps to its session. */
static bool may_start(struct myna_qp *qp, struct myna_swqe *wqe)
{
	return !atomic_read(&qp->eng->faults.requests) &&
	       (qp->transport != MYNA_DC || myna_dci_stay(qp, wqe));
}

static bool execute(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_conn *conn,
		    const struct myna_pkt *pkt, struct run_total *total)
{
	struct myna_verdict verdict;
	struct myna_response rsp;

	if (myna_swqe_fetches(wqe)) {
		struct myna_buf result = myna_wqe_buf(qp, wqe, 0);

		if (wqe->kind == MYNA_PKT_READ) {
			if (!myna_read_into(conn, pkt, &result))
				return false;
			total->reads++;
			total->bytes_read += wqe->len;
			return true;
		}
		if (myna_check_pages(&result, wqe->len))
			return false;
	}

	verdict = myna_execute(conn, pkt, &rsp);
	if (verdict.nak || verdict.source_fault)
		return false;

	if (wqe->kind == MYNA_PKT_ATOMIC) {
		*myna_swqe_result(&qp->sq, wqe) = rsp.va;
		wqe->unplaced = true;
	} else {
		total->bytes_written += wqe->len;
	}
	return true;
}

/* @pkt describes the first request. It serves for all, as a hardened kernel clears each new one. */
static void run(struct myna_qp *qp, struct myna_conn *conn, struct myna_pkt *pkt, int budget,
		struct run_total *total)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe(sq, sq->cur);

	while (execute(qp, wqe, conn, pkt, total)) {
		trace_myna_rx(pkt);
		conn->epsn++;
		conn->msn++;
		sq->una++;
		sq->nxt = sq->una;
		sq->max = sq->una;
		wqe->started = true;
		if (wqe->unplaced)
			myna_retire(qp);
		else
			myna_complete_head(qp, 0, 0);

		if (++total->requests == budget || !myna_qp_sends(qp) ||
		    !myna_qp_receives(conn->qp) || (sq->cur == sq->tail && !myna_wqe_fetch(qp)))
			return;
		/* An atomic whose result could not be stored is still the current WQE. */
		wqe = myna_swqe(sq, sq->cur);
		if (wqe->started || !myna_express_takes(qp, wqe) || !may_start(qp, wqe))
			return;
		myna_wqe_request(qp, wqe, wqe->psn, 1, pkt);
	}

	/* Neither role was waiting for a page. local.c misses it again, and then reports it. */
	sq->fault.miss.state = MYNA_MISS_NONE;
	conn->qp->rq.fault.miss.state = MYNA_MISS_NONE;
}

/* Start with the WQE at sq.cur, which myna_express_takes(). Returns false if none was done. */
bool myna_express_run(struct myna_qp *qp, struct myna_turn *turn)
{
	struct myna_rx *rx = &turn->local.rx;
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe(sq, sq->cur);
	struct run_total total = {};
	struct myna_conn *conn;
	struct myna_qp *peer;
	struct myna_pkt pkt;
	u32 others;

	if (!requester_ready(qp) || !may_start(qp, wqe))
		return false;
	if (!turn->routed || turn->session != wqe->session)
		myna_turn_route(qp, wqe, turn);
	peer = turn->direct ? myna_rx_find_qp(rx, qp->remote_qpn) : NULL;
	if (!peer)
		return false;

	myna_wqe_request(qp, wqe, wqe->psn, 1, &pkt);
	spin_lock(&peer->rq.lock);
	conn = myna_responder_ready(peer, rx, &pkt);
	if (conn && peer->rq.fault.miss.state == MYNA_MISS_NONE)
		run(qp, conn, &pkt, turn->budget, &total);
	spin_unlock(&peer->rq.lock);
	if (!total.requests)
		return false;

	turn->budget -= total.requests;
	if (qp->transport == MYNA_DC)
		myna_dci_advance(qp, sq->una);
	myna_on_progress(qp, total.requests);
	others = total.requests - total.reads;
	if (others)
		myna_local_count(&turn->local, false, others, others, total.bytes_written);
	if (total.reads)
		myna_local_count(&turn->local, true, total.reads, total.reads, total.bytes_read);
	return true;
}
