// SPDX-License-Identifier: GPL-2.0
/* The requester: starts WQEs in order, and sends what the window allows. */
#include "local.h"
#include "requester.h"

#define ACK_INTERVAL	16			/* packets, in a long message */
#define MIN_PIECE	8			/* packets of a READ that are asked for at once */
#define LINK_PAUSE	(200 * NSEC_PER_USEC)
#define BYTES_PER_UNIT	4096			/* of the budget, in a direct copy */

/* One run of the requester */
struct turn {
	int budget;
	struct myna_path path;
	bool routed;
	bool stalled;		/* the interface's queue has no room */
	bool last;		/* the QP is being destroyed, and cannot wait for the interface */
	u8 session;		/* of a DCI, that @path is for */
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

static void route(struct myna_qp *qp, const struct myna_swqe *wqe, struct turn *turn)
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

/* Whether the interface takes a packet of the WQE. If not, the QP will wait for its turn. */
static bool link_takes(struct myna_qp *qp, const struct myna_swqe *wqe, struct turn *turn)
{
	route(qp, wqe, turn);
	turn->stalled = !turn->direct && !turn->last && !myna_link_open(qp);
	return !turn->stalled;
}

/*
 * How many PSNs from @psn on are left of the request that asked for them. A responder
 * accepts a duplicate READ only within one request that it has seen.
 */
static u32 rest_of_request(const struct myna_sq *sq, u32 psn)
{
	unsigned int n = 0;

	while (n + 1 < sq->nreads && !myna_before(psn, myna_read_end(sq, n)))
		n++;
	return myna_read_end(sq, n) - psn;
}

/*
 * Retransmit one request out of order, and return its PSNs. Of a READ, ask for @limit at
 * most, which is safe only if the responder is known to have seen the request.
 */
static u32 resend(struct myna_qp *qp, u32 psn, u32 limit, bool ack_req, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe_of(sq, psn);
	bool fetches = myna_swqe_fetches(wqe);
	struct myna_pkt pkt;
	u32 npsn;

	route(qp, wqe, turn);
	npsn = myna_wqe_request(qp, wqe, psn, fetches ? min(limit, rest_of_request(sq, psn)) : 1,
				&pkt);
	if (wqe->syndrome)
		return npsn;

	if (fetches && sq->gaps.generation)
		pkt.tag = MYNA_TAG_REPAIR;
	pkt.ack_req = ack_req;
	count_resend(qp);
	emit(qp, wqe, &pkt, turn);
	return npsn;
}

/* Unless it keeps copies, a responder takes a duplicate READ or atomic for going back. */
static bool may_resend_alone(const struct myna_sq *sq, const struct myna_swqe *wqe)
{
	return !wqe->syndrome && (!myna_swqe_fetches(wqe) || sq->gaps.generation);
}

/* Whether @psn is in flight, and a packet for it may leave out of turn */
static bool may_hurry(struct myna_qp *qp, u32 psn, const struct turn *turn)
{
	return turn->budget > 0 && myna_qp_sends(qp) && psn - qp->sq.una < qp->sq.nxt - qp->sq.una &&
	       myna_link_has_reserve(qp->eng);
}

/* Ask for the READ and atomic responses from @psn to @end, which the responder has sent once. */
static void fill_gap(struct myna_qp *qp, u32 psn, u32 end, struct turn *turn)
{
	while (myna_before(psn, end) && may_hurry(qp, psn, turn)) {
		const struct myna_swqe *wqe = myna_swqe_of(&qp->sq, psn);

		if (myna_swqe_fetches(wqe))
			psn += resend(qp, psn, end - psn, false, turn);
		else
			psn = myna_swqe_end(wqe);
	}
}

static void fill_first_gap(struct myna_qp *qp, struct turn *turn)
{
	qp->sq.gaps.asked_at = qp->sq.now;
	fill_gap(qp, qp->sq.una, myna_gaps_first_end(&qp->sq), turn);
}

/*
 * To ask again for the oldest READ would mean going back. If the last request is a READ or
 * atomic too, the first probe repeats that instead: its response shows what else is missing.
 */
static bool probe_tail(struct myna_qp *qp, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	u32 psn = sq->gaps.seen;

	if (!sq->probing || sq->probes != 1 || sq->nxt != sq->max || sq->dci.count > 1 ||
	    psn == sq->max || myna_read_end(sq, sq->nreads - 1) != sq->max)
		return false;

	psn = myna_later(psn, myna_swqe_of(sq, sq->max - 1)->psn);
	if (sq->nreads > 1)
		psn = myna_later(psn, myna_read_end(sq, sq->nreads - 2));
	myna_cwnd_resent(sq, psn);
	resend(qp, psn, U32_MAX, false, turn);
	return true;
}

/* Retransmit the next packet of the first hole, before any new packet. */
static bool repair(struct myna_qp *qp, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe = myna_swqe_of(sq, sq->repair);
	u32 psn = sq->repair;
	bool last;

	if (!link_takes(qp, wqe, turn))
		return false;

	last = ++sq->repair == sq->repair_end;
	if (myna_has_gaps(sq)) {
		sq->repair = sq->repair_end;
		fill_first_gap(qp, turn);
		if (sq->probing && myna_qp_sends(qp) && myna_has_gaps(sq))
			probe_tail(qp, turn);
	} else if (myna_swqe_fetches(wqe) && probe_tail(qp, turn)) {
		return true;
	} else if (may_resend_alone(sq, wqe)) {
		if (myna_swqe_fetches(wqe))
			sq->repair = myna_earlier(psn + rest_of_request(sq, psn), sq->repair_end);
		myna_cwnd_resent(sq, psn);
		if (!sq->probing && !turn->direct)
			myna_cwnd_sent(sq, psn, MYNA_SAMPLE_REPAIR);
		resend(qp, psn, U32_MAX, last, turn);
	} else {
		myna_go_back(qp);
		myna_gaps_invite(sq);
	}
	return true;
}

/* Retransmit a reported hole at once. If the budget runs out, a NAK will ask for the rest. */
static void fill_hole(struct myna_qp *qp, u32 psn, u32 end, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;

	while (myna_before(psn, end) && may_hurry(qp, psn, turn) &&
	       may_resend_alone(sq, myna_swqe_of(sq, psn)))
		psn += resend(qp, psn, U32_MAX, false, turn);
}

/* Send each follower's oldest unanswered request again. */
static void chase(struct myna_qp *qp, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;

	for (u8 n = 1; n < sq->dci.count && myna_link_has_reserve(qp->eng); n++) {
		struct myna_dci_session *session = myna_dci_at(&sq->dci, sq->dci.leader + n);
		u32 psn = session->una, end = myna_dci_end(sq, session);
		const struct myna_swqe *wqe;

		if (session->failed || psn == end)
			continue;

		wqe = myna_swqe_of(sq, psn);
		end = myna_earlier(end, myna_swqe_end(wqe));
		while (psn != end)
			psn += resend(qp, psn, U32_MAX, psn + 1 == end, turn);
		session->failed = wqe->syndrome;
	}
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
		return rest_of_request(sq, sq->nxt);
	if (direct)
		return MYNA_BURST;
	if (wqe->kind != MYNA_PKT_READ)
		return 1;
	return max(clamp_t(u32, window / 4, MIN_PIECE, MYNA_BURST), window / read_depth(qp));
}

/* Ask the responder to keep copies of its responses, before @pkt asks for one. */
static void invite(struct myna_qp *qp, struct myna_pkt *pkt, struct turn *turn)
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

/* The WQE has been routed. */
static void send_next(struct myna_qp *qp, struct myna_swqe *wqe, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	bool again = sq->nxt != sq->max, idle = sq->una == sq->max;
	struct myna_pkt pkt;
	u32 psn = sq->nxt;

	sq->nxt += myna_wqe_request(qp, wqe, psn, next_size(qp, wqe, turn->direct), &pkt);
	if (!myna_qp_reliable(qp)) {
		sq->max = sq->nxt;
		emit(qp, wqe, &pkt, turn);
		sq->una = sq->nxt;
		sq->gaps.seen = sq->nxt;
		myna_retire(qp);
		return;
	}

	if (idle)
		myna_timers_restart(qp);
	if (myna_before(sq->max, sq->nxt))
		sq->max = sq->nxt;
	if (myna_swqe_fetches(wqe) && !again)
		sq->reads[(sq->first_read + sq->nreads++) % MYNA_MAX_RD_ATOMIC] = sq->nxt;
	if (myna_swqe_fetches(wqe) && again && sq->gaps.generation)
		pkt.tag = MYNA_TAG_REPAIR;
	if (myna_swqe_fetches(wqe) && sq->gaps.invite)
		invite(qp, &pkt, turn);

	/* The very first packet measures the round trip without the QP's own queue. */
	pkt.ack_req = pkt.flags & MYNA_PKT_LAST || turn->direct || !window_open(sq) ||
		      !(sq->nxt % ACK_INTERVAL) || !(sq->cwnd.min_rtt || sq->cwnd.sample_at);
	if (again)
		count_resend(qp);
	else if (pkt.ack_req && !turn->direct)
		myna_cwnd_sent(sq, psn, idle ? MYNA_SAMPLE_IDLE : MYNA_SAMPLE_BUSY);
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

static bool av_valid(struct myna_qp *qp, const struct mlx5_av *av)
{
	u8 index = FIELD_GET(MYNA_AV_GID_INDEX, be32_to_cpu(av->grh_gid_fl));

	return av->dqp_dct & cpu_to_be32(MLX5_EXTENDED_UD_AV) &&
	       READ_ONCE(qp->eng->gids[index].valid) && myna_may_use_gid(qp, index);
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

/* Whether a DCI's WQE can start before those for other targets have completed; see dci.c. */
static bool may_follow(struct myna_qp *qp, struct myna_swqe *wqe, struct turn *turn)
{
	if (wqe->npsn > MIN_PIECE || fenced(&qp->sq, wqe) || !qp->retry_count || !may_send(qp, wqe))
		return false;

	if (qp->local_copy) {
		turn->routed = false;
		myna_av_path(myna_swqe_av(&qp->sq, wqe), qp->obj.id, &turn->path);
		if (myna_local_open(&turn->local, qp, &turn->path))
			return false;
	}
	turn->stalled = !myna_link_open(qp);
	return !turn->stalled && myna_dci_follow(qp, wqe);
}

static bool start(struct myna_qp *qp, struct myna_swqe *wqe, struct turn *turn)
{
	bool addressed = qp->transport == MYNA_UD || qp->transport == MYNA_DC;
	const struct mlx5_av *av = myna_swqe_av(&qp->sq, wqe);
	bool follows = false;

	if (myna_qp_state(qp) != MLX5_QP_STATE_RTS || (!wqe->syndrome && held_back(qp, wqe)))
		return false;

	if (wqe->npsn && !(addressed ? av_valid(qp, av) : myna_may_use_gid(qp, qp->path.gid_index))) {
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
			       MYNA_CAUSE_BAD_ADDRESS_VECTOR);
	} else if (wqe->npsn && qp->transport == MYNA_DC) {
		follows = !myna_dci_lead(qp, wqe, &turn->routed);
		if (follows && !may_follow(qp, wqe, turn))
			return false;
	}

	if (!wqe->syndrome)
		prepare(qp, wqe);
	wqe->started = true;
	if (wqe->syndrome || !wqe->npsn) {
		turn->budget--;
		myna_retire(qp);
	} else if (follows) {
		route(qp, wqe, turn);
		while (!wqe->syndrome && qp->sq.nxt != myna_swqe_end(wqe))
			send_next(qp, wqe, turn);
	}
	return true;
}

/* Returns false when nothing more can be done for now. */
static bool step(struct myna_qp *qp, struct turn *turn)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_swqe *wqe;

	if (repairing(sq))
		return repair(qp, turn);
	if (sq->cur == sq->tail && !myna_wqe_fetch(qp))
		return false;

	wqe = myna_swqe(sq, sq->cur);
	if (!wqe->started)
		return start(qp, wqe, turn);
	if (wqe->syndrome)
		return false;
	/* After going back, skip what a follower's target has acknowledged. */
	if (sq->nxt != sq->max && sq->dci.count > 1 && myna_before(sq->nxt, myna_swqe_end(wqe)))
		sq->nxt = myna_later(sq->nxt, myna_dci_at(&sq->dci, wqe->session)->una);
	if (!myna_before(sq->nxt, myna_swqe_end(wqe))) {
		sq->cur += wqe->nbb;
		return true;
	}
	if (!may_send(qp, wqe) || !link_takes(qp, wqe, turn))
		return false;

	send_next(qp, wqe, turn);
	return true;
}

/* One turn. The caller flushes its packets. Returns true if more is ready. */
bool myna_requester_run(struct myna_qp *qp, bool last_turn)
{
	struct turn turn = { .budget = MYNA_QUANTUM, .last = last_turn };
	struct myna_sq *sq = &qp->sq;
	u32 sent = sq->max;

	lockdep_assert_held(&sq->lock);
	sq->now = myna_now();
	myna_timers_expire(qp);
	if (myna_dci_chase_due(sq) && myna_qp_sends(qp))
		chase(qp, &turn);
	while (turn.budget > 0 && myna_qp_sends(qp) && !sq->wait && step(qp, &turn))
		;

	/* The wait for the interface is no fault of the peer's, so it uses up no retry. */
	if (sq->stalled && !turn.stalled)
		myna_timers_restart(qp);
	sq->stalled = turn.stalled;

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

static void remind(struct myna_qp *qp, u32 psn, u32 ahead, struct turn *turn)
{
	if (myna_on_reminder(qp, psn, ahead)) {
		myna_cwnd_resent(&qp->sq, psn);
		fill_hole(qp, psn, psn + 1, turn);
	}
}

/* @pkt has come while responses are missing. Ask for those that are new or overdue. */
static void tend_gaps(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	struct turn turn = { .budget = MYNA_QUANTUM };
	struct myna_sq *sq = &qp->sq;
	struct myna_gaps *gaps = &sq->gaps;
	u32 rtt = max(sq->cwnd.srtt, sq->cwnd.last_rtt), from = gaps->from, to = gaps->to;

	gaps->to = from;
	fill_gap(qp, from, to, &turn);
	if (rtt && sq->now - gaps->asked_at > rtt + rtt / 4)
		fill_first_gap(qp, &turn);

	/* A request that follows the gaps is missing too. */
	if (pkt->op == IB_OPCODE_ACKNOWLEDGE && pkt->syndrome == MYNA_NAK_SEQUENCE &&
	    !myna_psn_diff(pkt->psn, gaps->seen)) {
		myna_count(qp->counters, RX_SEQ_NAKS, 1);
		remind(qp, gaps->seen, 0, &turn);
	}
}

static void take_hole_report(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	u32 psn = qp->sq.una + myna_psn_diff(pkt->psn, qp->sq.una);
	struct turn turn = { .budget = MYNA_QUANTUM };

	myna_count(qp->counters, RX_HOLES, 1);
	if (pkt->missing & MYNA_HOLE_REMINDER)
		remind(qp, psn, pkt->missing & ~MYNA_HOLE_REMINDER, &turn);
	else if (myna_on_hole(qp, psn, pkt->missing))
		fill_hole(qp, psn, psn + pkt->missing, &turn);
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
		take_hole_report(qp, pkt);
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
			tend_gaps(qp, pkt);
	}

	/* A QP that waits for the interface is called when its turn comes. */
	if (myna_qp_sends(qp) && !sq->wait && !sq->stalled && myna_requester_has_work(qp))
		myna_task_wake(&qp->task);
	else
		myna_timers_arm(qp);
}
