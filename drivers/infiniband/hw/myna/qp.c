// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying QPs. One buffer holds the receive queue, then the send queue. */
#include "verbs.h"

/* With a parent domain's allocator, several rings can share a page. */
#define RING_ALIGN	(PAGE_SIZE >> MYNA_LOG_PAGE_PARTS)

#define DC_FLAGS	(MLX5_QP_FLAG_TYPE_DCT | MLX5_QP_FLAG_TYPE_DCI)
#define USER_FLAGS	(DC_FLAGS | MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_SCATTER_CQE | \
			 MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_DCI_STREAM)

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
	case MYNA_QPT_UMR:
		return req ? -EOPNOTSUPP : MLX5_QP_ST_REG_UMR;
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
	return !size || (cq && is_power_of_2(size) && size <= dev->caps.max_ring);
}

static int take_user_rings(struct myna_ib_qp *qp, const struct mlx5_ib_create_qp *req,
			   struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);

	if (!(req->flags & MLX5_QP_FLAG_UAR_PAGE_INDEX))
		return -EOPNOTSUPP;
	if (!valid_user_size(dev, req->sq_wqe_count, qp->ibqp.send_cq) ||
	    !valid_user_size(dev, req->rq_wqe_count, qp->ibqp.recv_cq) ||
	    (req->sq_wqe_count && qp->cap.max_send_sge > dev->attr.max_send_sge))
		return -EINVAL;

	if (req->rq_wqe_count) {
		if (!has_own_rq(qp) || req->rq_wqe_shift < ilog2(MLX5_SEND_WQE_DS) ||
		    req->rq_wqe_shift > ilog2(dev->caps.max_recv_wqe))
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

	if (cap->max_send_wr > dev->caps.max_ring || cap->max_send_sge > dev->attr.max_send_sge ||
	    cap->max_inline_data > dev->caps.max_send_wqe)
		return -EINVAL;

	wqe_size = myna_max_send_wqe(qp->st, cap);
	span = DIV_ROUND_UP(wqe_size, MLX5_SEND_WQE_BB);
	/* Consumers ask for max_qp_wr requests, however long those are. */
	cap->max_send_wr = clamp_t(u32, cap->max_send_wr, 1, dev->caps.max_ring / span);
	qp->sq.max_wr = cap->max_send_wr;
	qp->sq.size = roundup_pow_of_two(qp->sq.max_wr * span);
	if (wqe_size > dev->caps.max_send_wqe)
		return -EINVAL;

	if (!has_own_rq(qp)) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
		return 0;
	}
	if (cap->max_recv_wr > dev->caps.max_ring || cap->max_recv_sge > dev->attr.max_recv_sge)
		return -EINVAL;

	/* The send queue follows, and must start on a whole block. */
	qp->rq.log_stride = order_base_2(max(cap->max_recv_sge, 1U) * MLX5_SEND_WQE_DS);
	qp->rq.size = roundup_pow_of_two(max3(cap->max_recv_wr, 1U,
					      (u32)MLX5_SEND_WQE_BB >> qp->rq.log_stride));
	cap->max_recv_wr = max(cap->max_recv_wr, 1U);
	qp->rq.max_wr = cap->max_recv_wr;
	return 0;
}

static int init_kernel_wq(struct myna_ib_wq *wq, u32 offset)
{
	if (!wq->size)
		return 0;

	wq->offset = offset;
	wq->slots = kvcalloc(wq->size, sizeof(*wq->slots), GFP_KERNEL);
	return wq->slots ? 0 : -ENOMEM;
}

static int make_kernel_rings(struct myna_ib_qp *qp)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	int err;

	if (!qp->ibqp.send_cq || !qp->ibqp.recv_cq)
		return -EINVAL;

	err = size_kernel_rings(qp);
	if (err)
		return err;

	qp->draft = kmalloc(myna_max_send_wqe(qp->st, &qp->cap), GFP_KERNEL);
	if (!qp->draft)
		return -ENOMEM;

	return myna_buf_alloc(dev, &qp->buf, wq_bytes(&qp->rq) + wq_bytes(&qp->sq)) ?:
	       init_kernel_wq(&qp->rq, 0) ?:
	       init_kernel_wq(&qp->sq, wq_bytes(&qp->rq)) ?:
	       myna_record_alloc(dev, &qp->record);
}

