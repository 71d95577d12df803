// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: sockets smc|rds LOCAL_ADDRESS [SERVER_ADDRESS]
 *
 * The client sends messages of many sizes, the server returns each, and both check them.
 */
#include <err.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/smc.h>

#define PORT		5002
#define MESSAGES	64
#define LONGEST		65000

static unsigned char want[LONGEST], got[LONGEST] __attribute__((aligned(8)));
static struct sockaddr_in peer;
static bool stream;

static int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

/* Send a generic netlink command with one string, and leave the reply in @got. */
static void ask(int family, int command, int attribute, const char *text)
{
	struct mnl_socket *link = mnl_socket_open(NETLINK_GENERIC);
	struct nlmsghdr *message = mnl_nlmsg_put_header(got);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	message->nlmsg_type = family;
	message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	*header = (struct genlmsghdr){ command, 1 };
	mnl_attr_put_strz(message, attribute, text);
	must(mnl_socket_sendto(link, message, message->nlmsg_len), text);
	must(mnl_cb_run(got, must(mnl_socket_recvfrom(link, got, sizeof(got)), text), 0, 0, NULL,
			NULL), text);
}

/* As "smcr ueid add MYNA", which Debian 12 lacks. SMC-R version 2 needs one id at both ends. */
static void add_ueid(void)
{
	struct nlattr *attribute;
	int family = 0;

	ask(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, SMC_GENL_FAMILY_NAME);
	mnl_attr_for_each(attribute, (struct nlmsghdr *)got, sizeof(struct genlmsghdr))
		if (mnl_attr_get_type(attribute) == CTRL_ATTR_FAMILY_ID)
			family = mnl_attr_get_u16(attribute);
	ask(family, SMC_NETLINK_ADD_UEID, SMC_NLA_EID_TABLE_ENTRY,
	    "MYNA                            ");
}

static struct sockaddr_in address(const char *text, int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(text) } };
}

static void put(int fd, size_t len)
{
	if (must(sendto(fd, want, len, 0, stream ? NULL : (void *)&peer, stream ? 0 : sizeof(peer)),
		 "send") != len)
		errx(1, "a message of %zu bytes was cut short", len);
}

static void get(int fd, size_t len)
{
	socklen_t size = sizeof(peer);

	if (must(recvfrom(fd, got, len, stream ? MSG_WAITALL : 0, (void *)&peer, &size),
		 "receive") != len || memcmp(got, want, len))
		errx(1, "a message of %zu bytes came wrong", len);
}

int main(int argc, char **argv)
{
	bool client = argc == 4;
	struct sockaddr_in self;
	int fd;

	if (argc != 3 && !client)
		errx(2, "usage: sockets smc|rds LOCAL_ADDRESS [SERVER_ADDRESS]");

	stream = !strcmp(argv[1], "smc");
	self = address(argv[2], PORT);
	fd = must(stream ? socket(AF_SMC, SOCK_STREAM, 0) : socket(AF_RDS, SOCK_SEQPACKET, 0),
		  "socket");
	if (stream)
		add_ueid();
	must(bind(fd, (void *)&self, sizeof(self)), "bind");
	if (client)
		peer = address(argv[3], PORT);
	if (stream && client)
		must(connect(fd, (void *)&peer, sizeof(peer)), "connect");
	if (stream && !client && !must(listen(fd, 1), "listen"))
		fd = must(accept(fd, NULL, NULL), "accept");

	for (size_t n = 1; n <= MESSAGES; n++) {
		size_t len = n * n * LONGEST / (MESSAGES * MESSAGES);

		for (size_t i = 0; i < len; i++)
			want[i] = i % 251 + n;
		if (client)
			put(fd, len);
		get(fd, len);
		if (!client)
			put(fd, len);
	}
	/* RDS drops what a closed socket has yet to send. */
	if (!stream && !client)
		sleep(2);
	return 0;
}
