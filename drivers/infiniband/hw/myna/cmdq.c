// SPDX-License-Identifier: GPL-2.0
/* The command ring: each caller takes a slot, hands it to the adapter, and sleeps on it. */
#include "myna_ib.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define COMMAND_TIMEOUT		(3 * HZ)

int myna_cmdq_init(struct myna_ib_cmdq *cmdq)
{
	sema_init(&cmdq->credits, MYNA_CMD_SLOTS);
	init_waitqueue_head(&cmdq->done);
	cmdq->timeout = COMMAND_TIMEOUT;
	cmdq->ring = kcalloc(MYNA_CMD_SLOTS, sizeof(*cmdq->ring), GFP_KERNEL);
	return cmdq->ring ? 0 : -ENOMEM;
}

void myna_cmdq_cleanup(struct myna_ib_cmdq *cmdq)
{
	kfree(cmdq->ring);
}

int myna_cmd_errno(u8 status)
{
	switch (status) {
	case MLX5_CMD_STAT_OK:
		return 0;
	case MLX5_CMD_STAT_BAD_OP_ERR:
		return -EOPNOTSUPP;
	case MLX5_CMD_STAT_BAD_PARAM_ERR:
	case MLX5_CMD_STAT_BAD_RES_ERR:
	case MLX5_CMD_STAT_BAD_RES_STATE_ERR:
	case MLX5_CMD_STAT_BAD_QP_STATE_ERR:
	case MLX5_CMD_STAT_BAD_SIZE_OUTS_CQES_ERR:
	case MLX5_CMD_STAT_IX_ERR:
		return -EINVAL;
	case MLX5_CMD_STAT_RES_BUSY:
		return -EBUSY;
	case MLX5_CMD_STAT_LIM_ERR:
	case MLX5_CMD_STAT_NO_RES_ERR:
		return -ENOMEM;
	default:
		return -EIO;
	}
}

static unsigned int take_slot(struct myna_ib_cmdq *cmdq)
{
	unsigned int slot = 0;

	down(&cmdq->credits);
	while (test_and_set_bit_lock(slot, cmdq->busy))
		slot = (slot + 1) % MYNA_CMD_SLOTS;
	return slot;
}

static void give_slot(struct myna_ib_cmdq *cmdq, unsigned int slot)
{
	clear_bit_unlock(slot, cmdq->busy);
	up(&cmdq->credits);
}

static bool answered(const struct mlx5_cmd_layout *entry)
{
	/* Pairs with the adapter's release of the entry, which follows its reply. */
	return !(smp_load_acquire(&entry->status_own) & MYNA_CMD_OWNER_NIC);
}

static int await_reply(struct myna_ib_dev *dev, const struct mlx5_cmd_layout *entry, const void *in)
{
	struct myna_ib_cmdq *cmdq = &dev->cmdq;

	if (wait_event_timeout(cmdq->done, answered(entry) || myna_is_dead(dev), cmdq->timeout))
		return answered(entry) ? 0 : -EIO;

	/* The adapter still holds the caller's buffers, and only a reset takes them back. */
	ibdev_err(&dev->ibdev, "command %#x timed out\n", MLX5_GET(myna_obj_in, in, opcode));
	myna_dev_fail(dev);
	return -ETIMEDOUT;
}

/* Whatever the outcome, the adapter has finished with @in and @out on return. */
int myna_cmd_exec(struct myna_ib_dev *dev, const void *in, u32 inlen, void *out, u32 outlen)
{
	struct mlx5_cmd_layout *entry;
	unsigned int slot;
	int err = -EIO;

	slot = take_slot(&dev->cmdq);
	if (myna_is_dead(dev))
		goto out;

	entry = &dev->cmdq.ring[slot];
	entry->in_ptr = cpu_to_be64(myna_dma_addr(in));
	entry->inlen = cpu_to_be32(inlen);
	entry->out_ptr = cpu_to_be64(myna_dma_addr(out));
	entry->outlen = cpu_to_be32(outlen);
	/* Pairs with the adapter's acquire, after which it reads the command. */
	smp_store_release(&entry->status_own, MYNA_CMD_OWNER_NIC);
	dev->bus->ops->ring_command(dev->bus, slot);

	err = await_reply(dev, entry, in) ?: myna_cmd_errno(MLX5_GET(myna_obj_out, out, status));
out:
	trace_myna_ib_command(dev, slot, in, err);
	give_slot(&dev->cmdq, slot);
	return err;
}
