// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. Their WQEs complete in any order, so the free ones form a list. */
#include "verbs.h"

static struct mlx5_wqe_srq_next_seg *wqe_at(const struct myna_ib_srq *srq, u16 index)
{
	return srq->buf.cpu + ((size_t)index << srq->log_stride);
}

/* A WQE's link takes the room of one entry. */
static u32 max_sge(const struct myna_ib_srq *srq)
{
	return BIT(srq->log_stride) / sizeof(struct mlx5_wqe_data_seg) - 1;
}

static int take_user_ring(struct myna_ib_srq *srq, struct ib_udata *udata, void *ctx)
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

	MLX5_SET(myna_srqc, ctx, user_index, req.uidx);
	return myna_buf_pin_ring(dev, &srq->buf, req.buf_addr, srq->size << srq->log_stride,
				 PAGE_SIZE) ?:
	       myna_record_pin(dev, &srq->record, req.db_addr);
}

static int make_kernel_ring(struct myna_ib_srq *srq)
{
	int err;

	srq->wr_ids = kvcalloc(srq->size, sizeof(*srq->wr_ids), GFP_KERNEL);
	if (!srq->wr_ids)
		return -ENOMEM;

	err = myna_buf_alloc(&srq->buf, srq->size << srq->log_stride);
	if (err)
		return err;

	srq->last_free = srq->size - 1;
	for (u32 i = 0; i < srq->last_free; i++)
		wqe_at(srq, i)->next_wqe_index = cpu_to_be16(i + 1);
	return myna_record_alloc(&srq->record);
}

static void release_ring(struct myna_ib_srq *srq)
{
	myna_record_release(&srq->record);
	myna_buf_release(&srq->buf);
	kvfree(srq->wr_ids);
}

static int create_in_nic(struct myna_ib_srq *srq, const struct ib_srq_init_attr *init, u32 *in)
{
	void *ctx = MYNA_CTX(srq, in);

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_SRQ, 0, 0);
	MLX5_SET(srqc, ctx, pd, to_myna_pd(srq->ibsrq.pd)->pdn);
	MLX5_SET(srqc, ctx, log_srq_size, ilog2(srq->size));
	MLX5_SET(srqc, ctx, log_rq_stride, srq->log_stride - ilog2(MLX5_SEND_WQE_DS));
	MLX5_SET(srqc, ctx, log_page_size, myna_buf_log_page_size(&srq->buf));
	MLX5_SET64(srqc, ctx, dbr_addr, srq->record.dma);
	if (init->srq_type == IB_SRQT_XRC) {
		MLX5_SET(srqc, ctx, xrcd, to_myna_xrcd(init->ext.xrc.xrcd)->xrcdn);
		MLX5_SET(srqc, ctx, cqn, to_myna_cq(init->ext.cq)->cqn);
	}
	return myna_cmd_run_pages(to_myna_dev(srq->ibsrq.device), in,
				  MLX5_ST_SZ_BYTES(myna_srq_cmd), &srq->buf, &srq->srqn);
}

int myna_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibsrq->device);
	u32 in[MLX5_ST_SZ_DW(myna_srq_cmd)] = {};
	struct mlx5_ib_create_srq_resp resp = {};
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);
	struct ib_srq_attr *attr = &init->attr;
	int err;

	/* A kernel work request has no field for an XRC SRQ's number. */
	if (init->srq_type != IB_SRQT_BASIC && (init->srq_type != IB_SRQT_XRC || !udata))
		return -EOPNOTSUPP;
	if (attr->max_wr > dev->attr.max_srq_wr || attr->max_sge > dev->attr.max_srq_sge)
		return -EINVAL;

	spin_lock_init(&srq->lock);
	srq->size = roundup_pow_of_two(attr->max_wr + 1);
	srq->log_stride = order_base_2((max(attr->max_sge, 1U) + 1) * MLX5_SEND_WQE_DS);
	err = udata ? take_user_ring(srq, udata, MYNA_CTX(srq, in)) : make_kernel_ring(srq);
	if (!err)
		err = create_in_nic(srq, init, in);
	if (err) {
		release_ring(srq);
		return err;
	}

	attr->max_wr = srq->size - 1;
	attr->max_sge = max_sge(srq);
	if (init->srq_type == IB_SRQT_XRC)
		ibsrq->ext.xrc.srq_num = srq->srqn;

	resp.srqn = srq->srqn;
	err = xa_insert(&dev->srqs, srq->srqn, srq, GFP_KERNEL_ACCOUNT) ?:
	      myna_udata_write(udata, &resp, sizeof(resp));
	if (err)
		myna_destroy_srq(ibsrq, udata);
	return err;
}

int myna_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibsrq->device);
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);

	/* This comes first, as the adapter may give the number out again at once. */
	xa_cmpxchg(&dev->srqs, srq->srqn, srq, NULL, 0);
	myna_eq_sync(&dev->async_eq);
	myna_cmd_destroy(dev, MLX5_CMD_OP_DESTROY_SRQ, srq->srqn);
	release_ring(srq);
	return 0;
}

int myna_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		    struct ib_udata *udata)
{
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);
	u32 in[MLX5_ST_SZ_DW(arm_rq_in)] = {};

	if (mask & ~IB_SRQ_LIMIT)
		return -EOPNOTSUPP;
	if (!mask)
		return 0;
	if (attr->srq_limit >= srq->size)
		return -EINVAL;

	myna_cmd_header(in, MLX5_CMD_OP_ARM_RQ, MLX5_ARM_RQ_IN_OP_MOD_SRQ, srq->srqn);
	MLX5_SET(arm_rq_in, in, lwm, attr->srq_limit);
	return myna_cmd_run(to_myna_dev(ibsrq->device), in, sizeof(in), NULL);
}

int myna_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct myna_ib_srq *srq = to_myna_srq(ibsrq);
	u32 out[MLX5_ST_SZ_DW(myna_srq_cmd)];
	int err;

	err = myna_cmd_query(to_myna_dev(ibsrq->device), MLX5_CMD_OP_QUERY_SRQ, srq->srqn, out,
			     sizeof(out));
	if (err)
		return err;

	attr->max_wr = srq->size - 1;
	attr->max_sge = max_sge(srq);
	attr->srq_limit = MLX5_GET(srqc, MYNA_CTX(srq, out), lwm);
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
	/* Pairs with the adapter's acquire, after which it reads the WQEs. */
	smp_store_release(srq->record.cpu, cpu_to_be32(srq->posted));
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
