// SPDX-License-Identifier: GPL-2.0
/* A NIC with RoCE of its own takes UDP port 4791 before the kernel sees it. Say so. */
#include <linux/rtnetlink.h>
#include "nic.h"

static void warn_if_roce(struct ib_device *ibdev, const struct net_device *netdev)
{
	const struct device *parent = ibdev->dev.parent;
	bool ours = parent && str_has_prefix(dev_name(parent), KBUILD_MODNAME);

	if (!ours && rdma_protocol_roce_udp_encap(ibdev, rdma_start_port(ibdev)))
		pr_warn("%s has RoCE of its own (%s), which takes myna's traffic: turn it off, as \"myna doctor\" shows\n",
			netdev->name, dev_name(&ibdev->dev));
}

/* Older drivers tell ib_core of no netdev, but their two devices have one parent. */
static int check_sibling(struct device *dev, void *netdev)
{
	struct ib_device *ibdev;

	if (!dev->class || strcmp(dev->class->name, "infiniband"))
		return 0;

	ibdev = container_of(dev, struct ib_core_device, dev)->owner;
	if (!ib_device_try_get(ibdev))
		return 0;

	warn_if_roce(ibdev, netdev);
	ib_device_put(ibdev);
	return 1;
}

static int check(struct net_device *netdev, struct netdev_nested_priv *unused)
{
	struct ib_device *ibdev = ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);

	if (ibdev) {
		warn_if_roce(ibdev, netdev);
		ib_device_put(ibdev);
	} else if (netdev->dev.parent) {
		device_for_each_child(netdev->dev.parent, netdev, check_sibling);
	}
	return 0;
}

/* The interfaces below count too, such as a bond's ports. */
void myna_warn_of_rivals(struct net_device *netdev)
{
	ASSERT_RTNL();
	check(netdev, NULL);
	netdev_walk_all_lower_dev(netdev, check, NULL);
}
