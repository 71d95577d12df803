// SPDX-License-Identifier: GPL-2.0
/* The GIDs of this host's adapters, and the UDP port in each namespace that has one. */
#include <linux/hashtable.h>
#include <net/ip.h>
#include <net/l3mdev.h>
#include <net/netns/generic.h>
#include <net/udp_tunnel.h>
#include "nic.h"

struct myna_port {
	struct socket *ipv4;
	struct socket *ipv6;	/* NULL if IPv6 is disabled */
	unsigned int users;
};

static DEFINE_MUTEX(addr_mutex);	/* the table, each adapter's addrs, and every port */
static DEFINE_HASHTABLE(addrs, 8);
static unsigned int port_id;

static u32 addr_key(const union ib_gid *gid)
{
	return be64_to_cpu(gid->global.interface_id);
}

static bool is_link_local(const union ib_gid *gid)
{
	return gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}

static bool same_vrf(struct net *net, int a, int b)
{
	return l3mdev_master_ifindex_by_index(net, a) == l3mdev_master_ifindex_by_index(net, b);
}

/* An address on @ifindex is preferred, and only there does a link-local one count. */
struct myna_addr *myna_addr_find(struct net *net, const union ib_gid *gid, int ifindex)
{
	struct myna_addr *addr, *elsewhere = NULL;

	hash_for_each_possible_rcu(addrs, addr, node, addr_key(gid)) {
		if (!net_eq(addr->net, net) || !myna_gid_equal(&addr->gid, gid))
			continue;
		if (addr->ifindex == ifindex)
			return addr;
		if (!is_link_local(gid) && same_vrf(net, addr->ifindex, ifindex))
			elsewhere = addr;
	}
	return elsewhere;
}

/*
 * When a bond fails over or a MAC address changes, ib_core deletes every GID and
 * adds it again. An index that a QP holds is then left empty, and stands for
 * the same address on the same interface, wherever that now is in the table.
 */
struct myna_addr *myna_addr_at(struct myna_engine *eng, u8 index)
{
	const union ib_gid *gid = &eng->gids[index].gid;
	struct myna_nic *nic = myna_nic_of(eng);
	const struct myna_home *home = &nic->homes[index];
	struct myna_addr *addr = rcu_dereference(nic->addrs[index]);

	if (likely(addr))
		return addr;

	hash_for_each_possible_rcu(addrs, addr, node, addr_key(gid))
		if (addr->nic == nic && myna_gid_equal(&addr->gid, gid) &&
		    addr->net->net_cookie == home->netns_cookie && addr->ifindex == home->ifindex)
			return addr;
	return NULL;
}

/* The GID that stands for an interface when multicast arrives on it */
struct myna_addr *myna_addr_on(const struct net *net, int ifindex, bool ipv4)
{
	struct myna_addr *addr;
	int bucket;

	hash_for_each_rcu(addrs, bucket, addr, node)
		if (net_eq(addr->net, net) && addr->ifindex == ifindex &&
		    myna_gid_is_ipv4(&addr->gid) == ipv4)
			return addr;
	return NULL;
}

/* The shortcut stays within a namespace and VRF, as a local packet would. */
struct myna_engine *myna_env_local_peer(struct myna_engine *eng, const struct myna_path *path,
					u8 *gid_index)
{
	const struct myna_addr *from = myna_addr_at(eng, path->gid_index);
	const struct myna_addr *to;

	if (!from || myna_gid_is_ipv4(&from->gid) != myna_gid_is_ipv4(&path->dgid))
		return NULL;

	to = myna_addr_find(from->net, &path->dgid, from->ifindex);
	if (!to)
		return NULL;

	*gid_index = to->index;
	return &to->nic->eng;
}

bool myna_env_local_copy(struct myna_engine *eng)
{
	return READ_ONCE(myna_local_copy);
}

