// SPDX-License-Identifier: GPL-2.0
/*
 * DEVX contexts: their uids, the objects that their commands may name, and the way
 * from a user's command to the adapter and back.
 *
 * A refused destroy halts the adapter, so the driver must know which objects are in
 * use. Each context has a table of its finished objects, with a count of the DEVX
 * objects that name each. ib_core counts the uses among verbs objects.
 */
#include <linux/module.h>
#include "devx.h"

/* An entry of that table, under the table's lock */
struct name {
	const struct ib_uobject *uobject;
	u32 holds;
};

static bool devx = true;
module_param(devx, bool, 0444);
MODULE_PARM_DESC(devx, "Let programs write firmware commands, as current UCX needs (default 1)");

bool myna_devx_offered(struct ib_device *ibdev)
{
	return devx && to_myna_dev(ibdev)->caps.devx;
}

int myna_devx_open(struct myna_ib_ucontext *context)
{
	struct ib_device *ibdev = context->ibucontext.device;
	u32 in[MLX5_ST_SZ_DW(create_uctx_in)] = {};
	u32 uid;
	int err;

	if (!myna_devx_offered(ibdev))
		return -EOPNOTSUPP;

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_UCTX, 0, 0);
	err = myna_cmd_run(to_myna_dev(ibdev), in, sizeof(in), &uid);
	if (err)
		return err;

	context->uid = uid;
	xa_init_flags(&context->nameable, XA_FLAGS_ACCOUNT);
	return 0;
}

/* The context has no object left. */
void myna_devx_close(struct myna_ib_ucontext *context)
{
	if (!context->uid)
		return;

	myna_cmd_destroy(to_myna_dev(context->ibucontext.device), MLX5_CMD_OP_DESTROY_UCTX,
			 context->uid);
	xa_destroy(&context->nameable);
}

/* The context of a verb's caller if it has a uid, or NULL */
struct myna_ib_ucontext *myna_devx_caller(struct ib_udata *udata)
{
	struct myna_ib_ucontext *context;

	context = rdma_udata_to_drv_context(udata, struct myna_ib_ucontext, ibucontext);
	return context && context->uid ? context : NULL;
}

struct myna_ib_ucontext *myna_devx_context(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);

	if (IS_ERR(context))
		return ERR_CAST(context);
	return to_myna_context(context)->uid ? to_myna_context(context) : ERR_PTR(-EINVAL);
}

static unsigned long key_of(enum myna_ib_kind kind, u32 id)
{
	return (unsigned long)id * MYNA_IB_NUM_KINDS + kind;
}

/* Let commands name an object. This is the driver's last step of its creation that can fail. */
int myna_devx_publish(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id,
		      const struct ib_uobject *uobject)
{
	struct name *name;
	int err;

	if (!context)
		return 0;

	name = kzalloc(sizeof(*name), GFP_KERNEL_ACCOUNT);
	if (!name)
		return -ENOMEM;

	name->uobject = uobject;
	err = xa_insert(&context->nameable, key_of(kind, id), name, GFP_KERNEL_ACCOUNT);
	if (err)
		kfree(name);
	return err;
}

/* The first step of destroying an object. Returns -EBUSY if a DEVX object names it. */
int myna_devx_withdraw(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id)
{
	struct name *name;
	bool busy;

	if (!context)
		return 0;

	xa_lock(&context->nameable);
	name = xa_load(&context->nameable, key_of(kind, id));
	busy = name && name->holds;
	if (!busy)
		kfree(__xa_erase(&context->nameable, key_of(kind, id)));
	xa_unlock(&context->nameable);
	return busy ? -EBUSY : 0;
}

/*
 * Keep a published object from being withdrawn, or return false. If the reply to its
 * creation faults, uverbs destroys an object and takes no refusal. Until that can no
 * longer happen, uverbs has the object locked, with a negative use count.
 */
bool myna_devx_hold(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id)
{
	struct name *name;
	bool held;

	xa_lock(&context->nameable);
	name = xa_load(&context->nameable, key_of(kind, id));
	held = name && atomic_read(&name->uobject->usecnt) >= 0;
	if (held)
		name->holds++;
	xa_unlock(&context->nameable);
	return held;
}

void myna_devx_unhold(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id)
{
	struct name *name;

	xa_lock(&context->nameable);
	name = xa_load(&context->nameable, key_of(kind, id));
	name->holds--;
	xa_unlock(&context->nameable);
}

/* Take the user's command from @in_attr, confine it, and make room for a reply. */
int myna_devx_read(struct myna_ib_devx_cmd *cmd, struct uverbs_attr_bundle *attrs, u16 in_attr,
		   int outlen)
{
	cmd->context = myna_devx_context(attrs);
	if (IS_ERR(cmd->context))
		return PTR_ERR(cmd->context);

	cmd->dev = to_myna_dev(cmd->context->ibucontext.device);
	cmd->in = uverbs_attr_get_alloced_ptr(attrs, in_attr);
	cmd->inlen = uverbs_attr_get_len(attrs, in_attr);
	cmd->opcode = MLX5_GET(myna_obj_in, cmd->in, opcode);
	if (outlen < (int)MLX5_ST_SZ_BYTES(myna_obj_out) ||
	    !myna_devx_confine(cmd->in, cmd->inlen, cmd->context->uid))
		return -EINVAL;

	cmd->outlen = outlen;
	cmd->out = uverbs_zalloc(attrs, outlen);
	return PTR_ERR_OR_ZERO(cmd->out);
}

int myna_devx_exec(struct myna_ib_devx_cmd *cmd)
{
	return myna_cmd_exec(cmd->dev, cmd->in, cmd->inlen, cmd->out, cmd->outlen);
}

/* @err is the command's result. If the firmware refused it, the user reads why in the reply. */
int myna_devx_reply(const struct myna_ib_devx_cmd *cmd, struct uverbs_attr_bundle *attrs,
		    u16 out_attr, int err)
{
	if (err && !MLX5_GET(myna_obj_out, cmd->out, status))
		return err;
	return uverbs_copy_to(attrs, out_attr, cmd->out, cmd->outlen) ?: err ? -EREMOTEIO : 0;
}
