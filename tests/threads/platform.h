/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The engine's platform in a process whose threads stand for CPUs.
 *
 * Marked accesses are atomics, so ThreadSanitizer reports a race only if one side is a plain
 * access, as KCSAN does in its strict mode.
 */
#ifndef THREADS_PLATFORM_H
#define THREADS_PLATFORM_H

#include <sched.h>

#define NATIVE_THREADS

#define READ_ONCE(x)		__atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define smp_load_acquire(p)	__atomic_load_n(p, __ATOMIC_ACQUIRE)	/* acquires */
#define smp_store_release(p, v)	__atomic_store_n(p, v, __ATOMIC_RELEASE) /* releases */
#define barrier()		__atomic_signal_fence(__ATOMIC_SEQ_CST)	/* for the compiler */
#define smp_mb()		__atomic_thread_fence(__ATOMIC_SEQ_CST)	/* orders all */
#define smp_rmb()		__atomic_thread_fence(__ATOMIC_ACQUIRE)	/* orders loads */
#define smp_wmb()		__atomic_thread_fence(__ATOMIC_RELEASE)	/* orders stores */
#define dma_rmb			smp_rmb
#define dma_wmb			smp_wmb
#define wmb			smp_wmb
#include <native/containers.h>

__noreturn __printf(1, 2) void fail(const char *format, ...);

#define expect(holds, ...)	((void)(likely(holds) || (fail(__VA_ARGS__), 0)))
#define WARN_ON_ONCE(wrong)	({ expect(!(wrong), "%s: warning: %s", __func__, #wrong); false; })

#ifdef SIM_UNCHECKED
#define SIM_CHECKED		false
#else
#define SIM_CHECKED		true
#endif

/* The main thread, which gives the commands and runs the timers, is the last CPU. */
#define MAX_WORKERS		4
#define MAIN_CPU		MAX_WORKERS
#define ALL_CPUS			(MAX_WORKERS + 1)
#define PERCPU_STRIDE		1024
#define CACHE_LINE		128	/* x86 fetches its lines in pairs */

extern __thread int this_cpu;

void *__alloc_percpu(size_t size, size_t align);

#define per_cpu_ptr(p, cpu) \
	({ __auto_type base_ = (p); (typeof(base_))((u8 *)base_ + (cpu) * PERCPU_STRIDE); })
#define this_cpu_ptr(p)		per_cpu_ptr(p, this_cpu)
#define this_cpu_add(var, n) \
	({ __auto_type own_ = this_cpu_ptr(&(var)); WRITE_ONCE(*own_, *own_ + (n)); })
#define for_each_possible_cpu(cpu) for (int *cpu_ = zero(&(cpu)); *cpu_ < ALL_CPUS; ++*cpu_)

/* A thread can be preempted while it holds a lock, so whoever waits gives way. */
#define cpu_relax		sched_yield

/* Both kinds of lock spin. */
struct mutex {
	int holder;		/* its CPU plus one, or 0 */
};

#define spinlock_t		struct mutex

static inline bool spin_trylock(struct mutex *lock)
{
	int nobody = 0;

	return __atomic_compare_exchange_n(&lock->holder, &nobody, this_cpu + 1, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

void maybe_yield(void);

static inline void spin_lock(struct mutex *lock)
{
	while (!spin_trylock(lock))
		cpu_relax();
	if (SIM_CHECKED)
		maybe_yield();
}

#define spin_unlock(lock)	__atomic_store_n(&(lock)->holder, 0, __ATOMIC_RELEASE)
#define spin_lock_init(lock)	((lock)->holder = 0)
#define spin_lock_bh		spin_lock
#define spin_unlock_bh		spin_unlock
#define mutex_init		spin_lock_init
#define mutex_lock		spin_lock
#define mutex_unlock		spin_unlock
#define rw_semaphore		mutex	/* only the main thread gives commands */
#define init_rwsem		spin_lock_init
#define down_read		spin_lock
#define up_read			spin_unlock
#define down_write		spin_lock
#define up_write		spin_unlock
#define mutex_destroy(lock)	((void)(lock))
#define lockdep_assert_held(l) \
	expect(READ_ONCE((l)->holder) == this_cpu + 1, "%s: %s is not held", __func__, #l)

/* Nothing interrupts a thread. The simulator checks contexts and the order of locks. */
#define local_bh_disable	barrier
#define local_bh_enable		barrier
#define might_sleep		barrier
#define cond_resched		barrier
#define sim_expect_unlocked(...) ((void)0)
#define xa_insertion_fails(...)	false

void rcu_read_lock(void);
void rcu_read_unlock(void);
void synchronize_rcu(void);

/* Only commands free objects, so the caller can wait. */
#define kfree_rcu(ptr, ...)	({ synchronize_rcu(); kfree(ptr); })

struct myna_task_env {
	spinlock_t lock;	/* the next four */
	int cpu;		/* where it is queued or runs, or last ran */
	bool busy;		/* queued or running */
	bool again;
	bool stopped;
	struct list_head node;	/* in that CPU's queue, under the queue's lock */
	struct list_head timer;	/* among those with a deadline, under that list's lock */
	u64 when;		/* U64_MAX while there is none */
};

u64 myna_now(void);
u64 myna_wall_clock(void);

/* The rest is what the simulator's driver and memory expect of a platform. */
struct event {
	void (*fire)(struct event *event);
	struct host *host;
	u64 when;
	u64 serial;
	u32 slot;
};

struct dma_hole {};

extern long sim_allocations;
extern unsigned int sim_alloc_faults;
extern u64 sim_now;
extern u8 *sim_dma;
extern u64 sim_dma_mask;

struct myna_engine;

static inline void *sim_dma_at(u64 addr)
{
	return sim_dma + (addr & sim_dma_mask);
}

static inline void *myna_dma_map(struct myna_engine *eng, u64 addr, u32 *len, bool write)
{
	if (SIM_CHECKED)
		maybe_yield();
	return sim_dma_at(addr);
}

#endif
