// SPDX-License-Identifier: GPL-2.0
/*
 * DC initiators. Documentation/dc.rst has the protocol.
 *
 * A DCI has one sequence of PSNs, of which each session takes a run. The oldest session is
 * the leader: its WQEs complete next, and RC's recovery serves it. Short requests to other
 * targets need not wait for it. Their sessions are followers, which note their answers
 * and complete once they lead.
 *
 * A follower must be able to finish while the leader is held up, or it could expire at its
 * target, or occupy the very room that the leader waits for. So a follower's request is
 * sent whole, and is chased (sent again) for as long as it is unanswered.
 */
#include "requester.h"

#define MAX_IDLE	NSEC_PER_SEC		/* far below MYNA_DC_LINGER */
#define STAMP_UNIT	16			/* nanoseconds, so stamps last a millennium */
#define BUSY_PAUSE	(4 * NSEC_PER_MSEC)
#define FIRST_CHASE	(20 * NSEC_PER_MSEC)
#define MAX_CHASE_SHIFT	4

static u8 newest_index(const struct myna_dci *dci)
{
	return dci->leader + dci->count - 1;
}

static u8 *target_count(struct myna_dci *dci, u32 dctn)
{
	return &dci->ring->targets[dctn % MYNA_DCI_SESSIONS];
}

/* Tell the target to free the session. No request of it will be sent again. */
static void close_session(struct myna_qp *qp, struct myna_dci_session *session)
{
	struct myna_dc_header hdr;
	struct myna_pkt pkt;

	myna_dci_header(qp, session, &hdr);
	myna_notice_init(&pkt, qp->obj.id, session->dctn, &hdr, MYNA_DC_CLOSE, 0);
	myna_transmit(qp->eng, qp->counters, &session->path, &pkt);
	session->closed = true;
	session->closing = false;
}

static void drop_leader(struct myna_qp *qp)
{
	struct myna_dci *dci = &qp->sq.dci;
	struct myna_dci_session *leader = myna_dci_leader(dci);

	if (leader->closing)
		close_session(qp, leader);
	if (dci->ring)
		--*target_count(dci, leader->dctn);
	dci->leader++;
	dci->count--;
}

/* Take a stamp above @floor and all earlier ones, and remember the clocks' difference. */
static void restamp(struct myna_sq *sq, struct myna_dci_session *session, u64 floor)
{
	struct myna_dci *dci = &sq->dci;
	u64 clock = myna_wall_clock() / STAMP_UNIT + dci->clock_offset;

	if (clock <= floor)
		dci->clock_offset += floor + 1 - clock;
	dci->stamp = max3(clock, floor + 1, dci->stamp + 1);
	session->stamp = dci->stamp;
	session->unseen_at = sq->now;
}

static u32 dctn_of(const struct mlx5_av *av)
{
	return be32_to_cpu(av->dqp_dct) & MYNA_24BIT;
}

/* One DCT may have two addresses, and must not take a session at one for the other's heir. */
static u32 nonce_for(const struct myna_dci *dci, const union ib_gid *gid)
{
	u64 prefix = be64_to_cpu(gid->global.subnet_prefix);
	u64 id = be64_to_cpu(gid->global.interface_id);

	return jhash_3words(id, id >> 32, prefix ^ prefix >> 32, dci->nonce);
}

static void open_session(struct myna_qp *qp, const struct myna_swqe *wqe)
{
	struct myna_sq *sq = &qp->sq;
	const struct mlx5_av *av = myna_swqe_av(sq, wqe);
	struct myna_dci *dci = &sq->dci;
	struct myna_dci_session *session = myna_dci_at(dci, dci->leader + dci->count);
	bool same_host = !memcmp(av->rgid, dci->av.rgid, sizeof(av->rgid));

	*session = (struct myna_dci_session){
		.key = be64_to_cpu(av->key.dc_key), .dctn = dctn_of(av), .first_psn = sq->nxt,
		.una = sq->nxt,
	};
	myna_av_path(av, qp->obj.id, &session->path);
	restamp(sq, session, 0);
	session->nonce = nonce_for(dci, &session->path.dgid);

	/* With one source port, the packets for a host's DCTs can share a batch. */
	if (dci->count && same_host && av->grh_gid_fl == dci->av.grh_gid_fl)
		session->path.sport = qp->path.sport;
	if (!same_host)
		sq->cwnd.min_rtt = 0;
	if (dci->ring)
		++*target_count(dci, session->dctn);

	dci->count++;
	dci->av = *av;
	dci->stream = myna_swqe_stream(sq, wqe);
	qp->path = session->path;
	qp->remote_qpn = session->dctn;
}

/* Whether the WQE can join the newest session */
static bool continues(struct myna_sq *sq, const struct myna_swqe *wqe)
{
	struct myna_dci *dci = &sq->dci;
	const struct myna_dci_session *newest = myna_dci_at(dci, newest_index(dci));
	const struct mlx5_av *av = myna_swqe_av(sq, wqe), *last = &dci->av;

	return dci->count && !newest->closed && !newest->closing && av->dqp_dct == last->dqp_dct &&
	       av->key.dc_key == last->key.dc_key && av->grh_gid_fl == last->grh_gid_fl &&
	       av->tclass == last->tclass && av->hop_limit == last->hop_limit &&
	       av->stat_rate_sl == last->stat_rate_sl && myna_swqe_stream(sq, wqe) == dci->stream &&
	       !memcmp(av->rgid, last->rgid, sizeof(av->rgid));
}

