// SPDX-License-Identifier: GPL-2.0
/* Adapters of one machine, whose UARs are all trapped. */
#include "threads.h"

struct host *hosts[MAX_HOSTS];
unsigned int nhosts;

static bool interrupts[MAX_HOSTS];

struct host *host_at(const union ib_gid *gid, u8 *gid_index)
{
	*gid_index = myna_gid_is_ipv4(gid) ? GID_IPV4 : GID_IPV6;
	return hosts[gid->raw[15] - 1];
}

struct myna_engine *myna_env_local_peer(struct myna_engine *eng, const struct myna_path *path,
					u8 *gid_index)
{
	return &host_at(&path->dgid, gid_index)->eng;
}

bool myna_env_local_copy(struct myna_engine *eng)
{
	return container_of(eng, struct host, eng)->local_copy;
}

u64 myna_env_netns(void)
{
	return 0;
}

int myna_env_set_gid(struct myna_engine *eng, u8 index, const union ib_gid *gid,
		     u64 netns_cookie, u32 ifindex)
{
	return 0;
}

int myna_env_uar_create(struct myna_uar *uar)
{
	return 0;
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
}

void myna_env_uar_delivered(struct myna_uar *uar)
{
}

void myna_env_interrupt(struct myna_engine *eng, unsigned int vector)
{
	/* Pairs with the exchange in host_take_interrupt(). */
	smp_store_release(&interrupts[container_of(eng, struct host, eng)->index], true);
}

/* Whether the caller is to run driver_interrupt() */
bool host_take_interrupt(struct host *host)
{
	return xchg(&interrupts[host->index], false);
}

static void store(struct host *host, u32 uarn, unsigned int offset, u64 value)
{
	rcu_read_lock();
	myna_uar_write(&host->eng, uarn, offset, cpu_to_be64(value));
	rcu_read_unlock();
}

void host_doorbell(struct host *host, unsigned int offset, u64 value)
{
	store(host, host->uarn, offset, value);
}

void host_store(struct host *host, unsigned int offset, u64 value)
{
	store(host, host->kernel_uarn, offset, value);
}

struct host *host_new(void)
{
	struct host *host = world_alloc(sizeof(*host));

	expect(nhosts < MAX_HOSTS, "too many hosts");
	host->index = nhosts;
	hosts[nhosts++] = host;
	host->gids[GID_IPV4] = (union ib_gid){ { [10] = 0xff, 0xff, 192, 0, 2, nhosts } };
	host->gids[GID_IPV6] = (union ib_gid){ { 0x20, 0x01, 0x0d, 0xb8, [15] = nhosts } };
	expect_eq(myna_engine_init(&host->eng), 0);
	driver_probe(host);
	return host;
}

/* The workers have stopped. */
void hosts_remove(void)
{
	for (; nhosts; nhosts--)
		myna_engine_cleanup(&hosts[nhosts - 1]->eng);
}
