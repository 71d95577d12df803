// SPDX-License-Identifier: GPL-2.0
/* The few shapes that all commands take. */
#include "myna_ib.h"

void myna_cmd_header(void *in, u16 opcode, u16 op_mod, u32 id)
{
	MLX5_SET(myna_obj_in, in, opcode, opcode);
	MLX5_SET(myna_obj_in, in, op_mod, op_mod);
	MLX5_SET(myna_obj_in, in, id, id);
}

/* A command whose reply holds at most a new object's number, which goes to @id if given. */
int myna_cmd_run(struct myna_ib_dev *dev, const void *in, u32 inlen, u32 *id)
{
	u32 out[MLX5_ST_SZ_DW(myna_obj_out)] = {};
	int err;

	err = myna_cmd_exec(dev, in, inlen, out, sizeof(out));
	if (!err && id)
		*id = MLX5_GET(myna_obj_out, out, id);
	return err;
}

/* Likewise, with the page list of @buf appended to @in. */
int myna_cmd_run_pages(struct myna_ib_dev *dev, const void *in, u32 inlen,
		       const struct myna_ib_buf *buf, u32 *id)
{
	size_t size = size_add(inlen, array_size(buf->npages, sizeof(__be64)));
	void *whole;
	int err;

	if (size > INT_MAX)
		return -ENOMEM;

	whole = kvmalloc(size, GFP_KERNEL_ACCOUNT);
	if (!whole)
		return -ENOMEM;

	memcpy(whole, in, inlen);
	myna_buf_list_pages(buf, whole + inlen);
	err = myna_cmd_run(dev, whole, size, id);
	kvfree(whole);
	return err;
}

int myna_cmd_alloc(struct myna_ib_dev *dev, u16 opcode, u16 op_mod, u32 *id)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, opcode, op_mod, 0);
	return myna_cmd_run(dev, in, sizeof(in), id);
}

int myna_cmd_query(struct myna_ib_dev *dev, u16 opcode, u32 id, void *out, u32 outlen)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, opcode, 0, id);
	return myna_cmd_exec(dev, in, sizeof(in), out, outlen);
}

/*
 * A command that takes something away from the adapter. The caller is about to
 * free the memory behind it, so an adapter that refuses is reset.
 */
void myna_cmd_undo(struct myna_ib_dev *dev, const void *in, u32 inlen)
{
	int err = myna_cmd_run(dev, in, inlen, NULL);

	if (!err || myna_is_dead(dev))
		return;

	ibdev_err(&dev->ibdev, "command %#x failed to release object %u: %pe\n",
		  MLX5_GET(myna_obj_in, in, opcode), MLX5_GET(myna_obj_in, in, id), ERR_PTR(err));
	myna_dev_fail(dev);
}

void myna_cmd_destroy(struct myna_ib_dev *dev, u16 opcode, u32 id)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, opcode, 0, id);
	myna_cmd_undo(dev, in, sizeof(in));
}
