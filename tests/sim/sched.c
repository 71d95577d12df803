// SPDX-License-Identifier: GPL-2.0
/* The scheduler's promises: no doorbell is lost, and waits and costs have bounds. */
#include "cases.h"
#include "machine.h"

#define BULK_SIZE	(256 * KIB)
#define BULK_QPS	16

/* A process, whose QPs write to others of its own */
struct program {
	struct host *host;
	struct mr *mr;
	struct cq *cq;
	struct qp **qps;
	u32 count;
};

static struct qp *small_qp(struct host *host, struct cq *cq)
{
	struct qp_attr attr = qp_defaults(MLX5_QP_ST_RC, cq);

	attr.log_sq = 5;
	attr.log_rq = 1;
	return qp_new(host, &attr);
}

static struct qp *loop_new(struct host *host, struct cq *cq)
{
	struct qp *qp = small_qp(host, cq);

	qp_connect(qp, qp);
	return qp;
}

static struct program program_new(unsigned int cpu, u32 count)
{
	struct program p = { process_new(cpu), .count = count };

	p.mr = mr_new(p.host, 2 * BULK_SIZE, ALL_ACCESS);
	p.cq = cq_new(p.host, 8, false);
	p.qps = world_alloc(count * sizeof(*p.qps));
	for (u32 i = 0; i < count; i++)
		p.qps[i] = loop_new(p.host, p.cq);
	return p;
}

static bool interrupted(const struct program *p)
{
	return machine.processes[p->host->index].cpu->in_pass;
}

static void post(const struct program *from, const struct program *to, struct qp *qp, u32 len)
{
	struct wr wr = {
		.opcode = MLX5_OPCODE_RDMA_WRITE, .flags = SIGNALED, .nsge = 1,
		.sge = { mr_sge(from->mr, 0, len) }, .raddr = to->mr->iova + BULK_SIZE,
		.rkey = to->mr->key,
	};

	while (interrupted(from))
		sim_step(U64_MAX);
	sim_host = from->host;
	post_send(qp, &wr);
	ring(qp);
}

/* The first @busy QPs post @len bytes again whenever they complete. */
struct load {
	const struct program *program;
	u32 busy;
	u32 len;
	u32 completed[BULK_QPS];
};

static void load_start(const struct load *load)
{
	for (u32 i = 0; i < 2 * load->busy; i++)
		post(load->program, load->program, load->program->qps[i % load->busy], load->len);
}

/* Run for @most, or until @wanted other QPs have completed. Returns how many are missing. */
static u32 run_load(struct load *load, u32 wanted, u64 most)
{
	const struct program *p = load->program;
	u64 end = sim_now + most;
	struct wc wc;

	while (wanted && sim_step(end)) {
		while (!interrupted(p) && cq_poll(p->cq, &wc)) {
			u32 i = 0;

			expect_success(wc);
			while (i < load->busy && p->qps[i]->qpn != wc.qpn)
				i++;
			if (i == load->busy) {
				wanted--;
			} else {
				load->completed[i]++;
				post(p, p, p->qps[i], load->len);
			}
		}
	}
	if (wanted)
		sim_now = max(sim_now, end);
	return wanted;
}

static void load_for(struct load *load, u64 time)
{
	run_load(load, 1, time);
}

