// SPDX-License-Identifier: GPL-2.0
/* Create, connect and destroy ends, in the same way for every transport. */
#include <fcntl.h>

#include "end.h"

#define DCI_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |			\
		 IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |	\
		 IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |		\
		 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

static bool responds_only(const struct end *e)
{
	return e->opts.target && e->opts.transport & (DC | XRC);
}

static void create_srq(struct end *e)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = e->opts.depth, .max_sge = e->opts.sges },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = e->pd,
		.cq = e->cq,
	};
	struct ibv_srq_init_attr basic = { .attr = init.attr };

	if (e->opts.transport != XRC) {
		e->srq = MUST(ibv_create_srq(e->pd, &basic));
		return;
	}
	e->xrcd = MUST(ibv_open_xrcd(e->host->ctx, &domain));
	init.xrcd = e->xrcd;
	e->srq = MUST(ibv_create_srq_ex(e->host->ctx, &init));
}

static void create_qp(struct end *e)
{
	struct mlx5dv_qp_init_attr dv = {};
	struct ibv_qp_init_attr_ex init = {
		.send_cq = e->cq,
		.recv_cq = e->cq,
		.srq = e->srq,
		.sq_sig_all = e->opts.sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = e->pd,
	};
	const struct opts *o = &e->opts;

	if (!responds_only(e)) {
		init.cap.max_send_wr = o->depth;
		init.cap.max_send_sge = o->sges;
		init.cap.max_inline_data = o->max_inline;
	}
	if (!e->srq && !(o->transport & (DC | XRC))) {
		init.cap.max_recv_wr = o->depth;
		init.cap.max_recv_sge = o->sges;
	}

	if (o->with_memcpy && !o->target) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		dv.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS;
		dv.send_ops_flags = MLX5DV_QP_EX_WITH_MEMCPY;
	}
	if (o->log_failed_streams && !o->target) {
		dv.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS;
		dv.dc_init_attr.dci_streams.log_num_concurent = 3;
		dv.dc_init_attr.dci_streams.log_num_errored = o->log_failed_streams;
	}

	switch (o->transport) {
	case RC:
		init.qp_type = IBV_QPT_RC;
		break;
	case UC:
		init.qp_type = IBV_QPT_UC;
		break;
	case UD:
		init.qp_type = IBV_QPT_UD;
		break;
	case XRC:
		init.qp_type = IBV_QPT_XRC_SEND;
		init.recv_cq = NULL;
		if (o->target)
			init = (struct ibv_qp_init_attr_ex) {
				.qp_type = IBV_QPT_XRC_RECV,
				.comp_mask = IBV_QP_INIT_ATTR_XRCD,
				.xrcd = e->xrcd,
			};
		break;
	case DC:
		init.qp_type = IBV_QPT_DRIVER;
		dv.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DC;
		if (o->target) {
			dv.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
			dv.dc_init_attr.dct_access_key = DC_KEY;
		} else {
			dv.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
			init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
			init.send_ops_flags = DCI_OPS;
		}
	}
	e->qp = MUST(dv.comp_mask ? mlx5dv_create_qp(e->host->ctx, &init, &dv) :
				    ibv_create_qp_ex(e->host->ctx, &init));
}

static void unmap(struct end *e)
{
	if (e->mr)
		OK(ibv_dereg_mr(e->mr));
	if (e->buf)
		OK(munmap(e->buf, e->size));
	free(e->want);
}

/* Give @e the mapping @buf as its buffer, full of random bytes. */
void end_map(struct end *e, void *buf, size_t size)
{
	unmap(e);
	e->buf = buf;
	e->size = size;
	e->want = MUST(malloc(size));
	e->mr = MUST(ibv_reg_mr(e->pd, buf, size,
				FULL_ACCESS | (e->opts.on_demand ? IBV_ACCESS_ON_DEMAND : 0)));
	refill(e, 0, size);
}

struct end *end_new(struct host *h, struct opts opts)
{
	struct end *e = MUST(calloc(1, sizeof(*e)));

	if (!opts.mtu)
		opts.mtu = hosts[0].mtu < hosts[1].mtu ? hosts[0].mtu : hosts[1].mtu;
	e->host = h;
	e->opts = opts;
	e->pd = opts.pd ?: h->pd;
	e->cq = opts.cq;
	e->srq = opts.srq;
	if (!e->cq) {
		e->channel = MUST(ibv_create_comp_channel(h->ctx));
		e->cq = MUST(ibv_create_cq(h->ctx, opts.cqe ?: 4 * opts.depth, e, e->channel,
					   opts.vector));
	}
	if (!e->srq && opts.target && (opts.use_srq || responds_only(e)))
		create_srq(e);
	create_qp(e);
	end_map(e, map(opts.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1), opts.size);
	return e;
}

/* Another QP on the same CQ, SRQ and memory. It lasts until the case ends. */
struct end *end_clone(const struct end *e)
{
	struct end *clone = MUST(malloc(sizeof(*clone)));

	*clone = *e;
	create_qp(clone);
	return clone;
}

struct end *pair_new(struct opts opts)
{
	struct end *a = end_new(host(0), opts);

	opts.target = true;
	return join(a, end_new(host(1), opts));
}

void end_free(struct end *e)
{
	if (e->qp)
		OK(ibv_destroy_qp(e->qp));
	if (e->ah)
		OK(ibv_destroy_ah(e->ah));
	if (e->srq && !e->opts.srq)
		OK(ibv_destroy_srq(e->srq));
	if (e->xrcd)
		OK(ibv_close_xrcd(e->xrcd));
	if (e->channel) {
		OK(ibv_destroy_cq(e->cq));
		OK(ibv_destroy_comp_channel(e->channel));
	}
	unmap(e);
	free(e);
}

