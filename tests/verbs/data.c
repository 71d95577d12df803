// SPDX-License-Identifier: GPL-2.0
/* SEND, WRITE and READ deliver the right bytes, in order, on every transport. */
#include "end.h"

#define RELIABLE	(RC | XRC | DC)
#define ALL		(RELIABLE | UC | UD)

/* Run @op as each operation that the transport has. */
static void run_each(struct end *a, struct op op)
{
	for (const enum ibv_wr_opcode *o = data_opcodes; o < END_OF(data_opcodes); o++) {
		if (!supported(*o) || (*o == READ && op.flags & IBV_SEND_INLINE))
			continue;
		step("opcode %d, %u bytes, %d to %d SGEs", *o, op.len, op.sges, op.recv_sges);
		op.opcode = *o;
		op.id = random_below(~0U);
		op.imm = random_below(~0U);
		run(a, &op);
	}
}

static void sizes(void)
{
	struct end *a = PAIR();
	u32 mtu = mtu_bytes(a);
	u32 lens[] = { 0, 1, 2, 3, 4, 33, 65, mtu - 1, mtu, mtu + 1, 2 * mtu, 5 * mtu + 7 };

	for (u32 *len = lens; len < END_OF(lens); len++)
		if (transport != UD || *len <= mtu)
			run_each(a, (struct op) { .len = *len, .local = 4091, .remote = 8189 });
}

static void path_mtus(void)
{
	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= hosts[0].mtu; mtu++)
		run_each(PAIR(.mtu = mtu), (struct op) { .len = 9001 });
}

static void large(void)
{
	run_each(PAIR(.size = 320 * KIB), (struct op) { .len = 300 * KIB + 1, .local = 1 });
}

/* rxe takes a whole timeout over each lost READ response. */
static void large_and_lossy(void)
{
	run_each(PAIR(.size = 320 * KIB, .timeout = 16), (struct op) { .len = 256 * KIB + 1 });
}

/* UC cannot repair an order that the adapter itself has upset, as by changing CPUs. */
static void stays_in_order(void)
{
	struct end *a = PAIR(.size = MIB), *b = a->peer;
	u64 dropped = counter(b->host, "drop_out_of_sequence");

	for (int i = 0; i < 8; i++)
		POST(a, WRITE, MIB);
	for (int i = 0; i < 8; i++)
		DONE(a, 0);
	EQ(counter(b->host, "drop_out_of_sequence") - dropped, 0);
	model(a, OP(WRITE, MIB));
	SAME(b);
}

static void very_large(void)
{
	run_each(PAIR(.size = 9 * MIB), (struct op) { .len = 8 * MIB + 1, .remote = 1 });
}

static void scatter_gather(void)
{
	struct end *a = PAIR(.sges = MAX_SGES);
	u32 len = transport == UD ? mtu_bytes(a) : 10000;

	run_each(a, (struct op) { .len = len, .sges = 2, .recv_sges = 1 });
	run_each(a, (struct op) { .len = len, .sges = MAX_SGES, .recv_sges = 3 });
	if (transport == UD)
		return;
	run_each(a, (struct op) { .len = len, .sges = 3, .recv_sges = MAX_SGES });
	run_each(a, (struct op) { .len = 256, .sges = MAX_SGES, .recv_sges = MAX_SGES });
}

/* A receive that is longer than the message keeps the rest of its bytes. */
static void short_message(void)
{
	struct end *a = PAIR(), *b = a->peer;

	post_recv(b, 1, 0, b->size);
	START(a, SEND, 1500);
	DONE(a, 0);
	EQ(DONE(b, 1).byte_len, 1500);
	SAME(b);
}

static void inline_data(void)
{
	static const u32 lens[] = { 1, 12, 13, 44, 45, 61, 200, 400 };
	struct end *a = PAIR(.max_inline = 400, .sges = 2, .depth = 4);
	/* No key is needed, so a wrong one must do no harm. */
	struct op op = { .flags = IBV_SEND_INLINE, .lkey = 0xbad };

	for (const u32 *len = lens; len < END_OF(lens); len++) {
		op.len = *len;
		op.sges = 1 + (*len > 50);
		run_each(a, op);
	}
}

