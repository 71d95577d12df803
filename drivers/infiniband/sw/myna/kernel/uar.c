// SPDX-License-Identifier: GPL-2.0
/* UAR pages and the clock's page, and their mappings in processes. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/kref.h>
#include <linux/mm.h>
#include <linux/module.h>
#include "cpu.h"

/* Beyond the offsets that the RDMA core hands out */
#define FIRST_PGOFF		BIT_ULL(40)

/* ib_core cannot revoke these mappings, so a page outlives its UAR while it is mapped. */
struct uar_page {
	struct kref kref;
	struct page *page;
	struct work_struct doze;
	struct rcu_head rcu;

	struct mutex mutex;	/* orders faults against unmapping; guards all below */
	struct list_head views;
	struct myna_polled_page polled;	/* its uar is NULL once that is destroyed */
};

/*
 * The VMAs that map a page through one device node. All contexts share the
 * clock's page, and a container has nodes of its own.
 */
struct view {
	struct list_head node;
	struct uar_page *db;
	struct address_space *mapping;	/* kept alive by the files of these VMAs */
	refcount_t vmas;
};

static void free_doorbell(struct kref *kref)
{
	struct uar_page *db = container_of(kref, struct uar_page, kref);

	__free_page(db->page);
	mutex_destroy(&db->mutex);
	kfree(db);
}

static void put_uar_page(struct uar_page *db)
{
	kref_put(&db->kref, free_doorbell);
}

/* Contexts share an address space, so each page takes an offset of its own. */
static pgoff_t page_offset_of(const struct uar_page *db)
{
	return FIRST_PGOFF + page_to_pfn(db->page);
}

static void doze(struct work_struct *work)
{
	struct uar_page *db = container_of(work, struct uar_page, doze);
	struct view *view;

	mutex_lock(&db->mutex);
	if (db->polled.uar) {
		list_for_each_entry(view, &db->views, node)
			unmap_mapping_range(view->mapping, (loff_t)page_offset_of(db) << PAGE_SHIFT,
					    PAGE_SIZE, true);
		myna_page_unmapped(&db->polled);
	}
	mutex_unlock(&db->mutex);
}

/* On this CPU, where the owner has most likely run, the TLB's flush needs no interrupt. */
void myna_env_doze(struct myna_polled_page *page)
{
	queue_work(system_highpri_wq, &container_of(page, struct uar_page, polled)->doze);
}

void myna_env_uar_delivered(struct myna_uar *uar)
{
	const struct uar_page *db = uar->env;

	myna_page_delivered(&db->polled, this_cpu_read(myna_cpus->server));
}

static vm_fault_t doorbell_fault(struct vm_fault *vmf)
{
	struct view *view = vmf->vma->vm_private_data;
	struct uar_page *db = view->db;
	vm_fault_t result;

	mutex_lock(&db->mutex);
	if (db->polled.uar)
		myna_page_fault(&db->polled, myna_lane_here());
	result = vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(db->page));
	mutex_unlock(&db->mutex);
	return result;
}

/* Each VMA holds its view and the page, and its file holds the module. */
static void doorbell_open(struct vm_area_struct *vma)
{
	struct view *view = vma->vm_private_data;

	kref_get(&view->db->kref);
	refcount_inc(&view->vmas);
}

static void doorbell_close(struct vm_area_struct *vma)
{
	struct view *view = vma->vm_private_data;
	struct uar_page *db = view->db;

	if (refcount_dec_and_mutex_lock(&view->vmas, &db->mutex)) {
		list_del(&view->node);
		mutex_unlock(&db->mutex);
		kfree(view);
	}
	put_uar_page(db);
}

static struct view *get_view(struct uar_page *db, struct address_space *mapping)
{
	struct view *view;

	mutex_lock(&db->mutex);
	list_for_each_entry(view, &db->views, node) {
		if (view->mapping == mapping) {
			refcount_inc(&view->vmas);
			goto out;
		}
	}
	view = kmalloc(sizeof(*view), GFP_KERNEL_ACCOUNT);
	if (view) {
		view->db = db;
		view->mapping = mapping;
		refcount_set(&view->vmas, 1);
		list_add(&view->node, &db->views);
	}
out:
	mutex_unlock(&db->mutex);
	return view;
}

static const struct vm_operations_struct doorbell_ops = {
	.open = doorbell_open,
	.close = doorbell_close,
	.fault = doorbell_fault,
};

static int release_pin(struct inode *inode, struct file *pin)
{
	fput(pin->private_data);
	return 0;
}

