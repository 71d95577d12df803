// SPDX-License-Identifier: GPL-2.0
/*
 * The pages of on-demand keys: finding one in the driver's table, noting one that is
 * missing, and waiting for the copies that may use one that has been taken away.
 *
 * A walk lasts from before a copy's first look at a key to the end of that copy; see copy.c.
 * Each CPU counts its own walks, so copies share no cache line, and the fence does not depend
 * on a key that may be half destroyed.
 */
#include "mem.h"

/* Wait for the walks that have begun, which take no lock and cannot be preempted. */
void myna_pages_fence(struct myna_engine *eng)
{
	int cpu;

	/* Pairs with walks_begin() in copy.c. */
	smp_mb();
	for_each_possible_cpu(cpu) {
		struct myna_walks *walks = per_cpu_ptr(eng->walks, cpu);
		u32 begun = READ_ONCE(walks->begun);

		/* Pairs with walk_end() in copy.c. */
		while ((s32)(smp_load_acquire(&walks->ended) - begun) < 0)
			cpu_relax();
	}
}

/* Within a walk: the address and rights of the held key's page at @index, or 0 */
u64 myna_walk(struct myna_engine *eng, const struct myna_mkey *mkey, u64 index)
{
	/* Pairs with the release in myna_mkey_set_table(). */
	const struct myna_page_table *table = smp_load_acquire(&mkey->table);
	u8 shift = mkey->map.page_shift;

	for (u32 probe = 0; table && probe < MYNA_PTE_MAX_PROBES; probe++) {
		u64 at = myna_pte_slot(index, probe, table->log_slots) * sizeof(struct myna_pte);
		u64 addr = table->pages[at >> shift] + (at & (BIT_ULL(shift) - 1));
		const struct myna_pte *pte = myna_dma_ptr(eng, addr, sizeof(*pte), false);
		u64 tag = pte ? be64_to_cpu(READ_ONCE(pte->tag)) : 0;

		if (!tag)
			break;
		if (tag == index + 1)
			return be64_to_cpu(READ_ONCE(pte->page));
	}
	return 0;
}

/**
 * myna_page_missed() - note that a page is not in a key's table, or lacks the right
 * @owner: its role's lock is held
 * @mkey: the key, which is held
 * @offset: of the first byte that is wanted, into the key's pages
 * @len: the bytes that are wanted
 * @write: whether they are to be written
 *
 * A role waits for one page at a time. Any other access is tried again after that.
 *
 * Return: MYNA_PAGE_WAIT, or MYNA_CAUSE_NO_PAGE if the page cannot be had.
 */
int myna_page_missed(const struct myna_owner *owner, const struct myna_mkey *mkey, u64 offset,
		     u32 len, bool write)
{
	u32 within = offset & (BIT_ULL(mkey->map.page_shift) - 1);
	u64 addr = mkey->map.start - mkey->map.offset + offset - within;
	struct myna_miss *miss = owner->miss;

	if (!miss)
		return MYNA_CAUSE_NO_PAGE;

	if (miss->refused.addr == addr && miss->refused.key == mkey->map.key &&
	    miss->refused.write == write && myna_now() < miss->refused_until) {
		miss->refused_until = 0;
		return MYNA_CAUSE_NO_PAGE;
	}
	if (miss->state == MYNA_MISS_NONE) {
		miss->page = (struct myna_page){ addr, mkey->map.key, write };
		miss->len = min_t(u64, (u64)within + len, U32_MAX);
		miss->state = MYNA_MISS_FOUND;
	}
	return MYNA_PAGE_WAIT;
}
