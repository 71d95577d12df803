// SPDX-License-Identifier: GPL-2.0
/* On-demand paging: pages that come late, and every way in which a process can lose one. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "end.h"

#define RW		(PROT_READ | PROT_WRITE)
#define ON_DEMAND	(IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_ON_DEMAND)
#define HUGE_PAGE	(2 * MIB)
#define SIZE		(256 * KIB)
#define ANY		(RC | UC | UD | XRC | DC | MLX5 | CHOSEN)
#define ONLY_RC		(RC | MLX5 | CHOSEN)
#define PAGED(...)	PAIR(.on_demand = true, .size = SIZE, __VA_ARGS__)

/* From "rdma statistic show mr", for the newest on-demand region of @e's adapter */
static u64 mr_counter(const struct end *e, const char *name)
{
	FILE *pipe = MUST(popen("rdma statistic show mr", "r"));
	char word[64], device[64] = "";
	u64 value = ~0ULL;

	while (fscanf(pipe, "%63s", word) == 1) {
		if (!strcmp(word, "dev"))
			EQ(fscanf(pipe, "%63s", device), 1);
		else if (!strcmp(word, name) && !strcmp(device, e->host->name))
			EQ(fscanf(pipe, "%llu", &value), 1);
	}
	OK(pclose(pipe));
	CHECK(value != ~0ULL);
	return value;
}

static void discard(struct end *e)
{
	OK(madvise(e->buf, e->size, MADV_DONTNEED));
	memset(e->want, 0, e->size);
}

static struct ibv_mr *implicit_region(struct end *e)
{
	return MUST(ibv_reg_mr(e->pd, NULL, SIZE_MAX, ON_DEMAND));
}

static void *reserve(size_t len)
{
	return map(len, RW, MAP_PRIVATE | MAP_NORESERVE, -1);
}

static void capabilities(void)
{
	struct mlx5dv_context dv = { .comp_mask = MLX5DV_CONTEXT_MASK_DC_ODP_CAPS };
	u32 messages = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
	u32 all = messages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
	struct ibv_device_attr_ex attr;

	OK(ibv_query_device_ex(host(0)->ctx, NULL, &attr));
	OK(mlx5dv_query_device(host(0)->ctx, &dv));
	EQ(attr.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
	EQ(attr.odp_caps.per_transport_caps.rc_odp_caps, all);
	EQ(attr.odp_caps.per_transport_caps.uc_odp_caps, messages | IBV_ODP_SUPPORT_WRITE);
	EQ(attr.odp_caps.per_transport_caps.ud_odp_caps, messages);
	EQ(attr.xrc_odp_caps, all);
	EQ(dv.dc_odp_caps, all);
}

static void each_operation(struct end *a)
{
	for (enum ibv_wr_opcode opcode = 0; opcode <= FETCH_ADD; opcode++) {
		u32 len = is_atomic(opcode) ? 8 : transport == UD ? mtu_bytes(a) : 100000;
		u64 faults = counter(a->peer->host, "page_fault_events");

		if (!supported(opcode))
			continue;
		step("opcode %d", opcode);
		discard(a);
		discard(a->peer);
		RUN(a, opcode, len, 2 * PAGE - 96, 3 * PAGE - 200, .compare_add = 7);
		CHECK(counter(a->peer->host, "page_fault_events") > faults);
	}
}

static void first_touch(void)
{
	each_operation(PAGED());
}

static void shared_receives(void)
{
	each_operation(PAGED(.use_srq = true));
}

static void implicit(void)
{
	struct end *a = PAGED();

	a->mr = implicit_region(a);
	a->peer->mr = implicit_region(a->peer);
	each_operation(a);
	if (transport & (UC | UD))
		return;
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 100, .rshift = -PAGE - (u64)a->peer->buf);
}

static void unpinned(void)
{
	struct rlimit limit = { 64 * KIB, 64 * KIB };
	struct end *a;

	OK(setrlimit(RLIMIT_MEMLOCK, &limit));
	a = PAGED(.size = 8 * MIB, .depth = 2);
	REFUSED(ibv_reg_mr(a->pd, a->buf, a->size, FULL_ACCESS), ENOMEM);
	RUN(a, WRITE, 8 * MIB);
	CHECK(proc_value("/proc/self/status", "VmPin:") <= 64);
}

static void unmapped(void)
{
	struct end *a = PAGED(), *b = a->peer;
	size_t hole = SIZE - PAGE;

	RUN(a, WRITE, SIZE);
	/* Only what is left is compared. */
	a->size = hole;
	b->size = hole;
	OK(mprotect(a->buf + hole, PAGE, PROT_NONE));
	OK(munmap(b->buf + hole, PAGE));

	for (enum ibv_wr_opcode opcode = 0; opcode <= FETCH_ADD; opcode++) {
		step("opcode %d", opcode);
		FAILS(a, IBV_WC_LOC_PROT_ERR, opcode, 8, hole, 0);
		rejoin(a);
		if (takes_receive(opcode))
			continue;
		FAILS(a, IBV_WC_REM_ACCESS_ERR, opcode, 8, 0, hole);
		rejoin(a);
	}
	post_recv(b, 1, hole, 100);
	FAILS(a, IBV_WC_REM_OP_ERR, SEND, 100);
	EXPECT(b, 1, IBV_WC_LOC_PROT_ERR);
}

