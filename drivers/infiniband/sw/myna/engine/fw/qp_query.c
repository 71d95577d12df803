// SPDX-License-Identifier: GPL-2.0
/* The context of a QP or DCT as it is now. It holds no address of a ring or record. */
#include "fw.h"

static u32 id_of(const void *obj)
{
	return obj ? ((const struct myna_obj *)obj)->id : 0;
}

static u32 mtu_code(const struct myna_qp *qp)
{
	return qp->log_mtu ? qp->log_mtu - MYNA_MTU_LOG_BASE : 0;
}

static void query_path(const struct myna_qp *qp, void *ads)
{
	const struct myna_path *path = &qp->path;

	memcpy(MLX5_ADDR_OF(ads, ads, rgid_rip), &path->dgid, sizeof(path->dgid));
	memcpy(MLX5_ADDR_OF(ads, ads, rmac_47_32), path->dmac, sizeof(path->dmac));
	MLX5_SET(ads, ads, grh, !!path->sport);
	MLX5_SET(ads, ads, src_addr_index, path->gid_index);
	MLX5_SET(ads, ads, flow_label, path->flow_label);
	MLX5_SET(ads, ads, udp_sport, path->sport);
	MLX5_SET(ads, ads, tclass, path->tclass);
	MLX5_SET(ads, ads, hop_limit, path->hop_limit);
	MLX5_SET(ads, ads, sl, qp->sl);
	MLX5_SET(ads, ads, eth_prio, qp->sl);
	MLX5_SET(ads, ads, ack_timeout, qp->timeout);
	MLX5_SET(ads, ads, vhca_port_num, 1);
}

static void query_sq(const struct myna_qp *qp, void *ctx)
{
	const struct myna_sq *sq = &qp->sq;

	MLX5_SET(qpc, ctx, no_sq, !sq->size);
	MLX5_SET(qpc, ctx, cqn_snd, id_of(qp->send_cq));
	MLX5_SET(qpc, ctx, next_send_psn, sq->max);
	MLX5_SET(qpc, ctx, last_acked_psn, sq->una - 1);
	MLX5_SET(qpc, ctx, retry_count, qp->retry_count);
	MLX5_SET(qpc, ctx, rnr_retry, qp->rnr_retry);
	MLX5_SET(qpc, ctx, cur_retry_count, sq->retries);
	MLX5_SET(qpc, ctx, cur_rnr_retry, sq->rnr_retries);
	MLX5_SET(qpc, ctx, log_sra_max, qp->max_rd_atomic ? ilog2(qp->max_rd_atomic) : 0);
	if (!sq->size)
		return;

	MLX5_SET(qpc, ctx, log_sq_size, ilog2(sq->size));
	MLX5_SET(qpc, ctx, log_num_dci_stream_channels, sq->log_streams);
	MLX5_SET(qpc, ctx, log_num_dci_errored_streams, ilog2(sq->streams_may_fail + 1));
	MLX5_SET(qpc, ctx, hw_sq_wqebb_counter, sq->tail);
	MLX5_SET(qpc, ctx, sw_sq_wqebb_counter, max(myna_qp_doorbell(qp, MLX5_SND_DBR), 0));
}

