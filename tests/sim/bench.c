// SPDX-License-Identifier: GPL-2.0
/*
 * The engine's own cost, on one core and with no network stack: a wire that is a queue in
 * memory, beside the least that any implementation must do to the same bytes.
 */
#include <time.h>
#include "driver.h"

#define WIRE_SLOTS	512
#define SLOT_SIZE	(MYNA_MAX_MTU + 128)
#define LONG_MESSAGE	(64 * KIB)
#define DEPTH		64
#define ROUNDS		9
#define ROUND_TIME	(60 * MS)

static struct slot {
	struct host *to;
	u32 size;
} slots[WIRE_SLOTS];

static u8 frames[WIRE_SLOTS][SLOT_SIZE] __aligned(64);
static struct myna_icrc_prefix prefix;
static struct event arrival;
static u32 queued, taken;
static struct mr *source, *sink;
static struct qp *sender;
static struct wr work;

u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size)
{
	expect(queued < WIRE_SLOTS, "the wire is full");
	slots[queued] = (struct slot){ hosts[eng == &hosts[0]->eng], size };
	return frames[queued];
}

static __le32 *icrc_of(u32 slot)
{
	return (__le32 *)(frames[slot] + slots[slot].size - MYNA_ICRC_SIZE);
}

void myna_env_tx_commit(struct myna_engine *eng)
{
	*icrc_of(queued) = myna_icrc(&prefix, 0, frames[queued], slots[queued].size);
	queued++;
}

u32 myna_env_tx_seed(struct myna_engine *eng)
{
	return myna_icrc_seed(&prefix, 0, frames[queued], slots[queued].size);
}

void myna_env_tx_commit_summed(struct myna_engine *eng)
{
	queued++;
}

bool myna_env_tx_flush(struct myna_engine *eng)
{
	if (queued)
		event_at(&arrival, sim_now);
	return true;
}

int myna_env_tx_room(struct myna_engine *eng)
{
	return INT_MAX;
}

/* Each run of packets for one host is a batch, as GRO would make it. */
static void arrive(struct event *event)
{
	while (taken < queued) {
		struct host *to = slots[taken].to;
		struct myna_path from = { .dgid = hosts[!to->index]->gids[GID_IPV4] };
		struct myna_rx rx;

		myna_rx_begin(&rx, &to->eng, &from, &to->gids[GID_IPV4]);
		for (; taken < queued && slots[taken].to == to; taken++) {
			expect_eq(myna_icrc(&prefix, 0, frames[taken], slots[taken].size),
				  *icrc_of(taken));
			myna_rx_packet(&rx, frames[taken], slots[taken].size);
		}
		myna_rx_end(&rx);
	}
	queued = 0;
	taken = 0;
}

void net_reset(void)
{
	while (event_next())
		event_cancel(event_next());
	arrival = (struct event){ arrive };
}

static void set_up(u8 st, bool direct, u8 opcode, u32 len)
{
	struct qp_attr here, there;
	struct qp *receiver;

	sim_start(1);
	for (int i = 0; i < 2; i++)
		host_new()->local_copy = direct;
	hosts[1]->machine = hosts[0];
	myna_icrc_prefix(&prefix, hosts[0]->gids, hosts[1]->gids, MYNA_MIN_SPORT, 0);
	source = mr_new(hosts[0], LONG_MESSAGE, ALL_ACCESS);
	sink = mr_new(hosts[1], LONG_MESSAGE, ALL_ACCESS);
	for (u32 i = 0; i < LONG_MESSAGE; i += 8) {
		*(u64 *)mem_at(&source->mem, i) = rand64();
		*(u64 *)mem_at(&sink->mem, i) = 0;
	}

	here = qp_defaults(st, cq_new(hosts[0], 8, false));
	there = qp_defaults(st, cq_new(hosts[1], 8, false));
	here.log_sq = 8;
	here.log_mtu = 12;
	there.log_mtu = 12;
	if (st == MLX5_QP_ST_DCI) {
		there.st = MLX5_QP_ST_DCT;
		there.srq = srq_new(hosts[1], 2, NULL, 0);
	}
	sender = qp_new(hosts[0], &here);
	receiver = qp_new(hosts[1], &there);
	qp_connect(sender, there.srq ? NULL : receiver);
	if (!there.srq)
		qp_connect(receiver, sender);
	work = (struct wr){
		.opcode = opcode, .nsge = 1, .sge = { mr_sge(source, 0, len) }, .raddr = sink->iova,
		.rkey = sink->key, .to = receiver,
	};
}

