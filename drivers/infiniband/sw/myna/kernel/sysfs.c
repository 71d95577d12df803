// SPDX-License-Identifier: GPL-2.0
/* The RDMA device's parent in sysfs, with the files that tools read under a PCI function. */
#include <linux/rtnetlink.h>
#include <linux/topology.h>
#include "nic.h"

static u16 pci_vendor(struct device *dev)
{
	return myna_nic_of_dev(dev)->bus.vendor_id ? PCI_VENDOR_ID_MELLANOX : 0;
}

/* The adapter is as near to a CPU as its interface is. */
static const struct cpumask *near_cpus(struct device *dev)
{
	int node = dev_to_node(dev);

	return node == NUMA_NO_NODE ? cpu_online_mask : cpumask_of_node(node);
}

#define SHOW(name, ...)									\
static ssize_t name##_show(struct device *dev, struct device_attribute *attr, char *buf)	\
{											\
	return sysfs_emit(buf, __VA_ARGS__);						\
}											\
static DEVICE_ATTR_RO(name)

SHOW(vendor, "0x%04x\n", pci_vendor(dev));
SHOW(device, "0x%04x\n", myna_nic_of_dev(dev)->bus.part_id);
SHOW(subsystem_vendor, "0x%04x\n", pci_vendor(dev));
SHOW(subsystem_device, "0x0000\n");
SHOW(revision, "0x%02x\n", myna_nic_of_dev(dev)->bus.hw_rev);
SHOW(class, "0x%06x\n", PCI_CLASS_NETWORK_ETHERNET << 8);
SHOW(numa_node, "%d\n", dev_to_node(dev));
SHOW(local_cpus, "%*pb\n", cpumask_pr_args(near_cpus(dev)));
SHOW(local_cpulist, "%*pbl\n", cpumask_pr_args(near_cpus(dev)));

static struct attribute *nic_attrs[] = {
	&dev_attr_vendor.attr,
	&dev_attr_device.attr,
	&dev_attr_subsystem_vendor.attr,
	&dev_attr_subsystem_device.attr,
	&dev_attr_revision.attr,
	&dev_attr_class.attr,
	&dev_attr_numa_node.attr,
	&dev_attr_local_cpus.attr,
	&dev_attr_local_cpulist.attr,
	NULL
};

static const struct attribute_group nic_group = {
	.attrs = nic_attrs,
};

const struct attribute_group *myna_nic_groups[] = { &nic_group, NULL };

/* Tools look for an adapter's interface in net/, as under a PCI function. */
void myna_nic_show_netdev(struct myna_nic *nic)
{
	struct net_device *netdev = nic->bus.netdev;

	ASSERT_RTNL();
	if (!nic->net_dir)
		return;

	if (*nic->ifname)
		sysfs_remove_link(nic->net_dir, nic->ifname);
	strscpy(nic->ifname, netdev->name, sizeof(nic->ifname));
	if (netdev->reg_state != NETREG_REGISTERED ||
	    sysfs_create_link(nic->net_dir, &netdev->dev.kobj, nic->ifname))
		*nic->ifname = '\0';
}
