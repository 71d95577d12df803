// SPDX-License-Identifier: GPL-2.0
/* QP attributes on their way to the adapter and back. */
#include "fake_nic.h"

#define SENT(field)	MLX5_GET(rts2rts_qp_in, nic->last, qpc.field)
#define SENT_MASK	MLX5_GET(rts2rts_qp_in, nic->last, opt_param_mask)
#define SENT_PORT	SENT(primary_address_path.udp_sport)
#define RIGHTS		(MLX5_QP_OPTPAR_RRE | MLX5_QP_OPTPAR_RWE | MLX5_QP_OPTPAR_RAE)

#define TO_RTR		(IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN | \
			 IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER)

static struct ib_qp_attr *make_attr(struct kunit *test, enum ib_qp_state state)
{
	struct ib_qp_attr *attr = kunit_kzalloc(test, sizeof(*attr), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, attr);
	attr->qp_state = state;
	attr->path_mtu = IB_MTU_1024;
	attr->ah_attr.ah_flags = IB_AH_GRH;
	attr->ah_attr.grh.sgid_attr = &roce_v2_gid;
	return attr;
}

static void source_port_from_this_modify(struct kunit *test)
{
	struct ib_qp_attr *attr = make_attr(test, IB_QPS_RTR);
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, NULL, NULL);

	/* 0x100 * 0x123456 = 0x12345600 folds to label 0x45723, and that to 0x1723 ^ 0x11. */
	KUNIT_ASSERT_EQ(test, qp->ibqp.qp_num, FIRST_QPN);
	KUNIT_ASSERT_EQ(test, move_qp(qp, IB_QPS_INIT), 0);
	attr->dest_qp_num = 0x123456;
	KUNIT_ASSERT_EQ(test, myna_modify_qp(&qp->ibqp, attr, TO_RTR, NULL), 0);
	KUNIT_EXPECT_EQ(test, SENT_PORT, 0xd732);
	KUNIT_EXPECT_EQ(test, SENT(primary_address_path.flow_label), 0);

	/* Label 0xabcde folds to 0x3cde ^ 0x2a. */
	KUNIT_ASSERT_EQ(test, move_qp(qp, IB_QPS_RESET) ?: move_qp(qp, IB_QPS_INIT), 0);
	attr->ah_attr.grh.flow_label = 0xabcde;
	KUNIT_ASSERT_EQ(test, myna_modify_qp(&qp->ibqp, attr, TO_RTR, NULL), 0);
	KUNIT_EXPECT_EQ(test, SENT_PORT, 0xfcf4);
}

static void source_port_from_the_stored_peer(struct kunit *test)
{
	struct ib_qp_attr *attr = make_attr(test, IB_QPS_SQD);
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_RC, NULL, NULL);

	MLX5_SET(qpc, nic->context, state, MLX5_QP_STATE_SQD);
	qp->set.remote_qpn = 0x123456;
	attr->dest_qp_num = 0x777;
	KUNIT_ASSERT_EQ(test, myna_modify_qp(&qp->ibqp, attr, IB_QP_AV, NULL), 0);
	KUNIT_EXPECT_EQ(test, SENT_MASK, MLX5_QP_OPTPAR_PRIMARY_ADDR_PATH);
	KUNIT_EXPECT_EQ(test, SENT_PORT, 0xd732);

	/* The timeout lies in the path too, but does not bring the rest along. */
	KUNIT_ASSERT_EQ(test, myna_modify_qp(&qp->ibqp, attr, IB_QP_TIMEOUT, NULL), 0);
	KUNIT_EXPECT_EQ(test, SENT_MASK, MLX5_QP_OPTPAR_ACK_TIMEOUT);
}

static void query(struct kunit *test, struct myna_ib_qp *qp, struct ib_qp_attr *attr)
{
	struct ib_qp_init_attr init;

	KUNIT_ASSERT_EQ(test, myna_query_qp(&qp->ibqp, attr, 0, &init), 0);
}

