// SPDX-License-Identifier: GPL-2.0
/* The dispatch of commands: what is refused, with which status, and what that leaves. */
#include "fake_env.h"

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
	u32 bare = MLX5_ST_SZ_BYTES(create_cq_in);
	u32 reply = MLX5_BYTE_OFF(query_cq_out, cq_context) + MLX5_ST_SZ_BYTES(cqc);
	u32 cqn = env_cq(env, env_eq(env, false).id).id;

	EXPECT_STATUS(run_sized(env, 12, 16), BAD_INP_LEN_ERR);
	EXPECT_STATUS(run_sized(env, bare - 4, 16), BAD_INP_LEN_ERR);
	/* The page list is missing, and then it is there. */
	EXPECT_STATUS(run_sized(env, bare + 4, 16), BAD_INP_LEN_ERR);
	EXPECT_STATUS(run_sized(env, bare + 8, 16), OK);

	env_begin(env, MLX5_CMD_OP_QUERY_CQ, cqn);
	EXPECT_STATUS(run_sized(env, 16, reply - 4), BAD_OUTP_LEN_ERR);
	EXPECT_STATUS(run_sized(env, 24, reply), BAD_INP_LEN_ERR);
	EXPECT_STATUS(run_sized(env, 16, reply), OK);
	MLX5_SET(myna_obj_in, env->in, uid, 1);
	EXPECT_STATUS(env_run(env), BAD_PARAM_ERR);
	EXPECT_STATUS(SIMPLE(CREATE_TIR, 0), BAD_OP_ERR);
}

static void objects_must_exist(struct kunit *test)
{
	struct fake_env *env = test->priv;

	EXPECT_STATUS(SIMPLE(QUERY_QP, 0x100), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(DESTROY_MKEY, 2), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(CREATE_CQ, 0), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), BAD_RES_ERR);
}

static void objects_in_use_stay(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 eqn = env_eq(env, false).id, cqn = env_cq(env, eqn).id;
	u32 qpn = env_qp(env, cqn).id;

	/* Two creates that fail after they have found the PD and the CQ */
	EXPECT_STATUS(run_sized(env, MLX5_ST_SZ_BYTES(create_qp_in), 16), BAD_INP_LEN_ERR);
	MLX5_SET(create_qp_in, env->in, qpc.log_rq_stride, 7);
	EXPECT_STATUS(env_run(env), BAD_PARAM_ERR);

	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), RES_BUSY);
	EXPECT_STATUS(SIMPLE(DESTROY_CQ, cqn), RES_BUSY);
	EXPECT_STATUS(SIMPLE(DESTROY_QP, qpn), OK);
	EXPECT_STATUS(SIMPLE(DESTROY_EQ, eqn), RES_BUSY);
	EXPECT_STATUS(SIMPLE(DESTROY_CQ, cqn), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_UAR, env->uarn), RES_BUSY);
	EXPECT_STATUS(SIMPLE(DESTROY_EQ, eqn), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_UAR, env->uarn), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_PD, env->pd), OK);
}

static void no_receive_straddles_two_pages(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 one_page = MLX5_ST_SZ_BYTES(create_qp_in) + 8;

	/* 16 receives of 128 bytes and 8 send blocks leave 24 64ths of a page. */
	env_qp(env, env_cq(env, env_eq(env, false).id).id);
	MLX5_SET(create_qp_in, env->in, qpc.log_rq_stride, 3);
	MLX5_SET(create_qp_in, env->in, qpc.page_offset, 23);
	EXPECT_STATUS(run_sized(env, one_page, 16), BAD_PARAM_ERR);
	MLX5_SET(create_qp_in, env->in, qpc.page_offset, 26);
	EXPECT_STATUS(run_sized(env, one_page, 16), BAD_INP_LEN_ERR);
	MLX5_SET(create_qp_in, env->in, qpc.page_offset, 24);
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
	env->no_pages = true;
	EXPECT_STATUS(SIMPLE(ALLOC_UAR, 0), NO_RES_ERR);
}

static int move(struct fake_env *env, u16 opcode, u32 qpn)
{
	env_transition(env, opcode, qpn);
	return env_run(env);
}

static void transitions_keep_their_order(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 qpn = env_qp(env, env_cq(env, env_eq(env, false).id).id).id;

	EXPECT_STATUS(move(env, MLX5_CMD_OP_INIT2RTR_QP, qpn), BAD_QP_STATE_ERR);
	EXPECT_STATUS(move(env, MLX5_CMD_OP_RST2INIT_QP, qpn), OK);
	EXPECT_STATUS(move(env, MLX5_CMD_OP_RTR2RTS_QP, qpn), BAD_QP_STATE_ERR);
	EXPECT_STATUS(move(env, MLX5_CMD_OP_INIT2RTR_QP, qpn), OK);

	/* The MTU is fixed from here on. */
	MLX5_SET(qpc, env_transition(env, MLX5_CMD_OP_RTR2RTS_QP, qpn), mtu, 1);
	EXPECT_STATUS(env_run(env), OK);
	EXPECT_STATUS(SIMPLE(QUERY_QP, qpn), OK);
	KUNIT_EXPECT_EQ(test, MLX5_GET(query_qp_out, env->out, qpc.mtu), MLX5_QPC_MTU_4K_BYTES);
}

