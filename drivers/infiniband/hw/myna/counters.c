// SPDX-License-Identifier: GPL-2.0
/* Statistics. A QP counts in one of the adapter's sets; ib_core adds them up for the port. */
#include "verbs.h"

#define PORT_SET	0

#define DESCRIPTION(id, text) \
	[MYNA_CNT_##id] = { .name = text },
static const struct rdma_stat_desc descriptions[] = {
	MYNA_COUNTERS(DESCRIPTION)
};

static struct rdma_hw_stats *alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(descriptions, ARRAY_SIZE(descriptions),
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

/* A dead adapter's counters keep their last values. */
static int read_set(struct myna_ib_dev *dev, u32 set, struct rdma_hw_stats *stats)
{
	__be64 out[MLX5_ST_SZ_QW(myna_counters_out)];
	const __be64 *values = MLX5_ADDR_OF(myna_counters_out, out, value);
	int err;

	err = myna_cmd_query(dev, MLX5_CMD_OP_QUERY_Q_COUNTER, set, out, sizeof(out));
	if (err)
		return myna_is_dead(dev) ? 0 : err;

	for (int i = 0; i < MYNA_NUM_COUNTERS; i++)
		stats->value[i] = be64_to_cpu(values[i]);
	return 0;
}

static int get_port_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	return read_set(to_myna_dev(ibdev), PORT_SET, stats) ?: MYNA_NUM_COUNTERS;
}

static struct rdma_hw_stats *alloc_counter_stats(struct rdma_counter *counter)
{
	return alloc_port_stats(counter->device, counter->port);
}

static int update_counter(struct rdma_counter *counter)
{
	if (counter->id == PORT_SET)
		return 0;
	return read_set(to_myna_dev(counter->device), counter->id, counter->stats);
}

/* A DCT that the adapter does not hold yet joins the set when it is created. */
int myna_qp_count_in(struct myna_ib_qp *qp, u32 set)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	u32 in[MLX5_ST_SZ_DW(myna_qp_cmd)] = {};
	int err = 0;

	lockdep_assert_held(&qp->mutex);
	myna_cmd_header(in, MLX5_CMD_OP_RTS2RTS_QP, MYNA_QP_OPMOD_COUNTERS, qp->ibqp.qp_num);
	MLX5_SET(qpc, MYNA_CTX(qp, in), counter_set_id, set);
	if (qp->in_nic)
		err = myna_cmd_run(dev, in, sizeof(in), NULL);
	if (!err)
		qp->counter_set = set;
	return err;
}

/* Without a counter, to the port's set. ib_core leaves it to us to note where a QP counts. */
static int move_qp(struct ib_qp *ibqp, struct rdma_counter *counter)
{
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	int err;

	mutex_lock(&qp->mutex);
	err = myna_qp_count_in(qp, counter ? counter->id : PORT_SET);
	if (!err)
		ibqp->counter = counter;
	mutex_unlock(&qp->mutex);
	return err;
}

static int dealloc_counter(struct rdma_counter *counter)
{
	if (counter->id != PORT_SET)
		myna_cmd_destroy(to_myna_dev(counter->device), MLX5_CMD_OP_DEALLOC_Q_COUNTER,
				 counter->id);
	counter->id = PORT_SET;
	return 0;
}

/* A counter gets its set with its first QP. If that fails, ib_core frees it without a word. */
static int bind_qp(struct rdma_counter *counter, MYNA_COUNTER_QP_PARAMS)
{
	int err;

	if (counter->id != PORT_SET)
		return move_qp(ibqp, counter);

	err = myna_cmd_alloc(to_myna_dev(ibqp->device), MLX5_CMD_OP_ALLOC_Q_COUNTER, 0,
			     &counter->id) ?: move_qp(ibqp, counter);
	if (err)
		dealloc_counter(counter);
	return err;
}

/* When a QP is being destroyed, ib_core drops its counter whatever we answer. */
static int unbind_qp(MYNA_COUNTER_QP_PARAMS)
{
	if (move_qp(ibqp, NULL)) {
		myna_dev_fail(to_myna_dev(ibqp->device));
		ibqp->counter = NULL;
	}
	return 0;
}

#ifdef HAVE_COUNTER_SIZE
/* ib_core calls this without looking whether a driver has one. */
static void init_counter(struct rdma_counter *counter)
{
}
#endif

const struct ib_device_ops myna_counter_ops = {
	.alloc_hw_port_stats = alloc_port_stats,
	.counter_alloc_stats = alloc_counter_stats,
	.counter_bind_qp = bind_qp,
	.counter_dealloc = dealloc_counter,
	.counter_unbind_qp = unbind_qp,
	.counter_update_stats = update_counter,
	.get_hw_stats = get_port_stats,
#ifdef HAVE_COUNTER_SIZE
	.counter_init = init_counter,
	.size_rdma_counter = sizeof(struct rdma_counter),
#endif
};
