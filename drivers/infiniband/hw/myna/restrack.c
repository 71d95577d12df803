// SPDX-License-Identifier: GPL-2.0
/*
 * "rdma resource show": a few named fields, and with -r a whole dump.
 * One error would end the listing of every object, so an object that
 * cannot be queried, as when it is being destroyed, is listed without them.
 */
#include <net/netlink.h>
#include <rdma/restrack.h>
#include "verbs.h"

#define CAUSE_NAME(name, value, ...) \
	[value] = #name,
static const char *const cause_names[] = {
	MYNA_CAUSES(CAUSE_NAME)
};

/* Nest what @put makes of @ctx among the driver's attributes. */
static int put_named(struct sk_buff *msg, bool (*put)(struct sk_buff *msg, const void *ctx),
		     const void *ctx)
{
	struct nlattr *nest = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);

	if (!nest)
		return -EMSGSIZE;
	if (!put(msg, ctx)) {
		nla_nest_cancel(msg, nest);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}

/* These are true if the attribute fitted. */
#define PUT(name, layout, field) (!rdma_nl_put_driver_u32(msg, name, MLX5_GET(layout, ctx, field)))
#define PUT_TEXT(name, text)	 (!rdma_nl_put_driver_string(msg, name, text))

static bool put_qp(struct sk_buff *msg, const void *ctx)
{
	u8 cause = MLX5_GET(myna_qpc, ctx, last_cause);
	u8 st = MLX5_GET(myna_qpc, ctx, st);

	if (cause && cause < ARRAY_SIZE(cause_names) && cause_names[cause] &&
	    !PUT_TEXT("last_error", cause_names[cause]))
		return false;
	if (st == MLX5_QP_ST_DCT)
		return PUT_TEXT("dc_type", "DCT") && PUT("dc_sessions", myna_qpc, dc_sessions) &&
		       PUT("key_violations", dctc, dc_access_key_violation_count);
	if (st == MLX5_QP_ST_DCI && !PUT_TEXT("dc_type", "DCI"))
		return false;

	return PUT("sq_producer", qpc, sw_sq_wqebb_counter) &&
	       PUT("sq_consumer", myna_qpc, sq_completed) &&
	       PUT("rq_producer", qpc, sw_rq_counter) &&
	       PUT("rq_consumer", qpc, hw_rq_counter) &&
	       PUT("udp_sport", qpc, primary_address_path.udp_sport);
}

/* The standard query tells nothing of a DCT's sessions. */
static bool put_standard_dct(struct sk_buff *msg, const void *ctx)
{
	return PUT_TEXT("dc_type", "DCT") &&
	       PUT("key_violations", dctc, dc_access_key_violation_count);
}

static bool put_cq(struct sk_buff *msg, const void *ctx)
{
	return PUT("nic_cqn", myna_cqc, cqn) && PUT("producer", cqc, producer_counter) &&
	       PUT("consumer", cqc, consumer_counter);
}

static bool put_mr(struct sk_buff *msg, const void *ctx)
{
	return PUT_TEXT("state", MLX5_GET(mkc, ctx, free) ? "free" : "valid") &&
	       PUT("page_shift", mkc, log_page_size);
}

static int put_raw(struct sk_buff *msg, const void *ctx, size_t size)
{
	return nla_put(msg, RDMA_NLDEV_ATTR_RES_RAW, size, ctx);
}

static int fill_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	u32 dump[MLX5_ST_SZ_DW(myna_qpc)] = {};
	struct myna_ib_qp *qp = to_myna_qp(ibqp);

	if (myna_dump_qp(qp, dump))
		return 0;
	if (qp->st == MLX5_QP_ST_DCT && !to_myna_dev(ibqp->device)->caps.vendor)
		return put_named(msg, put_standard_dct, dump);
	return put_named(msg, put_qp, dump);
}

static int fill_qp_raw(struct sk_buff *msg, struct ib_qp *ibqp)
{
	u32 dump[MLX5_ST_SZ_DW(myna_qpc)] = {};

	return myna_dump_qp(to_myna_qp(ibqp), dump) ? 0 : put_raw(msg, dump, sizeof(dump));
}

static int fill_cq(struct sk_buff *msg, struct ib_cq *ibcq)
{
	u32 dump[MLX5_ST_SZ_DW(myna_cqc)] = {};

	return myna_dump_cq(to_myna_cq(ibcq), dump) ? 0 : put_named(msg, put_cq, dump);
}

static int fill_cq_raw(struct sk_buff *msg, struct ib_cq *ibcq)
{
	u32 dump[MLX5_ST_SZ_DW(myna_cqc)] = {};

	return myna_dump_cq(to_myna_cq(ibcq), dump) ? 0 : put_raw(msg, dump, sizeof(dump));
}

static int fill_mr(struct sk_buff *msg, struct ib_mr *ibmr)
{
	u32 dump[MLX5_ST_SZ_DW(myna_mkc)] = {};

	return myna_dump_mr(to_myna_mr(ibmr), dump) ? 0 : put_named(msg, put_mr, dump);
}

static int fill_mr_raw(struct sk_buff *msg, struct ib_mr *ibmr)
{
	u32 dump[MLX5_ST_SZ_DW(myna_mkc)] = {};

	return myna_dump_mr(to_myna_mr(ibmr), dump) ? 0 : put_raw(msg, dump, sizeof(dump));
}

#ifdef HAVE_SRQ_RESTRACK
static bool put_srq(struct sk_buff *msg, const void *ctx)
{
	return PUT("nic_srqn", myna_srqc, srqn) && PUT("posted", srqc, wqe_cnt) &&
	       PUT("limit", srqc, lwm);
}

static int fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	u32 dump[MLX5_ST_SZ_DW(myna_srqc)] = {};

	return myna_dump_srq(to_myna_srq(ibsrq), dump) ? 0 : put_named(msg, put_srq, dump);
}

static int fill_srq_raw(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	u32 dump[MLX5_ST_SZ_DW(myna_srqc)] = {};

	return myna_dump_srq(to_myna_srq(ibsrq), dump) ? 0 : put_raw(msg, dump, sizeof(dump));
}
#endif

const struct ib_device_ops myna_restrack_ops = {
	.fill_res_cq_entry = fill_cq,
	.fill_res_cq_entry_raw = fill_cq_raw,
	.fill_res_mr_entry = fill_mr,
	.fill_res_mr_entry_raw = fill_mr_raw,
	.fill_res_qp_entry = fill_qp,
	.fill_res_qp_entry_raw = fill_qp_raw,
#ifdef HAVE_SRQ_RESTRACK
	.fill_res_srq_entry = fill_srq,
	.fill_res_srq_entry_raw = fill_srq_raw,
#endif
};
