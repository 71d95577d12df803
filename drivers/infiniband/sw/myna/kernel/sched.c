// SPDX-License-Identifier: GPL-2.0
/* Tasks and passes in the kernel: tasklets, timers and calls between CPUs. See sched/sched.h. */
#include "cpu.h"

struct myna_cpu __percpu *myna_cpus;

static struct myna_cpu *cpu_of_lane(struct myna_lane *lane)
{
	return container_of(lane, struct myna_cpu, lane);
}

void myna_task_wake(struct myna_task *task)
{
	myna_place_wake(task, myna_lane_here());
}

static enum hrtimer_restart task_timer_expired(struct hrtimer *timer)
{
	struct myna_task *task = container_of(timer, struct myna_task, env.timer);

	WRITE_ONCE(task->env.expires, U64_MAX);
	myna_task_wake(task);
	return HRTIMER_NORESTART;
}

/* Deadlines mostly move later, so a timer that is early is left to expire. */
void myna_task_wake_at(struct myna_task *task, u64 when)
{
	if (when < READ_ONCE(task->env.expires)) {
		WRITE_ONCE(task->env.expires, when);
		hrtimer_start_range_ns(&task->env.timer, when, MYNA_TICK, HRTIMER_MODE_ABS);
	}
}

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task))
{
	task->run = run;
	task->env.expires = U64_MAX;
	myna_place_init(task, myna_lane_here());
	hrtimer_setup(&task->env.timer, task_timer_expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

void myna_task_stop(struct myna_task *task)
{
	while (!myna_place_stop(task))
		cond_resched();
	hrtimer_cancel(&task->env.timer);
}

void myna_task_resume(struct myna_task *task)
{
	WRITE_ONCE(task->env.expires, U64_MAX);
	myna_place_resume(task);
}

/* Tasks that this CPU wakes go to @server's lane from now on. Returns the previous server. */
struct myna_server *myna_cpu_serve(struct myna_server *server)
{
	struct myna_cpu *cpu = this_cpu_ptr(myna_cpus);

	WRITE_ONCE(cpu->serving, server->lane);
	swap(cpu->server, server);
	return server;
}

/* Bottom halves are off. */
bool myna_cpu_run(struct myna_task *task)
{
	bool more;

	rcu_read_lock();
	more = task->run(task);
	rcu_read_unlock();
	return more;
}

/*
 * Packets for this host wait in the sending CPU's backlog. If the task's next turn ran on
 * another CPU, its packets would overtake them. So such a turn is ended by a tasklet, which
 * runs after the backlog has been delivered. Returns false if packets wait.
 *
 * Bottom halves are off.
 */
bool myna_cpu_end_turn(struct myna_task *task, bool more)
{
	bool packets_wait = local_softirq_pending() & BIT(NET_RX_SOFTIRQ);
	struct myna_cpu *cpu = this_cpu_ptr(myna_cpus);

	if (!packets_wait || READ_ONCE(cpu->held)) {
		myna_turn_end(task, more);
	} else {
		cpu->held_has_more = more;
		WRITE_ONCE(cpu->held, task);
		tasklet_schedule(&cpu->release);
	}
	return !packets_wait;
}

static void release(struct tasklet_struct *tasklet)
{
	struct myna_cpu *cpu = container_of(tasklet, struct myna_cpu, release);

	myna_turn_end(cpu->held, cpu->held_has_more);
	WRITE_ONCE(cpu->held, NULL);
}

static void run_pass(struct tasklet_struct *tasklet)
{
	struct myna_cpu *cpu = container_of(tasklet, struct myna_cpu, tasklet);
	struct myna_server *interrupted = myna_cpu_serve(&cpu->pass);
	struct myna_task *task;

	while (myna_pass_step(&cpu->pass, &task)) {
		if (task && !myna_cpu_end_turn(task, myna_cpu_run(task))) {
			tasklet_schedule(tasklet);
			break;
		}
	}
	myna_cpu_serve(interrupted);
}

static void called(void *data)
{
	struct myna_cpu *cpu = data;

	clear_bit_unlock(0, &cpu->calling);
	tasklet_schedule(&cpu->tasklet);
}

void myna_env_kick(struct myna_lane *lane)
{
	struct myna_cpu *cpu = cpu_of_lane(lane);

	if (cpu->number == smp_processor_id())
		tasklet_schedule(&cpu->tasklet);
	else if (!test_and_set_bit(0, &cpu->calling) &&
		 smp_call_function_single_async(cpu->number, &cpu->call))
		called(cpu);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	myna_lane_ensure_server(&container_of(timer, struct myna_cpu, timer)->lane);
	return HRTIMER_NORESTART;
}

void myna_env_lane_timer(struct myna_lane *lane, u64 when)
{
	struct hrtimer *timer = &cpu_of_lane(lane)->timer;

	if (!when)
		hrtimer_try_to_cancel(timer);
	else if (!hrtimer_is_queued(timer) || when < hrtimer_get_expires(timer))
		hrtimer_start(timer, when, HRTIMER_MODE_ABS_PINNED);
}

int myna_sched_init(void)
{
	int number, err;

	myna_cpus = alloc_percpu(struct myna_cpu);
	if (!myna_cpus)
		return -ENOMEM;

	for_each_possible_cpu(number) {
		struct myna_cpu *cpu = per_cpu_ptr(myna_cpus, number);

		myna_lane_init(&cpu->lane);
		cpu->number = number;
		cpu->pass.lane = &cpu->lane;
		cpu->server = &cpu->pass;
		cpu->serving = &cpu->lane;
		tasklet_setup(&cpu->tasklet, run_pass);
		tasklet_setup(&cpu->release, release);
		hrtimer_setup(&cpu->timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED);
		INIT_CSD(&cpu->call, called, cpu);
	}
	err = myna_pollers_start();
	if (err)
		free_percpu(myna_cpus);
	return err;
}

/* No task and no page is left, so no server starts a timer. */
void myna_sched_exit(void)
{
	int number;

	myna_pollers_stop();
	for_each_possible_cpu(number)
		hrtimer_cancel(&per_cpu_ptr(myna_cpus, number)->timer);
	/* Twice, since a pass that was cut short kicks the lane whose page it awaited */
	for (int round = 0; round < 2; round++) {
		kick_all_cpus_sync();
		for_each_possible_cpu(number) {
			tasklet_kill(&per_cpu_ptr(myna_cpus, number)->tasklet);
			tasklet_kill(&per_cpu_ptr(myna_cpus, number)->release);
		}
	}
	free_percpu(myna_cpus);
}
