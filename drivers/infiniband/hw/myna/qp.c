// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying QPs. One buffer holds the receive queue, then the send queue. */
#include "verbs.h"

#define FIRST_QPN	0x100
#define LAST_QPN	(IB_MULTICAST_QPN - 1)
/* With a parent domain's allocator, several rings can share a page. */
#define RING_ALIGN	(PAGE_SIZE >> MYNA_LOG_PAGE_PARTS)

#define DC_FLAGS	(MLX5_QP_FLAG_TYPE_DCT | MLX5_QP_FLAG_TYPE_DCI)
/* Scatter-to-CQE is only a permission, and the adapter never uses it. */
#define USER_FLAGS	(DC_FLAGS | MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_SCATTER_CQE | \
			 MLX5_QP_FLAG_ALLOW_SCATTER_CQE)

/* Numbers go round, so that late packets and events seldom find a new owner. */
static int alloc_qpn(struct myna_ib_dev *dev, u8 st)
{
	u32 from = max_t(u32, READ_ONCE(dev->next_qpn), FIRST_QPN);
	int qpn;

	if (st == MLX5_QP_ST_QP1)
		return ida_alloc_range(&dev->qpns, MYNA_QP1, MYNA_QP1, GFP_KERNEL);

	qpn = ida_alloc_range(&dev->qpns, from, LAST_QPN, GFP_KERNEL);
	if (qpn == -ENOSPC)
		qpn = ida_alloc_range(&dev->qpns, FIRST_QPN, LAST_QPN, GFP_KERNEL);
	if (qpn >= 0)
		WRITE_ONCE(dev->next_qpn, qpn < LAST_QPN ? qpn + 1 : FIRST_QPN);
	return qpn;
}

/* @req is NULL for the kernel's QPs, and for any XRC target. */
static int service_type(enum ib_qp_type type, const struct mlx5_ib_create_qp *req)
{
	u32 dc = req ? req->flags & DC_FLAGS : 0;

	if (dc && type != IB_QPT_DRIVER)
		return -EINVAL;

	switch (type) {
	case IB_QPT_RC:
		return MLX5_QP_ST_RC;
	case IB_QPT_UC:
		return MLX5_QP_ST_UC;
	case IB_QPT_UD:
		return MLX5_QP_ST_UD;
	case IB_QPT_GSI:
		return req ? -EOPNOTSUPP : MLX5_QP_ST_QP1;
	case IB_QPT_XRC_INI:
		return req ? MLX5_QP_ST_XRC : -EOPNOTSUPP;
	case IB_QPT_XRC_TGT:
		return MLX5_QP_ST_XRC;
	case IB_QPT_DRIVER:
		if (dc == MLX5_QP_FLAG_TYPE_DCI)
			return MLX5_QP_ST_DCI;
		return dc == MLX5_QP_FLAG_TYPE_DCT ? MLX5_QP_ST_DCT : -EINVAL;
	default:
		return -EOPNOTSUPP;
	}
}

static bool has_own_rq(const struct myna_ib_qp *qp)
{
	return !qp->ibqp.srq && qp->st != MLX5_QP_ST_XRC && qp->st != MLX5_QP_ST_DCI;
}

static size_t wq_bytes(const struct myna_ib_wq *wq)
{
	return (size_t)wq->size << wq->log_stride;
}

static bool valid_user_size(const struct myna_ib_dev *dev, u32 size, const struct ib_cq *cq)
{
	return !size || (cq && is_power_of_2(size) && size <= dev->attr.max_qp_wr);
}

