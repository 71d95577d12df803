// SPDX-License-Identifier: GPL-2.0
/* Completion queues: their commands. */
#include "verbs.h"

#define FIRST_ARM	(2 << 28)	/* a sequence number that the first arm, 0, cannot repeat */
#define CREATE_FLAGS	(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | \
			 IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)

/* One entry is kept for the CQE with which a resize ends the old ring. */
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
	struct myna_ib_dev *dev = to_myna_dev(cq->ibcq.device);
	struct mlx5_cqe64 *cqe;
	int err;

	cq->size = size;
	cq->cqe_size = sizeof(*cqe);
	err = myna_buf_alloc(dev, &cq->buf, size * sizeof(*cqe)) ?:
	      myna_record_alloc(dev, &cq->record);
	if (err)
		return err;

	/* The adapter's first pass clears the owner bits. */
	for (u32 i = 0; i < size; i++) {
		cqe = myna_buf_at(&cq->buf, i * sizeof(*cqe));
		cqe->op_own = FIELD_PREP(MYNA_CQE_OPCODE, MLX5_CQE_INVALID) | MLX5_CQE_OWNER_MASK;
	}
	cq->record.cpu[MYNA_CQ_DBR_ARM] = cpu_to_be32(FIRST_ARM);
	return 0;
}

static void release_ring(struct myna_ib_cq *cq)
{
	struct myna_ib_dev *dev = to_myna_dev(cq->ibcq.device);

	myna_record_release(dev, &cq->record);
	myna_buf_release(dev, &cq->buf);
}

static void describe_ring(void *cqc, const struct myna_ib_cq *cq, const struct myna_ib_buf *buf,
			  u32 size)
{
	MLX5_SET(cqc, cqc, cqe_sz, ilog2(cq->cqe_size / sizeof(struct mlx5_cqe64)));
	MLX5_SET(cqc, cqc, log_cq_size, ilog2(size));
	MLX5_SET(cqc, cqc, log_page_size, myna_buf_log_page_size(buf));
}

static int create_in_adapter(struct myna_ib_cq *cq, u32 size, u32 flags)
{
	struct myna_ib_dev *dev = to_myna_dev(cq->ibcq.device);
	u32 out[MLX5_ST_SZ_DW(create_cq_out)] = {};
	void *in, *cqc;
	u32 inlen;
	int err;

	in = myna_cmd_alloc_in(MLX5_CMD_OP_CREATE_CQ, MLX5_ST_SZ_BYTES(create_cq_in), &cq->buf,
			       &inlen);
	if (!in)
		return -ENOMEM;

	myna_cmd_set_owner(in, cq->devx);
	cqc = MLX5_ADDR_OF(create_cq_in, in, cq_context);
	describe_ring(cqc, cq, &cq->buf, size);
	MLX5_SET(cqc, cqc, oi, !!(flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN));
	MLX5_SET(cqc, cqc, uar_page, cq->uar ? cq->uar->uarn : dev->bus->uarn);
	MLX5_SET64(cqc, cqc, dbr_addr, cq->record.dma);
	err = myna_cmd_create_cq(dev, &cq->bus, in, inlen, out, sizeof(out));
	kvfree(in);
	return err;
}

static void deliver_event(struct myna_ib_listener *listener, enum ib_event_type type)
{
	struct ib_cq *ibcq = &container_of(listener, struct myna_ib_cq, listener)->ibcq;
	struct ib_event event = { .device = ibcq->device, .element.cq = ibcq, .event = type };

	if (ibcq->event_handler)
		ibcq->event_handler(&event, ibcq->cq_context);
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
	cq->devx = myna_devx_caller(udata);
	cq->bus.completion = myna_cq_completion;
	cq->bus.vector = attr->comp_vector;
	/* The poll worker runs on the interrupted CPU, where it would preempt the sender. */
	cq->bus.steer = ibcq->poll_ctx == IB_POLL_WORKQUEUE;
	myna_listener_init(&cq->listener, deliver_event);
	INIT_LIST_HEAD(&cq->node);
	mutex_init(&cq->resize_mutex);
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->queues);

	err = udata ? take_user_ring(cq, size, udata) : make_kernel_ring(cq, size);
	if (!err)
		err = create_in_adapter(cq, size, attr->flags);
	if (err) {
		release_ring(cq);
		myna_uar_put(cq->uar);
		return err;
	}

	if (!udata) {
		spin_lock_bh(&dev->cqs_lock);
		list_add_tail(&cq->node, &dev->kernel_cqs);
		spin_unlock_bh(&dev->cqs_lock);
	}

	resp.cqn = cq->bus.cqn;
	err = myna_listen(dev, MYNA_IB_CQS, cq->bus.cqn, &cq->listener) ?:
	      myna_udata_write(udata, &resp, sizeof(resp)) ?:
	      myna_devx_publish(cq->devx, MYNA_IB_CQ, cq->bus.cqn, myna_uobject_of(ibcq));
	if (err)
		myna_destroy_cq(ibcq, udata);
	return err;
}

