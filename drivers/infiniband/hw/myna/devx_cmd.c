// SPDX-License-Identifier: GPL-2.0
/* DEVX's ioctl methods, and the commands that create nothing: modify, query and general ones. */
#include "devx.h"

enum method { MODIFY, QUERY };

/* What a user may send about an object. Each of these has its number in myna_obj_in.id. */
static const struct rule {
	u16 opcode;
	u8 method;
	u8 kind;
	u8 state;	/* of a QP afterwards */
} rules[] = {
	{ MLX5_CMD_OP_RST2INIT_QP, MODIFY, MYNA_IB_QP, IB_QPS_INIT },
	{ MLX5_CMD_OP_INIT2INIT_QP, MODIFY, MYNA_IB_QP, IB_QPS_INIT },
	{ MLX5_CMD_OP_INIT2RTR_QP, MODIFY, MYNA_IB_QP, IB_QPS_RTR },
	{ MLX5_CMD_OP_RTR2RTS_QP, MODIFY, MYNA_IB_QP, IB_QPS_RTS },
	{ MLX5_CMD_OP_RTS2RTS_QP, MODIFY, MYNA_IB_QP, IB_QPS_RTS },
	{ MLX5_CMD_OP_SQERR2RTS_QP, MODIFY, MYNA_IB_QP, IB_QPS_RTS },
	{ MLX5_CMD_OP_2ERR_QP, MODIFY, MYNA_IB_QP, IB_QPS_ERR },
	{ MLX5_CMD_OP_2RST_QP, MODIFY, MYNA_IB_QP, IB_QPS_RESET },
	{ MLX5_CMD_OP_MODIFY_CQ, MODIFY, MYNA_IB_CQ },
	{ MLX5_CMD_OP_MODIFY_RMP, MODIFY, MYNA_IB_SRQ },
	{ MLX5_CMD_OP_DRAIN_DCT, MODIFY, MYNA_IB_DCT },
	{ MLX5_CMD_OP_QUERY_QP, QUERY, MYNA_IB_QP },
	{ MLX5_CMD_OP_QUERY_DCT, QUERY, MYNA_IB_DCT },
	{ MLX5_CMD_OP_QUERY_CQ, QUERY, MYNA_IB_CQ },
	{ MLX5_CMD_OP_QUERY_RMP, QUERY, MYNA_IB_SRQ },
	{ MLX5_CMD_OP_QUERY_MKEY, QUERY, MYNA_IB_MKEY },
};

/* A handle to an XRC target that another process shares is not the driver's structure. */
static struct myna_ib_qp *verbs_qp(struct ib_uobject *uobject)
{
	struct ib_qp *ibqp = uobject->object;

	if (uobj_get_object_id(uobject) != UVERBS_OBJECT_QP || ibqp->real_qp != ibqp)
		return NULL;
	return to_myna_qp(ibqp);
}

/* Whether a handle, of DEVX or of the verbs, is that of the adapter's object @id */
static bool is_handle_of(struct ib_uobject *uobject, enum myna_ib_kind kind, u32 id)
{
	const struct myna_ib_devx_obj *obj = uobject->object;
	struct myna_ib_qp *qp = verbs_qp(uobject);
	struct ib_srq *ibsrq = uobject->object;
	struct ib_cq *ibcq = uobject->object;

	switch (uobj_get_object_id(uobject)) {
	case MLX5_IB_OBJECT_DEVX_OBJ:
		return kind == obj->type->kind && id == obj->id;
	case UVERBS_OBJECT_CQ:
		return kind == MYNA_IB_CQ && id == to_myna_cq(ibcq)->bus.cqn;
	case UVERBS_OBJECT_SRQ:
		return kind == MYNA_IB_SRQ && id == to_myna_srq(ibsrq)->srqn;
	default:
		return qp && kind == (qp->st == MLX5_QP_ST_DCT ? MYNA_IB_DCT : MYNA_IB_QP) &&
		       id == READ_ONCE(qp->ibqp.qp_num);
	}
}

/* Apply what ib_core would have to a verbs transition. All with a context have one layout. */
static int check_transition(struct myna_ib_devx_cmd *cmd)
{
	void *qpc = MLX5_ADDR_OF(rts2rts_qp_in, cmd->in, qpc);

	if (cmd->opcode == MLX5_CMD_OP_2ERR_QP || cmd->opcode == MLX5_CMD_OP_2RST_QP)
		return 0;
	if (cmd->inlen < MLX5_ST_SZ_BYTES(rts2rts_qp_in))
		return -EINVAL;
	if (MLX5_GET(qpc, qpc, q_key) & MYNA_QKEY_FROM_QP && !capable(CAP_NET_RAW))
		return -EPERM;

	/* Any other counter set may be freed at any time, which the QP would prevent. */
	MLX5_SET(qpc, qpc, counter_set_id, cmd->dev->port_counters);
	MLX5_SET(rts2rts_qp_in, cmd->in, opt_param_mask,
		 MLX5_GET(rts2rts_qp_in, cmd->in, opt_param_mask) & ~MLX5_QP_OPTPAR_COUNTER_SET_ID);
	return 0;
}

