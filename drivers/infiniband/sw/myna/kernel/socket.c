// SPDX-License-Identifier: GPL-2.0
/* UDP port 4791, which is bound in each network namespace for as long as a GID lives there. */
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/netns/generic.h>
#include <net/udp.h>
#include "nic.h"

/*
 * A socket's queue has a lock, so each CPU gets a socket of its own, with SO_REUSEPORT.
 * The kernel searches them one by one, so further CPUs share these.
 */
#define MAX_SOCKETS	64

struct myna_port {
	struct socket *ipv4[MAX_SOCKETS];
	struct socket *ipv6[MAX_SOCKETS];	/* none if IPv6 is disabled */
	unsigned int users;
};

static DEFINE_MUTEX(port_mutex);	/* every struct myna_port */
static unsigned int port_id;

struct errand {
	struct work_struct work;
	int (*run)(void *arg);
	void *arg;
	int err;
};

static void run_errand(struct work_struct *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	errand->err = errand->run(errand->arg);
}

/*
 * A socket joins the cgroups of the task that creates it, whose filters and limits then
 * apply; systemd's udev, for one, has all its IP traffic dropped. A worker is in the root's.
 */
static int in_worker(int (*run)(void *arg), void *arg)
{
	struct errand errand = { .run = run, .arg = arg };

	INIT_WORK_ONSTACK(&errand.work, run_errand);
	queue_work(myna_wq, &errand.work);
	flush_work(&errand.work);
	destroy_work_on_stack(&errand.work);
	return errand.err;
}

static int create_unbound(void *sock)
{
	return sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, sock);
}

/* It receives nothing, so it can stay in the one namespace that never ends. */
int myna_socket_unbound(struct socket **sock)
{
	return in_worker(create_unbound, sock);
}

static int set_option(struct socket *sock, int level, int name, int value)
{
	if (level == SOL_SOCKET)
		return sock_setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
	return sock->ops->setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
}

/* Every socket that takes multicast gets a copy of each datagram, so only the @first does. */
static int bind_ipv4(struct socket *sock, bool first)
{
	struct sockaddr_in any = { AF_INET, htons(ROCE_V2_UDP_DPORT) };

	/* Without this, IPv4 forgets by which interface of a VRF a packet came. */
	ip_sock_set_pktinfo(sock->sk);
	return set_option(sock, SOL_IP, IP_MULTICAST_ALL, first) ?:
	       kernel_bind(sock, (void *)&any, sizeof(any));
}

static int bind_ipv6(struct socket *sock, bool first)
{
	struct sockaddr_in6 any = { AF_INET6, htons(ROCE_V2_UDP_DPORT) };

	return set_option(sock, SOL_IPV6, IPV6_V6ONLY, true) ?:
	       set_option(sock, SOL_IPV6, IPV6_MULTICAST_ALL, first) ?:
	       kernel_bind(sock, (void *)&any, sizeof(any));
}

/* UDP splits GRO batches for a tunnel socket, so these are plain sockets with UDP_GRO. */
static int open_family(struct net *net, u8 family, struct socket **socks)
{
	int count = 0, cpu, err = 0;

	for_each_present_cpu(cpu) {
		struct socket *sock;

		err = sock_create_kern(net, family, SOCK_DGRAM, IPPROTO_UDP, &sock);
		if (err)
			break;

		socks[count] = sock;
		myna_rx_attach(sock->sk, cpu);
		sock_set_reuseport(sock->sk);
		/* Any socket with the same owner could join the group, and take its packets. */
		SOCK_INODE(sock)->i_uid = INVALID_UID;
		sock->sk->sk_uid = INVALID_UID;
		err = set_option(sock, SOL_SOCKET, SO_INCOMING_CPU, cpu) ?:
		      set_option(sock, SOL_UDP, UDP_GRO, true) ?:
		      (family == AF_INET ? bind_ipv4 : bind_ipv6)(sock, !count);
		if (err || ++count == MAX_SOCKETS)
			break;
	}
	return err;
}

static int open_sockets(void *net)
{
	struct myna_port *port = net_generic(net, port_id);
	int err = open_family(net, AF_INET, port->ipv4) ?: open_family(net, AF_INET6, port->ipv6);

	return err == -EAFNOSUPPORT ? 0 : err;
}

static void close_family(struct socket **socks)
{
	for (int i = 0; i < MAX_SOCKETS && socks[i]; i++) {
		sock_release(socks[i]);
		socks[i] = NULL;
	}
}

static void close_sockets(struct myna_port *port)
{
	close_family(port->ipv4);
	close_family(port->ipv6);
}

int myna_port_get(struct net *net)
{
	struct myna_port *port = net_generic(net, port_id);
	int err = 0;

	mutex_lock(&port_mutex);
	if (!port->users)
		err = in_worker(open_sockets, net);
	if (err)
		close_sockets(port);
	else
		port->users++;
	mutex_unlock(&port_mutex);

	if (err == -EADDRINUSE)
		pr_err_ratelimited("UDP port %d is taken in this namespace; is rdma_rxe loaded?\n",
				   ROCE_V2_UDP_DPORT);
	return err;
}

void myna_port_put(struct net *net)
{
	struct myna_port *port = net_generic(net, port_id);

	mutex_lock(&port_mutex);
	if (!--port->users)
		close_sockets(port);
	mutex_unlock(&port_mutex);
}

/* The caller holds the port, so its sockets do not change. */
bool myna_port_has_ipv6(struct net *net)
{
	const struct myna_port *port = net_generic(net, port_id);

	return port->ipv6[0];
}

static struct pernet_operations namespace_ops = {
	.id = &port_id,
	.size = sizeof(struct myna_port),
};

int myna_sockets_init(void)
{
	return register_pernet_subsys(&namespace_ops);
}

void myna_sockets_exit(void)
{
	unregister_pernet_subsys(&namespace_ops);
}
