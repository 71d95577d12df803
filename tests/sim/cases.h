/* SPDX-License-Identifier: GPL-2.0 */
/* The simulator's tests, and the small fixture that the directed ones share. */
#ifndef SIM_CASES_H
#define SIM_CASES_H

#include "driver.h"

struct test {
	const char *name;
	void (*run)(void);
	u32 cost;		/* it runs one seed in this many, and at least one */
	const char *claim;
	void (*summary)(u64 seeds);
};

extern const struct test mixed_tests[], verbs_tests[], dc_tests[], wire_tests[], goodput_tests[];
extern const struct test dma_tests[], links_tests[], devx_tests[], indirect_tests[];
extern const struct test masked_tests[], paging_tests[], stream_tests[], sched_tests[];

__noreturn void skip(const char *why);

/* fixture.c: a host with a zeroed region and one CQ, and perhaps a QP */
struct end {
	struct host *host;
	struct mr *mr;
	struct cq *cq;
	struct qp *qp;
};

struct end end_new(u32 memory);
void pair_new(struct end *a, struct end *b, u8 st);
void user_pair_new(struct end *a, struct end *b, u8 st);
void pair_connect(struct end *a, struct end *b);
struct wr wr_between(u8 opcode, const struct end *from, const struct end *to, u32 offset, u32 len);
struct wc await(struct cq *cq);
struct wc request(struct qp *qp, const struct wr *wr);
void write_and_leave(struct end *from, struct end *to, u16 command);
void expect_idle(struct cq *cq);

#define expect_outcome(completion, status, why) ({					\
	struct wc wc_ = (completion);							\
											\
	expect_eq(wc_.syndrome, MLX5_CQE_SYNDROME_##status);				\
	expect_eq(wc_.cause, MYNA_CAUSE_##why);						\
})

#define expect_success(completion)	expect_eq((completion).syndrome, 0)

#endif
