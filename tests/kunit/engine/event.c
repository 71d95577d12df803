// SPDX-License-Identifier: GPL-2.0
/* Events: one for each arm, after its entry, and none lost to a full queue. */
#include "fake_env.h"

#define CQS	(EQ_ENTRIES + 2)
#define RECEIVE	(MLX5_CQE_RESP_SEND << 4)

struct events {
	struct fake_env *env;
	struct queue eq;
	struct queue cqs[CQS];
	u32 consumer;
	u32 seen;
};

static void update_eq(struct events *ev, u32 offset)
{
	env_store(ev->env, offset, FIELD_PREP(MYNA_EQ_DB_EQN, ev->eq.id) | ev->consumer, 0);
}

static void ring_eq(struct events *ev)
{
	update_eq(ev, MYNA_UAR_EQ_ARM);
}

/* One queue takes both the completion events and the asynchronous ones. */
static struct events *setup(struct kunit *test)
{
	struct events *ev = env_alloc(test->priv, sizeof(*ev));
	struct mlx5_eqe *ring;

	ev->env = test->priv;
	ev->env->data = ev;
	ev->eq = env_eq(ev->env, true);
	ring = ev->eq.ring;
	for (int i = 0; i < EQ_ENTRIES; i++)
		ring[i].owner = 1;
	for (int i = 0; i < CQS; i++)
		ev->cqs[i] = env_cq(ev->env, ev->eq.id);
	ring_eq(ev);
	return ev;
}

static const struct mlx5_eqe *take(struct events *ev)
{
	const struct mlx5_eqe *eqe = (struct mlx5_eqe *)ev->eq.ring + ev->consumer % EQ_ENTRIES;

	if (eqe->owner != ev->consumer / EQ_ENTRIES % 2)
		return NULL;
	ev->consumer++;
	return eqe;
}

/* The number of the CQ that the next event names, if it is of this type; 0 if there is none */
static int take_cq(struct events *ev, u8 type)
{
	const struct mlx5_eqe *eqe = take(ev);

	if (!eqe)
		return 0;
	if (eqe->type != type)
		return -eqe->type;
	if (type == MLX5_EVENT_TYPE_COMP)
		return be32_to_cpu(eqe->data.comp.cqn);
	return be32_to_cpu(eqe->data.cq_err.cqn);
}

#define EXPECT_EVENT(cq)	KUNIT_EXPECT_EQ(test, take_cq(ev, MLX5_EVENT_TYPE_COMP), (cq)->id)
#define EXPECT_NO_EVENT()	KUNIT_EXPECT_NULL(test, take(ev))

static struct myna_cq *find(struct events *ev, const struct queue *cq)
{
	return myna_find(&ev->env->eng, MYNA_CQ, cq->id);
}

static void arm(struct events *ev, struct queue *cq, u32 mode, u32 index)
{
	env_store(ev->env, MYNA_UAR_CQ, mode | index, cq->id);
	/* As the CQ's task would */
	local_bh_disable();
	myna_cq_rung(find(ev, cq));
	local_bh_enable();
}

static bool post(struct events *ev, struct queue *cq, u8 op_own)
{
	struct mlx5_cqe64 cqe = { .op_own = op_own, .byte_cnt = cpu_to_be32(77) };

	return without_bh(myna_cq_post(find(ev, cq), &cqe));
}

static void fire(struct events *ev, struct queue *cq, u32 index)
{
	arm(ev, cq, MLX5_CQ_DB_REQ_NOT, index);
	post(ev, cq, RECEIVE);
}

static void one_event_per_arm(struct kunit *test)
{
	struct events *ev = setup(test);
	struct queue *cq = ev->cqs;

	post(ev, cq, RECEIVE);
	arm(ev, cq, MLX5_CQ_DB_REQ_NOT, 1);
	EXPECT_NO_EVENT();
	post(ev, cq, RECEIVE);
	post(ev, cq, RECEIVE);
	EXPECT_EVENT(cq);
	EXPECT_NO_EVENT();

	/* This arm has not seen the last entry. */
	arm(ev, cq, MLX5_CQ_DB_REQ_NOT, 2);
	EXPECT_EVENT(cq);
	EXPECT_NO_EVENT();
}

static void solicited_only(struct kunit *test)
{
	struct events *ev = setup(test);
	struct queue *cq = ev->cqs;

	arm(ev, cq, MLX5_CQ_DB_REQ_NOT_SOL, 0);
	post(ev, cq, RECEIVE);
	EXPECT_NO_EVENT();
	post(ev, cq, RECEIVE | MYNA_CQE_SOLICITED);
	EXPECT_EVENT(cq);

	arm(ev, cq, MLX5_CQ_DB_REQ_NOT_SOL, 2);
	EXPECT_NO_EVENT();
	post(ev, cq, MLX5_CQE_REQ_ERR << 4);
	EXPECT_EVENT(cq);

	/* It does not weaken an arm for any entry. */
	arm(ev, cq, MLX5_CQ_DB_REQ_NOT, 3);
	arm(ev, cq, MLX5_CQ_DB_REQ_NOT_SOL, 3);
	post(ev, cq, RECEIVE);
	EXPECT_EVENT(cq);
}