static int take_user_rings(struct myna_ib_qp *qp, const struct mlx5_ib_create_qp *req,
			   struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);

	if (!(req->flags & MLX5_QP_FLAG_UAR_PAGE_INDEX))
		return -EOPNOTSUPP;
	if (!valid_user_size(dev, req->sq_wqe_count, qp->ibqp.send_cq) ||
	    !valid_user_size(dev, req->rq_wqe_count, qp->ibqp.recv_cq))
		return -EINVAL;

	if (req->rq_wqe_count) {
		if (!has_own_rq(qp) || req->rq_wqe_shift < ilog2(MLX5_SEND_WQE_DS) ||
		    req->rq_wqe_shift > ilog2(dev->limits.max_recv_wqe))
			return -EINVAL;
		qp->rq.size = req->rq_wqe_count;
		qp->rq.log_stride = req->rq_wqe_shift;
		qp->cap.max_recv_sge = BIT(qp->rq.log_stride) / MLX5_SEND_WQE_DS;
	}
	qp->cap.max_recv_wr = qp->rq.size;
	qp->sq.size = req->sq_wqe_count;

	qp->uar = myna_uar_get(udata, req->bfreg_index);
	if (!qp->uar)
		return -EINVAL;
	if (!qp->sq.size && !qp->rq.size)
		return 0;

	return myna_buf_pin_ring(dev, &qp->buf, req->buf_addr,
				 wq_bytes(&qp->rq) + wq_bytes(&qp->sq), RING_ALIGN) ?:
	       myna_record_pin(dev, &qp->record, req->db_addr);
}

/* Each queue takes at least one request, which a drain needs. */
static int size_kernel_rings(struct myna_ib_qp *qp)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	struct ib_qp_cap *cap = &qp->cap;
	u32 wqe_size, span;

	if (cap->max_send_wr > dev->attr.max_qp_wr || cap->max_send_sge > dev->attr.max_send_sge ||
	    cap->max_inline_data > dev->limits.max_send_wqe)
		return -EINVAL;

	wqe_size = myna_max_send_wqe(qp->st, cap);
	span = DIV_ROUND_UP(wqe_size, MLX5_SEND_WQE_BB);
	/* max_qp_wr counts blocks, but consumers take it for requests and ask for that many. */
	cap->max_send_wr = clamp_t(u32, cap->max_send_wr, 1, dev->attr.max_qp_wr / span);
	qp->sq.max_wr = cap->max_send_wr;
	qp->sq.size = roundup_pow_of_two(qp->sq.max_wr * span);
	if (wqe_size > dev->limits.max_send_wqe)
		return -EINVAL;

	if (!has_own_rq(qp)) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
		return 0;
	}
	if (cap->max_recv_wr > dev->attr.max_qp_wr || cap->max_recv_sge > dev->attr.max_recv_sge)
		return -EINVAL;

	/* The send queue follows, and must start on a whole block. */
	qp->rq.log_stride = order_base_2(max(cap->max_recv_sge, 1U) * MLX5_SEND_WQE_DS);
	qp->rq.size = roundup_pow_of_two(max3(cap->max_recv_wr, 1U,
					      (u32)MLX5_SEND_WQE_BB >> qp->rq.log_stride));
	cap->max_recv_wr = max(cap->max_recv_wr, 1U);
	qp->rq.max_wr = cap->max_recv_wr;
	return 0;
}

static int init_kernel_wq(struct myna_ib_qp *qp, struct myna_ib_wq *wq, size_t offset)
{
	if (!wq->size)
		return 0;

	wq->ring = qp->buf.cpu + offset;
	wq->slots = kvcalloc(wq->size, sizeof(*wq->slots), GFP_KERNEL);
	return wq->slots ? 0 : -ENOMEM;
}

static int make_kernel_rings(struct myna_ib_qp *qp)
{
	int err;

	if (!qp->ibqp.send_cq || !qp->ibqp.recv_cq)
		return -EINVAL;

	err = size_kernel_rings(qp);
	if (err)
		return err;

	qp->draft = kmalloc(myna_max_send_wqe(qp->st, &qp->cap), GFP_KERNEL);
	if (!qp->draft)
		return -ENOMEM;

	return myna_buf_alloc(&qp->buf, wq_bytes(&qp->rq) + wq_bytes(&qp->sq)) ?:
	       init_kernel_wq(qp, &qp->rq, 0) ?:
	       init_kernel_wq(qp, &qp->sq, wq_bytes(&qp->rq)) ?:
	       myna_record_alloc(&qp->record);
}

static void release_rings(struct myna_ib_qp *qp)
{
	myna_record_release(&qp->record);
	myna_buf_release(&qp->buf);
	myna_uar_put(qp->uar);
	kvfree(qp->sq.slots);
	kvfree(qp->rq.slots);
	kfree(qp->draft);
}

