// SPDX-License-Identifier: GPL-2.0
/* Creating objects by a user's commands, and destroying them. */
#include "devx.h"

#define AT(layout, field)	(MLX5_BYTE_OFF(layout, field) / sizeof(__be32))
#define NO_EVENTS		MYNA_IB_NUM_TABLES

static const struct myna_ib_devx_type types[] = {
	{
		MYNA_IB_PD, MLX5_CMD_OP_ALLOC_PD, MLX5_CMD_OP_DEALLOC_PD, NO_EVENTS,
		MLX5_ST_SZ_BYTES(alloc_pd_in),
	}, {
		MYNA_IB_MKEY, MLX5_CMD_OP_CREATE_MKEY, MLX5_CMD_OP_DESTROY_MKEY, NO_EVENTS,
		MLX5_ST_SZ_BYTES(create_mkey_in), 0, {
			{ AT(create_mkey_in, memory_key_mkey_entry.pd), MYNA_IB_PD },
			{ AT(myna_mkey_umem_in, mkey_umem_id), MYNA_IB_UMEM },
		},
	}, {
		MYNA_IB_CQ, MLX5_CMD_OP_CREATE_CQ, MLX5_CMD_OP_DESTROY_CQ, MYNA_IB_CQS,
		MLX5_ST_SZ_BYTES(create_cq_in), AT(create_cq_in, cq_context.uar_page), {
			{ AT(myna_create_cq_in, cq_umem_id), MYNA_IB_UMEM },
			{ AT(myna_create_cq_in, dbr_umem_id), MYNA_IB_UMEM },
		},
	}, {
		MYNA_IB_SRQ, MLX5_CMD_OP_CREATE_RMP, MLX5_CMD_OP_DESTROY_RMP, MYNA_IB_SRQS,
		MLX5_ST_SZ_BYTES(create_rmp_in), 0, {
			{ AT(create_rmp_in, ctx.wq.pd), MYNA_IB_PD },
			{ AT(create_rmp_in, ctx.wq) + AT(myna_wq, wq_umem_id), MYNA_IB_UMEM },
			{ AT(create_rmp_in, ctx.wq) + AT(myna_wq, dbr_umem_id), MYNA_IB_UMEM },
		},
	}, {
		MYNA_IB_QP, MLX5_CMD_OP_CREATE_QP, MLX5_CMD_OP_DESTROY_QP, MYNA_IB_QPS,
		MLX5_ST_SZ_BYTES(create_qp_in), AT(create_qp_in, qpc.uar_page), {
			{ AT(create_qp_in, qpc.pd), MYNA_IB_PD },
			{ AT(create_qp_in, qpc.cqn_snd), MYNA_IB_CQ },
			{ AT(create_qp_in, qpc.cqn_rcv), MYNA_IB_CQ },
			{ AT(create_qp_in, qpc.srqn_rmpn_xrqn), MYNA_IB_SRQ },
			{ AT(myna_create_qp_in, wq_umem_id), MYNA_IB_UMEM },
			{ AT(myna_create_qp_in, dbr_umem_id), MYNA_IB_UMEM },
		},
	}, {
		MYNA_IB_DCT, MLX5_CMD_OP_CREATE_DCT, MLX5_CMD_OP_DESTROY_DCT, MYNA_IB_DCTS,
		MLX5_ST_SZ_BYTES(create_dct_in), 0, {
			{ AT(create_dct_in, dct_context_entry.pd), MYNA_IB_PD },
			{ AT(create_dct_in, dct_context_entry.cqn), MYNA_IB_CQ },
			{ AT(create_dct_in, dct_context_entry.srqn_xrqn), MYNA_IB_SRQ },
		},
	},
};

static struct myna_ib_dev *dev_of(const struct myna_ib_devx_obj *obj)
{
	return to_myna_dev(obj->context->ibucontext.device);
}

static u32 number_at(const struct myna_ib_devx_cmd *cmd, u16 dword)
{
	return be32_to_cpu(((const __be32 *)cmd->in)[dword]) & MYNA_24BIT;
}

