// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's work requests. A send WQE is drafted in one piece, and copied to
 * the ring only when it is whole and valid.
 */
#include "verbs.h"
#include "trace.h"

/* The types of QP that take a request, and the segments that it has */
enum {
	ON_RC = BIT(0),
	ON_UC = BIT(1),
	ON_UD = BIT(2),
	REMOTE = BIT(3),
	ATOMIC = BIT(4),
	IMMEDIATE = BIT(5),
	MAY_INLINE = BIT(6),
	ON_UMR = BIT(7),
};

#define UMR_HEAD	offsetofend(struct myna_umr_wqe, mkey)

#define RIGHTS_MASK	(MLX5_MKEY_MASK_LR | MLX5_MKEY_MASK_LW | MLX5_MKEY_MASK_RR | \
			 MLX5_MKEY_MASK_RW)

/* What a fast registration sets in its key */
#define REG_MASK	(MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_KEY | MLX5_MKEY_MASK_START_ADDR | \
			 MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_PAGE_SIZE | RIGHTS_MASK | \
			 MLX5_MKEY_MASK_EN_RINVAL | MLX5_MKEY_MASK_SMALL_FENCE)

#define SEND_LIKE	(ON_RC | ON_UC | ON_UD | MAY_INLINE)
#define WRITE_LIKE	(ON_RC | ON_UC | REMOTE | MAY_INLINE)

static const struct operation {
	u8 wqe_opcode;
	u8 wc_opcode;
	u8 traits;
} operations[] = {
	[IB_WR_SEND] = { MLX5_OPCODE_SEND, IB_WC_SEND, SEND_LIKE },
	[IB_WR_SEND_WITH_IMM] = { MLX5_OPCODE_SEND_IMM, IB_WC_SEND, SEND_LIKE | IMMEDIATE },
	[IB_WR_SEND_WITH_INV] = { MLX5_OPCODE_SEND_INVAL, IB_WC_SEND, ON_RC | MAY_INLINE },
	[IB_WR_RDMA_WRITE] = { MLX5_OPCODE_RDMA_WRITE, IB_WC_RDMA_WRITE, WRITE_LIKE },
	[IB_WR_RDMA_WRITE_WITH_IMM] = {
		MLX5_OPCODE_RDMA_WRITE_IMM, IB_WC_RDMA_WRITE, WRITE_LIKE | IMMEDIATE },
	[IB_WR_RDMA_READ] = { MLX5_OPCODE_RDMA_READ, IB_WC_RDMA_READ, ON_RC | REMOTE },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { MLX5_OPCODE_ATOMIC_CS, IB_WC_COMP_SWAP, ON_RC | ATOMIC },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { MLX5_OPCODE_ATOMIC_FA, IB_WC_FETCH_ADD, ON_RC | ATOMIC },
	[IB_WR_MASKED_ATOMIC_CMP_AND_SWP] = {
		MLX5_OPCODE_ATOMIC_MASKED_CS, IB_WC_MASKED_COMP_SWAP, ON_RC | ATOMIC },
	[IB_WR_MASKED_ATOMIC_FETCH_AND_ADD] = {
		MLX5_OPCODE_ATOMIC_MASKED_FA, IB_WC_MASKED_FETCH_ADD, ON_RC | ATOMIC },
	[IB_WR_LOCAL_INV] = { MLX5_OPCODE_UMR, IB_WC_LOCAL_INV, ON_RC | ON_UC },
	[IB_WR_REG_MR] = { MLX5_OPCODE_UMR, IB_WC_REG_MR, ON_RC | ON_UC },
	[MYNA_WR_RIGHTS] = { MLX5_OPCODE_UMR, IB_WC_REG_MR, ON_UMR },
};

static u8 type_trait(u8 st)
{
	if (st == MLX5_QP_ST_RC)
		return ON_RC;
	if (st == MLX5_QP_ST_REG_UMR)
		return ON_UMR;
	return st == MLX5_QP_ST_UC ? ON_UC : ON_UD;
}

static u32 inline_size(u32 bytes)
{
	return ALIGN(sizeof(struct mlx5_wqe_inline_seg) + bytes, MLX5_SEND_WQE_DS);
}

