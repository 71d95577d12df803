// SPDX-License-Identifier: GPL-2.0
/* A request's way out: by the wire, or to a responder on this host. */
#include "turn.h"

#define BYTES_PER_UNIT	4096			/* of the budget, in a direct copy */

void myna_turn_route(struct myna_qp *qp, const struct myna_swqe *wqe, struct myna_turn *turn)
{
	struct myna_dci_session *session = NULL;

	if (qp->transport == MYNA_UD) {
		const struct mlx5_av *av = myna_swqe_av(&qp->sq, wqe);
		u16 sport = be16_to_cpu(av->udp_sport);

		myna_av_path(av, qp->obj.id, &turn->path);
		if (sport >= MYNA_MIN_SPORT)
			turn->path.sport = sport;
	} else if (!turn->routed || turn->session != wqe->session) {
		if (qp->transport == MYNA_DC)
			session = myna_dci_at(&qp->sq.dci, wqe->session);
		turn->path = session ? session->path : qp->path;
		turn->session = wqe->session;
		turn->routed = true;
	} else {
		return;
	}

	if (myna_qp_reliable(qp))
		turn->path.tclass = (turn->path.tclass & ~MYNA_ECN_MASK) | MYNA_ECN_CAPABLE;
	/* A direct answer is taken to be the leader's. */
	turn->direct = qp->local_copy && (!session || session == myna_dci_leader(&qp->sq.dci)) &&
		       myna_local_open(&turn->local, qp, &turn->path);
	if (session)
		session->direct = turn->direct;
}

/*
 * A responder on this host answers within this call, so the PSNs must already be advanced.
 * Returns false if nothing was sent, because the payload lacks a page.
 */
bool myna_turn_emit(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_pkt *pkt,
		    struct myna_turn *turn)
{
	int cause;

	turn->budget--;
	if (turn->direct) {
		turn->budget -= (pkt->flags & MYNA_PKT_READ ? pkt->dma_len : pkt->len) /
				BYTES_PER_UNIT;
		cause = myna_local_deliver(&turn->local, pkt);
		if (unlikely(turn->local.rx.page_wait) && myna_qp_sends(qp))
			myna_pause(qp, MYNA_WAIT_PAGE, turn->local.rx.page_wait);
		/* A dropped request's lkeys were never used. Check them, as the wire would. */
		if (!cause && pkt->len && !myna_before(pkt->psn, qp->sq.una) && myna_qp_sends(qp))
			cause = myna_check(&pkt->data, pkt->len);
	} else {
		cause = myna_transmit(qp->eng, qp->counters, &turn->path, pkt);
	}
	if (unlikely(cause == MYNA_PAGE_WAIT)) {
		myna_fault_report(qp, &qp->sq.fault);
		return false;
	}
	if (cause) {
		myna_swqe_fail(wqe, cause == MYNA_CAUSE_LINK_MTU ?
			       MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR :
			       MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, cause);
		myna_retire(qp);
	}
	return true;
}
