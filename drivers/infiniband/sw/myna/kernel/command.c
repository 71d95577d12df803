// SPDX-License-Identifier: GPL-2.0
/* Passing commands to the engine, and joining the multicast groups that they name. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include "nic.h"

#define COMMAND_TIMEOUT		(3 * HZ)

/* A QP's attachment to a group, for which the IP stack has joined it */
struct membership {
	struct list_head node;
	struct in6_addr group;
	u32 qpn;
};

/**
 * myna_nic_exec() - run a command in the calling task, whose cgroup pays for what it creates
 * @nic: the adapter
 * @in: the command
 * @inlen: its length
 * @out: the reply
 * @outlen: its length
 *
 * Return: 0 if @out holds a reply, -EIO if the adapter is halted, or -ETIMEDOUT.
 */
int myna_nic_exec(struct myna_nic *nic, const void *in, u32 inlen, void *out, u32 outlen)
{
	bool answered;

	down_read(&nic->halt_lock);
	answered = !nic->halted && myna_engine_exec(&nic->eng, in, inlen, out, outlen);
	up_read(&nic->halt_lock);
	if (answered)
		return 0;

	/* Unless the adapter is halted, debugfs has asked it to stay silent. */
	return wait_event_timeout(nic->halt_wait, READ_ONCE(nic->halted), COMMAND_TIMEOUT) ?
	       -EIO : -ETIMEDOUT;
}

/* For myna_nic's own commands. Any status is -EIO, and a new object's number goes to @id. */
int myna_nic_run(struct myna_nic *nic, const void *in, u32 inlen, u32 *id)
{
	u32 out[MLX5_ST_SZ_DW(myna_obj_out)];
	int err;

	err = myna_nic_exec(nic, in, inlen, out, sizeof(out));
	if (err || MLX5_GET(myna_obj_out, out, status))
		return err ?: -EIO;

	if (id)
		*id = MLX5_GET(myna_obj_out, out, id);
	return 0;
}

/* The IP stack counts the users of a group, and sends the IGMP or MLD reports. */
static int set_joined(struct net_device *netdev, const struct in6_addr *addr, bool joined)
{
	struct in_device *in_dev = __in_dev_get_rtnl(netdev);
	bool ipv4 = ipv6_addr_v4mapped(addr);

	if (IS_REACHABLE(CONFIG_IPV6) && !ipv4)
		return joined ? ipv6_dev_mc_inc(netdev, addr) : ipv6_dev_mc_dec(netdev, addr);
	if (!ipv4 || !in_dev)
		return -EAFNOSUPPORT;

	if (joined)
		ip_mc_inc_group(in_dev, addr->s6_addr32[3]);
	else
		ip_mc_dec_group(in_dev, addr->s6_addr32[3]);
	return 0;
}

/* ATTACH_TO_MCG and DETACH_FROM_MCG have one layout. */
static void read_membership(struct membership *member, const void *in)
{
	memcpy(&member->group, MLX5_ADDR_OF(attach_to_mcg_in, in, multicast_gid),
	       sizeof(member->group));
	member->qpn = MLX5_GET(attach_to_mcg_in, in, qpn);
}

static int join(struct myna_nic *nic, const void *in)
{
	struct membership *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	int err;

	if (!member)
		return -ENOMEM;

	read_membership(member, in);
	rtnl_lock();
	err = set_joined(nic->bus.netdev, &member->group, true);
	if (!err)
		list_add(&member->node, &nic->memberships);
	rtnl_unlock();
	if (err)
		kfree(member);
	return err;
}

/* End the membership that the command @in names or, without one, all. */
void myna_nic_leave(struct myna_nic *nic, const void *in)
{
	struct membership named = {}, *member, *next;

	if (in)
		read_membership(&named, in);
	rtnl_lock();
	list_for_each_entry_safe(member, next, &nic->memberships, node) {
		if (in && (member->qpn != named.qpn ||
			   !ipv6_addr_equal(&member->group, &named.group)))
			continue;
		set_joined(nic->bus.netdev, &member->group, false);
		list_del(&member->node);
		kfree(member);
		if (in)
			break;
	}
	rtnl_unlock();
}

/* Joins take the RTNL, under which other commands are issued, so no command waits for a join. */
int myna_nic_command(struct myna_bus *bus, void *in, u32 inlen, void *out, u32 outlen)
{
	struct myna_nic *nic = container_of(bus, struct myna_nic, bus);
	bool whole = inlen == MLX5_ST_SZ_BYTES(attach_to_mcg_in);
	bool attach = whole && MLX5_GET(myna_obj_in, in, opcode) == MLX5_CMD_OP_ATTACH_TO_MCG;
	bool detach = whole && MLX5_GET(myna_obj_in, in, opcode) == MLX5_CMD_OP_DETACH_FROM_MCG;
	bool obeyed;
	int err;

	err = attach ? join(nic, in) : 0;
	if (err)
		return err;

	err = myna_nic_exec(nic, in, inlen, out, outlen);
	obeyed = !err && !MLX5_GET(myna_obj_out, out, status);
	if (obeyed ? detach : attach)
		myna_nic_leave(nic, in);
	return err;
}
