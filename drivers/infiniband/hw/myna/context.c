// SPDX-License-Identifier: GPL-2.0
/* User contexts: what libmlx5 is told, and the pages that it may map. */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <rdma/uverbs_std_types.h>
#include "verbs.h"

#define UVERBS_MODULE_NAME myna_ib
#include <rdma/uverbs_named_ioctl.h>

/*
 * Doorbell pages lie above every offset that libmlx5 works out for itself. The
 * adapter unmaps them by offset, so each has its own across all contexts.
 */
#define UAR_PGOFF(uarn)		(BIT(24) + (uarn))

/* The adapter polls every page that is awake, and all contexts draw on one supply. */
#define MAX_CONTEXT_UARS	1024

/* Requests grow with the library: a shorter one ends in zeroes, and so must a longer one. */
int myna_udata_read(struct ib_udata *udata, void *req, size_t size, size_t required)
{
	if (udata->inlen < required)
		return -EINVAL;
	if (udata->inlen > size && !ib_is_udata_cleared(udata, size, udata->inlen - size))
		return -EOPNOTSUPP;
	if (!size)
		return 0;

	memset(req, 0, size);
	return ib_copy_from_udata(req, udata, min(size, udata->inlen));
}

/* Give the library as much of @resp as it has room for. A kernel caller gets nothing. */
int myna_udata_write(struct ib_udata *udata, const void *resp, size_t size)
{
	return udata ? ib_copy_to_udata(udata, (void *)resp, min(size, udata->outlen)) : 0;
}

static void describe(const struct myna_dev *dev, struct mlx5_ib_alloc_ucontext_resp *resp)
{
	/* With no BlueFlame registers here, the library allocates doorbell pages as objects. */
	*resp = (struct mlx5_ib_alloc_ucontext_resp){
		.response_length = sizeof(*resp),
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
		.qp_tab_size = dev->attr.max_qp,
		.cache_line_size = cache_line_size(),
		.max_sq_desc_sz = dev->limits.max_send_wqe,
		.max_rq_desc_sz = dev->limits.max_recv_wqe,
		.max_send_wqebb = dev->attr.max_qp_wr,
		.max_recv_wr = dev->attr.max_qp_wr,
		.max_srq_recv_wr = dev->attr.max_srq_wr,
		.num_ports = dev->ibdev.phys_port_cnt,
		.cqe_version = 1,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE |
				 MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.clock_info_versions = BIT(MLX5_IB_CLOCK_INFO_V1),
		.log_uar_size = MLX5_ADAPTER_PAGE_SHIFT,
		.num_uars_per_page = 1,
	};
}

int myna_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	struct mlx5_ib_alloc_ucontext_req_v2 req;
	struct mlx5_ib_alloc_ucontext_resp resp;
	int err;

	err = myna_udata_read(udata, &req, sizeof(req), 0);
	if (err)
		return err;

	/* The only flag asks for DEVX. The library tries again without it. */
	if (req.flags || req.comp_mask || !req.max_cqe_version ||
	    !(req.lib_caps & MLX5_LIB_CAP_DYN_UAR))
		return -EOPNOTSUPP;

	describe(to_myna_dev(context->device), &resp);
	resp.response_length = min(udata->outlen, sizeof(resp));
	return myna_udata_write(udata, &resp, sizeof(resp));
}

int myna_query_ucontext(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs)
{
	struct mlx5_ib_alloc_ucontext_resp resp;

	describe(to_myna_dev(context->device), &resp);
	return uverbs_copy_to_struct_or_zero(attrs, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX, &resp,
					     sizeof(resp));
}

/* A context owns nothing but its objects, and each VMA holds its own pages. */
void myna_leave_ucontext(struct ib_ucontext *context)
{
}

int myna_clock_init(struct myna_dev *dev)
{
	struct mlx5_ib_clock_info *info;

	dev->clock_info = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!dev->clock_info)
		return -ENOMEM;

	/* The adapter counts monotonic nanoseconds, so wall time is only an offset away. */
	info = page_address(dev->clock_info);
	info->mult = 1;
	info->mask = U64_MAX;
	info->overflow_period = S64_MAX;
	return myna_cmd_alloc(dev, MLX5_CMD_OP_ALLOC_UAR, MYNA_UAR_OPMOD_CLOCK, &dev->clock_uarn);
}

