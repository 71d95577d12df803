// SPDX-License-Identifier: GPL-2.0
/* DC targets: a bounded table of sessions. Documentation/dc.rst has the protocol. */
#include "responder.h"

#define IDLE		(100 * NSEC_PER_MSEC)	/* before the first nudge, and between sweeps */
#define MAX_BACKOFF	5
#define CROWDED_SWEEP	(5 * NSEC_PER_MSEC)
#define CROWDED_NUDGE	(20 * NSEC_PER_MSEC)

/* An initiator is known by its address, its DCI number and the nonce that it drew at RTS. */
static u32 initiator_hash(const struct myna_dct *dct, const union ib_gid *gid, u32 qpn, u32 nonce)
{
	u64 address = be64_to_cpu(gid->global.subnet_prefix ^ gid->global.interface_id);

	return jhash_3words(address ^ address >> 32, qpn, nonce, dct->hash_seed);
}

static u64 *floor_of(struct myna_dct *dct, u32 hash)
{
	return &dct->floors[hash / MYNA_DCT_BUCKETS % MYNA_DCT_FLOORS];
}

static struct myna_session *find_session(struct myna_dct *dct, u32 hash, const struct myna_rx *rx,
					 const struct myna_pkt *pkt)
{
	struct myna_session *session;

	hlist_for_each_entry(session, &dct->buckets[hash % MYNA_DCT_BUCKETS], hash)
		if (session->hdr.nonce == pkt->dc.nonce && session->conn.remote_qpn == pkt->sqpn &&
		    myna_gid_equal(&session->conn.path.dgid, &rx->from.dgid))
			return session;
	return NULL;
}

static void stop_session(struct myna_session *session)
{
	myna_recv_abort(&session->conn, MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR,
			MYNA_CAUSE_DC_ABANDONED);
	myna_early_purge(&session->conn);
	myna_kept_stop(&session->conn);
	list_del_init(&session->pending);
}

static void start_session(struct myna_qp *qp, struct myna_session *session,
			  const struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_conn *conn = &session->conn;

	myna_conn_init(conn, qp, session->sge);
	conn->remote_qpn = pkt->sqpn;
	conn->log_mtu = pkt->dc.log_mtu;
	conn->epsn = pkt->dc.first_psn;
	conn->path = qp->path;
	conn->path.dgid = rx->from.dgid;
	memcpy(conn->path.dmac, rx->from.dmac, sizeof(conn->path.dmac));
	conn->path.sport = rx->from.sport | MYNA_MIN_SPORT;

	session->hdr = pkt->dc;
	session->hdr.key = 0;
	myna_count(qp->counters, DC_SESSIONS, 1);
}

/* Raise the floor, so that a late copy of a request cannot reopen the session. */
static void free_session(struct myna_qp *qp, struct myna_session *session)
{
	struct myna_conn *conn = &session->conn;
	struct myna_dct *dct = qp->dct;
	u64 *floor;

	floor = floor_of(dct, initiator_hash(dct, &conn->path.dgid, conn->remote_qpn,
					     session->hdr.nonce));
	if (!session->direct)
		*floor = max(*floor, session->hdr.stamp);

	stop_session(session);
	hlist_del(&session->hash);
	list_del(&session->all);
	dct->nsessions--;
	atomic_dec(&qp->eng->dc_sessions);
	kfree(session);
}

/* A session that can get no duplicate requests holds no needed state between messages. */
static bool disposable(const struct myna_session *session)
{
	const struct myna_conn *conn = &session->conn;

	return session->direct && !conn->message && !conn->nresponses && !conn->recv.held;
}

static void sweep_by(struct myna_qp *qp, u64 when)
{
	struct myna_dct *dct = qp->dct;

	if (!dct->sweep_at || when < dct->sweep_at) {
		dct->sweep_at = when;
		myna_task_wake_at(&qp->task, when);
	}
}

static struct myna_session *alloc_session(struct myna_qp *qp, u32 hash, u64 now)
{
	struct myna_session *session = NULL, *oldest;
	struct myna_engine *eng = qp->eng;
	struct myna_dct *dct = qp->dct;

