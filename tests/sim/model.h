/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Random traffic, and the model that judges it. The model knows the verbs' rules and nothing of
 * the engine: it keeps a copy of each host's memory, and changes it only as completions justify.
 */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include "driver.h"

#define MAX_NODES	4
#define MAX_PORTS	64
#define MAX_TARGETS	6
#define MAX_MESSAGES	1024
#define MAX_RECEIVES	32
#define GRH_SIZE	40

/* Bytes of a node's memory, in up to three pieces with gaps between them */
struct buffer {
	u32 len;
	u32 offsets[MAX_SGE];
	u32 lens[MAX_SGE];
};

struct node {
	struct host *host;
	struct mr *mr;
	u8 *copy;		/* what @mr must hold */
	u32 used;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct pool *shared;
	struct pool *xrc;
	struct qp *dcts[2];
	struct qp *ud;
	struct pool *ud_pool;

	u32 counter;		/* where every flow adds one */
	u32 adds_done;
	u32 adds_in_doubt;
	bool seen[MAX_MESSAGES];	/* the results of those adds */
};

/* A receive queue and its buffers */
struct pool {
	struct node *node;
	struct rq *rq;
	struct event refill;
	struct buffer buffers[MAX_RECEIVES];
	bool posted[MAX_RECEIVES];
	u32 free;
	u32 next;		/* to complete, if it is not shared */
	int credits;		/* posted and not yet spoken for */
	bool may_fail;
	bool may_be_dirty;	/* a message can be left unfinished in a buffer */
};

/* Where a flow sends. No other flow touches its window. */
struct target {
	struct flow *flow;
	struct node *node;
	struct qp *qp;
	struct pool *pool;
	u32 window;
	struct message *first;	/* the oldest that has not succeeded */
	struct message *last;
};

struct message {
	struct target *target;
	struct message *next;	/* in its flow */
	struct message *later;	/* at its target */
	struct wr wr;
	struct buffer local;
	u8 *data;
	u32 id;
	u32 len;
	u32 remote;		/* offset in the target's memory */
	u16 index;
	u16 end;
	u8 doom;		/* the syndrome that it must fail with */
	bool barred;		/* it must not run */
	bool delivered;
};

/* A send queue */
struct flow {
	struct node *node;
	struct qp *qp;
	struct target targets[MAX_TARGETS];
	unsigned int ntargets;
	struct event post;
	struct event resume;
	struct message *first;	/* the oldest that has not completed */
	struct message *last;
	u32 quota;
	u32 doom_at;		/* when the quota has fallen to this, or 0 */
	u16 completed;
	bool reliable;
	const struct message *doomed;	/* the request that must fail */
	bool may_time_out;
	bool may_flush;
	bool dead;
};

/* What a completion's user index stands for */
struct port {
	struct flow *flow;
	struct pool *pool;
	struct target *inbound;	/* of a connected QP */
};

struct model {
	struct node nodes[MAX_NODES];
	struct port ports[MAX_PORTS];
	struct message *messages[MAX_MESSAGES];
	struct flow *flows[MAX_PORTS];
	struct pool *pools[MAX_PORTS];
	u32 nnodes, nports, nmessages, nflows, npools;
	u32 max_len;
	u32 window_len;
	u32 pace;		/* the longest pause of an application, in ns */
	u8 log_mtu;
	bool paging;		/* some memory comes on demand, and is taken away at random */
	bool perfect;		/* the network loses, copies and reorders nothing */
};

/* Sums over all seeds, which show that the runs reach what they are meant to */
struct tally {
	u64 requests[8];	/* that succeeded, by MLX5_QP_ST_* */
	u64 failures;
	u64 bytes;
	u64 counters[MYNA_NUM_COUNTERS];
};

extern struct model *model;
extern struct tally tally;

static inline bool is_send(const struct message *msg)
{
	return msg->wr.opcode == MLX5_OPCODE_SEND || msg->wr.opcode == MLX5_OPCODE_SEND_IMM;
}

static inline bool is_write(const struct message *msg)
{
	return msg->wr.opcode == MLX5_OPCODE_RDMA_WRITE ||
	       msg->wr.opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
}

static inline bool is_read(const struct message *msg)
{
	return msg->wr.opcode == MLX5_OPCODE_RDMA_READ;
}

static inline bool is_atomic(const struct message *msg)
{
	return msg->wr.opcode >= MLX5_OPCODE_ATOMIC_CS;
}

static inline bool has_imm(const struct message *msg)
{
	return msg->wr.opcode == MLX5_OPCODE_SEND_IMM ||
	       msg->wr.opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
}

static inline bool takes_receive(const struct message *msg)
{
	return is_send(msg) || has_imm(msg);
}

static inline bool overlap(const struct message *a, const struct message *b)
{
	return !is_send(a) && !is_send(b) && a->remote < b->remote + b->len &&
	       b->remote < a->remote + a->len;
}

/* traffic.c */
u32 node_alloc(struct node *node, u32 len);
struct buffer buffer_new(struct node *node, u32 len);
void flow_post(struct event *event);
void flow_resume(struct event *event);
void pool_refill(struct event *event);

/* model.c */
void model_poll(struct cq *cq);
void model_verify(void);

#endif
