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
#define KERNEL_UAR	7
#define MAX_CQS		5
#define MAX_LOGGED	8
#define MAX_HELD	40

struct fake_cq {
	struct myna_bus_cq *bus;
	u32 producer;
	u32 arm;
	bool armed;
};

struct fake_nic {
	struct myna_bus bus;
	struct kunit *test;
	struct myna_ib_dev *dev;
	struct myna_bus_client *client;
	struct tasklet_struct interrupt;
	unsigned long fired;	/* a bit for each CQ */
	wait_queue_head_t changed;
	DECLARE_BITMAP(answers, MAX_HELD);

	/* What tests set */
	u16 refuses;		/* an opcode, which gets @status */
	u8 status;
	u16 ignores;		/* an opcode, which waits for fake_nic_answer() or @timeout */
	unsigned long timeout;
	bool never_drains;
	bool shared;		/* it cannot be halted */
	u32 context[MLX5_ST_SZ_DW(myna_qpc)];	/* the reply to any query, after its header */

	/* What tests look at */
	atomic_t held;
	int allocations;
	spinlock_t lock;	/* all below */
	u16 log[MAX_LOGGED];
	unsigned int logged;
	u32 last[MLX5_ST_SZ_DW(create_qp_in)];	/* the start of the last command */
	int objects;
	unsigned int resets;
	unsigned int doorbells;
	u64 last_doorbell;

	struct fake_cq cqs[MAX_CQS];
	u32 num_cqs;
	u32 num_qps;
	bool halted;
};

/* fake_nic.c. Everything lasts until the end of the test. */
extern const struct ib_gid_attr roce_v2_gid;
int fake_nic_init(struct kunit *test);
void fake_nic_answer(struct fake_nic *nic, u32 id);
void fake_nic_queue_event(struct fake_nic *nic, u8 type, u8 queue_type, u32 id);
void fake_nic_settle(struct fake_nic *nic);
void fake_nic_complete(struct fake_nic *nic, struct myna_ib_cq *cq, const struct mlx5_cqe64 *cqe);
void fake_nic_expect(struct fake_nic *nic, const u16 *opcodes, unsigned int count);

static inline void fake_nic_event(struct fake_nic *nic, u8 type, u32 id)
{
	fake_nic_queue_event(nic, type, MLX5_EVENT_QUEUE_TYPE_QP, id);
}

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
