// SPDX-License-Identifier: GPL-2.0
/* Modifying and querying a QP: the translation between its attributes and its context. */
#include "verbs.h"

#define MAX_RETRIES	7
#define MAX_TIMER	31

static bool exceeds(int mask, int bit, u32 value, u32 limit)
{
	return mask & bit && value > limit;
}

/* The checks that hold in any state and for any type */
int myna_qp_check_attr(const struct myna_ib_dev *dev, const struct ib_qp_attr *attr, int mask)
{
	const struct ib_device_attr *caps = &dev->attr;

	if (mask & (~IB_QP_ATTR_STANDARD_BITS | IB_QP_ALT_PATH) ||
	    (mask & IB_QP_PATH_MIG_STATE && attr->path_mig_state != IB_MIG_MIGRATED))
		return -EOPNOTSUPP;
	if (mask & IB_QP_ACCESS_FLAGS && attr->qp_access_flags & IB_ACCESS_REMOTE_ATOMIC &&
	    caps->atomic_cap == IB_ATOMIC_NONE)
		return -EOPNOTSUPP;

	if ((mask & IB_QP_PORT && attr->port_num != MYNA_PORT) ||
	    (mask & IB_QP_PATH_MTU && attr->path_mtu < IB_MTU_256) ||
	    (mask & IB_QP_AV && !(rdma_ah_get_ah_flags(&attr->ah_attr) & IB_AH_GRH)) ||
	    exceeds(mask, IB_QP_STATE, attr->qp_state, IB_QPS_ERR) ||
	    exceeds(mask, IB_QP_PATH_MTU, attr->path_mtu, myna_active_mtu(dev)) ||
	    exceeds(mask, IB_QP_PKEY_INDEX, attr->pkey_index, 0) ||
	    exceeds(mask, IB_QP_DEST_QPN, attr->dest_qp_num, MYNA_24BIT) ||
	    exceeds(mask, IB_QP_TIMEOUT, attr->timeout, MAX_TIMER) ||
	    exceeds(mask, IB_QP_MIN_RNR_TIMER, attr->min_rnr_timer, MAX_TIMER) ||
	    exceeds(mask, IB_QP_RETRY_CNT, attr->retry_cnt, MAX_RETRIES) ||
	    exceeds(mask, IB_QP_RNR_RETRY, attr->rnr_retry, MAX_RETRIES) ||
	    exceeds(mask, IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, dev->limits.max_rd_atomic) ||
	    exceeds(mask, IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, caps->max_qp_rd_atom))
		return -EINVAL;
	return 0;
}

static void encode_path(void *ads, const struct rdma_ah_attr *ah, u32 qpn, u32 remote_qpn)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(ah);
	u32 flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;

	memcpy(MLX5_ADDR_OF(ads, ads, rgid_rip), &grh->dgid, sizeof(grh->dgid));
	memcpy(MLX5_ADDR_OF(ads, ads, rmac_47_32), ah->roce.dmac, ETH_ALEN);
	MLX5_SET(ads, ads, grh, 1);
	MLX5_SET(ads, ads, src_addr_index, grh->sgid_index);
	MLX5_SET(ads, ads, flow_label, flow_label);
	MLX5_SET(ads, ads, udp_sport, rdma_get_udp_sport(flow_label, qpn, remote_qpn));
	MLX5_SET(ads, ads, tclass, grh->traffic_class);
	MLX5_SET(ads, ads, hop_limit, grh->hop_limit);
	MLX5_SET(ads, ads, sl, rdma_ah_get_sl(ah));
}

static void decode_path(const void *ads, struct rdma_ah_attr *ah)
{
	if (!MLX5_GET(ads, ads, grh))
		return;

	rdma_ah_set_grh(ah, NULL, MLX5_GET(ads, ads, flow_label),
			MLX5_GET(ads, ads, src_addr_index), MLX5_GET(ads, ads, hop_limit),
			MLX5_GET(ads, ads, tclass));
	rdma_ah_set_dgid_raw(ah, MLX5_ADDR_OF(ads, ads, rgid_rip));
	rdma_ah_set_sl(ah, MLX5_GET(ads, ads, sl));
	memcpy(ah->roce.dmac, MLX5_ADDR_OF(ads, ads, rmac_47_32), ETH_ALEN);
}

/*
 * Put the attributes in @mask into a zeroed context, and return their optpar
 * bits. @remote_qpn is the peer that the QP had before this modify.
 */
