// SPDX-License-Identifier: GPL-2.0
/* DEVX as it is meant to be used: traffic on a program's own objects, and its commands. */
#include "devx.h"

#define SELECT_CQ_PERIOD	1
#define SELECT_COUNTER_SET	BIT(25)

/* Each ring goes round more than once. */
static void exchange(bool use_rmp)
{
	struct rig *a = RIG(host(0), use_rmp), *b = RIG(host(1), use_rmp);

	rig_join(a, b);
	for (int i = 0; i < 2 * BIT(LOG_DEPTH) + 1; i++) {
		u32 len = 1 + random_below(PAGE);

		step("round %d", i);
		rig_write(a, b);

		random_fill(b->mem->data, DATA_SIZE);
		rig_post(a, MLX5_OPCODE_RDMA_READ, a->lkey, b->lkey, DATA_SIZE);
		rig_poll(a, MLX5_CQE_REQ);
		OK(memcmp(a->mem->data, b->mem->data, DATA_SIZE));

		rig_receive(b, PAGE, PAGE);
		rig_post(a, MLX5_OPCODE_SEND, a->lkey, 0, len);
		rig_poll(a, MLX5_CQE_REQ);
		EQ(be32toh(rig_poll(b, MLX5_CQE_RESP_SEND).byte_cnt), len);
		OK(memcmp(a->mem->data, b->mem->data + PAGE, len));
	}
	rig_free(a);
	rig_free(b);
}

static void traffic(void)
{
	exchange(false);
}

static void traffic_to_rmp(void)
{
	exchange(true);
}

static void traffic_to_dct(void)
{
	struct rig *b = RIG(host(1), true);
	struct object dct = CREATE(b, dct_command(b));
	struct end *a = INITIATOR();
	struct op op = { WRITE, DATA_SIZE, .qpn = dct.id, .rkey = b->lkey, .rshift = -(u64)a->buf };

	bring_up(a, a);
	op.ah = ah_to(a, &b->host->gid);
	post(a, &op);
	DONE(a, 0);
	OK(memcmp(a->buf, b->mem->data, DATA_SIZE));

	refill(a, 0, DATA_SIZE);
	rig_receive(b, 0, DATA_SIZE);
	op.opcode = SEND;
	post(a, &op);
	DONE(a, 0);
	EQ(be32toh(rig_poll(b, MLX5_CQE_RESP_SEND).byte_cnt), DATA_SIZE);
	OK(memcmp(a->buf, b->mem->data, DATA_SIZE));

	OK(mlx5dv_devx_obj_destroy(dct.handle));
	rig_free(b);
}

/* A list exchanges the two pages. A list of that list works, and a third level does not. */
static void traffic_through_lists(void)
{
	struct rig *a = RIG(host(0), false), *b = RIG(host(1), false);
	struct mlx5_wqe_data_seg list[2];
	u32 key;

	rig_join(a, b);
	mlx5dv_set_data_seg(&list[0], PAGE, b->lkey, PAGE);
	mlx5dv_set_data_seg(&list[1], PAGE, b->lkey, 0);
	key = key_of(CREATE(b, list_command(b, list, 2)));
	for (int level = 1; level <= 2; level++) {
		step("level %d", level);
		random_fill(a->mem->data, DATA_SIZE);
		rig_post(a, MLX5_OPCODE_RDMA_WRITE, a->lkey, key, DATA_SIZE);
		rig_poll(a, MLX5_CQE_REQ);
		OK(memcmp(a->mem->data, b->mem->data + PAGE, PAGE));
		OK(memcmp(a->mem->data + PAGE, b->mem->data, PAGE));

		mlx5dv_set_data_seg(list, DATA_SIZE, key, 0);
		key = key_of(CREATE(b, list_command(b, list, 1)));
	}
	rig_post(a, MLX5_OPCODE_RDMA_WRITE, a->lkey, key, DATA_SIZE);
	rig_poll(a, MLX5_CQE_REQ_ERR);
}

static struct command queried(struct end *e)
{
	struct command c = COMMAND(QUERY_QP, query_qp_in, e->qp->qp_num);

	OK(ISSUE(qp_query, e->qp, &c));
	return c;
}

static void connect_by_commands(struct end *e, struct end *peer)
{
	e->peer = peer;
	for (const u16 *opcode = connecting; opcode < END_OF(connecting); opcode++) {
		struct command c = transition(*opcode, e->qp->qp_num, e->host, peer->host,
					      peer->qp->qp_num);

		OK(ISSUE(qp_modify, e->qp, &c));
	}
}

