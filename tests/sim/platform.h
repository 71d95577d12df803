/* SPDX-License-Identifier: GPL-2.0 */
/* The engine's platform in a single-threaded process: locks, allocators and containers. */
#ifndef SIM_PLATFORM_H
#define SIM_PLATFORM_H

#include <isa-l/crc.h>
#include "prelude.h"

/* Report a broken rule or a wrong result, and end the process. */
__noreturn __printf(1, 2) void fail(const char *format, ...);

#define expect(holds, ...)	((void)(likely(holds) || (fail(__VA_ARGS__), 0)))
#define WARN_ON_ONCE(wrong)	({ expect(!(wrong), "%s: warning: %s", __func__, #wrong); false; })

struct list_head {
	struct list_head *next, *prev;
};

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

struct rcu_head {
	void *unused;
};

#include <linux/list.h>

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
#define lockdep_assert_held(l)	expect((l)->held, "%s: %s is not held", __func__, #l)
#define mutex_init(lock)	sim_lock_init(lock, "mutex")
#define mutex_lock(lock)	({ might_sleep(); sim_lock(lock); })
#define mutex_unlock		sim_unlock
#define mutex_destroy(lock)	expect(!(lock)->held, "a held mutex is destroyed")
#define rcu_read_lock		barrier
#define rcu_read_unlock		barrier
#define __rcu
#define rcu_dereference_raw	READ_ONCE
#define rcu_access_pointer	READ_ONCE
#define rcu_assign_pointer	WRITE_ONCE
#define RCU_INIT_POINTER	WRITE_ONCE
#define synchronize_rcu		might_sleep
#define cond_resched		might_sleep
#define cpu_relax()		fail("%s spins, and nobody else runs", __func__)

#define atomic_t		int
#define atomic_read(a)		(*(a))
#define atomic_set(a, n)	(*(a) = (n))
#define atomic_add_return(n, a)	__atomic_add_fetch(a, n, __ATOMIC_SEQ_CST)
#define atomic_sub_return(n, a)	__atomic_sub_fetch(a, n, __ATOMIC_SEQ_CST)
#define atomic_add(n, a)	((void)atomic_add_return(n, a))
#define atomic_sub(n, a)	((void)atomic_sub_return(n, a))
#define atomic_inc(a)		atomic_add(1, a)
#define atomic_dec(a)		atomic_sub(1, a)
#define atomic_inc_return(a)	atomic_add_return(1, a)
#define atomic_dec_return(a)	atomic_sub_return(1, a)

#define atomic_read_acquire	atomic_read
#define atomic_set_release	atomic_set
#define atomic_dec_return_release atomic_dec_return

static inline bool atomic_inc_unless_negative(atomic_t *a)
{
	return *a >= 0 && atomic_inc_return(a);
}

static inline int atomic_dec_if_positive(atomic_t *a)
{
	return *a > 0 ? atomic_dec_return(a) : *a - 1;
}

#define atomic64_t		s64
#define atomic64_read		atomic_read
#define atomic64_fetch_add(n, a) __atomic_fetch_add(a, n, __ATOMIC_SEQ_CST)
#define atomic64_cmpxchg	cmpxchg
#define atomic64_try_cmpxchg	try_cmpxchg

#define zero(ptr)		({ __auto_type z_ = (ptr); *z_ = 0; z_; })
#define this_cpu_add(var, n)	((var) += (n))
#define per_cpu_ptr(p, cpu)	((p) + (cpu))
#define for_each_possible_cpu(cpu) for (int *cpu_ = zero(&(cpu)); !*cpu_; ++*cpu_)

#define gfp_t			unsigned int
#define GFP_ATOMIC		0
#define GFP_KERNEL		BIT(0)
#define GFP_KERNEL_ACCOUNT	GFP_KERNEL
#define __GFP_ZERO		BIT(1)
#define __GFP_NOWARN		0

extern long sim_allocations;		/* that the engine holds */
extern unsigned int sim_alloc_faults;	/* per mille */

void *kmalloc(size_t size, gfp_t flags);
void kfree(const void *ptr);

#define kzalloc(size, flags)	kmalloc(size, (flags) | __GFP_ZERO)
#define kcalloc(n, size, flags)	kzalloc((size_t)(n) * (size), flags)
#define kmalloc_array(n, size, flags) kmalloc((size_t)(n) * (size), flags)
#define kvmalloc		kmalloc
#define kvzalloc		kzalloc
#define kvcalloc		kcalloc
#define kvmalloc_array		kmalloc_array
#define kvfree			kfree
#define __alloc_percpu(size, ...) kzalloc(size, GFP_KERNEL)
#define free_percpu		kfree
/* No reader can be running, so the grace period is over at once. */
#define kfree_rcu(ptr, ...)	kfree(ptr)

/* Entries are kept sorted, with the last one found as a shortcut. */
struct xarray {
	struct xa_slot *slots;
	u32 count;
	u32 last;
};

struct xa_limit {
	u32 min;
	u32 max;
};

#define XA_LIMIT(low, high)	((struct xa_limit){ low, high })
#define XA_FLAGS_ALLOC		0
#define XA_FLAGS_ACCOUNT	0
#define xa_init_flags(xa, ...)	memset(xa, 0, sizeof(struct xarray))
#define xa_for_each(xa, index, entry) \
	for (unsigned long *at_ = zero(&(index)); ((entry) = xa_first_from(xa, at_)); ++*at_)

void *xa_load(struct xarray *xa, unsigned long index);
void *xa_first_from(struct xarray *xa, unsigned long *index);
int xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags);
void *xa_store(struct xarray *xa, unsigned long index, void *entry, gfp_t flags);
int xa_alloc_cyclic(struct xarray *xa, u32 *id, void *entry, struct xa_limit limit, u32 *next,
		    gfp_t flags);
void *xa_erase(struct xarray *xa, unsigned long index);
void xa_destroy(struct xarray *xa);

u32 get_random_u32(void);

static inline u32 jhash_3words(u32 a, u32 b, u32 c, u32 seed)
{
	return (((u64)(a ^ seed) << 32 | b) * 0x9e3779b97f4a7c15 + c) * 0xbf58476d1ce4e5b9 >> 32;
}

/* What the mlx5 headers name in parts that the engine does not use */
struct completion {};
struct mlx5_core_rsc_common {};
struct ib_grh {};
struct ib_ah {};

struct mlx5_core_dev {
	struct {
		struct {
			void *cur;
		} *hca[32];
	} caps;
};

#define mlx5_get_roce_state(...) true
#define refcount_t		int
#define refcount_inc(...)	((void)0)
#define refcount_dec_and_test(...) false
#define complete(...)		((void)0)
#define mlx5_write64(...)	((void)0)
#define print_hex_dump(...)	((void)0)

/* From <rdma/ib_verbs.h> */
union ib_gid {
	u8 raw[16];
	struct {
		__be64 subnet_prefix;
		__be64 interface_id;
	} global;
};

u16 rdma_get_udp_sport(u32 flow_label, u32 local_qpn, u32 remote_qpn);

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
};

extern u64 sim_now;
extern u8 *sim_dma;
extern u64 sim_dma_mask;

#define myna_now()		sim_now

u64 myna_wall_clock(void);

static inline void *myna_dma_ptr(u64 addr, u32 len)
{
	return sim_dma + (addr & sim_dma_mask);
}

static inline u32 myna_crc32(u32 crc, const void *data, size_t len)
{
	return ~crc32_gzip_refl(~crc, data, len);
}

#endif
