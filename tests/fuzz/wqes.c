// SPDX-License-Identifier: GPL-2.0
/* Fuzzes what a program can write: WQEs, rings in use, doorbell records and the doorbell page. */
#include "fuzz.h"

bool fuzz_prepare(void)
{
	return take8() % 4 == 1;
}

static void post_mangled(struct qp *qp, u8 how)
{
	u8 wqe[MYNA_MAX_WQE_SIZE] __aligned(8) = {};
	u32 size = take_wqe(qp, wqe);

	if (how & 0x80)
		size = take8() % MLX5_SEND_WQE_MAX_WQEBBS * MLX5_SEND_WQE_BB + 1;
	take_patches(wqe, ALIGN(size, MLX5_SEND_WQE_BB));
	wqe_post(qp, wqe, size);
}

static void scribble(const struct mem *ring, u32 entries)
{
	take_patches(mem_at(ring, take8() % entries * MLX5_SEND_WQE_BB), MLX5_SEND_WQE_BB);
}

void fuzz_step(void)
{
	struct qp *qp = take_qp();
	u8 how = take8();
	struct rq *srq = rig.srqs[how >> 7];

	if (!qp->rq.dbr)
		return;

	switch (how % 16) {
	case 0:
		scribble(&qp->rq.ring, qp->rq.size + BIT(qp->attr.log_sq));
		return;
	case 1:
		scribble(&srq->ring, srq->size);
		return;
	case 2:
		take_patches((u8 *)qp->rq.dbr, 2 * sizeof(__be32));
		break;
	case 3:
		take_patches((u8 *)srq->dbr, sizeof(__be32));
		return;
	case 4:
		take_patches((u8 *)rig.cqs[how >> 7]->dbr, 2 * sizeof(__be32));
		break;
	case 5:
		host_doorbell(rig.host, how >> 7 ? MYNA_UAR_CQ : MYNA_UAR_SEND_ALT,
			      take16() << (how & 64) / 8);
		return;
	default:
		post_mangled(qp, how);
		ring(qp);
		return;
	}
	host_doorbell(rig.host, MYNA_UAR_SEND, rand64());
}
