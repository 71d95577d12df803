// SPDX-License-Identifier: GPL-2.0
/*
 * Joining the multicast groups that QPs are attached to.
 *
 * An attachment names no interface, and a card takes a group's packets on any VLAN. So
 * each group is joined on the adapter's interface and on every VLAN above that. The IP
 * stack counts the users of a group, and sends the IGMP or MLD reports.
 */
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include "nic.h"

/* A QP's attachment to a group */
struct membership {
	struct list_head node;
	struct in6_addr group;
	u32 qpn;
};

/* An interface on which each of the adapter's memberships is joined */
struct listener {
	struct list_head node;
	struct net_device *netdev;
};

/* An interface that lacks the group's IP version has no GID for it either. */
static void set_joined(struct net_device *netdev, const struct in6_addr *group, bool joined)
{
	struct in_device *in_dev = __in_dev_get_rtnl(netdev);
	bool ipv4 = ipv6_addr_v4mapped(group);

	if (ipv4 && in_dev && joined)
		ip_mc_inc_group(in_dev, group->s6_addr32[3]);
	else if (ipv4 && in_dev)
		ip_mc_dec_group(in_dev, group->s6_addr32[3]);
	else if (!ipv4 && IS_REACHABLE(CONFIG_IPV6) && joined)
		ipv6_dev_mc_inc(netdev, group);
	else if (!ipv4 && IS_REACHABLE(CONFIG_IPV6))
		ipv6_dev_mc_dec(netdev, group);
}

static void set_everywhere(struct myna_nic *nic, const struct membership *member, bool joined)
{
	struct listener *listener;

	list_for_each_entry(listener, &nic->listeners, node)
		set_joined(listener->netdev, &member->group, joined);
}

static void set_all_on(struct myna_nic *nic, struct net_device *netdev, bool joined)
{
	struct membership *member;

	list_for_each_entry(member, &nic->memberships, node)
		set_joined(netdev, &member->group, joined);
}

/* ATTACH_TO_MCG and DETACH_FROM_MCG have one layout. */
static void read_membership(struct membership *member, const void *in)
{
	memcpy(&member->group, MLX5_ADDR_OF(attach_to_mcg_in, in, multicast_gid),
	       sizeof(member->group));
	member->qpn = MLX5_GET(attach_to_mcg_in, in, qpn);
}

/* Begin the membership that the command @in names. */
int myna_group_join(struct myna_nic *nic, const void *in)
{
	struct membership *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);

	if (!member)
		return -ENOMEM;

	read_membership(member, in);
	rtnl_lock();
	set_everywhere(nic, member, true);
	list_add(&member->node, &nic->memberships);
	rtnl_unlock();
	return 0;
}

/* End the membership that the command @in names or, without one, all. */
void myna_group_leave(struct myna_nic *nic, const void *in)
{
	struct membership named = {}, *member, *next;

	if (in)
		read_membership(&named, in);
	rtnl_lock();
	list_for_each_entry_safe(member, next, &nic->memberships, node) {
		if (in && (member->qpn != named.qpn ||
			   !ipv6_addr_equal(&member->group, &named.group)))
			continue;
		set_everywhere(nic, member, false);
		list_del(&member->node);
		kfree(member);
		if (in)
			break;
	}
	rtnl_unlock();
}

static struct listener *find_listener(struct myna_nic *nic, const struct net_device *netdev)
{
	struct listener *listener;

	list_for_each_entry(listener, &nic->listeners, node)
		if (listener->netdev == netdev)
			return listener;
	return NULL;
}

static void free_listener(struct listener *listener)
{
	list_del(&listener->node);
	kfree(listener);
}

static void listen_on(struct myna_nic *nic, struct net_device *netdev)
{
	struct listener *listener;

	if (netdev->reg_state != NETREG_REGISTERED || find_listener(nic, netdev))
		return;

	listener = kmalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return;

	listener->netdev = netdev;
	list_add_tail(&listener->node, &nic->listeners);
	set_all_on(nic, netdev, true);
}

static int listen_if_vlan(struct net_device *upper, struct netdev_nested_priv *priv)
{
	if (is_vlan_dev(upper))
		listen_on(priv->data, upper);
	return 0;
}

/* The interfaces above the adapter's have changed. */
void myna_groups_follow(struct myna_nic *nic)
{
	struct netdev_nested_priv priv = { .data = nic };
	struct net_device *base = nic->bus.netdev;
	struct listener *listener, *next;

	ASSERT_RTNL();
	list_for_each_entry_safe(listener, next, &nic->listeners, node) {
		if (listener->netdev != base && !netdev_has_upper_dev(base, listener->netdev)) {
			set_all_on(nic, listener->netdev, false);
			free_listener(listener);
		}
	}
	listen_on(nic, base);
	/* The RTNL can stand in for RCU here, so a join may sleep. */
	netdev_walk_all_upper_dev_rcu(base, listen_if_vlan, &priv);
}

/* @netdev is leaving its namespace or the system, and the IP stack has dropped its groups. */
void myna_groups_forget(struct myna_nic *nic, const struct net_device *netdev)
{
	struct listener *listener = find_listener(nic, netdev);

	ASSERT_RTNL();
	if (listener)
		free_listener(listener);
}

/* No notifier will tell of the interfaces any more. */
void myna_groups_abandon(struct myna_nic *nic)
{
	struct listener *listener, *next;

	ASSERT_RTNL();
	list_for_each_entry_safe(listener, next, &nic->listeners, node) {
		set_all_on(nic, listener->netdev, false);
		free_listener(listener);
	}
}
