// SPDX-License-Identifier: GPL-2.0
/*
 * DC targets. The adapter has no transitions for one: the driver collects its
 * attributes in INIT, and creates it whole at RTR.
 *
 * restrack files a QP under the number that it has at create, so a DCT starts with
 * a number of the driver's. The vendor CREATE_DCT keeps that number. The standard
 * command returns another, which listings then show, though a look-up of a single
 * QP still goes by the first.
 */
#include "verbs.h"

#define LAST_NUMBER	(IB_MULTICAST_QPN - 1)
#define INIT_ATTRS	(IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT)
#define RTR_ATTRS	(IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_MIN_RNR_TIMER)

/* Numbers go round, so that late packets and events seldom find a new owner. */
int myna_dct_reserve(struct myna_ib_qp *qp)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	u32 from = clamp_t(u32, READ_ONCE(dev->next_dct_id), MYNA_FIRST_DRIVER_QPN, LAST_NUMBER);
	int id;

	id = ida_alloc_range(&dev->dct_ids, from, LAST_NUMBER, GFP_KERNEL);
	if (id == -ENOSPC)
		id = ida_alloc_range(&dev->dct_ids, MYNA_FIRST_DRIVER_QPN, LAST_NUMBER, GFP_KERNEL);
	if (id < 0)
		return id;

	WRITE_ONCE(dev->next_dct_id, id < LAST_NUMBER ? id + 1 : 0);
	init_completion(&qp->dct.drained);
	qp->listener.drained = &qp->dct.drained;
	qp->dct.first_number = id;
	qp->ibqp.qp_num = id;
	return 0;
}

static void describe(const struct myna_ib_qp *qp, const struct ib_qp_attr *attr, void *dctc)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(&attr->ah_attr);
	const struct ib_qp *ibqp = &qp->ibqp;

	MLX5_SET(dctc, dctc, user_index, qp->user_index);
	MLX5_SET(dctc, dctc, pd, to_myna_pd(ibqp->pd)->pdn);
	MLX5_SET(dctc, dctc, cqn, to_myna_cq(ibqp->recv_cq)->bus.cqn);
	MLX5_SET(dctc, dctc, srqn_xrqn, to_myna_srq(ibqp->srq)->srqn);
	MLX5_SET(dctc, dctc, counter_set_id, qp->counter_set);
	MLX5_SET64(dctc, dctc, dc_access_key, qp->dct.key);
	MLX5_SET(dctc, dctc, rre, !!(qp->set.access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(dctc, dctc, rwe, !!(qp->set.access & IB_ACCESS_REMOTE_WRITE));
	if (qp->set.access & IB_ACCESS_REMOTE_ATOMIC) {
		MLX5_SET(dctc, dctc, rae, 1);
		MLX5_SET(dctc, dctc, atomic_mode, to_myna_dev(ibqp->device)->caps.dct_atomic_mode);
	}
	if (qp->user_flags & MLX5_QP_FLAG_SCATTER_CQE && myna_cq_is_wide(ibqp->recv_cq) &&
	    to_myna_dev(ibqp->device)->caps.scatter_to_cqe)
		MLX5_SET(dctc, dctc, cs_res, MYNA_RESPONSE_IN_64);

	MLX5_SET(dctc, dctc, port, MYNA_PORT);
	MLX5_SET(dctc, dctc, mtu, attr->path_mtu);
	MLX5_SET(dctc, dctc, min_rnr_nak, attr->min_rnr_timer);
	MLX5_SET(dctc, dctc, my_addr_index, grh->sgid_index);
	MLX5_SET(dctc, dctc, tclass, grh->traffic_class);
	MLX5_SET(dctc, dctc, flow_label, grh->flow_label);
	MLX5_SET(dctc, dctc, hop_limit, grh->hop_limit);
	MLX5_SET(dctc, dctc, eth_prio, rdma_ah_get_sl(&attr->ah_attr) & MYNA_ETH_PRIO);
}

/* Returns true if the adapter has let go. Only if @listening can the drain's event be seen. */
bool myna_dct_end(struct myna_ib_dev *dev, const struct myna_ib_ucontext *owner, u32 dctn,
		  struct myna_ib_listener *listener, bool listening)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	/* Firmware lets the requests in progress end, and only then takes the destroy. */
	myna_cmd_header(in, MLX5_CMD_OP_DRAIN_DCT, 0, dctn);
	myna_cmd_set_owner(in, owner);
	if (!myna_cmd_teardown(dev, in, sizeof(in)) &&
	    !wait_for_completion_timeout(listener->drained, dev->drain_timeout) && listening)
		ibdev_warn_ratelimited(&dev->ibdev, "DCT %u did not drain in time\n", dctn);

	myna_unlisten(dev, MYNA_IB_DCTS, dctn, listener);
	return myna_cmd_destroy_for(dev, owner, MLX5_CMD_OP_DESTROY_DCT, dctn);
}

