// SPDX-License-Identifier: GPL-2.0
/* Commands: many in flight, statuses, and an adapter that refuses or stops answering. */
#include "fake_nic.h"

#define CALLERS		MAX_HELD

struct caller {
	struct work_struct work;
	struct completion done;
	struct fake_nic *nic;
	u32 id;
	u32 echo;
	int err;
};

static int send_nop(struct fake_nic *nic, u32 id, u32 *echo)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, MLX5_CMD_OP_NOP, 0, id);
	return myna_cmd_run(nic->dev, in, sizeof(in), echo);
}

static void call(struct work_struct *work)
{
	struct caller *caller = container_of(work, struct caller, work);

	caller->err = send_nop(caller->nic, caller->id, &caller->echo);
	complete_all(&caller->done);
}

static void await_held(struct fake_nic *nic, int count)
{
	wait_event_timeout(nic->changed, atomic_read(&nic->held) == count, PATIENCE);
	KUNIT_EXPECT_EQ(nic->test, atomic_read(&nic->held), count);
}

/* Have many callers wait for an answer. */
static struct caller *crowd(struct fake_nic *nic)
{
	struct caller *callers = kunit_kcalloc(nic->test, CALLERS, sizeof(*callers), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(nic->test, callers);
	nic->ignores = MLX5_CMD_OP_NOP;
	for (int i = 0; i < CALLERS; i++) {
		callers[i].nic = nic;
		callers[i].id = i;
		init_completion(&callers[i].done);
		INIT_WORK(&callers[i].work, call);
		queue_work(system_unbound_wq, &callers[i].work);
	}
	await_held(nic, CALLERS);
	return callers;
}

/* They must return long before their own timeouts would wake them. */
static void expect_all(struct fake_nic *nic, struct caller *callers, int err)
{
	long left = PATIENCE;

	for (int i = 0; i < CALLERS && left; i++)
		left = wait_for_completion_timeout(&callers[i].done, left);
	KUNIT_EXPECT_GT(nic->test, left, 0);
	for (int i = 0; i < CALLERS; i++) {
		flush_work(&callers[i].work);
		KUNIT_EXPECT_EQ(nic->test, callers[i].err, err);
		KUNIT_EXPECT_EQ(nic->test, callers[i].echo, err ? 0 : callers[i].id);
	}
}

static void many_in_flight_finish_in_any_order(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct caller *callers = crowd(nic);

	KUNIT_EXPECT_EQ(test, nic->logged, CALLERS);
	for (int i = 0; i < CALLERS; i++)
		KUNIT_EXPECT_FALSE(test, completion_done(&callers[i].done));

	/* An answer lets its own caller go, while older commands still wait. */
	fake_nic_answer(nic, CALLERS - 1);
	KUNIT_EXPECT_TRUE(test, wait_for_completion_timeout(&callers[CALLERS - 1].done, PATIENCE));
	KUNIT_EXPECT_EQ(test, atomic_read(&nic->held), CALLERS - 1);
	for (int i = 0; i < CALLERS; i++)
		fake_nic_answer(nic, i * 7 % CALLERS);
	expect_all(nic, callers, 0);
}

static void statuses_become_errnos(struct kunit *test)
{
	static const struct {
		u8 status;
		int err;
	} map[] = {
		{ 0x00, 0 }, { 0x01, -EIO }, { 0x02, -EOPNOTSUPP }, { 0x03, -EINVAL },
		{ 0x04, -EIO }, { 0x05, -EINVAL }, { 0x06, -EBUSY }, { 0x08, -ENOMEM },
		{ 0x09, -EINVAL }, { 0x0a, -EINVAL }, { 0x0f, -ENOMEM }, { 0x10, -EINVAL },
		{ 0x40, -EINVAL }, { 0x50, -EIO }, { 0x51, -EIO }, { 0xff, -EIO },
	};
	struct fake_nic *nic = test->priv;

	nic->refuses = MLX5_CMD_OP_NOP;
	for (int i = 0; i < ARRAY_SIZE(map); i++) {
		nic->status = map[i].status;
		KUNIT_EXPECT_EQ_MSG(test, send_nop(nic, 0, NULL), map[i].err,
				    "status %#x", nic->status);
	}
	KUNIT_EXPECT_EQ(test, nic->resets, 0);
}

static void timeout_resets_the_adapter(struct kunit *test)
{
	struct fake_nic *nic = test->priv;

	nic->ignores = MLX5_CMD_OP_NOP;
	nic->timeout = BRIEFLY;
	KUNIT_EXPECT_EQ(test, send_nop(nic, 0, NULL), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, nic->resets, 1);

	KUNIT_EXPECT_EQ(test, send_nop(nic, 0, NULL), -EIO);
	EXPECT_COMMANDS(nic, MLX5_CMD_OP_NOP);
	KUNIT_EXPECT_EQ(test, nic->resets, 1);
}

static void failure_releases_every_waiter(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct caller *callers = crowd(nic);

	myna_dev_fail(nic->dev);
	expect_all(nic, callers, -EIO);
	KUNIT_EXPECT_EQ(test, nic->logged, CALLERS);
	KUNIT_EXPECT_EQ(test, nic->resets, 1);
}

static void refused_destroy_resets_the_adapter(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, NULL, NULL);

