// SPDX-License-Identifier: GPL-2.0
/* What a responder sends: responses in PSN order, and after them one ACK or NAK. */
#include "responder.h"

#define CNP_INTERVAL	(50 * NSEC_PER_USEC)

static void init_reply(struct myna_conn *conn, struct myna_pkt *pkt, u8 op, u32 psn)
{
	myna_pkt_init(pkt, conn->qp->transport, op, conn->remote_qpn, psn);
	pkt->syndrome = MYNA_ACK;
	pkt->msn = conn->msn;
	if (conn->qp->dct) {
		pkt->sqpn = conn->qp->obj.id;
		pkt->dc = container_of(conn, struct myna_session, conn)->hdr;
	}
}

/* Returns as myna_transmit() does. */
static int send_reply(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	rx->budget--;
	if (pkt->len || pkt->op != IB_OPCODE_ACKNOWLEDGE || pkt->syndrome != MYNA_ACK)
		rx->responded = true;
	return rx->reply(rx, conn->qp->counters, &conn->path, pkt);
}

void myna_reply_cnp(struct myna_conn *conn, struct myna_rx *rx)
{
	struct myna_pkt pkt;

	myna_count(conn->qp->counters, ECN_MARKS, 1);
	if (rx->now < conn->cnp_at)
		return;

	conn->cnp_at = rx->now + CNP_INTERVAL;
	myna_count(conn->qp->counters, TX_CNPS, 1);
	myna_pkt_init(&pkt, MYNA_RC, MYNA_OP_CNP, conn->remote_qpn, 0);
	send_reply(conn, rx, &pkt);
}

/* Report a hole after the first, which a NAK cannot name. Other adapters drop this opcode. */
void myna_reply_hole(struct myna_conn *conn, struct myna_rx *rx, u32 psn, u32 missing)
{
	struct myna_pkt pkt;

	myna_count(conn->qp->counters, TX_HOLES, 1);
	myna_pkt_init(&pkt, MYNA_RC, MYNA_OP_HOLE, conn->remote_qpn, psn);
	pkt.missing = missing;
	send_reply(conn, rx, &pkt);
}

/* An RNR NAK for a READ that has been accepted, and whose duplicate will be */
void myna_reply_not_ready(struct myna_conn *conn, struct myna_rx *rx, u32 psn, u8 timer)
{
	struct myna_pkt pkt;

	if (!myna_link_has_reserve(rx->eng))
		return;

	init_reply(conn, &pkt, IB_OPCODE_ACKNOWLEDGE, psn);
	pkt.syndrome = MYNA_NAK_RNR | timer;
	myna_count(conn->qp->counters, TX_RNR_NAKS, 1);
	send_reply(conn, rx, &pkt);
}

static struct myna_response *response_at(struct myna_conn *conn, unsigned int n)
{
	return &conn->responses[(conn->first_response + n) % MYNA_MAX_RD_ATOMIC];
}

void myna_reply_queue(struct myna_conn *conn, const struct myna_response *rsp)
{
	*response_at(conn, conn->nresponses) = *rsp;
	WRITE_ONCE(conn->nresponses, conn->nresponses + 1);
}

/* The requester has gone back to @psn, and will ask again for all that follows. */
void myna_reply_forget(struct myna_conn *conn, u32 psn)
{
	while (conn->nresponses) {
		const struct myna_response *rsp = response_at(conn, conn->nresponses - 1);

		if (!myna_before(psn, rsp->psn + myna_packets(rsp->len, conn->log_mtu)))
			break;
		WRITE_ONCE(conn->nresponses, conn->nresponses - 1);
	}
}

static u8 read_op(bool first, bool last)
{
	if (first && last)
		return IB_OPCODE_RDMA_READ_RESPONSE_ONLY;
	if (first)
		return IB_OPCODE_RDMA_READ_RESPONSE_FIRST;
	return last ? IB_OPCODE_RDMA_READ_RESPONSE_LAST : IB_OPCODE_RDMA_READ_RESPONSE_MIDDLE;
}

/* The next part of a response could not be read. Returns true if the response is just dropped. */
static bool data_refused(struct myna_conn *conn, struct myna_rx *rx,
			 const struct myna_response *rsp, u8 cause)
{
	if (cause == MYNA_PAGE_WAIT) {
		myna_conn_lacks_page(conn, rx, rsp->psn);
		conn->response_waits = true;
		if (!rsp->repeated)
			conn->answered = rsp->psn;
		/* A requester on this host asks again, and gets the data directly. */
		if (rx->in_order)
			WRITE_ONCE(conn->nresponses, 0);
		return false;
	}

	/* For the duplicate of a READ that was answered, it is normal that the memory is gone. */
	if (rsp->repeated && (cause != MYNA_CAUSE_NO_PAGE || myna_before(rsp->psn, conn->answered)))
		return true;

	WRITE_ONCE(conn->nresponses, 0);
	conn->epsn = rsp->psn;
	myna_conn_fail(conn, cause == MYNA_CAUSE_LINK_MTU ? MYNA_NAK_OPERATION : MYNA_NAK_ACCESS,
		       cause);
	return false;
}

