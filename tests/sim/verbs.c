// SPDX-License-Identifier: GPL-2.0
/* Rules of the verbs that random traffic does not reach, or cannot judge exactly. */
#include "cases.h"
#include "transport/transport.h"

#define TIMEOUT_UNIT	4096ULL

static void post_buffer(struct end *end, u32 offset, u32 len)
{
	struct sge sge = mr_sge(end->mr, offset, len);

	post_recv(&end->qp->rq, &sge, 1);
}

static struct wc simple(u8 opcode, struct end *from, struct end *to, u32 len)
{
	struct wr wr = wr_between(opcode, from, to, 0, len);

	return request(from->qp, &wr);
}

static void reconnect(struct end *a, struct end *b)
{
	sim_run(SECONDS);
	qp_reset(a->qp);
	qp_reset(b->qp);
	pair_connect(a, b);
}

static void dead_peer(void)
{
	struct end a, b;
	u64 start, due;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	a.qp->attr.timeout = between(12, 18);
	a.qp->attr.retry_count = below(8);
	pair_connect(&a, &b);
	qp_move(b.qp, MLX5_CMD_OP_2ERR_QP);

	start = sim_now;
	due = (a.qp->attr.retry_count + 1) * (TIMEOUT_UNIT << a.qp->attr.timeout);
	expect_outcome(simple(MLX5_OPCODE_RDMA_WRITE, &a, &b, 5000),
		       TRANSPORT_RETRY_EXC_ERR, NO_ACK);
	expect_true(sim_now - start >= due && sim_now - start < due + MS);
	expect_eq(qp_state(a.qp), MLX5_QP_STATE_ERR);
}

static void outages(void)
{
	struct end a, b;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	b.host->machine = b.host;
	a.qp->attr.retry_count = 2;
	pair_connect(&a, &b);
	for (u64 count = 1; count <= 5; count++) {
		b.host->isolated_until = sim_now + (TIMEOUT_UNIT << a.qp->attr.timeout) * 3 / 2;
		expect_success(simple(MLX5_OPCODE_ATOMIC_FA, &a, &b, 8));
		expect_eq(mr_word(b.mr, 0), count);
	}
	expect_true(counter(a.host, MYNA_CNT_TIMEOUTS) >= 5);
}

static u64 to_lose;

/* A bit for each packet from now on. Hole reports come many times, which must change nothing. */
static bool lose_chosen(struct packet *packet)
{
	bool lost = to_lose & 1;

	for (int i = 0; i < 4 && packet->bytes[0] == 0xe2; i++)
		net_inject(packet, net.latency);
	to_lose >>= 1;
	return !lost;
}

/* Write 64 packets but for @lost. One round trip must repair them. Returns the window. */
static u32 write_with_holes(u64 lost)
{
	struct myna_qp *qp;
	struct end a, b;
	u64 start;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	b.host->machine = b.host;
	pair_connect(&a, &b);
	net.filter = lose_chosen;
	net.latency = MS;
	to_lose = lost;
	start = sim_now;
	expect_success(simple(MLX5_OPCODE_RDMA_WRITE, &a, &b, 64 * KIB));
	expect_true(sim_now - start < 5 * net.latency);
	expect_true(counter(a.host, MYNA_CNT_RETRANSMITS) <= 2U * __builtin_popcountll(lost));
	qp = myna_find(&a.host->eng, MYNA_QP, a.qp->qpn);
	return qp->sq.cwnd.size;
}

static void holes(void)
{
	u32 clean = write_with_holes(0);

	expect_eq(write_with_holes(BIT_ULL(below(63))), clean);
	expect_eq(write_with_holes(0x3000100040002ULL << below(8)), clean);
	expect_true(write_with_holes(0xfff0ULL << below(40)) < 64);
}

static void rnr(void)
{
	/* Some of the specification's timer codes, in microseconds */
	static const u32 timers[][2] = { { 0, 655360 }, { 1, 10 }, { 3, 30 }, { 12, 640 },
					 { 17, 3840 }, { 31, 491520 } };
	const u32 *timer = timers[below(ARRAY_SIZE(timers))];
	struct end a, b;
	u64 start, due;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	a.qp->attr.rnr_retry = below(7);
	b.qp->attr.min_rnr = timer[0];
	pair_connect(&a, &b);

	start = sim_now;
	due = a.qp->attr.rnr_retry * timer[1] * US;
	expect_outcome(simple(MLX5_OPCODE_SEND, &a, &b, 100), RNR_RETRY_EXC_ERR, NO_RECEIVE);
	expect_true(sim_now - start >= due && sim_now - start < due + 200 * US);
	expect_eq(counter(b.host, MYNA_CNT_TX_RNR_NAKS), a.qp->attr.rnr_retry + 1);
	expect_eq(qp_state(b.qp), MLX5_QP_STATE_RTS);
}

