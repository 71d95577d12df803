// SPDX-License-Identifier: GPL-2.0
/*
 * Threads that meet in the engine, under ThreadSanitizer.
 *
 * Each of four workers has a flow to the other of two adapters, so two flows go each way,
 * and an RC QP is the target of the flow that it writes to. The QPs of an adapter share its
 * CQ, SRQ and key. No task or packet is handled by the thread that caused it, and the main
 * thread gives commands meanwhile.
 */
#include <sys/wait.h>
#include <unistd.h>
#include "threads.h"

#define FLOWS		MAX_WORKERS
#define ROUNDS		100
#define ENDINGS		8		/* times that a key or a QP is taken from under its flows */
#define PATIENCE	(30 * SECONDS)
#define LONG_TIMEOUT	18		/* a second: a loaded machine keeps workers waiting */
#define AREA		(12 * KIB)
#define LOG_RECEIVES	2		/* so few that senders meet RNR NAKs */
#define RECEIVES	BIT(LOG_RECEIVES)

/* The areas of an adapter's region */
enum {
	CONSTANT,
	COUNTER,
	SOURCE,				/* this and the next three are one for each flow */
	TARGET = SOURCE + FLOWS,
	LANDING = TARGET + FLOWS,
	ORIGINAL = LANDING + FLOWS,
	INBOX = ORIGINAL + FLOWS,	/* one for each receive */
	NUM_AREAS = INBOX + RECEIVES
};

enum { PREPARING, WRITING, ENDED };

static struct side {
	struct host *host;
	struct mr *mr;
	struct qp *dct;
	spinlock_t lock;		/* the EQ, the CQ and the SRQ */
	struct cq *cq;
	struct rq *srq;
} sides[2];

static struct flow {
	struct qp *qp;
	u64 originals;			/* the sum of what its atomics have fetched */
	u32 posted;			/* signaled requests */
	/* Written by whoever polls a CQ */
	u32 completed;
	u32 received;
	u8 syndrome;
} flows[FLOWS];

/* A region of the second adapter, as the flows that are about to lose it know it */
static struct mr doomed;
static u32 region_key;
static atomic_t phase;
static u8 transport;
static bool direct;
static __thread u64 waiting_since;

static struct side *near(int flow)
{
	return &sides[flow % 2];
}

static struct side *far(int flow)
{
	return &sides[!(flow % 2)];
}

/* A pattern starts with its @name, and no two have a word in common. */
static void fill(struct mr *mr, u32 area, u32 len, u32 name)
{
	u64 words[AREA / sizeof(u64)];

	for (u64 i = 0; i < len / sizeof(u64); i++)
		words[i] = i << 32 | name;
	mr_write(mr, area * AREA, words, len);
}

static void expect_filled(struct mr *mr, u32 area, u32 len, u32 name)
{
	u64 words[AREA / sizeof(u64)];

	mr_read(mr, area * AREA, words, len);
	for (u64 i = 0; i < len / sizeof(u64); i++)
		expect_eq(words[i], i << 32 | name);
}

static void post_receive(struct side *side)
{
	struct sge sge = mr_sge(side->mr, (INBOX + side->srq->head) * AREA, AREA);

	post_recv(side->srq, &sge, 1);
}

static void take_message(struct side *side, const struct wc *wc)
{
	int flow = mr_word(side->mr, (INBOX + wc->index) * AREA) % FLOWS;
	u32 round = flows[flow].received + 1;

	expect_eq(wc->syndrome, 0);
	expect_true(side == far(flow));
	expect_filled(side->mr, INBOX + wc->index, wc->len, round * FLOWS + flow);
	WRITE_ONCE(flows[flow].received, round);
	srq_release(side->srq, wc->index);
	post_receive(side);
}