static void rights_are_granted_and_taken_away(struct kunit *test)
{
	struct ib_qp_attr *attr = make_attr(test, IB_QPS_RTS);
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_RC, NULL, NULL);

	for (int bits = 0; bits < 8; bits++) {
		int flags = (bits & 1 ? IB_ACCESS_REMOTE_READ : 0) |
			    (bits & 2 ? IB_ACCESS_REMOTE_WRITE : 0) |
			    (bits & 4 ? IB_ACCESS_REMOTE_ATOMIC : 0);

		attr->qp_access_flags = flags;
		KUNIT_ASSERT_EQ(test, myna_modify_qp(&qp->ibqp, attr, IB_QP_ACCESS_FLAGS, NULL), 0);
		KUNIT_EXPECT_EQ(test, SENT_MASK, RIGHTS);
		KUNIT_EXPECT_EQ(test, SENT(rre) | SENT(rwe) << 1 | SENT(rae) << 2, bits);
		KUNIT_EXPECT_EQ(test, SENT(atomic_mode), bits & 4 ? MLX5_ATOMIC_MODE_IB_COMP : 0);

		query(test, qp, attr);
		KUNIT_EXPECT_EQ(test, attr->qp_access_flags, flags);
	}

	nic->dev->attr.atomic_cap = IB_ATOMIC_NONE;
	KUNIT_EXPECT_EQ(test, myna_modify_qp(&qp->ibqp, attr, IB_QP_ACCESS_FLAGS, NULL),
			-EOPNOTSUPP);
}

/* Send @attr in the transition to @state, and note the context for later queries. */
static void send(struct fake_nic *nic, struct myna_ib_qp *qp, struct ib_qp_attr *attr,
		 enum ib_qp_state state, int mask)
{
	const u32 *qpc = MLX5_ADDR_OF(rts2rts_qp_in, nic->last, qpc);

	attr->qp_state = state;
	KUNIT_ASSERT_EQ(nic->test, myna_modify_qp(&qp->ibqp, attr, mask, NULL), 0);
	for (int i = 0; i < MLX5_ST_SZ_DW(qpc); i++)
		nic->context[i] |= qpc[i];
}

