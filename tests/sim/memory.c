// SPDX-License-Identifier: GPL-2.0
/* The memory that adapters reach. A DMA address is an offset, so it is the same in every run. */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include "sim.h"

#define DMA_SIZE	(1024 * MIB)
#define LONGEST_ACCESS	MIB

#ifdef SIM_UNCHECKED
#define GAP		0
#define ALIGNMENT	PAGE_SIZE
#else
#define GAP		64
#define ALIGNMENT	64
#endif

u8 *sim_dma;
u64 sim_dma_mask;
struct dma_hole sim_hole;
static u64 used;
static bool confined;

void dma_reset(void)
{
	if (!sim_dma) {
		sim_dma = mmap(NULL, DMA_SIZE + LONGEST_ACCESS, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		expect(sim_dma != MAP_FAILED, "out of address space");
	}
	ASAN_UNPOISON_MEMORY_REGION(sim_dma, used);
	sim_dma_mask = DMA_SIZE - 1;
	sim_hole = (struct dma_hole){};
	confined = false;
	used = 0;
}

/*
 * Let every address mean a byte of the first @size, with no gaps. It is for inputs that the
 * engine trusts to name real memory, but that a fuzzer makes up.
 */
void dma_confine(u64 size)
{
	sim_dma_mask = size - 1;
	confined = true;
	memset(sim_dma, 0, size);
}

/* ASan reports any access to forbidden memory. */
void dma_forbid(u64 start, u64 end, bool forbidden)
{
	if (forbidden)
		ASAN_POISON_MEMORY_REGION(sim_dma + start, end - start);
	else
		ASAN_UNPOISON_MEMORY_REGION(sim_dma + start, end - start);
}

static u64 reserve(u64 size)
{
	u64 addr = used + ALIGNMENT;

	used = addr + ALIGN(size, ALIGNMENT);
	expect(used <= sim_dma_mask, "out of DMA memory");
	if (!confined)
		ASAN_POISON_MEMORY_REGION(sim_dma + addr - ALIGNMENT, used - addr + ALIGNMENT);
	return addr;
}

/* Zeroed bytes */
u64 dma_alloc(u64 size)
{
	u64 addr = reserve(size);

	ASAN_UNPOISON_MEMORY_REGION(sim_dma + addr, size);
	memset(sim_dma + addr, 0, size);
	return addr;
}

/* Its bytes are as an earlier run left them, and nothing beyond @size may be touched. */
struct mem mem_alloc(u64 size, u8 shift)
{
	struct mem mem = { .npages = DIV_ROUND_UP(size, BIT(shift)), .shift = shift };

	mem.base = reserve(mem.npages * (BIT(shift) + GAP));
	for (u32 i = 0; i < mem.npages; i++)
		ASAN_UNPOISON_MEMORY_REGION(sim_dma + mem_page(&mem, i),
					    min(BIT(shift), size - ((u64)i << shift)));
	return mem;
}

u64 mem_page(const struct mem *mem, u32 index)
{
	if (mem->aliased)
		return mem->base;
	return mem->base + (mem->npages - 1 - index) * (BIT(mem->shift) + GAP);
}

void *mem_at(const struct mem *mem, u64 offset)
{
	return sim_dma + mem_page(mem, offset >> mem->shift) + offset % BIT(mem->shift);
}

static u64 piece(const struct mem *mem, u64 offset, u64 len)
{
	return min(len, BIT(mem->shift) - offset % BIT(mem->shift));
}

/* Without @from, write zeroes. */
void mem_write(const struct mem *mem, u64 offset, const void *from, u64 len)
{
	for (u64 done = 0, n; done < len; done += n) {
		n = piece(mem, offset + done, len - done);
		if (from)
			memcpy(mem_at(mem, offset + done), from + done, n);
		else
			memset(mem_at(mem, offset + done), 0, n);
	}
}

void mem_read(const struct mem *mem, u64 offset, void *to, u64 len)
{
	for (u64 done = 0, n; done < len; done += n) {
		n = piece(mem, offset + done, len - done);
		memcpy(to + done, mem_at(mem, offset + done), n);
	}
}

/* A run frees less than this, and a larger quarantine only costs page faults. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=16:malloc_context_size=8";
}