/* The most that build_send() writes. No atomic is longer than a registration. */
u32 myna_max_send_wqe(u8 st, const struct ib_qp_cap *cap)
{
	u32 size = sizeof(struct mlx5_wqe_ctrl_seg);

	size += max_t(u32, cap->max_send_sge * sizeof(struct mlx5_wqe_data_seg),
		      cap->max_inline_data ? inline_size(cap->max_inline_data) : 0);
	if (type_trait(st) == ON_UD)
		return size + sizeof(struct mlx5_av);
	return max(size + sizeof(struct mlx5_wqe_raddr_seg), UMR_HEAD + MYNA_INLINE_LIST);
}

/* Each put_*() writes segments at @at, and returns their end or an error pointer. */
static void *put_address(void *at, const struct ib_ud_wr *wr)
{
	struct mlx5_av *av = at;

	*av = to_myna_ah(wr->ah)->av;
	av->key.qkey.qkey = cpu_to_be32(wr->remote_qkey);
	av->dqp_dct = cpu_to_be32(MLX5_EXTENDED_UD_AV | (wr->remote_qpn & MYNA_24BIT));
	return av + 1;
}

static void *put_remote(void *at, u64 addr, u32 rkey)
{
	struct mlx5_wqe_raddr_seg *seg = at;

	*seg = (struct mlx5_wqe_raddr_seg){ .raddr = cpu_to_be64(addr), .rkey = cpu_to_be32(rkey) };
	return seg + 1;
}

static void *put_operands(void *at, u64 first, u64 second)
{
	__be64 *operands = at;

	operands[0] = cpu_to_be64(first);
	operands[1] = cpu_to_be64(second);
	return operands + 2;
}

static void *put_atomic(void *at, const struct ib_atomic_wr *wr)
{
	at = put_remote(at, wr->remote_addr, wr->rkey);
	switch (wr->wr.opcode) {
	case IB_WR_ATOMIC_CMP_AND_SWP:
		return put_operands(at, wr->swap, wr->compare_add);
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
		at = put_operands(at, wr->swap, wr->compare_add);
		return put_operands(at, wr->swap_mask, wr->compare_add_mask);
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		return put_operands(at, wr->compare_add, wr->compare_add_mask);
	default:
		return put_operands(at, wr->compare_add, 0);
	}
}

/* To the adapter a length of 0 means 2 GiB, and its top bit means inline data. */
static void *put_list(void *at, const struct ib_sge *sge, int count)
{
	struct mlx5_wqe_data_seg *seg = at;

	for (; count--; sge++) {
		if (sge->length & MLX5_INLINE_SEG)
			return ERR_PTR(-EINVAL);
		if (sge->length)
			*seg++ = (struct mlx5_wqe_data_seg){
				.byte_count = cpu_to_be32(sge->length),
				.lkey = cpu_to_be32(sge->lkey),
				.addr = cpu_to_be64(sge->addr),
			};
	}
	return seg;
}

static void *put_inline(void *at, const struct ib_send_wr *wr, u32 room)
{
	struct mlx5_wqe_inline_seg *seg = at;
	void *data = at + sizeof(*seg);
	u32 bytes = 0;

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > room - bytes)
			return ERR_PTR(-EINVAL);
		memcpy(data + bytes, (void *)(uintptr_t)sge->addr, sge->length);
		bytes += sge->length;
	}
	if (!bytes)
		return at;

	seg->byte_count = cpu_to_be32(MLX5_INLINE_SEG | bytes);
	return at + inline_size(bytes);
}

static u8 permissions(int access)
{
	return MLX5_PERM_LOCAL_READ |
	       (access & IB_ACCESS_LOCAL_WRITE ? MLX5_PERM_LOCAL_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_READ ? MLX5_PERM_REMOTE_READ : 0) |
	       (access & IB_ACCESS_REMOTE_WRITE ? MLX5_PERM_REMOTE_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_ATOMIC ? MLX5_PERM_ATOMIC : 0);
}

static void *put_invalidation(struct myna_umr_wqe *wqe, u32 key)
{
	memset((void *)wqe + sizeof(wqe->ctrl), 0, UMR_HEAD - sizeof(wqe->ctrl));
	wqe->ctrl.umr_mkey = cpu_to_be32(key);
	wqe->umr.flags = MLX5_UMR_INLINE;
	wqe->umr.mkey_mask = cpu_to_be64(MLX5_MKEY_MASK_FREE);
	wqe->mkey.status = MLX5_MKEY_STATUS_FREE;
	return (void *)wqe + UMR_HEAD;
}