/* Later verbs on the QP start from the state that the command leaves. */
static int modify_verbs_qp(struct myna_ib_qp *qp, struct myna_ib_devx_cmd *cmd,
			   const struct rule *rule)
{
	int err;

	mutex_lock(&qp->mutex);
	err = myna_devx_exec(cmd);
	if (!err) {
		WRITE_ONCE(qp->state, rule->state);
		if (cmd->opcode == MLX5_CMD_OP_RST2INIT_QP)
			qp->counting_in = cmd->dev->port_counters;
		if (rule->state == IB_QPS_RESET)
			qp->set = (struct myna_ib_qp_settings){};
		myna_qp_sync_counters(qp);
	}
	mutex_unlock(&qp->mutex);
	return err;
}

static int run_on(struct myna_ib_devx_cmd *cmd, struct ib_uobject *uobject, enum method method)
{
	const struct rule *rule = rules;
	struct myna_ib_qp *qp;

	while (rule->opcode != cmd->opcode || rule->method != method)
		if (++rule == rules + ARRAY_SIZE(rules))
			return -EOPNOTSUPP;
	if (!is_handle_of(uobject, rule->kind, MLX5_GET(myna_obj_in, cmd->in, id)))
		return -EINVAL;
	/* A resized CQ would lie in a umem that the driver does not hold for it. */
	if (cmd->opcode == MLX5_CMD_OP_MODIFY_CQ && MLX5_GET(myna_obj_in, cmd->in, op_mod))
		return -EOPNOTSUPP;
	if (method != MODIFY || rule->kind != MYNA_IB_QP)
		return myna_devx_exec(cmd);

	qp = verbs_qp(uobject);
	return check_transition(cmd) ?: qp ? modify_verbs_qp(qp, cmd, rule) : myna_devx_exec(cmd);
}

static int handle(struct uverbs_attr_bundle *attrs, enum method method, u16 handle_attr,
		  u16 in_attr, u16 out_attr)
{
	struct myna_ib_devx_cmd cmd;

	return myna_devx_read(&cmd, attrs, in_attr, uverbs_attr_get_len(attrs, out_attr)) ?:
	       myna_devx_reply(&cmd, attrs, out_attr,
			       run_on(&cmd, uverbs_attr_get_uobject(attrs, handle_attr), method));
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_OBJ_CREATE)(struct uverbs_attr_bundle *attrs)
{
	return myna_devx_create(attrs);
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_OBJ_MODIFY)(struct uverbs_attr_bundle *attrs)
{
	return handle(attrs, MODIFY, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE,
		      MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_OUT);
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_OBJ_QUERY)(struct uverbs_attr_bundle *attrs)
{
	return handle(attrs, QUERY, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE,
		      MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT);
}

/* The query runs at once, and its reply waits in the channel, even if it is a refusal. */
static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_OBJ_ASYNC_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_devx_cmd cmd;
	u16 outlen;
	u64 wr_id;
	int err;

	err = uverbs_get_const(&outlen, attrs, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_OUT_LEN) ?:
	      uverbs_copy_from(&wr_id, attrs, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_WR_ID) ?:
	      myna_devx_read(&cmd, attrs, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_CMD_IN, outlen);
	if (err)
		return err;

	err = run_on(&cmd, uverbs_attr_get_uobject(attrs, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_HANDLE),
		     QUERY);
	if (err && !MLX5_GET(myna_obj_out, cmd.out, status))
		return err;
	return myna_devx_queue_reply(uverbs_attr_get_uobject(attrs,
							     MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_FD),
				     wr_id, cmd.out, cmd.outlen);
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_OTHER)(struct uverbs_attr_bundle *attrs)
{
	const u16 out_attr = MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT;
	struct myna_ib_devx_cmd cmd;
	int err;

	err = myna_devx_read(&cmd, attrs, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN,
			     uverbs_attr_get_len(attrs, out_attr));
	if (err)
		return err;

	switch (cmd.opcode) {
	case MLX5_CMD_OP_QUERY_HCA_CAP:
	case MLX5_CMD_OP_QUERY_ADAPTER:
	case MLX5_CMD_OP_QUERY_LAG:
	case MLX5_CMD_OP_NOP:
		return myna_devx_reply(&cmd, attrs, out_attr, myna_devx_exec(&cmd));
	default:
		return -EOPNOTSUPP;
	}
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_QUERY_EQN)(struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_ucontext *context = myna_devx_context(attrs);
	struct myna_bus *bus;
	u32 vector;
	int eqn;

	if (IS_ERR(context))
		return PTR_ERR(context);

	bus = to_myna_dev(context->ibucontext.device)->bus;
	if (uverbs_copy_from(&vector, attrs, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC) ||
	    vector >= bus->num_vectors)
		return -EINVAL;

	eqn = bus->ops->vector_eqn(bus, vector);
	return eqn < 0 ? eqn : myna_put_attr(attrs, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, eqn);
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_SUBSCRIBE_EVENT)(struct uverbs_attr_bundle *attrs)
{
	return myna_devx_subscribe(attrs);
}

