// SPDX-License-Identifier: GPL-2.0
/* Protection domains and XRC domains, which are only numbers. */
#include "fw.h"

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	kfree_rcu(obj, rcu);
}

static const struct myna_obj_type pd_type = {
	MYNA_PD, 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_PD), destroy,
};

static const struct myna_obj_type xrcd_type = {
	MYNA_XRCD, 1, MYNA_24BIT, BIT(MYNA_LOG_MAX_XRCD), destroy,
};

int myna_domain_create(struct myna_cmd *cmd)
{
	struct myna_obj *obj = kzalloc(sizeof(*obj), GFP_KERNEL_ACCOUNT);
	int status;

	if (!obj)
		return MLX5_CMD_STAT_NO_RES_ERR;

	status = myna_obj_add(cmd, cmd->opcode == MLX5_CMD_OP_ALLOC_PD ? &pd_type : &xrcd_type,
			      obj);
	if (status)
		kfree(obj);
	return status;
}
