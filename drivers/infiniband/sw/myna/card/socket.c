// SPDX-License-Identifier: GPL-2.0
/*
 * A function's socket, and the stream of messages from its one client.
 *
 * Nothing here blocks. A client that does not read its reply is not read either.
 */
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include "card.h"

/* Commands can be long, so a client that has had this much time waits for the others. */
#define SLICE	NSEC_PER_MSEC

static void close_fds(struct card_client *client)
{
	while (client->num_fds) {
		int fd = client->fds[--client->num_fds];

		if (fd >= 0)
			close(fd);
	}
}

/* The function returns to its state at power-on, ready for the next client. */
void card_disconnect(struct card_function *fn)
{
	struct card_client *client = &fn->client;

	card_watch_close(&client->watch);
	close_fds(client);
	client->negotiated = false;
	client->stalled = false;
	client->deferred = false;
	client->in_len = 0;
	client->out_len = 0;

	card_function_reset(fn);
	card_dma_remove(&fn->dma, 0, U64_MAX);
	for (int vector = 0; vector < CARD_VECTORS; vector++)
		card_vector_set(fn, vector, -1);
	fn->warned = false;
	WARN_ON_ONCE(fn->account.bytes);
}

static int send_reply(struct card_client *client)
{
	ssize_t sent;

	if (!client->out_len)
		return 0;

	sent = send(client->watch.fd, client->out, client->out_len, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN)
		return -errno;

	if (sent > 0) {
		client->out_len -= sent;
		memmove(client->out, client->out + sent, client->out_len);
	}
	if (client->stalled != !!client->out_len) {
		client->stalled = client->out_len;
		card_watch_for(&client->watch, !client->stalled, client->stalled);
	}
	return 0;
}

/* The kernel ends a read with the data that descriptors were sent with. */
static int receive(struct card_client *client)
{
	struct iovec room = { client->in + client->in_len, sizeof(client->in) - client->in_len };
	u8 control[CMSG_SPACE(sizeof(client->fds))] __aligned(sizeof(size_t));
	struct msghdr msg = {
		.msg_iov = &room, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	struct cmsghdr *rights;
	ssize_t len;

	len = recvmsg(client->watch.fd, &msg, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (len < 0)
		return errno == EAGAIN ? 0 : -errno;

	client->in_len += len;
	rights = CMSG_FIRSTHDR(&msg);
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
		close_fds(client);
		client->num_fds = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		client->fds_end = client->in_len;
		memcpy(client->fds, CMSG_DATA(rights), client->num_fds * sizeof(int));
	}
	if (msg.msg_flags & MSG_CTRUNC)
		return -EMFILE;
	return len ? 0 : -ECONNRESET;
}

static int serve_messages(struct card_function *fn)
{
	struct card_client *client = &fn->client;
	u64 end = myna_now() + SLICE;
	u32 done = 0;
	int ret = 0;

	client->deferred = false;
	while (!ret && !client->stalled && client->in_len - done >= CARD_HEADER_SIZE) {
		const u8 *message = client->in + done;
		u32 size = card_message_size(message);
		bool has_fds;

		if (size < CARD_HEADER_SIZE || size > CARD_MAX_MESSAGE)
			return -EMSGSIZE;
		if (size > client->in_len - done)
			break;
		if (done && myna_now() > end) {
			client->deferred = true;
			myna_task_wake(&client->task);
			break;
		}

		done += size;
		has_fds = done >= client->fds_end;
		ret = card_vfio_serve(fn, message, client->fds, has_fds ? client->num_fds : 0,
				      client->out);
		if (has_fds)
			close_fds(client);
		if (ret > 0) {
			client->out_len = ret;
			ret = send_reply(client);
		}
	}
	client->in_len -= done;
	client->fds_end -= min(done, client->fds_end);
	memmove(client->in, client->in + done, client->in_len);
	return ret;
}

static void drop_on_error(struct card_function *fn, int err)
{
	if (!err)
		return;

	if (err != -ECONNRESET && err != -EPIPE)
		card_log("%s: dropping the client: %s", fn->name, strerror(-err));
	card_disconnect(fn);
}

static void client_ready(struct card_watch *watch)
{
	struct card_function *fn = container_of(watch, struct card_function, client.watch);
	struct card_client *client = &fn->client;

	if (!client->deferred)
		drop_on_error(fn, (client->stalled ? send_reply(client) : receive(client)) ?:
				  serve_messages(fn));
}

/* The task of a client whose messages have been deferred */
bool card_client_resume(struct myna_task *task)
{
	struct card_function *fn = container_of(task, struct card_function, client.task);

	if (fn->client.deferred)
		drop_on_error(fn, serve_messages(fn));
	return false;
}

/* Serve the client at @fd, which this closes when it is done or fails. */
int card_connect(struct card_function *fn, int fd)
{
	int err;

	fn->client.watch = (struct card_watch){ client_ready, fd };
	err = card_watch_add(&fn->client.watch);
	if (err)
		card_watch_close(&fn->client.watch);
	return err;
}

static void listener_ready(struct card_watch *watch)
{
	struct card_function *fn = container_of(watch, struct card_function, listener);
	struct pollfd old = { .fd = fn->client.watch.fd, .events = POLLRDHUP };
	int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return;

	/* The loop may not have noticed yet that the last client is gone. */
	if (poll(&old, 1, 0) > 0)
		card_disconnect(fn);
	if (fn->client.watch.fd < 0) {
		card_connect(fn, fd);
		return;
	}
	card_log("%s: refusing a second client", fn->name);
	close(fd);
}

/* Whether @addr is a socket that a server left behind when it was killed */
static bool is_stale(const struct sockaddr_un *addr)
{
	struct stat st;
	bool stale;
	int fd;

	if (lstat(addr->sun_path, &st) || !S_ISSOCK(st.st_mode))
		return false;

	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;

	stale = connect(fd, (const struct sockaddr *)addr, sizeof(*addr)) && errno == ECONNREFUSED;
	close(fd);
	return stale;
}

/* @listener has its handler. It keeps its descriptor only if the socket is there to remove. */
int card_listen_at(struct card_watch *listener, const char *path)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	int fd, err;

	if (!*path)
		return -ENOENT;
	if (strlen(path) >= sizeof(addr.sun_path))
		return -ENAMETOOLONG;

	memcpy(addr.sun_path, path, strlen(path));
	if (is_stale(&addr))
		unlink(path);

	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;

	if (bind(fd, (struct sockaddr *)&addr, sizeof(addr))) {
		err = -errno;
		close(fd);
		return err;
	}
	listener->fd = fd;
	return listen(fd, 1) ? -errno : card_watch_add(listener);
}

int card_listen(struct card_function *fn, const char *path)
{
	fn->listener.ready = listener_ready;
	return card_listen_at(&fn->listener, path);
}
