// SPDX-License-Identifier: GPL-2.0
/* Work requests against WQEs written out by hand, and the limits of their queues. */
#include <linux/scatterlist.h>

#include "bytes.h"
#include "fake_nic.h"

/* The first WQE of QP 0x100: its opcodes, its size in 16 bytes, its flags and its immediate */
#define CTRL(opmod, opcode, ds, flags, imm) opmod "0000" opcode "000100" ds "000000" flags imm " "
#define NONE	"00000000"
#define SGE	"00000008 b1b2b3b4 2122232425262728 "
#define REMOTE	"1122334455667788 a1a2a3a4 00000000 "
#define GID	"20010db8 +11 09 "
#define OPERAND	"3132333435363738 "
#define SWAP	"4142434445464748 "
#define MASK	"5152535455565758 "
#define SWAP_MASK "6162636465666768 "

#define EIGHT_BYTES { .addr = 0x2122232425262728, .length = 8, .lkey = 0xb1b2b3b4 }

static struct ib_sge sges[QP_SGES + 1] = { [0 ... QP_SGES] = EIGHT_BYTES };

union request {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
};

static void describe(union request *req, enum ib_wr_opcode opcode, unsigned int flags)
{
	req->atomic = (struct ib_atomic_wr){
		.wr = { .opcode = opcode, .send_flags = flags, .sg_list = sges, .num_sge = 1 },
		.remote_addr = 0x1122334455667788, .rkey = 0xa1a2a3a4,
		.compare_add = 0x3132333435363738, .swap = 0x4142434445464748,
		.compare_add_mask = 0x5152535455565758, .swap_mask = 0x6162636465666768,
	};
	if (opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM ||
	    opcode == IB_WR_RDMA_READ)
		req->rdma.rkey = 0xa1a2a3a4;
	if (opcode == IB_WR_SEND_WITH_INV || opcode == IB_WR_LOCAL_INV)
		req->wr.ex.invalidate_rkey = 0xc1c2c3c4;
	else
		req->wr.ex.imm_data = cpu_to_be32(0xc1c2c3c4);
}

static const struct vector {
	const char *name;
	enum ib_wr_opcode opcode;
	unsigned int flags;
	enum ib_wc_opcode completes_as;
	const char *bytes;
} vectors[] = {
#define VECTOR(opcode, flags, wc, bytes) { #opcode, IB_WR_##opcode, flags, IB_WC_##wc, bytes }
	VECTOR(SEND, 0, SEND, CTRL("00", "0a", "02", "00", NONE) SGE),
	VECTOR(SEND_WITH_IMM, IB_SEND_SIGNALED, SEND, CTRL("00", "0b", "02", "08", "c1c2c3c4") SGE),
	VECTOR(SEND_WITH_INV, IB_SEND_SOLICITED, SEND,
	       CTRL("00", "01", "02", "02", "c1c2c3c4") SGE),
	VECTOR(RDMA_WRITE, IB_SEND_FENCE, RDMA_WRITE,
	       CTRL("00", "08", "03", "40", NONE) REMOTE SGE),
	VECTOR(RDMA_WRITE_WITH_IMM, 0, RDMA_WRITE,
	       CTRL("00", "09", "03", "00", "c1c2c3c4") REMOTE SGE),
	VECTOR(RDMA_READ, IB_SEND_INLINE, RDMA_READ, CTRL("00", "10", "03", "00", NONE) REMOTE SGE),
	VECTOR(ATOMIC_CMP_AND_SWP, 0, COMP_SWAP,
	       CTRL("00", "11", "04", "00", NONE) REMOTE SWAP OPERAND SGE),
	VECTOR(ATOMIC_FETCH_AND_ADD, 0, FETCH_ADD,
	       CTRL("00", "12", "04", "00", NONE) REMOTE OPERAND "+8 " SGE),
	VECTOR(MASKED_ATOMIC_CMP_AND_SWP, 0, MASKED_COMP_SWAP,
	       CTRL("09", "14", "05", "00", NONE) REMOTE SWAP OPERAND SWAP_MASK MASK SGE),
	VECTOR(MASKED_ATOMIC_FETCH_AND_ADD, 0, MASKED_FETCH_ADD,
	       CTRL("09", "15", "04", "00", NONE) REMOTE OPERAND MASK SGE),
	VECTOR(LOCAL_INV, 0, LOCAL_INV, CTRL("00", "25", "08", "00", "c1c2c3c4")
	       "80 +7 0000000020000000 +32 40 +63"),
};

