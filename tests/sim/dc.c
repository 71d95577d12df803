// SPDX-License-Identifier: GPL-2.0
/* DC at scale, and where exactly-once delivery is hardest: reclaim, restarts and clocks. */
#include "cases.h"
#include "transport/transport.h"

#define MANY		1000
#define ADDS_EACH	3

static struct qp *dct_new(struct end *end, struct rq *srq)
{
	struct qp_attr attr = qp_defaults(MLX5_QP_ST_DCT, end->cq);

	attr.srq = srq ?: srq_new(end->host, 2, NULL, 0);
	return qp_new(end->host, &attr);
}

static struct qp *dci_new(struct end *end, u32 user_index)
{
	struct qp_attr attr = qp_defaults(MLX5_QP_ST_DCI, end->cq);
	struct qp *qp;

	attr.log_sq = 3;
	attr.user_index = user_index;
	qp = qp_new(end->host, &attr);
	qp_connect(qp, NULL);
	return qp;
}

static struct end target_new(void)
{
	struct end end = end_new(64 * KIB);

	end.qp = dct_new(&end, NULL);
	return end;
}

static struct end initiator_new(void)
{
	struct end end = end_new(64 * KIB);

	end.qp = dci_new(&end, 0);
	return end;
}

static void bad_network(void)
{
	net.drop = 100;
	net.duplicate = 30;
	net.reorder = 100;
	net.jitter = 200 * US;
	net.straggle = 2;
}

static u32 sessions(const struct end *target)
{
	return atomic_read(&target->host->eng.dc_sessions);
}

/* Add one to the target's first word, which must have held @before. */
static void add(struct end *from, struct end *to, u64 before)
{
	struct wr wr = wr_between(MLX5_OPCODE_ATOMIC_FA, from, to, 0, 8);

	expect_success(request(from->qp, &wr));
	expect_eq(mr_word(from->mr, 0), before);
	expect_eq(mr_word(to->mr, 0), before + 1);
}

/* Write @value to one word, and add one to the next. */
static void post_visit(struct end *from, struct end *to, u32 offset, u64 value)
{
	struct wr write = wr_between(MLX5_OPCODE_RDMA_WRITE, from, to, offset, 8);
	struct wr count = wr_between(MLX5_OPCODE_ATOMIC_FA, from, to, offset + 8, 8);

	mr_write(from->mr, offset, &value, sizeof(value));
	post_send(from->qp, &write);
	post_send(from->qp, &count);
}

/* Two rounds, with requests to two targets queued at a time */
static void fan_out(void)
{
	struct end from = initiator_new(), to[3];
	struct rq *srqs[ARRAY_SIZE(to)];
	struct qp *dcts[MANY];

	for (u32 h = 0; h < ARRAY_SIZE(to); h++) {
		to[h] = end_new(64 * KIB);
		srqs[h] = srq_new(to[h].host, 2, NULL, 0);
	}
	for (u32 i = 0; i < MANY; i++)
		dcts[i] = dct_new(&to[i % 3], srqs[i % 3]);
	bad_network();

	for (u32 n = 0; n < 2 * MANY; n += 2) {
		for (u32 k = n; k < n + 2; k++) {
			u32 i = k % MANY;

			to[i % 3].qp = dcts[i];
			post_visit(&from, &to[i % 3], 16 * i, ~(u64)k);
		}
		ring(from.qp);
		for (u32 k = 0; k < 4; k++) {
			struct wc wc = await(from.cq);

			expect_success(wc);
			expect_eq(wc.index, 4 * n + 2 * k);
		}
	}

	sim_run(2 * MYNA_DC_LINGER);
	for (u32 i = 0; i < MANY; i++) {
		for (u32 h = 0; h < ARRAY_SIZE(to); h++) {
			expect_eq(mr_word(to[h].mr, 16 * i), h == i % 3 ? ~(u64)(MANY + i) : 0);
			expect_eq(mr_word(to[h].mr, 16 * i + 8), h == i % 3 ? 2 : 0);
			expect_eq(sessions(&to[h]), 0);
		}
		expect_eq(mr_word(from.mr, 16 * i + 8), 1);
	}
}