u32 myna_qp_encode(void *ctx, const struct ib_qp_attr *attr, int mask, u32 qpn, u32 remote_qpn)
{
	u32 optpar = 0;

	if (mask & IB_QP_QKEY) {
		MLX5_SET(qpc, ctx, q_key, attr->qkey);
		optpar |= MLX5_QP_OPTPAR_Q_KEY;
	}
	if (mask & IB_QP_PATH_MTU) {
		MLX5_SET(qpc, ctx, mtu, attr->path_mtu);
		optpar |= MYNA_QP_OPTPAR_MTU;
	}
	if (mask & IB_QP_DEST_QPN) {
		MLX5_SET(qpc, ctx, remote_qpn, attr->dest_qp_num);
		optpar |= MYNA_QP_OPTPAR_DEST_QPN;
	}
	if (mask & IB_QP_RQ_PSN) {
		MLX5_SET(qpc, ctx, next_rcv_psn, attr->rq_psn);
		optpar |= MYNA_QP_OPTPAR_RQ_PSN;
	}
	if (mask & IB_QP_SQ_PSN) {
		MLX5_SET(qpc, ctx, next_send_psn, attr->sq_psn);
		optpar |= MYNA_QP_OPTPAR_SQ_PSN;
	}
	if (mask & IB_QP_TIMEOUT) {
		MLX5_SET(qpc, ctx, primary_address_path.ack_timeout, attr->timeout);
		optpar |= MLX5_QP_OPTPAR_ACK_TIMEOUT;
	}
	if (mask & IB_QP_RETRY_CNT) {
		MLX5_SET(qpc, ctx, retry_count, attr->retry_cnt);
		optpar |= MLX5_QP_OPTPAR_RETRY_COUNT;
	}
	if (mask & IB_QP_RNR_RETRY) {
		MLX5_SET(qpc, ctx, rnr_retry, attr->rnr_retry);
		optpar |= MLX5_QP_OPTPAR_RNR_RETRY;
	}
	if (mask & IB_QP_MIN_RNR_TIMER) {
		MLX5_SET(qpc, ctx, min_rnr_nak, attr->min_rnr_timer);
		optpar |= MLX5_QP_OPTPAR_RNR_TIMEOUT;
	}
	if (mask & IB_QP_MAX_QP_RD_ATOMIC) {
		MLX5_SET(myna_qpc, ctx, max_rd_atomic, attr->max_rd_atomic);
		optpar |= MLX5_QP_OPTPAR_SRA_MAX;
	}
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC) {
		MLX5_SET(myna_qpc, ctx, max_dest_rd_atomic, attr->max_dest_rd_atomic);
		optpar |= MLX5_QP_OPTPAR_RRA_MAX;
	}
	if (mask & IB_QP_ACCESS_FLAGS) {
		MLX5_SET(qpc, ctx, rre, !!(attr->qp_access_flags & IB_ACCESS_REMOTE_READ));
		MLX5_SET(qpc, ctx, rwe, !!(attr->qp_access_flags & IB_ACCESS_REMOTE_WRITE));
		MLX5_SET(qpc, ctx, rae, !!(attr->qp_access_flags & IB_ACCESS_REMOTE_ATOMIC));
		optpar |= MLX5_QP_OPTPAR_RRE | MLX5_QP_OPTPAR_RWE | MLX5_QP_OPTPAR_RAE;
	}
	if (mask & IB_QP_AV) {
		encode_path(MLX5_ADDR_OF(qpc, ctx, primary_address_path), &attr->ah_attr, qpn,
			    mask & IB_QP_DEST_QPN ? attr->dest_qp_num : remote_qpn);
		optpar |= MLX5_QP_OPTPAR_PRIMARY_ADDR_PATH;
	}
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify)
		optpar |= MYNA_QP_OPTPAR_DRAINED_EVENT;
	return optpar;
}

static const u8 nic_states[] = {
	[IB_QPS_RESET] = MLX5_QP_STATE_RST,
	[IB_QPS_INIT] = MLX5_QP_STATE_INIT,
	[IB_QPS_RTR] = MLX5_QP_STATE_RTR,
	[IB_QPS_RTS] = MLX5_QP_STATE_RTS,
	[IB_QPS_SQD] = MLX5_QP_STATE_SQD,
	[IB_QPS_SQE] = MLX5_QP_STATE_SQER,
	[IB_QPS_ERR] = MLX5_QP_STATE_ERR,
};

