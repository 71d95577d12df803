// SPDX-License-Identifier: GPL-2.0
/* Modifying a QP: checking its attributes, and putting them in a transition's command. */
#include "verbs.h"

#define MAX_RETRIES	7
#define MAX_TIMER	31
#define LOG_ACK_EVERY	8	/* packets */

#define OPT(name)	MLX5_QP_OPTPAR_##name
#define RIGHTS		(OPT(RRE) | OPT(RWE) | OPT(RAE))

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
	    (mask & IB_QP_AV && myna_check_address(&attr->ah_attr)) ||
	    exceeds(mask, IB_QP_STATE, attr->qp_state, IB_QPS_ERR) ||
	    exceeds(mask, IB_QP_PATH_MTU, attr->path_mtu, IB_MTU_4096) ||
	    exceeds(mask, IB_QP_PKEY_INDEX, attr->pkey_index, 0) ||
	    exceeds(mask, IB_QP_DEST_QPN, attr->dest_qp_num, MYNA_24BIT) ||
	    exceeds(mask, IB_QP_TIMEOUT, attr->timeout, MAX_TIMER) ||
	    exceeds(mask, IB_QP_MIN_RNR_TIMER, attr->min_rnr_timer, MAX_TIMER) ||
	    exceeds(mask, IB_QP_RETRY_CNT, attr->retry_cnt, MAX_RETRIES) ||
	    exceeds(mask, IB_QP_RNR_RETRY, attr->rnr_retry, MAX_RETRIES) ||
	    exceeds(mask, IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, dev->caps.max_rd_atomic) ||
	    exceeds(mask, IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, caps->max_qp_rd_atom))
		return -EINVAL;
	return 0;
}

/* Note the attributes in @mask that the adapter will not give back as they were set. */
static void note_settings(struct myna_ib_qp_settings *set, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_DEST_QPN)
		set->remote_qpn = attr->dest_qp_num;
	if (mask & IB_QP_ACCESS_FLAGS)
		set->access = attr->qp_access_flags;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		set->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		set->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & IB_QP_MIN_RNR_TIMER)
		set->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_AV) {
		set->sl = rdma_ah_get_sl(&attr->ah_attr);
		set->has_path = true;
	}
}

static void encode_path(const struct myna_ib_qp *qp, const struct rdma_ah_attr *ah, u32 remote_qpn,
			void *ads)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(ah);
	u32 flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;

	memcpy(MLX5_ADDR_OF(ads, ads, rgid_rip), &grh->dgid, sizeof(grh->dgid));
	memcpy(MLX5_ADDR_OF(ads, ads, rmac_47_32), ah->roce.dmac, ETH_ALEN);
	MLX5_SET(ads, ads, src_addr_index, grh->sgid_index);
	MLX5_SET(ads, ads, flow_label, flow_label);
	MLX5_SET(ads, ads, tclass, grh->traffic_class);
	MLX5_SET(ads, ads, hop_limit, grh->hop_limit);
	MLX5_SET(ads, ads, eth_prio, rdma_ah_get_sl(ah) & MYNA_ETH_PRIO);
	if (!myna_is_roce_v2(grh))
		return;

	MLX5_SET(ads, ads, dscp, grh->traffic_class >> 2);
	/* A DCI takes its port from each WQE. The one here is only for myna's dumps. */
	if (qp->st != MLX5_QP_ST_DCI || to_myna_dev(qp->ibqp.device)->caps.vendor)
		MLX5_SET(ads, ads, udp_sport,
			 rdma_get_udp_sport(flow_label, qp->ibqp.qp_num, remote_qpn));
}

