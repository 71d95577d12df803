// SPDX-License-Identifier: GPL-2.0
/* The command ring: many in flight, statuses, and an adapter that stops answering. */
#include "fake_nic.h"

#define EXTRA		8
#define CALLERS		(MYNA_CMD_SLOTS + EXTRA)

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

static void await_held(struct fake_nic *nic, unsigned int count)
{
	wait_event_timeout(nic->changed, hweight_long(READ_ONCE(nic->held)) == count, PATIENCE);
	KUNIT_EXPECT_EQ(nic->test, hweight_long(READ_ONCE(nic->held)), count);
}

/* Fill the ring with commands that get no answer, and have more callers wait for a slot. */
static struct caller *crowd(struct fake_nic *nic)
{
	struct caller *callers = kunit_kcalloc(nic->test, CALLERS, sizeof(*callers), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(nic->test, callers);
	nic->ignores = MLX5_CMD_OP_NOP;
	for (int i = 0; i < CALLERS; i++) {
		callers[i].nic = nic;
		callers[i].id = 1000 + i;
		init_completion(&callers[i].done);
		INIT_WORK(&callers[i].work, call);
		queue_work(system_unbound_wq, &callers[i].work);
	}
	await_held(nic, MYNA_CMD_SLOTS);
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

	KUNIT_EXPECT_EQ(test, nic->logged, MYNA_CMD_SLOTS);
	for (int i = 0; i < CALLERS; i++)
		KUNIT_EXPECT_FALSE(test, completion_done(&callers[i].done));

	/* Each answer lets one more in, while the older commands still wait. */
	for (int i = 1; i <= EXTRA; i++) {
		fake_nic_answer(nic, MYNA_CMD_SLOTS - i);
		await_held(nic, MYNA_CMD_SLOTS);
	}
	KUNIT_EXPECT_EQ(test, nic->logged, CALLERS);
	for (int i = 0; i < MYNA_CMD_SLOTS; i++)
		fake_nic_answer(nic, i * 7 % MYNA_CMD_SLOTS);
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

static void events_wrap_their_ring(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	u32 size = nic->dev->async_eq.buf.npages * PAGE_SIZE / sizeof(struct mlx5_eqe);

	for (u32 i = 0; i < 2 * size + 1; i++) {
		KUNIT_ASSERT_EQ(test, send_nop(nic, 0, NULL), 0);
		fake_nic_settle(nic);
	}
}

static void timeout_resets_the_adapter(struct kunit *test)
{
	struct fake_nic *nic = test->priv;

	nic->ignores = MLX5_CMD_OP_NOP;
	nic->dev->cmdq.timeout = BRIEFLY;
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
	KUNIT_EXPECT_EQ(test, nic->logged, MYNA_CMD_SLOTS);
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
	KUNIT_CASE(events_wrap_their_ring),
	KUNIT_CASE(timeout_resets_the_adapter),
	KUNIT_CASE(failure_releases_every_waiter),
	KUNIT_CASE(refused_destroy_resets_the_adapter),
	KUNIT_CASE(capabilities_come_from_the_adapter),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_cmdq",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
