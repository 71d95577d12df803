// SPDX-License-Identifier: GPL-2.0
/* Read the kernel's resource tracking over RDMA netlink. */
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "test.h"

struct lookup {
	const struct nlattr **tb;
	u64 total;
};

/* Index every attribute by type, at any depth; a later entry replaces an earlier one. */
static int collect(const struct nlattr *attr, void *data)
{
	int type = mnl_attr_get_type(attr);
	struct lookup *lookup = data;

	switch (type) {
	case RDMA_NLDEV_ATTR_RES_SUMMARY:
	case RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY:
	case RDMA_NLDEV_ATTR_RES_PD:
	case RDMA_NLDEV_ATTR_RES_PD_ENTRY:
	case RDMA_NLDEV_ATTR_RES_MR:
	case RDMA_NLDEV_ATTR_RES_MR_ENTRY:
	case RDMA_NLDEV_ATTR_RES_CQ:
	case RDMA_NLDEV_ATTR_RES_CQ_ENTRY:
	case RDMA_NLDEV_ATTR_RES_SRQ:
	case RDMA_NLDEV_ATTR_RES_SRQ_ENTRY:
		return mnl_attr_parse_nested(attr, collect, data);
	case RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR:
		lookup->total += mnl_attr_get_u64(attr);
	}
	if (lookup->tb && type < MAX_ATTRS)
		lookup->tb[type] = attr;
	return MNL_CB_OK;
}

static int collect_message(const struct nlmsghdr *msg, void *data)
{
	return mnl_attr_parse(msg, 0, collect, data);
}

static int ask(struct host *h, int cmd, int id_attr, u32 id, struct lookup *lookup)
{
	bool dump = !id_attr && cmd != RDMA_NLDEV_CMD_RES_GET;
	static char buf[256 * KIB];
	struct mnl_socket *sock;
	struct nlmsghdr *msg;
	size_t used = 0;
	ssize_t len;
	int ret;

	host_enter(h);
	sock = MUST(mnl_socket_open(NETLINK_RDMA));
	msg = mnl_nlmsg_put_header(buf);
	msg->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, cmd);
	msg->nlmsg_flags = NLM_F_REQUEST | (dump ? NLM_F_DUMP : NLM_F_ACK);
	mnl_attr_put_u32(msg, RDMA_NLDEV_ATTR_DEV_INDEX, ibv_get_device_index(h->device));
	if (id_attr)
		mnl_attr_put_u32(msg, id_attr, id);
	if (id_attr == RDMA_NLDEV_ATTR_RES_LQPN)
		mnl_attr_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, 1);
	CHECK(mnl_socket_sendto(sock, msg, msg->nlmsg_len) > 0);

	do {
		len = mnl_socket_recvfrom(sock, buf + used, sizeof(buf) - used);
		CHECK(len > 0);
		ret = mnl_cb_run(buf + used, len, 0, 0, collect_message, lookup);
		used += MNL_ALIGN(len);
	} while (ret == MNL_CB_OK);
	ret = ret < 0 ? errno : 0;
	mnl_socket_close(sock);
	return ret;
}

/*
 * Fetch the object whose @id_attr is @id or, with no @id_attr, all of its kind.
 * @tb is valid until the next call. Returns an errno.
 */
int resources(struct host *h, int cmd, int id_attr, u32 id, const struct nlattr **tb)
{
	struct lookup lookup = { .tb = tb };

	memset(tb, 0, MAX_ATTRS * sizeof(*tb));
	return ask(h, cmd, id_attr, id, &lookup);
}

/* How many objects of all kinds the adapter has. */
/* ib_core does not see an object that the driver forgot to destroy, but the adapter does. */
static u64 adapter_objects(const struct host *h)
{
	unsigned int count;
	char path[128];
	u64 total = 0;
	FILE *file;

	if (!h->mlx5 || access("/sys/module/myna_nic", F_OK))
		return 0;

	snprintf(path, sizeof(path), "/sys/kernel/debug/myna/%s/objects", h->name);
	file = fopen(path, "r");
	CHECK(file);
	while (fscanf(file, "%*s %u", &count) == 1)
		total += count;
	fclose(file);
	CHECK(total);
	return total;
}

u64 resource_count(struct host *h)
{
	struct lookup lookup = {};

	OK(ask(h, RDMA_NLDEV_CMD_RES_GET, 0, 0, &lookup));
	return lookup.total + adapter_objects(h);
}