	oldest = list_first_entry_or_null(&dct->sessions, struct myna_session, all);
	if (oldest && disposable(oldest) &&
	    (dct->nsessions >= MYNA_MAX_DCT_SESSIONS ||
	     atomic_read(&eng->dc_sessions) >= eng->dc_limit))
		free_session(qp, oldest);

	if (atomic_inc_return(&eng->dc_sessions) <= eng->dc_limit &&
	    dct->nsessions < MYNA_MAX_DCT_SESSIONS)
		session = kmalloc(struct_size(session, sge, BIT(qp->rq.log_sge)),
				  GFP_ATOMIC | __GFP_NOWARN);
	if (!session) {
		atomic_dec(&eng->dc_sessions);
		atomic_inc(&eng->dc_refusals);
		sweep_by(qp, now + CROWDED_SWEEP);
		return NULL;
	}

	INIT_LIST_HEAD(&session->pending);
	hlist_add_head(&session->hash, &dct->buckets[hash % MYNA_DCT_BUCKETS]);
	list_add_tail(&session->all, &dct->sessions);
	session->nudged_at = now;
	session->direct = true;
	dct->nsessions++;
	sweep_by(qp, now + IDLE);
	return session;
}

static struct myna_session *admit(struct myna_qp *qp, u32 hash, struct myna_rx *rx,
				  const struct myna_pkt *pkt)
{
	u64 floor = *floor_of(qp->dct, hash);
	struct myna_session *session;

	if (pkt->dc.stamp <= floor && !rx->in_order) {
		myna_count(qp->counters, DROP_SEQUENCE, 1);
		myna_dc_notify(rx, qp->counters, pkt, MYNA_DC_STALE, floor);
		return NULL;
	}

	session = alloc_session(qp, hash, rx->now);
	if (session) {
		start_session(qp, session, rx, pkt);
	} else {
		myna_count(qp->counters, DC_BUSY, 1);
		myna_dc_notify(rx, qp->counters, pkt, MYNA_DC_BUSY, 0);
	}
	return session;
}

static void note_replies(struct myna_dct *dct, struct myna_session *session)
{
	if ((session->conn.due || session->conn.nresponses) && list_empty(&session->pending))
		list_add_tail(&session->pending, &dct->pending);
}

static void note_request(struct myna_session *session, const struct myna_rx *rx)
{
	/* ib_core may move the GID to another index during a session. */
	session->conn.path.gid_index = rx->from.gid_index;
	session->direct &= rx->in_order;
	session->seen_at = rx->now;
	session->nudges = 0;
}

/* The connection of the open session that the request belongs to, or NULL */
struct myna_conn *myna_dct_continue(struct myna_qp *qp, const struct myna_rx *rx,
				    const struct myna_pkt *pkt)
{
	struct myna_dct *dct = qp->dct;
	u32 hash = initiator_hash(dct, &rx->from.dgid, pkt->sqpn, pkt->dc.nonce);
	struct myna_session *session = find_session(dct, hash, rx, pkt);

	if (!session || pkt->dc.key != dct->key || pkt->dc.stamp != session->hdr.stamp)
		return NULL;

	note_request(session, rx);
	return &session->conn;
}

/* Take a request or a CLOSE. Returns as myna_respond() does. */
int myna_dct_receive(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_dct *dct = qp->dct;
	u32 hash = initiator_hash(dct, &rx->from.dgid, pkt->sqpn, pkt->dc.nonce);
	struct myna_session *session = find_session(dct, hash, rx, pkt);
	int cause;

	lockdep_assert_held(&qp->rq.lock);
	if (pkt->op == MYNA_OP_DC_CONTROL) {
		if (session && session->hdr.stamp == pkt->dc.stamp)
			free_session(qp, session);
		return 0;
	}
	if (pkt->dc.key != dct->key) {
		dct->key_violations++;
		myna_count(qp->counters, DC_KEY_VIOLATIONS, 1);
		myna_dc_notify(rx, qp->counters, pkt, MYNA_DC_WRONG_KEY, 0);
		return 0;
	}

	if (!session) {
		session = admit(qp, hash, rx, pkt);
		if (!session)
			return 0;
	} else if (pkt->dc.stamp > session->hdr.stamp) {
		stop_session(session);
		start_session(qp, session, rx, pkt);
	} else if (pkt->dc.stamp < session->hdr.stamp) {
		myna_count(qp->counters, DROP_SEQUENCE, 1);
		return 0;
	}

	note_request(session, rx);
	cause = myna_respond(&session->conn, rx, pkt);
	note_replies(dct, session);
	return cause;
}

