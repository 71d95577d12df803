// SPDX-License-Identifier: GPL-2.0
/* The fake adapter's side of the bus. It keeps one context for all of its objects. */
#include <linux/etherdevice.h>
#include <linux/module.h>

#include "fake_nic.h"

static struct fake_nic *to_nic(struct myna_bus *bus)
{
	return container_of(bus, struct fake_nic, bus);
}

void fake_nic_queue_event(struct fake_nic *nic, u8 type, u8 queue_type, u32 id)
{
	struct mlx5_eqe eqe = { .type = type };

	if (type == MLX5_EVENT_TYPE_CQ_ERROR) {
		eqe.data.cq_err.cqn = cpu_to_be32(id);
	} else {
		/* A DCT's number is in this place too. */
		eqe.data.qp_srq.qp_srq_n = cpu_to_be32(id);
		eqe.data.qp_srq.type = queue_type;
	}
	/* As from an interrupt */
	local_irq_disable();
	nic->client->event(nic->client, 0, &eqe);
	local_irq_enable();
}

/* Wait until consumers have had every asynchronous event. */
void fake_nic_settle(struct fake_nic *nic)
{
	flush_workqueue(nic->dev->event_wq);
}

/* As a ConnectX does, fire an arm that is behind the producer. */
static bool take_arm(struct fake_nic *nic, u32 cqn)
{
	struct fake_cq *cq = &nic->cqs[cqn];
	bool fires = cq->armed && !nic->halted && cq->producer != (cq->arm & MYNA_24BIT);

	lockdep_assert_held(&nic->lock);
	cq->armed &= !fires;
	return fires;
}

static void interrupt(struct tasklet_struct *tasklet)
{
	struct fake_nic *nic = container_of(tasklet, struct fake_nic, interrupt);

	for (int cqn = 0; cqn < MAX_CQS; cqn++)
		if (test_and_clear_bit(cqn, &nic->fired))
			nic->cqs[cqn].bus->completion(nic->cqs[cqn].bus);
}

static void fire_if_due(struct fake_nic *nic, u32 cqn)
{
	if (take_arm(nic, cqn)) {
		set_bit(cqn, &nic->fired);
		tasklet_schedule(&nic->interrupt);
	}
}

void fake_nic_complete(struct fake_nic *nic, struct myna_ib_cq *cq, const struct mlx5_cqe64 *cqe)
{
	struct mlx5_cqe64 *slot;
	u32 index;

	spin_lock_irq(&nic->lock);
	index = nic->cqs[cq->bus.cqn].producer++;
	slot = myna_buf_at(&cq->buf, index % cq->size * sizeof(*slot));
	memcpy(slot, cqe, offsetof(struct mlx5_cqe64, op_own));
	/* Pairs with the poller's barrier after the owner bit. */
	smp_store_release(&slot->op_own, cqe->op_own | index / cq->size % 2);
	fire_if_due(nic, cq->bus.cqn);
	spin_unlock_irq(&nic->lock);
}

static void doorbell(struct myna_bus *bus, u32 offset, __be64 value)
{
	struct fake_nic *nic = to_nic(bus);
	u32 cqn = be64_to_cpu(value);
	unsigned long flags;

	spin_lock_irqsave(&nic->lock, flags);
	nic->last_doorbell = be64_to_cpu(value);
	if (offset == MYNA_UAR_SEND) {
		nic->doorbells++;
	} else if (offset == MYNA_UAR_CQ && cqn < MAX_CQS) {
		nic->cqs[cqn].arm = be64_to_cpu(value) >> 32;
		nic->cqs[cqn].armed = true;
		fire_if_due(nic, cqn);
	}
	spin_unlock_irqrestore(&nic->lock, flags);
}

