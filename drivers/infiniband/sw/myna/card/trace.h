/* SPDX-License-Identifier: GPL-2.0 */
/* The engine's hooks. The card has no tracepoints, but --record keeps the WQEs of kernel QPs. */
#ifndef MYNA_TRACE_H
#define MYNA_TRACE_H

#define trace_myna_cqe(...)	((void)0)
#define trace_myna_wqe(...)	((void)0)
#define trace_myna_state(...)	((void)0)
#define trace_myna_tx(...)	((void)0)
#define trace_myna_rx(...)	((void)0)

#define trace_myna_wqe_bytes	card_record_wqe

struct myna_qp;

void card_record_wqe(const struct myna_qp *qp, const void *wqe, u32 size);

#endif
