/* SPDX-License-Identifier: GPL-2.0 */
/* The simulated world: time, chance, memory, hosts and the network between them. */
#ifndef SIM_H
#define SIM_H

#include <stdio.h>
#include <stdlib.h>
#include "queue/queue.h"

#define US		((u64)NSEC_PER_USEC)
#define MS		((u64)NSEC_PER_MSEC)
#define SECONDS		((u64)NSEC_PER_SEC)
#define KIB		1024UL
#define MIB		(KIB * KIB)

#define MAX_HOSTS	12

#define expect_eq(got, wanted) ({							\
	u64 got_ = (got), wanted_ = (wanted);						\
											\
	expect(got_ == wanted_, "%s:%d: %s is %#llx, not %#llx", __FILE__, __LINE__,	\
	       #got, got_, wanted_);							\
})

#define expect_true(holds)	expect(holds, "%s:%d: %s is false", __FILE__, __LINE__, #holds)
#define trace(...)		((void)(unlikely(tracing) && (trace_line(__VA_ARGS__), 0)))

/* world.c */
extern u64 sim_seed;
extern u64 sim_digest;		/* of every event's time, to tell whether two runs are one */
extern bool tracing;
extern struct host *sim_host;	/* whose code is running */

void sim_start(u64 seed);
void sim_finish(void);
__printf(1, 2) void trace_line(const char *format, ...);
void *must_alloc(size_t size);
void *must_grow(void *ptr, size_t size);
void *world_alloc(size_t size);
u64 rand64(void);
void event_at(struct event *event, u64 when);
void event_cancel(struct event *event);
struct event *event_next(void);
bool sim_step(u64 deadline);
void sim_run(u64 duration);

static inline u32 below(u32 limit)
{
	return (rand64() >> 32) * limit >> 32;
}

static inline u32 between(u32 low, u32 high)
{
	return low + below(high - low + 1);
}

static inline bool chance(unsigned int per_mille)
{
	return per_mille && below(1000) < per_mille;
}

#define one_of(...)	({ u32 all_[] = { __VA_ARGS__ }; all_[below(ARRAY_SIZE(all_))]; })

/* memory.c: pages that lie in reverse order, with forbidden gaps between them */
struct mem {
	u64 base;
	u32 npages;
	u8 shift;
	bool aliased;		/* every page is the same one */
};

void dma_reset(void);
void dma_confine(u64 size);
void dma_forbid(u64 start, u64 end, bool forbidden);
u64 dma_alloc(u64 size);
struct mem mem_alloc(u64 size, u8 shift);
u64 mem_page(const struct mem *mem, u32 index);
void *mem_at(const struct mem *mem, u64 offset);
void mem_write(const struct mem *mem, u64 offset, const void *from, u64 len);
void mem_read(const struct mem *mem, u64 offset, void *to, u64 len);

/* host.c */
enum { GID_IPV4, GID_IPV6, NUM_GIDS };

/* An adapter, and what its driver knows */
struct host {
	struct myna_engine eng;
	unsigned int index;
	struct host *machine;		/* adapters that share one can copy directly */
	bool local_copy;
	s64 skew;			/* of the wall clock */
	union ib_gid gids[NUM_GIDS];
	struct event interrupt;
	struct event scan;

	u64 isolated_until;
	u64 link_free_at;
	u64 nic_free_at;
	struct event nic_drained;

	struct mem eq;
	u32 eq_size;
	u32 eq_consumer;
	u32 eqn;
	u32 shared_eqn;			/* for the CQs of DEVX users */
	u32 kernel_uarn;		/* trapped */
	u32 uarn;			/* polled */
	u32 pd;
	u32 xrcd;
	u16 uid;			/* the DEVX user that the driver now acts for, or 0 */
	struct umem *umems;		/* newest first */
	struct pager *pagers;
	struct myna_uar *uar;
	struct cq *cqs;
	u32 events[32];			/* how many of each type have come */
};

/* What takes the place of host.c's random delays, in tests of the scheduler */
struct scheduler {
	void (*init)(struct myna_task *task);
	void (*wake)(struct myna_task *task);
	void (*stop)(struct myna_task *task);
	void (*resume)(struct myna_task *task);
	void (*store)(struct host *host, unsigned int offset, u64 value);
	void (*delivered)(struct host *host);
};

extern const struct scheduler *sim_scheduler;
extern struct host *hosts[MAX_HOSTS];
extern unsigned int nhosts;

struct host *host_new(void);
struct host *host_at(const union ib_gid *gid, u8 *gid_index);
void host_doorbell(struct host *host, unsigned int offset, u64 value);
void host_store(struct host *host, unsigned int offset, u64 value);
void hosts_remove(void);

/* net.c. Chances are per mille. */
struct packet {
	struct event arrival;
	struct packet *next;
	struct myna_path from;
	union ib_gid to;
	u32 size;
	u8 bytes[];
};

struct net {
	unsigned int drop;
	unsigned int duplicate;
	unsigned int reorder;		/* arrive up to @jitter late */
	unsigned int straggle;		/* arrive up to 300 ms late */
	unsigned int ecn;
	unsigned int push_back;
	bool stall;			/* no batch comes to its end, as if its CPU stood still */
	u64 latency;
	u64 jitter;
	u64 batch;			/* packets this close are received together */
	u32 mbit;			/* of the link into each host, or 0 */
	u64 queue;			/* the longest wait for that link */
	u64 mark;			/* a longer wait for it draws an ECN mark, unless 0 */
	u32 nic_mbit;			/* of each host's own interface, or 0 */
	u32 nic_share;			/* bytes that an adapter should keep in its queue */
	u64 nic_peak;			/* the most that one has had there */
	/* Sees each packet that is sent, and returns false to drop it */
	bool (*filter)(struct packet *packet);
	unsigned int record;
	struct packet *recorded;	/* reliable transports only, newest first */
	u64 sent;
};

extern struct net net;

void net_reset(void);
void net_inject(const struct packet *packet, u64 delay);
bool net_enqueue(struct host *to, u32 size, u64 *wait);
void net_replay(u64 spread);

#endif