/* Commands and verbs take turns on one QP. */
static void verbs_qp(void)
{
	struct end *a = INITIATOR(), *b = TARGET();
	struct command c;

	connect_by_commands(a, b);
	connect_by_commands(b, a);
	EQ(query(a).qp_state, IBV_QPS_RTS);
	RUN(a, WRITE, 5000);
	RUN(a, SEND, 100);

	c = queried(a);
	EQ(DEVX_GET(query_qp_out, c.out, qpc.state), MLX5_QPC_STATE_RTS);
	EQ(DEVX_GET(query_qp_out, c.out, qpc.remote_qpn), b->qp->qp_num);
	/* That would be a kernel address. */
	EQ(DEVX_GET64(query_qp_out, c.out, qpc.dbr_addr), 0);

	c = COMMAND(2ERR_QP, qp_2err_in, a->qp->qp_num);
	OK(ISSUE(qp_modify, a->qp, &c));
	EQ(query(a).qp_state, IBV_QPS_ERR);
	rejoin(a);
	RUN(a, READ, 5000);
	pair_free(a);
}

static void verbs_cq_and_srq(void)
{
	struct end *e = TARGET(.use_srq = true);
	u32 cqn = ring_of(e->cq).cqn;
	struct command c = COMMAND(MODIFY_CQ, modify_cq_in, cqn);
	struct ibv_srq_attr attr;

	_devx_set(c.in, SELECT_CQ_PERIOD,
		  BIT_AT(modify_cq_in, modify_field_select_resize_field_select), 32);
	DEVX_SET(modify_cq_in, c.in, cq_context.cq_period, 77);
	OK(ISSUE(cq_modify, e->cq, &c));
	step("resize");
	DEVX_SET(modify_cq_in, c.in, op_mod, MLX5_MODIFY_CQ_IN_OP_MOD_RESIZE_CQ);
	EQ(ISSUE(cq_modify, e->cq, &c), EOPNOTSUPP);

	c = COMMAND(QUERY_CQ, query_cq_in, cqn);
	OK(ISSUE(cq_query, e->cq, &c));
	EQ(DEVX_GET(query_cq_out, c.out, cq_context.cq_period), 77);
	EQ(DEVX_GET64(query_cq_out, c.out, cq_context.dbr_addr), 0);

	c = COMMAND(MODIFY_RMP, modify_rmp_in, srqn_of(e->srq));
	DEVX_SET(modify_rmp_in, c.in, rmp_state, MLX5_RMPC_STATE_RDY);
	DEVX_SET(modify_rmp_in, c.in, ctx.state, MLX5_RMPC_STATE_RDY);
	DEVX_SET(modify_rmp_in, c.in, bitmask.lwm, 1);
	DEVX_SET(modify_rmp_in, c.in, ctx.wq.lwm, 5);
	OK(ISSUE(srq_modify, e->srq, &c));
	OK(ibv_query_srq(e->srq, &attr));
	EQ(attr.srq_limit, 5);

	c = COMMAND(QUERY_RMP, query_rmp_in, srqn_of(e->srq));
	OK(ISSUE(srq_query, e->srq, &c));
	EQ(DEVX_GET(query_rmp_out, c.out, rmp_context.wq.pd), pdn_of(e->pd));
	EQ(DEVX_GET64(query_rmp_out, c.out, rmp_context.wq.dbr_addr), 0);
}

static u32 counter_set_of(struct end *e)
{
	struct command c = queried(e);

	return DEVX_GET(query_qp_out, c.out, qpc.counter_set_id);
}

/* The port binds each new QP to a counter, which no command takes it out of. */
static void bound_counter(void)
{
	struct end *a = PAIR();
	u32 set = counter_set_of(a);
	struct command c = COMMAND(RTS2RTS_QP, rts2rts_qp_in, a->qp->qp_num);

	CHECK(set);
	DEVX_SET(rts2rts_qp_in, c.in, opt_param_mask, SELECT_COUNTER_SET);
	OK(ISSUE(qp_modify, a->qp, &c));
	EQ(counter_set_of(a), set);

	advance(a, IBV_QPS_RESET);
	connect_by_commands(a, a->peer);
	EQ(counter_set_of(a), set);
}

