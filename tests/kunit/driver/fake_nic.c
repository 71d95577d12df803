// SPDX-License-Identifier: GPL-2.0
/* The fake adapter's side of the bus. It keeps one context for all of its objects. */
#include <linux/etherdevice.h>
#include <linux/module.h>

#include "fake_nic.h"

static struct fake_nic *to_nic(struct myna_bus *bus)
{
	return container_of(bus, struct fake_nic, bus);
}

static void *pointer(__be64 address)
{
	return (void *)(uintptr_t)be64_to_cpu(address);
}

static void raise(struct fake_nic *nic, unsigned int vector, u8 type, u32 id)
{
	struct myna_ib_eq *eq = vector ? &nic->dev->comp_eqs[vector - 1] : &nic->dev->async_eq;
	u32 size = eq->buf.npages * PAGE_SIZE / sizeof(struct mlx5_eqe);
	struct mlx5_eqe *eqe;
	u32 index;

	lockdep_assert_held(&nic->lock);
	if (!nic->ring || vector >= nic->eqs)
		return;
	index = nic->eq_producers[vector]++;
	eqe = (struct mlx5_eqe *)eq->buf.cpu + index % size;
	eqe->type = type;
	/* A CQ's, a QP's and a DCT's number share this place. */
	eqe->data.comp.cqn = cpu_to_be32(id);
	/* Pairs with the driver's acquire of the entry. */
	smp_store_release(&eqe->owner, index / size % 2);
	nic->interrupt(nic->interrupt_data, vector);
}

void fake_nic_event(struct fake_nic *nic, u8 type, u32 id)
{
	spin_lock_bh(&nic->lock);
	raise(nic, 0, type, id);
	spin_unlock_bh(&nic->lock);
}

/* Wait until the driver has handled every asynchronous event. */
void fake_nic_settle(struct fake_nic *nic)
{
	KUNIT_ASSERT_TRUE(nic->test,
			  wait_event_timeout(nic->changed, READ_ONCE(nic->async_consumer) ==
					     READ_ONCE(nic->eq_producers[0]), PATIENCE));
}

/* Write an entry, and take an arm for any entry as hardware.rst describes. */
void fake_nic_complete(struct fake_nic *nic, struct myna_ib_cq *cq, const struct mlx5_cqe64 *cqe)
{
	__be32 *arm = &cq->record.cpu[MYNA_CQ_DBR_ARM];
	struct mlx5_cqe64 *slot;
	u32 index;

	spin_lock_bh(&nic->lock);
	index = nic->cq_producers[cq->cqn]++;
	slot = (struct mlx5_cqe64 *)cq->buf.cpu + index % cq->size;
	memcpy(slot, cqe, offsetof(struct mlx5_cqe64, op_own));
	/* Pairs with the poller's acquire of the entry. */
	smp_store_release(&slot->op_own, cqe->op_own | index / cq->size % 2);
	if (xchg((__force u32 *)arm, MYNA_CQ_UNARMED) != MYNA_CQ_UNARMED)
		raise(nic, 1, MLX5_EVENT_TYPE_COMP, cq->cqn);
	spin_unlock_bh(&nic->lock);
}

static void describe(u16 group, void *cap)
{
	if (group == MLX5_CAP_ATOMIC) {
		MLX5_SET(atomic_caps, cap, atomic_operations, MYNA_ATOMIC_OPS_PLAIN);
		MLX5_SET(atomic_caps, cap, atomic_size_qp, MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES);
	} else if (group == MLX5_CAP_GENERAL) {
		MLX5_SET(cmd_hca_cap, cap, log_max_eq, 1);
		MLX5_SET(cmd_hca_cap, cap, log_max_qp_sz, 10);
		MLX5_SET(cmd_hca_cap, cap, log_max_cq_sz, 10);
		MLX5_SET(cmd_hca_cap, cap, log_max_srq_sz, 10);
		MLX5_SET(cmd_hca_cap, cap, log_max_klm_list_size, 4);
		MLX5_SET(cmd_hca_cap, cap, log_max_ra_req_qp, 2);
		MLX5_SET(cmd_hca_cap, cap, log_max_ra_res_qp, 3);
		MLX5_SET(cmd_hca_cap, cap, max_wqe_sz_sq, 1024);
		MLX5_SET(cmd_hca_cap, cap, max_wqe_sz_rq, 512);
	}
}

