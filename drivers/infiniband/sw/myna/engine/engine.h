/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The adapter and its objects, apart from QPs.
 *
 * Locks nest in this order, and at most one of each kind is held:
 *
 *	command mutex, any QP's sq.lock, any QP's rq.lock, SRQ, CQ, event lock
 *
 * so a requester can call a responder on the same host directly. A UAR's lock
 * comes before a CQ's. Nothing is locked while a memory key is in use.
 *
 * Rings and doorbell records are user memory. Whatever is read from them is
 * read once and is no more trusted than a packet.
 */
#ifndef MYNA_ENGINE_H
#define MYNA_ENGINE_H

#include "env.h"

#define MYNA_LOG_MAX_QP		18
#define MYNA_LOG_MAX_CQ		18
#define MYNA_LOG_MAX_SRQ	18
#define MYNA_LOG_MAX_PD		18
#define MYNA_LOG_MAX_XRCD	16
#define MYNA_LOG_MAX_MKEY	20
#define MYNA_LOG_MAX_MCG	10
#define MYNA_LOG_MAX_EQ		8
#define MYNA_MAX_UARS		0xffff	/* libmlx5 keeps a CQ's in 16 bits */
#define MYNA_MAX_COUNTER_SETS	0xff
#define MYNA_MAX_GIDS		256
#define MYNA_MAX_GROUP_QPS	64

#define MYNA_LOG_MAX_WQ_SIZE	15
#define MYNA_LOG_MAX_CQ_SIZE	22
#define MYNA_LOG_MAX_EQ_SIZE	16
#define MYNA_LOG_MAX_MSG	31
/* The longest that fits one SGE, whose top bit means inline data. It is what the port states. */
#define MYNA_LOG_MAX_SGE_LEN	30
#define MYNA_LOG_MAX_RD_ATOMIC	4
/* A requester may be allowed more than it uses: programs pass on what their peer offers. */
#define MYNA_LOG_MAX_RD_ALLOWED	7
#define MYNA_LOG_MAX_FAST_PAGES	16
#define MYNA_LOG_MAX_RECV_SGE	5
#define MYNA_LOG_MIN_TIMEOUT	12	/* 17 ms: software cannot answer sooner */

#define MYNA_MAX_RD_ATOMIC	BIT(MYNA_LOG_MAX_RD_ATOMIC)
#define MYNA_MAX_DC_SESSIONS	8192
#define MYNA_MAX_DCT_SESSIONS	2048
#define MYNA_MAX_EARLY_BYTES	(16 << 20)

/* The head of every object. The command mutex guards @users. */
struct myna_obj {
	u32 id;
	u32 users;
	struct rcu_head rcu;
};

enum myna_kind {
	/* Each kind may use later ones, so a reset destroys them in order. */
	MYNA_GROUP,
	MYNA_QP,
	MYNA_SRQ,
	MYNA_CQ,
	MYNA_MKEY,
	MYNA_PD,
	MYNA_XRCD,
	MYNA_UAR,
	MYNA_COUNTER_SET,
	MYNA_EQ,
	MYNA_NUM_KINDS
};

#define MYNA_NEWEST		256

struct myna_table {
	struct xarray xa;
	/* By the low bits of their numbers. A request makes three look-ups, and most end here. */
	struct myna_obj __rcu *newest[MYNA_NEWEST];
	u32 count;
	u32 next;
};

/* A command in progress. The dispatcher has checked the fixed lengths. */
struct myna_cmd {
	struct myna_engine *eng;
	const void *in;
	void *out;
	u32 inlen;
	u16 opcode;
	u16 op_mod;
	void *obj;	/* the object that it names */
};

/* A queue's buffer */
struct myna_ring {
	u64 *pages;
	u32 start;		/* into the first page */
	u8 page_shift;
};

/* An object's events that wait for room in their EQ */
struct myna_event_source {
	struct list_head node;
	u32 types;	/* a bit for each enum mlx5_event */
	u32 id;
	u32 repeats;	/* further completion events */
	bool steer;	/* their interrupt goes to the vector's CPU */
};

struct myna_eq {
	struct myna_obj obj;
	struct myna_ring ring;
	struct list_head backlog;
	spinlock_t lock;	/* the ring, the indices and the backlog */
	u32 size;
	u32 producer;
	u32 consumer;
	u16 vector;
};

/* A doorbell record that a UAR watches. It has rung when it is not @seen. */
struct myna_bell {
	struct list_head node;
	struct myna_uar *uar;
	const __be32 *record;
	__be32 seen;
	bool is_cq;
};

#define MYNA_HOT_BELLS		8
#define MYNA_HINTS		3

