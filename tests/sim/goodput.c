// SPDX-License-Identifier: GPL-2.0
/* Goodput on a modelled link, in simulated time. It shows the protocol's worth, not the code's. */
#include "cases.h"

#define MESSAGE		(64 * KIB)
#define DEPTH		16
#define MAX_SENDERS	8
#define LINK_MBIT	1000

struct trial {
	const char *name;
	unsigned int drop;
	unsigned int reorder;
	unsigned int senders;
	u32 write_floor;	/* Mbit/s */
	u32 read_floor;		/* 0 where readers would each fill a link of their own */
};

/* Megabits a second, once every message has arrived intact */
static u64 measure(u8 opcode, const struct trial *trial)
{
	u32 left[MAX_SENDERS], each = 512 / trial->senders + DEPTH, pending = each * trial->senders;
	struct end from[MAX_SENDERS], to[MAX_SENDERS], sink = end_new(MAX_SENDERS * MESSAGE);
	struct wr wrs[MAX_SENDERS];
	u64 start = sim_now, mbit;
	struct wc wc;

	net = (struct net){
		.drop = trial->drop, .reorder = trial->reorder, .latency = 50 * US,
		.jitter = 200 * US, .mbit = LINK_MBIT, .queue = 3 * MS,
	};
	for (u32 i = 0; i < trial->senders; i++) {
		struct qp_attr attr = qp_defaults(MLX5_QP_ST_RC, sink.cq);

		to[i] = sink;
		to[i].qp = qp_new(sink.host, &attr);
		from[i] = end_new(MESSAGE);
		attr.send_cq = from[i].cq;
		attr.recv_cq = from[i].cq;
		from[i].qp = qp_new(from[i].host, &attr);
		pair_connect(&from[i], &to[i]);

		mr_write(from[i].mr, MESSAGE - 8, "written", 8);
		mr_write(sink.mr, (i + 1) * MESSAGE - 8, "or read", 8);
		wrs[i] = wr_between(opcode, &from[i], &to[i], 0, MESSAGE);
		wrs[i].raddr += i * MESSAGE;
		for (left[i] = each; left[i] > each - DEPTH; left[i]--)
			post_send(from[i].qp, &wrs[i]);
		ring(from[i].qp);
	}

	while (pending) {
		expect(sim_step(start + 600 * SECONDS), "%u messages never arrive", pending);
		for (u32 i = 0; i < trial->senders; i++) {
			for (; cq_poll(from[i].cq, &wc); pending--) {
				expect_success(wc);
				expect_eq(mr_word(from[i].mr, MESSAGE - 8),
					  mr_word(sink.mr, (i + 1) * MESSAGE - 8));
				if (left[i]) {
					left[i]--;
					post_send(from[i].qp, &wrs[i]);
					ring(from[i].qp);
				}
			}
		}
	}
	mbit = (u64)each * trial->senders * MESSAGE * 8000 / (sim_now - start);
	sim_finish();
	sim_start(sim_seed);
	return mbit;
}

static void goodput(void)
{
	static const struct trial trials[] = {
		{ "no faults", 0, 0, 1, 915, 915 },
		{ "1% loss", 10, 0, 1, 850, 785 },
		{ "5% loss", 50, 0, 1, 640, 555 },
		{ "5% reordered", 0, 50, 1, 830, 740 },
		{ "8 senders", 0, 0, MAX_SENDERS, 880, 0 },
	};
	u32 missed = 0;

	printf("# Mbit/s of 64 KiB messages; links of %u Mbit/s, round trip 100 us, MTU 1024\n",
	       LINK_MBIT);
	for (u32 i = 0; i < ARRAY_SIZE(trials); i++) {
		const struct trial *trial = &trials[i];
		u64 write = measure(MLX5_OPCODE_RDMA_WRITE, trial);
		u64 read = trial->read_floor ? measure(MLX5_OPCODE_RDMA_READ, trial) : 0;

		printf(read ? "# %-14s write %4llu, read %4llu\n" : "# %-14s write %4llu\n",
		       trial->name, write, read);
		missed += write < trial->write_floor || read < trial->read_floor;
	}
	expect(!missed, "%u of these are below their floors", missed);
}

const struct test goodput_tests[] = {
	{ "goodput", goodput, U32_MAX,
	  "streams keep their goodput under loss, reordering and incast" },
	{}
};
