// SPDX-License-Identifier: GPL-2.0
/* Hosts: the engine's environment, apart from the wire. */
#include "driver.h"

#define WALL_CLOCK_AT_BOOT	(1800000000 * SECONDS)
#define MAX_WAKE_DELAY		(2 * US)

const struct scheduler *sim_scheduler;
struct host *hosts[MAX_HOSTS];
unsigned int nhosts;

static struct host *host_of(struct myna_engine *eng)
{
	return container_of(eng, struct host, eng);
}

u64 myna_wall_clock(void)
{
	return WALL_CLOCK_AT_BOOT + sim_now + sim_host->machine->skew;
}

static void run_task(struct myna_task *task)
{
	local_bh_disable();
	if (task->run(task))
		myna_task_wake(task);
	local_bh_enable();
}

static void task_woken(struct event *event)
{
	run_task(container_of(event, struct myna_task, env.soon));
}

static void task_due(struct event *event)
{
	struct myna_task *task = container_of(event, struct myna_task, env.timer);

	if (sim_scheduler)
		sim_scheduler->wake(task);
	else
		run_task(task);
}

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task))
{
	task->run = run;
	task->env = (struct myna_task_env){
		.soon = { task_woken, sim_host },
		.timer = { task_due, sim_host },
	};
	if (sim_scheduler)
		sim_scheduler->init(task);
}

void myna_task_wake(struct myna_task *task)
{
	if (sim_scheduler)
		sim_scheduler->wake(task);
	else if (!task->env.stopped && !task->env.soon.slot)
		event_at(&task->env.soon, sim_now + between(1, MAX_WAKE_DELAY));
}

void myna_task_wake_at(struct myna_task *task, u64 when)
{
	if (!task->env.stopped)
		event_at(&task->env.timer, when);
}

void myna_task_stop(struct myna_task *task)
{
	might_sleep();
	task->env.stopped = true;
	event_cancel(&task->env.soon);
	event_cancel(&task->env.timer);
	if (sim_scheduler)
		sim_scheduler->stop(task);
}

void myna_task_resume(struct myna_task *task)
{
	task->env.stopped = false;
	if (sim_scheduler)
		sim_scheduler->resume(task);
}

struct host *host_at(const union ib_gid *gid, u8 *gid_index)
{
	unsigned int index = gid->raw[15] - 1;

	*gid_index = myna_gid_is_ipv4(gid) ? GID_IPV4 : GID_IPV6;
	if (index < nhosts && myna_gid_equal(gid, &hosts[index]->gids[*gid_index]))
		return hosts[index];
	return NULL;
}

struct myna_engine *myna_env_local_peer(struct myna_engine *eng, const struct myna_path *path,
					u8 *gid_index)
{
	struct host *peer = host_at(&path->dgid, gid_index);

	if (!peer || peer->machine != host_of(eng)->machine || path->gid_index != *gid_index)
		return NULL;
	return &peer->eng;
}

bool myna_env_local_copy(struct myna_engine *eng)
{
	return host_of(eng)->local_copy;
}

u64 myna_env_netns(void)
{
	return 0;
}

int myna_env_set_gid(struct myna_engine *eng, u8 index, const union ib_gid *gid,
		     u64 netns_cookie, u32 ifindex)
{
	might_sleep();
	return 0;
}

int myna_env_uar_create(struct myna_uar *uar)
{
	struct host *host = host_of(uar->eng);

	if (!host->kernel_uarn)
		return 0;

	uar->page = kzalloc(PAGE_SIZE, GFP_KERNEL);
	if (!uar->page)
		return -ENOMEM;

	host->uar = host->uar ?: uar;
	return 0;
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
	struct host *host = host_of(uar->eng);

	if (host->uar == uar)
		host->uar = NULL;
	kfree(uar->page);
}

void myna_env_uar_delivered(struct myna_uar *uar)
{
	if (sim_scheduler)
		sim_scheduler->delivered(host_of(uar->eng));
}

void myna_env_interrupt(struct myna_engine *eng, unsigned int vector)
{
	event_at(&host_of(eng)->interrupt, sim_now + between(1, MAX_WAKE_DELAY));
}

static void interrupted(struct event *event)
{
	driver_interrupt(event->host);
}

static void scan(struct event *event)
{
	struct myna_uar *uar = event->host->uar;
	u32 unswept = U32_MAX, budget = U32_MAX;

	if (!uar)
		return;

	local_bh_disable();
	myna_uar_follow(uar);
	myna_uar_sweep(uar, &unswept, &budget);
	local_bh_enable();
}

/* A store to the host's doorbell page */
void host_doorbell(struct host *host, unsigned int offset, u64 value)
{
	if (sim_scheduler) {
		sim_scheduler->store(host, offset, value);
		return;
	}
	if (host->uar)
		put_unaligned_be64(value, host->uar->page + offset);
	event_at(&host->scan, sim_now + between(1, MAX_WAKE_DELAY));
}

/* A store to the kernel's UAR */
void host_store(struct host *host, unsigned int offset, u64 value)
{
	local_bh_disable();
	myna_uar_write(&host->eng, host->kernel_uarn, offset, cpu_to_be64(value));
	local_bh_enable();
}

struct host *host_new(void)
{
	struct host *host = world_alloc(sizeof(*host));

	expect(nhosts < MAX_HOSTS, "too many hosts");
	host->index = nhosts;
	hosts[nhosts++] = host;
	host->machine = host;
	host->interrupt = (struct event){ interrupted, host };
	host->scan = (struct event){ scan, host };
	host->gids[GID_IPV4] = (union ib_gid){ { [10] = 0xff, 0xff, 192, 0, 2, nhosts } };
	host->gids[GID_IPV6] = (union ib_gid){ { 0x20, 0x01, 0x0d, 0xb8, [15] = nhosts } };

	sim_host = host;
	expect_eq(myna_engine_init(&host->eng), 0);
	host->eng.on_demand = true;
	driver_probe(host);
	return host;
}

void hosts_remove(void)
{
	sim_alloc_faults = 0;
	for (; nhosts; nhosts--) {
		sim_host = hosts[nhosts - 1];
		myna_engine_cleanup(&sim_host->eng);
		expect_eq(atomic_read(&sim_host->eng.early_bytes), 0);
		expect_eq(atomic_read(&sim_host->eng.dc_sessions), 0);
		expect_eq(sim_host->eng.on_demand_keys, 0);
	}
}
