// SPDX-License-Identifier: GPL-2.0
/* Multicast: the adapter copies a group's packets to its QPs, and the IP stack joins the group. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include "verbs.h"

struct membership {
	struct list_head node;
	union {
		union ib_gid gid;
		struct in6_addr addr;
	};
};

/* The IP stack counts the users of a group, and sends the IGMP or MLD reports. */
static int set_joined(struct net_device *netdev, const struct in6_addr *addr, bool joined)
{
	bool ipv4 = ipv6_addr_v4mapped(addr);
	struct in_device *in_dev;
	int err = 0;

	rtnl_lock();
	in_dev = __in_dev_get_rtnl(netdev);
	if (IS_REACHABLE(CONFIG_IPV6) && !ipv4)
		err = joined ? ipv6_dev_mc_inc(netdev, addr) : ipv6_dev_mc_dec(netdev, addr);
	else if (!ipv4 || !in_dev)
		err = -EAFNOSUPPORT;
	else if (joined)
		ip_mc_inc_group(in_dev, addr->s6_addr32[3]);
	else
		ip_mc_dec_group(in_dev, addr->s6_addr32[3]);
	rtnl_unlock();
	return err;
}

static struct membership *find(struct myna_ib_qp *qp, const union ib_gid *gid)
{
	struct membership *member;

	lockdep_assert_held(&qp->mutex);
	list_for_each_entry(member, &qp->groups, node)
		if (!memcmp(&member->gid, gid, sizeof(*gid)))
			return member;
	return NULL;
}

/* The two commands have one layout. */
static void group_command(u32 *in, u16 opcode, const struct ib_qp *ibqp, const union ib_gid *gid)
{
	myna_cmd_header(in, opcode, 0, ibqp->qp_num);
	memcpy(MLX5_ADDR_OF(attach_to_mcg_in, in, multicast_gid), gid, sizeof(*gid));
}

int myna_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct myna_ib_dev *dev = to_myna_dev(ibqp->device);
	u32 in[MLX5_ST_SZ_DW(attach_to_mcg_in)] = {};
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	struct membership *member;
	int err;

	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return -ENOMEM;

	member->gid = *gid;
	err = set_joined(dev->bus->netdev, &member->addr, true);
	if (err)
		goto err_free;

	/* ib_core counts every attach, but a QP gets one copy however often it asks. */
	group_command(in, MLX5_CMD_OP_ATTACH_TO_MCG, ibqp, gid);
	mutex_lock(&qp->mutex);
	if (!find(qp, gid))
		err = myna_cmd_run(dev, in, sizeof(in), NULL);
	if (!err)
		list_add(&member->node, &qp->groups);
	mutex_unlock(&qp->mutex);
	if (err)
		goto err_leave;
	return 0;

err_leave:
	set_joined(dev->bus->netdev, &member->addr, false);
err_free:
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
	mutex_lock(&qp->mutex);
	member = find(qp, gid);
	if (member) {
		list_del(&member->node);
		if (!find(qp, gid))
			myna_cmd_undo(dev, in, sizeof(in));
	}
	mutex_unlock(&qp->mutex);
	if (!member)
		return -EINVAL;

	set_joined(dev->bus->netdev, &member->addr, false);
	kfree(member);
	return 0;
}
