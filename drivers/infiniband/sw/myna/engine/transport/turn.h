/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that send a requester's packets share. Callers hold sq.lock. */
#ifndef MYNA_TURN_H
#define MYNA_TURN_H

#include "local.h"
#include "requester.h"

/* One run of the requester */
struct myna_turn {
	int budget;
	int credit;		/* for myna_link_open() */
	struct myna_path path;
	bool routed;
	bool stalled;		/* the interface's queue has no room */
	bool last;		/* the QP is being destroyed, and cannot wait for the interface */
	u8 session;		/* of a DCI, that @path is for */
	bool direct;		/* @path leads to this host */
	bool timed;		/* the timers have been restarted, from this turn's time */
	struct myna_local local;
};

/* turn.c */
void myna_turn_route(struct myna_qp *qp, const struct myna_swqe *wqe, struct myna_turn *turn);
bool myna_turn_emit(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_pkt *pkt,
		    struct myna_turn *turn);

/* Whether the interface takes a packet of the WQE. If not, the QP will wait for its turn. */
static inline bool myna_turn_may_emit(struct myna_qp *qp, const struct myna_swqe *wqe,
				      struct myna_turn *turn)
{
	if (!turn->routed || turn->session != wqe->session)
		myna_turn_route(qp, wqe, turn);
	turn->stalled = !turn->direct && !turn->last && !myna_link_open(qp, &turn->credit);
	return !turn->stalled;
}

/* express.c */
bool myna_express_run(struct myna_qp *qp, struct myna_turn *turn);

/* Whether the WQE is one packet on RC or DC, which takes no receive and has one answer */
static inline bool myna_express_takes(const struct myna_qp *qp, const struct myna_swqe *wqe)
{
	if (!qp->local_copy || (qp->transport != MYNA_RC && qp->transport != MYNA_DC) ||
	    wqe->npsn != 1)
		return false;
	if (wqe->opcode == MLX5_OPCODE_RDMA_WRITE || wqe->kind == MYNA_PKT_READ)
		return wqe->nsge + !!wqe->inline_len <= 1;
	return wqe->kind == MYNA_PKT_ATOMIC && !myna_swqe_is_narrow(wqe);
}

/* resend.c */
void myna_count_resend(struct myna_qp *qp);
u32 myna_rest_of_request(const struct myna_sq *sq, u32 psn);
bool myna_repair(struct myna_qp *qp, struct myna_turn *turn);
void myna_chase(struct myna_qp *qp, struct myna_turn *turn);
void myna_tend_gaps(struct myna_qp *qp, const struct myna_pkt *pkt);
void myna_take_hole_report(struct myna_qp *qp, const struct myna_pkt *pkt);

#endif
