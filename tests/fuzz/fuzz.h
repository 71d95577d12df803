/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the fuzz targets share. An input is a program for one adapter that has a QP of every
 * kind: ordinary steps bring the QPs into interesting states, and the target's own step feeds
 * them something mangled.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "driver.h"
#include "input.h"

#define NUM_QPS		12

struct rig {
	struct host *host;
	struct qp *qps[NUM_QPS];
	struct qp *peers[NUM_QPS];
	struct rq *srqs[2];
	struct cq *cqs[2];
	struct mr *mr;
	struct mr *closed[2];	/* one is read-only, and one is in another PD */
	u32 keys[8];
	bool trusted;		/* the input may name DMA addresses, and so write anywhere */
};

extern struct rig rig;

/* Each target has these. fuzz_prepare() returns whether this input is trusted. */
bool fuzz_prepare(void);
void fuzz_step(void);

/* From the input */
struct qp *take_qp(void);
u32 take_wqe(struct qp *qp, u8 *wqe);

#endif
