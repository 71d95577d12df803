// SPDX-License-Identifier: GPL-2.0
/* The page table of an on-demand region: adding pages, taking them away, and resizing. */
#include <linux/uaccess.h>
#include "odp.h"

#define PTES_PER_PAGE	(PAGE_SIZE / sizeof(struct myna_pte))

/* A table may hold twice the pages of its process, or else this many. */
#define LEAST_LIMIT	(SZ_128M / PAGE_SIZE)

static u32 count_slots(const struct myna_ib_ptes *table)
{
	return table->buf.npages * PTES_PER_PAGE;
}

static struct myna_pte *pte_at(const struct myna_ib_ptes *table, u32 slot)
{
	return myna_buf_at(&table->buf, slot * sizeof(struct myna_pte));
}

/* The entry of the page at @index, or else the unused slot for it, or NULL */
static struct myna_pte *search(const struct myna_ib_ptes *table, unsigned long index)
{
	for (u32 probe = 0; table->buf.npages && probe < MYNA_PTE_MAX_PROBES; probe++) {
		struct myna_pte *pte = pte_at(table, myna_pte_slot(index, probe, table->log_slots));

		if (!pte->tag || be64_to_cpu(pte->tag) == index + 1)
			return pte;
	}
	return NULL;
}

/* As search(), and a new slot gets its tag, unless that would crowd the table. */
static struct myna_pte *claim(struct myna_ib_ptes *table, unsigned long index)
{
	struct myna_pte *pte = search(table, index);

	if (!pte || pte->tag)
		return pte;
	if (table->used >= count_slots(table) / 4 * 3)
		return NULL;

	table->used++;
	WRITE_ONCE(pte->tag, cpu_to_be64(index + 1));
	return pte;
}

/* Apply @action to the entries from @first to @last that have a page, and count them. */
static unsigned long visit(struct myna_ib_odp *odp, struct myna_ib_ptes *table, unsigned long first,
			   unsigned long last,
			   void (*action)(struct myna_ib_odp *odp, struct myna_pte *pte))
{
	bool by_slot = last - first >= count_slots(table) / 4;
	unsigned long steps = by_slot ? count_slots(table) : last - first + 1;
	unsigned long count = 0;

	for (unsigned long i = 0; i < steps; i++) {
		struct myna_pte *pte = by_slot ? pte_at(table, i) : search(table, first + i);

		if (pte && pte->page && be64_to_cpu(pte->tag) - 1 - first <= last - first) {
			action(odp, pte);
			count++;
		}
		if (i % SZ_64K == SZ_64K - 1)
			cond_resched();
	}
	return count;
}

static void clear_entry(struct myna_ib_odp *odp, struct myna_pte *pte)
{
	WRITE_ONCE(pte->page, 0);
}

static void clear_rights(struct myna_ib_odp *odp, struct myna_pte *pte)
{
	WRITE_ONCE(pte->page, pte->page & ~cpu_to_be64(MYNA_PTE_RIGHTS));
}

static void unmap_entry(struct myna_ib_odp *odp, struct myna_pte *pte)
{
	ib_dma_unmap_page(&odp->dev->ibdev, be64_to_cpu(pte->page), PAGE_SIZE, DMA_BIDIRECTIONAL);
	clear_entry(odp, pte);
}

/* Take the pages from @first to @last away. Afterwards the adapter uses none of them. */
static void forget(struct myna_ib_odp *odp, unsigned long first, unsigned long last)
{
	struct myna_bus *bus = odp->dev->bus;
	unsigned long count;

	lockdep_assert_held(&odp->mutex);
	count = odp->present ? visit(odp, &odp->table, first, last, clear_rights) : 0;
	if (!count)
		return;

	visit(odp, &odp->incoming, first, last, clear_entry);
	bus->ops->fence(bus);
	visit(odp, &odp->table, first, last, unmap_entry);
	odp->present -= count;
	atomic64_add(count, &odp->invalidated);
}

/* The callback of each notifier that watches the region, or a part of it */
bool myna_odp_invalidate(struct myna_ib_odp *odp, struct mmu_interval_notifier *notifier,
			 const struct mmu_notifier_range *range, unsigned long seq)
{
	if (!mmu_notifier_range_blockable(range))
		return false;

	mutex_lock(&odp->mutex);
	mmu_interval_set_seq(notifier, seq);
	forget(odp, (max(range->start, odp->address) - odp->address) >> PAGE_SHIFT,
	       (range->end - 1 - odp->address) >> PAGE_SHIFT);
	mutex_unlock(&odp->mutex);
	return true;
}

static void copy_entry(struct myna_ib_odp *odp, struct myna_pte *pte)
{
	unsigned long index = be64_to_cpu(pte->tag) - 1;
	struct myna_pte *copy = claim(&odp->incoming, index);

	if (copy)
		copy->page = pte->page;
	else
		forget(odp, index, index);
}

static int set_in_adapter(struct myna_ib_odp *odp)
{
	u32 inlen;
	void *in;
	int err;

	in = myna_cmd_alloc_in(MYNA_CMD_OP_SET_PAGE_TABLE, MLX5_ST_SZ_BYTES(myna_set_page_table_in),
			       &odp->incoming.buf, &inlen);
	if (!in)
		return -ENOMEM;

	MLX5_SET(myna_obj_in, in, id, odp->key >> 8);
	MLX5_SET(myna_set_page_table_in, in, log_slots, odp->incoming.log_slots);
	err = myna_cmd_run(odp->dev, in, inlen, NULL);
	kvfree(in);
	return err;
}