static void look_at_entry(struct fake_env *env)
{
	struct events *ev = env->data;
	struct mlx5_cqe64 *cqe = ev->cqs[0].ring;

	ev->seen = cqe->op_own == RECEIVE ? be32_to_cpu(cqe->byte_cnt) : 0;
}

static void entry_precedes_interrupt(struct kunit *test)
{
	struct events *ev = setup(test);

	ev->env->on_interrupt = look_at_entry;
	fire(ev, ev->cqs, 0);
	KUNIT_EXPECT_EQ(test, ev->seen, 77);
}

static void full_queue_holds_events_back(struct kunit *test)
{
	struct events *ev = setup(test);
	struct queue *last = &ev->cqs[CQS - 1];

	for (int i = 0; i < CQS; i++)
		fire(ev, &ev->cqs[i], 0);
	fire(ev, last, 1);
	for (int i = 0; i < EQ_ENTRIES; i++)
		EXPECT_EVENT(&ev->cqs[i]);
	EXPECT_NO_EVENT();

	ev->env->interrupts = 0;
	ring_eq(ev);
	KUNIT_EXPECT_EQ(test, ev->env->interrupts, 1);
	EXPECT_EVENT(last - 1);
	EXPECT_EVENT(last);
	EXPECT_EVENT(last);
	EXPECT_NO_EVENT();
}

static void one_interrupt_per_arm(struct kunit *test)
{
	struct events *ev = setup(test);

	fire(ev, &ev->cqs[0], 0);
	fire(ev, &ev->cqs[1], 0);
	EXPECT_EVENT(&ev->cqs[0]);
	update_eq(ev, MYNA_UAR_EQ_UPDATE);
	KUNIT_EXPECT_EQ(test, ev->env->interrupts, 1);

	/* This arm has not seen the second event. */
	ring_eq(ev);
	KUNIT_EXPECT_EQ(test, ev->env->interrupts, 2);
	EXPECT_EVENT(&ev->cqs[1]);
	ring_eq(ev);
	KUNIT_EXPECT_EQ(test, ev->env->interrupts, 2);
}

static void another_uar_arms_nothing(struct kunit *test)
{
	struct events *ev = setup(test);

	env_begin(ev->env, MLX5_CMD_OP_ALLOC_UAR, 0);
	ev->env->uarn = env_must(ev->env);
	fire(ev, ev->cqs, 0);
	EXPECT_NO_EVENT();
}

static void held_event_goes_with_its_object(struct kunit *test)
{
	struct events *ev = setup(test);

	for (int i = 0; i < CQS; i++)
		fire(ev, &ev->cqs[i], 0);
	KUNIT_ASSERT_EQ(test, env_simple(ev->env, MLX5_CMD_OP_DESTROY_CQ, ev->cqs[CQS - 2].id), 0);
	ev->consumer = EQ_ENTRIES;
	ring_eq(ev);
	EXPECT_EVENT(&ev->cqs[CQS - 1]);
	EXPECT_NO_EVENT();
}

static void held_command_events_merge(struct kunit *test)
{
	struct events *ev = setup(test);
	const struct mlx5_eqe *eqe;

	for (int slot = 0; slot < 32; slot++)
		myna_command_event(&ev->env->eng, slot);
	while ((eqe = take(ev)))
		ev->seen |= be32_to_cpu(eqe->data.cmd.vector);
	KUNIT_EXPECT_EQ(test, ev->seen, 0xf);

	ring_eq(ev);
	eqe = take(ev);
	KUNIT_ASSERT_NOT_NULL(test, eqe);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(eqe->data.cmd.vector), 0xfffffff0);
}

static void overrun_keeps_entries_and_reports_once(struct kunit *test)
{
	struct events *ev = setup(test);
	struct queue *cq = ev->cqs;
	struct mlx5_cqe64 *ring = cq->ring;

	for (int i = 0; i < CQ_ENTRIES; i++)
		KUNIT_EXPECT_TRUE(test, post(ev, cq, RECEIVE));
	cq->record[MYNA_CQ_DBR_CONSUMER] = cpu_to_be32(1);
	KUNIT_EXPECT_TRUE(test, post(ev, cq, RECEIVE));
	KUNIT_EXPECT_EQ(test, ring[0].op_own, RECEIVE | 1);
	EXPECT_NO_EVENT();

	KUNIT_EXPECT_FALSE(test, post(ev, cq, RECEIVE));
	KUNIT_EXPECT_FALSE(test, post(ev, cq, RECEIVE));
	KUNIT_EXPECT_EQ(test, ring[1].op_own, RECEIVE);
	KUNIT_EXPECT_EQ(test, take_cq(ev, MLX5_EVENT_TYPE_CQ_ERROR), cq->id);
	EXPECT_NO_EVENT();
}

static struct kunit_case cases[] = {
	KUNIT_CASE(one_event_per_arm),
	KUNIT_CASE(solicited_only),
	KUNIT_CASE(entry_precedes_interrupt),
	KUNIT_CASE(full_queue_holds_events_back),
	KUNIT_CASE(one_interrupt_per_arm),
	KUNIT_CASE(another_uar_arms_nothing),
	KUNIT_CASE(held_event_goes_with_its_object),
	KUNIT_CASE(held_command_events_merge),
	KUNIT_CASE(overrun_keeps_entries_and_reports_once),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_nic_event",
	.init = fake_env_init,
	.exit = fake_env_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