static void describe(u16 group, void *cap)
{
	if (group == MLX5_CAP_ATOMIC) {
		MLX5_SET(atomic_caps, cap, atomic_operations, MYNA_ATOMIC_OPS_PLAIN);
		MLX5_SET(atomic_caps, cap, atomic_size_qp, MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES);
		MLX5_SET(atomic_caps, cap, atomic_req_8B_endianness_mode, 1);
	} else if (group == MLX5_CAP_ROCE) {
		MLX5_SET(roce_cap, cap, roce_version, MLX5_ROCE_VERSION_2_CAP);
		MLX5_SET(roce_cap, cap, r_roce_min_src_udp_port, 0xc001);
	} else if (group == MLX5_CAP_GENERAL) {
		MLX5_SET(cmd_hca_cap, cap, atomic, 1);
		MLX5_SET(cmd_hca_cap, cap, dct, 1);
		MLX5_SET(cmd_hca_cap, cap, umr_fence, MLX5_CAP_UMR_FENCE_SMALL);
		MLX5_SET(cmd_hca_cap, cap, log_max_msg, 30);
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

static void reply_with_context(struct fake_nic *nic, void *out, u32 outlen, u32 at)
{
	memcpy(out + at, nic->context, min_t(u32, outlen - at, sizeof(nic->context)));
}

/* Returns the number for the reply, which is the command's own unless it makes an object. */
static u32 obey(struct fake_nic *nic, const void *in, void *out, u32 outlen)
{
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	u32 id = MLX5_GET(myna_obj_in, in, id);

	if (next_state(opcode) >= 0)
		MLX5_SET(qpc, nic->context, state, next_state(opcode));

	switch (opcode) {
	case MLX5_CMD_OP_QUERY_ADAPTER:
		strscpy(MLX5_ADDR_OF(query_adapter_out, out, query_adapter_struct.vsd),
			MYNA_VENDOR_SIGNATURE, sizeof(MYNA_VENDOR_SIGNATURE));
		break;
	case MLX5_CMD_OP_QUERY_HCA_CAP:
		describe(MLX5_GET(myna_obj_in, in, op_mod) >> 1,
			 MLX5_ADDR_OF(query_hca_cap_out, out, capability));
		break;
	case MLX5_CMD_OP_CREATE_CQ:
		nic->objects++;
		return nic->num_cqs++;
	case MLX5_CMD_OP_CREATE_QP:
		nic->objects++;
		return FIRST_QPN + nic->num_qps++;
	case MYNA_CMD_OP_CREATE_DCT:
		nic->objects++;
		break;
	case MLX5_CMD_OP_ALLOC_PD:
	case MLX5_CMD_OP_CREATE_DCT:
	case MLX5_CMD_OP_CREATE_MKEY:
	case MLX5_CMD_OP_CREATE_RMP:
		return 0x40 + nic->objects++;
	case MLX5_CMD_OP_DEALLOC_PD:
	case MLX5_CMD_OP_DESTROY_CQ:
	case MLX5_CMD_OP_DESTROY_DCT:
	case MLX5_CMD_OP_DESTROY_MKEY:
	case MLX5_CMD_OP_DESTROY_QP:
	case MLX5_CMD_OP_DESTROY_RMP:
		nic->objects--;
		break;
	case MLX5_CMD_OP_QUERY_QP:
		reply_with_context(nic, out, outlen, MLX5_BYTE_OFF(query_qp_out, qpc));
		break;
	case MLX5_CMD_OP_QUERY_RMP:
		reply_with_context(nic, out, outlen, MLX5_BYTE_OFF(query_rmp_out, rmp_context));
		break;
	case MLX5_CMD_OP_QUERY_CQ:
	case MLX5_CMD_OP_QUERY_DCT:
	case MLX5_CMD_OP_QUERY_MKEY:
	case MYNA_CMD_OP_QUERY_QP:
	case MYNA_CMD_OP_QUERY_SRQ:
		reply_with_context(nic, out, outlen, MLX5_ST_SZ_BYTES(myna_obj_out));
		break;
	}
	return id;
}

/* Let the command that is held for object @id go on. */
void fake_nic_answer(struct fake_nic *nic, u32 id)
{
	set_bit(id, nic->answers);
	wake_up_all(&nic->changed);
}

static int hold(struct fake_nic *nic, u32 id)
{
	long left;

	atomic_inc(&nic->held);
	wake_up_all(&nic->changed);
	left = wait_event_timeout(nic->changed, READ_ONCE(nic->halted) ||
				  (id < MAX_HELD && test_bit(id, nic->answers)), nic->timeout);
	atomic_dec(&nic->held);
	return left ? 0 : -ETIMEDOUT;
}

static int exec(struct myna_bus *bus, void *in, u32 inlen, void *out, u32 outlen)
{
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	u32 id = MLX5_GET(myna_obj_in, in, id);
	struct fake_nic *nic = to_nic(bus);
	int err = 0;

	might_sleep();
	if (READ_ONCE(nic->halted))
		return -EIO;

	spin_lock_irq(&nic->lock);
	memcpy_and_pad(nic->last, sizeof(nic->last), in, inlen, 0);
	nic->log[nic->logged++ % MAX_LOGGED] = opcode;
	spin_unlock_irq(&nic->lock);
	wake_up_all(&nic->changed);
	if (opcode == READ_ONCE(nic->ignores))
		err = hold(nic, id);

	memset(out, 0, outlen);
	spin_lock_irq(&nic->lock);
	if (nic->halted) {
		err = -EIO;
	} else if (opcode == nic->refuses) {
		MLX5_SET(myna_obj_out, out, status, nic->status);
	} else if (!err) {
		id = obey(nic, in, out, outlen);
		MLX5_SET(myna_obj_out, out, id, id);
	}
	spin_unlock_irq(&nic->lock);

	if (!err && opcode == MLX5_CMD_OP_DRAIN_DCT && opcode != nic->refuses && !nic->never_drains)
		fake_nic_event(nic, MLX5_EVENT_TYPE_DCT_DRAINED, id);
	return err;
}

static int create_cq(struct myna_bus *bus, struct myna_bus_cq *cq, void *in, u32 inlen, void *out,
		     u32 outlen)
{
	int err = exec(bus, in, inlen, out, outlen);

	cq->cqn = MLX5_GET(create_cq_out, out, cqn);
	if (!err && !MLX5_GET(create_cq_out, out, status))
		to_nic(bus)->cqs[cq->cqn].bus = cq;
	return err;
}

static int destroy_cq(struct myna_bus *bus, struct myna_bus_cq *cq)
{
	u32 out[MLX5_ST_SZ_DW(destroy_cq_out)], in[MLX5_ST_SZ_DW(destroy_cq_in)] = {};

	tasklet_kill(&to_nic(bus)->interrupt);
	myna_cmd_header(in, MLX5_CMD_OP_DESTROY_CQ, 0, cq->cqn);
	return exec(bus, in, sizeof(in), out, sizeof(out)) ?:
	       MLX5_GET(destroy_cq_out, out, status) ? -EIO : 0;
}

void fake_nic_expect(struct fake_nic *nic, const u16 *opcodes, unsigned int count)
{
	KUNIT_EXPECT_EQ(nic->test, nic->logged, count);
	KUNIT_EXPECT_MEMEQ(nic->test, nic->log, opcodes, count * sizeof(*opcodes));
	fake_nic_forget(nic);
}

static int start(struct myna_bus *bus, struct myna_bus_client *client)
{
	to_nic(bus)->client = client;
	bus->num_vectors = 1;
	bus->uarn = KERNEL_UAR;
	return 0;
}

static void stop(struct myna_bus *bus)
{
	tasklet_kill(&to_nic(bus)->interrupt);
}

static bool halt_nic(struct myna_bus *bus)
{
	struct fake_nic *nic = to_nic(bus);

	if (nic->shared)
		return false;

	spin_lock_irq(&nic->lock);
	nic->halted = true;
	nic->objects = 0;
	nic->resets++;
	spin_unlock_irq(&nic->lock);
	wake_up_all(&nic->changed);
	tasklet_kill(&nic->interrupt);
	return true;
}

static void *alloc(struct myna_bus *bus, size_t size, dma_addr_t *dma)
{
	void *cpu = kzalloc(size, GFP_KERNEL);

	to_nic(bus)->allocations += !!cpu;
	*dma = (uintptr_t)cpu;
	return cpu;
}

static void release(struct myna_bus *bus, size_t size, void *cpu, dma_addr_t dma)
{
	to_nic(bus)->allocations--;
	kfree(cpu);
}

static const struct myna_bus_ops ops = {
	.start = start,
	.stop = stop,
	.halt = halt_nic,
	.exec = exec,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.alloc = alloc,
	.free = release,
	.doorbell = doorbell,
};

static void stop_driver(void *data)
{
	struct fake_nic *nic = data;

	KUNIT_EXPECT_TRUE(nic->test, xa_empty(&nic->dev->tables[MYNA_IB_QPS]));
	KUNIT_EXPECT_TRUE(nic->test, xa_empty(&nic->dev->tables[MYNA_IB_DCTS]));
	KUNIT_EXPECT_TRUE(nic->test, ida_is_empty(&nic->dev->dct_ids));
	myna_dev_stop(nic->dev);
	KUNIT_EXPECT_EQ(nic->test, nic->objects, 0);
	KUNIT_EXPECT_EQ(nic->test, nic->allocations, 0);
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
	nic->timeout = 2 * PATIENCE;
	spin_lock_init(&nic->lock);
	init_waitqueue_head(&nic->changed);
	tasklet_setup(&nic->interrupt, interrupt);

	nic->bus.netdev = alloc_etherdev(0);
	if (!nic->bus.netdev || kunit_add_action_or_reset(test, free_port, nic->bus.netdev))
		return -ENOMEM;
	nic->dev = ib_alloc_device(myna_ib_dev, ibdev);
	if (!nic->dev || kunit_add_action_or_reset(test, free_device, &nic->dev->ibdev))
		return -ENOMEM;

	err = dev_set_name(&nic->dev->ibdev.dev, "fake_nic") ?: myna_dev_start(nic->dev, &nic->bus);
	if (err)
		return err;
	nic->dev->drain_timeout = 2 * PATIENCE;
	fake_nic_forget(nic);
	return kunit_add_action_or_reset(test, stop_driver, nic);
}

const struct ib_gid_attr roce_v2_gid = { .gid_type = IB_GID_TYPE_ROCE_UDP_ENCAP };

MODULE_DESCRIPTION("KUnit tests of myna_ib");
MODULE_LICENSE("GPL");
