// SPDX-License-Identifier: GPL-2.0
/* On-demand regions: bringing their pages in, for the adapter's faults and for prefetches. */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <net/netlink.h>
#include <rdma/restrack.h>
#include "odp.h"

#define MAX_BATCH	512UL	/* pages that are brought in at once */
#define NEIGHBOURHOOD	64UL	/* pages around a fault that are entered too, if they are present */
#define MAX_PREFETCHES	64	/* that one region may have waiting */

/**
 * struct batch - pages of a region that are being brought in
 * @notifier: watches only these, so that changes elsewhere in the region cause no retry
 * @odp: the region
 * @first: the index of the first page that is wanted
 * @count: how many are
 * @request: HMM_PFN_REQ_* for those
 * @around: whether their neighbours are of interest
 */
struct batch {
	struct mmu_interval_notifier notifier;
	struct myna_ib_odp *odp;
	unsigned long first;
	unsigned long count;
	unsigned long request;
	bool around;
};

struct prefetch {
	struct work_struct work;
	struct myna_ib_odp *odp;
	unsigned long first;
	unsigned long end;
	unsigned long request;
};

static bool invalidate_region(struct mmu_interval_notifier *notifier,
			      const struct mmu_notifier_range *range, unsigned long seq)
{
	return myna_odp_invalidate(container_of(notifier, struct myna_ib_odp, notifier), notifier,
				   range, seq);
}

/* The region's own notifier may have been called first, before the batch's pages were entered. */
static bool invalidate_batch(struct mmu_interval_notifier *notifier,
			     const struct mmu_notifier_range *range, unsigned long seq)
{
	return myna_odp_invalidate(container_of(notifier, struct batch, notifier)->odp, notifier,
				   range, seq);
}

static const struct mmu_interval_notifier_ops region_ops = { .invalidate = invalidate_region };
static const struct mmu_interval_notifier_ops batch_ops = { .invalidate = invalidate_batch };

static void release(struct kref *kref)
{
	struct myna_ib_odp *odp = container_of(kref, struct myna_ib_odp, kref);

	mmu_interval_notifier_remove(&odp->notifier);
	myna_odp_free_table(odp);
	kfree(odp);
}

static void put_region(struct myna_ib_odp *odp)
{
	kref_put(&odp->kref, release);
}

static struct myna_ib_odp *get_region(struct myna_ib_dev *dev, u32 key)
{
	struct myna_ib_odp *odp;

	xa_lock(&dev->odp_regions);
	odp = xa_load(&dev->odp_regions, key >> 8);
	if (odp && odp->key == key)
		kref_get(&odp->kref);
	else
		odp = NULL;
	xa_unlock(&dev->odp_regions);
	return odp;
}

/* The index of the page with the byte at @iova */
static unsigned long page_at(const struct myna_ib_odp *odp, u64 iova)
{
	return (iova - (odp->iova & PAGE_MASK)) >> PAGE_SHIFT;
}

/* The index after the last page. An implicit region ends where the process's addresses do. */
static unsigned long last_page_end(const struct myna_ib_odp *odp)
{
	return min(page_at(odp, odp->iova + (odp->length ?: 1) - 1) + 1,
		   (TASK_SIZE_MAX - odp->address) >> PAGE_SHIFT);
}

/* @range has the neighbours too. In one walk, a fault would fill all the hole that it lies in. */
static long try_batch(struct batch *batch, struct hmm_range *range)
{
	struct mm_struct *mm = batch->notifier.mm;
	struct hmm_range wanted;
	int err;

	range->notifier_seq = mmu_interval_read_begin(&batch->notifier);
	wanted = *range;
	wanted.start = batch->odp->address + (batch->first << PAGE_SHIFT);
	wanted.end = wanted.start + (batch->count << PAGE_SHIFT);
	wanted.default_flags = batch->request;

	mmap_read_lock(mm);
	err = hmm_range_fault(&wanted);
	if (!err && batch->around)
		err = hmm_range_fault(range);
	mmap_read_unlock(mm);
	return err ?: myna_odp_fill(batch->odp, range, batch->request & HMM_PFN_REQ_WRITE);
}

/* Returns as myna_odp_fill() does. The caller holds the process's memory. */
static long run_batch(struct batch *batch)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(HMM_RANGE_DEFAULT_TIMEOUT);
	unsigned long from = batch->first, to = from + batch->count;
	struct myna_ib_odp *odp = batch->odp;
	struct hmm_range range = { .notifier = &batch->notifier };
	long result;

	if (batch->around) {
		from = round_down(from, NEIGHBOURHOOD);
		to = min(round_up(to, NEIGHBOURHOOD), last_page_end(odp));
	}
	range.start = odp->address + (from << PAGE_SHIFT);
	range.end = odp->address + (to << PAGE_SHIFT);
	range.hmm_pfns = kvcalloc(to - from, sizeof(*range.hmm_pfns), GFP_KERNEL);
	if (!range.hmm_pfns)
		return -ENOMEM;

	result = mmu_interval_notifier_insert(&batch->notifier, odp->notifier.mm, range.start,
					      range.end - range.start, &batch_ops);
	if (!result) {
		do {
			result = try_batch(batch, &range);
			cond_resched();
		} while (result == -EBUSY && time_before(jiffies, deadline));
		mmu_interval_notifier_remove(&batch->notifier);
	}
	kvfree(range.hmm_pfns);
	return result;
}

