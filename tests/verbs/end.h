/* SPDX-License-Identifier: GPL-2.0 */
/* Ends (a QP with its CQ and memory), and requests checked against a model. */
#ifndef END_H
#define END_H

#include "test.h"

#define REMOTE_ACCESS	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS)
#define BUF_SIZE	(32 * KIB)
#define GRH_SIZE	40
#define MAX_SGES	16
#define QKEY		0x1234abcd
#define DC_KEY		0x0123456789abcdefULL
#define RETRY_FOREVER	7
#define ANY_ID		(~0ULL)

struct opts {
	int transport;
	/* With DC and XRC, a target only responds and any other end only initiates. */
	bool target;
	bool use_srq;
	bool sig_all;
	bool on_demand;
	bool with_memcpy;
	u8 log_failed_streams;
	size_t size;
	u32 depth, sges, max_inline;
	int cqe, vector;
	/* Created with the end, unless given. */
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_pd *pd;
	int access;
	enum ibv_mtu mtu;
	u32 psn, flow_label;
	u8 timeout, retry, rnr_retry, rnr_timer, rd_atomic, tclass, hop_limit, sl;
};

struct end {
	struct host *host;
	struct end *peer;
	struct opts opts;
	struct ibv_comp_channel *channel;
	struct ibv_xrcd *xrcd;
	struct ibv_srq *srq;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	/* With UD and DC, the way to the peer. */
	struct ibv_ah *ah;
	/* The registered buffer, and what the model says that it holds. */
	u8 *buf, *want;
	size_t size;
};

/* The PSN wraps a few packets into every connection. */
#define OPTS(...) ((struct opts) {						\
	.transport = transport, .size = BUF_SIZE, .depth = 16, .sges = 1,	\
	.access = REMOTE_ACCESS, .psn = 0xfffffa, .timeout = 17, .retry = 7,	\
	.rnr_retry = RETRY_FOREVER, .rnr_timer = 12, .rd_atomic = 4,		\
	.hop_limit = 64, .on_demand = all_on_demand, __VA_ARGS__ })
#define INITIATOR(...)	TRACED(end_new(host(0), OPTS(__VA_ARGS__)))
#define TARGET(...)	TRACED(end_new(host(1), OPTS(.target = true, __VA_ARGS__)))
/* Both ends, connected. The initiator is returned; the target is its peer. */
#define PAIR(...)	TRACED(pair_new(OPTS(__VA_ARGS__)))

/* end.c */
struct end *end_new(struct host *h, struct opts opts);
struct end *end_clone(const struct end *e);
struct end *pair_new(struct opts opts);
void end_free(struct end *e);
void pair_free(struct end *a);
void end_map(struct end *e, void *buf, size_t size);
struct ibv_ah_attr path_to(const struct end *e, const union ibv_gid *gid);
struct ibv_ah *ah_to(const struct end *e, const union ibv_gid *gid);
int attr_for(const struct end *e, enum ibv_qp_state state, struct ibv_qp_attr *attr);
void advance(struct end *e, enum ibv_qp_state state);
void bring_up(struct end *e, struct end *peer);
struct end *join(struct end *a, struct end *b);
void rejoin(struct end *a);
struct ibv_qp_attr query(const struct end *e);
u32 mtu_bytes(const struct end *e);
struct mlx5dv_qp rings_of(const struct end *e);
struct mlx5dv_cq ring_of(struct ibv_cq *cq);
void ring_doorbell(const struct mlx5dv_qp *rings, u32 blocks);

#define SEND		IBV_WR_SEND
#define SEND_IMM	IBV_WR_SEND_WITH_IMM
#define WRITE		IBV_WR_RDMA_WRITE
#define WRITE_IMM	IBV_WR_RDMA_WRITE_WITH_IMM
#define READ		IBV_WR_RDMA_READ
#define FETCH_ADD	IBV_WR_ATOMIC_FETCH_AND_ADD
#define CMP_SWAP	IBV_WR_ATOMIC_CMP_AND_SWP

/* A request. A field left at zero takes its value from the two ends. */
struct op {
	enum ibv_wr_opcode opcode;
	u32 len;
	/* Offsets into the two buffers; a SEND's receive is posted at @remote. */
	size_t local, remote;
	u64 id;
	int flags;
	bool unsignaled;
	/* Cut into this many pieces, with gaps between them. */
	int sges, recv_sges;
	u32 imm;
	u64 compare_add, swap;
	u32 lkey, rkey;
	/* How far those keys' addresses are from the buffers' own. */
	u64 lshift, rshift;
	/* With UD and DC. The key is the Q_Key or the DC key. */
	struct end *to;
	struct ibv_ah *ah;
	u32 qpn;
	u64 key;
	u16 stream;
};

#define OP(...)			(&(struct op) { __VA_ARGS__ })
/* Post, and nothing else. */
#define POST(e, ...)		TRACED(post(e, OP(__VA_ARGS__)))
/* Post, and enter the effect in the model. */
#define START(e, ...)		TRACED(start(e, OP(__VA_ARGS__)))
/* Do it all with fresh data, and check every completion and both buffers. */
#define RUN(e, ...)		TRACED(run(e, OP(__VA_ARGS__)))
/* Post, see it end in @status, and check that no memory changed. */
#define FAILS(e, status, ...)	TRACED(fails(e, status, OP(__VA_ARGS__)))
#define EXPECT(e, id, status)	TRACED(expect(e, id, status))
#define DONE(e, id)		EXPECT(e, id, IBV_WC_SUCCESS)
#define NOTHING(e)		TRACED(expect_nothing(e))
#define SAME(e)			TRACED(check_memory(e))

/* op.c */
bool is_atomic(enum ibv_wr_opcode opcode);
bool takes_receive(enum ibv_wr_opcode opcode);
bool supported(enum ibv_wr_opcode opcode);
void post(struct end *e, const struct op *op);
void post_recv_sges(struct end *e, u64 id, struct ibv_sge *sges, int n);
void post_recv(struct end *e, u64 id, size_t offset, u32 len);
void model(struct end *e, const struct op *op);
void start(struct end *e, const struct op *op);
struct ibv_wc run(struct end *e, const struct op *op);
void fails(struct end *e, enum ibv_wc_status status, const struct op *op);
struct ibv_wc next_wc(struct ibv_cq *cq);
struct ibv_wc expect(struct end *e, u64 id, enum ibv_wc_status status);
void expect_nothing(struct end *e);
void refill(struct end *e, size_t offset, size_t len);
void set_word(struct end *e, size_t offset, u64 value);
u64 word_at(const struct end *e, size_t offset);
void check_memory(const struct end *e);
void run_random(struct end *e);

extern const enum ibv_wr_opcode data_opcodes[5];

#endif
