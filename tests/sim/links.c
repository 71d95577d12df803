// SPDX-License-Identifier: GPL-2.0
/* Slow links, long paths, lost READ responses, and neighbours that are not myna. */
#include "cases.h"
#include "transport/transport.h"

#define SLOW_MBIT	40
#define SLOW_PAYLOAD	37	/* Mbit/s of that, at an MTU of 1024 */

static struct myna_qp *inside(const struct end *end)
{
	return myna_find(&end->host->eng, MYNA_QP, end->qp->qpn);
}

/* On two machines. For MLX5_QP_ST_DCI, @b gets a DCT. */
static void join(struct end *a, struct end *b, u8 st)
{
	struct qp_attr here = qp_defaults(st, a->cq), there = qp_defaults(st, b->cq);

	here.log_sq = 9;
	if (st == MLX5_QP_ST_DCI) {
		there.st = MLX5_QP_ST_DCT;
		there.srq = srq_new(b->host, 2, NULL, 0);
	}
	a->qp = qp_new(a->host, &here);
	b->qp = qp_new(b->host, &there);
	if (there.srq)
		qp_connect(a->qp, NULL);
	else
		pair_connect(a, b);
}

static void apart(struct end *a, struct end *b, u8 st, u32 memory)
{
	*a = end_new(memory);
	*b = end_new(memory);
	join(a, b, st);
}

static void scramble(const struct end *end, u32 len)
{
	for (u32 at = 0; at < len; at += 256) {
		u64 word = rand64();

		mr_write(end->mr, at, &word, sizeof(word));
	}
}

static void expect_same(const struct end *a, const struct end *b, u32 len)
{
	for (u32 at = 0; at < len; at += 256)
		expect_eq(mr_word(a->mr, at), mr_word(b->mr, at));
}

/* @count requests of @len bytes, @depth at a time. Returns Mbit/s. */
static u64 stream(struct end *a, struct end *b, u8 opcode, u32 len, u32 depth, u32 count)
{
	struct wr wr = wr_between(opcode, a, b, 0, len);
	u64 start = sim_now;

	scramble(opcode == MLX5_OPCODE_RDMA_READ ? b : a, len);
	for (u32 posted = 0, done = 0; done < count; done++) {
		for (; posted < count && posted - done < depth; posted++)
			post_send(a->qp, &wr);
		ring(a->qp);
		expect_success(await(a->cq));
	}
	if (opcode != MLX5_OPCODE_ATOMIC_FA)
		expect_same(a, b, len);
	return 8000ULL * len * count / (sim_now - start);
}

static void slow_interface(void)
{
	net.nic_mbit = SLOW_MBIT;
	net.nic_share = 16 * KIB;
}

static void expect_share_kept(void)
{
	expect(net.nic_peak > net.nic_share / 2 && net.nic_peak < net.nic_share + 2 * KIB,
	       "an interface's queue has held %llu bytes", net.nic_peak);
}

static void interface_share(void)
{
	struct end a, b;
	struct wr wr;

	slow_interface();
	apart(&a, &b, MLX5_QP_ST_UC, MIB);
	scramble(&a, MIB);
	post_recv(&b.qp->rq, &(struct sge){ b.mr->iova, MIB, b.mr->key }, 1);
	wr = wr_between(MLX5_OPCODE_SEND, &a, &b, 0, MIB);
	expect_success(request(a.qp, &wr));
	expect_eq(await(b.cq).len, MIB);
	expect_same(&a, &b, MIB);

	join(&a, &b, one_of(MLX5_QP_ST_RC, MLX5_QP_ST_DCI));
	expect_true(stream(&a, &b, MLX5_OPCODE_RDMA_WRITE, MIB, 2, 2) >= SLOW_PAYLOAD - 2);
	expect_true(stream(&a, &b, MLX5_OPCODE_RDMA_READ, MIB, 2, 2) >= SLOW_PAYLOAD - 2);
	expect_share_kept();
}

/* A round of turns takes longer than all of a QP's retries would. */
static void interface_turns(void)
{
	struct end a = end_new(32 * KIB), b = end_new(32 * KIB);
	const u32 count = 400;
	u64 start, first;

	slow_interface();
	start = sim_now;
	for (u32 i = 0; i < count; i++) {
		struct wr wr;

		join(&a, &b, MLX5_QP_ST_RC);
		wr = wr_between(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, 32 * KIB);
		post_send(a.qp, &wr);
		ring(a.qp);
	}
	expect_success(await(a.cq));
	first = sim_now - start;
	for (u32 i = 1; i < count; i++)
		expect_success(await(a.cq));
	expect_true(first > (sim_now - start) / 4);
	expect_eq(counter(a.host, MYNA_CNT_TIMEOUTS), 0);
	expect_share_kept();
}

