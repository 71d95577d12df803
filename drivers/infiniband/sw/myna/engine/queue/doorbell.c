// SPDX-License-Identifier: GPL-2.0
/*
 * Doorbells: trapped stores to a UAR, and finding the queues of a polled UAR that have rung.
 *
 * When polling, only the doorbell records tell for sure. The page's registers name just
 * the last queue rung, since all the queues of a context share them. So a poller follows
 * those hints, and then sweeps the records for a queue whose hint was overwritten. The
 * UAR keeps its records in an array, so that a sweep touches no queue but those.
 */
#include "queue.h"

#define MIN_SLOTS	16

static const struct {
	u16 offset;
	bool is_cq;
} registers[MYNA_HINTS] = {
	{ MYNA_UAR_SEND },
	{ MYNA_UAR_SEND_ALT },
	{ MYNA_UAR_CQ, true },
};

/* Double the array, which had @full slots, unless another command has done so meanwhile. */
static bool grow(struct myna_uar *uar, u32 full)
{
	u32 size = max_t(u32, 2 * full, MIN_SLOTS);
	struct myna_slot *slots;

	slots = kvmalloc_array(size, sizeof(*slots), GFP_KERNEL_ACCOUNT);
	if (!slots)
		return false;

	spin_lock_bh(&uar->lock);
	if (uar->max_records == full) {
		if (full)
			memcpy(slots, uar->slots, uar->num_records * sizeof(*slots));
		swap(uar->slots, slots);
		uar->max_records = size;
	}
	spin_unlock_bh(&uar->lock);
	kvfree(slots);
	return true;
}

/* Takes over the caller's reference to @uar, and drops it if there is no memory. Sleeps. */
int myna_dbr_watch(struct myna_dbr *watch, struct myna_uar *uar, u64 record)
{
	spin_lock_bh(&uar->lock);
	while (uar->num_records == uar->max_records) {
		u32 full = uar->max_records;

		spin_unlock_bh(&uar->lock);
		if (!grow(uar, full)) {
			myna_obj_put(uar);
			return -ENOMEM;
		}
		spin_lock_bh(&uar->lock);
	}

	watch->slot = uar->num_records++;
	uar->slots[watch->slot] = (struct myna_slot){
		.record = record, .seen = cpu_to_be32(watch->task ? 0 : MYNA_CQ_UNARMED),
		.watch = watch,
	};
	WRITE_ONCE(watch->uar, uar);
	WRITE_ONCE(watch->uarn, uar->obj.id);
	spin_unlock_bh(&uar->lock);
	return 0;
}

/* The last slot fills the hole. A sweep runs downwards, and so cannot miss it. */
void myna_dbr_unwatch(struct myna_dbr *watch)
{
	struct myna_uar *uar = watch->uar;

	if (!uar)
		return;

	spin_lock_bh(&uar->lock);
	uar->slots[watch->slot] = uar->slots[--uar->num_records];
	uar->slots[watch->slot].watch->slot = watch->slot;
	WRITE_ONCE(watch->uar, NULL);
	spin_unlock_bh(&uar->lock);
}

/* The queue with this number, if it takes its doorbells from @uarn */
static struct myna_dbr *find_queue(struct myna_engine *eng, u32 uarn, enum myna_kind kind, u32 id)
{
	struct myna_obj *queue = myna_find(eng, kind, id);

	return queue && READ_ONCE(queue->watch->uarn) == uarn ? queue->watch : NULL;
}

/**
 * myna_uar_write() - take a store to a trapped UAR
 * @eng: the adapter
 * @uarn: the UAR, which is not 0
 * @offset: of the store in the page
 * @value: the stored bytes. A store of 4 bytes fills the first four.
 *
 * A store to no register, or for a queue of another UAR, is ignored.
 *
 * Context: under rcu_read_lock(); for an EQ's registers, also with bottom halves off.
 */
void myna_uar_write(struct myna_engine *eng, u32 uarn, u32 offset, __be64 value)
{
	u32 first = be64_to_cpu(value) >> 32, second = be64_to_cpu(value);
	struct myna_dbr *watch;
	struct myna_eq *eq;

	if (offset == MYNA_UAR_CQ) {
		watch = find_queue(eng, uarn, MYNA_CQ, second & MYNA_24BIT);
		if (watch)
			myna_cq_doorbell(container_of(watch, struct myna_cq, watch), first);
	} else if (offset == MYNA_UAR_EQ_ARM || offset == MYNA_UAR_EQ_UPDATE) {
		eq = myna_find(eng, MYNA_EQ, FIELD_GET(MYNA_EQ_DB_EQN, first));
		if (eq && eq->uar->obj.id == uarn)
			myna_eq_doorbell(eng, eq, first & MYNA_24BIT, offset == MYNA_UAR_EQ_ARM);
	} else if (offset >= MYNA_UAR_SEND && !(offset % (MYNA_UAR_SEND_ALT - MYNA_UAR_SEND))) {
		watch = find_queue(eng, uarn, MYNA_QP, FIELD_GET(MYNA_WQE_QPN, second));
		if (watch)
			myna_task_wake(watch->task);
	}
}

