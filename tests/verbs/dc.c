// SPDX-License-Identifier: GPL-2.0
/* What only DC does: many targets from one initiator, and the reverse. */
#include "end.h"

/* A DCT on host @i, with the handle by which @a reaches it. */
static struct end *target_on(struct end *a, int i, u32 depth)
{
	struct end *to = end_new(host(i), OPTS(.target = true, .depth = depth));

	bring_up(to, a);
	to->ah = ah_to(a, &to->host->gid);
	return to;
}

/* Every request goes to another host than the last, all posted at once. */
static void changing_target(void)
{
	struct end *a = INITIATOR(.depth = 64), *targets[MAX_HOSTS];

	for (int i = 0; i < MAX_HOSTS; i++)
		targets[i] = target_on(a, i % nr_hosts, 64);
	bring_up(a, targets[0]);

	for (int id = 0; id < 63; id++) {
		struct op op = { id % 7, 500, id * 512, id * 512, id, .compare_add = 1,
				 .to = targets[id % MAX_HOSTS] };

		op.ah = op.to->ah;
		if (is_atomic(op.opcode))
			op.len = 8;
		if (takes_receive(op.opcode))
			post_recv(op.to, id, op.remote, op.len);
		start(a, &op);
	}
	for (int id = 0; id < 63; id++) {
		DONE(a, id);
		if (takes_receive(id % 7))
			DONE(targets[id % MAX_HOSTS], id);
	}
	SAME(a);
	for (int i = 0; i < MAX_HOSTS; i++)
		SAME(targets[i]);
}

/* A request that waits at one target holds back the completion of the next. */
static void order_across_targets(void)
{
	struct end *a = PAIR(), *other = target_on(a, 0, 1);

	START(a, SEND, 100, .id = 1);
	START(a, WRITE, 100, .id = 2, .to = other, .ah = other->ah);
	NOTHING(a);
	post_recv(a->peer, 1, 0, 100);
	DONE(a, 1);
	DONE(a, 2);
	SAME(other);
}

static void wrong_key(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct end *other = end_clone(a);

	bring_up(other, b);
	post_recv(b, 1, 0, 8);
	for (enum ibv_wr_opcode opcode = 0; opcode <= FETCH_ADD; opcode++) {
		step("opcode %d", opcode);
		/* Also once the right key has opened the way. */
		if (opcode & 1)
			RUN(a, WRITE, 8);
		FAILS(a, IBV_WC_REM_ACCESS_ERR, opcode, 8, 8, .compare_add = 1,
		      .key = DC_KEY ^ 1ULL << (opcode * 10 + 3));
		FAILS(a, IBV_WC_WR_FLUSH_ERR, WRITE, 8);
		RUN(other, READ, 100);
		rejoin(a);
	}
	NOTHING(b);
}

static void unknown_target(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct end *rc = PAIR(.transport = RC)->peer, *gone = end_clone(b);
	u32 numbers[] = { 0xfffffe, rc->qp->qp_num, 0 };

	bring_up(gone, a);
	numbers[2] = gone->qp->qp_num;
	RUN(a, WRITE, 8, .to = gone);
	OK(ibv_destroy_qp(gone->qp));

	for (u32 *qpn = numbers; qpn < END_OF(numbers); qpn++) {
		step("number %#x", *qpn);
		FAILS(a, IBV_WC_REM_INV_REQ_ERR, WRITE, 100, .qpn = *qpn);
		rejoin(a);
		RUN(a, WRITE, 100, 200);
	}
	RUN(rc->peer, WRITE, 8);
}

