// SPDX-License-Identifier: GPL-2.0
/*
 * Links that lose frames, take time, have a rate, or are cut.
 *
 * A frame crosses one link, that from the switch to its receiver. So several senders
 * share a receiver's rate, and their frames queue at the switch.
 */
#include <fcntl.h>
#include <stdlib.h>
#include "card.h"

#define MAX_QUEUE_TIME	(100 * NSEC_PER_MSEC)
#define MAX_FRAMES	16384
#define FRAMES_PER_TURN	64

struct carried {
	struct list_head node;
	u64 due;
	u32 len;
	u8 frame[];
};

static struct carried *first_frame(struct card_link *link)
{
	return list_first_entry_or_null(&link->frames, struct carried, node);
}

static void free_frame(struct card_link *link, struct carried *carried)
{
	list_del(&carried->node);
	link->num_frames--;
	free(carried);
}

static bool deliver_due(struct myna_task *task)
{
	struct card_port *port = container_of(task, struct card_port, link.task);
	struct card_link *link = &port->link;
	u64 now = myna_now();

	for (int i = 0; i < FRAMES_PER_TURN; i++) {
		struct carried *carried = first_frame(link);

		if (carried && carried->due > now)
			myna_task_wake_at(task, carried->due);
		if (!carried || carried->due > now)
			return false;

		card_switch_deliver(port, carried->frame, carried->len);
		free_frame(link, carried);
	}
	return true;
}

void card_link_carry(struct card_link *link, const u8 *frame, u32 len)
{
	u64 now = myna_now(), start = max(now, link->busy_until);
	struct carried *carried;

	if (drand48() < card_options.loss || start - now > MAX_QUEUE_TIME ||
	    link->num_frames == MAX_FRAMES)
		return;

	carried = malloc(sizeof(*carried) + len);
	if (!carried)
		return;

	link->busy_until = start;
	if (card_options.rate)
		link->busy_until += 8 * NSEC_PER_SEC * len / card_options.rate;
	carried->due = link->busy_until + card_options.delay;
	carried->len = len;
	memcpy(carried->frame, frame, len);
	list_add_tail(&carried->node, &link->frames);
	link->num_frames++;
	myna_task_wake_at(&link->task, carried->due);
}

void card_link_init(struct card_link *link)
{
	INIT_LIST_HEAD(&link->frames);
	myna_task_init(&link->task, deliver_due);
}

void card_link_cleanup(struct card_link *link)
{
	myna_task_stop(&link->task);
	while (link->num_frames)
		free_frame(link, first_frame(link));
}

/* @line is "down NAME" or "up NAME". */
static void obey(const char *line)
{
	bool down = !strncmp(line, "down ", 5), up = !strncmp(line, "up ", 3);
	struct card_port *port;

	card_for_each_port(port) {
		if ((down || up) && !strcmp(port->name, strchr(line, ' ') + 1)) {
			port->link.down = down;
			return;
		}
	}
	card_log("control: '%s' is not 'down' or 'up' and a socket or tap", line);
}

static FILE *control;

static void control_ready(struct card_watch *watch)
{
	char line[256];

	while (fgets(line, sizeof(line), control)) {
		line[strcspn(line, "\r\n")] = '\0';
		obey(line);
	}
	clearerr(control);
}

/* The FIFO is opened for writing too, so that it stays open between its writers. */
int card_control_open(const char *path)
{
	static struct card_watch watch = { control_ready };

	watch.fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	control = watch.fd < 0 ? NULL : fdopen(watch.fd, "r");
	return control ? card_watch_add(&watch) : -errno;
}
