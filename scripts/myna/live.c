// SPDX-License-Identifier: GPL-2.0
/* Fetch devices and raw contexts from the kernel, over RDMA netlink. */
#include <libmnl/libmnl.h>
#include <limits.h>
#include <rdma/rdma_netlink.h>
#include <stdarg.h>
#include <unistd.h>

#include "myna.h"

/* Newer than Linux 6.1's headers. A kernel that does not know the attribute ignores it. */
#define ATTR_DRIVER_DETAILS	(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC + 2)
#define CMD_SRQ_GET_RAW		(RDMA_NLDEV_CMD_STAT_GET_STATUS + 1)

static const struct {
	int list, raw, id;
} commands[NUM_KINDS] = {
	[QP] = { RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_CMD_RES_QP_GET_RAW,
		 RDMA_NLDEV_ATTR_RES_LQPN },
	[CQ] = { RDMA_NLDEV_CMD_RES_CQ_GET, RDMA_NLDEV_CMD_RES_CQ_GET_RAW,
		 RDMA_NLDEV_ATTR_RES_CQN },
	[MR] = { RDMA_NLDEV_CMD_RES_MR_GET, RDMA_NLDEV_CMD_RES_MR_GET_RAW,
		 RDMA_NLDEV_ATTR_RES_MRN },
	[SRQ] = { RDMA_NLDEV_CMD_RES_SRQ_GET, CMD_SRQ_GET_RAW, RDMA_NLDEV_ATTR_RES_SRQN },
};

struct query {
	enum kind kind;
	const char *device;
	json_t *found;
	json_t *entry;	/* the one being filled */
};

const char *read_line(const char *path_format, ...)
{
	static char line[256];
	char path[PATH_MAX];
	va_list args;
	FILE *file;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	file = fopen(path, "r");
	if (!file || !fgets(line, sizeof(line), file))
		line[0] = '\0';
	if (file)
		fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return line;
}

static void set(struct query *q, const char *key, json_t *value)
{
	if (!q->entry) {
		q->entry = json_object();
		json_array_append_new(q->found, q->entry);
	}
	json_object_set_new(q->entry, key, value);
}

static void set_owner(struct query *q, uint32_t pid)
{
	set(q, "pid", json_integer(pid));
	set(q, "command", printable(read_line("/proc/%u/comm", pid)));
}

static int on_device(const struct nlattr *attr, void *q)
{
	switch (mnl_attr_get_type(attr)) {
	case RDMA_NLDEV_ATTR_DEV_INDEX:
		set(q, "id", json_integer(mnl_attr_get_u32(attr)));
		break;
	case RDMA_NLDEV_ATTR_DEV_NAME:
		set(q, "device", printable(mnl_attr_get_str(attr)));
		break;
	case RDMA_NLDEV_ATTR_NDEV_NAME:
		set(q, "netdev", printable(mnl_attr_get_str(attr)));
		break;
	}
	return MNL_CB_OK;
}

static int on_object(const struct nlattr *attr, void *data)
{
	int type = mnl_attr_get_type(attr);
	struct query *q = data;

	if (type == commands[q->kind].id)
		set(q, "id", json_integer(mnl_attr_get_u32(attr)));

	switch (type) {
	case RDMA_NLDEV_ATTR_RES_QP_ENTRY:
	case RDMA_NLDEV_ATTR_RES_CQ_ENTRY:
	case RDMA_NLDEV_ATTR_RES_MR_ENTRY:
	case RDMA_NLDEV_ATTR_RES_SRQ_ENTRY:
		q->entry = NULL;
		return mnl_attr_parse_nested(attr, on_object, q);
	case RDMA_NLDEV_ATTR_RES_QP:
		/* In an SRQ's entry, this lists the QPs that use it. */
		if (q->kind != QP)
			break;
		/* fall through */
	case RDMA_NLDEV_ATTR_RES_CQ:
	case RDMA_NLDEV_ATTR_RES_MR:
	case RDMA_NLDEV_ATTR_RES_SRQ:
		return mnl_attr_parse_nested(attr, on_object, q);
	case RDMA_NLDEV_ATTR_RES_PID:
		set_owner(q, mnl_attr_get_u32(attr));
		break;
	case RDMA_NLDEV_ATTR_RES_KERN_NAME:
		set(q, "command", json_sprintf("[%s]", mnl_attr_get_str(attr)));
		break;
	case RDMA_NLDEV_ATTR_RES_RAW:
		if (identify(mnl_attr_get_payload(attr), mnl_attr_get_payload_len(attr)) != q->kind)
			errx(EXIT_FAILURE, "%s sent a dump in an unknown format", q->device);
		json_array_append_new(q->found,
				      decode(q->kind, q->device, mnl_attr_get_payload(attr)));
		break;
	}
	return MNL_CB_OK;
}