/* Workers can hold a process's memory beyond its exit, when no cgroup pays for it any more. */
static bool orphaned(struct mm_struct *mm)
{
#ifdef CONFIG_MEMCG
	return !rcu_access_pointer(mm->owner);
#else
	return false;
#endif
}

/* As run_batch(), in any task. The region's owner pays for the tables. */
static long bring_in(struct batch *batch)
{
	struct mm_struct *mm = batch->odp->notifier.mm;
	struct mem_cgroup *owner, *own;
	long result;

	if (orphaned(mm) || !mmget_not_zero(mm))
		return -EFAULT;

	owner = get_mem_cgroup_from_mm(mm);
	own = set_active_memcg(owner);
	result = run_batch(batch);
	set_active_memcg(own);
	mem_cgroup_put(owner);
	mmput(mm);
	return result;
}

/* Returns false if the first page cannot be had. The others are only a guess at what is next. */
static bool resolve(struct myna_ib_odp *odp, u64 iova, u32 len, bool write)
{
	struct batch batch = {
		.odp = odp,
		.first = page_at(odp, iova),
		.count = DIV_ROUND_UP((u64)len, PAGE_SIZE) ?: 1,
		.request = HMM_PFN_REQ_FAULT | (write ? HMM_PFN_REQ_WRITE : 0),
		.around = true,
	};
	long result;

	if (batch.first >= last_page_end(odp) || (write && !odp->writable))
		return false;

	/* Faults that follow on from each other take twice as much each time. */
	if (batch.first == READ_ONCE(odp->next_page))
		batch.count = max(batch.count, 2 * READ_ONCE(odp->read_ahead));
	batch.count = min3(batch.count, MAX_BATCH, last_page_end(odp) - batch.first);

	while ((result = bring_in(&batch)) < 0 && (batch.count > 1 || batch.around)) {
		batch.count = DIV_ROUND_UP(batch.count, 4);
		batch.around = false;
	}
	/* After -EBUSY the adapter faults again. */
	if (result < 0)
		return result == -EBUSY;

	WRITE_ONCE(odp->next_page, batch.first + batch.count);
	WRITE_ONCE(odp->read_ahead, batch.count);
	atomic64_add(result, &odp->faulted);
	return true;
}

/* The adapter reports the role's next fault only after the resume, so @fault is ours till then. */
void myna_odp_fault(struct work_struct *work)
{
	struct myna_ib_fault *fault = container_of(work, struct myna_ib_fault, work);
	struct myna_ib_odp *odp = get_region(fault->dev, fault->key);
	u32 in[MLX5_ST_SZ_DW(myna_resume_in)] = {};
	bool found;

	found = odp && resolve(odp, fault->iova, fault->len, fault->type & MYNA_FAULT_WRITE);
	myna_cmd_header(in, MLX5_CMD_OP_PAGE_FAULT_RESUME, 0, fault->qpn);
	MLX5_SET(myna_resume_in, in, page_fault_type, fault->type);
	MLX5_SET(myna_resume_in, in, error, !found);
	myna_cmd_run(fault->dev, in, sizeof(in), NULL);
	if (odp)
		put_region(odp);
}

static int run_prefetch(const struct prefetch *prefetch)
{
	struct batch batch = { .odp = prefetch->odp, .request = prefetch->request };

	for (batch.first = prefetch->first; batch.first < prefetch->end; batch.first += MAX_BATCH) {
		long result;

		if (fatal_signal_pending(current))
			return -EINTR;

		batch.count = min(prefetch->end - batch.first, MAX_BATCH);
		result = bring_in(&batch);
		if (result < 0)
			return result == -EPERM ? -EFAULT : result;
		atomic64_add(result, &batch.odp->prefetched);
	}
	return 0;
}

static void prefetch_later(struct work_struct *work)
{
	struct prefetch *prefetch = container_of(work, struct prefetch, work);

	run_prefetch(prefetch);
	atomic_dec(&prefetch->odp->prefetches);
	put_region(prefetch->odp);
	kfree(prefetch);
}

/* Returns false if the caller must do it itself. */
static bool queue_prefetch(const struct prefetch *wanted)
{
	struct myna_ib_odp *odp = wanted->odp;
	struct prefetch *prefetch = NULL;

	if (atomic_inc_return(&odp->prefetches) <= MAX_PREFETCHES)
		prefetch = kmemdup(wanted, sizeof(*wanted), GFP_KERNEL_ACCOUNT);
	if (!prefetch) {
		atomic_dec(&odp->prefetches);
		return false;
	}

	kref_get(&odp->kref);
	INIT_WORK(&prefetch->work, prefetch_later);
	queue_work(odp->dev->prefetch_wq, &prefetch->work);
	return true;
}