static int map_clock(struct myna_dev *dev, struct vm_area_struct *vma)
{
	struct mlx5_ib_clock_info *info = page_address(dev->clock_info);

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EPERM;

	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);
	if (vma->vm_pgoff == MYNA_PGOFF(MLX5_IB_MMAP_CORE_CLOCK))
		return dev->bus->ops->map_uar(dev->bus, dev->clock_uarn, vma);

	WRITE_ONCE(info->nsec, ktime_to_ns(ktime_mono_to_real(0)));
	return vm_insert_page(vma, vma->vm_start, dev->clock_info);
}

static int map_buf(const struct myna_buf *buf, struct vm_area_struct *vma)
{
	int err = 0;

	for (size_t at = 0; at < buf->npages * PAGE_SIZE && !err; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at, vmalloc_to_page(buf->cpu + at));
	return err;
}

int myna_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct myna_dev *dev = to_myna_dev(context->device);
	struct rdma_user_mmap_entry *entry;
	struct myna_mapping *mapping;
	int err;

	if (vma->vm_pgoff == MYNA_PGOFF(MLX5_IB_MMAP_CORE_CLOCK) ||
	    vma->vm_pgoff == MYNA_PGOFF(MLX5_IB_MMAP_CLOCK_INFO))
		return map_clock(dev, vma);

	entry = rdma_user_mmap_entry_get(context, vma);
	if (!entry)
		return -EINVAL;

	mapping = container_of(entry, struct myna_mapping, entry);
	if (mapping->uarn)
		err = dev->bus->ops->map_uar(dev->bus, mapping->uarn, vma);
	else
		err = map_buf(&mapping->buf, vma);
	rdma_user_mmap_entry_put(entry);
	return err;
}

static atomic_t *uar_count(struct ib_ucontext *context)
{
	return &container_of(context, struct myna_ucontext, ibucontext)->uars;
}

static int alloc_uar(struct ib_ucontext *context, u32 *uarn)
{
	int err;

	if (!atomic_add_unless(uar_count(context), 1, MAX_CONTEXT_UARS))
		return -ENOMEM;

	err = myna_cmd_alloc(to_myna_dev(context->device), MLX5_CMD_OP_ALLOC_UAR, 0, uarn);
	if (err)
		atomic_dec(uar_count(context));
	return err;
}

static void free_mapping(struct ib_ucontext *context, struct myna_mapping *mapping)
{
	if (mapping->uarn) {
		myna_cmd_destroy(to_myna_dev(context->device), MLX5_CMD_OP_DEALLOC_UAR,
				 mapping->uarn);
		atomic_dec(uar_count(context));
	}
	myna_buf_release(&mapping->buf);
	kfree(mapping);
}

void myna_mmap_free(struct rdma_user_mmap_entry *entry)
{
	free_mapping(entry->ucontext, container_of(entry, struct myna_mapping, entry));
}

/* Hold a doorbell page for a queue. Returns NULL unless it is the caller's own. */
struct myna_mapping *myna_uar_get(struct ib_udata *udata, u32 uarn)
{
	struct rdma_user_mmap_entry *entry;
	struct myna_ucontext *context;

	if (uarn > MYNA_24BIT)
		return NULL;

	context = rdma_udata_to_drv_context(udata, struct myna_ucontext, ibucontext);
	entry = rdma_user_mmap_entry_get_pgoff(&context->ibucontext, UAR_PGOFF(uarn));
	return entry ? container_of(entry, struct myna_mapping, entry) : NULL;
}

