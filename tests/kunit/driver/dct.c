// SPDX-License-Identifier: GPL-2.0
/* Each way into and out of a DCT, with an adapter that fails or stays silent. */
#include <linux/delay.h>

#include "fake_nic.h"

#define KEY		0xd1d2d3d4d5d6d7d8
#define CREATE		MYNA_CMD_OP_CREATE_DCT
#define DRAIN		MLX5_CMD_OP_DRAIN_DCT
#define DESTROY		MLX5_CMD_OP_DESTROY_DCT
#define SENT_CONTEXT	MLX5_ADDR_OF(myna_create_dct_in, nic->last, base.dct_context_entry)
#define SENT(field)	MLX5_GET(dctc, SENT_CONTEXT, field)

struct target {
	struct fake_nic *nic;
	struct myna_ib_qp *qp;
	struct ib_udata *udata;
	struct ib_qp_attr attr;
	struct ib_qp_init_attr init;
	struct work_struct work;
	u32 dctn;
	bool entered;
	bool left;
};

static void note_event(struct ib_event *event, void *context)
{
	WRITE_ONCE(((struct target *)context)->entered, true);
}

static struct target *in_init(struct kunit *test)
{
	int mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT;
	struct target *t = kunit_kzalloc(test, sizeof(*t), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, t);
	t->nic = test->priv;
	t->udata = make_udata(t->nic, "", 0, sizeof(struct mlx5_ib_modify_qp_resp));
	t->qp = make_dct(t->nic, KEY);
	t->qp->ibqp.event_handler = note_event;
	t->qp->ibqp.qp_context = t;
	t->dctn = t->qp->ibqp.qp_num;
	t->attr.qp_state = IB_QPS_INIT;
	t->attr.port_num = 1;
	t->attr.qp_access_flags = IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC;
	KUNIT_ASSERT_EQ(test, myna_modify_qp(&t->qp->ibqp, &t->attr, mask, t->udata), 0);
	return t;
}

static int to_rtr(struct target *t)
{
	t->attr.qp_state = IB_QPS_RTR;
	t->attr.path_mtu = IB_MTU_512;
	t->attr.min_rnr_timer = 12;
	rdma_ah_set_grh(&t->attr.ah_attr, NULL, 0x54321, 3, 63, 0xb8);
	return myna_modify_qp(&t->qp->ibqp, &t->attr,
			      IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_MIN_RNR_TIMER,
			      t->udata);
}

static struct target *in_rtr(struct kunit *test)
{
	struct target *t = in_init(test);

	KUNIT_ASSERT_EQ(test, to_rtr(t), 0);
	EXPECT_COMMANDS(t->nic, CREATE);
	return t;
}

/* The state that a query reports, or its error */
static int query(struct target *t)
{
	memset(&t->attr, 0xee, sizeof(t->attr));
	return myna_query_qp(&t->qp->ibqp, &t->attr, 0, &t->init) ?: (int)t->attr.qp_state;
}

static bool gets_events(struct target *t)
{
	t->entered = false;
	fake_nic_event(t->nic, MLX5_EVENT_TYPE_WQ_ACCESS_ERROR, t->dctn);
	fake_nic_settle(t->nic);
	return t->entered;
}

static void created_at_rtr(struct kunit *test)
{
	struct target *t = in_rtr(test);
	struct mlx5_ib_modify_qp_resp resp;
	struct fake_nic *nic = t->nic;

	KUNIT_EXPECT_EQ(test, MLX5_GET(myna_obj_in, nic->last, id), t->dctn);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(dctc, SENT_CONTEXT, dc_access_key), KEY);
	KUNIT_EXPECT_EQ(test, SENT(pd), to_myna_pd(t->qp->ibqp.pd)->pdn);
	KUNIT_EXPECT_EQ(test, SENT(cqn), to_myna_cq(t->qp->ibqp.recv_cq)->bus.cqn);
	KUNIT_EXPECT_EQ(test, SENT(srqn_xrqn), to_myna_srq(t->qp->ibqp.srq)->srqn);
	KUNIT_EXPECT_EQ(test, SENT(rre) | SENT(rwe) << 1 | SENT(rae) << 2, 6);
	KUNIT_EXPECT_EQ(test, SENT(mtu), MLX5_DCTC_MTU_512_BYTES);
	KUNIT_EXPECT_EQ(test, SENT(my_addr_index), 3);

	KUNIT_ASSERT_EQ(test, copy_from_user(&resp, t->udata->outbuf, sizeof(resp)), 0);
	KUNIT_EXPECT_EQ(test, resp.dctn, t->dctn);
	KUNIT_EXPECT_TRUE(test, gets_events(t));
	KUNIT_EXPECT_EQ(test, to_rtr(t), -EINVAL);
}

