// SPDX-License-Identifier: GPL-2.0
/*
 * One DC initiator writes to two DC targets, with no connection to either.
 *
 *	cc -o dc dc.c -libverbs -lmlx5
 *	./dc myna0 GID_INDEX
 *
 * All three are on one adapter to keep this short. A remote target would send
 * its GID, DCT number, key, buffer address and rkey to the initiator.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <infiniband/mlx5dv.h>

#define TARGETS	2
#define DC_KEY	0x5eed

static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_ah_attr path = { .is_global = 1, .port_num = 1, .grh.hop_limit = 64 };

static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "%s", what);
	return object;
}

static void check(int status, const char *what)
{
	if (status)
		errx(1, "%s: %s", what, strerror(status < 0 ? errno : status));
}

static void move(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = {
		.qp_state = state,
		.port_num = 1,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = path,
		.path_mtu = IBV_MTU_1024,
		.min_rnr_timer = 12,
		.timeout = 17,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.max_rd_atomic = 1,
	};

	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), "modify QP");
}

/* With an SRQ, a target; without, an initiator. */
static struct ibv_qp *create_dc(struct ibv_srq *srq)
{
	struct mlx5dv_qp_init_attr dv = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC };
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
	};

	if (srq) {
		dv.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
		dv.dc_init_attr.dct_access_key = DC_KEY;
	} else {
		dv.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
		init.cap = (struct ibv_qp_cap) { .max_send_wr = TARGETS, .max_send_sge = 1 };
	}
	return need(mlx5dv_create_qp(pd->context, &init, &dv), "create DC QP");
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **device = need(ibv_get_device_list(NULL), "list devices");

	for (; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			return need(ibv_open_device(*device), name);
	errx(1, "there is no RDMA device %s", name);
}

int main(int argc, char **argv)
{
	struct ibv_srq_init_attr srq_attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	static char text[1 + TARGETS][16] = { "hello over DC" };
	struct ibv_qp *dci, *dct[TARGETS];
	struct ibv_context *ctx;
	struct ibv_qp_ex *qp;
	struct ibv_srq *srq;
	struct ibv_mr *mr;
	struct ibv_ah *ah;

	if (argc != 3)
		errx(2, "usage: %s DEVICE GID_INDEX", argv[0]);
	ctx = open_device(argv[1]);
	path.grh.sgid_index = atoi(argv[2]);
	check(ibv_query_gid(ctx, 1, path.grh.sgid_index, &path.grh.dgid), "query GID");
	pd = need(ibv_alloc_pd(ctx), "allocate PD");
	cq = need(ibv_create_cq(ctx, TARGETS, NULL, NULL, 0), "create CQ");
	srq = need(ibv_create_srq(pd, &srq_attr), "create SRQ");
	ah = need(ibv_create_ah(pd, &path), "create address handle");
	mr = need(ibv_reg_mr(pd, text, sizeof(text),
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE), "register memory");

	/* A target stops at RTR, which is when it gets its number. */
	for (int i = 0; i < TARGETS; i++) {
		dct[i] = create_dc(srq);
		move(dct[i], IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
		move(dct[i], IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER);
	}

	dci = create_dc(NULL);
	move(dci, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT);
	move(dci, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU);
	move(dci, IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);

	/* Each request names its own host, target and key. */
	qp = ibv_qp_to_qp_ex(dci);
	ibv_wr_start(qp);
	for (int i = 0; i < TARGETS; i++) {
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(qp, mr->rkey, (uintptr_t)text[1 + i]);
		mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), ah, dct[i]->qp_num, DC_KEY);
		ibv_wr_set_sge(qp, mr->lkey, (uintptr_t)text[0], sizeof(text[0]));
	}
	check(ibv_wr_complete(qp), "post");

	for (int i = 0; i < TARGETS; i++) {
		struct ibv_wc wc = { .status = IBV_WC_GENERAL_ERR };

		while (!ibv_poll_cq(cq, 1, &wc))
			;
		if (wc.status)
			errx(1, "write: %s", ibv_wc_status_str(wc.status));
		printf("DCT %u got \"%s\"\n", dct[i]->qp_num, text[1 + i]);
	}
	return 0;
}
