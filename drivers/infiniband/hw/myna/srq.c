// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. Their WQEs complete in any order, so the free ones form a list. */
#include "verbs.h"

static struct mlx5_wqe_srq_next_seg *wqe_at(const struct myna_ib_srq *srq, u16 index)
{
	return myna_buf_at(&srq->buf, (size_t)index << srq->log_stride);
}

/* A WQE's link takes the room of one entry. */
static u32 max_sge(const struct myna_ib_srq *srq)
{
	return BIT(srq->log_stride) / sizeof(struct mlx5_wqe_data_seg) - 1;
}

static int take_user_ring(struct myna_ib_srq *srq, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(srq->ibsrq.device);
	struct mlx5_ib_create_srq req;
	int err;

	err = myna_udata_read(udata, &req, sizeof(req), offsetofend(typeof(req), flags));
	if (err)
		return err;
	if (req.flags)
		return -EOPNOTSUPP;
	if (req.uidx > MYNA_24BIT || req.reserved0 || req.reserved1)
		return -EINVAL;

	srq->user_index = req.uidx;
	return myna_buf_pin_ring(dev, &srq->buf, req.buf_addr, srq->size << srq->log_stride,
				 PAGE_SIZE) ?:
	       myna_record_pin(dev, &srq->record, req.db_addr);
}

static int make_kernel_ring(struct myna_ib_srq *srq)
{
	struct myna_ib_dev *dev = to_myna_dev(srq->ibsrq.device);
	int err;

	srq->wr_ids = kvcalloc(srq->size, sizeof(*srq->wr_ids), GFP_KERNEL);
	if (!srq->wr_ids)
		return -ENOMEM;

	err = myna_buf_alloc(dev, &srq->buf, srq->size << srq->log_stride);
	if (err)
		return err;

	srq->last_free = srq->size - 1;
	for (u32 i = 0; i < srq->last_free; i++)
		wqe_at(srq, i)->next_wqe_index = cpu_to_be16(i + 1);
	return myna_record_alloc(dev, &srq->record);
}

static void release_ring(struct myna_ib_srq *srq)
{
	struct myna_ib_dev *dev = to_myna_dev(srq->ibsrq.device);

	myna_record_release(dev, &srq->record);
	myna_buf_release(dev, &srq->buf);
}

/* To the adapter, any other SRQ is a receive memory pool (RMP). */
static bool is_xrc(const struct myna_ib_srq *srq)
{
	return srq->ibsrq.srq_type == IB_SRQT_XRC;
}

