// SPDX-License-Identifier: GPL-2.0
/*
 * "rdma link add", with one of the kernel's allocations failing.
 *
 * Usage: add-link NAME NETDEV N
 *
 * Prints "added", "refused", or "spared" if the link took fewer than N
 * allocations. rdma itself would spend the fault on starting up.
 */
#include <err.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int control = open("/proc/thread-self/fail-nth", O_RDWR);
	struct mnl_socket *socket = mnl_socket_open(NETLINK_RDMA);
	char buffer[1024] __attribute__((aligned(8)));
	struct nlmsghdr *nlh;
	char left[16] = "";
	char path[128];

	if (argc != 4)
		errx(2, "usage: add-link NAME NETDEV N");
	if (control < 0 || !socket || mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID))
		err(1, "cannot set up");

	nlh = mnl_nlmsg_put_header(buffer);
	nlh->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_NEWLINK);
	nlh->nlmsg_flags = NLM_F_REQUEST;
	mnl_attr_put_strz(nlh, RDMA_NLDEV_ATTR_DEV_NAME, argv[1]);
	mnl_attr_put_strz(nlh, RDMA_NLDEV_ATTR_LINK_TYPE, "myna");
	mnl_attr_put_strz(nlh, RDMA_NLDEV_ATTR_NDEV_NAME, argv[2]);

	/* The request is served within the send. Its reply may be what fails, so none is read. */
	if (pwrite(control, argv[3], strlen(argv[3]), 0) < 0)
		err(1, "cannot arm the fault");
	mnl_socket_sendto(socket, nlh, nlh->nlmsg_len);
	if (pread(control, left, sizeof(left) - 1, 0) < 0 || pwrite(control, "0", 1, 0) < 0)
		err(1, "cannot disarm the fault");

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s", argv[1]);
	puts(access(path, F_OK) ? "refused" : strtol(left, NULL, 10) ? "spared" : "added");
	return 0;
}
