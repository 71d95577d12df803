/* SPDX-License-Identifier: GPL-2.0 */
/* A small driver and verbs library, which knows the adapter only by commands and descriptors. */
#ifndef SIM_DRIVER_H
#define SIM_DRIVER_H

#include "sim.h"
#include <myna/devx.h>

#define MAX_SGE		3
#define MAX_PIECES	8
#define MAX_INLINE	200
#define WQE_ROOM	5	/* WQEBBs that any request of this library fits in */
#define QKEY		0x11223344
#define DC_KEY		0xfeedfacecafebeef
#define ALL_ACCESS	(MLX5_PERM_LOCAL_WRITE | MYNA_PERM_REMOTE)

/* Above the bits that select memory, in each page address of a umem, so that a leaked one shows */
#define DMA_TAG		0xd3a7c91e00000000ULL

/* Whole pages that a DEVX user has pinned */
struct umem {
	struct umem *next;
	struct mem mem;
	u32 id;
	u16 uid;
	bool writable;
};

/* A region, whose first byte has address @iova and lies @skip bytes into @mem */
struct mr {
	struct mem mem;
	u64 iova;
	u64 len;
	u32 skip;
	u32 key;
	struct pager *pager;	/* if its pages come on demand */
};

struct pager {
	struct pager *next;
	struct host *host;
	struct mr *mr;
	u8 *allowed;		/* for each page, the MYNA_PTE_* that the process has */
	u8 *rights;		/* and those that the adapter has */
	struct mem table;
	u8 log_slots;
	bool lazy;		/* a fault brings in one page only */
	u64 least_delay;	/* of a fault */
	u32 jitter;

	struct event reclaim;
	u32 reclaims;
	u32 period;
	u32 busy;
};

struct cq {
	struct host *host;
	struct cq *next;
	void (*notify)(struct cq *cq);
	struct mem ring;
	__be32 *dbr;
	u32 cqn;
	u32 consumer;
	u8 log_size;
	u8 log_stride;
	bool kernel;
	bool armed;
};

struct wc {
	u8 opcode;		/* MLX5_CQE_* */
	u8 wqe_opcode;
	u8 syndrome;
	u8 cause;
	bool solicited;
	u16 index;
	u32 qpn;
	u32 user_index;
	u32 src_qpn;
	u32 len;
	u32 imm;
};

/* A receive queue, shared if it has a number */
struct rq {
	struct mem ring;
	__be32 *dbr;
	u32 srqn;
	u32 size;
	u16 producer;
	u16 head;		/* of the free list of a shared one */
	u16 tail;
};

struct qp_attr {
	u8 st;			/* MLX5_QP_ST_*, DCT included */
	u8 log_sq;
	u8 log_rq;
	bool kernel;
	bool target;		/* of XRC, with no queues */
	struct cq *send_cq;
	struct cq *recv_cq;
	struct rq *srq;
	u32 user_index;
	u8 log_failed_streams;

	u8 gid_index;
	u8 log_mtu;
	u8 access;
	u8 timeout;
	u8 retry_count;
	u8 rnr_retry;
	u8 min_rnr;
	u8 rd_atomic;
	u32 psn;
};

struct qp {
	struct host *host;
	struct qp_attr attr;
	struct rq rq;		/* its ring holds the send queue too */
	u32 sq_offset;
	u32 qpn;
	u16 producer;
};

struct sge {
	u64 addr;
	u32 len;
	u32 key;
};

struct wr {
	u8 opcode;		/* MLX5_OPCODE_* */
	u8 flags;		/* fm_ce_se */
	u8 nsge;
	struct sge sge[MAX_SGE];
	const void *inline_data;
	u32 inline_len;
	u32 imm;
	u32 rkey;
	u64 raddr;
	struct myna_atomic atomic;
	bool narrow;		/* a masked atomic of 4 bytes */
	const struct qp *to;	/* for UD and DC */
	const union ib_gid *group;
	u64 key_error;		/* flips bits of the Q_Key or the DC key */
	u32 srqn;
	u16 stream;
};

/* A bind to @list, a fast registration of the pages listed there, or with no @len, its end */
struct umr {
	u32 key;
	u8 access;
	bool type2;
	bool fast;
	u64 start;
	u64 len;
	struct sge list;
};

