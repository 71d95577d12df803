// SPDX-License-Identifier: GPL-2.0
/* Stand-ins for the kernel's RCU, allocators and clocks. */
#include <time.h>
#include "threads.h"

__thread int this_cpu = MAIN_CPU;
long sim_allocations;
unsigned int sim_alloc_faults;

static struct reader {
	atomic_t passes;	/* odd within a critical section */
	int depth;
} __aligned(CACHE_LINE) readers[ALL_CPUS];

void rcu_read_lock(void)
{
	struct reader *reader = &readers[this_cpu];

	if (!reader->depth++)
		atomic_inc(&reader->passes);
}

void rcu_read_unlock(void)
{
	struct reader *reader = &readers[this_cpu];

	if (!--reader->depth)
		atomic_set_release(&reader->passes, atomic_read(&reader->passes) + 1);
}

void synchronize_rcu(void)
{
	expect(!readers[this_cpu].depth, "a reader waits for a grace period");
	for (int cpu = 0; cpu < ALL_CPUS; cpu++) {
		/* Adding zero orders the caller's stores before any later section. */
		int passes = atomic_add_return(0, &readers[cpu].passes);

		while (passes % 2 && atomic_read_acquire(&readers[cpu].passes) == passes)
			cpu_relax();
	}
}

/* As in the kernel's larger slabs, no two objects share a cache line. */
void *kmalloc(size_t size, gfp_t flags)
{
	void *ptr = aligned_alloc(CACHE_LINE, ALIGN(size, CACHE_LINE));

	expect(ptr, "out of memory");
	__atomic_add_fetch(&sim_allocations, 1, __ATOMIC_RELAXED);
	return flags & __GFP_ZERO ? memset(ptr, 0, size) : ptr;
}

void kfree(const void *ptr)
{
	__atomic_sub_fetch(&sim_allocations, !!ptr, __ATOMIC_RELAXED);
	free((void *)ptr);
}

void *__alloc_percpu(size_t size, size_t align)
{
	expect_true(size <= PERCPU_STRIDE);
	return kzalloc(ALL_CPUS * PERCPU_STRIDE, GFP_KERNEL);
}

static u64 read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECONDS + now.tv_nsec;
}

u64 myna_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

u64 myna_wall_clock(void)
{
	return read_clock(CLOCK_REALTIME);
}

/* rand64() has one state, so it is for the main thread alone. */
u32 get_random_u32(void)
{
	static __thread u64 state;

	state = state * 6364136223846793005 + 2 * this_cpu + 1;
	return state >> 32;
}

u32 random_below(u32 limit)
{
	return (u64)get_random_u32() * limit >> 32;
}

/* With fewer cores than threads, two would otherwise seldom be in the engine at once. */
void maybe_yield(void)
{
	if (!random_below(8))
		sched_yield();
}
