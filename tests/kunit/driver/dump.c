// SPDX-License-Identifier: GPL-2.0
/* What "rdma resource show" gets from the driver. */
#include <net/netlink.h>

#include "fake_nic.h"

#define ROOM	1024

KUNIT_DEFINE_ACTION_WRAPPER(free_message, consume_skb, struct sk_buff *);

static struct sk_buff *make_message(struct kunit *test, unsigned int room)
{
	struct sk_buff *msg = alloc_skb(ROOM, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, msg);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_message, msg), 0);
	skb_reserve(msg, skb_tailroom(msg) - room);
	return msg;
}

static void *payload(struct kunit *test, const struct sk_buff *msg, int type, int size)
{
	struct nlattr *attr = nla_find((struct nlattr *)msg->data, msg->len, type);

	KUNIT_ASSERT_NOT_NULL(test, attr);
	KUNIT_ASSERT_EQ(test, nla_len(attr), size);
	return nla_data(attr);
}

#define RAW(object, kind, layout) ({							\
	struct sk_buff *msg__ = make_message(test, ROOM);				\
											\
	KUNIT_EXPECT_EQ(test, myna_restrack_ops.fill_res_##kind##_entry_raw(msg__, object), 0); \
	payload(test, msg__, RDMA_NLDEV_ATTR_RES_RAW, MLX5_ST_SZ_BYTES(layout));	\
})

/* The named fields of a QP, as name=value and a space each */
static char *named(struct kunit *test, struct myna_ib_qp *qp)
{
	char *text = kunit_kzalloc(test, ROOM, GFP_KERNEL);
	struct sk_buff *msg = make_message(test, ROOM);
	struct nlattr *nest = (void *)msg->data, *attr;
	int left, at = 0, n = 0;

	KUNIT_ASSERT_NOT_NULL(test, text);
	KUNIT_ASSERT_EQ(test, myna_restrack_ops.fill_res_qp_entry(msg, &qp->ibqp), 0);
	KUNIT_ASSERT_EQ(test, nla_type(nest), RDMA_NLDEV_ATTR_DRIVER);
	nla_for_each_nested(attr, nest, left) {
		char end = n++ % 2 ? ' ' : '=';

		if (nla_type(attr) == RDMA_NLDEV_ATTR_DRIVER_U32)
			at += scnprintf(text + at, ROOM - at, "%u%c", nla_get_u32(attr), end);
		else
			at += scnprintf(text + at, ROOM - at, "%s%c", (char *)nla_data(attr), end);
	}
	return text;
}

static void fill_context(struct fake_nic *nic, u8 first)
{
	for (int i = 0; i < sizeof(nic->context); i++)
		((u8 *)nic->context)[i] = first + i;
}

#define SHOWS(layout, field) \
	KUNIT_EXPECT_EQ(test, MLX5_GET(layout, raw, field), MLX5_GET(layout, nic->context, field))

static void raw_is_the_context_as_it_is_now(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_cq *cq = make_cq(nic, 15);
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, cq, NULL);
	void *raw;

	for (int vendor = 0; vendor < 2; vendor++) {
		nic->dev->caps.vendor = vendor;
		fill_context(nic, 0x40 + vendor);
		raw = RAW(&qp->ibqp, qp, myna_qpc);
		KUNIT_EXPECT_EQ(test, MLX5_GET(myna_obj_in, nic->last, id), qp->ibqp.qp_num);
		SHOWS(qpc, state);
		SHOWS(qpc, next_send_psn);
		SHOWS(qpc, next_rcv_psn);
		SHOWS(qpc, hw_sq_wqebb_counter);
		SHOWS(qpc, sw_rq_counter);
		SHOWS(qpc, primary_address_path.rmac_31_0);
		KUNIT_EXPECT_EQ(test, MLX5_GET(myna_qpc, raw, version), 1);
		KUNIT_EXPECT_EQ(test, !!MLX5_GET(myna_qpc, raw, round_trip_us), vendor);

		raw = RAW(&cq->ibcq, cq, myna_cqc);
		SHOWS(cqc, producer_counter);
		SHOWS(cqc, consumer_counter);
		SHOWS(cqc, log_cq_size);
		EXPECT_COMMANDS(nic, vendor ? MYNA_CMD_OP_QUERY_QP : MLX5_CMD_OP_QUERY_QP,
				MLX5_CMD_OP_QUERY_CQ);
	}
}

static void addresses_and_placeholders_never_show(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_cq *cq = make_cq(nic, 15);
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, cq, NULL);
	void *raw;

	memset(nic->context, 0xff, sizeof(nic->context));
	raw = RAW(&qp->ibqp, qp, myna_qpc);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(qpc, raw, dbr_addr), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(qpc, raw, dc_access_key), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(qpc, raw, srqn_rmpn_xrqn), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(qpc, raw, xrcd), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(qpc, raw, uar_page), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(qpc, raw, user_index), 0);
	raw = RAW(&cq->ibcq, cq, myna_cqc);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(cqc, raw, dbr_addr), 0);
}

