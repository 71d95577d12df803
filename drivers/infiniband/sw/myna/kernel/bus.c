// SPDX-License-Identifier: GPL-2.0
/* An adapter as a device: its side of the bus, and its identity. */
#include <linux/idr.h>
#include <linux/kmod.h>
#include <linux/rtnetlink.h>
#include <rdma/mlx5-abi.h>
#include "nic.h"

/* A ConnectX-5's, since perftest and UCX choose their features by these */
#define COMPATIBLE_OUI		0x02c9
#define COMPATIBLE_PART		0x1017

#define FIRMWARE_VERSION	0x100000000ULL	/* 1.0.0 */

#define NOT_PROBED		1

static struct device *root;
static DEFINE_IDA(nic_ids);

static struct myna_nic *to_nic(struct myna_bus *bus)
{
	return container_of(bus, struct myna_nic, bus);
}

static bool bus_halt(struct myna_bus *bus)
{
	struct myna_nic *nic = to_nic(bus);

	down_write(&nic->halt_lock);
	WRITE_ONCE(nic->halted, true);
	up_write(&nic->halt_lock);
	wake_up_all(&nic->halt_wait);

	myna_engine_reset(&nic->eng);
	myna_eqs_sync(nic);
	return true;
}

static void bus_stop(struct myna_bus *bus)
{
	struct myna_nic *nic = to_nic(bus);

	bus_halt(bus);
	myna_group_leave(nic, NULL);
	myna_eqs_free(nic);
	myna_clock_destroy(nic);
}

static int bus_start(struct myna_bus *bus, struct myna_bus_client *client)
{
	u32 in[MLX5_ST_SZ_DW(alloc_uar_in)] = {};
	struct myna_nic *nic = to_nic(bus);
	int err;

	nic->client = client;
	nic->halted = false;
	/* This tells myna_env_uar_create() that the next UAR is the kernel's. */
	bus->uarn = 0;
	MLX5_SET(alloc_uar_in, in, opcode, MLX5_CMD_OP_ALLOC_UAR);
	err = myna_nic_run(nic, in, sizeof(in), &bus->uarn) ?: myna_eqs_create(nic) ?:
	      myna_clock_create(nic);
	if (err)
		bus_stop(bus);
	return err;
}

/* The engine shares the CPU's view of memory. It polls records, so each has a cache line. */
static void *bus_alloc(struct myna_bus *bus, size_t size, dma_addr_t *dma)
{
	void *cpu = size < PAGE_SIZE ? kzalloc(SMP_CACHE_BYTES, GFP_KERNEL_ACCOUNT) :
				       (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);

	*dma = (uintptr_t)cpu;
	return cpu;
}

static void bus_free(struct myna_bus *bus, size_t size, void *cpu, dma_addr_t dma)
{
	if (size < PAGE_SIZE)
		kfree(cpu);
	else
		free_page((unsigned long)cpu);
}

static void bus_doorbell(struct myna_bus *bus, u32 offset, __be64 value)
{
	rcu_read_lock();
	myna_uar_write(&to_nic(bus)->eng, bus->uarn, offset, value);
	rcu_read_unlock();
}

static void bus_fence(struct myna_bus *bus)
{
	myna_pages_fence(&to_nic(bus)->eng);
}

static int bus_map_uar(struct myna_bus *bus, u32 uarn, struct rdma_user_mmap_entry *entry,
		       struct vm_area_struct *vma)
{
	return myna_uar_map(&to_nic(bus)->eng, uarn, vma);
}

static int bus_map_clock(struct myna_bus *bus, struct ib_ucontext *context,
			 struct vm_area_struct *vma)
{
	return myna_clock_map(to_nic(bus), vma);
}

/* The clock counts monotonic nanoseconds, so wall time is only an offset away. */
static struct page *bus_clock_info(struct myna_bus *bus)
{
	struct page *page = to_nic(bus)->clock_info;
	struct mlx5_ib_clock_info *info = page_address(page);

	info->mult = 1;
	info->mask = U64_MAX;
	info->overflow_period = S64_MAX;
	WRITE_ONCE(info->nsec, ktime_to_ns(ktime_mono_to_real(0)));
	return page;
}

static void bus_unplug(struct myna_bus *bus)
{
	myna_nic_unplug(to_nic(bus));
}

static const struct myna_bus_ops bus_ops = {
	.start = bus_start,
	.stop = bus_stop,
	.halt = bus_halt,
	.exec = myna_nic_command,
	.vector_eqn = myna_nic_vector_eqn,
	.create_cq = myna_nic_create_cq,
	.destroy_cq = myna_nic_destroy_cq,
	.alloc = bus_alloc,
	.free = bus_free,
	.doorbell = bus_doorbell,
	.fence = bus_fence,
	.map_uar = bus_map_uar,
	.map_clock = bus_map_clock,
	.clock_info = bus_clock_info,
	.set_name = myna_debugfs_set_name,
	.unplug = bus_unplug,
};

static void release_nic(struct device *dev)
{
	kvfree(myna_nic_of_dev(dev));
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
	adev->dev.groups = myna_nic_groups;
	set_dev_node(&adev->dev, dev_to_node(&netdev->dev));
	adev->dev.release = release_nic;
	init_rwsem(&nic->halt_lock);
	init_waitqueue_head(&nic->halt_wait);
	INIT_LIST_HEAD(&nic->memberships);
	INIT_LIST_HEAD(&nic->listeners);
	nic->bus.ops = &bus_ops;
	nic->bus.parent = &adev->dev;
	nic->bus.description = "myna software RoCE adapter";
	nic->bus.board_id = "myna-software";
	nic->bus.fw_ver = FIRMWARE_VERSION;
	nic->bus.netdev = netdev;
	nic->bus.vendor_id = neutral ? 0 : COMPATIBLE_OUI;
	nic->bus.part_id = neutral ? 0 : COMPATIBLE_PART;
	nic->bus.probe_status = NOT_PROBED;
	strscpy(nic->bus.name, name, sizeof(nic->bus.name));

	err = myna_engine_init(&nic->eng);
	if (err)
		goto err_id;
	nic->eng.on_demand = IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING);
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