static void *put_rights(struct myna_umr_wqe *wqe, const struct myna_ib_qp *qp,
			const struct myna_ib_rights_wr *rights)
{
	bool atomic = to_myna_dev(qp->ibqp.device)->caps.umr_atomic;

	memset((void *)wqe + sizeof(wqe->ctrl), 0, UMR_HEAD - sizeof(wqe->ctrl));
	wqe->ctrl.umr_mkey = cpu_to_be32(rights->key);
	wqe->umr.flags = MLX5_UMR_CHECK_FREE | MLX5_UMR_INLINE;
	wqe->umr.mkey_mask = cpu_to_be64(MLX5_MKEY_MASK_PD | RIGHTS_MASK |
					 (atomic ? MLX5_MKEY_MASK_A : 0));
	wqe->mkey.flags = permissions(rights->access);
	wqe->mkey.qpn_mkey7_0 = cpu_to_be32(MYNA_24BIT << 8 | (rights->key & U8_MAX));
	wqe->mkey.flags_pd = cpu_to_be32(rights->pdn);
	return (void *)wqe + UMR_HEAD;
}

static void *put_registration(struct myna_umr_wqe *wqe, const struct myna_ib_qp *qp,
			      const struct ib_reg_wr *reg)
{
	bool atomic = reg->access & IB_ACCESS_REMOTE_ATOMIC;
	const struct myna_ib_mr *mr = to_myna_mr(reg->mr);
	u32 bytes = mr->npages * sizeof(*mr->pages);
	/* The adapter reads a page list in units of 64 bytes. */
	u32 padded = ALIGN(bytes, MYNA_INLINE_LIST);
	struct mlx5_wqe_data_seg *list = (void *)wqe + UMR_HEAD;

	if (!bytes || (atomic && !to_myna_dev(qp->ibqp.device)->caps.umr_atomic))
		return ERR_PTR(-EINVAL);

	memset((void *)wqe + sizeof(wqe->ctrl), 0, UMR_HEAD - sizeof(wqe->ctrl));
	wqe->ctrl.umr_mkey = cpu_to_be32(reg->key);
	wqe->umr.flags = MLX5_UMR_CHECK_NOT_FREE;
	wqe->umr.xlt_octowords = cpu_to_be16(padded / MLX5_SEND_WQE_DS);
	wqe->umr.mkey_mask = cpu_to_be64(REG_MASK | (atomic ? MLX5_MKEY_MASK_A : 0));
	wqe->mkey.flags = MLX5_PERM_UMR_EN | permissions(reg->access) | MLX5_MKC_ACCESS_MODE_MTT;
	wqe->mkey.qpn_mkey7_0 = cpu_to_be32(MYNA_24BIT << 8 | (reg->key & U8_MAX));
	wqe->mkey.flags_pd = cpu_to_be32(MLX5_MKEY_REMOTE_INVAL);
	wqe->mkey.start_addr = cpu_to_be64(reg->mr->iova);
	wqe->mkey.len = cpu_to_be64(reg->mr->length);
	wqe->mkey.xlt_oct_size = cpu_to_be32(padded / MLX5_SEND_WQE_DS);
	wqe->mkey.log2_page_size = ilog2(reg->mr->page_size);

	if (padded == MYNA_INLINE_LIST) {
		wqe->umr.flags |= MLX5_UMR_INLINE;
		memcpy_and_pad(list, padded, mr->pages, bytes, 0);
		return (void *)list + padded;
	}

	list->byte_count = cpu_to_be32(padded);
	list->lkey = cpu_to_be32(qp->ibqp.pd->local_dma_lkey);
	list->addr = cpu_to_be64(mr->pages_dma);
	return list + 1;
}

