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

static inline bool myna_swqe_fetches(const struct myna_swqe *wqe)
{
	return wqe->kind & (MYNA_PKT_READ | MYNA_PKT_ATOMIC);
}

static inline void myna_swqe_fail(struct myna_swqe *wqe, u8 syndrome, u8 cause)
{
	wqe->syndrome = syndrome;
	wqe->cause = cause;
}

/* requester.c */
bool myna_requester_run(struct myna_qp *qp);
void myna_requester_answer(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);
void myna_requester_slow_down(struct myna_qp *qp);

/* completer.c */
int myna_complete(struct myna_qp *qp, const struct myna_pkt *pkt);

/* dci.c */
bool myna_dci_connect(struct myna_qp *qp, const struct mlx5_av *av, bool *same_path);
bool myna_dci_owns(const struct myna_qp *qp, const struct myna_pkt *pkt);
void myna_dci_notice(struct myna_qp *qp, const struct myna_pkt *pkt);

/* recovery.c */
void myna_go_back(struct myna_qp *qp);
void myna_pause(struct myna_qp *qp, enum myna_wait why, u64 delay);
void myna_on_progress(struct myna_qp *qp, u32 acked);
void myna_on_ack(struct myna_qp *qp);
void myna_on_sequence_nak(struct myna_qp *qp);
bool myna_on_hole(struct myna_qp *qp, u32 psn, u32 missing);
void myna_on_rnr_nak(struct myna_qp *qp, u8 timer);
void myna_on_lost_response(struct myna_qp *qp);
void myna_timers_restart(struct myna_qp *qp);
void myna_timers_expire(struct myna_qp *qp);
void myna_timers_arm(struct myna_qp *qp);

/* congestion.c */
void myna_cwnd_init(struct myna_sq *sq);
void myna_cwnd_sent(struct myna_sq *sq, u32 psn);
void myna_cwnd_acked(struct myna_sq *sq, u32 acked);
void myna_cwnd_lost(struct myna_sq *sq, u32 packets);
void myna_cwnd_congested(struct myna_sq *sq);
void myna_cwnd_timed_out(struct myna_sq *sq);
u64 myna_probe_timeout(const struct myna_sq *sq);

/* retire.c */
void myna_fail_head(struct myna_qp *qp, u8 syndrome, u8 cause);

/* wqe.c */
bool myna_wqe_fetch(struct myna_qp *qp);
struct myna_buf myna_wqe_buf(struct myna_qp *qp, const struct myna_swqe *wqe, u32 offset);
u32 myna_wqe_request(struct myna_qp *qp, const struct myna_swqe *wqe, u32 psn, u32 limit,
		     struct myna_pkt *pkt);
void myna_av_path(const struct mlx5_av *av, u32 qpn, struct myna_path *path);

#endif