/* What an indirect key is to hold. With no pieces, the key is free. */
struct layout {
	u8 access;
	u8 page_shift;		/* of a KSM list's pieces, or 0 for KLMs */
	u32 repetitions;	/* of a repeat block, or 0 for a plain list */
	u64 start;
	u64 len;
	u32 count;
	struct sge pieces[MAX_PIECES];
	u16 strides[MAX_PIECES];
};

#define SIGNALED	MLX5_WQE_CTRL_CQ_UPDATE

#define DECLARE_COMMAND(name, type)	u64 name[(MLX5_ST_SZ_DW(type) + 1) / 2] = {}

/* driver.c. A command that fails ends the run, unless its status is returned. */
extern void (*command_hook)(const void *in, u32 inlen);	/* sees each command first */
extern bool commands_may_fail;

void driver_probe(struct host *host);
void driver_interrupt(struct host *host);
u8 command(struct host *host, const void *in, u32 inlen, void *out, u32 outlen);
u32 simple_command(struct host *host, u16 opcode, u32 id);
u64 counter(struct host *host, enum myna_counter which);
void share_eq(struct host *host);
void user_new(struct host *host);
struct umem *umem_new(struct host *host, struct mem mem, bool writable);
u32 indirect_new(struct host *host, const struct layout *layout);
struct mr *mr_new(struct host *host, u64 len, u8 access);
struct mr *mr_unlisted(struct host *host, u64 len);
void set_page_table(struct host *host, u32 key, const struct mem *table, u8 log_slots);
void resume_fault(struct host *host, u32 qpn, u8 type, bool error);
struct mr *mr_huge(struct host *host, u64 len);
u32 mkey_new(struct host *host, u8 access_mode, bool type2);
struct cq *cq_new(struct host *host, u8 log_size, bool kernel);
void cq_moderate(struct cq *cq, u16 period_us, u16 count);
struct rq *srq_new(struct host *host, u8 log_size, struct cq *xrc_cq, u32 user_index);
struct qp_attr qp_defaults(u8 st, struct cq *cq);
struct qp *qp_new(struct host *host, const struct qp_attr *attr);
void qp_move(struct qp *qp, u16 opcode);
void qp_connect(struct qp *qp, const struct qp *peer);
void qp_reset(struct qp *qp);
void qp_join(struct qp *qp, const union ib_gid *group, bool join);
u8 qp_reset_stream(struct qp *qp, u16 stream);
u8 qp_state(struct qp *qp);
u8 qp_wait(struct qp *qp);

/* pager.c */
struct mr *mr_on_demand(struct host *host, u64 len);
void pager_protect(struct mr *mr, u64 offset, u64 len, u8 allowed);
void pager_harass(struct mr *mr, u32 busy, u32 count, u32 period);
void pager_event(struct host *host, const struct mlx5_eqe *eqe);

/* queues.c */
u32 wqe_build(const struct qp *qp, const struct wr *wr, u8 *wqe);
u16 wqe_post(struct qp *qp, const void *wqe, u32 size);
u16 post_send(struct qp *qp, const struct wr *wr);
u32 umr_build(const struct qp *qp, const struct umr *umr, u8 *wqe);
u32 memcpy_build(const struct qp *qp, struct sge to, struct sge from, u8 *wqe);
u32 layout_build(const struct layout *layout, u8 *list);
u32 umr_build_indirect(const struct qp *qp, u32 key, const struct layout *layout, u8 *wqe);
void ring(struct qp *qp);
u16 post_recv(struct rq *rq, const struct sge *sge, u8 nsge);
void srq_release(struct rq *srq, u16 index);
bool cq_poll(struct cq *cq, struct wc *wc);
void cq_arm(struct cq *cq, bool solicited);

static inline struct sge mr_sge(const struct mr *mr, u64 offset, u32 len)
{
	return (struct sge){ mr->iova + offset, len, mr->key };
}

static inline void mr_write(const struct mr *mr, u64 offset, const void *from, u64 len)
{
	mem_write(&mr->mem, mr->skip + offset, from, len);
}

static inline void mr_read(const struct mr *mr, u64 offset, void *to, u64 len)
{
	mem_read(&mr->mem, mr->skip + offset, to, len);
}

static inline u64 mr_word(const struct mr *mr, u64 offset)
{
	u64 word;

	mr_read(mr, offset, &word, sizeof(word));
	return word;
}

#endif
