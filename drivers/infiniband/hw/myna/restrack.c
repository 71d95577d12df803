// SPDX-License-Identifier: GPL-2.0
/*
 * "rdma resource show": a few named fields, and with -r the adapter's whole
 * context. One error would end the listing of every object, so an object that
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

static int read_qp(struct ib_qp *ibqp, u32 *out)
{
	struct myna_ib_qp *qp = to_myna_qp(ibqp);
	int err;

	mutex_lock(&qp->mutex);
	err = myna_qp_read(qp, out);
	mutex_unlock(&qp->mutex);
	return err;
}

static int fill_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	u32 out[MLX5_ST_SZ_DW(myna_qp_cmd)];

	return read_qp(ibqp, out) ? 0 : put_named(msg, put_qp, MYNA_CTX(qp, out));
}

static int fill_qp_raw(struct sk_buff *msg, struct ib_qp *ibqp)
{
	u32 out[MLX5_ST_SZ_DW(myna_qp_cmd)];

	return read_qp(ibqp, out) ? 0 : put_raw(msg, MYNA_CTX(qp, out), MLX5_ST_SZ_BYTES(myna_qpc));
}

static int read_cq(struct ib_cq *ibcq, u32 *out)
{
	return myna_cmd_query(to_myna_dev(ibcq->device), MLX5_CMD_OP_QUERY_CQ,
			      to_myna_cq(ibcq)->cqn, out, MLX5_ST_SZ_BYTES(myna_cq_cmd));
}

static int fill_cq(struct sk_buff *msg, struct ib_cq *ibcq)
{
	u32 out[MLX5_ST_SZ_DW(myna_cq_cmd)];

	return read_cq(ibcq, out) ? 0 : put_named(msg, put_cq, MYNA_CTX(cq, out));
}

static int fill_cq_raw(struct sk_buff *msg, struct ib_cq *ibcq)
{
	u32 out[MLX5_ST_SZ_DW(myna_cq_cmd)];

	return read_cq(ibcq, out) ? 0 : put_raw(msg, MYNA_CTX(cq, out), MLX5_ST_SZ_BYTES(myna_cqc));
}

static int read_mr(struct ib_mr *ibmr, u32 *out)
{
	return myna_cmd_query(to_myna_dev(ibmr->device), MLX5_CMD_OP_QUERY_MKEY, ibmr->lkey >> 8,
			      out, MLX5_ST_SZ_BYTES(myna_mkey_cmd));
}

static int fill_mr(struct sk_buff *msg, struct ib_mr *ibmr)
{
	u32 out[MLX5_ST_SZ_DW(myna_mkey_cmd)];

	return read_mr(ibmr, out) ? 0 : put_named(msg, put_mr, MYNA_CTX(mkey, out));
}

static int fill_mr_raw(struct sk_buff *msg, struct ib_mr *ibmr)
{
	u32 out[MLX5_ST_SZ_DW(myna_mkey_cmd)];
	void *ctx = MYNA_CTX(mkey, out);

	if (read_mr(ibmr, out))
		return 0;

	/* A kernel consumer's region starts at a kernel address. */
	if (rdma_is_kernel_res(&ibmr->res) || MLX5_GET(mkc, ctx, umr_en))
		MLX5_SET64(mkc, ctx, start_addr, 0);
	return put_raw(msg, ctx, MLX5_ST_SZ_BYTES(myna_mkc));
}

#ifdef HAVE_SRQ_RESTRACK
static bool put_srq(struct sk_buff *msg, const void *ctx)
{
	return PUT("nic_srqn", myna_srqc, srqn) && PUT("posted", srqc, wqe_cnt) &&
	       PUT("limit", srqc, lwm);
}

static int read_srq(struct ib_srq *ibsrq, u32 *out)
{
	return myna_cmd_query(to_myna_dev(ibsrq->device), MLX5_CMD_OP_QUERY_SRQ,
			      to_myna_srq(ibsrq)->srqn, out, MLX5_ST_SZ_BYTES(myna_srq_cmd));
}

static int fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	u32 out[MLX5_ST_SZ_DW(myna_srq_cmd)];

	return read_srq(ibsrq, out) ? 0 : put_named(msg, put_srq, MYNA_CTX(srq, out));
}

static int fill_srq_raw(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	u32 out[MLX5_ST_SZ_DW(myna_srq_cmd)];

	if (read_srq(ibsrq, out))
		return 0;
	return put_raw(msg, MYNA_CTX(srq, out), MLX5_ST_SZ_BYTES(myna_srqc));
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