struct crowd {
	struct end target;
	struct end ends[4];
	struct qp *dcis[MANY];
	u8 left[MANY];
	bool seen[MANY * ADDS_EACH];
	u32 size;
	u32 done;
};

static struct crowd *crowd_new(u32 size)
{
	struct crowd *crowd = world_alloc(sizeof(*crowd));

	crowd->size = size;
	crowd->target = target_new();
	for (u32 h = 0; h < ARRAY_SIZE(crowd->ends); h++)
		crowd->ends[h] = end_new(64 * KIB);
	return crowd;
}

static void crowd_post(struct crowd *crowd, u32 i)
{
	struct end *end = &crowd->ends[i % ARRAY_SIZE(crowd->ends)];
	struct wr wr = wr_between(MLX5_OPCODE_ATOMIC_FA, end, &crowd->target, 0, 8);

	wr.sge[0] = mr_sge(end->mr, 8 * i, 8);
	post_send(crowd->dcis[i], &wr);
	ring(crowd->dcis[i]);
}

static void crowd_poll(struct crowd *crowd, struct end *end)
{
	struct wc wc;

	while (cq_poll(end->cq, &wc)) {
		u64 old = mr_word(end->mr, 8 * wc.user_index);

		expect(!wc.syndrome, "DCI %#x fails with syndrome %#x, cause %u", wc.qpn,
		       wc.syndrome, wc.cause);
		expect(old < crowd->size * ADDS_EACH && !crowd->seen[old],
		       "an add returns %llu", old);
		crowd->seen[old] = true;
		crowd->done++;
		if (--crowd->left[wc.user_index])
			crowd_post(crowd, wc.user_index);
	}
}

/* All start at once. Each count comes back exactly once, and old packets add nothing. */
static void crowd_run(struct crowd *crowd)
{
	u64 deadline = sim_now + 300 * SECONDS;
	struct end *target = &crowd->target;

	bad_network();
	net.record = 200;
	for (u32 i = 0; i < crowd->size; i++) {
		crowd->dcis[i] = dci_new(&crowd->ends[i % ARRAY_SIZE(crowd->ends)], i);
		crowd->left[i] = ADDS_EACH;
		crowd_post(crowd, i);
	}
	while (crowd->done < crowd->size * ADDS_EACH) {
		expect(sim_step(deadline), "only %u adds complete", crowd->done);
		expect_true(sessions(target) <= target->host->eng.dc_limit);
		for (u32 h = 0; h < ARRAY_SIZE(crowd->ends); h++)
			crowd_poll(crowd, &crowd->ends[h]);
	}

	net.record = 0;
	net_replay(SECONDS);
	sim_run(2 * MYNA_DC_LINGER);
	expect_eq(sessions(target), 0);
	expect_eq(mr_word(target->mr, 0), crowd->done);
}

static void fan_in(void)
{
	crowd_run(crowd_new(MANY));
}

/* One of the hosts shares the target's machine, and so competes without packets. */
static void limit(void)
{
	struct crowd *crowd = crowd_new(200);

	crowd->target.host->eng.dc_limit = between(1, 16);
	crowd->ends[0].host->machine = crowd->target.host;
	crowd->ends[0].host->local_copy = true;
	crowd_run(crowd);
	expect_true(counter(crowd->target.host, MYNA_CNT_DC_BUSY));
}

static void skewed_crowd(void)
{
	struct crowd *crowd = crowd_new(200);

	crowd->target.host->eng.dc_limit = 32;
	for (u32 h = 0; h < nhosts; h++)
		hosts[h]->skew = ((s64)below(2000) - 1000) * 86400 * SECONDS;
	crowd_run(crowd);
}

/* A local initiator loses its slot between two messages, and must then wait like any other. */
static void displaced(void)
{
	struct end to = target_new(), near = end_new(KIB), far = initiator_new();

	to.host->eng.dc_limit = 1;
	near.host->machine = to.host;
	near.host->local_copy = true;
	near.qp = dci_new(&near, 0);
	add(&near, &to, 0);
	add(&far, &to, 1);
	far.host->isolated_until = sim_now + 5 * SECONDS;
	add(&near, &to, 2);
	expect_true(sim_now >= far.host->isolated_until);
}