/* The bytes are taken at post, so a retry must send them and not the buffer's. */
static void inline_is_copied(void)
{
	struct end *a = PAIR(.max_inline = 64), *b = a->peer;

	START(a, SEND, 64, .flags = IBV_SEND_INLINE);
	refill(a, 0, 64);
	NOTHING(a);
	post_recv(b, 1, 0, 64);
	DONE(a, 0);
	DONE(b, 1);
	SAME(b);
}

static void zero_length_needs_no_key(void)
{
	run_each(PAIR(), (struct op) { .rkey = 0xbad, .rshift = GIB });
}

static void fence(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (int round = 0; round < 10; round++) {
		refill(b, 0, 8 * KIB);
		START(a, READ, 8 * KIB, .id = 1);
		START(a, WRITE, 100, 8 * KIB - 100, 16 * KIB, .id = 2, .flags = IBV_SEND_FENCE);
		START(a, FETCH_ADD, 8, 9 * KIB, 0, .id = 3, .compare_add = 1,
		      .flags = IBV_SEND_FENCE);
		START(a, WRITE, 8, 9 * KIB, 17 * KIB, .id = 4, .flags = IBV_SEND_FENCE);
		for (int id = 1; id <= 4; id++)
			DONE(a, id);
		SAME(a);
		SAME(b);
	}
}

static void unsignaled(void)
{
	struct end *a = PAIR();

	for (int id = 0; id < 64; id++) {
		START(a, id & 1 ? READ : WRITE, 100, id * 100, id * 100, id,
		      .unsignaled = id % 16 != 15);
		if (id % 16 == 15)
			DONE(a, id);
	}
	NOTHING(a);
	SAME(a);
	SAME(a->peer);
}

static void signal_all(void)
{
	RUN(PAIR(.sig_all = true), WRITE, 100, .unsignaled = true);
}

/* More reads than rd_atomic allows, among writes that they must see. */
static void pipeline(void)
{
	struct end *a = PAIR(.depth = 64, .size = 128 * KIB, .rd_atomic = 2), *b = a->peer;
	static const enum ibv_wr_opcode cycle[] = { WRITE, READ, READ, SEND };

	for (int id = 3; id < 60; id += 4)
		post_recv(b, id, id * 2000, 1900);
	for (int id = 0; id < 60; id++)
		START(a, cycle[id % 4], 1900, id * 2000, (id % 4 == 1 ? id - 1 : id) * 2000, id);
	for (int id = 0; id < 60; id++)
		DONE(a, id);
	for (int id = 3; id < 60; id += 4)
		DONE(b, id);
	SAME(a);
	SAME(b);
}

static void both_ways(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (int id = 0; id < 8; id++) {
		START(a, id & 1 ? READ : WRITE, 2000, id * 2000, id * 2000, id);
		START(b, id & 1 ? READ : WRITE, 2000, (8 + id) * 2000, (8 + id) * 2000, id);
	}
	for (int id = 0; id < 8; id++) {
		DONE(a, id);
		DONE(b, id);
	}
	SAME(a);
	SAME(b);
}

static void to_itself(void)
{
	struct end *a = INITIATOR();

	bring_up(a, a);
	RUN(a, WRITE, 5000, 0, 8 * KIB);
	RUN(a, READ, 5000, 0, 8 * KIB);
}

/* WQEs of one, two and three blocks meet the end of a small ring at every offset. */
static void ring_wrap(void)
{
	struct end *a = PAIR(.depth = 2, .sges = 7, .max_inline = 100, .size = PAGE);

	for (int i = 0; i < 70; i++) {
		step("request %d", i);
		RUN(a, i & 1 && transport != UD ? WRITE : SEND, 100, .id = i,
		    .sges = 1 + random_below(7), .flags = i % 3 ? 0 : IBV_SEND_INLINE);
	}
}

/* The rings' counters have 16 bits. */
static void counter_wrap(void)
{
	struct end *a = PAIR(.depth = 256), *b = a->peer;

	for (int base = 0; base < 0x10200; base += 256) {
		refill(a, 0, 256 * 8);
		for (int i = 0; i < 256; i++)
			post_recv(b, base + i, i * 8, 8);
		for (int i = 0; i < 256; i++)
			START(a, SEND, 8, i * 8, i * 8, base + i, .unsignaled = i != 255);
		DONE(a, base + 255);
		for (int i = 0; i < 256; i++)
			DONE(b, base + i);
		SAME(b);
	}
}

