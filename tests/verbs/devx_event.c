// SPDX-License-Identifier: GPL-2.0
/* DEVX event channels. */
#include <net/if.h>
#include <sys/eventfd.h>

#include "devx.h"

#define COMPLETION	MLX5_EVENT_TYPE_CODING_COMPLETION_EVENTS
#define LAST_WQE	MLX5_EVENT_TYPE_CODING_LAST_WQE_REACHED
#define PORT_CHANGE	MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE
#define PORT_DOWN	1
#define PORT_ACTIVE	4
#define COOKIES_ONLY	MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA
#define COOKIE		0xfeedfacecafeULL

/* The limits in Documentation/security.rst */
#define QUEUED_EVENTS		256
#define OWN_SUBSCRIPTIONS	64
#define PORT_SUBSCRIPTIONS	4096

/* A cookie, and an EQE */
struct event {
	u64 cookie;
	u8 reserved0, type, reserved2, sub_type;
	u8 reserved4[52];
	__be32 number;
	__be32 owner;
};

static int subscribe(struct mlx5dv_devx_event_channel *channel, struct mlx5dv_devx_obj *obj,
		     u16 type)
{
	return mlx5dv_devx_subscribe_devx_event(channel, obj, sizeof(type), &type, COOKIE);
}

static struct mlx5dv_devx_event_channel *listen_to(struct ibv_context *ctx,
						   struct mlx5dv_devx_obj *obj, u16 type, int flags)
{
	struct mlx5dv_devx_event_channel *channel;

	channel = MUST(mlx5dv_devx_create_event_channel(ctx, flags));
	OK(subscribe(channel, obj, type));
	return channel;
}

static struct event next_event(struct mlx5dv_devx_event_channel *channel, size_t size)
{
	struct event event = {};

	CHECK(readable(channel->fd, PATIENCE));
	EQ(mlx5dv_devx_get_event(channel, (void *)&event, sizeof(event)), size);
	EQ(event.cookie, COOKIE);
	return event;
}

static void expect_eqe(struct mlx5dv_devx_event_channel *channel, u8 type, u32 number)
{
	struct event event = next_event(channel, sizeof(event));

	EQ(event.type, type);
	EQ(be32toh(event.number) & 0xffffff, number);
}

/* Ask for an event once the CQ has an entry at @index. */
static void arm(struct rig *r, u32 index)
{
	u32 word = r->arms++ % 4 << 28 | index;

	__atomic_store_n(&r->mem->cq_record[1], htobe32(word), __ATOMIC_SEQ_CST);
	__atomic_store_n((u64 *)(r->uar->base_addr + MLX5_CQ_DOORBELL),
			 htobe64((u64)word << 32 | r->cq.id), __ATOMIC_RELEASE);
}

/* Have the CQ raise @count events. An eventfd, the last subscriber, tells when each is out. */
static void raise_completions(struct rig *r, struct mlx5dv_devx_event_channel *channel, int count)
{
	int fd = eventfd(0, 0);
	eventfd_t signals;

	OK(mlx5dv_devx_subscribe_devx_event_fd(channel, fd, r->cq.handle, COMPLETION));
	rig_join(r, r);
	for (int i = 0; i < count; i++) {
		arm(r, r->polled);
		rig_post(r, MLX5_OPCODE_RDMA_WRITE, r->lkey, r->lkey, 8);
		CHECK(readable(fd, PATIENCE));
		OK(eventfd_read(fd, &signals));
		EQ(signals, 1);
		rig_poll(r, MLX5_CQE_REQ);
	}
	close(fd);
}

