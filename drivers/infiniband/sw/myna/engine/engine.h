/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The adapter as a whole, and what the engine offers to its environment.
 *
 * Commands and life-cycle calls sleep, and take @command_lock. All other calls
 * run with bottom halves off and under rcu_read_lock(), which keeps the objects that
 * they look up from being freed. Documentation/architecture.rst has the lock order.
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
#define MYNA_LOG_MAX_UCTX	15
#define MYNA_LOG_MAX_UMEM	20
#define MYNA_MAX_UARS		0xffff	/* libmlx5 keeps a CQ's in 16 bits */
#define MYNA_MAX_COUNTER_SETS	0xff
#define MYNA_MAX_GIDS		256
#define MYNA_MAX_GROUP_QPS	64

#define MYNA_LOG_MAX_WQ_SIZE	15
#define MYNA_LOG_MAX_CQ_SIZE	22
#define MYNA_LOG_MAX_EQ_SIZE	16
#define MYNA_LOG_MAX_MSG	31
/* The port's max_msg_sz: what fits one SGE, in whose length the top bit means inline data */
#define MYNA_LOG_MAX_SGE_LEN	30
#define MYNA_LOG_MAX_MEMCPY	24
#define MYNA_LOG_MAX_RD_ATOMIC	4
#define MYNA_LOG_MAX_FAST_PAGES	16
#define MYNA_LOG_MAX_RECV_SGE	5
#define MYNA_LOG_MIN_TIMEOUT	12	/* 17 ms: software cannot answer sooner */

#define MYNA_LOG_MAX_STREAMS	8
#define MYNA_LOG_MAX_FAILED_STREAMS 4

#define MYNA_MAX_INDIRECTION	2	/* keys that an access passes before it reaches a region */
#define MYNA_MAX_RD_ATOMIC	BIT(MYNA_LOG_MAX_RD_ATOMIC)
#define MYNA_MAX_DC_SESSIONS	8192
#define MYNA_MAX_DCT_SESSIONS	2048
#define MYNA_MAX_EARLY_BYTES	(16 << 20)

#define MYNA_EVENT(name)	BIT(MLX5_EVENT_TYPE_##name)

/* An EQ that asks for any of these is the asynchronous EQ. The adapter raises no others. */
#define MYNA_ASYNC_EVENTS \
	(MYNA_EVENT(COMM_EST) | MYNA_EVENT(SQ_DRAINED) | MYNA_EVENT(SRQ_LAST_WQE) | \
	 MYNA_EVENT(SRQ_RQ_LIMIT) | MYNA_EVENT(CQ_ERROR) | MYNA_EVENT(WQ_CATAS_ERROR) | \
	 MYNA_EVENT(WQ_INVAL_REQ_ERROR) | MYNA_EVENT(WQ_ACCESS_ERROR) | \
	 MYNA_EVENT(SRQ_CATAS_ERROR) | MYNA_EVENT(INTERNAL_ERROR) | MYNA_EVENT(PORT_CHANGE) | \
	 MYNA_EVENT(DCT_DRAINED) | MYNA_EVENT(PAGE_FAULT))

/* The head of every object */
struct myna_obj {
	u32 id;
	atomic_t users;		/* other objects that name it; negative once it is destroyed */
	struct myna_dbr *watch;	/* of a send queue or a CQ */
	u16 uid;		/* its owner: 0 for the kernel, or MLX5_SHARED_RESOURCE_UID */
	bool finished;		/* its create command has ended, so other commands may name it */
	u32 umems[2];		/* the numbers of those that it lies in, or 0 */
	struct rcu_head rcu;
};

/* An environment whose firmware has objects of its own sets this in its <platform.h>. */
#ifndef MYNA_EXTENSION_KINDS
#define MYNA_EXTENSION_KINDS	0
#endif

/* An environment with device memory sets this in its <platform.h>. */
#ifndef MYNA_MEMIC_PAGES
#define MYNA_MEMIC_PAGES	0
#endif

enum myna_kind {
	/* Each kind may use later ones, so a reset destroys them in order. */
	MYNA_GROUP = MYNA_EXTENSION_KINDS,
	MYNA_QP,
	MYNA_SRQ,
	MYNA_CQ,
	MYNA_EQ,
	MYNA_MKEY,
#if MYNA_MEMIC_PAGES
	MYNA_MEMIC,
#endif
	MYNA_PD,
	MYNA_XRCD,
	MYNA_UAR,
	MYNA_COUNTER_SET,
	MYNA_UMEM,
	MYNA_UCTX,
	MYNA_NUM_KINDS
};