/* If the adapter still holds the QP, the memory that the adapter uses must stay. */
static void release_parts(struct myna_ib_qp *qp, bool adapter_holds)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);

	if (!adapter_holds) {
		myna_record_release(dev, &qp->record);
		myna_buf_release(dev, &qp->buf);
	}
	myna_uar_put(qp->uar);
	kvfree(qp->sq.slots);
	kvfree(qp->rq.slots);
	kfree(qp->draft);
}

static int prepare_user(struct myna_ib_qp *qp, struct ib_udata *udata)
{
	const struct myna_ib_caps *caps = &to_myna_dev(qp->ibqp.device)->caps;
	struct mlx5_ib_create_qp req;
	int err, st;

	err = myna_udata_read(udata, &req, sizeof(req), offsetofend(typeof(req), access_key));
	if (err)
		return err;

	st = service_type(qp->ibqp.qp_type, &req);
	if (st < 0)
		return st;
	if (req.flags & ~USER_FLAGS || req.ece_options || (req.flags & DC_FLAGS && !caps->dc))
		return -EOPNOTSUPP;
	if (req.uidx > MYNA_24BIT)
		return -EINVAL;

	qp->st = st;
	qp->user_index = req.uidx;
	qp->user_flags = req.flags;
	if (req.flags & MLX5_QP_FLAG_DCI_STREAM) {
		qp->streams = req.dci_streams;
		if (st != MLX5_QP_ST_DCI || qp->streams.log_num_concurent > caps->log_max_streams ||
		    qp->streams.log_num_errored > caps->log_max_failed_streams)
			return -EINVAL;
	}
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

/* The fields that CREATE_QP and every transition with a context have in common */
void myna_qp_name_owners(const struct myna_ib_qp *qp, void *qpc)
{
	const struct ib_qp *ibqp = &qp->ibqp;
	const struct myna_ib_pd *pd;

	pd = ibqp->pd ? to_myna_pd(ibqp->pd) : &to_myna_dev(ibqp->device)->placeholders->pd;
	MLX5_SET(qpc, qpc, st, qp->st);
	MLX5_SET(qpc, qpc, pm_state, MLX5_QP_PM_MIGRATED);
	MLX5_SET(qpc, qpc, pd, pd->pdn);
	/* Like mlx5_ib, name a DCI's CQs only when creating it. */
	if (qp->st == MLX5_QP_ST_DCI && qp->in_adapter)
		return;
	if (ibqp->send_cq)
		MLX5_SET(qpc, qpc, cqn_snd, to_myna_cq(ibqp->send_cq)->bus.cqn);
	if (ibqp->recv_cq && qp->st != MLX5_QP_ST_XRC)
		MLX5_SET(qpc, qpc, cqn_rcv, to_myna_cq(ibqp->recv_cq)->bus.cqn);
}

/* Where a QP has no PD, CQ, SRQ or XRC domain of its own, it names a placeholder. */
static void name_resources(const struct myna_ib_qp *qp, const struct ib_qp_init_attr *init,
			   void *qpc)
{
	const struct myna_ib_placeholders *spare = to_myna_dev(qp->ibqp.device)->placeholders;
	const struct myna_ib_srq *srq = qp->st == MLX5_QP_ST_XRC ? &spare->xrc_srq : &spare->srq;
	const struct myna_ib_xrcd *xrcd = &spare->xrcds[1];
	const struct ib_qp *ibqp = &qp->ibqp;

	if (ibqp->qp_type == IB_QPT_XRC_TGT) {
		xrcd = to_myna_xrcd(init->xrcd);
		MLX5_SET(qpc, qpc, cqn_snd, spare->cq.bus.cqn);
	} else if (ibqp->srq && qp->st != MLX5_QP_ST_XRC) {
		srq = to_myna_srq(ibqp->srq);
		xrcd = &spare->xrcds[0];
	}

	myna_qp_name_owners(qp, qpc);
	if (qp->st == MLX5_QP_ST_XRC)
		MLX5_SET(qpc, qpc, cqn_rcv, spare->cq.bus.cqn);
	MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, srq->srqn);
	MLX5_SET(qpc, qpc, xrcd, xrcd->xrcdn);
	if (qp->rq.size)
		MLX5_SET(qpc, qpc, rq_type, MLX5_NON_ZERO_RQ);
	else
		MLX5_SET(qpc, qpc, rq_type, has_own_rq(qp) ? MLX5_ZERO_LEN_RQ : MLX5_SRQ_RQ);
}

