// SPDX-License-Identifier: GPL-2.0
/*
 * Device-wide events, and the response to an adapter that has failed.
 *
 * The driver halts such an adapter if the bus allows that. Commands then fail at
 * once, objects are destroyed without the adapter, and the poller flushes the
 * kernel's work requests. An adapter that cannot be halted still gets the commands
 * that destroy objects, and memory is freed only when one of those succeeds.
 */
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

/* The port is down for good, which ib_core's cache learns only from a port event. Any context. */
void myna_dev_report_fatal(struct myna_ib_dev *dev)
{
	WRITE_ONCE(dev->fatal, true);
	myna_dev_event(dev, IB_EVENT_DEVICE_FATAL);
	myna_dev_event(dev, IB_EVENT_PORT_ERR);
}

static bool try_halt(struct myna_ib_dev *dev, bool fatal_anyway)
{
	bool halted;

	mutex_lock(&dev->health_mutex);
	halted = dev->halted;
	if (!halted && dev->bus->ops->halt(dev->bus)) {
		halted = true;
		/* Pairs with myna_is_halted(), whose caller may free what the adapter used. */
		smp_store_release(&dev->halted, true);
		tasklet_schedule(&dev->flusher);
	}
	if (!dev->failed && (halted || fatal_anyway)) {
		WRITE_ONCE(dev->failed, true);
		myna_dev_report_fatal(dev);
	}
	mutex_unlock(&dev->health_mutex);
	return halted;
}

/* Halt the adapter and return true, if the bus allows that. Otherwise nothing changes. */
bool myna_dev_halt(struct myna_ib_dev *dev)
{
	return try_halt(dev, false);
}

/* Tell consumers that the adapter has failed, whether or not it can be halted. */
void myna_dev_fail(struct myna_ib_dev *dev)
{
	try_halt(dev, true);
}
