/* SPDX-License-Identifier: GPL-2.0 */
/* The engine's platform in a single-threaded process: locks and allocators that check their use. */
#ifndef SIM_PLATFORM_H
#define SIM_PLATFORM_H

/* With one thread, nothing changes behind the engine's back. */
#define READ_ONCE(x)		(x)
#define WRITE_ONCE(x, value)	((x) = (value))
#define smp_load_acquire(p)	(*(p))		/* needs no order */
#define smp_store_release(p, v)	(*(p) = (v))	/* nor does this */
#define barrier()		((void)0)
#ifdef SIM_UNCHECKED
#define smp_mb()		__atomic_thread_fence(__ATOMIC_SEQ_CST)	/* at its real cost */
#else
#define smp_mb			barrier
#endif
#define smp_rmb			barrier
#define smp_wmb			barrier
#define dma_rmb			barrier
#define dma_wmb			barrier
#define wmb			barrier
#include <native/containers.h>
#include <sched/place.h>

/* Report a broken rule or a wrong result, and end the process. */
__noreturn __printf(1, 2) void fail(const char *format, ...);

#define expect(holds, ...)	((void)(likely(holds) || (fail(__VA_ARGS__), 0)))
#define WARN_ON_ONCE(wrong)	({ expect(!(wrong), "%s: warning: %s", __func__, #wrong); false; })

/* Locks exclude nobody here. They check the order that architecture.rst states. */
struct mutex {
	int rank;
	bool held;
};

#define spinlock_t		struct mutex

void sim_lock_init(struct mutex *lock, const char *name);
void sim_lock(struct mutex *lock);
void sim_unlock(struct mutex *lock);
void sim_expect_unlocked(const char *where);
void might_sleep(void);
void local_bh_disable(void);
void local_bh_enable(void);
/* Packets have been sent since the last flush, which in the kernel would still wait. */
extern bool sim_unflushed;

#ifdef SIM_UNCHECKED
#define SIM_CHECKED		false
#define spin_lock(lock)		((void)__atomic_exchange_n(&(lock)->held, true, __ATOMIC_ACQUIRE))
#define spin_unlock(lock)	__atomic_store_n(&(lock)->held, false, __ATOMIC_RELEASE)
#else
#define SIM_CHECKED		true
#define spin_lock		sim_lock
#define spin_unlock		sim_unlock
#endif

#define spin_lock_init(lock)	sim_lock_init(lock, #lock)
#define spin_lock_bh(lock)	({ local_bh_disable(); spin_lock(lock); })
#define spin_unlock_bh(lock)	({ spin_unlock(lock); local_bh_enable(); })
#define spin_trylock(lock)	({ spin_lock(lock); true; })
#define spin_lock_irqsave(lock, flags)		({ (flags) = 0; spin_lock_bh(lock); })
#define spin_unlock_irqrestore(lock, flags)	({ (void)(flags); spin_unlock_bh(lock); })
#define lockdep_assert_held(l)	expect((l)->held, "%s: %s is not held", __func__, #l)
#define mutex_init(lock)	sim_lock_init(lock, "mutex")
#define mutex_lock(lock)	({ might_sleep(); sim_lock(lock); })
#define mutex_unlock		sim_unlock
#define mutex_destroy(lock)	expect(!(lock)->held, "a held mutex is destroyed")
#define rw_semaphore		mutex
#define init_rwsem(lock)	sim_lock_init(lock, #lock)
#define down_read		mutex_lock
#define up_read			mutex_unlock
#define down_write		mutex_lock
#define up_write		mutex_unlock
#define synchronize_rcu		might_sleep
#define cond_resched		might_sleep
#define cpu_relax()		fail("%s spins, and nobody else runs", __func__)

extern long sim_allocations;		/* that the engine holds */
extern unsigned int sim_alloc_faults;	/* per mille */

bool sim_allocation_fails(gfp_t flags);

#define xa_insertion_fails	sim_allocation_fails

/* Something that happens at a point in simulated time */
struct event {
	void (*fire)(struct event *event);
	struct host *host;
	u64 when;
	u64 serial;
	u32 slot;		/* in the heap, or 0 */
};

struct myna_task_env {
	struct event soon;
	struct event timer;
	bool stopped;
	struct myna_place place;	/* only under machine.c */
};

extern u64 sim_now;
extern u8 *sim_dma;
extern u64 sim_dma_mask;

/* DMA addresses that are not mapped, or not for writing */
extern struct dma_hole {
	u64 start;
	u64 end;
	bool read_only;
} sim_hole;

#define myna_now()		sim_now

u64 myna_wall_clock(void);

struct myna_engine;

static inline void *sim_dma_at(u64 addr)
{
	return sim_dma + (addr & sim_dma_mask);
}

static inline void *myna_dma_map(struct myna_engine *eng, u64 addr, u32 *len, bool write)
{
	addr &= sim_dma_mask;
	if (!SIM_CHECKED || addr >= sim_hole.end || (sim_hole.read_only && !write))
		return sim_dma_at(addr);
	if (addr >= sim_hole.start)
		return NULL;

	*len = min_t(u64, *len, sim_hole.start - addr);
	return sim_dma_at(addr);
}

#endif