/* A tunnel socket is never given a batch, so this is a plain one that takes GRO. */
static int open_socket(struct net *net, u8 family, struct socket **opened)
{
	struct udp_port_cfg cfg = {
		.family = family,
		.local_udp_port = htons(ROCE_V2_UDP_DPORT),
		.ipv6_v6only = true,
	};
	struct socket *sock;
	int on = 1, err;

	err = udp_sock_create(net, &cfg, &sock);
	if (err)
		return err;

	WRITE_ONCE(sock->sk->sk_rcvbuf, INT_MAX / 2);
#ifdef CONFIG_NET_RX_BUSY_POLL
	/* Or net.core.busy_read would have myna_data_ready() poll the interface, and so itself. */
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

static int get_port(struct net *net)
{
	struct myna_port *port = net_generic(net, port_id);
	int err = 0;

	lockdep_assert_held(&addr_mutex);
	if (!port->users)
		err = open_socket(net, AF_INET, &port->ipv4) ?:
		      open_socket(net, AF_INET6, &port->ipv6);
	if (!err || err == -EAFNOSUPPORT) {
		port->users++;
		return 0;
	}

	if (err == -EADDRINUSE)
		pr_err_ratelimited("UDP port %d is taken in this namespace; is rdma_rxe loaded?\n",
				   ROCE_V2_UDP_DPORT);
	close_sockets(port);
	return err;
}

static void put_port(struct net *net)
{
	struct myna_port *port = net_generic(net, port_id);

	lockdep_assert_held(&addr_mutex);
	if (!--port->users)
		close_sockets(port);
}

int myna_port_get(struct net *net)
{
	int err;

	mutex_lock(&addr_mutex);
	err = get_port(net);
	mutex_unlock(&addr_mutex);
	return err;
}

void myna_port_put(struct net *net)
{
	mutex_lock(&addr_mutex);
	put_port(net);
	mutex_unlock(&addr_mutex);
}

static void remove_addr(struct myna_addr *addr)
{
	RCU_INIT_POINTER(addr->nic->addrs[addr->index], NULL);
	hash_del_rcu(&addr->node);
	/* Its routes must be released before the namespace goes, so this cannot be deferred. */
	synchronize_rcu_expedited();
	myna_route_cleanup(addr);
	put_port(addr->net);
	kfree(addr);
}

static int add_addr(struct myna_nic *nic, u8 index, const union ib_gid *gid, struct net *net,
		    int ifindex)
{
	struct myna_addr *addr = kzalloc(sizeof(*addr), GFP_KERNEL);
	const struct myna_port *port = net_generic(net, port_id);
	int err;

	if (!addr)
		return -ENOMEM;

	err = myna_route_init(addr) ?: get_port(net);
	if (err) {
		myna_route_cleanup(addr);
		kfree(addr);
		return err;
	}

	addr->nic = nic;
	addr->net = net;
	addr->gid = *gid;
	addr->ifindex = ifindex;
	addr->index = index;
	addr->routable = myna_gid_is_ipv4(gid) || port->ipv6;
	nic->homes[index] = (struct myna_home){ net->net_cookie, ifindex };
	hash_add_rcu(addrs, &addr->node, addr_key(gid));
	rcu_assign_pointer(nic->addrs[index], addr);
	return 0;
}

static struct net *get_net_by_cookie(u64 cookie)
{
	struct net *net, *found = NULL;

	rcu_read_lock();
	for_each_net_rcu(net)
		if (net->net_cookie == cookie)
			found = maybe_get_net(net);
	rcu_read_unlock();
	return found;
}

int myna_env_set_gid(struct myna_engine *eng, u8 index, const union ib_gid *gid,
		     u64 netns_cookie, u32 ifindex)
{
	struct net *net = ifindex ? get_net_by_cookie(netns_cookie) : NULL;
	struct myna_nic *nic = myna_nic_of(eng);
	int err = ifindex ? -ENODEV : 0;
	struct myna_addr *old;

	mutex_lock(&addr_mutex);
	old = rcu_dereference_protected(nic->addrs[index], lockdep_is_held(&addr_mutex));
	if (old)
		remove_addr(old);
	if (net)
		err = add_addr(nic, index, gid, net, ifindex);
	mutex_unlock(&addr_mutex);

	if (net)
		put_net(net);
	return err;
}

/* An address does not keep its namespace alive, and the core may be late to delete it. */
static void namespace_pre_exit(struct net *net)
{
	struct hlist_node *next;
	struct myna_addr *addr;
	int bucket;

	mutex_lock(&addr_mutex);
	hash_for_each_safe(addrs, bucket, next, addr, node)
		if (net_eq(addr->net, net))
			remove_addr(addr);
	mutex_unlock(&addr_mutex);
}

static struct pernet_operations namespace_ops = {
	.pre_exit = namespace_pre_exit,
	.id = &port_id,
	.size = sizeof(struct myna_port),
};

int myna_addr_init(void)
{
	return register_pernet_subsys(&namespace_ops);
}

void myna_addr_exit(void)
{
	unregister_pernet_subsys(&namespace_ops);
}