static void standard_create_chooses_the_number(struct kunit *test)
{
	struct target *t = in_init(test);
	struct mlx5_ib_modify_qp_resp resp;

	t->nic->dev->caps.vendor = false;
	t->dctn = 0x40 + t->nic->objects;
	KUNIT_ASSERT_EQ(test, to_rtr(t), 0);
	EXPECT_COMMANDS(t->nic, MLX5_CMD_OP_CREATE_DCT);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(create_dct_in, t->nic->last,
					 dct_context_entry.dc_access_key), KEY);
	KUNIT_ASSERT_EQ(test, copy_from_user(&resp, t->udata->outbuf, sizeof(resp)), 0);
	KUNIT_EXPECT_EQ(test, resp.dctn, t->dctn);
	KUNIT_EXPECT_EQ(test, t->qp->ibqp.qp_num, t->dctn);
	KUNIT_EXPECT_TRUE(test, gets_events(t));

	destroy_qp(t->nic, t->qp);
	EXPECT_COMMANDS(t->nic, DRAIN, DESTROY);
	KUNIT_EXPECT_EQ(test, MLX5_GET(destroy_dct_in, t->nic->last, dctn), t->dctn);
}

static void before_rtr_the_adapter_hears_nothing(struct kunit *test)
{
	struct target *t = in_init(test);

	KUNIT_EXPECT_EQ(test, query(t), IB_QPS_INIT);
	KUNIT_EXPECT_EQ(test, t->attr.qp_access_flags,
			IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC);
	/* With nowhere to put its number, it would be of no use. */
	t->udata->outlen = 0;
	KUNIT_EXPECT_EQ(test, to_rtr(t), -EINVAL);
	destroy_qp(t->nic, t->qp);
	KUNIT_EXPECT_EQ(test, t->nic->logged, 0);
}

static void refused_create_can_be_repeated(struct kunit *test)
{
	struct target *t = in_init(test);

	t->nic->refuses = CREATE;
	t->nic->status = MLX5_CMD_STAT_NO_RES_ERR;
	KUNIT_EXPECT_EQ(test, to_rtr(t), -ENOMEM);
	KUNIT_EXPECT_EQ(test, query(t), IB_QPS_INIT);
	KUNIT_EXPECT_FALSE(test, gets_events(t));
	EXPECT_COMMANDS(t->nic, CREATE);

	t->nic->refuses = 0;
	memset(&t->attr, 0, sizeof(t->attr));
	KUNIT_EXPECT_EQ(test, to_rtr(t), 0);
}

static void silent_create_times_out(struct kunit *test)
{
	struct target *t = in_init(test);

	t->nic->ignores = CREATE;
	t->nic->timeout = BRIEFLY;
	KUNIT_EXPECT_EQ(test, to_rtr(t), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, t->nic->resets, 1);
	destroy_qp(t->nic, t->qp);
	EXPECT_COMMANDS(t->nic, CREATE);
}

/* Go to RTR while the DCT's place in the table is taken. */
static void fail_table_entry(struct kunit *test, struct target *t)
{
	struct xarray *table = &t->nic->dev->tables[MYNA_IB_DCTS];

	t->nic->never_drains = true;
	t->nic->dev->drain_timeout = BRIEFLY;
	KUNIT_ASSERT_EQ(test, xa_insert(table, t->dctn, xa_mk_value(1), GFP_KERNEL), 0);
	KUNIT_EXPECT_EQ(test, to_rtr(t), -EBUSY);
	KUNIT_EXPECT_PTR_EQ(test, xa_erase(table, t->dctn), xa_mk_value(1));
	EXPECT_COMMANDS(t->nic, CREATE, DRAIN, DESTROY);
}

