// SPDX-License-Identifier: GPL-2.0
/* The poller, arming, and the entries of queues that have gone. */
#include "fake_nic.h"

#define STREAM	300

struct poller {
	struct fake_nic *nic;
	struct myna_ib_cq *cq;
	struct myna_ib_qp *qp;
	struct ib_wc wc[8];
	struct completion called;
	struct work_struct work;
	unsigned int calls;
	int found;
};

static void wake_poller(struct ib_cq *ibcq, void *context)
{
	struct poller *p = context;

	p->calls++;
	complete(&p->called);
}

static struct poller *setup(struct kunit *test, enum ib_qp_type type, struct myna_ib_srq *srq)
{
	struct poller *p = kunit_kzalloc(test, sizeof(*p), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, p);
	init_completion(&p->called);
	p->nic = test->priv;
	p->cq = make_cq(p->nic, 7);
	p->cq->ibcq.comp_handler = wake_poller;
	p->cq->ibcq.cq_context = p;
	p->qp = make_ready_qp(p->nic, type, p->cq, srq);
	return p;
}

static int post_recv(struct myna_ib_qp *qp, u64 wr_id)
{
	struct ib_recv_wr wr = { .wr_id = wr_id };
	const struct ib_recv_wr *bad;

	return qp->ibqp.srq ? myna_post_srq_recv(qp->ibqp.srq, &wr, &bad) :
			      myna_post_recv(&qp->ibqp, &wr, &bad);
}

static int post_send(struct myna_ib_qp *qp, u64 wr_id)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .wr_id = wr_id };
	const struct ib_send_wr *bad;

	return myna_post_send(&qp->ibqp, &wr, &bad);
}

static struct mlx5_cqe64 entry(const struct myna_ib_qp *qp, u8 opcode, u16 index)
{
	return (struct mlx5_cqe64){
		.op_own = opcode << 4, .sop_drop_qpn = cpu_to_be32(0x0a000000 | qp->ibqp.qp_num),
		.wqe_counter = cpu_to_be16(index), .byte_cnt = cpu_to_be32(1234),
		.immediate = cpu_to_be32(0xc1c2c3c4),
	};
}

static void receive(struct poller *p, const struct myna_ib_qp *qp, u16 index)
{
	struct mlx5_cqe64 cqe = entry(qp, MLX5_CQE_RESP_SEND, index);

	fake_nic_complete(p->nic, p->cq, &cqe);
}

static int poll(struct poller *p)
{
	return myna_poll_cq(&p->cq->ibcq, ARRAY_SIZE(p->wc), p->wc);
}

static int arm(struct poller *p)
{
	return myna_req_notify_cq(&p->cq->ibcq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);
}

static u32 record(struct poller *p, int which)
{
	return be32_to_cpu(p->cq->record.cpu[which]);
}

static void kinds_of_receive(struct kunit *test)
{
	static const struct {
		u8 cqe;
		enum ib_wc_opcode opcode;
		int flags;
	} kinds[] = {
		{ 1, IB_WC_RECV_RDMA_WITH_IMM, IB_WC_WITH_IMM },
		{ 2, IB_WC_RECV, 0 },
		{ 3, IB_WC_RECV, IB_WC_WITH_IMM },
		{ 4, IB_WC_RECV, IB_WC_WITH_INVALIDATE },
	};
	struct poller *p = setup(test, IB_QPT_RC, NULL);
	struct ib_wc *wc = p->wc;

	for (int i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct mlx5_cqe64 cqe = entry(p->qp, kinds[i].cqe, i);

		post_recv(p->qp, 100 + i);
		fake_nic_complete(p->nic, p->cq, &cqe);
	}
	KUNIT_ASSERT_EQ(test, poll(p), ARRAY_SIZE(kinds));
	for (int i = 0; i < ARRAY_SIZE(kinds); i++) {
		KUNIT_EXPECT_PTR_EQ(test, wc[i].qp, &p->qp->ibqp);
		KUNIT_EXPECT_EQ(test, wc[i].wr_id, 100 + i);
		KUNIT_EXPECT_EQ(test, wc[i].status, IB_WC_SUCCESS);
		KUNIT_EXPECT_EQ(test, wc[i].opcode, kinds[i].opcode);
		KUNIT_EXPECT_EQ(test, wc[i].wc_flags, kinds[i].flags);
		KUNIT_EXPECT_EQ(test, wc[i].byte_len, 1234);
	}
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wc[0].ex.imm_data), 0xc1c2c3c4);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wc[2].ex.imm_data), 0xc1c2c3c4);
	KUNIT_EXPECT_EQ(test, wc[3].ex.invalidate_rkey, 0xc1c2c3c4);
}

