// SPDX-License-Identifier: GPL-2.0
/* Completion queues: their commands. */
#include "verbs.h"

#define CREATE_FLAGS	(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | \
			 IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)

/* One entry is kept for the mark that a resize leaves. */
static u32 ring_size(u32 cqe)
{
	return roundup_pow_of_two(cqe + 1);
}

static int take_user_ring(struct myna_ib_cq *cq, u32 size, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(cq->ibcq.device);
	struct mlx5_ib_create_cq req;
	int err;

	err = myna_udata_read(udata, &req, sizeof(req),
			      offsetofend(struct mlx5_ib_create_cq, uar_page_index));
	if (err)
		return err;
	if (req.flags != MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX || req.cqe_comp_en)
		return -EOPNOTSUPP;
	if ((req.cqe_size != 64 && req.cqe_size != 128) || req.reserved0 || req.reserved1)
		return -EINVAL;

	cq->cqe_size = req.cqe_size;
	cq->uar = myna_uar_get(udata, req.uar_page_index);
	if (!cq->uar)
		return -EINVAL;

	return myna_buf_pin_ring(dev, &cq->buf, req.buf_addr, size * cq->cqe_size, PAGE_SIZE) ?:
	       myna_record_pin(dev, &cq->record, req.db_addr);
}

static int make_kernel_ring(struct myna_ib_cq *cq, u32 size)
{
	struct mlx5_cqe64 *ring;
	int err;

	cq->size = size;
	cq->cqe_size = sizeof(*ring);
	err = myna_buf_alloc(&cq->buf, size * sizeof(*ring));
	if (err)
		return err;

	/* The adapter's first pass clears the owner bits. */
	ring = cq->buf.cpu;
	for (u32 i = 0; i < size; i++)
		ring[i].op_own = MLX5_CQE_OWNER_MASK;
	return myna_record_alloc(&cq->record);
}

static void release_ring(struct myna_ib_cq *cq)
{
	myna_record_release(&cq->record);
	myna_buf_release(&cq->buf);
	myna_uar_put(cq->uar);
}

static int create_in_nic(struct myna_ib_cq *cq, u32 size, u32 flags)
{
	u32 in[MLX5_ST_SZ_DW(myna_cq_cmd)] = {};
	void *ctx = MYNA_CTX(cq, in);
	u16 op_mod = 0;

	/* The poll worker runs on the interrupted CPU, where it would preempt the sender. */
	if (cq->ibcq.poll_ctx == IB_POLL_WORKQUEUE)
		op_mod = MYNA_CQ_OPMOD_STEER;

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_CQ, op_mod, 0);
	MLX5_SET(cqc, ctx, cqe_sz, ilog2(cq->cqe_size / sizeof(struct mlx5_cqe64)));
	MLX5_SET(cqc, ctx, oi, !!(flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN));
	MLX5_SET(cqc, ctx, log_cq_size, ilog2(size));
	MLX5_SET(cqc, ctx, log_page_size, myna_buf_log_page_size(&cq->buf));
	MLX5_SET(cqc, ctx, uar_page, cq->uar ? cq->uar->uarn : 0);
	MLX5_SET(cqc, ctx, c_eqn_or_apu_element, cq->eq->eqn);
	MLX5_SET64(cqc, ctx, dbr_addr, cq->record.dma);
	return myna_cmd_run_pages(cq->eq->dev, in, sizeof(in), &cq->buf, &cq->cqn);
}

static void leave_eq(struct myna_ib_cq *cq, struct myna_ib_eq *eq)
{
	xa_cmpxchg(&eq->cqs, cq->cqn, cq, NULL, 0);
	myna_eq_sync(eq);
}