static void every_attribute_has_its_field(struct kunit *test)
{
	static const struct ib_qp_attr given = {
		.path_mtu = IB_MTU_1024, .dest_qp_num = 0x123456, .port_num = 1,
		.rq_psn = 0xabcdef, .sq_psn = 0xfedcba, .timeout = 14, .retry_cnt = 6,
		.rnr_retry = 5, .min_rnr_timer = 12, .max_rd_atomic = 3, .max_dest_rd_atomic = 7,
		.qp_state = IB_QPS_RTS, .cur_qp_state = IB_QPS_RTS,
		.ah_attr = {
			.type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = 1,
			.ah_flags = IB_AH_GRH, .sl = 10, .roce.dmac = { 2, 3, 4, 5, 6, 7 },
			.grh = {
				.dgid.raw = { 0x20, 0x01, 0x0d, 0xb8, [15] = 9 }, .sgid_index = 8,
				.flow_label = 0x54321, .hop_limit = 63, .traffic_class = 0xb8,
			},
		},
	};
	struct ib_qp_attr *attr = make_attr(test, IB_QPS_RESET);
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, NULL, NULL);

	*attr = given;
	attr->ah_attr.grh.sgid_attr = &roce_v2_gid;
	KUNIT_ASSERT_EQ(test, move_qp(qp, IB_QPS_INIT), 0);
	send(nic, qp, attr, IB_QPS_RTR, TO_RTR);
	KUNIT_EXPECT_EQ(test, SENT_MASK, RIGHTS);
	KUNIT_EXPECT_EQ(test, SENT(mtu), MLX5_QPC_MTU_1K_BYTES);
	KUNIT_EXPECT_EQ(test, SENT(log_msg_max), 30);
	KUNIT_EXPECT_EQ(test, SENT(remote_qpn), 0x123456);
	KUNIT_EXPECT_EQ(test, SENT(next_rcv_psn), 0xabcdef);
	KUNIT_EXPECT_EQ(test, SENT(min_rnr_nak), 12);
	KUNIT_EXPECT_EQ(test, SENT(log_rra_max), 3);
	KUNIT_EXPECT_EQ(test, SENT(primary_address_path.src_addr_index), 8);
	KUNIT_EXPECT_EQ(test, SENT(primary_address_path.hop_limit), 63);
	KUNIT_EXPECT_EQ(test, SENT(primary_address_path.tclass), 0xb8);
	KUNIT_EXPECT_EQ(test, SENT(primary_address_path.dscp), 0x2e);
	KUNIT_EXPECT_EQ(test, SENT(primary_address_path.eth_prio), 2);
	/* What is not in the mask is not sent. */
	KUNIT_EXPECT_EQ(test, SENT(next_send_psn) | SENT(retry_count), 0);

	send(nic, qp, attr, IB_QPS_RTS, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
	     IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC);
	KUNIT_EXPECT_EQ(test, SENT_MASK, 0);
	KUNIT_EXPECT_EQ(test, SENT(next_send_psn), 0xfedcba);
	KUNIT_EXPECT_EQ(test, SENT(retry_count), 6);
	KUNIT_EXPECT_EQ(test, SENT(rnr_retry), 5);
	KUNIT_EXPECT_EQ(test, SENT(log_sra_max), 2);
	KUNIT_EXPECT_EQ(test, SENT(primary_address_path.ack_timeout), 14);

	query(test, qp, attr);
	attr->cap = given.cap;
	KUNIT_EXPECT_MEMEQ(test, attr, &given, sizeof(given));
}

static void datagram_attributes(struct kunit *test)
{
	struct ib_qp_attr *attr = make_attr(test, IB_QPS_RTS);
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_UD, NULL, NULL);

	attr->qkey = 0x11223344;
	send(nic, qp, attr, IB_QPS_RTS, IB_QP_QKEY);
	KUNIT_EXPECT_EQ(test, SENT_MASK, MLX5_QP_OPTPAR_Q_KEY);
	KUNIT_EXPECT_EQ(test, SENT(q_key), 0x11223344);
	KUNIT_EXPECT_EQ(test, SENT(mtu), MLX5_QPC_MTU_1K_BYTES);
	query(test, qp, attr);
	KUNIT_EXPECT_EQ(test, attr->qkey, 0x11223344);

	nic->dev->caps.vendor = false;
	send(nic, qp, attr, IB_QPS_RTS, IB_QP_QKEY);
	KUNIT_EXPECT_EQ(test, SENT(mtu), MLX5_QPC_MTU_4K_BYTES);
	KUNIT_EXPECT_EQ(test, SENT(log_msg_max), 12);
}

static void draining_needs_the_vendor_commands(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_RC, NULL, NULL);

	nic->dev->caps.vendor = false;
	KUNIT_EXPECT_EQ(test, move_qp(qp, IB_QPS_SQD), -EOPNOTSUPP);
	EXPECT_COMMANDS(nic, MLX5_CMD_OP_QUERY_QP);
	nic->dev->caps.vendor = true;
	KUNIT_EXPECT_EQ(test, move_qp(qp, IB_QPS_SQD), 0);
	EXPECT_COMMANDS(nic, MYNA_CMD_OP_QUERY_QP, MYNA_CMD_OP_RTS2SQD_QP);
}