static void datagram_names_its_source(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_UD, NULL);
	struct mlx5_cqe64 cqe = entry(p->qp, MLX5_CQE_RESP_SEND, 0);
	int flags = IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE;

	post_recv(p->qp, 1);
	post_recv(p->qp, 2);
	post_recv(p->qp, 3);
	cqe.flags_rqpn = cpu_to_be32(0x12654321);
	fake_nic_complete(p->nic, p->cq, &cqe);
	cqe.flags_rqpn = cpu_to_be32(0x11654321);
	cqe.l4_l3_hdr_type = 1;
	cqe.vlan_info = cpu_to_be16(0x6064);
	fake_nic_complete(p->nic, p->cq, &cqe);
	cqe.flags_rqpn = cpu_to_be32(0x10654321);
	fake_nic_complete(p->nic, p->cq, &cqe);

	KUNIT_ASSERT_EQ(test, poll(p), 3);
	KUNIT_EXPECT_EQ(test, p->wc[2].network_hdr_type, RDMA_NETWORK_ROCE_V1);
	KUNIT_EXPECT_EQ(test, p->wc[0].src_qp, 0x654321);
	KUNIT_EXPECT_EQ(test, p->wc[0].wc_flags, flags);
	KUNIT_EXPECT_EQ(test, p->wc[0].network_hdr_type, RDMA_NETWORK_IPV4);
	KUNIT_EXPECT_EQ(test, p->wc[1].wc_flags, flags | IB_WC_WITH_VLAN);
	KUNIT_EXPECT_EQ(test, p->wc[1].network_hdr_type, RDMA_NETWORK_IPV6);
	KUNIT_EXPECT_EQ(test, p->wc[1].vlan_id, 100);
	KUNIT_EXPECT_EQ(test, p->wc[1].sl, 3);
}

/* These also take the ring of eight round more than once. */
static void syndromes_become_statuses(struct kunit *test)
{
	static const u8 map[][2] = {
		{ 0x01, IB_WC_LOC_LEN_ERR }, { 0x02, IB_WC_LOC_QP_OP_ERR },
		{ 0x04, IB_WC_LOC_PROT_ERR }, { 0x05, IB_WC_WR_FLUSH_ERR },
		{ 0x06, IB_WC_MW_BIND_ERR }, { 0x10, IB_WC_BAD_RESP_ERR },
		{ 0x11, IB_WC_LOC_ACCESS_ERR }, { 0x12, IB_WC_REM_INV_REQ_ERR },
		{ 0x13, IB_WC_REM_ACCESS_ERR }, { 0x14, IB_WC_REM_OP_ERR },
		{ 0x15, IB_WC_RETRY_EXC_ERR }, { 0x16, IB_WC_RNR_RETRY_EXC_ERR },
		{ 0x22, IB_WC_REM_ABORT_ERR }, { 0x00, IB_WC_GENERAL_ERR },
		{ 0x03, IB_WC_GENERAL_ERR }, { 0x23, IB_WC_GENERAL_ERR },
		{ 0xff, IB_WC_GENERAL_ERR },
	};
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	for (int i = 0; i < ARRAY_SIZE(map); i++) {
		bool send = i % 2;
		struct mlx5_cqe64 cqe = entry(p->qp, send ? 13 : 14, i / 2);

		((u8 *)&cqe)[54] = 42;
		((u8 *)&cqe)[55] = map[i][0];
		KUNIT_ASSERT_EQ(test, send ? post_send(p->qp, i) : post_recv(p->qp, i), 0);
		KUNIT_ASSERT_EQ(test, poll(p), 0);
		fake_nic_complete(p->nic, p->cq, &cqe);
		KUNIT_ASSERT_EQ(test, poll(p), 1);
		KUNIT_EXPECT_EQ(test, p->wc->wr_id, i);
		KUNIT_EXPECT_EQ_MSG(test, p->wc->status, map[i][1], "syndrome %#x", map[i][0]);
		KUNIT_EXPECT_EQ(test, p->wc->vendor_err, 42);
	}
}

static void budget_and_consumer_record(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	for (int i = 0; i < 3; i++) {
		post_recv(p->qp, i);
		receive(p, p->qp, i);
	}
	KUNIT_EXPECT_EQ(test, myna_poll_cq(&p->cq->ibcq, 0, p->wc), 0);
	KUNIT_EXPECT_EQ(test, myna_poll_cq(&p->cq->ibcq, 2, p->wc), 2);
	KUNIT_EXPECT_EQ(test, record(p, MYNA_CQ_DBR_CONSUMER), 2);
	KUNIT_EXPECT_EQ(test, poll(p), 1);
	KUNIT_EXPECT_EQ(test, p->wc->wr_id, 2);
}