/* Each retry takes a round trip, during which the cause of the wait is still the same. */
static void rnr_shows(void)
{
	struct end a, b;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	a.qp->attr.rnr_retry = 7;
	b.qp->attr.min_rnr = 1;
	pair_connect(&a, &b);
	wr = wr_between(MLX5_OPCODE_SEND, &a, &b, 0, 8);
	post_send(a.qp, &wr);
	ring(a.qp);
	sim_run(MS);
	for (int i = 0; i < 20; i++) {
		sim_run(below(100 * US));
		expect_eq(qp_wait(a.qp), MYNA_WAIT_RNR);
	}

	qp_move(b.qp, MLX5_CMD_OP_2ERR_QP);
	sim_run(2 * TIMEOUT_UNIT << a.qp->attr.timeout);
	expect_eq(qp_wait(a.qp), MYNA_WAIT_ACK);
}

static void last_ack(void)
{
	static const u16 endings[] = {
		MLX5_CMD_OP_2ERR_QP, MLX5_CMD_OP_2RST_QP, MLX5_CMD_OP_DESTROY_QP,
	};
	struct end a, b;

	for (u32 i = 0; i < ARRAY_SIZE(endings); i++) {
		pair_new(&a, &b, MLX5_QP_ST_RC);
		pair_connect(&a, &b);
		write_and_leave(&a, &b, endings[i]);
	}
}

static bool repeat_reads(struct packet *packet)
{
	if (packet->bytes[0] == IB_OPCODE_RC_RDMA_READ_REQUEST)
		net_inject(packet, (sim_now / SECONDS + 2) * SECONDS - sim_now + net.sent);
	return true;
}

/* Copies of finished READs arrive together, and the key goes while they are answered. */
static void stray_reads(void)
{
	struct myna_qp *qp;
	struct end a, b;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	b.host->machine = b.host;
	a.qp->attr.log_mtu = 8;
	b.qp->attr.log_mtu = 8;
	pair_connect(&a, &b);
	net.filter = repeat_reads;
	net.batch = US;
	expect_success(simple(MLX5_OPCODE_RDMA_READ, &a, &b, 64 * KIB));

	qp = myna_find(&b.host->eng, MYNA_QP, b.qp->qpn);
	while (!qp->rq.conn.nresponses)
		expect(sim_step(sim_now + 3 * SECONDS), "no copy waits for its answer");
	simple_command(b.host, MLX5_CMD_OP_DESTROY_MKEY, b.mr->key >> 8);
	sim_run(SECONDS);
	expect_eq(qp_state(b.qp), MLX5_QP_STATE_RTS);
	expect_success(simple(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0));
}

static void rights(void)
{
	static const u8 needs[][2] = {
		{ MLX5_OPCODE_RDMA_WRITE, MLX5_PERM_REMOTE_WRITE },
		{ MLX5_OPCODE_RDMA_READ, MLX5_PERM_REMOTE_READ },
		{ MLX5_OPCODE_ATOMIC_FA, MLX5_PERM_ATOMIC },
	};
	struct end a, b;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	mr_write(a.mr, 0, "changed", 8);
	for (u32 i = 0; i < ARRAY_SIZE(needs); i++) {
		struct end weak = b;

		b.qp->attr.access = MYNA_PERM_REMOTE & ~needs[i][1];
		reconnect(&a, &b);
		expect_outcome(simple(needs[i][0], &a, &b, 8), REMOTE_INVAL_REQ_ERR, PEER_NAK);
		expect_eq(mr_word(b.mr, 0), 0);

		b.qp->attr.access = MYNA_PERM_REMOTE;
		weak.mr = mr_new(b.host, 8, ALL_ACCESS & ~needs[i][1]);
		mr_write(weak.mr, 0, NULL, 8);
		reconnect(&a, &b);
		expect_outcome(simple(needs[i][0], &a, &weak, 8), REMOTE_ACCESS_ERR, PEER_NAK);
		expect_eq(mr_word(weak.mr, 0), 0);
		expect_eq(qp_state(b.qp), MLX5_QP_STATE_ERR);
	}
	sim_run(MS);
	expect_eq(b.host->events[MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR], ARRAY_SIZE(needs));
	expect_eq(b.host->events[MLX5_EVENT_TYPE_WQ_ACCESS_ERROR], ARRAY_SIZE(needs));
}

