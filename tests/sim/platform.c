// SPDX-License-Identifier: GPL-2.0
/* Stand-ins for the kernel's locks, allocator and xarray, which check how they are used. */
#include "sim.h"

enum rank { MUTEX = 1, WATCH, SQ, RQ, SRQ, UAR, CQ, EVENT, EQ, MKEY, NUM_RANKS };

/* A lock's kind is known by how the engine spells it in spin_lock_init(). */
static const char *const lock_names[NUM_RANKS] = {
	[MUTEX] = "mutex",
	[WATCH] = "&eng->watch_lock",
	[SQ] = "&qp->sq.lock",
	[RQ] = "&qp->rq.lock",
	[SRQ] = "&srq->lock",
	[UAR] = "&uar->lock",
	[CQ] = "&cq->lock",
	[EVENT] = "&eng->event_lock",
	[EQ] = "&eq->lock",
	[MKEY] = "&mkey->lock",
};

static unsigned int held_ranks;
static int bh_depth;

long sim_allocations;
unsigned int sim_alloc_faults;

void sim_lock_init(struct mutex *lock, const char *name)
{
	*lock = (struct mutex){ .rank = MUTEX };
	while (strcmp(name, lock_names[lock->rank]))
		expect(++lock->rank < NUM_RANKS, "%s has no place in the lock order", name);
}

void sim_lock(struct mutex *lock)
{
	expect(lock->rank, "a lock is taken before it is initialized");
	expect(!(held_ranks >> lock->rank), "%s is taken while %s is held",
	       lock_names[lock->rank], lock_names[ilog2(held_ranks)]);
	expect(lock->rank == MUTEX || bh_depth, "%s is taken with bottom halves on",
	       lock_names[lock->rank]);
	held_ranks |= BIT(lock->rank);
	lock->held = true;
}

void sim_unlock(struct mutex *lock)
{
	expect(lock->held, "%s is released but not held", lock_names[lock->rank]);
	held_ranks &= ~BIT(lock->rank);
	lock->held = false;
}

void sim_expect_unlocked(const char *where)
{
	expect(!held_ranks, "%s is still held after %s", lock_names[ilog2(held_ranks)], where);
}

void might_sleep(void)
{
	expect(!bh_depth, "a call that may sleep is made with bottom halves off");
}

bool sim_unflushed;

void local_bh_disable(void)
{
	bh_depth++;
}

void local_bh_enable(void)
{
	expect(bh_depth-- > 0, "bottom halves are turned on twice");
	expect(bh_depth || !sim_unflushed, "packets are left in a batch");
}

static bool allocation_fails(gfp_t flags)
{
	if (flags & GFP_KERNEL)
		might_sleep();
	return chance(sim_alloc_faults);
}

void *kmalloc(size_t size, gfp_t flags)
{
	void *ptr;

	if (allocation_fails(flags) || size > 64 * MIB)
		return NULL;
	ptr = must_alloc(size);
	if (!(flags & __GFP_ZERO))
		memset(ptr, 0xa5, size);
	sim_allocations++;
	return ptr;
}

void kfree(const void *ptr)
{
	sim_allocations -= !!ptr;
	free((void *)ptr);
}

struct xa_slot {
	unsigned long index;
	void *entry;
};

/* The first slot whose index is at least @index */
static u32 xa_position(struct xarray *xa, unsigned long index)
{
	u32 low = 0, high = xa->count;

	if (xa->last < high && xa->slots[xa->last].index == index)
		return xa->last;
	while (low < high) {
		u32 middle = (low + high) / 2;

		if (xa->slots[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	xa->last = low;
	return low;
}

void *xa_first_from(struct xarray *xa, unsigned long *index)
{
	u32 at = xa_position(xa, *index);

	if (at == xa->count)
		return NULL;
	*index = xa->slots[at].index;
	return xa->slots[at].entry;
}

void *xa_load(struct xarray *xa, unsigned long index)
{
	unsigned long found = index;
	void *entry = xa_first_from(xa, &found);

	return found == index ? entry : NULL;
}

int xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags)
{
	u32 at = xa_position(xa, index);

	if (at < xa->count && xa->slots[at].index == index)
		return -EBUSY;
	if (allocation_fails(flags))
		return -ENOMEM;
	if (!(xa->count & (xa->count - 1)))
		xa->slots = must_grow(xa->slots, (2 * xa->count + 1) * sizeof(*xa->slots));
	memmove(xa->slots + at + 1, xa->slots + at, (xa->count++ - at) * sizeof(*xa->slots));
	xa->slots[at] = (struct xa_slot){ index, entry };
	return 0;
}

/* The engine stores only over an entry that exists. */
void *xa_store(struct xarray *xa, unsigned long index, void *entry, gfp_t flags)
{
	void *old = xa_load(xa, index);

	if (!old)
		abort();
	xa->slots[xa_position(xa, index)].entry = entry;
	return old;
}

int xa_alloc_cyclic(struct xarray *xa, u32 *id, void *entry, struct xa_limit limit, u32 *next,
		    gfp_t flags)
{
	u32 index = max(*next, limit.min);
	int wrapped = 0;
	int err;

	for (;; index++) {
		if (index > limit.max) {
			if (wrapped++)
				return -EBUSY;
			index = limit.min;
		}
		err = xa_insert(xa, index, entry, flags);
		if (err != -EBUSY)
			break;
	}
	if (err)
		return err;
	*id = index;
	*next = index + 1;
	return wrapped;
}

void *xa_erase(struct xarray *xa, unsigned long index)
{
	void *entry = xa_load(xa, index);
	u32 at = xa_position(xa, index);

	if (entry)
		memmove(xa->slots + at, xa->slots + at + 1,
			(--xa->count - at) * sizeof(*xa->slots));
	return entry;
}

void xa_destroy(struct xarray *xa)
{
	free(xa->slots);
	xa_init_flags(xa, 0);
}

u32 get_random_u32(void)
{
	return rand64();
}

/* Any port of the range that RoCEv2 uses will do, as nothing here routes by it. */
u16 rdma_get_udp_sport(u32 flow_label, u32 local_qpn, u32 remote_qpn)
{
	return 0xc000 | (flow_label ?: local_qpn * 31 + remote_qpn);
}
