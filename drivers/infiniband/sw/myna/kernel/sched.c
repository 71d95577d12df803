// SPDX-License-Identifier: GPL-2.0
/*
 * Where the engine's tasks run, and who watches the doorbells.
 *
 * RDMA applications spin, often on every CPU, so a thread of normal priority
 * would wait whole time slices for its turn. The work is therefore done by
 *
 *  - pollers: idle-priority threads, which spin while they have a CPU to themselves;
 *  - a tasklet, on the CPU that made a task ready, when no poller is spinning;
 *  - a timer that runs the tasklet while doorbells are awake and nobody polls.
 *
 * With no task ready and no doorbell awake, all three stop.
 */
#include <linux/interrupt.h>
#include <linux/kthread.h>
#include <linux/sched/stat.h>
#include <uapi/linux/sched/types.h>
#include "nic.h"

#define TICK		(30 * NSEC_PER_USEC)
#define QUICK_TICK	(10 * NSEC_PER_USEC)	/* while two pages exchange packets */
#define SLOW_TICK	(500 * NSEC_PER_USEC)	/* while faults bring the work */
#define TASKLET_SPAN	(500 * NSEC_PER_USEC)
#define POLLER_SPAN	(2 * NSEC_PER_MSEC)	/* without a quiescent state for RCU */
#define POLLER_PATIENCE	(200 * NSEC_PER_USEC)	/* with no work, while another polls too */
#define POLLER_RETRY	NSEC_PER_MSEC		/* between searches for a free CPU */
#define MAX_POLLERS	16

struct cpu_state {
	struct tasklet_struct tasklet;
	bool serving;		/* this CPU checks the run queue again before it stops */
	u64 busy_since;		/* while the tasklet is to run again at once */
	struct myna_task *held;	/* a task whose packets are still in this CPU's backlog */
	bool held_has_more;
};

static DEFINE_PER_CPU(struct cpu_state, cpu_states);

static DEFINE_SPINLOCK(queue_lock);	/* @ready, and the flags of every task */
static LIST_HEAD(ready);

static struct hrtimer ticker;
static u64 worked_at;
static bool stopping;

static struct task_struct *pollers[MAX_POLLERS];
static unsigned int npollers;
static DECLARE_WAIT_QUEUE_HEAD(poller_wait);
static atomic_t polling;
static u64 recruited_at;

static bool tasks_ready(void)
{
	return !list_empty(&ready);
}

bool myna_sched_polling(void)
{
	return atomic_read(&polling);
}