/* The library learns the number only now. */
static int reply(const struct myna_ib_qp *qp, struct ib_udata *udata)
{
	struct mlx5_ib_modify_qp_resp resp = { .dctn = qp->qpn };

	resp.response_length = min(udata->outlen, sizeof(resp));
	return myna_udata_write(udata, &resp, sizeof(resp));
}

static int create(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	u32 in[MLX5_ST_SZ_DW(myna_create_dct_in)] = {};
	void *base = MLX5_ADDR_OF(myna_create_dct_in, in, base);
	bool listening;
	int err;

	if (!udata || udata->outlen < offsetofend(struct mlx5_ib_modify_qp_resp, dctn))
		return -EINVAL;

	myna_cmd_header(in, MYNA_CMD_OP_CREATE_DCT, 0, qp->dct.first_number);
	myna_cmd_header(base, MLX5_CMD_OP_CREATE_DCT, 0, 0);
	qp->devx = to_myna_pd(qp->ibqp.pd)->devx;
	myna_cmd_set_owner(dev->caps.vendor ? in : base, qp->devx);
	describe(qp, attr, MLX5_ADDR_OF(create_dct_in, base, dct_context_entry));
	if (dev->caps.vendor)
		err = myna_cmd_run(dev, in, sizeof(in), &qp->qpn);
	else
		err = myna_cmd_run(dev, base, MLX5_ST_SZ_BYTES(create_dct_in), &qp->qpn);
	if (err)
		return err;

	reinit_completion(&qp->dct.drained);
	err = myna_listen(dev, MYNA_IB_DCTS, qp->qpn, &qp->listener);
	listening = !err;
	if (!err)
		err = reply(qp, udata);
	if (err) {
		myna_dct_end(dev, qp->devx, qp->qpn, &qp->listener, listening);
		return err;
	}

	qp->in_adapter = true;
	qp->counting_in = qp->counter_set;
	qp->set.max_dest_rd_atomic = dev->attr.max_qp_rd_atom;
	WRITE_ONCE(qp->ibqp.qp_num, qp->qpn);
	return 0;
}

int myna_dct_modify(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata)
{
	int err = 0;

	lockdep_assert_held(&qp->mutex);
	if (qp->state == IB_QPS_RESET && mask == INIT_ATTRS && attr->qp_state == IB_QPS_INIT)
		qp->set.access = attr->qp_access_flags;
	else if (qp->state == IB_QPS_INIT && mask == RTR_ATTRS && attr->qp_state == IB_QPS_RTR)
		err = create(qp, attr, udata);
	else
		err = -EINVAL;

	if (!err)
		qp->state = attr->qp_state;
	return err;
}

void myna_dct_destroy(struct myna_ib_qp *qp)
{
	struct myna_ib_dev *dev = to_myna_dev(qp->ibqp.device);
	bool in_adapter;

	/* restrack can still query the DCT, until after this function returns. */
	mutex_lock(&qp->mutex);
	in_adapter = qp->in_adapter;
	qp->in_adapter = false;
	mutex_unlock(&qp->mutex);

	if (!in_adapter || myna_dct_end(dev, qp->devx, qp->qpn, &qp->listener, true))
		ida_free(&dev->dct_ids, qp->dct.first_number);
}
