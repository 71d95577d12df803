// SPDX-License-Identifier: GPL-2.0
/*
 * Page faults, from the event to PAGE_FAULT_RESUME. Each role of a QP has at most one at
 * a time, even across a reset, which bounds the driver's work. Callers hold the role's lock.
 */
#include "qp.h"

/* Longer than any RNR wait that a page fault makes a requester take */
#define REFUSAL_LIFE	NSEC_PER_SEC

/* An access has ended in MYNA_PAGE_WAIT. It is tried again after myna_fault_resume(). */
void myna_fault_report(struct myna_qp *qp, struct myna_page_fault *fault)
{
	if (fault->miss.state != MYNA_MISS_FOUND)
		return;

	fault->miss.state = MYNA_MISS_REPORTED;
	fault->abandoned = false;
	myna_count(qp->counters, PAGE_FAULTS, 1);
	myna_async_event(qp->eng, &fault->event, MLX5_EVENT_TYPE_PAGE_FAULT);
}

/* The QP is being reset. A refusal must not fail a request that is posted later. */
void myna_fault_abandon(struct myna_page_fault *fault)
{
	fault->abandoned = true;
	fault->miss.refused_until = 0;
}

/* Returns false if no fault was reported. */
bool myna_fault_resume(struct myna_qp *qp, struct myna_page_fault *fault, bool refused)
{
	struct myna_miss *miss = &fault->miss;

	if (miss->state != MYNA_MISS_REPORTED)
		return false;

	myna_async_cancel(qp->eng, &fault->event);
	miss->state = MYNA_MISS_NONE;
	if (refused && !fault->abandoned) {
		miss->refused = miss->page;
		miss->refused_until = myna_now() + REFUSAL_LIFE;
	}
	WRITE_ONCE(fault->resumed, true);
	myna_task_wake(&qp->task);
	return true;
}
