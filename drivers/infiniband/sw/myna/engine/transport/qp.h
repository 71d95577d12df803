/* SPDX-License-Identifier: GPL-2.0 */
/* What the requester and the responder both use. */
#ifndef MYNA_QP_H
#define MYNA_QP_H

#include "transport.h"

/* Whether the packet travels between the two addresses that the QP is connected with */
static inline bool myna_from_peer(const struct myna_qp *qp, const struct myna_rx *rx)
{
	return myna_gid_equal(&rx->from.dgid, &qp->path.dgid) &&
	       myna_gid_equal(rx->to, &qp->eng->gids[qp->path.gid_index].gid);
}

/* The QP that a packet of this batch names, or NULL */
static inline struct myna_qp *myna_rx_find_qp(struct myna_rx *rx, u32 qpn)
{
	if (!rx->last || rx->last->obj.id != qpn)
		rx->last = myna_find(rx->eng, MYNA_QP, myna_own_qpn(rx->eng, qpn));
	return rx->last;
}

/* state.c */
void myna_qp_dma_fault(struct myna_qp *qp);
void myna_qp_post_cqe(struct myna_qp *qp, struct myna_cq *cq, struct mlx5_cqe64 *cqe);
void myna_cqe_set_error(struct mlx5_cqe64 *cqe, u8 opcode, u8 syndrome, u8 cause);

/* transmit.c */
int myna_transmit(struct myna_engine *eng, struct myna_counter_set *counters,
		  const struct myna_path *path, const struct myna_pkt *pkt);

/* notice.c */
void myna_notice_init(struct myna_pkt *pkt, u32 from, u32 to, const struct myna_dc_header *hdr,
		      enum myna_dc_notice notice, u64 value);
void myna_dc_notify(struct myna_rx *rx, struct myna_counter_set *counters,
		    const struct myna_pkt *about, enum myna_dc_notice notice, u64 value);
void myna_unclaimed(struct myna_rx *rx, struct myna_counter_set *counters,
		    const struct myna_pkt *pkt);

#endif