/* The session ends by agreement, or because the initiator is cut off for too long. */
static void reclaim(void)
{
	struct end to = target_new(), from = initiator_new();

	net.record = 1000;
	for (int i = 0; i < 5; i++)
		add(&from, &to, i);
	net.record = 0;
	expect_eq(sessions(&to), 1);
	if (sim_seed % 2)
		from.host->isolated_until = sim_now + 2 * MYNA_DC_LINGER;
	sim_run(sim_seed % 2 ? 2 * MYNA_DC_LINGER : SECONDS);
	expect_eq(sessions(&to), 0);

	net_replay(one_of(0, MS));
	expect_idle(from.cq);
	expect_eq(sessions(&to), 0);
	add(&from, &to, 5);
	net_replay(0);
	expect_idle(from.cq);
	add(&from, &to, 6);
}

/* After 2^24 PSNs, a packet of an earlier session carries the very PSN that is expected. */
static void former_session(void)
{
	struct end to = target_new(), from = initiator_new(), elsewhere = target_new();
	struct packet *old;

	net.record = 1000;
	add(&from, &to, 0);
	net.record = 0;
	old = net.recorded->next;
	expect_true(old->arrival.host == to.host);
	add(&from, &elsewhere, 0);
	add(&from, &to, 1);

	put_unaligned_be24(from.qp->attr.psn + 3, old->bytes + 9);
	net_inject(old, 0);
	sim_run(MS);
	add(&from, &to, 2);
	expect_eq(counter(to.host, MYNA_CNT_DROP_SEQUENCE), 1);
}

static bool no_answers(struct packet *packet)
{
	return packet->arrival.host == hosts[0];
}

/* An add ran, but its session is gone before the answer arrives: it must fail, not run again. */
static void expiry(void)
{
	struct end to = target_new(), from = initiator_new();
	struct wr wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &from, &to, 0, 8);

	from.qp->attr.timeout = 24;
	qp_reset(from.qp);
	qp_connect(from.qp, NULL);
	net.filter = no_answers;
	post_send(from.qp, &wr);
	ring(from.qp);
	sim_run(MYNA_DC_LINGER + 5 * SECONDS);
	expect_eq(sessions(&to), 0);

	net.filter = NULL;
	expect_outcome(await(from.cq), TRANSPORT_RETRY_EXC_ERR, DC_EXPIRED);
	expect_eq(mr_word(to.mr, 0), 1);
}

/* The host comes back with the same address, QP number and PSN, and its clock anywhere. */
static void restart(void)
{
	struct end to = target_new(), from = initiator_new();
	struct qp_attr attr = from.qp->attr;
	u32 qpn = from.qp->qpn;

	net.record = 1000;
	for (u64 count = 0; count < 24; count += 2) {
		add(&from, &to, count);
		net_replay(50 * US);
		add(&from, &to, count + 1);

		sim_host = from.host;
		myna_engine_reset(&from.host->eng);
		from.host->skew += ((s64)below(3) - 1) * 3600 * SECONDS;
		sim_run(one_of(0, 1, 40) * SECONDS);
		driver_probe(from.host);
		from.mr = mr_new(from.host, KIB, ALL_ACCESS);
		from.cq = cq_new(from.host, 4, false);
		attr.send_cq = from.cq;
		from.qp = qp_new(from.host, &attr);
		qp_connect(from.qp, NULL);
		expect_eq(from.qp->qpn, qpn);
		net_replay(50 * US);
	}
	sim_run(SECONDS);
	expect_eq(mr_word(to.mr, 0), 24);
}

/* A fast clock raises the floors far above a slow clock's stamps. Returns the adds made. */
static u32 raise_floors(struct end *to)
{
	const u32 count = 10 * MYNA_DCT_FLOORS;
	struct end fast = end_new(KIB);

	fast.host->skew = 365 * 86400 * SECONDS;
	for (u32 i = 0; i < count; i++) {
		fast.qp = dci_new(&fast, 0);
		add(&fast, to, i);
	}
	sim_run(SECONDS);
	return count;
}

