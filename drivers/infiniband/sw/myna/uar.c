// SPDX-License-Identifier: GPL-2.0
/*
 * Doorbell pages, and how a store to one wakes the adapter.
 *
 * An awake page is mapped, and its records are polled. When they have been
 * quiet for a while the page is unmapped, the records are scanned once more,
 * and it sleeps. A store that this scan has missed must fault, which wakes it.
 *
 * With no CPU free to poll, a fault is served much sooner than the timer comes.
 * So when two pages ring by turns, the fault of each puts the other to sleep.
 */
#include <linux/kref.h>
#include <linux/mm.h>
#include <linux/module.h>
#include "nic.h"

/* The last scan reads every record, so a page with many waits longer. */
#define QUIET_TIME		(2 * NSEC_PER_MSEC)
#define QUIET_PER_RECORD	(2 * NSEC_PER_USEC)
/* And so does one whose owner waits for room in a queue. */
#define BACKLOG_TIME		(16 * NSEC_PER_MSEC)

/* Rings by turns that make a dialogue, and further ones within which they must start to fault */
#define MIN_TURNS		64
#define GRACE_TURNS		8
#define MAX_DIALOGUE_RECORDS	256
#define STORE_PATIENCE		(200 * NSEC_PER_USEC)

/* Beyond the offsets that the RDMA core hands out */
#define FIRST_PGOFF		BIT_ULL(40)

/* The core cannot revoke these mappings, so a page outlives its UAR while it has any. */
struct doorbell {
	struct kref kref;
	struct page *page;
	struct work_struct doze;
	struct rcu_head rcu;

	struct mutex mutex;	/* orders faults against unmapping; guards the next three */
	u64 before_store;	/* the registers at the last fault */
	struct list_head views;
	struct myna_uar *uar;	/* NULL once destroyed */

	/* Guarded by awake_lock */
	struct list_head node;
	u64 quiet_from;
	bool just_woken;	/* and not yet seen to ring */
	bool dozing;
};

/*
 * The VMAs that map a page through one device node. All contexts share the
 * clock's page, and a container has nodes of its own.
 */
struct view {
	struct list_head node;
	struct doorbell *db;
	struct address_space *mapping;	/* kept alive by the files of these VMAs */
	refcount_t vmas;
};

static DEFINE_SPINLOCK(awake_lock);
static LIST_HEAD(awake);

/* The last page to ring, and the one before it. Guarded by awake_lock. */
static struct {
	struct doorbell *speaker;
	struct doorbell *listener;
	unsigned int turns;	/* may be cleared without the lock */
	pid_t last_thread;	/* to fault */
} dialogue;

static void free_doorbell(struct kref *kref)
{
	struct doorbell *db = container_of(kref, struct doorbell, kref);

	__free_page(db->page);
	mutex_destroy(&db->mutex);
	kfree(db);
}

/* Contexts share an address space, so each page takes an offset of its own. */
static pgoff_t page_offset_of(const struct doorbell *db)
{
	return FIRST_PGOFF + page_to_pfn(db->page);
}

/* The clock's page never rings. It is kept up to date for as long as it is mapped. */
static enum myna_activity scan(struct myna_uar *uar, u64 now, bool all)
{
	if (!uar->is_clock)
		return myna_uar_scan(uar, now, all);

	WRITE_ONCE(*(__be64 *)uar->page, cpu_to_be64(myna_now()));
	return MYNA_QUIET;
}

bool myna_uars_awake(void)
{
	return !list_empty(&awake);
}

static bool in_dialogue(void)
{
	return READ_ONCE(dialogue.turns) >= MIN_TURNS && !myna_sched_polling();
}

static void end_dialogue(void)
{
	WRITE_ONCE(dialogue.turns, 0);
}

/* Whether the next doorbell, in all likelihood, is of a page that sleeps */
bool myna_uars_expect_fault(void)
{
	return in_dialogue() && list_is_singular(&awake);
}

static void start_dozing(struct doorbell *db)
{
	if (!db->dozing) {
		db->dozing = true;
		queue_work(myna_wq, &db->doze);
	}
}

/* @db has rung, and @alone if no other page has in this scan. */
static void take_turn(struct doorbell *db, bool alone)
{
	unsigned int turns = alone && db == dialogue.listener ? dialogue.turns + 1 : 0;

	/* A ring that did not fault has had to wait. Do not let that happen often. */
	if (turns > MIN_TURNS + GRACE_TURNS)
		turns = db->just_woken ? turns - 1 : 0;
	WRITE_ONCE(dialogue.turns, turns);
	if (db != dialogue.speaker) {
		dialogue.listener = dialogue.speaker;
		dialogue.speaker = db;
	}

	db->just_woken = false;
	db->dozing = false;
	/* Its next ring is to be the first that faults. */
	if (in_dialogue() && turns < MIN_TURNS + GRACE_TURNS &&
	    !list_empty(&dialogue.listener->node))
		start_dozing(db);
}

/* One CPU at a time is enough for this. */
void myna_uars_scan(u64 now)
{
	struct doorbell *db;
	bool alone = true;

	if (!myna_uars_awake() || !spin_trylock(&awake_lock))
		return;

	list_for_each_entry(db, &awake, node) {
		s64 patience = QUIET_TIME + READ_ONCE(db->uar->nbells) * QUIET_PER_RECORD;

		switch (scan(db->uar, now, false)) {
		case MYNA_RUNG:
			db->quiet_from = max(db->quiet_from, now);
			take_turn(db, alone);
			alone = false;
			break;
		case MYNA_WORKING:
			db->quiet_from = now + BACKLOG_TIME;
			break;
		case MYNA_QUIET:
			if ((s64)(now - db->quiet_from) <= patience)
				break;
			if (db == dialogue.speaker)
				end_dialogue();
			start_dozing(db);
		}
	}
	spin_unlock(&awake_lock);
}