static __always_inline __be32 read_record(struct myna_engine *eng, const struct myna_slot *slot)
{
	const __be32 *record = myna_dma_ptr(eng, slot->record, sizeof(*record), false);

	return likely(record) ? READ_ONCE(*record) : slot->seen;
}

static bool answer(struct myna_engine *eng, struct myna_slot *slot)
{
	__be32 value = read_record(eng, slot);

	if (value == slot->seen)
		return false;

	if (!slot->watch->task) {
		myna_cq_rung(container_of(slot->watch, struct myna_cq, watch));
	} else {
		slot->seen = value;
		myna_task_wake(slot->watch->task);
	}
	return true;
}

/* A reset sets the record back without a doorbell, and new work could repeat the old value. */
void myna_dbr_recheck(struct myna_dbr *watch)
{
	struct myna_uar *uar = watch->uar;

	if (!uar || !uar->page)
		return;

	spin_lock_bh(&uar->lock);
	answer(uar->eng, &uar->slots[watch->slot]);
	spin_unlock_bh(&uar->lock);
}

static __be64 read_register(const struct myna_uar *uar, unsigned int i)
{
	return READ_ONCE(*(__be64 *)(uar->page + registers[i].offset));
}

/* Whether a register has changed since myna_uar_follow(). The caller serializes the two. */
bool myna_uar_stored(const struct myna_uar *uar)
{
	for (int i = 0; i < MYNA_HINTS; i++)
		if (read_register(uar, i) != uar->hints[i])
			return true;
	return false;
}

/* The slot of the queue that @hint names, if register @i has changed to that */
static struct myna_slot *hinted_slot(struct myna_uar *uar, unsigned int i, __be64 hint)
{
	u32 word = be64_to_cpu(hint);
	struct myna_obj *queue;

	if (hint == uar->hints[i])
		return NULL;

	/* Pairs with the barrier between the library's record and its store to the page. */
	smp_rmb();
	if (registers[i].is_cq)
		queue = myna_find(uar->eng, MYNA_CQ, word & MYNA_24BIT);
	else
		queue = myna_find(uar->eng, MYNA_QP, FIELD_GET(MYNA_WQE_QPN, word));
	if (!queue || READ_ONCE(queue->watch->uar) != uar)
		return NULL;
	return &uar->slots[queue->watch->slot];
}

/* Whether myna_uar_follow() would wake a queue. The retry of a store that faulted wakes none. */
bool myna_uar_rung(struct myna_uar *uar)
{
	bool rung = false;

	if (!myna_uar_stored(uar))
		return false;

	spin_lock(&uar->lock);
	for (int i = 0; i < MYNA_HINTS && !rung; i++) {
		const struct myna_slot *slot = hinted_slot(uar, i, read_register(uar, i));

		rung = slot && read_record(uar->eng, slot) != slot->seen;
	}
	spin_unlock(&uar->lock);
	return rung;
}

/* Wake the queues that the registers name, if they have rung. Returns true if one has. */
bool myna_uar_follow(struct myna_uar *uar)
{
	bool rung = false;

	spin_lock(&uar->lock);
	for (int i = 0; i < MYNA_HINTS; i++) {
		__be64 hint = read_register(uar, i);
		struct myna_slot *slot = hinted_slot(uar, i, hint);

		uar->hints[i] = hint;
		rung |= slot && answer(uar->eng, slot);
	}
	spin_unlock(&uar->lock);
	return rung;
}

/**
 * myna_uar_sweep() - read a part of a UAR's records, and wake the queues that have rung
 * @uar: the UAR
 * @unswept: the records that are left: U32_MAX to begin a sweep, and 0 after its end
 * @budget: the most records to read; those that are read are taken off
 *
 * Context: bottom halves off.
 * Return: true if a queue has rung.
 */
bool myna_uar_sweep(struct myna_uar *uar, u32 *unswept, u32 *budget)
{
	struct myna_engine *eng = uar->eng;
	struct myna_slot *slot, *last;
	bool rung = false;
	u32 count;

	spin_lock(&uar->lock);
	*unswept = min(*unswept, uar->num_records);
	count = min(*unswept, *budget);
	*unswept -= count;
	*budget -= count;
	if (count) {
		slot = &uar->slots[*unswept];
		for (last = slot + count; slot < last; slot++)
			if (unlikely(read_record(eng, slot) != slot->seen))
				rung |= answer(eng, slot);
	}
	spin_unlock(&uar->lock);
	return rung;
}