/* A sound transition with one field changed */
#define EXPECT_REFUSED(op, field, value, status) do {				\
	env_transition(env, MLX5_CMD_OP_##op, qpn);				\
	MLX5_SET(rts2rts_qp_in, env->in, field, value);				\
	KUNIT_EXPECT_EQ_MSG(test, env_run(env), MLX5_CMD_STAT_##status, #field);	\
} while (0)

static void transitions_need_their_attributes(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 qpn = env_qp(env, env_cq(env, env_eq(env, false).id).id).id;

	EXPECT_REFUSED(RST2INIT_QP, qpc.primary_address_path.vhca_port_num, 0, BAD_PARAM_ERR);
	EXPECT_REFUSED(RST2INIT_QP, qpc.primary_address_path.pkey_index, 1, BAD_PARAM_ERR);
	EXPECT_REFUSED(RST2INIT_QP, qpc.rae, 1, BAD_PARAM_ERR);
	EXPECT_REFUSED(RST2INIT_QP, qpc.counter_set_id, 9, BAD_RES_ERR);
	EXPECT_STATUS(move(env, MLX5_CMD_OP_RST2INIT_QP, qpn), OK);

	EXPECT_REFUSED(INIT2RTR_QP, qpc.mtu, 0, BAD_PARAM_ERR);
	EXPECT_REFUSED(INIT2RTR_QP, qpc.log_msg_max, 0, BAD_PARAM_ERR);
	EXPECT_REFUSED(INIT2RTR_QP, qpc.log_rra_max, 5, BAD_PARAM_ERR);
	EXPECT_REFUSED(INIT2RTR_QP, qpc.primary_address_path.src_addr_index, 1, BAD_PARAM_ERR);
	EXPECT_REFUSED(INIT2RTR_QP, qpc.primary_address_path.udp_sport, 0, BAD_PARAM_ERR);
	EXPECT_REFUSED(INIT2RTR_QP, opt_param_mask, MLX5_QP_OPTPAR_ALT_ADDR_PATH, BAD_PARAM_ERR);
	EXPECT_STATUS(move(env, MLX5_CMD_OP_INIT2RTR_QP, qpn), OK);

	EXPECT_REFUSED(RTR2RTS_QP, qpc.log_sra_max, 5, BAD_PARAM_ERR);
	EXPECT_REFUSED(RTR2RTS_QP, opt_param_mask, MLX5_QP_OPTPAR_RRA_MAX, BAD_PARAM_ERR);
}

/* Repeat the create in @in with one field changed, and then as it was. */
#define EXPECT_UNKNOWN(layout, field, value) do {				\
	u32 before = MLX5_GET(layout, env->in, field);				\
										\
	MLX5_SET(layout, env->in, field, value);				\
	KUNIT_EXPECT_EQ_MSG(test, env_run(env), MLX5_CMD_STAT_BAD_PARAM_ERR, #field); \
	MLX5_SET(layout, env->in, field, before);				\
	EXPECT_STATUS(env_run(env), OK);					\
} while (0)

static void unadvertised_features_are_refused(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 cqn = env_cq(env, env_eq(env, false).id).id;

	EXPECT_UNKNOWN(create_cq_in, cq_context.cqe_comp_en, 1);
	EXPECT_UNKNOWN(create_cq_in, cq_umem_valid, 1);

	env_qp(env, cqn);
	EXPECT_UNKNOWN(create_qp_in, input_qpn, 0x300);
	EXPECT_UNKNOWN(create_qp_in, qpc.block_lb_mc, 1);
	EXPECT_UNKNOWN(create_qp_in, qpc.pm_state, MLX5_QPC_PM_STATE_ARMED);
	EXPECT_UNKNOWN(create_qp_in, qpc.st, MLX5_QP_ST_RAW_ETHERTYPE);
	/* Only the kernel may change the keys of every PD. */
	EXPECT_UNKNOWN(create_qp_in, qpc.st, MLX5_QP_ST_REG_UMR);

	env_dct(env, cqn, env_srq(env).id, 1);
	EXPECT_UNKNOWN(create_dct_in, dct_context_entry.port, 2);
	EXPECT_UNKNOWN(create_dct_in, dct_context_entry.atomic_mode,
		       MLX5_QPC_ATOMIC_MODE_UP_TO_16B);
}

static void vendor_commands_can_be_absent(struct kunit *test)
{
	struct fake_env *env = test->priv;
	const char *vsd = MLX5_ADDR_OF(query_adapter_out, env->out, query_adapter_struct.vsd);

	EXPECT_STATUS(SIMPLE(QUERY_ADAPTER, 0), OK);
	KUNIT_EXPECT_STREQ(test, vsd, MYNA_VENDOR_SIGNATURE);
	EXPECT_STATUS(env_simple(env, MYNA_CMD_OP_QUERY_COUNTERS, 0), OK);

	env->eng.no_vendor_commands = true;
	EXPECT_STATUS(SIMPLE(QUERY_ADAPTER, 0), OK);
	KUNIT_EXPECT_STREQ(test, vsd, "");
	for (u16 opcode = MYNA_CMD_OP_RTS2SQD_QP; opcode < MYNA_CMD_OP_END; opcode++)
		EXPECT_STATUS(env_simple(env, opcode, 0), BAD_OP_ERR);
}

static void dct_is_no_qp(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 cqn = env_cq(env, env_eq(env, false).id).id;
	u32 dctn = env_dct(env, cqn, env_srq(env).id, 1), qpn = env_qp(env, cqn).id;

	EXPECT_STATUS(SIMPLE(DRAIN_DCT, qpn), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(QUERY_DCT, qpn), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(QUERY_QP, dctn), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(2RST_QP, dctn), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(DESTROY_QP, dctn), BAD_RES_ERR);
	EXPECT_STATUS(SIMPLE(DESTROY_DCT, qpn), BAD_RES_ERR);

	EXPECT_STATUS(SIMPLE(DESTROY_DCT, dctn), BAD_RES_STATE_ERR);
	EXPECT_STATUS(SIMPLE(DRAIN_DCT, dctn), OK);
	EXPECT_STATUS(SIMPLE(DESTROY_DCT, dctn), OK);
}

static int count_in(struct fake_env *env, u32 qpn, u32 set)
{
	env_begin(env, MYNA_CMD_OP_BIND_COUNTERS, qpn);
	MLX5_SET(myna_bind_counters_in, env->in, counter_set_id, set);
	return env_run(env);
}

static void failed_adapter_lets_owners_leave(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 qpn = env_qp(env, env_cq(env, env_eq(env, false).id).id).id;
	u32 set;

	env_begin(env, MLX5_CMD_OP_ALLOC_Q_COUNTER, 0);
	set = env_must(env);
	EXPECT_STATUS(count_in(env, qpn, set), OK);

	myna_engine_fail(&env->eng);
	EXPECT_STATUS(SIMPLE(ALLOC_PD, 0), BAD_SYS_STATE_ERR);
	EXPECT_STATUS(SIMPLE(QUERY_QP, qpn), OK);
	KUNIT_EXPECT_EQ(test, MLX5_GET(query_qp_out, env->out, qpc.state), MLX5_QP_STATE_ERR);
	EXPECT_STATUS(SIMPLE(2RST_QP, qpn), OK);
	EXPECT_STATUS(SIMPLE(RST2INIT_QP, qpn), BAD_SYS_STATE_ERR);

	/* ib_core frees a QP's counter set before it destroys the QP. */
	EXPECT_STATUS(count_in(env, qpn, 0), OK);
	EXPECT_STATUS(SIMPLE(DEALLOC_Q_COUNTER, set), OK);
	EXPECT_STATUS(SIMPLE(DESTROY_QP, qpn), OK);
}

static void fault_on_demand_acts_once(struct kunit *test)
{
	struct fake_env *env = test->priv;

	atomic_set(&env->eng.faults.commands, 2);
	EXPECT_STATUS(SIMPLE(NOP, 0), OK);
	env_begin(env, MLX5_CMD_OP_DEALLOC_PD, env->pd);
	KUNIT_EXPECT_FALSE(test, myna_engine_exec(&env->eng, env->in, env->inlen, env->out, 16));

	/* The silenced command has not run. */
	EXPECT_STATUS(env_run(env), OK);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(malformed_commands),
	KUNIT_CASE(objects_must_exist),
	KUNIT_CASE(objects_in_use_stay),
	KUNIT_CASE(no_receive_straddles_two_pages),
	KUNIT_CASE(limits_hold),
	KUNIT_CASE(transitions_keep_their_order),
	KUNIT_CASE(transitions_need_their_attributes),
	KUNIT_CASE(unadvertised_features_are_refused),
	KUNIT_CASE(vendor_commands_can_be_absent),
	KUNIT_CASE(dct_is_no_qp),
	KUNIT_CASE(failed_adapter_lets_owners_leave),
	KUNIT_CASE(fault_on_demand_acts_once),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_nic_command",
	.init = fake_env_init,
	.exit = fake_env_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