KUNIT_ARRAY_PARAM_DESC(vector, vectors, name);

/* Whatever the builder leaves unwritten then shows. */
static struct myna_ib_qp *dirty_qp(struct kunit *test, enum ib_qp_type type)
{
	struct myna_ib_qp *qp = make_ready_qp(test->priv, type, NULL, NULL);

	memset(qp->draft, 0xee, myna_max_send_wqe(qp->st, &qp->cap));
	memset(myna_wq_at(&qp->sq, 0), 0xee, qp->sq.size << qp->sq.log_stride);
	memset(myna_wq_at(&qp->rq, 0), 0xee, qp->rq.size << qp->rq.log_stride);
	return qp;
}

static int post(struct myna_ib_qp *qp, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad;

	return myna_post_send(&qp->ibqp, wr, &bad);
}

static u32 record(const struct myna_ib_qp *qp, int counter)
{
	return be32_to_cpu(qp->record.cpu[counter]);
}

/* Complete the send WQE that starts at @index, and poll it. */
static struct ib_wc finish(struct kunit *test, struct myna_ib_qp *qp, u16 index)
{
	struct mlx5_cqe64 cqe = {
		.sop_drop_qpn = cpu_to_be32(qp->ibqp.qp_num), .wqe_counter = cpu_to_be16(index),
	};
	struct ib_wc wc;

	fake_nic_complete(test->priv, to_myna_cq(qp->ibqp.send_cq), &cqe);
	KUNIT_ASSERT_EQ(test, myna_poll_cq(qp->ibqp.send_cq, 1, &wc), 1);
	return wc;
}

static void each_opcode(struct kunit *test)
{
	const struct vector *vector = test->param_value;
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);
	union request req;
	size_t size;

	describe(&req, vector->opcode, vector->flags);
	KUNIT_ASSERT_EQ(test, post(qp, &req.wr), 0);
	size = expect_bytes(test, myna_wq_at(&qp->sq, 0), vector->bytes);
	KUNIT_EXPECT_EQ(test, record(qp, MLX5_SND_DBR), DIV_ROUND_UP(size, 64));
	KUNIT_EXPECT_EQ(test, finish(test, qp, 0).opcode, vector->completes_as);
}

static void inline_data(struct kunit *test)
{
	static const char text[] = "0123456789abcdefghijk";
	struct ib_sge parts[] = { { (uintptr_t)text + 10, 3 }, { (uintptr_t)text, 10 } };
	struct ib_send_wr wr = {
		.opcode = IB_WR_SEND, .send_flags = IB_SEND_INLINE, .sg_list = parts, .num_sge = 2,
	};
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);

	KUNIT_ASSERT_EQ(test, post(qp, &wr), 0);
	expect_bytes(test, myna_wq_at(&qp->sq, 0),
		     CTRL("00", "0a", "03", "00", NONE) "8000000d 616263 30313233343536373839");

	parts[1].length = QP_INLINE - 3;
	KUNIT_EXPECT_EQ(test, post(qp, &wr), 0);
	parts[1].length++;
	KUNIT_EXPECT_EQ(test, post(qp, &wr), -EINVAL);
	parts[1].length = U32_MAX;
	KUNIT_EXPECT_EQ(test, post(qp, &wr), -EINVAL);
}

/* Rights, the key's low byte, the start, the length, the list's octwords and the page size */
#define KEY_SEGMENT(length, octwords) \
	"0000cd00 ffffffc4 +4 01000000 0000000012345f00 " length "+20" octwords "+3 0c +4 "
/* Flags, the list's octwords and the mask */
#define UMR_SEGMENT(flags, octwords) flags "+3" octwords "+2 0000000020be2143 +32 "

static void map_pages(struct kunit *test, struct ib_mr *mr, u32 length)
{
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = 0x12345f00;
	sg_dma_len(&sg) = length;
	mr->page_size = 4096;
	KUNIT_ASSERT_EQ(test, myna_map_mr_sg(mr, &sg, 1, NULL), 1);
}