/*
 * Put a WQE that is about to start in the leading session. Returns false if earlier WQEs
 * must complete first, and clears @same_path if it opens a new session.
 */
bool myna_dci_lead(struct myna_qp *qp, struct myna_swqe *wqe, bool *same_path)
{
	struct myna_sq *sq = &qp->sq;
	bool drained = sq->head == sq->cur;
	struct myna_dci *dci = &sq->dci;

	if (dci->count > 1 || !continues(sq, wqe) ||
	    (drained && sq->now - dci->last_used > MAX_IDLE)) {
		if (!drained)
			return false;
		while (dci->count)
			drop_leader(qp);
		open_session(qp, wqe);
		myna_on_new_leader(qp, false);
		*same_path = false;
	}
	wqe->session = dci->leader;
	dci->last_used = sq->now;
	return true;
}

/* As myna_dci_lead() with nothing in flight, if that needs no new session and no stream failed */
bool myna_dci_stay(struct myna_qp *qp, struct myna_swqe *wqe)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_dci *dci = &sq->dci;

	if (dci->count != 1 || dci->num_failed_streams || sq->now - dci->last_used > MAX_IDLE ||
	    !continues(sq, wqe))
		return false;

	wqe->session = dci->leader;
	dci->last_used = sq->now;
	return true;
}

static bool have_ring(struct myna_dci *dci)
{
	if (dci->ring)
		return true;

	dci->ring = kzalloc(sizeof(*dci->ring), GFP_ATOMIC | __GFP_NOWARN);
	if (!dci->ring)
		return false;

	*myna_dci_leader(dci) = dci->only;
	++*target_count(dci, dci->only.dctn);
	return true;
}

/* A target holds one session for an initiator, and would drop this one for a new one. */
static bool has_session_with(struct myna_dci *dci, const struct mlx5_av *av)
{
	if (!*target_count(dci, dctn_of(av)))
		return false;

	for (u8 n = 0; n < dci->count; n++) {
		const struct myna_dci_session *session = myna_dci_at(dci, dci->leader + n);

		if (session->dctn == dctn_of(av) &&
		    !memcmp(&session->path.dgid, av->rgid, sizeof(av->rgid)))
			return true;
	}
	return false;
}

static void restart_chase(struct myna_sq *sq)
{
	u64 delay = max_t(u64, FIRST_CHASE, 3ULL * sq->cwnd.srtt);

	sq->dci.chase_at = sq->now + (delay << sq->dci.chases);
}

/* Put a WQE that cannot lead in a follower. Returns false if it must wait after all. */
bool myna_dci_follow(struct myna_qp *qp, struct myna_swqe *wqe)
{
	struct myna_sq *sq = &qp->sq;
	const struct mlx5_av *av = myna_swqe_av(sq, wqe);
	struct myna_dci *dci = &sq->dci;

	if (dci->doomed || !dci->count || myna_dci_leader(dci)->direct)
		return false;

	if (!continues(sq, wqe)) {
		if (dci->count == MYNA_DCI_SESSIONS || !have_ring(dci) || has_session_with(dci, av))
			return false;
		if (dci->count == 1) {
			dci->chases = 0;
			restart_chase(sq);
		}
		open_session(qp, wqe);
	}
	wqe->session = newest_index(dci);
	dci->last_used = sq->now;
	return true;
}

/* The leader is acknowledged up to @una. Returns how far the whole DCI then is. */
u32 myna_dci_advance(struct myna_qp *qp, u32 una)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_dci *dci = &sq->dci;

	myna_dci_leader(dci)->una = una;
	while (dci->count > 1 && una == myna_dci_at(dci, dci->leader + 1)->first_psn) {
		drop_leader(qp);
		una = myna_dci_leader(dci)->una;
		dci->chases = 0;
		restart_chase(sq);
	}
	return una;
}

/*
 * The oldest WQE has failed, and the DCI goes on. Close the leader, whose other WQEs are
 * then flushed, and return the PSN that follows them.
 */
u32 myna_dci_give_up(struct myna_qp *qp)
{
	struct myna_sq *sq = &qp->sq;
	struct myna_dci *dci = &sq->dci;
	struct myna_dci_session *leader = myna_dci_leader(dci);
	u32 end = sq->una;

	for (u16 at = sq->head; at != sq->tail; at += myna_swqe(sq, at)->nbb) {
		struct myna_swqe *wqe = myna_swqe(sq, at);

		if (!wqe->started || (dci->count > 1 && wqe->psn == myna_dci_end(sq, leader)))
			break;
		if (wqe->npsn && !wqe->syndrome)
			myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, MYNA_CAUSE_NONE);
		end = myna_swqe_end(wqe);
	}
	if (dci->count && !leader->closed)
		close_session(qp, leader);
	dci->doomed = false;
	sq->max = myna_later(sq->max, end);
	return end;
}

