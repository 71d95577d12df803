// SPDX-License-Identifier: GPL-2.0
/*
 * The module around the cases. Writing "INTERFACE GID_INDEX" to a file in
 * myna_ktest/cases/ in debugfs runs that case, and fails if the case does.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <rdma/ib_cache.h>
#include "rig.h"

static struct dentry *root;
/* Tells the scenario that it is time to make the adapter fail. */
static bool awaiting_fatal;

bool rig_expect(struct rig *rig, s64 actual, s64 wanted, const char *text, const char *func,
		int line)
{
	if (actual != wanted && !rig->failed) {
		pr_info("%s:%d: %s is %#llx, not %#llx\n", func, line, text, actual, wanted);
		rig->failed = true;
	}
	return !rig->failed;
}

/* Returns NULL for an error pointer. */
static void *made(struct rig *rig, void *object, const char *what)
{
	rig_expect(rig, PTR_ERR_OR_ZERO(object), 0, what, __func__, __LINE__);
	return IS_ERR(object) ? NULL : object;
}

static struct rdma_ah_attr own_address(const struct rig *rig)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = 1 };
	union ib_gid gid = rig->gid->gid;

	rdma_ah_set_grh(&attr, &gid, 0, rig->gid->index, 64, 0);
	/* ib_core resolves the MAC address only for users. */
	rdma_read_gid_l2_fields(rig->gid, NULL, attr.roce.dmac);
	return attr;
}

static void connect_qp(struct rig *rig, struct ib_qp *qp, u32 peer)
{
	int init = IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT;
	int rts = IB_QP_STATE | IB_QP_SQ_PSN, rtr = IB_QP_STATE;
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qkey = RIG_QKEY,
		.qp_access_flags = REMOTE_ALL,
		.ah_attr = own_address(rig),
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	init |= qp->qp_type == IB_QPT_UD ? IB_QP_QKEY : IB_QP_ACCESS_FLAGS;
	if (qp->qp_type != IB_QPT_UD)
		rtr |= IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN;
	if (qp->qp_type == IB_QPT_RC) {
		rtr |= IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER;
		rts |= IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC;
	}

	attr.qp_state = IB_QPS_RESET;
	EXPECT_EQ(rig, ib_modify_qp(qp, &attr, IB_QP_STATE), 0);
	attr.qp_state = IB_QPS_INIT;
	EXPECT_EQ(rig, ib_modify_qp(qp, &attr, init), 0);
	attr.qp_state = IB_QPS_RTR;
	EXPECT_EQ(rig, ib_modify_qp(qp, &attr, rtr), 0);
	attr.qp_state = IB_QPS_RTS;
	EXPECT_EQ(rig, ib_modify_qp(qp, &attr, rts), 0);
}

/* Reset both QPs and connect them. */
void rig_connect(struct rig *rig)
{
	connect_qp(rig, rig->initiator.qp, rig->target.qp->qp_num);
	connect_qp(rig, rig->target.qp, rig->initiator.qp->qp_num);
}

/* @ptr lies in the memory of one of the two sides, or is NULL. */
static u64 dma_address(const struct rig *rig, const u8 *ptr)
{
	bool in_target = ptr >= rig->target.memory && ptr < rig->target.memory + RIG_BYTES;
	const struct side *side = in_target ? &rig->target : &rig->initiator;

	return ptr ? side->dma + (ptr - side->memory) : 0;
}

struct ib_sge rig_sge(const struct rig *rig, const void *ptr, u32 length)
{
	return (struct ib_sge){ dma_address(rig, ptr), length, rig->pd->local_dma_lkey };
}

/* Both sides' memory belongs to the adapter from a send until the wait for a completion. */
static void hand_over(struct rig *rig, bool to_adapter)
{
	struct side *sides[] = { &rig->initiator, &rig->target };

	for (int i = 0; i < ARRAY_SIZE(sides); i++) {
		if (to_adapter)
			ib_dma_sync_single_for_device(rig->dev, sides[i]->dma, RIG_BYTES,
						      DMA_BIDIRECTIONAL);
		else
			ib_dma_sync_single_for_cpu(rig->dev, sides[i]->dma, RIG_BYTES,
						   DMA_BIDIRECTIONAL);
	}
}

static void completed(struct ib_cq *cq, struct ib_wc *wc)
{
	struct outcome *outcome = container_of(wc->wr_cqe, struct outcome, cqe);

	outcome->wc = *wc;
	complete(&outcome->done);
}

