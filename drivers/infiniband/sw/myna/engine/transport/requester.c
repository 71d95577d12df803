// SPDX-License-Identifier: GPL-2.0
/* The requester: starts WQEs in order, and sends what the window allows. */
#include "turn.h"

#define ACK_INTERVAL	16			/* packets, in a long message */
#define MIN_PIECE	8			/* packets of a READ that are asked for at once */
#define LOOK_AHEAD	(256U << 10)		/* bytes whose pages are checked for one request */
#define SHORT_TURN	8			/* packets */
#define LINK_PAUSE	(200 * NSEC_PER_USEC)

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
	sq->resent_psn = psn - 1;
	sq->gaps.seen = psn;
	myna_cwnd_init(sq, qp->log_mtu);
	if (qp->transport == MYNA_DC)
		sq->dci.nonce = get_random_u32();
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

/* Responses that follow a gap have left the network, and make room for more. */
static bool window_open(const struct myna_sq *sq)
{
	return sq->nxt - sq->gaps.seen < (sq->paused ? 1 : sq->cwnd.size) &&
	       sq->nxt - sq->una < sq->cwnd.limit;
}

static u32 read_depth(const struct myna_qp *qp)
{
	return clamp_t(u8, qp->max_rd_atomic, 1, MYNA_MAX_RD_ATOMIC);
}

static bool may_send(const struct myna_qp *qp, const struct myna_swqe *wqe)
{
	const struct myna_sq *sq = &qp->sq;

	return window_open(sq) &&
	       (!myna_swqe_fetches(wqe) || sq->nxt != sq->max || sq->nreads < read_depth(qp));
}

/*
 * The most PSNs for the next request. A READ is asked for in pieces, so that the window
 * governs it too. They are small against the window, but the QP's depth of them fills it.
 */
static u32 next_size(const struct myna_qp *qp, const struct myna_swqe *wqe, bool direct)
{
	const struct myna_sq *sq = &qp->sq;
	u32 window = sq->cwnd.size;

	if (myna_swqe_fetches(wqe) && sq->nxt != sq->max)
		return myna_rest_of_request(sq, sq->nxt);
	if (direct)
		return MYNA_BURST;
	if (wqe->kind != MYNA_PKT_READ)
		return 1;
	return max(clamp_t(u32, window / 4, MIN_PIECE, MYNA_BURST), window / read_depth(qp));
}

/* Ask the responder to keep copies of its responses, before @pkt asks for one. */
static void invite(struct myna_qp *qp, struct myna_pkt *pkt, struct myna_turn *turn)
{
	struct myna_pkt notice;

	qp->sq.gaps.invite = false;
	if (qp->transport == MYNA_DC) {
		pkt->tag = MYNA_TAG_KEEP;
	} else if (!turn->direct) {
		myna_pkt_init(&notice, MYNA_RC, MYNA_OP_KEEP, qp->remote_qpn, qp->sq.una - 1);
		myna_transmit(qp->eng, qp->counters, &turn->path, &notice);
	}
}

/* Whether the pages for @npsn PSNs are present. If not, the WQE waits or has failed. */
static bool pages_ready(struct myna_qp *qp, struct myna_swqe *wqe, u32 psn, u32 npsn)
{
	u32 offset = (psn - wqe->psn) << qp->log_mtu;
	struct myna_buf buf = myna_wqe_buf(qp, wqe, offset);
	int cause;

	cause = myna_check_pages(&buf, min3(wqe->len - offset, npsn << qp->log_mtu, LOOK_AHEAD));
	if (cause == MYNA_PAGE_WAIT)
		myna_fault_report(qp, &qp->sq.fault);
	else if (cause)
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, cause);
	return !cause;
}

static bool takes_receive(const struct myna_swqe *wqe)
{
	return wqe->kind == MYNA_PKT_SEND || wqe->opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
}

static bool may_lack_pages(const struct myna_qp *qp)
{
	return unlikely(READ_ONCE(qp->eng->on_demand_keys));
}

/* Whether the packet before sq.nxt asks for an ACK, even if it ends no message */
static bool wants_ack(const struct myna_sq *sq)
{
	/* The very first packet measures the round trip without the QP's own queue. */
	return !window_open(sq) || !(sq->nxt % ACK_INTERVAL) ||
	       !(sq->cwnd.min_rtt || sq->cwnd.sample_at);
}

/*
 * Whether the WQE's ACK can be that of the next, as for the data before a storage target's
 * answer. Nobody waits for this WQE's completion, and the next must be ready to go out.
 * Should that fail all the same, a probe fetches the ACK, so the QP must allow retries.
 */
