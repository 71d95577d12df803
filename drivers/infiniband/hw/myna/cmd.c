// SPDX-License-Identifier: GPL-2.0
/* Commands: their few shapes, their statuses, and what follows if one fails. */
#include "myna_ib.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static int errno_of(u8 status)
{
	switch (status) {
	case MLX5_CMD_STAT_OK:
		return 0;
	case MLX5_CMD_STAT_BAD_OP_ERR:
		return -EOPNOTSUPP;
	case MLX5_CMD_STAT_BAD_PARAM_ERR:
	case MLX5_CMD_STAT_BAD_RES_ERR:
	case MLX5_CMD_STAT_BAD_RES_STATE_ERR:
	case MLX5_CMD_STAT_BAD_QP_STATE_ERR:
	case MLX5_CMD_STAT_BAD_SIZE_OUTS_CQES_ERR:
	case MLX5_CMD_STAT_IX_ERR:
		return -EINVAL;
	case MLX5_CMD_STAT_RES_BUSY:
		return -EBUSY;
	case MLX5_CMD_STAT_LIM_ERR:
	case MLX5_CMD_STAT_NO_RES_ERR:
		return -ENOMEM;
	default:
		return -EIO;
	}
}

/* Most commands name their object in the same place. */
void myna_cmd_header(void *in, u16 opcode, u16 op_mod, u32 id)
{
	MLX5_SET(myna_obj_in, in, opcode, opcode);
	MLX5_SET(myna_obj_in, in, op_mod, op_mod);
	MLX5_SET(myna_obj_in, in, id, id);
}

/**
 * myna_cmd_alloc_in() - allocate a command that ends in a page list
 * @opcode: its opcode. The rest of its first @size bytes is zero.
 * @size: the offset of the page list
 * @buf: the pages to list
 * @inlen: returns the command's length
 *
 * Return: the command, for kvfree(), or NULL.
 */
void *myna_cmd_alloc_in(u16 opcode, size_t size, const struct myna_ib_buf *buf, u32 *inlen)
{
	size_t whole = size_add(size, array_size(buf->npages, sizeof(__be64)));
	void *in;

	if (whole >= INT_MAX - sizeof(__be64))
		return NULL;

	/* A key's list is padded to an even number of entries. */
	in = kvzalloc(whole + sizeof(__be64), GFP_KERNEL_ACCOUNT);
	if (!in)
		return NULL;

	myna_cmd_header(in, opcode, 0, 0);
	myna_buf_list_pages(buf, in + size, 0);
	*inlen = whole;
	return in;
}

/* Returns the number of other commands in flight. */
static unsigned int begin(struct myna_ib_dev *dev)
{
	return atomic_fetch_inc(&dev->commands);
}

/* @err is the bus's verdict, and @out the reply if that is 0. */
static int finish(struct myna_ib_dev *dev, unsigned int slot, const void *in, const void *out,
		  int err)
{
	if (err == -ETIMEDOUT) {
		ibdev_err_ratelimited(&dev->ibdev, "command %#x timed out\n",
				      MLX5_GET(myna_obj_in, in, opcode));
		myna_dev_fail(dev);
	} else if (!err && out) {
		err = errno_of(MLX5_GET(myna_obj_out, out, status));
	}
	trace_myna_ib_command(dev, slot, in, err);
	atomic_dec(&dev->commands);
	return err;
}

static int deliver(struct myna_ib_dev *dev, void *in, u32 inlen, void *out, u32 outlen, bool refuse)
{
	unsigned int slot = begin(dev);

	return finish(dev, slot, in, out,
		      refuse ? -EIO : dev->bus->ops->exec(dev->bus, in, inlen, out, outlen));
}

/* Run a command, and turn its status into an errno. A failed adapter gets none. Sleeps. */
int myna_cmd_exec(struct myna_ib_dev *dev, void *in, u32 inlen, void *out, u32 outlen)
{
	return deliver(dev, in, inlen, out, outlen, READ_ONCE(dev->failed));
}