static void skew(void)
{
	struct end to = target_new(), slow = initiator_new();
	u32 count = raise_floors(&to);
	u64 start = sim_now;

	add(&slow, &to, count);
	expect_true(sim_now - start > 4 * net.latency && sim_now - start < 6 * net.latency);

	/* It has learnt the offset, and a first request again takes one round trip. */
	sim_run(2 * SECONDS);
	start = sim_now;
	add(&slow, &to, count + 1);
	expect_true(sim_now - start < 3 * net.latency);
}

/* More losses in a row than retries alone can bridge, but not than retries and probes */
static bool one_request_in_nine(struct packet *packet)
{
	static unsigned int requests;

	return packet->arrival.host != hosts[0] || !(++requests % 9);
}

/* STALE and BUSY show that the target lives, so each must give all the tries back. */
static void patience(void)
{
	struct end to = target_new(), slow = initiator_new();
	u32 count = raise_floors(&to);
	struct wr wr;

	to.host->eng.dc_limit = 0;
	net.filter = one_request_in_nine;
	wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &slow, &to, 0, 8);
	post_send(slow.qp, &wr);
	ring(slow.qp);
	sim_run(10 * SECONDS);
	expect_true(counter(to.host, MYNA_CNT_DC_BUSY) > 10);

	to.host->eng.dc_limit = 1;
	expect_success(await(slow.cq));
	expect_eq(mr_word(to.mr, 0), count + 1);
}

static void refusals(void)
{
	struct end to = target_new(), from = initiator_new(), other = initiator_new();
	struct wr wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &from, &to, 0, 8);
	struct qp nobody = { .host = to.host, .qpn = 0x4242 };

	wr.key_error = BIT_ULL(below(64));
	expect_outcome(request(from.qp, &wr), REMOTE_ACCESS_ERR, DC_KEY);
	expect_eq(counter(to.host, MYNA_CNT_DC_KEY_VIOLATIONS), 1);
	add(&other, &to, 0);

	qp_reset(from.qp);
	qp_connect(from.qp, NULL);
	add(&from, &to, 1);
	wr.key_error = 0;
	wr.to = &nobody;
	expect_outcome(request(from.qp, &wr), REMOTE_INVAL_REQ_ERR, DC_TARGET);
	expect_eq(counter(to.host, MYNA_CNT_DC_REFUSED), 1);
	add(&other, &to, 2);
}

static struct end receiver_new(void)
{
	struct end end = end_new(64 * KIB);
	struct rq *srq = srq_new(end.host, 2, NULL, 0);
	struct sge sge = mr_sge(end.mr, 0, 64 * KIB);

	end.qp = dct_new(&end, srq);
	post_recv(srq, &sge, 1);
	return end;
}

static bool lose_last_of_send(struct packet *packet)
{
	return packet->bytes[0] != (MYNA_DC | IB_OPCODE_SEND_LAST);
}

/* UCX takes this completion in its stride only with the vendor's code 0x99. */
static void abandoned(void)
{
	struct end from = initiator_new(), to = receiver_new();
	struct wr wr = wr_between(MLX5_OPCODE_SEND, &from, &to, 0, 8 * KIB);
	struct wc wc;

	net.filter = lose_last_of_send;
	expect_outcome(request(from.qp, &wr), TRANSPORT_RETRY_EXC_ERR, NO_ACK);
	wc = await(to.cq);
	expect_eq(wc.syndrome, MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR);
	expect_eq(wc.cause, 0x99);
}

static void bad_source(void)
{
	struct end from = end_new(64 * KIB), to = receiver_new();
	u8 opcode = one_of(MLX5_OPCODE_SEND, MLX5_OPCODE_RDMA_WRITE_IMM);
	struct wr wr = wr_between(opcode, &from, &to, 0, 8);

	to.host->machine = from.host;
	from.host->local_copy = sim_seed % 2;
	from.qp = dci_new(&from, 0);
	wr.sge[0].key++;
	expect_outcome(request(from.qp, &wr), LOCAL_PROT_ERR, KEY_UNKNOWN);
	expect_idle(to.cq);
}

