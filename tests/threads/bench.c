// SPDX-License-Identifier: GPL-2.0
/*
 * Two threads with a QP pair each, against one. They share both adapters, and on each a UAR,
 * a PD and a memory key. The limit is the same load on adapters of their own, which shows
 * what the machine gives to a second thread.
 */
#include <time.h>
#include "threads.h"

#define THREADS		2
#define LONG_MESSAGE	(64 * KIB)
#define DEPTH		64
#define ROUNDS		9
#define ROUND_TIME	(40 * MS)

static struct flow {
	struct qp *qp;
	struct wr work;
	double rate;		/* requests in a nanosecond of CPU time, in the last round */
} __aligned(CACHE_LINE) shared[THREADS], apart[THREADS], *flows;

static cpu_set_t allowed;

static struct mr *adapter_new(bool direct)
{
	struct host *host = host_new();
	struct mr *mr = mr_new(host, THREADS * LONG_MESSAGE, ALL_ACCESS);

	host->local_copy = direct;
	mr_write(mr, 0, NULL, mr->len);
	return mr;
}

static struct qp *qp_on(struct host *host)
{
	struct qp_attr attr = qp_defaults(MLX5_QP_ST_RC, cq_new(host, 8, false));

	attr.log_sq = 8;
	attr.log_mtu = 12;
	return qp_new(host, &attr);
}

/* Two new adapters, and @count flows from the first to the second */
static void flows_new(struct flow *flow, int count, bool direct, u32 len)
{
	struct mr *source = adapter_new(direct), *sink = adapter_new(direct);

	for (int i = 0; i < count; i++, flow++) {
		struct qp *peer = qp_on(hosts[nhosts - 1]);

		flow->qp = qp_on(hosts[nhosts - 2]);
		qp_connect(flow->qp, peer);
		qp_connect(peer, flow->qp);
		flow->work = (struct wr){
			.opcode = MLX5_OPCODE_RDMA_WRITE, .nsge = 1,
			.sge = { mr_sge(source, i * LONG_MESSAGE, len) },
			.raddr = sink->iova + i * LONG_MESSAGE, .rkey = sink->key,
		};
	}
}

/* A round is too short for the kernel to move two new threads apart. */
static void pin(void)
{
	cpu_set_t own;

	CPU_ZERO(&own);
	for (int cpu = 0, nth = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && nth++ == this_cpu)
			CPU_SET(cpu, &own);
	expect_eq(sched_setaffinity(0, sizeof(own), &own), 0);
}

/*
 * A hypervisor or another process may take a core away for much of a round, which is no fault
 * of the engine's. Waiting for a lock or a cache line does count, since no thread sleeps.
 */
static u64 cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * SECONDS + now.tv_nsec;
}

static void stream(void)
{
	struct flow *flow = &flows[this_cpu];
	u64 start, end, done = 0;
	struct wc wc;

	pin();
	start = cpu_time();
	for (end = myna_now() + ROUND_TIME; myna_now() < end; done += DEPTH) {
		for (int i = 1; i <= DEPTH; i++) {
			flow->work.flags = i == DEPTH ? SIGNALED : 0;
			post_send(flow->qp, &flow->work);
		}
		ring(flow->qp);
		while (!cq_poll(flow->qp->attr.send_cq, &wc))
			cpu_poll();
		expect_eq(wc.syndrome, 0);
	}
	flow->rate = (double)done / (cpu_time() - start);
}

static double rate_of(struct flow *these, int count)
{
	double rate = 0;

	flows = these;
	cpus_start(count, stream);
	cpus_stop();
	for (int i = 0; i < count; i++)
		rate += flows[i].rate;
	return rate;
}

static int ascending(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), ascending);
	return values[ROUNDS / 2];
}

/* The three loads take turns, so that all meet the same noise. */
static void measure(const char *name, bool direct, u32 len)
{
	double two[ROUNDS], limit[ROUNDS];

	sim_start(1);
	flows_new(shared, THREADS, direct, len);
	for (int i = 0; i < THREADS; i++)
		flows_new(&apart[i], 1, direct, len);

	for (int i = 0; i < ROUNDS; i++) {
		double one = rate_of(shared, 1);

		two[i] = rate_of(shared, THREADS) / one;
		limit[i] = rate_of(apart, THREADS) / one;
	}
	printf("%-10s %-22s%7.2f times one thread; %.2f on adapters of their own\n",
	       direct ? "same host" : "packets", name, median(two), median(limit));
	sim_finish();
}

int main(void)
{
	expect_eq(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	if (CPU_COUNT(&allowed) < THREADS) {
		puts("Two threads are not timed: there is only one CPU.");
		return 0;
	}

	printf("Two threads have a QP pair each, and share adapters and keys. Medians of %d.\n",
	       ROUNDS);
	for (int direct = 1; direct >= 0; direct--) {
		measure("RC write, 64 B", direct, 64);
		measure("RC write, 64 KiB", direct, LONG_MESSAGE);
	}
	return 0;
}
