// SPDX-License-Identifier: GPL-2.0
/*
 * Ports for guests that have an ordinary NIC: a socket on which QEMU's stream netdev
 * exchanges frames, each after its length in four bytes.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include "card.h"

#define LENGTH_SIZE	sizeof(__be32)

struct wire {
	struct card_port port;
	struct card_watch listener;
	struct card_watch client;	/* its descriptor is -1 without a client */
	struct myna_task flush;
	bool stalled;			/* the socket is full, and the loop waits for room */
	u32 in_len;
	u32 out_len;
	u8 in[8 * MYNA_MAX_FRAME];
	u8 out[1 << 20];
};

static void disconnect(struct wire *wire)
{
	card_watch_close(&wire->client);
	card_switch_forget(&wire->port);
	wire->stalled = false;
	wire->in_len = 0;
	wire->out_len = 0;
}

static bool flush(struct myna_task *task)
{
	struct wire *wire = container_of(task, struct wire, flush);
	ssize_t sent = write(wire->client.fd, wire->out, wire->out_len);

	if (sent < 0 && errno != EAGAIN) {
		disconnect(wire);
		return false;
	}
	if (sent > 0) {
		wire->out_len -= sent;
		memmove(wire->out, wire->out + sent, wire->out_len);
	}
	if (wire->stalled != !!wire->out_len) {
		wire->stalled = wire->out_len;
		card_watch_for(&wire->client, true, wire->stalled);
	}
	return false;
}

/* A guest that does not keep up loses frames, and holds nobody up. */
static void send_frame(struct card_port *port, const u8 *frame, u32 len)
{
	struct wire *wire = container_of(port, struct wire, port);

	if (wire->client.fd < 0 || LENGTH_SIZE + len > sizeof(wire->out) - wire->out_len)
		return;

	put_unaligned_be32(len, wire->out + wire->out_len);
	memcpy(wire->out + wire->out_len + LENGTH_SIZE, frame, len);
	wire->out_len += LENGTH_SIZE + len;
	if (!wire->stalled)
		myna_task_wake(&wire->flush);
}

static void receive(struct wire *wire)
{
	ssize_t got = read(wire->client.fd, wire->in + wire->in_len,
			   sizeof(wire->in) - wire->in_len);
	u32 at = 0;

	if (got <= 0) {
		if (!got || errno != EAGAIN)
			disconnect(wire);
		return;
	}

	wire->in_len += got;
	while (wire->in_len - at >= LENGTH_SIZE) {
		u32 len = get_unaligned_be32(wire->in + at);

		if (len > sizeof(wire->in) - LENGTH_SIZE) {
			card_log("%s: a frame of %u bytes ends the connection", wire->port.name,
				 len);
			disconnect(wire);
			return;
		}
		if (wire->in_len - at < LENGTH_SIZE + len)
			break;
		if (len <= MYNA_MAX_FRAME)
			card_switch_forward(&wire->port, wire->in + at + LENGTH_SIZE, len, 0);
		at += LENGTH_SIZE + len;
	}
	wire->in_len -= at;
	memmove(wire->in, wire->in + at, wire->in_len);
}

static void client_ready(struct card_watch *watch)
{
	struct wire *wire = container_of(watch, struct wire, client);

	if (wire->stalled)
		flush(&wire->flush);
	if (wire->client.fd >= 0)
		receive(wire);
}

/* A new client takes the place of the last, as a cable would. */
static void listener_ready(struct card_watch *watch)
{
	struct wire *wire = container_of(watch, struct wire, listener);
	int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return;

	disconnect(wire);
	wire->client.fd = fd;
	if (card_watch_add(&wire->client))
		disconnect(wire);
}

int card_wire_open(const char *path)
{
	struct wire *wire = calloc(1, sizeof(*wire));

	if (!wire)
		return -ENOMEM;

	wire->port.name = path;
	wire->port.send = send_frame;
	wire->listener = (struct card_watch){ listener_ready, -1 };
	wire->client = (struct card_watch){ client_ready, -1 };
	myna_task_init(&wire->flush, flush);
	card_switch_add(&wire->port);
	return card_listen_at(&wire->listener, path);
}

/* The process is ending. */
void card_wires_close(void)
{
	struct card_port *port;

	card_for_each_port(port)
		if (port->send == send_frame &&
		    container_of(port, struct wire, port)->listener.fd >= 0)
			unlink(port->name);
}
