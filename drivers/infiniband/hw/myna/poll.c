// SPDX-License-Identifier: GPL-2.0
/* The kernel's side of a completion queue: turning CQEs into work completions, and arming. */
#include <linux/if_vlan.h>
#include "verbs.h"
#include "trace.h"

#define CQE_GRH		GENMASK(29, 28)	/* in flags_rqpn: where the header is, or 0 */
#define ARM_SEQUENCE	GENMASK(29, 28)

static struct mlx5_cqe64 *cqe_at(const struct myna_ib_cq *cq, u32 index)
{
	return myna_buf_at(&cq->buf, (index & (cq->size - 1)) * sizeof(struct mlx5_cqe64));
}

static bool is_written(const struct myna_ib_cq *cq, u32 index)
{
	u8 op_own = READ_ONCE(cqe_at(cq, index)->op_own);

	/* Pairs with the adapter's ordering of the owner bit after the entry and its data. */
	dma_rmb();
	return (op_own & MLX5_CQE_OWNER_MASK) == !!(index & cq->size);
}

static void publish_consumer(struct myna_ib_cq *cq)
{
	/* Pairs with the adapter's read of the record, after which it overwrites the entries. */
	dma_rmb();
	WRITE_ONCE(cq->record.cpu[MYNA_CQ_DBR_CONSUMER], cpu_to_be32(cq->consumer & MYNA_24BIT));
}

static u32 cqe_qpn(const struct mlx5_cqe64 *cqe)
{
	return be32_to_cpu(cqe->sop_drop_qpn) & MYNA_24BIT;
}

static bool is_send(const struct mlx5_cqe64 *cqe)
{
	u8 opcode = FIELD_GET(MYNA_CQE_OPCODE, cqe->op_own);

	return opcode == MLX5_CQE_REQ || opcode == MLX5_CQE_REQ_ERR;
}

/* Complete the request that starts at @index, and with it the unsignaled ones before it. */
static void retire(struct myna_ib_wq *wq, u16 index, struct ib_wc *wc)
{
	const struct myna_ib_slot *slot = &wq->slots[index & (wq->size - 1)];

	wc->wr_id = slot->wr_id;
	wc->opcode = slot->opcode;
	wq->tail = index + slot->span;
	/* Pairs with is_full() in wr.c, after which the slot can be reused. */
	smp_store_release(&wq->completed, slot->serial);
}