/* Each of these three does DEPTH units of work. */
static void requests(void)
{
	struct wc wc;

	for (int i = 1; i <= DEPTH; i++) {
		work.flags = i == DEPTH ? SIGNALED : 0;
		post_send(sender, &work);
	}
	ring(sender);
	while (!cq_poll(sender->attr.send_cq, &wc))
		expect_true(sim_step(U64_MAX));
	expect_eq(wc.syndrome, 0);
}

static void copies(void)
{
	for (u32 i = 0; i < DEPTH * LONG_MESSAGE; i += MYNA_MAX_MTU)
		memcpy(mem_at(&sink->mem, i % LONG_MESSAGE), mem_at(&source->mem, i % LONG_MESSAGE),
		       work.sge->len / (LONG_MESSAGE / MYNA_MAX_MTU));
}

/* A copy and a CRC at each end of a wire that holds one turn of a QP */
static void copies_with_crc(void)
{
	u32 crcs[DEPTH];

	for (u32 turn = 0; turn < LONG_MESSAGE / MYNA_MAX_MTU; turn++) {
		for (u32 i = 0; i < DEPTH; i++) {
			memcpy(frames[i], mem_at(&source->mem, i * MYNA_MAX_MTU % LONG_MESSAGE),
			       work.sge->len / (LONG_MESSAGE / MYNA_MAX_MTU));
			crcs[i] = myna_crc32(0, frames[i], MYNA_MAX_MTU);
		}
		for (u32 i = 0; i < DEPTH; i++) {
			expect_eq(myna_crc32(0, frames[i], MYNA_MAX_MTU), crcs[i]);
			memcpy(mem_at(&sink->mem, i * MYNA_MAX_MTU % LONG_MESSAGE), frames[i],
			       work.sge->len / (LONG_MESSAGE / MYNA_MAX_MTU));
		}
	}
}

static u64 cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * SECONDS + now.tv_nsec;
}

/* Nanoseconds for a unit of work */
static double time_round(void (*run)(void))
{
	u64 start = cpu_time(), units = 0;

	do {
		for (int i = 0; i < 16; i++, units += DEPTH)
			run();
	} while (cpu_time() - start < ROUND_TIME);
	return (double)(cpu_time() - start) / units;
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

/* The engine and its limit take turns, so that both meet the same noise. */
static void measure(const char *name, u8 st, bool direct, u8 opcode, u32 len)
{
	double engine[ROUNDS], limit[ROUNDS];

	set_up(st, direct, opcode, len);
	requests();
	for (u32 i = 0; i < len; i += 8)
		expect_eq(mr_word(sink, i), mr_word(source, i));

	for (int i = 0; i < ROUNDS; i++) {
		engine[i] = time_round(requests);
		if (len == LONG_MESSAGE)
			limit[i] = time_round(direct ? copies : copies_with_crc);
	}
	printf("%-10s %-22s", direct ? "same host" : "packets", name);
	if (len == LONG_MESSAGE)
		printf("%7.2f GB/s, %3.0f%% of %.2f GB/s for %s\n", len / median(engine),
		       100 * median(limit) / median(engine), len / median(limit),
		       direct ? "memcpy" : "memcpy and CRC32 at each end");
	else
		printf("%7.0f ns\n", median(engine));
	sim_finish();
}

int main(void)
{
	printf("One core posts, sends, receives and polls. MTU 4096; medians of %d.\n", ROUNDS);
	for (int direct = 1; direct >= 0; direct--) {
		measure("RC write, 64 B", MLX5_QP_ST_RC, direct, MLX5_OPCODE_RDMA_WRITE, 64);
		measure("DC write, 64 B", MLX5_QP_ST_DCI, direct, MLX5_OPCODE_RDMA_WRITE, 64);
		measure("RC read, 64 B", MLX5_QP_ST_RC, direct, MLX5_OPCODE_RDMA_READ, 64);
		measure("RC fetch-and-add", MLX5_QP_ST_RC, direct, MLX5_OPCODE_ATOMIC_FA, 8);
		measure("RC write, 64 KiB", MLX5_QP_ST_RC, direct, MLX5_OPCODE_RDMA_WRITE,
			LONG_MESSAGE);
		measure("RC read, 64 KiB", MLX5_QP_ST_RC, direct, MLX5_OPCODE_RDMA_READ,
			LONG_MESSAGE);
	}
	return 0;
}
