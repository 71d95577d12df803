// SPDX-License-Identifier: GPL-2.0
/*
 * DC targets. The adapter has no transitions for one: the driver collects its
 * attributes in INIT, and creates it whole at RTR.
 */
#include "verbs.h"

#define INIT_ATTRS	(IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT)
#define RTR_ATTRS	(IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_MIN_RNR_TIMER)

static void encode_access(void *ctx, int access)
{
	MLX5_SET(dctc, ctx, rre, !!(access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(dctc, ctx, rwe, !!(access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(dctc, ctx, rae, !!(access & IB_ACCESS_REMOTE_ATOMIC));
}

/* The context of a DCT that the adapter does not hold, and which so takes no requests */
void myna_dct_describe(const struct myna_ib_qp *qp, void *ctx)
{
	MLX5_SET(dctc, ctx, state, MLX5_DCTC_STATE_DRAINED);
	MLX5_SET(dctc, ctx, user_index, qp->user_index);
	MLX5_SET(dctc, ctx, port, MYNA_PORT);
	encode_access(ctx, qp->dct.access);
}

static int create(struct myna_ib_qp *qp, const struct ib_qp_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(&attr->ah_attr);
	u32 in[MLX5_ST_SZ_DW(myna_qp_cmd)] = {};
	struct ib_qp *ibqp = &qp->ibqp;
	void *ctx = MYNA_CTX(qp, in);
	int err;

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_DCT, 0, ibqp->qp_num);
	MLX5_SET(dctc, ctx, user_index, qp->user_index);
	MLX5_SET(dctc, ctx, pd, to_myna_pd(ibqp->pd)->pdn);
	MLX5_SET(dctc, ctx, cqn, to_myna_cq(ibqp->recv_cq)->cqn);
	MLX5_SET(dctc, ctx, srqn_xrqn, to_myna_srq(ibqp->srq)->srqn);
	MLX5_SET64(dctc, ctx, dc_access_key, qp->dct.key);
	encode_access(ctx, qp->dct.access);
	MLX5_SET(dctc, ctx, port, MYNA_PORT);
	MLX5_SET(dctc, ctx, mtu, attr->path_mtu);
	MLX5_SET(dctc, ctx, min_rnr_nak, attr->min_rnr_timer);
	MLX5_SET(dctc, ctx, my_addr_index, grh->sgid_index);
	MLX5_SET(dctc, ctx, tclass, grh->traffic_class);
	MLX5_SET(dctc, ctx, flow_label, grh->flow_label);
	MLX5_SET(dctc, ctx, hop_limit, grh->hop_limit);

	err = myna_qp_publish(qp, in, MLX5_CMD_OP_DESTROY_DCT);
	/* If this fails, the DCT works all the same, and counts with the port. */
	if (!err && qp->counter_set)
		myna_qp_count_in(qp, qp->counter_set);
	return err;
}

/* The library learns the number only now. */
static int reply(const struct myna_ib_qp *qp, struct ib_udata *udata)
{
	struct mlx5_ib_modify_qp_resp resp = { .dctn = qp->ibqp.qp_num };

	if (!udata || udata->outlen < offsetofend(typeof(resp), dctn))
		return -EINVAL;

	resp.response_length = min(udata->outlen, sizeof(resp));
	return myna_udata_write(udata, &resp, sizeof(resp));
}

int myna_dct_modify(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata)
{
	int err = 0;

	lockdep_assert_held(&qp->mutex);
	if (qp->state == IB_QPS_RESET && mask == INIT_ATTRS && attr->qp_state == IB_QPS_INIT)
		qp->dct.access = attr->qp_access_flags;
	else if (qp->state == IB_QPS_INIT && mask == RTR_ATTRS && attr->qp_state == IB_QPS_RTR)
		err = reply(qp, udata) ?: create(qp, attr);
	else
		err = -EINVAL;

	if (!err)
		qp->state = attr->qp_state;
	return err;
}

/*
 * A drain lets the requests in progress end. It is a courtesy to initiators:
 * it is the destroy, or the reset if that fails, that makes memory safe to free.
 */
void myna_dct_destroy(struct myna_ib_qp *qp)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};
	u32 dctn = qp->ibqp.qp_num;

	lockdep_assert_held(&qp->mutex);
	if (!qp->in_nic)
		return;

	myna_cmd_header(in, MLX5_CMD_OP_DRAIN_DCT, 0, dctn);
	if (!myna_cmd_run(dev, in, sizeof(in), NULL) &&
	    !wait_for_completion_timeout(&qp->dct.drained, dev->drain_timeout))
		ibdev_warn_ratelimited(&dev->ibdev, "DCT %u did not drain in time\n", dctn);
	myna_cmd_destroy(dev, MLX5_CMD_OP_DESTROY_DCT, dctn);
}

/* @attr is zeroed. */
void myna_dct_decode(const struct myna_ib_qp *qp, const void *ctx, struct ib_qp_attr *attr)
{
	attr->qp_state = qp->state;
	attr->qp_access_flags = (MLX5_GET(dctc, ctx, rre) ? IB_ACCESS_REMOTE_READ : 0) |
				(MLX5_GET(dctc, ctx, rwe) ? IB_ACCESS_REMOTE_WRITE : 0) |
				(MLX5_GET(dctc, ctx, rae) ? IB_ACCESS_REMOTE_ATOMIC : 0);
	if (qp->state != IB_QPS_RTR)
		return;

	if (MLX5_GET(dctc, ctx, state) != MLX5_DCTC_STATE_ACTIVE)
		attr->qp_state = IB_QPS_ERR;
	attr->path_mtu = MLX5_GET(dctc, ctx, mtu);
	attr->min_rnr_timer = MLX5_GET(dctc, ctx, min_rnr_nak);
	attr->max_dest_rd_atomic = MLX5_GET(myna_qpc, ctx, max_dest_rd_atomic);
	rdma_ah_set_grh(&attr->ah_attr, NULL, MLX5_GET(dctc, ctx, flow_label),
			MLX5_GET(dctc, ctx, my_addr_index), MLX5_GET(dctc, ctx, hop_limit),
			MLX5_GET(dctc, ctx, tclass));
}