/* Returns Mbit/s. Under 2% of the packets may be sent twice. */
static u64 far_stream(u8 st, u8 opcode, u32 len, u32 depth, u32 count, bool was_near)
{
	u64 packets = count * DIV_ROUND_UP(len, KIB), mbit, sent;
	struct host *sender;
	struct end a, b;

	apart(&a, &b, st, max_t(u32, len, KIB));
	sender = opcode == MLX5_OPCODE_RDMA_READ ? b.host : a.host;
	net.mbit = 1000;
	net.latency = 50 * US;
	if (was_near)
		stream(&a, &b, opcode, 8, 1, 4);

	net.latency = 25 * MS;
	sent = counter(sender, MYNA_CNT_TX_PACKETS);
	mbit = stream(&a, &b, opcode, len, depth, count);
	sent = counter(sender, MYNA_CNT_TX_PACKETS) - sent;
	expect(sent < packets + packets / 50, "opcode %#x takes %llu packets for %llu", opcode,
	       sent, packets);
	expect_true(inside(&a)->sq.cwnd.srtt > 45 * MS && inside(&a)->sq.cwnd.srtt < 75 * MS);
	expect_true(inside(&a)->sq.cwnd.size <= MYNA_MAX_WINDOW);
	sim_finish();
	sim_start(sim_seed);
	return mbit;
}

/* Two probes go out before the first answer comes, and must not end slow start. */
static void late_first_answer(void)
{
	struct end a, b;

	apart(&a, &b, MLX5_QP_ST_RC, 64 * KIB);
	net.latency = 32 * MS;
	expect_true(stream(&a, &b, MLX5_OPCODE_RDMA_READ, 64 * KIB, 16, 400) > 90);
}

/* A window of 256 packets would give 42 Mbit/s. */
static void long_path(void)
{
	static const u8 types[] = { MLX5_QP_ST_RC, MLX5_QP_ST_DCI };

	for (u32 i = 0; i < ARRAY_SIZE(types); i++) {
		u64 write = far_stream(types[i], MLX5_OPCODE_RDMA_WRITE, MIB, 16, 48, false);
		u64 read = far_stream(types[i], MLX5_OPCODE_RDMA_READ, MIB, 16, 48, false);

		printf("# %s at a round trip of 50 ms: write %llu, read %llu Mbit/s\n",
		       i ? "DC" : "RC", write, read);
		expect_true(write > 350 && read > 350);
		far_stream(types[i], MLX5_OPCODE_RDMA_READ, 4 * KIB, 1, 200, false);
		far_stream(types[i], MLX5_OPCODE_ATOMIC_FA, 8, 1, 200, false);
		far_stream(types[i], MLX5_OPCODE_ATOMIC_FA, 8, 1, 600, true);
	}
}

#define VERSIONED	(4 * KIB)

/* The oldest and the newest version that a READ into @slot has seen */
static void versions(const struct end *end, u32 slot, u64 *oldest, u64 *newest)
{
	*oldest = U64_MAX;
	*newest = 0;
	for (u32 at = 0; at < VERSIONED; at += KIB) {
		*oldest = min(*oldest, mr_word(end->mr, slot * VERSIONED + at));
		*newest = max(*newest, mr_word(end->mr, slot * VERSIONED + at));
	}
}

/* The target's memory holds the time. Returns the packets that it sends for each hundred. */
static u64 read_clock(u8 st, unsigned int alloc_faults)
{
	const u32 depth = 16, count = 1000;
	u64 seen = 0, oldest, newest;
	struct end a, b;
	struct wc wc;

	apart(&a, &b, st, depth * VERSIONED);
	sim_alloc_faults = alloc_faults;
	for (u32 posted = 0, done = 0; done < count;) {
		for (; posted < count && posted - done < depth; posted++) {
			struct wr wr = wr_between(MLX5_OPCODE_RDMA_READ, &a, &b, 0, VERSIONED);

			wr.sge[0] = mr_sge(a.mr, posted % depth * VERSIONED, VERSIONED);
			post_send(a.qp, &wr);
			ring(a.qp);
		}
		for (u32 at = 0; at < VERSIONED; at += KIB)
			mr_write(b.mr, at, &sim_now, sizeof(sim_now));
		expect(sim_step(sim_now + SECONDS), "READ %u never completes", done);
		for (; cq_poll(a.cq, &wc); done++) {
			expect_success(wc);
			versions(&a, done % depth, &oldest, &newest);
			expect(oldest >= seen, "READ %u sees older memory than the last", done);
			seen = newest;
		}
	}

	sim_alloc_faults = 0;
	net.drop = 0;
	sim_run(2 * SECONDS);
	expect_eq(atomic_read(&a.host->eng.early_bytes) + atomic_read(&b.host->eng.early_bytes), 0);
	return 100 * counter(b.host, MYNA_CNT_TX_BYTES) / (count * VERSIONED);
}

