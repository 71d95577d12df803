// SPDX-License-Identifier: GPL-2.0
/* The operations of myna's bus, in terms of what mlx5_core exports. */
#include <linux/dmapool.h>
#include <linux/mlx5/eq.h>
#include <linux/mlx5/vport.h>
#include <linux/module.h>
#include <myna/compat.h>
#include "function.h"

/* After this many, each further command would only make its caller wait another minute. */
#define MAX_TIMEOUTS	2

static unsigned int command_timeout = 10;
module_param(command_timeout, uint, 0644);
MODULE_PARM_DESC(command_timeout, "Seconds after which a late command is fatal (default 10)");

struct function_cq {
	struct mlx5_core_cq core;
	struct myna_mlx5_adapter *adapter;
	struct myna_bus_cq __rcu *bus_cq;
};

/* mlx5_core waits a minute for a reply, and programs should hear of the failure sooner. */
struct watchdog {
	struct delayed_work work;
	struct myna_mlx5_adapter *adapter;
};

static struct myna_mlx5_adapter *to_adapter(struct myna_bus *bus)
{
	return container_of(bus, struct myna_mlx5_adapter, bus);
}

static void set_client(struct myna_mlx5_adapter *adapter, struct myna_bus_client *client)
{
	spin_lock_irq(&adapter->client_lock);
	adapter->client = client;
	spin_unlock_irq(&adapter->client_lock);
}

/* Pass on @eqe or, without one, a failure. Any context. */
static void tell_client(struct myna_mlx5_adapter *adapter, const struct mlx5_eqe *eqe)
{
	struct myna_bus_client *client;
	unsigned long flags;

	spin_lock_irqsave(&adapter->client_lock, flags);
	client = adapter->client;
	/* mlx5_core does not tell the number of its asynchronous EQ. */
	if (client && eqe)
		client->event(client, 0, eqe);
	else if (client)
		client->failed(client);
	spin_unlock_irqrestore(&adapter->client_lock, flags);
}

void myna_mlx5_port_event(struct myna_mlx5_adapter *adapter, bool up)
{
	struct mlx5_eqe eqe = {
		.type = MLX5_EVENT_TYPE_PORT_CHANGE,
		.sub_type = up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE : MLX5_PORT_CHANGE_SUBTYPE_DOWN,
	};

	tell_client(adapter, &eqe);
}

static int core_event(struct notifier_block *block, unsigned long type, void *data)
{
	struct myna_mlx5_adapter *adapter = container_of(block, struct myna_mlx5_adapter, events);

	/* The port's state is the netdev's. Types above a byte are mlx5_core's, with no EQE. */
	if (type == MLX5_DEV_EVENT_SYS_ERROR)
		tell_client(adapter, NULL);
	else if (type < MLX5_DEV_EVENT_SYS_ERROR && type != MLX5_EVENT_TYPE_PORT_CHANGE)
		tell_client(adapter, data);
	return NOTIFY_OK;
}

static void bark(struct work_struct *work)
{
	struct watchdog *dog = container_of(work, struct watchdog, work.work);

	dev_err_ratelimited(&dog->adapter->bus.adev.dev, "a command has had no reply for %u s\n",
			    command_timeout);
	tell_client(dog->adapter, NULL);
}

static void begin_command(struct myna_mlx5_adapter *adapter, struct watchdog *dog)
{
	dog->adapter = adapter;
	INIT_DELAYED_WORK_ONSTACK(&dog->work, bark);
	schedule_delayed_work(&dog->work, clamp(READ_ONCE(command_timeout), 1U, 3600U) * HZ);
}

/* Turn mlx5_core's result into the bus's. */
static int end_command(struct watchdog *dog, int err)
{
	struct myna_mlx5_adapter *adapter = dog->adapter;

	cancel_delayed_work_sync(&dog->work);
	destroy_delayed_work_on_stack(&dog->work);
	switch (err) {
	case 0:
	case -EREMOTEIO:	/* the reply has a status */
		atomic_set(&adapter->timeouts, 0);
		return 0;
	case -ETIMEDOUT:
		atomic_inc(&adapter->timeouts);
		return err;
	case -ENXIO:		/* mlx5_core has given the function up */
		tell_client(adapter, NULL);
		return -EIO;
	default:
		return err;
	}
}

static bool takes_commands(struct myna_mlx5_adapter *adapter)
{
	return !READ_ONCE(adapter->halted) && atomic_read(&adapter->timeouts) < MAX_TIMEOUTS;
}

static int bus_exec(struct myna_bus *bus, void *in, u32 inlen, void *out, u32 outlen)
{
	struct myna_mlx5_adapter *adapter = to_adapter(bus);
	struct watchdog dog;

	if (!takes_commands(adapter))
		return -EIO;

	begin_command(adapter, &dog);
	return end_command(&dog, mlx5_cmd_do(adapter->mdev, in, inlen, out, outlen));
}