static void read_only(void)
{
	struct end *a = PAGED(), *b = a->peer;

	RUN(a, WRITE, SIZE);
	OK(mprotect(b->buf, PAGE, PROT_READ));
	START(a, READ, 2 * PAGE, PAGE, 0);
	DONE(a, 0);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, FETCH_ADD, 8, .compare_add = 1);
	rejoin(a);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 100, 3 * PAGE, 0);
	rejoin(a);
	OK(mprotect(b->buf, PAGE, RW));
	RUN(a, WRITE, 100);
}

/* The kernel has no mapping of such memory. */
static void secret(void)
{
	int fd = syscall(SYS_memfd_secret, 0);
	struct end *a = PAGED();
	u8 *memory;

	if (fd < 0)
		skip("this kernel has no memfd_secret()");
	OK(ftruncate(fd, PAGE));
	memory = map(PAGE, RW, MAP_SHARED, fd);
	*memory = 1;
	FAILS(a, IBV_WC_REM_ACCESS_ERR, READ, 8, .rkey = implicit_region(a->peer)->rkey,
	      .rshift = memory - a->peer->buf);
}

/* The pages move away, and new ones take their address. */
static void remapped(void)
{
	struct end *a = PAGED(), *b = a->peer;
	u8 *before = MUST(malloc(SIZE)), *moved = reserve(SIZE);

	RUN(a, WRITE, SIZE);
	memcpy(before, b->buf, SIZE);
	CHECK(mremap(b->buf, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == moved);
	CHECK(mmap(b->buf, SIZE, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == b->buf);
	RUN(a, WRITE, SIZE);
	OK(memcmp(moved, before, SIZE));
	EQ(mr_counter(b, "page_invalidations"), SIZE / PAGE);
	EQ(mr_counter(b, "page_faults"), 2 * SIZE / PAGE);
}

static void forked(void)
{
	struct end *a = PAGED(), *b = a->peer;
	int go[2], status;
	pid_t child;

	RUN(a, WRITE, SIZE);
	OK(pipe(go));
	child = fork();
	if (!child)
		_exit(read(go[0], &status, 1) != 1 || memcmp(b->buf, b->want, SIZE));
	RUN(a, WRITE, SIZE);
	EQ(write(go[1], "", 1), 1);
	EQ(waitpid(child, &status, 0), child);
	OK(status);
}

/* Only the adapter has written the pages since they came back from swap. */
static void swapped(void)
{
	struct end *a = PAGED(), *b = a->peer;

	if (!proc_value("/proc/meminfo", "SwapFree:"))
		skip("needs swap");
	for (int round = 0; round < 3; round++) {
		RUN(a, WRITE, SIZE / 2, 0, round * PAGE);
		AWAIT(!madvise(b->buf, SIZE, MADV_PAGEOUT) &&
		      proc_value("/proc/self/status", "VmSwap:") >= SIZE / KIB / 2);
		START(a, READ, SIZE);
		DONE(a, 0);
		SAME(a);
	}
}

/* The file is in $FILES, on a file system that writes pages back. */
static void written_back(void)
{
	int fd = open(MUST(getenv("FILES")), O_TMPFILE | O_RDWR, 0600);
	struct end *a = PAGED(), *b = a->peer;

	OK(ftruncate(fd, SIZE));
	end_map(b, map(SIZE, RW, MAP_SHARED, fd), SIZE);
	for (int round = 0; round < 3; round++) {
		RUN(a, WRITE, SIZE - 100, 0, 50);
		OK(fsync(fd));
	}
	OK(madvise(b->buf, SIZE, MADV_DONTNEED));
	OK(posix_fadvise(fd, 0, SIZE, POSIX_FADV_DONTNEED));
	SAME(b);

	OK(ftruncate(fd, SIZE / 2));
	b->size = SIZE / 2;
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 100, 0, SIZE / 2);
}

static void huge_pages(void)
{
	struct end *a = PAGED(), *b = a->peer;
	u8 *aligned = (u8 *)(((u64)reserve(3 * HUGE_PAGE) | (HUGE_PAGE - 1)) + 1);

	if (proc_value("/proc/meminfo", "HugePages_Free:") < 2)
		skip("needs two free huge pages");
	end_map(b, map(2 * HUGE_PAGE, RW, MAP_PRIVATE | MAP_HUGETLB, -1), 2 * HUGE_PAGE);
	OK(madvise(aligned, 2 * HUGE_PAGE, MADV_HUGEPAGE));
	end_map(a, aligned, 2 * HUGE_PAGE);
	RUN(a, WRITE, 50000, HUGE_PAGE - 999, HUGE_PAGE - 20000);

	/* This splits a transparent huge page. */
	OK(madvise(a->buf + HUGE_PAGE, PAGE, MADV_DONTNEED));
	memset(a->want + HUGE_PAGE, 0, PAGE);
	RUN(a, READ, 50000, HUGE_PAGE - 999, HUGE_PAGE - 20000);
}

static int advise(struct end *e, enum ibv_advise_mr_advice advice, int flags, size_t offset,
		  u32 len, u32 lkey)
{
	struct ibv_sge sge = { (u64)e->buf + offset, len, lkey };

	return ibv_advise_mr(e->pd, advice, flags, &sge, 1);
}

static void prefetch(void)
{
	const enum ibv_advise_mr_advice writing = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	const int wait = IBV_ADVISE_MR_FLAG_FLUSH;
	struct end *b = TARGET(.on_demand = true, .size = SIZE);
	struct end *a = join(INITIATOR(.size = SIZE), b);
	struct ibv_mr *closed;

	discard(b);
	OK(advise(b, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, wait, 0, SIZE, b->mr->lkey));
	EQ(mr_counter(b, "page_prefetch"), 0);
	OK(advise(b, writing, wait, 0, SIZE / 2, b->mr->lkey));
	EQ(mr_counter(b, "page_prefetch"), SIZE / PAGE / 2);
	OK(advise(b, writing, 0, SIZE / 2, SIZE / 2, b->mr->lkey));
	AWAIT(mr_counter(b, "page_prefetch") == SIZE / PAGE);
	RUN(a, WRITE, SIZE);
	EQ(mr_counter(b, "page_faults"), 0);

	closed = MUST(ibv_reg_mr(b->pd, b->buf, SIZE, IBV_ACCESS_ON_DEMAND));
	EQ(advise(b, writing, wait, 0, PAGE, closed->lkey), EPERM);
	EQ(advise(b, writing, wait, 1, SIZE, b->mr->lkey), EFAULT);
	EQ(advise(a, writing, wait, 0, PAGE, a->mr->lkey), ENOENT);
	OK(munmap(b->buf, PAGE));
	EQ(advise(b, writing, wait, 0, SIZE, b->mr->lkey), EFAULT);
}

static void reregistered(void)
{
	struct end *a = PAGED(), *b = a->peer;
	u64 pinned = proc_value("/proc/self/status", "VmPin:");

	RUN(a, WRITE, SIZE);
	OK(ibv_rereg_mr(b->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	EQ(proc_value("/proc/self/status", "VmPin:"), pinned + SIZE / KIB);
	RUN(a, WRITE, SIZE);
	OK(ibv_rereg_mr(b->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			IBV_ACCESS_REMOTE_READ | IBV_ACCESS_ON_DEMAND));
	EQ(proc_value("/proc/self/status", "VmPin:"), pinned);
	RUN(a, READ, SIZE);
	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 100, 1);
}

/* The old key would otherwise live on, with its old rights. */
static void reregistered_under_window(void)
{
	struct end *a = PAGED(), *b = a->peer;
	struct ibv_mw *mw = MUST(ibv_alloc_mw(b->pd, IBV_MW_TYPE_1));
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { b->mr, (u64)b->buf, SIZE, IBV_ACCESS_REMOTE_WRITE },
	};

	OK(ibv_bind_mw(b->qp, mw, &bind));
	DONE(b, 0);
	CHECK(ibv_rereg_mr(b->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_ON_DEMAND));
	EQ(errno, EBUSY);
	RUN(a, WRITE, SIZE, .rkey = mw->rkey);
}

/* Of 1 TiB, 100 MiB are touched: half in one piece, and half a page here and there. */
static void sparse(void)
{
	const size_t half = 50 * MIB, stride = (1024 * GIB - half) / (half / PAGE) / PAGE * PAGE;
	struct end *a = PAIR(.size = MIB, .depth = 64), *b = a->peer;
	u32 rkey = implicit_region(b)->rkey;
	u8 *memory = reserve(1024 * GIB);

	OK(madvise(memory, 1024 * GIB, MADV_NOHUGEPAGE));
	for (size_t at = 0; at < half; at += MIB) {
		POST(a, WRITE, MIB, 0, at, .rkey = rkey, .rshift = memory - b->buf);
		DONE(a, 0);
	}
	for (size_t i = 0; i < half / PAGE; i++) {
		POST(a, WRITE, 8, i, half + i * stride, .rkey = rkey, .rshift = memory - b->buf);
		if (i >= 32)
			DONE(a, 0);
	}
	for (int i = 0; i < 32; i++)
		DONE(a, 0);
	for (size_t i = 0; i < half / PAGE; i++)
		OK(memcmp(memory + half + i * stride, a->buf + i, 8));

	CHECK(proc_value("/proc/self/status", "RssAnon:") < 3 * half / KIB);
	printf("# %llu KiB of tables\n", mr_counter(b, "page_table_bytes") / KIB);
	CHECK(mr_counter(b, "page_faults") >= 2 * half / PAGE);
	CHECK(mr_counter(b, "page_table_bytes") < 2 * MIB);
}

/* Reading memory that was never written costs the process no page, and so earns it no table. */
static void bounded(void)
{
	struct end *a = PAIR(.size = 4 * MIB), *b = a->peer;
	u32 rkey = implicit_region(b)->rkey;
	u8 *memory = reserve(GIB);

	for (size_t at = 0; at < 512 * MIB; at += a->size) {
		POST(a, READ, a->size, 0, at, .rkey = rkey, .rshift = memory - b->buf);
		DONE(a, 0);
	}
	memset(a->want, 0, a->size);
	SAME(a);
	CHECK(mr_counter(b, "page_table_bytes") <= MIB);
}

static struct {
	struct end *anonymous, *shared;
	int fd;
	bool over;
} harassed;

/* Each of these takes pages away, and leaves what the process sees as it was. */
static void *harass(void *unused)
{
	int compact = open("/proc/sys/vm/compact_memory", O_WRONLY);
	unsigned int seed = 1;

	while (!__atomic_load_n(&harassed.over, __ATOMIC_RELAXED)) {
		size_t at = rand_r(&seed) % (SIZE / PAGE) * PAGE;
		size_t len = rand_r(&seed) % 2 ? PAGE : SIZE - at;
		u8 *shared = harassed.shared->buf + at;
		int way = rand_r(&seed) % 100;

		if (way < 30) {
			OK(madvise(shared, len, MADV_DONTNEED));
		} else if (way < 55) {
			CHECK(shared ==
			      mmap(shared, len, RW, MAP_SHARED | MAP_FIXED, harassed.fd, at));
		} else if (way < 70) {
			OK(madvise(shared, len, MADV_PAGEOUT));
		} else if (way < 97) {
			OK(madvise(harassed.anonymous->buf + at, len, MADV_PAGEOUT));
		} else if (way < 99) {
			if (!fork())
				_exit(0);
			CHECK(wait(NULL) > 0);
		} else {
			EQ(write(compact, "1", 1), 1);
		}
		usleep(rand_r(&seed) % 3000);
	}
	return NULL;
}

static void stress(void)
{
	struct end *a = PAGED(), *b = a->peer;
	u64 start = now(), requests = 0;
	pthread_t thread;

	harassed.anonymous = transport == RC ? a : b;
	harassed.shared = transport == RC ? b : a;
	harassed.fd = memfd_create("shared", 0);
	OK(ftruncate(harassed.fd, SIZE));
	end_map(harassed.shared, map(SIZE, RW, MAP_SHARED, harassed.fd), SIZE);
	OK(pthread_create(&thread, NULL, harass, NULL));
	for (; now() - start < duration * SECOND || requests < 20; requests++)
		run_random(a);
	__atomic_store_n(&harassed.over, true, __ATOMIC_RELAXED);
	OK(pthread_join(thread, NULL));

	printf("# %llu requests; %llu pages taken away\n", requests,
	       mr_counter(harassed.shared, "page_invalidations"));
	CHECK(mr_counter(harassed.shared, "page_invalidations"));
}

const struct test odp_tests[] = {
	{ "capabilities", capabilities, ONLY_RC },
	{ "first_touch", first_touch, ANY },
	{ "shared_receives", shared_receives, ONLY_RC | UD },
	{ "implicit", implicit, ANY },
	{ "unpinned", unpinned, ONLY_RC | UNPRIVILEGED },
	{ "unmapped", unmapped, ONLY_RC | XRC | DC },
	{ "read_only", read_only, ONLY_RC | DC },
	{ "secret", secret, ONLY_RC },
	{ "remapped", remapped, ONLY_RC },
	{ "forked", forked, ONLY_RC },
	{ "swapped", swapped, ONLY_RC },
	{ "written_back", written_back, ONLY_RC },
	{ "huge_pages", huge_pages, ONLY_RC },
	{ "prefetch", prefetch, ONLY_RC },
	{ "reregistered", reregistered, ONLY_RC },
	{ "reregistered_under_window", reregistered_under_window, ONLY_RC },
	{ "sparse", sparse, ONLY_RC | SLOW },
	{ "bounded", bounded, ONLY_RC | SLOW },
	{ "stress", stress, RC | DC | UD | MLX5 | NAMED },
	{}
};
