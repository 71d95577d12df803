// SPDX-License-Identifier: GPL-2.0
/* UDP port 4791, which is bound in each network namespace for as long as a GID lives there. */
#include <net/ip.h>
#include <net/netns/generic.h>
#include <net/udp_tunnel.h>
#include "nic.h"

struct myna_port {
	struct socket *ipv4;
	struct socket *ipv6;	/* NULL if IPv6 is disabled */
	unsigned int users;
};

static DEFINE_MUTEX(port_mutex);	/* every struct myna_port */
static unsigned int port_id;

struct creation {
	struct work_struct work;
	struct net *net;
	struct udp_port_cfg *cfg;	/* NULL for a socket that is not bound */
	struct socket **sock;
	int err;
};

static void create_in_worker(struct work_struct *work)
{
	struct creation *job = container_of(work, struct creation, work);

	if (job->cfg)
		job->err = udp_sock_create(job->net, job->cfg, job->sock);
	else
		job->err = sock_create_kern(job->net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, job->sock);
}

/*
 * A socket joins the cgroups of the task that creates it, whose filters and limits then
 * apply; systemd's udev, for one, has all its IP traffic dropped. A worker is in the root's.
 */
static int create(struct net *net, struct udp_port_cfg *cfg, struct socket **sock)
{
	struct creation job = { .net = net, .cfg = cfg, .sock = sock };

	INIT_WORK_ONSTACK(&job.work, create_in_worker);
	queue_work(myna_wq, &job.work);
	flush_work(&job.work);
	destroy_work_on_stack(&job.work);
	return job.err;
}

/* It receives nothing, so it can stay in the one namespace that never ends. */
int myna_socket_unbound(struct socket **sock)
{
	return create(&init_net, NULL, sock);
}

/* UDP splits GRO batches for a tunnel socket, so this is a plain socket with UDP_GRO. */
static int open_socket(struct net *net, u8 family, struct socket **opened)
{
	struct udp_port_cfg cfg = {
		.family = family,
		.local_udp_port = htons(ROCE_V2_UDP_DPORT),
		.ipv6_v6only = true,
	};
	struct socket *sock;
	int on = 1, err;

	err = create(net, &cfg, &sock);
	if (err)
		return err;

	WRITE_ONCE(sock->sk->sk_rcvbuf, INT_MAX / 2);
#ifdef CONFIG_NET_RX_BUSY_POLL
	/* With net.core.busy_read, myna_data_ready() would poll the interface, and recurse. */
	WRITE_ONCE(sock->sk->sk_ll_usec, 0);
#endif
	WRITE_ONCE(sock->sk->sk_data_ready, myna_data_ready);
	err = sock->ops->setsockopt(sock, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
	if (err) {
		myna_udp_release(sock);
		return err;
	}

	/* Without this, IPv4 forgets by which interface of a VRF a packet came. */
	ip_sock_set_pktinfo(sock->sk);
	*opened = sock;
	return 0;
}

static void close_sockets(struct myna_port *port)
{
	if (port->ipv4)
		myna_udp_release(port->ipv4);
	if (port->ipv6)
		myna_udp_release(port->ipv6);
	port->ipv4 = NULL;
	port->ipv6 = NULL;
}

int myna_port_get(struct net *net)
{
	struct myna_port *port = net_generic(net, port_id);
	int err = 0;

	mutex_lock(&port_mutex);
	if (!port->users)
		err = open_socket(net, AF_INET, &port->ipv4) ?:
		      open_socket(net, AF_INET6, &port->ipv6);
	if (err == -EAFNOSUPPORT)
		err = 0;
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

	return port->ipv6;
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
