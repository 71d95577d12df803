// SPDX-License-Identifier: GPL-2.0
/* Event queues. An event that finds its queue full waits in its object, so none is lost. */
#include "queue.h"

static void forget(struct myna_event_source *src)
{
	list_del_init(&src->node);
	src->types = 0;
	src->repeats = 0;
}

/* Drop the waiting events; a late doorbell then finds no room. Bottom halves are off. */
void myna_eq_cancel_all(struct myna_eq *eq)
{
	spin_lock(&eq->lock);
	while (!list_empty(&eq->backlog))
		forget(list_first_entry(&eq->backlog, struct myna_event_source, node));
	eq->size = 0;
	spin_unlock(&eq->lock);
}

static void describe_fault(struct mlx5_eqe_page_fault *out, const struct myna_page_fault *fault)
{
	const struct myna_page *page = &fault->miss.page;
	u32 type = (fault->requester ? MYNA_FAULT_REQUESTER : 0) |
		   (page->write ? MYNA_FAULT_WRITE : 0);

	out->rdma.r_key = cpu_to_be32(page->key);
	out->rdma.rdma_va = cpu_to_be64(page->addr);
	out->rdma.rdma_op_len = cpu_to_be32(fault->miss.len);
	out->rdma.pftype_token = cpu_to_be32(FIELD_PREP(MYNA_FAULT_TYPE, type) | fault->event.id);
}

static void write_eqe(struct myna_engine *eng, struct myna_eq *eq, struct myna_event_source *src,
		      u8 type)
{
	struct mlx5_eqe *eqe;

	/* If the ring is not mapped the event is lost, as no queue is left to report that on. */
	eqe = myna_ring_at(eng, &eq->ring, (eq->producer & (eq->size - 1)) * sizeof(*eqe),
			   sizeof(*eqe), true);
	if (!eqe)
		return;

	memset(eqe, 0, offsetof(struct mlx5_eqe, owner));
	eqe->type = type;

	switch (type) {
	case MLX5_EVENT_TYPE_COMP:
		eqe->data.comp.cqn = cpu_to_be32(src->id);
		break;
	case MLX5_EVENT_TYPE_CQ_ERROR:
		eqe->data.cq_err.cqn = cpu_to_be32(src->id & MYNA_24BIT);
		eqe->data.cq_err.syndrome = src->id >> MYNA_EVENT_SYNDROME_SHIFT;
		break;
	case MLX5_EVENT_TYPE_CMD:
		eqe->data.cmd.vector = cpu_to_be32(src->id);
		src->id = 0;
		break;
	case MLX5_EVENT_TYPE_PORT_CHANGE:
		eqe->sub_type = src->id;
		eqe->data.port.port = 1 << 4;
		break;
	case MLX5_EVENT_TYPE_DCT_DRAINED:
		eqe->data.dct.dctn = cpu_to_be32(src->id);
		break;
	case MLX5_EVENT_TYPE_PAGE_FAULT:
		eqe->sub_type = MLX5_PFAULT_SUBTYPE_RDMA;
		describe_fault(&eqe->data.page_fault,
			       container_of(src, struct myna_page_fault, event));
		break;
	case MLX5_EVENT_TYPE_INTERNAL_ERROR:
		break;
	default:
		eqe->data.qp_srq.qp_srq_n = cpu_to_be32(src->id);
	}

	/* Pairs with the driver's acquire of the owner bit. */
	smp_store_release(&eqe->owner, eq->producer & eq->size ? MYNA_EQE_OWNER : 0);
	eq->producer++;
}

static u32 unconsumed(const struct myna_eq *eq)
{
	return (eq->producer - eq->consumer) & MYNA_24BIT;
}

/* An interrupt uses up the arm. */
static void drain_backlog(struct myna_engine *eng, struct myna_eq *eq)
{
	lockdep_assert_held(&eq->lock);
	while (!list_empty(&eq->backlog) && unconsumed(eq) < eq->size) {
		struct myna_event_source *src;

		src = list_first_entry(&eq->backlog, struct myna_event_source, node);
		write_eqe(eng, eq, src, __ffs(src->types));
		if (src->repeats)
			src->repeats--;
		else
			src->types &= src->types - 1;
		if (!src->types)
			list_del_init(&src->node);
	}
	if (eq->armed && eq->size && unconsumed(eq)) {
		eq->armed = false;
		myna_env_interrupt(eng, eq->vector);
	}
}

static void enqueue(struct myna_engine *eng, struct myna_eq *eq, struct myna_event_source *src,
		    u8 type)
{
	if (!src->types)
		list_add_tail(&src->node, &eq->backlog);
	else if (type == MLX5_EVENT_TYPE_COMP)
		src->repeats++;
	src->types |= BIT(type);
	drain_backlog(eng, eq);
}

void myna_eq_doorbell(struct myna_engine *eng, struct myna_eq *eq, u32 consumer, bool arm)
{
	spin_lock(&eq->lock);
	eq->consumer = consumer;
	eq->armed |= arm;
	drain_backlog(eng, eq);
	spin_unlock(&eq->lock);
}

void myna_event_init(struct myna_event_source *src, u32 id)
{
	INIT_LIST_HEAD(&src->node);
	src->id = id;
}

void myna_event_post(struct myna_engine *eng, struct myna_eq *eq, struct myna_event_source *src,
		     u8 type)
{
	spin_lock(&eq->lock);
	enqueue(eng, eq, src, type);
	spin_unlock(&eq->lock);
}

void myna_event_cancel(struct myna_eq *eq, struct myna_event_source *src)
{
	spin_lock_bh(&eq->lock);
	forget(src);
	spin_unlock_bh(&eq->lock);
}

/* Post to the EQ that takes @type, if there is one, after changing the source's id. */
static void post_async(struct myna_engine *eng, struct myna_event_source *src, u8 type,
		       u32 keep, u32 set)
{
	struct myna_eq *eq;

	spin_lock_bh(&eng->event_lock);
	eq = type == MLX5_EVENT_TYPE_CMD ? eng->command_eq : eng->async_eq;
	if (eq && eq->types & BIT(type)) {
		spin_lock(&eq->lock);
		src->id = (src->id & keep) | set;
		enqueue(eng, eq, src, type);
		spin_unlock(&eq->lock);
	}
	spin_unlock_bh(&eng->event_lock);
}

void myna_async_event(struct myna_engine *eng, struct myna_event_source *src, u8 type)
{
	post_async(eng, src, type, U32_MAX, 0);
}

void myna_command_event(struct myna_engine *eng, unsigned int slot)
{
	post_async(eng, &eng->commands, MLX5_EVENT_TYPE_CMD, U32_MAX, BIT(slot));
}

void myna_port_event(struct myna_engine *eng, bool up)
{
	post_async(eng, &eng->events, MLX5_EVENT_TYPE_PORT_CHANGE, 0,
		   up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
}

void myna_async_cancel(struct myna_engine *eng, struct myna_event_source *src)
{
	spin_lock_bh(&eng->event_lock);
	if (eng->async_eq)
		myna_event_cancel(eng->async_eq, src);
	spin_unlock_bh(&eng->event_lock);
}