#define MYNA_NEWEST		256

struct myna_table {
	struct xarray xa;
	/* A cache before @xa, indexed by the low bits of an object's number */
	struct myna_obj __rcu *newest[MYNA_NEWEST];
	const struct myna_obj_type *type;
	atomic_t count;
	u32 next;
	u32 kept;	/* a number that has no object, but stays reserved; see give_up_number() */
};

/* An object's events that wait for room in their EQ */
struct myna_event_source {
	struct list_head node;
	u32 types;	/* a bit for each enum mlx5_event */
	u32 id;
	u32 repeats;	/* further completion events */
};

struct myna_counter_set {
	struct myna_obj obj;
	u64 __percpu *values;
};

/* RoCE traffic through the port in one direction, from the BTH on. Index 1 is multicast. */
struct myna_tally {
	u64 packets[2];
	u64 bytes[2];
};

/* A card counts what it loops back, so direct copies count here too, by their payload. */
struct myna_port_traffic {
	struct myna_tally sent;
	struct myna_tally received;
};

/* A CPU's count of its accesses to registered memory; see mem/paging.c. */
struct myna_walks {
	u32 begun;
	u32 ended;
};

struct myna_gid {
	union ib_gid gid;
	u8 mac[ETH_ALEN];
	u16 vlan_id;
	bool has_vlan;
	bool v1;		/* RoCE v1, and not v2 */
	bool present;		/* set, and not cleared since */
	bool valid;		/* stays set after deletion: ib_core may re-add the GID */
};

/* The interface that a GID is on, or last was */
struct myna_home {
	u64 netns;
	u32 ifindex;
	bool present;
};

/* Where the GIDs live. The environment writes this; one with a single link leaves it zeroed. */
struct myna_scope {
	struct myna_home homes[MYNA_MAX_GIDS];
	u64 netns;		/* of the adapter's own interface */
	bool shared;		/* some GID is in another namespace */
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

#define MYNA_COMMAND_MUTEXES	64

struct myna_engine {
	/* fw/fw.h says which commands take these. */
	struct rw_semaphore command_lock;
	struct mutex user_mutexes[MYNA_COMMAND_MUTEXES];	/* by uid */
	struct mutex object_mutexes[MYNA_COMMAND_MUTEXES];	/* by a kernel object's number */
	struct myna_table tables[MYNA_NUM_KINDS];
	struct myna_gid gids[MYNA_MAX_GIDS];
	struct myna_scope scope;
	struct myna_counter_set counters;
	struct myna_port_traffic __percpu *traffic;
	struct myna_walks __percpu *walks;
	u32 on_demand_keys;
	struct myna_faults faults;
	u32 gsi_qpn;		/* the QP that packets for QP 1 go to, or 0 */
	bool failed;
	bool resetting;

	/* The environment may set these after myna_engine_init(). */
	const struct myna_extension *extension;
	bool no_vendor_commands;
	bool roce_v1;
	bool on_demand;		/* the driver gets page faults, and can call myna_pages_fence() */

	spinlock_t event_lock;	/* the next two */
	struct myna_eq *async_eq;
	struct myna_eq *command_eq;
	struct myna_event_source events;	/* its id is the port's state */
	struct myna_event_source commands;	/* its id has a bit for each slot */

	/* Posting a receive rings no doorbell, so QPs in error are polled for receives to flush. */
	spinlock_t watch_lock;	/* @watched and @link_waiters */
	struct list_head watched;
	struct myna_task watcher;

	/* QPs that wait for room in the interface's queue, and the task that calls them in turn */
	struct list_head link_waiters;
	struct llist_head link_arrivals;	/* that are yet to join them, newest first */
	struct myna_task link_task;

