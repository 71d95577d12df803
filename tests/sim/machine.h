/* SPDX-License-Identifier: GPL-2.0 */
/* A machine of a few CPUs under the scheduler's real policy. Each host is one process on it. */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H

#include "driver.h"
#include "sched/sched.h"

#define MAX_CPUS	4
/* What things take, at most */
#define STEP_TIME	US
#define SHORT_TURN_TIME	(3 * US)
#define BULK_TURN_TIME	(100 * US)
#define KICK_TIME	(3 * US)

/* A pass or a poller */
struct runner {
	struct myna_server server;
	struct event step;
	struct cpu *cpu;
	struct myna_task *task;	/* in its turn */
	bool more;
	u64 began;
	u64 time;		/* in all */
	u64 longest;
};

struct cpu {
	struct myna_lane lane;
	struct event timer;
	struct runner pass;
	struct runner poller;
	bool in_pass;
	bool kicked;		/* during the pass */
	bool polling;
	bool free;		/* no program wants it */
};

struct process {
	struct myna_polled_page page;
	struct event doze;
	struct cpu *cpu;
	bool mapped;
	u32 faults;
};

extern struct machine {
	struct cpu cpus[MAX_CPUS];
	unsigned int num_cpus;
	struct process processes[MAX_HOSTS];
	bool may_spin;
	u64 stall;		/* the longest delay of a store, or of a worker */
	u64 lateness;		/* of every timer, as under an emulator */
} machine;

void machine_start(unsigned int busy_cpus, unsigned int free_cpus);
struct host *process_new(unsigned int cpu);
void machine_stop(void);

#endif
