// SPDX-License-Identifier: GPL-2.0
/* Pollers: threads of idle priority, which serve a lane while they have a CPU to themselves. */
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/sched/stat.h>
#include <uapi/linux/sched/types.h>
#include "cpu.h"

/*
 * The longest time without a quiescent state for RCU. Each pause costs a timer interrupt,
 * and an expedited grace period asks for one at once.
 */
#define SPAN		(8 * NSEC_PER_MSEC)

struct poller {
	struct task_struct *thread;
	struct myna_lane *lane;		/* that has recruited it, or NULL */
	struct myna_server server;
} ____cacheline_aligned_in_smp;

/* The module's parameter lock orders changes of these with those of @allowed. */
static struct poller *pollers;
static unsigned int num_pollers;
static struct cpumask allowed;	/* empty for any CPU */

static bool spin = true;
module_param(spin, bool, 0644);
MODULE_PARM_DESC(spin, "Spin on CPUs that are free, to notice doorbells sooner (default 1)");

bool myna_env_may_spin(void)
{
	return READ_ONCE(spin);
}

static int confine(struct task_struct *thread, const struct cpumask *cpus)
{
	return set_cpus_allowed_ptr(thread, cpumask_empty(cpus) ? cpu_possible_mask : cpus);
}

static int set_allowed(const char *list, const struct kernel_param *param)
{
	cpumask_var_t cpus;
	int err;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;

	err = cpulist_parse(list, cpus);
	if (!err && !cpumask_empty(cpus) && !cpumask_intersects(cpus, cpu_online_mask))
		err = -EINVAL;
	for (unsigned int i = 0; i < num_pollers && !err; i++)
		err = confine(pollers[i].thread, cpus);
	if (!err)
		cpumask_copy(&allowed, cpus);
	free_cpumask_var(cpus);
	return err;
}

static int get_allowed(char *page, const struct kernel_param *param)
{
	return sysfs_emit(page, "%*pbl\n", cpumask_pr_args(&allowed));
}

static const struct kernel_param_ops allowed_ops = { .set = set_allowed, .get = get_allowed };
module_param_cb(poller_cpus, &allowed_ops, NULL, 0644);
MODULE_PARM_DESC(poller_cpus, "List of the CPUs that the threads myna/N may use (default any)");

/* The kernel's scheduler places the thread on an idle CPU, if there is one. */
void myna_env_recruit(struct myna_lane *lane)
{
	unsigned int count = READ_ONCE(num_pollers), first = smp_processor_id();

	for (unsigned int i = 0; i < count; i++) {
		struct poller *poller = &pollers[(first + i) % count];

		if (!READ_ONCE(poller->lane) && !cmpxchg(&poller->lane, NULL, lane)) {
			wake_up_process(poller->thread);
			return;
		}
	}
}

static bool cpu_is_free(void)
{
	return !need_resched() && single_task_running();
}

/* Returns false once the lane has no more use for the poller. */
static bool step(struct myna_server *server)
{
	struct myna_task *task;
	bool wanted, more;

	local_bh_disable();
	wanted = myna_poller_step(server, &task);
	if (task) {
		more = myna_cpu_run(task);
		/* This delivers the task's packets, if they are for this host. */
		if (local_softirq_pending()) {
			local_bh_enable();
			local_bh_disable();
		}
		myna_cpu_end_turn(task, more);
	}
	local_bh_enable();
	return wanted;
}

/* A lane starts no pass while it counts a poller, so the poller must not be preempted. */
static bool poll_span(struct poller *poller)
{
	struct myna_server *server = &poller->server, *previous;
	u64 end = myna_now() + SPAN;
	bool wanted = false;

	preempt_disable();
	if (cpu_is_free()) {
		local_bh_disable();
		myna_poller_enter(server, poller->lane);
		previous = myna_cpu_serve(server);
		local_bh_enable();

		do
			wanted = step(server);
		while (wanted && server->now < end && cpu_is_free());

		local_bh_disable();
		myna_cpu_serve(previous);
		/* If softirqs are pending, it is only ksoftirqd that wants the CPU. */
		myna_poller_leave(server, wanted && (cpu_is_free() || local_softirq_pending()));
		local_bh_enable();
	}
	preempt_enable();
	return wanted;
}

static int poller_thread(void *data)
{
	const struct sched_attr idle = { .sched_policy = SCHED_IDLE };
	struct poller *poller = data;

	sched_setattr_nocheck(current, &idle);
	for (;;) {
		set_current_state(TASK_IDLE);
		if (kthread_should_stop())
			break;
		if (!READ_ONCE(poller->lane)) {
			schedule();
			continue;
		}

		__set_current_state(TASK_RUNNING);
		while (poll_span(poller))
			schedule();
		WRITE_ONCE(poller->lane, NULL);
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

void myna_pollers_stop(void)
{
	unsigned int count = num_pollers;

	kernel_param_lock(THIS_MODULE);
	WRITE_ONCE(num_pollers, 0);
	kernel_param_unlock(THIS_MODULE);
	/* Servers recruit with bottom halves off. */
	synchronize_rcu();
	while (count)
		kthread_stop(pollers[--count].thread);
	kfree(pollers);
}

int myna_pollers_start(void)
{
	unsigned int count = num_present_cpus();
	int err = 0;

	pollers = kcalloc(count, sizeof(*pollers), GFP_KERNEL);
	if (!pollers)
		return -ENOMEM;

	kernel_param_lock(THIS_MODULE);
	while (num_pollers < count && !err) {
		struct poller *poller = &pollers[num_pollers];

		poller->thread = kthread_run(poller_thread, poller, "myna/%u", num_pollers);
		err = PTR_ERR_OR_ZERO(poller->thread);
		if (err)
			break;

		num_pollers++;
		if (!cpumask_empty(&allowed))
			err = confine(poller->thread, &allowed);
	}
	kernel_param_unlock(THIS_MODULE);
	if (err)
		myna_pollers_stop();
	return err;
}
