// SPDX-License-Identifier: GPL-2.0
/* A responder's connection with one requester: its start, its waits and its fatal errors. */
#include "responder.h"

/* How soon a requester on this host tries again, while the responder lacks a page */
#define MIN_PAGE_WAIT	(10 * NSEC_PER_USEC)
#define MAX_PAGE_WAIT	(20 * NSEC_PER_MSEC)
/* How long a remote requester is left without an answer: less than any ACK timeout */
#define PAGE_PATIENCE	(10 * NSEC_PER_MSEC)
#define RNR_TIMER_UNIT	(10 * NSEC_PER_USEC)
#define MAX_PAGE_TIMER	30			/* 328 ms */

void myna_conn_init(struct myna_conn *conn, struct myna_qp *qp, struct mlx5_wqe_data_seg *sge)
{
	size_t rest = offsetof(struct myna_conn, kept.packets);

	/* A DCT does this for every session, so skip the rings, whose counts are cleared. */
	memset(conn, 0, offsetof(struct myna_conn, responses));
	memset((u8 *)conn + rest, 0, sizeof(*conn) - rest);
	/* The task of a QP that is being reset may be reading these. */
	WRITE_ONCE(conn->nresponses, 0);
	WRITE_ONCE(conn->ack_waits, false);
	WRITE_ONCE(conn->kept.until, 0);
	conn->qp = qp;
	conn->recv.sge = sge;
	INIT_LIST_HEAD(&conn->early);
	INIT_LIST_HEAD(&conn->kept.packets);
}

/* The request or the response with @psn must wait for a page. */
void myna_conn_lacks_page(struct myna_conn *conn, struct myna_rx *rx, u32 psn)
{
	myna_fault_report(conn->qp, &conn->qp->rq.fault);
	if (!conn->waiting_since || conn->waiting_psn != psn || rx->now < conn->waiting_since) {
		conn->waiting_psn = psn;
		conn->waiting_since = rx->now;
	}
	rx->page_wait = clamp_t(u64, (rx->now - conn->waiting_since) / 4, MIN_PAGE_WAIT,
				MAX_PAGE_WAIT);
}

/*
 * Most faults are over before the requester notices. For a slow one, this is the timer of an
 * RNR NAK, and otherwise 0. It grows with the wait, so that a few RNR retries last long.
 */
u8 myna_conn_page_timer(const struct myna_conn *conn, u64 now)
{
	s64 waited = now - conn->waiting_since;

	if (waited < PAGE_PATIENCE)
		return 0;
	/* Every second code doubles the time. */
	return min_t(u32, 2 * ilog2(div_u64(waited, RNR_TIMER_UNIT)), MAX_PAGE_TIMER);
}

static u8 receive_status(u8 nak, u8 cause)
{
	if (cause == MYNA_CAUSE_TOO_LONG || cause == MYNA_CAUSE_LINK_MTU)
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
	if (nak == MYNA_NAK_OPERATION)
		return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
	if (nak == MYNA_NAK_ACCESS)
		return MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR;
	return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
}

/* Refuse the expected request and all that follow it. Earlier ones still get their responses. */
void myna_conn_fail(struct myna_conn *conn, u8 nak, u8 cause)
{
	conn->nak = nak;
	conn->due = nak;
	conn->cause = cause;
	myna_early_purge(conn);
}

/* A fatal NAK is about to go out. An RC QP enters the error state; a DCT loses one session. */
void myna_conn_report(struct myna_conn *conn)
{
	u8 status = receive_status(conn->nak, conn->cause);
	u8 event = MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR;
	struct myna_qp *qp = conn->qp;

	if (conn->recv.held)
		event = MYNA_NO_EVENT;
	else if (conn->nak == MYNA_NAK_ACCESS)
		event = MLX5_EVENT_TYPE_WQ_ACCESS_ERROR;

	if (qp->dct)
		myna_qp_note_error(qp, status, conn->cause);
	else
		myna_qp_fail(qp, status, conn->cause, event);
	myna_recv_abort(conn, status, conn->cause);
}