/* A CQ is polled only after its event, so a lost event stops the test. */
static void drain(struct cq *cq)
{
	struct wc wc;

	while (cq_poll(cq, &wc)) {
		struct flow *flow = &flows[wc.user_index];

		if (wc.opcode != MLX5_CQE_REQ && wc.opcode != MLX5_CQE_REQ_ERR) {
			take_message(&sides[cq->host->index], &wc);
			continue;
		}
		if (!READ_ONCE(flow->syndrome))
			WRITE_ONCE(flow->syndrome, wc.syndrome);
		atomic_set_release(&flow->completed, flow->completed + 1);
	}
	cq_arm(cq, false);
}

static void serve(void)
{
	struct side *side = near(this_cpu);

	waiting_since = waiting_since ?: myna_now();
	expect(myna_now() - waiting_since < PATIENCE, "flow %d makes no progress", this_cpu);
	cpu_poll();
	if (host_take_interrupt(side->host)) {
		spin_lock(&side->lock);
		driver_interrupt(side->host);
		spin_unlock(&side->lock);
	}
}

/* Post a request of this worker's flow, between an area of its own and one of @remote. */
static void request(u8 opcode, u32 from, struct mr *remote, u32 to, u32 len)
{
	struct flow *flow = &flows[this_cpu];
	struct wr wr = {
		.opcode = opcode, .flags = SIGNALED, .nsge = 1,
		.sge = { mr_sge(near(this_cpu)->mr, (from + this_cpu) * AREA, len) },
		.raddr = remote->iova + to * AREA, .rkey = remote->key, .atomic.swap_add = 1,
		.to = far(this_cpu)->dct,
	};

	post_send(flow->qp, &wr);
	ring(flow->qp);
	flow->posted++;
	waiting_since = 0;
}

/* Returns the flow's first syndrome. */
static u8 finish_requests(void)
{
	struct flow *flow = &flows[this_cpu];

	while (atomic_read_acquire(&flow->completed) != flow->posted)
		serve();
	return READ_ONCE(flow->syndrome);
}

static u32 any_length(void)
{
	return (1 + random_below(random_below(2) ? 8 : AREA / sizeof(u64))) * sizeof(u64);
}

static void set_up_side(struct side *side)
{
	struct qp_attr attr;

	*side = (struct side){ host_new() };
	side->host->local_copy = direct;
	side->mr = mr_new(side->host, NUM_AREAS * AREA, ALL_ACCESS);
	mr_write(side->mr, 0, NULL, side->mr->len);
	fill(side->mr, CONSTANT, AREA, 0);
	side->cq = cq_new(side->host, 5, false);
	side->cq->notify = drain;
	cq_arm(side->cq, false);
	side->srq = srq_new(side->host, LOG_RECEIVES, NULL, 0);
	for (int i = 1; i < RECEIVES; i++)
		post_receive(side);

	attr = qp_defaults(MLX5_QP_ST_DCT, side->cq);
	attr.srq = side->srq;
	side->dct = qp_new(side->host, &attr);
}

static void set_up(void)
{
	bool dc = transport == MLX5_QP_ST_DCI;

	sim_start(sim_seed + 1);
	for (int i = 0; i < ARRAY_SIZE(sides); i++)
		set_up_side(&sides[i]);
	for (int i = 0; i < FLOWS; i++) {
		struct qp_attr attr = qp_defaults(transport, near(i)->cq);

		attr.srq = dc ? NULL : near(i)->srq;
		attr.user_index = i;
		attr.timeout = LONG_TIMEOUT;
		flows[i] = (struct flow){ qp_new(near(i)->host, &attr) };
	}
	for (int i = 0; i < FLOWS; i++)
		qp_connect(flows[i].qp, dc ? NULL : flows[i ^ 1].qp);
}

