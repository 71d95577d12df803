// SPDX-License-Identifier: GPL-2.0
/* The adapter as a whole: starting it, the driver's own objects in it, and stopping it. */
#include "verbs.h"

#define DRAIN_TIMEOUT		HZ

int myna_query_device(struct ib_device *ibdev, struct ib_device_attr *attr, struct ib_udata *udata)
{
	struct mlx5_ib_query_device_resp resp = {};

	*attr = to_myna_dev(ibdev)->attr;
	if (!udata || !udata->outlen)
		return 0;

	/* Each of the reply's other fields tells of an offload that myna lacks. */
	resp.dci_streams_caps.max_log_num_concurent = to_myna_dev(ibdev)->caps.log_max_streams;
	resp.dci_streams_caps.max_log_num_errored = to_myna_dev(ibdev)->caps.log_max_failed_streams;
	resp.response_length = min(udata->outlen, sizeof(resp));
	return myna_udata_read(udata, NULL, 0, 0) ?: myna_udata_write(udata, &resp, sizeof(resp));
}

/*
 * The placeholders are made without ib_core, so that no listing shows them. Each
 * has its device set once it exists.
 */
static int add_xrcd(struct ib_device *ibdev, struct ib_xrcd *xrcd)
{
	int err;

	xrcd->device = ibdev;
	err = myna_alloc_xrcd(xrcd, NULL);
	if (err)
		xrcd->device = NULL;
	return err;
}

static int add_pd(struct ib_device *ibdev, struct ib_pd *pd)
{
	int err;

	pd->device = ibdev;
	err = myna_alloc_pd(pd, NULL);
	if (err)
		pd->device = NULL;
	return err;
}

static int add_cq(struct ib_device *ibdev, struct ib_cq *cq)
{
	struct ib_cq_init_attr attr = { .cqe = 1 };
	int err;

	cq->device = ibdev;
	err = myna_create_cq(cq, &attr, NULL);
	if (err)
		cq->device = NULL;
	return err;
}

static int add_srq(struct myna_ib_dev *dev, struct ib_srq *srq, enum ib_srq_type type)
{
	struct myna_ib_placeholders *spare = dev->placeholders;
	struct ib_srq_init_attr init = {
		.attr = { .max_wr = 1, .max_sge = 1 },
		.srq_type = type,
		.ext = { .cq = &spare->cq.ibcq, .xrc.xrcd = &spare->xrcds[0].ibxrcd },
	};
	int err;

	srq->device = &dev->ibdev;
	srq->pd = &spare->pd.ibpd;
	srq->srq_type = type;
	err = myna_create_srq(srq, &init, NULL);
	if (err)
		srq->device = NULL;
	return err;
}

static int add_placeholders(struct myna_ib_dev *dev)
{
	struct myna_ib_placeholders *spare = dev->placeholders;
	bool xrc = dev->attr.device_cap_flags & IB_DEVICE_XRC;
	int err = 0;

	for (int i = 0; i < ARRAY_SIZE(spare->xrcds) && xrc && !err; i++)
		err = add_xrcd(&dev->ibdev, &spare->xrcds[i].ibxrcd);
	if (!err)
		err = add_pd(&dev->ibdev, &spare->pd.ibpd) ?: add_cq(&dev->ibdev, &spare->cq.ibcq);
	if (!err && xrc)
		err = add_srq(dev, &spare->xrc_srq.ibsrq, IB_SRQT_XRC);
	return err ?: add_srq(dev, &spare->srq.ibsrq, IB_SRQT_BASIC);
}

static void remove_placeholders(struct myna_ib_placeholders *spare)
{
	if (spare->srq.ibsrq.device)
		myna_destroy_srq(&spare->srq.ibsrq, NULL);
	if (spare->xrc_srq.ibsrq.device)
		myna_destroy_srq(&spare->xrc_srq.ibsrq, NULL);
	if (spare->cq.ibcq.device)
		myna_destroy_cq(&spare->cq.ibcq, NULL);
	if (spare->pd.ibpd.device)
		myna_dealloc_pd(&spare->pd.ibpd, NULL);
	for (int i = 0; i < ARRAY_SIZE(spare->xrcds); i++)
		if (spare->xrcds[i].ibxrcd.device)
			myna_dealloc_xrcd(&spare->xrcds[i].ibxrcd, NULL);
}

/* With the vendor commands, set 0 is the port's. Otherwise the driver needs a set of its own. */
static int add_port_counters(struct myna_ib_dev *dev)
{
	if (dev->caps.vendor || !dev->caps.counter_sets)
		return 0;
	return myna_counter_set_alloc(dev, &dev->port_counters);
}

static void free_state(struct myna_ib_dev *dev)
{
	myna_events_cleanup(dev);
	tasklet_kill(&dev->flusher);
	ida_destroy(&dev->dct_ids);
	kfree(dev->placeholders);
}

/* Make a zeroed @dev ready for verbs. */
int myna_dev_start(struct myna_ib_dev *dev, struct myna_bus *bus)
{
	int err;

	dev->bus = bus;
	dev->drain_timeout = DRAIN_TIMEOUT;
	mutex_init(&dev->health_mutex);
	mutex_init(&dev->devx_mutex);
	INIT_LIST_HEAD(&dev->devx_qps);
	spin_lock_init(&dev->memic_lock);
	ida_init(&dev->dct_ids);
	spin_lock_init(&dev->cqs_lock);
	INIT_LIST_HEAD(&dev->kernel_cqs);
	tasklet_setup(&dev->flusher, myna_wake_flushers);
	err = myna_events_init(dev);
	if (err)
		return err;

	dev->placeholders = kzalloc(sizeof(*dev->placeholders), GFP_KERNEL);
	err = dev->placeholders ? bus->ops->start(bus, &dev->client) : -ENOMEM;
	if (err) {
		free_state(dev);
		return err;
	}

	dev->ibdev.num_comp_vectors = bus->num_vectors;
	err = myna_caps_read(dev) ?: add_port_counters(dev) ?: add_placeholders(dev);
	if (err)
		myna_dev_stop(dev);
	return err;
}

/* No consumer's object is left. */
void myna_dev_stop(struct myna_ib_dev *dev)
{
	/* A prefetch may hold the last reference to a page table, which is the bus's memory. */
	flush_workqueue(dev->prefetch_wq);
	remove_placeholders(dev->placeholders);
	if (dev->port_counters)
		myna_cmd_destroy(dev, MLX5_CMD_OP_DEALLOC_Q_COUNTER, dev->port_counters);

	/* A late report of a failure must not halt a bus that has stopped. */
	mutex_lock(&dev->health_mutex);
	dev->failed = true;
	dev->halted = true;
	mutex_unlock(&dev->health_mutex);
	dev->bus->ops->stop(dev->bus);
	free_state(dev);
}