	atomic_t early_bytes;	/* of all the packets that are held or kept */
	atomic_t dc_sessions;
	atomic_t dc_refusals;
	int dc_limit;
};

#define myna_count(set, name, n)	this_cpu_add((set)->values[MYNA_CNT_##name], n)

static inline void myna_tally_add(struct myna_tally __percpu *tally, bool multicast, u32 packets,
				  u32 bytes)
{
	this_cpu_add(tally->packets[multicast], packets);
	this_cpu_add(tally->bytes[multicast], bytes);
}

static inline void *myna_find(struct myna_engine *eng, enum myna_kind kind, u32 id)
{
	struct myna_table *table = &eng->tables[kind];
	struct myna_obj *obj = rcu_dereference_raw(table->newest[id % MYNA_NEWEST]);

	return likely(obj && obj->id == id) ? obj : xa_load(&table->xa, id);
}

/* Look an object up and keep it from being destroyed. */
static inline void *myna_obj_get(struct myna_engine *eng, enum myna_kind kind, u32 id)
{
	struct myna_obj *obj = myna_find(eng, kind, id);

	return obj && atomic_inc_unless_negative(&obj->users) ? obj : NULL;
}

static inline void myna_obj_put(void *obj)
{
	/* Pairs with the cmpxchg in myna_obj_destroy(), which may then free the object. */
	if (obj)
		atomic_dec_return_release(&((struct myna_obj *)obj)->users);
}

/* The number of the QP that peers and users know as @qpn */
static inline u32 myna_own_qpn(const struct myna_engine *eng, u32 qpn)
{
	return qpn == MYNA_QP1 ? READ_ONCE(eng->gsi_qpn) : qpn;
}

/* @len contiguous bytes at a DMA address, or NULL. See myna_dma_map(). */
static inline void *myna_dma_ptr(struct myna_engine *eng, u64 addr, u32 len, bool write)
{
	u32 mapped = len;
	void *ptr = myna_dma_map(eng, addr, &mapped, write);

	return likely(mapped == len) ? ptr : NULL;
}

/* The life cycle and commands, in fw/. These sleep. */
int myna_engine_init(struct myna_engine *eng);
void myna_engine_cleanup(struct myna_engine *eng);
void myna_engine_reset(struct myna_engine *eng);
bool myna_engine_exec(struct myna_engine *eng, const void *in, u32 inlen, void *out, u32 outlen);
void myna_engine_fail(struct myna_engine *eng);
int myna_engine_fail_qp(struct myna_engine *eng, u32 qpn);

/* On-demand pages, in mem/. Any context that has not interrupted the engine. */
void myna_pages_fence(struct myna_engine *eng);

/* Events and doorbells, in queue/ */
void myna_port_event(struct myna_engine *eng, bool up);
void myna_command_event(struct myna_engine *eng, unsigned int slot);
void myna_uar_write(struct myna_engine *eng, u32 uarn, u32 offset, __be64 value);

/**
 * struct myna_rx - received packets that share their addresses, such as one GRO batch
 * @eng: the adapter that receives them
 * @from: the way back to their sender
 * @to: their destination address
 * @now: when they arrived
 * @reply: sends one packet back, and returns as myna_transmit() does. This is the seam
 *	between a responder and a requester: see transport/local.c.
 * @burst: the most PSNs that one READ response may stand for
 * @in_order: the channel neither repeats nor reorders packets
 * @urgent: responses may use the reserve of the interface's queue
 * @stalled: replies are left, for which the interface's queue had no room
 * @responded: a reply has been more than an ACK
 * @page_wait: if not 0, the responder lacks a page for the current packet and has not taken
 *	it. A requester on this host tries again after so many nanoseconds.
 * @budget: packets that may still be sent in reply
 * @credit: room that the interface's queue is known to have for them
 * @size: bytes in the current packet
 * @last: the QP that the previous packet named
 * @owes_ack: a QP whose replies wait for the end of the batch
 * @owing: the connection that owes them, valid only until that QP's lock is dropped
 *
 * The environment only provides the storage, from myna_rx_begin() to myna_rx_end().
 */
struct myna_rx {
	struct myna_engine *eng;
	struct myna_path from;
	const union ib_gid *to;
	u64 now;
	int (*reply)(struct myna_rx *rx, struct myna_counter_set *counters,
		     const struct myna_path *path, const struct myna_pkt *pkt);
	u8 burst;
	bool in_order;
	bool urgent;
	bool stalled;
	bool responded;
	u32 page_wait;
	int budget;
	int credit;
	u32 size;
	struct myna_qp *last;
	struct myna_qp *owes_ack;
	struct myna_conn *owing;
};

/* Packets, in transport/. The caller has checked the ICRC, which @size includes. */
void myna_rx_begin(struct myna_rx *rx, struct myna_engine *eng, const struct myna_path *from,
		   const union ib_gid *to);
void myna_rx_packet(struct myna_rx *rx, u8 *packet, u32 size);
void myna_rx_end(struct myna_rx *rx);

/* The interface's queue has drained; see myna_env_tx_room(). Any context. */
static inline void myna_link_resume(struct myna_engine *eng)
{
	myna_task_wake(&eng->link_task);
}

#endif
