// SPDX-License-Identifier: GPL-2.0
/* Completion events, one for each arm, and asynchronous events. */
#include "end.h"

static void arm(struct end *e, bool solicited_only)
{
	OK(ibv_req_notify_cq(e->cq, solicited_only));
}

static void take_event(struct end *e)
{
	struct ibv_cq *cq;
	void *context;

	CHECK(readable(e->channel->fd, PATIENCE));
	OK(ibv_get_cq_event(e->channel, &cq, &context));
	CHECK(cq == e->cq && context == e);
	ibv_ack_cq_events(cq, 1);
}

static bool silent(struct end *e)
{
	return !readable(e->channel->fd, QUIET);
}

static void one_per_arm(void)
{
	struct end *a = PAIR();

	RUN(a, WRITE, 8);
	CHECK(silent(a));
	/* The arm's sequence number has two bits. */
	for (int round = 0; round < 5; round++) {
		step("round %d", round);
		arm(a, false);
		if (round == 1)
			arm(a, false);
		CHECK(round > 1 || silent(a));
		RUN(a, WRITE, 8);
		take_event(a);
		RUN(a, WRITE, 8);
		CHECK(silent(a));
	}
}

/* The first arm of a new CQ writes a record of all zeroes. */
static void first_arm(void)
{
	struct end *a = PAIR(), *b = a->peer;

	arm(b, false);
	CHECK(silent(b));
	post_recv(b, 1, 0, 8);
	POST(a, SEND, 8);
	take_event(b);
	DONE(b, 1);
}

static void arm_behind_fires(void)
{
	struct end *a = PAIR();

	POST(a, WRITE, 8, .id = 1);
	POST(a, WRITE, 8, .id = 2);
	DONE(a, 1);
	CHECK(silent(a));
	arm(a, false);
	take_event(a);
	DONE(a, 2);
}

static void solicited_only(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (const enum ibv_wr_opcode *o = data_opcodes; o < END_OF(data_opcodes); o++) {
		u32 len = transport == UD ? 100 : 3000;

		if (!takes_receive(*o) || !supported(*o))
			continue;
		step("opcode %d", *o);
		arm(b, true);
		RUN(a, *o, len);
		CHECK(silent(b));
		RUN(a, *o, len, .flags = IBV_SEND_SOLICITED);
		take_event(b);
	}

	step("an arm for every completion widens it");
	arm(b, true);
	arm(b, false);
	RUN(a, SEND, 8);
	take_event(b);

	step("an error counts as solicited, and a good send does not");
	arm(a, true);
	RUN(a, SEND, 8, .flags = IBV_SEND_SOLICITED);
	CHECK(silent(a));
	FAILS(a, IBV_WC_LOC_PROT_ERR, SEND, 8, .lkey = 0xbad);
	take_event(a);
}

/* The adapter sees the first of two arms only if that wakes the page; see features.rst. */
static void wider_arm_holds(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (int round = 0; round < 3; round++) {
		step("round %d", round);
		usleep(200 * 1000);
		arm(b, false);
		arm(b, true);
		RUN(a, SEND, 8);
		take_event(b);
	}
}

/* The usual loop, arm then poll then sleep, with the arm racing the completion. */
static void none_lost(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_wc wc;

	for (int id = 0; id < 300; id++) {
		u64 until = now() + random_below(MS / 4);

		step("message %d", id);
		post_recv(b, id, 0, 8);
		POST(a, SEND, 8);
		while (now() < until)
			;
		for (arm(b, false); !ibv_poll_cq(b->cq, 1, &wc); arm(b, false))
			take_event(b);
		EQ(wc.status, IBV_WC_SUCCESS);
		EQ(wc.wr_id, id);
		DONE(a, 0);
	}
}

static void each_vector(void)
{
	struct ibv_context *ctx = host(0)->ctx;

	EQ(ctx->num_comp_vectors, sysconf(_SC_NPROCESSORS_ONLN));
	for (int vector = 0; vector < ctx->num_comp_vectors; vector++) {
		struct end *a = PAIR(.vector = vector);

		step("vector %d", vector);
		arm(a, false);
		RUN(a, WRITE, 8);
		take_event(a);
	}
	REFUSED(ibv_create_cq(ctx, 1, NULL, NULL, ctx->num_comp_vectors), EINVAL);
}

static void established(void)
{
	struct end *a = INITIATOR(), *b = TARGET();

	b->peer = a;
	advance(b, IBV_QPS_INIT);
	advance(b, IBV_QPS_RTR);
	bring_up(a, b);
	expect_no_event(b->host);
	RUN(a, SEND, 8);
	expect_event(b->host, IBV_EVENT_COMM_EST, b->qp);
	RUN(a, SEND, 8);
	expect_no_event(b->host);
}

const struct test event_tests[] = {
	{ "one_per_arm", one_per_arm, RC },
	{ "first_arm", first_arm, RC },
	{ "arm_behind_fires", arm_behind_fires, RC | MLX5 },
	{ "solicited_only", solicited_only, RC | UD | DC },
	{ "wider_arm_holds", wider_arm_holds, RC },
	{ "none_lost", none_lost, RC },
	{ "each_vector", each_vector, RC },
	{ "established", established, RC | UC },
	{}
};