static int prepare_user(struct myna_ib_qp *qp, struct ib_udata *udata)
{
	struct mlx5_ib_create_qp req;
	int err, st;

	err = myna_udata_read(udata, &req, sizeof(req), offsetofend(typeof(req), access_key));
	if (err)
		return err;

	st = service_type(qp->ibqp.qp_type, &req);
	if (st < 0)
		return st;
	if (req.flags & ~USER_FLAGS || req.ece_options)
		return -EOPNOTSUPP;
	if (req.uidx > MYNA_24BIT)
		return -EINVAL;

	qp->st = st;
	qp->user_index = req.uidx;
	if (st != MLX5_QP_ST_DCT)
		return take_user_rings(qp, &req, udata);

	qp->dct.key = req.access_key;
	qp->cap = (struct ib_qp_cap){};
	return qp->ibqp.recv_cq && qp->ibqp.srq && qp->ibqp.srq->srq_type == IB_SRQT_BASIC ?
	       0 : -EINVAL;
}

static int prepare_kernel(struct myna_ib_qp *qp)
{
	int st = service_type(qp->ibqp.qp_type, NULL);

	if (st < 0)
		return st;

	qp->st = st;
	return qp->ibqp.qp_type == IB_QPT_XRC_TGT ? 0 : make_kernel_rings(qp);
}

static int create_in_nic(struct myna_ib_qp *qp, const struct ib_qp_init_attr *init)
{
	u32 in[MLX5_ST_SZ_DW(myna_qp_cmd)] = {};
	struct ib_qp *ibqp = &qp->ibqp;
	void *ctx = MYNA_CTX(qp, in);

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_QP, 0, ibqp->qp_num);
	MLX5_SET(qpc, ctx, st, qp->st);
	MLX5_SET(qpc, ctx, no_sq, !qp->sq.size);
	MLX5_SET(qpc, ctx, rq_type, MLX5_ZERO_LEN_RQ);
	if (ibqp->qp_type == IB_QPT_XRC_TGT) {
		MLX5_SET(qpc, ctx, xrcd, to_myna_xrcd(init->xrcd)->xrcdn);
		return myna_qp_publish(qp, in, MLX5_CMD_OP_DESTROY_QP);
	}

	MLX5_SET(qpc, ctx, pd, to_myna_pd(ibqp->pd)->pdn);
	MLX5_SET(qpc, ctx, rlky, qp->buf.cpu && rdma_is_kernel_res(&ibqp->pd->res));
	MLX5_SET(qpc, ctx, user_index, qp->user_index);
	MLX5_SET(qpc, ctx, uar_page, qp->uar ? qp->uar->uarn : 0);
	MLX5_SET64(qpc, ctx, dbr_addr, qp->record.dma);
	if (qp->buf.npages)
		MLX5_SET(qpc, ctx, log_page_size, myna_buf_log_page_size(&qp->buf));
	if (qp->buf.umem)
		MLX5_SET(qpc, ctx, page_offset, ib_umem_offset(qp->buf.umem) / RING_ALIGN);
	if (qp->sq.size) {
		MLX5_SET(qpc, ctx, log_sq_size, ilog2(qp->sq.size));
		MLX5_SET(qpc, ctx, cqn_snd, to_myna_cq(ibqp->send_cq)->cqn);
	}
	if (ibqp->recv_cq)
		MLX5_SET(qpc, ctx, cqn_rcv, to_myna_cq(ibqp->recv_cq)->cqn);
	if (qp->rq.size) {
		MLX5_SET(qpc, ctx, rq_type, MLX5_NON_ZERO_RQ);
		MLX5_SET(qpc, ctx, log_rq_size, ilog2(qp->rq.size));
		MLX5_SET(qpc, ctx, log_rq_stride, qp->rq.log_stride - ilog2(MLX5_SEND_WQE_DS));
	} else if (ibqp->srq) {
		MLX5_SET(qpc, ctx, rq_type, MLX5_SRQ_RQ);
		MLX5_SET(qpc, ctx, srqn_rmpn_xrqn, to_myna_srq(ibqp->srq)->srqn);
	}
	return myna_qp_publish(qp, in, MLX5_CMD_OP_DESTROY_QP);
}

