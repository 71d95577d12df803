/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Queue pairs of every type, DCTs included, as the firmware sees them.
 *
 * A QP has two roles. The requester (requester.h) sends WQEs and takes the answers,
 * under sq.lock. The responder (responder.h) carries out requests, under rq.lock.
 * Neither calls the other, except in local.c and express.c. task.c and demux.c drive both.
 *
 * The firmware owns a QP's memory. Packets find a QP under RCU, take a lock and then
 * check the state, so a QP that myna_qp_clear() has reset touches nothing more.
 */
#ifndef MYNA_TRANSPORT_H
#define MYNA_TRANSPORT_H

#include "queue/queue.h"

#define MYNA_QUANTUM		64	/* packets that a QP sends in one turn */
#define MYNA_BURST		64	/* PSNs in one direct copy */
#define MYNA_MAX_WINDOW		4096	/* PSNs in flight, and packets held or kept */
#define MYNA_MAX_WINDOW_BYTES	(8 << 20)
#define MYNA_SHADOW_WQEBBS	256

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
	u8 session;		/* of a DCI, once the WQE has started */
	bool started;
	bool unplaced;		/* an atomic whose result waits for a page */
};

/* A DCI's session: a run of consecutive WQEs, and so of PSNs, for one target */
struct myna_dci_session {
	struct myna_path path;
	u64 key;
	u64 stamp;
	u64 unseen_at;		/* the latest time at which the target had no such session */
	u32 dctn;
	u32 nonce;
	u32 first_psn;
	u32 una;		/* the session's oldest unacknowledged PSN */
	bool direct;		/* the target is on this host */
	bool closing;
	bool closed;
	bool troubled;		/* as a follower, it lost a packet or was refused for now */
	bool failed;		/* as a follower, it can get no further than @una */
};

#define MYNA_DCI_SESSIONS	64

struct myna_dci_ring {
	struct myna_dci_session sessions[MYNA_DCI_SESSIONS];
	u8 targets[MYNA_DCI_SESSIONS];	/* how many sessions have these low bits of a DCT number */
};

/* The oldest session is the leader, and any others are followers; see dci.c. */
struct myna_dci {
	struct mlx5_av av;		/* of the newest session */
	struct myna_dci_session only;
	struct myna_dci_ring *ring;	/* replaces @only from the first follower on */
	u64 stamp;			/* the highest so far */
	u64 clock_offset;
	u64 last_used;
	u64 chase_at;			/* when the followers' requests are sent again */
	u32 nonce;
	u8 leader;
	u8 count;
	u8 chases;
	u16 stream;			/* of the newest session */
	u16 failed_streams[BIT(MYNA_LOG_MAX_FAILED_STREAMS) - 1];
	u8 num_failed_streams;
	bool doomed;			/* a follower has failed, so no other may start */
};

enum myna_sample {
	MYNA_SAMPLE_BUSY,
	MYNA_SAMPLE_IDLE,	/* none of the QP's own packets was ahead of it */
	MYNA_SAMPLE_REPAIR,	/* the answer may be to a first copy that was only late */
};

/* The round-trip estimate and the congestion window. Times are in nanoseconds. */
struct myna_cwnd {
	u32 size;
	u32 limit;
	u32 threshold;
	u32 credit;
	u32 debt;		/* grows with each lost packet, and shrinks with each ACK */
	u32 cut_psn;		/* no further cut until this PSN is acknowledged */
	u32 sample_psn;
	u32 srtt;
	u32 rttvar;
	u32 last_rtt;
	u32 min_rtt;
	u8 sample;		/* enum myna_sample */
	u8 backoff;		/* doublings of the probe timeout since the last sample */
	u8 reasks;		/* doublings of the wait for a gap, likewise */
	bool excused;		/* one probe since then has been let off without a backoff */
	u64 probed_at;
	u64 sample_at;
	u64 min_rtt_at;
};

