// SPDX-License-Identifier: GPL-2.0
/* What the user writes into its own memory and UAR pages: WQEs, records and doorbells. */
#include "devx.h"

#define MAX_QUEUES	8

/* A QP, where its create command has put it */
static struct queue {
	struct qp qp;
	u32 ring_umem;
	u32 record_umem;
	u64 ring;
	u64 record;
	u32 uarn;
	u32 recv_stride;
} queues[MAX_QUEUES];

static u32 nqueues;

void queues_start(void)
{
	nqueues = 0;
}

void queue_add(const void *create_in, u32 qpn)
{
	const void *qpc = MLX5_ADDR_OF(create_qp_in, create_in, qpc);
	struct queue *queue = &queues[nqueues++ % MAX_QUEUES];

	*queue = (struct queue){
		.qp = { .host = scene.host, .qpn = qpn },
		.ring_umem = MLX5_GET(myna_create_qp_in, create_in, wq_umem_id),
		.record_umem = MLX5_GET(myna_create_qp_in, create_in, dbr_umem_id),
		.ring = MLX5_GET64(myna_create_qp_in, create_in, wq_umem_offset),
		.record = MLX5_GET64(qpc, qpc, dbr_addr),
		.uarn = MLX5_GET(qpc, qpc, uar_page),
		.recv_stride = MLX5_SEND_WQE_DS << MLX5_GET(qpc, qpc, log_rq_stride),
	};
	queue->qp.attr.st = MLX5_GET(qpc, qpc, st);
	queue->qp.attr.log_sq = MLX5_GET(qpc, qpc, log_sq_size);
	if (MLX5_GET(qpc, qpc, rq_type) == MLX5_NON_ZERO_RQ)
		queue->qp.rq.size = BIT(MLX5_GET(qpc, qpc, log_rq_size));
	queue->qp.sq_offset = queue->qp.rq.size * queue->recv_stride;
}

static struct queue *take_queue(void)
{
	return &queues[(nqueues - 1 - take8() % min(nqueues, MAX_QUEUES)) % MAX_QUEUES];
}

/* Read-only umems stay zeroed, so that the oracle can tell if the adapter writes one. */
static void store(u32 umem_id, u64 offset, const void *bytes, u32 len)
{
	const struct umem *umem = pinned_umem(umem_id);
	u64 size = umem ? (u64)umem->mem.npages << umem->mem.shift : 0;

	if (offset < size && umem->writable)
		mem_write(&umem->mem, offset, bytes, min_t(u64, len, size - offset));
}

static void store_counter(const struct queue *queue, int which, u16 counter)
{
	__be32 value = cpu_to_be32(counter);

	store(queue->record_umem, queue->record + which * sizeof(value), &value, sizeof(value));
}

/* The module polls a user's UAR page, and the card traps stores to it. */
static void doorbell(u32 uarn, bool trapped, u32 offset, u64 value)
{
	struct myna_uar *uar = myna_find(&scene.host->eng, MYNA_UAR, uarn);

	if (!uar || uar->obj.uid != scene.uid)
		return;

	if (trapped) {
		local_bh_disable();
		myna_uar_write(&scene.host->eng, uarn, offset, cpu_to_be64(value));
		local_bh_enable();
	} else {
		scene.host->uar = uar;
		host_doorbell(scene.host, offset, value);
	}
}

static u32 take_umr(const struct qp *qp, u8 *wqe, u8 shape)
{
	struct sge key = take_sge();
	struct layout layout = {
		.access = ~take8(), .start = key.addr & ~0x3ffULL, .len = key.len,
		.count = 1 + take8() % MAX_PIECES,
	};

	if (shape % 4 == 0) {
		struct umr umr = {
			.key = key.key, .access = layout.access, .type2 = shape & 4,
			.fast = shape & 8, .start = layout.start, .list = take_sge(),
		};

		umr.len = umr.list.len;
		return umr_build(qp, &umr, wqe);
	}

	layout.repetitions = shape % 4 == 1 ? shape / 4 : 0;
	layout.page_shift = shape % 4 == 2 ? shape / 4 : 0;
	for (u32 i = 0; i < layout.count; i++) {
		layout.pieces[i] = take_sge();
		layout.strides[i] = layout.repetitions ? take8() : 0;
	}
	return umr_build_indirect(qp, key.key, &layout, wqe);
}

