/* SPDX-License-Identifier: GPL-2.0 */
/* What runs the scheduler's policy on each CPU. */
#ifndef MYNA_CPU_H
#define MYNA_CPU_H

#include <linux/interrupt.h>
#include <linux/smp.h>
#include "nic.h"
#include "sched/sched.h"

struct myna_cpu {
	struct myna_lane lane;
	int number;
	struct myna_server pass;
	struct tasklet_struct tasklet;	/* runs @pass, on another CPU if this one is offline */
	struct hrtimer timer;
	call_single_data_t call;
	unsigned long calling;		/* bit 0: @call is on its way */

	/* The poller that this CPU runs, or else @pass; and that server's lane */
	struct myna_server *server;
	struct myna_lane *serving;

	/* A task whose packets are still in this CPU's backlog */
	struct myna_task *held;
	bool held_has_more;
	struct tasklet_struct release;
};

/* Allocated, as all modules share 8 KiB of static per-CPU memory */
extern struct myna_cpu __percpu *myna_cpus;

/* The lane for work that arises here. Any lane would be correct, so the caller may migrate. */
static inline struct myna_lane *myna_lane_here(void)
{
	return this_cpu_read(myna_cpus->serving);
}

/* sched.c */
struct myna_server *myna_cpu_serve(struct myna_server *server);
bool myna_cpu_run(struct myna_task *task);
bool myna_cpu_end_turn(struct myna_task *task, bool more);

/* poller.c */
int myna_pollers_start(void);
void myna_pollers_stop(void);

#endif
