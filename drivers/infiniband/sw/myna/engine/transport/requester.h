/* SPDX-License-Identifier: GPL-2.0 */
/* The requester: the role that sends WQEs and completes them. Callers hold sq.lock. */
#ifndef MYNA_REQUESTER_H
#define MYNA_REQUESTER_H

#include "qp.h"

static inline struct myna_swqe *myna_swqe(const struct myna_sq *sq, u16 counter)
{
	return &sq->wqes[counter & sq->shadow_mask];
}

static inline void *myna_swqe_at(const struct myna_sq *sq, const struct myna_swqe *wqe, u32 offset)
{
	return sq->shadow + (wqe - sq->wqes) * MLX5_SEND_WQE_BB + offset;
}

static inline const struct mlx5_av *myna_swqe_av(const struct myna_sq *sq,
						 const struct myna_swqe *wqe)
{
	return myna_swqe_at(sq, wqe, sizeof(struct mlx5_wqe_ctrl_seg));
}

static inline u32 myna_swqe_end(const struct myna_swqe *wqe)
{
	return wqe->psn + wqe->npsn;
}

/* The WQE of a PSN that is in flight */
static inline struct myna_swqe *myna_swqe_of(const struct myna_sq *sq, u32 psn)
{
	struct myna_swqe *wqe;
	u16 at = sq->head;

	while (wqe = myna_swqe(sq, at), !myna_before(psn, myna_swqe_end(wqe)))
		at += wqe->nbb;
	return wqe;
}

static inline bool myna_swqe_fetches(const struct myna_swqe *wqe)
{
	return wqe->kind & (MYNA_PKT_READ | MYNA_PKT_ATOMIC);
}

/* The WQE's local memory, from @offset on */
static __always_inline struct myna_buf myna_wqe_buf(struct myna_qp *qp, const struct myna_swqe *wqe,
						    u32 offset)
{
	u32 head = wqe->inline_len > offset ? wqe->inline_len - offset : 0;

	return (struct myna_buf){
		.flat = head ? myna_swqe_at(&qp->sq, wqe, wqe->inlined + offset) : NULL,
		.sge = myna_swqe_at(&qp->sq, wqe, wqe->sges),
		.owner = &qp->owner,
		.offset = head ? 0 : offset - wqe->inline_len,
		.head = head,
		.nsge = wqe->nsge,
		.access = myna_swqe_fetches(wqe) ? MLX5_PERM_LOCAL_WRITE : MLX5_PERM_LOCAL_READ,
	};
}

/* The stream of a DCI's WQE, if streams can fail apart, and otherwise 0 */
static inline u16 myna_swqe_stream(const struct myna_sq *sq, const struct myna_swqe *wqe)
{
	const struct mlx5_wqe_ctrl_seg *ctrl = myna_swqe_at(sq, wqe, 0);

	return sq->streams_may_fail ? get_unaligned_be16(ctrl->rsvd) : 0;
}

/* Where a stream is among those in error, or -ENOENT */
static inline int myna_stream_find(const struct myna_dci *dci, u16 stream)
{
	for (int i = 0; i < dci->num_failed_streams; i++)
		if (dci->failed_streams[i] == stream)
			return i;
	return -ENOENT;
}

static inline bool myna_stream_failed(const struct myna_sq *sq, const struct myna_swqe *wqe)
{
	return unlikely(sq->dci.num_failed_streams) &&
	       myna_stream_find(&sq->dci, myna_swqe_stream(sq, wqe)) >= 0;
}

/* An atomic is not sent again once it has a result, which can then replace its operands. */
static inline u64 *myna_swqe_result(const struct myna_sq *sq, const struct myna_swqe *wqe)
{
	return myna_swqe_at(sq, wqe, wqe->remote + sizeof(struct mlx5_wqe_raddr_seg));
}

/* An atomic on 4 bytes */
static inline bool myna_swqe_is_narrow(const struct myna_swqe *wqe)
{
	return wqe->kind == MYNA_PKT_ATOMIC && wqe->len == sizeof(u32);
}

static inline void myna_swqe_fail(struct myna_swqe *wqe, u8 syndrome, u8 cause)
{
	wqe->syndrome = syndrome;
	wqe->cause = cause;
}

static inline u32 myna_earlier(u32 a, u32 b)
{
	return myna_before(a, b) ? a : b;
}

static inline u32 myna_later(u32 a, u32 b)
{
	return myna_before(a, b) ? b : a;
}

/* The end of the @n-th READ or atomic request in flight */
static inline u32 myna_read_end(const struct myna_sq *sq, unsigned int n)
{
	return sq->reads[(sq->first_read + n) % MYNA_MAX_RD_ATOMIC];
}

static inline struct myna_dci_session *myna_dci_at(struct myna_dci *dci, u8 index)
{
	return dci->ring ? &dci->ring->sessions[index % MYNA_DCI_SESSIONS] : &dci->only;
}

static inline struct myna_dci_session *myna_dci_leader(struct myna_dci *dci)
{
	return myna_dci_at(dci, dci->leader);
}

/* The PSN that follows those that the session has sent */
static inline u32 myna_dci_end(struct myna_sq *sq, const struct myna_dci_session *session)
{
	struct myna_dci *dci = &sq->dci;

	if (session == myna_dci_at(dci, dci->leader + dci->count - 1))
		return sq->max;
	return myna_dci_at(dci, session - dci->ring->sessions + 1)->first_psn;
}

