/* SPDX-License-Identifier: GPL-2.0 */
/* Queue pairs of every type, DCTs included, and the roles that serve them. */
#ifndef MYNA_QP_H
#define MYNA_QP_H

#include "engine.h"

#define MYNA_QUANTUM		64	/* packets that a QP sends in one turn */
#define MYNA_BURST		64	/* PSNs in one READ request or direct copy */
#define MYNA_MAX_WINDOW		256	/* PSNs in flight, and early packets held */
#define MYNA_SHADOW_WQEBBS	256
#define MYNA_MTU_LOG_BASE	7	/* added to the code of an MTU */

/* A send WQE that has been copied and checked. Offsets are into the copy. */
struct myna_swqe {
	u32 psn;
	u32 npsn;		/* 0 if it sends nothing */
	u32 len;
	u16 kind;		/* MYNA_PKT_SEND and so on; 0 if it sends nothing */
	u16 sges;
	u16 inline_len;
	u8 inlined;		/* the inline bytes, which come before those of the SGEs */
	u8 remote;		/* the remote address segment */
	u8 opcode;
	u8 nbb;
	u8 nsge;
	u8 syndrome;		/* how it will complete */
	u8 cause;
	bool started;
};

/* A DCI's session with its current target */
struct myna_dci {
	struct mlx5_av av;
	struct myna_dc_header hdr;
	u64 clock_offset;
	u64 last_used;
	u64 unseen_at;		/* when the target last surely lacked this session */
	bool open;
	bool closing;
};

/* The round-trip estimate and the congestion window */
struct myna_window {
	u32 size;
	u32 threshold;
	u32 credit;
	u32 debt;		/* loss that progress has yet to outweigh */
	u32 cut_psn;		/* one cut for all that was sent before this */
	u32 sample_psn;
	u32 srtt;		/* nanoseconds */
	u32 rttvar;
	u64 sample_at;
};

/*
 * The requester and the completer. WQEBB counters run
 *	head (oldest incomplete) <= cur (being sent) <= tail (next to fetch)
 * and PSNs
 *	una (oldest unacknowledged) <= nxt (next to send) <= max <= next_psn.
 */
struct myna_sq {
	spinlock_t lock;	/* all below, the QP's timer, and its path */
	u16 shadow_mask;
	u32 size;
	u32 offset;		/* in the QP's buffer */
	struct myna_swqe *wqes;
	u8 *shadow;

	struct_group(progress,	/* what a reset clears */
		u16 head;
		u16 cur;
		u16 tail;

		u32 una;
		u32 nxt;
		u32 max;
		u32 next_psn;
		u32 repair;		/* PSNs from here to repair_end go first */
		u32 repair_end;
		u32 repair_len;		/* 0 outside a repair */
		u32 reported;		/* where the last hole that the peer told of ends */
		u32 reads[MYNA_MAX_RD_ATOMIC];	/* where each one in flight ends */
		u8 first_read;
		u8 nreads;

		u8 retries;
		u8 rnr_retries;
		u8 probes;
		u8 wait;		/* why it pauses until resume_at */
		u8 paused;		/* why it last did: one packet at a time, until progress */
		u32 rewound_psn;
		u64 rewound_at;
		u64 now;
		u64 resume_at;
		u64 retry_at;
		u64 probe_at;
		struct myna_window window;
		struct myna_dci dci;

		u32 rnr_naks;
		u32 retransmits;
	);
};

/* A receive WQE that has been taken for the message in progress */
struct myna_recv {
	struct mlx5_wqe_data_seg *sge;
	u32 capacity;
	u32 srqn;		/* of an XRC SRQ */
	u32 pd;
	u16 index;
	u8 nsge;
	bool held;
};

/* A READ or atomic response that is still to be sent */
struct myna_response {
	u64 va;			/* or an atomic's result */
	u32 psn;
	u32 rkey;
	u32 len;
	u32 pd;
	bool atomic;
	bool repeated;
	bool started;
};

/* The responder's state for one requester: a QP has one, a DCT one a session. */
struct myna_conn {
	struct myna_qp *qp;
	struct myna_path path;
	u32 remote_qpn;
	u8 log_mtu;
	u32 epsn;
	u32 msn;
	u8 nak;			/* why epsn has not moved */
	u8 due;			/* the ACK or NAK that follows the responses */
	u8 cause;		/* of a fatal NAK */