static void statuses(void)
{
	struct command c = COMMAND(QUERY_HCA_CAP, query_hca_cap_in, 0);
	u32 caps[DEVX_ST_SZ_DW(query_hca_cap_out)];
	struct rig *r = RIG(host(0), false);

	DEVX_SET(query_hca_cap_in, c.in, op_mod, 1);	/* the current general ones */
	OK(mlx5dv_devx_general_cmd(r->ctx, c.in, c.len, caps, sizeof(caps)));
	EQ(BIT(DEVX_GET(query_hca_cap_out, caps, capability.cmd_hca_cap.log_max_cq)),
	   r->host->attr.max_cq);
	step("a caller with less room gets the start of the reply");
	OK(ISSUE(general_cmd, r->ctx, &c));
	OK(memcmp(c.out, caps, sizeof(c.out)));

	step("refusals");
	DEVX_SET(query_hca_cap_in, c.in, other_function, 1);
	EQ(ISSUE(general_cmd, r->ctx, &c), EREMOTEIO);
	EQ(status_of(c.out), BAD_PARAMETER);

	c = transition(MLX5_CMD_OP_RTR2RTS_QP, r->qp.id, r->host, r->host, r->qp.id);
	EQ(ISSUE(obj_modify, r->qp.handle, &c), EREMOTEIO);
	EQ(status_of(c.out), BAD_QP_STATE);

	c = qp_command(r);
	c.len -= sizeof(u32);
	REFUSED(ISSUE(obj_create, r->ctx, &c), EINVAL);
	EQ(mlx5dv_devx_query_eqn(r->ctx, r->ctx->num_comp_vectors, &r->eqn), EINVAL);
}

static void asynchronous_queries(void)
{
	struct rig *r = RIG(host(0), false);
	struct mlx5dv_devx_cmd_comp *replies = MUST(mlx5dv_devx_create_cmd_comp(r->ctx));
	struct command c = COMMAND(QUERY_QP, query_qp_in, r->qp.id);
	const size_t len = 32 * KIB, room = sizeof(u64) + len;
	struct mlx5dv_devx_async_cmd_hdr *reply = MUST(malloc(room));
	const u64 fit = MIB / len;

	for (u64 id = 0; id <= fit; id++)
		EQ(mlx5dv_devx_obj_query_async(r->qp.handle, c.in, c.len, len, id, replies),
		   id < fit ? 0 : EAGAIN);
	EQ(mlx5dv_devx_get_async_cmd_comp(replies, reply, room - 1), ENOSPC);
	for (u64 id = 0; id < fit; id++) {
		CHECK(readable(replies->fd, PATIENCE));
		OK(mlx5dv_devx_get_async_cmd_comp(replies, reply, room));
		EQ(reply->wr_id, id);
		OK(status_of(reply->out_data));
		EQ(DEVX_GET(query_qp_out, reply->out_data, qpc.cqn_snd), r->cq.id);
	}
	CHECK(!readable(replies->fd, QUIET));

	/* A reply outlives its object. */
	OK(mlx5dv_devx_obj_query_async(r->qp.handle, c.in, c.len, len, 7, replies));
	rig_free(r);
	OK(mlx5dv_devx_get_async_cmd_comp(replies, reply, room));
	EQ(reply->wr_id, 7);
	EQ(DEVX_GET(query_qp_out, reply->out_data, qpc.state), MLX5_QPC_STATE_RST);
	mlx5dv_devx_destroy_cmd_comp(replies);
}

/* Hold a connected QP and a DCT for the myna command to find. */
static void held(void)
{
	struct rig *r = RIG(host(0), true);

	rig_join(r, r);
	printf("holding %d %u %u\n", getpid(), r->qp.id, CREATE(r, dct_command(r)).id);
	sleep(duration);
}

/* With myna_ib's devx=0 */
static void switched_off(void)
{
	struct mlx5dv_context_attr attr = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };
	struct command c = COMMAND(ALLOC_PD, alloc_pd_in, 0);
	struct end *a = PAIR();

	REFUSED(mlx5dv_open_device(a->host->device, &attr), EOPNOTSUPP);
	REFUSED(ISSUE(obj_create, a->host->ctx, &c), EPROTONOSUPPORT);
	REFUSED(mlx5dv_devx_umem_reg(a->host->ctx, a->buf, PAGE, 0), EPROTONOSUPPORT);
	RUN(a, WRITE, 5000);
}

const struct test devx_tests[] = {
	{ "traffic", traffic, RC | DEVX | UNPRIVILEGED },
	{ "traffic_to_rmp", traffic_to_rmp, RC | DEVX | UNPRIVILEGED },
	{ "traffic_to_dct", traffic_to_dct, DC | DEVX },
	{ "traffic_through_lists", traffic_through_lists, RC | DEVX | UNPRIVILEGED },
	{ "verbs_qp", verbs_qp, RC | DEVX },
	{ "verbs_cq_and_srq", verbs_cq_and_srq, RC | DEVX | UNPRIVILEGED },
	{ "bound_counter", bound_counter, RC | DEVX | NAMED },
	{ "statuses", statuses, RC | DEVX | UNPRIVILEGED },
	{ "asynchronous_queries", asynchronous_queries, RC | DEVX | UNPRIVILEGED },
	{ "held", held, RC | DEVX | NAMED },
	{ "switched_off", switched_off, RC | DEVX | NAMED },
	{}
};