static void query_rq(const struct myna_qp *qp, void *ctx)
{
	const struct myna_rq *rq = &qp->rq;

	MLX5_SET(qpc, ctx, rq_type,
		 rq->size ? MLX5_NON_ZERO_RQ : qp->srq ? MLX5_SRQ_RQ : MLX5_ZERO_LEN_RQ);
	MLX5_SET(qpc, ctx, cqn_rcv, id_of(qp->recv_cq));
	MLX5_SET(qpc, ctx, srqn_rmpn_xrqn, id_of(qp->srq));
	MLX5_SET(qpc, ctx, xrcd, id_of(qp->xrcd));
	MLX5_SET(qpc, ctx, next_rcv_psn, rq->conn.epsn);
	MLX5_SET(qpc, ctx, rmsn, rq->conn.msn);
	MLX5_SET(qpc, ctx, min_rnr_nak, qp->min_rnr);
	MLX5_SET(qpc, ctx, log_rra_max, qp->max_dest_rd_atomic ? ilog2(qp->max_dest_rd_atomic) : 0);
	MLX5_SET(qpc, ctx, rre, !!(qp->access & MLX5_PERM_REMOTE_READ));
	MLX5_SET(qpc, ctx, rwe, !!(qp->access & MLX5_PERM_REMOTE_WRITE));
	MLX5_SET(qpc, ctx, rae, !!(qp->access & MLX5_PERM_ATOMIC));
	MLX5_SET(qpc, ctx, atomic_mode, MLX5_QPC_ATOMIC_MODE_IB_SPEC);
	if (!rq->size)
		return;

	MLX5_SET(qpc, ctx, log_rq_size, ilog2(rq->size));
	MLX5_SET(qpc, ctx, log_rq_stride, rq->log_sge);
	MLX5_SET(qpc, ctx, hw_rq_counter, rq->head);
	MLX5_SET(qpc, ctx, sw_rq_counter, max(myna_qp_doorbell(qp, MLX5_RCV_DBR), 0));
}

static void query_qp(const struct myna_qp *qp, void *ctx)
{
	MLX5_SET(qpc, ctx, state, myna_qp_state(qp));
	MLX5_SET(qpc, ctx, st, qp->st);
	MLX5_SET(qpc, ctx, pm_state, MLX5_QPC_PM_STATE_MIGRATED);
	MLX5_SET(qpc, ctx, pd, id_of(qp->pd));
	MLX5_SET(qpc, ctx, rlky, qp->owner.privileged);
	MLX5_SET(qpc, ctx, mtu, mtu_code(qp));
	MLX5_SET(qpc, ctx, log_msg_max, qp->transport == MYNA_UD ? qp->log_mtu : MYNA_LOG_MAX_MSG);
	MLX5_SET(qpc, ctx, counter_set_id, id_of(qp->counters));
	MLX5_SET(qpc, ctx, uar_page, qp->watch.uarn);
	MLX5_SET(qpc, ctx, user_index, qp->user_index);
	MLX5_SET(qpc, ctx, remote_qpn, qp->remote_qpn);
	MLX5_SET(qpc, ctx, q_key, qp->qkey);
	query_path(qp, MLX5_ADDR_OF(qpc, ctx, primary_address_path));
	query_sq(qp, ctx);
	query_rq(qp, ctx);
}

/* The DC key is left out: the DCT's owner knows it, and nobody else may. */
static void query_dct(const struct myna_qp *qp, void *ctx)
{
	MLX5_SET(dctc, ctx, state,
		 myna_qp_receives(qp) ? MLX5_DCTC_STATE_ACTIVE : MLX5_DCTC_STATE_DRAINED);
	MLX5_SET(dctc, ctx, user_index, qp->user_index);
	MLX5_SET(dctc, ctx, pd, id_of(qp->pd));
	MLX5_SET(dctc, ctx, cqn, id_of(qp->recv_cq));
	MLX5_SET(dctc, ctx, srqn_xrqn, id_of(qp->srq));
	MLX5_SET(dctc, ctx, counter_set_id, id_of(qp->counters));
	MLX5_SET(dctc, ctx, rre, !!(qp->access & MLX5_PERM_REMOTE_READ));
	MLX5_SET(dctc, ctx, rwe, !!(qp->access & MLX5_PERM_REMOTE_WRITE));
	MLX5_SET(dctc, ctx, rae, !!(qp->access & MLX5_PERM_ATOMIC));
	MLX5_SET(dctc, ctx, atomic_mode, MLX5_QPC_ATOMIC_MODE_IB_SPEC);
	MLX5_SET(dctc, ctx, min_rnr_nak, qp->min_rnr);
	MLX5_SET(dctc, ctx, mtu, mtu_code(qp));
	MLX5_SET(dctc, ctx, port, 1);
	MLX5_SET(dctc, ctx, my_addr_index, qp->path.gid_index);
	MLX5_SET(dctc, ctx, tclass, qp->path.tclass);
	MLX5_SET(dctc, ctx, flow_label, qp->path.flow_label);
	MLX5_SET(dctc, ctx, eth_prio, qp->sl);
	MLX5_SET(dctc, ctx, hop_limit, qp->path.hop_limit);
	MLX5_SET(dctc, ctx, dc_access_key_violation_count, qp->dct->key_violations);
}

