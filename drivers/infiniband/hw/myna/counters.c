// SPDX-License-Identifier: GPL-2.0
/* Statistics. A QP counts in one of the adapter's sets; ib_core adds them up for the port. */
#include "verbs.h"

#define NO_SET		0	/* in a counter's id, until its first QP is bound */

#define DESCRIPTION(id, text) \
	[MYNA_CNT_##id] = { .name = text },

/* mlx5_ib's names for what myna counts too, each with the one or two counters that it adds up */
#define ALIASES(X)						\
	X(out_of_buffer, TX_RNR_NAKS, DROP_NO_RECEIVE)		\
	X(out_of_sequence, TX_SEQ_NAKS, NONE)			\
	X(duplicate_request, DUPLICATES, NONE)			\
	X(rnr_nak_retry_err, RX_RNR_NAKS, NONE)			\
	X(packet_seq_err, RX_SEQ_NAKS, NONE)			\
	X(local_ack_timeout_err, TIMEOUTS, NONE)		\
	X(rx_dct_connect, DC_SESSIONS, NONE)			\
	X(np_cnp_sent, TX_CNPS, NONE)				\
	X(np_ecn_marked_roce_packets, ECN_MARKS, NONE)		\
	X(rp_cnp_handled, RX_CNPS, NONE)			\
	X(rx_icrc_encapsulated, ICRC_ERRORS, NONE)

#define MYNA_CNT_NONE	MYNA_NUM_COUNTERS

#define ALIAS_NAME(text, first, second)		{ .name = #text },
static const struct rdma_stat_desc vendor_names[] = {
	MYNA_COUNTERS(DESCRIPTION)
	ALIASES(ALIAS_NAME)
};

#define ALIAS_PARTS(text, first, second)	{ MYNA_CNT_##first, MYNA_CNT_##second },
static const u8 alias_parts[][2] = {
	ALIASES(ALIAS_PARTS)
};

/* Without the vendor commands: fields of QUERY_Q_COUNTER, under the names that mlx5_ib shows */
#define STANDARD_COUNTERS(X)	\
	X(rx_write_requests)	\
	X(rx_read_requests)	\
	X(rx_atomic_requests)	\
	X(rx_dct_connect)	\
	X(out_of_buffer)	\
	X(out_of_sequence)	\
	X(duplicate_request)	\
	X(rnr_nak_retry_err)	\
	X(packet_seq_err)	\
	X(implied_nak_seq_err)	\
	X(local_ack_timeout_err)

#define NUM_BASIC	5	/* the others need a capability */

#define NAME(field)	{ .name = #field },
static const struct rdma_stat_desc standard_names[] = {
	STANDARD_COUNTERS(NAME)
};

#define OFFSET(field)	MLX5_BYTE_OFF(query_q_counter_out, field),
static const u16 standard_offsets[] = {
	STANDARD_COUNTERS(OFFSET)
};

static struct rdma_hw_stats *alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	const struct myna_ib_caps *caps = &to_myna_dev(ibdev)->caps;
	int count = caps->transport_counters ? ARRAY_SIZE(standard_names) : NUM_BASIC;

	return rdma_alloc_hw_stats_struct(caps->vendor ? vendor_names : standard_names,
					  caps->vendor ? ARRAY_SIZE(vendor_names) : count,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int read_vendor(struct myna_ib_dev *dev, u32 set, struct rdma_hw_stats *stats)
{
	__be64 out[MLX5_ST_SZ_QW(myna_counters_out)];
	const __be64 *values = MLX5_ADDR_OF(myna_counters_out, out, value);
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};
	int err;

	myna_cmd_header(in, MYNA_CMD_OP_QUERY_COUNTERS, 0, set);
	err = myna_cmd_exec(dev, in, sizeof(in), out, sizeof(out));
	if (err)
		return err;

	for (int i = 0; i < MYNA_NUM_COUNTERS; i++)
		stats->value[i] = be64_to_cpu(values[i]);
	for (int i = 0; i < ARRAY_SIZE(alias_parts); i++) {
		const u8 *parts = alias_parts[i];

		stats->value[MYNA_NUM_COUNTERS + i] = stats->value[parts[0]] +
			(parts[1] == MYNA_CNT_NONE ? 0 : stats->value[parts[1]]);
	}
	return 0;
}

static int read_standard(struct myna_ib_dev *dev, u32 set, struct rdma_hw_stats *stats)
{
	__be32 out[MLX5_ST_SZ_DW(query_q_counter_out)];
	u32 in[MLX5_ST_SZ_DW(query_q_counter_in)] = {};
	int err;

	MLX5_SET(query_q_counter_in, in, opcode, MLX5_CMD_OP_QUERY_Q_COUNTER);
	MLX5_SET(query_q_counter_in, in, counter_set_id, set);
	err = myna_cmd_exec(dev, in, sizeof(in), out, sizeof(out));
	for (int i = 0; i < stats->num_counters && !err; i++)
		stats->value[i] = be32_to_cpu(out[standard_offsets[i] / sizeof(*out)]);
	return err;
}

/* A failed adapter's counters keep their last values. */
static int read_set(struct myna_ib_dev *dev, u32 set, struct rdma_hw_stats *stats)
{
	int err = dev->caps.vendor ? read_vendor(dev, set, stats) : read_standard(dev, set, stats);

	return READ_ONCE(dev->failed) ? 0 : err;
}

static int get_port_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	struct myna_ib_dev *dev = to_myna_dev(ibdev);

	return read_set(dev, dev->port_counters, stats) ?: stats->num_counters;
}

