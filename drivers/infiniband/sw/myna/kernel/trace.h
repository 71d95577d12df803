/* SPDX-License-Identifier: GPL-2.0 */
/* The adapter's tracepoints. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM myna_nic

#if !defined(MYNA_NIC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MYNA_NIC_TRACE_H

#include <linux/tracepoint.h>
#include "wire/wire.h"

/* A WQE's bytes hold addresses and inline data, which the kernel does not trace. */
#define trace_myna_wqe_bytes(...) ((void)0)

TRACE_EVENT(myna_wqe,
	    TP_PROTO(u32 qpn, u16 index, u8 opcode, u32 len, u32 psn),
	    TP_ARGS(qpn, index, opcode, len, psn),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __field(u32, len)
			     __field(u32, psn)
			     __field(u16, index)
			     __field(u8, opcode)),
	    TP_fast_assign(__entry->qpn = qpn;
			   __entry->len = len;
			   __entry->psn = psn & MYNA_24BIT;
			   __entry->index = index;
			   __entry->opcode = opcode;),
	    TP_printk("qpn=%u index=%u opcode=%#x len=%u psn=%u", __entry->qpn, __entry->index,
		      __entry->opcode, __entry->len, __entry->psn));

TRACE_EVENT(myna_cqe,
	    TP_PROTO(u32 cqn, u32 index, const struct mlx5_cqe64 *cqe),
	    TP_ARGS(cqn, index, cqe),
	    TP_STRUCT__entry(__field(u32, cqn)
			     __field(u32, index)
			     __field(u32, qpn)
			     __field(u16, wqe)
			     __field(u8, opcode)
			     __field(u8, syndrome)),
	    TP_fast_assign(__entry->cqn = cqn;
			   __entry->index = index & MYNA_24BIT;
			   __entry->qpn = be32_to_cpu(cqe->sop_drop_qpn) & MYNA_24BIT;
			   __entry->wqe = be16_to_cpu(cqe->wqe_counter);
			   __entry->opcode = cqe->op_own >> 4;
			   __entry->syndrome = __entry->opcode < MLX5_CQE_REQ_ERR ? 0 :
				((const struct mlx5_err_cqe *)cqe)->syndrome;),
	    TP_printk("cqn=%u index=%u qpn=%u wqe=%u opcode=%u syndrome=%#x", __entry->cqn,
		      __entry->index, __entry->qpn, __entry->wqe, __entry->opcode,
		      __entry->syndrome));

DECLARE_EVENT_CLASS(myna_packet,
		    TP_PROTO(const struct myna_pkt *pkt),
		    TP_ARGS(pkt),
		    TP_STRUCT__entry(__field(u32, dqpn)
				     __field(u32, psn)
				     __field(u32, len)
				     __field(u8, transport)
				     __field(u8, op)
				     __field(u8, aeth)),
		    TP_fast_assign(__entry->dqpn = pkt->dqpn;
				   __entry->psn = pkt->psn & MYNA_24BIT;
				   __entry->len = pkt->len;
				   __entry->transport = pkt->transport;
				   __entry->op = pkt->op;
				   __entry->aeth = pkt->flags & MYNA_PKT_AETH ? pkt->syndrome : 0;),
		    TP_printk("dqpn=%u psn=%u transport=%#x op=%#x len=%u aeth=%#x", __entry->dqpn,
			      __entry->psn, __entry->transport, __entry->op, __entry->len,
			      __entry->aeth));

DEFINE_EVENT(myna_packet, myna_tx, TP_PROTO(const struct myna_pkt *pkt), TP_ARGS(pkt));
DEFINE_EVENT(myna_packet, myna_rx, TP_PROTO(const struct myna_pkt *pkt), TP_ARGS(pkt));

#define myna_state_name(state)							\
	__print_symbolic(state, { 0, "RESET" }, { 1, "INIT" }, { 2, "RTR" }, { 3, "RTS" },	\
			 { 4, "SQE" }, { 5, "SQD" }, { 6, "ERR" }, { 7, "DRAINING" })

TRACE_EVENT(myna_state,
	    TP_PROTO(u32 qpn, u8 from, u8 to, u8 cause),
	    TP_ARGS(qpn, from, to, cause),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __field(u8, from)
			     __field(u8, to)
			     __field(u8, cause)),
	    TP_fast_assign(__entry->qpn = qpn;
			   __entry->from = from;
			   __entry->to = to;
			   __entry->cause = cause;),
	    TP_printk("qpn=%u from=%s to=%s cause=%u", __entry->qpn, myna_state_name(__entry->from),
		      myna_state_name(__entry->to), __entry->cause));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