static void init_wq(struct myna_ib_qp *qp, struct myna_ib_wq *wq)
{
	wq->qp = qp;
	spin_lock_init(&wq->lock);
	INIT_LIST_HEAD(&wq->node);
}

static void join_cq(struct myna_ib_wq *wq, struct ib_cq *ibcq)
{
	struct myna_ib_cq *cq = to_myna_cq(ibcq);

	spin_lock_irq(&cq->lock);
	list_add_tail(&wq->node, &cq->queues);
	spin_unlock_irq(&cq->lock);
}

static void leave_cq(struct myna_ib_wq *wq, struct ib_cq *ibcq)
{
	struct myna_ib_cq *cq = to_myna_cq(ibcq);

	spin_lock_irq(&cq->lock);
	myna_cq_forget_qp(cq, wq->qp);
	list_del(&wq->node);
	spin_unlock_irq(&cq->lock);
}

static void rewind_wq(struct myna_ib_wq *wq, struct ib_cq *ibcq, __be32 *counter)
{
	struct myna_ib_cq *cq = to_myna_cq(ibcq);

	spin_lock_irq(&cq->lock);
	myna_cq_forget_qp(cq, wq->qp);
	spin_lock(&wq->lock);
	wq->posted = 0;
	wq->completed = 0;
	wq->head = 0;
	wq->tail = 0;
	WRITE_ONCE(*counter, 0);
	spin_unlock(&wq->lock);
	spin_unlock_irq(&cq->lock);
}

/* Empty the queues of a QP that has been reset. The library does this for a user's. */
void myna_qp_rewind(struct myna_ib_qp *qp)
{
	if (!qp->buf.cpu)
		return;

	rewind_wq(&qp->sq, qp->ibqp.send_cq, &qp->record.cpu[MLX5_SND_DBR]);
	rewind_wq(&qp->rq, qp->ibqp.recv_cq, &qp->record.cpu[MLX5_RCV_DBR]);
}

int myna_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	struct mlx5_ib_create_qp_resp resp = {};
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	int err, qpn;

	if (init->create_flags || init->rwq_ind_tbl)
		return -EOPNOTSUPP;

	mutex_init(&qp->mutex);
	INIT_LIST_HEAD(&qp->groups);
	init_completion(&qp->dct.drained);
	init_wq(qp, &qp->sq);
	init_wq(qp, &qp->rq);
	qp->sq.log_stride = ilog2(MLX5_SEND_WQE_BB);
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->cap = init->cap;

	err = (udata ? prepare_user(qp, udata) : prepare_kernel(qp)) ?:
	      myna_udata_write(udata, &resp, sizeof(resp));
	if (err)
		goto err_release;

	qpn = alloc_qpn(dev, qp->st);
	if (qpn < 0) {
		err = qpn;
		goto err_release;
	}

	/* A DCT has only its number until it goes to RTR. */
	ibqp->qp_num = qpn;
	err = qp->st == MLX5_QP_ST_DCT ? 0 : create_in_nic(qp, init);
	if (err)
		goto err_free_qpn;

	if (qp->buf.cpu) {
		join_cq(&qp->sq, ibqp->send_cq);
		join_cq(&qp->rq, ibqp->recv_cq);
	}
	init->cap = qp->cap;
	return 0;

err_free_qpn:
	ida_free(&dev->qpns, qpn);
err_release:
	release_rings(qp);
	return err;
}

int myna_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	struct myna_ib_qp *qp = to_myna_qp(ibqp);

	/* restrack can still query the QP, until after we return. */
	mutex_lock(&qp->mutex);
	if (qp->st == MLX5_QP_ST_DCT)
		myna_dct_destroy(qp);
	else
		myna_cmd_destroy(dev, MLX5_CMD_OP_DESTROY_QP, ibqp->qp_num);
	qp->in_nic = false;
	mutex_unlock(&qp->mutex);

	if (qp->buf.cpu) {
		leave_cq(&qp->sq, ibqp->send_cq);
		leave_cq(&qp->rq, ibqp->recv_cq);
	}
	xa_cmpxchg(&dev->qps, ibqp->qp_num, qp, NULL, 0);
	myna_eq_sync(&dev->async_eq);
	ida_free(&dev->qpns, ibqp->qp_num);
	release_rings(qp);
	return 0;
}
