/* SPDX-License-Identifier: GPL-2.0 */
/* Threads that stand for CPUs, and the wire between their adapters. */
#ifndef THREADS_H
#define THREADS_H

#include "driver.h"

/* Set before cpus_start(). With all of it zero, a thread's work stays on that thread. */
struct habits {
	bool scatter;		/* tasks and packets go to any thread but the one they come from */
	unsigned int drop;	/* batches of packets, per mille */
	int share;		/* bytes that an adapter should have on the wire, or 0 for any */
};

extern struct habits habits;

/* platform.c */
u32 random_below(u32 limit);

/* cpus.c */
void cpus_start(int count, void (*program)(void));
bool cpus_busy(void);
void cpus_stop(void);
int cpu_pick(int usual);
void cpu_poll(void);

/* host.c */
bool host_take_interrupt(struct host *host);

/* wire.c */
bool wire_receive(void);

#endif
