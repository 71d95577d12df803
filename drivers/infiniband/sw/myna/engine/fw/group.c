// SPDX-License-Identifier: GPL-2.0
/* Multicast groups, and the UD QPs that are attached to them. */
#include "fw.h"

static u32 *find_slot(struct myna_group *group, u32 qpn)
{
	for (int i = 0; i < MYNA_MAX_GROUP_QPS; i++)
		if (group->qpns[i] == qpn)
			return &group->qpns[i];
	return NULL;
}

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_group *group = container_of(obj, struct myna_group, obj);

	for (int i = 0; i < MYNA_MAX_GROUP_QPS; i++)
		myna_obj_put(myna_find(eng, MYNA_QP, group->qpns[i]));
	kfree_rcu(group, obj.rcu);
}

static const struct myna_obj_type group_type = {
	MYNA_GROUP, 1, BIT(MYNA_LOG_MAX_MCG), BIT(MYNA_LOG_MAX_MCG), destroy,
};

static int create_group(struct myna_cmd *cmd, const union ib_gid *mgid, struct myna_qp *qp)
{
	struct myna_group *group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	int status;

	if (!group)
		return MLX5_CMD_STAT_NO_RES_ERR;

	/* A group outlives its first member, so it is the kernel's. */
	cmd->uid = 0;
	group->mgid = *mgid;
	group->qpns[0] = qp->obj.id;
	status = myna_obj_add(cmd, &group_type, &group->obj);
	if (status)
		kfree(group);
	else
		atomic_inc(&qp->obj.users);
	return status;
}

int myna_group_attach(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;
	struct myna_group *group;
	union ib_gid mgid;
	u32 *slot;

	memcpy(&mgid, MLX5_ADDR_OF(attach_to_mcg_in, cmd->in, multicast_gid), sizeof(mgid));
	if (qp->st != MLX5_QP_ST_UD || !myna_gid_is_multicast(&mgid))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	group = myna_group_find(cmd->eng, &mgid);
	if (!group)
		return create_group(cmd, &mgid, qp);
	if (find_slot(group, qp->obj.id))
		return 0;

	slot = find_slot(group, 0);
	if (!slot)
		return MLX5_CMD_STAT_LIM_ERR;

	WRITE_ONCE(*slot, qp->obj.id);
	atomic_inc(&qp->obj.users);
	return 0;
}

int myna_group_detach(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;
	struct myna_group *group;
	union ib_gid mgid;
	u32 *slot;

	memcpy(&mgid, MLX5_ADDR_OF(detach_from_mcg_in, cmd->in, multicast_gid), sizeof(mgid));
	group = myna_group_find(cmd->eng, &mgid);
	slot = group ? find_slot(group, qp->obj.id) : NULL;
	if (!slot)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	WRITE_ONCE(*slot, 0);
	myna_obj_put(qp);
	for (int i = 0; i < MYNA_MAX_GROUP_QPS; i++)
		if (group->qpns[i])
			return 0;
	return myna_obj_destroy(cmd->eng, MYNA_GROUP, &group->obj);
}