static void shared_receives_finish_in_any_order(struct kunit *test)
{
	struct myna_ib_srq *srq = make_srq(test->priv, 3);
	struct poller *p = setup(test, IB_QPT_RC, srq);
	struct mlx5_wqe_srq_next_seg *links = myna_buf_at(&srq->buf, 0);

	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_EQ(test, post_recv(p->qp, 10 + i), 0);
	KUNIT_EXPECT_EQ(test, post_recv(p->qp, 13), -ENOMEM);
	receive(p, p->qp, 2);
	receive(p, p->qp, 0);
	KUNIT_ASSERT_EQ(test, poll(p), 2);
	KUNIT_EXPECT_EQ(test, p->wc[0].wr_id, 12);
	KUNIT_EXPECT_EQ(test, p->wc[1].wr_id, 10);

	/* Each WQE is a link and one entry. The spare, number 3, now leads to 2 and then to 0. */
	KUNIT_EXPECT_EQ(test, be16_to_cpu(links[2 * 3].next_wqe_index), 2);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(links[2 * 2].next_wqe_index), 0);
	KUNIT_EXPECT_EQ(test, post_recv(p->qp, 13), 0);
	KUNIT_EXPECT_EQ(test, post_recv(p->qp, 14), 0);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(*srq->record.cpu), 5);

	/* An entry that goes with its QP gives its WQE back. */
	receive(p, p->qp, 3);
	KUNIT_EXPECT_EQ(test, post_recv(p->qp, 15), -ENOMEM);
	KUNIT_ASSERT_EQ(test, move_qp(p->qp, IB_QPS_RESET), 0);
	KUNIT_EXPECT_EQ(test, post_recv(p->qp, 15), 0);
}

/* Leave entries of two QPs in turn, across the end of the ring. */
static struct myna_ib_qp *interleave(struct kunit *test, struct poller *p)
{
	struct myna_ib_qp *other = make_ready_qp(p->nic, IB_QPT_RC, p->cq, NULL);

	for (int i = 0; i < 5; i++) {
		post_recv(p->qp, 0);
		receive(p, p->qp, i);
		KUNIT_ASSERT_EQ(test, poll(p), 1);
	}
	for (int i = 0; i < 3; i++) {
		post_recv(p->qp, i);
		receive(p, p->qp, 5 + i);
		post_recv(other, 100);
		receive(p, other, i);
	}
	return other;
}

static void expect_survivors(struct kunit *test, struct poller *p)
{
	KUNIT_EXPECT_EQ(test, record(p, MYNA_CQ_DBR_CONSUMER), 5 + 3);
	KUNIT_ASSERT_EQ(test, poll(p), 3);
	for (int i = 0; i < 3; i++) {
		KUNIT_EXPECT_PTR_EQ(test, p->wc[i].qp, &p->qp->ibqp);
		KUNIT_EXPECT_EQ(test, p->wc[i].wr_id, i);
	}
}

static void destroyed_qp_leaves_no_entry(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	destroy_qp(p->nic, interleave(test, p));
	expect_survivors(test, p);
}

static void reset_qp_leaves_no_entry(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);
	struct myna_ib_qp *other = interleave(test, p);

	KUNIT_ASSERT_EQ(test, move_qp(other, IB_QPS_RESET), 0);
	expect_survivors(test, p);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(other->record.cpu[MLX5_RCV_DBR]), 0);
}

static void expect_arm(struct kunit *test, struct poller *p, u32 arm)
{
	KUNIT_EXPECT_EQ(test, record(p, MYNA_CQ_DBR_ARM), arm);
	KUNIT_EXPECT_EQ(test, p->nic->last_doorbell, (u64)arm << 32 | p->cq->bus.cqn);
}

static void arm_reports_what_it_missed(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	KUNIT_EXPECT_EQ(test, myna_req_notify_cq(&p->cq->ibcq, IB_CQ_SOLICITED), 0);
	expect_arm(test, p, 0x01000000);
	KUNIT_EXPECT_EQ(test, arm(p), 0);
	expect_arm(test, p, 0);
	KUNIT_EXPECT_EQ(test, p->calls, 0);

	/* Each event moves the sequence number on, and the arm names the next entry to poll. */
	post_recv(p->qp, 0);
	receive(p, p->qp, 0);
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&p->called, PATIENCE));
	KUNIT_EXPECT_EQ(test, arm(p), 1);
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&p->called, PATIENCE));
	expect_arm(test, p, 0x10000000);
	KUNIT_EXPECT_EQ(test, poll(p), 1);
	KUNIT_EXPECT_EQ(test, arm(p), 0);
	expect_arm(test, p, 0x20000001);
}

