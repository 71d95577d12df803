// SPDX-License-Identifier: GPL-2.0
/*
 * Building dumps of version 1 from the adapter's queries.
 *
 * A dump gets only the fields that are named here, so that no address, DC key or
 * placeholder shows whatever a firmware returns. Where the adapter rounds or drops
 * an attribute, the dump has the value that was set.
 */
#include "verbs.h"

#define LOG_MAX_MESSAGE		31

/* Each function has a context of the adapter's in @from, and the dump in @dump. */
#define COPY(layout, field)	MLX5_SET(layout, dump, field, MLX5_GET(layout, from, field))
#define COPY_BYTES(layout, field, size) \
	memcpy(MLX5_ADDR_OF(layout, dump, field), MLX5_ADDR_OF(layout, from, field), size)
#define COPY_TAIL(field) \
	MLX5_SET(myna_qpc, dump, field, MLX5_GET(myna_query_qp_out, from, field))

static u8 log_depth(u8 depth)
{
	return depth ? ilog2(depth) : 0;
}

/* The port's counter set is 0 in a dump. */
static u8 counter_set(const struct myna_ib_qp *qp)
{
	return qp->counting_in == to_myna_dev(qp->ibqp.device)->port_counters ? 0 : qp->counting_in;
}

static void dump_path(const struct myna_ib_qp *qp, const void *from, void *dump)
{
	COPY_BYTES(ads, rgid_rip, sizeof(union ib_gid));
	COPY_BYTES(ads, rmac_47_32, ETH_ALEN);
	COPY(ads, src_addr_index);
	COPY(ads, flow_label);
	COPY(ads, udp_sport);
	COPY(ads, tclass);
	COPY(ads, hop_limit);
	COPY(ads, ack_timeout);
	MLX5_SET(ads, dump, grh, qp->set.has_path);
	MLX5_SET(ads, dump, sl, qp->set.sl);
	MLX5_SET(ads, dump, vhca_port_num, MYNA_PORT);
}

static void dump_requester(const struct myna_ib_qp *qp, const void *from, void *dump)
{
	COPY(qpc, next_send_psn);
	COPY(qpc, last_acked_psn);
	COPY(qpc, retry_count);
	COPY(qpc, rnr_retry);
	COPY(qpc, cur_retry_count);
	COPY(qpc, cur_rnr_retry);
	MLX5_SET(qpc, dump, log_sra_max, log_depth(qp->set.max_rd_atomic));
	MLX5_SET(qpc, dump, no_sq, !qp->sq.size);
	if (!qp->sq.size)
		return;

	COPY(qpc, cqn_snd);
	COPY(qpc, log_sq_size);
	COPY(qpc, hw_sq_wqebb_counter);
	COPY(qpc, sw_sq_wqebb_counter);
	if (qp->uar)
		COPY(qpc, uar_page);
}