/* They are reused in turn, long after any queue has finished with them. */
struct outcome *rig_outcome(struct rig *rig)
{
	struct outcome *outcome = &rig->outcomes[rig->used++ % ARRAY_SIZE(rig->outcomes)];

	if (!rig->failed) {
		outcome->cqe.done = completed;
		init_completion(&outcome->done);
	}
	return outcome;
}

struct outcome *rig_send(struct rig *rig, struct side *side, struct ib_send_wr *wr)
{
	struct outcome *outcome = rig_outcome(rig);

	wr->wr_cqe = &outcome->cqe;
	wr->send_flags |= IB_SEND_SIGNALED;
	if (!rig->failed) {
		hand_over(rig, true);
		EXPECT_EQ(rig, ib_post_send(side->qp, wr, NULL), 0);
	}
	return outcome;
}

struct outcome *rig_recv(struct rig *rig, struct ib_sge *sge, int count)
{
	struct outcome *outcome = rig_outcome(rig);
	struct ib_recv_wr wr = { .wr_cqe = &outcome->cqe, .sg_list = sge, .num_sge = count };

	if (!rig->failed)
		EXPECT_EQ(rig, rig->srq ? ib_post_srq_recv(rig->srq, &wr, NULL) :
					  ib_post_recv(rig->target.qp, &wr, NULL), 0);
	return outcome;
}

const struct ib_wc *rig_wait(struct rig *rig, struct outcome *outcome, enum ib_wc_status status)
{
	unsigned long deadline = jiffies + RIG_TIMEOUT;
	bool direct = rig->test->poll == IB_POLL_DIRECT;

	if (rig->failed)
		return &outcome->wc;

	while (direct && !completion_done(&outcome->done) && time_before(jiffies, deadline))
		if (!ib_process_cq_direct(rig->cq, -1))
			usleep_range(50, 100);

	if (EXPECT(rig, wait_for_completion_timeout(&outcome->done, direct ? 1 : RIG_TIMEOUT)))
		EXPECT_EQ(rig, outcome->wc.status, status);
	hand_over(rig, false);
	return &outcome->wc;
}

/* Register @sg, which starts on a page, under a new key at RIG_IOVA. */
void rig_register(struct rig *rig, struct scatterlist *sg, int nents, int access)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .mr = rig->mr, .access = access };

	for (int i = 0; i < nents; i++) {
		sg_dma_address(&sg[i]) = dma_address(rig, sg_virt(&sg[i]));
		sg_dma_len(&sg[i]) = sg[i].length;
	}
	if (!EXPECT_EQ(rig, ib_map_mr_sg(rig->mr, sg, nents, NULL, PAGE_SIZE), nents))
		return;

	ib_update_fast_reg_key(rig->mr, ib_inc_rkey(rig->mr->rkey));
	rig->mr->iova = RIG_IOVA;
	wr.key = rig->mr->rkey;
	EXPECT_EQ(rig, rig_wait(rig, rig_send(rig, &rig->target, &wr.wr), IB_WC_SUCCESS)->opcode,
		  IB_WC_REG_MR);
}

static void device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_DEVICE_FATAL)
		complete(&container_of(handler, struct rig, events)->fatal);
}

void rig_await_fatal(struct rig *rig)
{
	WRITE_ONCE(awaiting_fatal, true);
	EXPECT(rig, wait_for_completion_timeout(&rig->fatal, 3 * RIG_TIMEOUT));
	WRITE_ONCE(awaiting_fatal, false);
}

static bool make_side(struct rig *rig, struct side *side, struct ib_srq *srq)
{
	struct ib_qp_init_attr init = {
		.send_cq = rig->cq,
		.recv_cq = rig->cq,
		.srq = srq,
		.qp_type = rig->test->type,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = { RIG_DEPTH, RIG_DEPTH, 4, 4, RIG_INLINE },
	};

	side->memory = kzalloc(RIG_BYTES, GFP_KERNEL);
	side->qp = made(rig, ib_create_qp(rig->pd, &init), "a QP");
	if (side->memory) {
		side->dma = ib_dma_map_single(rig->dev, side->memory, RIG_BYTES, DMA_BIDIRECTIONAL);
		if (ib_dma_mapping_error(rig->dev, side->dma)) {
			kfree(side->memory);
			side->memory = NULL;
		}
	}
	return EXPECT(rig, side->memory);
}