struct myna_uar {
	struct myna_obj obj;
	struct myna_engine *eng;
	void *page;
	void *env;
	bool is_clock;
	bool working;		/* since the last scan, a QP has sent part of a backlog */
	spinlock_t lock;	/* all below, and each bell's @uar */
	struct list_head bells;	/* in the order of the sweep */
	struct myna_bell *hot[MYNA_HOT_BELLS];
	unsigned int next_hot;
	u32 nbells;
	u64 hints[MYNA_HINTS];	/* what the page's registers last held */
	u64 last_sweep;
};

enum myna_arm {
	MYNA_ARM_NONE,
	MYNA_ARM_SOLICITED,
	MYNA_ARM_ANY,
};

struct myna_cq {
	struct myna_obj obj;
	struct myna_engine *eng;
	struct myna_eq *eq;
	struct myna_bell bell;
	struct myna_task moderator;
	struct myna_event_source completions;
	struct myna_event_source errors;
	__be32 *dbr;
	bool ignore_overrun;
	u8 log_stride;

	spinlock_t lock;	/* all below */
	struct myna_ring ring;
	u8 log_size;
	u8 arm;
	bool overrun;
	u32 producer;
	u32 consumer;		/* as last read */
	u32 solicited;		/* the producer after the last such entry */
	u16 period_us;
	u16 max_count;
	u32 held;		/* entries whose event moderation holds back */
	u64 event_at;
};

struct myna_srq {
	struct myna_obj obj;
	struct myna_engine *eng;
	struct myna_obj *pd;
	struct myna_obj *xrcd;
	struct myna_cq *cq;
	struct myna_event_source events;
	struct myna_ring ring;
	const __be32 *dbr;
	u32 user_index;
	u8 log_size;
	u8 log_sge;

	spinlock_t lock;	/* all below */
	u16 head;
	u16 consumer;
	u16 limit;
	bool dead;
};

enum myna_mkey_type {
	MYNA_MKEY_USER,
	MYNA_MKEY_DMA,
	MYNA_MKEY_FAST,
	MYNA_MKEY_WINDOW1,
	MYNA_MKEY_WINDOW2,
};

/*
 * The fields from @key on change only while the key is closed: @state is then
 * negative, and otherwise counts the copies in flight.
 */
struct myna_mkey {
	struct myna_obj obj;
	struct myna_obj *pd;
	u32 pdn;
	u32 max_pages;
	u8 type;
	bool bindable;
	bool dead;
	atomic_t state;
	spinlock_t lock;	/* serializes those who close and open it */

	u32 key;
	u32 qpn;		/* of a type 2 window */
	u32 parent;		/* a window's region */
	u8 access;
	u8 page_shift;
	u64 start;
	u64 len;
	u64 offset;		/* of @start in @pages, or its address in @parent */
	u64 *pages;
};

struct myna_counter_set {
	struct myna_obj obj;
	u64 __percpu *values;
};

/* A multicast group. A free slot is 0. */
struct myna_group {
	struct myna_obj obj;
	union ib_gid mgid;
	u32 qpns[MYNA_MAX_GROUP_QPS];
};

struct myna_gid {
	union ib_gid gid;
	u16 vlan_id;
	bool has_vlan;
	bool valid;		/* also once it is deleted, since it may come back */
};

/*
 * Faults on demand. A countdown of 0 is off. There is no static key, because
 * QEMU 7.2 without KVM can crash a guest that patches code while it runs.
 */
struct myna_faults {
	atomic_t requests;
	u32 qpn;		/* 0 for any */
	u8 syndrome;
	atomic_t commands;
	u8 status;		/* 0 to stay silent */
};

struct myna_engine {
	struct mutex mutex;	/* runs one command at a time */
	struct mlx5_cmd_layout *command_ring;
	struct myna_table tables[MYNA_NUM_KINDS];
	struct myna_gid gids[MYNA_MAX_GIDS];
	struct myna_counter_set counters;
	struct myna_faults faults;
	bool failed;

	spinlock_t event_lock;	/* @async_eq */
	struct myna_eq *async_eq;
	struct myna_event_source events;	/* its id is the port's state */
	struct myna_event_source commands;	/* its id has a bit for each slot */

	/* Posting a receive rings nothing, so QPs in error are watched. */
	spinlock_t watch_lock;	/* @watched */
	struct list_head watched;
	struct myna_task watcher;

	atomic_t early_bytes;
	atomic_t dc_sessions;
	atomic_t dc_refusals;
	int dc_limit;
};

#define myna_count(set, name, n)	this_cpu_add((set)->values[MYNA_CNT_##name], n)

static inline void *myna_find(struct myna_engine *eng, enum myna_kind kind, u32 id)
{
	struct myna_table *table = &eng->tables[kind];
	struct myna_obj *obj = rcu_dereference_raw(table->newest[id % MYNA_NEWEST]);

	return likely(obj && obj->id == id) ? obj : xa_load(&table->xa, id);
}

