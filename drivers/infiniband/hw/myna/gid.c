// SPDX-License-Identifier: GPL-2.0
/*
 * The GID table.
 *
 * ib_core offers an adapter the addresses of every interface above its own. If such
 * an interface has an adapter too, only the upper adapter takes its addresses: a
 * packet reaches only the upper one, and rdma_cm would otherwise pick the lower.
 */
#include <linux/rtnetlink.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include "myna_ib.h"

static DEFINE_MUTEX(devs_mutex);	/* for writers, and taken before the RTNL */
static LIST_HEAD(devs);

static bool is_above(struct net_device *upper, struct net_device *lower)
{
	bool above;

	rcu_read_lock();
	above = netdev_has_upper_dev_all_rcu(lower, upper);
	rcu_read_unlock();
	return above;
}

/* Whether an adapter between @dev and @netdev has the better claim to its addresses */
static bool belongs_above(const struct myna_ib_dev *dev, struct net_device *netdev)
{
	const struct myna_ib_dev *other;

	list_for_each_entry_rcu(other, &devs, node) {
		struct net_device *between = other->bus->netdev;

		if (is_above(between, dev->bus->netdev) &&
		    (between == netdev || is_above(netdev, between)))
			return true;
	}
	return false;
}

static int delete_gids(struct net_device *netdev, struct netdev_nested_priv *priv)
{
	myna_delete_gids(priv->data, MYNA_PORT, netdev);
	return 0;
}

static void take_from(struct myna_ib_dev *lower, struct net_device *netdev)
{
	struct netdev_nested_priv priv = { .data = &lower->ibdev };

	rtnl_lock();
	delete_gids(netdev, &priv);
	netdev_walk_all_upper_dev_rcu(netdev, delete_gids, &priv);
	rtnl_unlock();
}

static void give_back(struct myna_ib_dev *lower, struct net_device *netdev)
{
	rdma_roce_rescan_device(&lower->ibdev);
}

static void visit_lower(struct myna_ib_dev *dev,
			void (*act)(struct myna_ib_dev *lower, struct net_device *netdev))
{
	struct net_device *netdev = dev->bus->netdev;
	struct myna_ib_dev *other;

	lockdep_assert_held(&devs_mutex);
	list_for_each_entry(other, &devs, node) {
		if (is_above(netdev, other->bus->netdev) && ib_device_try_get(&other->ibdev)) {
			act(other, netdev);
			ib_device_put(&other->ibdev);
		}
	}
}

/* @dev has just been registered. */
void myna_gids_claim(struct myna_ib_dev *dev)
{
	mutex_lock(&devs_mutex);
	list_add_tail_rcu(&dev->node, &devs);
	visit_lower(dev, take_from);
	mutex_unlock(&devs_mutex);
}

void myna_gids_release(struct myna_ib_dev *dev)
{
	mutex_lock(&devs_mutex);
	list_del_rcu(&dev->node);
	visit_lower(dev, give_back);
	mutex_unlock(&devs_mutex);
	synchronize_rcu_expedited();
}

/* Returns the command's address, which clears the entry as long as it has no GID. */
static void *start_address_command(void *in, const struct ib_gid_attr *attr, bool ipv4)
{
	void *addr = MLX5_ADDR_OF(set_roce_address_in, in, roce_address);

	MLX5_SET(set_roce_address_in, in, opcode, MLX5_CMD_OP_SET_ROCE_ADDRESS);
	MLX5_SET(set_roce_address_in, in, roce_address_index, attr->index);
	if (to_myna_dev(attr->device)->caps.names_port)
		MLX5_SET(set_roce_address_in, in, vhca_port_num, attr->port_num);
	if (attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP) {
		MLX5_SET(roce_addr_layout, addr, roce_version, MLX5_ROCE_VERSION_2);
		MLX5_SET(roce_addr_layout, addr, roce_l3_type,
			 ipv4 ? MLX5_ROCE_L3_TYPE_IPV4 : MLX5_ROCE_L3_TYPE_IPV6);
	}
	return addr;
}

static int set_address(const struct ib_gid_attr *attr)
{
	u32 in[MLX5_ST_SZ_DW(set_roce_address_in)] = {};
	void *addr;
	u16 vlan;
	int err;

	addr = start_address_command(in, attr, ipv6_addr_v4mapped((void *)&attr->gid));
	err = rdma_read_gid_l2_fields(attr, &vlan,
				      MLX5_ADDR_OF(roce_addr_layout, addr, source_mac_47_32));
	if (err)
		return err;

	memcpy(MLX5_ADDR_OF(roce_addr_layout, addr, source_l3_address), &attr->gid,
	       sizeof(attr->gid));
	if (vlan < VLAN_N_VID) {
		MLX5_SET(roce_addr_layout, addr, vlan_valid, 1);
		MLX5_SET(roce_addr_layout, addr, vlan_id, vlan);
	}
	return myna_cmd_run(to_myna_dev(attr->device), in, sizeof(in), NULL);
}

/* The GID's interface may be a VLAN or another upper device, in any namespace. */
static int name_interface(const struct ib_gid_attr *attr, void *in)
{
	struct net_device *netdev;
	int err = 0;

	myna_cmd_header(in, MYNA_CMD_OP_SET_GID_INTERFACE, 0, attr->index);
	rcu_read_lock();
	netdev = rcu_dereference(attr->ndev);
	if (!netdev) {
		err = -ENODEV;
	} else if (belongs_above(to_myna_dev(attr->device), netdev)) {
		err = -EADDRINUSE;
	} else {
		MLX5_SET64(myna_set_gid_interface_in, in, netns_cookie,
			   dev_net(netdev)->net_cookie);
		MLX5_SET(myna_set_gid_interface_in, in, ifindex, netdev->ifindex);
	}
	rcu_read_unlock();
	return err;
}

int myna_add_gid(const struct ib_gid_attr *attr, void **context)
{
	u32 interface[MLX5_ST_SZ_DW(myna_set_gid_interface_in)] = {};
	struct myna_ib_dev *dev = to_myna_dev(attr->device);
	int err;

	err = name_interface(attr, interface) ?: set_address(attr);
	if (err || !dev->caps.vendor)
		return err;

	err = myna_cmd_run(dev, interface, sizeof(interface), NULL);
	if (err)
		myna_del_gid(attr, context);
	return err;
}

int myna_del_gid(const struct ib_gid_attr *attr, void **context)
{
	u32 in[MLX5_ST_SZ_DW(set_roce_address_in)] = {};

	start_address_command(in, attr, false);
	myna_cmd_undo(to_myna_dev(attr->device), in, sizeof(in));
	return 0;
}
