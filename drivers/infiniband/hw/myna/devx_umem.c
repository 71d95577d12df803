// SPDX-License-Identifier: GPL-2.0
/* Umems: memory that a DEVX user pins, and then names in commands by number. */
#include "devx.h"

struct myna_ib_umem {
	struct myna_ib_buf buf;
	u32 id;
};

/*
 * The adapter lets a user reach the whole of each listed page, so the pages are never
 * larger than those that were pinned.
 */
static int pin(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, u64 size, int access)
{
	struct ib_umem *umem = myna_umem_get(&dev->ibdev, addr, size, access);

	if (IS_ERR(umem))
		return PTR_ERR(umem);

	buf->umem = umem;
	buf->page_shift = PAGE_SHIFT;
	buf->npages = ib_umem_num_dma_blocks(umem, PAGE_SIZE);
	return ib_umem_find_best_pgsz(umem, PAGE_SIZE, addr) ? 0 : -EINVAL;
}

static int create_in_adapter(struct myna_ib_ucontext *context, struct myna_ib_umem *umem)
{
	const struct myna_ib_buf *buf = &umem->buf;
	u32 inlen;
	void *in;
	int err;

	in = myna_cmd_alloc_in(MLX5_CMD_OP_CREATE_UMEM, MLX5_ST_SZ_BYTES(create_umem_in), buf,
			       &inlen);
	if (!in)
		return -ENOMEM;

	myna_cmd_set_owner(in, context);
	MLX5_SET(create_umem_in, in, umem.log_page_size, myna_buf_log_page_size(buf));
	MLX5_SET(create_umem_in, in, umem.page_offset, ib_umem_offset(buf->umem));
	MLX5_SET64(create_umem_in, in, umem.num_of_mtt, buf->npages);
	myna_buf_list_pages(buf, MLX5_ADDR_OF(create_umem_in, in, umem.mtt),
			    MYNA_UMEM_READ | (buf->umem->writable ? MYNA_UMEM_WRITE : 0));
	err = myna_cmd_run(to_myna_dev(context->ibucontext.device), in, inlen, &umem->id);
	kvfree(in);
	return err;
}

static void release(struct myna_ib_dev *dev, struct myna_ib_umem *umem, bool in_adapter)
{
	if (!in_adapter || myna_cmd_destroy(dev, MLX5_CMD_OP_DESTROY_UMEM, umem->id))
		myna_buf_release(dev, &umem->buf);
	kfree(umem);
}

/*
 * UCX registers doorbell records for reading, and an adapter that polls them writes to a
 * CQ's. So memory that the process can write is pinned writable, whatever @access says.
 */
static int create(struct ib_uobject *uobject, struct myna_ib_umem *umem, u64 addr, u64 size,
		  u32 access)
{
	struct myna_ib_ucontext *context = to_myna_context(uobject->context);
	struct myna_ib_dev *dev = to_myna_dev(context->ibucontext.device);
	bool in_adapter;
	int err;

	err = pin(dev, &umem->buf, addr, size, IB_ACCESS_LOCAL_WRITE);
	if (err == -EFAULT && !ib_access_writable(access))
		err = pin(dev, &umem->buf, addr, size, 0);
	if (!err)
		err = create_in_adapter(context, umem);
	in_adapter = !err;
	if (!err)
		err = myna_devx_publish(context, MYNA_IB_UMEM, umem->id, uobject);
	if (err)
		release(dev, umem, in_adapter);
	return err;
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_UMEM_REG)(struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_ucontext *context = myna_devx_context(attrs);
	u64 addr, size, page_sizes;
	struct ib_uobject *uobject;
	struct myna_ib_umem *umem;
	u32 access;
	int err;

	if (IS_ERR(context))
		return PTR_ERR(context);

	err = uverbs_copy_from(&addr, attrs, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR) ?:
	      uverbs_copy_from(&size, attrs, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN) ?:
	      uverbs_get_flags32(&access, attrs, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS,
				 IB_ACCESS_LOCAL_WRITE | MYNA_REMOTE_ACCESS |
				 IB_ACCESS_RELAXED_ORDERING) ?:
	      uverbs_get_const_default(&page_sizes, attrs, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP,
				       PAGE_SIZE) ?:
	      ib_check_mr_access(context->ibucontext.device, access);
	if (err)
		return err;
	if (!size || !(page_sizes & PAGE_SIZE))
		return -EINVAL;

	uobject = uverbs_attr_get_uobject(attrs, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE);
	umem = kzalloc(sizeof(*umem), GFP_KERNEL_ACCOUNT);
	err = umem ? create(uobject, umem, addr, size, access) : -ENOMEM;
	if (err)
		return err;

	uobject->object = umem;
	uverbs_finalize_uobj_create(attrs, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE);
	return myna_put_attr(attrs, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, umem->id);
}

static int destroy_umem(struct ib_uobject *uobject, enum rdma_remove_reason why,
			struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_umem *umem = uobject->object;
	int err;

	err = myna_devx_withdraw(to_myna_context(uobject->context), MYNA_IB_UMEM, umem->id);
	if (!err)
		release(to_myna_dev(uobject->context->device), umem, true);
	return err;
}

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_UMEM_REG,
			    UVERBS_ATTR_IDR(MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE,
					    MLX5_IB_OBJECT_DEVX_UMEM, UVERBS_ACCESS_NEW,
					    UA_MANDATORY),
			    MYNA_ATTR_IN(MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR, u64),
			    MYNA_ATTR_IN(MLX5_IB_ATTR_DEVX_UMEM_REG_LEN, u64),
			    UVERBS_ATTR_FLAGS_IN(MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS,
						 enum ib_access_flags),
			    UVERBS_ATTR_CONST_IN(MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP, u64),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, u32));

DECLARE_UVERBS_NAMED_METHOD_DESTROY(MLX5_IB_METHOD_DEVX_UMEM_DEREG,
				    UVERBS_ATTR_IDR(MLX5_IB_ATTR_DEVX_UMEM_DEREG_HANDLE,
						    MLX5_IB_OBJECT_DEVX_UMEM,
						    UVERBS_ACCESS_DESTROY, UA_MANDATORY));

DECLARE_UVERBS_NAMED_OBJECT(MLX5_IB_OBJECT_DEVX_UMEM, UVERBS_TYPE_ALLOC_IDR(destroy_umem),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_UMEM_REG),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_UMEM_DEREG));

const struct uapi_definition myna_devx_umem_defs[] = {
	MYNA_DEVX_TREE(MLX5_IB_OBJECT_DEVX_UMEM),
	{}
};
