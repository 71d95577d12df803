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

/* Returns 0, or the cause for which the payload could not be read. */
static int send_reply(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	rx->budget--;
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

/* Send the next part of a READ response. Returns true once it is over. */
static bool send_data(struct myna_conn *conn, struct myna_rx *rx, struct myna_response *rsp)
{
	u32 len = min_t(u32, rsp->len, rx->burst << conn->log_mtu);
	struct mlx5_wqe_data_seg range = myna_range(rsp->rkey, rsp->va, len);
	struct myna_owner owner = conn->qp->owner;
	struct myna_pkt pkt;
	int cause;

	owner.pd = rsp->pd;
	init_reply(conn, &pkt, read_op(!rsp->started, len == rsp->len), rsp->psn);
	pkt.len = len;
	pkt.npsn = myna_packets(len, conn->log_mtu);
	pkt.data = myna_buf_keyed(&owner, &range, 1, 0, MLX5_PERM_REMOTE_READ);
	cause = send_reply(conn, rx, &pkt);
	if (cause) {
		/* The rkey became invalid after admission. For a duplicate READ that is normal. */
		if (rsp->repeated)
			return true;
		WRITE_ONCE(conn->nresponses, 0);
		conn->epsn = rsp->psn;
		myna_conn_fail(conn, MYNA_NAK_ACCESS, cause);
		return false;
	}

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
	send_reply(conn, rx, &pkt);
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
	} else if (pkt.syndrome != MYNA_ACK) {
		myna_count(counters, TX_RNR_NAKS, 1);
	}
	send_reply(conn, rx, &pkt);
}

/* Returns true if the budget ran out first. */
bool myna_reply_all(struct myna_conn *conn, struct myna_rx *rx)
{
	lockdep_assert_held(&conn->qp->rq.lock);
	while (conn->nresponses) {
		struct myna_response *rsp = response_at(conn, 0);

		if (rx->budget <= 0)
			return true;

		if (rsp->atomic)
			send_original(conn, rx, rsp);
		else if (!send_data(conn, rx, rsp))
			continue;
		conn->first_response = (conn->first_response + 1) % MYNA_MAX_RD_ATOMIC;
		WRITE_ONCE(conn->nresponses, conn->nresponses - 1);
	}
	if (conn->due)
		send_ack(conn, rx);
	return false;
}
