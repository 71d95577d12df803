// SPDX-License-Identifier: GPL-2.0
/* Commands from several tasks at once: which run side by side, and which wait. */
#include <linux/completion.h>
#include <linux/workqueue.h>

#include "fake_env.h"

#define PATIENCE	(10 * HZ)	/* for what must happen */
#define GLANCE		(HZ / 10)	/* for what must not */
#define RACES		2000

/* A copy of a command, which a worker sends */
struct sender {
	struct work_struct work;
	struct completion done;
	struct fake_env *env;
	u64 in[COMMAND_BYTES / 8];
	u64 out[COMMAND_BYTES / 8];
	u32 inlen;
	u32 successes;
};

/* An ALLOC_UAR that sleeps in the environment, as if its cgroup were short of memory */
struct stall {
	struct completion entered;
	struct completion released;
	struct sender *sender;
	bool timed_out;
};

static bool send(struct sender *sender)
{
	bool obeyed;

	myna_engine_exec(&sender->env->eng, sender->in, sender->inlen, sender->out,
			 sizeof(sender->out));
	obeyed = !MLX5_GET(myna_obj_out, sender->out, status);
	sender->successes += obeyed;
	return obeyed;
}

static void send_once(struct work_struct *work)
{
	struct sender *sender = container_of(work, struct sender, work);

	send(sender);
	complete(&sender->done);
}

/* Have a worker run @func on the command in env->in. */
static struct sender *start(struct fake_env *env, work_func_t func)
{
	struct sender *sender = env_alloc(env, sizeof(*sender));

	sender->env = env;
	sender->inlen = env->inlen;
	memcpy(sender->in, env->in, sizeof(sender->in));
	init_completion(&sender->done);
	INIT_WORK(&sender->work, func);
	queue_work(system_unbound_wq, &sender->work);
	return sender;
}

/* Returns how many of the worker's commands succeeded. */
static u32 join(struct sender *sender)
{
	flush_work(&sender->work);
	return sender->successes;
}

static void begin_as(struct fake_env *env, u16 uid, u16 opcode, u32 id)
{
	MLX5_SET(myna_obj_in, env_begin(env, opcode, id), uid, uid);
}

static int run_as(struct fake_env *env, u16 uid, u16 opcode, u32 id)
{
	begin_as(env, uid, opcode, id);
	return env_run(env);
}

static u32 new_id(struct fake_env *env)
{
	return MLX5_GET(myna_obj_out, env->out, id);
}

static void begin_user(struct fake_env *env)
{
	env_begin(env, MLX5_CMD_OP_CREATE_UCTX, 0);
	env->inlen = MLX5_ST_SZ_BYTES(create_uctx_in);
}

static u16 new_user(struct fake_env *env)
{
	begin_user(env);
	return env_must(env);
}

static void sleep_in_command(struct fake_env *env)
{
	struct stall *stall = env->data;

	complete(&stall->entered);
	stall->timed_out = !wait_for_completion_timeout(&stall->released, PATIENCE);
}

static struct stall *stall_begin(struct fake_env *env, u16 uid)
{
	struct stall *stall = env_alloc(env, sizeof(*stall));

	init_completion(&stall->entered);
	init_completion(&stall->released);
	env->data = stall;
	env->on_uar_create = sleep_in_command;
	begin_as(env, uid, MLX5_CMD_OP_ALLOC_UAR, 0);
	stall->sender = start(env, send_once);
	KUNIT_EXPECT_NE(env->test, wait_for_completion_timeout(&stall->entered, PATIENCE), 0);
	return stall;
}

/* The stall times out if the test's own task has had to wait for it. */
static void stall_end(struct kunit *test, struct stall *stall)
{
	complete(&stall->released);
	KUNIT_EXPECT_EQ(test, join(stall->sender), 1);
	KUNIT_EXPECT_FALSE(test, stall->timed_out);
}

static void expect_to_pass(struct kunit *test, u16 stalled_uid)
{
	struct fake_env *env = test->priv;
	struct stall *stall = stall_begin(env, stalled_uid);
	void *mkc;
	u16 uid;

	/* A whole context comes and goes. */
	begin_user(env);
	KUNIT_EXPECT_EQ(test, env_run(env), 0);
	uid = new_id(env);
	KUNIT_EXPECT_EQ(test, run_as(env, uid, MLX5_CMD_OP_ALLOC_PD, 0), 0);
	KUNIT_EXPECT_EQ(test, run_as(env, uid, MLX5_CMD_OP_DEALLOC_PD, new_id(env)), 0);
	KUNIT_EXPECT_EQ(test, run_as(env, 0, MLX5_CMD_OP_DESTROY_UCTX, uid), 0);

	/* So does a key of the kernel's, as every region of the verbs is. */
	env_begin(env, MLX5_CMD_OP_CREATE_MKEY, 0);
	mkc = MLX5_ADDR_OF(create_mkey_in, env->in, memory_key_mkey_entry);
	MLX5_SET(mkc, mkc, pd, env->pd);
	MLX5_SET(mkc, mkc, qpn, MYNA_ANY_QPN);
	KUNIT_EXPECT_EQ(test, env_run(env), 0);
	KUNIT_EXPECT_EQ(test, run_as(env, 0, MLX5_CMD_OP_DESTROY_MKEY, new_id(env)), 0);
	stall_end(test, stall);
}