static inline void myna_dci_header(const struct myna_qp *qp, const struct myna_dci_session *session,
				   struct myna_dc_header *hdr)
{
	*hdr = (struct myna_dc_header){
		.key = session->key, .stamp = session->stamp, .nonce = session->nonce,
		.first_psn = session->first_psn, .echo = qp->sq.now >> MYNA_DC_ECHO_SHIFT,
		.log_mtu = qp->log_mtu,
	};
}

/* requester.c */
bool myna_requester_run(struct myna_qp *qp, bool last_turn);
void myna_requester_answer(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt,
			   struct myna_dci_session *session);
void myna_requester_slow_down(struct myna_qp *qp);

/* completer.c */
void myna_advance(struct myna_qp *qp, u32 una);
int myna_complete(struct myna_qp *qp, const struct myna_pkt *pkt);
void myna_complete_follower(struct myna_qp *qp, struct myna_dci_session *session,
			    const struct myna_pkt *pkt);

/* dci.c */
bool myna_dci_lead(struct myna_qp *qp, struct myna_swqe *wqe, bool *same_path);
bool myna_dci_stay(struct myna_qp *qp, struct myna_swqe *wqe);
bool myna_dci_follow(struct myna_qp *qp, struct myna_swqe *wqe);
u32 myna_dci_advance(struct myna_qp *qp, u32 una);
struct myna_dci_session *myna_dci_find(struct myna_qp *qp, const struct myna_rx *rx,
				       const struct myna_pkt *pkt);
void myna_dci_fail(struct myna_qp *qp, struct myna_dci_session *session, u8 syndrome, u8 cause);
void myna_dci_notice(struct myna_qp *qp, struct myna_dci_session *session,
		     const struct myna_pkt *pkt);
bool myna_dci_chase_due(struct myna_sq *sq);
u32 myna_dci_give_up(struct myna_qp *qp);

/* stream.c */
void myna_stream_fail(struct myna_qp *qp);

/* memcpy.c */
int myna_memcpy_parse(const struct myna_sq *sq, struct myna_swqe *wqe, u32 size, u8 opmod);
bool myna_memcpy_run(struct myna_qp *qp, struct myna_swqe *wqe, int *budget);

/* gaps.c */
enum myna_generation { MYNA_SAME, MYNA_OUTDATED, MYNA_SUPERSEDES };

enum myna_generation myna_gaps_judge(struct myna_qp *qp, const struct myna_pkt *pkt);
bool myna_gaps_note(struct myna_qp *qp, const struct myna_pkt *pkt, u32 psn);
u32 myna_gaps_first_end(const struct myna_sq *sq);
struct myna_held *myna_gaps_take(struct myna_sq *sq);
void myna_gaps_invite(struct myna_sq *sq);
void myna_gaps_forget(struct myna_qp *qp);

static inline bool myna_has_gaps(const struct myna_sq *sq)
{
	return sq->gaps.seen != sq->una;
}

/* recovery.c */
void myna_go_back(struct myna_qp *qp);
void myna_pause(struct myna_qp *qp, enum myna_wait why, u64 delay);
void myna_on_progress(struct myna_qp *qp, u32 acked);
void myna_on_new_leader(struct myna_qp *qp, bool troubled);
void myna_on_ack(struct myna_qp *qp);
void myna_on_sequence_nak(struct myna_qp *qp);
bool myna_on_hole(struct myna_qp *qp, u32 psn, u32 missing);
bool myna_on_reminder(struct myna_qp *qp, u32 psn, u32 ahead);
void myna_on_rnr_nak(struct myna_qp *qp, u8 timer);
void myna_on_lost_response(struct myna_qp *qp);
void myna_timers_restart(struct myna_qp *qp);
void myna_timers_expire(struct myna_qp *qp);
void myna_timers_arm(struct myna_qp *qp);

/* congestion.c */
void myna_cwnd_init(struct myna_sq *sq, u8 log_mtu);
void myna_cwnd_sent(struct myna_sq *sq, u32 psn, enum myna_sample sample);
void myna_cwnd_resent(struct myna_sq *sq, u32 psn);
void myna_cwnd_probed(struct myna_sq *sq, u8 probes);
void myna_cwnd_answered(struct myna_sq *sq, u32 psn);
void myna_cwnd_acked(struct myna_sq *sq, u32 acked);
void myna_cwnd_lost(struct myna_sq *sq, u32 packets);
void myna_cwnd_congested(struct myna_sq *sq);
void myna_cwnd_timed_out(struct myna_sq *sq);
bool myna_cwnd_overdue(struct myna_sq *sq, u64 asked_at);
u64 myna_probe_timeout(const struct myna_sq *sq);

/* retire.c */
void myna_complete_head(struct myna_qp *qp, u8 syndrome, u8 cause);
void myna_fail_oldest(struct myna_qp *qp, u8 syndrome, u8 cause);

/* wqe.c */
bool myna_wqe_fetch(struct myna_qp *qp);
int myna_wqe_scatter(struct myna_qp *qp, const struct myna_swqe *wqe, u32 offset,
		     const struct myna_buf *from, u32 len);
u32 myna_wqe_request(struct myna_qp *qp, const struct myna_swqe *wqe, u32 psn, u32 limit,
		     struct myna_pkt *pkt);
void myna_av_path(const struct mlx5_av *av, u32 qpn, struct myna_path *path);

#endif
