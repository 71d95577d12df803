// SPDX-License-Identifier: GPL-2.0
/* The driver's half of on-demand paging, and a memory manager that takes pages away. */
#include "driver.h"

struct fault {
	struct event due;
	struct mlx5_eqe_page_fault report;
};

static struct myna_pte *pte_at(struct pager *pager, u32 slot)
{
	return mem_at(&pager->table, slot * sizeof(struct myna_pte));
}

static void write_entry(struct pager *pager, u32 index)
{
	u8 rights = pager->rights[index];
	struct myna_pte *pte;
	u32 probe = 0;

	do {
		pte = pte_at(pager, myna_pte_slot(index, probe++, pager->log_slots));
	} while (pte->tag && be64_to_cpu(pte->tag) != index + 1);

	if (pte->tag || rights) {
		pte->tag = cpu_to_be64(index + 1);
		pte->page = cpu_to_be64(rights ? mem_page(&pager->mr->mem, index) | rights : 0);
	}
}

/* Nothing may read the old table afterwards. */
static void replace_table(struct pager *pager)
{
	const struct mem *mem = &pager->mr->mem;
	unsigned int faults = sim_alloc_faults;
	struct mem old = pager->table;

	pager->log_slots = ilog2(mem->npages) + between(2, 3);
	pager->table = mem_alloc(sizeof(struct myna_pte) << pager->log_slots, mem->shift);
	mem_write(&pager->table, 0, NULL, sizeof(struct myna_pte) << pager->log_slots);
	for (u32 i = 0; i < mem->npages; i++)
		write_entry(pager, i);

	sim_alloc_faults = 0;
	set_page_table(pager->host, pager->mr->key, &pager->table, pager->log_slots);
	sim_alloc_faults = faults;
	for (u32 i = 0; i < old.npages; i++)
		dma_forbid(mem_page(&old, i), mem_page(&old, i) + BIT(old.shift), true);
}

/* Take away the pages with the @len bytes at @offset. A fault can get @allowed rights back. */
void pager_protect(struct mr *mr, u64 offset, u64 len, u8 allowed)
{
	struct pager *pager = mr->pager;
	u32 last = (mr->skip + offset + len - 1) >> mr->mem.shift;

	for (u32 i = (mr->skip + offset) >> mr->mem.shift; i <= last; i++) {
		pager->allowed[i] = allowed;
		pager->rights[i] = 0;
		if (pager->log_slots)
			write_entry(pager, i);
	}
	myna_pages_fence(&pager->host->eng);
}

static void reclaim(struct event *event)
{
	struct pager *pager = container_of(event, struct pager, reclaim);
	u32 offset = below(pager->busy), len = one_of(1, 20000, pager->busy);

	pager_protect(pager->mr, len == pager->busy ? 0 : offset, min(len, pager->busy - offset),
		      MYNA_PTE_RIGHTS);
	if (chance(10))
		replace_table(pager);
	if (--pager->reclaims)
		event_at(event, sim_now + below(pager->period));
}

/* Take some of the first @busy bytes away @count times, at most @period apart. */
void pager_harass(struct mr *mr, u32 busy, u32 count, u32 period)
{
	struct pager *pager = mr->pager;

	pager->busy = busy;
	pager->reclaims = count;
	pager->period = period;
	pager->reclaim = (struct event){ reclaim, pager->host };
	event_at(&pager->reclaim, sim_now + below(period));
}

static struct pager *pager_of(struct host *host, u32 key)
{
	struct pager *pager = host->pagers;

	while (pager && pager->mr->key != key)
		pager = pager->next;
	expect(pager || commands_may_fail, "a page fault names the key %#x, which has its pages",
	       key);
	return pager;
}

/* Returns false if the first page cannot be had. */
static bool bring_in(struct pager *pager, u64 addr, u32 len, u8 rights)
{
	const struct mr *mr = pager->mr;
	u64 offset = addr - (mr->iova - mr->skip);
	u32 first = offset >> mr->mem.shift, end = first + 1;

	expect(len && offset < mr->skip + mr->len, "a page fault lies outside its region");
	if (!pager->lazy)
		end = min_t(u64, ((offset + len - 1) >> mr->mem.shift) + 1, mr->mem.npages);
	if (!pager->log_slots)
		replace_table(pager);
	for (u32 i = first; i < end && !(rights & ~pager->allowed[i]); i++) {
		pager->rights[i] |= rights;
		write_entry(pager, i);
	}
	return !(rights & ~pager->allowed[first]);
}

static void resolve(struct event *event)
{
	const struct mlx5_eqe_page_fault *report = &container_of(event, struct fault, due)->report;
	u32 token = be32_to_cpu(report->rdma.pftype_token);
	u8 type = FIELD_GET(MYNA_FAULT_TYPE, token);
	struct host *host = event->host;
	bool found;

	found = bring_in(pager_of(host, be32_to_cpu(report->rdma.r_key)),
			 be64_to_cpu(report->rdma.rdma_va), be32_to_cpu(report->rdma.rdma_op_len),
			 type & MYNA_FAULT_WRITE ? MYNA_PTE_RIGHTS : MYNA_PTE_READ);
	trace("host %u resumes QP %#x after fault type %u at %#llx", host->index,
	      (u32)(token & MYNA_24BIT), type, be64_to_cpu(report->rdma.rdma_va));
	resume_fault(host, token & MYNA_24BIT, type, !found);
}

void pager_event(struct host *host, const struct mlx5_eqe *eqe)
{
	struct pager *pager = pager_of(host, be32_to_cpu(eqe->data.page_fault.rdma.r_key));
	struct fault *fault = world_alloc(sizeof(*fault));

	/* A fuzzer's own command has made the key. */
	if (!pager)
		return;

	*fault = (struct fault){ { resolve, host }, eqe->data.page_fault };
	event_at(&fault->due, sim_now + pager->least_delay + below(pager->jitter));
}

/* A region none of whose pages the adapter has yet. Only a host's kernel can have one. */
struct mr *mr_on_demand(struct host *host, u64 len)
{
	struct pager *pager = world_alloc(sizeof(*pager));
	struct mr *mr = mr_unlisted(host, len);

	*pager = (struct pager){
		.next = host->pagers, .host = host, .mr = mr, .jitter = 20 * US,
		.lazy = chance(300), .rights = world_alloc(mr->mem.npages),
		.allowed = memset(world_alloc(mr->mem.npages), MYNA_PTE_RIGHTS, mr->mem.npages),
	};
	host->pagers = pager;
	mr->pager = pager;
	return mr;
}