/* A context cannot say that the responder has no resources, so it gets no right that needs any. */
static void encode_rights(const struct myna_ib_dev *dev, const struct myna_ib_qp_settings *set,
			  void *qpc)
{
	int access = set->max_dest_rd_atomic ? set->access : set->access & IB_ACCESS_REMOTE_WRITE;

	MLX5_SET(qpc, qpc, rre, !!(access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(qpc, qpc, rwe, !!(access & IB_ACCESS_REMOTE_WRITE));
	if (access & IB_ACCESS_REMOTE_ATOMIC) {
		MLX5_SET(qpc, qpc, rae, 1);
		MLX5_SET(qpc, qpc, atomic_mode, dev->caps.qp_atomic_mode);
	}
}

/* A ConnectX knows its port's MTU. myna's firmware has it from each datagram QP's context. */
static enum ib_mtu datagram_mtu(const struct myna_ib_dev *dev, const struct myna_ib_qp *qp)
{
	if (dev->caps.vendor)
		return myna_active_mtu(dev);
	return qp->st == MLX5_QP_ST_QP1 ? IB_MTU_256 : IB_MTU_4096;
}

/* Put the attributes in @mask into a zeroed context. @set already has the new settings. */
static void encode(const struct myna_ib_qp *qp, const struct myna_ib_qp_settings *set,
		   const struct ib_qp_attr *attr, int mask, void *qpc)
{
	const struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	void *ads = MLX5_ADDR_OF(qpc, qpc, primary_address_path);

	myna_qp_name_owners(qp, qpc);
	MLX5_SET(qpc, qpc, log_ack_req_freq, LOG_ACK_EVERY);
	if (myna_qp_is_datagram(qp) || qp->st == MLX5_QP_ST_REG_UMR) {
		MLX5_SET(qpc, qpc, mtu, datagram_mtu(dev, qp));
		MLX5_SET(qpc, qpc, log_msg_max, MYNA_MTU_LOG_BASE + MLX5_GET(qpc, qpc, mtu));
	} else if (mask & IB_QP_PATH_MTU) {
		MLX5_SET(qpc, qpc, mtu, attr->path_mtu);
		MLX5_SET(qpc, qpc, log_msg_max, dev->caps.log_max_msg);
	}

	if (mask & (IB_QP_PORT | IB_QP_AV) || qp->st == MLX5_QP_ST_QP1)
		MLX5_SET(ads, ads, vhca_port_num, MYNA_PORT);
	if (mask & IB_QP_AV)
		encode_path(qp, &attr->ah_attr, set->remote_qpn, ads);
	if (mask & IB_QP_TIMEOUT)
		MLX5_SET(ads, ads, ack_timeout, attr->timeout);
	if (mask & IB_QP_QKEY)
		MLX5_SET(qpc, qpc, q_key, attr->qkey);
	if (mask & IB_QP_DEST_QPN)
		MLX5_SET(qpc, qpc, remote_qpn, attr->dest_qp_num);
	if (mask & IB_QP_RQ_PSN)
		MLX5_SET(qpc, qpc, next_rcv_psn, attr->rq_psn);
	if (mask & IB_QP_SQ_PSN)
		MLX5_SET(qpc, qpc, next_send_psn, attr->sq_psn);
	if (mask & IB_QP_RETRY_CNT)
		MLX5_SET(qpc, qpc, retry_count, attr->retry_cnt);
	if (mask & IB_QP_RNR_RETRY)
		MLX5_SET(qpc, qpc, rnr_retry, attr->rnr_retry);
	if (mask & IB_QP_MIN_RNR_TIMER)
		MLX5_SET(qpc, qpc, min_rnr_nak, attr->min_rnr_timer);
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		MLX5_SET(qpc, qpc, log_sra_max,
			 min_t(u8, order_base_2(attr->max_rd_atomic), dev->caps.log_max_rd_atomic));
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		MLX5_SET(qpc, qpc, log_rra_max, order_base_2(attr->max_dest_rd_atomic));
	if (mask & (IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC))
		encode_rights(dev, set, qpc);
}

/* The bits of opt_param_mask for the attributes in @mask */
static u32 optional_fields(int mask)
{
	static const struct {
		int attr;
		u32 fields;
	} map[] = {
		{ IB_QP_ACCESS_FLAGS, RIGHTS },
		{ IB_QP_MAX_DEST_RD_ATOMIC, OPT(RRA_MAX) | RIGHTS },
		{ IB_QP_MAX_QP_RD_ATOMIC, OPT(SRA_MAX) },
		{ IB_QP_AV, OPT(PRIMARY_ADDR_PATH) },
		{ IB_QP_PORT, OPT(PRI_PORT) },
		{ IB_QP_PKEY_INDEX, OPT(PKEY_INDEX) },
		{ IB_QP_QKEY, OPT(Q_KEY) },
		{ IB_QP_TIMEOUT, OPT(ACK_TIMEOUT) },
		{ IB_QP_RETRY_CNT, OPT(RETRY_COUNT) },
		{ IB_QP_RNR_RETRY, OPT(RNR_RETRY) },
		{ IB_QP_MIN_RNR_TIMER, OPT(RNR_TIMEOUT) },
		{ IB_QP_PATH_MIG_STATE, OPT(PM_STATE) },
	};
	u32 fields = 0;

	for (int i = 0; i < ARRAY_SIZE(map); i++)
		if (mask & map[i].attr)
			fields |= map[i].fields;
	return fields;
}

/* A transition implies its required attributes, and its mask may name only its optional ones. */
static u32 optional_for(u16 opcode, u8 st)
{
	u32 fields = RIGHTS | OPT(Q_KEY);

	switch (opcode) {
	case MYNA_CMD_OP_SQD2SQD_QP:
		return U32_MAX;
	case MLX5_CMD_OP_INIT2INIT_QP:
		fields |= OPT(PKEY_INDEX) | OPT(PRI_PORT);
		break;
	case MLX5_CMD_OP_INIT2RTR_QP:
		fields |= OPT(PKEY_INDEX);
		break;
	case MLX5_CMD_OP_RTR2RTS_QP:
	case MLX5_CMD_OP_RTS2RTS_QP:
		fields |= OPT(RNR_TIMEOUT) | OPT(PM_STATE);
		break;
	case MLX5_CMD_OP_SQD_RTS_QP:
	case MLX5_CMD_OP_SQERR2RTS_QP:
		fields |= OPT(RNR_TIMEOUT);
		break;
	default:
		return 0;
	}

	if (st == MLX5_QP_ST_DCI || st == MLX5_QP_ST_QP1)
		return 0;
	return st == MLX5_QP_ST_UC ? fields & ~(OPT(RRE) | OPT(RAE)) : fields;
}

static bool transition_allowed(const struct myna_ib_qp *qp, enum ib_qp_state from,
			       enum ib_qp_state to, int mask)
{
	/* Only umr.c has such a QP, and the core has no rules for its type. */
	if (qp->st == MLX5_QP_ST_REG_UMR)
		return true;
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

/*
 * The adapter moves a QP by itself, to SQE or ERR. It need not be asked when it would
 * refuse the wrong transition anyway, or when any state will do.
 */
static int current_state(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	bool stops = mask & IB_QP_STATE &&
		     (attr->qp_state == IB_QPS_RESET || attr->qp_state == IB_QPS_ERR);
	u32 out[MLX5_ST_SZ_DW(myna_query_qp_out)];

	if (!(mask & IB_QP_CUR_STATE) && (stops || qp->state < IB_QPS_RTS) &&
	    !READ_ONCE(to_myna_dev(qp->ibqp.device)->failed))
		return qp->state;
	return myna_qp_read(qp, out) ?: (int)myna_qpc_state(MYNA_QP_CONTEXT(out));
}

/* Consumers stop a QP in order to free its buffers, so an adapter that refuses is halted. */
static int stop(struct myna_ib_qp *qp, enum ib_qp_state to)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);

	if (!myna_cmd_destroy_for(dev, qp->devx, transition_opcode(qp->state, to), qp->qpn))
		return -EIO;

	WRITE_ONCE(qp->state, to);
	if (to == IB_QPS_RESET) {
		qp->set = (struct myna_ib_qp_settings){};
		myna_qp_rewind(qp);
	} else if (myna_is_halted(dev) && qp->ibqp.srq) {
		/* The consumer would wait for this in vain. */
		myna_post_event(dev, &qp->listener, IB_EVENT_QP_LAST_WQE_REACHED);
	}
	return 0;
}

static int advance(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, int mask, u16 opcode)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	/* Every transition with a context has this layout. */
	u32 in[MLX5_ST_SZ_DW(rts2rts_qp_in)] = {};
	void *qpc = MLX5_ADDR_OF(rts2rts_qp_in, in, qpc);
	struct myna_ib_qp_settings set = qp->set;
	u16 op_mod = 0;
	int err;

	note_settings(&set, attr, mask);
	if (opcode == MYNA_CMD_OP_RTS2SQD_QP) {
		set.drained_event = mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify;
		op_mod = set.drained_event ? MYNA_QP_OPMOD_DRAINED_EVENT : 0;
	}

	myna_cmd_header(in, opcode, op_mod, qp->qpn);
	/* The vendor commands are for the driver alone. */
	if (opcode != MYNA_CMD_OP_RTS2SQD_QP && opcode != MYNA_CMD_OP_SQD2SQD_QP)
		myna_cmd_set_owner(in, qp->devx);
	MLX5_SET(rts2rts_qp_in, in, opt_param_mask,
		 optional_fields(mask) & optional_for(opcode, qp->st));
	encode(qp, &set, attr, mask, qpc);
	if (opcode == MLX5_CMD_OP_RST2INIT_QP) {
		MLX5_SET(qpc, qpc, counter_set_id, qp->counter_set);
		MLX5_SET(qpc, qpc, rlky, myna_qp_is_privileged(qp));
		if (qp->rq.size)
			MLX5_SET64(qpc, qpc, dbr_addr, qp->record.dma);
	}

	err = myna_cmd_run(dev, in, sizeof(in), NULL);
	if (err)
		return err;

	qp->set = set;
	if (opcode == MLX5_CMD_OP_RST2INIT_QP)
		qp->counting_in = qp->counter_set;
	return 0;
}

static int modify(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	int from = current_state(qp, attr, mask);
	enum ib_qp_state to;
	int err;

	if (from < 0)
		return from;

	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if ((mask & IB_QP_CUR_STATE && attr->cur_qp_state != from) ||
	    !transition_allowed(qp, from, to, mask))
		return -EINVAL;
	if (to == IB_QPS_RESET || to == IB_QPS_ERR)
		return stop(qp, to);
	if (to == IB_QPS_SQD && !to_myna_dev(qp->ibqp.device)->caps.vendor)
		return -EOPNOTSUPP;

	err = advance(qp, attr, mask, transition_opcode(from, to));
	if (err)
		return err;

	WRITE_ONCE(qp->state, to);
	/* If this fails, the QP works all the same, and counts where it did. */
	myna_qp_sync_counters(qp);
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