static void exchange(void)
{
	struct mr *own = near(this_cpu)->mr, *remote = far(this_cpu)->mr;

	for (u32 round = 1; round <= ROUNDS; round++) {
		u32 name = round * FLOWS + this_cpu, written = any_length(), read = any_length();

		fill(own, SOURCE + this_cpu, written, name);
		fill(own, LANDING + this_cpu, read, name);
		request(MLX5_OPCODE_RDMA_WRITE, SOURCE, remote, TARGET + this_cpu, written);
		request(MLX5_OPCODE_RDMA_READ, LANDING, remote, CONSTANT, read);
		request(MLX5_OPCODE_ATOMIC_FA, ORIGINAL, remote, COUNTER, sizeof(u64));
		request(MLX5_OPCODE_SEND, SOURCE, remote, 0, written);
		expect_eq(finish_requests(), 0);

		expect_filled(remote, TARGET + this_cpu, written, name);
		expect_filled(own, LANDING + this_cpu, read, 0);
		flows[this_cpu].originals += mr_word(own, (ORIGINAL + this_cpu) * AREA);
	}
	while (READ_ONCE(flows[this_cpu ^ 1].received) < ROUNDS)
		serve();
}

/* Commands that read what the flows change, and that change the tables which the flows read */
static void meddle(struct side *side)
{
	struct qp_attr attr = qp_defaults(MLX5_QP_ST_RC, side->cq);
	struct qp *busy = flows[below(FLOWS)].qp;

	expect_eq(qp_state(busy), MLX5_QP_STATE_RTS);
	qp_wait(busy);
	expect_eq(counter(side->host, MYNA_CNT_ERROR_CQES), 0);
	cq_moderate(side->cq, chance(200) ? 20 : 0, 4);
	simple_command(side->host, MLX5_CMD_OP_DESTROY_MKEY,
		       mr_new(side->host, PAGE_SIZE, ALL_ACCESS)->key >> 8);
	qp_move(qp_new(side->host, &attr), MLX5_CMD_OP_DESTROY_QP);
}

static void test_exchange(void)
{
	u64 adds = FLOWS / 2 * ROUNDS;

	set_up();
	cpus_start(FLOWS, exchange);
	for (int left = 1000; cpus_busy(); left--)
		if (left > 0)
			meddle(&sides[left % 2]);
	cpus_stop();

	for (int i = 0; i < ARRAY_SIZE(sides); i++) {
		expect_eq(mr_word(far(i)->mr, COUNTER * AREA), adds);
		expect_eq(flows[i].originals + flows[i + 2].originals, adds * (adds - 1) / 2);
		expect_eq(!counter(near(i)->host, MYNA_CNT_LOCAL_COPIES), !direct);
	}
	sim_finish();
}

/* The flows to the second adapter write until they fail. The other workers only serve. */
static void write_until_refused(void)
{
	while (atomic_read_acquire(&phase) < (this_cpu % 2 ? ENDED : WRITING))
		serve();
	if (this_cpu % 2)
		return;

	do {
		for (int i = 0; i < 4; i++)
			request(MLX5_OPCODE_RDMA_WRITE, SOURCE, &doomed, this_cpu, any_length());
	} while (!finish_requests());
}

/* The main thread stands in for the worker of the target's flow, which posts nothing. */
static void change_window(u64 len)
{
	struct umr umr = {
		.key = doomed.key, .access = MLX5_PERM_REMOTE_WRITE, .start = doomed.iova,
		.len = len, .list = { doomed.iova, len, region_key },
	};
	u8 wqe[WQE_ROOM * MLX5_SEND_WQE_BB] __aligned(8) = {};
	struct flow *flow = &flows[1];

	wqe_post(flow->qp, wqe, umr_build(flow->qp, &umr, wqe));
	ring(flow->qp);
	flow->posted++;
	while (atomic_read_acquire(&flow->completed) != flow->posted)
		cpus_busy();
	expect_eq(READ_ONCE(flow->syndrome), 0);
}

