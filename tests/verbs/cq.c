// SPDX-License-Identifier: GPL-2.0
/* Completion queues: overrun, resizing, entry sizes and timestamps. */
#include <sched.h>
#include <time.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "end.h"

static struct end *pair_on(struct ibv_cq_ex *cq)
{
	struct end *a = INITIATOR(.cq = ibv_cq_ex_to_cq(cq), .depth = 64);

	return join(a, TARGET());
}

/* Leave @n completions in the CQ: the target sees the last write, which has none. */
static void complete_unpolled(struct end *a, int first, int n)
{
	for (int id = first; id < first + n; id++)
		POST(a, WRITE, 8, .id = id);
	POST(a, WRITE_IMM, 0, .unsignaled = true);
	post_recv(a->peer, 0, 0, 0);
	DONE(a->peer, 0);
	usleep(QUIET / 1000);
}

static void overrun(void)
{
	struct end *a = INITIATOR(.cqe = 3, .depth = 64);

	join(a, TARGET());
	complete_unpolled(a, 0, a->cq->cqe);
	expect_no_event(a->host);
	for (int i = 0; i < 4; i++)
		POST(a, WRITE, 8);
	expect_event(a->host, IBV_EVENT_CQ_ERR, a->cq);
	RUN(PAIR(), WRITE, 8);
}

static void ignore_overrun(void)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 3,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
	};
	struct end *a = pair_on(MUST(ibv_create_cq_ex(host(0)->ctx, &attr)));

	complete_unpolled(a, 0, 20);
	expect_no_event(a->host);
	EQ(query(a).qp_state, IBV_QPS_RTS);
}

static void resize(void)
{
	static const struct row {
		int waiting, cqe;
	} rows[] = { { 0, 15 }, { 9, 100 }, { 5, 7 }, { 6, 31 }, { 1, 3 } };
	struct end *a = INITIATOR(.cqe = 7, .depth = 64);

	join(a, TARGET());
	for (const struct row *r = rows; r < END_OF(rows); r++) {
		step("to %d with %d waiting", r->cqe, r->waiting);
		complete_unpolled(a, 0, r->waiting);
		OK(ibv_resize_cq(a->cq, r->cqe));
		CHECK(a->cq->cqe >= r->cqe);
		POST(a, WRITE, 8, .id = r->waiting);
		for (int id = 0; id <= r->waiting; id++)
			DONE(a, id);
		model(a, OP(WRITE, 8));
		for (int id = 0; id < 20; id++)
			RUN(a, WRITE, 8, .id = id);
	}
}

static void resize_too_small(void)
{
	struct end *a = PAIR();

	complete_unpolled(a, 0, 12);
	EQ(ibv_resize_cq(a->cq, 3), EINVAL);
	for (int id = 0; id < 12; id++)
		DONE(a, id);
}

static void resize_under_traffic(void)
{
	struct end *a = PAIR(.depth = 32);

	for (int round = 0; round < 10; round++) {
		for (int id = 0; id < 30; id++)
			POST(a, WRITE, 2000, .id = id);
		OK(ibv_resize_cq(a->cq, round & 1 ? 255 : 63));
		for (int id = 0; id < 30; id++)
			DONE(a, id);
	}
}

static void wide_entries(void)
{
	struct mlx5dv_cq_init_attr dv = {
		.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
		.cqe_size = 128,
	};
	struct ibv_cq_init_attr_ex attr = { .cqe = 7 };
	struct end *a = pair_on(MUST(mlx5dv_create_cq(host(0)->ctx, &attr, &dv)));

	for (int i = 0; i < 20; i++) {
		run_random(a);
		run_random(a->peer);
	}
	EQ(ring_of(a->cq).cqe_size, 128);
}

static u64 device_clock(struct ibv_context *ctx)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	OK(ibv_query_rt_values_ex(ctx, &values));
	return values.raw_clock.tv_sec * SECOND + values.raw_clock.tv_nsec;
}

/* A CPU that stalls can spoil one trial, by leaving the clock's page stale. */
static bool keeps_time(struct ibv_context *ctx, u64 khz)
{
	u64 since = now(), before = device_clock(ctx), ms;

	usleep(100000);
	ms = (device_clock(ctx) - before) / khz;
	return ms >= 80 && ms <= 120 && now() - since <= 120 * MS;
}

static void timestamps(void)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 7,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	};
	struct ibv_context *ctx = host(0)->ctx;
	struct ibv_cq_ex *cq = MUST(ibv_create_cq_ex(ctx, &attr));
	struct ibv_poll_cq_attr poll = {};
	struct ibv_device_attr_ex device;
	struct end *a = pair_on(cq);
	u64 asked, before, stamp;
	time_t wall;

	OK(ibv_query_device_ex(ctx, NULL, &device));
	CHECK(device.hca_core_clock && device.completion_timestamp_mask);
	for (int round = 0; round < 3; round++) {
		/* Let a clock that is read from a page go stale, if it can. */
		usleep(QUIET / 1000);
		asked = now();
		before = device_clock(ctx);
		wall = time(NULL);
		POST(a, WRITE, 8);
		AWAIT(!ibv_start_poll(cq, &poll));
		EQ(cq->status, IBV_WC_SUCCESS);
		stamp = ibv_wc_read_completion_ts(cq);
		CHECK(before <= stamp && stamp - before <= now() - asked + QUIET);
		/* The page lags by up to one of the adapter's scans. */
		AWAIT(device_clock(ctx) >= stamp);
		stamp = ibv_wc_read_completion_wallclock_ns(cq) / SECOND;
		CHECK(wall - 1 <= stamp && stamp <= time(NULL) + 1);
		ibv_end_poll(cq);
	}

	step("the clock runs at the stated rate, in kHz");
	AWAIT(keeps_time(ctx, device.hca_core_clock));
}

/* Open the device as a container does: through a node of its own. */
static struct ibv_context *open_by_new_node(struct host *h)
{
	struct stat node;
	char path[128];

	OK(fstat(h->ctx->cmd_fd, &node));
	OK(unshare(CLONE_NEWNS));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	OK(mount("nodes", "/dev/infiniband", "tmpfs", 0, NULL));
	snprintf(path, sizeof(path), "/dev/infiniband/%s", h->device->dev_name);
	OK(mknod(path, node.st_mode, node.st_rdev));
	return MUST(ibv_open_device(h->device));
}

static void expect_ticking(struct ibv_context *ctx)
{
	u64 before;

	device_clock(ctx);
	usleep(10 * QUIET / 1000);
	before = device_clock(ctx);
	AWAIT(device_clock(ctx) > before);
}

static void clock_in_containers(void)
{
	struct ibv_context *other = open_by_new_node(host(0));

	expect_ticking(host(0)->ctx);
	expect_ticking(other);

	step("the second node goes away");
	OK(ibv_close_device(other));
	OK(umount("/dev/infiniband"));
	expect_ticking(host(0)->ctx);
}

const struct test cq_tests[] = {
	{ "overrun", overrun, RC },
	{ "ignore_overrun", ignore_overrun, RC | MLX5 },
	{ "resize", resize, RC },
	{ "resize_too_small", resize_too_small, RC },
	{ "resize_under_traffic", resize_under_traffic, RC },
	{ "wide_entries", wide_entries, RC | MLX5 },
	{ "timestamps", timestamps, RC | MLX5 },
	{ "clock_in_containers", clock_in_containers, RC | MLX5 },
	{}
};
