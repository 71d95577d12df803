// SPDX-License-Identifier: GPL-2.0
/* The environment of engine/env.h for tests: tasks never run, and no packet has a route. */
#include <linux/module.h>

#include "fake_env.h"

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task))
{
	task->run = run;
}

void myna_task_wake(struct myna_task *task)
{
}

void myna_task_wake_at(struct myna_task *task, u64 when)
{
}

void myna_task_stop(struct myna_task *task)
{
}

void myna_task_resume(struct myna_task *task)
{
}

u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size)
{
	myna_count(&eng->counters, DROP_NO_ROUTE, 1);
	return NULL;
}

void myna_env_tx_commit(struct myna_engine *eng)
{
}

u32 myna_env_tx_seed(struct myna_engine *eng)
{
	return 0;
}

void myna_env_tx_commit_summed(struct myna_engine *eng)
{
}

bool myna_env_tx_flush(struct myna_engine *eng)
{
	return true;
}

int myna_env_tx_room(struct myna_engine *eng)
{
	return INT_MAX;
}

u64 myna_env_netns(void)
{
	return 0;
}

struct myna_engine *myna_env_local_peer(struct myna_engine *eng, const struct myna_path *path,
					u8 *gid_index)
{
	return NULL;
}

bool myna_env_local_copy(struct myna_engine *eng)
{
	return false;
}

int myna_env_set_gid(struct myna_engine *eng, u8 index, const union ib_gid *gid,
		     u64 netns_cookie, u32 ifindex)
{
	return 0;
}

int myna_env_uar_create(struct myna_uar *uar)
{
	struct fake_env *env = container_of(uar->eng, struct fake_env, eng);

	if (env->on_uar_create)
		env->on_uar_create(env);
	return env->no_pages ? -ENOMEM : 0;
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
}

void myna_env_uar_delivered(struct myna_uar *uar)
{
}

void myna_env_interrupt(struct myna_engine *eng, unsigned int vector)
{
	struct fake_env *env = container_of(eng, struct fake_env, eng);

	env->interrupts++;
	if (env->on_interrupt)
		env->on_interrupt(env);
}

void *env_alloc(struct fake_env *env, size_t size)
{
	void *memory = kunit_kzalloc(env->test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(env->test, memory);
	return memory;
}

static u32 length_of(u16 opcode)
{
	switch (opcode) {
	case MLX5_CMD_OP_CREATE_CQ:
	case MLX5_CMD_OP_CREATE_EQ:
	case MLX5_CMD_OP_CREATE_MKEY:
	case MLX5_CMD_OP_CREATE_QP:
	case MLX5_CMD_OP_CREATE_RMP:
	case MYNA_CMD_OP_CREATE_MKEY:
		return COMMAND_BYTES;
	case MLX5_CMD_OP_CREATE_DCT:
		return MLX5_ST_SZ_BYTES(create_dct_in);
	case MLX5_CMD_OP_RST2INIT_QP ... MLX5_CMD_OP_RTS2RTS_QP:
	case MLX5_CMD_OP_INIT2INIT_QP:
		return MLX5_ST_SZ_BYTES(rts2rts_qp_in);
	case MLX5_CMD_OP_SET_ROCE_ADDRESS:
		return MLX5_ST_SZ_BYTES(set_roce_address_in);
	case MYNA_CMD_OP_BIND_COUNTERS:
		return MLX5_ST_SZ_BYTES(myna_bind_counters_in);
	default:
		return MLX5_ST_SZ_BYTES(myna_obj_in);
	}
}

void *env_begin(struct fake_env *env, u16 opcode, u32 id)
{
	memset(env->in, 0, sizeof(env->in));
	MLX5_SET(myna_obj_in, env->in, opcode, opcode);
	MLX5_SET(myna_obj_in, env->in, id, id);
	env->inlen = length_of(opcode);
	return env->in;
}

int env_run(struct fake_env *env)
{
	myna_engine_exec(&env->eng, env->in, env->inlen, env->out, sizeof(env->out));
	return MLX5_GET(myna_obj_out, env->out, status);
}

u32 env_must(struct fake_env *env)
{
	KUNIT_ASSERT_EQ_MSG(env->test, env_run(env), 0, "command %#x",
			    MLX5_GET(myna_obj_in, env->in, opcode));
	return MLX5_GET(myna_obj_out, env->out, id);
}

int env_simple(struct fake_env *env, u16 opcode, u32 id)
{
	env_begin(env, opcode, id);
	return env_run(env);
}

u32 env_pd(struct fake_env *env)
{
	env_begin(env, MLX5_CMD_OP_ALLOC_PD, 0);
	return env_must(env);
}

static struct queue create_queue(struct fake_env *env, void *pages, void *record)
{
	struct queue queue = { .ring = env_alloc(env, PAGE_4K), .record = env_alloc(env, 8) };

	set_address(pages, queue.ring);
	if (record)
		set_address(record, queue.record);
	queue.id = env_must(env);
	return queue;
}

struct queue env_eq(struct fake_env *env, bool async)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_EQ, 0);

	MLX5_SET(create_eq_in, in, eq_context_entry.log_eq_size, ilog2(EQ_ENTRIES));
	MLX5_SET(create_eq_in, in, eq_context_entry.uar_page, env->uarn);
	MLX5_ARRAY_SET64(create_eq_in, in, event_bitmask, 0, async ? U64_MAX : 0);
	return create_queue(env, MLX5_ADDR_OF(create_eq_in, in, pas), NULL);
}