/* A command whose reply holds at most a new object's number, which goes to @id if given. */
int myna_cmd_run(struct myna_ib_dev *dev, void *in, u32 inlen, u32 *id)
{
	u32 out[MLX5_ST_SZ_DW(myna_obj_out)] = {};
	int err;

	err = myna_cmd_exec(dev, in, inlen, out, sizeof(out));
	if (!err && id)
		*id = MLX5_GET(myna_obj_out, out, id);
	return err;
}

int myna_cmd_alloc(struct myna_ib_dev *dev, u16 opcode, u32 *id)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, opcode, 0, 0);
	return myna_cmd_run(dev, in, sizeof(in), id);
}

/* Returns the reply, for kfree(), or an error pointer. */
void *myna_cmd_query(struct myna_ib_dev *dev, u16 opcode, u16 op_mod, u32 id, u32 outlen)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};
	void *out;
	int err;

	out = kzalloc(outlen, GFP_KERNEL);
	if (!out)
		return ERR_PTR(-ENOMEM);

	myna_cmd_header(in, opcode, op_mod, id);
	err = myna_cmd_exec(dev, in, sizeof(in), out, outlen);
	if (!err)
		return out;

	kfree(out);
	return ERR_PTR(err);
}

/* A step towards destroying an object, which a failed adapter gets too unless it is halted */
int myna_cmd_teardown(struct myna_ib_dev *dev, void *in, u32 inlen)
{
	u32 out[MLX5_ST_SZ_DW(myna_obj_out)] = {};

	return deliver(dev, in, inlen, out, sizeof(out), myna_is_halted(dev));
}

/* Whether the adapter has let go of what @in names, by obeying (no @err) or by being halted */
bool myna_cmd_released(struct myna_ib_dev *dev, const void *in, int err)
{
	if (!err || myna_is_halted(dev))
		return true;

	ibdev_err_ratelimited(&dev->ibdev, "command %#x failed to release object %u: %pe\n",
			      MLX5_GET(myna_obj_in, in, opcode), MLX5_GET(myna_obj_in, in, id),
			      ERR_PTR(err));
	return myna_dev_halt(dev);
}

/**
 * myna_cmd_undo() - run a command that takes something away from the adapter
 * @dev: the device, which is halted if it refuses and the bus allows that
 * @in: the command
 * @inlen: its length
 *
 * Return: false if the adapter may still use the object. The caller must then
 * never free the memory behind it.
 */
bool myna_cmd_undo(struct myna_ib_dev *dev, void *in, u32 inlen)
{
	return myna_cmd_released(dev, in, myna_cmd_teardown(dev, in, inlen));
}

/* As myna_cmd_undo(), for a command that only names an object */
bool myna_cmd_destroy(struct myna_ib_dev *dev, u16 opcode, u32 id)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, opcode, 0, id);
	return myna_cmd_undo(dev, in, sizeof(in));
}

/* The bus creates and destroys CQs, since it routes their interrupts. */
int myna_cmd_create_cq(struct myna_ib_dev *dev, struct myna_bus_cq *cq, void *in, u32 inlen,
		       void *out, u32 outlen)
{
	unsigned int slot = begin(dev);
	int err = -EIO;

	if (!READ_ONCE(dev->failed))
		err = dev->bus->ops->create_cq(dev->bus, cq, in, inlen, out, outlen);
	return finish(dev, slot, in, out, err);
}

bool myna_cmd_destroy_cq(struct myna_ib_dev *dev, struct myna_bus_cq *cq)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};
	unsigned int slot = begin(dev);
	int err;

	myna_cmd_header(in, MLX5_CMD_OP_DESTROY_CQ, 0, cq->cqn);
	err = finish(dev, slot, in, NULL, dev->bus->ops->destroy_cq(dev->bus, cq));
	return myna_cmd_released(dev, in, err);
}
