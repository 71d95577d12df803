/* SPDX-License-Identifier: GPL-2.0 */
/* The responder: the role that carries out requests and answers them. Callers hold rq.lock. */
#ifndef MYNA_RESPONDER_H
#define MYNA_RESPONDER_H

#include "qp.h"

static inline bool myna_conn_failed(const struct myna_conn *conn)
{
	return conn->nak > MYNA_NAK_SEQUENCE;
}

/* Whether the QP is of the request's transport, and in a state to take it */
static inline bool myna_qp_accepts(const struct myna_qp *qp, const struct myna_pkt *pkt)
{
	return myna_qp_receives(qp) && pkt->transport == qp->transport && qp->st != MLX5_QP_ST_DCI;
}

/* On whose behalf the responder uses a key of the PD @pd */
static inline struct myna_owner myna_responder_owner(struct myna_qp *qp, u32 pd)
{
	struct myna_owner owner = qp->owner;

	owner.miss = &qp->rq.fault.miss;
	owner.pd = pd;
	return owner;
}

/* receive.c */
int myna_responder_receive(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);
struct myna_conn *myna_responder_ready(struct myna_qp *qp, const struct myna_rx *rx,
				       const struct myna_pkt *pkt);
bool myna_responder_notice(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);
bool myna_qp_reply(struct myna_qp *qp, struct myna_rx *rx);
bool myna_responder_resume(struct myna_qp *qp, struct myna_rx *rx);

/* parked.c */
int myna_receive_unreliable(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);
bool myna_parked_resume(struct myna_qp *qp);
void myna_parked_purge(struct myna_qp *qp);

/* dct.c */
int myna_dct_receive(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);
struct myna_conn *myna_dct_continue(struct myna_qp *qp, const struct myna_rx *rx,
				    const struct myna_pkt *pkt);
bool myna_dct_reply(struct myna_qp *qp, struct myna_rx *rx);
void myna_dct_resume(struct myna_qp *qp, struct myna_rx *rx);
bool myna_dct_sweep(struct myna_qp *qp, struct myna_rx *rx);

/* ud.c */
int myna_receive_ud(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);

/* responder.c */
int myna_respond(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt);
int myna_respond_uc(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt);
void myna_respond_resume(struct myna_conn *conn, struct myna_rx *rx);

/* execute.c */
struct myna_verdict {
	u8 nak;		/* 0 if the request was carried out */
	u8 cause;	/* MYNA_PAGE_WAIT, whatever @nak is, if it can be once a page has come */
	bool source_fault;
} __aligned(4);	/* so that it is returned in a register, and not through the stack */

struct myna_verdict myna_execute(struct myna_conn *conn, const struct myna_pkt *pkt,
				 struct myna_response *rsp);
bool myna_read_into(struct myna_conn *conn, const struct myna_pkt *pkt, const struct myna_buf *to);
struct myna_verdict myna_admit_read(struct myna_conn *conn, const struct myna_pkt *pkt,
				    struct myna_response *rsp);

/* reply.c */
void myna_reply_cnp(struct myna_conn *conn, struct myna_rx *rx);
void myna_reply_hole(struct myna_conn *conn, struct myna_rx *rx, u32 psn, u32 missing);
void myna_reply_not_ready(struct myna_conn *conn, struct myna_rx *rx, u32 psn, u8 timer);
void myna_reply_queue(struct myna_conn *conn, const struct myna_response *rsp);
void myna_reply_forget(struct myna_conn *conn, u32 psn);
bool myna_reply_again(struct myna_conn *conn, struct myna_rx *rx, const struct myna_response *rsp);
bool myna_reply_all(struct myna_conn *conn, struct myna_rx *rx);

/* kept.c */
struct myna_copy {
	struct list_head node;
	u32 psn;
	u16 len;
	bool first;		/* of its request */
	u8 payload[];
};

void myna_kept_start(struct myna_conn *conn, u64 now);
void myna_kept_stop(struct myna_conn *conn);
int myna_kept_add(struct myna_conn *conn, const struct myna_rx *rx, struct myna_pkt *pkt,
		  bool first);
struct myna_copy *myna_kept_find(struct myna_conn *conn, u32 psn);

/* pace.c */
void myna_pace_congested(struct myna_conn *conn, u64 now);
void myna_pace_sent(struct myna_pace *pace, u64 now);

static inline bool myna_pace_holds(const struct myna_pace *pace, u64 now)
{
	return pace->interval && now < pace->next_at;
}

/* conn.c */
void myna_conn_init(struct myna_conn *conn, struct myna_qp *qp, struct mlx5_wqe_data_seg *sge);
void myna_conn_fail(struct myna_conn *conn, u8 nak, u8 cause);
void myna_conn_report(struct myna_conn *conn);
void myna_conn_lacks_page(struct myna_conn *conn, struct myna_rx *rx, u32 psn);
u8 myna_conn_page_timer(const struct myna_conn *conn, u64 now);

/* early.c */
bool myna_early_hold(struct myna_conn *conn, const struct myna_pkt *pkt);
u32 myna_early_end(const struct myna_conn *conn);
struct myna_held *myna_early_take(struct myna_conn *conn);
void myna_early_purge(struct myna_conn *conn);

/* rq.c */
struct myna_srq *myna_xrc_srq(struct myna_qp *qp, u32 srqn);
bool myna_recv_take(struct myna_conn *conn, u32 srqn);
int myna_recv_scatter(struct myna_conn *conn, u32 offset, const struct myna_buf *src, u32 len,
		      bool last);
void myna_recv_complete(struct myna_conn *conn, struct mlx5_cqe64 *cqe,
			const struct myna_pkt *last);
void myna_recv_abort(struct myna_conn *conn, u8 syndrome, u8 cause);
bool myna_rq_posted(const struct myna_qp *qp);
bool myna_rq_flush(struct myna_qp *qp);

#endif