void myna_task_wake(struct myna_task *task)
{
	struct myna_task_env *env = &task->env;
	unsigned long flags;

	spin_lock_irqsave(&queue_lock, flags);
	if (env->running) {
		env->again = true;
	} else if (!env->stopped && list_empty(&env->node)) {
		list_add_tail(&env->node, &ready);
		/* A poller that stops checks the queue under this lock, after it is uncounted. */
		if (!this_cpu_read(cpu_states.serving) && !myna_sched_polling())
			tasklet_schedule(&this_cpu_ptr(&cpu_states)->tasklet);
	}
	spin_unlock_irqrestore(&queue_lock, flags);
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
		hrtimer_start_range_ns(&task->env.timer, when, TICK, HRTIMER_MODE_ABS);
	}
}

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task))
{
	task->run = run;
	task->env.expires = U64_MAX;
	INIT_LIST_HEAD(&task->env.node);
	hrtimer_setup(&task->env.timer, task_timer_expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

void myna_task_stop(struct myna_task *task)
{
	bool running;

	do {
		spin_lock_irq(&queue_lock);
		task->env.stopped = true;
		list_del_init(&task->env.node);
		running = task->env.running;
		spin_unlock_irq(&queue_lock);
		cond_resched();
	} while (running);
	hrtimer_cancel(&task->env.timer);
}

void myna_task_resume(struct myna_task *task)
{
	spin_lock_irq(&queue_lock);
	WRITE_ONCE(task->env.expires, U64_MAX);
	task->env.stopped = false;
	spin_unlock_irq(&queue_lock);
}

static bool packets_wait(void)
{
	return local_softirq_pending() & BIT(NET_RX_SOFTIRQ);
}

static void end_turn(struct myna_task *task, bool more)
{
	spin_lock_irq(&queue_lock);
	task->env.running = false;
	if ((more || task->env.again) && !task->env.stopped)
		list_add_tail(&task->env.node, &ready);
	spin_unlock_irq(&queue_lock);
}

/*
 * Packets for this host wait in the sending CPU's backlog. If the task's next turn ran
 * on another CPU, its packets would overtake them. So the turn is ended by the tasklet,
 * which runs after the backlog has been delivered.
 */
static bool hold(struct myna_task *task, bool more)
{
	struct cpu_state *cpu = this_cpu_ptr(&cpu_states);

	if (!packets_wait() || cpu->held)
		return false;

	cpu->held = task;
	cpu->held_has_more = more;
	tasklet_schedule(&cpu->tasklet);
	return true;
}

/* Give the first task one turn. Bottom halves are off. */
static bool run_one(void)
{
	struct myna_task *task;
	bool more;

	if (!tasks_ready())
		return false;

	spin_lock_irq(&queue_lock);
	task = list_first_entry_or_null(&ready, struct myna_task, env.node);
	if (task) {
		list_del_init(&task->env.node);
		task->env.running = true;
		task->env.again = false;
	}
	spin_unlock_irq(&queue_lock);
	if (!task)
		return false;

	rcu_read_lock();
	more = task->run(task);
	rcu_read_unlock();
	if (!hold(task, more))
		end_turn(task, more);
	return true;
}

/* Wake a poller, which the scheduler places on an idle CPU if there is one. */
static void recruit(u64 now)
{
	if (now - READ_ONCE(recruited_at) >= POLLER_RETRY) {
		WRITE_ONCE(recruited_at, now);
		wake_up(&poller_wait);
	}
}

/* This CPU stops serving. Unless a poller carries on, the timer does, after @gap. */
static void hand_over(u64 gap)
{
	bool needed;

	spin_lock_irq(&queue_lock);
	this_cpu_write(cpu_states.serving, false);
	needed = !myna_sched_polling() && (tasks_ready() || myna_uars_awake()) && !stopping;
	if (needed && (tasks_ready() || !myna_uars_expect_fault()))
		hrtimer_start(&ticker, gap, HRTIMER_MODE_REL);
	else if (needed && !hrtimer_is_queued(&ticker))
		hrtimer_start(&ticker, SLOW_TICK, HRTIMER_MODE_REL);
	spin_unlock_irq(&queue_lock);
}

static void serve(void)
{
	struct cpu_state *cpu = this_cpu_ptr(&cpu_states);
	u64 now = myna_now(), start = cpu->busy_since ?: now;
	s64 quiet, least;

	cpu->serving = true;
	cpu->busy_since = 0;
	myna_uars_scan(now);
	while (now - start < TASKLET_SPAN && run_one()) {
		now = myna_now();
		WRITE_ONCE(worked_at, now);
		/*
		 * Let NET_RX deliver packets to this host first, and only then start the
		 * timer. A timer that expired meanwhile would push softirqs to ksoftirqd.
		 */
		if (packets_wait()) {
			myna_uars_avoid_faults();
			cpu->busy_since = start;
			cpu->serving = false;
			tasklet_schedule(&cpu->tasklet);
			return;
		}
	}

	if (tasks_ready() || myna_uars_awake())
		recruit(now);
	/* Leave the interrupted application some time, and more while nothing happens. */
	quiet = now - READ_ONCE(worked_at);
	least = myna_uars_await_timer() ? QUICK_TICK : TICK;
	hand_over(clamp_t(s64, max_t(s64, now - start, quiet) / 8, least, TASKLET_SPAN));
}

static void tasklet_run(struct tasklet_struct *tasklet)
{
	struct cpu_state *cpu = container_of(tasklet, struct cpu_state, tasklet);

	if (cpu->held) {
		end_turn(cpu->held, cpu->held_has_more);
		cpu->held = NULL;
	}
	if (!cpu->serving)
		serve();
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	if (!myna_sched_polling())
		tasklet_schedule(&this_cpu_ptr(&cpu_states)->tasklet);
	return HRTIMER_NORESTART;
}

/* A doorbell page has just woken. */
void myna_sched_doorbell(void)
{
	WRITE_ONCE(worked_at, myna_now());
	local_bh_disable();
	serve();
	local_bh_enable();
}

static bool cpu_is_free(void)
{
	return !need_resched() && single_task_running();
}

/* Poll for one span. Returns false once there is no reason to go on. */
static bool poll_span(u64 *last_work)
{
	u64 start = myna_now(), now = start;

	do {
		bool worked;

		local_bh_disable();
		myna_uars_scan(now);
		worked = run_one();
		local_bh_enable();

		now = myna_now();
		if (worked) {
			*last_work = now;
			WRITE_ONCE(worked_at, now);
			if (!list_is_singular(&ready) && tasks_ready())
				recruit(now);
		} else if (!myna_uars_awake() ||
			   (now - *last_work > POLLER_PATIENCE && atomic_read(&polling) > 1)) {
			return false;
		}
	} while (now - start < POLLER_SPAN && cpu_is_free());
	return true;
}

/* No CPU starts the tasklet while @polling is set, so a poller must not be preempted. */
static bool poll(u64 *last_work)
{
	bool go_on = false;

	preempt_disable();
	if (cpu_is_free()) {
		this_cpu_write(cpu_states.serving, true);
		this_cpu_write(cpu_states.busy_since, 0);
		atomic_inc(&polling);
		hrtimer_try_to_cancel(&ticker);
		go_on = poll_span(last_work);
		atomic_dec(&polling);
		/*
		 * Only ksoftirqd preempts this poller, so it resumes soon: use the slow tick.
		 * An early tick would start the tasklet, which would keep the poller off the CPU.
		 */
		if (go_on && (cpu_is_free() || local_softirq_pending())) {
			WRITE_ONCE(recruited_at, myna_now());
			hand_over(SLOW_TICK);
		} else {
			hand_over(TICK);
		}
	}
	preempt_enable();
	return go_on;
}

static int poller_thread(void *unused)
{
	const struct sched_attr idle = { .sched_policy = SCHED_IDLE };
	DEFINE_WAIT(wait);

	sched_setattr_nocheck(current, &idle);
	while (!kthread_should_stop()) {
		u64 last_work;

		prepare_to_wait_exclusive(&poller_wait, &wait, TASK_IDLE);
		if (!kthread_should_stop())
			schedule();
		finish_wait(&poller_wait, &wait);

		last_work = myna_now();
		while (poll(&last_work))
			schedule();
	}
	return 0;
}

int myna_sched_init(void)
{
	int cpu;

	hrtimer_setup(&ticker, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	for_each_possible_cpu(cpu)
		tasklet_setup(&per_cpu(cpu_states, cpu).tasklet, tasklet_run);

	while (npollers < min_t(unsigned int, num_online_cpus(), MAX_POLLERS)) {
		struct task_struct *poller = kthread_run(poller_thread, NULL, "myna/%u", npollers);

		if (IS_ERR(poller)) {
			myna_sched_exit();
			return PTR_ERR(poller);
		}
		pollers[npollers++] = poller;
	}
	return 0;
}

/* No task and no doorbell is left. */
void myna_sched_exit(void)
{
	int cpu;

	spin_lock_irq(&queue_lock);
	stopping = true;
	spin_unlock_irq(&queue_lock);

	while (npollers)
		kthread_stop(pollers[--npollers]);
	hrtimer_cancel(&ticker);
	for_each_possible_cpu(cpu)
		tasklet_kill(&per_cpu(cpu_states, cpu).tasklet);
}
