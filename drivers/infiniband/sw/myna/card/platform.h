/* SPDX-License-Identifier: GPL-2.0 */
/* The engine's platform in myna-card: no locks, as there is one thread, but real barriers. */
#ifndef CARD_PLATFORM_H
#define CARD_PLATFORM_H

/* The other side of each of these is a guest's CPU. */
#define READ_ONCE(x)		(*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value)	(*(volatile typeof(x) *)&(x) = (value))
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

struct mutex {};	/* nothing to exclude */

#define spinlock_t		struct mutex
#define no_lock(lock)		((void)(lock))
#define spin_lock_init		no_lock
#define spin_lock		no_lock
#define spin_unlock		no_lock
#define spin_lock_bh		no_lock
#define spin_unlock_bh		no_lock
#define lockdep_assert_held	no_lock
#define mutex_init		no_lock
#define mutex_lock		no_lock
#define mutex_unlock		no_lock
#define mutex_destroy		no_lock
#define rw_semaphore		mutex
#define init_rwsem		no_lock
#define down_read		no_lock
#define up_read			no_lock
#define down_write		no_lock
#define up_write		no_lock
#define local_bh_disable	barrier
#define local_bh_enable		barrier
#define synchronize_rcu		barrier
#define cond_resched		barrier
#define might_sleep		barrier
#define cpu_relax		barrier

#define MYNA_EXTENSION_KINDS	8	/* see engine/eth/eth.h */
#define MYNA_MEMIC_PAGES	256	/* all that mlx5_ib can keep track of */
#define xa_insertion_fails(...)	false

bool card_warn(const char *function, const char *condition);

#define WARN_ON_ONCE(wrong)	({ unlikely(wrong) && card_warn(__func__, #wrong); })

/* What a function's guest has made the server allocate */
struct card_account {
	size_t bytes;
};

/* The account that kmalloc() charges now, or NULL */
extern struct card_account *card_account;

struct myna_task_env {
	struct list_head node;	/* among those that are ready */
	u64 when;
	u32 slot;		/* in the heap of timers, or 0 */
	bool stopped;
};

struct myna_engine;

u64 myna_now(void);
u64 myna_wall_clock(void);
void *myna_dma_map(struct myna_engine *eng, u64 addr, u32 *len, bool write);

#endif