static void bad_attributes_are_refused(struct kunit *test)
{
	static const struct {
		int mask;
		struct ib_qp_attr attr;
		int err;
	} bad[] = {
		{ IB_QP_STATE, { .qp_state = IB_QPS_ERR + 1 }, -EINVAL },
		{ IB_QP_PORT, { .port_num = 2 }, -EINVAL },
		{ IB_QP_PKEY_INDEX, { .pkey_index = 1 }, -EINVAL },
		{ IB_QP_PATH_MTU, { .path_mtu = 0 }, -EINVAL },
		{ IB_QP_PATH_MTU, { .path_mtu = IB_MTU_4096 + 1 }, -EINVAL },
		{ IB_QP_AV, { .ah_attr.ah_flags = 0 }, -EINVAL },
		{ IB_QP_DEST_QPN, { .dest_qp_num = 1 << 24 }, -EINVAL },
		{ IB_QP_TIMEOUT, { .timeout = 32 }, -EINVAL },
		{ IB_QP_MIN_RNR_TIMER, { .min_rnr_timer = 32 }, -EINVAL },
		{ IB_QP_RETRY_CNT, { .retry_cnt = 8 }, -EINVAL },
		{ IB_QP_RNR_RETRY, { .rnr_retry = 8 }, -EINVAL },
		{ IB_QP_MAX_QP_RD_ATOMIC, { .max_rd_atomic = 129 }, -EINVAL },
		{ IB_QP_MAX_DEST_RD_ATOMIC, { .max_dest_rd_atomic = 9 }, -EINVAL },
		{ IB_QP_ALT_PATH, {}, -EOPNOTSUPP },
		{ IB_QP_RATE_LIMIT, {}, -EOPNOTSUPP },
		{ IB_QP_PATH_MIG_STATE, { .path_mig_state = IB_MIG_REARM }, -EOPNOTSUPP },
	};
	struct fake_nic *nic = test->priv;

	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		KUNIT_EXPECT_EQ_MSG(test, myna_qp_check_attr(nic->dev, &bad[i].attr, bad[i].mask),
				    bad[i].err, "row %d", i);
		KUNIT_EXPECT_EQ(test, myna_qp_check_attr(nic->dev, &bad[i].attr, 0), 0);
	}
}

static void the_adapter_knows_the_state(struct kunit *test)
{
	struct ib_qp_attr *attr = make_attr(test, IB_QPS_RTS);
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_ready_qp(nic, IB_QPT_UD, NULL, NULL);

	MLX5_SET(qpc, nic->context, state, MLX5_QP_STATE_SQER);
	KUNIT_EXPECT_EQ(test, myna_modify_qp(&qp->ibqp, attr, IB_QP_STATE, NULL), 0);
	EXPECT_COMMANDS(nic, MYNA_CMD_OP_QUERY_QP, MLX5_CMD_OP_SQERR2RTS_QP);

	MLX5_SET(qpc, nic->context, state, MLX5_QP_STATE_ERR);
	KUNIT_EXPECT_EQ(test, myna_modify_qp(&qp->ibqp, attr, IB_QP_STATE, NULL), -EINVAL);
	EXPECT_COMMANDS(nic, MYNA_CMD_OP_QUERY_QP);
}

static void refused_modify_changes_nothing(struct kunit *test)
{
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp = make_qp(nic, IB_QPT_RC, NULL, NULL);

	nic->refuses = MLX5_CMD_OP_RST2INIT_QP;
	KUNIT_EXPECT_EQ(test, move_qp(qp, IB_QPS_INIT), -EIO);
	KUNIT_EXPECT_EQ(test, qp->state, IB_QPS_RESET);
	KUNIT_EXPECT_EQ(test, nic->resets, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(source_port_from_this_modify),
	KUNIT_CASE(source_port_from_the_stored_peer),
	KUNIT_CASE(rights_are_granted_and_taken_away),
	KUNIT_CASE(every_attribute_has_its_field),
	KUNIT_CASE(datagram_attributes),
	KUNIT_CASE(draining_needs_the_vendor_commands),
	KUNIT_CASE(bad_attributes_are_refused),
	KUNIT_CASE(the_adapter_knows_the_state),
	KUNIT_CASE(refused_modify_changes_nothing),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_attr",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