static enum ib_wc_status status_of(u8 syndrome)
{
	static const u8 statuses[] = {
		[MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = IB_WC_LOC_LEN_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = IB_WC_LOC_QP_OP_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = IB_WC_LOC_PROT_ERR,
		[MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = IB_WC_WR_FLUSH_ERR,
		[MLX5_CQE_SYNDROME_MW_BIND_ERR] = IB_WC_MW_BIND_ERR,
		[MLX5_CQE_SYNDROME_BAD_RESP_ERR] = IB_WC_BAD_RESP_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = IB_WC_LOC_ACCESS_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = IB_WC_REM_INV_REQ_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = IB_WC_REM_ACCESS_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = IB_WC_REM_OP_ERR,
		[MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = IB_WC_RETRY_EXC_ERR,
		[MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = IB_WC_RNR_RETRY_EXC_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR] = IB_WC_REM_ABORT_ERR,
	};

	if (syndrome >= ARRAY_SIZE(statuses) || !statuses[syndrome])
		return IB_WC_GENERAL_ERR;
	return statuses[syndrome];
}

static enum rdma_network_type network_of(u8 l3_type)
{
	switch (l3_type) {
	case MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4:
		return RDMA_NETWORK_IPV4;
	case MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6:
		return RDMA_NETWORK_IPV6;
	default:
		return RDMA_NETWORK_ROCE_V1;
	}
}

static void decode_datagram(const struct mlx5_cqe64 *cqe, struct ib_wc *wc)
{
	u32 flags = be32_to_cpu(cqe->flags_rqpn);
	u16 tci = be16_to_cpu(cqe->vlan_info);

	wc->src_qp = flags & MYNA_24BIT;
	wc->network_hdr_type = network_of(FIELD_GET(MYNA_CQE_L3_TYPE, flags));
	wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
	if (flags & CQE_GRH)
		wc->wc_flags |= IB_WC_GRH;
	if (cqe->l4_l3_hdr_type & MYNA_CQE_VLAN) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = tci & VLAN_VID_MASK;
		wc->sl = tci >> VLAN_PRIO_SHIFT;
	}
}

static void decode(struct myna_ib_qp *qp, const struct mlx5_cqe64 *cqe, struct ib_wc *wc)
{
	const struct mlx5_err_cqe *error = (const void *)cqe;
	u16 index = be16_to_cpu(cqe->wqe_counter);

	*wc = (struct ib_wc){ .qp = &qp->ibqp, .opcode = IB_WC_RECV, .port_num = MYNA_PORT };
	if (is_send(cqe))
		retire(&qp->sq, index, wc);
	else if (qp->ibqp.srq)
		wc->wr_id = myna_srq_retire(to_myna_srq(qp->ibqp.srq), index);
	else
		retire(&qp->rq, qp->rq.tail, wc);

	switch (FIELD_GET(MYNA_CQE_OPCODE, cqe->op_own)) {
	case MLX5_CQE_REQ_ERR:
	case MLX5_CQE_RESP_ERR:
		wc->status = status_of(error->syndrome);
		wc->vendor_err = error->vendor_err_synd;
		return;
	case MLX5_CQE_RESP_WR_IMM:
		wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
		fallthrough;
	case MLX5_CQE_RESP_SEND_IMM:
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->inval_rkey;
		break;
	case MLX5_CQE_RESP_SEND_INV:
		wc->wc_flags = IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = be32_to_cpu(cqe->inval_rkey);
		break;
	}

	wc->byte_len = be32_to_cpu(cqe->byte_cnt);
	if (!is_send(cqe) && myna_qp_is_datagram(qp))
		decode_datagram(cqe, wc);
}

static struct myna_ib_qp *find_qp(struct myna_ib_dev *dev, u32 qpn)
{
	struct myna_ib_listener *listener = xa_load(&dev->tables[MYNA_IB_QPS], qpn);

	return listener ? container_of(listener, struct myna_ib_qp, listener) : NULL;
}

static int poll_ring(struct myna_ib_cq *cq, int budget, struct ib_wc *wc)
{
	struct myna_ib_dev *dev = to_myna_dev(cq->ibcq.device);
	struct myna_ib_qp *qp = NULL;
	u32 first = cq->consumer;
	int count = 0;

	for (; count < budget && is_written(cq, cq->consumer); cq->consumer++) {
		const struct mlx5_cqe64 *cqe = cqe_at(cq, cq->consumer);

		/* A QP that has left the table takes this CQ's lock before it is freed. */
		if (!qp || qp->qpn != cqe_qpn(cqe))
			qp = find_qp(dev, cqe_qpn(cqe));
		if (qp)
			decode(qp, cqe, &wc[count++]);
	}
	if (cq->consumer != first)
		publish_consumer(cq);
	return count;
}

/* By the queue's lock, either the poller sees the post, or the post the halt. */
static bool has_unfinished(struct myna_ib_wq *wq)
{
	bool unfinished;

	spin_lock(&wq->lock);
	unfinished = wq->posted != wq->completed;
	spin_unlock(&wq->lock);
	return unfinished;
}

static struct myna_ib_wq *next_to_flush(struct myna_ib_cq *cq)
{
	struct myna_ib_wq *wq;

	lockdep_assert_held(&cq->lock);
	list_for_each_entry(wq, &cq->queues, node)
		if (has_unfinished(wq))
			return wq;
	return NULL;
}

/* Stand in for a halted adapter, so that consumers get their buffers back and drains end. */
static int flush(struct myna_ib_cq *cq, int budget, struct ib_wc *wc)
{
	struct myna_ib_wq *wq;
	int count;

	for (count = 0; count < budget && (wq = next_to_flush(cq)); count++) {
		wc[count] = (struct ib_wc){
			.qp = &wq->qp->ibqp,
			.status = IB_WC_WR_FLUSH_ERR,
			.vendor_err = MYNA_CAUSE_DEVICE_FATAL,
		};
		retire(wq, wq->tail, &wc[count]);
	}
	return count;
}

int myna_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	/* Read first: if it is set, the ring holds all that it ever will. */
	bool halted = myna_is_halted(to_myna_dev(ibcq->device));
	struct myna_ib_cq *cq = to_myna_cq(ibcq);
	unsigned long flags;
	int count;

	spin_lock_irqsave(&cq->lock, flags);
	count = poll_ring(cq, budget, wc);
	if (unlikely(halted))
		count += flush(cq, budget - count, wc + count);
	for (int i = 0; i < count; i++)
		trace_myna_ib_poll(cq, &wc[i]);
	spin_unlock_irqrestore(&cq->lock, flags);
	return count;
}

/* The arm names the first entry that has not been polled, and fires at once if that exists. */
int myna_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	bool solicited = (notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	u32 arm = solicited ? MLX5_CQ_DB_REQ_NOT_SOL : MLX5_CQ_DB_REQ_NOT;
	struct myna_ib_dev *dev = to_myna_dev(ibcq->device);
	struct myna_ib_cq *cq = to_myna_cq(ibcq);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&cq->lock, flags);
	missed = is_written(cq, cq->consumer);
	WRITE_ONCE(cq->armed, true);
	arm |= FIELD_PREP(ARM_SEQUENCE, READ_ONCE(cq->events)) | (cq->consumer & MYNA_24BIT);
	WRITE_ONCE(cq->record.cpu[MYNA_CQ_DBR_ARM], cpu_to_be32(arm));
	dev->bus->ops->doorbell(dev->bus, MYNA_UAR_CQ, cpu_to_be64((u64)arm << 32 | cq->bus.cqn));

