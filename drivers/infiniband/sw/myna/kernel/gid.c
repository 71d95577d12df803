// SPDX-License-Identifier: GPL-2.0
/* The GIDs of this host's adapters, and the interfaces that they are on. */
#include <linux/hashtable.h>
#include <linux/nsproxy.h>
#include <net/l3mdev.h>
#include "nic.h"

static DEFINE_MUTEX(addr_mutex);	/* the table, and each adapter's addrs */
static DEFINE_HASHTABLE(addrs, 8);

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

/* Prefer a GID on @ifindex. A link-local GID counts only on that interface. */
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
	const struct myna_home *home = &eng->scope.homes[index];
	struct myna_addr *addr = rcu_dereference(nic->addrs[index]);

	if (likely(addr))
		return addr;

	hash_for_each_possible_rcu(addrs, addr, node, addr_key(gid))
		if (addr->nic == nic && myna_gid_equal(&addr->gid, gid) &&
		    addr->net->net_cookie == home->netns && addr->ifindex == home->ifindex)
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

/* Same-host delivery stays within a namespace and VRF, as a local packet would. */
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

/* Commands run in the task that gives them. One that is exiting has no namespace left. */
u64 myna_env_netns(void)
{
	return current->nsproxy ? current->nsproxy->net_ns->net_cookie : 0;
}

static void update_scope(struct myna_nic *nic)
{
	struct myna_scope *scope = &nic->eng.scope;
	bool shared = false;
	u64 netns;

	rcu_read_lock();
	netns = dev_net(nic->bus.netdev)->net_cookie;
	rcu_read_unlock();
	for (int i = 0; i < MYNA_MAX_GIDS; i++)
		shared |= scope->homes[i].present && scope->homes[i].netns != netns;
	WRITE_ONCE(scope->netns, netns);
	WRITE_ONCE(scope->shared, shared);
}

static void remove_addr(struct myna_addr *addr)
{
	RCU_INIT_POINTER(addr->nic->addrs[addr->index], NULL);
	hash_del_rcu(&addr->node);
	/* Not deferred: the cached routes must be released before their namespace goes. */
	synchronize_rcu_expedited();
	WRITE_ONCE(addr->nic->eng.scope.homes[addr->index].present, false);
	update_scope(addr->nic);
	myna_route_cleanup(addr);
	myna_port_put(addr->net);
	kfree(addr);
}

static int add_addr(struct myna_nic *nic, u8 index, const union ib_gid *gid, struct net *net,
		    int ifindex)
{
	struct myna_addr *addr = kzalloc(sizeof(*addr), GFP_KERNEL);
	struct myna_home *home = &nic->eng.scope.homes[index];
	int err;

	if (!addr)
		return -ENOMEM;

	err = myna_route_init(addr) ?: myna_port_get(net);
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
	addr->routable = myna_gid_is_ipv4(gid) || myna_port_has_ipv6(net);
	WRITE_ONCE(home->netns, net->net_cookie);
	WRITE_ONCE(home->ifindex, ifindex);
	WRITE_ONCE(home->present, true);
	update_scope(nic);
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
};

int myna_addr_init(void)
{
	int err = myna_sockets_init();

	if (err)
		return err;

	err = register_pernet_subsys(&namespace_ops);
	if (err)
		myna_sockets_exit();
	return err;
}

void myna_addr_exit(void)
{
	unregister_pernet_subsys(&namespace_ops);
	myna_sockets_exit();
}