static void read_order(void)
{
	u8 st = sim_seed % 2 ? MLX5_QP_ST_RC : MLX5_QP_ST_DCI;
	u64 sent;

	net.mbit = 1000;
	net.drop = 30;
	sent = read_clock(st, 0);
	/* Most seeds send about 112, and one in sixty more than 125. */
	expect(sent < 160, "%llu bytes are sent for each hundred", sent);

	/* Copies that were not kept, and stray duplicates, make the responder read again. */
	net.drop = 30;
	net.duplicate = one_of(0, 20);
	read_clock(st, one_of(0, 300));
}

/* @pkt reaches @to as if from its peer @from, whose own QP stays out of it. */
static void forge(const struct end *from, const struct end *to, struct myna_pkt *pkt, u64 delay)
{
	u32 size = myna_wire_size(pkt);
	struct packet *packet = must_alloc(sizeof(*packet) + size);

	packet->arrival.host = to->host;
	packet->from.dgid = from->host->gids[GID_IPV4];
	packet->to = to->host->gids[GID_IPV4];
	packet->size = size;
	myna_wire_build(pkt, packet->bytes);
	net_inject(packet, delay);
	free(packet);
}

static void forge_write(const struct end *from, const struct end *to, u32 n, u64 delay)
{
	struct myna_pkt pkt = {};

	myna_pkt_init(&pkt, MYNA_RC, IB_OPCODE_RDMA_WRITE_ONLY, to->qp->qpn,
		      from->qp->attr.psn + n);
	pkt.ack_req = true;
	forge(from, to, &pkt, delay);
}

/* A requester that goes back sends 20 duplicates in each round trip, and never fills the hole. */
static void one_nak(void)
{
	const u32 rounds = 5;
	struct end a, b;

	apart(&a, &b, MLX5_QP_ST_RC, KIB);
	for (u32 round = 0; round < rounds; round++) {
		for (u32 n = 0; n < 30; n++)
			if (n != 20)
				forge_write(&a, &b, n, n * 200 * US);
		sim_run(10 * MS);
		expect_true(counter(b.host, MYNA_CNT_TX_SEQ_NAKS) <= round + 1);
	}
	expect_true(counter(b.host, MYNA_CNT_TX_SEQ_NAKS) > 1);
}

static u32 ack_requests;

static bool count_ack_requests(struct packet *packet)
{
	ack_requests += packet->bytes[8] >> 7;	/* the BTH's AckReq */
	return true;
}