static void foreign_keys(void)
{
	struct end a, b, other;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	pair_connect(&a, &b);
	wr = wr_between(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, 8);
	wr.sge[0] = (struct sge){ .addr = dma_alloc(8), .len = 8 };
	wr.sge[0].key = mkey_new(a.host, MLX5_MKC_ACCESS_MODE_PA, false);
	expect_outcome(request(a.qp, &wr), LOCAL_PROT_ERR, KEY_OWNER);

	reconnect(&a, &b);
	other = b;
	b.host->pd = simple_command(b.host, MLX5_CMD_OP_ALLOC_PD, 0);
	other.mr = mr_new(b.host, 8, ALL_ACCESS);
	expect_outcome(simple(MLX5_OPCODE_RDMA_READ, &a, &other, 8), REMOTE_ACCESS_ERR, PEER_NAK);

	reconnect(&a, &b);
	expect_success(simple(MLX5_OPCODE_RDMA_READ, &a, &b, 8));
	simple_command(b.host, MLX5_CMD_OP_DESTROY_MKEY, b.mr->key >> 8);
	expect_outcome(simple(MLX5_OPCODE_RDMA_READ, &a, &b, 8), REMOTE_ACCESS_ERR, PEER_NAK);
}

static struct wc change_key(struct qp *qp, const struct umr *umr)
{
	u8 wqe[WQE_ROOM * MLX5_SEND_WQE_BB] __aligned(8) = {};

	wqe_post(qp, wqe, umr_build(qp, umr, wqe));
	ring(qp);
	return await(qp->attr.send_cq);
}

static void window(void)
{
	struct umr bind = { .access = MLX5_PERM_REMOTE_WRITE, .type2 = true, .len = 16 };
	struct wr write, send;
	struct end a, b;
	struct wc wc;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	pair_connect(&a, &b);
	bind.key = mkey_new(b.host, MLX5_MKC_ACCESS_MODE_KLMS, true);
	bind.list = mr_sge(b.mr, 800, bind.len);
	expect_success(change_key(b.qp, &bind));

	mr_write(a.mr, 0, "through", 8);
	write = wr_between(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, 8);
	write.rkey = bind.key;
	write.raddr = 8;
	expect_success(request(a.qp, &write));
	expect_eq(mr_word(b.mr, 808), mr_word(a.mr, 0));

	post_buffer(&b, 0, 8);
	send = wr_between(MLX5_OPCODE_SEND_INVAL, &a, &b, 0, 8);
	send.imm = bind.key;
	expect_success(request(a.qp, &send));
	wc = await(b.cq);
	expect_eq(wc.opcode, MLX5_CQE_RESP_SEND_INV);
	expect_eq(wc.imm, bind.key);
	expect_outcome(request(a.qp, &write), REMOTE_ACCESS_ERR, PEER_NAK);
}

static void flush(void)
{
	struct end a, b;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	pair_connect(&a, &b);
	post_buffer(&a, 0, 8);
	qp_move(a.qp, MLX5_CMD_OP_2ERR_QP);
	expect_outcome(await(a.cq), WR_FLUSH_ERR, MODIFY);

	sim_run(SECONDS);
	post_buffer(&a, 0, 8);
	expect_outcome(await(a.cq), WR_FLUSH_ERR, MODIFY);
	expect_outcome(simple(MLX5_OPCODE_SEND, &a, &b, 8), WR_FLUSH_ERR, MODIFY);
	expect_idle(a.cq);
}

static void send_queue_error(void)
{
	struct end a, b;

	pair_new(&a, &b, one_of(MLX5_QP_ST_UC, MLX5_QP_ST_UD));
	pair_connect(&a, &b);
	post_buffer(&a, 0, 100);
	post_buffer(&b, 0, 100);
	expect_outcome(simple(MLX5_OPCODE_RDMA_READ, &a, &b, 8), LOCAL_QP_OP_ERR, BAD_OPCODE);
	expect_eq(qp_state(a.qp), MLX5_QP_STATE_SQER);
	expect_eq(simple(MLX5_OPCODE_SEND, &a, &b, 8).syndrome, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);

	expect_success(simple(MLX5_OPCODE_SEND, &b, &a, 8));
	expect_eq(await(a.cq).opcode, MLX5_CQE_RESP_SEND);
	qp_move(a.qp, MLX5_CMD_OP_SQERR2RTS_QP);
	expect_success(simple(MLX5_OPCODE_SEND, &a, &b, 8));
	expect_eq(await(b.cq).opcode, MLX5_CQE_RESP_SEND);
}