/* Whether the leader has stood still for so long that the followers must be chased */
bool myna_dci_chase_due(struct myna_sq *sq)
{
	if (sq->dci.count < 2 || sq->now < sq->dci.chase_at)
		return false;

	if (sq->dci.chases < MAX_CHASE_SHIFT)
		sq->dci.chases++;
	restart_chase(sq);
	return true;
}

/* The open session that @pkt is about. A CNP or a hole report names only its sender. */
struct myna_dci_session *myna_dci_find(struct myna_qp *qp, const struct myna_rx *rx,
				       const struct myna_pkt *pkt)
{
	struct myna_dci *dci = &qp->sq.dci;

	for (u8 n = 0; n < dci->count; n++) {
		struct myna_dci_session *session = myna_dci_at(dci, dci->leader + n);

		if (pkt->transport != MYNA_DC ? myna_on_path(&session->path, rx) :
		    pkt->dc.stamp == session->stamp && pkt->dc.nonce == session->nonce &&
		    pkt->sqpn == session->dctn && !session->closed)
			return session;
	}
	return NULL;
}

/* Fail the session's oldest unacknowledged request, which completes in its turn. */
void myna_dci_fail(struct myna_qp *qp, struct myna_dci_session *session, u8 syndrome, u8 cause)
{
	struct myna_sq *sq = &qp->sq;

	if (session == myna_dci_leader(&sq->dci)) {
		myna_fail_oldest(qp, syndrome, cause);
		return;
	}
	myna_swqe_fail(myna_swqe_of(sq, session->una), syndrome, cause);
	session->failed = true;
	sq->dci.doomed = true;
}

/* The target is alive, but has not opened the session. */
static void retry_after(struct myna_qp *qp, struct myna_dci_session *session, u64 delay)
{
	if (session == myna_dci_leader(&qp->sq.dci))
		myna_pause(qp, MYNA_WAIT_DC_BUSY, delay);
	else
		session->troubled = true;
}

/* The target had never seen this session when the request with @echo was sent. */
static void on_busy(struct myna_qp *qp, struct myna_dci_session *session, u32 echo)
{
	struct myna_sq *sq = &qp->sq;
	u64 age = (u64)((u32)(sq->now >> MYNA_DC_ECHO_SHIFT) - echo + 1) << MYNA_DC_ECHO_SHIFT;

	if (age < sq->now - session->unseen_at)
		session->unseen_at = sq->now - age;
	if (!sq->wait || session != myna_dci_leader(&sq->dci))
		retry_after(qp, session, BUSY_PAUSE + get_random_u32() % (4 * BUSY_PAUSE));
}

/*
 * The stamp is not above the target's floor, so the session may have run and been
 * freed. A target keeps a session for MYNA_DC_LINGER. An unanswered session that is
 * much younger therefore never ran, and can restart under a higher stamp.
 */
static void on_stale(struct myna_qp *qp, struct myna_dci_session *session, u64 floor)
{
	struct myna_sq *sq = &qp->sq;

	if (session->una != session->first_psn ||
	    sq->now - session->unseen_at > MYNA_DC_LINGER / 2 || floor >= MYNA_DC_MAX_STAMP / 2) {
		myna_dci_fail(qp, session, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
			      MYNA_CAUSE_DC_EXPIRED);
		return;
	}
	restamp(sq, session, floor);
	retry_after(qp, session, 0);
}

/* All that a session has sent may be acknowledged while a WQE waits for the window or a page. */
static bool in_mid_message(struct myna_sq *sq, const struct myna_dci_session *session)
{
	struct myna_dci *dci = &sq->dci;

	if (session == myna_dci_leader(dci))
		return sq->head != sq->tail && myna_swqe(sq, sq->head)->started;
	if (session->failed || session != myna_dci_at(dci, newest_index(dci)))
		return false;
	return sq->max != sq->next_psn && myna_swqe_of(sq, sq->max)->started;
}

void myna_dci_notice(struct myna_qp *qp, struct myna_dci_session *session,
		     const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;
	bool finished = session->failed || session->una == myna_dci_end(sq, session);

	lockdep_assert_held(&sq->lock);
	if (pkt->dc.notice == MYNA_DC_NUDGE) {
		if (finished && !in_mid_message(sq, session))
			close_session(qp, session);
		else
			session->closing = true;
		return;
	}
	if (finished)
		return;

	switch (pkt->dc.notice) {
	case MYNA_DC_BUSY:
		if (session->una == session->first_psn)
			on_busy(qp, session, pkt->dc.echo);
		break;
	case MYNA_DC_STALE:
		on_stale(qp, session, pkt->dc.key);
		break;
	case MYNA_DC_WRONG_KEY:
		myna_dci_fail(qp, session, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, MYNA_CAUSE_DC_KEY);
		break;
	case MYNA_DC_NO_TARGET:
		myna_dci_fail(qp, session, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
			      MYNA_CAUSE_DC_TARGET);
		break;
	}
}
