// SPDX-License-Identifier: GPL-2.0
/* The loads that perftest cannot make. Each prints lines of "METRIC VALUE". */
#include <err.h>
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define COPY_SIZE	65536
#define WRITE_SIZE	64
#define DEPTH		128
#define SIGNAL_EVERY	32
#define DC_TARGETS	64
#define DC_KEY		0x6d796e61
#define RATE_SECONDS	0.4
#define FRESH_SIZE	(64 << 20)
#define STALL_SECONDS	30
#define QUIET_QPS	3
#define BULK_QPS	16
#define BULK_DEPTH	4
#define ROUNDS		301
#define PAUSE		0.001		/* seconds between two rounds */
#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static struct ibv_context *context;
static struct ibv_ah_attr path;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static char source[COPY_SIZE] __attribute__((aligned(4096)));
static char sink[COPY_SIZE] __attribute__((aligned(4096)));
static struct ibv_mr *sink_mr;

static void *need(void *result, const char *what)
{
	if (!result)
		err(1, "%s", what);
	return result;
}

static void check(int error, const char *what)
{
	if (error)
		errx(1, "%s: %s", what, strerror(error > 0 ? error : errno));
}

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static void copy(void)
{
	double start, seconds;
	long copies = 0;

	memset(source, 1, sizeof(source));
	memset(sink, 2, sizeof(sink));
	start = now();
	do {
		for (int i = 0; i < 16; i++, copies++) {
			memcpy(sink, source, COPY_SIZE);
			/* Or the compiler would keep one copy of the sixteen. */
			asm volatile("" : : "r"(sink) : "memory");
		}
		seconds = now() - start;
	} while (seconds < RATE_SECONDS);
	printf("bandwidth %f\n", copies * COPY_SIZE / seconds / (1 << 20));
}

static void open_device(const char *name, int gid_index)
{
	struct ibv_device **device = need(ibv_get_device_list(NULL), "list devices");

	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!*device)
		errx(1, "no device is called %s", name);

	context = need(ibv_open_device(*device), name);
	pd = need(ibv_alloc_pd(context), "allocate a PD");
	cq = need(ibv_create_cq(context, DEPTH, NULL, NULL, 0), "create a CQ");
	mr = need(ibv_reg_mr(pd, source, sizeof(source), 0), "register memory");
	sink_mr = need(ibv_reg_mr(pd, sink, sizeof(sink), ACCESS), "register memory");
	path = (struct ibv_ah_attr) {
		.is_global = 1, .port_num = 1, .grh = { .sgid_index = gid_index, .hop_limit = 64 },
	};
	check(ibv_query_gid(context, 1, gid_index, &path.grh.dgid), "query the GID");
}

/* Take @qp to RTR with those attributes, and to RTS if it sends. */
static void bring_up(struct ibv_qp *qp, uint32_t peer, int init, int rtr, bool sends)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_1024, .dest_qp_num = peer, .ah_attr = path,
		.max_rd_atomic = 1, .max_dest_rd_atomic = 1, .min_rnr_timer = 12,
		.timeout = 14, .retry_cnt = 7, .rnr_retry = 7,
	};

	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | init),
	      "modify to INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PATH_MTU | IBV_QP_AV | rtr),
	      "modify to RTR");
	attr.qp_state = IBV_QPS_RTS;
	if (sends)
		check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				    IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
		      "modify to RTS");
}

static void rc_pair(struct ibv_qp **pair, int depth)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq,
		.cap = { .max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1,
			 .max_recv_sge = 1 },
	};

	for (int i = 0; i < 2; i++)
		pair[i] = need(ibv_create_qp(pd, &attr), "create a QP");
	for (int i = 0; i < 2; i++)
		bring_up(pair[i], pair[!i]->qp_num, IBV_QP_ACCESS_FLAGS, IBV_QP_DEST_QPN |
			 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER, true);
}

/* Returns the QP of a completion, or NULL if there is none. */
static struct ibv_qp *poll_once(void)
{
	struct ibv_wc wc;
	int n = ibv_poll_cq(cq, 1, &wc);

	if (n < 0 || (n && wc.status))
		errx(1, "a write failed: %s", n < 0 ? "poll error" : ibv_wc_status_str(wc.status));
	return n ? (struct ibv_qp *)(uintptr_t)wc.wr_id : NULL;
}

static void await_completion(void)
{
	double deadline = now() + STALL_SECONDS;
	unsigned int spins = 0;

	while (!poll_once())
		if (!(++spins % 4096) && now() > deadline)
			errx(1, "no completion in %d s", STALL_SECONDS);
}

