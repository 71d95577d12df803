// SPDX-License-Identifier: GPL-2.0
/* The port, which mirrors the adapter's network interface. */
#include <linux/ethtool.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include "myna_ib.h"

enum ib_mtu myna_active_mtu(const struct myna_ib_dev *dev)
{
	return iboe_get_mtu(READ_ONCE(dev->bus->netdev->mtu)) ?: IB_MTU_256;
}

static bool port_is_up(const struct myna_ib_dev *dev)
{
	const struct net_device *netdev = dev->bus->netdev;

	return netif_running(netdev) && netif_carrier_ok(netdev) && !READ_ONCE(dev->fatal);
}

/* An event that came in mid-registration was dropped, and ib_core's cache may be behind. */
void myna_port_catch_up(struct myna_ib_dev *dev)
{
	enum ib_port_state cached;
	bool up;

	if (!ib_device_try_get(&dev->ibdev))
		return;

	up = port_is_up(dev);
	if (!ib_get_cached_port_state(&dev->ibdev, MYNA_PORT, &cached) &&
	    cached != (up ? IB_PORT_ACTIVE : IB_PORT_DOWN))
		myna_dev_event(dev, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	ib_device_put(&dev->ibdev);
}

int myna_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct myna_ib_dev *dev = to_myna_dev(ibdev);
	struct net_device *netdev = dev->bus->netdev;

	*attr = (struct ib_port_attr){
		.state = IB_PORT_DOWN,
		.phys_state = IB_PORT_PHYS_STATE_DISABLED,
		.max_mtu = IB_MTU_4096,
		.active_mtu = myna_active_mtu(dev),
		.phys_mtu = READ_ONCE(netdev->mtu),
		.gid_tbl_len = dev->caps.max_gids,
		.ip_gids = true,
		.port_cap_flags = IB_PORT_CM_SUP,
		.max_msg_sz = BIT(dev->caps.log_max_msg),
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = IB_WIDTH_1X,
		.active_speed = IB_SPEED_SDR,
	};

	if (port_is_up(dev)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	} else if (READ_ONCE(dev->fatal)) {
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_ERROR_RECOVERY;
	} else if (netif_running(netdev)) {
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	}

	/* The helper logs a line whenever it is asked about an interface that has no speed. */
	if (netdev->ethtool_ops->get_link_ksettings)
		ib_get_eth_speed(ibdev, port, &attr->active_speed, &attr->active_width);
	return 0;
}

int myna_get_port_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *immutable)
{
	immutable->gid_tbl_len = to_myna_dev(ibdev)->caps.max_gids;
	immutable->pkey_tbl_len = 1;
	immutable->core_cap_flags = to_myna_dev(ibdev)->caps.port_flags;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

enum rdma_link_layer myna_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

int myna_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;

	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}