static enum myna_wait waiting_for(const struct myna_qp *qp)
{
	const struct myna_sq *sq = &qp->sq;

	if (!myna_qp_sends(qp))
		return MYNA_WAIT_NONE;
	if (myna_sq_paging(sq))
		return MYNA_WAIT_PAGE;
	if (sq->stalled)
		return MYNA_WAIT_LINK;
	if (!sq->wait && sq->una != sq->max)
		return sq->paused ?: MYNA_WAIT_ACK;
	return sq->wait;
}

/* What a ConnectX's contexts have no place for */
static void query_transport(const struct myna_qp *qp, void *out)
{
	const struct myna_gid *gid = &qp->eng->gids[qp->path.gid_index];
	const struct myna_sq *sq = &qp->sq;

	MLX5_SET(myna_query_qp_out, out, last_syndrome, qp->last_syndrome);
	MLX5_SET(myna_query_qp_out, out, last_cause, qp->last_cause);
	MLX5_SET(myna_query_qp_out, out, local_copy, qp->local_copy);
	MLX5_SET(myna_query_qp_out, out, drained_event, qp->drained_event);
	MLX5_SET(myna_query_qp_out, out, early_packets, qp->rq.conn.num_early);
	MLX5_SET(myna_query_qp_out, out, rnr_naks_sent, qp->rq.rnr_naks);
	MLX5_SET(myna_query_qp_out, out, dc_sessions, qp->dct ? qp->dct->nsessions : 0);
	if ((qp->dct || qp->path.sport) && gid->valid && gid->has_vlan) {
		MLX5_SET(myna_query_qp_out, out, vlan_valid, 1);
		MLX5_SET(myna_query_qp_out, out, vlan_id, gid->vlan_id);
	}
	if (!sq->size)
		return;

	MLX5_SET(myna_query_qp_out, out, sq_completed, sq->head);
	MLX5_SET(myna_query_qp_out, out, wait, waiting_for(qp));
	MLX5_SET(myna_query_qp_out, out, rd_atomic_in_flight, sq->nreads);
	MLX5_SET(myna_query_qp_out, out, congestion_window, sq->cwnd.size);
	MLX5_SET(myna_query_qp_out, out, round_trip_us, sq->cwnd.srtt / NSEC_PER_USEC);
	MLX5_SET(myna_query_qp_out, out, rnr_naks_received, sq->rnr_naks);
	MLX5_SET(myna_query_qp_out, out, retransmitted_packets, sq->retransmits);
}

/* Fill the context at @ctx and, if given, the rest of a vendor reply, at one moment. */
static int query(struct myna_qp *qp, void *ctx, void *vendor_out)
{
	myna_qp_lock(qp);
	if (qp->dct)
		query_dct(qp, ctx);
	else
		query_qp(qp, ctx);
	if (vendor_out)
		query_transport(qp, vendor_out);
	myna_qp_unlock(qp);
	return 0;
}

int myna_qp_query(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;

	if (qp->dct)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	return query(qp, MLX5_ADDR_OF(query_qp_out, cmd->out, qpc), NULL);
}

int myna_dct_query(struct myna_cmd *cmd)
{
	struct myna_qp *qp = cmd->obj;

	if (!qp->dct)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	return query(qp, MLX5_ADDR_OF(query_dct_out, cmd->out, dct_context_entry), NULL);
}

int myna_qp_query_vendor(struct myna_cmd *cmd)
{
	return query(cmd->obj, MLX5_ADDR_OF(myna_query_qp_out, cmd->out, hw), cmd->out);
}