static const struct file_operations pin_ops = {
	.owner = THIS_MODULE,
	.release = release_pin,
};

/*
 * A VMA outlives its adapter, and must keep the module loaded. Were doorbell_close() to
 * drop that reference, the module could go while the function still ran. So the VMA
 * gets a file of the module's in front of its own, and the VFS drops the reference.
 */
static struct file *pin_module(struct file *file)
{
	struct file *pin = anon_inode_getfile("[myna_uar]", &pin_ops, file, O_RDWR);

	if (!IS_ERR(pin)) {
		get_file(file);
		pin->f_mapping = file->f_mapping;
	}
	return pin;
}

/* On success, the VMA takes over the caller's reference to @db. */
static int map_page(struct uar_page *db, struct vm_area_struct *vma)
{
	struct view *view;
	struct file *pin;

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	pin = pin_module(vma->vm_file);
	if (IS_ERR(pin))
		return PTR_ERR(pin);

	view = get_view(db, pin->f_mapping);
	if (view) {
		vma_set_file(vma, pin);
		vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP | VM_DONTCOPY);
		vma->vm_pgoff = page_offset_of(db);
		vma->vm_private_data = view;
		vma->vm_ops = &doorbell_ops;
	}
	fput(pin);
	return view ? 0 : -ENOMEM;
}

/* The caller holds the mmap lock, so this must not wait for a command. */
int myna_uar_map(struct myna_engine *eng, u32 uarn, struct vm_area_struct *vma)
{
	struct myna_uar *uar;
	struct uar_page *db;
	int err;

	rcu_read_lock();
	uar = myna_find(eng, MYNA_UAR, uarn);
	db = uar ? uar->env : NULL;
	if (db)
		kref_get(&db->kref);
	rcu_read_unlock();
	if (!db)
		return -EINVAL;

	err = map_page(db, vma);
	if (err)
		put_uar_page(db);
	return err;
}

int myna_clock_map(struct myna_nic *nic, struct vm_area_struct *vma)
{
	struct uar_page *db = nic->clock->env;
	int err;

	kref_get(&db->kref);
	err = map_page(db, vma);
	if (err)
		put_uar_page(db);
	return err;
}

static int give_page(struct myna_uar *uar, bool is_clock)
{
	struct uar_page *db = kzalloc(sizeof(*db), GFP_KERNEL_ACCOUNT);

	if (!db)
		return -ENOMEM;

	db->page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!db->page) {
		kfree(db);
		return -ENOMEM;
	}

	kref_init(&db->kref);
	mutex_init(&db->mutex);
	INIT_LIST_HEAD(&db->views);
	INIT_WORK(&db->doze, doze);
	db->polled.uar = uar;
	db->polled.is_clock = is_clock;
	uar->env = db;
	uar->page = page_address(db->page);
	return 0;
}

/* An adapter's first UAR is for the kernel's queues, whose stores are calls: it has no page. */
int myna_env_uar_create(struct myna_uar *uar)
{
	return myna_nic_of(uar->eng)->bus.uarn ? give_page(uar, false) : 0;
}

static void put_after_readers(struct rcu_head *head)
{
	put_uar_page(container_of(head, struct uar_page, rcu));
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
	struct uar_page *db = uar->env;

	if (!db)
		return;

	mutex_lock(&db->mutex);
	myna_page_remove(&db->polled);
	db->polled.uar = NULL;
	mutex_unlock(&db->mutex);
	cancel_work_sync(&db->doze);
	/* myna_uar_map() or a responder may just have found it. */
	call_rcu(&db->rcu, put_after_readers);
}

/*
 * The clock's page is kept up to date while it is in use, in the way that a UAR page is
 * polled. So it has a UAR, of which the engine knows nothing. After a failure too, the
 * caller calls myna_clock_destroy().
 */
int myna_clock_create(struct myna_nic *nic)
{
	nic->clock_info = alloc_page(GFP_KERNEL | __GFP_ZERO);
	nic->clock = kzalloc(sizeof(*nic->clock), GFP_KERNEL);
	if (!nic->clock_info || !nic->clock)
		return -ENOMEM;

	spin_lock_init(&nic->clock->lock);
	return give_page(nic->clock, true);
}

void myna_clock_destroy(struct myna_nic *nic)
{
	if (nic->clock)
		myna_env_uar_destroy(nic->clock);
	kfree(nic->clock);
	if (nic->clock_info)
		put_page(nic->clock_info);
	nic->clock = NULL;
	nic->clock_info = NULL;
}