/* Bursts of posts come at every moment of a page's life, and nothing follows to rescue one. */
static void doorbells(void)
{
	u32 cpus = between(1, 3), count = between(1, 3);
	struct program programs[3];

	machine_start(cpus, below(2));
	machine.stall = one_of(2, 20, 300, 3000) * US;
	machine.may_spin = chance(800);
	for (u32 i = 0; i < count; i++)
		programs[i] = program_new(below(cpus), between(1, 12));

	for (int round = 0; round < 150; round++) {
		struct program *p = &programs[below(count)];
		struct load none = { p };
		u32 posts = between(1, 4), which = below(p->count);

		for (u32 i = 0; i < posts; i++) {
			post(p, p, p->qps[below(p->count)], chance(100) ? BULK_SIZE : 64);
			sim_run(below(3 * US));
		}
		expect(!run_load(&none, posts, 3 * machine.stall + 4 * MYNA_SLOW_TICK),
		       "a doorbell is lost");

		if (chance(100)) {
			simple_command(p->host, MLX5_CMD_OP_DESTROY_QP, p->qps[which]->qpn);
			p->qps[which] = loop_new(p->host, p->cq);
		}
		if (chance(100))
			machine.processes[p->host->index].cpu = &machine.cpus[below(cpus)];
		if (chance(100))
			machine.cpus[below(machine.num_cpus)].free = chance(500);
		sim_run(below(one_of(5, 50, 400, 3000) * US));
	}
	machine_stop();
}

/* The busy QP's doorbells overwrite those of the quiet QPs. */
static void crowd(void)
{
	struct program p;
	struct load load = { &p, 1, 64 };

	machine_start(1, sim_seed % 2);
	p = program_new(0, 4000);
	load_start(&load);
	for (int round = 0; round < 50; round++) {
		load_for(&load, below(MS));
		for (int i = 0; i < 3; i++)
			post(&p, &p, p.qps[between(1, p.count - 1)], 64);
		expect(!run_load(&load, 3, 250 * US), "a quiet QP waits for a sweep");
	}
	machine_stop();
}

static void beside_bulk(void)
{
	const u64 rest = MYNA_PASS_BUDGET / MYNA_PASS_SHARE + MYNA_TICK;
	struct program p;
	struct load load = { &p, BULK_QPS, BULK_SIZE };

	machine_start(1, below(3));
	p = program_new(0, BULK_QPS + 1);
	load_start(&load);
	load_for(&load, 3 * MS);
	for (int round = 0; round < 20; round++) {
		load_for(&load, below(MS));
		post(&p, &p, p.qps[BULK_QPS], 64);
		/* The store itself waits for a pass that is in progress. */
		expect(!run_load(&load, 1, MYNA_PASS_BUDGET + 2 * BULK_TURN_TIME + rest),
		       "a short request waits for every bulk QP");
	}
	for (u32 i = 0; i < BULK_QPS; i++)
		expect(load.completed[i] * 2 > load.completed[0], "a bulk QP starves");
	machine_stop();
}

/* However much work a program makes, its CPU is not held in softirq. */
static void budget(void)
{
	const struct runner *pass = &machine.cpus[0].pass;
	struct program p;
	struct load load = { &p, between(1, BULK_QPS), one_of(64, 4096, BULK_SIZE) };
	u64 start;

	machine_start(2, 0);
	p = program_new(0, load.busy);
	start = sim_now;
	load_start(&load);
	load_for(&load, 20 * MS);
	expect_true(load.completed[0]);
	expect_true(pass->longest <= MYNA_PASS_BUDGET + BULK_TURN_TIME + STEP_TIME);
	expect_true(pass->time * 100 <= (sim_now - start) * 93);
	expect_eq(machine.cpus[1].pass.time, 0);
	machine_stop();
}

/* The time of all servers for 200 posts, @gap apart */
static u64 cost_of_posts(const struct program *p, u64 gap)
{
	u64 time = 0;

	for (int i = 0; i < 200; i++) {
		struct load none = { p };
		u64 next = sim_now + gap;

		post(p, p, p->qps[0], 64);
		expect_eq(run_load(&none, 1, MS), 0);
		sim_run(next - min(next, sim_now));
	}
	machine_stop();
	for (struct cpu *cpu = machine.cpus; cpu < machine.cpus + machine.num_cpus; cpu++)
		time += cpu->pass.time + cpu->poller.time;
	return time;
}

