// SPDX-License-Identifier: GPL-2.0
/* The responder: puts requests in sequence, so that each runs once and in order. */
#include "responder.h"

#define MIN_NAK_INTERVAL	NSEC_PER_MSEC
#define REMINDER_INTERVAL	8	/* early packets */

static void refuse_for_now(struct myna_conn *conn, u8 timer)
{
	conn->qp->rq.rnr_naks++;
	conn->nak = MYNA_NAK_RNR | timer;
	conn->due = conn->nak;
	myna_early_purge(conn);
}

/*
 * The expected request, or a READ before it, needs a page. The request is held, with those
 * that follow, and the requester hears nothing unless the fault is slow. So a fault costs
 * neither a round trip nor a retry.
 */
static void hold_expected(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt,
			  bool held)
{
	u8 timer = myna_conn_page_timer(conn, rx->now);

	if (rx->in_order)
		return;

	if (timer || !(held || myna_early_hold(conn, pkt))) {
		refuse_for_now(conn, timer ?: conn->qp->min_rnr);
		return;
	}
	conn->request_waits = true;
	conn->nak = MYNA_NAK_RNR;
	conn->due = conn->due ? MYNA_ACK : 0;
}

static bool may_queue(struct myna_conn *conn)
{
	if (conn->nresponses < MYNA_MAX_RD_ATOMIC)
		return true;

	myna_count(conn->qp->counters, DROP_BACKLOG, 1);
	return false;
}

static void remember_atomic(struct myna_conn *conn, const struct myna_response *rsp)
{
	conn->atomic_psns[conn->next_atomic] = rsp->psn;
	conn->atomic_results[conn->next_atomic] = rsp->va;
	conn->next_atomic = (conn->next_atomic + 1) % MYNA_MAX_RD_ATOMIC;
	if (conn->natomics < MYNA_MAX_RD_ATOMIC)
		conn->natomics++;
}

/* Run the expected request. Returns the cause if its payload could not be read. */
static int take_expected(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	bool fetches = pkt->flags & (MYNA_PKT_READ | MYNA_PKT_ATOMIC);
	struct myna_response rsp = { .psn = conn->epsn };
	bool held = conn->request_waits;
	struct myna_verdict verdict;
	u32 npsn = pkt->npsn;

	conn->request_waits = false;
	/* The specification lets a READ see a later WRITE, but programs do not expect that. */
	if (conn->nresponses && !(pkt->flags & MYNA_PKT_READ) &&
	    !conn->responses[conn->first_response].atomic) {
		rx->urgent = true;
		myna_reply_all(conn, rx);
		rx->urgent = false;
		myna_env_tx_flush(rx->eng);
		if (myna_conn_failed(conn))
			return 0;
		if (unlikely(conn->response_waits)) {
			hold_expected(conn, rx, pkt, held);
			return 0;
		}
	}
	if (fetches && !may_queue(conn))
		return 0;

	verdict = myna_execute(conn, pkt, &rsp);
	if (verdict.source_fault)
		return verdict.cause;
	if (unlikely(verdict.cause == MYNA_PAGE_WAIT)) {
		myna_conn_lacks_page(conn, rx, conn->epsn);
		hold_expected(conn, rx, pkt, held);
		return 0;
	}
	if (verdict.nak) {
		if (verdict.nak == MYNA_NAK_RNR)
			refuse_for_now(conn, conn->qp->min_rnr);
		else
			myna_conn_fail(conn, verdict.nak, verdict.cause);
		return 0;
	}

	if (pkt->flags & MYNA_PKT_READ)
		npsn = myna_packets(rsp.len, conn->log_mtu);
	else if (fetches)
		remember_atomic(conn, &rsp);
	if (fetches)
		myna_reply_queue(conn, &rsp);

	conn->epsn += npsn;
	conn->msn += !!(pkt->flags & MYNA_PKT_LAST);
	conn->nak = 0;
	conn->due = !fetches && (pkt->ack_req || conn->due) ? MYNA_ACK : 0;
	return 0;
}

