/* SPDX-License-Identifier: GPL-2.0 */
/* A PCI function under mlx5_core, as a provider of myna's bus. */
#ifndef MYNA_MLX5_FUNCTION_H
#define MYNA_MLX5_FUNCTION_H

#include <linux/mlx5/driver.h>
#include <myna/bus.h>

/**
 * struct myna_mlx5_adapter - the function's RDMA side, for as long as it has a netdev
 * @bus: what myna_ib binds to
 * @mdev: mlx5_core's device
 * @client: myna_ib, between start and stop
 * @client_lock: protects @client, and is held while it is called
 * @events: on mlx5_core's chain of asynchronous events
 * @bfreg: the doorbell register of the kernel's queues
 * @records: doorbell records
 * @timeouts: commands in a row to which mlx5_core got no reply
 * @halted: the function has been cut off from memory
 */
struct myna_mlx5_adapter {
	struct myna_bus bus;
	struct mlx5_core_dev *mdev;
	struct myna_bus_client *client;
	spinlock_t client_lock;		/* see above */
	struct notifier_block events;
	struct mlx5_sq_bfreg bfreg;
	struct dma_pool *records;
	atomic_t timeouts;
	bool halted;
};

extern const struct myna_bus_ops myna_mlx5_ops;
void myna_mlx5_port_event(struct myna_mlx5_adapter *adapter, bool up);

#endif