	u16 message;		/* MYNA_PKT_SEND or _WRITE, while one is open */
	u32 offset;
	struct mlx5_wqe_data_seg target;
	struct myna_recv recv;

	u8 first_response;
	u8 nresponses;
	struct myna_response responses[MYNA_MAX_RD_ATOMIC];
	u32 atomic_psns[MYNA_MAX_RD_ATOMIC];
	u64 atomic_results[MYNA_MAX_RD_ATOMIC];
	u8 next_atomic;
	u8 natomics;

	struct list_head early;	/* in PSN order */
	u16 nearly;
	u64 cnp_at;
};

#define MYNA_DCT_BUCKETS	256
#define MYNA_DCT_FLOORS		16

/* How long a DCT keeps the session of an initiator that does not answer */
#define MYNA_DC_LINGER		(30ULL * NSEC_PER_SEC)

struct myna_session {
	struct myna_conn conn;
	struct myna_dc_header hdr;
	struct hlist_node hash;
	struct list_head all;
	struct list_head pending;
	u64 seen_at;
	u64 nudged_at;
	u8 nudges;
	bool direct;		/* its initiator calls in, so no copy of a request exists */
	struct mlx5_wqe_data_seg sge[];
};

/* Guarded by the QP's rq.lock, which also serializes a DCT's timer */
struct myna_dct {
	u64 key;
	u64 floors[MYNA_DCT_FLOORS];
	struct hlist_head buckets[MYNA_DCT_BUCKETS];
	struct list_head sessions;
	struct list_head pending;	/* sessions with something to send */
	u32 hash_seed;
	u32 nsessions;
	u32 key_violations;
	u32 sweep_left;
	u64 sweep_at;		/* 0 while there is no session */
	int refusals;		/* the engine's count at the last sweep */
	bool crowded;
};

struct myna_rq {
	spinlock_t lock;	/* all below, and the QP's responder attributes */
	u32 size;
	u8 log_sge;
	u16 head;
	bool established;
	bool flushed;
	u32 rnr_naks;
	struct myna_conn conn;
};

/*
 * A modify holds both locks, so either one is enough to read an attribute.
 * Either is also enough to move @state to error.
 */
struct myna_qp {
	struct myna_obj obj;
	struct myna_engine *eng;
	struct myna_owner owner;
	struct myna_task task;
	struct myna_bell bell;
	struct myna_event_source events;
	struct list_head watched;
	struct myna_obj *pd;
	struct myna_obj *xrcd;
	struct myna_cq *send_cq;
	struct myna_cq *recv_cq;
	struct myna_srq *srq;
	struct myna_counter_set *counters;
	struct myna_dct *dct;
	struct myna_ring ring;
	const __be32 *dbr;
	u32 user_index;
	u8 st;
	u8 transport;

	u32 state;

	struct_group(settings,	/* what a reset clears */
		u8 last_syndrome;
		u8 last_cause;

		struct myna_path path;
		u32 remote_qpn;
		u32 qkey;
		u8 dmac[6];
		u8 sl;
		u8 log_mtu;
		u8 access;		/* MLX5_PERM_* */
		u8 timeout;
		u8 retry_count;
		u8 rnr_retry;
		u8 min_rnr;
		u8 max_rd_atomic;
		u8 max_dest_rd_atomic;
		bool local_copy;
		bool drained_event;
	);

	struct myna_sq sq;
	struct myna_rq rq;
};

static inline u32 myna_qp_state(const struct myna_qp *qp)
{
	return READ_ONCE(qp->state);
}

static inline bool myna_qp_sends(const struct myna_qp *qp)
{
	return BIT(myna_qp_state(qp)) & (BIT(MLX5_QP_STATE_RTS) | BIT(MLX5_QP_STATE_SQ_DRAINING));
}

static inline bool myna_qp_receives(const struct myna_qp *qp)
{
	return !(BIT(myna_qp_state(qp)) &
		 (BIT(MLX5_QP_STATE_RST) | BIT(MLX5_QP_STATE_INIT) | BIT(MLX5_QP_STATE_ERR)));
}

