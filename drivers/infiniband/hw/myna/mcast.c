// SPDX-License-Identifier: GPL-2.0
/* Multicast groups. ib_core counts a QP's attachments to a group; the adapter knows only one. */
#include "verbs.h"

struct membership {
	struct list_head node;
	union ib_gid gid;
};

/* Guards every QP's groups. It is not the QP's mutex, since a bus may take the RTNL to join. */
static DEFINE_MUTEX(groups_mutex);

static struct membership *find(struct myna_ib_qp *qp, const union ib_gid *gid)
{
	struct membership *member;

	lockdep_assert_held(&groups_mutex);
	list_for_each_entry(member, &qp->groups, node)
		if (!memcmp(&member->gid, gid, sizeof(*gid)))
			return member;
	return NULL;
}

/* The two commands have one layout. */
static void group_command(u32 *in, u16 opcode, struct ib_qp *ibqp, const union ib_gid *gid)
{
	myna_cmd_header(in, opcode, 0, to_myna_qp(ibqp)->qpn);
	myna_cmd_set_owner(in, to_myna_qp(ibqp)->devx);
	memcpy(MLX5_ADDR_OF(attach_to_mcg_in, in, multicast_gid), gid, sizeof(*gid));
}

int myna_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	u32 in[MLX5_ST_SZ_DW(attach_to_mcg_in)] = {};
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	struct membership *member;
	int err = 0;

	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return -ENOMEM;

	member->gid = *gid;
	group_command(in, MLX5_CMD_OP_ATTACH_TO_MCG, ibqp, gid);
	mutex_lock(&groups_mutex);
	if (!find(qp, gid))
		err = myna_cmd_run(dev, in, sizeof(in), NULL);
	if (!err)
		list_add(&member->node, &qp->groups);
	mutex_unlock(&groups_mutex);
	if (err)
		kfree(member);
	return err;
}

int myna_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	u32 in[MLX5_ST_SZ_DW(detach_from_mcg_in)] = {};
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	struct membership *member;

	group_command(in, MLX5_CMD_OP_DETACH_FROM_MCG, ibqp, gid);
	mutex_lock(&groups_mutex);
	member = find(qp, gid);
	if (member) {
		list_del(&member->node);
		if (!find(qp, gid))
			myna_cmd_undo(dev, in, sizeof(in));
	}
	mutex_unlock(&groups_mutex);
	if (!member)
		return -EINVAL;

	kfree(member);
	return 0;
}
