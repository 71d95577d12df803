// SPDX-License-Identifier: GPL-2.0
/* The requester: starts WQEs in order, and sends what the window allows. */
#include "local.h"
#include "requester.h"

#define ACK_INTERVAL	16			/* packets, in a long message */
#define LINK_PAUSE	(200 * NSEC_PER_USEC)
#define BYTES_PER_UNIT	4096			/* of the budget, in a direct copy */

/* One run of the requester */
struct turn {
	int budget;
	struct myna_path path;
	bool routed;
	bool direct;		/* @path leads to this host */
	struct myna_local local;
};

void myna_requester_start(struct myna_qp *qp, u32 psn)
{
	struct myna_sq *sq = &qp->sq;

	sq->una = psn;
	sq->nxt = psn;
	sq->max = psn;
	sq->next_psn = psn;
	sq->repair = psn;
	sq->repair_end = psn;
	sq->reported = psn;
	myna_cwnd_init(sq);
	if (qp->transport == MYNA_DC)
		sq->dci.hdr.nonce = get_random_u32();
}

static bool repairing(const struct myna_sq *sq)
{
	return sq->repair_len && myna_before(sq->repair, sq->repair_end);
}

bool myna_requester_has_work(const struct myna_qp *qp)
{
	const struct myna_sq *sq = &qp->sq;

	return sq->size && (sq->cur != sq->tail || repairing(sq) ||
			    myna_qp_doorbell(qp, MLX5_SND_DBR) != sq->tail);
}

static void route(struct myna_qp *qp, const struct myna_swqe *wqe, struct turn *turn)
{
	if (qp->transport == MYNA_UD) {
		const struct mlx5_av *av = myna_swqe_av(&qp->sq, wqe);
		u16 sport = be16_to_cpu(av->udp_sport);

		myna_av_path(av, qp->obj.id, &turn->path);
		if (sport >= MYNA_MIN_SPORT)
			turn->path.sport = sport;
	} else if (!turn->routed) {
		turn->path = qp->path;
		turn->routed = true;
	} else {
		return;
	}

	if (myna_qp_reliable(qp))
		turn->path.tclass = (turn->path.tclass & ~MYNA_ECN_MASK) | MYNA_ECN_CAPABLE;
	turn->direct = qp->local_copy && myna_local_open(&turn->local, qp, &turn->path);
}

/* A responder on this host answers within this call, so the PSNs must already be advanced. */
static void emit(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_pkt *pkt, struct turn *turn)
{
	int cause;

	turn->budget--;
	if (turn->direct) {
		turn->budget -= (pkt->flags & MYNA_PKT_READ ? pkt->dma_len : pkt->len) /
				BYTES_PER_UNIT;
		cause = myna_local_deliver(&turn->local, pkt);
		/* A dropped request's lkeys were never used. Check them, as the wire would. */
		if (!cause && pkt->len && !myna_before(pkt->psn, qp->sq.una) && myna_qp_sends(qp))
			cause = myna_check(&pkt->data, pkt->len);
	} else {
		cause = myna_transmit(qp->eng, qp->counters, &turn->path, pkt);
	}
	if (cause) {
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, cause);
		myna_retire(qp);
	}
}

static void count_resend(struct myna_qp *qp)
{
	qp->sq.retransmits++;
	myna_count(qp->counters, RETRANSMITS, 1);
}

/* Retransmit one packet out of order. Returns false unless it belongs to a SEND or WRITE. */
static bool resend(struct myna_qp *qp, u32 psn, bool ack_req, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe;
	struct myna_pkt pkt;
	u16 at = sq->head;

	while (wqe = myna_swqe(sq, at), !myna_before(psn, myna_swqe_end(wqe)))
		at += wqe->nbb;
	if (myna_swqe_fetches(wqe) || wqe->syndrome)
		return false;

	route(qp, wqe, turn);
	myna_wqe_request(qp, wqe, psn, 1, &pkt);
	pkt.ack_req = ack_req;
	count_resend(qp);
	emit(qp, wqe, &pkt, turn);
	return true;
}

/* Retransmit the next packet of the first hole, before any new packet. */
static void repair(struct myna_qp *qp, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	u32 psn = sq->repair++;

	if (!resend(qp, psn, sq->repair == sq->repair_end, turn))
		myna_go_back(qp);
}