/* The sessions share one page fault at a time, so each that has waited tries again. */
void myna_dct_resume(struct myna_qp *qp, struct myna_rx *rx)
{
	struct myna_session *session;

	list_for_each_entry(session, &qp->dct->sessions, all) {
		if (myna_qp_receives(qp))
			myna_respond_resume(&session->conn, rx);
		note_replies(qp->dct, session);
	}
	/* The first to try gets the next fault. */
	list_rotate_left(&qp->dct->sessions);
}

/* Sessions take turns. Returns true if some replies must wait. */
bool myna_dct_reply(struct myna_qp *qp, struct myna_rx *rx)
{
	struct list_head *pending = &qp->dct->pending;

	while (!list_empty(pending) && rx->budget > 0 && !rx->stalled) {
		struct myna_session *session;

		session = list_first_entry(pending, struct myna_session, pending);
		if (myna_reply_all(&session->conn, rx))
			list_move_tail(&session->pending, pending);
		else
			list_del_init(&session->pending);
	}
	return !list_empty(pending);
}

/* Ask the initiator to close the session. */
static void nudge(struct myna_qp *qp, struct myna_session *session, u64 now)
{
	struct myna_pkt pkt;

	myna_notice_init(&pkt, qp->obj.id, session->conn.remote_qpn, &session->hdr,
			 MYNA_DC_NUDGE, 0);
	myna_transmit(qp->eng, qp->counters, &session->conn.path, &pkt);

	session->nudged_at = now;
	if (session->nudges < MAX_BACKOFF)
		session->nudges++;
}

static void visit(struct myna_qp *qp, struct myna_session *session, u64 now)
{
	s64 idle = now - session->seen_at, unasked = now - session->nudged_at;
	bool crowded = qp->dct->crowded;

	if (idle > (s64)MYNA_DC_LINGER || (disposable(session) && (crowded || idle >= IDLE)))
		free_session(qp, session);
	else if (crowded ? unasked >= CROWDED_NUDGE : min(idle, unasked) >= IDLE << session->nudges)
		nudge(qp, session, now);
}

/* Reclaim sessions, a few at a time. Returns true until a sweep is over. */
bool myna_dct_sweep(struct myna_qp *qp, struct myna_rx *rx)
{
	struct myna_dct *dct = qp->dct;

	if (!dct->sweep_left && dct->sweep_at && rx->now >= dct->sweep_at) {
		int refusals = atomic_read(&qp->eng->dc_refusals);

		dct->crowded = refusals != dct->refusals;
		dct->refusals = refusals;
		dct->sweep_left = dct->nsessions;
		dct->sweep_at = rx->now + (dct->crowded ? CROWDED_SWEEP : IDLE);
	}

	dct->sweep_left = min(dct->sweep_left, dct->nsessions);
	for (int n = 0; dct->sweep_left && n < MYNA_QUANTUM; n++, dct->sweep_left--) {
		struct myna_session *session;

		session = list_first_entry(&dct->sessions, struct myna_session, all);
		list_move_tail(&session->all, &dct->sessions);
		visit(qp, session, rx->now);
	}

	if (dct->nsessions)
		myna_task_wake_at(&qp->task, dct->sweep_at);
	else
		dct->sweep_at = 0;
	return dct->sweep_left;
}

void myna_dct_empty(struct myna_qp *qp)
{
	struct myna_session *session, *next;

	list_for_each_entry_safe(session, next, &qp->dct->sessions, all)
		free_session(qp, session);
}