static void clear_number(struct myna_ib_devx_cmd *cmd, u16 dword)
{
	((__be32 *)cmd->in)[dword] &= cpu_to_be32(~(u32)MYNA_24BIT);
}

/*
 * Hold each object that the command names. A number that cannot be held is cleared, since
 * it could be that of an object half made or half destroyed. The firmware then refuses
 * the command, unless the field is one that it ignores.
 */
static void hold_named(struct myna_ib_devx_obj *obj, struct myna_ib_devx_cmd *cmd,
		       struct uverbs_attr_bundle *attrs)
{
	const struct myna_ib_devx_type *type = obj->type;

	for (int i = 0; i < MYNA_DEVX_MAX_NAMED && type->named[i].dword; i++) {
		u32 id = number_at(cmd, type->named[i].dword);

		if (id && myna_devx_hold(obj->context, type->named[i].kind, id))
			obj->named[i] = id;
		else
			clear_number(cmd, type->named[i].dword);
	}
	if (!type->uar)
		return;

	obj->uar = myna_uar_get(&attrs->driver_udata, number_at(cmd, type->uar));
	if (!obj->uar)
		clear_number(cmd, type->uar);
}

static void free_obj(struct myna_ib_devx_obj *obj)
{
	for (int i = 0; i < MYNA_DEVX_MAX_NAMED; i++)
		if (obj->named[i])
			myna_devx_unhold(obj->context, obj->type->named[i].kind, obj->named[i]);
	myna_uar_put(obj->uar);
	put_pid(obj->creator);
	kfree(obj);
}

static void cq_completion(struct myna_bus_cq *cq)
{
	struct myna_ib_devx_obj *obj = container_of(cq, struct myna_ib_devx_obj, cq);
	struct mlx5_eqe eqe = { .type = MLX5_EVENT_TYPE_COMP };
	struct myna_ib_dev *dev = dev_of(obj);
	unsigned long flags;

	eqe.data.comp.cqn = cpu_to_be32(cq->cqn);
	spin_lock_irqsave(&dev->event_lock, flags);
	myna_fire_taps(dev, &obj->listener.taps, &eqe);
	spin_unlock_irqrestore(&dev->event_lock, flags);
}

/* The bus routes a CQ's interrupts by vector, and the user has named the vector's EQ. */
static int create_cq(struct myna_ib_devx_obj *obj, struct myna_ib_devx_cmd *cmd)
{
	u32 wanted = MLX5_GET(create_cq_in, cmd->in, cq_context.c_eqn_or_apu_element);
	struct myna_bus *bus = cmd->dev->bus;

	obj->cq.completion = cq_completion;
	for (; obj->cq.vector < bus->num_vectors; obj->cq.vector++) {
		int eqn = bus->ops->vector_eqn(bus, obj->cq.vector);

		if (eqn < 0)
			return eqn;
		if (eqn == wanted)
			return myna_cmd_create_cq(cmd->dev, &obj->cq, cmd->in, cmd->inlen, cmd->out,
						  cmd->outlen);
	}
	return -EINVAL;
}

static int create_in_adapter(struct myna_ib_devx_obj *obj, struct myna_ib_devx_cmd *cmd)
{
	/* Any other counter set may be freed at any time, which the DCT would prevent. */
	if (obj->type->kind == MYNA_IB_DCT)
		MLX5_SET(create_dct_in, cmd->in, dct_context_entry.counter_set_id,
			 cmd->dev->port_counters);
	return obj->type->kind == MYNA_IB_CQ ? create_cq(obj, cmd) : myna_devx_exec(cmd);
}