static bool shares_ack(struct myna_qp *qp, const struct myna_swqe *wqe)
{
	const struct mlx5_wqe_ctrl_seg *ctrl = myna_swqe_at(&qp->sq, wqe, 0);
	u16 following = qp->sq.cur + wqe->nbb;
	const struct myna_swqe *next;
	struct myna_buf buf;

	if (ctrl->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE || myna_swqe_fetches(wqe) ||
	    qp->transport == MYNA_DC || myna_qp_state(qp) != MLX5_QP_STATE_RTS ||
	    !qp->retry_count || may_lack_pages(qp) || atomic_read(&qp->eng->faults.requests) ||
	    (following == qp->sq.tail && !myna_wqe_fetch(qp)))
		return false;

	next = myna_swqe(&qp->sq, following);
	buf = myna_wqe_buf(qp, next, 0);
	return next->npsn && !next->syndrome && !myna_check(&buf, next->len);
}

/* The packet with @psn has not left after all. @max is as it was before. */
static void take_back(struct myna_sq *sq, u32 psn, u32 max)
{
	sq->nxt = myna_earlier(sq->nxt, psn);
	sq->max = max;
	sq->cwnd.sample_at = 0;
}

/*
 * @pkt has just gone to the wire for the first time. The middle packets that follow differ from
 * it only in their PSN and their place in the payload, so they need not be described anew.
 */
static void send_middles(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_pkt *pkt,
			 struct myna_turn *turn)
{
	u32 last = myna_swqe_end(wqe) - 1;
	struct myna_sq *sq = &qp->sq;

	pkt->op = wqe->kind == MYNA_PKT_SEND ? IB_OPCODE_SEND_MIDDLE : IB_OPCODE_RDMA_WRITE_MIDDLE;
	pkt->flags = myna_op_flags[pkt->op];
	while (sq->nxt != last && !wqe->syndrome && turn->budget > 0 && window_open(sq) &&
	       myna_qp_sends(qp) && myna_turn_may_emit(qp, wqe, turn)) {
		pkt->psn = sq->nxt++;
		sq->max = sq->nxt;
		pkt->data.offset += pkt->len;
		pkt->ack_req = wants_ack(sq);
		if (pkt->ack_req)
			myna_cwnd_sent(sq, pkt->psn, MYNA_SAMPLE_BUSY);
		if (!myna_turn_emit(qp, wqe, pkt, turn)) {
			take_back(sq, pkt->psn, pkt->psn);
			return;
		}
	}
}

