// SPDX-License-Identifier: GPL-2.0
/* The provider driver for myna adapters: binding to one, and registering it with ib_core. */
#include <linux/module.h>
#include "verbs.h"

static void myna_get_dev_fw_str(struct ib_device *ibdev, char *str)
{
	u64 version = to_myna_dev(ibdev)->attr.fw_ver;

	snprintf(str, IB_FW_VERSION_NAME_MAX, "%u.%u.%u-myna",
		 (u16)(version >> 32), (u16)(version >> 16), (u16)version);
}

/* This is the only sign of "rdma link delete". The adapter leaves later, by myna_remove(). */
static void myna_dealloc_driver(struct ib_device *ibdev)
{
	struct myna_ib_dev *dev = to_myna_dev(ibdev);

	if (!READ_ONCE(dev->removing) && dev->bus->ops->unplug)
		dev->bus->ops->unplug(dev->bus);
}

#ifdef HAVE_CORE_PORT_EVENTS
/* The adapter reports its port. ib_core would repeat that, though not for a bond. */
static void myna_report_port_event(struct ib_device *ibdev, struct net_device *netdev,
				   unsigned long event)
{
}
#endif

static const struct ib_device_ops myna_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MLX5,
	.uverbs_abi_ver = MLX5_IB_UVERBS_ABI_VERSION,
	.device_group = &myna_attr_group,

	.add_gid = myna_add_gid,
	.alloc_dm = myna_alloc_dm,
	.alloc_mr = myna_alloc_mr,
	.alloc_mw = myna_alloc_mw,
	.alloc_pd = myna_alloc_pd,
	.alloc_ucontext = myna_alloc_ucontext,
	.alloc_xrcd = myna_alloc_xrcd,
	.attach_mcast = myna_attach_mcast,
	.create_ah = myna_create_ah,
	.create_cq = myna_create_cq,
	.create_qp = myna_create_qp,
	.create_srq = myna_create_srq,
	.create_user_ah = myna_create_ah,
	.dealloc_dm = myna_dealloc_dm,
	.dealloc_driver = myna_dealloc_driver,
	.dealloc_mw = myna_dealloc_mw,
	.dealloc_pd = myna_dealloc_pd,
	.dealloc_ucontext = myna_dealloc_ucontext,
	.dealloc_xrcd = myna_dealloc_xrcd,
	.del_gid = myna_del_gid,
	.dereg_mr = myna_dereg_mr,
	.destroy_ah = myna_destroy_ah,
	.destroy_cq = myna_destroy_cq,
	.destroy_qp = myna_destroy_qp,
	.destroy_srq = myna_destroy_srq,
	.detach_mcast = myna_detach_mcast,
	.disassociate_ucontext = myna_disassociate_ucontext,
	.get_dev_fw_str = myna_get_dev_fw_str,
	.get_dma_mr = myna_get_dma_mr,
	.get_link_layer = myna_get_link_layer,
	.get_port_immutable = myna_get_port_immutable,
	.map_mr_sg = myna_map_mr_sg,
	.mmap = myna_mmap,
	.mmap_free = myna_mmap_free,
	.modify_cq = myna_modify_cq,
	.modify_device = myna_modify_device,
	.modify_qp = myna_modify_qp,
	.modify_srq = myna_modify_srq,
	.poll_cq = myna_poll_cq,
	.post_recv = myna_post_recv,
	.post_send = myna_post_send,
	.post_srq_recv = myna_post_srq_recv,
	.query_ah = myna_query_ah,
	.query_device = myna_query_device,
	.query_pkey = myna_query_pkey,
	.query_port = myna_query_port,
	.query_qp = myna_query_qp,
	.query_srq = myna_query_srq,
	.query_ucontext = myna_query_ucontext,
	.reg_dm_mr = myna_reg_dm_mr,
	.reg_user_mr = myna_reg_user_mr,
	.reg_user_mr_dmabuf = myna_reg_dmabuf_mr,
#ifdef HAVE_CORE_PORT_EVENTS
	.report_port_event = myna_report_port_event,
#endif
	.req_notify_cq = myna_req_notify_cq,
	.rereg_user_mr = myna_rereg_user_mr,
	.MYNA_RESIZE_CQ = myna_resize_cq,

	INIT_RDMA_OBJ_SIZE(ib_ah, myna_ib_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_cq, myna_ib_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_mw, myna_ib_mw, ibmw),
	INIT_RDMA_OBJ_SIZE(ib_pd, myna_ib_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_qp, myna_ib_qp, ibqp),
	INIT_RDMA_OBJ_SIZE(ib_srq, myna_ib_srq, ibsrq),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, myna_ib_ucontext, ibucontext),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, myna_ib_xrcd, ibxrcd),
};

static const struct ib_device_ops myna_pma_ops = {
	.process_mad = myna_process_mad,
};

