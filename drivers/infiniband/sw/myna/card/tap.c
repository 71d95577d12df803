// SPDX-License-Identifier: GPL-2.0
/* The switch's uplink: a tap interface, without offloads, so each frame is as on a cable. */
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include "card.h"

#define FRAMES_PER_TURN	64

static struct card_watch tap = { .fd = -1 };

/* A frame that the interface does not take is lost, as on a cable that is unplugged. */
static void tap_send(struct card_port *port, const u8 *frame, u32 len)
{
	if (tap.fd >= 0 && write(tap.fd, frame, len) < 0 && errno == EBADFD)
		card_switch_forget(port);
}

static struct card_port uplink = { .send = tap_send };

static void tap_ready(struct card_watch *watch)
{
	static u8 frame[MYNA_MAX_FRAME + 1];

	for (int i = 0; i < FRAMES_PER_TURN; i++) {
		ssize_t len = read(watch->fd, frame, sizeof(frame));

		if (len < 0 && errno != EAGAIN) {
			card_log("the tap is gone: %s", strerror(errno));
			card_watch_close(watch);
		}
		if (len < 0)
			return;
		if (len <= MYNA_MAX_FRAME)
			card_switch_forward(&uplink, frame, len, 0);
	}
}

int card_tap_open(const char *name)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };

	if (!*name || strlen(name) >= sizeof(request.ifr_name))
		return -EINVAL;

	memcpy(request.ifr_name, name, strlen(name));
	tap.ready = tap_ready;
	tap.fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	/* A persistent tap keeps the offloads that its last user asked for. */
	if (tap.fd < 0 || ioctl(tap.fd, TUNSETIFF, &request) || ioctl(tap.fd, TUNSETOFFLOAD, 0))
		return -errno;

	uplink.name = name;
	card_switch_add(&uplink);
	return card_watch_add(&tap);
}
