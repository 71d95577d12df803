// SPDX-License-Identifier: GPL-2.0
/* Event queues: vector 0 has the asynchronous events, and each of the others serves some CQs. */
#include "verbs.h"
#include "trace.h"

/* Small, because the adapter holds back the events that do not fit. */
#define EQ_SIZE		256
#define ASYNC_EVENTS	(~BIT_ULL(MLX5_EVENT_TYPE_COMP))

/* Wait for the handler, if any, that found an object before it left its table. */
void myna_eq_sync(struct myna_ib_eq *eq)
{
	spin_lock_bh(&eq->lock);
	spin_unlock_bh(&eq->lock);
}

/* Create the QP or DCT that @in describes, and let its events find it. @undo destroys it. */
int myna_qp_publish(struct myna_ib_qp *qp, const void *in, u16 undo)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	u32 qpn = qp->ibqp.qp_num;
	int err;

	err = myna_cmd_run_pages(dev, in, MLX5_ST_SZ_BYTES(myna_qp_cmd), &qp->buf, NULL);
	if (err)
		return err;

	err = xa_insert(&dev->qps, qpn, qp, GFP_KERNEL_ACCOUNT);
	if (err)
		myna_cmd_destroy(dev, undo, qpn);
	qp->in_nic = !err;
	return err;
}

static void myna_cq_notify(struct myna_ib_cq *cq)
{
	struct ib_cq *ibcq = &cq->ibcq;

	lockdep_assert_held(&cq->eq->lock);
	WRITE_ONCE(cq->armed, false);
	if (ibcq->comp_handler)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
}

static void myna_cq_event(struct myna_ib_cq *cq, enum ib_event_type type)
{
	struct ib_cq *ibcq = &cq->ibcq;
	struct ib_event event = { .device = ibcq->device, .element.cq = ibcq, .event = type };

	if (ibcq->event_handler)
		ibcq->event_handler(&event, ibcq->cq_context);
}

