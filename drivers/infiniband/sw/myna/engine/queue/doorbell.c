// SPDX-License-Identifier: GPL-2.0
/*
 * Doorbells: trapped stores to a UAR, and finding the queues of a polled UAR that have rung.
 *
 * When polling, only the doorbell records tell for sure. The page's registers name
 * just the last queue rung, since all the queues of a context share them. So a scan
 * follows those hints, checks the "hot" records that rang lately, and sweeps the
 * other records at a pace whose cost does not depend on their number.
 */
#include "queue.h"

#define SWEEP_INTERVAL	(4 * NSEC_PER_USEC)	/* for each record */
#define COLD_INTERVAL	(32 * NSEC_PER_USEC)	/* when there are too many to stay in the cache */
#define SWEEP_MAX	256			/* records in one scan */
#define SWEEP_BONUS	16			/* further records for each that has rung */

static const struct {
	u16 offset;
	bool is_cq;
} registers[MYNA_HINTS] = {
	{ MYNA_UAR_SEND },
	{ MYNA_UAR_SEND_ALT },
	{ MYNA_UAR_CQ, true },
};

void myna_dbr_watch(struct myna_dbr *watch, struct myna_uar *uar, u64 record)
{
	spin_lock_bh(&uar->lock);
	watch->record = record;
	watch->seen = cpu_to_be32(watch->task ? 0 : MYNA_CQ_UNARMED);
	WRITE_ONCE(watch->uar, uar);
	WRITE_ONCE(watch->uarn, uar->obj.id);
	list_add_tail(&watch->node, &uar->records);
	uar->num_records++;
	spin_unlock_bh(&uar->lock);
}

void myna_dbr_unwatch(struct myna_dbr *watch)
{
	struct myna_uar *uar = watch->uar;

	if (!uar)
		return;

	spin_lock_bh(&uar->lock);
	for (int i = 0; i < MYNA_HOT_RECORDS; i++)
		if (uar->hot[i] == watch)
			uar->hot[i] = NULL;
	list_del(&watch->node);
	uar->num_records--;
	WRITE_ONCE(watch->uar, NULL);
	spin_unlock_bh(&uar->lock);
}

/* Make the next scan wake the QP: after a reset, new work can repeat the value last seen. */
void myna_dbr_recheck(struct myna_dbr *watch)
{
	struct myna_uar *uar = watch->uar;

	if (!uar)
		return;

	spin_lock_bh(&uar->lock);
	watch->seen = cpu_to_be32(U32_MAX);
	spin_unlock_bh(&uar->lock);
}

/* Keep the page polled: the owner of a full send queue rings again once there is room. */
void myna_dbr_backlog(struct myna_dbr *watch)
{
	struct myna_uar *uar = READ_ONCE(watch->uar);

	if (uar)
		WRITE_ONCE(uar->working, true);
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

static bool answer(struct myna_dbr *watch)
{
	const __be32 *record = myna_dma_ptr(watch->uar->eng, watch->record, sizeof(*record), false);
	__be32 value = record ? READ_ONCE(*record) : watch->seen;

	if (value == watch->seen)
		return false;

	if (!watch->task) {
		myna_cq_rung(container_of(watch, struct myna_cq, watch));
	} else {
		watch->seen = value;
		myna_task_wake(watch->task);
	}
	return true;
}

/* As answer(), and a record that has rung joins the hot ones. */
static bool answer_cold(struct myna_uar *uar, struct myna_dbr *watch)
{
	if (!answer(watch))
		return false;

	for (int i = 0; i < MYNA_HOT_RECORDS; i++)
		if (uar->hot[i] == watch)
			return true;
	uar->hot[uar->next_hot++ % MYNA_HOT_RECORDS] = watch;
	return true;
}

static bool follow_hint(struct myna_uar *uar, unsigned int i)
{
	u64 hint = be64_to_cpu(READ_ONCE(*(__be64 *)(uar->page + registers[i].offset)));
	struct myna_obj *queue;

	if (hint == uar->hints[i])
		return false;

	uar->hints[i] = hint;
	/* Pairs with the barrier between the library's record and its store to the page. */
	smp_rmb();
	if (registers[i].is_cq)
		queue = myna_find(uar->eng, MYNA_CQ, hint & MYNA_24BIT);
	else
		queue = myna_find(uar->eng, MYNA_QP, FIELD_GET(MYNA_WQE_QPN, hint));
	return queue && READ_ONCE(queue->watch->uar) == uar && answer_cold(uar, queue->watch);
}

static bool sweep(struct myna_uar *uar, u32 count)
{
	struct list_head *pos = uar->records.next;
	bool rung = false;

	for (u32 i = 0; i < count && pos != &uar->records; i++, pos = pos->next) {
		if (answer_cold(uar, list_entry(pos, struct myna_dbr, node))) {
			count = max_t(u32, count, min_t(u32, i + SWEEP_BONUS, 4 * SWEEP_MAX));
			rung = true;
		}
	}
	if (pos != &uar->records)
		list_rotate_to_front(pos, &uar->records);
	return rung;
}

/* Take every arm now, since the next one on the same CQ will overwrite its record. */
void myna_uar_take_arms(struct myna_uar *uar)
{
	struct myna_dbr *watch;

	spin_lock(&uar->lock);
	list_for_each_entry(watch, &uar->records, node)
		if (!watch->task)
			answer_cold(uar, watch);
	spin_unlock(&uar->lock);
}

/* Wake the queues that have rung. Without @all, a queue may be left for a later scan. */
enum myna_activity myna_uar_scan(struct myna_uar *uar, u64 now, bool all)
{
	bool working = READ_ONCE(uar->working), rung = false;
	s64 elapsed;
	u32 interval;

	spin_lock(&uar->lock);
	for (int i = 0; i < MYNA_HOT_RECORDS; i++)
		rung |= uar->hot[i] && answer(uar->hot[i]);
	for (int i = 0; i < MYNA_HINTS; i++)
		rung |= follow_hint(uar, i);

	elapsed = now - uar->last_sweep;
	interval = uar->num_records > SWEEP_MAX ? COLD_INTERVAL : SWEEP_INTERVAL;
	if (all || elapsed >= interval) {
		u32 due = min_t(u64, div_u64(elapsed, interval), SWEEP_MAX);

		uar->last_sweep = now;
		rung |= sweep(uar, all ? uar->num_records : due);
	}
	spin_unlock(&uar->lock);

	if (working)
		WRITE_ONCE(uar->working, false);
	return rung ? MYNA_RUNG : working ? MYNA_WORKING : MYNA_QUIET;
}
