// SPDX-License-Identifier: GPL-2.0
/*
 * Worker threads, and a plain scheduler for the engine's tasks.
 *
 * Each task and each queue has its own lock. One lock for all would order the threads at
 * every turn, and so hide the engine's races from ThreadSanitizer.
 */
#include <pthread.h>
#include <unistd.h>
#include "threads.h"

#define TICK_US		500

static struct cpu {
	spinlock_t lock;	/* @queue */
	struct list_head queue;
	pthread_t thread;
} __aligned(CACHE_LINE) cpus[MAX_WORKERS] = {
	{ .queue = LIST_HEAD_INIT(cpus[0].queue) }, { .queue = LIST_HEAD_INIT(cpus[1].queue) },
	{ .queue = LIST_HEAD_INIT(cpus[2].queue) }, { .queue = LIST_HEAD_INIT(cpus[3].queue) },
};

static spinlock_t timer_lock __aligned(CACHE_LINE);	/* comes before any task's lock */
static LIST_HEAD(timers);
static void (*worker_program)(void);
static int workers = 1;
static atomic_t unfinished;
static bool stopping;

struct habits habits;

/* The worker that gets a task or a packet from this thread. The main thread's go to @usual. */
int cpu_pick(int usual)
{
	if (habits.scatter && workers > 1)
		return (this_cpu + 1 + random_below(workers - 1)) % workers;
	return this_cpu == MAIN_CPU ? usual % workers : this_cpu;
}

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task))
{
	task->run = run;
	task->env = (struct myna_task_env){ .when = U64_MAX };
	INIT_LIST_HEAD(&task->env.node);
	INIT_LIST_HEAD(&task->env.timer);
}

static void enqueue(struct myna_task_env *env)
{
	lockdep_assert_held(&env->lock);
	env->busy = true;
	env->cpu = cpu_pick(env->cpu);
	spin_lock(&cpus[env->cpu].lock);
	list_add_tail(&env->node, &cpus[env->cpu].queue);
	spin_unlock(&cpus[env->cpu].lock);
}

void myna_task_wake(struct myna_task *task)
{
	struct myna_task_env *env = &task->env;

	spin_lock(&env->lock);
	env->again = true;
	if (!env->busy && !env->stopped)
		enqueue(env);
	spin_unlock(&env->lock);
}

void myna_task_wake_at(struct myna_task *task, u64 when)
{
	struct myna_task_env *env = &task->env;

	if (when >= READ_ONCE(env->when))
		return;

	spin_lock(&timer_lock);
	spin_lock(&env->lock);
	if (!env->stopped) {
		WRITE_ONCE(env->when, when);
		list_move(&env->timer, &timers);
	}
	spin_unlock(&env->lock);
	spin_unlock(&timer_lock);
}

static void cancel_timer(struct myna_task_env *env)
{
	lockdep_assert_held(&timer_lock);
	list_del_init(&env->timer);
	WRITE_ONCE(env->when, U64_MAX);
}

/* Returns false while a worker has the task. */
static bool try_stop(struct myna_task_env *env)
{
	bool idle;

	spin_lock(&env->lock);
	env->stopped = true;
	spin_lock(&cpus[env->cpu].lock);
	if (!list_empty(&env->node))
		env->busy = false;
	list_del_init(&env->node);
	spin_unlock(&cpus[env->cpu].lock);
	idle = !env->busy;
	spin_unlock(&env->lock);
	return idle;
}

void myna_task_stop(struct myna_task *task)
{
	while (!try_stop(&task->env))
		cpu_relax();
	spin_lock(&timer_lock);
	cancel_timer(&task->env);
	spin_unlock(&timer_lock);
}

void myna_task_resume(struct myna_task *task)
{
	spin_lock(&task->env.lock);
	task->env.stopped = false;
	spin_unlock(&task->env.lock);
}

static bool run_task(void)
{
	struct cpu *cpu = &cpus[this_cpu];
	struct myna_task *task;
	bool more;

	spin_lock(&cpu->lock);
	task = list_first_entry_or_null(&cpu->queue, struct myna_task, env.node);
	if (task)
		list_del_init(&task->env.node);
	spin_unlock(&cpu->lock);
	if (!task)
		return false;

	spin_lock(&task->env.lock);
	task->env.again = false;
	spin_unlock(&task->env.lock);

	rcu_read_lock();
	more = task->run(task);
	rcu_read_unlock();

	spin_lock(&task->env.lock);
	task->env.busy = false;
	if ((more || task->env.again) && !task->env.stopped)
		enqueue(&task->env);
	spin_unlock(&task->env.lock);
	return true;
}

/* A worker's program calls this while it waits, where a CPU would take a softirq. */
void cpu_poll(void)
{
	bool worked = run_task();

	while (wire_receive())
		worked = true;
	if (!worked)
		cpu_relax();
}

static void *work(void *cpu)
{
	this_cpu = (struct cpu *)cpu - cpus;
	worker_program();
	atomic_dec(&unfinished);
	while (!READ_ONCE(stopping))
		cpu_poll();
	return NULL;
}

/* Run @program on @count workers. One that is done serves the others until cpus_stop(). */
void cpus_start(int count, void (*program)(void))
{
	workers = count;
	worker_program = program;
	stopping = false;
	atomic_set(&unfinished, count);
	for (int i = 0; i < count; i++)
		expect_eq(pthread_create(&cpus[i].thread, NULL, work, &cpus[i]), 0);
}

/* Wait for one tick, and fire the timers that are due. Returns false once all are done. */
bool cpus_busy(void)
{
	struct myna_task *task, *next;
	u64 now;

	usleep(TICK_US);
	now = myna_now();
	spin_lock(&timer_lock);
	list_for_each_entry_safe(task, next, &timers, env.timer) {
		if (task->env.when <= now) {
			cancel_timer(&task->env);
			myna_task_wake(task);
		}
	}
	spin_unlock(&timer_lock);
	return atomic_read(&unfinished);
}

void cpus_stop(void)
{
	while (cpus_busy())
		;
	WRITE_ONCE(stopping, true);
	for (int i = 0; i < workers; i++)
		expect_eq(pthread_join(cpus[i].thread, NULL), 0);
}