/* Retransmit a reported hole at once. If the budget runs out, a NAK will ask for the rest. */
static void fill_hole(struct myna_qp *qp, u32 psn, u32 end)
{
	struct turn turn = { .budget = MYNA_QUANTUM };
	struct myna_sq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
	while (turn.budget > 0 && psn != end && myna_qp_sends(qp) &&
	       psn - sq->una < sq->nxt - sq->una && resend(qp, psn, false, &turn))
		psn++;
}

static bool window_open(const struct myna_sq *sq)
{
	return sq->nxt - sq->una < (sq->paused ? 1 : sq->cwnd.size);
}

static void send_next(struct myna_qp *qp, struct myna_swqe *wqe, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	bool again = sq->nxt != sq->max;
	struct myna_pkt pkt;
	u32 psn = sq->nxt;

	route(qp, wqe, turn);
	sq->nxt += myna_wqe_request(qp, wqe, psn, turn->direct ? MYNA_BURST : 1, &pkt);
	if (!myna_qp_reliable(qp)) {
		sq->max = sq->nxt;
		emit(qp, wqe, &pkt, turn);
		sq->una = sq->nxt;
		myna_retire(qp);
		return;
	}

	if (sq->una == sq->max)
		myna_timers_restart(qp);
	if (myna_before(sq->max, sq->nxt))
		sq->max = sq->nxt;
	if (myna_swqe_fetches(wqe))
		sq->reads[(sq->first_read + sq->nreads++) % MYNA_MAX_RD_ATOMIC] = sq->nxt;

	pkt.ack_req = pkt.flags & MYNA_PKT_LAST || turn->direct || !window_open(sq) ||
		      !(sq->nxt % ACK_INTERVAL);
	if (again)
		count_resend(qp);
	else if (pkt.ack_req && !turn->direct)
		myna_cwnd_sent(sq, psn);
	emit(qp, wqe, &pkt, turn);
}

static bool fail_on_demand(struct myna_qp *qp, struct myna_swqe *wqe)
{
	struct myna_faults *faults = &qp->eng->faults;
	u32 qpn = READ_ONCE(faults->qpn);

	if ((qpn && qpn != myna_qp_number(qp)) || atomic_dec_if_positive(&faults->requests))
		return false;

	myna_swqe_fail(wqe, READ_ONCE(faults->syndrome), MYNA_CAUSE_INJECTED);
	return true;
}

/* Whether the WQE must wait for earlier WQEs to complete */
static bool held_back(struct myna_qp *qp, const struct myna_swqe *wqe)
{
	const struct myna_umr_wqe *raw = myna_swqe_at(&qp->sq, wqe, 0);
	const struct myna_sq *sq = &qp->sq;

	if ((raw->ctrl.fm_ce_se & MYNA_WQE_FENCE) >= MLX5_FENCE_MODE_FENCE && sq->nreads)
		return true;
	/* LOCAL_INV waits for earlier WQEs, which may be retransmitted from this key. */
	return wqe->opcode == MLX5_OPCODE_UMR && raw->mkey.status & MLX5_MKEY_STATUS_FREE &&
	       sq->head != sq->cur;
}

static bool av_valid(struct myna_qp *qp, const struct mlx5_av *av)
{
	u8 index = FIELD_GET(MYNA_AV_GID_INDEX, be32_to_cpu(av->grh_gid_fl));

	return av->dqp_dct & cpu_to_be32(MLX5_EXTENDED_UD_AV) &&
	       READ_ONCE(qp->eng->gids[index].valid);
}

/* Whether a bad lkey would otherwise show only after the responder has acted on the WQE */
static bool needs_check(const struct myna_qp *qp, const struct myna_swqe *wqe)
{
	bool takes_receive = wqe->kind == MYNA_PKT_SEND ||
			     wqe->opcode == MLX5_OPCODE_RDMA_WRITE_IMM;

	return wqe->npsn > 1 || wqe->nsge + !!wqe->inline_len > 1 || myna_swqe_fetches(wqe) ||
	       (qp->local_copy && wqe->nsge && takes_receive);
}

/* Once for each WQE: carry out a UMR, or check the lkeys before the first packet leaves. */
static void prepare(struct myna_qp *qp, struct myna_swqe *wqe)
{
	struct myna_buf buf;
	int cause;

	if (unlikely(atomic_read(&qp->eng->faults.requests)) && fail_on_demand(qp, wqe))
		return;

	if (wqe->opcode == MLX5_OPCODE_UMR) {
		cause = myna_umr(&qp->owner, myna_swqe_at(&qp->sq, wqe, 0),
				 wqe->nbb * MLX5_SEND_WQE_BB);
		if (cause)
			myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_MW_BIND_ERR, cause);
	} else if (needs_check(qp, wqe)) {
		buf = myna_wqe_buf(qp, wqe, 0);
		cause = myna_check(&buf, wqe->len);
		if (cause)
			myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, cause);
	}
}