static void failed_table_entry_undoes_the_create(struct kunit *test)
{
	u32 undo[MLX5_ST_SZ_DW(create_qp_in)] = {};
	struct target *t = in_init(test);
	int objects = t->nic->objects;

	fail_table_entry(test, t);
	KUNIT_EXPECT_EQ(test, t->nic->objects, objects);
	KUNIT_EXPECT_EQ(test, t->nic->resets, 0);

	/* The undo has buffers of its own, with nothing left in them from the create. */
	MLX5_SET(destroy_dct_in, undo, opcode, DESTROY);
	MLX5_SET(destroy_dct_in, undo, dctn, t->dctn);
	KUNIT_EXPECT_MEMEQ(test, t->nic->last, undo, sizeof(undo));

	KUNIT_EXPECT_EQ(test, query(t), IB_QPS_INIT);
	destroy_qp(t->nic, t->qp);
	KUNIT_EXPECT_EQ(test, t->nic->logged, 0);
}

static void refused_undo_resets_the_adapter(struct kunit *test)
{
	struct target *t = in_init(test);

	t->nic->refuses = DESTROY;
	fail_table_entry(test, t);
	KUNIT_EXPECT_EQ(test, t->nic->resets, 1);
}

static void query_asks_the_adapter(struct kunit *test)
{
	struct target *t = in_rtr(test);
	struct fake_nic *nic = t->nic;

	memcpy(nic->context, SENT_CONTEXT, MLX5_ST_SZ_BYTES(dctc));
	MLX5_SET(dctc, nic->context, state, MLX5_DCTC_STATE_ACTIVE);
	KUNIT_EXPECT_EQ(test, query(t), IB_QPS_RTR);
	EXPECT_COMMANDS(nic, MYNA_CMD_OP_QUERY_QP);
	KUNIT_EXPECT_EQ(test, t->attr.path_mtu, IB_MTU_512);
	KUNIT_EXPECT_EQ(test, t->attr.min_rnr_timer, 12);
	KUNIT_EXPECT_EQ(test, t->attr.ah_attr.grh.flow_label, 0x54321);
	KUNIT_EXPECT_EQ(test, t->attr.qkey, 0);

	MLX5_SET(dctc, nic->context, state, MLX5_DCTC_STATE_DRAINED);
	KUNIT_EXPECT_EQ(test, query(t), IB_QPS_ERR);
	nic->refuses = MYNA_CMD_OP_QUERY_QP;
	KUNIT_EXPECT_EQ(test, query(t), -EIO);

	nic->ignores = MYNA_CMD_OP_QUERY_QP;
	nic->timeout = BRIEFLY;
	KUNIT_EXPECT_EQ(test, query(t), IB_QPS_ERR);
}

static void destroy_elsewhere(struct work_struct *work)
{
	struct target *t = container_of(work, struct target, work);

	destroy_qp(t->nic, t->qp);
}

static bool await_commands(struct fake_nic *nic, unsigned int count, long timeout)
{
	return wait_event_timeout(nic->changed, READ_ONCE(nic->logged) >= count, timeout);
}

static void destroy_waits_for_its_own_drain(struct kunit *test)
{
	struct target *t = in_rtr(test);
	struct fake_nic *nic = t->nic;

	nic->never_drains = true;
	INIT_WORK(&t->work, destroy_elsewhere);
	queue_work(system_unbound_wq, &t->work);
	KUNIT_EXPECT_TRUE(test, await_commands(nic, 1, PATIENCE));
	fake_nic_event(nic, MLX5_EVENT_TYPE_DCT_DRAINED, t->dctn + 1);
	KUNIT_EXPECT_FALSE(test, await_commands(nic, 2, 4 * BRIEFLY));

	fake_nic_event(nic, MLX5_EVENT_TYPE_DCT_DRAINED, t->dctn);
	KUNIT_EXPECT_TRUE(test, await_commands(nic, 2, PATIENCE));
	flush_work(&t->work);
	EXPECT_COMMANDS(nic, DRAIN, DESTROY);
	KUNIT_EXPECT_EQ(test, nic->resets, 0);
}