/* Responses that are missing while later ones have come; see gaps.c. */
struct myna_gaps {
	u64 asked_at;		/* for the first gap */
	u32 seen;		/* the responder has answered every PSN before this */
	u32 from;		/* PSNs that are to be asked for at once */
	u32 to;
	u8 generation;		/* of the latest response, or 0 if the responder keeps none */
	u8 invitations;		/* to keep responses, since one was last accepted */
	bool invite;		/* one more is to be sent */
	bool invited;		/* one has ever been */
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
	u8 log_streams;
	u8 streams_may_fail;	/* at once, before the DCI does */
	u32 size;
	u32 offset;		/* in the QP's buffer */
	struct myna_swqe *wqes;
	u8 *shadow;
	struct list_head held;	/* responses that follow a gap, in PSN order */
	struct myna_page_fault fault;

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
		u32 reported;		/* the end of the last hole that the responder reported */
		u32 resent_psn;		/* the first hole, when it was last repaired */
		u32 resent_max;		/* and @max at that time */
		u32 reads[MYNA_MAX_RD_ATOMIC];	/* the end PSN of each READ or atomic in flight */
		u8 first_read;
		u8 nreads;

		u8 retries;
		u8 rnr_retries;
		u8 probes;
		u8 wait;		/* enum myna_wait: why sending pauses until resume_at */
		u8 paused;		/* the last @wait; the window is one packet until an ACK */
		bool stalled;		/* a packet waits for the interface, so no timer runs */
		bool probing;		/* the repair is a probe, which no NAK asked for */
		u32 copied;		/* by the memcpy WQE at @cur */
		u32 rewound_psn;
		u64 rewound_at;
		u64 now;
		u64 resume_at;
		u64 retry_at;
		u64 probe_at;
		struct myna_cwnd cwnd;
		struct myna_gaps gaps;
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
	u32 pd:24;
	u32 atomic:1;
	u32 repeated:1;
	u32 started:1;
};

/* Copies of the latest READ responses; see kept.c. */
struct myna_kept {
	u64 until;		/* 0 while none are being kept */
	struct list_head packets;	/* in PSN order */
	u32 next_psn;		/* follows the last response that was read from memory */
	u16 count;
	u8 requests;
	u8 generation;
};

/* The rate of READ responses; see pace.c. */
struct myna_pace {
	u64 next_at;
	u64 cut_at;
	u32 interval;		/* nanoseconds for each packet, or 0 for no limit */
	u8 sent;		/* in this round */
	bool cut;		/* in this round */
};

/* The responder's state for one requester: a QP has one, a DCT one a session. */
struct myna_conn {
	struct myna_qp *qp;
	struct myna_path path;
	u32 remote_qpn;
	u32 epsn;
	u32 msn;
	u32 offset;		/* in the open message */
	u8 log_mtu;
	u8 nak;			/* why epsn has not moved */
	u8 due;			/* the ACK or NAK that follows the responses */
	u8 cause;		/* of a fatal NAK */

	u8 first_response;
	u16 message;		/* MYNA_PKT_SEND or _WRITE, while one is open */
	struct mlx5_wqe_data_seg target;
	struct myna_recv recv;

	struct myna_response responses[MYNA_MAX_RD_ATOMIC];
	u32 atomic_psns[MYNA_MAX_RD_ATOMIC];
	u64 atomic_results[MYNA_MAX_RD_ATOMIC];
	/* The task reads these two and @kept.until with no lock; see myna_conn_init(). */
	u8 nresponses;
	bool ack_waits;		/* for room in the interface's queue */
	struct myna_kept kept;

	struct list_head early;	/* in PSN order */
	u16 num_early;
	u8 next_atomic;
	u8 natomics;
	bool duplicated;	/* @duplicate_psn has come since the last sequence NAK */
	bool request_waits;	/* for a page: the expected request is the first of @early */
	bool response_waits;	/* for a page: the first of @responses */
	u32 duplicate_psn;
	u32 answered;		/* READs from this PSN on have never had a response */
	u32 waiting_psn;
	u64 waiting_since;	/* when that PSN first lacked a page */
	u64 nak_at;
	u64 cnp_at;
	struct myna_pace pace;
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
	bool direct;		/* every request so far came by an in-order channel */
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
	u32 parked_bytes;
	struct list_head parked;	/* UD or UC packets that wait for a page; see parked.c */
	struct myna_page_fault fault;
	struct myna_conn conn;
};

