// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the queues that have been rung.
 *
 * The doorbell records are the truth. The page's registers only hint at the
 * last queue rung, since all the queues of a context share them. So a scan
 * follows the hints, looks at the records that rang lately, and sweeps through
 * the others at a pace that costs the same however many there are.
 */
#include "qp.h"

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

int myna_uar_create(struct myna_cmd *cmd)
{
	struct myna_uar *uar = kzalloc(sizeof(*uar), GFP_KERNEL_ACCOUNT);
	int status = MLX5_CMD_STAT_NO_RES_ERR;

	if (!uar)
		return status;

	spin_lock_init(&uar->lock);
	INIT_LIST_HEAD(&uar->bells);
	uar->eng = cmd->eng;
	uar->is_clock = cmd->op_mod == MYNA_UAR_OPMOD_CLOCK;
	if (myna_env_uar_create(uar))
		goto err_free;

	status = myna_obj_add(cmd, MYNA_UAR, &uar->obj);
	if (!status)
		return 0;

	myna_env_uar_destroy(uar);
err_free:
	kfree(uar);
	return status;
}

void myna_uar_destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_uar *uar = container_of(obj, struct myna_uar, obj);

	myna_env_uar_destroy(uar);
	kfree_rcu(uar, obj.rcu);
}

/* Whether a queue may name @uarn. Kernel queues name none. */
bool myna_uar_usable(struct myna_engine *eng, u32 uarn)
{
	struct myna_uar *uar = myna_find(eng, MYNA_UAR, uarn);

	return !uarn || (uar && !uar->is_clock);
}

void myna_bell_attach(struct myna_bell *bell, struct myna_engine *eng, u32 uarn,
		      const __be32 *record)
{
	struct myna_uar *uar = myna_obj_get(eng, MYNA_UAR, uarn);

	if (!uar)
		return;

	spin_lock_bh(&uar->lock);
	bell->record = record;
	bell->seen = cpu_to_be32(bell->is_cq ? MYNA_CQ_UNARMED : 0);
	WRITE_ONCE(bell->uar, uar);
	list_add_tail(&bell->node, &uar->bells);
	uar->nbells++;
	spin_unlock_bh(&uar->lock);
}

void myna_bell_detach(struct myna_bell *bell)
{
	struct myna_uar *uar = bell->uar;

	if (!uar)
		return;

	spin_lock_bh(&uar->lock);
	for (int i = 0; i < MYNA_HOT_BELLS; i++)
		if (uar->hot[i] == bell)
			uar->hot[i] = NULL;
	list_del(&bell->node);
	uar->nbells--;
	WRITE_ONCE(bell->uar, NULL);
	spin_unlock_bh(&uar->lock);
	myna_obj_put(uar);
}

/* After a reset, a QP's record may return to the value last seen without being idle. */
void myna_bell_forget(struct myna_bell *bell)
{
	struct myna_uar *uar = bell->uar;

	if (!uar)
		return;

	spin_lock_bh(&uar->lock);
	bell->seen = cpu_to_be32(U32_MAX);
	spin_unlock_bh(&uar->lock);
}

/* The owner of a full queue is silent, but not idle. */
void myna_bell_working(struct myna_bell *bell)
{
	struct myna_uar *uar = READ_ONCE(bell->uar);

	if (uar)
		WRITE_ONCE(uar->working, true);
}

void myna_ring_qp(struct myna_engine *eng, u32 qpn)
{
	struct myna_qp *qp = myna_find(eng, MYNA_QP, qpn);

	if (qp)
		myna_task_wake(&qp->task);
}

static bool answer(struct myna_bell *bell)
{
	__be32 value = READ_ONCE(*bell->record);

	if (value == bell->seen)
		return false;

	if (bell->is_cq) {
		myna_cq_rung(container_of(bell, struct myna_cq, bell));
	} else {
		bell->seen = value;
		myna_task_wake(&container_of(bell, struct myna_qp, bell)->task);
	}
	return true;
}

/* For a bell that may not be among the hot ones yet */
static bool answer_cold(struct myna_uar *uar, struct myna_bell *bell)
{
	if (!answer(bell))
		return false;

	for (int i = 0; i < MYNA_HOT_BELLS; i++)
		if (uar->hot[i] == bell)
			return true;
	uar->hot[uar->next_hot++ % MYNA_HOT_BELLS] = bell;
	return true;
}

static bool follow_hint(struct myna_uar *uar, unsigned int i)
{
	u64 hint = be64_to_cpu(READ_ONCE(*(__be64 *)(uar->page + registers[i].offset)));
	struct myna_bell *bell = NULL;

	if (hint == uar->hints[i])
		return false;

	uar->hints[i] = hint;
	/* Pairs with the barrier between the library's record and its store to the page. */
	smp_rmb();
	if (registers[i].is_cq) {
		struct myna_cq *cq = myna_find(uar->eng, MYNA_CQ, hint & MYNA_24BIT);

		if (cq)
			bell = &cq->bell;
	} else {
		struct myna_qp *qp = myna_find(uar->eng, MYNA_QP, FIELD_GET(MYNA_WQE_QPN, hint));

		if (qp)
			bell = &qp->bell;
	}
	return bell && READ_ONCE(bell->uar) == uar && answer_cold(uar, bell);
}

static bool sweep(struct myna_uar *uar, u32 count)
{
	struct list_head *pos = uar->bells.next;
	bool rung = false;

	for (u32 i = 0; i < count && pos != &uar->bells; i++, pos = pos->next) {
		if (answer_cold(uar, list_entry(pos, struct myna_bell, node))) {
			count = max_t(u32, count, min_t(u32, i + SWEEP_BONUS, 4 * SWEEP_MAX));
			rung = true;
		}
	}
	if (pos != &uar->bells)
		list_rotate_to_front(pos, &uar->bells);
	return rung;
}

/* Wake what has rung. Only a scan of @all can miss nothing. */
enum myna_activity myna_uar_scan(struct myna_uar *uar, u64 now, bool all)
{
	bool working = READ_ONCE(uar->working), rung = false;
	s64 elapsed;
	u32 interval;

	spin_lock(&uar->lock);
	for (int i = 0; i < MYNA_HOT_BELLS; i++)
		rung |= uar->hot[i] && answer(uar->hot[i]);
	for (int i = 0; i < MYNA_HINTS; i++)
		rung |= follow_hint(uar, i);

	elapsed = now - uar->last_sweep;
	interval = uar->nbells > SWEEP_MAX ? COLD_INTERVAL : SWEEP_INTERVAL;
	if (all || elapsed >= interval) {
		u32 due = min_t(u64, div_u64(elapsed, interval), SWEEP_MAX);

		uar->last_sweep = now;
		rung |= sweep(uar, all ? uar->nbells : due);
	}
	spin_unlock(&uar->lock);

	if (working)
		WRITE_ONCE(uar->working, false);
	return rung ? MYNA_RUNG : working ? MYNA_WORKING : MYNA_QUIET;
}