static void others_pass_a_stalled_user(struct kunit *test)
{
	expect_to_pass(test, new_user(test->priv));
}

/* The commands of a context without DEVX are sent in the kernel's name. */
static void others_pass_a_stalled_kernel_command(struct kunit *test)
{
	expect_to_pass(test, 0);
}

/* Returns whether the command succeeds, once the stalled one of @stalled_uid has ended. */
static bool run_behind(struct kunit *test, u16 stalled_uid, u16 uid, u16 opcode, u32 id)
{
	struct fake_env *env = test->priv;
	struct stall *stall = stall_begin(env, stalled_uid);
	struct sender *sender;

	begin_as(env, uid, opcode, id);
	sender = start(env, send_once);
	KUNIT_EXPECT_EQ_MSG(test, wait_for_completion_timeout(&sender->done, GLANCE), 0,
			    "command %#x did not wait", opcode);
	stall_end(test, stall);
	return join(sender);
}

static void commands_on_one_user_take_turns(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u16 uid = new_user(env);
	u32 pd;

	begin_as(env, uid, MLX5_CMD_OP_ALLOC_PD, 0);
	pd = env_must(env);
	KUNIT_EXPECT_TRUE(test, run_behind(test, uid, uid, MLX5_CMD_OP_ALLOC_PD, 0));
	KUNIT_EXPECT_TRUE(test, run_behind(test, uid, 0, MLX5_CMD_OP_DEALLOC_PD, pd));

	/* The context is empty until the stalled command gives it a UAR. */
	uid = new_user(env);
	KUNIT_EXPECT_FALSE(test, run_behind(test, uid, 0, MLX5_CMD_OP_DESTROY_UCTX, uid));
}

static void shared_objects_change_alone(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 eqn = env_eq(env, false).id;
	u32 set;

	env_begin(env, MLX5_CMD_OP_ALLOC_Q_COUNTER, 0);
	set = env_must(env);
	KUNIT_EXPECT_TRUE(test, run_behind(test, 0, 0, MLX5_CMD_OP_DESTROY_EQ, eqn));
	KUNIT_EXPECT_TRUE(test, run_behind(test, 0, 0, MLX5_CMD_OP_DEALLOC_Q_COUNTER, set));
	KUNIT_EXPECT_TRUE(test, run_behind(test, 0, 0, MLX5_CMD_OP_SET_ROCE_ADDRESS, 0));
}

static void send_often(struct work_struct *work)
{
	struct sender *sender = container_of(work, struct sender, work);

	for (int i = 0; i < RACES; i++) {
		send(sender);
		cond_resched();
	}
}

/* Try each number until it exists, so that the destroy comes as soon after the create as it can. */
static void destroy_in_turn(struct work_struct *work)
{
	struct sender *sender = container_of(work, struct sender, work);
	u32 first = MLX5_GET(myna_obj_in, sender->in, id);
	unsigned long deadline = jiffies + 2 * PATIENCE;

	while (sender->successes < 2 * RACES && time_before(jiffies, deadline)) {
		MLX5_SET(myna_obj_in, sender->in, id, first + sender->successes);
		send(sender);
		cond_resched();
	}
}

static void creates_race_with_destroys(struct kunit *test)
{
	struct fake_env *env = test->priv;
	u32 eqn = env_eq(env, false).id, cqn = env_cq(env, eqn).id;
	struct sender *creators[2], *destroyer;

	for (int i = 0; i < ARRAY_SIZE(creators); i++)
		creators[i] = start(env, send_often);
	env_begin(env, MLX5_CMD_OP_DESTROY_CQ, cqn + 1);
	destroyer = start(env, destroy_in_turn);
	KUNIT_EXPECT_EQ(test, join(creators[0]) + join(creators[1]), 2 * RACES);
	KUNIT_EXPECT_EQ(test, join(destroyer), 2 * RACES);

	/* A CQ that was destroyed half made would have left its reference to the UAR. */
	KUNIT_EXPECT_EQ(test, atomic_read(&env->eng.tables[MYNA_CQ].count), 1);
	KUNIT_EXPECT_EQ(test, env_simple(env, MLX5_CMD_OP_DESTROY_CQ, cqn), 0);
	KUNIT_EXPECT_EQ(test, env_simple(env, MLX5_CMD_OP_DESTROY_EQ, eqn), 0);
	KUNIT_EXPECT_EQ(test, env_simple(env, MLX5_CMD_OP_DEALLOC_UAR, env->uarn), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(others_pass_a_stalled_user),
	KUNIT_CASE(others_pass_a_stalled_kernel_command),
	KUNIT_CASE(commands_on_one_user_take_turns),
	KUNIT_CASE(shared_objects_change_alone),
	KUNIT_CASE(creates_race_with_destroys),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_nic_parallel",
	.init = fake_env_init,
	.exit = fake_env_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