/* A store changes this, unless it repeats the last. */
static u64 registers(const struct doorbell *db)
{
	const void *page = page_address(db->page);

	return READ_ONCE(*(u64 *)(page + MYNA_UAR_SEND)) ^
	       READ_ONCE(*(u64 *)(page + MYNA_UAR_SEND_ALT)) ^
	       READ_ONCE(*(u64 *)(page + MYNA_UAR_CQ));
}

static void wake(struct doorbell *db)
{
	lockdep_assert_held(&db->mutex);
	db->before_store = registers(db);

	spin_lock_bh(&awake_lock);
	db->quiet_from = myna_now();
	db->just_woken = true;
	db->dozing = false;
	/* Faults have begun, and a late doze would only get in their way. */
	if (db == dialogue.listener)
		dialogue.speaker->dozing = false;
	if (list_empty(&db->node))
		list_add_tail(&db->node, &awake);
	if (db->uar->is_clock)
		scan(db->uar, db->quiet_from, false);
	spin_unlock_bh(&awake_lock);
}

static void put_to_sleep(struct doorbell *db)
{
	struct view *view;

	lockdep_assert_held(&db->mutex);
	list_for_each_entry(view, &db->views, node)
		unmap_mapping_range(view->mapping, (loff_t)page_offset_of(db) << PAGE_SHIFT,
				    PAGE_SIZE, true);

	/* Whatever this scan finds, the next store faults, so the page may sleep. */
	local_bh_disable();
	spin_lock(&awake_lock);
	list_del_init(&db->node);
	spin_unlock(&awake_lock);
	if (scan(db->uar, myna_now(), true) == MYNA_RUNG)
		end_dialogue();
	local_bh_enable();
}

static void doze(struct work_struct *work)
{
	struct doorbell *db = container_of(work, struct doorbell, doze);

	mutex_lock(&db->mutex);
	if (db->uar && READ_ONCE(db->dozing))
		put_to_sleep(db);
	mutex_unlock(&db->mutex);
}

/* A store that has faulted is made again afterwards, and should find its page still there. */
static bool await_store(const struct doorbell *db)
{
	u64 end = myna_now() + STORE_PATIENCE;

	while (registers(db) == db->before_store) {
		if (myna_now() > end)
			return false;
		cpu_relax();
	}
	return true;
}

/* It may be another user's page, which must not cost the faulting thread much. */
static bool try_put_to_sleep(struct doorbell *db)
{
	struct view *view;
	bool cheap;

	if (!mutex_trylock(&db->mutex))
		return false;

	view = list_first_entry(&db->views, struct view, node);
	cheap = db->uar && READ_ONCE(db->uar->nbells) <= MAX_DIALOGUE_RECORDS &&
		list_is_singular(&db->views) && refcount_read(&view->vmas) == 1 && await_store(db);
	if (cheap)
		put_to_sleep(db);
	mutex_unlock(&db->mutex);
	return cheap;
}

/* If @db is about to answer another thread, see that the reply to that faults too. */
static void trap_reply(struct doorbell *db)
{
	struct doorbell *other = NULL;

	spin_lock_bh(&awake_lock);
	if (db == dialogue.listener && current->pid != dialogue.last_thread) {
		other = dialogue.speaker;
		kref_get(&other->kref);
	}
	dialogue.last_thread = current->pid;
	spin_unlock_bh(&awake_lock);
	if (!other)
		return;

	if (!try_put_to_sleep(other))
		end_dialogue();
	kref_put(&other->kref, free_doorbell);
}

static vm_fault_t doorbell_fault(struct vm_fault *vmf)
{
	struct view *view = vmf->vma->vm_private_data;
	struct doorbell *db = view->db;
	vm_fault_t result;

	if (in_dialogue())
		trap_reply(db);

	mutex_lock(&db->mutex);
	if (db->uar)
		wake(db);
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
	struct doorbell *db = view->db;

	if (refcount_dec_and_mutex_lock(&view->vmas, &db->mutex)) {
		list_del(&view->node);
		mutex_unlock(&db->mutex);
		kfree(view);
	}
	kref_put(&db->kref, free_doorbell);
	module_put(THIS_MODULE);
}

static struct view *get_view(struct doorbell *db, struct address_space *mapping)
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
	struct doorbell *db = NULL;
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
	kref_put(&db->kref, free_doorbell);
	return err;
}

int myna_env_uar_create(struct myna_uar *uar)
{
	struct doorbell *db = kzalloc(sizeof(*db), GFP_KERNEL_ACCOUNT);

	if (!db)
		return -ENOMEM;

	db->page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!db->page) {
		kfree(db);
		return -ENOMEM;
	}

	kref_init(&db->kref);
	mutex_init(&db->mutex);
	INIT_WORK(&db->doze, doze);
	INIT_LIST_HEAD(&db->node);
	INIT_LIST_HEAD(&db->views);
	db->uar = uar;
	uar->env = db;
	uar->page = page_address(db->page);
	return 0;
}

static void put_after_readers(struct rcu_head *head)
{
	kref_put(&container_of(head, struct doorbell, rcu)->kref, free_doorbell);
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
	struct doorbell *db = uar->env;

	mutex_lock(&db->mutex);
	spin_lock_bh(&awake_lock);
	list_del_init(&db->node);
	if (db == dialogue.speaker || db == dialogue.listener)
		memset(&dialogue, 0, sizeof(dialogue));
	spin_unlock_bh(&awake_lock);
	db->uar = NULL;
	mutex_unlock(&db->mutex);

	cancel_work_sync(&db->doze);
	/* myna_uar_map() may just have found it. */
	call_rcu(&db->rcu, put_after_readers);
}