static void drain_timeout_still_destroys(struct kunit *test)
{
	struct target *t = in_rtr(test);

	t->nic->never_drains = true;
	t->nic->dev->drain_timeout = BRIEFLY;
	destroy_qp(t->nic, t->qp);
	EXPECT_COMMANDS(t->nic, DRAIN, DESTROY);
	KUNIT_EXPECT_EQ(test, t->nic->resets, 0);

	/* The event comes after all, when the DCT has been freed. */
	fake_nic_event(t->nic, MLX5_EVENT_TYPE_DCT_DRAINED, t->dctn);
	KUNIT_EXPECT_FALSE(test, gets_events(t));
}

static void refused_drain_still_destroys(struct kunit *test)
{
	unsigned long deadline = jiffies + PATIENCE;
	struct target *t = in_rtr(test);

	t->nic->refuses = DRAIN;
	destroy_qp(t->nic, t->qp);
	KUNIT_EXPECT_TRUE(test, time_is_after_jiffies(deadline));
	EXPECT_COMMANDS(t->nic, DRAIN, DESTROY);
	KUNIT_EXPECT_EQ(test, t->nic->resets, 0);
}

static void silent_drain_resets_the_adapter(struct kunit *test)
{
	struct target *t = in_rtr(test);

	t->nic->ignores = DRAIN;
	t->nic->timeout = BRIEFLY;
	destroy_qp(t->nic, t->qp);
	EXPECT_COMMANDS(t->nic, DRAIN);
	KUNIT_EXPECT_EQ(test, t->nic->resets, 1);
}

static void silent_destroy_resets_the_adapter(struct kunit *test)
{
	struct target *t = in_rtr(test);

	t->nic->ignores = DESTROY;
	t->nic->timeout = BRIEFLY;
	destroy_qp(t->nic, t->qp);
	EXPECT_COMMANDS(t->nic, DRAIN, DESTROY);
	KUNIT_EXPECT_EQ(test, t->nic->resets, 1);
}

/* Stay in the handler until the DCT has left the table, and for a while after that. */
static void linger(struct ib_event *event, void *context)
{
	unsigned long deadline = jiffies + PATIENCE / 2;
	struct target *t = context;

	WRITE_ONCE(t->entered, true);
	wake_up_all(&t->nic->changed);
	while (xa_load(&t->nic->dev->tables[MYNA_IB_DCTS], t->dctn) &&
	       time_is_after_jiffies(deadline))
		msleep(20);
	msleep(200);
	WRITE_ONCE(t->left, event->element.qp->qp_num == t->dctn);
}

static void destroy_outlasts_a_running_handler(struct kunit *test)
{
	struct target *t = in_rtr(test);

	t->qp->ibqp.event_handler = linger;
	fake_nic_event(t->nic, MLX5_EVENT_TYPE_WQ_ACCESS_ERROR, t->dctn);
	wait_event_timeout(t->nic->changed, READ_ONCE(t->entered), PATIENCE);
	KUNIT_EXPECT_TRUE(test, READ_ONCE(t->entered) && !READ_ONCE(t->left));
	destroy_qp(t->nic, t->qp);
	KUNIT_EXPECT_TRUE(test, READ_ONCE(t->left));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(created_at_rtr),
	KUNIT_CASE(standard_create_chooses_the_number),
	KUNIT_CASE(before_rtr_the_adapter_hears_nothing),
	KUNIT_CASE(refused_create_can_be_repeated),
	KUNIT_CASE(silent_create_times_out),
	KUNIT_CASE(failed_table_entry_undoes_the_create),
	KUNIT_CASE(refused_undo_resets_the_adapter),
	KUNIT_CASE(query_asks_the_adapter),
	KUNIT_CASE(destroy_waits_for_its_own_drain),
	KUNIT_CASE(drain_timeout_still_destroys),
	KUNIT_CASE(refused_drain_still_destroys),
	KUNIT_CASE(silent_drain_resets_the_adapter),
	KUNIT_CASE(silent_destroy_resets_the_adapter),
	KUNIT_CASE(destroy_outlasts_a_running_handler),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_dct",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
