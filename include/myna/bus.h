/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The bus between myna_ib and an adapter.
 *
 * A provider adds an auxiliary device for each adapter: myna_nic for a software
 * adapter, myna_mlx5 for a PCI function under mlx5_core. The provider owns the
 * command transport, the event queues and the interrupts. Everything that the
 * bus does not offer is a command.
 */
#ifndef MYNA_BUS_H
#define MYNA_BUS_H

#include <linux/auxiliary_bus.h>
#include <myna/desc.h>

struct myna_bus;

#define MYNA_BUS_NAME		"rdma"

/**
 * struct myna_bus_client - how a provider calls the driver
 * @event: an asynchronous EQE has arrived on event queue @eqn. Any context.
 * @failed: the adapter no longer works, or is late with a reply. Any context.
 *
 * The calls come only between the start and stop operations.
 */
struct myna_bus_client {
	void (*event)(struct myna_bus_client *client, u32 eqn, const struct mlx5_eqe *eqe);
	void (*failed)(struct myna_bus_client *client);
};

/**
 * struct myna_bus_cq - a CQ, as the provider's interrupt handlers see it
 * @completion: an arm has fired. Any context, and one call at a time.
 * @vector: the completion vector, below &myna_bus.num_vectors
 * @steer: @completion should run on the vector's own CPU. A PCI function's always does.
 * @cqn: the CQ's number, set by the provider
 * @eqn: its event queue's number, set by the provider
 * @provider: the provider's own
 *
 * A CQ's errors are asynchronous events, of type MLX5_EVENT_TYPE_CQ_ERROR.
 */
struct myna_bus_cq {
	void (*completion)(struct myna_bus_cq *cq);
	u32 vector;
	bool steer;
	u32 cqn;
	u32 eqn;
	void *provider;
};

/**
 * struct myna_bus_ops - what a provider does for the driver
 * @start: make the adapter ready for the other operations, and fill in the
 *	fields of &struct myna_bus that are marked so.
 * @stop: undo @start. The driver has destroyed its objects, or given them up.
 * @halt: stop all DMA and all calls of the driver, unless that would harm
 *	another user of the adapter. Returns true if it did, and the driver may
 *	then free any memory. Only @destroy_cq, @free and @stop are of use afterwards.
 * @exec: run the command in @in. Returns 0 if @out holds the adapter's reply,
 *	whatever its status; -ETIMEDOUT if none came; or another errno if the
 *	command was not delivered. The provider keeps neither buffer.
 * @vector_eqn: the number of the event queue of a vector's unsteered CQs, or an errno.
 * @create_cq: as @exec, for CREATE_CQ. The provider names the event queue in @in.
 *	If the reply is a success, the CQ is live until @destroy_cq.
 * @destroy_cq: end the CQ's callbacks, and send DESTROY_CQ. Returns 0 only if
 *	the adapter has destroyed the CQ. The caller may free @cq in any case.
 * @alloc: zeroed, coherent memory: a page, or a doorbell record if @size is less.
 * @free: undo @alloc.
 * @doorbell: store @value at @offset in the UAR page &myna_bus.uarn, after the
 *	caller's earlier stores to memory. Any context.
 * @fence: wait until the adapter has stopped using the on-demand pages whose entries the
 *	caller has cleared. It neither sleeps nor allocates. NULL if the provider cannot,
 *	or delivers no page faults.
 * @map_uar: back the one-page @vma, which is for @entry, with a UAR page.
 * @map_memic: back @vma, which is for @entry, with the device memory from the page at
 *	@addr on, as the capabilities give addresses. NULL if the adapter has no BAR.
 * @map_clock: back the one-page, read-only @vma with the page that shows the clock.
 * @clock_info: the page with a struct mlx5_ib_clock_info, or NULL. It lasts until @stop.
 * @set_name: the RDMA device has this name from now on. The operation may be NULL.
 * @unplug: remove the adapter soon, for "rdma link delete". Any context. NULL if
 *	users may not remove the adapter.
 *
 * An operation may sleep unless it is marked "Any context". Commands may be
 * issued under the RTNL, and the mapping operations hold the mmap lock.
 */
struct myna_bus_ops {
	int (*start)(struct myna_bus *bus, struct myna_bus_client *client);
	void (*stop)(struct myna_bus *bus);
	bool (*halt)(struct myna_bus *bus);
	int (*exec)(struct myna_bus *bus, void *in, u32 inlen, void *out, u32 outlen);
	int (*vector_eqn)(struct myna_bus *bus, u32 vector);
	int (*create_cq)(struct myna_bus *bus, struct myna_bus_cq *cq, void *in, u32 inlen,
			 void *out, u32 outlen);
	int (*destroy_cq)(struct myna_bus *bus, struct myna_bus_cq *cq);
	void *(*alloc)(struct myna_bus *bus, size_t size, dma_addr_t *dma);
	void (*free)(struct myna_bus *bus, size_t size, void *cpu, dma_addr_t dma);
	void (*doorbell)(struct myna_bus *bus, u32 offset, __be64 value);
	void (*fence)(struct myna_bus *bus);
	int (*map_uar)(struct myna_bus *bus, u32 uarn, struct rdma_user_mmap_entry *entry,
		       struct vm_area_struct *vma);
	int (*map_memic)(struct myna_bus *bus, u64 addr, struct rdma_user_mmap_entry *entry,
			 struct vm_area_struct *vma);
	int (*map_clock)(struct myna_bus *bus, struct ib_ucontext *context,
			 struct vm_area_struct *vma);
	struct page *(*clock_info)(struct myna_bus *bus);
	void (*set_name)(struct myna_bus *bus, const char *name);
	void (*unplug)(struct myna_bus *bus);
};

/**
 * struct myna_bus - an adapter, as the driver finds it
 * @adev: the device that the driver binds to
 * @ops: the provider's operations
 * @parent: the RDMA device's parent, in which tools look for PCI ids and net/
 * @dma_dev: the device for the DMA API. If it is NULL, the adapter is software
 *	and a DMA address is a kernel pointer.
 * @netdev: the adapter's one port, held until the driver is unbound
 * @name: the RDMA device's first name, which may hold a %d
 * @description: the node description
 * @board_id: as in sysfs
 * @fw_ver: as in &struct ib_device_attr
 * @fw_pages: how many pages of the host's the firmware holds, or NULL if it takes none
 * @hw_rev: the PCI revision
 * @vendor_id: IEEE OUI
 * @part_id: as in &struct ib_device_attr
 * @clock_offset: of the big-endian, 64-bit clock in its page
 * @num_vectors: completion vectors; set by start
 * @uarn: the UAR page of the kernel's queues; set by start
 * @probe_status: set by the driver, as the driver core hides a failed probe
 */
struct myna_bus {
	struct auxiliary_device adev;
	const struct myna_bus_ops *ops;
	struct device *parent;
	struct device *dma_dev;
	struct net_device *netdev;
	char name[IB_DEVICE_NAME_MAX];
	const char *description;
	const char *board_id;
	u64 fw_ver;
	const u32 *fw_pages;
	u8 hw_rev;
	u32 vendor_id;
	u32 part_id;
	u32 clock_offset;
	u32 num_vectors;
	u32 uarn;
	int probe_status;
};

#endif
