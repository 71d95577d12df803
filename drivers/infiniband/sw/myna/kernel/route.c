// SPDX-License-Identifier: GPL-2.0
/* Routes from a GID. Each CPU keeps the last one that it used. */
#include <net/ipv6.h>
#include <net/route.h>
#include "nic.h"

/* Packets leave by the GID's interface, unless they are for another GID of this host. */
static struct dst_entry *find_route(const struct myna_addr *addr, const struct myna_path *path)
{
	const struct myna_addr *local = myna_addr_find(addr->net, &path->dgid, addr->ifindex);
	bool ipv4 = myna_gid_is_ipv4(&addr->gid);
	struct flowi6 fl6 = {};
	struct flowi4 fl4;
	struct rtable *rt;

	if (!addr->routable || ipv4 != myna_gid_is_ipv4(&path->dgid))
		return ERR_PTR(-EAFNOSUPPORT);

	if (ipv4) {
		int oif = local ? l3mdev_master_ifindex_by_index(addr->net, addr->ifindex) :
				  addr->ifindex;

		flowi4_init_output(&fl4, oif, 0, RT_TOS(path->tclass),
				   RT_SCOPE_UNIVERSE, IPPROTO_UDP, 0, myna_gid_ipv4(&path->dgid),
				   myna_gid_ipv4(&addr->gid), htons(ROCE_V2_UDP_DPORT),
				   htons(path->sport), GLOBAL_ROOT_UID);
		rt = ip_route_output_key(addr->net, &fl4);
		return IS_ERR(rt) ? ERR_CAST(rt) : &rt->dst;
	}

	memcpy(&fl6.saddr, &addr->gid, sizeof(fl6.saddr));
	memcpy(&fl6.daddr, &path->dgid, sizeof(fl6.daddr));
	fl6.flowi6_oif = local ? local->ifindex : addr->ifindex;
	fl6.flowi6_proto = IPPROTO_UDP;
	fl6.flowlabel = ip6_make_flowinfo(path->tclass, htonl(path->flow_label));
	fl6.fl6_sport = htons(path->sport);
	fl6.fl6_dport = htons(ROCE_V2_UDP_DPORT);
	return ip6_dst_lookup_flow(addr->net, NULL, &fl6, NULL);
}

/* Returns a reference. Bottom halves are off. */
struct dst_entry *myna_route(struct myna_addr *addr, const struct myna_path *path)
{
	struct myna_path *cached = this_cpu_ptr(addr->route_path);
	struct myna_path wanted = *path;
	struct dst_entry *dst = NULL;

	/* Data and acknowledgments differ in these bits, which no route depends on. */
	wanted.tclass &= ~MYNA_ECN_MASK;
	if (myna_same_path(cached, &wanted))
		dst = dst_cache_get(&addr->route);
	if (dst)
		return dst;

	dst = find_route(addr, &wanted);
	if (IS_ERR(dst))
		return dst;

	*cached = wanted;
	if (myna_gid_is_ipv4(&addr->gid))
		dst_cache_set_ip4(&addr->route, dst, myna_gid_ipv4(&addr->gid));
	else
		dst_cache_set_ip6(&addr->route, dst, (const struct in6_addr *)&addr->gid);
	return dst;
}

int myna_route_init(struct myna_addr *addr)
{
	addr->route_path = alloc_percpu(struct myna_path);
	return addr->route_path ? dst_cache_init(&addr->route, GFP_KERNEL) : -ENOMEM;
}

/* Also after a failed myna_route_init() */
void myna_route_cleanup(struct myna_addr *addr)
{
	dst_cache_destroy(&addr->route);
	free_percpu(addr->route_path);
}
