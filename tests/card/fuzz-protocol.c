// SPDX-License-Identifier: GPL-2.0
/* Fuzzes the vfio-user stream: messages, their descriptors, and how they are cut into pieces. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>
#include "fuzz.h"

#define REGION_CONFIG	7
#define IRQ_MSIX	2

/* A good message of each kind, as a command and the 32-bit words of its body */
static const struct sample {
	u16 command;
	u8 words;
	u32 body[8];
} samples[] = {
	{ 1, 1 },
	{ 2, 8, { 32, 3, 0, 0, DMA_BASE, 0, PAGE_READ_ONLY * PAGE_SIZE } },
	{ 3, 6, { 24, 0, DMA_BASE, 0, PAGE_READ_ONLY * PAGE_SIZE } },
	{ 4, 4, { 16 } },
	{ 5, 8, { 32, 0, REGION_CONFIG } },
	{ 7, 4, { 16, 0, IRQ_MSIX } },
	{ 8, 5, { 20, 0x24, IRQ_MSIX, 0, 1 } },
	{ 8, 5, { 20, 0x21, IRQ_MSIX } },
	{ 9, 4, { 0, 0, REGION_CONFIG, CARD_CONFIG_SIZE } },
	{ 9, 4, { 0, 0, 0, 32 } },
	{ 10, 5, { 4, 0, REGION_CONFIG, 4, 6 } },		/* bus mastering */
	{ 10, 5, { 0x14, 0, 0, 4, __builtin_bswap32(DMA_BASE) } },
	{ 10, 5, { 0x18, 0, 0, 4, U32_MAX } },			/* the command doorbell */
	{ 13 },
};

static int client, event, fds_before;

static int count_fds(void)
{
	int count = 0;

	for (int fd = 0; fd < 4 * CARD_MAX_FDS; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void send_piece(const u8 *bytes, u32 len, const int *fds, u32 num_fds)
{
	u8 control[CMSG_SPACE(sizeof(int) * 2 * CARD_MAX_FDS)] __aligned(8) = {};
	struct iovec piece = { (void *)bytes, len };
	struct msghdr msg = { .msg_iov = &piece, .msg_iovlen = 1 };

	if (num_fds) {
		msg.msg_control = control;
		msg.msg_controllen = CMSG_SPACE(num_fds * sizeof(int));
		*CMSG_FIRSTHDR(&msg) = (struct cmsghdr){
			CMSG_LEN(num_fds * sizeof(int)), SOL_SOCKET, SCM_RIGHTS,
		};
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&msg)), fds, num_fds * sizeof(int));
	}
	sendmsg(client, &msg, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void send_sample(struct guest *guest, const struct sample *sample, u8 how)
{
	u32 message[4 + ARRAY_SIZE(sample->body)], len = CARD_HEADER_SIZE + 4 * sample->words;
	u32 num_fds = sample->command == 2 || sample->command == 8, cut = len;
	int fds[2 * CARD_MAX_FDS];

	memcpy(message, (u32[]){ sample->command << 16, len, 0, 0 }, CARD_HEADER_SIZE);
	memcpy(message + 4, sample->body, sizeof(sample->body));
	if (how & 0x10)
		take_patches((u8 *)(message + 4), len - CARD_HEADER_SIZE);
	if ((how & 0xe0) == 0x20)
		take_patches((u8 *)message, CARD_HEADER_SIZE);
	if ((how & 0xe0) == 0x40)
		num_fds = take8() % ARRAY_SIZE(fds);
	if ((how & 0xe0) == 0x60)
		cut = take8() % len + 1;

	for (u32 i = 0; i < num_fds; i++)
		fds[i] = sample->command == 8 ? event : guest->memfd;
	send_piece((u8 *)message, cut, fds, num_fds);
	if (cut < len) {
		card_loop_turn(false);
		send_piece((u8 *)message + cut, len - cut, NULL, 0);
	}
}

void fuzz_prepare(struct guest *guest)
{
	int pair[2], small = 1;

	fds_before = count_fds();
	expect(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	/* So that a few replies that are not read fill the socket */
	setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &small, sizeof(small));
	expect(!card_connect(guest->fn, pair[0]));
	client = pair[1];
	event = eventfd(0, 0);
	if (take8() != U8_MAX)
		send_sample(guest, samples, 0);
}

void fuzz_step(struct guest *guest)
{
	u8 how = take8(), replies[2 * CARD_MAX_MESSAGE];

	if (how % 4)
		send_sample(guest, &samples[take8() % ARRAY_SIZE(samples)], how);
	else if (how & 4)
		recv(client, replies, sizeof(replies), MSG_DONTWAIT);
	if (how & 8)
		card_loop_turn(false);
}

/* The server must notice that its client has gone, and keep none of its descriptors. */
void fuzz_finish(struct guest *guest)
{
	close(client);
	close(event);
	for (int turn = 0; turn < 1000 && guest->fn->client.watch.fd >= 0; turn++)
		card_loop_turn(false);
	expect(count_fds() == fds_before);
}
