// SPDX-License-Identifier: GPL-2.0
/*
 * Changing the rights and the PD of a region in place. A ConnectX has no command for
 * that, only a UMR WQE on a QP of a special type. Programs do it rarely, so that QP
 * lasts for one request.
 */
#include "verbs.h"

#define UMR_TIMEOUT	(10 * HZ)

struct change {
	struct myna_ib_rights_wr request;
	struct ib_cqe cqe;
	struct completion done;
	int err;
};

static void changed(struct ib_cq *cq, struct ib_wc *wc)
{
	struct change *change = container_of(wc->wr_cqe, struct change, cqe);

	change->err = wc->status == IB_WC_SUCCESS ? 0 : -EIO;
	complete(&change->done);
}

static int move(struct ib_qp *qp, enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = { .qp_state = state, .port_num = MYNA_PORT };

	return ib_modify_qp(qp, &attr, IB_QP_STATE | mask);
}

static int run(struct myna_ib_dev *dev, struct ib_cq *cq, struct change *change)
{
	struct ib_qp_init_attr init = {
		.qp_type = MYNA_QPT_UMR,
		.send_cq = cq,
		.recv_cq = cq,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.port_num = MYNA_PORT,
	};
	struct ib_qp *qp = ib_create_qp(&dev->placeholders->pd.ibpd, &init);
	int err;

	if (IS_ERR(qp))
		return PTR_ERR(qp);

	err = move(qp, IB_QPS_INIT, IB_QP_PORT) ?: move(qp, IB_QPS_RTR, 0) ?:
	      move(qp, IB_QPS_RTS, 0) ?: ib_post_send(qp, &change->request.wr, NULL);
	if (!err)
		err = wait_for_completion_timeout(&change->done, UMR_TIMEOUT) ? change->err :
										-ETIMEDOUT;
	ib_destroy_qp(qp);
	return err;
}

int myna_change_rights(struct ib_mr *mr, struct ib_pd *pd, int access)
{
	struct change change = {
		.request = {
			.wr = { .opcode = MYNA_WR_RIGHTS, .wr_cqe = &change.cqe },
			.key = mr->lkey,
			.pdn = to_myna_pd(pd)->pdn,
			.access = access,
		},
		.cqe.done = changed,
		.done = COMPLETION_INITIALIZER_ONSTACK(change.done),
	};
	struct ib_cq *cq = ib_alloc_cq(mr->device, NULL, 1, 0, IB_POLL_SOFTIRQ);
	int err;

	if (IS_ERR(cq))
		return PTR_ERR(cq);

	err = run(to_myna_dev(mr->device), cq, &change);
	/* This waits for changed(), should the completion come late. */
	ib_free_cq(cq);
	return err;
}
