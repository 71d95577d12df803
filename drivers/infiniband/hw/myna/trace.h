/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoints: commands, events, and the kernel's own work requests and completions. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM myna_ib

#if !defined(MYNA_IB_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MYNA_IB_TRACE_H

#include <linux/tracepoint.h>
#include "verbs.h"

/* @slot is the number of other commands that were in flight when this one began. */
TRACE_EVENT(myna_ib_command,
	    TP_PROTO(const struct myna_ib_dev *dev, unsigned int slot, const void *in, int err),
	    TP_ARGS(dev, slot, in, err),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u32, id)
			     __field(int, err)
			     __field(u16, opcode)
			     __field(u8, slot)),
	    TP_fast_assign(__entry->dev = dev->ibdev.index;
			   __entry->id = MLX5_GET(myna_obj_in, in, id);
			   __entry->err = err;
			   __entry->opcode = MLX5_GET(myna_obj_in, in, opcode);
			   __entry->slot = slot;),
	    TP_printk("dev=%u slot=%u opcode=%#x id=%u err=%d",
		      __entry->dev, __entry->slot, __entry->opcode, __entry->id, __entry->err));

TRACE_EVENT(myna_ib_event,
	    TP_PROTO(const struct myna_ib_dev *dev, u32 eqn, u8 type, u32 id),
	    TP_ARGS(dev, eqn, type, id),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u32, eqn)
			     __field(u32, id)
			     __field(u8, type)),
	    TP_fast_assign(__entry->dev = dev->ibdev.index;
			   __entry->eqn = eqn;
			   __entry->id = id;
			   __entry->type = type;),
	    TP_printk("dev=%u eqn=%u type=%#x id=%u",
		      __entry->dev, __entry->eqn, __entry->type, __entry->id));

TRACE_EVENT(myna_ib_post,
	    TP_PROTO(const struct myna_ib_wq *wq, u8 opcode, u8 span),
	    TP_ARGS(wq, opcode, span),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u32, qpn)
			     __field(u16, index)
			     __field(u8, opcode)
			     __field(u8, span)),
	    TP_fast_assign(__entry->dev = wq->qp->ibqp.device->index;
			   __entry->qpn = wq->qp->ibqp.qp_num;
			   __entry->index = wq->head;
			   __entry->opcode = opcode;
			   __entry->span = span;),
	    TP_printk("dev=%u qpn=%u index=%u span=%u wc_opcode=%u",
		      __entry->dev, __entry->qpn, __entry->index, __entry->span, __entry->opcode));

TRACE_EVENT(myna_ib_poll,
	    TP_PROTO(const struct myna_ib_cq *cq, const struct ib_wc *wc),
	    TP_ARGS(cq, wc),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u32, cqn)
			     __field(u32, qpn)
			     __field(u32, bytes)
			     __field(u8, opcode)
			     __field(u8, status)
			     __field(u8, cause)),
	    TP_fast_assign(__entry->dev = cq->ibcq.device->index;
			   __entry->cqn = cq->bus.cqn;
			   __entry->qpn = wc->qp->qp_num;
			   __entry->bytes = wc->byte_len;
			   __entry->opcode = wc->opcode;
			   __entry->status = wc->status;
			   __entry->cause = wc->vendor_err;),
	    TP_printk("dev=%u cqn=%u qpn=%u wc_opcode=%u bytes=%u status=%u cause=%u",
		      __entry->dev, __entry->cqn, __entry->qpn, __entry->opcode, __entry->bytes,
		      __entry->status, __entry->cause));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