static int next_state(u16 opcode)
{
	switch (opcode) {
	case MLX5_CMD_OP_CREATE_QP:
	case MLX5_CMD_OP_2RST_QP:
		return MLX5_QP_STATE_RST;
	case MLX5_CMD_OP_RST2INIT_QP:
		return MLX5_QP_STATE_INIT;
	case MLX5_CMD_OP_INIT2RTR_QP:
		return MLX5_QP_STATE_RTR;
	case MLX5_CMD_OP_RTR2RTS_QP:
		return MLX5_QP_STATE_RTS;
	case MLX5_CMD_OP_2ERR_QP:
		return MLX5_QP_STATE_ERR;
	default:
		return -ENOENT;
	}
}

/* Returns the number for the reply, which is the command's own unless it makes an object. */
static u32 obey(struct fake_nic *nic, const void *in, void *out, u32 outlen)
{
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	u32 id = MLX5_GET(myna_obj_in, in, id);
	u32 at = MLX5_BYTE_OFF(myna_cq_cmd, ctx);
	__be32 *record;

	if (next_state(opcode) >= 0)
		MLX5_SET(qpc, nic->context, state, next_state(opcode));

	switch (opcode) {
	case MLX5_CMD_OP_QUERY_HCA_CAP:
		describe(MLX5_GET(myna_obj_in, in, op_mod) >> 1,
			 MLX5_ADDR_OF(query_hca_cap_out, out, capability));
		break;
	case MLX5_CMD_OP_CREATE_EQ:
		return nic->eqs++;
	case MLX5_CMD_OP_CREATE_CQ:
		record = pointer(*(__be64 *)MLX5_ADDR_OF(myna_cq_cmd, in, ctx.cqc.dbr_addr));
		record[MYNA_CQ_DBR_ARM] = cpu_to_be32(MYNA_CQ_UNARMED);
		nic->objects++;
		return ++nic->cqs;
	case MLX5_CMD_OP_ALLOC_PD:
	case MLX5_CMD_OP_CREATE_DCT:
	case MLX5_CMD_OP_CREATE_MKEY:
	case MLX5_CMD_OP_CREATE_QP:
	case MLX5_CMD_OP_CREATE_SRQ:
		return 0x40 + nic->objects++;
	case MLX5_CMD_OP_DEALLOC_PD:
	case MLX5_CMD_OP_DESTROY_CQ:
	case MLX5_CMD_OP_DESTROY_DCT:
	case MLX5_CMD_OP_DESTROY_MKEY:
	case MLX5_CMD_OP_DESTROY_QP:
	case MLX5_CMD_OP_DESTROY_SRQ:
		nic->objects--;
		break;
	case MLX5_CMD_OP_DRAIN_DCT:
		if (!nic->never_drains)
			raise(nic, 0, MLX5_EVENT_TYPE_DCT_DRAINED, id);
		break;
	case MLX5_CMD_OP_QUERY_DCT:
	case MLX5_CMD_OP_QUERY_QP:
		at = MLX5_BYTE_OFF(myna_qp_cmd, ctx);
		fallthrough;
	case MLX5_CMD_OP_QUERY_CQ:
	case MLX5_CMD_OP_QUERY_MKEY:
	case MLX5_CMD_OP_QUERY_SRQ:
		memcpy(out + at, nic->context, outlen - at);
		break;
	}
	return id;
}

void fake_nic_answer(struct fake_nic *nic, unsigned int slot)
{
	struct mlx5_cmd_layout *entry;
	void *in, *out;
	u32 outlen, id;

	spin_lock_bh(&nic->lock);
	if (nic->ring && __test_and_clear_bit(slot, &nic->held)) {
		entry = &nic->ring[slot];
		outlen = be32_to_cpu(entry->outlen);
		in = pointer(entry->in_ptr);
		out = memset(pointer(entry->out_ptr), 0, outlen);
		if (MLX5_GET(myna_obj_in, in, opcode) == nic->refuses) {
			MLX5_SET(myna_obj_out, out, status, nic->status);
		} else {
			id = obey(nic, in, out, outlen);
			MLX5_SET(myna_obj_out, out, id, id);
		}
		/* Pairs with the driver's acquire, after which it reads the reply. */
		smp_store_release(&entry->status_own, 0);
		raise(nic, 0, MLX5_EVENT_TYPE_CMD, 0);
	}
	spin_unlock_bh(&nic->lock);
}