static void registration(struct kunit *test)
{
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR, .mr = make_fast_mr(test->priv), .key = 0xc1c2c3c4,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_ATOMIC,
	};
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);
	struct ib_send_wr send = { .opcode = IB_WR_SEND };
	void *wqe = myna_wq_at(&qp->sq, 0);
	size_t size;

	KUNIT_EXPECT_EQ(test, post(qp, &wr.wr), -EINVAL);
	map_pages(test, wr.mr, 0x200);
	KUNIT_ASSERT_EQ(test, post(qp, &wr.wr), 0);
	expect_bytes(test, wqe, CTRL("00", "25", "0c", "20", "c1c2c3c4") UMR_SEGMENT("a0", " 0004 ")
		     KEY_SEGMENT("0000000000000200 ", " 00000004 ")
		     "0000000012345003 0000000012346003 +48");
	KUNIT_EXPECT_EQ(test, finish(test, qp, 0).opcode, IB_WC_REG_MR);

	/* The ninth page no longer fits in the WQE. */
	map_pages(test, wr.mr, 0x8000);
	KUNIT_ASSERT_EQ(test, post(qp, &wr.wr), 0);
	wqe = myna_wq_at(&qp->sq, 3);
	size = expect_bytes(test, wqe, "00 0003 25 000100 09 000000 20 c1c2c3c4 "
			    UMR_SEGMENT("20", " 0008 ")
			    KEY_SEGMENT("0000000000008000 ", " 00000008 ") "00000080 e1e2e3e4");
	expect_bytes(test, (void *)(uintptr_t)get_unaligned_be64(wqe + size) + 7 * sizeof(u64),
		     "000000001234c003 000000001234d003");

	/* Only the next request waits for the key. */
	KUNIT_ASSERT_EQ(test, post(qp, &send) ?: post(qp, &send), 0);
	expect_bytes(test, myna_wq_at(&qp->sq, 6) + 11, "20");
	expect_bytes(test, myna_wq_at(&qp->sq, 7) + 11, "00");
}

static void datagram(struct kunit *test)
{
	struct rdma_ah_attr attr = { .sl = 3, .roce.dmac = { 2, 3, 4, 5, 6, 7 } };
	union ib_gid gid = { .raw = { 0x20, 0x01, 0x0d, 0xb8, [15] = 9 } };
	struct rdma_ah_init_attr init = { .ah_attr = &attr };
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_UD);
	struct myna_ib_ah ah = {};
	struct ib_ud_wr wr = {
		.wr = { .opcode = IB_WR_SEND, .sg_list = sges, .num_sge = 1 },
		.ah = &ah.ibah, .remote_qpn = 0x123456, .remote_qkey = 0x11223344,
	};

	/* attr.c works out the label's source port. With no label, it is the lowest. */
	rdma_ah_set_grh(&attr, &gid, 0xabcde, 5, 63, 0xb8);
	attr.grh.sgid_attr = &roce_v2_gid;
	ah.ibah.device = qp->ibqp.device;
	KUNIT_ASSERT_EQ(test, myna_create_ah(&ah.ibah, &init, NULL), 0);
	KUNIT_ASSERT_EQ(test, post(qp, &wr.wr), 0);
	expect_bytes(test, myna_wq_at(&qp->sq, 0), CTRL("00", "0a", "05", "00", NONE)
		     "11223344 +4 80123456 06 00 fcf4 +4 020304050607 ba 3f 405abcde" GID SGE);

	attr.grh.flow_label = 0;
	KUNIT_ASSERT_EQ(test, myna_create_ah(&ah.ibah, &init, NULL), 0);
	KUNIT_ASSERT_EQ(test, post(qp, &wr.wr), 0);
	expect_bytes(test, myna_wq_at(&qp->sq, 0) + 128 + 30, "c001");
}

static void wqe_wraps_in_the_middle(struct kunit *test)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = sges };
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);

	KUNIT_ASSERT_EQ(test, qp->sq.size, 16);
	for (int i = 0; i < 15; i++) {
		KUNIT_ASSERT_EQ(test, post(qp, &wr), 0);
		finish(test, qp, i);
	}
	wr.num_sge = 5;
	wr.wr_id = 99;
	KUNIT_ASSERT_EQ(test, post(qp, &wr), 0);
	expect_bytes(test, myna_wq_at(&qp->sq, 0) + 15 * 64,
		     "00 000f 0a 000100 06 +8 " SGE SGE SGE);
	expect_bytes(test, myna_wq_at(&qp->sq, 0), SGE SGE);
	KUNIT_EXPECT_EQ(test, record(qp, MLX5_SND_DBR), 17);
	KUNIT_EXPECT_EQ(test, finish(test, qp, 15).wr_id, 99);
}

