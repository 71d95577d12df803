/* SPDX-License-Identifier: GPL-2.0 */
/* A native engine has no tracepoints. */
#ifndef MYNA_TRACE_H
#define MYNA_TRACE_H

#define trace_myna_cqe(...)	((void)0)
#define trace_myna_wqe(...)	((void)0)
#define trace_myna_wqe_bytes(...) ((void)0)
#define trace_myna_state(...)	((void)0)
#define trace_myna_tx(...)	((void)0)
#define trace_myna_rx(...)	((void)0)

#endif
