// SPDX-License-Identifier: GPL-2.0
/* The device's own files in sysfs: those that mlx5_ib has, since tools expect them of its id. */
#include "verbs.h"

static struct myna_ib_dev *dev_of(struct device *device)
{
	return rdma_device_to_drv_device(device, struct myna_ib_dev, ibdev);
}

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "myna\n");
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", dev_of(device)->bus->board_id);
}
static DEVICE_ATTR_RO(board_id);

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "0x%x\n", dev_of(device)->attr.hw_ver);
}
static DEVICE_ATTR_RO(hw_rev);

static ssize_t fw_pages_show(struct device *device, struct device_attribute *attr, char *buf)
{
	const u32 *pages = dev_of(device)->bus->fw_pages;

	return sysfs_emit(buf, "%u\n", pages ? READ_ONCE(*pages) : 0);
}
static DEVICE_ATTR_RO(fw_pages);

static ssize_t reg_pages_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%ld\n", atomic_long_read(&dev_of(device)->region_pages));
}
static DEVICE_ATTR_RO(reg_pages);

static struct attribute *myna_attrs[] = {
	&dev_attr_hca_type.attr,
	&dev_attr_board_id.attr,
	&dev_attr_hw_rev.attr,
	&dev_attr_fw_pages.attr,
	&dev_attr_reg_pages.attr,
	NULL
};

const struct attribute_group myna_attr_group = {
	.attrs = myna_attrs,
};

/* rdma-ndd writes node_desc. RoCE has no subnet manager to tell. */
int myna_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change)
{
	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;

	if (mask)
		memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
	return 0;
}
