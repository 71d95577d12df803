// SPDX-License-Identifier: GPL-2.0
/* Device memory. A software adapter lives in RAM, so this is kernel memory that its owner maps. */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include "verbs.h"

#define UVERBS_MODULE_NAME myna_ib
#include <rdma/uverbs_named_ioctl.h>

/* The page offsets that a one-byte index reaches, which also bound a context's total */
#define FIRST_PGOFF	MYNA_PGOFF(MLX5_IB_MMAP_DEVICE_MEM)
#define LAST_PGOFF	(FIRST_PGOFF + U8_MAX)

static int put_location(struct uverbs_attr_bundle *attrs, const struct myna_ib_mapping *mapping,
			u16 index_attr, u16 offset_attr)
{
	u16 index = mapping->entry.start_pgoff - FIRST_PGOFF;
	u64 offset = 0;

	return myna_put_attr(attrs, index_attr, index) ?: myna_put_attr(attrs, offset_attr, offset);
}

static struct myna_ib_mapping *create_mapping(struct ib_ucontext *context, size_t length)
{
	struct myna_ib_dev *dev = to_myna_dev(context->device);
	struct myna_ib_mapping *mapping;
	int err;

	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return ERR_PTR(-ENOMEM);

	err = myna_buf_alloc(dev, &mapping->buf, PAGE_ALIGN(length)) ?:
	      rdma_user_mmap_entry_insert_range(context, &mapping->entry, length, FIRST_PGOFF,
						LAST_PGOFF);
	if (err) {
		myna_buf_release(dev, &mapping->buf);
		kfree(mapping);
		return ERR_PTR(err);
	}
	return mapping;
}

struct ib_dm *myna_alloc_dm(struct ib_device *ibdev, struct ib_ucontext *context,
			    struct ib_dm_alloc_attr *attr, struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_dm *dm;
	u32 type;
	int err;

	err = uverbs_get_const_default(&type, attrs, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE,
				       MLX5_IB_UAPI_DM_TYPE_MEMIC);
	if (err)
		return ERR_PTR(err);
	if (type != MLX5_IB_UAPI_DM_TYPE_MEMIC || !to_myna_dev(ibdev)->attr.max_dm_size)
		return ERR_PTR(-EOPNOTSUPP);
	if (!attr->length || attr->length > MYNA_MAX_DM_SIZE || attr->alignment > PAGE_SHIFT)
		return ERR_PTR(-EINVAL);

	dm = kzalloc(sizeof(*dm), GFP_KERNEL_ACCOUNT);
	if (!dm)
		return ERR_PTR(-ENOMEM);

	dm->mapping = create_mapping(context, attr->length);
	if (IS_ERR(dm->mapping)) {
		err = PTR_ERR(dm->mapping);
		goto err_free;
	}

	err = put_location(attrs, dm->mapping, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX,
			   MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET);
	if (err)
		goto err_remove;
	return &dm->ibdm;

err_remove:
	rdma_user_mmap_entry_remove(&dm->mapping->entry);
err_free:
	kfree(dm);
	return ERR_PTR(err);
}

int myna_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_dm *dm = to_myna_dm(ibdm);

	rdma_user_mmap_entry_remove(&dm->mapping->entry);
	kfree(dm);
	return 0;
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DM_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_dm *ibdm = uverbs_attr_get_obj(attrs, MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE);
	u64 length = ibdm->length;

	return put_location(attrs, to_myna_dm(ibdm)->mapping, MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX,
			    MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET) ?:
	       myna_put_attr(attrs, MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, length);
}

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DM_QUERY,
			    UVERBS_ATTR_IDR(MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE, UVERBS_OBJECT_DM,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, u16),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, u64),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, u64));

ADD_UVERBS_METHODS(myna_dm_methods, UVERBS_OBJECT_DM, &UVERBS_METHOD(MLX5_IB_METHOD_DM_QUERY));

/* A request for another type has no page index, and must get far enough to be refused. */
ADD_UVERBS_ATTRIBUTES_SIMPLE(myna_dm_attrs, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC,
			     UVERBS_ATTR_CONST_IN(MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE,
						  enum mlx5_ib_uapi_dm_type, UA_OPTIONAL),
			     UVERBS_ATTR_PTR_OUT(MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX,
						 UVERBS_ATTR_TYPE(u16), UA_OPTIONAL),
			     MYNA_ATTR_OUT(MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, u64));

const struct uapi_definition myna_dm_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &myna_dm_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &myna_dm_attrs),
	{}
};
