// SPDX-License-Identifier: GPL-2.0
/* The dispatch of commands: what is refused, with which status, and what that leaves. */
#include "fake_env.h"

#define QPN	0x200

#define EXPECT_STATUS(call, status)	KUNIT_EXPECT_EQ(test, call, MLX5_CMD_STAT_##status)
#define SIMPLE(op, id)			env_simple(env, MLX5_CMD_OP_##op, id)

static int run_sized(struct fake_env *env, u32 inlen, u32 outlen)
{
	/* Copies of exactly these sizes, so that KASAN sees an access past them */
	void *in = memcpy(env_alloc(env, inlen), env->in, inlen);
	void *out = env_alloc(env, outlen);

	myna_engine_exec(&env->eng, in, inlen, out, outlen);
	return MLX5_GET(myna_obj_out, out, status);
}

static void malformed_commands(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 bare = MLX5_ST_SZ_BYTES(myna_cq_cmd);
	u32 cqn = env_cq(env, env_eq(env, false).id).id;

	EXPECT_STATUS(run_sized(env, 12, 16), BAD_INP_LEN_ERR);
	EXPECT_STATUS(run_sized(env, bare - 4, 16), BAD_INP_LEN_ERR);
	/* The page list is missing, and then it is there. */
	EXPECT_STATUS(run_sized(env, bare + 4, 16), BAD_INP_LEN_ERR);
	EXPECT_STATUS(run_sized(env, bare + 8, 16), OK);

	env_begin(env, MLX5_CMD_OP_QUERY_CQ, cqn);
	EXPECT_STATUS(run_sized(env, 16, bare - 4), BAD_OUTP_LEN_ERR);
	EXPECT_STATUS(run_sized(env, 16, bare), OK);
	EXPECT_STATUS(SIMPLE(CREATE_TIR, 0), BAD_OP_ERR);
}

static void objects_must_exist(struct kunit *test)
{
	struct fake_env *env = test->priv;

	EXPECT_STATUS(SIMPLE(QUERY_QP, QPN), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(DESTROY_MKEY, 2), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(CREATE_CQ, 0), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), BAD_RES_ERR);
}

static void objects_in_use_stay(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 eqn = env_eq(env, false).id, cqn = env_cq(env, eqn).id;

	env_qp(env, QPN, cqn);
	/* Two creates that fail after they have found the PD and the CQ */
	EXPECT_STATUS(env_run(env), RES_BUSY);
	MLX5_SET(myna_obj_in, env->in, id, 0);
	EXPECT_STATUS(env_run(env), BAD_PARAM_ERR);

	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), RES_BUSY);
	EXPECT_STATUS(SIMPLE(DESTROY_CQ, cqn), RES_BUSY);
	EXPECT_STATUS(SIMPLE(DESTROY_QP, QPN), OK);
	EXPECT_STATUS(SIMPLE(DESTROY_EQ, eqn), RES_BUSY);
	EXPECT_STATUS(SIMPLE(DESTROY_CQ, cqn), OK);
	EXPECT_STATUS(SIMPLE(DESTROY_EQ, eqn), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), OK);
}

static void no_receive_straddles_two_pages(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 one_page = MLX5_ST_SZ_BYTES(myna_qp_cmd) + 8;

	/* 16 receives of 128 bytes and 8 send blocks leave 24 64ths of a page. */
	env_qp(env, QPN, env_cq(env, env_eq(env, false).id).id);
	MLX5_SET(myna_obj_in, env->in, id, QPN + 1);
	MLX5_SET(myna_qp_cmd, env->in, ctx.hw.qpc.log_rq_stride, 3);
	MLX5_SET(myna_qp_cmd, env->in, ctx.hw.qpc.page_offset, 23);
	EXPECT_STATUS(run_sized(env, one_page, 16), BAD_PARAM_ERR);
	MLX5_SET(myna_qp_cmd, env->in, ctx.hw.qpc.page_offset, 26);
	EXPECT_STATUS(run_sized(env, one_page, 16), BAD_INP_LEN_ERR);
	MLX5_SET(myna_qp_cmd, env->in, ctx.hw.qpc.page_offset, 24);
	EXPECT_STATUS(run_sized(env, one_page, 16), OK);
}

static void limits_hold(struct kunit *test)
{
	struct fake_env *env = test->priv;

	for (int i = 0; i < MYNA_MAX_COUNTER_SETS; i++)
		EXPECT_STATUS(SIMPLE(ALLOC_Q_COUNTER, 0), OK);
	EXPECT_STATUS(SIMPLE(ALLOC_Q_COUNTER, 0), LIM_ERR);
	EXPECT_STATUS(SIMPLE(DEALLOC_Q_COUNTER, 7), OK);
	EXPECT_STATUS(SIMPLE(ALLOC_Q_COUNTER, 0), OK);
	/* This environment has no doorbell pages. */
	EXPECT_STATUS(SIMPLE(ALLOC_UAR, 0), NO_RES_ERR);
}

