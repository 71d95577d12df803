// SPDX-License-Identifier: GPL-2.0
/* Memory regions of every shape, their changes, and device memory. */
#include "end.h"

#define HUGE_PAGE	(2 * MIB)
/* Not a power of two, so that an offset cut to 32 bits lands on other bytes. */
#define PERIOD		(3 * HUGE_PAGE)

static struct ibv_mr *region(struct end *e, size_t offset, size_t len)
{
	return MUST(ibv_reg_mr(e->pd, e->buf + offset, len, FULL_ACCESS));
}

static void alignment(void)
{
	static const struct span {
		size_t offset, len;
	} spans[] = {
		{ 1, 1 }, { PAGE - 1, 2 }, { PAGE, PAGE }, { 63, PAGE }, { PAGE + 7, PAGE - 7 },
		{ PAGE - 1, 3 * PAGE + 2 },
	};
	struct end *a = PAIR(), *b = a->peer;

	for (const struct span *s = spans; s < END_OF(spans); s++) {
		struct ibv_mr *local = region(a, s->offset + 5, s->len);
		struct ibv_mr *remote = region(b, s->offset, s->len);
		struct op op = { WRITE, s->len, s->offset + 5, s->offset,
				 .lkey = local->lkey, .rkey = remote->rkey };

		step("%zu bytes at %zu", s->len, s->offset);
		run(a, &op);
		op.opcode = READ;
		run(a, &op);
		op.remote += s->offset & 1 ? -1 : 1;
		fails(a, IBV_WC_REM_ACCESS_ERR, &op);
		rejoin(a);
	}
}

static void iova(void)
{
	static const u64 bases[] = { 0, 0x123456789000, -16 * PAGE };
	struct end *a = PAIR(), *b = a->peer;

	for (const u64 *base = bases; base < END_OF(bases); base++) {
		struct ibv_mr *mr = MUST(ibv_reg_mr_iova(b->pd, b->buf + 24, 3 * PAGE, *base + 24,
							 FULL_ACCESS));
		u64 shift = *base - (u64)b->buf;

		step("base %#llx", *base);
		RUN(a, WRITE, 3 * PAGE, 0, 24, .rkey = mr->rkey, .rshift = shift);
		RUN(a, FETCH_ADD, 8, 0, PAGE, .rkey = mr->rkey, .rshift = shift, .compare_add = 1);
		RUN(b, WRITE, 3 * PAGE, 24, 0, .lkey = mr->lkey, .lshift = shift);
	}
}

static int huge_file(void)
{
	int fd = memfd_create("huge", MFD_HUGETLB);

	if (proc_value("/proc/meminfo", "HugePages_Free:") < PERIOD / HUGE_PAGE)
		skip("needs three free huge pages");
	OK(ftruncate(fd, PERIOD));
	return fd;
}

static void huge_pages(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_mr *mr;

	end_map(b, map(PERIOD, PROT_READ | PROT_WRITE, MAP_SHARED, huge_file()), PERIOD);
	mr = region(b, PAGE + 9, 2 * HUGE_PAGE);
	RUN(a, WRITE, 20000, 0, HUGE_PAGE - 9999);
	RUN(a, READ, 20000, 0, 2 * HUGE_PAGE - 19999, .rkey = mr->rkey);
}

/* The same few pages are mapped again and again, so a small guest can do this. */
static void many_gib(void)
{
	size_t size = (5 * GIB / PERIOD + 1) * PERIOD;
	struct end *a = PAIR(.sges = 2), *b = a->peer;
	size_t marks[] = { 2 * GIB, 4 * GIB, size - PAGE };
	int rw = PROT_READ | PROT_WRITE;
	struct ibv_port_attr port;
	int fd = huge_file();
	struct end *sender;
	struct ibv_mr *mr;
	u8 *base;

	base = map(size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE, -1);
	base += -(u64)base % HUGE_PAGE;
	for (u8 *at = base; at < base + size; at += PERIOD)
		CHECK(mmap(at, PERIOD, rw, MAP_SHARED | MAP_FIXED, fd, 0) == at);
	end_map(b, base, PERIOD);
	mr = MUST(ibv_reg_mr(b->pd, base, size, FULL_ACCESS));

	for (size_t *mark = marks; mark < END_OF(marks); mark++) {
		size_t offset = (*mark - PAGE) % PERIOD, shift = *mark - PAGE - offset;

		step("across %#zx", *mark);
		RUN(a, WRITE, 2 * PAGE, 0, offset, .rkey = mr->rkey, .rshift = shift);
		RUN(b, WRITE, 2 * PAGE, offset, 0, .lkey = mr->lkey, .lshift = shift);
	}

	step("the port's longest message, from one SGE");
	OK(ibv_query_port(b->host->ctx, 1, &port));
	sender = join(end_clone(b), end_clone(b));
	post_recv(sender->peer, 0, 0, 0);
	POST(sender, WRITE_IMM, port.max_msg_sz, .lkey = mr->lkey, .rkey = mr->rkey,
	     .lshift = base - sender->buf, .rshift = base - sender->peer->buf, .unsignaled = true);
	EQ(DONE(sender->peer, 0).byte_len, port.max_msg_sz);

	step("longer than any message may be");
	FAILS(b, IBV_WC_LOC_LEN_ERR, WRITE, 2 * GIB + 1, .sges = 2, .lkey = mr->lkey);
}