static void describe_rmp(const struct myna_ib_srq *srq, void *rmpc)
{
	void *wq = MLX5_ADDR_OF(rmpc, rmpc, wq);

	MLX5_SET(rmpc, rmpc, state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(wq, wq, pd, to_myna_pd(srq->ibsrq.pd)->pdn);
	MLX5_SET(wq, wq, log_wq_sz, ilog2(srq->size));
	MLX5_SET(wq, wq, log_wq_stride, srq->log_stride);
	MLX5_SET(wq, wq, log_wq_pg_sz, myna_buf_log_page_size(&srq->buf));
	MLX5_SET64(wq, wq, dbr_addr, srq->record.dma);
}

static void describe_xrc(const struct myna_ib_srq *srq, const struct ib_srq_init_attr *init,
			 void *ctx)
{
	MLX5_SET(xrc_srqc, ctx, pd, to_myna_pd(srq->ibsrq.pd)->pdn);
	MLX5_SET(xrc_srqc, ctx, xrcd, to_myna_xrcd(init->ext.xrc.xrcd)->xrcdn);
	MLX5_SET(xrc_srqc, ctx, cqn, to_myna_cq(init->ext.cq)->bus.cqn);
	MLX5_SET(xrc_srqc, ctx, user_index, srq->buf.umem ? srq->user_index : MYNA_NO_USER_INDEX);
	MLX5_SET(xrc_srqc, ctx, log_xrc_srq_size, ilog2(srq->size));
	MLX5_SET(xrc_srqc, ctx, log_rq_stride, srq->log_stride - ilog2(MLX5_SEND_WQE_DS));
	MLX5_SET(xrc_srqc, ctx, log_page_size, myna_buf_log_page_size(&srq->buf));
	MLX5_SET(xrc_srqc, ctx, db_record_addr_h, upper_32_bits(srq->record.dma));
	MLX5_SET(xrc_srqc, ctx, db_record_addr_l, lower_32_bits(srq->record.dma) >> 2);
}

static int create_in_adapter(struct myna_ib_srq *srq, const struct ib_srq_init_attr *init)
{
	u32 inlen;
	void *in;
	int err;

	if (is_xrc(srq))
		in = myna_cmd_alloc_in(MLX5_CMD_OP_CREATE_XRC_SRQ,
				       MLX5_ST_SZ_BYTES(create_xrc_srq_in), &srq->buf, &inlen);
	else
		in = myna_cmd_alloc_in(MLX5_CMD_OP_CREATE_RMP, MLX5_ST_SZ_BYTES(create_rmp_in),
				       &srq->buf, &inlen);
	if (!in)
		return -ENOMEM;

	myna_cmd_set_owner(in, srq->devx);
	if (is_xrc(srq))
		describe_xrc(srq, init, MLX5_ADDR_OF(create_xrc_srq_in, in, xrc_srq_context_entry));
	else
		describe_rmp(srq, MLX5_ADDR_OF(create_rmp_in, in, ctx));
	err = myna_cmd_run(to_myna_dev(srq->ibsrq.device), in, inlen, &srq->srqn);
	kvfree(in);
	return err;
}

static void deliver_event(struct myna_ib_listener *listener, enum ib_event_type type)
{
	struct ib_srq *ibsrq = &container_of(listener, struct myna_ib_srq, listener)->ibsrq;
	struct ib_event event = { .device = ibsrq->device, .element.srq = ibsrq, .event = type };

	if (ibsrq->event_handler)
		ibsrq->event_handler(&event, ibsrq->srq_context);
}

int myna_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibsrq->device);
	struct mlx5_ib_create_srq_resp resp = {};
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);
	struct ib_srq_attr *attr = &init->attr;
	int err;

	/* A kernel work request has no field for an XRC SRQ's number. */
	if (init->srq_type != IB_SRQT_BASIC &&
	    (!is_xrc(srq) || (!udata && srq != &dev->placeholders->xrc_srq)))
		return -EOPNOTSUPP;
	if (attr->max_wr > dev->attr.max_srq_wr || attr->max_sge > dev->attr.max_srq_sge)
		return -EINVAL;

	/* Other processes share an XRC domain, so what is in one stays the kernel's. */
	srq->devx = is_xrc(srq) ? NULL : myna_devx_caller(udata);
	spin_lock_init(&srq->lock);
	myna_listener_init(&srq->listener, deliver_event);
	srq->size = roundup_pow_of_two(attr->max_wr + 1);
	srq->log_stride = order_base_2((max(attr->max_sge, 1U) + 1) * MLX5_SEND_WQE_DS);
	err = udata ? take_user_ring(srq, udata) : make_kernel_ring(srq);
	if (!err)
		err = create_in_adapter(srq, init);
	if (err) {
		release_ring(srq);
		kvfree(srq->wr_ids);
		return err;
	}

	attr->max_wr = srq->size - 1;
	attr->max_sge = max_sge(srq);
	if (is_xrc(srq))
		ibsrq->ext.xrc.srq_num = srq->srqn;

	resp.srqn = srq->srqn;
	err = myna_listen(dev, MYNA_IB_SRQS, srq->srqn, &srq->listener) ?:
	      myna_udata_write(udata, &resp, sizeof(resp)) ?:
	      myna_devx_publish(srq->devx, MYNA_IB_SRQ, srq->srqn, myna_uobject_of(ibsrq));
	if (err)
		myna_destroy_srq(ibsrq, udata);
	return err;
}

int myna_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibsrq->device);
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);
	int err = myna_devx_withdraw(srq->devx, MYNA_IB_SRQ, srq->srqn);

	if (err)
		return err;

	/* Leave the table first: the adapter may reuse the SRQ number at once. */
	myna_unlisten(dev, MYNA_IB_SRQS, srq->srqn, &srq->listener);
	if (myna_cmd_destroy_for(dev, srq->devx, is_xrc(srq) ? MLX5_CMD_OP_DESTROY_XRC_SRQ :
				 MLX5_CMD_OP_DESTROY_RMP, srq->srqn))
		release_ring(srq);
	kvfree(srq->wr_ids);
	return 0;
}