/*
 * A modify holds both sq.lock and rq.lock, so either lock is enough to read an
 * attribute. Either is also enough to move @state to error.
 *
 * Without debug options this just fits in 2 KiB. Beyond that, kmalloc() takes twice as much.
 */
struct myna_qp {
	struct myna_obj obj;
	struct myna_engine *eng;
	struct myna_owner owner;
	struct myna_task task;
	struct myna_dbr watch;
	struct myna_event_source events;
	struct list_head watched;
	struct list_head link_waiter;
	struct llist_node link_arrival;
	bool link_waits;	/* the QP is on one of those lists */
	bool link_called;	/* the next turn is the one that the QP has waited for */
	bool link_turn;		/* this turn is */
	bool responder_first;	/* in the last such turn */
	u32 user_index;
	u64 netns;		/* of its creator */
	struct myna_obj *pd;
	struct myna_obj *xrcd;
	struct myna_cq *send_cq;
	struct myna_cq *recv_cq;
	struct myna_srq *srq;
	struct myna_counter_set *counters;
	struct myna_dct *dct;
	struct myna_ring ring;
	u64 dbr;
	u8 st;
	u8 transport;

	u32 state;

	struct_group(settings,	/* what a reset clears */
		struct myna_path path;
		u32 remote_qpn;
		u32 qkey;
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

		u8 last_syndrome;
		u8 last_cause;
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

/* Whether the requester waits for a page of its own. It then sends nothing, and runs no timer. */
static inline bool myna_sq_paging(const struct myna_sq *sq)
{
	return unlikely(sq->fault.miss.state != MYNA_MISS_NONE);
}

static inline bool myna_qp_reliable(const struct myna_qp *qp)
{
	return qp->transport != MYNA_UC && qp->transport != MYNA_UD;
}

/* The producer's counter for MLX5_SND_DBR or MLX5_RCV_DBR, or -EFAULT */
static inline int myna_qp_doorbell(const struct myna_qp *qp, unsigned int queue)
{
	int counter = myna_dbr_read(qp->eng, qp->dbr + queue * sizeof(__be32));

	return counter < 0 ? counter : (u16)counter;
}

/* The number that peers and users know a QP by */
static inline u32 myna_qp_number(const struct myna_qp *qp)
{
	return qp->st == MLX5_QP_ST_QP1 ? MYNA_QP1 : qp->obj.id;
}

/* A multicast group. A free slot is 0. */
struct myna_group {
	struct myna_obj obj;
	union ib_gid mgid;
	u32 qpns[MYNA_MAX_GROUP_QPS];
};

#define MYNA_NO_EVENT		0

/* state.c */
void myna_qp_lock(struct myna_qp *qp);
void myna_qp_unlock(struct myna_qp *qp);
bool myna_qp_move(struct myna_qp *qp, u32 from, u32 to);
void myna_qp_fail(struct myna_qp *qp, u8 syndrome, u8 cause, u8 event);

/* task.c. Each takes the locks that it needs, except myna_qp_clear(). */
void myna_qp_init(struct myna_qp *qp, struct myna_engine *eng);
void myna_qp_abort(struct myna_qp *qp, u8 cause);
void myna_qp_clear(struct myna_qp *qp);
void myna_qp_flush_unreliable(struct myna_qp *qp);
void myna_qp_stop(struct myna_qp *qp);
bool myna_watcher_run(struct myna_task *task);

/* What a transition needs of the two roles. Both of the QP's locks are held. */
void myna_requester_start(struct myna_qp *qp, u32 psn);
bool myna_requester_has_work(const struct myna_qp *qp);
void myna_retire(struct myna_qp *qp);
bool myna_sq_flush(struct myna_qp *qp);
void myna_qp_flush_replies(struct myna_qp *qp);
void myna_dct_empty(struct myna_qp *qp);
bool myna_fault_resume(struct myna_qp *qp, struct myna_page_fault *fault, bool refused);
bool myna_stream_reset(struct myna_sq *sq, u16 stream);

/* link.c */
void myna_link_init(struct myna_engine *eng);

/* ud.c */
struct myna_group *myna_group_find(struct myna_engine *eng, const union ib_gid *mgid);

#endif