static struct {
	uint32_t number[DC_TARGETS];
	struct ibv_ah *ah;
	unsigned int count, next;
} targets;

static void dc_write(struct ibv_qp *qp, int flags)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(ex);
	ex->wr_id = (uintptr_t)qp;
	ex->wr_flags = flags;
	ibv_wr_rdma_write(ex, sink_mr->rkey, (uintptr_t)sink);
	mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(ex), targets.ah,
			      targets.number[targets.next++ % targets.count], DC_KEY);
	ibv_wr_set_sge(ex, mr->lkey, (uintptr_t)source, WRITE_SIZE);
	check(ibv_wr_complete(ex), "post");
}

static void post_write(struct ibv_qp *qp, uint32_t length, int flags)
{
	struct ibv_sge sge = { .addr = (uintptr_t)source, .length = length, .lkey = mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = (uintptr_t)qp,
		.opcode = IBV_WR_RDMA_WRITE, .send_flags = flags, .sg_list = &sge, .num_sge = 1,
		.wr.rdma = { .remote_addr = (uintptr_t)sink, .rkey = sink_mr->rkey },
	};

	check(ibv_post_send(qp, &wr, &bad), "post");
}

static void rc_write(struct ibv_qp *qp, int flags)
{
	post_write(qp, WRITE_SIZE, flags);
}

/* Thousands of writes a second, with the send queue kept full */
static double rate(struct ibv_qp *qp, void (*post)(struct ibv_qp *qp, int flags))
{
	long posted = 0, done = 0;
	double start = now();

	do {
		while (posted - done < DEPTH && now() - start < RATE_SECONDS)
			for (int i = 1; i <= SIGNAL_EVERY; i++, posted++)
				post(qp, i == SIGNAL_EVERY ? IBV_SEND_SIGNALED : 0);
		if (done < posted) {
			await_completion();
			done += SIGNAL_EVERY;
		}
	} while (done < posted);
	return done / (now() - start) / 1e3;
}

static void spread(void)
{
	struct ibv_srq_init_attr srq_attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_DRIVER, .send_cq = cq, .recv_cq = cq, .pd = pd,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
	};
	struct mlx5dv_qp_init_attr dv = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
		.dc_init_attr = { .dc_type = MLX5DV_DCTYPE_DCT, .dct_access_key = DC_KEY },
	};
	struct ibv_qp *qp;

	attr.srq = need(ibv_create_srq(pd, &srq_attr), "create an SRQ");
	for (int i = 0; i < DC_TARGETS; i++) {
		qp = need(mlx5dv_create_qp(context, &attr, &dv), "create a DCT");
		bring_up(qp, 0, IBV_QP_ACCESS_FLAGS, IBV_QP_MIN_RNR_TIMER, false);
		targets.number[i] = qp->qp_num;
	}
	targets.ah = need(ibv_create_ah(pd, &path), "create an AH");

	attr.srq = NULL;
	attr.cap = (struct ibv_qp_cap) { .max_send_wr = DEPTH, .max_send_sge = 1 };
	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
	dv.dc_init_attr = (struct mlx5dv_dc_init_attr) { .dc_type = MLX5DV_DCTYPE_DCI };
	qp = need(mlx5dv_create_qp(context, &attr, &dv), "create a DCI");
	bring_up(qp, 0, 0, 0, true);

	targets.count = 1;
	rate(qp, dc_write);
	printf("one %f\n", rate(qp, dc_write));
	targets.count = DC_TARGETS;
	printf("many %f\n", rate(qp, dc_write));
}