static void *put_transfer(struct mlx5_wqe_ctrl_seg *ctrl, const struct myna_ib_qp *qp,
			  const struct ib_send_wr *wr, u8 traits)
{
	void *at = ctrl + 1;

	if ((u32)wr->num_sge > qp->cap.max_send_sge || (traits & ATOMIC && wr->num_sge != 1))
		return ERR_PTR(-EINVAL);

	if (traits & IMMEDIATE)
		ctrl->imm = wr->ex.imm_data;
	else if (wr->opcode == IB_WR_SEND_WITH_INV)
		ctrl->imm = cpu_to_be32(wr->ex.invalidate_rkey);

	if (type_trait(qp->st) == ON_UD)
		at = put_address(at, ud_wr(wr));
	else if (traits & REMOTE)
		at = put_remote(at, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
	else if (traits & ATOMIC)
		at = put_atomic(at, atomic_wr(wr));

	if (wr->send_flags & IB_SEND_INLINE && traits & MAY_INLINE)
		return put_inline(at, wr, qp->cap.max_inline_data);
	return put_list(at, wr->sg_list, wr->num_sge);
}

static u8 fence_of(const struct myna_ib_qp *qp, const struct ib_send_wr *wr)
{
	bool fence = wr->send_flags & IB_SEND_FENCE;

	if (wr->opcode == IB_WR_REG_MR && !fence)
		return to_myna_dev(qp->ibqp.device)->caps.umr_fence;
	if (wr->opcode == IB_WR_REG_MR)
		return MLX5_FENCE_MODE_STRONG_ORDERING;
	if (qp->after_registration)
		return fence ? MLX5_FENCE_MODE_SMALL_AND_FENCE : MLX5_FENCE_MODE_INITIATOR_SMALL;
	return fence ? MLX5_FENCE_MODE_FENCE : MLX5_FENCE_MODE_NONE;
}

static u8 control_flags(const struct myna_ib_qp *qp, const struct ib_send_wr *wr)
{
	unsigned int flags = wr->send_flags;

	return (qp->signal_all || flags & IB_SEND_SIGNALED ? MLX5_WQE_CTRL_CQ_UPDATE : 0) |
	       (flags & IB_SEND_SOLICITED ? MLX5_WQE_CTRL_SOLICITED : 0) | fence_of(qp, wr);
}

/* Draft @wr at @wqe, for the head of the send queue. Returns its size, or an errno. */
static int build_send(const struct myna_ib_qp *qp, const struct ib_send_wr *wr, void *wqe)
{
	struct mlx5_wqe_ctrl_seg *ctrl = wqe;
	const struct operation *op;
	u8 opcode, opmod = 0;
	void *end;

	if (wr->opcode >= ARRAY_SIZE(operations) || !operations[wr->opcode].traits)
		return -EOPNOTSUPP;

	op = &operations[wr->opcode];
	opcode = op->wqe_opcode;
	*ctrl = (struct mlx5_wqe_ctrl_seg){ .fm_ce_se = control_flags(qp, wr) };
	if (!(op->traits & type_trait(qp->st))) {
		/* ib_drain_sq() posts a WRITE to any type of QP, only to have it flushed. */
		if (READ_ONCE(qp->state) != IB_QPS_ERR)
			return -EINVAL;
		opcode = MLX5_OPCODE_NOP;
		end = ctrl + 1;
	} else if (wr->opcode == IB_WR_LOCAL_INV) {
		end = put_invalidation(wqe, wr->ex.invalidate_rkey);
	} else if (wr->opcode == IB_WR_REG_MR) {
		end = put_registration(wqe, qp, reg_wr(wr));
	} else if (wr->opcode == MYNA_WR_RIGHTS) {
		end = put_rights(wqe, qp, container_of(wr, struct myna_ib_rights_wr, wr));
	} else {
		end = put_transfer(ctrl, qp, wr, op->traits);
	}
	if (IS_ERR(end))
		return PTR_ERR(end);

	if (opcode == MLX5_OPCODE_ATOMIC_MASKED_CS || opcode == MLX5_OPCODE_ATOMIC_MASKED_FA)
		opmod = MYNA_OPMOD_8_BYTES;
	ctrl->opmod_idx_opcode = cpu_to_be32(FIELD_PREP(MYNA_WQE_OPMOD, opmod) |
					     FIELD_PREP(MYNA_WQE_INDEX, qp->sq.head) |
					     FIELD_PREP(MYNA_WQE_OPCODE, opcode));
	ctrl->qpn_ds = cpu_to_be32(FIELD_PREP(MYNA_WQE_QPN, qp->qpn) |
				   FIELD_PREP(MYNA_WQE_DS, (end - wqe) / MLX5_SEND_WQE_DS));
	return end - wqe;
}

/* Write the scatter list of @wr into a WQE that has @room entries. */
int myna_build_recv(const struct ib_recv_wr *wr, struct mlx5_wqe_data_seg *list, u32 room)
{
	struct mlx5_wqe_data_seg *end;

	if ((u32)wr->num_sge > room)
		return -EINVAL;

	end = put_list(list, wr->sg_list, wr->num_sge);
	if (IS_ERR(end))
		return PTR_ERR(end);

	if (end < list + room)
		*end = (struct mlx5_wqe_data_seg){ .lkey = cpu_to_be32(MYNA_LKEY_END) };
	return 0;
}

/* The ring has room for max_wr of the longest requests, so counting them is enough. */
static bool is_full(const struct myna_ib_wq *wq)
{
	/* Pairs with retire() in poll.c. */
	return wq->posted - smp_load_acquire(&wq->completed) >= wq->max_wr;
}

static void advance(struct myna_ib_wq *wq, u64 wr_id, u8 wc_opcode, u8 span)
{
	lockdep_assert_held(&wq->lock);
	trace_myna_ib_post(wq, wc_opcode, span);
	wq->slots[wq->head & (wq->size - 1)] = (struct myna_ib_slot){
		.wr_id = wr_id,
		.serial = ++wq->posted,
		.span = span,
		.opcode = wc_opcode,
	};
	wq->head += span;
}

static int post_one_send(struct myna_ib_qp *qp, const struct ib_send_wr *wr)
{
	struct myna_ib_wq *sq = &qp->sq;
	int size, span;

	if (READ_ONCE(qp->state) < IB_QPS_RTS)
		return -EINVAL;
	if (is_full(sq))
		return -ENOMEM;

	size = build_send(qp, wr, qp->draft);
	if (size < 0)
		return size;

	/* The ring's blocks are adjacent only within a page. */
	span = DIV_ROUND_UP(size, MLX5_SEND_WQE_BB);
	for (int at = 0; at < size; at += MLX5_SEND_WQE_BB)
		memcpy(myna_wq_at(sq, sq->head + at / MLX5_SEND_WQE_BB), qp->draft + at,
		       min_t(int, size - at, MLX5_SEND_WQE_BB));
	qp->after_registration = wr->opcode == IB_WR_REG_MR;
	advance(sq, wr->wr_id, operations[wr->opcode].wc_opcode, span);
	return 0;
}

static int post_one_recv(struct myna_ib_qp *qp, const struct ib_recv_wr *wr)
{
	struct myna_ib_wq *rq = &qp->rq;
	int err;

	if (!rq->size || READ_ONCE(qp->state) == IB_QPS_RESET)
		return -EINVAL;
	if (is_full(rq))
		return -ENOMEM;

	err = myna_build_recv(wr, myna_wq_at(rq, rq->head),
			      BIT(rq->log_stride) / sizeof(struct mlx5_wqe_data_seg));
	if (!err)
		advance(rq, wr->wr_id, IB_WC_RECV, 1);
	return err;
}

static void publish(struct myna_ib_wq *wq, int counter)
{
	/* Pairs with the adapter's read of the record, after which it reads the WQEs. */
	dma_wmb();
	WRITE_ONCE(wq->qp->record.cpu[counter], cpu_to_be32(wq->head));
}

/* Once the adapter is halted, it is a CQ's poller that completes the requests. */
static void wake_if_halted(struct myna_ib_dev *dev)
{
	if (unlikely(myna_is_halted(dev)))
		tasklet_schedule(&dev->flusher);
}

int myna_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr)
{
	/* Softirq work that the doorbell raises then runs on the way out, not in ksoftirqd. */
	bool may_serve = !irqs_disabled() && !in_hardirq();
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	const struct ib_send_wr *first = wr;
	unsigned long flags;
	__be64 last = 0;
	int err = 0;

	if (may_serve)
		local_bh_disable();
	spin_lock_irqsave(&qp->sq.lock, flags);
	for (; wr && !(err = post_one_send(qp, wr)); wr = wr->next)
		last = *(__be64 *)qp->draft;
	/* Doorbells must reach the adapter in order, so they ring under the lock. */
	if (wr != first) {
		publish(&qp->sq, MLX5_SND_DBR);
		dev->bus->ops->doorbell(dev->bus, MYNA_UAR_SEND, last);
	}
	spin_unlock_irqrestore(&qp->sq.lock, flags);
	wake_if_halted(dev);
	if (may_serve)
		local_bh_enable();

	if (err)
		*bad_wr = wr;
	return err;
}

/* A receive queue has no doorbell but its record. */
int myna_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr)
{
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	const struct ib_recv_wr *first = wr;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->rq.lock, flags);
	while (wr && !(err = post_one_recv(qp, wr)))
		wr = wr->next;
	if (wr != first)
		publish(&qp->rq, MLX5_RCV_DBR);
	spin_unlock_irqrestore(&qp->rq.lock, flags);
	wake_if_halted(to_myna_dev(ibqp->device));

	if (err)
		*bad_wr = wr;
	return err;
}