/* Programs poll the last byte of a message, and then trust the rest. */
static void last_byte_last(void)
{
	struct end *a = PAIR(), *b = a->peer;
	size_t last = b->size - sizeof(u64);

	for (u64 round = 1; round <= 20; round++) {
		u64 since = now();

		refill(a, 0, a->size);
		set_word(a, last, round << 56 | round);
		model(a, OP(WRITE, a->size));
		POST(a, WRITE, a->size);
		while (word_at(b, last) != word_at(a, last))
			CHECK(now() - since < PATIENCE);
		SAME(b);
		DONE(a, 0);
	}
}

static void sq_drain(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	u64 naks = counter(&hosts[0], "rx_rnr_naks");
	struct end *a = PAIR(), *b = a->peer;

	/* The send has begun, and waits for a receive. */
	START(a, WRITE, 8, .id = 1);
	START(a, SEND, 100, 100, 100, .id = 2);
	DONE(a, 1);
	AWAIT(counter(a->host, "rx_rnr_naks") > naks);
	NOTHING(a);
	OK(ibv_modify_qp(a->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	expect_no_event(a->host);
	EQ(query(a).sq_draining, 1);

	POST(a, WRITE, 100, 200, 200, .id = 3);
	post_recv(b, 2, 100, 100);
	DONE(a, 2);
	DONE(b, 2);
	expect_event(a->host, IBV_EVENT_SQ_DRAINED, a->qp);
	EQ(query(a).qp_state, IBV_QPS_SQD);
	EQ(query(a).sq_draining, 0);
	NOTHING(a);
	RUN(b, SEND, 100, 300, 300);

	advance(a, IBV_QPS_RTS);
	model(a, OP(WRITE, 100, 200, 200));
	DONE(a, 3);
	SAME(b);
}

/* One adapter copies directly if local_copy is set; otherwise all is in packets. */
static void path_taken(void)
{
	u64 copied = counter(&hosts[0], "local_bytes"), sent = counter(&hosts[0], "tx_bytes");
	FILE *parameter = MUST(fopen("/sys/module/myna_nic/parameters/local_copy", "r"));
	bool direct = fgetc(parameter) == 'Y' && !strcmp(hosts[0].name, hosts[1].name);

	RUN(PAIR(), SEND, 1000);
	EQ(counter(&hosts[0], "local_bytes") - copied, direct ? 1000 : 0);
	EQ(counter(&hosts[0], "tx_bytes") - sent > 1000, !direct);
}

/* UC drops what it cannot place, tells nobody, and goes on with the next message. */
static void uc_drops(void)
{
	struct end *a = PAIR(), *b = a->peer;

	POST(a, SEND, 3000);
	POST(a, WRITE, 3000, .rkey = b->mr->rkey ^ 1);
	DONE(a, 0);
	DONE(a, 0);
	/* Once this has arrived, so have they. */
	RUN(a, WRITE, 8);
	RUN(a, SEND, 3000);
	EQ(query(b).qp_state, IBV_QPS_RTS);
}

const struct test data_tests[] = {
	{ "sizes", sizes, ALL },
	{ "path_mtus", path_mtus, RC | DC },
	{ "large", large, RC | UC | DC },
	{ "lossy", large_and_lossy, RC | NAMED },
	{ "stays_in_order", stays_in_order, UC | MLX5 },
	{ "very_large", very_large, RC | DC | SLOW },
	{ "scatter_gather", scatter_gather, ALL },
	{ "short_message", short_message, RC },
	{ "inline", inline_data, ALL },
	{ "inline_is_copied", inline_is_copied, RC },
	{ "zero_length_needs_no_key", zero_length_needs_no_key, RC | DC },
	{ "fence", fence, RC | DC },
	{ "unsignaled", unsignaled, RC | DC },
	{ "signal_all", signal_all, RC },
	{ "pipeline", pipeline, RELIABLE },
	{ "both_ways", both_ways, RC },
	{ "to_itself", to_itself, RC },
	{ "ring_wrap", ring_wrap, RC | UD | DC },
	{ "counter_wrap", counter_wrap, RC | DC | SLOW },
	{ "last_byte_last", last_byte_last, RC | MLX5 },
	{ "sq_drain", sq_drain, RC | MLX5 },
	{ "path_taken", path_taken, RC | UD | DC | MLX5 },
	{ "uc_drops", uc_drops, UC },
	{}
};
