// SPDX-License-Identifier: GPL-2.0
/*
 * The QPs and DCTs of DEVX users, which restrack cannot hold, listed for "myna qp".
 *
 * The file is myna_devx_qps.INDEX in debugfs, with the device's netlink index. Each record
 * is the creator's process id and a length, in 32 bits each, and a dump of that length.
 */
#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include "devx.h"

static void *list_start(struct seq_file *file, loff_t *pos)
{
	struct myna_ib_dev *dev = file->private;

	mutex_lock(&dev->devx_mutex);
	return seq_list_start(&dev->devx_qps, *pos);
}

static void *list_next(struct seq_file *file, void *node, loff_t *pos)
{
	struct myna_ib_dev *dev = file->private;

	return seq_list_next(node, &dev->devx_qps, pos);
}

static void list_stop(struct seq_file *file, void *node)
{
	struct myna_ib_dev *dev = file->private;

	mutex_unlock(&dev->devx_mutex);
}

static int list_show(struct seq_file *file, void *node)
{
	struct myna_ib_devx_obj *obj = list_entry(node, struct myna_ib_devx_obj, node);
	u32 dump[MLX5_ST_SZ_DW(myna_qpc)] = {};
	u32 head[] = { pid_vnr(obj->creator), sizeof(dump) };

	if (myna_dump_devx_qp(file->private, obj->id, obj->type->kind == MYNA_IB_DCT, dump))
		return SEQ_SKIP;

	seq_write(file, head, sizeof(head));
	seq_write(file, dump, sizeof(dump));
	return 0;
}

static const struct seq_operations list_sops = {
	.start = list_start,
	.next = list_next,
	.stop = list_stop,
	.show = list_show,
};
DEFINE_SEQ_ATTRIBUTE(list);

/* The device is registered, so it has its index. */
void myna_devx_list_add(struct myna_ib_dev *dev)
{
	char name[32];

	snprintf(name, sizeof(name), "myna_devx_qps.%u", dev->ibdev.index);
	dev->devx_list = debugfs_create_file(name, 0400, NULL, dev, &list_fops);
}

void myna_devx_list_remove(struct myna_ib_dev *dev)
{
	debugfs_remove(dev->devx_list);
}
