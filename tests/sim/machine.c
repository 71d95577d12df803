// SPDX-License-Identifier: GPL-2.0
/*
 * The scheduler's environment: CPUs, timers, page faults and a worker, as events. Whatever the
 * kernel would let interleave is a separate event, a random time after the last.
 */
#include "machine.h"

struct machine machine;

/* Whose code is running. Other than in a step, the program's CPU is meant. */
static struct myna_server *server;

struct store {
	struct event event;
	unsigned int offset;
	u64 value;
};

static struct process *process_of(const struct host *host)
{
	return &machine.processes[host->index];
}

static struct myna_server *server_here(void)
{
	struct cpu *cpu = sim_host ? process_of(sim_host)->cpu : NULL;

	return server ?: &(cpu ?: machine.cpus)->pass.server;
}

static u64 soon(u64 most)
{
	return sim_now + between(1, most);
}

static void end_turn(struct runner *runner)
{
	if (runner->task)
		myna_turn_end(runner->task, runner->more);
	runner->task = NULL;
}

/* A turn's effects come at its start, and the task counts as running until the next step. */
static bool step(struct runner *runner, bool (*policy)(struct myna_server *, struct myna_task **))
{
	u64 end = soon(STEP_TIME);
	bool goes_on;

	server = &runner->server;
	local_bh_disable();
	goes_on = policy(server, &runner->task);
	if (runner->task) {
		expect(goes_on, "a server takes a task and stops");
		sim_host = runner->task->env.soon.host;
		runner->more = runner->task->run(runner->task);
		end += runner->task->bulk ? BULK_TURN_TIME : SHORT_TURN_TIME;
	}
	local_bh_enable();
	server = NULL;

	if (goes_on)
		event_at(&runner->step, end);
	return goes_on;
}

static void account(struct runner *runner)
{
	runner->time += sim_now - runner->began;
	runner->longest = max(runner->longest, sim_now - runner->began);
}

static void pass_steps(struct event *event)
{
	struct runner *pass = container_of(event, struct runner, step);
	struct cpu *cpu = pass->cpu;

	if (!cpu->in_pass)
		pass->began = sim_now;
	cpu->in_pass = true;
	end_turn(pass);
	if (step(pass, myna_pass_step))
		return;

	account(pass);
	cpu->in_pass = false;
	if (cpu->kicked)
		event_at(event, soon(STEP_TIME));
	cpu->kicked = false;
}

static void poller_steps(struct event *event)
{
	struct runner *poller = container_of(event, struct runner, step);

	end_turn(poller);
	if (poller->cpu->free && step(poller, myna_poller_step))
		return;

	myna_poller_leave(&poller->server, false);
	account(poller);
	poller->cpu->polling = false;
}

void myna_env_kick(struct myna_lane *lane)
{
	struct cpu *cpu = container_of(lane, struct cpu, lane);

	if (cpu->in_pass)
		cpu->kicked = true;
	else
		event_at(&cpu->pass.step, soon(KICK_TIME));
}

static void tick(struct event *event)
{
	myna_lane_ensure_server(&container_of(event, struct cpu, timer)->lane);
}

void myna_env_lane_timer(struct myna_lane *lane, u64 when)
{
	struct cpu *cpu = container_of(lane, struct cpu, lane);

	if (when)
		event_at(&cpu->timer, when + machine.lateness);
	else
		event_cancel(&cpu->timer);
}

static void poller_starts(struct event *event)
{
	struct runner *poller = container_of(event, struct runner, step);

	poller->began = sim_now;
	myna_poller_enter(&poller->server, poller->server.lane);
	event->fire = poller_steps;
	event_at(event, soon(STEP_TIME));
}

void myna_env_recruit(struct myna_lane *lane)
{
	for (struct cpu *cpu = machine.cpus; cpu < machine.cpus + machine.num_cpus; cpu++) {
		if (cpu->free && !cpu->polling) {
			cpu->polling = true;
			cpu->poller.server.lane = lane;
			cpu->poller.step.fire = poller_starts;
			event_at(&cpu->poller.step, soon(machine.stall));
			return;
		}
	}
}

bool myna_env_may_spin(void)
{
	return machine.may_spin;
}