/* Writes of 64 KiB fill an on-demand region that has no pages yet. */
static void first_touch(void)
{
	char *fresh = mmap(NULL, FRESH_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_sge sge = { .addr = (uintptr_t)source, .length = COPY_SIZE, .lkey = mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED, .sg_list = &sge,
		.num_sge = 1,
	};
	const int writes = FRESH_SIZE / COPY_SIZE, depth = 16;
	struct ibv_qp *pair[2];
	struct ibv_mr *region;
	double start;

	check(fresh == MAP_FAILED ? errno : madvise(fresh, FRESH_SIZE, MADV_NOHUGEPAGE), "map");
	region = need(ibv_reg_mr(pd, fresh, FRESH_SIZE, ACCESS | IBV_ACCESS_ON_DEMAND),
		      "register memory on demand");
	wr.wr.rdma.rkey = region->rkey;
	memset(source, 1, sizeof(source));
	rc_pair(pair, depth);
	wr.wr_id = (uintptr_t)pair[0];

	start = now();
	for (int i = 0; i < writes + depth; i++) {
		if (i >= depth)
			await_completion();
		wr.wr.rdma.remote_addr = (uintptr_t)fresh + (size_t)i * COPY_SIZE;
		if (i < writes)
			check(ibv_post_send(pair[0], &wr, &bad), "post");
	}
	printf("bandwidth %f\n", FRESH_SIZE / (now() - start) / (1 << 20));
	if (memcmp(fresh + FRESH_SIZE - COPY_SIZE, source, COPY_SIZE))
		errx(1, "the last write brought the wrong bytes");
}

/* Free pages on the per-CPU lists are missing from MemAvailable, and can be tens of MiB. */
static double available_kib(void)
{
	FILE *file = need(fopen("/proc/meminfo", "r"), "/proc/meminfo");
	double kib = 0, value;
	char line[256];

	while (fgets(line, sizeof(line), file))
		if (sscanf(line, "MemAvailable: %lf", &value) == 1)
			kib += value;
	file = need(freopen("/proc/zoneinfo", "r", file), "/proc/zoneinfo");
	while (fgets(line, sizeof(line), file))
		if (sscanf(line, " count: %lf", &value) == 1)
			kib += value * getpagesize() / 1024;
	fclose(file);
	return kib;
}

static int ascending(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

/* Two of these are compared, and cannot take turns, so each must outlast a slow spell. */
static double median_rate(struct ibv_qp *qp)
{
	double rates[7];

	for (int i = 0; i < 7; i++)
		rates[i] = rate(qp, rc_write);
	qsort(rates, 7, sizeof(*rates), ascending);
	return rates[3];
}

static void many(int count)
{
	struct ibv_qp **qps = need(calloc(count, sizeof(*qps)), "allocate");
	double alone, memory, start;
	struct ibv_qp *busy[2];

	rc_pair(busy, DEPTH);
	alone = median_rate(busy[0]);

	memory = available_kib();
	start = now();
	for (int i = 0; i < count; i += 2)
		rc_pair(qps + i, 16);
	printf("time %f\n", (now() - start) * 1e6 / count);
	printf("memory %f\n", (memory - available_kib()) / count);
	printf("alone %f\namong %f\n", alone, median_rate(busy[0]));

	/* Every hundredth pair, and the last, shows that they work. */
	for (int i = count - 1; i >= 0; i -= 200) {
		memcpy(source, &i, sizeof(i));
		rc_write(qps[i], IBV_SEND_SIGNALED);
		await_completion();
		if (memcmp(source, sink, WRITE_SIZE))
			errx(1, "QP %u wrote the wrong bytes", qps[i]->qp_num);
	}
}

/* QPs that are kept busy: each of their completions is followed by as many new writes. */
static struct {
	struct ibv_qp *qps[BULK_QPS];
	int count;
	uint32_t length;
	int batch;		/* writes for each completion */
} load;

static void post_batch(struct ibv_qp *qp)
{
	for (int i = 1; i <= load.batch; i++)
		post_write(qp, load.length, i == load.batch ? IBV_SEND_SIGNALED : 0);
}

static void start_load(int count, uint32_t length, int batch)
{
	load.count = count;
	load.length = length;
	load.batch = batch;
	for (int i = 0; i < count; i++) {
		struct ibv_qp *pair[2];

		rc_pair(pair, BULK_DEPTH * batch);
		load.qps[i] = pair[0];
	}
	for (int i = 0; i < count * BULK_DEPTH; i++)
		post_batch(load.qps[i % count]);
}

/* Returns true for a completion that is not the load's. */
static bool poll_under_load(void)
{
	struct ibv_qp *qp = poll_once();

	for (int i = 0; qp && i < load.count; i++) {
		if (qp == load.qps[i]) {
			post_batch(qp);
			return false;
		}
	}
	return qp;
}

/* The time until @each of these QPs, picked at random, have completed one small write */
static void quiet_latency(struct ibv_qp **qps, int count, int each)
{
	double times[ROUNDS], deadline = now() + 3;
	int rounds;

	for (rounds = 0; rounds < ROUNDS && (rounds < 11 || now() < deadline); rounds++) {
		double start = now();

		while (now() - start < PAUSE)
			poll_under_load();
		start = now();
		for (int i = 0; i < each; i++)
			rc_write(qps[random() % count], IBV_SEND_SIGNALED);
		/* The load's next doorbell overwrites those of the quiet QPs. */
		for (int done = 0; done < each; done += poll_under_load())
			if (now() - start > STALL_SECONDS)
				errx(1, "no completion in %d s", STALL_SECONDS);
		times[rounds] = now() - start;
	}
	qsort(times, rounds, sizeof(*times), ascending);
	printf("median %f\n", times[rounds / 2] * 1e6);
}

/* A write to a few replicas among @count connections, while one more QP is busy */
static void quiet(int count)
{
	struct ibv_qp **qps = need(calloc(count, sizeof(*qps)), "allocate");

	for (int i = 0; i < count; i += 2)
		rc_pair(qps + i, 16);
	start_load(1, WRITE_SIZE, 4);
	quiet_latency(qps, count, QUIET_QPS);
}

static void beside_bulk(void)
{
	struct ibv_qp *pair[2];

	rc_pair(pair, 16);
	start_load(BULK_QPS, COPY_SIZE, 1);
	quiet_latency(pair, 1, 1);
}

static void register_again(void)
{
	double start = now();
	long count = 0;

	for (; now() - start < RATE_SECONDS; count++)
		check(ibv_dereg_mr(need(ibv_reg_mr(pd, sink, sizeof(sink), ACCESS), "register")),
		      "deregister");
	printf("rate %f\n", count / (now() - start) / 1e3);
}

/*
 * The seconds that all CPUs have spent out of idle, give or take a constant.
 * /proc/stat counts in hundredths, which is too coarse.
 */
static double busy_seconds(void)
{
	FILE *file = need(fopen("/proc/timer_list", "r"), "/proc/timer_list");
	double busy = 0, ns;
	char line[256];

	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, " .idle_entrytime : %lf", &ns) == 1)
			busy += ns;
		else if (sscanf(line, " .idle_sleeptime : %lf", &ns) == 1 ||
			 sscanf(line, " .iowait_sleeptime: %lf", &ns) == 1)
			busy -= ns;
	}
	fclose(file);
	if (busy <= 0)
		errx(1, "this kernel does not account for idle time");
	return busy / 1e9;
}