static inline bool myna_qp_reliable(const struct myna_qp *qp)
{
	return qp->transport != MYNA_UC && qp->transport != MYNA_UD;
}

/* The producer's counter for MLX5_SND_DBR or MLX5_RCV_DBR */
static inline u16 myna_qp_doorbell(const struct myna_qp *qp, unsigned int queue)
{
	return be32_to_cpu(READ_ONCE(qp->dbr[queue]));
}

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

static inline bool myna_conn_failed(const struct myna_conn *conn)
{
	return conn->nak > MYNA_NAK_SEQUENCE;
}

/* qp_cmd.c, qp_modify.c, qp_query.c */
int myna_qp_create(struct myna_cmd *cmd);
int myna_dct_create(struct myna_cmd *cmd);
int myna_dct_drain(struct myna_cmd *cmd);
void myna_qp_destroy(struct myna_engine *eng, struct myna_obj *obj);
int myna_qp_modify(struct myna_cmd *cmd);
void myna_qp_bind_counters(struct myna_qp *qp, struct myna_counter_set *set);
int myna_qp_query(struct myna_cmd *cmd);

/* qp.c */
#define MYNA_NO_EVENT		0

void myna_qp_lock(struct myna_qp *qp);
void myna_qp_unlock(struct myna_qp *qp);
bool myna_qp_run(struct myna_task *task);
bool myna_qp_move(struct myna_qp *qp, u32 from, u32 to);
void myna_qp_fail(struct myna_qp *qp, u8 syndrome, u8 cause, u8 event);
void myna_qp_abort(struct myna_qp *qp, u8 cause);
void myna_qp_clear(struct myna_qp *qp);
void myna_qp_post_cqe(struct myna_qp *qp, struct myna_cq *cq, struct mlx5_cqe64 *cqe);
void myna_cqe_set_error(struct mlx5_cqe64 *cqe, u8 opcode, u8 syndrome, u8 cause);
void myna_qp_unwatch(struct myna_qp *qp);
bool myna_watcher_run(struct myna_task *task);

/* wqe.c */
bool myna_wqe_fetch(struct myna_qp *qp);
struct myna_buf myna_wqe_buf(struct myna_qp *qp, const struct myna_swqe *wqe, u32 offset);
u32 myna_wqe_request(struct myna_qp *qp, const struct myna_swqe *wqe, u32 psn, u32 limit,
		     struct myna_pkt *pkt);
void myna_av_path(const struct mlx5_av *av, u32 qpn, struct myna_path *path);

/* requester.c */
bool myna_requester_run(struct myna_qp *qp);
void myna_requester_fill(struct myna_qp *qp, u32 psn, u32 end);
void myna_requester_slow_down(struct myna_qp *qp);
bool myna_requester_has_work(const struct myna_qp *qp);
void myna_requester_start(struct myna_qp *qp, u32 psn);

/* completer.c */
int myna_complete(struct myna_qp *qp, const struct myna_pkt *pkt);
void myna_retire(struct myna_qp *qp);
void myna_fail_head(struct myna_qp *qp, u8 syndrome, u8 cause);
bool myna_sq_flush(struct myna_qp *qp);

/* recovery.c */
void myna_go_back(struct myna_qp *qp);
void myna_pause(struct myna_qp *qp, enum myna_wait why, u64 delay);
void myna_on_progress(struct myna_qp *qp, u32 acked);
void myna_on_ack(struct myna_qp *qp);
void myna_on_sequence_nak(struct myna_qp *qp);
void myna_on_hole(struct myna_qp *qp, u32 psn, u32 missing);
void myna_on_rnr_nak(struct myna_qp *qp, u8 timer);
void myna_on_lost_response(struct myna_qp *qp);
void myna_timers_restart(struct myna_qp *qp);
void myna_timers_expire(struct myna_qp *qp);
void myna_timers_arm(struct myna_qp *qp);

/* window.c */
void myna_window_init(struct myna_sq *sq);
void myna_window_sent(struct myna_sq *sq, u32 psn);
void myna_window_acked(struct myna_sq *sq, u32 acked);
void myna_window_lost(struct myna_sq *sq, u32 packets);
void myna_window_congested(struct myna_sq *sq);
void myna_window_timed_out(struct myna_sq *sq);
u64 myna_window_patience(const struct myna_sq *sq);