/* The object's rings are in umems, which stay pinned if the adapter does not let go. */
static void destroy_in_adapter(struct myna_ib_devx_obj *obj)
{
	const struct myna_ib_devx_type *type = obj->type;
	struct myna_ib_dev *dev = dev_of(obj);

	if (type->kind == MYNA_IB_DCT) {
		myna_dct_end(dev, NULL, obj->id, &obj->listener, true);
		return;
	}

	/* Leave the table first: the adapter may reuse the number at once. */
	if (type->table != NO_EVENTS)
		myna_unlisten(dev, type->table, obj->id, &obj->listener);
	if (type->kind == MYNA_IB_CQ)
		myna_cmd_destroy_cq(dev, &obj->cq);
	else
		myna_cmd_destroy(dev, type->destroy, obj->id);
}

static int publish(struct myna_ib_devx_obj *obj, const struct ib_uobject *uobject)
{
	const struct myna_ib_devx_type *type = obj->type;
	struct myna_ib_dev *dev = dev_of(obj);
	int err;

	err = type->table == NO_EVENTS ? 0 : myna_listen(dev, type->table, obj->id, &obj->listener);
	if (!err)
		err = myna_devx_publish(obj->context, type->kind, obj->id, uobject);
	if (err) {
		destroy_in_adapter(obj);
		return err;
	}

	if (type->kind == MYNA_IB_QP || type->kind == MYNA_IB_DCT) {
		mutex_lock(&dev->devx_mutex);
		list_add_tail(&obj->node, &dev->devx_qps);
		mutex_unlock(&dev->devx_mutex);
	}
	return 0;
}

static struct myna_ib_devx_obj *new_obj(const struct myna_ib_devx_cmd *cmd)
{
	const struct myna_ib_devx_type *type = types;
	struct myna_ib_devx_obj *obj;

	while (type->create != cmd->opcode)
		if (++type == types + ARRAY_SIZE(types))
			return ERR_PTR(-EOPNOTSUPP);
	if (cmd->inlen < type->inlen)
		return ERR_PTR(-EINVAL);

	obj = kzalloc(sizeof(*obj), GFP_KERNEL_ACCOUNT);
	if (!obj)
		return ERR_PTR(-ENOMEM);

	obj->type = type;
	obj->context = cmd->context;
	obj->creator = get_task_pid(current, PIDTYPE_TGID);
	INIT_LIST_HEAD(&obj->node);
	init_completion(&obj->drained);
	myna_listener_init(&obj->listener, NULL);
	obj->listener.drained = &obj->drained;
	return obj;
}

int myna_devx_create(struct uverbs_attr_bundle *attrs)
{
	const u16 out_attr = MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT;
	struct myna_ib_devx_cmd cmd;
	struct myna_ib_devx_obj *obj;
	struct ib_uobject *uobject;
	int err;

	uobject = uverbs_attr_get_uobject(attrs, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE);
	err = myna_devx_read(&cmd, attrs, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN,
			     uverbs_attr_get_len(attrs, out_attr));
	if (err)
		return err;

	obj = new_obj(&cmd);
	if (IS_ERR(obj))
		return PTR_ERR(obj);

	hold_named(obj, &cmd, attrs);
	err = create_in_adapter(obj, &cmd);
	obj->id = MLX5_GET(myna_obj_out, cmd.out, id);
	if (!err)
		err = publish(obj, uobject);
	if (err) {
		free_obj(obj);
	} else {
		uobject->object = obj;
		uverbs_finalize_uobj_create(attrs, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE);
	}
	return myna_devx_reply(&cmd, attrs, out_attr, err);
}

/* When a context closes, uverbs comes back to the objects that were busy. */
int myna_devx_destroy(struct ib_uobject *uobject, enum rdma_remove_reason why,
		      struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_devx_obj *obj = uobject->object;
	struct myna_ib_dev *dev = dev_of(obj);
	int err;

	err = myna_devx_withdraw(obj->context, obj->type->kind, obj->id);
	if (err)
		return err;

	mutex_lock(&dev->devx_mutex);
	list_del(&obj->node);
	mutex_unlock(&dev->devx_mutex);
	destroy_in_adapter(obj);
	myna_devx_unsubscribe(dev, &obj->listener);
	free_obj(obj);
	return 0;
}