struct queue env_cq(struct fake_env *env, u32 eqn)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_CQ, 0);
	void *ctx = MLX5_ADDR_OF(create_cq_in, in, cq_context);

	MLX5_SET(cqc, ctx, log_cq_size, ilog2(CQ_ENTRIES));
	MLX5_SET(cqc, ctx, uar_page, env->uarn);
	MLX5_SET(cqc, ctx, c_eqn_or_apu_element, eqn);
	return create_queue(env, MLX5_ADDR_OF(create_cq_in, in, pas),
			    MLX5_ADDR_OF(cqc, ctx, dbr_addr));
}

struct queue env_srq(struct fake_env *env)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_RMP, 0);
	void *wq = MLX5_ADDR_OF(create_rmp_in, in, ctx.wq);

	MLX5_SET(create_rmp_in, in, ctx.state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(wq, wq, pd, env->pd);
	MLX5_SET(wq, wq, log_wq_sz, 3);
	MLX5_SET(wq, wq, log_wq_stride, 5);
	return create_queue(env, in + MLX5_ST_SZ_BYTES(create_rmp_in),
			    MLX5_ADDR_OF(wq, wq, dbr_addr));
}

struct queue env_qp(struct fake_env *env, u32 cqn)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_QP, 0);
	void *ctx = MLX5_ADDR_OF(create_qp_in, in, qpc);

	MLX5_SET(qpc, ctx, st, MLX5_QP_ST_RC);
	MLX5_SET(qpc, ctx, pm_state, MLX5_QPC_PM_STATE_MIGRATED);
	MLX5_SET(qpc, ctx, pd, env->pd);
	MLX5_SET(qpc, ctx, uar_page, env->uarn);
	MLX5_SET(qpc, ctx, cqn_snd, cqn);
	MLX5_SET(qpc, ctx, cqn_rcv, cqn);
	MLX5_SET(qpc, ctx, log_sq_size, 3);
	MLX5_SET(qpc, ctx, log_rq_size, 4);
	return create_queue(env, MLX5_ADDR_OF(create_qp_in, in, pas),
			    MLX5_ADDR_OF(qpc, ctx, dbr_addr));
}

u32 env_dct(struct fake_env *env, u32 cqn, u32 srqn, u64 key)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_DCT, 0);
	void *ctx = MLX5_ADDR_OF(create_dct_in, in, dct_context_entry);

	MLX5_SET(dctc, ctx, pd, env->pd);
	MLX5_SET(dctc, ctx, cqn, cqn);
	MLX5_SET(dctc, ctx, srqn_xrqn, srqn);
	MLX5_SET(dctc, ctx, mtu, MLX5_DCTC_MTU_1K_BYTES);
	MLX5_SET(dctc, ctx, rwe, 1);
	MLX5_SET64(dctc, ctx, dc_access_key, key);
	MLX5_SET(dctc, ctx, port, 1);
	return env_must(env);
}

void *env_transition(struct fake_env *env, u16 opcode, u32 qpn)
{
	void *ctx = MLX5_ADDR_OF(rts2rts_qp_in, env_begin(env, opcode, qpn), qpc);

	MLX5_SET(qpc, ctx, mtu, MLX5_QPC_MTU_4K_BYTES);
	MLX5_SET(qpc, ctx, log_msg_max, MYNA_LOG_MAX_SGE_LEN);
	MLX5_SET(qpc, ctx, primary_address_path.vhca_port_num, 1);
	MLX5_SET(qpc, ctx, primary_address_path.udp_sport, MYNA_MIN_SPORT);
	return ctx;
}

void env_store(struct fake_env *env, u32 offset, u32 first, u32 second)
{
	local_bh_disable();
	myna_uar_write(&env->eng, env->uarn, offset, cpu_to_be64((u64)first << 32 | second));
	local_bh_enable();
}

static void set_gid(struct fake_env *env)
{
	void *in = env_begin(env, MLX5_CMD_OP_SET_ROCE_ADDRESS, 0);
	u8 *addr = MLX5_ADDR_OF(set_roce_address_in, in, roce_address);

	addr[0] = 0xfd;
	MLX5_SET(roce_addr_layout, addr, roce_version, MLX5_ROCE_VERSION_2);
	MLX5_SET(roce_addr_layout, addr, roce_l3_type, MLX5_ROCE_L3_TYPE_IPV6);
	env_must(env);
}

int fake_env_init(struct kunit *test)
{
	struct fake_env *env = kvzalloc(sizeof(*env), GFP_KERNEL);

	if (!env || myna_engine_init(&env->eng)) {
		kvfree(env);
		return -ENOMEM;
	}
	env->test = test;
	test->priv = env;
	env->pd = env_pd(env);
	env_begin(env, MLX5_CMD_OP_ALLOC_UAR, 0);
	env->uarn = env_must(env);
	set_gid(env);
	return 0;
}

/* This runs before KUnit frees the rings. */
void fake_env_exit(struct kunit *test)
{
	struct fake_env *env = test->priv;

	if (env)
		myna_engine_cleanup(&env->eng);
	kvfree(env);
}

MODULE_DESCRIPTION("KUnit tests of the engine of myna_nic");
MODULE_LICENSE("GPL");
