// SPDX-License-Identifier: GPL-2.0
/* Commands on UARs, the pages that take doorbells. */
#include "fw.h"

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_uar *uar = container_of(obj, struct myna_uar, obj);

	myna_env_uar_destroy(uar);
	kvfree(uar->slots);
	kfree_rcu(uar, obj.rcu);
}

static const struct myna_obj_type uar_type = {
	MYNA_UAR, 1, MYNA_LAST_UAR, MYNA_LAST_UAR, destroy,
};

int myna_uar_create(struct myna_cmd *cmd)
{
	struct myna_uar *uar = kzalloc(sizeof(*uar), GFP_KERNEL_ACCOUNT);
	int status = MLX5_CMD_STAT_NO_RES_ERR;

	if (!uar)
		return status;

	spin_lock_init(&uar->lock);
	uar->eng = cmd->eng;
	if (myna_env_uar_create(uar))
		goto err_free;

	status = myna_obj_add(cmd, &uar_type, &uar->obj);
	if (!status)
		return 0;

	myna_env_uar_destroy(uar);
err_free:
	kfree(uar);
	return status;
}