#define ANY_HANDLE(id)	UVERBS_ATTR_IDR(id, UVERBS_IDR_ANY_OBJECT, UVERBS_ACCESS_READ, UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_OBJ_CREATE,
			    UVERBS_ATTR_IDR(MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE,
					    MLX5_IB_OBJECT_DEVX_OBJ, UVERBS_ACCESS_NEW,
					    UA_MANDATORY),
			    MYNA_ATTR_CMD_IN(MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN),
			    MYNA_ATTR_CMD_OUT(MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT));

DECLARE_UVERBS_NAMED_METHOD_DESTROY(MLX5_IB_METHOD_DEVX_OBJ_DESTROY,
				    UVERBS_ATTR_IDR(MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE,
						    MLX5_IB_OBJECT_DEVX_OBJ, UVERBS_ACCESS_DESTROY,
						    UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_OBJ_MODIFY,
			    ANY_HANDLE(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE),
			    MYNA_ATTR_CMD_IN(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN),
			    MYNA_ATTR_CMD_OUT(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_OUT));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_OBJ_QUERY,
			    ANY_HANDLE(MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE),
			    MYNA_ATTR_CMD_IN(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN),
			    MYNA_ATTR_CMD_OUT(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_OBJ_ASYNC_QUERY,
			    ANY_HANDLE(MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_HANDLE),
			    MYNA_ATTR_CMD_IN(MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_CMD_IN),
			    UVERBS_ATTR_CONST_IN(MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_OUT_LEN, u16,
						 UA_MANDATORY),
			    UVERBS_ATTR_FD(MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_FD,
					   MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD, UVERBS_ACCESS_READ,
					   UA_MANDATORY),
			    MYNA_ATTR_IN(MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_WR_ID, u64));

DECLARE_UVERBS_NAMED_OBJECT(MLX5_IB_OBJECT_DEVX_OBJ, UVERBS_TYPE_ALLOC_IDR(myna_devx_destroy),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_OBJ_CREATE),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_OBJ_DESTROY),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_OBJ_MODIFY),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_OBJ_QUERY),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_OBJ_ASYNC_QUERY));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_OTHER,
			    MYNA_ATTR_CMD_IN(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN),
			    MYNA_ATTR_CMD_OUT(MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_QUERY_EQN,
			    MYNA_ATTR_IN(MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC, u32),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, u32));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_SUBSCRIBE_EVENT,
			    UVERBS_ATTR_FD(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE,
					   MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD, UVERBS_ACCESS_READ,
					   UA_MANDATORY),
			    UVERBS_ATTR_IDR(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE,
					    MLX5_IB_OBJECT_DEVX_OBJ, UVERBS_ACCESS_READ,
					    UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST,
					       UVERBS_ATTR_MIN_SIZE(sizeof(u16)), UA_MANDATORY,
					       UA_ALLOC_AND_COPY),
			    UVERBS_ATTR_PTR_IN(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE,
					       UVERBS_ATTR_TYPE(u64), UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM,
					       UVERBS_ATTR_TYPE(u32), UA_OPTIONAL));

DECLARE_UVERBS_GLOBAL_METHODS(MLX5_IB_OBJECT_DEVX, &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_OTHER),
			      &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_QUERY_EQN),
			      &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_SUBSCRIBE_EVENT));

const struct uapi_definition myna_devx_defs[] = {
	MYNA_DEVX_TREE(MLX5_IB_OBJECT_DEVX),
	MYNA_DEVX_TREE(MLX5_IB_OBJECT_DEVX_OBJ),
	{}
};