static void cq_completion(struct mlx5_core_cq *core, struct mlx5_eqe *eqe)
{
	struct function_cq *cq = container_of(core, struct function_cq, core);
	struct myna_bus_cq *bus_cq;

	rcu_read_lock();
	bus_cq = rcu_dereference(cq->bus_cq);
	if (bus_cq && !READ_ONCE(cq->adapter->halted))
		bus_cq->completion(bus_cq);
	rcu_read_unlock();
}

static void cq_error(struct mlx5_core_cq *core, enum mlx5_event type)
{
	struct function_cq *cq = container_of(core, struct function_cq, core);
	struct mlx5_eqe eqe = { .type = type, .data.cq_err.cqn = cpu_to_be32(core->cqn) };

	rcu_read_lock();
	if (rcu_access_pointer(cq->bus_cq))
		tell_client(cq->adapter, &eqe);
	rcu_read_unlock();
}

static int bus_vector_eqn(struct myna_bus *bus, u32 vector)
{
	int eqn;

	return myna_mlx5_comp_eqn(to_adapter(bus)->mdev, vector, &eqn) ?: eqn;
}

static int bus_create_cq(struct myna_bus *bus, struct myna_bus_cq *bus_cq, void *in, u32 inlen,
			 void *out, u32 outlen)
{
	struct myna_mlx5_adapter *adapter = to_adapter(bus);
	struct function_cq *cq;
	struct watchdog dog;
	int err, eqn;

	if (!takes_commands(adapter))
		return -EIO;

	eqn = bus_vector_eqn(bus, bus_cq->vector);
	if (eqn < 0)
		return eqn;

	cq = kzalloc(sizeof(*cq), GFP_KERNEL_ACCOUNT);
	if (!cq)
		return -ENOMEM;

	cq->adapter = adapter;
	cq->core.comp = cq_completion;
	cq->core.event = cq_error;
	RCU_INIT_POINTER(cq->bus_cq, bus_cq);
	MLX5_SET(create_cq_in, in, cq_context.c_eqn_or_apu_element, eqn);

	begin_command(adapter, &dog);
	err = mlx5_create_cq(adapter->mdev, &cq->core, in, inlen, out, outlen);
	if (err) {
		kfree(cq);
	} else {
		bus_cq->cqn = cq->core.cqn;
		bus_cq->eqn = eqn;
		bus_cq->provider = cq;
	}
	return end_command(&dog, err);
}

static int bus_destroy_cq(struct myna_bus *bus, struct myna_bus_cq *bus_cq)
{
	struct myna_mlx5_adapter *adapter = to_adapter(bus);
	struct function_cq *cq = bus_cq->provider;
	struct watchdog dog;
	int err;

	begin_command(adapter, &dog);
	err = mlx5_core_destroy_cq(adapter->mdev, &cq->core);
	end_command(&dog, err);
	if (err) {
		/* The CQ has left mlx5_core's tables, but mlx5_core has not waited for handlers. */
		RCU_INIT_POINTER(cq->bus_cq, NULL);
		synchronize_rcu();
	}
	kfree(cq);

	/* Of a function that it has given up, mlx5_core reports every destroy as done. */
	if (!err && adapter->mdev->state == MLX5_DEVICE_STATE_INTERNAL_ERROR)
		return -EIO;
	return err;
}

static void *bus_alloc(struct myna_bus *bus, size_t size, dma_addr_t *dma)
{
	if (size < PAGE_SIZE)
		return dma_pool_zalloc(to_adapter(bus)->records, GFP_KERNEL, dma);
	return dma_alloc_coherent(bus->dma_dev, size, dma, GFP_KERNEL);
}

static void bus_free(struct myna_bus *bus, size_t size, void *cpu, dma_addr_t dma)
{
	if (size < PAGE_SIZE)
		dma_pool_free(to_adapter(bus)->records, cpu, dma);
	else
		dma_free_coherent(bus->dma_dev, size, cpu, dma);
}

static void bus_doorbell(struct myna_bus *bus, u32 offset, __be64 value)
{
	struct myna_mlx5_adapter *adapter = to_adapter(bus);
	struct mlx5_sq_bfreg *bfreg = &adapter->bfreg;

	if (READ_ONCE(adapter->halted))
		return;

	/* Pairs with the function's read of the doorbell record, which this store prompts. */
	wmb();
	/* mlx5_core shares out the page's send registers, and one of them is ours. */
	__raw_writeq((__force u64)value,
		     offset == MYNA_UAR_SEND ? bfreg->map : bfreg->up->map + offset);
}

static int map_registers(struct ib_ucontext *context, struct vm_area_struct *vma, phys_addr_t addr,
			 struct rdma_user_mmap_entry *entry)
{
	return rdma_user_mmap_io(context, vma, PHYS_PFN(addr), PAGE_SIZE,
				 pgprot_noncached(vma->vm_page_prot), entry);
}