	nic->refuses = MLX5_CMD_OP_DESTROY_QP;
	destroy_qp(nic, qp);
	KUNIT_EXPECT_EQ(test, nic->resets, 1);
}

/* Destroy a QP against the adapter's will, and check that its memory stays. Then clear up. */
static void expect_memory_kept(struct fake_nic *nic, struct myna_ib_qp *qp)
{
	struct myna_ib_record record = qp->record;
	int allocations = nic->allocations;
	struct myna_ib_buf buf = qp->buf;

	destroy_qp(nic, qp);
	KUNIT_ASSERT_EQ(nic->test, nic->allocations, allocations);
	KUNIT_EXPECT_EQ(nic->test, nic->resets, 0);
	myna_record_release(nic->dev, &record);
	myna_buf_release(nic->dev, &buf);
	nic->objects--;
}

static void refused_destroy_spares_a_shared_adapter(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_RC, NULL, NULL);

	nic->shared = true;
	nic->refuses = MLX5_CMD_OP_2ERR_QP;
	KUNIT_EXPECT_EQ(test, move_qp(qp, IB_QPS_ERR), -EIO);
	nic->refuses = MLX5_CMD_OP_DESTROY_QP;
	expect_memory_kept(nic, qp);
	KUNIT_EXPECT_FALSE(test, nic->dev->failed);
	KUNIT_EXPECT_EQ(test, send_nop(nic, 0, NULL), 0);
}

static void failed_shared_adapter_gets_only_teardown(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *stuck = make_qp(nic, IB_QPT_RC, NULL, NULL);
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_RC, NULL, NULL);
	int allocations = nic->allocations;

	nic->shared = true;
	nic->client->failed(nic->client);
	flush_work(&nic->dev->failure);
	KUNIT_EXPECT_TRUE(test, nic->dev->failed);
	KUNIT_EXPECT_FALSE(test, myna_is_halted(nic->dev));
	KUNIT_EXPECT_EQ(test, send_nop(nic, 0, NULL), -EIO);

	destroy_qp(nic, qp);
	EXPECT_COMMANDS(nic, MLX5_CMD_OP_2RST_QP, MLX5_CMD_OP_DESTROY_QP);
	KUNIT_EXPECT_LT(test, nic->allocations, allocations);

	nic->ignores = MLX5_CMD_OP_DESTROY_QP;
	nic->timeout = BRIEFLY;
	expect_memory_kept(nic, stuck);
}

static void gsi_qp_may_have_any_number(struct kunit *test)
{
	struct myna_ib_qp *qp = make_qp(test->priv, IB_QPT_GSI, NULL, NULL);
	struct fake_nic *nic = test->priv;

	KUNIT_EXPECT_EQ(test, qp->ibqp.qp_num, 1);
	KUNIT_EXPECT_EQ(test, move_qp(qp, IB_QPS_RESET), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(qp_2rst_in, nic->last, qpn), FIRST_QPN);
}

static void capabilities_come_from_the_adapter(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	const struct ib_device_attr *attr = &nic->dev->attr;

	KUNIT_EXPECT_EQ(test, attr->atomic_cap, IB_ATOMIC_HCA);
	KUNIT_EXPECT_EQ(test, attr->masked_atomic_cap, IB_ATOMIC_NONE);
	KUNIT_EXPECT_EQ(test, attr->max_qp_init_rd_atom, 4);
	KUNIT_EXPECT_EQ(test, attr->max_qp_rd_atom, 8);
	KUNIT_EXPECT_EQ(test, attr->max_cqe, 1023);
	KUNIT_EXPECT_FALSE(test, attr->device_cap_flags & IB_DEVICE_XRC);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(many_in_flight_finish_in_any_order),
	KUNIT_CASE(statuses_become_errnos),
	KUNIT_CASE(timeout_resets_the_adapter),
	KUNIT_CASE(failure_releases_every_waiter),
	KUNIT_CASE(refused_destroy_resets_the_adapter),
	KUNIT_CASE(refused_destroy_spares_a_shared_adapter),
	KUNIT_CASE(failed_shared_adapter_gets_only_teardown),
	KUNIT_CASE(gsi_qp_may_have_any_number),
	KUNIT_CASE(capabilities_come_from_the_adapter),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_cmd",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