static void datagrams(void)
{
	static const union ib_gid group = { { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct end a, b;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_UD);
	pair_connect(&a, &b);
	for (int i = 0; i < 3; i++)
		post_buffer(&b, 0, 100);
	wr = wr_between(MLX5_OPCODE_SEND, &a, &b, 0, 60);
	wr.key_error = 1;
	expect_success(request(a.qp, &wr));
	expect_idle(b.cq);
	expect_eq(counter(b.host, MYNA_CNT_DROP_QKEY), 1);

	expect_success(simple(MLX5_OPCODE_SEND, &a, &b, 61));
	expect_outcome(await(b.cq), LOCAL_LENGTH_ERR, TOO_LONG);

	wr.key_error = 0;
	wr.group = &group;
	qp_join(b.qp, &group, true);
	expect_success(request(a.qp, &wr));
	expect_eq(await(b.cq).len, 100);
	qp_join(b.qp, &group, false);
	expect_success(request(a.qp, &wr));
	expect_idle(b.cq);

	qp_join(b.qp, &group, true);
	post_buffer(&b, 0, 100);
	post_send(a.qp, &wr);
	ring(a.qp);
	simple_command(a.host, MLX5_CMD_OP_DESTROY_QP, a.qp->qpn);
	expect_eq(await(b.cq).len, 100);
}

static void overrun(void)
{
	struct qp_attr attr;
	struct end a, b;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	attr = qp_defaults(MLX5_QP_ST_RC, cq_new(a.host, 2, false));
	a.qp = qp_new(a.host, &attr);
	pair_connect(&a, &b);
	wr = wr_between(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, 8);
	for (int posted = 1; posted <= 5; posted++) {
		post_send(a.qp, &wr);
		ring(a.qp);
		sim_run(MS);
		expect_eq(a.host->events[MLX5_EVENT_TYPE_CQ_ERROR], posted == 5);
	}
	expect_eq(qp_state(a.qp), MLX5_QP_STATE_ERR);
	for (int i = 0; i < 4; i++)
		expect_success(await(attr.send_cq));
	expect_idle(attr.send_cq);
}

static void solicited(void)
{
	struct end a, b;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	pair_connect(&a, &b);
	cq_arm(b.cq, true);
	wr = wr_between(MLX5_OPCODE_SEND, &a, &b, 0, 8);
	for (int sent = 1; sent <= 3; sent++) {
		post_buffer(&b, 0, 8);
		expect_success(request(a.qp, &wr));
		sim_run(MS);
		expect_eq(b.host->events[MLX5_EVENT_TYPE_COMP], sent > 1);
		wr.flags |= MLX5_WQE_CTRL_SOLICITED;
	}
}

/* WQE counters have 16 bits, and a long run takes every ring round many times. */
static void wrap(void)
{
	const u32 batch = 60, adds = 1200 * batch;
	struct end a, b;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	pair_connect(&a, &b);
	net.drop = 10;
	wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &a, &b, 0, 8);
	for (u32 done = 0; done < adds; done += batch) {
		for (u32 i = 0; i < batch; i++)
			post_send(a.qp, &wr);
		ring(a.qp);
		for (u32 i = 0; i < batch; i++)
			expect_eq(await(a.cq).index, (u16)(done + i));
		expect_eq(mr_word(a.mr, 0), done + batch - 1);
	}
	expect_eq(mr_word(b.mr, 0), adds);
}

/* At the smallest MTU, which only direct copies can afford here, it spans half of all PSNs. */
static void longest(void)
{
	const u32 len = BIT(MYNA_LOG_MAX_MSG);
	struct end a, b;
	struct wr wr;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	a.qp->attr.log_mtu = a.host->local_copy ? 8 : 12;
	b.qp->attr.log_mtu = a.qp->attr.log_mtu;
	pair_connect(&a, &b);
	a.mr = mr_huge(a.host, len);
	b.mr = mr_huge(b.host, len);
	net.drop = 1;

	mr_write(a.mr, len - 8, "the end", 8);
	post_buffer(&b, 0, 0);
	wr = wr_between(MLX5_OPCODE_RDMA_WRITE_IMM, &a, &b, 0, len / 2);
	wr.sge[wr.nsge++] = mr_sge(a.mr, len / 2, len / 2);
	expect_success(request(a.qp, &wr));
	expect_eq(await(b.cq).len, len);
	expect_eq(mr_word(b.mr, len - 8), mr_word(a.mr, len - 8));

	mr_write(b.mr, len - 8, "changed", 8);
	wr.opcode = MLX5_OPCODE_RDMA_READ;
	expect_eq(request(a.qp, &wr).len, len);
	expect_eq(mr_word(a.mr, len - 8), mr_word(b.mr, len - 8));

	wr.sge[wr.nsge++] = mr_sge(a.mr, 0, 1);
	expect_outcome(request(a.qp, &wr), LOCAL_LENGTH_ERR, TOO_LONG);
}

