// SPDX-License-Identifier: GPL-2.0
/* DC initiators: a session with one target at a time. Documentation/dc.rst has the protocol. */
#include "requester.h"

#define MAX_IDLE	NSEC_PER_SEC		/* far below MYNA_DC_LINGER */
#define STAMP_UNIT	16			/* nanoseconds, so stamps last a millennium */
#define BUSY_PAUSE	(4 * NSEC_PER_MSEC)

/* Tell the target to free the session. No request is outstanding. */
static void close_session(struct myna_qp *qp)
{
	struct myna_dci *dci = &qp->sq.dci;
	struct myna_pkt pkt;

	myna_notice_init(&pkt, qp->obj.id, qp->remote_qpn, &dci->hdr, MYNA_DC_CLOSE, 0);
	myna_transmit(qp->eng, qp->counters, &qp->path, &pkt);
	dci->open = false;
	dci->closing = false;
}

/* Take a stamp above @floor and all earlier ones, and remember the clocks' difference. */
static void restamp(struct myna_sq *sq, u64 floor)
{
	struct myna_dci *dci = &sq->dci;
	u64 clock = myna_wall_clock() / STAMP_UNIT + dci->clock_offset;

	if (clock <= floor)
		dci->clock_offset += floor + 1 - clock;
	dci->hdr.stamp = max3(clock, floor + 1, dci->hdr.stamp + 1);
	dci->unseen_at = sq->now;
}

static bool same_target(const struct mlx5_av *a, const struct mlx5_av *b)
{
	return a->key.dc_key == b->key.dc_key && a->dqp_dct == b->dqp_dct &&
	       a->grh_gid_fl == b->grh_gid_fl && a->tclass == b->tclass &&
	       a->hop_limit == b->hop_limit && !memcmp(a->rgid, b->rgid, sizeof(a->rgid));
}

/*
 * Have a session for the WQE that is about to start. Returns false if earlier
 * WQEs must complete first, and clears @same_path if it opens a new one.
 */
bool myna_dci_connect(struct myna_qp *qp, const struct mlx5_av *av, bool *same_path)
{
	struct myna_sq *sq = &qp->sq;
	bool drained = sq->head == sq->cur;
	struct myna_dci *dci = &sq->dci;

	if (!dci->open || dci->closing || !same_target(av, &dci->av) ||
	    (drained && sq->now - dci->last_used > MAX_IDLE)) {
		if (!drained)
			return false;
		if (dci->closing)
			close_session(qp);

		dci->av = *av;
		dci->open = true;
		dci->hdr.key = be64_to_cpu(av->key.dc_key);
		dci->hdr.first_psn = sq->nxt;
		dci->hdr.log_mtu = qp->log_mtu;
		restamp(sq, 0);
		qp->remote_qpn = be32_to_cpu(av->dqp_dct) & MYNA_24BIT;
		myna_av_path(av, qp->obj.id, &qp->path);
		*same_path = false;
	}
	dci->last_used = sq->now;
	return true;
}

/* Whether @pkt is about the session that is open */
bool myna_dci_owns(const struct myna_qp *qp, const struct myna_pkt *pkt)
{
	const struct myna_dci *dci = &qp->sq.dci;

	return dci->open && pkt->dc.stamp == dci->hdr.stamp && pkt->dc.nonce == dci->hdr.nonce &&
	       pkt->sqpn == qp->remote_qpn;
}

/* The target had never seen this session when the request with @echo was sent. */
static void on_busy(struct myna_qp *qp, u32 echo)
{
	struct myna_sq *sq = &qp->sq;
	u64 age = (u64)((u32)(sq->now >> MYNA_DC_ECHO_SHIFT) - echo + 1) << MYNA_DC_ECHO_SHIFT;

	if (age < sq->now - sq->dci.unseen_at)
		sq->dci.unseen_at = sq->now - age;
	if (!sq->wait)
		myna_pause(qp, MYNA_WAIT_DC_BUSY, BUSY_PAUSE + get_random_u32() % (4 * BUSY_PAUSE));
}

/*
 * The stamp is not above the target's floor, so the session may have run and been
 * freed. A target keeps a session for MYNA_DC_LINGER. An unanswered session that is
 * much younger therefore never ran, and can restart under a higher stamp.
 */
static void on_stale(struct myna_qp *qp, u64 floor, bool unanswered)
{
	struct myna_sq *sq = &qp->sq;

	if (!unanswered || sq->now - sq->dci.unseen_at > MYNA_DC_LINGER / 2 ||
	    floor >= MYNA_DC_MAX_STAMP / 2) {
		myna_fail_head(qp, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
			       MYNA_CAUSE_DC_EXPIRED);
		return;
	}
	restamp(sq, floor);
	myna_pause(qp, MYNA_WAIT_DC_BUSY, 0);
}

void myna_dci_notice(struct myna_qp *qp, const struct myna_pkt *pkt)
{
	struct myna_sq *sq = &qp->sq;
	bool unanswered = sq->una == sq->dci.hdr.first_psn;

	lockdep_assert_held(&sq->lock);
	if (pkt->dc.notice == MYNA_DC_NUDGE) {
		if (sq->una == sq->max &&
		    (sq->head == sq->tail || !myna_swqe(sq, sq->head)->started))
			close_session(qp);
		else
			sq->dci.closing = true;
		return;
	}
	if (sq->una == sq->max)
		return;

	switch (pkt->dc.notice) {
	case MYNA_DC_BUSY:
		if (unanswered)
			on_busy(qp, pkt->dc.echo);
		break;
	case MYNA_DC_STALE:
		on_stale(qp, pkt->dc.key, unanswered);
		break;
	case MYNA_DC_WRONG_KEY:
		myna_fail_head(qp, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, MYNA_CAUSE_DC_KEY);
		break;
	case MYNA_DC_NO_TARGET:
		myna_fail_head(qp, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, MYNA_CAUSE_DC_TARGET);
		break;
	}
}
