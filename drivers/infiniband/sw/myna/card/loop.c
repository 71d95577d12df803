// SPDX-License-Identifier: GPL-2.0
/* The event loop, which sleeps until a descriptor is ready or a timer is due. */
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include "card.h"

#define MAX_EVENTS	64

static int epoll;
static struct card_watch timer;
static u64 timer_due = U64_MAX;
static bool busy;

int card_watch_add(struct card_watch *watch)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = watch };

	return epoll_ctl(epoll, EPOLL_CTL_ADD, watch->fd, &event) ? -errno : 0;
}

/* Wait for room to write in place of data to read, or the reverse. */
void card_watch_for(struct card_watch *watch, bool input, bool output)
{
	struct epoll_event event = {
		.events = (input ? EPOLLIN : 0) | (output ? EPOLLOUT : 0),
		.data.ptr = watch,
	};

	epoll_ctl(epoll, EPOLL_CTL_MOD, watch->fd, &event);
}

void card_watch_close(struct card_watch *watch)
{
	if (watch->fd < 0)
		return;

	epoll_ctl(epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	close(watch->fd);
	watch->fd = -1;
}

static void timer_expired(struct card_watch *watch)
{
	u64 expirations;

	if (read(watch->fd, &expirations, sizeof(expirations)) > 0)
		timer_due = U64_MAX;
}

/* Most timers are put off again and again, so the descriptor only ever moves forward. */
static void wake_by(u64 when)
{
	struct itimerspec spec = { .it_value = { when / NSEC_PER_SEC, when % NSEC_PER_SEC } };

	if (when >= timer_due)
		return;

	timer_due = when;
	timerfd_settime(timer.fd, TFD_TIMER_ABSTIME, &spec, NULL);
}

int card_loop_init(void)
{
	epoll = epoll_create1(EPOLL_CLOEXEC);
	timer.fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	timer.ready = timer_expired;
	return epoll < 0 || timer.fd < 0 ? -errno : card_watch_add(&timer);
}

static void send_interrupts(void)
{
	struct card_port *port;

	card_for_each_port(port)
		if (port->fn)
			card_interrupts_send(port->fn);
}

/* Give each ready descriptor and each ready task one turn. */
void card_loop_turn(bool may_sleep)
{
	struct epoll_event events[MAX_EVENTS];
	bool sleeps = may_sleep && !busy;
	int count;

	if (sleeps) {
		card_record_flush();
		wake_by(card_next_timer());
	}
	count = epoll_wait(epoll, events, MAX_EVENTS, sleeps ? -1 : 0);
	for (int i = 0; i < count; i++) {
		struct card_watch *watch = events[i].data.ptr;

		if (watch->fd >= 0)
			watch->ready(watch);
		card_switch_settle();
	}
	busy = card_tasks_run();
	send_interrupts();
}