static bool start(struct myna_qp *qp, struct myna_swqe *wqe, struct turn *turn)
{
	const struct mlx5_av *av = myna_swqe_av(&qp->sq, wqe);

	if (myna_qp_state(qp) != MLX5_QP_STATE_RTS || (!wqe->syndrome && held_back(qp, wqe)))
		return false;

	if (wqe->npsn && (qp->transport == MYNA_UD || qp->transport == MYNA_DC)) {
		if (!av_valid(qp, av))
			myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
				       MYNA_CAUSE_BAD_ADDRESS_VECTOR);
		else if (qp->transport == MYNA_DC && !myna_dci_connect(qp, av, &turn->routed))
			return false;
	}

	if (!wqe->syndrome)
		prepare(qp, wqe);
	wqe->started = true;
	if (wqe->syndrome || !wqe->npsn) {
		turn->budget--;
		myna_retire(qp);
	}
	return true;
}

/* Returns false when nothing more can be done for now. */
static bool step(struct myna_qp *qp, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe;

	if (repairing(sq)) {
		repair(qp, turn);
		return true;
	}
	if (sq->cur == sq->tail && !myna_wqe_fetch(qp))
		return false;

	wqe = myna_swqe(sq, sq->cur);
	if (!wqe->started)
		return start(qp, wqe, turn);
	if (wqe->syndrome)
		return false;
	if (!myna_before(sq->nxt, myna_swqe_end(wqe))) {
		sq->cur += wqe->nbb;
		return true;
	}
	if (!window_open(sq) ||
	    (myna_swqe_fetches(wqe) &&
	     sq->nreads >= clamp_t(u8, qp->max_rd_atomic, 1, MYNA_MAX_RD_ATOMIC)))
		return false;

	send_next(qp, wqe, turn);
	return true;
}

/* One turn. The caller flushes its packets. Returns true if more is ready. */
bool myna_requester_run(struct myna_qp *qp)
{
	struct turn turn = { .budget = MYNA_QUANTUM };
	struct myna_sq *sq = &qp->sq;
	u32 sent = sq->max;

	lockdep_assert_held(&sq->lock);
	sq->now = myna_now();
	myna_timers_expire(qp);
	while (turn.budget > 0 && myna_qp_sends(qp) && !sq->wait && step(qp, &turn))
		;

	if (sq->max != sent && myna_requester_has_work(qp))
		myna_dbr_backlog(&qp->watch);
	myna_timers_arm(qp);
	return turn.budget <= 0;
}

/* The interface's queue had no room for all of the last turn. */
void myna_requester_slow_down(struct myna_qp *qp)
{
	lockdep_assert_held(&qp->sq.lock);
	if (myna_qp_reliable(qp)) {
		myna_cwnd_congested(&qp->sq);
	} else {
		myna_pause(qp, MYNA_WAIT_LINK, LINK_PAUSE);
		myna_timers_arm(qp);
	}
}

/* Take a packet that the QP's peer has sent to the requester. */
void myna_requester_answer(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;

	sq->now = max(sq->now, rx->now);
	if (pkt->op == MYNA_OP_CNP) {
		myna_count(qp->counters, RX_CNPS, 1);
		myna_cwnd_congested(sq);
	} else if (pkt->op == MYNA_OP_HOLE) {
		u32 psn = sq->una + myna_psn_diff(pkt->psn, sq->una);

		myna_count(qp->counters, RX_HOLES, 1);
		if (myna_on_hole(qp, psn, pkt->missing))
			fill_hole(qp, psn, psn + pkt->missing);
	} else if (pkt->op == MYNA_OP_DC_CONTROL) {
		myna_dci_notice(qp, pkt);
	} else {
		/* A marked READ response says what a CNP would. */
		if ((rx->from.tclass & MYNA_ECN_MASK) == MYNA_ECN_CONGESTED) {
			myna_count(qp->counters, ECN_MARKS, 1);
			myna_cwnd_congested(sq);
		}
		myna_complete(qp, pkt);
	}

	if (myna_qp_sends(qp) && !sq->wait && myna_requester_has_work(qp))
		myna_task_wake(&qp->task);
	else
		myna_timers_arm(qp);
}