static void proportion(void)
{
	u64 gap = one_of(20, 100, 300, 1000, 3000) * US, each;
	bool may_spin = chance(700);
	struct program p;

	machine_start(1, 2);
	machine.may_spin = may_spin;
	p = program_new(0, 1);
	each = cost_of_posts(&p, gap) / 200;
	if (gap > MYNA_CREDIT || !may_spin)
		expect(each < 15 * US, "a lone post takes %llu ns of polling", each);
	if (gap < MYNA_CREDIT)
		expect(machine.processes[0].faults < 10, "a stream of posts faults");
}

/* Each of two programs spins on its own CPU, and answers the other's write. */
static void ping_pong(void)
{
	const int rounds = 400;
	struct program ends[2];
	struct qp *qps[2];
	u64 start = 0;

	machine_start(2, 0);
	machine.lateness = sim_seed % 2 * MS;
	for (int i = 0; i < 2; i++) {
		ends[i] = program_new(i, 1);
		qps[i] = small_qp(ends[i].host, ends[i].cq);
	}
	qp_connect(qps[0], qps[1]);
	qp_connect(qps[1], qps[0]);

	for (int round = -20; round < rounds; round++) {
		struct wc wc;

		if (!round)
			start = sim_now;
		post(&ends[round & 1], &ends[!(round & 1)], qps[round & 1], 64);
		/* The completion comes with the data, which the other program sees at once. */
		while (!cq_poll(ends[round & 1].cq, &wc))
			expect_true(sim_step(U64_MAX));
		sim_run(between(US, 5 * US));
	}
	expect(sim_now - start < rounds * MYNA_TICK / 3, "an answer takes %llu ns",
	       (sim_now - start) / rounds);
	machine_stop();
}

/* A program posts as soon as its last request completes, and a CPU is free to poll for it. */
static void late_timer(void)
{
	struct program p;
	u64 start;

	machine_start(1, 1);
	machine.lateness = MS;
	p = program_new(0, 1);
	start = sim_now;
	for (int i = 0; i < 200; i++) {
		struct load none = { &p };

		post(&p, &p, p.qps[0], 64);
		expect_eq(run_load(&none, 1, 3 * MS), 0);
		sim_run(10 * US);
	}
	expect(sim_now - start < 20 * MS, "a request takes %llu ns", (sim_now - start) / 200);
	machine_stop();
}

static bool endless(struct myna_task *task)
{
	return true;
}

/* A packet has woken a stream's task on a CPU that polls no page. */
static void strayed(void)
{
	struct myna_lane *home = &machine.cpus[0].lane, *away = &machine.cpus[1].lane;
	struct myna_task task = {};
	struct program p;
	struct load load = { &p, 1, 64 };

	machine_start(1, 1);
	p = program_new(0, 1);
	load_start(&load);
	load_for(&load, 100 * US);
	myna_task_init(&task, endless);
	myna_place_wake(&task, away);
	load_for(&load, 100 * US);
	expect_true(task.env.place.lane == away);

	myna_place_wake(&task, home);
	load_for(&load, MYNA_PASS_BUDGET);
	expect_true(task.env.place.lane == home);
	myna_place_wake(&task, away);
	load_for(&load, MYNA_PASS_BUDGET);
	expect_true(task.env.place.lane == home);

	myna_task_stop(&task);
	machine_stop();
}

const struct test sched_tests[] = {
	{ "doorbells", doorbells, 5, "no doorbell is lost, and an idle machine comes to rest" },
	{ "crowd", crowd, 500, "a quiet QP among thousands starts as soon as one among few" },
	{ "beside-bulk", beside_bulk, 100, "a short request does not wait for every bulk QP" },
	{ "budget", budget, 50, "passes leave a share of their CPU, and take no other" },
	{ "proportion", proportion, 25, "lone posts cost no spinning, and streams no faults" },
	{ "ping-pong", ping_pong, 100, "with no free CPU, an answer does not wait for a timer" },
	{ "late-timer", late_timer, 100, "a late timer does not make a stream look sparse" },
	{ "strayed", strayed, 100, "a doorbell calls a busy task back to its page's lane" },
	{}
};