static void describe_rings(const struct myna_ib_qp *qp, void *qpc)
{
	MLX5_SET(qpc, qpc, no_sq, !qp->sq.size);
	if (qp->sq.size)
		MLX5_SET(qpc, qpc, log_sq_size, ilog2(qp->sq.size));
	if (qp->rq.size) {
		MLX5_SET(qpc, qpc, log_rq_size, ilog2(qp->rq.size));
		MLX5_SET(qpc, qpc, log_rq_stride, qp->rq.log_stride - ilog2(MLX5_SEND_WQE_DS));
	}
	if (qp->buf.npages)
		MLX5_SET(qpc, qpc, log_page_size, myna_buf_log_page_size(&qp->buf));
	if (qp->buf.umem)
		MLX5_SET(qpc, qpc, page_offset, ib_umem_offset(qp->buf.umem) / RING_ALIGN);
	MLX5_SET64(qpc, qpc, dbr_addr, qp->record.dma);
}

/* libmlx5 can take a short message from the CQE, if the adapter cares to put it there. */
static void allow_scatter_to_cqe(const struct myna_ib_qp *qp, void *qpc)
{
	struct ib_cq *send_cq = qp->ibqp.send_cq, *recv_cq = qp->ibqp.recv_cq;
	bool requester = qp->st == MLX5_QP_ST_RC || qp->st == MLX5_QP_ST_DCI;

	if (recv_cq && (qp->st == MLX5_QP_ST_RC || qp->st == MLX5_QP_ST_UC))
		MLX5_SET(qpc, qpc, cs_res,
			 myna_cq_is_wide(recv_cq) ? MYNA_RESPONSE_IN_64 : MYNA_RESPONSE_IN_32);
	if (send_cq && requester &&
	    (qp->signal_all || qp->user_flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE))
		MLX5_SET(qpc, qpc, cs_req,
			 myna_cq_is_wide(send_cq) ? MYNA_REQUEST_IN_64 : MYNA_REQUEST_IN_32);
}

static int create_in_adapter(struct myna_ib_qp *qp, const struct ib_qp_init_attr *init)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	void *in, *qpc;
	u32 inlen;
	int err;

	in = myna_cmd_alloc_in(MLX5_CMD_OP_CREATE_QP, MLX5_ST_SZ_BYTES(create_qp_in), &qp->buf,
			       &inlen);
	if (!in)
		return -ENOMEM;

	if (qp->uar && qp->st != MLX5_QP_ST_XRC)
		qp->devx = to_myna_pd(qp->ibqp.pd)->devx;
	myna_cmd_set_owner(in, qp->devx);
	qpc = MLX5_ADDR_OF(create_qp_in, in, qpc);
	name_resources(qp, init, qpc);
	describe_rings(qp, qpc);
	MLX5_SET(qpc, qpc, log_num_dci_stream_channels, qp->streams.log_num_concurent);
	MLX5_SET(qpc, qpc, log_num_dci_errored_streams, qp->streams.log_num_errored);
	MLX5_SET(qpc, qpc, ts_format, dev->caps.ts_format);
	MLX5_SET(qpc, qpc, user_index, qp->uar ? qp->user_index : MYNA_NO_USER_INDEX);
	if (qp->uar)
		MLX5_SET(qpc, qpc, uar_page, qp->uar->uarn);
	else if (myna_qp_is_kernel(qp))
		MLX5_SET(qpc, qpc, uar_page, dev->bus->uarn);
	/* Only such a QP may give the adapter DMA addresses. */
	MLX5_SET(qpc, qpc, fre, myna_qp_is_privileged(qp));
	MLX5_SET(qpc, qpc, rlky, myna_qp_is_privileged(qp));
	if (qp->user_flags & MLX5_QP_FLAG_SCATTER_CQE && dev->caps.scatter_to_cqe)
		allow_scatter_to_cqe(qp, qpc);

	err = myna_cmd_run(dev, in, inlen, &qp->qpn);
	kvfree(in);
	qp->in_adapter = !err;
	return err;
}