/* Send the next part of a READ response. Returns true once it is over. */
static bool send_data(struct myna_conn *conn, struct myna_rx *rx, struct myna_response *rsp)
{
	u32 len = min_t(u32, rsp->len, rx->burst << conn->log_mtu);
	struct mlx5_wqe_data_seg range = myna_range(rsp->rkey, rsp->va, rsp->len);
	struct myna_owner owner = myna_responder_owner(conn->qp, rsp->pd);
	struct myna_pkt pkt;
	int cause = 0;

	init_reply(conn, &pkt, read_op(!rsp->started, len == rsp->len), rsp->psn);
	pkt.len = len;
	pkt.npsn = myna_packets(len, conn->log_mtu);
	pkt.data = myna_buf_keyed(&owner, &range, 1, 0, MLX5_PERM_REMOTE_READ);
	if (unlikely(conn->kept.until))
		cause = myna_kept_add(conn, rx, &pkt, !rsp->started);
	cause = cause ?: send_reply(conn, rx, &pkt);
	if (unlikely(cause))
		return data_refused(conn, rx, rsp, cause);

	conn->kept.next_psn = rsp->psn + pkt.npsn;
	if (!rsp->repeated || myna_before(conn->answered, conn->kept.next_psn))
		conn->answered = conn->kept.next_psn;
	if (unlikely(conn->pace.interval))
		myna_pace_sent(&conn->pace, rx->now);
	rsp->started = true;
	rsp->psn += pkt.npsn;
	rsp->va += len;
	rsp->len -= len;
	return !rsp->len;
}

static void send_original(struct myna_conn *conn, struct myna_rx *rx,
			  const struct myna_response *rsp)
{
	struct myna_pkt pkt;

	init_reply(conn, &pkt, IB_OPCODE_ATOMIC_ACKNOWLEDGE, rsp->psn);
	pkt.original = rsp->va;
	if (conn->kept.until && !rx->in_order)
		pkt.tag = conn->kept.generation;
	send_reply(conn, rx, &pkt);
}

static bool is_queued(struct myna_conn *conn, u32 psn)
{
	for (int n = 0; n < conn->nresponses; n++) {
		const struct myna_response *rsp = response_at(conn, n);

		if (psn - rsp->psn < myna_packets(rsp->len, conn->log_mtu))
			return true;
	}
	return false;
}

/*
 * Send the response to a duplicate as it was sent before, and leave the queue as it is.
 * The requester asks again for what does not fit now. Returns false if no copy is kept.
 */
bool myna_reply_again(struct myna_conn *conn, struct myna_rx *rx, const struct myna_response *rsp)
{
	u32 end = rsp->psn + myna_packets(rsp->len, conn->log_mtu);
	struct myna_copy *copy;
	struct myna_pkt pkt;

	if (is_queued(conn, rsp->psn))
		return true;
	if (rsp->atomic) {
		if (myna_link_has_reserve(rx->eng))
			send_original(conn, rx, rsp);
		return true;
	}

	copy = myna_kept_find(conn, rsp->psn);
	if (!copy)
		return false;

	list_for_each_entry_from(copy, &conn->kept.packets, node) {
		if (!myna_before(copy->psn, end) || rx->budget <= 0 ||
		    !myna_link_has_reserve(rx->eng))
			break;
		init_reply(conn, &pkt, IB_OPCODE_RDMA_READ_RESPONSE_ONLY, copy->psn);
		pkt.tag = conn->kept.generation;
		pkt.len = copy->len;
		pkt.data = myna_buf_flat(copy->payload);
		send_reply(conn, rx, &pkt);
	}
	return true;
}

static void send_ack(struct myna_conn *conn, struct myna_rx *rx)
{
	struct myna_counter_set *counters = conn->qp->counters;
	struct myna_pkt pkt;

	/* An ACK names the last packet taken, and a NAK the one that is expected. */
	init_reply(conn, &pkt, IB_OPCODE_ACKNOWLEDGE, conn->epsn - (conn->due == MYNA_ACK));
	pkt.syndrome = conn->due;
	conn->due = 0;

	if (pkt.syndrome > MYNA_NAK_SEQUENCE) {
		myna_count(counters, TX_ERROR_NAKS, 1);
		myna_conn_report(conn);
	} else if (pkt.syndrome == MYNA_NAK_SEQUENCE) {
		myna_count(counters, TX_SEQ_NAKS, 1);
		conn->nak_at = rx->now;
		conn->duplicated = false;
	} else if (pkt.syndrome != MYNA_ACK) {
		myna_count(counters, TX_RNR_NAKS, 1);
	}
	send_reply(conn, rx, &pkt);
}

static bool link_takes(struct myna_conn *conn, struct myna_rx *rx, bool urgent)
{
	if (rx->in_order)
		return true;
	if (urgent ? myna_link_takes(rx->eng, -MYNA_LINK_RESERVE, BIT(conn->log_mtu), &rx->credit) :
		     myna_link_open(conn->qp, &rx->credit))
		return true;

	rx->stalled = true;
	return false;
}

/*
 * Returns true if some must wait: for the next turn, for the interface or for their time.
 * Those that wait for a page do not count, since the end of the fault wakes the task.
 */
bool myna_reply_all(struct myna_conn *conn, struct myna_rx *rx)
{
	lockdep_assert_held(&conn->qp->rq.lock);
	conn->response_waits = false;
	while (conn->nresponses) {
		struct myna_response *rsp = response_at(conn, 0);

		if (unlikely(conn->response_waits))
			return false;
		if (rx->budget <= 0 || !link_takes(conn, rx, rx->urgent || rsp->atomic) ||
		    (myna_pace_holds(&conn->pace, rx->now) && !rx->urgent && !rx->in_order))
			return true;

		if (rsp->atomic)
			send_original(conn, rx, rsp);
		else if (!send_data(conn, rx, rsp))
			continue;
		conn->first_response = (conn->first_response + 1) % MYNA_MAX_RD_ATOMIC;
		WRITE_ONCE(conn->nresponses, conn->nresponses - 1);
	}
	if (conn->due && link_takes(conn, rx, true))
		send_ack(conn, rx);
	WRITE_ONCE(conn->ack_waits, conn->due);
	return conn->due;
}
