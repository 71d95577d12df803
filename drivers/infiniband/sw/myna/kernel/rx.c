// SPDX-License-Identifier: GPL-2.0
/* Receiving: from the UDP socket, through the ICRC check, to the engine. */
#include <linux/if_vlan.h>
#include <net/dsfield.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/udp.h>
#include "nic.h"

/* What a CPU needs to receive. Its sockets, one in each namespace, point here. */
struct myna_receiver {
	/*
	 * From a datagram's dequeuing to its end, so that a socket's datagrams stay in order.
	 * Other CPUs take it only for multicast, or where the kernel picks sockets by hash.
	 */
	spinlock_t lock;
	u8 bounce[MYNA_MAX_PACKET];	/* for a packet that is not contiguous */
};

/* Allocated, as all modules share 8 KiB of static per-CPU memory */
static struct myna_receiver __percpu *receivers;

/* The IP header, which all the packets of a batch share */
struct envelope {
	struct myna_path from;
	union ib_gid to;
	int ifindex;
	u16 ip_id;
	u16 ip_flags;
};

static void open_envelope(const struct sk_buff *skb, struct envelope *env)
{
	*env = (struct envelope){ .from.sport = ntohs(udp_hdr(skb)->source) };
	if (skb->protocol == htons(ETH_P_IP)) {
		const struct iphdr *ip = ip_hdr(skb);

		ipv6_addr_set_v4mapped(ip->saddr, (struct in6_addr *)&env->from.dgid);
		ipv6_addr_set_v4mapped(ip->daddr, (struct in6_addr *)&env->to);
		env->from.tclass = ip->tos;
		env->from.hop_limit = ip->ttl;
		env->ip_id = ntohs(ip->id);
		env->ip_flags = ntohs(ip->frag_off);
		env->ifindex = PKTINFO_SKB_CB(skb)->ipi_ifindex ?: skb->skb_iif;
	} else {
		const struct ipv6hdr *ip = ipv6_hdr(skb);

		memcpy(&env->from.dgid, &ip->saddr, sizeof(ip->saddr));
		memcpy(&env->to, &ip->daddr, sizeof(ip->daddr));
		env->from.tclass = ipv6_get_dsfield(ip);
		env->from.hop_limit = ip->hop_limit;
		env->from.flow_label = ntohl(ip6_flowlabel(ip));
		env->ifindex = inet6_sdif(skb) ?: inet6_iif(skb);
	}
}

/*
 * The ICRC covers the IPv4 id, which a batch has only for its first packet. Ids
 * normally count up from there; if GRO has skipped some, myna's are PSNs.
 */
static bool icrc_holds(struct myna_icrc_prefix *prefix, u16 ip_id, bool merged, const u8 *packet,
		       u32 size)
{
	__le32 icrc = get_unaligned((const __le32 *)(packet + size - MYNA_ICRC_SIZE));
	u16 psn = get_unaligned_be16(packet + MYNA_BTH_SIZE - sizeof(psn));

	return myna_icrc(prefix, ip_id, packet, size) == icrc ||
	       (merged && psn != ip_id && myna_icrc(prefix, psn, packet, size) == icrc);
}

/* Reads a batch in order. One contiguous block, from @start to @end, holds many packets. */
struct reader {
	struct skb_seq_state seq;
	const u8 *block;
	u32 start;
	u32 end;
};

static u8 *packet_at(struct sk_buff *skb, struct reader *reader, u32 offset, u32 size)
{
	if (offset >= reader->end) {
		reader->start = offset;
		reader->end = offset + skb_seq_read(offset, &reader->block, &reader->seq);
	}
	if (offset + size <= reader->end)
		return (u8 *)reader->block + (offset - reader->start);
	return skb_header_pointer(skb, offset, size, this_cpu_ptr(receivers)->bounce);
}

/* IP takes a packet for any of the host's addresses, but a card takes none from another VLAN. */
static bool crosses_vlans(const struct myna_addr *addr, int ifindex)
{
	const struct net_device *home, *arrival;

	if (likely(addr->ifindex == ifindex))
		return false;

	home = dev_get_by_index_rcu(addr->net, addr->ifindex);
	arrival = dev_get_by_index_rcu(addr->net, ifindex);
	if (!home || !arrival)
		return true;
	if (arrival->flags & IFF_LOOPBACK || netif_is_l3_master(arrival))
		return false;
	return is_vlan_dev(home) || is_vlan_dev(arrival);
}