static u32 take_wqe(const struct qp *qp, u8 *wqe)
{
	static const u8 opcodes[] = {
		MLX5_OPCODE_SEND, MLX5_OPCODE_SEND_INVAL, MLX5_OPCODE_RDMA_WRITE,
		MLX5_OPCODE_RDMA_WRITE_IMM, MLX5_OPCODE_RDMA_READ, MLX5_OPCODE_ATOMIC_CS,
		MLX5_OPCODE_ATOMIC_FA, MLX5_OPCODE_ATOMIC_MASKED_CS, MLX5_OPCODE_ATOMIC_MASKED_FA,
		MLX5_OPCODE_UMR, MLX5_OPCODE_UMR, MLX5_OPCODE_UMR,
	};
	struct wr wr = { .opcode = opcodes[take8() % ARRAY_SIZE(opcodes)] };
	struct qp peer = { .host = scene.host };
	u8 shape = take8();
	struct sge remote;

	if (wr.opcode == MLX5_OPCODE_UMR)
		return take_umr(qp, wqe, shape);

	peer.qpn = shape & 1 ? take_number(MYNA_QP) : scene.dctn;
	remote = take_sge();
	wr.to = &peer;
	wr.flags = shape & (MYNA_WQE_FENCE | SIGNALED);
	wr.narrow = shape & 2;
	wr.raddr = remote.addr;
	wr.rkey = remote.key;
	wr.imm = remote.key;
	wr.atomic = (struct myna_atomic){ .swap_add = U64_MAX, .swap_mask = remote.len };
	wr.nsge = shape & 4 ? MAX_SGE : 1;
	for (int i = 0; i < wr.nsge; i++)
		wr.sge[i] = take_sge();
	return wqe_build(qp, &wr, wqe);
}

static void post(struct queue *queue, const u8 *wqe, u32 size, bool trapped)
{
	struct qp *qp = &queue->qp;

	for (u32 done = 0; done < size; done += MLX5_SEND_WQE_BB) {
		u32 slot = qp->producer++ % BIT(qp->attr.log_sq);

		store(queue->ring_umem, queue->ring + qp->sq_offset + slot * MLX5_SEND_WQE_BB,
		      wqe + done, MLX5_SEND_WQE_BB);
	}
	store_counter(queue, MLX5_SND_DBR, qp->producer);
	doorbell(queue->uarn, trapped, MYNA_UAR_SEND, (u64)qp->producer << 40 | qp->qpn << 8);
}

/* Take the QP from any state to RTS, as its own peer: an input would seldom find every step. */
static void revive(struct queue *queue)
{
	struct qp qp = { .host = scene.host, .qpn = queue->qp.qpn };

	qp.attr = qp_defaults(MLX5_QP_ST_RC, NULL);
	qp.attr.log_mtu = 8;
	qp.attr.rnr_retry = 0;
	queue->qp.producer = 0;
	queue->qp.rq.producer = 0;
	store_counter(queue, MLX5_SND_DBR, 0);
	store_counter(queue, MLX5_RCV_DBR, 0);
	commands_may_fail = true;
	qp_move(&qp, MLX5_CMD_OP_2RST_QP);
	qp_connect(&qp, &qp);
	commands_may_fail = false;
}

/* Mostly have the adapter read each block of the send queue, wherever the input has put it. */
void try_newest_queue(void)
{
	struct queue *queue = &queues[(nqueues - 1) % MAX_QUEUES];
	u8 wqe[MLX5_SEND_WQE_BB] __aligned(8) = {};
	struct mlx5_wqe_ctrl_seg *nop = (void *)wqe;

	if (take8() % 4 == 3)
		return;

	revive(queue);
	nop->qpn_ds = cpu_to_be32(queue->qp.qpn << 8 | 1);
	for (u32 n = min(BIT(queue->qp.attr.log_sq), 16); n; n--)
		post(queue, wqe, sizeof(wqe), true);
}

void post_request(void)
{
	u8 wqe[WQE_ROOM * MLX5_SEND_WQE_BB] __aligned(8) = {};
	struct queue *queue = take_queue();
	u32 size = take_wqe(&queue->qp, wqe);
	u8 how = take8();

	if (how >= 0xc0)
		take_patches(wqe, size);
	if (how & 2)
		revive(queue);
	post(queue, wqe, size, how & 1);
	if (how & 4)
		run_until(sim_now + 100 * US);
}

void post_receive(void)
{
	struct queue *queue = take_queue();
	struct rq *rq = &queue->qp.rq;
	struct sge sge = take_sge();
	__be64 list[4] = {
		cpu_to_be64((u64)sge.len << 32 | sge.key), cpu_to_be64(sge.addr),
		cpu_to_be64(MYNA_LKEY_END),
	};

	if (!rq->size)
		return;

	store(queue->ring_umem, queue->ring + rq->producer++ % rq->size * queue->recv_stride, list,
	      min_t(u32, sizeof(list), queue->recv_stride));
	store_counter(queue, MLX5_RCV_DBR, rq->producer);
}

void scribble(void)
{
	u32 umem = take_number(MYNA_UMEM), offset = take16() % REGION_SIZE;
	u8 bytes[MLX5_SEND_WQE_DS] = {};

	take_patches(bytes, sizeof(bytes));
	store(umem, offset, bytes, sizeof(bytes));
}

/* Name any owner's queue in a register of one of the user's UARs. */
void ring_anything(void)
{
	u32 uarn = take_number(MYNA_UAR);
	u8 how = take8();
	u64 upper = (u64)take8() << (how & 8 ? 56 : 32);

	if (how & 2)
		doorbell(uarn, how & 1, MYNA_UAR_CQ, upper | take_number(MYNA_CQ));
	else if (how & 4)
		doorbell(uarn, how & 1, MYNA_UAR_SEND_ALT, upper | take_number(MYNA_QP) << 8);
	else
		doorbell(uarn, how & 1, MYNA_UAR_EQ_ARM, upper);
}
