// SPDX-License-Identifier: GPL-2.0
/*
 * Asynchronous events. An EQE arrives in any context, and a consumer's handler
 * may sleep, so an object's events wait in its listener for an ordered workqueue.
 */
#include "myna_ib.h"
#include "trace.h"

/* If several events wait for an object, they are delivered in this order. */
static const struct route {
	u8 eqe_type;
	u8 table;
	u8 event;
} routes[] = {
	{ MLX5_EVENT_TYPE_COMM_EST, MYNA_IB_QPS, IB_EVENT_COMM_EST },
	{ MLX5_EVENT_TYPE_SQ_DRAINED, MYNA_IB_QPS, IB_EVENT_SQ_DRAINED },
	{ MLX5_EVENT_TYPE_WQ_CATAS_ERROR, MYNA_IB_QPS, IB_EVENT_QP_FATAL },
	{ MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR, MYNA_IB_QPS, IB_EVENT_QP_REQ_ERR },
	{ MLX5_EVENT_TYPE_WQ_ACCESS_ERROR, MYNA_IB_QPS, IB_EVENT_QP_ACCESS_ERR },
	{ MLX5_EVENT_TYPE_SRQ_LAST_WQE, MYNA_IB_QPS, IB_EVENT_QP_LAST_WQE_REACHED },
	{ MLX5_EVENT_TYPE_SRQ_RQ_LIMIT, MYNA_IB_SRQS, IB_EVENT_SRQ_LIMIT_REACHED },
	{ MLX5_EVENT_TYPE_SRQ_CATAS_ERROR, MYNA_IB_SRQS, IB_EVENT_SRQ_ERR },
	{ MLX5_EVENT_TYPE_CQ_ERROR, MYNA_IB_CQS, IB_EVENT_CQ_ERR },
};

static void run_handler(struct work_struct *work)
{
	struct myna_ib_listener *listener = container_of(work, struct myna_ib_listener, work);
	unsigned long pending = xchg(&listener->pending, 0);

	for (int i = 0; i < ARRAY_SIZE(routes); i++)
		if (pending & BIT(routes[i].event))
			listener->deliver(listener, routes[i].event);
}

void myna_listener_init(struct myna_ib_listener *listener,
			void (*deliver)(struct myna_ib_listener *, enum ib_event_type))
{
	INIT_WORK(&listener->work, run_handler);
	INIT_LIST_HEAD(&listener->taps);
	listener->deliver = deliver;
	for (int i = 0; MYNA_HAS_ODP && i < ARRAY_SIZE(listener->faults); i++)
		INIT_WORK(&listener->faults[i].work, myna_odp_fault);
}

void myna_fire_taps(struct myna_ib_dev *dev, struct list_head *taps, const struct mlx5_eqe *eqe)
{
	struct myna_ib_tap *tap;

	lockdep_assert_held(&dev->event_lock);
	list_for_each_entry(tap, taps, node)
		if (tap->types & BIT_ULL(eqe->type))
			tap->fire(tap, eqe);
}

/* The caller keeps myna_unlisten() from running. Any context. */
void myna_post_event(struct myna_ib_dev *dev, struct myna_ib_listener *listener,
		     enum ib_event_type type)
{
	set_bit(type, &listener->pending);
	queue_work(dev->event_wq, &listener->work);
}

int myna_listen(struct myna_ib_dev *dev, enum myna_ib_table table, u32 id,
		struct myna_ib_listener *listener)
{
	return xa_insert(&dev->tables[table], id, listener, GFP_KERNEL_ACCOUNT);
}

/* Drop the object's waiting events, and wait for its handler if that is running. */
void myna_unlisten(struct myna_ib_dev *dev, enum myna_ib_table table, u32 id,
		   struct myna_ib_listener *listener)
{
	xa_cmpxchg(&dev->tables[table], id, listener, NULL, 0);
	/* Wait for an interrupt that found the listener before it left the table. */
	spin_lock_irq(&dev->event_lock);
	spin_unlock_irq(&dev->event_lock);
	cancel_work_sync(&listener->work);
	for (int i = 0; MYNA_HAS_ODP && i < ARRAY_SIZE(listener->faults); i++)
		cancel_work_sync(&listener->faults[i].work);
}

static struct myna_ib_listener *find(struct myna_ib_dev *dev, enum myna_ib_table table, u32 id,
				     const struct mlx5_eqe *eqe)
{
	lockdep_assert_held(&dev->event_lock);
	if (table != MYNA_IB_QPS)
		return xa_load(&dev->tables[table], id);

	/* The Ethernet driver's queues raise these events too, and have numbers of their own. */
	switch (eqe->data.qp_srq.type) {
	case MLX5_EVENT_QUEUE_TYPE_QP:
		return xa_load(&dev->tables[MYNA_IB_QPS], id) ?:
		       xa_load(&dev->tables[MYNA_IB_DCTS], id);
	case MLX5_EVENT_QUEUE_TYPE_DCT:
		return xa_load(&dev->tables[MYNA_IB_DCTS], id);
	default:
		return NULL;
	}
}

static void object_event(struct myna_ib_dev *dev, u32 eqn, const struct mlx5_eqe *eqe,
			 const struct route *route)
{
	__be32 number = route->table == MYNA_IB_CQS ? eqe->data.cq_err.cqn :
						      eqe->data.qp_srq.qp_srq_n;
	u32 id = be32_to_cpu(number) & MYNA_24BIT;
	struct myna_ib_listener *listener;

	trace_myna_ib_event(dev, eqn, eqe->type, id);
	listener = find(dev, route->table, id, eqe);
	if (listener && listener->deliver)
		myna_post_event(dev, listener, route->event);
	else if (listener)
		myna_fire_taps(dev, &listener->taps, eqe);
}

