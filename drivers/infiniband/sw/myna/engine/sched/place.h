/* SPDX-License-Identifier: GPL-2.0 */
/* What the scheduler keeps in each task. A <platform.h> puts it in struct myna_task_env. */
#ifndef MYNA_PLACE_H
#define MYNA_PLACE_H

enum myna_task_state {
	MYNA_TASK_IDLE,
	MYNA_TASK_READY,
	MYNA_TASK_RUNNING,
	MYNA_TASK_WOKEN,	/* while running, so it gets another turn */
};

/* The lock of @lane guards it all. @lane changes while the task is idle, or as its turn ends. */
struct myna_place {
	struct myna_lane *lane;
	struct myna_lane *next_lane;	/* after the current turn, or NULL */
	struct list_head node;
	u8 state;
	bool stopped;
};

#endif
