// SPDX-License-Identifier: GPL-2.0
/* An adapter as a device: its registers, its identity, and its place in sysfs. */
#include <linux/idr.h>
#include <linux/kmod.h>
#include <linux/rtnetlink.h>
#include "nic.h"

/* A ConnectX-5's, since perftest and UCX choose their features by these */
#define COMPATIBLE_OUI		0x02c9
#define COMPATIBLE_PCI_VENDOR	0x15b3
#define COMPATIBLE_PART		0x1017

#define NOT_PROBED		1

static struct device *root;
static DEFINE_IDA(nic_ids);

static struct myna_nic *to_nic(struct myna_bus *bus)
{
	return container_of(bus, struct myna_nic, bus);
}

static struct myna_nic *dev_to_nic(struct device *dev)
{
	return container_of(dev, struct myna_nic, bus.adev.dev);
}

static void bus_start(struct myna_bus *bus, u64 command_ring,
		      void (*interrupt)(void *data, unsigned int vector), void *data)
{
	struct myna_nic *nic = to_nic(bus);

	myna_irq_start(nic, interrupt, data);
	myna_engine_start(&nic->eng, command_ring);
}

static void bus_reset(struct myna_bus *bus)
{
	myna_engine_reset(&to_nic(bus)->eng);
	myna_irq_sync();
}

static void bus_ring_command(struct myna_bus *bus, unsigned int slot)
{
	myna_engine_command(&to_nic(bus)->eng, slot);
}

static void bus_ring_qp(struct myna_bus *bus, u32 qpn)
{
	/* Where it can be, the work is done at once, as if by an interrupt. */
	bool at_once = !irqs_disabled() && !in_hardirq();

	if (at_once)
		local_bh_disable();
	rcu_read_lock();
	myna_ring_qp(&to_nic(bus)->eng, qpn);
	rcu_read_unlock();
	if (at_once)
		local_bh_enable();
}

static void bus_ring_eq(struct myna_bus *bus, u32 eqn, u32 index)
{
	myna_ring_eq(&to_nic(bus)->eng, eqn, index);
}

static int bus_map_uar(struct myna_bus *bus, u32 uarn, struct vm_area_struct *vma)
{
	return myna_uar_map(&to_nic(bus)->eng, uarn, vma);
}

static void bus_unplug(struct myna_bus *bus)
{
	myna_nic_unplug(to_nic(bus));
}

static const struct myna_bus_ops bus_ops = {
	.start = bus_start,
	.reset = bus_reset,
	.ring_command = bus_ring_command,
	.ring_qp = bus_ring_qp,
	.ring_eq = bus_ring_eq,
	.map_uar = bus_map_uar,
	.unplug = bus_unplug,
};

static ssize_t vendor_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "0x%04x\n",
			  dev_to_nic(dev)->bus.vendor_id ? COMPATIBLE_PCI_VENDOR : 0);
}
static DEVICE_ATTR_RO(vendor);

static ssize_t device_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "0x%04x\n", dev_to_nic(dev)->bus.part_id);
}
static DEVICE_ATTR_RO(device);

static struct attribute *nic_attrs[] = {
	&dev_attr_vendor.attr,
	&dev_attr_device.attr,
	NULL
};
ATTRIBUTE_GROUPS(nic);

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

static void release_nic(struct device *dev)
{
	kvfree(dev_to_nic(dev));
}

/* Undone by myna_nic_pull() and then myna_nic_put() */
struct myna_nic *myna_nic_alloc(const char *name, struct net_device *netdev, bool neutral)
{
	struct myna_nic *nic = kvzalloc(sizeof(*nic), GFP_KERNEL);
	struct auxiliary_device *adev;
	int err;

	if (!nic)
		return ERR_PTR(-ENOMEM);

	err = ida_alloc(&nic_ids, GFP_KERNEL);
	if (err < 0)
		goto err_free;

	adev = &nic->bus.adev;
	adev->id = err;
	adev->name = MYNA_BUS_NAME;
	adev->dev.parent = root;
	adev->dev.groups = nic_groups;
	adev->dev.release = release_nic;
	nic->bus.ops = &bus_ops;
	nic->bus.netdev = netdev;
	nic->bus.vendor_id = neutral ? 0 : COMPATIBLE_OUI;
	nic->bus.part_id = neutral ? 0 : COMPATIBLE_PART;
	nic->bus.probe_status = NOT_PROBED;
	strscpy(nic->bus.name, name, sizeof(nic->bus.name));

	err = myna_engine_init(&nic->eng);
	if (err)
		goto err_id;
	err = auxiliary_device_init(adev);
	if (err)
		goto err_engine;

	dev_hold(netdev);
	return nic;

err_engine:
	myna_engine_cleanup(&nic->eng);
err_id:
	ida_free(&nic_ids, adev->id);
err_free:
	kvfree(nic);
	return ERR_PTR(err);
}

/* Show the device, and see that the driver takes it. */
int myna_nic_plug(struct myna_nic *nic)
{
	struct auxiliary_device *adev = &nic->bus.adev;
	int err;

	err = auxiliary_device_add(adev);
	if (err)
		return err;
	nic->plugged = true;

	rtnl_lock();
	nic->net_dir = kobject_create_and_add("net", &adev->dev.kobj);
	myna_nic_show_netdev(nic);
	rtnl_unlock();
	if (!nic->net_dir)
		return -ENOMEM;

	if (READ_ONCE(nic->bus.probe_status) == NOT_PROBED)
		request_module("myna_ib");
	device_lock(&adev->dev);
	err = nic->bus.probe_status;
	device_unlock(&adev->dev);
	if (err != NOT_PROBED)
		return err;

	pr_err("%s has no driver: load myna_ib first\n", nic->bus.name);
	return -ENODEV;
}

/* No notifier can find @nic any more. */
void myna_nic_pull(struct myna_nic *nic)
{
	kobject_put(nic->net_dir);
	if (nic->plugged)
		auxiliary_device_delete(&nic->bus.adev);
	myna_engine_cleanup(&nic->eng);
	dev_put(nic->bus.netdev);
	ida_free(&nic_ids, nic->bus.adev.id);
}

void myna_nic_put(struct myna_nic *nic)
{
	auxiliary_device_uninit(&nic->bus.adev);
}

int myna_bus_init(void)
{
	root = root_device_register("myna");
	return PTR_ERR_OR_ZERO(root);
}

void myna_bus_exit(void)
{
	root_device_unregister(root);
}