/* A hole has been filled: run the held requests that follow it, and NAK the next hole. */
static void catch_up(struct myna_conn *conn, struct myna_rx *rx, bool asked)
{
	struct myna_held *early;

	while (!conn->nak && myna_qp_receives(conn->qp) && (early = myna_early_take(conn))) {
		take_expected(conn, rx, &early->pkt);
		myna_held_free(rx->eng, early);
		asked = true;
	}
	if (conn->nak)
		return;

	if (conn->num_early)
		conn->nak = MYNA_NAK_SEQUENCE;
	if (asked)
		conn->due = conn->nak ?: MYNA_ACK;
}

/* A page fault is over. The caller sends the replies. */
void myna_respond_resume(struct myna_conn *conn, struct myna_rx *rx)
{
	if (conn->request_waits) {
		conn->request_waits = false;
		conn->nak = 0;
		catch_up(conn, rx, true);
	}
}

static void take_early(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_counter_set *counters = conn->qp->counters;
	u32 end = myna_early_end(conn);
	s32 missing = myna_psn_diff(pkt->psn, end);

	if (!conn->nak) {
		conn->nak = MYNA_NAK_SEQUENCE;
		conn->due = MYNA_NAK_SEQUENCE;
	}
	if ((conn->nak != MYNA_NAK_SEQUENCE && !conn->request_waits) || rx->in_order ||
	    !myna_early_hold(conn, pkt)) {
		myna_count(counters, DROP_SEQUENCE, 1);
		return;
	}
	if (conn->request_waits)
		return;

	myna_count(counters, EARLY, 1);
	if (missing > 0)
		myna_reply_hole(conn, rx, end, missing);
	else if (!missing && !(conn->num_early % REMINDER_INTERVAL))
		myna_reply_hole(conn, rx, conn->epsn,
				MYNA_HOLE_REMINDER | myna_psn_diff(pkt->psn, conn->epsn));
}

/*
 * Some requesters spend a retry on each sequence NAK, so one is repeated at most once in a
 * round trip. A responder cannot time that, but sees when the requester starts over: the
 * PSNs of its duplicates stop rising. Until then a reminder serves, which only myna reads.
 */
static u8 answer_duplicate(struct myna_conn *conn, struct myna_rx *rx, u32 psn)
{
	bool started_over = conn->duplicated && !myna_before(conn->duplicate_psn, psn);

	if (conn->nak != MYNA_NAK_SEQUENCE)
		return myna_conn_failed(conn) ? conn->nak : MYNA_ACK;
	if (started_over && rx->now >= conn->nak_at + MIN_NAK_INTERVAL)
		return conn->nak;

	if (!conn->duplicated && !rx->in_order)
		myna_reply_hole(conn, rx, conn->epsn, MYNA_HOLE_REMINDER);
	conn->duplicated = true;
	conn->duplicate_psn = psn;
	return MYNA_ACK;
}

/* The requester asks again for a response that lacks a page, and must not give up. */
static void excuse_response(struct myna_conn *conn, struct myna_rx *rx,
			    const struct myna_response *asked)
{
	u32 psn = conn->responses[conn->first_response].psn;
	u8 timer = myna_conn_page_timer(conn, rx->now);

	if (timer && psn - asked->psn < myna_packets(asked->len, conn->log_mtu))
		myna_reply_not_ready(conn, rx, psn, timer);
}