static void completion_events(void)
{
	struct mlx5dv_devx_event_channel *merged, *whole, *unrelated;
	struct rig *r = RIG(host(0), false);

	merged = listen_to(r->ctx, r->cq.handle, COMPLETION, COOKIES_ONLY);
	whole = listen_to(r->ctx, r->cq.handle, COMPLETION, 0);
	unrelated = listen_to(r->ctx, RIG(host(0), false)->cq.handle, COMPLETION, 0);
	raise_completions(r, merged, 3);

	next_event(merged, sizeof(u64));
	for (int i = 0; i < 3; i++)
		expect_eqe(whole, COMPLETION, r->cq.id);
	CHECK(!readable(merged->fd, QUIET));
	CHECK(!readable(whole->fd, 0));
	CHECK(!readable(unrelated->fd, 0));

	/* One channel goes before its object, and the other after, each with an event unread. */
	arm(r, 0);
	CHECK(readable(merged->fd, PATIENCE));
	CHECK(readable(whole->fd, PATIENCE));
	mlx5dv_devx_destroy_event_channel(whole);
	rig_free(r);
	CHECK(!readable(merged->fd, 0));
	mlx5dv_devx_destroy_event_channel(merged);
}

static void event_overflow(void)
{
	struct rig *r = RIG(host(0), false);
	struct mlx5dv_devx_event_channel *channel = listen_to(r->ctx, r->cq.handle, COMPLETION, 0);
	struct event event;

	raise_completions(r, channel, QUEUED_EVENTS + 2);
	EQ(mlx5dv_devx_get_event(channel, (void *)&event, sizeof(event)), -1);
	EQ(errno, EOVERFLOW);
	for (int i = 0; i < QUEUED_EVENTS; i++)
		expect_eqe(channel, COMPLETION, r->cq.id);
	CHECK(!readable(channel->fd, QUIET));

	arm(r, 0);
	expect_eqe(channel, COMPLETION, r->cq.id);
}

static void last_wqe_event(void)
{
	struct rig *r = RIG(host(0), true);
	struct mlx5dv_devx_event_channel *channel = listen_to(r->ctx, r->qp.handle, LAST_WQE, 0);
	struct command c = COMMAND(2ERR_QP, qp_2err_in, r->qp.id);

	rig_join(r, r);
	OK(ISSUE(obj_modify, r->qp.handle, &c));
	expect_eqe(channel, LAST_WQE, r->qp.id);
}

static void subscription_limits(void)
{
	struct mlx5dv_devx_event_channel *channel = NULL;
	struct ibv_context *ctx;

	for (int i = 0; i < PORT_SUBSCRIPTIONS / OWN_SUBSCRIPTIONS; i++) {
		step("context %d", i);
		channel = listen_to(MUST(ibv_open_device(hosts[0].device)), NULL, PORT_CHANGE, 0);
		for (int n = 1; n < OWN_SUBSCRIPTIONS; n++)
			OK(subscribe(channel, NULL, PORT_CHANGE));
		EQ(subscribe(channel, NULL, PORT_CHANGE), ENOSPC);
	}
	/* Without an object, these would be everyone's completions. */
	EQ(subscribe(channel, NULL, COMPLETION), EINVAL);

	ctx = host(0)->ctx;
	EQ(subscribe(MUST(mlx5dv_devx_create_event_channel(ctx, 0)), NULL, PORT_CHANGE), ENOSPC);
	mlx5dv_devx_destroy_event_channel(channel);
	listen_to(ctx, NULL, PORT_CHANGE, 0);
}

static void port_events(void)
{
	struct host *h = host(0);
	struct mlx5dv_devx_event_channel *channel = listen_to(h->ctx, NULL, PORT_CHANGE, 0);
	char line[64], name[IF_NAMESIZE];

	for (int up = 0; up <= 1; up++) {
		struct event event;

		snprintf(line, sizeof(line), "ip link set %s %s",
			 MUST(if_indextoname(h->ifindex, name)), up ? "up" : "down");
		OK(system(line));
		event = next_event(channel, sizeof(event));
		EQ(event.type, PORT_CHANGE);
		EQ(event.sub_type, up ? PORT_ACTIVE : PORT_DOWN);
	}
}

const struct test devx_event_tests[] = {
	{ "completion_events", completion_events, RC | DEVX | UNPRIVILEGED },
	{ "event_overflow", event_overflow, RC | DEVX | UNPRIVILEGED },
	{ "last_wqe_event", last_wqe_event, RC | DEVX | UNPRIVILEGED },
	{ "subscription_limits", subscription_limits, RC | DEVX | UNPRIVILEGED },
	{ "port_events", port_events, RC | DEVX | NAMED },
	{}
};