struct parser {
	mnl_attr_cb_t on_attribute;
	struct query *query;
};

static int on_message(const struct nlmsghdr *nlh, void *data)
{
	struct parser *parser = data;

	parser->query->entry = NULL;
	return mnl_attr_parse(nlh, 0, parser->on_attribute, parser->query);
}

/* libmnl would ignore the error that ends a dump. */
static int on_end(const struct nlmsghdr *nlh, void *data)
{
	errno = mnl_nlmsg_get_payload_len(nlh) < sizeof(int) ? 0 :
		-*(const int *)mnl_nlmsg_get_payload(nlh);
	return errno ? MNL_CB_ERROR : MNL_CB_STOP;
}

static char buffer[32768] __attribute__((aligned(8)));

static struct nlmsghdr *request(int command, int flags, const json_t *device)
{
	struct nlmsghdr *nlh = mnl_nlmsg_put_header(buffer);

	nlh->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	nlh->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	if (device) {
		mnl_attr_put_u32(nlh, RDMA_NLDEV_ATTR_DEV_INDEX, number_of(device, "id"));
		mnl_attr_put_u8(nlh, ATTR_DRIVER_DETAILS, 1);
	}
	return nlh;
}

/* Send @nlh and add the replies to @q->found. Returns 0 or an errno. */
static int talk(struct nlmsghdr *nlh, mnl_attr_cb_t on_attribute, struct query *q)
{
	mnl_cb_t ends[NLMSG_MIN_TYPE] = { [NLMSG_ERROR] = on_end, [NLMSG_DONE] = on_end };
	struct parser parser = { on_attribute, q };
	static struct mnl_socket *socket;
	ssize_t ret;

	if (!socket)
		socket = mnl_socket_open(NETLINK_RDMA);
	if (!socket || mnl_socket_sendto(socket, nlh, nlh->nlmsg_len) < 0)
		return errno;
	do {
		ret = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));
		if (ret > 0)
			ret = mnl_cb_run2(buffer, ret, 0, 0, on_message, &parser, ends,
					  NLMSG_MIN_TYPE);
	} while (ret > 0);
	return ret ? errno : 0;
}

json_t *live_devices(void)
{
	json_t *devices = json_array(), *device;
	struct query q = { .found = json_array() };
	size_t i;
	int error;

	/* Opening the socket would make the kernel load ib_core. */
	if (access("/sys/class/infiniband", F_OK))
		return devices;

	error = talk(request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP, NULL), on_device, &q);
	if (error)
		errx(EXIT_FAILURE, "cannot list RDMA devices: %s", strerror(error));

	json_array_foreach(q.found, i, device) {
		struct query port = { .found = json_array() };

		if (!strcasestr(read_line("/sys/class/infiniband/%s/hca_type",
					  text_of(device, "device")), "myna"))
			continue;
		if (!talk(request(RDMA_NLDEV_CMD_PORT_GET, NLM_F_DUMP, device), on_device, &port))
			json_object_update(device, json_array_get(port.found, 0));
		json_array_append(devices, device);
		json_decref(port.found);
	}
	json_decref(q.found);
	return devices;
}

