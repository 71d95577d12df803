// SPDX-License-Identifier: GPL-2.0
/* Verbs objects, made as ib_core would make them, and destroyed when the test ends. */
#include <linux/mman.h>

#include "fake_nic.h"

static void *zeroed(struct fake_nic *nic, size_t size)
{
	void *memory = kunit_kzalloc(nic->test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(nic->test, memory);
	return memory;
}

static void *keep(struct fake_nic *nic, int err, kunit_action_t *destroy, void *object)
{
	KUNIT_ASSERT_EQ(nic->test, err, 0);
	KUNIT_ASSERT_EQ(nic->test, kunit_add_action_or_reset(nic->test, destroy, object), 0);
	fake_nic_forget(nic);
	return object;
}

static void drop_pd(void *pd)
{
	myna_dealloc_pd(pd, NULL);
}

static struct myna_ib_pd *make_pd(struct fake_nic *nic)
{
	struct myna_ib_pd *pd = zeroed(nic, sizeof(*pd));

	pd->ibpd.local_dma_lkey = 0xe1e2e3e4;
	pd->ibpd.device = &nic->dev->ibdev;
	return keep(nic, myna_alloc_pd(&pd->ibpd, NULL), drop_pd, pd);
}

static void drop_cq(void *cq)
{
	myna_destroy_cq(cq, NULL);
}

struct myna_ib_cq *make_cq(struct fake_nic *nic, int entries)
{
	struct ib_cq_init_attr attr = { .cqe = entries };
	struct myna_ib_cq *cq = zeroed(nic, sizeof(*cq));

	KUNIT_ASSERT_LT(nic->test, nic->num_cqs, MAX_CQS);
	cq->ibcq.device = &nic->dev->ibdev;
	return keep(nic, myna_create_cq(&cq->ibcq, &attr, NULL), drop_cq, cq);
}

static void drop_srq(void *srq)
{
	myna_destroy_srq(srq, NULL);
}

struct myna_ib_srq *make_srq(struct fake_nic *nic, u32 entries)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = entries, .max_sge = 1 } };
	struct myna_ib_srq *srq = zeroed(nic, sizeof(*srq));

	srq->ibsrq.device = &nic->dev->ibdev;
	srq->ibsrq.pd = &make_pd(nic)->ibpd;
	return keep(nic, myna_create_srq(&srq->ibsrq, &init, NULL), drop_srq, srq);
}

static void drop_mr(void *mr)
{
	myna_dereg_mr(mr, NULL);
}

struct ib_mr *make_fast_mr(struct fake_nic *nic)
{
	struct ib_mr *mr = myna_alloc_mr(&make_pd(nic)->ibpd, IB_MR_TYPE_MEM_REG, 9);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(nic->test, mr);
	return keep(nic, 0, drop_mr, mr);
}

/* A request and room for a reply, in user memory */
struct ib_udata *make_udata(struct fake_nic *nic, const void *req, size_t inlen, size_t outlen)
{
	struct ib_udata *udata = zeroed(nic, sizeof(*udata));
	void __user *page;

	page = (void __user *)kunit_vm_mmap(nic->test, NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
					    MAP_ANONYMOUS | MAP_PRIVATE, 0);
	KUNIT_ASSERT_EQ(nic->test, copy_to_user(page, req, inlen), 0);
	*udata = (struct ib_udata){
		.inbuf = page, .inlen = inlen, .outbuf = page + inlen, .outlen = outlen,
	};
	return udata;
}

/* A QP is freed at once, so that KASAN sees any later use. */
static void drop_qp(void *qp)
{
	myna_destroy_qp(qp, NULL);
	kfree(qp);
}

void destroy_qp(struct fake_nic *nic, struct myna_ib_qp *qp)
{
	kunit_release_action(nic->test, drop_qp, qp);
}

static struct myna_ib_qp *create_qp(struct fake_nic *nic, enum ib_qp_type type,
				    struct myna_ib_cq *cq, struct myna_ib_srq *srq,
				    struct ib_udata *udata)
{
	struct ib_qp_init_attr init = {
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = {
			.max_send_wr = QP_DEPTH, .max_send_sge = QP_SGES,
			.max_recv_wr = QP_DEPTH, .max_recv_sge = 2, .max_inline_data = QP_INLINE,
		},
	};
	struct myna_ib_pd *pd = make_pd(nic);
	struct myna_ib_qp *qp;

	qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(nic->test, qp);
	qp->ibqp.device = &nic->dev->ibdev;
	qp->ibqp.qp_type = type;
	qp->ibqp.pd = &pd->ibpd;
	qp->ibqp.send_cq = &cq->ibcq;
	qp->ibqp.recv_cq = &cq->ibcq;
	qp->ibqp.srq = srq ? &srq->ibsrq : NULL;
	return keep(nic, myna_create_qp(&qp->ibqp, &init, udata), drop_qp, qp);
}

struct myna_ib_qp *make_qp(struct fake_nic *nic, enum ib_qp_type type, struct myna_ib_cq *cq,
			   struct myna_ib_srq *srq)
{
	return create_qp(nic, type, cq ?: make_cq(nic, 15), srq, NULL);
}

struct myna_ib_qp *make_dct(struct fake_nic *nic, u64 key)
{
	struct mlx5_ib_create_qp req = { .flags = MLX5_QP_FLAG_TYPE_DCT, .access_key = key };
	struct ib_udata *udata = make_udata(nic, &req, sizeof(req), 0);

	return create_qp(nic, IB_QPT_DRIVER, make_cq(nic, 15), make_srq(nic, 3), udata);
}

/* The attributes that the specification requires on the way up to @state */
static int required(enum ib_qp_type type, enum ib_qp_state state)
{
	int rc = type == IB_QPT_RC ? ~0 : 0, connected = type == IB_QPT_UD ? 0 : ~0;

	switch (state) {
	case IB_QPS_INIT:
		return IB_QP_PKEY_INDEX | IB_QP_PORT |
		       (connected ? IB_QP_ACCESS_FLAGS : IB_QP_QKEY);
	case IB_QPS_RTR:
		return (connected & (IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN)) |
		       (rc & (IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER));
	case IB_QPS_RTS:
		return IB_QP_SQ_PSN | (rc & (IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
					     IB_QP_MAX_QP_RD_ATOMIC));
	default:
		return 0;
	}
}

int move_qp(struct myna_ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = {
		.qp_state = state, .port_num = 1, .path_mtu = IB_MTU_1024, .dest_qp_num = 0x300,
		.ah_attr = { .ah_flags = IB_AH_GRH, .grh.sgid_attr = &roce_v2_gid },
		.max_dest_rd_atomic = 1,
	};

	return myna_modify_qp(&qp->ibqp, &attr, IB_QP_STATE | required(qp->ibqp.qp_type, state),
			      NULL);
}

struct myna_ib_qp *make_ready_qp(struct fake_nic *nic, enum ib_qp_type type, struct myna_ib_cq *cq,
				 struct myna_ib_srq *srq)
{
	struct myna_ib_qp *qp = make_qp(nic, type, cq, srq);

	for (int state = IB_QPS_INIT; state <= IB_QPS_RTS; state++)
		KUNIT_ASSERT_EQ(nic->test, move_qp(qp, state), 0);
	fake_nic_forget(nic);
	return qp;
}