/* link.c */
int myna_transmit(struct myna_engine *eng, struct myna_counter_set *counters,
		  const struct myna_path *path, const struct myna_pkt *pkt);
bool myna_rx_direct(struct myna_rx *rx, struct myna_qp *qp, const struct myna_path *path);
int myna_deliver(struct myna_rx *rx, const struct myna_pkt *pkt);
bool myna_qp_reply(struct myna_qp *qp, struct myna_rx *rx);
void myna_qp_last_reply(struct myna_qp *qp);

/* responder.c */
int myna_respond(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt);
int myna_respond_uc(struct myna_conn *conn, struct myna_rx *rx, const struct myna_pkt *pkt);
void myna_conn_init(struct myna_conn *conn, struct myna_qp *qp, struct mlx5_wqe_data_seg *sge);
void myna_conn_fail(struct myna_conn *conn, u8 nak, u8 cause);
void myna_conn_report(struct myna_conn *conn);

/* execute.c */
struct myna_verdict {
	u8 nak;		/* 0 if the request was carried out */
	u8 cause;
	bool source_fault;
};

struct myna_verdict myna_execute(struct myna_conn *conn, const struct myna_pkt *pkt,
				 struct myna_response *rsp);
struct myna_verdict myna_admit_read(struct myna_conn *conn, const struct myna_pkt *pkt,
				    struct myna_response *rsp);

/* reply.c */
void myna_reply_cnp(struct myna_conn *conn, struct myna_rx *rx);
void myna_reply_hole(struct myna_conn *conn, struct myna_rx *rx, u32 psn, u32 missing);
void myna_reply_queue(struct myna_conn *conn, const struct myna_response *rsp);
void myna_reply_forget(struct myna_conn *conn, u32 psn);
bool myna_reply_all(struct myna_conn *conn, struct myna_rx *rx);

/* early.c */
struct myna_early {
	struct list_head node;
	struct myna_pkt pkt;
	u8 payload[];
};

bool myna_early_hold(struct myna_conn *conn, const struct myna_pkt *pkt);
u32 myna_early_end(const struct myna_conn *conn);
struct myna_early *myna_early_take(struct myna_conn *conn);
void myna_early_purge(struct myna_conn *conn);

/* rq.c */
struct myna_srq *myna_xrc_srq(struct myna_qp *qp, u32 srqn);
bool myna_recv_take(struct myna_conn *conn, u32 srqn);
int myna_recv_scatter(struct myna_conn *conn, u32 offset, const struct myna_buf *src, u32 len);
void myna_recv_complete(struct myna_conn *conn, struct mlx5_cqe64 *cqe,
			const struct myna_pkt *last);
void myna_recv_abort(struct myna_conn *conn, u8 syndrome, u8 cause);
bool myna_rq_posted(const struct myna_qp *qp);
bool myna_rq_flush(struct myna_qp *qp);

/* ud.c, group.c */
int myna_receive_ud(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);
int myna_group_attach(struct myna_cmd *cmd);
int myna_group_detach(struct myna_cmd *cmd);
void myna_group_destroy(struct myna_engine *eng, struct myna_obj *obj);
struct myna_group *myna_group_find(struct myna_engine *eng, const union ib_gid *mgid);

/* dci.c */
bool myna_dci_connect(struct myna_qp *qp, const struct mlx5_av *av, bool *same_path);
bool myna_dci_owns(const struct myna_qp *qp, const struct myna_pkt *pkt);
void myna_dci_notice(struct myna_qp *qp, const struct myna_pkt *pkt);
void myna_notice_init(struct myna_pkt *pkt, u32 from, u32 to, const struct myna_dc_header *hdr,
		      enum myna_dc_notice notice, u64 value);
void myna_dc_notify(struct myna_rx *rx, struct myna_counter_set *counters,
		    const struct myna_pkt *about, enum myna_dc_notice notice, u64 value);

/* dct.c */
int myna_dct_receive(struct myna_qp *qp, struct myna_rx *rx, const struct myna_pkt *pkt);
bool myna_dct_reply(struct myna_qp *qp, struct myna_rx *rx);
bool myna_dct_sweep(struct myna_qp *qp, struct myna_rx *rx);
void myna_dct_empty(struct myna_qp *qp);

#endif