/* Short WRITEs and adds in one turn, of which one has a bad key. Only those before it act. */
static void short_run(void)
{
	u32 count = between(2, 40), bad = below(count), adds = 0, bytes = 0;
	bool remote = chance(500);
	struct end a, b;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	pair_connect(&a, &b);
	for (u32 i = 0; i < count; i++) {
		u8 opcode = one_of(MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_ATOMIC_FA);
		struct wr wr = wr_between(opcode, &a, &b, 8 * i, 8);

		mr_write(a.mr, 8 * i, &(u64){ 1 }, 8);
		if (i == bad)
			*(remote ? &wr.rkey : &wr.sge[0].key) ^= 1;
		adds += i < bad && opcode == MLX5_OPCODE_ATOMIC_FA;
		bytes += i < bad && opcode == MLX5_OPCODE_RDMA_WRITE ? 8 : 0;
		post_send(a.qp, &wr);
	}
	ring(a.qp);

	for (u32 i = 0; i < bad; i++)
		expect_success(await(a.cq));
	if (remote)
		expect_outcome(await(a.cq), REMOTE_ACCESS_ERR, PEER_NAK);
	else
		expect_outcome(await(a.cq), LOCAL_PROT_ERR, KEY_UNKNOWN);
	sim_run(SECONDS);
	for (u32 i = 0; i < count; i++)
		expect_eq(mr_word(b.mr, 8 * i), i < bad);
	expect_eq(counter(b.host, MYNA_CNT_RX_ATOMICS), adds);
	expect_eq(counter(b.host, MYNA_CNT_RX_WRITES), bad - adds);
	/* The bad request may have counted as well. */
	if (a.host->local_copy)
		expect_true(counter(a.host, MYNA_CNT_LOCAL_BYTES) - bytes <= 8);
}

/* On one host, a responder knows which QP sends, and checks the PSN as for a packet. */
static void strangers(void)
{
	struct end a, b;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	a.host->local_copy = true;
	qp_connect(b.qp, a.qp);
	if (chance(500))
		a.qp = qp_new(a.host, &a.qp->attr);
	else
		a.qp->attr.psn = (a.qp->attr.psn + 1) & MYNA_24BIT;
	qp_connect(a.qp, b.qp);

	mr_write(a.mr, 0, "unasked", 8);
	expect_outcome(simple(MLX5_OPCODE_RDMA_WRITE, &a, &b, 8), TRANSPORT_RETRY_EXC_ERR, NO_ACK);
	expect_eq(mr_word(b.mr, 0), 0);
}

const struct test verbs_tests[] = {
	{ "dead-peer", dead_peer, 10, "retries end in the time that the QP's attributes give" },
	{ "outages", outages, 100, "progress gives a QP all its retries back" },
	{ "holes", holes, 100, "a round trip fills all holes; only heavy loss cuts the window" },
	{ "rnr", rnr, 10, "RNR retries keep to their count and their timer" },
	{ "rnr-shows", rnr_shows, 100, "a dump blames the missing receive until the peer is mute" },
	{ "last-ack", last_ack, 100, "a QP that is ended still acknowledges what it took" },
	{ "stray-reads", stray_reads, 100, "a repeated READ whose key has gone ends no QP" },
	{ "rights", rights, 100, "a QP or key that lacks a right refuses, with its own status" },
	{ "foreign-keys", foreign_keys, 100, "DMA, foreign and dead keys are refused" },
	{ "short-run", short_run, 5, "a run of short requests stops at the one with a bad key" },
	{ "strangers", strangers, 5, "a direct copy from the wrong QP or PSN has no effect" },
	{ "window", window, 100, "a window grants its range until a send invalidates it" },
	{ "flush", flush, 100, "a QP in error flushes what is posted before and after" },
	{ "sq-error", send_queue_error, 100, "UC and UD go on receiving in SQE, and recover" },
	{ "datagrams", datagrams, 100, "Q_Keys, lengths, groups, and a send just before destroy" },
	{ "overrun", overrun, 100, "a full CQ raises an event and overwrites nothing" },
	{ "solicited", solicited, 100, "a solicited arm gives one event, for a solicited entry" },
	{ "wrap", wrap, 500, "72,000 adds under loss wrap every counter" },
	{ "longest", longest, 5000, "2 GiB can be written and read, and no more" },
	{}
};
