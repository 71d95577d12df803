// SPDX-License-Identifier: GPL-2.0
/* Querying a QP or DCT: reading its context, and turning that into attributes. */
#include "verbs.h"

/* The context of a QP that the adapter does not hold, yet or any longer */
static void describe_absent(const struct myna_ib_qp *qp, void *out)
{
	void *ctx = MYNA_QP_CONTEXT(out);

	memset(out, 0, MLX5_ST_SZ_BYTES(myna_query_qp_out));
	if (READ_ONCE(to_myna_dev(qp->ibqp.device)->failed))
		MLX5_SET(myna_query_qp_out, out, last_cause, MYNA_CAUSE_DEVICE_FATAL);
	if (qp->st == MLX5_QP_ST_DCT)
		MLX5_SET(dctc, ctx, state, MLX5_DCTC_STATE_DRAINED);
	else
		MLX5_SET(qpc, ctx, state, MLX5_QP_STATE_ERR);
}

static int query_vendor(struct myna_ib_dev *dev, u32 qpn, void *out)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, MYNA_CMD_OP_QUERY_QP, 0, qpn);
	return myna_cmd_exec(dev, in, sizeof(in), out, MLX5_ST_SZ_BYTES(myna_query_qp_out));
}

static int query_standard(struct myna_ib_dev *dev, u32 qpn, bool dct, void *out)
{
	void *ctx = MYNA_QP_CONTEXT(out);
	void *reply;

	reply = myna_cmd_query(dev, dct ? MLX5_CMD_OP_QUERY_DCT : MLX5_CMD_OP_QUERY_QP, 0, qpn,
			       dct ? MLX5_ST_SZ_BYTES(query_dct_out) :
				     MLX5_ST_SZ_BYTES(query_qp_out));
	if (IS_ERR(reply))
		return PTR_ERR(reply);

	memset(out, 0, MLX5_ST_SZ_BYTES(myna_query_qp_out));
	if (dct) {
		memcpy(ctx, MLX5_ADDR_OF(query_dct_out, reply, dct_context_entry),
		       MLX5_ST_SZ_BYTES(dctc));
	} else {
		memcpy(ctx, MLX5_ADDR_OF(query_qp_out, reply, qpc), MLX5_ST_SZ_BYTES(qpc));
		/* The standard context tells no more of the send queue's progress than this. */
		MLX5_SET(myna_query_qp_out, out, sq_completed,
			 MLX5_GET(qpc, ctx, hw_sq_wqebb_counter));
	}
	kfree(reply);
	return 0;
}

/* As myna_qp_read(), by the adapter's number for a QP or DCT that it holds */
int myna_qp_read_adapter(struct myna_ib_dev *dev, u32 qpn, bool dct, void *out)
{
	return dev->caps.vendor ? query_vendor(dev, qpn, out) : query_standard(dev, qpn, dct, out);
}

/**
 * myna_qp_read() - get the context of a QP or DCT as it is now
 * @qp: the QP, whose mutex the caller holds
 * @out: filled in as a myna_query_qp_out. Without the vendor commands, the fields
 *	after the context are zero, except sq_completed.
 *
 * Return: 0, also if the adapter has failed or does not hold the QP, or an errno.
 */
int myna_qp_read(struct myna_ib_qp *qp, void *out)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	int err;

	lockdep_assert_held(&qp->mutex);
	if (qp->in_adapter) {
		err = myna_qp_read_adapter(dev, qp->qpn, qp->st == MLX5_QP_ST_DCT, out);
		if (!err || !READ_ONCE(dev->failed))
			return err;
	}
	describe_absent(qp, out);
	return 0;
}

enum ib_qp_state myna_qpc_state(const void *qpc)
{
	switch (MLX5_GET(qpc, qpc, state)) {
	case MLX5_QP_STATE_RST:
		return IB_QPS_RESET;
	case MLX5_QP_STATE_INIT:
		return IB_QPS_INIT;
	case MLX5_QP_STATE_RTR:
		return IB_QPS_RTR;
	case MLX5_QP_STATE_RTS:
		return IB_QPS_RTS;
	case MLX5_QP_STATE_SQ_DRAINING:
	case MLX5_QP_STATE_SQD:
		return IB_QPS_SQD;
	case MLX5_QP_STATE_SQER:
		return IB_QPS_SQE;
	default:
		return IB_QPS_ERR;
	}
}