int myna_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	struct myna_ib_cq *cq = to_myna_cq(ibcq);
	int err = myna_devx_withdraw(cq->devx, MYNA_IB_CQ, cq->bus.cqn);

	if (err)
		return err;

	spin_lock_bh(&dev->cqs_lock);
	list_del(&cq->node);
	spin_unlock_bh(&dev->cqs_lock);

	/* Leave the table first: the adapter may reuse the CQ number at once. */
	myna_unlisten(dev, MYNA_IB_CQS, cq->bus.cqn, &cq->listener);
	if (myna_cmd_destroy_cq(dev, &cq->bus))
		release_ring(cq);
	myna_uar_put(cq->uar);
	return 0;
}

/* MODIFY_CQ changes the fields that this selects. */
static void select_fields(void *in, u32 fields)
{
	*(__be32 *)MLX5_ADDR_OF(modify_cq_in, in, modify_field_select_resize_field_select) =
		cpu_to_be32(fields);
}

int myna_modify_cq(struct ib_cq *ibcq, u16 count, u16 period)
{
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	u32 in[MLX5_ST_SZ_DW(modify_cq_in)] = {};

	if (!dev->attr.cq_caps.max_cq_moderation_period)
		return -EOPNOTSUPP;
	if (period > dev->attr.cq_caps.max_cq_moderation_period)
		return -EINVAL;

	myna_cmd_header(in, MLX5_CMD_OP_MODIFY_CQ, 0, to_myna_cq(ibcq)->bus.cqn);
	myna_cmd_set_owner(in, to_myna_cq(ibcq)->devx);
	select_fields(in, MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT);
	MLX5_SET(modify_cq_in, in, cq_context.cq_period, period);
	MLX5_SET(modify_cq_in, in, cq_context.cq_max_count, count);
	return myna_cmd_run(dev, in, sizeof(in), NULL);
}

/* On success, @buf is the old ring. */
static int swap_rings(struct myna_ib_cq *cq, struct myna_ib_buf *buf, u32 size)
{
	u32 inlen;
	void *in;
	int err;

	in = myna_cmd_alloc_in(MLX5_CMD_OP_MODIFY_CQ, MLX5_ST_SZ_BYTES(modify_cq_in), buf, &inlen);
	if (!in)
		return -ENOMEM;

	myna_cmd_header(in, MLX5_CMD_OP_MODIFY_CQ, MLX5_CQ_OPMOD_RESIZE, cq->bus.cqn);
	myna_cmd_set_owner(in, cq->devx);
	select_fields(in, MLX5_MODIFY_CQ_MASK_LOG_SIZE | MLX5_MODIFY_CQ_MASK_PG_OFFSET |
			  MLX5_MODIFY_CQ_MASK_PG_SIZE);
	describe_ring(MLX5_ADDR_OF(modify_cq_in, in, cq_context), cq, buf, size);

	mutex_lock(&cq->resize_mutex);
	err = myna_cmd_run(to_myna_dev(cq->ibcq.device), in, inlen, NULL);
	if (!err) {
		swap(cq->buf, *buf);
		cq->ibcq.cqe = size - 1;
	}
	mutex_unlock(&cq->resize_mutex);
	kvfree(in);
	return err;
}

/* The library moves the unpolled entries afterwards, from the old ring that it still maps. */
int myna_resize_cq(struct ib_cq *ibcq, myna_cqe_count cqe, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	struct myna_ib_cq *cq = to_myna_cq(ibcq);
	struct mlx5_ib_resize_cq req;
	struct myna_ib_buf buf = {};
	u32 size;
	int err;

	if (!udata || !dev->caps.cq_resize)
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

	err = swap_rings(cq, &buf, size);
	/* An adapter that has not answered may yet begin to write to the new ring. */
	if (err != -ETIMEDOUT || myna_is_halted(dev))
		myna_buf_release(dev, &buf);
	return err;
}