/* A stream whose target is gone fails alone. The DCI does with its second such stream. */
static void streams(void)
{
	struct end *a = PAIR(.log_failed_streams = 1);

	POST(a, WRITE, 100, .id = 1, .stream = 5, .qpn = 0xfffffe);
	START(a, FETCH_ADD, 8, 200, 200, 2, .compare_add = 1, .stream = 6);
	POST(a, WRITE, 100, .id = 3, .stream = 5);
	START(a, WRITE, 3000, 400, 400, 4, .stream = 6);
	EXPECT(a, 1, IBV_WC_REM_INV_REQ_ERR);
	DONE(a, 2);
	EXPECT(a, 3, IBV_WC_WR_FLUSH_ERR);
	DONE(a, 4);
	SAME(a->peer);
	EQ(query(a).qp_state, IBV_QPS_RTS);

	CHECK(mlx5dv_dci_stream_id_reset(a->qp, 6));
	OK(mlx5dv_dci_stream_id_reset(a->qp, 5));
	RUN(a, SEND, 100, .stream = 5);

	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 100, .stream = 1, .key = ~DC_KEY);
	RUN(a, READ, 100, .stream = 2);
	FAILS(a, IBV_WC_LOC_PROT_ERR, WRITE, 100, .stream = 2, .lkey = a->mr->lkey ^ 1);
	EQ(query(a).qp_state, IBV_QPS_ERR);
}

/* A restarted initiator uses the same PSNs, and must not be taken for a duplicate. */
static void restart(void)
{
	struct end *a = PAIR();

	for (int round = 0; round < 5; round++) {
		RUN(a, FETCH_ADD, 8, .compare_add = 1);
		RUN(a, SEND, 100, 8, 8);
		advance(a, IBV_QPS_RESET);
		bring_up(a, a->peer);
	}
}

static void fan_out(int n)
{
	struct end *a = INITIATOR(.depth = n), *first[MAX_HOSTS];
	struct end **targets = MUST(calloc(n, sizeof(*targets)));

	for (int i = 0; i < nr_hosts; i++)
		first[i] = target_on(a, i, 1);
	for (int i = 0; i < n; i++) {
		targets[i] = end_clone(first[i % nr_hosts]);
		bring_up(targets[i], a);
	}
	bring_up(a, first[0]);

	for (int round = 0; round < 2; round++) {
		refill(a, 0, a->size);
		for (int i = 0; i < n; i++)
			START(a, WRITE, 32, i * 32, i * 32, i, .to = targets[i],
			      .ah = targets[i]->ah);
		for (int i = 0; i < n; i++)
			DONE(a, i);
		for (int i = 0; i < nr_hosts; i++)
			SAME(first[i]);
	}
}

static void fan_in(int n)
{
	struct end **initiators = MUST(calloc(n, sizeof(*initiators)));
	struct end *a = PAIR(.depth = 4, .cqe = 4 * n, .timeout = 19, .size = 32 * n);
	bool *seen = MUST(calloc(4 * n, sizeof(*seen)));

	for (int i = 0; i < n; i++) {
		initiators[i] = end_clone(a);
		bring_up(initiators[i], a->peer);
	}
	set_word(a->peer, 0, 0);
	for (int i = 0; i < 4 * n; i++)
		POST(initiators[i % n], FETCH_ADD, 8, i * 8, .id = i, .compare_add = 1);
	for (int i = 0; i < 4 * n; i++) {
		u64 ticket = word_at(a, DONE(a, ANY_ID).wr_id * 8);

		CHECK(ticket < 4 * n && !seen[ticket]);
		seen[ticket] = true;
	}
	EQ(word_at(a->peer, 0), 4 * n);
}

static void targets_30(void)
{
	fan_out(30);
}

static void targets_1000(void)
{
	if (nr_hosts < 3)
		skip("needs three hosts");
	fan_out(1000);
}

static void initiators_30(void)
{
	fan_in(30);
}

static void initiators_1000(void)
{
	fan_in(1000);
}

/* A DCT has room for 2,048 sessions, and those beyond it wait their turn. */
static void initiators_past_limit(void)
{
	u64 refusals = counter(&hosts[1], "dc_busy_replies");

	fan_in(4096);
	CHECK(counter(&hosts[1], "dc_busy_replies") > refusals);
}