/* A peer that reads untouched memory gets the zero page, which costs the process nothing. */
static unsigned long page_limit(struct mm_struct *mm)
{
	unsigned long pages = get_mm_rss(mm);

#ifdef CONFIG_HUGETLB_PAGE
	pages += atomic_long_read(&mm->hugetlb_usage);
#endif
	return clamp(2 * pages, LEAST_LIMIT, BIT(MYNA_LOG_MAX_PTES - 2));
}

/* Move to a table that would be at most half full with @more pages. At the limit, start afresh. */
static int rebuild(struct myna_ib_odp *odp, unsigned long more)
{
	struct myna_ib_ptes fresh = {};
	int err;

	mutex_lock(&odp->mutex);
	if (odp->present > page_limit(odp->notifier.mm))
		forget(odp, 0, ULONG_MAX - 1);
	fresh.log_slots = order_base_2(max(2 * (odp->present + more), PTES_PER_PAGE));
	mutex_unlock(&odp->mutex);

	err = myna_buf_alloc(odp->dev, &fresh.buf, sizeof(struct myna_pte) << fresh.log_slots);
	if (!err) {
		mutex_lock(&odp->mutex);
		odp->incoming = fresh;
		visit(odp, &odp->table, 0, ULONG_MAX - 1, copy_entry);
		mutex_unlock(&odp->mutex);

		err = set_in_adapter(odp);

		mutex_lock(&odp->mutex);
		if (!err)
			swap(odp->table, odp->incoming);
		fresh = odp->incoming;
		odp->incoming = (struct myna_ib_ptes){};
		mutex_unlock(&odp->mutex);
	}
	myna_buf_release(odp->dev, &fresh.buf);
	return err;
}

/*
 * The adapter's stores dirty no PTE, so a page is dirtied before the adapter may write it.
 * Whoever cleans a page invalidates it first. A file's page is dirtied only for a write.
 */
static u64 grant_rights(const struct myna_ib_odp *odp, unsigned long pfn, bool write)
{
	struct folio *folio = page_folio(hmm_pfn_to_page(pfn));

	if (!odp->writable || !(pfn & HMM_PFN_WRITE) || !(write || folio_test_anon(folio)))
		return MYNA_PTE_READ;

	if (!folio_test_dirty(folio))
		folio_mark_dirty(folio);
	return MYNA_PTE_RIGHTS;
}

/* Returns 1 if the page or a right is new, 0 if not, or an errno. */
static int add_page(struct myna_ib_odp *odp, unsigned long index, unsigned long pfn, bool write)
{
	struct myna_pte *pte = claim(&odp->table, index);
	struct ib_device *ibdev = &odp->dev->ibdev;
	struct page *page = hmm_pfn_to_page(pfn);
	u64 old, entry;
	u8 byte;

	if (!pte)
		return -ENOSPC;

	old = be64_to_cpu(pte->page);
	entry = old;
	if (!old) {
		/* A software adapter uses the direct map, which lacks memfd_secret()'s pages. */
		if (ib_uses_virt_dma(ibdev) &&
		    copy_from_kernel_nofault(&byte, page_address(page), sizeof(byte)))
			return -EFAULT;

		entry = ib_dma_map_page(ibdev, page, 0, PAGE_SIZE, DMA_BIDIRECTIONAL);
		if (ib_dma_mapping_error(ibdev, entry))
			return -ENOMEM;
		odp->present++;
	}
	entry |= grant_rights(odp, pfn, write);
	WRITE_ONCE(pte->page, cpu_to_be64(entry));
	return entry != old;
}

static long enter_range(struct myna_ib_odp *odp, const struct hmm_range *range, bool write)
{
	unsigned long first = (range->start - odp->address) >> PAGE_SHIFT;
	long added = 0;

	if (mmu_interval_read_retry(range->notifier, range->notifier_seq))
		return -EBUSY;

	for (unsigned long i = 0; i < (range->end - range->start) >> PAGE_SHIFT; i++) {
		unsigned long pfn = range->hmm_pfns[i];
		int result = pfn & HMM_PFN_VALID ? add_page(odp, first + i, pfn, write) : 0;

		if (result < 0)
			return result;
		added += result;
	}
	return added;
}

/**
 * myna_odp_fill() - enter the pages that hmm_range_fault() has found
 * @odp: the region
 * @range: a part of the region, with a notifier that calls myna_odp_invalidate()
 * @write: the pages are about to be written
 *
 * Return: how many entries are new or have gained a right; -EBUSY if @range is out of date;
 * or another errno.
 */
long myna_odp_fill(struct myna_ib_odp *odp, const struct hmm_range *range, bool write)
{
	unsigned long count = (range->end - range->start) >> PAGE_SHIFT;
	long result = 0;

	mutex_lock(&odp->fill_mutex);
	if (odp->dead)
		result = -ENOENT;
	else if (odp->table.used + count > count_slots(&odp->table) / 4 * 3)
		result = rebuild(odp, count);
	if (!result) {
		mutex_lock(&odp->mutex);
		result = enter_range(odp, range, write);
		mutex_unlock(&odp->mutex);
	}
	/* The table has room, but too many of its tags collide. */
	if (result == -ENOSPC) {
		mutex_lock(&odp->mutex);
		forget(odp, 0, ULONG_MAX - 1);
		mutex_unlock(&odp->mutex);
		result = rebuild(odp, count) ?: -EBUSY;
	}
	mutex_unlock(&odp->fill_mutex);
	return result;
}

/* The key is gone, and no page can be added. */
void myna_odp_free_table(struct myna_ib_odp *odp)
{
	mutex_lock(&odp->mutex);
	forget(odp, 0, ULONG_MAX - 1);
	mutex_unlock(&odp->mutex);
	myna_buf_release(odp->dev, &odp->table.buf);
}