/* The WQE has been routed. */
static void send_next(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	bool again = sq->nxt != sq->max, idle = sq->una == sq->max;
	u32 psn = sq->nxt, max = sq->max, size = next_size(qp, wqe, turn->direct);
	struct myna_pkt pkt;

	/* A response must not be lost, nor a receive be taken for a payload that is not there. */
	if (may_lack_pages(qp) &&
	    (myna_swqe_fetches(wqe) || (turn->direct && takes_receive(wqe))) &&
	    !pages_ready(qp, wqe, psn, size)) {
		myna_retire(qp);
		return;
	}

	sq->nxt += myna_wqe_request(qp, wqe, psn, size, &pkt);
	if (!myna_qp_reliable(qp)) {
		sq->max = sq->nxt;
		if (!myna_turn_emit(qp, wqe, &pkt, turn))
			take_back(sq, psn, max);
		sq->una = sq->nxt;
		sq->gaps.seen = sq->nxt;
		myna_retire(qp);
		return;
	}

	/* On one host each request is answered at once, so all of a turn find the QP idle. */
	if (idle && !turn->timed) {
		myna_timers_restart(qp);
		turn->timed = true;
	}
	if (myna_before(sq->max, sq->nxt))
		sq->max = sq->nxt;
	if (myna_swqe_fetches(wqe) && !again)
		sq->reads[(sq->first_read + sq->nreads++) % MYNA_MAX_RD_ATOMIC] = sq->nxt;
	if (myna_swqe_fetches(wqe) && again)
		pkt.tag = sq->gaps.generation;
	if (myna_swqe_fetches(wqe) && sq->gaps.invite)
		invite(qp, &pkt, turn);
	/* Responses are this turn's work too, and on one host they follow it at once. */
	if (myna_swqe_fetches(wqe) && !turn->direct)
		turn->budget -= sq->nxt - psn - 1;

	pkt.ack_req = turn->direct || wants_ack(sq) ||
		      (pkt.flags & MYNA_PKT_LAST &&
		       (again || turn->budget <= 1 || !shares_ack(qp, wqe)));
	if (again)
		myna_count_resend(qp);
	else if (pkt.ack_req && !turn->direct)
		myna_cwnd_sent(sq, psn, idle ? MYNA_SAMPLE_IDLE : MYNA_SAMPLE_BUSY);
	if (!myna_turn_emit(qp, wqe, &pkt, turn))
		take_back(sq, psn, max);
	else if (!(pkt.flags & MYNA_PKT_LAST) && !again && !turn->direct && !pkt.data.flat)
		send_middles(qp, wqe, &pkt, turn);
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

static bool fenced(const struct myna_sq *sq, const struct myna_swqe *wqe)
{
	const struct mlx5_wqe_ctrl_seg *ctrl = myna_swqe_at(sq, wqe, 0);

	return (ctrl->fm_ce_se & MYNA_WQE_FENCE) >= MLX5_FENCE_MODE_FENCE;
}

/* Whether the WQE must wait for earlier WQEs to complete */
static bool held_back(struct myna_qp *qp, const struct myna_swqe *wqe)
{
	const struct myna_umr_wqe *raw = myna_swqe_at(&qp->sq, wqe, 0);
	const struct myna_sq *sq = &qp->sq;

	if (fenced(sq, wqe) && sq->nreads)
		return true;
	/* LOCAL_INV waits for earlier WQEs, which may be retransmitted from this key. */
	return wqe->opcode == MLX5_OPCODE_UMR && raw->mkey.status & MLX5_MKEY_STATUS_FREE &&
	       sq->head != sq->cur;
}

/* Only the WQEs of UD and DC have an @av. */
static bool address_valid(struct myna_qp *qp, const struct mlx5_av *av)
{
	u8 index;

	if (qp->transport != MYNA_UD && qp->transport != MYNA_DC)
		return myna_may_use_gid(qp, qp->path.gid_index);

	index = FIELD_GET(MYNA_AV_GID_INDEX, be32_to_cpu(av->grh_gid_fl));
	return av->dqp_dct & cpu_to_be32(MLX5_EXTENDED_UD_AV) &&
	       READ_ONCE(qp->eng->gids[index].valid) && myna_may_use_gid(qp, index);
}

/* Whether a bad lkey would otherwise show only after the responder has acted on the WQE */
static bool needs_check(const struct myna_qp *qp, const struct myna_swqe *wqe)
{
	return wqe->npsn > 1 || wqe->nsge + !!wqe->inline_len > 1 || myna_swqe_fetches(wqe) ||
	       (qp->local_copy && wqe->nsge && takes_receive(wqe));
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

/* Whether a DCI's WQE can start before those for other targets have completed; see dci.c. */
static bool may_follow(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_turn *turn)
{
	if (wqe->npsn > MIN_PIECE || fenced(&qp->sq, wqe) || !qp->retry_count || !may_send(qp, wqe))
		return false;

	if (qp->local_copy) {
		turn->routed = false;
		myna_av_path(myna_swqe_av(&qp->sq, wqe), qp->obj.id, &turn->path);
		if (myna_local_open(&turn->local, qp, &turn->path))
			return false;
	}
	turn->stalled = !myna_link_open(qp, &turn->credit);
	return !turn->stalled &&
	       (!may_lack_pages(qp) || pages_ready(qp, wqe, wqe->psn, wqe->npsn)) &&
	       myna_dci_follow(qp, wqe);
}

static bool start(struct myna_qp *qp, struct myna_swqe *wqe, struct myna_turn *turn)
{
	const struct mlx5_av *av = myna_swqe_av(&qp->sq, wqe);
	bool follows = false;

	if (myna_qp_state(qp) != MLX5_QP_STATE_RTS || (!wqe->syndrome && held_back(qp, wqe)))
		return false;

	if (myna_stream_failed(&qp->sq, wqe)) {
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, wqe->cause);
	} else if (wqe->opcode == MYNA_OPCODE_MMO && !wqe->syndrome) {
		if (!myna_memcpy_run(qp, wqe, &turn->budget))
			return true;
	} else if (wqe->npsn && !address_valid(qp, av)) {
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
			       MYNA_CAUSE_BAD_ADDRESS_VECTOR);
	} else if (wqe->npsn && qp->transport == MYNA_DC) {
		follows = !myna_dci_lead(qp, wqe, &turn->routed);
		if (follows && !may_follow(qp, wqe, turn) && !wqe->syndrome)
			return false;
	}

	if (!wqe->syndrome)
		prepare(qp, wqe);
	wqe->started = true;
	qp->sq.copied = 0;
	if (wqe->syndrome || !wqe->npsn) {
		turn->budget--;
		myna_retire(qp);
	} else if (follows) {
		myna_turn_route(qp, wqe, turn);
		while (!wqe->syndrome && !myna_sq_paging(&qp->sq) &&
		       qp->sq.nxt != myna_swqe_end(wqe))
			send_next(qp, wqe, turn);
	}
	return true;
}