static enum ib_qp_state state_of(const void *ctx)
{
	u8 state = MLX5_GET(qpc, ctx, state);

	for (int i = 0; i < ARRAY_SIZE(nic_states); i++)
		if (nic_states[i] == state)
			return i;
	return state == MLX5_QP_STATE_SQ_DRAINING ? IB_QPS_SQD : IB_QPS_ERR;
}

/* @attr is zeroed. */
void myna_qp_decode(const void *ctx, struct ib_qp_attr *attr)
{
	attr->qkey = MLX5_GET(qpc, ctx, q_key);
	attr->path_mtu = MLX5_GET(qpc, ctx, mtu);
	attr->dest_qp_num = MLX5_GET(qpc, ctx, remote_qpn);
	attr->rq_psn = MLX5_GET(qpc, ctx, next_rcv_psn);
	attr->sq_psn = MLX5_GET(qpc, ctx, next_send_psn);
	attr->timeout = MLX5_GET(qpc, ctx, primary_address_path.ack_timeout);
	attr->retry_cnt = MLX5_GET(qpc, ctx, retry_count);
	attr->rnr_retry = MLX5_GET(qpc, ctx, rnr_retry);
	attr->min_rnr_timer = MLX5_GET(qpc, ctx, min_rnr_nak);
	attr->max_rd_atomic = MLX5_GET(myna_qpc, ctx, max_rd_atomic);
	attr->max_dest_rd_atomic = MLX5_GET(myna_qpc, ctx, max_dest_rd_atomic);
	attr->qp_state = state_of(ctx);
	attr->sq_draining = MLX5_GET(qpc, ctx, state) == MLX5_QP_STATE_SQ_DRAINING;
	attr->en_sqd_async_notify = MLX5_GET(myna_qpc, ctx, drained_event);
	attr->qp_access_flags = (MLX5_GET(qpc, ctx, rre) ? IB_ACCESS_REMOTE_READ : 0) |
				(MLX5_GET(qpc, ctx, rwe) ? IB_ACCESS_REMOTE_WRITE : 0) |
				(MLX5_GET(qpc, ctx, rae) ? IB_ACCESS_REMOTE_ATOMIC : 0);
	decode_path(MLX5_ADDR_OF(qpc, ctx, primary_address_path), &attr->ah_attr);
}

/*
 * Fill @out, a myna_qp_cmd, with the context as it is now. If the adapter does
 * not hold the QP, yet or any longer, the driver says what it knows.
 */
int myna_qp_read(struct myna_ib_qp *qp, void *out)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	u32 outlen = MLX5_ST_SZ_BYTES(myna_qp_cmd);
	bool dct = qp->st == MLX5_QP_ST_DCT;
	void *ctx = MYNA_CTX(qp, out);
	int err;

	lockdep_assert_held(&qp->mutex);
	if (qp->in_nic) {
		err = myna_cmd_query(dev, dct ? MLX5_CMD_OP_QUERY_DCT : MLX5_CMD_OP_QUERY_QP,
				     qp->ibqp.qp_num, out, outlen);
		if (!err || !myna_is_dead(dev))
			return err;
	}

	memset(out, 0, outlen);
	MLX5_SET(myna_qpc, ctx, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_qpc, ctx, qpn, qp->ibqp.qp_num);
	MLX5_SET(myna_qpc, ctx, st, qp->st);
	if (myna_is_dead(dev))
		MLX5_SET(myna_qpc, ctx, last_cause, MYNA_CAUSE_DEVICE_FATAL);
	if (dct) {
		myna_dct_describe(qp, ctx);
	} else {
		MLX5_SET(qpc, ctx, st, qp->st);
		MLX5_SET(qpc, ctx, state, MLX5_QP_STATE_ERR);
	}
	return 0;
}

static bool transition_allowed(const struct myna_ib_qp *qp, enum ib_qp_state from,
			       enum ib_qp_state to, int mask)
{
	if (qp->st != MLX5_QP_ST_DCI)
		return ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask);

	/* A DCI is an RC QP that needs neither a fixed peer nor a responder. */
	if (from == IB_QPS_RESET && to == IB_QPS_INIT)
		mask |= IB_QP_ACCESS_FLAGS;
	if (from == IB_QPS_INIT && to == IB_QPS_RTR)
		mask |= IB_QP_AV | IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
			IB_QP_MIN_RNR_TIMER;
	return ib_modify_qp_is_ok(from, to, IB_QPT_RC, mask);
}

