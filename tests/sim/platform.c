// SPDX-License-Identifier: GPL-2.0
/* Stand-ins for the kernel's locks and allocator, which check how they are used. */
#include "sim.h"

enum rank {
	COMMAND = 1, MUTEX, WATCH, SQ, RQ, SRQ, PAGES, UAR, CQ, EVENT, EQ, MKEY, LANE, NUM_RANKS
};

/* A lock's kind is known by how the engine spells it in spin_lock_init(). */
static const char *const lock_names[NUM_RANKS] = {
	[COMMAND] = "&eng->command_lock",
	[MUTEX] = "mutex",
	[WATCH] = "&eng->watch_lock",
	[SQ] = "&qp->sq.lock",
	[RQ] = "&qp->rq.lock",
	[SRQ] = "&srq->lock",
	[PAGES] = "&lane->pages_lock",
	[UAR] = "&uar->lock",
	[CQ] = "&cq->lock",
	[EVENT] = "&eng->event_lock",
	[EQ] = "&eq->lock",
	[MKEY] = "&mkey->lock",
	[LANE] = "&lane->lock",
};

static unsigned int held_ranks;
static int bh_depth;

long sim_allocations;
unsigned int sim_alloc_faults;

void sim_lock_init(struct mutex *lock, const char *name)
{
	*lock = (struct mutex){ .rank = COMMAND };
	while (strcmp(name, lock_names[lock->rank]))
		expect(++lock->rank < NUM_RANKS, "%s has no place in the lock order", name);
}

void sim_lock(struct mutex *lock)
{
	expect(lock->rank, "a lock is taken before it is initialized");
	expect(!(held_ranks >> lock->rank), "%s is taken while %s is held",
	       lock_names[lock->rank], lock_names[ilog2(held_ranks)]);
	expect(lock->rank <= MUTEX || bh_depth, "%s is taken with bottom halves on",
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

bool sim_allocation_fails(gfp_t flags)
{
	if (flags & GFP_KERNEL)
		might_sleep();
	return chance(sim_alloc_faults);
}

void *kmalloc(size_t size, gfp_t flags)
{
	void *ptr;

	if (sim_allocation_fails(flags) || size > 64 * MIB)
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

u32 get_random_u32(void)
{
	return rand64();
}