static int arm_rmp(struct myna_ib_srq *srq, u16 limit)
{
	u32 in[MLX5_ST_SZ_DW(modify_rmp_in)] = {};

	myna_cmd_header(in, MLX5_CMD_OP_MODIFY_RMP, 0, srq->srqn);
	myna_cmd_set_owner(in, srq->devx);
	MLX5_SET(modify_rmp_in, in, rmp_state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(modify_rmp_in, in, bitmask.lwm, 1);
	MLX5_SET(modify_rmp_in, in, ctx.state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(modify_rmp_in, in, ctx.wq.lwm, limit);
	return myna_cmd_run(to_myna_dev(srq->ibsrq.device), in, sizeof(in), NULL);
}

static int arm_xrc(struct myna_ib_srq *srq, u16 limit)
{
	u32 in[MLX5_ST_SZ_DW(arm_xrc_srq_in)] = {};

	myna_cmd_header(in, MLX5_CMD_OP_ARM_XRC_SRQ, MLX5_ARM_XRC_SRQ_IN_OP_MOD_XRC_SRQ, srq->srqn);
	MLX5_SET(arm_xrc_srq_in, in, lwm, limit);
	return myna_cmd_run(to_myna_dev(srq->ibsrq.device), in, sizeof(in), NULL);
}

int myna_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		    struct ib_udata *udata)
{
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);

	if (mask & ~IB_SRQ_LIMIT)
		return -EOPNOTSUPP;
	if (!mask)
		return 0;
	if (attr->srq_limit >= srq->size)
		return -EINVAL;

	return is_xrc(srq) ? arm_xrc(srq, attr->srq_limit) : arm_rmp(srq, attr->srq_limit);
}

/* Returns the reply to QUERY_XRC_SRQ or QUERY_RMP, for kfree(), or an error pointer. */
void *myna_srq_read(struct myna_ib_srq *srq)
{
	struct myna_ib_dev *dev = to_myna_dev(srq->ibsrq.device);

	if (is_xrc(srq))
		return myna_cmd_query(dev, MLX5_CMD_OP_QUERY_XRC_SRQ, 0, srq->srqn,
				      MLX5_ST_SZ_BYTES(query_xrc_srq_out));
	return myna_cmd_query(dev, MLX5_CMD_OP_QUERY_RMP, 0, srq->srqn,
			      MLX5_ST_SZ_BYTES(query_rmp_out));
}

int myna_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);
	void *out = myna_srq_read(srq);

	if (IS_ERR(out))
		return PTR_ERR(out);

	attr->max_wr = srq->size - 1;
	attr->max_sge = max_sge(srq);
	if (is_xrc(srq))
		attr->srq_limit = MLX5_GET(query_xrc_srq_out, out, xrc_srq_context_entry.lwm);
	else
		attr->srq_limit = MLX5_GET(query_rmp_out, out, rmp_context.wq.lwm);
	kfree(out);
	return 0;
}

static int post_one(struct myna_ib_srq *srq, const struct ib_recv_wr *wr)
{
	struct mlx5_wqe_srq_next_seg *link = wqe_at(srq, srq->first_free);
	int err;

	if (srq->first_free == srq->last_free)
		return -ENOMEM;

	err = myna_build_recv(wr, (void *)(link + 1), max_sge(srq));
	if (err)
		return err;

	srq->wr_ids[srq->first_free] = wr->wr_id;
	srq->first_free = be16_to_cpu(link->next_wqe_index);
	srq->posted++;
	return 0;
}

int myna_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr)
{
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&srq->lock, flags);
	for (; wr; wr = wr->next) {
		err = post_one(srq, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	/* Pairs with the adapter's read of the record, after which it reads the WQEs. */
	dma_wmb();
	WRITE_ONCE(*srq->record.cpu, cpu_to_be32(srq->posted));
	spin_unlock_irqrestore(&srq->lock, flags);
	return err;
}

/* Free a completed WQE and return its id. The caller's CQ lock has interrupts off. */
u64 myna_srq_retire(struct myna_ib_srq *srq, u16 index)
{
	u64 wr_id;

	index &= srq->size - 1;
	spin_lock(&srq->lock);
	wr_id = srq->wr_ids[index];
	wqe_at(srq, srq->last_free)->next_wqe_index = cpu_to_be16(index);
	srq->last_free = index;
	spin_unlock(&srq->lock);
	return wr_id;
}