/* The command for an allowed transition */
static u16 transition_opcode(enum ib_qp_state from, enum ib_qp_state to)
{
	switch (to) {
	case IB_QPS_RESET:
		return MLX5_CMD_OP_2RST_QP;
	case IB_QPS_INIT:
		return from == to ? MLX5_CMD_OP_INIT2INIT_QP : MLX5_CMD_OP_RST2INIT_QP;
	case IB_QPS_RTR:
		return MLX5_CMD_OP_INIT2RTR_QP;
	case IB_QPS_RTS:
		if (from == IB_QPS_SQD)
			return MLX5_CMD_OP_SQD_RTS_QP;
		if (from == IB_QPS_SQE)
			return MLX5_CMD_OP_SQERR2RTS_QP;
		return from == to ? MLX5_CMD_OP_RTS2RTS_QP : MLX5_CMD_OP_RTR2RTS_QP;
	case IB_QPS_SQD:
		return from == to ? MYNA_CMD_OP_SQD2SQD_QP : MYNA_CMD_OP_RTS2SQD_QP;
	default:
		return MLX5_CMD_OP_2ERR_QP;
	}
}

/* What a consumer that moves a QP to the error state would otherwise wait for in vain */
static void finish_for_dead_adapter(struct myna_ib_qp *qp)
{
	struct myna_ib_eq *eq = &to_myna_dev(qp->ibqp.device)->async_eq;

	if (!qp->ibqp.srq)
		return;

	spin_lock_bh(&eq->lock);
	myna_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	spin_unlock_bh(&eq->lock);
}

static int modify(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	u32 cmd[MLX5_ST_SZ_DW(myna_qp_cmd)];
	void *ctx = MYNA_CTX(qp, cmd);
	u32 qpn = qp->ibqp.qp_num;
	enum ib_qp_state from, to;
	u32 remote_qpn, optpar;
	int err;

	/* Only the adapter knows whether the QP has met an error. */
	err = myna_qp_read(qp, cmd);
	if (err)
		return err;

	from = state_of(ctx);
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	remote_qpn = MLX5_GET(qpc, ctx, remote_qpn);
	if ((mask & IB_QP_CUR_STATE && attr->cur_qp_state != from) ||
	    !transition_allowed(qp, from, to, mask))
		return -EINVAL;

	memset(cmd, 0, sizeof(cmd));
	myna_cmd_header(cmd, transition_opcode(from, to), 0, qpn);
	optpar = myna_qp_encode(ctx, attr, mask, qpn, remote_qpn);
	if (to == IB_QPS_RTR && (qp->st == MLX5_QP_ST_UD || qp->st == MLX5_QP_ST_QP1)) {
		MLX5_SET(qpc, ctx, mtu, myna_active_mtu(dev));
		optpar |= MYNA_QP_OPTPAR_MTU;
	}
	MLX5_SET(myna_qp_cmd, cmd, opt_param_mask, optpar);

	/* Consumers stop a QP in order to free its buffers, so that cannot be allowed to fail. */
	if (to == IB_QPS_RESET || to == IB_QPS_ERR)
		myna_cmd_undo(dev, cmd, sizeof(cmd));
	else
		err = myna_cmd_run(dev, cmd, sizeof(cmd), NULL);
	if (err)
		return err;

	WRITE_ONCE(qp->state, to);
	if (to == IB_QPS_RESET)
		myna_qp_rewind(qp);
	else if (to == IB_QPS_ERR && myna_is_dead(dev))
		finish_for_dead_adapter(qp);
	return 0;
}

int myna_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	int err;

	/* All that a request can hold is rate limits and ECE options. */
	err = udata ? myna_udata_read(udata, NULL, 0, 0) : 0;
	if (!err)
		err = myna_qp_check_attr(to_myna_dev(ibqp->device), attr, mask);
	if (err)
		return err;

	mutex_lock(&qp->mutex);
	if (qp->st == MLX5_QP_ST_DCT)
		err = myna_dct_modify(qp, attr, mask, udata);
	else
		err = modify(qp, attr, mask);
	mutex_unlock(&qp->mutex);
	return err;
}

int myna_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init)
{
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	u32 out[MLX5_ST_SZ_DW(myna_qp_cmd)];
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
		myna_dct_decode(qp, MYNA_CTX(qp, out), attr);
	else if (!err)
		myna_qp_decode(MYNA_CTX(qp, out), attr);
	mutex_unlock(&qp->mutex);

	attr->cur_qp_state = attr->qp_state;
	return err;
}
