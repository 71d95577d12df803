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

u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size)
{
	myna_count(&eng->counters, DROP_NO_ROUTE, 1);
	return NULL;
}

void myna_env_tx_commit(struct myna_engine *eng)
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
	return -ENOMEM;
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
}

void myna_env_interrupt(struct myna_engine *eng, unsigned int vector, bool steer)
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

void *env_begin(struct fake_env *env, u16 opcode, u32 id)
{
	memset(env->in, 0, sizeof(env->in));
	MLX5_SET(myna_obj_in, env->in, opcode, opcode);
	MLX5_SET(myna_obj_in, env->in, id, id);
	return env->in;
}

int env_run(struct fake_env *env)
{
	myna_engine_exec(&env->eng, env->in, sizeof(env->in), env->out, sizeof(env->out));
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
	MLX5_ARRAY_SET64(create_eq_in, in, event_bitmask, 0, async ? U64_MAX : 0);
	return create_queue(env, MLX5_ADDR_OF(create_eq_in, in, pas), NULL);
}

struct queue env_cq(struct fake_env *env, u32 eqn)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_CQ, 0);
	void *ctx = MLX5_ADDR_OF(myna_cq_cmd, in, ctx);

	MLX5_SET(cqc, ctx, log_cq_size, ilog2(CQ_ENTRIES));
	MLX5_SET(cqc, ctx, c_eqn_or_apu_element, eqn);
	return create_queue(env, MLX5_ADDR_OF(myna_cq_cmd, in, pas),
			    MLX5_ADDR_OF(cqc, ctx, dbr_addr));
}

struct queue env_srq(struct fake_env *env)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_SRQ, 0);
	void *ctx = MLX5_ADDR_OF(myna_srq_cmd, in, ctx);

	MLX5_SET(srqc, ctx, pd, env->pd);
	MLX5_SET(srqc, ctx, log_srq_size, 3);
	MLX5_SET(srqc, ctx, log_rq_stride, 1);
	return create_queue(env, MLX5_ADDR_OF(myna_srq_cmd, in, pas),
			    MLX5_ADDR_OF(srqc, ctx, dbr_addr));
}

struct queue env_qp(struct fake_env *env, u32 qpn, u32 cqn)
{
	void *in = env_begin(env, MLX5_CMD_OP_CREATE_QP, qpn);
	void *ctx = MLX5_ADDR_OF(myna_qp_cmd, in, ctx);

	MLX5_SET(qpc, ctx, st, MLX5_QP_ST_RC);
	MLX5_SET(qpc, ctx, pd, env->pd);
	MLX5_SET(qpc, ctx, cqn_snd, cqn);
	MLX5_SET(qpc, ctx, cqn_rcv, cqn);
	MLX5_SET(qpc, ctx, log_sq_size, 3);
	MLX5_SET(qpc, ctx, log_rq_size, 4);
	return create_queue(env, MLX5_ADDR_OF(myna_qp_cmd, in, pas),
			    MLX5_ADDR_OF(qpc, ctx, dbr_addr));
}

void env_dct(struct fake_env *env, u32 dctn, u32 cqn, u32 srqn, u64 key)
{
	void *ctx = MLX5_ADDR_OF(myna_qp_cmd, env_begin(env, MLX5_CMD_OP_CREATE_DCT, dctn), ctx);

	MLX5_SET(dctc, ctx, pd, env->pd);
	MLX5_SET(dctc, ctx, cqn, cqn);
	MLX5_SET(dctc, ctx, srqn_xrqn, srqn);
	MLX5_SET(dctc, ctx, mtu, MLX5_DCTC_MTU_1K_BYTES);
	MLX5_SET(dctc, ctx, rwe, 1);
	MLX5_SET64(dctc, ctx, dc_access_key, key);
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
