// SPDX-License-Identifier: GPL-2.0
/*
 * Binding to mlx5_core's RDMA auxiliary device, and adding an adapter for myna_ib
 * while the function has a netdev.
 *
 * The module has no alias, so that it never takes a function from mlx5_ib unasked.
 */
#include <linux/module.h>
#include <linux/rtnetlink.h>
#include "function.h"

#define MELLANOX_OUI	0x02c9

/**
 * struct function - a PCI function that this driver is bound to
 * @adev: mlx5_core's auxiliary device
 * @mdev: mlx5_core's device
 * @netdevs: on the chain of netdev events
 * @follow: adds or removes @adapter to match @netdev, which cannot be done under the RTNL
 * @netdev: the function's Ethernet interface, or NULL. Under the RTNL, as is the rest.
 * @adapter: NULL while there is none
 * @up: the state of the port, as last reported
 */
struct function {
	struct auxiliary_device *adev;
	struct mlx5_core_dev *mdev;
	struct notifier_block netdevs;
	struct work_struct follow;
	struct net_device *netdev;
	struct myna_mlx5_adapter *adapter;
	bool up;
};

static void release_adapter(struct device *dev)
{
	kfree(container_of(dev, struct myna_mlx5_adapter, bus.adev.dev));
}

static void describe(struct myna_bus *bus, struct mlx5_core_dev *mdev)
{
	bus->ops = &myna_mlx5_ops;
	bus->parent = mdev->device;
	bus->dma_dev = &mdev->pdev->dev;
	strscpy(bus->name, "myna%d", sizeof(bus->name));
	bus->description = "myna driver on a ConnectX function";
	bus->board_id = "myna-mlx5";
	bus->fw_ver = (u64)fw_rev_maj(mdev) << 32 | (u32)fw_rev_min(mdev) << 16 | fw_rev_sub(mdev);
	bus->fw_pages = &mdev->priv.fw_pages;
	bus->hw_rev = mdev->pdev->revision;
	if (mlx5_core_query_vendor_id(mdev, &bus->vendor_id))
		bus->vendor_id = MELLANOX_OUI;
	bus->part_id = mdev->pdev->device;
	bus->clock_offset = offset_in_page(offsetof(struct mlx5_init_seg, internal_timer_h));
}

static void set_adapter(struct function *fn, struct myna_mlx5_adapter *adapter)
{
	rtnl_lock();
	fn->adapter = adapter;
	rtnl_unlock();
}

static int plug(struct function *fn, struct net_device *netdev)
{
	struct myna_mlx5_adapter *adapter = kzalloc(sizeof(*adapter), GFP_KERNEL);
	struct auxiliary_device *adev;
	int err;

	if (!adapter)
		return -ENOMEM;

	spin_lock_init(&adapter->client_lock);
	adapter->mdev = fn->mdev;
	adapter->bus.netdev = netdev;
	describe(&adapter->bus, fn->mdev);
	adev = &adapter->bus.adev;
	adev->name = MYNA_BUS_NAME;
	adev->id = fn->adev->id;
	adev->dev.parent = &fn->adev->dev;
	adev->dev.release = release_adapter;
	err = auxiliary_device_init(adev);
	if (err) {
		kfree(adapter);
		return err;
	}

	set_adapter(fn, adapter);
	err = auxiliary_device_add(adev);
	if (err) {
		set_adapter(fn, NULL);
		auxiliary_device_uninit(adev);
		return err;
	}
	dev_hold(netdev);
	return 0;
}

static void unplug(struct function *fn)
{
	struct myna_bus *bus = &fn->adapter->bus;

	set_adapter(fn, NULL);
	auxiliary_device_delete(&bus->adev);
	dev_put(bus->netdev);
	auxiliary_device_uninit(&bus->adev);
}

static void follow_netdev(struct work_struct *work)
{
	struct function *fn = container_of(work, struct function, follow);
	struct net_device *netdev;
	int err = 0;

	rtnl_lock();
	netdev = fn->netdev;
	dev_hold(netdev);
	rtnl_unlock();

	if (fn->adapter && fn->adapter->bus.netdev != netdev)
		unplug(fn);
	if (netdev && !fn->adapter)
		err = plug(fn, netdev);
	if (err)
		dev_err(&fn->adev->dev, "cannot add an adapter: %pe\n", ERR_PTR(err));
	dev_put(netdev);
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct function *fn = container_of(block, struct function, netdevs);
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	bool up = netif_running(netdev) && netif_carrier_ok(netdev);

	if (event == NETDEV_REGISTER && !fn->netdev && netdev->dev.parent == fn->mdev->device) {
		fn->netdev = netdev;
		queue_work(system_long_wq, &fn->follow);
	}
	if (netdev != fn->netdev)
		return NOTIFY_DONE;

	/* A move to another namespace is announced as an unregistration too. */
	if (event == NETDEV_UNREGISTER && netdev->reg_state != NETREG_REGISTERED) {
		fn->netdev = NULL;
		queue_work(system_long_wq, &fn->follow);
	}
	if (fn->adapter && up != fn->up)
		myna_mlx5_port_event(fn->adapter, up);
	fn->up = up;
	return NOTIFY_OK;
}