void myna_qp_event(struct myna_ib_qp *qp, enum ib_event_type type)
{
	struct ib_qp *ibqp = &qp->ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

static void myna_srq_event(struct myna_ib_srq *srq, enum ib_event_type type)
{
	struct ib_srq *ibsrq = &srq->ibsrq;
	struct ib_event event = { .device = ibsrq->device, .element.srq = ibsrq, .event = type };

	if (ibsrq->event_handler)
		ibsrq->event_handler(&event, ibsrq->srq_context);
}

static void *find(struct myna_ib_eq *eq, struct xarray *table, u8 type, __be32 number)
{
	u32 id = be32_to_cpu(number) & MYNA_24BIT;

	lockdep_assert_held(&eq->lock);
	trace_myna_ib_event(eq, type, id);
	return xa_load(table, id);
}

static void qp_event(struct myna_ib_eq *eq, const struct mlx5_eqe *eqe, enum ib_event_type type)
{
	struct myna_ib_qp *qp = find(eq, &eq->dev->qps, eqe->type, eqe->data.qp_srq.qp_srq_n);

	if (qp)
		myna_qp_event(qp, type);
}

static void srq_event(struct myna_ib_eq *eq, const struct mlx5_eqe *eqe, enum ib_event_type type)
{
	struct myna_ib_srq *srq = find(eq, &eq->dev->srqs, eqe->type, eqe->data.qp_srq.qp_srq_n);

	if (srq)
		myna_srq_event(srq, type);
}

static void adapter_event(struct myna_ib_eq *eq, const struct mlx5_eqe *eqe)
{
	bool up = eqe->sub_type == MLX5_PORT_CHANGE_SUBTYPE_ACTIVE;
	struct myna_ib_dev *dev = eq->dev;

	trace_myna_ib_event(eq, eqe->type, eqe->sub_type);
	switch (eqe->type) {
	case MLX5_EVENT_TYPE_CMD:
		wake_up_all(&dev->cmdq.done);
		break;
	case MLX5_EVENT_TYPE_PORT_CHANGE:
		myna_dev_event(dev, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
		break;
	case MLX5_EVENT_TYPE_INTERNAL_ERROR:
		ibdev_err_ratelimited(&dev->ibdev, "the adapter reports a fatal error\n");
		myna_dev_event(dev, IB_EVENT_DEVICE_FATAL);
		break;
	}
}

static void dispatch(struct myna_ib_eq *eq, const struct mlx5_eqe *eqe)
{
	struct myna_ib_dev *dev = eq->dev;
	struct myna_ib_cq *cq;
	struct myna_ib_qp *qp;

	switch (eqe->type) {
	case MLX5_EVENT_TYPE_COMP:
		cq = find(eq, &eq->cqs, eqe->type, eqe->data.comp.cqn);
		if (cq)
			myna_cq_notify(cq);
		break;
	case MLX5_EVENT_TYPE_CQ_ERROR:
		cq = find(eq, &eq->cqs, eqe->type, eqe->data.cq_err.cqn);
		if (cq)
			myna_cq_event(cq, IB_EVENT_CQ_ERR);
		break;
	case MLX5_EVENT_TYPE_DCT_DRAINED:
		qp = find(eq, &dev->qps, eqe->type, eqe->data.dct.dctn);
		if (qp)
			complete(&qp->dct.drained);
		break;
	case MLX5_EVENT_TYPE_COMM_EST:
		qp_event(eq, eqe, IB_EVENT_COMM_EST);
		break;
	case MLX5_EVENT_TYPE_SQ_DRAINED:
		qp_event(eq, eqe, IB_EVENT_SQ_DRAINED);
		break;
	case MLX5_EVENT_TYPE_SRQ_LAST_WQE:
		qp_event(eq, eqe, IB_EVENT_QP_LAST_WQE_REACHED);
		break;
	case MLX5_EVENT_TYPE_WQ_CATAS_ERROR:
		qp_event(eq, eqe, IB_EVENT_QP_FATAL);
		break;
	case MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR:
		qp_event(eq, eqe, IB_EVENT_QP_REQ_ERR);
		break;
	case MLX5_EVENT_TYPE_WQ_ACCESS_ERROR:
		qp_event(eq, eqe, IB_EVENT_QP_ACCESS_ERR);
		break;
	case MLX5_EVENT_TYPE_SRQ_RQ_LIMIT:
		srq_event(eq, eqe, IB_EVENT_SRQ_LIMIT_REACHED);
		break;
	case MLX5_EVENT_TYPE_SRQ_CATAS_ERROR:
		srq_event(eq, eqe, IB_EVENT_SRQ_ERR);
		break;
	default:
		adapter_event(eq, eqe);
	}
}

/* A dead adapter raises no events, so wake the kernel's consumers to collect their flushes. */
static void notify_survivors(struct myna_ib_eq *eq)
{
	struct myna_ib_cq *cq;
	unsigned long cqn;

	spin_lock(&eq->lock);
	xa_for_each(&eq->cqs, cqn, cq)
		if (cq->eq == eq && READ_ONCE(cq->armed))
			myna_cq_notify(cq);
	spin_unlock(&eq->lock);
}

static const struct mlx5_eqe *next_eqe(const struct myna_ib_eq *eq)
{
	const struct mlx5_eqe *eqe = (struct mlx5_eqe *)eq->buf.cpu + eq->consumer % EQ_SIZE;
	bool odd_pass = eq->consumer & EQ_SIZE;

	/* Pairs with the adapter's release of the entry. */
	return (smp_load_acquire(&eqe->owner) & MYNA_EQE_OWNER) == odd_pass ? eqe : NULL;
}

/* This ends within one pass, as the adapter reuses no entry until the doorbell rings. */
static void consume(struct tasklet_struct *tasklet)
{
	struct myna_ib_eq *eq = container_of(tasklet, struct myna_ib_eq, tasklet);
	struct myna_bus *bus = eq->dev->bus;
	const struct mlx5_eqe *eqe;

	for (; (eqe = next_eqe(eq)); eq->consumer++) {
		spin_lock(&eq->lock);
		dispatch(eq, eqe);
		spin_unlock(&eq->lock);
	}

	if (myna_is_dead(eq->dev))
		notify_survivors(eq);
	else
		bus->ops->ring_eq(bus, READ_ONCE(eq->eqn), eq->consumer);
}

void myna_interrupt(void *data, unsigned int vector)
{
	struct myna_ib_dev *dev = data;

	tasklet_schedule(vector ? &dev->comp_eqs[vector - 1].tasklet : &dev->async_eq.tasklet);
}

static int create_eq(struct myna_ib_dev *dev, struct myna_ib_eq *eq, unsigned int vector)
{
	u32 in[MLX5_ST_SZ_DW(create_eq_in)] = {};
	struct mlx5_eqe *ring;
	void *eqc;
	u32 eqn;
	int err;

	err = myna_buf_alloc(&eq->buf, EQ_SIZE * sizeof(*ring));
	if (err)
		return err;

	ring = eq->buf.cpu;
	for (int i = 0; i < EQ_SIZE; i++)
		ring[i].owner = MYNA_EQE_OWNER;
	eq->dev = dev;
	spin_lock_init(&eq->lock);
	xa_init(&eq->cqs);
	tasklet_setup(&eq->tasklet, consume);

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_EQ, 0, 0);
	eqc = MLX5_ADDR_OF(create_eq_in, in, eq_context_entry);
	MLX5_SET(eqc, eqc, log_eq_size, ilog2(EQ_SIZE));
	MLX5_SET(eqc, eqc, log_page_size, myna_buf_log_page_size(&eq->buf));
	MLX5_SET(eqc, eqc, intr, vector);
	if (!vector)
		MLX5_ARRAY_SET64(create_eq_in, in, event_bitmask, 0, ASYNC_EVENTS);

	err = myna_cmd_run_pages(dev, in, sizeof(in), &eq->buf, &eqn);
	if (!err)
		WRITE_ONCE(eq->eqn, eqn);
	return err;
}

/* After a failure too, the caller resets the adapter and calls myna_eqs_free(). */
int myna_eqs_create(struct myna_ib_dev *dev)
{
	u32 count = min(num_online_cpus(), dev->limits.max_eqs - 1);
	int err;

	dev->comp_eqs = kcalloc(count, sizeof(*dev->comp_eqs), GFP_KERNEL);
	if (!dev->comp_eqs)
		return -ENOMEM;

	dev->ibdev.num_comp_vectors = count;
	err = create_eq(dev, &dev->async_eq, 0);
	for (u32 i = 0; i < count && !err; i++)
		err = create_eq(dev, &dev->comp_eqs[i], i + 1);
	return err;
}

static void free_eq(struct myna_ib_eq *eq)
{
	if (!eq->buf.cpu)
		return;

	tasklet_kill(&eq->tasklet);
	myna_buf_release(&eq->buf);
}

void myna_eqs_free(struct myna_ib_dev *dev)
{
	free_eq(&dev->async_eq);
	for (int i = 0; i < dev->ibdev.num_comp_vectors; i++)
		free_eq(&dev->comp_eqs[i]);
	kfree(dev->comp_eqs);
}