static void poll_in_handler(struct ib_cq *ibcq, void *context)
{
	struct poller *p = context;

	p->found = poll(p);
	wake_poller(ibcq, context);
}

static void callback_finds_its_entry(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	p->cq->ibcq.comp_handler = poll_in_handler;
	for (int i = 0; i < 20; i++) {
		post_recv(p->qp, i);
		KUNIT_ASSERT_EQ(test, arm(p), 0);
		receive(p, p->qp, i);
		KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&p->called, PATIENCE));
		KUNIT_EXPECT_EQ(test, p->found, 1);
		KUNIT_EXPECT_EQ(test, p->wc->wr_id, i);
		KUNIT_EXPECT_EQ(test, p->calls, i + 1);
	}
}

static void produce(struct work_struct *work)
{
	struct poller *p = container_of(work, struct poller, work);
	unsigned long deadline = jiffies + PATIENCE;

	for (int i = 0; i < STREAM && time_is_after_jiffies(deadline); cond_resched())
		if (!post_recv(p->qp, i))
			receive(p, p->qp, i++);
}

static void racing_arms_lose_no_entry(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);
	int next = 0;

	INIT_WORK(&p->work, produce);
	queue_work(system_unbound_wq, &p->work);
	while (next < STREAM && (arm(p) || wait_for_completion_timeout(&p->called, PATIENCE))) {
		int count = poll(p);

		for (int i = 0; i < count; i++, next++)
			KUNIT_EXPECT_EQ(test, p->wc[i].wr_id, next);
	}
	flush_work(&p->work);
	KUNIT_EXPECT_EQ(test, next, STREAM);
}

static void dead_adapter_is_flushed_by_the_poller(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	post_recv(p->qp, 1);
	post_recv(p->qp, 2);
	receive(p, p->qp, 0);
	myna_dev_fail(p->nic->dev);
	arm(p);
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&p->called, PATIENCE));
	KUNIT_ASSERT_EQ(test, poll(p), 2);
	KUNIT_EXPECT_EQ(test, p->wc[0].status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, p->wc[1].status, IB_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_EQ(test, p->wc[1].wr_id, 2);

	/* What ib_drain_sq() does */
	KUNIT_EXPECT_EQ(test, arm(p), 0);
	KUNIT_ASSERT_EQ(test, move_qp(p->qp, IB_QPS_ERR), 0);
	KUNIT_ASSERT_EQ(test, post_send(p->qp, 3), 0);
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&p->called, PATIENCE));
	KUNIT_ASSERT_EQ(test, poll(p), 1);
	KUNIT_EXPECT_EQ(test, p->wc->wr_id, 3);
}

static void halt_wakes_an_armed_cq(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	post_recv(p->qp, 1);
	KUNIT_EXPECT_EQ(test, arm(p), 0);
	myna_dev_fail(p->nic->dev);
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&p->called, PATIENCE));
	KUNIT_ASSERT_EQ(test, poll(p), 1);
	KUNIT_EXPECT_EQ(test, p->wc->status, IB_WC_WR_FLUSH_ERR);
}

/* Its buffers may not be given back while the adapter can still write to them. */
static void failure_without_a_halt_flushes_nothing(struct kunit *test)
{
	struct poller *p = setup(test, IB_QPT_RC, NULL);

	post_recv(p->qp, 1);
	p->nic->shared = true;
	myna_dev_fail(p->nic->dev);
	KUNIT_EXPECT_EQ(test, poll(p), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(kinds_of_receive),
	KUNIT_CASE(datagram_names_its_source),
	KUNIT_CASE(syndromes_become_statuses),
	KUNIT_CASE(budget_and_consumer_record),
	KUNIT_CASE(shared_receives_finish_in_any_order),
	KUNIT_CASE(destroyed_qp_leaves_no_entry),
	KUNIT_CASE(reset_qp_leaves_no_entry),
	KUNIT_CASE(arm_reports_what_it_missed),
	KUNIT_CASE(callback_finds_its_entry),
	KUNIT_CASE(racing_arms_lose_no_entry),
	KUNIT_CASE(dead_adapter_is_flushed_by_the_poller),
	KUNIT_CASE(halt_wakes_an_armed_cq),
	KUNIT_CASE(failure_without_a_halt_flushes_nothing),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_poll",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