static void transitions_keep_their_order(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 cqn = env_cq(env, env_eq(env, false).id).id;

	env_qp(env, QPN, cqn);
	EXPECT_STATUS(SIMPLE(INIT2RTR_QP, QPN), BAD_QP_STATE_ERR);
	EXPECT_STATUS(SIMPLE(RST2INIT_QP, QPN), OK);
	EXPECT_STATUS(SIMPLE(RTR2RTS_QP, QPN), BAD_QP_STATE_ERR);

	env_begin(env, MLX5_CMD_OP_INIT2RTR_QP, QPN);
	MLX5_SET(myna_qp_cmd, env->in, opt_param_mask, MYNA_QP_OPTPAR_MTU);
	EXPECT_STATUS(env_run(env), BAD_PARAM_ERR);
	MLX5_SET(myna_qp_cmd, env->in, ctx.hw.qpc.mtu, MLX5_QPC_MTU_4K_BYTES);
	EXPECT_STATUS(env_run(env), OK);
	/* The MTU is fixed from here on. */
	MLX5_SET(myna_obj_in, env->in, opcode, MLX5_CMD_OP_RTR2RTS_QP);
	EXPECT_STATUS(env_run(env), BAD_PARAM_ERR);
}

static void dct_is_no_qp(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 cqn = env_cq(env, env_eq(env, false).id).id;

	env_qp(env, QPN, cqn);
	env_dct(env, QPN + 1, cqn, env_srq(env).id, 1);
	EXPECT_STATUS(SIMPLE(DRAIN_DCT, QPN), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(QUERY_DCT, QPN), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(QUERY_QP, QPN + 1), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(2RST_QP, QPN + 1), BAD_RES_ERR);
}

static int count_in(struct fake_env *env, u32 set)
{
	env_begin(env, MLX5_CMD_OP_RTS2RTS_QP, QPN);
	MLX5_SET(myna_obj_in, env->in, op_mod, MYNA_QP_OPMOD_COUNTERS);
	MLX5_SET(myna_qp_cmd, env->in, ctx.hw.qpc.counter_set_id, set);
	return env_run(env);
}

static void failed_adapter_lets_owners_leave(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 set;

	env_qp(env, QPN, env_cq(env, env_eq(env, false).id).id);
	env_begin(env, MLX5_CMD_OP_ALLOC_Q_COUNTER, 0);
	set = env_must(env);
	EXPECT_STATUS(count_in(env, set), OK);

	myna_engine_fail(&env->eng);
	EXPECT_STATUS(SIMPLE(ALLOC_PD, 0), BAD_SYS_STATE_ERR);
	EXPECT_STATUS(SIMPLE(QUERY_QP, QPN), OK);
	KUNIT_EXPECT_EQ(test, MLX5_GET(myna_qp_cmd, env->out, ctx.hw.qpc.state), MLX5_QP_STATE_ERR);
	EXPECT_STATUS(SIMPLE(2RST_QP, QPN), OK);
	EXPECT_STATUS(SIMPLE(RST2INIT_QP, QPN), BAD_SYS_STATE_ERR);

	/* ib_core frees a QP's counter set before it destroys the QP. */
	EXPECT_STATUS(count_in(env, 0), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_Q_COUNTER, set), OK);
	EXPECT_STATUS(SIMPLE(DESTROY_QP, QPN), OK);
}

static void ring_obeys_the_owner_bit(struct kunit *test)
{
	struct fake_env *env = test->priv;
	struct mlx5_cmd_layout *ring = env_alloc(env, MYNA_CMD_SLOTS * sizeof(*ring));
	struct mlx5_eqe *eqe = env_eq(env, true).ring;

	myna_engine_start(&env->eng, (uintptr_t)ring);
	set_address(&ring[5].in_ptr, env_begin(env, MLX5_CMD_OP_CREATE_TIR, 0));
	set_address(&ring[5].out_ptr, env->out);
	ring[5].inlen = cpu_to_be32(16);
	ring[5].outlen = cpu_to_be32(16);
	myna_engine_command(&env->eng, 5);
	myna_engine_command(&env->eng, MYNA_CMD_SLOTS);
	KUNIT_EXPECT_EQ(test, env->interrupts, 0);

	ring[5].status_own = MYNA_CMD_OWNER_NIC;
	myna_engine_command(&env->eng, 5);
	EXPECT_STATUS(MLX5_GET(myna_obj_out, env->out, status), BAD_OP_ERR);
	KUNIT_EXPECT_EQ(test, ring[5].status_own, 0);
	KUNIT_EXPECT_EQ(test, eqe->type, MLX5_EVENT_TYPE_CMD);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(eqe->data.cmd.vector), BIT(5));

	/* After a reset, the driver may free the command's buffers. */
	myna_engine_reset(&env->eng);
	ring[5].status_own = MYNA_CMD_OWNER_NIC;
	myna_engine_command(&env->eng, 5);
	KUNIT_EXPECT_EQ(test, ring[5].status_own, MYNA_CMD_OWNER_NIC);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(malformed_commands),
	KUNIT_CASE(objects_must_exist),
	KUNIT_CASE(objects_in_use_stay),
	KUNIT_CASE(no_receive_straddles_two_pages),
	KUNIT_CASE(limits_hold),
	KUNIT_CASE(transitions_keep_their_order),
	KUNIT_CASE(dct_is_no_qp),
	KUNIT_CASE(failed_adapter_lets_owners_leave),
	KUNIT_CASE(ring_obeys_the_owner_bit),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_nic_command",
	.init = fake_env_init,
	.exit = fake_env_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
