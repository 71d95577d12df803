// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the queues that have been rung.
 *
 * Only the doorbell records tell for sure. The registers of a UAR page name just
 * the last queue rung, since all the queues of a context share them. So a scan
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

void myna_dbr_watch(struct myna_dbr *watch, struct myna_uar *uar, const __be32 *record)
{
	if (!uar)
		return;

	spin_lock_bh(&uar->lock);
	watch->record = record;
	watch->seen = cpu_to_be32(watch->task ? 0 : MYNA_CQ_UNARMED);
	WRITE_ONCE(watch->uar, uar);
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

void myna_ring_qp(struct myna_engine *eng, u32 qpn)
{
	struct myna_obj *qp = myna_find(eng, MYNA_QP, qpn);

	if (qp)
		myna_task_wake(qp->watch->task);
}

static bool answer(struct myna_dbr *watch)
{
	__be32 value = READ_ONCE(*watch->record);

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
