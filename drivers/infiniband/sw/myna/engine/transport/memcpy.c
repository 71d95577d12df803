// SPDX-License-Identifier: GPL-2.0
/* The memcpy WQE, which copies between two lkeys and sends nothing. */
#include "requester.h"

#define CHUNK		(64 << 10)
#define CHUNK_COST	16		/* of a turn's budget, as for a direct copy */

/* Returns 0, or the cause for which the WQE is refused. */
int myna_memcpy_parse(const struct myna_sq *sq, struct myna_swqe *wqe, u32 size, u8 opmod)
{
	const struct myna_memcpy_wqe *raw = myna_swqe_at(sq, wqe, 0);

	if (opmod != MYNA_OPMOD_MEMCPY)
		return MYNA_CAUSE_BAD_OPCODE;
	if (size < sizeof(*raw) || raw->src.byte_count != raw->dst.byte_count)
		return MYNA_CAUSE_BAD_WQE;

	/* A count of 0 stands for 2 GiB. */
	wqe->len = be32_to_cpu(raw->src.byte_count);
	return !wqe->len || wqe->len > BIT(MYNA_LOG_MAX_MEMCPY) ? MYNA_CAUSE_TOO_LONG : 0;
}

/* Copy the next chunk. Returns true once the WQE is done or has failed. */
bool myna_memcpy_run(struct myna_qp *qp, struct myna_swqe *wqe, int *budget)
{
	struct myna_sq *sq = &qp->sq;
	const struct myna_memcpy_wqe *raw = myna_swqe_at(sq, wqe, 0);
	u32 len = min_t(u32, wqe->len - sq->copied, CHUNK);
	struct myna_buf from, to;
	int cause = 0;

	from = myna_buf_keyed(&qp->owner, &raw->src, 1, sq->copied, MLX5_PERM_LOCAL_READ);
	to = myna_buf_keyed(&qp->owner, &raw->dst, 1, sq->copied, MLX5_PERM_LOCAL_WRITE);
	if (!sq->copied)
		cause = myna_check(&from, wqe->len) ?: myna_check(&to, wqe->len);
	if (!cause)
		cause = myna_copy(&to, &from, len) & ~MYNA_SOURCE_FAULT;
	*budget -= len * CHUNK_COST / CHUNK;

	if (cause == MYNA_PAGE_WAIT) {
		myna_fault_report(qp, &sq->fault);
		return false;
	}
	if (cause)
		myna_swqe_fail(wqe, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, cause);
	sq->copied += len;
	return cause || sq->copied == wqe->len;
}