static void dct_drained(struct myna_ib_dev *dev, u32 eqn, const struct mlx5_eqe *eqe)
{
	u32 dctn = be32_to_cpu(eqe->data.dct.dctn) & MYNA_24BIT;
	struct myna_ib_listener *listener = find(dev, MYNA_IB_DCTS, dctn, eqe);

	trace_myna_ib_event(dev, eqn, eqe->type, dctn);
	if (!listener)
		return;

	myna_fire_taps(dev, &listener->taps, eqe);
	complete(listener->drained);
}

static void page_fault(struct myna_ib_dev *dev, u32 eqn, const struct mlx5_eqe *eqe)
{
	const struct mlx5_eqe_page_fault *report = &eqe->data.page_fault;
	u32 token = be32_to_cpu(report->rdma.pftype_token), qpn = token & MYNA_24BIT;
	u8 type = FIELD_GET(MYNA_FAULT_TYPE, token);
	struct myna_ib_listener *listener;
	struct myna_ib_fault *fault;

	trace_myna_ib_event(dev, eqn, eqe->type, qpn);
	listener = xa_load(&dev->tables[MYNA_IB_QPS], qpn) ?:
		   xa_load(&dev->tables[MYNA_IB_DCTS], qpn);
	if (!listener)
		return;

	fault = &listener->faults[type & MYNA_FAULT_REQUESTER];
	fault->dev = dev;
	fault->iova = be64_to_cpu(report->rdma.rdma_va);
	fault->len = be32_to_cpu(report->rdma.rdma_op_len);
	fault->key = be32_to_cpu(report->rdma.r_key);
	fault->qpn = qpn;
	fault->type = type;
	queue_work(dev->fault_wq, &fault->work);
}

static void adapter_event(struct myna_ib_dev *dev, u32 eqn, const struct mlx5_eqe *eqe)
{
	bool up = eqe->sub_type == MLX5_PORT_CHANGE_SUBTYPE_ACTIVE;

	trace_myna_ib_event(dev, eqn, eqe->type, eqe->sub_type);
	if (eqe->type == MLX5_EVENT_TYPE_PORT_CHANGE && !READ_ONCE(dev->fatal)) {
		myna_fire_taps(dev, &dev->port_taps, eqe);
		myna_dev_event(dev, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	} else if (eqe->type == MLX5_EVENT_TYPE_INTERNAL_ERROR) {
		/* An adapter that can still report this flushes its own queues. */
		ibdev_err_ratelimited(&dev->ibdev, "the adapter reports a fatal error\n");
		myna_dev_report_fatal(dev);
	}
}

static void bus_event(struct myna_bus_client *client, u32 eqn, const struct mlx5_eqe *eqe)
{
	struct myna_ib_dev *dev = container_of(client, struct myna_ib_dev, client);
	const struct route *route = NULL;
	unsigned long flags;

	for (int i = 0; i < ARRAY_SIZE(routes); i++)
		if (routes[i].eqe_type == eqe->type)
			route = &routes[i];

	spin_lock_irqsave(&dev->event_lock, flags);
	if (route)
		object_event(dev, eqn, eqe, route);
	else if (eqe->type == MLX5_EVENT_TYPE_DCT_DRAINED)
		dct_drained(dev, eqn, eqe);
	else if (eqe->type == MLX5_EVENT_TYPE_PAGE_FAULT && dev->caps.on_demand)
		page_fault(dev, eqn, eqe);
	else
		adapter_event(dev, eqn, eqe);
	spin_unlock_irqrestore(&dev->event_lock, flags);
}

static void handle_failure(struct work_struct *work)
{
	myna_dev_fail(container_of(work, struct myna_ib_dev, failure));
}

/* Not on event_wq, where a consumer's handler may be waiting for the adapter. */
static void bus_failed(struct myna_bus_client *client)
{
	schedule_work(&container_of(client, struct myna_ib_dev, client)->failure);
}

static void destroy_queues(struct myna_ib_dev *dev)
{
	struct workqueue_struct *queues[] = { dev->event_wq, dev->fault_wq, dev->prefetch_wq };

	for (int i = 0; i < ARRAY_SIZE(queues); i++)
		if (queues[i])
			destroy_workqueue(queues[i]);
}

int myna_events_init(struct myna_ib_dev *dev)
{
	for (int i = 0; i < ARRAY_SIZE(dev->tables); i++)
		xa_init(&dev->tables[i]);
	xa_init(&dev->odp_regions);
	spin_lock_init(&dev->event_lock);
	INIT_LIST_HEAD(&dev->port_taps);
	INIT_WORK(&dev->failure, handle_failure);
	dev->client = (struct myna_bus_client){ .event = bus_event, .failed = bus_failed };

	/* Storage consumers destroy QPs, and so wait for this queue, on the reclaim path. */
	dev->event_wq = alloc_ordered_workqueue("myna_ib_event", WQ_MEM_RECLAIM);
	/* Programs spin while they wait for a completion, and a fault must not wait for them. */
	dev->fault_wq = alloc_workqueue("myna_ib_fault", WQ_UNBOUND | WQ_HIGHPRI, WQ_MAX_ACTIVE);
	dev->prefetch_wq = alloc_workqueue("myna_ib_prefetch", WQ_UNBOUND, 0);
	if (dev->event_wq && dev->fault_wq && dev->prefetch_wq)
		return 0;

	destroy_queues(dev);
	return -ENOMEM;
}

/* The bus has stopped. */
void myna_events_cleanup(struct myna_ib_dev *dev)
{
	cancel_work_sync(&dev->failure);
	destroy_queues(dev);
}