static void put_to_sleep(struct event *event)
{
	myna_page_unmapped(&container_of(event, struct process, doze)->page);
}

static void unmap(struct event *event)
{
	container_of(event, struct process, doze)->mapped = false;
	event->fire = put_to_sleep;
	event_at(event, soon(machine.stall));
}

void myna_env_doze(struct myna_polled_page *page)
{
	struct process *process = container_of(page, struct process, page);

	expect(!process->doze.slot, "a page is sent to sleep twice");
	process->doze.fire = unmap;
	event_at(&process->doze, soon(machine.stall));
}

/* A program stands still during its CPU's passes, and a fault waits for the worker's mutex. */
static void try_store(struct event *event)
{
	struct store *store = container_of(event, struct store, event);
	struct process *process = process_of(event->host);

	if (process->cpu->in_pass || (!process->mapped && process->doze.slot &&
				      process->doze.fire == put_to_sleep)) {
		event_at(event, soon(STEP_TIME));
	} else if (process->mapped) {
		put_unaligned_be64(store->value, event->host->uar->page + store->offset);
	} else {
		process->faults++;
		myna_page_fault(&process->page, &process->cpu->lane);
		process->mapped = true;
		event_at(event, soon(machine.stall));
	}
}

static void begin_store(struct host *host, unsigned int offset, u64 value)
{
	struct store *store = world_alloc(sizeof(*store));

	*store = (struct store){ { try_store, host }, offset, value };
	event_at(&store->event, soon(chance(100) ? machine.stall : STEP_TIME));
}

static void init_task(struct myna_task *task)
{
	myna_place_init(task, server_here()->lane);
}

static void wake_task(struct myna_task *task)
{
	myna_place_wake(task, server_here()->lane);
}

/* A command cannot wait for simulated time, so the turn is cut short. */
static void stop_task(struct myna_task *task)
{
	if (myna_place_stop(task))
		return;

	for (struct cpu *cpu = machine.cpus; cpu < machine.cpus + machine.num_cpus; cpu++) {
		if (cpu->pass.task == task)
			end_turn(&cpu->pass);
		if (cpu->poller.task == task)
			end_turn(&cpu->poller);
	}
	expect(myna_place_stop(task), "a stopped task has another turn");
}

static void delivered(struct host *host)
{
	myna_page_delivered(&process_of(host)->page, server_here());
}

void machine_start(unsigned int busy_cpus, unsigned int free_cpus)
{
	static const struct scheduler scheduler = {
		init_task, wake_task, stop_task, myna_place_resume, begin_store, delivered,
	};

	machine = (struct machine){
		.num_cpus = busy_cpus + free_cpus, .may_spin = true, .stall = 5 * US,
	};
	for (unsigned int i = 0; i < machine.num_cpus; i++) {
		struct cpu *cpu = &machine.cpus[i];

		myna_lane_init(&cpu->lane);
		cpu->free = i >= busy_cpus;
		cpu->timer.fire = tick;
		cpu->pass = (struct runner){ { &cpu->lane }, { pass_steps }, cpu };
		cpu->poller.cpu = cpu;
	}
	sim_scheduler = &scheduler;
	sim_host = NULL;
}

struct host *process_new(unsigned int cpu)
{
	struct host *host = host_new();
	struct process *process = process_of(host);

	host->machine = hosts[0];
	host->local_copy = true;
	process->cpu = &machine.cpus[cpu];
	process->page.uar = host->uar;
	process->doze.host = host;
	return host;
}

/* The programs post no more. The machine must then come to rest. */
void machine_stop(void)
{
	sim_run(MYNA_STAY + MYNA_MAX_CREDIT + 10 * machine.stall + 100 * MS);
	for (unsigned int i = 0; i < nhosts; i++) {
		expect_eq(machine.processes[i].page.state, MYNA_PAGE_ASLEEP);
		expect_true(!machine.processes[i].mapped);
	}
	for (struct cpu *cpu = machine.cpus; cpu < machine.cpus + machine.num_cpus; cpu++) {
		expect(!cpu->timer.slot && !cpu->pass.step.slot && !cpu->polling,
		       "an idle machine keeps a timer or a server");
		expect_eq(cpu->lane.servers, 0);
		expect_eq(cpu->lane.num_ready, 0);
	}
}