static void deliver_event(struct myna_ib_listener *listener, enum ib_event_type type)
{
	struct ib_qp *ibqp = &container_of(listener, struct myna_ib_qp, listener)->ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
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
	if (!myna_qp_is_kernel(qp))
		return;

	qp->after_registration = false;
	rewind_wq(&qp->sq, qp->ibqp.send_cq, &qp->record.cpu[MLX5_SND_DBR]);
	rewind_wq(&qp->rq, qp->ibqp.recv_cq, &qp->record.cpu[MLX5_RCV_DBR]);
}

int myna_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	struct mlx5_ib_create_qp_resp resp = {};
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	int err;

	if (init->create_flags || init->rwq_ind_tbl)
		return -EOPNOTSUPP;

	mutex_init(&qp->mutex);
	INIT_LIST_HEAD(&qp->groups);
	myna_listener_init(&qp->listener, deliver_event);
	init_wq(qp, &qp->sq);
	init_wq(qp, &qp->rq);
	qp->sq.log_stride = ilog2(MLX5_SEND_WQE_BB);
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->cap = init->cap;
	qp->counter_set = dev->port_counters;
	qp->counting_in = dev->port_counters;

	err = (udata ? prepare_user(qp, udata) : prepare_kernel(qp)) ?:
	      myna_udata_write(udata, &resp, sizeof(resp));
	/* A DCT has only a number until it goes to RTR. */
	if (!err)
		err = qp->st == MLX5_QP_ST_DCT ? myna_dct_reserve(qp) : create_in_adapter(qp, init);
	if (err) {
		release_parts(qp, false);
		return err;
	}

	init->cap = qp->cap;
	if (qp->st == MLX5_QP_ST_DCT)
		return 0;

	ibqp->qp_num = qp->st == MLX5_QP_ST_QP1 ? MYNA_QP1 : qp->qpn;
	if (myna_qp_is_kernel(qp)) {
		join_cq(&qp->sq, ibqp->send_cq);
		join_cq(&qp->rq, ibqp->recv_cq);
	}
	err = myna_listen(dev, MYNA_IB_QPS, qp->qpn, &qp->listener);
	if (err)
		myna_destroy_qp(ibqp, udata);
	return err;
}

int myna_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	bool destroyed;

	if (qp->st == MLX5_QP_ST_DCT) {
		myna_dct_destroy(qp);
		return 0;
	}

	/* restrack can still query the QP, until after this function returns. */
	mutex_lock(&qp->mutex);
	if (qp->state != IB_QPS_RESET)
		myna_cmd_destroy_for(dev, qp->devx, MLX5_CMD_OP_2RST_QP, qp->qpn);
	qp->in_adapter = false;
	mutex_unlock(&qp->mutex);

	/* No CQE or table entry may be left when the adapter reuses the QP number. */
	myna_qp_rewind(qp);
	myna_unlisten(dev, MYNA_IB_QPS, qp->qpn, &qp->listener);
	if (myna_qp_is_kernel(qp)) {
		leave_cq(&qp->sq, ibqp->send_cq);
		leave_cq(&qp->rq, ibqp->recv_cq);
	}

	destroyed = myna_cmd_destroy_for(dev, qp->devx, MLX5_CMD_OP_DESTROY_QP, qp->qpn);
	release_parts(qp, !destroyed);
	return 0;
}
