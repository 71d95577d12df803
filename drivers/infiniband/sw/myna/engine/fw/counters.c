// SPDX-License-Identifier: GPL-2.0
/* Counter sets. An event counts in its QP's set, or else in the port's, number 0. */
#include "fw.h"

int myna_counters_init(struct myna_counter_set *set)
{
	set->values = __alloc_percpu(MYNA_NUM_COUNTERS * sizeof(u64), sizeof(u64));
	return set->values ? 0 : -ENOMEM;
}

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_counter_set *set = container_of(obj, struct myna_counter_set, obj);

	/* QPs count only under their locks, and none uses this set any more. */
	free_percpu(set->values);
	kfree(set);
}

static const struct myna_obj_type counters_type = {
	MYNA_COUNTER_SET, 1, MYNA_MAX_COUNTER_SETS, MYNA_MAX_COUNTER_SETS, destroy,
};

int myna_counters_create(struct myna_cmd *cmd)
{
	struct myna_counter_set *set = kzalloc(sizeof(*set), GFP_KERNEL);
	int status = MLX5_CMD_STAT_NO_RES_ERR;

	if (!set)
		return status;

	if (!myna_counters_init(set))
		status = myna_obj_add(cmd, &counters_type, &set->obj);
	if (status)
		destroy(cmd->eng, &set->obj);
	return status;
}

struct myna_counter_set *myna_counters_find(const struct myna_cmd *cmd, u32 id)
{
	return id ? myna_cmd_find(cmd, MYNA_COUNTER_SET, id) : &cmd->eng->counters;
}

/* The caller holds both of the QP's locks, unless the QP is new. */
void myna_qp_bind_counters(struct myna_qp *qp, struct myna_counter_set *set)
{
	if (qp->counters != &qp->eng->counters)
		myna_obj_put(qp->counters);
	if (set != &qp->eng->counters)
		atomic_inc(&set->obj.users);
	qp->counters = set;
}

int myna_counters_bind(struct myna_cmd *cmd)
{
	u32 id = MLX5_GET(myna_bind_counters_in, cmd->in, counter_set_id);
	struct myna_counter_set *set = myna_counters_find(cmd, id);
	struct myna_qp *qp = cmd->obj;

	if (!set)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	myna_qp_lock(qp);
	myna_qp_bind_counters(qp, set);
	myna_qp_unlock(qp);
	return 0;
}

static u64 total(const struct myna_counter_set *set, enum myna_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(set->values, cpu)[counter]);
	return sum;
}

/* ConnectX's counters have 32 bits, and wrap. */
int myna_counters_query(struct myna_cmd *cmd)
{
	u32 id = MLX5_GET(query_q_counter_in, cmd->in, counter_set_id);
	struct myna_counter_set *set = myna_counters_find(cmd, id);
	void *out = cmd->out;

	if (!set)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (MLX5_GET(query_q_counter_in, cmd->in, clear))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	MLX5_SET(query_q_counter_out, out, rx_write_requests, total(set, MYNA_CNT_RX_WRITES));
	MLX5_SET(query_q_counter_out, out, rx_read_requests, total(set, MYNA_CNT_RX_READS));
	MLX5_SET(query_q_counter_out, out, rx_atomic_requests, total(set, MYNA_CNT_RX_ATOMICS));
	MLX5_SET(query_q_counter_out, out, rx_dct_connect, total(set, MYNA_CNT_DC_SESSIONS));
	MLX5_SET(query_q_counter_out, out, out_of_buffer,
		 total(set, MYNA_CNT_TX_RNR_NAKS) + total(set, MYNA_CNT_DROP_NO_RECEIVE));
	MLX5_SET(query_q_counter_out, out, out_of_sequence, total(set, MYNA_CNT_TX_SEQ_NAKS));
	MLX5_SET(query_q_counter_out, out, duplicate_request, total(set, MYNA_CNT_DUPLICATES));
	MLX5_SET(query_q_counter_out, out, rnr_nak_retry_err, total(set, MYNA_CNT_RX_RNR_NAKS));
	MLX5_SET(query_q_counter_out, out, packet_seq_err, total(set, MYNA_CNT_RX_SEQ_NAKS));
	MLX5_SET(query_q_counter_out, out, local_ack_timeout_err, total(set, MYNA_CNT_TIMEOUTS));
	return 0;
}

static void add_traffic(void *counter, u64 packets, u64 octets)
{
	MLX5_SET64(traffic_counter, counter, packets,
		   MLX5_GET64(traffic_counter, counter, packets) + packets);
	MLX5_SET64(traffic_counter, counter, octets,
		   MLX5_GET64(traffic_counter, counter, octets) + octets);
}

#define VPORT(name)	MLX5_ADDR_OF(query_vport_counter_out, cmd->out, name)

static void add_tally(void *unicast, void *multicast, const struct myna_tally *tally)
{
	add_traffic(unicast, READ_ONCE(tally->packets[0]), READ_ONCE(tally->bytes[0]));
	add_traffic(multicast, READ_ONCE(tally->packets[1]), READ_ONCE(tally->bytes[1]));
}

/* The port's RoCE traffic, whichever counter sets its QPs are in */
int myna_traffic_query(struct myna_cmd *cmd)
{
	const struct myna_counter_set *port = &cmd->eng->counters;
	int cpu;

	if (MLX5_GET(query_vport_counter_in, cmd->in, other_vport) ||
	    MLX5_GET(query_vport_counter_in, cmd->in, clear))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	for_each_possible_cpu(cpu) {
		const struct myna_port_traffic *traffic = per_cpu_ptr(cmd->eng->traffic, cpu);

		add_tally(VPORT(transmitted_ib_unicast), VPORT(transmitted_ib_multicast),
			  &traffic->sent);
		add_tally(VPORT(received_ib_unicast), VPORT(received_ib_multicast),
			  &traffic->received);
	}
	add_traffic(VPORT(transmit_errors),
		    total(port, MYNA_CNT_DROP_TX) + total(port, MYNA_CNT_DROP_NO_ROUTE), 0);
	add_traffic(VPORT(received_errors),
		    total(port, MYNA_CNT_ICRC_ERRORS) + total(port, MYNA_CNT_DROP_MALFORMED), 0);
	return 0;
}

int myna_counters_query_vendor(struct myna_cmd *cmd)
{
	__be64 *out = MLX5_ADDR_OF(myna_counters_out, cmd->out, value);
	struct myna_counter_set *set;

	set = myna_counters_find(cmd, MLX5_GET(myna_obj_in, cmd->in, id));
	if (!set)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	for (int i = 0; i < MYNA_NUM_COUNTERS; i++)
		out[i] = cpu_to_be64(total(set, i));
	return 0;
}