/* Returns what keeps myna_ib from driving the function, or NULL. */
static const char *obstacle(struct mlx5_core_dev *mdev)
{
	if (MLX5_CAP_GEN(mdev, port_type) != MLX5_CAP_PORT_TYPE_ETH)
		return "its port is InfiniBand, not Ethernet";
	if (!mlx5_get_roce_state(mdev))
		return "RoCE is switched off: see devlink's enable_roce";
	if (MLX5_CAP_GEN(mdev, num_ports) != 1 || mlx5_core_mp_enabled(mdev))
		return "it has several ports";
	if (mlx5_lag_is_active(mdev))
		return "it is part of a hardware bond";
	if (mdev->coredev_type == MLX5_COREDEV_SF)
		return "it is a subfunction";
	if (!mdev->issi || !MLX5_CAP_GEN(mdev, cqe_version))
		return "its firmware is too old";
	if (PAGE_SIZE != MLX5_ADAPTER_PAGE_SIZE)
		return "this kernel's pages are larger than a UAR page";
	return NULL;
}

static int function_probe(struct auxiliary_device *adev, const struct auxiliary_device_id *id)
{
	struct mlx5_core_dev *mdev = container_of(adev, struct mlx5_adev, adev)->mdev;
	const char *why_not = obstacle(mdev);
	struct function *fn;
	int err;

	if (why_not) {
		dev_warn(&adev->dev, "cannot drive %s: %s\n", dev_name(mdev->device), why_not);
		return -ENODEV;
	}

	fn = devm_kzalloc(&adev->dev, sizeof(*fn), GFP_KERNEL);
	if (!fn)
		return -ENOMEM;

	fn->adev = adev;
	fn->mdev = mdev;
	fn->netdevs.notifier_call = netdev_event;
	INIT_WORK(&fn->follow, follow_netdev);
	auxiliary_set_drvdata(adev, fn);

	/* This replays the registration of each netdev that exists. */
	err = register_netdevice_notifier(&fn->netdevs);
	flush_work(&fn->follow);
	if (err && fn->adapter)
		unplug(fn);
	return err;
}

static void function_remove(struct auxiliary_device *adev)
{
	struct function *fn = auxiliary_get_drvdata(adev);

	unregister_netdevice_notifier(&fn->netdevs);
	cancel_work_sync(&fn->follow);
	if (fn->adapter)
		unplug(fn);
}

static const struct auxiliary_device_id function_ids[] = {
	{ .name = MLX5_ADEV_NAME ".rdma" },
	{}
};

static struct auxiliary_driver function_driver = {
	.name = "function",
	.id_table = function_ids,
	.probe = function_probe,
	.remove = function_remove,
};

static int report_if_taken(struct device *dev, void *data)
{
	if (!str_has_prefix(dev_name(dev), MLX5_ADEV_NAME ".rdma."))
		return 0;

	device_lock(dev);
	if (dev->driver && dev->driver != &function_driver.driver)
		pr_warn(KBUILD_MODNAME ": %s holds %s: run \"rmmod mlx5_ib\" and load %s again\n",
			dev->driver->name, dev_name(dev->parent), KBUILD_MODNAME);
	device_unlock(dev);
	return 0;
}

static int __init myna_mlx5_init(void)
{
	int err = auxiliary_driver_register(&function_driver);

	if (!err)
		bus_for_each_dev(function_driver.driver.bus, NULL, NULL, report_if_taken);
	return err;
}

static void __exit myna_mlx5_exit(void)
{
	auxiliary_driver_unregister(&function_driver);
}

module_init(myna_mlx5_init);
module_exit(myna_mlx5_exit);

MODULE_DESCRIPTION("myna: lets myna_ib drive a PCI function under mlx5_core");
MODULE_LICENSE("GPL");
MODULE_SOFTDEP("pre: myna_ib");