int myna_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr, myna_cq_caller *caller)
{
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	struct ib_udata *udata = myna_cq_udata(caller);
	struct mlx5_ib_create_cq_resp resp = {};
	struct myna_ib_cq *cq = to_myna_cq(ibcq);
	u32 size;
	int err;

	if (attr->flags & ~CREATE_FLAGS)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > dev->attr.max_cqe ||
	    attr->comp_vector >= ibcq->device->num_comp_vectors)
		return -EINVAL;

	size = ring_size(attr->cqe);
	ibcq->cqe = size - 1;
	cq->eq = &dev->comp_eqs[attr->comp_vector];
	mutex_init(&cq->resize_mutex);
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->queues);

	err = udata ? take_user_ring(cq, size, udata) : make_kernel_ring(cq, size);
	if (!err)
		err = create_in_nic(cq, size, attr->flags);
	if (err) {
		release_ring(cq);
		return err;
	}

	resp.cqn = cq->cqn;
	err = xa_insert(&cq->eq->cqs, cq->cqn, cq, GFP_KERNEL_ACCOUNT) ?:
	      xa_insert(&dev->async_eq.cqs, cq->cqn, cq, GFP_KERNEL_ACCOUNT) ?:
	      myna_udata_write(udata, &resp, sizeof(resp));
	if (err)
		myna_destroy_cq(ibcq, udata);
	return err;
}

int myna_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	struct myna_ib_cq *cq = to_myna_cq(ibcq);

	/* Leave the tables first: the adapter may reuse the CQ number at once. */
	leave_eq(cq, cq->eq);
	leave_eq(cq, &dev->async_eq);
	myna_cmd_destroy(dev, MLX5_CMD_OP_DESTROY_CQ, cq->cqn);
	release_ring(cq);
	return 0;
}

int myna_modify_cq(struct ib_cq *ibcq, u16 count, u16 period)
{
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	u32 in[MLX5_ST_SZ_DW(myna_cq_cmd)] = {};
	void *ctx = MYNA_CTX(cq, in);

	if (period > dev->attr.cq_caps.max_cq_moderation_period)
		return -EINVAL;

	myna_cmd_header(in, MLX5_CMD_OP_MODIFY_CQ, 0, to_myna_cq(ibcq)->cqn);
	MLX5_SET(cqc, ctx, cq_period, period);
	MLX5_SET(cqc, ctx, cq_max_count, count);
	return myna_cmd_run(dev, in, sizeof(in), NULL);
}

/* The library moves the unpolled entries afterwards, from the old ring that it still maps. */
int myna_resize_cq(struct ib_cq *ibcq, myna_cqe_count cqe, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	u32 in[MLX5_ST_SZ_DW(myna_cq_cmd)] = {};
	struct myna_ib_cq *cq = to_myna_cq(ibcq);
	struct mlx5_ib_resize_cq req;
	struct myna_ib_buf buf = {};
	u32 size;
	int err;

	if (!udata)
		return -EOPNOTSUPP;

	err = myna_udata_read(udata, &req, sizeof(req), sizeof(req));
	if (err)
		return err;
	if (cqe < 1 || cqe > dev->attr.max_cqe || req.cqe_size != cq->cqe_size ||
	    req.reserved0 || req.reserved1)
		return -EINVAL;

	size = ring_size(cqe);
	err = myna_buf_pin_ring(dev, &buf, req.buf_addr, size * cq->cqe_size, PAGE_SIZE);
	if (err)
		return err;

	myna_cmd_header(in, MLX5_CMD_OP_MODIFY_CQ, MLX5_CQ_OPMOD_RESIZE, cq->cqn);
	MLX5_SET(cqc, MYNA_CTX(cq, in), log_cq_size, ilog2(size));
	MLX5_SET(cqc, MYNA_CTX(cq, in), log_page_size, myna_buf_log_page_size(&buf));

	mutex_lock(&cq->resize_mutex);
	err = myna_cmd_run_pages(dev, in, sizeof(in), &buf, NULL);
	if (!err) {
		swap(cq->buf, buf);
		ibcq->cqe = size - 1;
	}
	mutex_unlock(&cq->resize_mutex);

	myna_buf_release(&buf);
	return err;
}