static int bus_map_uar(struct myna_bus *bus, u32 uarn, struct rdma_user_mmap_entry *entry,
		       struct vm_area_struct *vma)
{
	return map_registers(entry->ucontext, vma, to_adapter(bus)->mdev->bar_addr + PFN_PHYS(uarn),
			     entry);
}

static int bus_map_memic(struct myna_bus *bus, u64 addr, struct rdma_user_mmap_entry *entry,
			 struct vm_area_struct *vma)
{
	return rdma_user_mmap_io(entry->ucontext, vma,
				 PHYS_PFN(to_adapter(bus)->mdev->bar_addr + addr),
				 PFN_PHYS(entry->npages), pgprot_writecombine(vma->vm_page_prot),
				 entry);
}

static int bus_map_clock(struct myna_bus *bus, struct ib_ucontext *context,
			 struct vm_area_struct *vma)
{
	return map_registers(context, vma, to_adapter(bus)->mdev->bar_addr +
			     offsetof(struct mlx5_init_seg, internal_timer_h), NULL);
}

static struct page *bus_clock_info(struct myna_bus *bus)
{
	void *info = to_adapter(bus)->mdev->clock_info;

	return info ? virt_to_page(info) : NULL;
}

/*
 * The function also carries the host's Ethernet, so it is halted only once mlx5_core
 * has given it up. It stays halted until mlx5_core has reset it and unbinds this driver.
 */
static bool bus_halt(struct myna_bus *bus)
{
	struct myna_mlx5_adapter *adapter = to_adapter(bus);
	struct mlx5_core_dev *mdev = adapter->mdev;
	u16 command;

	if (mdev->state != MLX5_DEVICE_STATE_INTERNAL_ERROR && !pci_channel_offline(mdev->pdev))
		return false;

	WRITE_ONCE(adapter->halted, true);
	pci_clear_master(mdev->pdev);
	/* The reply to this read follows every write that the function has already posted. */
	pci_read_config_word(mdev->pdev, PCI_COMMAND, &command);
	set_client(adapter, NULL);
	/* For the completion handlers that are running */
	synchronize_rcu();
	return true;
}

static int bus_start(struct myna_bus *bus, struct myna_bus_client *client)
{
	struct myna_mlx5_adapter *adapter = to_adapter(bus);
	struct mlx5_core_dev *mdev = adapter->mdev;
	int err;

	if (adapter->halted)
		return -EIO;

	/* The function reads a record often, so each has a cache line to itself. */
	adapter->records = dma_pool_create(KBUILD_MODNAME, bus->dma_dev, cache_line_size(),
					   cache_line_size(), 0);
	if (!adapter->records)
		return -ENOMEM;

	err = mlx5_alloc_bfreg(mdev, &adapter->bfreg, false, false);
	if (err)
		goto err_pool;
	err = mlx5_nic_vport_enable_roce(mdev);
	if (err)
		goto err_bfreg;

	bus->uarn = adapter->bfreg.index;
	bus->num_vectors = myna_mlx5_comp_vectors(mdev);
	set_client(adapter, client);
	adapter->events.notifier_call = core_event;
	mlx5_notifier_register(mdev, &adapter->events);
	return 0;

err_bfreg:
	mlx5_free_bfreg(mdev, &adapter->bfreg);
err_pool:
	dma_pool_destroy(adapter->records);
	return err;
}

static void bus_stop(struct myna_bus *bus)
{
	struct myna_mlx5_adapter *adapter = to_adapter(bus);

	mlx5_notifier_unregister(adapter->mdev, &adapter->events);
	set_client(adapter, NULL);
	mlx5_nic_vport_disable_roce(adapter->mdev);
	mlx5_free_bfreg(adapter->mdev, &adapter->bfreg);
	/* This leaves alone the pages of any records that the driver has given up. */
	dma_pool_destroy(adapter->records);
	/* Not every way in which mlx5_core restarts a function makes it a bus master. */
	if (adapter->halted && pci_is_enabled(adapter->mdev->pdev))
		pci_set_master(adapter->mdev->pdev);
}

const struct myna_bus_ops myna_mlx5_ops = {
	.start = bus_start,
	.stop = bus_stop,
	.halt = bus_halt,
	.exec = bus_exec,
	.vector_eqn = bus_vector_eqn,
	.create_cq = bus_create_cq,
	.destroy_cq = bus_destroy_cq,
	.alloc = bus_alloc,
	.free = bus_free,
	.doorbell = bus_doorbell,
	.map_uar = bus_map_uar,
	.map_memic = bus_map_memic,
	.map_clock = bus_map_clock,
	.clock_info = bus_clock_info,
};
