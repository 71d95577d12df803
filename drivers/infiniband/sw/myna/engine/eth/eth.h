/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The Ethernet port: send queues, receive queues, and the steering in between.
 *
 * Only myna-card links this, and calls it from one thread, so it takes no locks.
 *
 * A received frame is matched against flow tables, from the root on. An entry sends it
 * to further tables or to TIRs, and a TIR names an RQ, or hashes the frame to one of an
 * RQ table's. These objects name each other by number, so a frame that is steered to one
 * that has been destroyed is dropped.
 */
#ifndef MYNA_ETH_H
#define MYNA_ETH_H

#include "../queue/queue.h"
#include "frame.h"

#define MYNA_LOG_MAX_ETH_OBJECTS	14	/* of each kind */
#define MYNA_LOG_MAX_RQT_SIZE		11
#define MYNA_LOG_MAX_DESTINATIONS	6
#define MYNA_LOG_MAX_LSO		18
#define MYNA_MATCH_SIZE			MLX5_ST_SZ_BYTES(fte_match_set_lyr_2_4)

/* These come before the kinds of enum myna_kind. */
enum {
	MYNA_FLOW_TABLE,
	MYNA_FLOW_GROUP,
	MYNA_TIR,
	MYNA_RQT,
	MYNA_ETH_RQ,
	MYNA_ETH_SQ,
	MYNA_TIS,
	MYNA_TRANSPORT_DOMAIN,
	MYNA_NUM_ETH_KINDS
};

static_assert(MYNA_NUM_ETH_KINDS == MYNA_EXTENSION_KINDS);

enum myna_cast { MYNA_UNICAST, MYNA_MULTICAST, MYNA_BROADCAST, MYNA_NUM_CASTS };

struct myna_traffic {
	u64 frames;
	u64 bytes;
};

/* What the port has counted in one direction */
struct myna_port_counters {
	struct myna_traffic eth[MYNA_NUM_CASTS];
	struct myna_traffic roce[MYNA_NUM_CASTS];
	struct myna_traffic too_long;
};

struct myna_eth {
	struct myna_engine *eng;
	u8 mac[ETH_ALEN];	/* the permanent address */
	bool up;
	u16 mtu;
	u32 root_table;		/* or 0 */
	u32 num_flows;
	struct myna_port_counters received;
	struct myna_port_counters sent;
};

/* What an SQ and an RQ share. The values of their states are the same too. */
struct myna_wq {
	struct myna_obj obj;
	struct myna_eth *eth;
	struct myna_owner owner;
	struct myna_cq *cq;
	struct myna_ring ring;
	u64 dbr;		/* the DMA address of its word of the doorbell record */
	u32 user_index;
	u16 consumer;
	u8 log_size;
	u8 log_stride;
	u8 state;
};

struct myna_eth_sq {
	struct myna_wq wq;
	struct myna_task task;
	u32 uarn;
	u32 domain;		/* of its TIS; without one it takes only NOPs */
};

struct myna_eth_rq {
	struct myna_wq wq;
	u32 counter_set;
	bool strip_vlan;
};

struct myna_tis {
	struct myna_obj obj;
	u32 domain;
};

struct myna_rqt {
	struct myna_obj obj;
	u32 max_size;
	u32 size;
	u32 rqns[];
};

struct myna_tir {
	struct myna_obj obj;
	u32 domain;
	u32 target;		/* an RQ, or with @indirect an RQ table */
	bool indirect;
	u8 loopback;		/* which frames from its own domain it takes */
	bool symmetric;		/* both directions of a flow get the same hash */
	u8 hash_function;
	u8 hash_fields;
	u8 key[MLX5_FLD_SZ_BYTES(tirc, rx_hash_toeplitz_key)];
};

struct myna_flow_table {
	struct myna_obj obj;
	struct xarray flows;	/* the one with the lowest index that matches is taken */
	u32 miss_table;		/* or 0 to drop */
	u8 log_size;
	u8 level;
};

struct myna_flow_group {
	struct myna_obj obj;
	u32 table;
	u32 first;
	u32 last;
	u64 mask[MYNA_MATCH_SIZE / sizeof(u64)];
};

struct myna_flow {
	struct myna_flow_group *group;
	u64 value[MYNA_MATCH_SIZE / sizeof(u64)];
	u32 tag;
	u32 num_destinations;
	struct myna_destination {
		u32 id;
		bool is_table;	/* and otherwise a TIR */
	} destinations[];
};

/**
 * myna_env_eth_send() - put a frame on the cable
 * @eth: the sender
 * @data: the frame, without its FCS, which is valid during the call
 * @len: its length
 * @domain: the transport domain that it comes from
 *
 * The environment may call myna_eth_receive() from within, for @eth too.
 */
void myna_env_eth_send(struct myna_eth *eth, u8 *data, u32 len, u32 domain);

/**
 * myna_eth_receive() - steer a frame to the receive queues that want it
 * @eth: the receiver
 * @frame: the frame
 * @domain: its transport domain if this port has sent it, and otherwise 0
 */
void myna_eth_receive(struct myna_eth *eth, const struct myna_frame *frame, u32 domain);

/* A store to UAR @uarn has named the send queue @sqn, which need not exist. */
void myna_eth_doorbell(struct myna_eth *eth, u32 uarn, u32 sqn);

/* wq.c */
void myna_traffic_count(struct myna_traffic *casts, const u8 *frame, u32 len);
u16 myna_wq_posted(struct myna_wq *wq);
bool myna_wq_read(struct myna_wq *wq, u32 offset, void *to, u32 len);
void myna_wq_complete(struct myna_wq *wq, struct mlx5_cqe64 *cqe, u8 opcode);
void myna_wq_complete_error(struct myna_wq *wq, u8 opcode, u8 wqe_opcode, u8 syndrome);

/* sq.c, rq.c */
bool myna_eth_sq_run(struct myna_task *task);
void myna_eth_rq_deliver(struct myna_eth_rq *rq, const struct myna_frame *frame,
			 struct mlx5_cqe64 *cqe);
void myna_eth_rq_flush(struct myna_eth_rq *rq);

#endif