static void srq_has_a_raw_dump(struct kunit *test)
{
#ifdef HAVE_SRQ_RESTRACK
	struct fake_nic *nic = test->priv;
	struct myna_ib_srq *srq = make_srq(nic, 3);
	void *raw;

	MLX5_SET(rmpc, nic->context, wq.lwm, 2);
	MLX5_SET(rmpc, nic->context, wq.sw_counter, 9);
	MLX5_SET(rmpc, nic->context, wq.hw_counter, 6);
	MLX5_SET64(rmpc, nic->context, wq.dbr_addr, U64_MAX);
	nic->dev->caps.vendor = false;
	raw = RAW(&srq->ibsrq, srq, myna_srqc);
	KUNIT_EXPECT_EQ(test, MLX5_GET(myna_obj_in, nic->last, id), srq->srqn);
	KUNIT_EXPECT_EQ(test, MLX5_GET(srqc, raw, log_srq_size), 2);
	KUNIT_EXPECT_EQ(test, MLX5_GET(srqc, raw, lwm), 2);
	KUNIT_EXPECT_EQ(test, MLX5_GET(srqc, raw, wqe_cnt), 3);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(srqc, raw, dbr_addr), 0);

	/* The producer, the consumer and the next WQE */
	memcpy(nic->context, (const u8[]){ 0, 8, 0, 7, 0, 0, 0, 3 }, 8);
	nic->dev->caps.vendor = true;
	raw = RAW(&srq->ibsrq, srq, myna_srqc);
	KUNIT_EXPECT_EQ(test, MLX5_GET(srqc, raw, wqe_cnt), 1);
	KUNIT_EXPECT_EQ(test, MLX5_GET(myna_srqc, raw, next_wqe_index), 3);
#else
	kunit_skip(test, "this kernel cannot dump an SRQ");
#endif
}

static void kernel_region_hides_its_address(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct ib_mr *mr = make_fast_mr(nic);
	void *raw;

	MLX5_SET64(mkc, nic->context, start_addr, 0x12345000);
	MLX5_SET64(mkc, nic->context, len, 100);
	raw = RAW(mr, mr, myna_mkc);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(mkc, raw, start_addr), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(mkc, raw, len), 100);

	to_myna_mr(mr)->kind = MYNA_IB_MR_USER;
	raw = RAW(mr, mr, myna_mkc);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(mkc, raw, start_addr), 0x12345000);
}

static void dct_is_dumped_without_its_key(struct kunit *test)
{
	struct myna_ib_qp *qp = make_dct(test->priv, 0xd1d1d1d1d1d1d1d1);
	void *raw = RAW(&qp->ibqp, qp, myna_qpc);

	KUNIT_EXPECT_EQ(test, MLX5_GET(myna_qpc, raw, st), MLX5_QP_ST_DCT);
	KUNIT_EXPECT_EQ(test, MLX5_GET(myna_qpc, raw, qpn), qp->ibqp.qp_num);
	KUNIT_EXPECT_NULL(test, memchr(raw, 0xd1, MLX5_ST_SZ_BYTES(myna_qpc)));
	KUNIT_EXPECT_STREQ(test, named(test, qp), "dc_type=DCT dc_sessions=0 key_violations=0 ");
}

#define SET_TAIL(field, value) \
	MLX5_SET(myna_query_qp_out, nic->context - MLX5_ST_SZ_DW(myna_obj_out), field, value)

static void named_fields(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, NULL, NULL);

	SET_TAIL(last_cause, MYNA_CAUSE_NO_ACK);
	MLX5_SET(qpc, nic->context, sw_sq_wqebb_counter, 1);
	SET_TAIL(sq_completed, 2);
	MLX5_SET(qpc, nic->context, sw_rq_counter, 3);
	MLX5_SET(qpc, nic->context, hw_rq_counter, 4);
	MLX5_SET(qpc, nic->context, primary_address_path.udp_sport, 50000);
	KUNIT_EXPECT_STREQ(test, named(test, qp),
			   "last_error=NO_ACK sq_producer=1 sq_consumer=2 rq_producer=3 rq_consumer=4 udp_sport=50000 ");
}

static void full_message_is_left_as_it_was(struct kunit *test)
{
	struct myna_ib_qp *qp = make_qp(test->priv, IB_QPT_RC, NULL, NULL);
	struct sk_buff *msg = make_message(test, 48);

	KUNIT_EXPECT_EQ(test, myna_restrack_ops.fill_res_qp_entry(msg, &qp->ibqp), -EMSGSIZE);
	KUNIT_EXPECT_EQ(test, myna_restrack_ops.fill_res_qp_entry_raw(msg, &qp->ibqp), -EMSGSIZE);
	KUNIT_EXPECT_EQ(test, msg->len, 0);
}

static void failed_query_does_not_end_a_listing(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, NULL, NULL);
	struct sk_buff *msg = make_message(test, ROOM);
	void *raw;

	nic->refuses = MYNA_CMD_OP_QUERY_QP;
	KUNIT_EXPECT_EQ(test, myna_restrack_ops.fill_res_qp_entry(msg, &qp->ibqp), 0);
	KUNIT_EXPECT_EQ(test, myna_restrack_ops.fill_res_qp_entry_raw(msg, &qp->ibqp), 0);
	KUNIT_EXPECT_EQ(test, msg->len, 0);

	myna_dev_fail(nic->dev);
	raw = RAW(&qp->ibqp, qp, myna_qpc);
	KUNIT_EXPECT_EQ(test, MLX5_GET(qpc, raw, state), MLX5_QP_STATE_ERR);
	KUNIT_EXPECT_EQ(test, MLX5_GET(myna_qpc, raw, last_cause), MYNA_CAUSE_DEVICE_FATAL);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(raw_is_the_context_as_it_is_now),
	KUNIT_CASE(addresses_and_placeholders_never_show),
	KUNIT_CASE(srq_has_a_raw_dump),
	KUNIT_CASE(kernel_region_hides_its_address),
	KUNIT_CASE(dct_is_dumped_without_its_key),
	KUNIT_CASE(named_fields),
	KUNIT_CASE(full_message_is_left_as_it_was),
	KUNIT_CASE(failed_query_does_not_end_a_listing),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_dump",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