void myna_uar_put(struct myna_mapping *uar)
{
	if (uar)
		rdma_user_mmap_entry_put(&uar->entry);
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_UAR_OBJ_ALLOC)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);
	u32 length = PAGE_SIZE, type;
	struct myna_mapping *uar;
	u64 offset;
	int err;

	if (IS_ERR(context))
		return PTR_ERR(context);

	/* The two types differ in caching, which means nothing for a page of RAM. */
	err = uverbs_get_const(&type, attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE);
	if (err)
		return err;
	if (type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF && type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC)
		return -EOPNOTSUPP;

	uar = kzalloc(sizeof(*uar), GFP_KERNEL_ACCOUNT);
	if (!uar)
		return -ENOMEM;

	err = alloc_uar(context, &uar->uarn) ?:
	      rdma_user_mmap_entry_insert_exact(context, &uar->entry, length, UAR_PGOFF(uar->uarn));
	if (err) {
		free_mapping(context, uar);
		return err;
	}

	/* From here on, uverbs destroys the object if the method fails. */
	uverbs_attr_get_uobject(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE)->object = uar;
	uverbs_finalize_uobj_create(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE);

	offset = rdma_user_mmap_get_offset(&uar->entry);
	return myna_put_attr(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, uar->uarn) ?:
	       myna_put_attr(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, offset) ?:
	       myna_put_attr(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, length);
}

static int destroy_uar(struct ib_uobject *uobject, enum rdma_remove_reason why,
		       struct uverbs_attr_bundle *attrs)
{
	struct myna_mapping *uar = uobject->object;

	rdma_user_mmap_entry_remove(&uar->entry);
	return 0;
}

/* The reply describes the port's place in an embedded switch, and myna has none. */
static int UVERBS_HANDLER(MLX5_IB_METHOD_QUERY_PORT)(struct uverbs_attr_bundle *attrs)
{
	struct mlx5_ib_uapi_query_port info = {};
	u32 port;
	int err;

	err = uverbs_copy_from(&port, attrs, MLX5_IB_ATTR_QUERY_PORT_PORT_NUM);
	if (err)
		return err;
	if (port != MYNA_PORT)
		return -EINVAL;

	return uverbs_copy_to_struct_or_zero(attrs, MLX5_IB_ATTR_QUERY_PORT, &info, sizeof(info));
}

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_UAR_OBJ_ALLOC,
			    UVERBS_ATTR_IDR(MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, MLX5_IB_OBJECT_UAR,
					    UVERBS_ACCESS_NEW, UA_MANDATORY),
			    UVERBS_ATTR_CONST_IN(MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE,
						 enum mlx5_ib_uapi_uar_alloc_type, UA_MANDATORY),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, u32),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, u64),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, u32));

DECLARE_UVERBS_NAMED_METHOD_DESTROY(MLX5_IB_METHOD_UAR_OBJ_DESTROY,
				    UVERBS_ATTR_IDR(MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE,
						    MLX5_IB_OBJECT_UAR, UVERBS_ACCESS_DESTROY,
						    UA_MANDATORY));

DECLARE_UVERBS_NAMED_OBJECT(MLX5_IB_OBJECT_UAR, UVERBS_TYPE_ALLOC_IDR(destroy_uar),
			    &UVERBS_METHOD(MLX5_IB_METHOD_UAR_OBJ_ALLOC),
			    &UVERBS_METHOD(MLX5_IB_METHOD_UAR_OBJ_DESTROY));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_QUERY_PORT,
			    UVERBS_ATTR_PTR_IN(MLX5_IB_ATTR_QUERY_PORT_PORT_NUM,
					       UVERBS_ATTR_TYPE(u32), UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(MLX5_IB_ATTR_QUERY_PORT,
						UVERBS_ATTR_MIN_SIZE(sizeof(u64)), UA_MANDATORY));

ADD_UVERBS_METHODS(myna_port_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(MLX5_IB_METHOD_QUERY_PORT));

ADD_UVERBS_ATTRIBUTES_SIMPLE(myna_context_attrs, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT,
			     UVERBS_ATTR_PTR_OUT(MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX,
						 UVERBS_ATTR_MIN_SIZE(sizeof(u32)), UA_MANDATORY));

const struct uapi_definition myna_context_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(MLX5_IB_OBJECT_UAR),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &myna_port_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &myna_context_attrs),
	{}
};
