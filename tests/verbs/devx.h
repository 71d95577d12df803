/* SPDX-License-Identifier: GPL-2.0 */
/* Queues and keys that a program makes by its own commands, as UCX does. */
#ifndef DEVX_H
#define DEVX_H

#include "end.h"

/* The kernel's header has the layouts, and needs these. */
#define BIT(n)				(1UL << (n))
#define BIT_ULL(n)			(1ULL << (n))
#define DECLARE_FLEX_ARRAY(type, name)	struct { type name[0]; }
#include <linux/mlx5/mlx5_ifc.h>

/* Where the umem fields lie in their commands, in bits. Kernels leave most of them reserved. */
#define BIT_AT(layout, field)	offsetof(struct mlx5_ifc_##layout##_bits, field)
#define CQ_RECORD_UMEM		0xa0
#define CQ_RING_OFFSET		0x280
#define CQ_RING_UMEM		0x2c0
#define QP_RECORD_UMEM		0x7e0
#define QP_RING_OFFSET		0x800
#define QP_RING_UMEM		0x840
#define RMP_RECORD_UMEM		0x3c0
#define RMP_RING_UMEM		0x3e0
#define RMP_RING_OFFSET		0x400
#define KEY_UMEM		0x320
#define KEY_OFFSET		0x340

/* The firmware's statuses */
#define BAD_PARAMETER		0x03
#define BAD_RESOURCE		0x05
#define BAD_QP_STATE		0x10

#define LOG_DEPTH		4
#define DATA_SIZE		(2 * PAGE)

struct command {
	size_t len;
	u64 in[96];
	u64 out[96];
};

struct object {
	struct mlx5dv_devx_obj *handle;
	u32 id;
};

/* All of a rig's memory, which is one umem */
struct rig_memory {
	__be32 cq_record[2], qp_record[2], rmp_record[2];
	struct mlx5_cqe64 cq[1 << LOG_DEPTH] __attribute__((aligned(PAGE)));
	struct {
		struct mlx5_wqe_srq_next_seg link;
		struct mlx5_wqe_data_seg data;
	} rmp[1 << LOG_DEPTH];
	struct mlx5_wqe_data_seg rq[1 << LOG_DEPTH];
	struct {
		struct mlx5_wqe_ctrl_seg ctrl;
		struct mlx5_wqe_data_seg segs[3];
	} sq[1 << LOG_DEPTH];
	u8 data[DATA_SIZE] __attribute__((aligned(PAGE)));
};

/* An RC QP with its CQ, an RMP, and a key whose addresses are offsets into the data */
struct rig {
	struct host *host;
	struct ibv_context *ctx;
	struct rig_memory *mem;
	struct mlx5dv_devx_umem *umem;
	struct mlx5dv_devx_uar *uar;
	struct object cq, rmp, qp, key;
	u32 pdn, eqn, lkey;
	u32 sent, received, polled, arms;
	bool use_rmp;
};

#define RIG(h, use_rmp)		TRACED(rig_new(h, use_rmp))
#define CREATE(r, command)	TRACED(create((r)->ctx, command))
/* The firmware refuses it, and says why. */
#define DENIED(r, command, status) TRACED(denied((r)->ctx, command, status))
#define COMMAND(op, layout, id)	command(MLX5_CMD_OP_##op, DEVX_ST_SZ_BYTES(layout), id)
/* Pass a command to one of libmlx5's mlx5dv_devx_*() calls. */
#define ISSUE(call, target, c) ({							\
	struct command *c_ = (c);							\
	mlx5dv_devx_##call(target, c_->in, c_->len, c_->out, sizeof(c_->out));		\
})

/* devx_rig.c */
struct command command(u16 opcode, size_t len, u32 id);
void set_number(struct command *c, size_t bit, u32 number);
u8 status_of(const void *out);
struct object create(struct ibv_context *ctx, struct command c);
void denied(struct ibv_context *ctx, struct command c, u8 status);
u32 pdn_of(struct ibv_pd *pd);
u32 srqn_of(struct ibv_srq *srq);
u32 key_of(struct object key);
struct host *another_context(const struct host *h);
struct command cq_command(const struct rig *r);
struct command rmp_command(const struct rig *r);
struct command qp_command(const struct rig *r);
struct command dct_command(const struct rig *r);
struct command key_command(const struct rig *r);
struct command list_command(const struct rig *r, const struct mlx5_wqe_data_seg *list, int count);
struct command transition(u16 opcode, u32 qpn, const struct host *from, const struct host *to,
			  u32 remote_qpn);
struct rig *rig_memory_only(struct host *h);
struct rig *rig_new(struct host *h, bool use_rmp);
void rig_free(struct rig *r);
void rig_join(struct rig *a, struct rig *b);
void rig_receive(struct rig *r, u64 offset, u32 len);
void rig_post(struct rig *r, u8 opcode, u32 lkey, u32 rkey, u32 len);
struct mlx5_cqe64 rig_poll(struct rig *r, u8 opcode);
void rig_write(struct rig *a, struct rig *b);

extern const u16 connecting[3];

#endif