static void dump_responder(const struct myna_ib_qp *qp, const void *from, void *dump)
{
	bool shares = qp->ibqp.srq && qp->st != MLX5_QP_ST_XRC && qp->st != MLX5_QP_ST_DCI;

	COPY(qpc, next_rcv_psn);
	COPY(qpc, rmsn);
	MLX5_SET(qpc, dump, min_rnr_nak, qp->set.min_rnr_timer);
	MLX5_SET(qpc, dump, log_rra_max, log_depth(qp->set.max_dest_rd_atomic));
	MLX5_SET(qpc, dump, rre, !!(qp->set.access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(qpc, dump, rwe, !!(qp->set.access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(qpc, dump, rae, !!(qp->set.access & IB_ACCESS_REMOTE_ATOMIC));
	MLX5_SET(qpc, dump, atomic_mode, MLX5_QPC_ATOMIC_MODE_IB_SPEC);
	MLX5_SET(qpc, dump, rq_type, MLX5_ZERO_LEN_RQ);
	if (qp->ibqp.qp_type == IB_QPT_XRC_TGT)
		COPY(qpc, xrcd);
	if (qp->rq.size || shares)
		COPY(qpc, cqn_rcv);
	if (shares) {
		MLX5_SET(qpc, dump, rq_type, MLX5_SRQ_RQ);
		COPY(qpc, srqn_rmpn_xrqn);
	} else if (qp->rq.size) {
		MLX5_SET(qpc, dump, rq_type, MLX5_NON_ZERO_RQ);
		COPY(qpc, log_rq_size);
		COPY(qpc, log_rq_stride);
		COPY(qpc, hw_rq_counter);
		COPY(qpc, sw_rq_counter);
	}
}

static void dump_qpc(const struct myna_ib_qp *qp, const void *from, void *dump)
{
	u8 mtu = MLX5_GET(qpc, from, mtu);

	COPY(qpc, mtu);
	COPY(qpc, remote_qpn);
	COPY(qpc, q_key);
	if (qp->ibqp.qp_type != IB_QPT_XRC_TGT)
		COPY(qpc, pd);
	if (!myna_qp_is_datagram(qp))
		MLX5_SET(qpc, dump, log_msg_max, LOG_MAX_MESSAGE);
	else if (mtu)
		MLX5_SET(qpc, dump, log_msg_max, MYNA_MTU_LOG_BASE + mtu);
	MLX5_SET(qpc, dump, pm_state, MLX5_QPC_PM_STATE_MIGRATED);
	MLX5_SET(qpc, dump, rlky, myna_qp_is_privileged(qp));
	MLX5_SET(qpc, dump, counter_set_id, counter_set(qp));
	MLX5_SET(qpc, dump, user_index, qp->user_index);
	dump_path(qp, MLX5_ADDR_OF(qpc, from, primary_address_path),
		  MLX5_ADDR_OF(qpc, dump, primary_address_path));
	dump_requester(qp, from, dump);
	dump_responder(qp, from, dump);
}

static void dump_dctc(const struct myna_ib_qp *qp, const void *from, void *dump)
{
	COPY(dctc, pd);
	COPY(dctc, cqn);
	COPY(dctc, srqn_xrqn);
	COPY(dctc, min_rnr_nak);
	COPY(dctc, mtu);
	COPY(dctc, my_addr_index);
	COPY(dctc, tclass);
	COPY(dctc, flow_label);
	COPY(dctc, hop_limit);
	COPY(dctc, dc_access_key_violation_count);
	MLX5_SET(dctc, dump, counter_set_id, counter_set(qp));
	MLX5_SET(dctc, dump, atomic_mode, MLX5_QPC_ATOMIC_MODE_IB_SPEC);
}

static void dump_tail(const void *from, void *dump)
{
	COPY_TAIL(rd_atomic_in_flight);
	COPY_TAIL(last_syndrome);
	COPY_TAIL(wait);
	COPY_TAIL(local_copy);
	COPY_TAIL(drained_event);
	COPY_TAIL(sq_completed);
	COPY_TAIL(congestion_window);
	COPY_TAIL(vlan_valid);
	COPY_TAIL(vlan_id);
	COPY_TAIL(early_packets);
	COPY_TAIL(round_trip_us);
	COPY_TAIL(dc_sessions);
	COPY_TAIL(rnr_naks_sent);
	COPY_TAIL(rnr_naks_received);
	COPY_TAIL(retransmitted_packets);
}

/* What a dump has even if the adapter does not hold the QP */
static void dump_identity(const struct myna_ib_qp *qp, const void *from, void *dump)
{
	MLX5_SET(myna_qpc, dump, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_qpc, dump, qpn, qp->ibqp.qp_num);
	MLX5_SET(myna_qpc, dump, st, qp->st);
	COPY_TAIL(last_cause);

	from = MYNA_QP_CONTEXT(from);
	if (qp->st != MLX5_QP_ST_DCT) {
		COPY(qpc, state);
		MLX5_SET(qpc, dump, st, qp->st);
		return;
	}

	COPY(dctc, state);
	MLX5_SET(dctc, dump, user_index, qp->user_index);
	MLX5_SET(dctc, dump, port, MYNA_PORT);
	MLX5_SET(dctc, dump, rre, !!(qp->set.access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(dctc, dump, rwe, !!(qp->set.access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(dctc, dump, rae, !!(qp->set.access & IB_ACCESS_REMOTE_ATOMIC));
}

int myna_dump_qp(struct myna_ib_qp *qp, void *dump)
{
	u32 out[MLX5_ST_SZ_DW(myna_query_qp_out)];
	int err;

	mutex_lock(&qp->mutex);
	err = myna_qp_read(qp, out);
	if (!err)
		dump_identity(qp, out, dump);
	if (!err && qp->in_adapter && !READ_ONCE(to_myna_dev(qp->ibqp.device)->failed)) {
		if (qp->st == MLX5_QP_ST_DCT)
			dump_dctc(qp, MYNA_QP_CONTEXT(out), dump);
		else
			dump_qpc(qp, MYNA_QP_CONTEXT(out), dump);
		dump_tail(out, dump);
		MLX5_SET(myna_qpc, dump, max_rd_atomic, qp->set.max_rd_atomic);
		MLX5_SET(myna_qpc, dump, max_dest_rd_atomic, qp->set.max_dest_rd_atomic);
	}
	mutex_unlock(&qp->mutex);
	return err;
}

/* The driver keeps no attributes of a DEVX user's QP, so this is the adapter's own account. */
int myna_dump_devx_qp(struct myna_ib_dev *dev, u32 qpn, bool dct, void *dump)
{
	u32 from[MLX5_ST_SZ_DW(myna_query_qp_out)] = {};
	int err = myna_qp_read_adapter(dev, qpn, dct, from);

	if (err)
		return err;

	memcpy(dump, MYNA_QP_CONTEXT(from), dct ? MLX5_ST_SZ_BYTES(dctc) : MLX5_ST_SZ_BYTES(qpc));
	if (dct) {
		MLX5_SET64(dctc, dump, dc_access_key, 0);
	} else {
		MLX5_SET64(qpc, dump, dbr_addr, 0);
		MLX5_SET64(qpc, dump, dc_access_key, 0);
		MLX5_SET(myna_qpc, dump, max_rd_atomic, BIT(MLX5_GET(qpc, dump, log_sra_max)));
		MLX5_SET(myna_qpc, dump, max_dest_rd_atomic, BIT(MLX5_GET(qpc, dump, log_rra_max)));
	}
	MLX5_SET(myna_qpc, dump, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_qpc, dump, qpn, qpn);
	MLX5_SET(myna_qpc, dump, st, dct ? MLX5_QP_ST_DCT : MLX5_GET(qpc, dump, st));
	COPY_TAIL(last_cause);
	dump_tail(from, dump);
	return 0;
}

int myna_dump_cq(struct myna_ib_cq *cq, void *dump)
{
	void *out = myna_cmd_query(to_myna_dev(cq->ibcq.device), MLX5_CMD_OP_QUERY_CQ, 0,
				   cq->bus.cqn, MLX5_ST_SZ_BYTES(query_cq_out));
	const void *from;

	if (IS_ERR(out))
		return PTR_ERR(out);

	from = MLX5_ADDR_OF(query_cq_out, out, cq_context);
	MLX5_SET(myna_cqc, dump, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_cqc, dump, cqn, cq->bus.cqn);
	COPY(cqc, status);
	COPY(cqc, st);
	COPY(cqc, oi);
	COPY(cqc, cqe_sz);
	COPY(cqc, c_eqn_or_apu_element);
	COPY(cqc, log_cq_size);
	COPY(cqc, log_page_size);
	COPY(cqc, cq_period);
	COPY(cqc, cq_max_count);
	COPY(cqc, last_solicit_index);
	COPY(cqc, producer_counter);
	COPY(cqc, consumer_counter);
	if (cq->uar)
		COPY(cqc, uar_page);
	kfree(out);
	return 0;
}

static void dump_region(const struct myna_ib_mr *mr, const void *from, void *dump)
{
	COPY(mkc, lr);
	COPY(mkc, lw);
	COPY(mkc, rr);
	COPY(mkc, rw);
	COPY(mkc, a);
	if (mr->kind == MYNA_IB_MR_DMA)
		return;

	COPY(mkc, log_page_size);
	COPY_BYTES(mkc, len, sizeof(u64));
	/* A fast registration starts at a DMA address, which may be a kernel pointer. */
	if (mr->kind == MYNA_IB_MR_FAST)
		return;

	COPY_BYTES(mkc, start_addr, sizeof(u64));
	MLX5_SET(myna_mkc, dump, first_byte_offset, mr->first_byte);
}

int myna_dump_mr(struct myna_ib_mr *mr, void *dump)
{
	struct myna_ib_dev *dev = to_myna_dev(mr->ibmr.device);
	u32 index = READ_ONCE(mr->ibmr.lkey) >> 8;
	bool fast = mr->kind == MYNA_IB_MR_FAST;
	const void *from;
	void *out;

	out = myna_cmd_query(dev, MLX5_CMD_OP_QUERY_MKEY, 0, index,
			     MLX5_ST_SZ_BYTES(query_mkey_out));
	if (IS_ERR(out))
		return PTR_ERR(out);

	from = MLX5_ADDR_OF(query_mkey_out, out, memory_key_mkey_entry);
	MLX5_SET(myna_mkc, dump, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_mkc, dump, index, index);
	if (mr->kind == MYNA_IB_MR_USER)
		MLX5_SET(myna_mkc, dump, bind_enable,
			 mr->access & IB_ACCESS_MW_BIND || !dev->caps.vendor);
	COPY(mkc, pd);
	COPY(mkc, free);
	COPY(mkc, mkey_7_0);
	COPY(mkc, access_mode_1_0);
	MLX5_SET(mkc, dump, qpn, MYNA_24BIT);
	MLX5_SET(mkc, dump, length64, mr->kind == MYNA_IB_MR_DMA);
	MLX5_SET(mkc, dump, umr_en, fast);
	MLX5_SET(mkc, dump, en_rinval, fast);
	MLX5_SET(mkc, dump, translations_octword_size, DIV_ROUND_UP(mr->max_pages, 2));
	/* A fast key that has never been registered has no rights and no pages. */
	if (!fast || !MLX5_GET(mkc, from, free) || MLX5_GET64(mkc, from, len))
		dump_region(mr, from, dump);
	kfree(out);
	return 0;
}

static void dump_position(void *dump, u16 producer, u16 consumer)
{
	MLX5_SET(myna_srqc, dump, producer_counter, producer);
	MLX5_SET(myna_srqc, dump, consumer_counter, consumer);
	MLX5_SET(srqc, dump, wqe_cnt, (u16)(producer - consumer));
}

static int dump_vendor_position(struct myna_ib_srq *srq, void *dump)
{
	void *out = myna_cmd_query(to_myna_dev(srq->ibsrq.device), MYNA_CMD_OP_QUERY_SRQ, 0,
				   srq->srqn, MLX5_ST_SZ_BYTES(myna_query_srq_out));

	if (IS_ERR(out))
		return PTR_ERR(out);

	dump_position(dump, MLX5_GET(myna_query_srq_out, out, producer_counter),
		      MLX5_GET(myna_query_srq_out, out, consumer_counter));
	MLX5_SET(myna_srqc, dump, next_wqe_index,
		 MLX5_GET(myna_query_srq_out, out, next_wqe_index));
	kfree(out);
	return 0;
}

int myna_dump_srq(struct myna_ib_srq *srq, void *dump)
{
	void *out = myna_srq_read(srq);
	const void *from;

	if (IS_ERR(out))
		return PTR_ERR(out);

	MLX5_SET(myna_srqc, dump, version, MYNA_DUMP_VERSION);
	MLX5_SET(myna_srqc, dump, srqn, srq->srqn);
	MLX5_SET(myna_srqc, dump, user_index, srq->user_index);
	MLX5_SET(srqc, dump, log_srq_size, ilog2(srq->size));
	MLX5_SET(srqc, dump, log_rq_stride, srq->log_stride - ilog2(MLX5_SEND_WQE_DS));
	if (srq->ibsrq.srq_type == IB_SRQT_XRC) {
		/* These fields are in the same places in the two contexts. */
		from = MLX5_ADDR_OF(query_xrc_srq_out, out, xrc_srq_context_entry);
		COPY(srqc, log_page_size);
		COPY(srqc, pd);
		COPY(srqc, xrcd);
		COPY(srqc, cqn);
		COPY(srqc, lwm);
		COPY(srqc, wqe_cnt);
	} else {
		from = MLX5_ADDR_OF(query_rmp_out, out, rmp_context.wq);
		MLX5_SET(srqc, dump, log_page_size, MLX5_GET(wq, from, log_wq_pg_sz));
		MLX5_SET(srqc, dump, pd, MLX5_GET(wq, from, pd));
		MLX5_SET(srqc, dump, lwm, MLX5_GET(wq, from, lwm));
		dump_position(dump, MLX5_GET(wq, from, sw_counter), MLX5_GET(wq, from, hw_counter));
	}
	kfree(out);
	return to_myna_dev(srq->ibsrq.device)->caps.vendor ? dump_vendor_position(srq, dump) : 0;
}
