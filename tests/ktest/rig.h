/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two connected kernel QPs on one device, for a test case to use. After the
 * first failed expectation the helpers do nothing, so a case needs no error paths.
 */
#ifndef MYNA_KTEST_RIG_H
#define MYNA_KTEST_RIG_H

#include <rdma/ib_verbs.h>

#define RIG_DEPTH	16
#define RIG_BYTES	SZ_32K
#define RIG_PAGES	(RIG_BYTES / PAGE_SIZE)
#define RIG_MR_PAGES	21
#define RIG_INLINE	200
#define RIG_QKEY	0x1234
#define RIG_IOVA	0x7700000000ULL
#define RIG_TIMEOUT	(20 * HZ)

#define REMOTE_ALL	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* A work request's completion */
struct outcome {
	struct ib_cqe cqe;
	struct completion done;
	struct ib_wc wc;
};

struct side {
	struct ib_qp *qp;
	u8 *memory;		/* RIG_BYTES */
	u64 dma;
};

struct rig;

struct rig_case {
	const char *name;
	void (*run)(struct rig *rig);
	enum ib_qp_type type;
	enum ib_poll_context poll;
	bool srq;		/* the target receives through one */
};

struct rig {
	const struct rig_case *test;
	struct ib_device *dev;
	const struct ib_gid_attr *gid;
	struct ib_event_handler events;
	struct completion fatal;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_mr *mr;
	struct ib_ah *ah;
	struct side initiator;
	struct side target;
	struct outcome outcomes[4 * RIG_DEPTH];
	unsigned int used;
	bool failed;
};

extern const struct rig_case rig_cases[];

#define EXPECT_EQ(rig, actual, wanted) rig_expect(rig, actual, wanted, #actual, __func__, __LINE__)
#define EXPECT(rig, condition)	rig_expect(rig, !!(condition), true, #condition, __func__, __LINE__)

bool rig_expect(struct rig *rig, s64 actual, s64 wanted, const char *text, const char *func,
		int line);
void rig_connect(struct rig *rig);
struct ib_sge rig_sge(const struct rig *rig, const void *ptr, u32 length);
struct outcome *rig_outcome(struct rig *rig);
struct outcome *rig_send(struct rig *rig, struct side *side, struct ib_send_wr *wr);
struct outcome *rig_recv(struct rig *rig, struct ib_sge *sge, int count);
const struct ib_wc *rig_wait(struct rig *rig, struct outcome *outcome, enum ib_wc_status status);
void rig_register(struct rig *rig, struct scatterlist *sg, int nents, int access);
void rig_await_fatal(struct rig *rig);

#endif
