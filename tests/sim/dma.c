// SPDX-License-Identifier: GPL-2.0
/* Memory that is not mapped: each access that fails ends in an error or an event. */
#include "cases.h"

static void unmap(const void *ptr, u32 len, bool read_only)
{
	u64 start = (const u8 *)ptr - sim_dma;

	sim_hole = (struct dma_hole){ start, start + len, read_only };
}

static void unmap_byte(const struct mr *mr, u64 offset, bool read_only)
{
	unmap(mem_at(&mr->mem, mr->skip + offset), 1, read_only);
}

static void connect(struct end *a, struct end *b)
{
	pair_new(a, b, MLX5_QP_ST_RC);
	pair_connect(a, b);
}

static void send_one(struct end *a, struct end *b, struct rq *rq)
{
	struct wr wr = wr_between(MLX5_OPCODE_SEND, a, b, 0, 8);

	post_recv(rq, &(struct sge){ b->mr->iova, 8, b->mr->key }, 1);
	post_send(a->qp, &wr);
	ring(a->qp);
	sim_run(MS);
}

static void data(void)
{
	u32 len = between(1, 20000), at = below(len);
	bool reads = chance(500), local = chance(500);
	struct end a, b;
	struct wr wr;

	connect(&a, &b);
	wr = wr_between(reads ? MLX5_OPCODE_RDMA_READ : MLX5_OPCODE_RDMA_WRITE, &a, &b, 0, len);

	/* The source need only be readable. */
	unmap_byte(reads ? b.mr : a.mr, at, true);
	expect_success(request(a.qp, &wr));

	unmap_byte(local ? a.mr : b.mr, at, local == reads && chance(500));
	if (local)
		expect_outcome(request(a.qp, &wr), LOCAL_PROT_ERR, DMA);
	else
		expect_outcome(request(a.qp, &wr), REMOTE_ACCESS_ERR, PEER_NAK);
}

static void work_queues(void)
{
	u32 which = below(3);
	struct end a, b, *victim = which ? &b : &a;

	connect(&a, &b);
	if (which == 0)
		unmap(mem_at(&a.qp->rq.ring, a.qp->sq_offset), MLX5_SEND_WQE_BB, false);
	else if (which == 1)
		unmap(mem_at(&b.qp->rq.ring, 0) + 32, 1, false);
	else
		unmap(&b.qp->rq.dbr[MLX5_RCV_DBR], sizeof(__be32), false);

	send_one(&a, &b, &b.qp->rq);
	expect_eq(qp_state(victim->qp), MLX5_QP_STATE_ERR);
	expect_eq(victim->host->events[MLX5_EVENT_TYPE_WQ_CATAS_ERROR], 1);
}

static void completion_queue(void)
{
	struct end a, b;

	connect(&a, &b);
	unmap(mem_at(&b.cq->ring, 0), 128, true);
	send_one(&a, &b, &b.qp->rq);
	expect_eq(b.host->events[MLX5_EVENT_TYPE_CQ_ERROR], 1);
	expect_eq(qp_state(b.qp), MLX5_QP_STATE_ERR);
	expect_eq(counter(b.host, MYNA_CNT_CQ_OVERRUNS), 0);
}

static void shared_queue(void)
{
	struct qp_attr attr;
	struct end a, b;

	pair_new(&a, &b, MLX5_QP_ST_RC);
	attr = b.qp->attr;
	attr.srq = srq_new(b.host, 3, NULL, 0);
	b.qp = qp_new(b.host, &attr);
	pair_connect(&a, &b);

	unmap(chance(500) ? attr.srq->dbr : mem_at(&attr.srq->ring, 0), 4, false);
	send_one(&a, &b, attr.srq);
	sim_run(10 * MS);
	expect_eq(b.host->events[MLX5_EVENT_TYPE_SRQ_CATAS_ERROR], 1);
}

const struct test dma_tests[] = {
	{ "dma-data", data, 10, "a request that meets unmapped memory fails, on either side" },
	{ "dma-queues", work_queues, 50, "a QP whose ring or record is unmapped fails" },
	{ "dma-cq", completion_queue, 100, "a CQ that cannot be written fails, with its QP" },
	{ "dma-srq", shared_queue, 100, "an SRQ that cannot be read raises one event" },
	{}
};
