/* SPDX-License-Identifier: GPL-2.0 */
/* What the requester and the responder both use. */
#ifndef MYNA_QP_H
#define MYNA_QP_H

#include "transport.h"

/* How far ACKs, repairs and other packets that should not wait may overdraw the queue */
#define MYNA_LINK_RESERVE	(64 << 10)
/* What a packet may take of that queue beyond its payload: its headers, and an skb of its own */
#define MYNA_LINK_OVERHEAD	1024

/* scope.c */
bool myna_scope_allows(const struct myna_qp *qp, u8 gid_index);
bool myna_scope_same_link(const struct myna_engine *eng, u8 a, u8 b);

/* Whether the QP may send and receive through that GID */
static inline bool myna_may_use_gid(const struct myna_qp *qp, u8 gid_index)
{
	return likely(!READ_ONCE(qp->eng->scope.shared)) || myna_scope_allows(qp, gid_index);
}

/* Whether the packet travels between the two addresses of @path, and on its interface */
static inline bool myna_on_path(const struct myna_path *path, const struct myna_rx *rx)
{
	return myna_gid_equal(&rx->from.dgid, &path->dgid) &&
	       myna_gid_equal(rx->to, &rx->eng->gids[path->gid_index].gid) &&
	       (rx->from.gid_index == path->gid_index ||
		myna_scope_same_link(rx->eng, rx->from.gid_index, path->gid_index));
}

static inline bool myna_from_peer(const struct myna_qp *qp, const struct myna_rx *rx)
{
	return myna_on_path(&qp->path, rx);
}

/* The QP that a packet of this batch names, or NULL */
static inline struct myna_qp *myna_rx_find_qp(struct myna_rx *rx, u32 qpn)
{
	if (!rx->last || rx->last->obj.id != qpn)
		rx->last = myna_find(rx->eng, MYNA_QP, myna_own_qpn(rx->eng, qpn));
	return rx->last;
}

/* A SEND or WRITE has been delivered whole. */
static inline void myna_qp_delivered(const struct myna_qp *qp)
{
	struct myna_uar *uar = READ_ONCE(qp->watch.uar);

	if (uar && uar->page)
		myna_env_uar_delivered(uar);
}

/* Under either of the QP's locks. If both roles fail at once, either's report may stay. */
static inline void myna_qp_note_error(struct myna_qp *qp, u8 syndrome, u8 cause)
{
	WRITE_ONCE(qp->last_syndrome, syndrome);
	WRITE_ONCE(qp->last_cause, cause);
}

/* state.c */
void myna_qp_dma_fault(struct myna_qp *qp);
void myna_qp_post_cqe(struct myna_qp *qp, struct myna_cq *cq, struct mlx5_cqe64 *cqe);
void myna_cqe_set_error(struct mlx5_cqe64 *cqe, u8 opcode, u8 syndrome, u8 cause);

/* fault.c */
void myna_fault_report(struct myna_qp *qp, struct myna_page_fault *fault);
void myna_fault_abandon(struct myna_page_fault *fault);

/* link.c */
void myna_link_wait(struct myna_qp *qp);
void myna_link_leave(struct myna_qp *qp);

/*
 * Whether the interface's queue has more room than @least, for a packet of up to @len bytes of
 * payload. @credit starts at 0 for a run of packets, and saves asking for each of them.
 */
static inline bool myna_link_takes(struct myna_engine *eng, int least, u32 len, int *credit)
{
	if (*credit <= 0)
		*credit = myna_env_tx_room(eng);
	if (*credit <= least)
		return false;

	*credit -= len + MYNA_LINK_OVERHEAD;
	return true;
}

/* Whether the QP may send a packet of data: there is room, and no QP has a prior claim. */
static inline bool myna_link_open(const struct myna_qp *qp, int *credit)
{
	struct myna_engine *eng = qp->eng;

	return (READ_ONCE(qp->link_turn) ||
		(list_empty(&eng->link_waiters) && llist_empty(&eng->link_arrivals))) &&
	       myna_link_takes(eng, 0, BIT(qp->log_mtu), credit);
}

static inline bool myna_link_has_reserve(struct myna_engine *eng)
{
	return myna_env_tx_room(eng) > -MYNA_LINK_RESERVE;
}

/* held.c */
struct myna_held {
	struct list_head node;
	u64 at;
	struct myna_pkt pkt;
	u8 payload[];
};

void *myna_held_alloc(struct myna_engine *eng, int size, int limit);
bool myna_held_add(struct myna_engine *eng, struct list_head *list, const struct myna_pkt *pkt,
		   u64 now);
void myna_held_free(struct myna_engine *eng, struct myna_held *held);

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