/*
 * In the quietest of four seconds, without this program's own time. Other work
 * on the machine comes in bursts, whereas a poller would show in every second.
 */
static double percent_busy(void)
{
	double least = INFINITY, last = 0;

	for (int i = 0; i <= 4; i++) {
		double own, busy;

		usleep(i ? 1000000 : 100000);
		own = (double)clock() / CLOCKS_PER_SEC;
		busy = busy_seconds() - own;
		if (i)
			least = fmin(least, busy - last);
		last = busy;
	}
	return least * 100;
}

static void idle(int count)
{
	double before = percent_busy();
	struct ibv_qp *pair[2];

	for (int i = 0; i < count; i += 2) {
		rc_pair(pair, 16);
		rc_write(pair[0], IBV_SEND_SIGNALED);
		await_completion();
	}
	printf("cpu %f\n", percent_busy() - before);
}

/* The whole machine's CPU, this program's included, for a write each millisecond */
static void sparse(void)
{
	struct ibv_qp *pair[2];
	struct timespec next;
	double start, busy;

	rc_pair(pair, 16);
	rc_write(pair[0], IBV_SEND_SIGNALED);
	usleep(100000);
	start = now();
	busy = busy_seconds();
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (int i = 0; i < 1000; i++) {
		await_completion();
		rc_write(pair[0], IBV_SEND_SIGNALED);
		next.tv_nsec += 1000000;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	printf("load %f\n", 100 * (busy_seconds() - busy) / (now() - start));
}

int main(int argc, char **argv)
{
	int count = argc == 5 ? atoi(argv[4]) & ~1 : 0;

	if (argc == 2 && !strcmp(argv[1], "memcpy")) {
		copy();
		return 0;
	}
	if (argc >= 4)
		open_device(argv[2], atoi(argv[3]));
	if (argc == 4 && !strcmp(argv[1], "spread"))
		spread();
	else if (argc == 4 && !strcmp(argv[1], "touch"))
		first_touch();
	else if (argc == 4 && !strcmp(argv[1], "bulk"))
		beside_bulk();
	else if (argc == 4 && !strcmp(argv[1], "sparse"))
		sparse();
	else if (argc == 4 && !strcmp(argv[1], "register"))
		register_again();
	else if (count > 0 && !strcmp(argv[1], "quiet"))
		quiet(count);
	else if (count > 0 && !strcmp(argv[1], "many"))
		many(count);
	else if (count > 0 && !strcmp(argv[1], "idle"))
		idle(count);
	else
		errx(2, "usage: bench-load memcpy | {%s} DEV GID | {%s} DEV GID QPS",
		     "spread|touch|bulk|sparse|register", "quiet|many|idle");
	return 0;
}