/* After a session's first request, short ones skip sequencing, and longer ones must fit in. */
static void local_run(void)
{
	struct end from = end_new(64 * KIB), to = target_new();
	struct wr read = wr_between(MLX5_OPCODE_RDMA_READ, &from, &to, 0, 8);
	struct wr write = wr_between(MLX5_OPCODE_RDMA_WRITE, &from, &to, 4 * KIB, 9000);

	to.host->machine = from.host;
	from.host->local_copy = true;
	from.qp = dci_new(&from, 0);
	for (u64 count = 0; count < 40; count++) {
		add(&from, &to, count);
		expect_success(request(from.qp, &read));
		expect_eq(mr_word(from.mr, 0), count + 1);
		if (chance(300))
			expect_success(request(from.qp, &write));
		/* The target drops the session meanwhile, and the initiator does not know. */
		if (count == 20) {
			sim_run(500 * MS);
			expect_eq(sessions(&to), 0);
		}
	}
	expect_eq(counter(to.host, MYNA_CNT_DC_SESSIONS), 2);
	expect_eq(counter(to.host, MYNA_CNT_RX_READS), 40);
	expect_eq(counter(from.host, MYNA_CNT_TX_PACKETS), 0);

	read.rkey++;
	expect_outcome(request(from.qp, &read), REMOTE_ACCESS_ERR, PEER_NAK);
}

static void last_ack(void)
{
	struct end from = initiator_new(), to = target_new();

	write_and_leave(&from, &to, MLX5_CMD_OP_DRAIN_DCT);
}

static void drain(void)
{
	struct end to = target_new(), from = initiator_new();
	struct wr wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &from, &to, 0, 8);
	struct wc wc;
	u64 count;

	add(&from, &to, 0);
	net.reorder = 500;
	net.jitter = 50 * US;
	for (int i = 0; i < 4; i++)
		post_send(from.qp, &wr);
	ring(from.qp);
	sim_run(below(70 * US));
	simple_command(to.host, MLX5_CMD_OP_DRAIN_DCT, to.qp->qpn);
	count = mr_word(to.mr, 0);

	sim_run(SECONDS);
	expect_eq(to.host->events[MLX5_EVENT_TYPE_DCT_DRAINED], 1);
	for (int i = 0; i < 4; i++)
		expect_true(cq_poll(from.cq, &wc));
	expect_true(request(from.qp, &wr).syndrome);
	expect_eq(mr_word(to.mr, 0), count);
	simple_command(to.host, MLX5_CMD_OP_DESTROY_DCT, to.qp->qpn);
}

/* Short writes to @count DCTs in turn, 128 at a time. Returns the time for each. */
static u64 write_in_turn(struct end *from, struct end *to, struct qp **dcts, u32 count)
{
	const u32 total = 4096;
	u64 start = sim_now;

	for (u64 posted = 0, done = 0; done < total; done++) {
		for (; posted < total && posted - done < 128; posted++) {
			struct wr wr = wr_between(MLX5_OPCODE_RDMA_WRITE, from, to, 8 * posted, 8);
			u64 word = rand64();

			mr_write(from->mr, 8 * posted, &word, sizeof(word));
			wr.to = dcts[posted % count];
			post_send(from->qp, &wr);
		}
		ring(from->qp);
		expect_success(await(from->cq));
		expect_eq(mr_word(to->mr, 8 * done), mr_word(from->mr, 8 * done));
	}
	return (sim_now - start) / total;
}

static void spread(void)
{
	struct end from = end_new(64 * KIB), to = end_new(64 * KIB);
	struct qp_attr attr = qp_defaults(MLX5_QP_ST_DCI, from.cq);
	struct rq *srq = srq_new(to.host, 2, NULL, 0);
	struct qp *dcts[64];
	u64 one, many;

	attr.log_sq = 8;
	from.qp = qp_new(from.host, &attr);
	qp_connect(from.qp, NULL);
	for (u32 i = 0; i < ARRAY_SIZE(dcts); i++)
		dcts[i] = dct_new(&to, srq);
	net.latency = 50 * US;
	net.mbit = 1000;

	one = write_in_turn(&from, &to, dcts, 1);
	many = write_in_turn(&from, &to, dcts, ARRAY_SIZE(dcts));
	printf("# %llu ns for each write to one target, and %llu to 64 in turn\n", one, many);
	expect_true(many < 2 * one);
}