static void check(int error, const struct query *q)
{
	if (error == EPERM)
		errx(EXIT_FAILURE, "only root may read raw contexts: try sudo");
	if (error == EINVAL && q->kind == SRQ)
		errx(EXIT_FAILURE, "this kernel cannot dump SRQs; Linux 6.12 can");
	if (error)
		errx(EXIT_FAILURE, "cannot read %s: %s", q->device, strerror(error));
}

static const char *id_text(const json_t *object, const char *key)
{
	static char text[24];

	snprintf(text, sizeof(text), "%" JSON_INTEGER_FORMAT, number_of(object, key));
	return text;
}

/* A QP without a port cannot be asked for by number, so dump them all and match them up. */
static void add_qps(struct query *q, const json_t *device, json_t *owners)
{
	json_t *by_number = json_object(), *each;
	size_t first = json_array_size(q->found), i;

	json_array_foreach(owners, i, each) {
		json_object_set(by_number, id_text(each, "id"), each);
		json_object_del(each, "id");
	}
	check(talk(request(commands[QP].raw, NLM_F_DUMP, device), on_object, q), q);
	for (i = first; i < json_array_size(q->found); i++) {
		each = json_array_get(q->found, i);
		json_object_update(each, json_object_get(by_number, id_text(each, "qpn")));
	}
	json_decref(by_number);
}

/* restrack cannot hold these QPs. The file's format is in the driver's devx_list.c. */
static void add_devx_qps(struct query *q, const json_t *device)
{
	struct {
		uint32_t pid, len;
	} head;
	uint8_t raw[MAX_DUMP];
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/kernel/debug/myna_devx_qps.%s", id_text(device, "id"));
	file = fopen(path, "r");
	if (!file) {
		if (!strcmp(read_line("/sys/module/myna_ib/parameters/devx"), "Y"))
			warn("the QPs of DEVX programs, such as UCX, are left out: %s", path);
		return;
	}

	while (fread(&head, sizeof(head), 1, file) == 1) {
		if (head.len > sizeof(raw) || fread(raw, head.len, 1, file) != 1 ||
		    identify(raw, head.len) != QP)
			errx(EXIT_FAILURE, "%s sent a dump in an unknown format", q->device);
		q->entry = decode(QP, q->device, raw);
		json_array_append_new(q->found, q->entry);
		set_owner(q, head.pid);
	}
	fclose(file);
}

/* The core numbers these objects in its own way, and a raw dump does not say how. */
static void add_others(struct query *q, const json_t *device, json_t *owners)
{
	json_t *owner;
	size_t i;

	json_array_foreach(owners, i, owner) {
		struct nlmsghdr *nlh = request(commands[q->kind].raw, 0, device);
		size_t next = json_array_size(q->found);
		int error;

		mnl_attr_put_u32(nlh, commands[q->kind].id, number_of(owner, "id"));
		error = talk(nlh, on_object, q);
		if (error == ENOENT)	/* destroyed meanwhile */
			continue;
		check(error, q);
		json_object_update(json_array_get(q->found, next), owner);
	}
}

json_t *live_objects(enum kind kind, const char *name)
{
	json_t *devices = live_devices(), *objects = json_array(), *device;
	bool any = false;
	size_t i;

	json_array_foreach(devices, i, device) {
		struct query q = { kind, text_of(device, "device"), json_array(), NULL };
		json_t *owners = q.found;

		if (!name || !strcmp(name, q.device)) {
			any = true;
			check(talk(request(commands[kind].list, NLM_F_DUMP, device), on_object, &q),
			      &q);
			q.found = objects;
			(kind == QP ? add_qps : add_others)(&q, device, owners);
			if (kind == QP)
				add_devx_qps(&q, device);
		}
		json_decref(owners);
	}
	if (!any)
		errx(EXIT_FAILURE, "no myna device%s%s; \"myna doctor\" may say why",
		     name ? " is called " : "", name ? name : "");
	json_decref(devices);
	return objects;
}
