// SPDX-License-Identifier: GPL-2.0
/* Asynchronous events on their way to consumers, whose handlers may sleep. */
#include <linux/delay.h>

#include "fake_nic.h"

struct diary {
	enum ib_event_type events[4];
	unsigned int count;
	bool could_not_sleep;
};

static void note_and_sleep(struct ib_event *event, void *context)
{
	struct diary *diary = context;

	if (preempt_count() || irqs_disabled() || rcu_preempt_depth())
		diary->could_not_sleep = true;
	else
		usleep_range(1000, 2000);
	diary->events[diary->count++ % ARRAY_SIZE(diary->events)] = event->event;
}

static struct myna_ib_qp *watched_qp(struct fake_nic *nic, struct myna_ib_srq *srq,
				     struct diary *diary)
{
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_RC, NULL, srq);

	qp->ibqp.event_handler = note_and_sleep;
	qp->ibqp.qp_context = diary;
	return qp;
}

static void every_handler_may_sleep(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_srq *srq = make_srq(nic, 3);
	struct diary diary = {};
	struct myna_ib_qp *qp = watched_qp(nic, srq, &diary);
	struct ib_cq *cq = qp->ibqp.send_cq;

	srq->ibsrq.event_handler = note_and_sleep;
	srq->ibsrq.srq_context = &diary;
	cq->event_handler = note_and_sleep;
	cq->cq_context = &diary;
	fake_nic_event(nic, MLX5_EVENT_TYPE_CQ_ERROR, to_myna_cq(cq)->bus.cqn);
	fake_nic_event(nic, MLX5_EVENT_TYPE_WQ_CATAS_ERROR, qp->qpn);
	fake_nic_event(nic, MLX5_EVENT_TYPE_SRQ_LAST_WQE, qp->qpn);
	fake_nic_event(nic, MLX5_EVENT_TYPE_SRQ_RQ_LIMIT, srq->srqn);
	fake_nic_settle(nic);

	KUNIT_EXPECT_FALSE(test, diary.could_not_sleep);
	KUNIT_ASSERT_EQ(test, diary.count, 4);
	KUNIT_EXPECT_EQ(test, diary.events[0], IB_EVENT_CQ_ERR);
	KUNIT_EXPECT_EQ(test, diary.events[1], IB_EVENT_QP_FATAL);
	KUNIT_EXPECT_EQ(test, diary.events[2], IB_EVENT_QP_LAST_WQE_REACHED);
	KUNIT_EXPECT_EQ(test, diary.events[3], IB_EVENT_SRQ_LIMIT_REACHED);
}

static void halted_adapter_still_reports_the_last_wqe(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct diary diary = {};
	struct myna_ib_qp *qp = watched_qp(nic, make_srq(nic, 3), &diary);

	myna_dev_fail(nic->dev);
	KUNIT_EXPECT_EQ(test, move_qp(qp, IB_QPS_ERR), 0);
	fake_nic_settle(nic);
	KUNIT_EXPECT_FALSE(test, diary.could_not_sleep);
	KUNIT_EXPECT_EQ(test, diary.count, 1);
	KUNIT_EXPECT_EQ(test, diary.events[0], IB_EVENT_QP_LAST_WQE_REACHED);
}

static void ethernet_queues_are_not_qps(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct diary diary = {};
	struct myna_ib_qp *qp = watched_qp(nic, NULL, &diary);

	for (u8 queue = MLX5_EVENT_QUEUE_TYPE_RQ; queue <= MLX5_EVENT_QUEUE_TYPE_SQ; queue++)
		fake_nic_queue_event(nic, MLX5_EVENT_TYPE_WQ_CATAS_ERROR, queue, qp->qpn);
	fake_nic_settle(nic);
	KUNIT_EXPECT_EQ(test, diary.count, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_handler_may_sleep),
	KUNIT_CASE(halted_adapter_still_reports_the_last_wqe),
	KUNIT_CASE(ethernet_queues_are_not_qps),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_event",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