static inline void *myna_ring_at(const struct myna_ring *ring, u32 offset, u32 len)
{
	offset += ring->start;
	return myna_dma_ptr(ring->pages[offset >> ring->page_shift] +
			    (offset & (BIT(ring->page_shift) - 1)), len);
}

/* object.c. Command handlers and their helpers return a MLX5_CMD_STAT_*. */
void myna_tables_init(struct myna_engine *eng);
void myna_tables_empty(struct myna_engine *eng);
int myna_obj_add(struct myna_cmd *cmd, enum myna_kind kind, struct myna_obj *obj);
int myna_obj_replace(struct myna_cmd *cmd, enum myna_kind kind, struct myna_obj *obj);
int myna_obj_destroy(struct myna_engine *eng, enum myna_kind kind, struct myna_obj *obj);
void *myna_obj_get(struct myna_engine *eng, enum myna_kind kind, u32 id);
void myna_obj_put(void *obj);
int myna_pages_load(u64 **pages, const struct myna_cmd *cmd, u32 offset, u64 count);
int myna_ring_load(struct myna_ring *ring, const struct myna_cmd *cmd, u32 offset,
		   u32 log_page_size, u32 bytes);

/* counters.c */
int myna_counters_init(struct myna_counter_set *set);
int myna_counters_create(struct myna_cmd *cmd);
struct myna_counter_set *myna_counters_find(struct myna_engine *eng, u32 id);
int myna_counters_query(struct myna_cmd *cmd);
void myna_counters_destroy(struct myna_engine *eng, struct myna_obj *obj);

/* caps.c */
int myna_caps_query(struct myna_cmd *cmd);

/* eq.c */
int myna_eq_create(struct myna_cmd *cmd);
void myna_eq_destroy(struct myna_engine *eng, struct myna_obj *obj);
void myna_event_init(struct myna_event_source *src, u32 id);
void myna_event_post(struct myna_engine *eng, struct myna_eq *eq, struct myna_event_source *src,
		     u8 type);
void myna_event_cancel(struct myna_eq *eq, struct myna_event_source *src);
void myna_async_event(struct myna_engine *eng, struct myna_event_source *src, u8 type);
void myna_async_cancel(struct myna_engine *eng, struct myna_event_source *src);
void myna_command_event(struct myna_engine *eng, unsigned int slot);

/* doorbell.c */
int myna_uar_create(struct myna_cmd *cmd);
void myna_uar_destroy(struct myna_engine *eng, struct myna_obj *obj);
bool myna_uar_usable(struct myna_engine *eng, u32 uarn);
void myna_bell_attach(struct myna_bell *bell, struct myna_engine *eng, u32 uarn,
		      const __be32 *record);
void myna_bell_detach(struct myna_bell *bell);
void myna_bell_forget(struct myna_bell *bell);
void myna_bell_working(struct myna_bell *bell);

/* cq.c */
int myna_cq_create(struct myna_cmd *cmd);
int myna_cq_modify(struct myna_cmd *cmd);
int myna_cq_query(struct myna_cmd *cmd);
void myna_cq_destroy(struct myna_engine *eng, struct myna_obj *obj);
bool myna_cq_post(struct myna_cq *cq, struct mlx5_cqe64 *cqe);
void myna_cq_rung(struct myna_cq *cq);

/* mkey.c */
int myna_mkey_create(struct myna_cmd *cmd);
int myna_mkey_query(struct myna_cmd *cmd);
void myna_mkey_destroy(struct myna_engine *eng, struct myna_obj *obj);
void myna_mkey_close(struct myna_mkey *mkey);
void myna_mkey_open(struct myna_mkey *mkey);
int myna_mkey_pages(const struct myna_mkey *mkey, u64 *count);

static inline bool myna_mkey_is_open(const struct myna_mkey *mkey)
{
	return atomic_read(&mkey->state) >= 0;
}

/* buf.c, umr.c. Each returns 0 or an enum myna_cause. */
int myna_check_parent(const struct myna_owner *owner, u32 key, u64 addr, u64 len, u8 access);
int myna_umr(const struct myna_owner *owner, const struct myna_umr_wqe *wqe, u32 size);
int myna_invalidate(const struct myna_owner *owner, u32 key);

/* srq.c */
int myna_srq_create(struct myna_cmd *cmd);
int myna_srq_arm(struct myna_cmd *cmd);
int myna_srq_query(struct myna_cmd *cmd);
void myna_srq_destroy(struct myna_engine *eng, struct myna_obj *obj);
bool myna_srq_take(struct myna_srq *srq, struct mlx5_wqe_data_seg *sge, u16 *index);

#endif