/* Once @end has returned, the memory is its owner's again, and no request may touch it. */
static void end_under_writes(void (*end)(void), bool window, u8 syndrome)
{
	for (int i = 0; i < ENDINGS; i++) {
		set_up();
		doomed = *mr_new(sides[1].host, FLOWS * AREA, ALL_ACCESS);
		region_key = doomed.key;
		if (window)
			doomed.key = mkey_new(sides[1].host, MLX5_MKC_ACCESS_MODE_KLMS, false);
		atomic_set(&phase, PREPARING);
		cpus_start(FLOWS, write_until_refused);
		if (window)
			change_window(doomed.len);
		atomic_set_release(&phase, WRITING);
		while (!READ_ONCE(flows[0].completed) || !READ_ONCE(flows[2].completed))
			cpus_busy();
		end();
		for (int flow = 0; flow < FLOWS; flow++)
			fill(&doomed, flow, AREA, 1);
		atomic_set(&phase, ENDED);
		cpus_stop();

		for (int flow = 0; flow < FLOWS; flow += 2) {
			expect_filled(&doomed, flow, AREA, 1);
			expect_eq(flows[flow].syndrome, syndrome);
		}
		sim_finish();
	}
}

static void destroy_key(void)
{
	simple_command(sides[1].host, MLX5_CMD_OP_DESTROY_MKEY, doomed.key >> 8);
}

/* An RC responder that has failed does not repeat its NAK, so the wire loses nothing. */
static void test_key(void)
{
	habits.drop = 0;
	end_under_writes(destroy_key, false, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
}

static void unbind_window(void)
{
	change_window(0);
}

/* Unlike a region, a window counts its copies. With DC, the QP that unbinds it does not fail. */
static void test_window(void)
{
	habits.drop = 0;
	end_under_writes(unbind_window, true, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
}

/* The targets go first, with packets on their way to them and a doorbell that has just rung. */
static void end_qps(void)
{
	for (int flow = 1; flow < FLOWS; flow += 2) {
		ring(flows[flow].qp);
		qp_move(flows[flow].qp, MLX5_CMD_OP_DESTROY_QP);
	}
	for (int flow = 0; flow < FLOWS; flow += 2)
		qp_move(flows[flow].qp, MLX5_CMD_OP_2ERR_QP);
}

static void test_qps(void)
{
	end_under_writes(end_qps, false, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}

static const struct test {
	const char *name;
	void (*run)(void);
	u8 transport;
	const char *claim;
} tests[] = {
	{ "rc", test_exchange, MLX5_QP_ST_RC, "crossed flows share a CQ, an SRQ and a key" },
	{ "dc", test_exchange, MLX5_QP_ST_DCI, "they share a DCT as well" },
	{ "key", test_key, MLX5_QP_ST_RC, "no write outlasts the destruction of its key" },
	{ "window", test_window, MLX5_QP_ST_DCI, "no write outlasts the unbinding of its window" },
	{ "end", test_qps, MLX5_QP_ST_RC, "no write outlasts the destruction of its target" },
};

/* The first report ends the test's process, and so fails the test. */
const char *__tsan_default_options(void)
{
	return "halt_on_error=1:atexit_sleep_ms=0";
}

static bool passes(const struct test *test)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		transport = test->transport;
		habits = (struct habits){ .scatter = true, .drop = 10, .share = 16 * KIB };
		test->run();
		exit(0);
	}
	expect(pid > 0 && waitpid(pid, &status, 0) == pid, "cannot start a process");
	return !status;
}

int main(void)
{
	int planned = 2 * ARRAY_SIZE(tests), failed = 0;

	setlinebuf(stdout);
	printf("1..%d\n", planned);
	for (int i = 0; i < planned; i++) {
		const struct test *test = &tests[i / 2];
		bool passed;

		direct = i % 2;
		passed = passes(test);
		failed += !passed;
		printf("%sok %d - %s, %s: %s\n", passed ? "" : "not ", i + 1, test->name,
		       direct ? "same host" : "packets", test->claim);
	}
	printf("# %d passed, %d failed\n", planned - failed, failed);
	return !!failed;
}
