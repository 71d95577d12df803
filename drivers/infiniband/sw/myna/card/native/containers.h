/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The part of the engine's platform that every native program shares.
 *
 * A <platform.h> defines READ_ONCE() and the barriers, includes this, and adds its locks,
 * its clock and xa_insertion_fails(). The program supplies kmalloc() and kfree().
 * A platform with threads defines NATIVE_THREADS, and has its own RCU and per-CPU data.
 */
#ifndef NATIVE_CONTAINERS_H
#define NATIVE_CONTAINERS_H

#include <isa-l/crc.h>
#include "prelude.h"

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

/* A stack that takes no lock */
struct llist_node {
	struct llist_node *next;
};

struct llist_head {
	struct llist_node *first;
};

#define init_llist_head(head)	((head)->first = NULL)
#define llist_empty(head)	(!READ_ONCE((head)->first))
#define llist_del_all(head)	xchg(&(head)->first, NULL)

static inline bool llist_add(struct llist_node *node, struct llist_head *head)
{
	struct llist_node *top = READ_ONCE(head->first);

	do
		node->next = top;
	while (!try_cmpxchg(&head->first, &top, node));
	return !top;
}

#define __rcu
#define rcu_dereference_raw(p)	smp_load_acquire(&(p))		/* of what was published */
#define rcu_access_pointer	READ_ONCE
#define rcu_assign_pointer(p, v) smp_store_release(&(p), v)	/* publishes */
#define RCU_INIT_POINTER	WRITE_ONCE

#define atomic_t		int
#define atomic_read(a)		READ_ONCE(*(a))
#define atomic_set(a, n)	WRITE_ONCE(*(a), n)
#define atomic_add_return(n, a)	__atomic_add_fetch(a, n, __ATOMIC_SEQ_CST)
#define atomic_sub_return(n, a)	__atomic_sub_fetch(a, n, __ATOMIC_SEQ_CST)
#define atomic_add(n, a)	((void)atomic_add_return(n, a))
#define atomic_sub(n, a)	((void)atomic_sub_return(n, a))
#define atomic_inc(a)		atomic_add(1, a)
#define atomic_dec(a)		atomic_sub(1, a)
#define atomic_inc_return(a)	atomic_add_return(1, a)
#define atomic_dec_return(a)	atomic_sub_return(1, a)

#define atomic_cmpxchg		cmpxchg
#define atomic_read_acquire	smp_load_acquire
#define atomic_set_release	smp_store_release
#define atomic_dec_return_release atomic_dec_return

static inline bool atomic_inc_unless_negative(atomic_t *a)
{
	int old = atomic_read(a);

	while (old >= 0 && !try_cmpxchg(a, &old, old + 1))
		;
	return old >= 0;
}

static inline int atomic_dec_if_positive(atomic_t *a)
{
	int old = atomic_read(a);

	while (old > 0 && !try_cmpxchg(a, &old, old - 1))
		;
	return old - 1;
}

#define atomic64_t		s64
#define atomic64_read		atomic_read
#define atomic64_fetch_add(n, a) __atomic_fetch_add(a, n, __ATOMIC_SEQ_CST)
#define atomic64_cmpxchg	cmpxchg
#define atomic64_try_cmpxchg	try_cmpxchg

#define zero(ptr)		({ __auto_type z_ = (ptr); *z_ = 0; z_; })

#ifndef NATIVE_THREADS
#define rcu_read_lock		barrier
#define rcu_read_unlock		barrier
/* No reader can be running, so the grace period is over at once. */
#define kfree_rcu(ptr, ...)	kfree(ptr)
#define __alloc_percpu(size, ...) kzalloc(size, GFP_KERNEL)
#define this_cpu_add(var, n)	((var) += (n))
#define this_cpu_ptr(p)		(p)
#define per_cpu_ptr(p, cpu)	((p) + (cpu))
#define for_each_possible_cpu(cpu) for (int *cpu_ = zero(&(cpu)); !*cpu_; ++*cpu_)
#endif

#define gfp_t			unsigned int
#define GFP_ATOMIC		0
#define GFP_KERNEL		BIT(0)
#define GFP_KERNEL_ACCOUNT	GFP_KERNEL
#define __GFP_ZERO		BIT(1)
#define __GFP_NOWARN		0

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
#define free_percpu		kfree
#define kvfree_rcu		kfree_rcu

/* A radix tree, for indices of up to 24 bits */
struct xarray {
	struct xa_node *root;
};

struct xa_limit {
	u32 min;
	u32 max;
};

#define XA_LIMIT(low, high)	((struct xa_limit){ low, high })
#define XA_CHUNK_SIZE		256
#define XA_FLAGS_ALLOC		0
#define XA_FLAGS_ACCOUNT	0
#define xa_init_flags(xa, ...)	memset(xa, 0, sizeof(struct xarray))
/* Storing NULL erases an entry here, so none is ever reserved. */
#define xa_release(xa, index)	((void)(xa), (void)(index))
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

/* Any port of the range that RoCEv2 uses will do, if a flow keeps to it. */
static inline u16 rdma_get_udp_sport(u32 flow_label, u32 local_qpn, u32 remote_qpn)
{
	return 0xc000 | (flow_label ?: local_qpn * 31 + remote_qpn);
}

/* ISA-L takes less than this through the stack, a few bytes at a time. */
#define CRC32_BLOCK		16

u32 crc32_short(u32 crc, const void *data, size_t len);

static inline u32 myna_crc32(u32 crc, const void *data, size_t len)
{
	if (len < CRC32_BLOCK)
		return crc32_short(crc, data, len);
	return ~crc32_gzip_refl(~crc, data, len);
}

/* crc.c. Shorter payloads, and any on a CPU without the instructions, take two passes. */
extern size_t crc32_copy_from;

#define myna_crc32_copy_pays(len)	((len) >= crc32_copy_from)

u32 myna_crc32_copy(u32 crc, void *to, const void *from, size_t len);

#endif
