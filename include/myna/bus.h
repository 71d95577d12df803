/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The bus between the driver and an adapter: what a PCI function would offer
 * as registers, interrupts and reset. Everything else is a command.
 */
#ifndef MYNA_BUS_H
#define MYNA_BUS_H

#include <linux/auxiliary_bus.h>
#include <myna/desc.h>

struct net_device;
struct vm_area_struct;
struct myna_bus;

#define MYNA_BUS_NAME		"rdma"
#define MYNA_BUS_MATCH		"myna_nic." MYNA_BUS_NAME

/**
 * myna_dma_addr() - the address at which the adapter finds kernel memory
 * @ptr: the memory, which the caller keeps until the adapter has finished with it
 *
 * Return: @ptr as a number, since the adapter shares the CPU's view of memory.
 */
static inline u64 myna_dma_addr(const void *ptr)
{
	return (uintptr_t)ptr;
}

/**
 * struct myna_bus_ops - an adapter's registers
 * @start: hand over the command ring, of MYNA_CMD_SLOTS entries, and the
 *	interrupt handler. The handler runs in any context and must not call
 *	back into the adapter.
 * @reset: destroy every object. On return, the adapter touches no memory and
 *	raises no interrupt. Sleeps.
 * @ring_command: the entry in @slot now belongs to the adapter. Sleeps.
 * @ring_qp: a kernel QP has new work. Any context.
 * @ring_eq: the driver has consumed the events before @index. Softirq.
 * @map_uar: back a one-page VMA with a doorbell page. Sleeps.
 * @unplug: ask for the adapter to be removed soon. Any context.
 */
struct myna_bus_ops {
	void (*start)(struct myna_bus *bus, u64 command_ring,
		      void (*interrupt)(void *data, unsigned int vector), void *data);
	void (*reset)(struct myna_bus *bus);
	void (*ring_command)(struct myna_bus *bus, unsigned int slot);
	void (*ring_qp)(struct myna_bus *bus, u32 qpn);
	void (*ring_eq)(struct myna_bus *bus, u32 eqn, u32 index);
	int (*map_uar)(struct myna_bus *bus, u32 uarn, struct vm_area_struct *vma);
	void (*unplug)(struct myna_bus *bus);
};

/**
 * struct myna_bus - an adapter as the driver finds it
 * @adev: the device that the driver binds to
 * @ops: its registers
 * @netdev: its port, held until the driver is unbound
 * @name: the name that the user chose for the RDMA device
 * @vendor_id: IEEE OUI
 * @part_id: as in ibv_device_attr
 * @probe_status: set by the driver, as the driver core hides a failed probe
 */
struct myna_bus {
	struct auxiliary_device adev;
	const struct myna_bus_ops *ops;
	struct net_device *netdev;
	char name[IB_DEVICE_NAME_MAX];
	u32 vendor_id;
	u32 part_id;
	int probe_status;
};

#endif