static void ring_command(struct myna_bus *bus, unsigned int slot)
{
	struct fake_nic *nic = to_nic(bus);
	const struct mlx5_cmd_layout *entry = &nic->dev->cmdq.ring[slot];
	const void *in = pointer(entry->in_ptr);
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	bool taken;

	KUNIT_EXPECT_EQ(nic->test, entry->status_own, MYNA_CMD_OWNER_NIC);
	spin_lock_bh(&nic->lock);
	taken = __test_and_set_bit(slot, &nic->held);
	memcpy_and_pad(nic->last, sizeof(nic->last), in, be32_to_cpu(entry->inlen), 0);
	nic->log[nic->logged++ % MAX_LOGGED] = opcode;
	spin_unlock_bh(&nic->lock);
	KUNIT_EXPECT_FALSE(nic->test, taken);

	if (opcode != READ_ONCE(nic->ignores))
		fake_nic_answer(nic, slot);
	wake_up_all(&nic->changed);
}

void fake_nic_expect(struct fake_nic *nic, const u16 *opcodes, unsigned int count)
{
	KUNIT_EXPECT_EQ(nic->test, nic->logged, count);
	KUNIT_EXPECT_MEMEQ(nic->test, nic->log, opcodes, count * sizeof(*opcodes));
	fake_nic_forget(nic);
}

static void start(struct myna_bus *bus, u64 command_ring,
		  void (*interrupt)(void *data, unsigned int vector), void *data)
{
	struct fake_nic *nic = to_nic(bus);

	nic->ring = pointer(cpu_to_be64(command_ring));
	nic->interrupt = interrupt;
	nic->interrupt_data = data;
}

static void reset(struct myna_bus *bus)
{
	struct fake_nic *nic = to_nic(bus);

	spin_lock_bh(&nic->lock);
	nic->ring = NULL;
	nic->held = 0;
	nic->objects = 0;
	nic->resets++;
	spin_unlock_bh(&nic->lock);
}

static void ring_qp(struct myna_bus *bus, u32 qpn)
{
	to_nic(bus)->doorbells++;
}

static void ring_eq(struct myna_bus *bus, u32 eqn, u32 index)
{
	struct fake_nic *nic = to_nic(bus);

	if (!eqn)
		WRITE_ONCE(nic->async_consumer, index);
	wake_up_all(&nic->changed);
}

static const struct myna_bus_ops ops = {
	.start = start,
	.reset = reset,
	.ring_command = ring_command,
	.ring_qp = ring_qp,
	.ring_eq = ring_eq,
};

static void stop_driver(void *data)
{
	struct fake_nic *nic = data;

	KUNIT_EXPECT_EQ(nic->test, nic->objects, 0);
	KUNIT_EXPECT_TRUE(nic->test, xa_empty(&nic->dev->qps));
	KUNIT_EXPECT_TRUE(nic->test, ida_is_empty(&nic->dev->qpns));
	myna_dev_stop(nic->dev);
}

KUNIT_DEFINE_ACTION_WRAPPER(free_port, free_netdev, struct net_device *);
KUNIT_DEFINE_ACTION_WRAPPER(free_device, ib_dealloc_device, struct ib_device *);

/* Neither the interface nor the RDMA device is registered. */
int fake_nic_init(struct kunit *test)
{
	struct fake_nic *nic = kunit_kzalloc(test, sizeof(*nic), GFP_KERNEL);
	int err;

	if (!nic)
		return -ENOMEM;
	test->priv = nic;
	nic->test = test;
	nic->bus.ops = &ops;
	nic->status = MLX5_CMD_STAT_INT_ERR;
	spin_lock_init(&nic->lock);
	init_waitqueue_head(&nic->changed);

	nic->bus.netdev = alloc_etherdev(0);
	if (!nic->bus.netdev || kunit_add_action_or_reset(test, free_port, nic->bus.netdev))
		return -ENOMEM;
	nic->dev = ib_alloc_device(myna_ib_dev, ibdev);
	if (!nic->dev || kunit_add_action_or_reset(test, free_device, &nic->dev->ibdev))
		return -ENOMEM;

	err = dev_set_name(&nic->dev->ibdev.dev, "fake_nic") ?: myna_dev_start(nic->dev, &nic->bus);
	if (err)
		return err;
	nic->dev->cmdq.timeout = 2 * PATIENCE;
	nic->dev->drain_timeout = 2 * PATIENCE;
	fake_nic_forget(nic);
	return kunit_add_action_or_reset(test, stop_driver, nic);
}

MODULE_DESCRIPTION("KUnit tests of myna_ib");
MODULE_LICENSE("GPL");
