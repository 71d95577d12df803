// SPDX-License-Identifier: GPL-2.0
/* Compare-and-swap and fetch-and-add: results, permissions and atomicity. */
#include <pthread.h>

#include "end.h"

#define CPU_UNIT	0x100000000ULL
#define RIVALS		4
#define ADDS		256

static void results(void)
{
	static const struct row {
		enum ibv_wr_opcode opcode;
		u64 before, compare_add, swap, after;
	} rows[] = {
		{ FETCH_ADD, 0x0102030405060708, 1, 0, 0x0102030405060709 },
		{ FETCH_ADD, 0xffffffff, 1, 0, 0x100000000 },
		{ FETCH_ADD, ~0ULL, 2, 0, 1 },
		{ FETCH_ADD, 5, -7ULL, 0, -2ULL },
		{ FETCH_ADD, 5, 0, 9, 5 },
		{ CMP_SWAP, 0x0102030405060708, 0x0102030405060708, 0xa1b2, 0xa1b2 },
		{ CMP_SWAP, 0x0102030405060708, 0x0807060504030201, 1, 0x0102030405060708 },
		{ CMP_SWAP, 0x100000001, 1, 2, 0x100000001 },
		{ CMP_SWAP, 0, 0, ~0ULL, ~0ULL },
	};
	struct end *a = PAIR(), *b = a->peer;

	CHECK(b->host->attr.atomic_cap != IBV_ATOMIC_NONE);
	for (const struct row *r = rows; r < END_OF(rows); r++) {
		step("row %td", r - rows);
		set_word(b, PAGE - 8, r->before);
		RUN(a, r->opcode, 8, 16, PAGE - 8, .compare_add = r->compare_add, .swap = r->swap);
		EQ(word_at(a, 16), r->before);
		EQ(word_at(b, PAGE - 8), r->after);
	}
	step("the result straddles two pages");
	RUN(a, FETCH_ADD, 8, PAGE - 3, 0, .compare_add = 1);
}

static void set_access(struct end *e, int access)
{
	struct ibv_qp_attr attr = { .qp_access_flags = access };

	OK(ibv_modify_qp(e->qp, &attr, IBV_QP_ACCESS_FLAGS));
	EQ(query(e).qp_access_flags & REMOTE_ACCESS, access);
}

static void grant_and_revoke(void)
{
	struct end *a = PAIR(.access = IBV_ACCESS_REMOTE_READ), *b = a->peer;

	EQ(query(b).qp_access_flags & REMOTE_ACCESS, IBV_ACCESS_REMOTE_READ);
	set_access(b, IBV_ACCESS_REMOTE_ATOMIC);
	RUN(a, FETCH_ADD, 8, .compare_add = 1);
	set_access(b, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
	RUN(a, WRITE, 8);
	FAILS(a, IBV_WC_REM_INV_REQ_ERR, FETCH_ADD, 8, .compare_add = 1);
}

struct adder {
	u64 *word;
	u64 adds;
	bool stop;
};

static void *add_from_cpu(void *arg)
{
	struct adder *cpu = arg;

	while (!__atomic_load_n(&cpu->stop, __ATOMIC_RELAXED)) {
		__atomic_fetch_add(cpu->word, CPU_UNIT, __ATOMIC_RELAXED);
		__atomic_fetch_add(&cpu->adds, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

/* QPs count in the low half of a word while a thread counts in the high half. */
static void contended(void)
{
	struct end *a = PAIR(.depth = ADDS), *b = a->peer;
	struct adder cpu = { .word = (u64 *)b->buf };
	struct end *rivals[RIVALS] = { a };
	bool seen[RIVALS * ADDS] = {};
	pthread_t thread;

	for (int i = 1; i < RIVALS; i++)
		rivals[i] = join(end_clone(a), end_clone(b));
	set_word(b, 0, 0);
	OK(pthread_create(&thread, NULL, add_from_cpu, &cpu));
	AWAIT(__atomic_load_n(&cpu.adds, __ATOMIC_RELAXED));
	for (int i = 0; i < RIVALS * ADDS; i++)
		POST(rivals[i % RIVALS], FETCH_ADD, 8, i * 8, .compare_add = 1);
	for (int i = 0; i < RIVALS * ADDS; i++)
		DONE(a, 0);
	__atomic_store_n(&cpu.stop, true, __ATOMIC_RELAXED);
	OK(pthread_join(thread, NULL));

	EQ(word_at(b, 0), cpu.adds * CPU_UNIT + RIVALS * ADDS);
	for (int i = 0; i < RIVALS * ADDS; i++) {
		u32 ticket = word_at(a, i * 8);

		CHECK(ticket < RIVALS * ADDS && !seen[ticket]);
		seen[ticket] = true;
	}
}

/* Each swap succeeds only if the one before it has been done, and done once. */
static void chain(void)
{
	struct end *a = PAIR(.depth = 200);

	set_word(a->peer, 0, 0);
	for (int i = 0; i < 200; i++)
		START(a, i & 1 ? CMP_SWAP : FETCH_ADD, 8, i * 8, .id = i,
		      .compare_add = i & 1 ? i : 1, .swap = i + 1);
	for (int i = 0; i < 200; i++)
		DONE(a, i);
	EQ(word_at(a->peer, 0), 200);
	SAME(a);
}

/* The requester starts again at the same PSN, so the target sees a duplicate. */
static void duplicate(void)
{
	struct end *a = PAIR(), *b = a->peer;

	set_word(b, 0, 40);
	RUN(a, FETCH_ADD, 8, .compare_add = 2);
	advance(a, IBV_QPS_RESET);
	bring_up(a, b);
	POST(a, FETCH_ADD, 8, 8, .compare_add = 2);
	DONE(a, 0);
	EQ(word_at(a, 8), 40);
	EQ(word_at(b, 0), 42);
}

const struct test atomic_tests[] = {
	{ "results", results, RC | XRC | DC },
	{ "grant_and_revoke", grant_and_revoke, RC },
	{ "contended", contended, RC | DC | MLX5 },
	{ "chain", chain, RC | DC },
	{ "duplicate", duplicate, RC | WIRE },
	{}
};
