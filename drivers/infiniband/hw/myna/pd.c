// SPDX-License-Identifier: GPL-2.0
/* Protection domains and XRC domains, which are only numbers in the adapter. */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include "verbs.h"

#define UVERBS_MODULE_NAME myna_ib
#include <rdma/uverbs_named_ioctl.h>

int myna_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibpd->device);
	struct myna_ib_pd *pd = to_myna_pd(ibpd);
	u32 in[MLX5_ST_SZ_DW(alloc_pd_in)] = {};
	struct mlx5_ib_alloc_pd_resp resp;
	int err;

	pd->devx = myna_devx_caller(udata);
	myna_cmd_header(in, MLX5_CMD_OP_ALLOC_PD, 0, 0);
	myna_cmd_set_owner(in, pd->devx);
	err = myna_cmd_run(dev, in, sizeof(in), &pd->pdn);
	if (err)
		return err;

	resp.pdn = pd->pdn;
	err = myna_udata_write(udata, &resp, sizeof(resp)) ?:
	      myna_devx_publish(pd->devx, MYNA_IB_PD, pd->pdn, ibpd->uobject);
	if (err)
		myna_dealloc_pd(ibpd, udata);
	return err;
}

int myna_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct myna_ib_pd *pd = to_myna_pd(ibpd);
	int err = myna_devx_withdraw(pd->devx, MYNA_IB_PD, pd->pdn);

	if (!err)
		myna_cmd_destroy_for(to_myna_dev(ibpd->device), pd->devx, MLX5_CMD_OP_DEALLOC_PD,
				     pd->pdn);
	return err;
}

int myna_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	return myna_cmd_alloc(to_myna_dev(ibxrcd->device), MLX5_CMD_OP_ALLOC_XRCD,
			      &to_myna_xrcd(ibxrcd)->xrcdn);
}

int myna_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	myna_cmd_destroy(to_myna_dev(ibxrcd->device), MLX5_CMD_OP_DEALLOC_XRCD,
			 to_myna_xrcd(ibxrcd)->xrcdn);
	return 0;
}

/* For a process that imports the PD */
static int UVERBS_HANDLER(MLX5_IB_METHOD_PD_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *ibpd = uverbs_attr_get_obj(attrs, MLX5_IB_ATTR_QUERY_PD_HANDLE);

	return myna_put_attr(attrs, MLX5_IB_ATTR_QUERY_PD_RESP_PDN, to_myna_pd(ibpd)->pdn);
}

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_PD_QUERY,
			    UVERBS_ATTR_IDR(MLX5_IB_ATTR_QUERY_PD_HANDLE, UVERBS_OBJECT_PD,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    MYNA_ATTR_OUT(MLX5_IB_ATTR_QUERY_PD_RESP_PDN, u32));

ADD_UVERBS_METHODS(myna_pd_methods, UVERBS_OBJECT_PD, &UVERBS_METHOD(MLX5_IB_METHOD_PD_QUERY));

const struct uapi_definition myna_pd_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_PD, &myna_pd_methods),
	{}
};