static void decode_path(const struct myna_ib_qp *qp, const void *ads, struct rdma_ah_attr *ah)
{
	rdma_ah_set_grh(ah, NULL, MLX5_GET(ads, ads, flow_label),
			MLX5_GET(ads, ads, src_addr_index), MLX5_GET(ads, ads, hop_limit),
			MLX5_GET(ads, ads, tclass));
	rdma_ah_set_dgid_raw(ah, MLX5_ADDR_OF(ads, ads, rgid_rip));
	rdma_ah_set_sl(ah, qp->set.sl);
	memcpy(ah->roce.dmac, MLX5_ADDR_OF(ads, ads, rmac_47_32), ETH_ALEN);
}

static void decode_qp(const struct myna_ib_qp *qp, const void *qpc, struct ib_qp_attr *attr)
{
	attr->qp_state = myna_qpc_state(qpc);
	attr->sq_draining = MLX5_GET(qpc, qpc, state) == MLX5_QP_STATE_SQ_DRAINING;
	attr->qkey = MLX5_GET(qpc, qpc, q_key);
	attr->path_mtu = MLX5_GET(qpc, qpc, mtu);
	attr->dest_qp_num = MLX5_GET(qpc, qpc, remote_qpn);
	attr->rq_psn = MLX5_GET(qpc, qpc, next_rcv_psn);
	attr->sq_psn = MLX5_GET(qpc, qpc, next_send_psn);
	attr->timeout = MLX5_GET(qpc, qpc, primary_address_path.ack_timeout);
	attr->retry_cnt = MLX5_GET(qpc, qpc, retry_count);
	attr->rnr_retry = MLX5_GET(qpc, qpc, rnr_retry);
	attr->min_rnr_timer = qp->set.min_rnr_timer;
	attr->max_rd_atomic = qp->set.max_rd_atomic;
	attr->max_dest_rd_atomic = qp->set.max_dest_rd_atomic;
	attr->en_sqd_async_notify = qp->set.drained_event;
	if (qp->set.has_path)
		decode_path(qp, MLX5_ADDR_OF(qpc, qpc, primary_address_path), &attr->ah_attr);
}

static void decode_dct(const struct myna_ib_qp *qp, const void *dctc, struct ib_qp_attr *attr)
{
	attr->qp_state = qp->state;
	if (qp->state != IB_QPS_RTR)
		return;

	if (MLX5_GET(dctc, dctc, state) != MLX5_DCTC_STATE_ACTIVE)
		attr->qp_state = IB_QPS_ERR;
	attr->path_mtu = MLX5_GET(dctc, dctc, mtu);
	attr->min_rnr_timer = MLX5_GET(dctc, dctc, min_rnr_nak);
	attr->max_dest_rd_atomic = qp->set.max_dest_rd_atomic;
	rdma_ah_set_grh(&attr->ah_attr, NULL, MLX5_GET(dctc, dctc, flow_label),
			MLX5_GET(dctc, dctc, my_addr_index), MLX5_GET(dctc, dctc, hop_limit),
			MLX5_GET(dctc, dctc, tclass));
}

int myna_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init)
{
	u32 out[MLX5_ST_SZ_DW(myna_query_qp_out)];
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	int err;

	*attr = (struct ib_qp_attr){
		.cap = qp->cap,
		.port_num = MYNA_PORT,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = MYNA_PORT },
	};
	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.xrcd = ibqp->xrcd,
		.cap = qp->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = MYNA_PORT,
	};

	mutex_lock(&qp->mutex);
	err = myna_qp_read(qp, out);
	if (!err && qp->st == MLX5_QP_ST_DCT)
		decode_dct(qp, MYNA_QP_CONTEXT(out), attr);
	else if (!err)
		decode_qp(qp, MYNA_QP_CONTEXT(out), attr);
	attr->qp_access_flags = qp->set.access;
	mutex_unlock(&qp->mutex);

	attr->cur_qp_state = attr->qp_state;
	return err;
}