static int advise_one(struct myna_ib_odp *odp, const struct ib_pd *pd, const struct ib_sge *sge,
		      unsigned long request, bool wait)
{
	struct prefetch prefetch = { .odp = odp, .request = request };

	if (odp->pd != pd || (request & HMM_PFN_REQ_WRITE && !odp->writable))
		return -EPERM;
	if (sge->addr < odp->iova || sge->length > odp->length ||
	    sge->addr - odp->iova > odp->length - sge->length)
		return -EFAULT;
	if (!sge->length)
		return 0;

	prefetch.first = page_at(odp, sge->addr);
	prefetch.end = page_at(odp, sge->addr + sge->length - 1) + 1;
	if (prefetch.end > last_page_end(odp))
		return -EFAULT;
	return !wait && queue_prefetch(&prefetch) ? 0 : run_prefetch(&prefetch);
}

static int advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		     struct ib_sge *sges, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const unsigned long requests[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = HMM_PFN_REQ_FAULT,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = HMM_PFN_REQ_FAULT | HMM_PFN_REQ_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = 0,
	};
	int err = 0;

	if ((u32)advice >= ARRAY_SIZE(requests))
		return -EOPNOTSUPP;

	for (u32 i = 0; i < count && !err; i++) {
		struct myna_ib_odp *odp = get_region(to_myna_dev(pd->device), sges[i].lkey);

		if (!odp)
			return -ENOENT;
		err = advise_one(odp, pd, &sges[i], requests[advice],
				 flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH);
		put_region(odp);
	}
	return err;
}

/* The first three names are mlx5_ib's. */
static int fill_statistics(struct sk_buff *msg, struct ib_mr *ibmr)
{
	struct myna_ib_odp *odp = to_myna_mr(ibmr)->odp;
	struct nlattr *nest;

	if (!odp)
		return 0;

	nest = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!nest)
		return -EMSGSIZE;

	if (rdma_nl_stat_hwcounter_entry(msg, "page_faults", atomic64_read(&odp->faulted)) ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_invalidations",
					 atomic64_read(&odp->invalidated)) ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_prefetch", atomic64_read(&odp->prefetched)) ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_table_bytes",
					 READ_ONCE(odp->table.buf.npages) * PAGE_SIZE)) {
		nla_nest_cancel(msg, nest);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}

const struct ib_device_ops myna_odp_ops = {
	.advise_mr = advise_mr,
	.fill_stat_mr_entry = fill_statistics,
};

/* Let the new key of @mr follow the calling process's pages from @address on. */
int myna_odp_attach(struct myna_ib_mr *mr, const struct ib_pd *pd, u64 address, u64 iova,
		    u64 length)
{
	struct myna_ib_odp *odp;
	int err;

	if (address >= TASK_SIZE_MAX || offset_in_page(address ^ iova) ||
	    (length > TASK_SIZE_MAX - address && (address || length != U64_MAX)))
		return -EINVAL;

	odp = kzalloc(sizeof(*odp), GFP_KERNEL_ACCOUNT);
	if (!odp)
		return -ENOMEM;

	kref_init(&odp->kref);
	mutex_init(&odp->fill_mutex);
	mutex_init(&odp->mutex);
	odp->dev = to_myna_dev(pd->device);
	odp->pd = pd;
	odp->address = address & PAGE_MASK;
	odp->iova = iova;
	odp->length = length;
	odp->key = mr->ibmr.lkey;
	odp->writable = ib_access_writable(mr->access);
	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, odp->address,
					   last_page_end(odp) << PAGE_SHIFT, &region_ops);
	if (err) {
		kfree(odp);
		return err;
	}

	/* A region whose key has just been destroyed may still hold the index. */
	err = xa_err(xa_store(&odp->dev->odp_regions, odp->key >> 8, odp, GFP_KERNEL_ACCOUNT));
	if (err)
		put_region(odp);
	else
		mr->odp = odp;
	return err;
}

/* Run the DESTROY_MKEY in @in, such that no new table goes to the key's index afterwards. */
int myna_odp_destroy_key(struct myna_ib_odp *odp, void *in, u32 inlen)
{
	int err;

	mutex_lock(&odp->fill_mutex);
	err = myna_cmd_teardown(odp->dev, in, inlen);
	odp->dead = err != -EBUSY;
	mutex_unlock(&odp->fill_mutex);
	return err;
}

/* The adapter has let go of the key, or has been halted: a bus with a fence always can be. */
void myna_odp_detach(struct myna_ib_odp *odp)
{
	xa_cmpxchg(&odp->dev->odp_regions, odp->key >> 8, odp, NULL, 0);
	put_region(odp);
}

/* The address in the calling process at which the region starts, if it is that process's */
int myna_odp_address(const struct myna_ib_odp *odp, u64 *address)
{
	*address = odp->address + offset_in_page(odp->iova);
	return odp->notifier.mm == current->mm ? 0 : -EINVAL;
}
