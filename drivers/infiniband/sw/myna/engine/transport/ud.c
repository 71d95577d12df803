// SPDX-License-Identifier: GPL-2.0
/* Receiving datagrams, and finding the QPs of a multicast group. */
#include "responder.h"

static void describe_source(struct mlx5_cqe64 *cqe, const struct myna_rx *rx,
			    const struct myna_pkt *pkt)
{
	const struct myna_gid *gid = &rx->eng->gids[rx->from.gid_index];
	u32 l3 = myna_gid_is_ipv4(rx->to) ? MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4 :
					    MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6;

	if (gid->v1)
		l3 = MLX5_CQE_ROCE_L3_HEADER_TYPE_GRH;
	cqe->flags_rqpn = cpu_to_be32(MYNA_CQE_GRH | FIELD_PREP(MYNA_CQE_L3_TYPE, l3) | pkt->sqpn);
	if (gid->has_vlan) {
		cqe->l4_l3_hdr_type = MYNA_CQE_VLAN;
		cqe->vlan_info = cpu_to_be16(gid->vlan_id);
	}
}

/* Returns 0, or the cause for which the payload could not be read. */
int myna_receive_ud(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt)
{
	struct mlx5_cqe64 cqe = { .byte_cnt = cpu_to_be32(MYNA_GRH_SIZE + pkt->len) };
	struct myna_conn *conn = &qp->rq.conn;
	u8 grh[MYNA_GRH_SIZE];
	struct myna_buf header = myna_buf_flat(grh);
	int cause;

	if (pkt->qkey != qp->qkey) {
		myna_count(qp->counters, DROP_QKEY, 1);
		return 0;
	}
	if (!myna_recv_take(conn, 0)) {
		myna_count(qp->counters, DROP_NO_RECEIVE, 1);
		return 0;
	}

	if (rx->eng->gids[rx->from.gid_index].v1)
		myna_wire_grh_v1(grh, &rx->from, rx->to, myna_wire_size(pkt));
	else
		myna_wire_grh(grh, &rx->from, rx->to, myna_wire_size(pkt));
	cause = myna_recv_scatter(conn, 0, &header, MYNA_GRH_SIZE, true) ?:
		myna_recv_scatter(conn, MYNA_GRH_SIZE, &pkt->data, pkt->len, true);
	if (!cause) {
		describe_source(&cqe, rx, pkt);
		if (qp->st == MLX5_QP_ST_QP1)
			cqe.pkey = cpu_to_be32(MYNA_DEFAULT_PKEY);
		myna_recv_complete(conn, &cqe, pkt);
		myna_qp_delivered(qp);
	} else if (cause & MYNA_SOURCE_FAULT) {
		return cause & ~MYNA_SOURCE_FAULT;
	} else if (cause == MYNA_PAGE_WAIT) {
		myna_conn_lacks_page(conn, rx, pkt->psn);
	} else if (cause != MYNA_CAUSE_TOO_LONG) {
		myna_conn_fail(conn, MYNA_NAK_OPERATION, cause);
		myna_conn_report(conn);
	} else if (qp->st == MLX5_QP_ST_QP1) {
		myna_count(qp->counters, DROP_INVALID, 1);
	} else {
		/* Anyone can send a long datagram, so one costs a receive but not the QP. */
		myna_recv_abort(conn, MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, cause);
	}
	return 0;
}

struct myna_group *myna_group_find(struct myna_engine *eng, const union ib_gid *mgid)
{
	struct myna_group *group;
	unsigned long id;

	xa_for_each(&eng->tables[MYNA_GROUP].xa, id, group)
		if (myna_gid_equal(&group->mgid, mgid))
			return group;
	return NULL;
}