void pair_free(struct end *a)
{
	struct end *b = a->peer;

	end_free(a);
	end_free(b);
}

struct ibv_ah_attr path_to(const struct end *e, const union ibv_gid *gid)
{
	return (struct ibv_ah_attr) {
		.is_global = 1,
		.port_num = 1,
		.sl = e->opts.sl,
		.grh.dgid = *gid,
		.grh.sgid_index = e->host->gid_index,
		.grh.flow_label = e->opts.flow_label,
		.grh.hop_limit = e->opts.hop_limit,
		.grh.traffic_class = e->opts.tclass,
	};
}

struct ibv_ah *ah_to(const struct end *e, const union ibv_gid *gid)
{
	struct ibv_ah_attr path = path_to(e, gid);

	return MUST(ibv_create_ah(e->pd, &path));
}

static int rtr_mask(const struct opts *o)
{
	int connected = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;

	if (o->transport == UD)
		return 0;
	if (o->transport == DC)
		return IBV_QP_AV | IBV_QP_PATH_MTU | (o->target ? IBV_QP_MIN_RNR_TIMER : 0);
	if (o->transport == RC || (o->transport == XRC && o->target))
		return connected | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	return connected;
}

/* Fill in the attributes that take @e to @state, and return their mask. */
int attr_for(const struct end *e, enum ibv_qp_state state, struct ibv_qp_attr *attr)
{
	const struct end *peer = e->peer ?: e;
	const struct opts *o = &e->opts;
	int mask = IBV_QP_STATE;

	*attr = (struct ibv_qp_attr) {
		.qp_state = state,
		.port_num = 1,
		.qkey = QKEY,
		.qp_access_flags = o->access,
		.ah_attr = path_to(e, &peer->host->gid),
		.path_mtu = o->mtu,
		.dest_qp_num = peer->qp->qp_num,
		.rq_psn = peer->opts.psn,
		.sq_psn = o->psn,
		.max_rd_atomic = o->rd_atomic,
		.max_dest_rd_atomic = o->rd_atomic,
		.min_rnr_timer = o->rnr_timer,
		.timeout = o->timeout,
		.retry_cnt = o->retry,
		.rnr_retry = o->rnr_retry,
	};

	switch (state) {
	case IBV_QPS_INIT:
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
		if (o->transport == DC && !o->target)
			return mask;
		return mask | (o->transport == UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	case IBV_QPS_RTR:
		return mask | rtr_mask(o);
	case IBV_QPS_RTS:
		if (e->qp->state != IBV_QPS_RTR)
			return mask;
		if (o->transport & (UC | UD))
			return mask | IBV_QP_SQ_PSN;
		if (responds_only(e))
			return mask | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT;
		return mask | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	default:
		return mask;
	}
}

void advance(struct end *e, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int mask, err;

	mask = attr_for(e, state, &attr);
	err = ibv_modify_qp(e->qp, &attr, mask);
	if (err)
		fail(AT, "modify to state %d, mask %#x: %s", state, mask, strerror(err));
}

void bring_up(struct end *e, struct end *peer)
{
	e->peer = peer;
	advance(e, IBV_QPS_INIT);
	advance(e, IBV_QPS_RTR);
	if (e->opts.transport == DC && e->opts.target)
		return;
	advance(e, IBV_QPS_RTS);
	if (e->opts.transport & (UD | DC) && !e->ah)
		e->ah = ah_to(e, &peer->host->gid);
}

struct end *join(struct end *a, struct end *b)
{
	bring_up(b, a);
	bring_up(a, b);
	return a;
}

/* Recover a pair from an error. A DCT has none to recover from. */
void rejoin(struct end *a)
{
	advance(a, IBV_QPS_RESET);
	/* Packets of the old connection may still be on their way. */
	a->opts.psn = (a->opts.psn + 0x10000) & 0xffffff;
	if (a->opts.transport != DC) {
		advance(a->peer, IBV_QPS_RESET);
		bring_up(a->peer, a);
	}
	bring_up(a, a->peer);
}

struct ibv_qp_attr query(const struct end *e)
{
	int mask = (IBV_QP_DEST_QPN << 1) - 1;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	OK(ibv_query_qp(e->qp, &attr, mask, &init));
	return attr;
}

u32 mtu_bytes(const struct end *e)
{
	return 128 << e->opts.mtu;
}

struct mlx5dv_qp rings_of(const struct end *e)
{
	struct mlx5dv_qp rings = {};
	struct mlx5dv_obj obj = { .qp = { e->qp, &rings } };

	OK(mlx5dv_init_obj(&obj, MLX5DV_OBJ_QP));
	return rings;
}

/* From here on libmlx5 no longer cleans a destroyed QP's entries out of @cq. */
struct mlx5dv_cq ring_of(struct ibv_cq *cq)
{
	struct mlx5dv_cq ring = {};
	struct mlx5dv_obj obj = { .cq = { cq, &ring } };

	OK(mlx5dv_init_obj(&obj, MLX5DV_OBJ_CQ));
	return ring;
}

void ring_doorbell(const struct mlx5dv_qp *rings, u32 blocks)
{
	__atomic_store_n(&rings->dbrec[MLX5_SND_DBR], htobe32(blocks), __ATOMIC_SEQ_CST);
	__atomic_store_n((u64 *)rings->bf.reg, *(u64 *)rings->sq.buf, __ATOMIC_RELEASE);
}
