// SPDX-License-Identifier: GPL-2.0
/* Contexts as queries return them: current, and with no kernel address or DC key. */
#include "fake_env.h"

#define DC_KEY	0xd1d2d3d4d5d6d7d8

static bool is_kernel_address(u64 value)
{
	void *ptr = (void *)(uintptr_t)value;

	return virt_addr_valid(ptr) || is_vmalloc_addr(ptr);
}

static bool is_half_of_key(u64 value)
{
	return (u32)value == upper_32_bits(DC_KEY) || (u32)value == lower_32_bits(DC_KEY);
}

/* Contexts keep anything of this size at a multiple of four bytes. */
static bool holds(const void *command, bool (*secret)(u64 value))
{
	for (int at = 0; at <= COMMAND_BYTES - 8; at += 4)
		if (secret(get_unaligned_be64(command + at)) ||
		    secret(get_unaligned_le64(command + at)))
			return true;
	return false;
}

/* The command that has just created the object shows that the search works. */
static void query_without(struct fake_env *env, u16 opcode, u32 id, bool (*secret)(u64 value))
{
	KUNIT_EXPECT_TRUE(env->test, holds(env->in, secret));
	KUNIT_ASSERT_EQ(env->test, env_simple(env, opcode, id), 0);
	KUNIT_EXPECT_FALSE(env->test, holds(env->out, secret));
	KUNIT_EXPECT_FALSE(env->test, holds(env->out, is_kernel_address));
}

#define EXPECT_FIELD(layout, field, value) \
	KUNIT_EXPECT_EQ(test, MLX5_GET(layout, env->out, field), value)

static void qp_context(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 cqn = env_cq(env, env_eq(env, false).id).id;
	struct queue qp = env_qp(env, cqn);

	qp.record[MLX5_SND_DBR] = cpu_to_be32(3);
	qp.record[MLX5_RCV_DBR] = cpu_to_be32(5);
	query_without(env, MLX5_CMD_OP_QUERY_QP, qp.id, is_kernel_address);
	EXPECT_FIELD(query_qp_out, qpc.pd, env->pd);
	EXPECT_FIELD(query_qp_out, qpc.cqn_snd, cqn);
	EXPECT_FIELD(query_qp_out, qpc.log_sq_size, 3);
	EXPECT_FIELD(query_qp_out, qpc.log_rq_size, 4);
	EXPECT_FIELD(query_qp_out, qpc.sw_sq_wqebb_counter, 3);
	EXPECT_FIELD(query_qp_out, qpc.sw_rq_counter, 5);
}

static void qp_context_follows_changes(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 qpn = env_qp(env, env_cq(env, env_eq(env, false).id).id).id;
	void *ctx;

	env_transition(env, MLX5_CMD_OP_RST2INIT_QP, qpn);
	env_must(env);
	ctx = env_transition(env, MLX5_CMD_OP_INIT2INIT_QP, qpn);
	MLX5_SET(init2init_qp_in, env->in, opt_param_mask, MLX5_QP_OPTPAR_RAE);
	MLX5_SET(qpc, ctx, atomic_mode, MLX5_QPC_ATOMIC_MODE_IB_SPEC);
	MLX5_SET(qpc, ctx, rae, 1);
	MLX5_SET(qpc, ctx, rwe, 1);
	env_must(env);
	env_simple(env, MLX5_CMD_OP_2ERR_QP, qpn);
	env_simple(env, MYNA_CMD_OP_QUERY_QP, qpn);
	EXPECT_FIELD(myna_query_qp_out, hw.qpc.rae, 1);
	EXPECT_FIELD(myna_query_qp_out, hw.qpc.rwe, 0);
	EXPECT_FIELD(myna_query_qp_out, hw.qpc.state, MLX5_QP_STATE_ERR);
	EXPECT_FIELD(myna_query_qp_out, last_cause, MYNA_CAUSE_MODIFY);

	env_simple(env, MLX5_CMD_OP_2RST_QP, qpn);
	env_simple(env, MYNA_CMD_OP_QUERY_QP, qpn);
	EXPECT_FIELD(myna_query_qp_out, hw.qpc.rae, 0);
	EXPECT_FIELD(myna_query_qp_out, last_cause, MYNA_CAUSE_NONE);
}