/* The UDP checksum is not looked at, since the ICRC covers all that it does. */
static void receive(struct net *net, struct sk_buff *skb)
{
	u32 stride = skb_is_gso(skb) ? skb_shinfo(skb)->gso_size : skb->len;
	struct myna_icrc_prefix prefix;
	const struct myna_addr *addr;
	struct myna_engine *eng;
	struct reader reader;
	struct envelope env;
	struct myna_rx rx;
	u32 offset = 0;

	open_envelope(skb, &env);
	addr = myna_gid_is_multicast(&env.to) ?
	       myna_addr_on(net, env.ifindex, myna_gid_is_ipv4(&env.to)) :
	       myna_addr_find(net, &env.to, env.ifindex);
	if (!addr)
		return;

	eng = &addr->nic->eng;
	/* IPv6 lets a header name IPv4 addresses, but no GID means that. */
	if (skb->protocol != htons(ETH_P_IP) &&
	    (myna_gid_is_ipv4(&env.to) || myna_gid_is_ipv4(&env.from.dgid))) {
		myna_count(&eng->counters, DROP_MALFORMED, 1);
		return;
	}

	if (crosses_vlans(addr, env.ifindex)) {
		myna_count(&eng->counters, DROP_SOURCE, skb_shinfo(skb)->gso_segs ?: 1);
		return;
	}

	env.from.gid_index = addr->index;
	myna_icrc_prefix(&prefix, &env.from.dgid, &env.to, env.from.sport, env.ip_flags);
	myna_rx_begin(&rx, eng, &env.from, &env.to);
	skb_prepare_seq_read(skb, 0, skb->len, &reader.seq);
	reader.end = 0;
	do {
		u32 size = min(stride, skb->len - offset);
		u8 *packet = NULL;

		if (size >= MYNA_BTH_SIZE + MYNA_ICRC_SIZE && size <= MYNA_MAX_PACKET)
			packet = packet_at(skb, &reader, offset, size);
		if (!packet)
			myna_count(&eng->counters, DROP_MALFORMED, 1);
		else if (icrc_holds(&prefix, env.ip_id, offset, packet, size))
			myna_rx_packet(&rx, packet, size);
		else
			myna_count(&eng->counters, ICRC_ERRORS, 1);
		env.ip_id++;
		offset += stride;
	} while (offset < skb->len);
	skb_abort_seq_read(&reader.seq);
	myna_rx_end(&rx);
}

static bool has_datagrams(struct sock *sk)
{
	return !skb_queue_empty_lockless(&sk->sk_receive_queue) ||
	       !skb_queue_empty_lockless(&udp_sk(sk)->reader_queue);
}

/* Called for each queued datagram. It takes a few, in case an earlier call left one. */
static void data_ready(struct sock *sk)
{
	struct myna_receiver *receiver = sk->sk_user_data;
	int left = 4, err;

	spin_lock_bh(&receiver->lock);
	rcu_read_lock();
	do {
		struct sk_buff *skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);

		if (skb) {
			receive(sock_net(sk), skb);
			consume_skb(skb);
		}
	} while (--left && has_datagrams(sk));
	rcu_read_unlock();
	spin_unlock_bh(&receiver->lock);
}

/* @sk is not bound yet, and is to get the datagrams that arrive on @cpu. */
void myna_rx_attach(struct sock *sk, int cpu)
{
	sk->sk_user_data = per_cpu_ptr(receivers, cpu);
	sk->sk_data_ready = data_ready;
	sk->sk_rcvbuf = INT_MAX / 2;
#ifdef CONFIG_NET_RX_BUSY_POLL
	/* With net.core.busy_read, data_ready() would poll the interface, and recurse. */
	sk->sk_ll_usec = 0;
#endif
}

int myna_rx_init(void)
{
	int cpu;

	receivers = alloc_percpu(struct myna_receiver);
	if (!receivers)
		return -ENOMEM;

	for_each_possible_cpu(cpu)
		spin_lock_init(&per_cpu_ptr(receivers, cpu)->lock);
	return 0;
}

/* Every socket has been closed, a grace period ago. */
void myna_rx_exit(void)
{
	free_percpu(receivers);
}
