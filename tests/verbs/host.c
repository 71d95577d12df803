// SPDX-License-Identifier: GPL-2.0
/* Hosts: an adapter, one of its addresses, and the namespace that they are in. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <arpa/inet.h>
#include <net/if.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "test.h"

#define NOBODY		65534
#define MAX_GIDS	64

struct host hosts[MAX_HOSTS];
int nr_hosts;

bool is_ipv4(const union ibv_gid *gid)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid);
}

void host_enter(const struct host *h)
{
	if (!geteuid())
		OK(setns(h->netns, CLONE_NEWNET));
}

/* ib_core gives a connected QP the hop limit of its route, whatever was asked for. */
int route_hop_limit(const struct host *h)
{
	char path[PATH_MAX], name[IF_NAMESIZE];

	host_enter(h);
	if (is_ipv4(&h->gid))
		return proc_value("/proc/sys/net/ipv4/ip_default_ttl", "");
	snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/hop_limit",
		 MUST(if_indextoname(h->ifindex, name)));
	return proc_value(path, "");
}

static void find_device(struct host *h)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	/* The list is kept: it holds the reference to the device. */
	for (; list && *list; list++)
		if (!strcmp(ibv_get_device_name(*list), h->name))
			h->device = *list;
	if (!h->device)
		errx(2, "there is no RDMA device %s", h->name);
	h->mlx5 = mlx5dv_is_supported(h->device);
}

static void find_gid(struct host *h, struct ibv_context *ctx, const char *address)
{
	struct ibv_gid_entry table[MAX_GIDS];
	ssize_t n;

	memset(&h->gid.raw[10], 0xff, 2);
	if (!inet_pton(AF_INET, address, &h->gid.raw[12]) &&
	    !inet_pton(AF_INET6, address, h->gid.raw))
		errx(2, "%s is not an IP address", address);

	for (n = ibv_query_gid_table(ctx, table, MAX_GIDS, 0); n-- > 0;) {
		if (!memcmp(&table[n].gid, &h->gid, sizeof(h->gid))) {
			h->gid_index = table[n].gid_index;
			h->ifindex = table[n].ndev_ifindex;
			return;
		}
	}
	errx(2, "%s has no GID for %s", h->name, address);
}

/* @spec is DEVICE,ADDRESS[,NAMESPACE]. */
void host_add(char *spec)
{
	char path[PATH_MAX] = "/proc/self/ns/net";
	struct host *h = &hosts[nr_hosts];
	int home = open(path, O_RDONLY);
	struct ibv_port_attr port;
	struct ibv_context *ctx;
	const char *address;

	if (nr_hosts++ == MAX_HOSTS)
		errx(2, "at most %d endpoints", MAX_HOSTS);
	h->name = strsep(&spec, ",");
	address = strsep(&spec, ",");
	if (!address)
		errx(2, "endpoint %s has no address", h->name);
	if (spec)
		snprintf(path, sizeof(path), "/run/netns/%s", spec);
	h->netns = open(path, O_RDONLY);
	if (h->netns < 0 || (spec && setns(h->netns, CLONE_NEWNET)))
		err(2, "%s", path);

	find_device(h);
	ctx = MUST(ibv_open_device(h->device));
	find_gid(h, ctx, address);
	OK(ibv_query_device(ctx, &h->attr));
	OK(ibv_query_port(ctx, 1, &port));
	h->mtu = port.active_mtu;
	OK(ibv_close_device(ctx));

	if (spec)
		OK(setns(home, CLONE_NEWNET));
	close(home);
}

/* Each host has a context of its own, even when two share an adapter. */
struct host *host(int i)
{
	struct host *h = &hosts[i];

	if (!h->ctx) {
		host_enter(h);
		h->ctx = MUST(ibv_open_device(h->device));
		h->pd = MUST(ibv_alloc_pd(h->ctx));
	}
	return h;
}

void drop_privileges(size_t memlock)
{
	struct rlimit limit = { memlock, memlock };

	OK(setrlimit(RLIMIT_MEMLOCK, &limit));
	OK(setgid(NOBODY));
	OK(setuid(NOBODY));
}

/* Run @fn in a process that has no privilege and opens its own contexts. */
pid_t spawn_unprivileged(void (*fn)(void *), void *arg, size_t memlock)
{
	pid_t pid = fork();

	CHECK(pid >= 0);
	if (pid)
		return pid;

	for (int i = 0; i < nr_hosts; i++)
		hosts[i].ctx = NULL;
	drop_privileges(memlock);
	fn(arg);
	exit(EXIT_SUCCESS);
}

/* Whether the child has ended. If it has, it must have passed. */
bool reaped(pid_t pid, int options)
{
	int child_status;

	if (waitpid(pid, &child_status, options) != pid)
		return false;
	OK(child_status);
	return true;
}

static struct ibv_async_event next_event(struct host *h)
{
	struct ibv_async_event event;

	OK(ibv_get_async_event(h->ctx, &event));
	ibv_ack_async_event(&event);
	return event;
}

void expect_event(struct host *h, enum ibv_event_type type, void *object)
{
	struct ibv_async_event event;

	if (!readable(h->ctx->async_fd, PATIENCE))
		fail(AT, "no event \"%s\"", ibv_event_type_str(type));
	event = next_event(h);
	if (event.event_type != type)
		fail(AT, "event \"%s\", not \"%s\"", ibv_event_type_str(event.event_type),
		     ibv_event_type_str(type));
	CHECK(!object || event.element.qp == object);
}

void expect_no_event(struct host *h)
{
	if (readable(h->ctx->async_fd, QUIET))
		fail(AT, "stray event \"%s\"", ibv_event_type_str(next_event(h).event_type));
}

/* ib_core caches the port's counters for a few milliseconds. */
u64 counter(const struct host *h, const char *name)
{
	char path[PATH_MAX];

	usleep(QUIET / 1000);
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/hw_counters/%s", h->name,
		 name);
	return proc_value(path, "");
}