/* A storage target writes the data unsignaled, and then answers. */
static void shared_ack(void)
{
	struct wr data, answer;
	struct end a, b;

	apart(&a, &b, MLX5_QP_ST_RC, 4 * KIB);
	stream(&a, &b, MLX5_OPCODE_RDMA_WRITE, 8, 1, 1);
	data = wr_between(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, 4 * KIB);
	answer = wr_between(MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, 16);
	data.flags = 0;
	net.filter = count_ack_requests;
	ack_requests = 0;
	for (int i = 0; i < 16; i++) {
		post_send(a.qp, &data);
		post_send(a.qp, &answer);
		ring(a.qp);
		expect_success(await(a.cq));
	}
	/* Five of the 80 packets are sixteenths, and one of those ends an answer. */
	expect_eq(ack_requests, 16 + 4);

	/* An answer that cannot go out must not leave the data without an ACK. */
	answer.sge[0].key ^= 1;
	post_send(a.qp, &data);
	post_send(a.qp, &answer);
	ring(a.qp);
	expect_eq(await(a.cq).syndrome, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	expect_eq(counter(a.host, MYNA_CNT_RETRANSMITS), 0);
}

static struct end card, server;
static u64 longest_wait, last_cnp;

/* The card's half of DCQCN, behind a switch that marks after a millisecond in its queue */
static bool send_cnps(struct packet *packet)
{
	u64 wait = max(card.host->link_free_at, sim_now) - sim_now;
	struct myna_pkt pkt = {};

	if (packet->arrival.host != card.host)
		return true;

	longest_wait = max(longest_wait, wait);
	if (wait > MS && sim_now + wait > last_cnp + 50 * US) {
		last_cnp = sim_now + wait;
		myna_pkt_init(&pkt, MYNA_RC, MYNA_OP_CNP, server.qp->qpn, 0);
		forge(&card, &server, &pkt, wait + 2 * net.latency);
	}
	return true;
}

/* A card reads 16 MiB at once, through a link of a quarter of the responder's rate. */
static void paced_responses(void)
{
	const u32 len = 16 * MIB;
	struct myna_pkt pkt = {};
	u64 start = sim_now, mbit;

	apart(&card, &server, MLX5_QP_ST_RC, KIB);
	server.mr = mr_huge(server.host, len);
	net.nic_mbit = 1000;
	net.nic_share = 16 * KIB;
	net.mbit = 250;
	net.filter = send_cnps;
	last_cnp = 0;

	myna_pkt_init(&pkt, MYNA_RC, IB_OPCODE_RDMA_READ_REQUEST, server.qp->qpn,
		      card.qp->attr.psn);
	pkt.va = server.mr->iova;
	pkt.rkey = server.mr->key;
	pkt.dma_len = len;
	forge(&card, &server, &pkt, 0);
	sim_run(100 * MS);
	longest_wait = 0;
	sim_run(2 * SECONDS);

	mbit = 8000ULL * len / (card.host->link_free_at - start);
	printf("# %llu Mbit/s of 250, with a queue of up to %llu us\n", mbit, longest_wait / US);
	expect_eq(counter(server.host, MYNA_CNT_TX_PACKETS), len / KIB);
	expect_true(mbit > 185 && longest_wait < 10 * MS);
}

/* TCP Reno with selective acknowledgments: a segment's fate is known a round trip later. */
#define SEGMENT		1448

static struct {
	struct host *to;
	double window;
	u32 in_flight;
	u64 bytes;
	u64 cut_at;
} tcp;

struct segment {
	struct event fate;
	u64 sent_at;
	bool lost;
};

static void tcp_send(void);

static void tcp_learn(struct event *event)
{
	struct segment *segment = container_of(event, struct segment, fate);

	tcp.in_flight--;
	if (!segment->lost) {
		tcp.bytes += SEGMENT;
		tcp.window += tcp.cut_at ? 1 / tcp.window : 1;
	} else if (segment->sent_at > tcp.cut_at) {
		tcp.window = max(tcp.window / 2, 2.0);
		tcp.cut_at = sim_now;
	}
	tcp_send();
}

static void tcp_send(void)
{
	for (; tcp.in_flight + 1 <= tcp.window; tcp.in_flight++) {
		struct segment *segment = world_alloc(sizeof(*segment));
		u64 wait = 0;

		segment->fate = (struct event){ tcp_learn, tcp.to };
		segment->sent_at = sim_now;
		segment->lost = !net_enqueue(tcp.to, SEGMENT + 24, &wait);
		/* Without some jitter, one flow's packets would always find the queue full. */
		event_at(&segment->fate, tcp.to->link_free_at + 2 * net.latency + below(300 * US));
	}
}

static void beside_tcp(void)
{
	static const u8 opcodes[] = { MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_READ };

	for (u32 i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		u8 opcode = opcodes[i % 2];
		u64 start, ours, theirs;
		struct end a, b;

		apart(&a, &b, MLX5_QP_ST_RC, 64 * KIB);
		net.mbit = SLOW_MBIT;
		net.latency = 500 * US;
		net.queue = i < 2 ? 13 * MS : 52 * MS;
		tcp = (typeof(tcp)){ .to = i % 2 ? a.host : b.host, .window = 10 };
		tcp_send();

		start = sim_now;
		ours = stream(&a, &b, opcode, 64 * KIB, 16, 400);
		theirs = 8000 * tcp.bytes / (sim_now - start);
		printf("# queue of %llu ms: %s %llu, TCP %llu Mbit/s\n", net.queue / MS,
		       i % 2 ? "read" : "write", ours, theirs);
		expect_true(theirs >= SLOW_MBIT * 4 / 10 && ours >= SLOW_MBIT / 5);
		sim_finish();
		sim_start(sim_seed);
	}
}

const struct test links_tests[] = {
	{ "interface-share", interface_share, 250, "every packet waits for a slow interface" },
	{ "interface-turns", interface_turns, U32_MAX, "QPs take turns there, and none times out" },
	{ "long-path", long_path, U32_MAX, "a round trip of 50 ms is learnt, and the path filled" },
	{ "late-answer", late_first_answer, U32_MAX, "early probes leave the window alone" },
	{ "read-order", read_order, 100, "READs repeat only what is lost, and stay in order" },
	{ "one-nak", one_nak, U32_MAX, "duplicates draw one sequence NAK in a round trip" },
	{ "shared-ack", shared_ack, U32_MAX, "unsignaled data shares the ACK of what follows" },
	{ "paced-responses", paced_responses, U32_MAX, "CNPs slow a long READ's responses" },
	{ "beside-tcp", beside_tcp, U32_MAX, "TCP keeps its share of a congested link" },
	{}
};
