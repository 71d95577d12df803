/* SPDX-License-Identifier: GPL-2.0 */
/* What the scheduler's files share. */
#ifndef MYNA_LANE_H
#define MYNA_LANE_H

#include "sched.h"

/* lane.c */
struct myna_task *myna_turn_begin(struct myna_lane *lane);
void myna_lane_enter(struct myna_lane *lane, bool poller);
void myna_lane_leave(struct myna_lane *lane, bool poller, bool returning, u64 next_pass);
void myna_lane_stop_timer_if_empty(struct myna_lane *lane);

/* page.c */
bool myna_pages_scan(struct myna_lane *lane, u64 now);
bool myna_page_await(struct myna_server *server, u64 now);
void myna_page_stop_awaiting(struct myna_server *server);

#endif
