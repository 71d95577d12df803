// SPDX-License-Identifier: GPL-2.0
/* The pages that a context may map: UAR pages, the clock and device memory. */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <rdma/uverbs_std_types.h>
#include "verbs.h"

#define UVERBS_MODULE_NAME myna_ib
#include <rdma/uverbs_named_ioctl.h>

/*
 * UAR pages lie above every offset that libmlx5 works out for itself. A page's
 * offset follows from its number, so a queue's request can name it by either.
 */
#define UAR_PGOFF(uarn)		(BIT(24) + (uarn))

/* A software adapter polls every page that is awake, and all contexts draw on one supply. */
#define MAX_CONTEXT_UARS	1024

static int map_clock(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct myna_bus *bus = to_myna_dev(context->device)->bus;
	struct page *info;

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EPERM;

	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);
	if (vma->vm_pgoff == MYNA_PGOFF(MLX5_IB_MMAP_CORE_CLOCK))
		return bus->ops->map_clock(bus, context, vma);

	info = bus->ops->clock_info(bus);
	return info ? vm_insert_page(vma, vma->vm_start, info) : -EOPNOTSUPP;
}

/* A software adapter's device memory, whose coherent pages are ordinary ones */
static int map_buf(const struct myna_ib_buf *buf, struct vm_area_struct *vma)
{
	int err = 0;

	for (size_t at = 0; at < buf->npages * PAGE_SIZE && !err; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at, virt_to_page(myna_buf_at(buf, at)));
	return err;
}

int myna_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct myna_ib_dev *dev = to_myna_dev(context->device);
	struct rdma_user_mmap_entry *entry;
	struct myna_ib_mapping *mapping;
	int err;

	if (vma->vm_pgoff == MYNA_PGOFF(MLX5_IB_MMAP_CORE_CLOCK) ||
	    vma->vm_pgoff == MYNA_PGOFF(MLX5_IB_MMAP_CLOCK_INFO))
		return map_clock(context, vma);

	entry = rdma_user_mmap_entry_get(context, vma);
	if (!entry)
		return -EINVAL;

	mapping = container_of(entry, struct myna_ib_mapping, entry);
	if (mapping->buf.pages)
		err = map_buf(&mapping->buf, vma);
	else if (mapping->memic.size)
		err = dev->bus->ops->map_memic(dev->bus, mapping->memic.addr, entry, vma);
	else
		err = dev->bus->ops->map_uar(dev->bus, mapping->uarn, entry, vma);
	rdma_user_mmap_entry_put(entry);
	return err;
}

static atomic_t *uar_count(struct ib_ucontext *context)
{
	return &to_myna_context(context)->uars;
}

static int alloc_uar(struct ib_ucontext *context, u32 *uarn)
{
	u32 in[MLX5_ST_SZ_DW(alloc_uar_in)] = {};
	int err;

	if (!atomic_add_unless(uar_count(context), 1, MAX_CONTEXT_UARS))
		return -ENOMEM;

	myna_cmd_header(in, MLX5_CMD_OP_ALLOC_UAR, 0, 0);
	myna_cmd_set_owner(in, to_myna_context(context));
	err = myna_cmd_run(to_myna_dev(context->device), in, sizeof(in), uarn);
	if (err)
		atomic_dec(uar_count(context));
	return err;
}

static void free_mapping(struct ib_ucontext *context, struct myna_ib_mapping *mapping)
{
	struct myna_ib_dev *dev = to_myna_dev(context->device);

	if (mapping->buf.pages || mapping->memic.size) {
		myna_dm_release(dev, mapping);
	} else {
		myna_cmd_destroy_for(dev, to_myna_context(context), MLX5_CMD_OP_DEALLOC_UAR,
				     mapping->uarn);
		atomic_dec(uar_count(context));
	}
	kfree(mapping);
}

void myna_mmap_free(struct rdma_user_mmap_entry *entry)
{
	free_mapping(entry->ucontext, container_of(entry, struct myna_ib_mapping, entry));
}

/* Hold a UAR page for a queue. Returns NULL unless it is the caller's own. */
struct myna_ib_mapping *myna_uar_get(struct ib_udata *udata, u32 uarn)
{
	struct rdma_user_mmap_entry *entry;
	struct myna_ib_ucontext *context;

	if (uarn > MYNA_24BIT)
		return NULL;

	context = rdma_udata_to_drv_context(udata, struct myna_ib_ucontext, ibucontext);
	entry = rdma_user_mmap_entry_get_pgoff(&context->ibucontext, UAR_PGOFF(uarn));
	return entry ? container_of(entry, struct myna_ib_mapping, entry) : NULL;
}

void myna_uar_put(struct myna_ib_mapping *uar)
{
	if (uar)
		rdma_user_mmap_entry_put(&uar->entry);
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_UAR_OBJ_ALLOC)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);
	u32 length = PAGE_SIZE, type;
	struct myna_ib_mapping *uar;
	u64 offset;
	int err;

	if (IS_ERR(context))
		return PTR_ERR(context);

	/* A context is told of no BlueFlame registers, so neither type needs write combining. */
	err = uverbs_get_const(&type, attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE);
	if (err)
		return err;
	if (type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF && type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC)
		return -EOPNOTSUPP;

	uar = kzalloc(sizeof(*uar), GFP_KERNEL_ACCOUNT);
	if (!uar)
		return -ENOMEM;

	err = alloc_uar(context, &uar->uarn);
	if (err) {
		kfree(uar);
		return err;
	}

	err = rdma_user_mmap_entry_insert_exact(context, &uar->entry, length, UAR_PGOFF(uar->uarn));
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
	struct myna_ib_mapping *uar = uobject->object;

	rdma_user_mmap_entry_remove(&uar->entry);
	return 0;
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

const struct uapi_definition myna_mmap_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(MLX5_IB_OBJECT_UAR),
	{}
};