static void counters_wrap(struct kunit *test)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = sges, .num_sge = 5 };
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);

	qp->sq.head = U16_MAX;
	qp->sq.tail = U16_MAX;
	qp->sq.posted = U32_MAX;
	qp->sq.completed = U32_MAX;
	for (; wr.wr_id < QP_DEPTH; wr.wr_id++)
		KUNIT_ASSERT_EQ(test, post(qp, &wr), 0);
	KUNIT_EXPECT_EQ(test, post(qp, &wr), -ENOMEM);
	KUNIT_EXPECT_EQ(test, record(qp, MLX5_SND_DBR), 2 * QP_DEPTH - 1);
	KUNIT_EXPECT_EQ(test, finish(test, qp, U16_MAX).wr_id, 0);
	KUNIT_EXPECT_EQ(test, finish(test, qp, 1).wr_id, 1);
}

static struct ib_send_wr *chain(struct kunit *test, int length, int num_sge)
{
	struct ib_send_wr *wrs = kunit_kcalloc(test, length, sizeof(*wrs), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, wrs);
	for (int i = 0; i < length; i++)
		wrs[i] = (struct ib_send_wr){
			.next = i + 1 < length ? &wrs[i + 1] : NULL, .wr_id = i,
			.opcode = IB_WR_SEND, .sg_list = sges, .num_sge = num_sge,
		};
	return wrs;
}

static void full_queue(struct kunit *test)
{
	const struct ib_send_wr *wrs = chain(test, QP_DEPTH + 3, QP_SGES), *bad;
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);
	struct fake_nic *nic = test->priv;

	KUNIT_EXPECT_EQ(test, myna_post_send(&qp->ibqp, wrs, &bad), -ENOMEM);
	KUNIT_ASSERT_PTR_EQ(test, bad, &wrs[QP_DEPTH]);
	KUNIT_EXPECT_EQ(test, record(qp, MLX5_SND_DBR), 3 * QP_DEPTH);
	KUNIT_EXPECT_EQ(test, post(qp, bad), -ENOMEM);
	KUNIT_EXPECT_EQ(test, nic->doorbells, 1);

	/* The second request's completion also frees the first, which had none. */
	KUNIT_EXPECT_EQ(test, finish(test, qp, 3).wr_id, 1);
	KUNIT_EXPECT_EQ(test, myna_post_send(&qp->ibqp, bad, &bad), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, bad, &wrs[QP_DEPTH + 2]);
}

static void depth_is_cut_to_the_largest_ring(struct kunit *test)
{
	const struct ib_send_wr *wrs = chain(test, 3, QP_SGES), *bad;
	struct fake_nic *nic = test->priv;
	struct myna_ib_qp *qp;

	/* These requests take three blocks each. */
	nic->dev->caps.max_ring = 8;
	qp = dirty_qp(test, IB_QPT_RC);
	KUNIT_EXPECT_EQ(test, qp->cap.max_send_wr, 2);
	KUNIT_EXPECT_EQ(test, qp->sq.size, 8);
	KUNIT_EXPECT_EQ(test, myna_post_send(&qp->ibqp, wrs, &bad), -ENOMEM);
	KUNIT_EXPECT_TRUE(test, bad == &wrs[2]);
}

static void bad_request_stops_a_chain(struct kunit *test)
{
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);
	struct ib_send_wr *wrs = chain(test, 4, 1);
	struct fake_nic *nic = test->priv;
	const struct ib_send_wr *bad;

	wrs[2].num_sge = QP_SGES + 1;
	KUNIT_EXPECT_EQ(test, myna_post_send(&qp->ibqp, wrs, &bad), -EINVAL);
	KUNIT_EXPECT_TRUE(test, bad == &wrs[2]);
	KUNIT_EXPECT_EQ(test, record(qp, MLX5_SND_DBR), 2);
	/* The doorbell repeats the start of the last good WQE. */
	KUNIT_EXPECT_EQ(test, nic->last_doorbell, 0x0000010a00010002);
	KUNIT_EXPECT_EQ(test, nic->doorbells, 1);
	KUNIT_EXPECT_NULL(test, memchr_inv(myna_wq_at(&qp->sq, 0) + 2 * 64, 0xee, 14 * 64));
}

