// SPDX-License-Identifier: GPL-2.0
/* User contexts: what libmlx5 asks for, and what it is told. */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include "verbs.h"

#define UVERBS_MODULE_NAME myna_ib
#include <rdma/uverbs_named_ioctl.h>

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

static void describe(const struct myna_ib_dev *dev, struct mlx5_ib_alloc_ucontext_resp *resp)
{
	/* With no BlueFlame registers here, the library allocates UAR pages as objects. */
	*resp = (struct mlx5_ib_alloc_ucontext_resp){
		.response_length = sizeof(*resp),
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
		.hca_core_clock_offset = dev->bus->clock_offset,
		.qp_tab_size = dev->attr.max_qp,
		.cache_line_size = cache_line_size(),
		.max_sq_desc_sz = dev->caps.max_send_wqe,
		.max_rq_desc_sz = dev->caps.max_recv_wqe,
		.max_send_wqebb = dev->caps.max_ring,
		.max_recv_wr = dev->caps.max_ring,
		.max_srq_recv_wr = dev->attr.max_srq_wr,
		.num_ports = dev->ibdev.phys_port_cnt,
		.cqe_version = 1,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE |
				 MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.log_uar_size = MLX5_ADAPTER_PAGE_SHIFT,
		.num_uars_per_page = 1,
	};
	if (dev->caps.null_key) {
		resp->comp_mask |= MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_DUMP_FILL_MKEY;
		resp->dump_fill_mkey = dev->caps.null_lkey;
	}
	if (dev->bus->ops->clock_info(dev->bus))
		resp->clock_info_versions = BIT(MLX5_IB_CLOCK_INFO_V1);
}

int myna_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	struct mlx5_ib_alloc_ucontext_req_v2 req;
	struct mlx5_ib_alloc_ucontext_resp resp;
	int err;

	err = myna_udata_read(udata, &req, sizeof(req), 0);
	if (err)
		return err;

	if (req.flags & ~MLX5_IB_ALLOC_UCTX_DEVX || req.comp_mask || !req.max_cqe_version ||
	    !(req.lib_caps & MLX5_LIB_CAP_DYN_UAR))
		return -EOPNOTSUPP;

	/* libmlx5 always asks for DEVX, and after a refusal tries again without. */
	err = req.flags ? myna_devx_open(to_myna_context(context)) : 0;
	if (err)
		return err;

	describe(to_myna_dev(context->device), &resp);
	resp.response_length = min(udata->outlen, sizeof(resp));
	err = myna_udata_write(udata, &resp, sizeof(resp));
	if (err)
		myna_dealloc_ucontext(context);
	return err;
}

int myna_query_ucontext(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs)
{
	struct mlx5_ib_alloc_ucontext_resp resp;

	describe(to_myna_dev(context->device), &resp);
	return uverbs_copy_to_struct_or_zero(attrs, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX, &resp,
					     sizeof(resp));
}

void myna_dealloc_ucontext(struct ib_ucontext *context)
{
	myna_devx_close(to_myna_context(context));
}

/* Each VMA holds its own pages, so a context can lose its device at any time. */
void myna_disassociate_ucontext(struct ib_ucontext *context)
{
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
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &myna_port_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &myna_context_attrs),
	{}
};