static void refusals_are_counted(void)
{
	static const struct row {
		const char *counter;
		enum ibv_wc_status status;
		struct op op;
	} rows[] = {
		{ "dc_key_violations", IBV_WC_REM_ACCESS_ERR, { WRITE, 8, .key = 1 } },
		{ "dc_unknown_targets", IBV_WC_REM_INV_REQ_ERR, { WRITE, 8, .qpn = 0xfffffe } },
		{ "tx_error_naks", IBV_WC_REM_INV_REQ_ERR, { READ, 8 } },
	};
	struct end *a = PAIR(.access = IBV_ACCESS_REMOTE_WRITE);

	for (const struct row *r = rows; r < END_OF(rows); r++) {
		u64 before = counter(&hosts[1], r->counter);

		step("%s", r->counter);
		RUN(a, WRITE, 8, 8);
		EQ(counter(&hosts[1], r->counter), before);
		fails(a, r->status, &r->op);
		CHECK(counter(&hosts[1], r->counter) > before);
		rejoin(a);
	}
}

static bool opens_session(struct end *a, u64 pause)
{
	u64 sessions = counter(&hosts[1], "dc_sessions");

	usleep(pause / 1000);
	RUN(a, FETCH_ADD, 8, .compare_add = 1);
	return counter(&hosts[1], "dc_sessions") == sessions + 1;
}

/* An idle session is closed, and the next request opens another without a retry. */
static void idle_session(void)
{
	struct end *a = PAIR(.retry = 0, .timeout = 20);

	CHECK(opens_session(a, 0));
	AWAIT(opens_session(a, 400 * MS));
}

static void destroy_under_traffic(void)
{
	struct end *a = PAIR(.size = 256 * KIB, .depth = 64), *b = a->peer;
	u32 dctn = b->qp->qp_num;
	enum ibv_wc_status status;
	u64 since;

	for (int i = 0; i < 32; i++)
		POST(a, WRITE, b->size);
	DONE(a, 0);
	since = now();
	OK(ibv_destroy_qp(b->qp));
	CHECK(now() - since < 5 * SECOND);

	refill(b, 0, b->size);
	POST(a, WRITE, b->size, .qpn = dctn);
	do
		status = next_wc(a->cq).status;
	while (status == IBV_WC_SUCCESS);
	EQ(status, IBV_WC_REM_INV_REQ_ERR);
	SAME(b);
}

static void states(void)
{
	struct end *a = INITIATOR(), *b = TARGET(.rnr_timer = 9, .access = IBV_ACCESS_REMOTE_READ);
	struct ibv_qp_attr attr;

	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTR; state++) {
		EQ(query(a).qp_state, state);
		EQ(query(b).qp_state, state);
		EQ(ibv_modify_qp(a->qp, &attr, attr_for(a, state + 2, &attr)), EINVAL);
		EQ(ibv_modify_qp(b->qp, &attr, attr_for(b, state + 2, &attr)), EINVAL);
		advance(a, state + 1);
		advance(b, state + 1);
	}
	EQ(ibv_modify_qp(b->qp, &attr, attr_for(b, IBV_QPS_RTS, &attr)), EINVAL);
	attr = query(b);
	EQ(attr.qp_state, IBV_QPS_RTR);
	EQ(attr.qp_access_flags & REMOTE_ACCESS, IBV_ACCESS_REMOTE_READ);
	EQ(attr.min_rnr_timer, 9);
	EQ(attr.path_mtu, b->opts.mtu);
	EQ(attr.port_num, 1);
	end_free(a);
	end_free(b);
	end_free(TARGET());
}

const struct test dc_tests[] = {
	{ "changing_target", changing_target, DC },
	{ "order_across_targets", order_across_targets, DC },
	{ "wrong_key", wrong_key, DC },
	{ "unknown_target", unknown_target, DC },
	{ "streams", streams, DC },
	{ "restart", restart, DC },
	{ "30_targets", targets_30, DC },
	{ "1000_targets", targets_1000, DC | SLOW },
	{ "30_initiators", initiators_30, DC },
	{ "1000_initiators", initiators_1000, DC | SLOW },
	{ "past_the_limit", initiators_past_limit, DC | WIRE | SLOW },
	{ "refusals_are_counted", refusals_are_counted, DC },
	{ "idle_session", idle_session, DC | WIRE },
	{ "destroy_under_traffic", destroy_under_traffic, DC },
	{ "states", states, DC },
	{}
};
