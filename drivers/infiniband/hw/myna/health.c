// SPDX-License-Identifier: GPL-2.0
/* Device-wide events, and the response to an adapter that has failed. */
#include "myna_ib.h"

/* ib_core cannot take an event for a device that is not registered. Any context. */
void myna_dev_event(struct myna_ib_dev *dev, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = MYNA_PORT,
		.event = type,
	};

	if (!ib_device_try_get(&dev->ibdev))
		return;

	ib_dispatch_event(&event);
	ib_device_put(&dev->ibdev);
}

/*
 * Give up on the adapter. From here on commands fail at once, objects can be
 * destroyed without it, and the poller flushes the kernel's work requests.
 */
void myna_dev_fail(struct myna_ib_dev *dev)
{
	mutex_lock(&dev->reset_mutex);
	if (!dev->dead) {
		dev->bus->ops->reset(dev->bus);
		/* Pairs with myna_is_dead(), whose caller may free what the adapter used. */
		smp_store_release(&dev->dead, true);
		wake_up_all(&dev->cmdq.done);
		for (int i = 0; i < dev->ibdev.num_comp_vectors; i++)
			if (dev->comp_eqs[i].dev)
				tasklet_schedule(&dev->comp_eqs[i].tasklet);
		myna_dev_event(dev, IB_EVENT_DEVICE_FATAL);
	}
	mutex_unlock(&dev->reset_mutex);
}