static struct rdma_hw_stats *alloc_counter_stats(struct rdma_counter *counter)
{
	return alloc_port_stats(counter->device, counter->port);
}

static int update_counter(struct rdma_counter *counter)
{
	if (counter->id == NO_SET)
		return 0;
	return read_set(to_myna_dev(counter->device), counter->id, counter->stats);
}

static int bind_in_any_state(struct myna_ib_dev *dev, const struct myna_ib_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(myna_bind_counters_in)] = {};

	myna_cmd_header(in, MYNA_CMD_OP_BIND_COUNTERS, 0, qp->qpn);
	MLX5_SET(myna_bind_counters_in, in, counter_set_id, qp->counter_set);
	return myna_cmd_run(dev, in, sizeof(in), NULL);
}

static int bind_in_rts(struct myna_ib_dev *dev, const struct myna_ib_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(rts2rts_qp_in)] = {};

	myna_cmd_header(in, MLX5_CMD_OP_RTS2RTS_QP, 0, qp->qpn);
	myna_cmd_set_owner(in, qp->devx);
	MLX5_SET(rts2rts_qp_in, in, opt_param_mask, MLX5_QP_OPTPAR_COUNTER_SET_ID);
	MLX5_SET(rts2rts_qp_in, in, qpc.counter_set_id, qp->counter_set);
	return myna_cmd_run(dev, in, sizeof(in), NULL);
}

/**
 * myna_qp_sync_counters() - have the adapter count a QP in its counter_set, if it can now
 * @qp: the QP, whose mutex the caller holds
 *
 * The standard commands name a set in CREATE_DCT, in RST2INIT_QP and in RTS.
 *
 * Return: 0 if that is done or will be by a later transition, or an errno.
 */
int myna_qp_sync_counters(struct myna_ib_qp *qp)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	int err;

	lockdep_assert_held(&qp->mutex);
	if (!qp->in_adapter || qp->counting_in == qp->counter_set)
		return 0;

	if (dev->caps.vendor)
		err = bind_in_any_state(dev, qp);
	else if (qp->state == IB_QPS_RESET)
		return 0;
	else if (qp->st == MLX5_QP_ST_DCT || !dev->caps.rts_counters)
		return -EOPNOTSUPP;
	else if (qp->state == IB_QPS_RTS)
		err = bind_in_rts(dev, qp);
	else
		return 0;

	if (!err)
		qp->counting_in = qp->counter_set;
	return err;
}

/* Without a counter, to the port's set. ib_core leaves it to drivers to set ibqp->counter. */
static int move_qp(struct ib_qp *ibqp, struct rdma_counter *counter)
{
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	u8 old_set;
	int err;

	mutex_lock(&qp->mutex);
	old_set = qp->counter_set;
	qp->counter_set = counter ? counter->id : to_myna_dev(ibqp->device)->port_counters;
	err = myna_qp_sync_counters(qp);
	if (err && counter)
		qp->counter_set = old_set;
	else
		ibqp->counter = counter;
	mutex_unlock(&qp->mutex);
	return err;
}

/* A DEVX context's QP is changed in its owner's name, so every uid may name the set. */
int myna_counter_set_alloc(struct myna_ib_dev *dev, u32 *id)
{
	u32 in[MLX5_ST_SZ_DW(alloc_q_counter_in)] = {};

	myna_cmd_header(in, MLX5_CMD_OP_ALLOC_Q_COUNTER, 0, 0);
	MLX5_SET(alloc_q_counter_in, in, uid, dev->caps.devx ? MLX5_SHARED_RESOURCE_UID : 0);
	return myna_cmd_run(dev, in, sizeof(in), id);
}

static int dealloc_counter(struct rdma_counter *counter)
{
	if (counter->id != NO_SET)
		myna_cmd_destroy(to_myna_dev(counter->device), MLX5_CMD_OP_DEALLOC_Q_COUNTER,
				 counter->id);
	counter->id = NO_SET;
	return 0;
}

/* A counter gets its set with its first QP. If that fails, ib_core frees it without a word. */
static int bind_qp(struct rdma_counter *counter, MYNA_COUNTER_QP_PARAMS)
{
	int err;

	if (counter->id != NO_SET)
		return move_qp(ibqp, counter);

	err = myna_counter_set_alloc(to_myna_dev(ibqp->device), &counter->id) ?:
	      move_qp(ibqp, counter);
	if (err)
		dealloc_counter(counter);
	return err;
}

/*
 * When a QP is being destroyed, ib_core drops its counter whatever the answer. A
 * ConnectX lets a set be freed under a QP that could not leave it.
 */
static int unbind_qp(MYNA_COUNTER_QP_PARAMS)
{
	move_qp(ibqp, NULL);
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
