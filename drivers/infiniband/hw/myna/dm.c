// SPDX-License-Identifier: GPL-2.0
/*
 * Device memory, which its owner maps. A PCI function's is a range of its BAR, called MEMIC.
 * A software adapter lives in RAM, so its device memory is the kernel's pages.
 */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include "verbs.h"

#define UVERBS_MODULE_NAME myna_ib
#include <rdma/uverbs_named_ioctl.h>

/* The page offsets that a one-byte index reaches, which also bound a context's total */
#define FIRST_PGOFF	MYNA_PGOFF(MLX5_IB_MMAP_DEVICE_MEM)
#define LAST_PGOFF	(FIRST_PGOFF + U8_MAX)

/* MEMIC's sizes are multiples of this unit, and its alignments are counted in it. */
#define LOG_MEMIC_UNIT	6

/* Returns the first of @count pages, at or after @from, or -ENOMEM. */
static int reserve_pages(struct myna_ib_dev *dev, u32 from, u32 count)
{
	u32 total = dev->caps.memic_pages;
	unsigned long first;

	spin_lock(&dev->memic_lock);
	first = bitmap_find_next_zero_area(dev->memic_used, total, from, count, 0);
	if (first < total)
		bitmap_set(dev->memic_used, first, count);
	spin_unlock(&dev->memic_lock);
	return first < total ? (int)first : -ENOMEM;
}

static void return_pages(struct myna_ib_dev *dev, u32 first, u32 count)
{
	spin_lock(&dev->memic_lock);
	bitmap_clear(dev->memic_used, first, count);
	spin_unlock(&dev->memic_lock);
}

/* Firmware could put two allocations in one page, so each is confined to pages of its own. */
static int alloc_memic(struct myna_ib_dev *dev, struct myna_ib_memic *memic,
		       const struct ib_dm_alloc_attr *attr)
{
	u32 size = ALIGN(attr->length, BIT(LOG_MEMIC_UNIT)), count = PFN_UP(size);
	u32 in[MLX5_ST_SZ_DW(alloc_memic_in)] = {};
	int first = -1;

	myna_cmd_header(in, MLX5_CMD_OP_ALLOC_MEMIC, 0, 0);
	MLX5_SET(alloc_memic_in, in, memic_size, size);
	MLX5_SET(alloc_memic_in, in, range_size, PFN_PHYS(count));
	if (attr->alignment > LOG_MEMIC_UNIT)
		MLX5_SET(alloc_memic_in, in, log_memic_addr_alignment,
			 attr->alignment - LOG_MEMIC_UNIT);

	while ((first = reserve_pages(dev, first + 1, count)) >= 0) {
		u32 out[MLX5_ST_SZ_DW(alloc_memic_out)] = {};
		int err;

		MLX5_SET64(alloc_memic_in, in, range_start_addr,
			   dev->caps.memic_start + PFN_PHYS(first));
		err = myna_cmd_exec(dev, in, sizeof(in), out, sizeof(out));
		if (!err) {
			memic->addr = MLX5_GET64(alloc_memic_out, out, memic_start_addr);
			memic->size = size;
			memic->first_page = first;
			return 0;
		}

		return_pages(dev, first, count);
		/* This status is about the range, which an earlier driver may have left in use. */
		if (MLX5_GET(alloc_memic_out, out, status) != MLX5_CMD_STAT_NO_RES_ERR)
			return err;
	}
	return first;
}

/* No process maps the memory any more, so it can go to another owner. */
void myna_dm_release(struct myna_ib_dev *dev, struct myna_ib_mapping *mapping)
{
	const struct myna_ib_memic *memic = &mapping->memic;
	u32 in[MLX5_ST_SZ_DW(dealloc_memic_in)] = {};

	myna_buf_release(dev, &mapping->buf);
	if (!memic->size || memic->stuck)
		return;

	myna_cmd_header(in, MLX5_CMD_OP_DEALLOC_MEMIC, 0, 0);
	MLX5_SET64(dealloc_memic_in, in, memic_start_addr, memic->addr);
	MLX5_SET(dealloc_memic_in, in, memic_size, memic->size);
	if (myna_cmd_undo(dev, in, sizeof(in)))
		return_pages(dev, memic->first_page, PFN_UP(memic->size));
}

static int put_location(struct uverbs_attr_bundle *attrs, const struct myna_ib_mapping *mapping,
			u16 index_attr, u16 offset_attr)
{
	u16 index = mapping->entry.start_pgoff - FIRST_PGOFF;
	u64 offset = offset_in_page(mapping->memic.addr);

	return myna_put_attr(attrs, index_attr, index) ?: myna_put_attr(attrs, offset_attr, offset);
}

static struct myna_ib_mapping *create_mapping(struct ib_ucontext *context,
					      const struct ib_dm_alloc_attr *attr)
{
	struct myna_ib_dev *dev = to_myna_dev(context->device);
	struct myna_ib_mapping *mapping;
	int err;

	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return ERR_PTR(-ENOMEM);

	if (dev->caps.memic_pages)
		err = alloc_memic(dev, &mapping->memic, attr);
	else
		err = myna_buf_alloc(dev, &mapping->buf, PAGE_ALIGN(attr->length));
	if (!err)
		err = rdma_user_mmap_entry_insert_range(context, &mapping->entry, attr->length,
							FIRST_PGOFF, LAST_PGOFF);
	if (err) {
		myna_dm_release(dev, mapping);
		kfree(mapping);
		return ERR_PTR(err);
	}
	return mapping;
}

struct ib_dm *myna_alloc_dm(struct ib_device *ibdev, struct ib_ucontext *context,
			    struct ib_dm_alloc_attr *attr, struct uverbs_attr_bundle *attrs)
{
	u64 max_size = to_myna_dev(ibdev)->attr.max_dm_size;
	struct myna_ib_dm *dm;
	u32 type;
	int err;

	err = uverbs_get_const_default(&type, attrs, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE,
				       MLX5_IB_UAPI_DM_TYPE_MEMIC);
	if (err)
		return ERR_PTR(err);
	if (type != MLX5_IB_UAPI_DM_TYPE_MEMIC || !max_size)
		return ERR_PTR(-EOPNOTSUPP);
	if (!attr->length || attr->length > max_size || attr->alignment > PAGE_SHIFT)
		return ERR_PTR(-EINVAL);

	dm = kzalloc(sizeof(*dm), GFP_KERNEL_ACCOUNT);
	if (!dm)
		return ERR_PTR(-ENOMEM);

	dm->mapping = create_mapping(context, attr);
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