static void dct_context(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 cqn = env_cq(env, env_eq(env, false).id).id, srqn = env_srq(env).id;
	u32 dctn = env_dct(env, cqn, srqn, DC_KEY);

	query_without(env, MLX5_CMD_OP_QUERY_DCT, dctn, is_half_of_key);
	EXPECT_FIELD(query_dct_out, dct_context_entry.state, MLX5_DCTC_STATE_ACTIVE);
	EXPECT_FIELD(query_dct_out, dct_context_entry.srqn_xrqn, srqn);
	EXPECT_FIELD(query_dct_out, dct_context_entry.mtu, MLX5_DCTC_MTU_1K_BYTES);
	EXPECT_FIELD(query_dct_out, dct_context_entry.rwe, 1);
	EXPECT_FIELD(query_dct_out, dct_context_entry.rae, 0);

	env_simple(env, MLX5_CMD_OP_DRAIN_DCT, dctn);
	env_simple(env, MLX5_CMD_OP_QUERY_DCT, dctn);
	EXPECT_FIELD(query_dct_out, dct_context_entry.state, MLX5_DCTC_STATE_DRAINED);
}

static void cq_context(struct kunit *test)
{
	struct fake_env *env = test->priv;
	struct queue cq = env_cq(env, env_eq(env, false).id);
	struct mlx5_cqe64 cqe = {};

	for (int i = 0; i < 3; i++)
		without_bh(myna_cq_post(myna_find(&env->eng, MYNA_CQ, cq.id), &cqe));
	cq.record[MYNA_CQ_DBR_CONSUMER] = cpu_to_be32(2);
	query_without(env, MLX5_CMD_OP_QUERY_CQ, cq.id, is_kernel_address);
	EXPECT_FIELD(query_cq_out, cq_context.log_cq_size, ilog2(CQ_ENTRIES));
	EXPECT_FIELD(query_cq_out, cq_context.producer_counter, 3);
	EXPECT_FIELD(query_cq_out, cq_context.consumer_counter, 2);
}

static void srq_context(struct kunit *test)
{
	struct fake_env *env = test->priv;
	struct queue srq = env_srq(env);

	*srq.record = cpu_to_be32(6);
	query_without(env, MLX5_CMD_OP_QUERY_RMP, srq.id, is_kernel_address);
	EXPECT_FIELD(query_rmp_out, rmp_context.wq.pd, env->pd);
	EXPECT_FIELD(query_rmp_out, rmp_context.wq.sw_counter, 6);
}

static void key_context(struct kunit *test)
{
	struct fake_env *env = test->priv;
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_MKEY, 0);
	void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);

	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, 1);
	MLX5_SET(mkc, mkc, translations_octword_size, 1);
	MLX5_SET(mkc, mkc, qpn, MYNA_ANY_QPN);
	MLX5_SET(mkc, mkc, pd, env->pd);
	MLX5_SET(mkc, mkc, access_mode_1_0, MLX5_MKC_ACCESS_MODE_MTT);
	MLX5_SET(mkc, mkc, log_page_size, 12);
	MLX5_SET(mkc, mkc, rr, 1);
	MLX5_SET64(mkc, mkc, len, 100);
	set_address(MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt), env_alloc(env, PAGE_4K));

	query_without(env, MLX5_CMD_OP_QUERY_MKEY, env_must(env), is_kernel_address);
	EXPECT_FIELD(query_mkey_out, memory_key_mkey_entry.free, 0);
	EXPECT_FIELD(query_mkey_out, memory_key_mkey_entry.rr, 1);
	EXPECT_FIELD(query_mkey_out, memory_key_mkey_entry.rw, 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(query_mkey_out, env->out, memory_key_mkey_entry.len), 100);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(qp_context),
	KUNIT_CASE(qp_context_follows_changes),
	KUNIT_CASE(dct_context),
	KUNIT_CASE(cq_context),
	KUNIT_CASE(srq_context),
	KUNIT_CASE(key_context),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_nic_dump",
	.init = fake_env_init,
	.exit = fake_env_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
