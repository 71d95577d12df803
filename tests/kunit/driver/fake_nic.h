/* SPDX-License-Identifier: GPL-2.0 */
/* An adapter that obeys, refuses or stays silent on demand, with the driver started on it. */
#ifndef MYNA_FAKE_NIC_H
#define MYNA_FAKE_NIC_H

#include <kunit/test.h>

#include "myna/verbs.h"

/* For what must happen; it passes only when a test fails. */
#define PATIENCE	(20 * HZ)
/* For a timeout that a test lets pass */
#define BRIEFLY		(HZ / 20)

#define FIRST_QPN	0x100
#define MAX_CQS		4
#define MAX_LOGGED	8

struct fake_nic {
	struct myna_bus bus;
	struct kunit *test;
	struct myna_ib_dev *dev;
	struct mlx5_cmd_layout *ring;
	void (*interrupt)(void *data, unsigned int vector);
	void *interrupt_data;
	wait_queue_head_t changed;

	/* What tests set */
	u16 refuses;		/* an opcode, which gets @status */
	u8 status;
	u16 ignores;		/* an opcode, which waits in @held */
	bool never_drains;
	u32 context[MLX5_ST_SZ_DW(myna_qpc)];	/* the reply to any query */

	/* What tests look at */
	spinlock_t lock;	/* all below */
	unsigned long held;
	u16 log[MAX_LOGGED];
	unsigned int logged;
	u32 last[MLX5_ST_SZ_DW(myna_qp_cmd)];	/* the start of the last command */
	int objects;
	unsigned int resets;
	unsigned int doorbells;
	u32 async_consumer;

	u32 eq_producers[2];	/* of the first two vectors */
	u32 cq_producers[MAX_CQS];
	u32 eqs;
	u32 cqs;
};

/* fake_nic.c. Everything lasts until the end of the test. */
int fake_nic_init(struct kunit *test);
void fake_nic_answer(struct fake_nic *nic, unsigned int slot);
void fake_nic_event(struct fake_nic *nic, u8 type, u32 id);
void fake_nic_settle(struct fake_nic *nic);
void fake_nic_complete(struct fake_nic *nic, struct myna_ib_cq *cq, const struct mlx5_cqe64 *cqe);
void fake_nic_expect(struct fake_nic *nic, const u16 *opcodes, unsigned int count);

/* These, and no other commands, have come since the last look or fake_nic_forget(). */
#define EXPECT_COMMANDS(nic, ...) \
	fake_nic_expect(nic, (const u16[]){ __VA_ARGS__ }, COUNT_ARGS(__VA_ARGS__))

static inline void fake_nic_forget(struct fake_nic *nic)
{
	nic->logged = 0;
}

/* objects.c */
struct myna_ib_cq *make_cq(struct fake_nic *nic, int entries);
struct myna_ib_srq *make_srq(struct fake_nic *nic, u32 entries);
struct ib_mr *make_fast_mr(struct fake_nic *nic);
struct ib_udata *make_udata(struct fake_nic *nic, const void *req, size_t inlen, size_t outlen);
struct myna_ib_qp *make_qp(struct fake_nic *nic, enum ib_qp_type type, struct myna_ib_cq *cq,
			   struct myna_ib_srq *srq);
struct myna_ib_qp *make_ready_qp(struct fake_nic *nic, enum ib_qp_type type, struct myna_ib_cq *cq,
				 struct myna_ib_srq *srq);
struct myna_ib_qp *make_dct(struct fake_nic *nic, u64 key);
int move_qp(struct myna_ib_qp *qp, enum ib_qp_state state);
void destroy_qp(struct fake_nic *nic, struct myna_ib_qp *qp);

/* The limits of each QP */
#define QP_DEPTH	4
#define QP_SGES		8
#define QP_INLINE	20

#endif