static const struct uapi_definition myna_uapi[] = {
	UAPI_DEF_CHAIN(myna_context_defs),
	UAPI_DEF_CHAIN(myna_devx_defs),
	UAPI_DEF_CHAIN(myna_devx_event_defs),
	UAPI_DEF_CHAIN(myna_devx_umem_defs),
	UAPI_DEF_CHAIN(myna_dm_defs),
	UAPI_DEF_CHAIN(myna_mmap_defs),
	UAPI_DEF_CHAIN(myna_pd_defs),
	{}
};

static int register_device(struct myna_ib_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	struct myna_bus *bus = dev->bus;

	strscpy(ibdev->node_desc, bus->description, sizeof(ibdev->node_desc));
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->dev.parent = bus->parent;
	ibdev->driver_def = myna_uapi;
	if (bus->ops->unplug)
		dev->attr.kernel_cap_flags |= IBK_ALLOW_USER_UNREG;
	ib_set_device_ops(ibdev, &myna_ops);
	if (dev->caps.counter_sets)
		ib_set_device_ops(ibdev, &myna_counter_ops);
	if (dev->caps.port_traffic)
		ib_set_device_ops(ibdev, &myna_pma_ops);
	if (MYNA_HAS_ODP && dev->caps.on_demand)
		ib_set_device_ops(ibdev, &myna_odp_ops);
	ib_set_device_ops(ibdev, &myna_restrack_ops);

	return ib_device_set_netdev(ibdev, bus->netdev, MYNA_PORT) ?:
	       ib_register_device(ibdev, bus->name, bus->dma_dev);
}

static int attach(struct myna_bus *bus)
{
	struct myna_ib_dev *dev;
	int err;

	dev = ib_alloc_device(myna_ib_dev, ibdev);
	if (!dev)
		return -ENOMEM;

	/* Once registered, the device can be unregistered and released without us. */
	get_device(&dev->ibdev.dev);
	err = myna_dev_start(dev, bus);
	if (err)
		goto err_dealloc;

	err = register_device(dev);
	if (err)
		goto err_stop;

	myna_gids_claim(dev);
	myna_devx_list_add(dev);
	auxiliary_set_drvdata(&bus->adev, dev);
	myna_port_catch_up(dev);
	ibdev_info(&dev->ibdev, "%s on %s\n", bus->description, netdev_name(bus->netdev));
	return 0;

err_stop:
	myna_dev_stop(dev);
err_dealloc:
	dev->removing = true;
	ib_dealloc_device(&dev->ibdev);
	put_device(&dev->ibdev.dev);
	return err;
}

static int myna_probe(struct auxiliary_device *adev, const struct auxiliary_device_id *id)
{
	struct myna_bus *bus = container_of(adev, struct myna_bus, adev);

	bus->probe_status = attach(bus);
	return bus->probe_status;
}

static void myna_remove(struct auxiliary_device *adev)
{
	struct myna_ib_dev *dev = auxiliary_get_drvdata(adev);

	WRITE_ONCE(dev->removing, true);
	myna_devx_list_remove(dev);
	/* If "rdma link delete" came first, this only waits for it to finish. */
	ib_unregister_device(&dev->ibdev);
	myna_gids_release(dev);
	myna_dev_stop(dev);
	put_device(&dev->ibdev.dev);
}

static const struct auxiliary_device_id myna_ids[] = {
	{ .name = "myna_nic." MYNA_BUS_NAME },
	{ .name = "myna_mlx5." MYNA_BUS_NAME },
	{}
};
MODULE_DEVICE_TABLE(auxiliary, myna_ids);

static struct auxiliary_driver myna_driver = {
	.name = MYNA_BUS_NAME,
	.id_table = myna_ids,
	.probe = myna_probe,
	.remove = myna_remove,
};

static void tell_name(struct ib_device *ibdev)
{
	struct myna_bus *bus = to_myna_dev(ibdev)->bus;

	if (bus->ops->set_name)
		bus->ops->set_name(bus, dev_name(&ibdev->dev));
}

static int name_given(struct ib_device *ibdev)
{
	if (ibdev->ops.owner != THIS_MODULE)
		return -EOPNOTSUPP;

	tell_name(ibdev);
	return 0;
}

static void name_changed(struct ib_device *ibdev, void *unused)
{
	tell_name(ibdev);
}

/* ib_core tells only its clients when a device is renamed. */
static struct ib_client name_client = {
	.name = "myna_names",
	.add = name_given,
	.rename = name_changed,
};

static int __init myna_ib_init(void)
{
	int err = ib_register_client(&name_client);

	if (err)
		return err;

	/* Open MPI chooses UCX by itself only if the name of the driver starts with "mlx". */
	err = __auxiliary_driver_register(&myna_driver, THIS_MODULE, "mlx5_myna");
	if (err)
		ib_unregister_client(&name_client);
	return err;
}

static void __exit myna_ib_exit(void)
{
	auxiliary_driver_unregister(&myna_driver);
	ib_unregister_client(&name_client);
}

module_init(myna_ib_init);
module_exit(myna_ib_exit);

MODULE_DESCRIPTION("RDMA provider for myna adapters");
MODULE_LICENSE("GPL");