	/* Pairs with myna_wake_flushers(): the flusher sees the arm, or the arm sees the halt. */
	smp_mb();
	if (unlikely(myna_is_halted(dev)) && (is_written(cq, cq->consumer) || next_to_flush(cq))) {
		missed = true;
		tasklet_schedule(&dev->flusher);
	}
	spin_unlock_irqrestore(&cq->lock, flags);

	return missed && notify & IB_CQ_REPORT_MISSED_EVENTS;
}

/* Any context */
void myna_cq_completion(struct myna_bus_cq *bus_cq)
{
	struct myna_ib_cq *cq = container_of(bus_cq, struct myna_ib_cq, bus);
	struct ib_cq *ibcq = &cq->ibcq;

	trace_myna_ib_event(to_myna_dev(ibcq->device), bus_cq->eqn, MLX5_EVENT_TYPE_COMP,
			    bus_cq->cqn);
	WRITE_ONCE(cq->events, cq->events + 1);
	WRITE_ONCE(cq->armed, false);
	if (ibcq->comp_handler)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
}

/* A halted adapter raises no events, so wake the kernel's consumers to collect their flushes. */
void myna_wake_flushers(struct tasklet_struct *tasklet)
{
	struct myna_ib_dev *dev = container_of(tasklet, struct myna_ib_dev, flusher);
	struct myna_ib_cq *cq;

	/* Pairs with the barrier after an arm. */
	smp_mb();
	spin_lock(&dev->cqs_lock);
	list_for_each_entry(cq, &dev->kernel_cqs, node)
		if (READ_ONCE(cq->armed))
			myna_cq_completion(&cq->bus);
	spin_unlock(&dev->cqs_lock);
}

/*
 * Drop the entries of a QP that the adapter has reset or destroyed. The adapter
 * may be appending others, so those that stay close up towards the newest.
 */
void myna_cq_forget_qp(struct myna_ib_cq *cq, struct myna_ib_qp *qp)
{
	u32 from = cq->consumer, to;

	lockdep_assert_held(&cq->lock);
	while (from - cq->consumer < cq->size && is_written(cq, from))
		from++;

	for (to = from; from != cq->consumer;) {
		const struct mlx5_cqe64 *cqe = cqe_at(cq, --from);
		struct mlx5_cqe64 *place;

		if (cqe_qpn(cqe) == qp->qpn) {
			if (qp->ibqp.srq && !is_send(cqe))
				myna_srq_retire(to_myna_srq(qp->ibqp.srq),
						be16_to_cpu(cqe->wqe_counter));
		} else if (--to != from) {
			place = cqe_at(cq, to);
			*place = *cqe;
			if ((to ^ from) & cq->size)
				place->op_own ^= MLX5_CQE_OWNER_MASK;
		}
	}

	cq->consumer = to;
	/* As in publish_consumer(), for the entries that have been moved */
	dma_wmb();
	publish_consumer(cq);
}
