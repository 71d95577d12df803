// SPDX-License-Identifier: GPL-2.0
/* Doorbell pages, and their mappings in processes. */
#include <linux/mm.h>
#include <linux/module.h>
#include "uar.h"

/* Beyond the offsets that the RDMA core hands out */
#define FIRST_PGOFF		BIT_ULL(40)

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

void myna_uar_page_put(struct uar_page *db)
{
	kref_put(&db->kref, free_doorbell);
}

/* Contexts share an address space, so each page takes an offset of its own. */
static pgoff_t page_offset_of(const struct uar_page *db)
{
	return FIRST_PGOFF + page_to_pfn(db->page);
}

void myna_uar_page_unmap(struct uar_page *db)
{
	struct view *view;

	lockdep_assert_held(&db->mutex);
	list_for_each_entry(view, &db->views, node)
		unmap_mapping_range(view->mapping, (loff_t)page_offset_of(db) << PAGE_SHIFT,
				    PAGE_SIZE, true);
}

bool myna_uar_page_mapped_once(struct uar_page *db)
{
	lockdep_assert_held(&db->mutex);
	return list_is_singular(&db->views) &&
	       refcount_read(&list_first_entry(&db->views, struct view, node)->vmas) == 1;
}

static vm_fault_t doorbell_fault(struct vm_fault *vmf)
{
	struct view *view = vmf->vma->vm_private_data;
	struct uar_page *db = view->db;
	vm_fault_t result;

	myna_uar_page_trap_reply(db);

	mutex_lock(&db->mutex);
	if (db->uar)
		myna_uar_page_wake(db);
	result = vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(db->page));
	mutex_unlock(&db->mutex);

	/* The record was written before the store that faulted, so the work can start now. */
	myna_sched_doorbell();
	return result;
}

/* Each VMA holds its view, the page and the module. */
static void doorbell_open(struct vm_area_struct *vma)
{
	struct view *view = vma->vm_private_data;

	__module_get(THIS_MODULE);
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
	myna_uar_page_put(db);
	module_put(THIS_MODULE);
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

/* The caller holds the mmap lock, so this must not wait for a command. */
int myna_uar_map(struct myna_engine *eng, u32 uarn, struct vm_area_struct *vma)
{
	struct uar_page *db = NULL;
	struct myna_uar *uar;
	struct view *view;
	int err;

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	rcu_read_lock();
	uar = myna_find(eng, MYNA_UAR, uarn);
	if (uar && !(uar->is_clock && vma->vm_flags & VM_WRITE)) {
		db = uar->env;
		kref_get(&db->kref);
		if (uar->is_clock)
			vm_flags_clear(vma, VM_MAYWRITE);
	}
	rcu_read_unlock();
	if (!db)
		return -EINVAL;

	if (!try_module_get(THIS_MODULE)) {
		err = -ENODEV;
		goto err_put_page;
	}
	view = get_view(db, vma->vm_file->f_mapping);
	if (!view) {
		err = -ENOMEM;
		goto err_put_module;
	}

	vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP | VM_DONTCOPY);
	vma->vm_pgoff = page_offset_of(db);
	vma->vm_private_data = view;
	vma->vm_ops = &doorbell_ops;
	return 0;

err_put_module:
	module_put(THIS_MODULE);
err_put_page:
	myna_uar_page_put(db);
	return err;
}

int myna_env_uar_create(struct myna_uar *uar)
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
	myna_uar_page_watch(db, uar);
	uar->env = db;
	uar->page = page_address(db->page);
	return 0;
}

static void put_after_readers(struct rcu_head *head)
{
	myna_uar_page_put(container_of(head, struct uar_page, rcu));
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
	struct uar_page *db = uar->env;

	myna_uar_page_unwatch(db);
	/* myna_uar_map() may just have found it. */
	call_rcu(&db->rcu, put_after_readers);
}