/* A region holds its pages, whatever becomes of the addresses. */
static void outlives_mapping(void)
{
	struct end *a = PAIR(), *b = a->peer;

	CHECK(mmap(b->buf, b->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
	      b->buf);
	START(a, READ, b->size);
	DONE(a, 0);
	SAME(a);
}

static void dereg_under_traffic(void)
{
	struct end *a = PAIR(.size = 256 * KIB, .depth = 64), *b = a->peer;
	struct ibv_mr *mr = region(b, 0, b->size);
	enum ibv_wc_status status;
	u32 rkey = mr->rkey;

	for (int i = 0; i < 32; i++)
		POST(a, WRITE, b->size, .rkey = rkey);
	DONE(a, 0);
	OK(ibv_dereg_mr(mr));
	refill(b, 0, b->size);
	POST(a, WRITE, b->size, .rkey = rkey);
	do
		status = next_wc(a->cq).status;
	while (status == IBV_WC_SUCCESS);
	EQ(status, IBV_WC_REM_ACCESS_ERR);
	SAME(b);
}

static void rereg(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_mr *mr = region(b, 0, PAGE);
	u64 pinned = proc_value("/proc/self/status", "VmPin:");
	u32 rkey;

	OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, b->buf + PAGE + 8, 100, 0));
	EQ(proc_value("/proc/self/status", "VmPin:"), pinned);
	RUN(a, FETCH_ADD, 8, 0, PAGE + 8, .rkey = mr->rkey, .compare_add = 1);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 8, .rkey = mr->rkey);
	rejoin(a);

	/* Peers have been told the key, and on a card they can go on using it. */
	rkey = mr->rkey;
	OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			FULL_ACCESS & ~IBV_ACCESS_REMOTE_ATOMIC));
	EQ(mr->rkey, rkey);
	RUN(a, WRITE, 100, 0, PAGE + 8, .rkey = mr->rkey);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, FETCH_ADD, 8, 0, PAGE + 8, .rkey = mr->rkey);
	rejoin(a);

	OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, MUST(ibv_alloc_pd(b->host->ctx)), NULL, 0, 0));
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 100, 0, PAGE + 8, .rkey = mr->rkey);
	OK(ibv_dereg_mr(mr));
}

static void empty_region(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_mr *mr = region(b, 0, 0);

	RUN(a, WRITE, 0, .rkey = mr->rkey);
	OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 1, .rkey = mr->rkey);
}

static void device_memory(void)
{
	struct ibv_alloc_dm_attr attr = { .length = 2 * PAGE };
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_dm *dm = MUST(ibv_alloc_dm(b->host->ctx, &attr));
	int access = IBV_ACCESS_ZERO_BASED | IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS;
	struct ibv_mr *mr = MUST(ibv_reg_dm_mr(b->pd, dm, 64, PAGE, access));
	u64 shift = -(u64)b->buf - 64;

	/* The target's buffer stands in for device memory, and is copied to and from it. */
	OK(ibv_memcpy_to_dm(dm, 0, b->buf, attr.length));
	START(a, READ, 1000, 0, 64, .rkey = mr->rkey, .rshift = shift);
	START(a, WRITE, 2000, PAGE, PAGE - 1936, .rkey = mr->rkey, .rshift = shift);
	START(a, FETCH_ADD, 8, 1000, 2000, .rkey = mr->rkey, .rshift = shift, .compare_add = 7);
	POST(a, WRITE, 1, 0, PAGE + 64, .rkey = mr->rkey, .rshift = shift);
	for (int i = 0; i < 3; i++)
		DONE(a, 0);
	EXPECT(a, 0, IBV_WC_REM_ACCESS_ERR);
	OK(ibv_memcpy_from_dm(b->buf, dm, 0, attr.length));
	SAME(a);
	SAME(b);

	EQ(ibv_free_dm(dm), EBUSY);
	OK(ibv_dereg_mr(mr));
	OK(ibv_free_dm(dm));

	step("a new allocation shows nothing of the old one");
	OK(ibv_memcpy_from_dm(b->buf, MUST(ibv_alloc_dm(b->host->ctx, &attr)), 0, attr.length));
	memset(b->want, 0, attr.length);
	SAME(b);
}

/* It reads as zeroes and drops what is written, at any address, and is no peer's to use. */
static void null_region(void)
{
	struct end *a = PAIR(), *b = a->peer;
	u32 key = MUST(ibv_alloc_null_mr(a->pd))->lkey;

	POST(a, READ, 10000, .lkey = key);
	DONE(a, 0);
	SAME(a);

	POST(a, WRITE, 10000, .lkey = key, .lshift = -(u64)a->buf);
	DONE(a, 0);
	memset(b->want, 0, 10000);
	SAME(b);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, READ, 8, .rkey = key);
}

const struct test memory_tests[] = {
	{ "null_region", null_region, RC | DC | MLX5 },
	{ "alignment", alignment, RC },
	{ "iova", iova, RC },
	{ "huge_pages", huge_pages, RC },
	{ "many_gib", many_gib, RC | SLOW },
	{ "outlives_mapping", outlives_mapping, RC },
	{ "dereg_under_traffic", dereg_under_traffic, RC },
	{ "empty_region", empty_region, RC | MLX5 },
	{ "rereg", rereg, RC | MLX5 },
	{ "device_memory", device_memory, RC | MLX5 },
	{}
};