static void free_side(struct rig *rig, struct side *side)
{
	if (side->memory)
		ib_dma_unmap_single(rig->dev, side->dma, RIG_BYTES, DMA_BIDIRECTIONAL);
	kfree(side->memory);
}

static void build(struct rig *rig, int gid_index)
{
	struct ib_srq_init_attr srq = { .attr = { .max_wr = RIG_DEPTH - 1, .max_sge = 4 } };
	struct rdma_ah_attr address;

	rig->gid = made(rig, (void *)rdma_get_gid_attr(rig->dev, 1, gid_index), "the GID");
	rig->pd = made(rig, ib_alloc_pd(rig->dev, 0), "the PD");
	rig->cq = made(rig, ib_alloc_cq_any(rig->dev, NULL, 4 * RIG_DEPTH, rig->test->poll),
		       "the CQ");
	if (rig->failed)
		return;

	address = own_address(rig);
	rig->ah = made(rig, rdma_create_ah(rig->pd, &address, RDMA_CREATE_AH_SLEEPABLE), "the AH");
	rig->mr = made(rig, ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, RIG_MR_PAGES), "the MR");
	if (rig->test->srq)
		rig->srq = made(rig, ib_create_srq(rig->pd, &srq), "the SRQ");
	if (make_side(rig, &rig->initiator, NULL) && make_side(rig, &rig->target, rig->srq)) {
		get_random_bytes(rig->initiator.memory, RIG_BYTES);
		rig_connect(rig);
	}
}

static void dismantle(struct rig *rig)
{
	if (rig->initiator.qp)
		EXPECT_EQ(rig, ib_destroy_qp(rig->initiator.qp), 0);
	if (rig->target.qp)
		EXPECT_EQ(rig, ib_destroy_qp(rig->target.qp), 0);
	if (rig->srq)
		ib_destroy_srq(rig->srq);
	if (rig->mr)
		EXPECT_EQ(rig, ib_dereg_mr(rig->mr), 0);
	if (rig->ah)
		rdma_destroy_ah(rig->ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (rig->cq)
		ib_free_cq(rig->cq);
	if (rig->pd)
		ib_dealloc_pd(rig->pd);
	if (rig->gid)
		rdma_put_gid_attr(rig->gid);
	free_side(rig, &rig->initiator);
	free_side(rig, &rig->target);
}

static int run(const struct rig_case *test, struct ib_device *dev, int gid_index)
{
	struct rig *rig = kzalloc(sizeof(*rig), GFP_KERNEL);
	int err;

	if (!rig)
		return -ENOMEM;

	rig->test = test;
	rig->dev = dev;
	init_completion(&rig->fatal);
	INIT_IB_EVENT_HANDLER(&rig->events, dev, device_event);
	ib_register_event_handler(&rig->events);

	build(rig, gid_index);
	if (!rig->failed)
		test->run(rig);
	dismantle(rig);

	ib_unregister_event_handler(&rig->events);
	err = rig->failed ? -EIO : 0;
	kfree(rig);
	return err;
}

static ssize_t case_write(struct file *file, const char __user *buf, size_t len, loff_t *pos)
{
	char text[32] = {}, name[IFNAMSIZ];
	struct net_device *netdev;
	struct ib_device *dev;
	int gid_index, err;

	if (len >= sizeof(text) || copy_from_user(text, buf, len) ||
	    sscanf(text, "%15s %d", name, &gid_index) != 2)
		return -EINVAL;

	netdev = dev_get_by_name(current->nsproxy->net_ns, name);
	dev = netdev ? ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN) : NULL;
	dev_put(netdev);
	if (!dev)
		return -ENODEV;

	err = run(file->private_data, dev, gid_index);
	ib_device_put(dev);
	return err ?: len;
}

static const struct file_operations case_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = case_write,
};

static int __init ktest_init(void)
{
	struct dentry *cases;

	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_bool("awaiting_fatal", 0400, root, &awaiting_fatal);
	cases = debugfs_create_dir("cases", root);
	for (const struct rig_case *test = rig_cases; test->name; test++)
		debugfs_create_file(test->name, 0200, cases, (void *)test, &case_fops);
	return 0;
}
module_init(ktest_init);

static void __exit ktest_exit(void)
{
	debugfs_remove(root);
}
module_exit(ktest_exit);

MODULE_DESCRIPTION("Tests of myna's kernel verbs");
MODULE_LICENSE("GPL");
