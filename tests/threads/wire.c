// SPDX-License-Identifier: GPL-2.0
/* The wire: a thread gathers packets into a batch, which a flush puts in a worker's inbox. */
#include "threads.h"

#define BATCH_PACKETS	64

struct batch {
	struct list_head node;
	struct host *from;
	struct host *to;
	u32 count;
	u32 bytes;
	u32 sizes[BATCH_PACKETS];
	u8 frames[BATCH_PACKETS][MYNA_MAX_MTU + CACHE_LINE] __aligned(CACHE_LINE);
};

static struct port {
	spinlock_t lock;	/* @inbox; all else is the thread's own */
	struct list_head inbox;
	struct list_head spares;
	struct batch *open;
	struct myna_icrc_prefix prefix;
} __aligned(CACHE_LINE) ports[ALL_CPUS];

/* Each adapter's bytes on the wire, if it has a share. Relaxed, so that it orders no threads. */
static int backlogs[MAX_HOSTS];

static void charge(struct host *host, int bytes)
{
	int now;

	if (!habits.share)
		return;

	now = __atomic_add_fetch(&backlogs[host->index], bytes, __ATOMIC_RELAXED);
	if (now < habits.share && now - bytes >= habits.share)
		myna_link_resume(&host->eng);
}

int myna_env_tx_room(struct myna_engine *eng)
{
	struct host *host = container_of(eng, struct host, eng);

	return habits.share ? habits.share - READ_ONCE(backlogs[host->index]) : INT_MAX;
}

bool myna_env_tx_flush(struct myna_engine *eng)
{
	struct batch *batch = ports[this_cpu].open;
	struct port *port;

	if (!batch)
		return true;

	ports[this_cpu].open = NULL;
	port = &ports[cpu_pick(0)];
	spin_lock(&port->lock);
	list_add_tail(&batch->node, &port->inbox);
	spin_unlock(&port->lock);
	return true;
}

static struct batch *batch_new(struct port *port, struct host *from, struct host *to)
{
	struct batch *batch = list_first_entry_or_null(&port->spares, struct batch, node);

	if (batch)
		list_del(&batch->node);
	else
		batch = aligned_alloc(CACHE_LINE, sizeof(*batch));
	expect(batch, "out of memory");
	batch->from = from;
	batch->to = to;
	batch->count = 0;
	batch->bytes = 0;
	return batch;
}

u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size)
{
	struct host *from = container_of(eng, struct host, eng), *to;
	struct port *port = &ports[this_cpu];
	struct batch *batch = port->open;
	u8 gid_index;

	to = host_at(&path->dgid, &gid_index);
	if (!batch || batch->count == BATCH_PACKETS || batch->from != from || batch->to != to) {
		myna_env_tx_flush(eng);
		batch = batch_new(port, from, to);
		port->open = batch;
	}
	batch->sizes[batch->count] = size;
	return batch->frames[batch->count];
}

static __le32 *icrc_at(struct batch *batch, u32 i)
{
	return (__le32 *)(batch->frames[i] + batch->sizes[i] - MYNA_ICRC_SIZE);
}

static __le32 icrc_of(struct batch *batch, u32 i)
{
	return myna_icrc(&ports[this_cpu].prefix, 0, batch->frames[i], batch->sizes[i]);
}

u32 myna_env_tx_seed(struct myna_engine *eng)
{
	struct port *port = &ports[this_cpu];
	u32 i = port->open->count;

	return myna_icrc_seed(&port->prefix, 0, port->open->frames[i], port->open->sizes[i]);
}

void myna_env_tx_commit_summed(struct myna_engine *eng)
{
	struct batch *batch = ports[this_cpu].open;
	u32 size = batch->sizes[batch->count++];

	batch->bytes += size;
	charge(batch->from, size);
}

void myna_env_tx_commit(struct myna_engine *eng)
{
	struct batch *batch = ports[this_cpu].open;

	*icrc_at(batch, batch->count) = icrc_of(batch, batch->count);
	myna_env_tx_commit_summed(eng);
}

static void deliver(struct batch *batch)
{
	struct myna_path from = { .dgid = batch->from->gids[GID_IPV4] };
	struct myna_rx rx;

	rcu_read_lock();
	myna_rx_begin(&rx, &batch->to->eng, &from, &batch->to->gids[GID_IPV4]);
	for (u32 i = 0; i < batch->count; i++) {
		expect_eq(icrc_of(batch, i), *icrc_at(batch, i));
		myna_rx_packet(&rx, batch->frames[i], batch->sizes[i]);
	}
	myna_rx_end(&rx);
	rcu_read_unlock();
}

/* Take one batch from this worker's inbox. Returns false if there is none. */
bool wire_receive(void)
{
	struct port *port = &ports[this_cpu];
	struct batch *batch;

	spin_lock(&port->lock);
	batch = list_first_entry_or_null(&port->inbox, struct batch, node);
	if (batch)
		list_del(&batch->node);
	spin_unlock(&port->lock);
	if (!batch)
		return false;

	charge(batch->from, -batch->bytes);
	if (random_below(1000) >= habits.drop)
		deliver(batch);
	list_add(&batch->node, &port->spares);
	return true;
}

static void free_batches(struct list_head *list)
{
	struct batch *batch, *next;

	if (list->next)
		list_for_each_entry_safe(batch, next, list, node)
			free(batch);
	INIT_LIST_HEAD(list);
}

/* No worker is running. All flows share one ICRC prefix, as the wire has no IP header. */
void net_reset(void)
{
	static const union ib_gid anywhere = { { [10] = 0xff, 0xff } };

	memset(backlogs, 0, sizeof(backlogs));
	for (struct port *port = ports; port < ports + ALL_CPUS; port++) {
		expect(!port->open, "packets are left in a batch");
		free_batches(&port->inbox);
		free_batches(&port->spares);
		myna_icrc_prefix(&port->prefix, &anywhere, &anywhere, MYNA_MIN_SPORT, 0);
	}
}