static void bad_requests(struct kunit *test)
{
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_UC);
	struct ib_sge huge = { .length = BIT(31) };
	union request req;

	describe(&req, IB_WR_RDMA_READ, 0);
	KUNIT_EXPECT_EQ(test, post(qp, &req.wr), -EINVAL);
	describe(&req, IB_WR_LSO, 0);
	KUNIT_EXPECT_EQ(test, post(qp, &req.wr), -EOPNOTSUPP);
	describe(&req, IB_WR_RESERVED10, 0);
	KUNIT_EXPECT_EQ(test, post(qp, &req.wr), -EOPNOTSUPP);
	describe(&req, IB_WR_SEND, 0);
	req.wr.num_sge = -1;
	KUNIT_EXPECT_EQ(test, post(qp, &req.wr), -EINVAL);
	req.wr.num_sge = 1;
	req.wr.sg_list = &huge;
	KUNIT_EXPECT_EQ(test, post(qp, &req.wr), -EINVAL);

	describe(&req, IB_WR_SEND, 0);
	KUNIT_ASSERT_EQ(test, move_qp(qp, IB_QPS_RESET), 0);
	KUNIT_EXPECT_EQ(test, post(qp, &req.wr), -EINVAL);
	KUNIT_EXPECT_EQ(test, ((struct fake_nic *)test->priv)->doorbells, 0);
}

static void drain_can_post_a_write_to_ud(struct kunit *test)
{
	struct ib_rdma_wr wr = { .wr.opcode = IB_WR_RDMA_WRITE };
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_UD);

	KUNIT_EXPECT_EQ(test, post(qp, &wr.wr), -EINVAL);
	KUNIT_ASSERT_EQ(test, move_qp(qp, IB_QPS_ERR), 0);
	KUNIT_EXPECT_EQ(test, post(qp, &wr.wr), 0);
	expect_bytes(test, myna_wq_at(&qp->sq, 0), CTRL("00", "00", "01", "00", NONE));
}

static void receives(struct kunit *test)
{
	struct ib_recv_wr second = { .sg_list = sges, .num_sge = 2 };
	struct ib_recv_wr first = { .sg_list = sges, .num_sge = 1, .next = &second };
	struct myna_ib_qp *qp = dirty_qp(test, IB_QPT_RC);
	const struct ib_recv_wr *bad;

	KUNIT_ASSERT_EQ(test, myna_post_recv(&qp->ibqp, &first, &bad), 0);
	expect_bytes(test, myna_wq_at(&qp->rq, 0), SGE "00000000 00000100 +8 " SGE SGE "ee");

	second.num_sge = 3;
	KUNIT_EXPECT_EQ(test, myna_post_recv(&qp->ibqp, &first, &bad), -EINVAL);
	KUNIT_EXPECT_TRUE(test, bad == &second);
	second.num_sge = 0;
	KUNIT_EXPECT_EQ(test, myna_post_recv(&qp->ibqp, &first, &bad), -ENOMEM);
	KUNIT_EXPECT_TRUE(test, bad == &second);
	KUNIT_EXPECT_EQ(test, record(qp, MLX5_RCV_DBR), QP_DEPTH);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(each_opcode, vector_gen_params),
	KUNIT_CASE(inline_data),
	KUNIT_CASE(registration),
	KUNIT_CASE(datagram),
	KUNIT_CASE(wqe_wraps_in_the_middle),
	KUNIT_CASE(counters_wrap),
	KUNIT_CASE(full_queue),
	KUNIT_CASE(depth_is_cut_to_the_largest_ring),
	KUNIT_CASE(bad_request_stops_a_chain),
	KUNIT_CASE(bad_requests),
	KUNIT_CASE(drain_can_post_a_write_to_ud),
	KUNIT_CASE(receives),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_ib_wr",
	.init = fake_nic_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