static bool head_failed(const struct myna_sq *sq)
{
	const struct myna_swqe *wqe = myna_swqe(sq, sq->head);

	return sq->head != sq->tail && wqe->started && wqe->syndrome;
}

/* Returns false when nothing more can be done for now. */
static bool step(struct myna_qp *qp, struct myna_turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe;

	if (unlikely(sq->streams_may_fail) && head_failed(sq)) {
		myna_stream_fail(qp);
		turn->budget--;
		turn->routed = false;
		return true;
	}
	if (repairing(sq))
		return myna_repair(qp, turn);
	if (sq->cur == sq->tail && !myna_wqe_fetch(qp))
		return false;

	wqe = myna_swqe(sq, sq->cur);
	if (!wqe->started)
		return (myna_express_takes(qp, wqe) && myna_express_run(qp, turn)) ||
		       start(qp, wqe, turn);
	if (wqe->syndrome)
		return false;
	/* After going back, skip what a follower's target has acknowledged. */
	if (sq->nxt != sq->max && sq->dci.count > 1 && myna_before(sq->nxt, myna_swqe_end(wqe)))
		sq->nxt = myna_later(sq->nxt, myna_dci_at(&sq->dci, wqe->session)->una);
	if (!myna_before(sq->nxt, myna_swqe_end(wqe))) {
		sq->cur += wqe->nbb;
		return true;
	}
	if (!may_send(qp, wqe) || !myna_turn_may_emit(qp, wqe, turn))
		return false;

	send_next(qp, wqe, turn);
	return true;
}

/* One turn. The caller flushes its packets. Returns true if more is ready. */
bool myna_requester_run(struct myna_qp *qp, bool last_turn)
{
	struct myna_turn turn = { .budget = MYNA_QUANTUM, .last = last_turn };
	struct myna_sq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
	sq->now = myna_now();
	if (unlikely(sq->fault.resumed)) {
		sq->fault.resumed = false;
		myna_timers_restart(qp);
		myna_retire(qp);
	}
	myna_timers_expire(qp);
	if (myna_dci_chase_due(sq) && myna_qp_sends(qp))
		myna_chase(qp, &turn);
	while (turn.budget > 0 && myna_qp_sends(qp) && !sq->wait && !myna_sq_paging(sq) &&
	       step(qp, &turn))
		;

	/* The wait for the interface is no fault of the peer's, so it uses up no retry. */
	if (sq->stalled && !turn.stalled)
		myna_timers_restart(qp);
	sq->stalled = turn.stalled;

	WRITE_ONCE(qp->task.bulk, turn.budget < MYNA_QUANTUM - SHORT_TURN);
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

/* Take a packet that the QP's peer has sent to the requester. Only a DCI has a @session. */
void myna_requester_answer(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt,
			   struct myna_dci_session *session)
{
	struct myna_sq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
	sq->now = max(sq->now, rx->now);
	if (pkt->op == MYNA_OP_CNP) {
		myna_count(qp->counters, RX_CNPS, 1);
		myna_cwnd_congested(sq);
	} else if (pkt->op == MYNA_OP_HOLE) {
		myna_take_hole_report(qp, pkt);
	} else if (pkt->op == MYNA_OP_DC_CONTROL) {
		myna_dci_notice(qp, session, pkt);
	} else {
		/* A marked READ response says what a CNP would. */
		if ((rx->from.tclass & MYNA_ECN_MASK) == MYNA_ECN_CONGESTED) {
			myna_count(qp->counters, ECN_MARKS, 1);
			myna_cwnd_congested(sq);
		}
		if (session && session != myna_dci_leader(&sq->dci))
			myna_complete_follower(qp, session, pkt);
		else
			myna_complete(qp, pkt);
		if (myna_has_gaps(sq) && myna_qp_sends(qp))
			myna_tend_gaps(qp, pkt);
	}

	/* A QP that waits for the interface is called when its turn comes. */
	if (myna_qp_sends(qp) && !sq->wait && !sq->stalled && myna_requester_has_work(qp))
		myna_task_wake(&qp->task);
	else
		myna_timers_arm(qp);
}