/* A duplicate READ runs again, an atomic gets its saved result, and others get an ACK. */
static void take_duplicate(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt,
			   u32 psn)
{
	struct myna_response rsp = { .psn = psn, .repeated = true };
	struct myna_verdict verdict;

	myna_count(conn->qp->counters, DUPLICATES, 1);
	if (pkt->flags & MYNA_PKT_READ) {
		if (myna_packets(pkt->dma_len, conn->log_mtu) > conn->epsn - psn)
			return;
		/* A stray copy of a READ that completed long ago must not end the QP. */
		verdict = myna_admit_read(conn, pkt, &rsp);
		if (verdict.nak)
			return;
		if (unlikely(conn->response_waits) && conn->nresponses)
			excuse_response(conn, rx, &rsp);
	} else if (pkt->flags & MYNA_PKT_ATOMIC) {
		for (int i = 0; i < conn->natomics; i++) {
			if (conn->atomic_psns[i] == psn) {
				rsp.va = conn->atomic_results[i];
				rsp.atomic = true;
			}
		}
		if (!rsp.atomic)
			return;
	} else {
		if (!conn->due && pkt->ack_req)
			conn->due = answer_duplicate(conn, rx, psn);
		return;
	}

	/*
	 * To read memory again makes the requester drop what it holds. So that this happens
	 * once in a round trip at most, the requester must have seen the last time.
	 */
	if (pkt->tag && pkt->tag != MYNA_TAG_KEEP && conn->kept.until &&
	    (myna_reply_again(conn, rx, &rsp) || pkt->tag != conn->kept.generation))
		return;
	/* A requester that asks for so much at once has no window, and has lost a response. */
	if (myna_packets(rsp.len, conn->log_mtu) > MYNA_BURST && !conn->qp->dct)
		myna_pace_congested(conn, rx->now);

	myna_reply_forget(conn, psn);
	if (may_queue(conn))
		myna_reply_queue(conn, &rsp);
}

/* Take a reliable request. Returns 0, or the cause for which its payload could not be read. */
int myna_respond(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	s32 ahead = myna_psn_diff(pkt->psn, conn->epsn);
	struct myna_qp *qp = conn->qp;
	int cause = 0;

	lockdep_assert_held(&qp->rq.lock);
	if ((rx->from.tclass & MYNA_ECN_MASK) == MYNA_ECN_CONGESTED)
		myna_reply_cnp(conn, rx);

	/* Other adapters have their own uses for these bits, and never ask for copies. */
	if (pkt->tag && (conn->kept.until || qp->dct))
		myna_kept_start(conn, rx->now);

	if (ahead < 0) {
		take_duplicate(conn, rx, pkt, conn->epsn + ahead);
	} else if (myna_conn_failed(conn)) {
		conn->due = conn->nak;
	} else if (ahead) {
		take_early(conn, rx, pkt);
	} else {
		cause = take_expected(conn, rx, pkt);
		if (conn->num_early)
			catch_up(conn, rx, pkt->ack_req);
	}

	if (conn->due || conn->nresponses) {
		rx->owes_ack = qp;
		rx->owing = conn;
	}
	return cause;
}

/* UC repairs nothing: a message with a hole is dropped, and its receive serves the next. */
int myna_respond_uc(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct myna_counter_set *counters = conn->qp->counters;
	bool first = pkt->flags & MYNA_PKT_FIRST;
	struct myna_verdict verdict;

	if (first || myna_psn_diff(pkt->psn, conn->epsn))
		conn->message = 0;
	if (!first && !conn->message) {
		myna_count(counters, DROP_SEQUENCE, 1);
		return 0;
	}

	verdict = myna_execute(conn, pkt, NULL);
	if (unlikely(verdict.cause == MYNA_PAGE_WAIT)) {
		if (verdict.source_fault)
			return verdict.cause;
		myna_conn_lacks_page(conn, rx, pkt->psn);
		return 0;
	}

	conn->epsn = pkt->psn + pkt->npsn;
	if (!verdict.nak && !verdict.source_fault)
		return 0;

	conn->message = 0;
	if (verdict.source_fault)
		return verdict.cause;

	if (verdict.nak == MYNA_NAK_RNR) {
		myna_count(counters, DROP_NO_RECEIVE, 1);
	} else if (verdict.nak == MYNA_NAK_OPERATION || verdict.cause == MYNA_CAUSE_TOO_LONG) {
		myna_conn_fail(conn, verdict.nak, verdict.cause);
		myna_conn_report(conn);
	} else {
		myna_count(counters, DROP_INVALID, 1);
	}
	return 0;
}