static bool lose_first_answers(struct packet *packet)
{
	return packet->arrival.host != hosts[0] || sim_now > SECONDS + 50 * MS ||
	       !myna_gid_equal(&packet->from.dgid, hosts[2]->gids);
}

/*
 * A SEND waits for a receive for longer than any target keeps a session. The add that follows
 * it runs once meanwhile, though its answer is lost at first, and a fenced write waits.
 */
static void overtaking(void)
{
	struct end from = initiator_new(), slow = end_new(KIB), other = target_new();
	struct rq *srq = srq_new(slow.host, 2, NULL, 0);
	struct sge sge = mr_sge(slow.mr, 0, 8);
	struct wr wr;

	slow.qp = dct_new(&slow, srq);
	net.latency = 10 * MS;
	net.filter = lose_first_answers;
	wr = wr_between(MLX5_OPCODE_SEND, &from, &slow, 0, 8);
	post_send(from.qp, &wr);
	wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &from, &other, 0, 8);
	post_send(from.qp, &wr);
	wr = wr_between(MLX5_OPCODE_RDMA_WRITE, &from, &other, 8, 8);
	wr.flags |= MLX5_FENCE_MODE_FENCE;
	mr_write(from.mr, 8, "fenced!", 8);
	post_send(from.qp, &wr);
	ring(from.qp);

	sim_run(2 * MYNA_DC_LINGER);
	expect_idle(from.cq);
	expect_eq(mr_word(other.mr, 0), 1);
	expect_eq(mr_word(other.mr, 8), 0);
	expect_eq(sessions(&other), 0);

	post_recv(srq, &sge, 1);
	for (int i = 0; i < 3; i++)
		expect_success(await(from.cq));
	expect_eq(mr_word(other.mr, 0), 1);
	expect_eq(mr_word(other.mr, 8), mr_word(from.mr, 8));
}

const struct test dc_tests[] = {
	{ "dc-fan-out", fan_out, 500, "one DCI serves 1,000 DCTs on 3 hosts under 10% loss" },
	{ "dc-fan-in", fan_in, 500, "1,000 DCIs add on one DCT under 10% loss" },
	{ "dc-limit", limit, 200, "initiators beyond a target's limit wait, and none fails" },
	{ "dc-local-run", local_run, 500, "short requests on one host keep their session in step" },
	{ "dc-displaced", displaced, 500, "a local initiator that has lost its slot waits too" },
	{ "dc-reclaim", reclaim, 50, "packets of a reclaimed session do nothing" },
	{ "dc-former", former_session, 500, "an earlier session's packet is refused, at any PSN" },
	{ "dc-expiry", expiry, 500, "a request that outlives its session fails, and ran once" },
	{ "dc-restart", restart, 50, "a restarted initiator is not taken for its former self" },
	{ "dc-skew", skew, 200, "a slow clock costs one round trip, once" },
	{ "dc-skewed-crowd", skewed_crowd, 200, "clocks that are years apart share a full target" },
	{ "dc-patience", patience, 500, "a refusal for now renews an initiator's tries" },
	{ "dc-refusals", refusals, 200, "a wrong key or number fails only its initiator" },
	{ "dc-abandoned", abandoned, 200, "half a SEND gives its receive back as ConnectX does" },
	{ "dc-bad-source", bad_source, 100, "a sender's bad key takes no receive from its target" },
	{ "dc-last-ack", last_ack, 100, "a DCT that is ended still acknowledges what it took" },
	{ "dc-spread", spread, U32_MAX, "64 targets in turn get half the rate of one" },
	{ "dc-overtaking", overtaking, 500, "one target's wait holds back only fenced requests" },
	{ "dc-drain", drain, 20, "nothing is written after a DCT is drained" },
	{}
};
