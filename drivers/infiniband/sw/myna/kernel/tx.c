// SPDX-License-Identifier: GPL-2.0
/*
 * Transmitting: packets of one flow are gathered into one skb, for UDP GSO.
 *
 * The ICRC covers the IPv4 id, so the headers are built here. The id is the
 * low half of the PSN. Segmentation counts ids up, so a batch holds only
 * consecutive PSNs, and a receiver can restore ids that GRO has dropped.
 */
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ipv6.h>
#include <net/route.h>
#include <net/udp.h>
#include "nic.h"

#define MAX_SEGMENTS		64
#define MAX_BATCH		(U16_MAX - HEADROOM)
#define HEADROOM		(LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
#define PAGES_ORDER		get_order(SZ_32K)
#define ROOMS			10	/* more than a window of 1 KiB packets fills */
#define DEFAULT_HOP_LIMIT	64

/* Used with bottom halves off, and empty before they come on again */
struct batch {
	struct sk_buff *skb;
	struct myna_engine *eng;
	struct myna_addr *addr;
	struct myna_path path;
	struct myna_icrc_prefix prefix;
	u32 first_psn;
	u32 count;
	u32 stride;		/* the size of every packet but the last */
	u32 size;		/* of the packet that is being built */
	bool pushed_back;
	unsigned int turn;
	struct page_frag rooms[ROOMS];
};

static DEFINE_PER_CPU(struct batch, batches);

/*
 * RoCE needs no UDP checksum, but segmentation insists on one. A lone packet then
 * needs one too, or the receiver's GRO lets it overtake those that it is merging.
 */
static struct udphdr *push_udp(const struct batch *batch, struct sk_buff *skb)
{
	struct udphdr *udp = skb_push(skb, sizeof(*udp));

	skb_reset_transport_header(skb);
	udp->source = htons(batch->path.sport);
	udp->dest = htons(ROCE_V2_UDP_DPORT);
	udp->len = htons(skb->len);
	udp->check = 0;
	if (batch->count > 1) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = batch->stride;
		skb_shinfo(skb)->gso_segs = batch->count;
	}
	if (batch->count > 1 || READ_ONCE(myna_gso)) {
		skb->ip_summed = CHECKSUM_PARTIAL;
		skb->csum_start = skb_transport_header(skb) - skb->head;
		skb->csum_offset = offsetof(struct udphdr, check);
	}
	return udp;
}

static int send_ipv4(const struct batch *batch, struct sk_buff *skb)
{
	struct udphdr *udp = push_udp(batch, skb);
	struct iphdr *ip = skb_push(skb, sizeof(*ip));

	skb_reset_network_header(skb);
	*ip = (struct iphdr){
		.version = IPVERSION,
		.ihl = sizeof(*ip) / 4,
		.tos = batch->path.tclass,
		.id = htons((u16)batch->first_psn),
		.frag_off = htons(IP_DF),
		.ttl = batch->path.hop_limit ?: DEFAULT_HOP_LIMIT,
		.protocol = IPPROTO_UDP,
	};
	ip->saddr = myna_gid_ipv4(&batch->addr->gid);
	ip->daddr = myna_gid_ipv4(&batch->path.dgid);
	if (skb->ip_summed == CHECKSUM_PARTIAL)
		udp->check = ~udp_v4_check(ntohs(udp->len), ip->saddr, ip->daddr, 0);
	return ip_local_out(batch->addr->net, NULL, skb);
}

static int send_ipv6(const struct batch *batch, struct sk_buff *skb)
{
	struct udphdr *udp = push_udp(batch, skb);
	struct ipv6hdr *ip = skb_push(skb, sizeof(*ip));

	skb_reset_network_header(skb);
	ip6_flow_hdr(ip, batch->path.tclass, htonl(batch->path.flow_label));
	ip->nexthdr = IPPROTO_UDP;
	ip->hop_limit = batch->path.hop_limit ?: DEFAULT_HOP_LIMIT;
	memcpy(&ip->saddr, &batch->addr->gid, sizeof(ip->saddr));
	memcpy(&ip->daddr, &batch->path.dgid, sizeof(ip->daddr));
	if (skb->ip_summed == CHECKSUM_PARTIAL)
		udp->check = ~udp_v6_check(ntohs(udp->len), &ip->saddr, &ip->daddr, 0);
	/* See fits(). */
	skb->ignore_df = 1;
	return ip6_local_out(batch->addr->net, NULL, skb);
}

static void send_batch(struct batch *batch)
{
	struct myna_nic *nic = myna_nic_of(batch->eng);
	struct sk_buff *skb = batch->skb;
	int err;

	batch->skb = NULL;
	if (!batch->count) {
		consume_skb(skb);
		return;
	}

	skb->priority = rt_tos2priority(batch->path.tclass);
	myna_vlan_prioritize(nic, skb, batch->path.sl);
	/* Another namespace's owner could hold its packets in a qdisc, and so stall every QP. */
	if (net_eq(batch->addr->net, dev_net(nic->bus.netdev)))
		myna_backlog_charge(nic, skb, &batch->path.dgid);
#ifdef CONFIG_XPS
	/* XPS picks the queue by this. A flow moves between CPUs, and must keep to one queue. */
	skb->sender_cpu = batch->path.sport % nr_cpu_ids + 1;
#endif
	err = myna_gid_is_ipv4(&batch->path.dgid) ? send_ipv4(batch, skb) : send_ipv6(batch, skb);
	if (net_xmit_eval(err))
		myna_count(&batch->eng->counters, DROP_TX, batch->count);
	batch->pushed_back |= err > 0;
}

bool myna_env_tx_flush(struct myna_engine *eng)
{
	struct batch *batch = this_cpu_ptr(&batches);

	if (batch->skb)
		send_batch(batch);
	if (likely(!batch->pushed_back))
		return true;

	batch->pushed_back = false;
	return false;
}

int myna_env_tx_room(struct myna_engine *eng)
{
	const struct batch *batch = this_cpu_ptr(&batches);

	return myna_backlog_room(myna_nic_of(eng),
				 batch->skb && batch->eng == eng ? batch->skb->truesize : 0);
}

static bool may_join(const struct batch *batch, const struct myna_engine *eng,
		     const struct myna_path *path, u32 psn, u32 size)
{
	const struct sk_buff *skb = batch->skb;

	return psn == batch->first_psn + batch->count && size <= batch->stride &&
	       skb->len == batch->count * batch->stride && skb->len + size <= MAX_BATCH &&
	       batch->count < MAX_SEGMENTS && skb_shinfo(skb)->nr_frags < MAX_SKB_FRAGS &&
	       batch->eng == eng && myna_same_path(&batch->path, path) && READ_ONCE(myna_gso);
}

/*
 * The core's rule for the port's MTU leaves IPv6 no room for a DC header, so that may fragment.
 * The route's MTU does not count: anyone's ICMP message can lower it, and must fail no QP.
 */
static bool fits(const struct dst_entry *dst, const struct myna_path *path, u32 size)
{
	u32 mtu = READ_ONCE(dst->dev->mtu);

	size += sizeof(struct udphdr);
	if (myna_gid_is_ipv4(&path->dgid))
		return size + sizeof(struct iphdr) <= mtu;
	return size + sizeof(struct ipv6hdr) <= mtu + MYNA_MAX_HEADERS;
}

/* No later packet of a batch is longer than the first, which has @size bytes. */
static int start_batch(struct batch *batch, struct myna_engine *eng, const struct myna_path *path,
		       u32 psn, u32 size)
{
	struct dst_entry *dst;

	batch->addr = myna_addr_at(eng, path->gid_index);
	dst = batch->addr ? myna_route(batch->addr, path) : NULL;
	if (IS_ERR_OR_NULL(dst)) {
		myna_count(&eng->counters, DROP_NO_ROUTE, 1);
		return -ENETUNREACH;
	}
	if (!fits(dst, path, size)) {
		dst_release(dst);
		return -EMSGSIZE;
	}

	batch->skb = alloc_skb(HEADROOM, GFP_ATOMIC | __GFP_NOWARN);
	if (!batch->skb) {
		dst_release(dst);
		myna_count(&eng->counters, DROP_TX, 1);
		return -ENOMEM;
	}

	skb_dst_set(batch->skb, dst);
	skb_reserve(batch->skb, HEADROOM);
	batch->eng = eng;
	batch->path = *path;
	batch->first_psn = psn;
	batch->count = 0;
	myna_icrc_prefix(&batch->prefix, &batch->addr->gid, &path->dgid, path->sport, IP_DF);
	return 0;
}

static struct page_frag *room_of(struct batch *batch)
{
	return &batch->rooms[batch->turn];
}

static u8 *packet_of(struct batch *batch)
{
	return page_address(room_of(batch)->page) + room_of(batch)->offset;
}

/*
 * skb_page_frag_refill() would do, if no packet were larger than a page. Pages
 * are used in turn, so that the network has often let go of the next one.
 */
static bool make_room(struct batch *batch, u32 size)
{
	gfp_t gfp = GFP_ATOMIC | __GFP_COMP | __GFP_NOWARN | __GFP_NOMEMALLOC;
	struct page_frag *room = room_of(batch);

	if (room->offset + size <= room->size)
		return true;

	batch->turn = (batch->turn + 1) % ROOMS;
	room = room_of(batch);
	room->offset = 0;
	if (room->page) {
		if (page_ref_count(room->page) == 1 && size <= room->size)
			return true;
		put_page(room->page);
	}

	room->page = alloc_pages(gfp, PAGES_ORDER) ?: alloc_pages(gfp, get_order(size));
	room->size = room->page ? page_size(room->page) : 0;
	return room->page;
}

u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size)
{
	struct batch *batch = this_cpu_ptr(&batches);
	int err;

	if (batch->skb && !(batch->count && may_join(batch, eng, path, psn, size)))
		send_batch(batch);
	err = batch->skb ? 0 : start_batch(batch, eng, path, psn, size);
	if (err)
		return err == -EMSGSIZE ? ERR_PTR(err) : NULL;
	if (!make_room(batch, size)) {
		myna_count(&eng->counters, DROP_TX, 1);
		return NULL;
	}

	batch->size = size;
	return packet_of(batch);
}

u32 myna_env_tx_seed(struct myna_engine *eng)
{
	struct batch *batch = this_cpu_ptr(&batches);

	return myna_icrc_seed(&batch->prefix, batch->first_psn + batch->count, packet_of(batch),
			      batch->size);
}

void myna_env_tx_commit(struct myna_engine *eng)
{
	struct batch *batch = this_cpu_ptr(&batches);
	u8 *packet = packet_of(batch);
	u32 size = batch->size;

	/* The ICRC is computed over the copy, since the source memory may have changed. */
	put_unaligned(myna_icrc(&batch->prefix, batch->first_psn + batch->count, packet, size),
		      (__le32 *)(packet + size - MYNA_ICRC_SIZE));
	myna_env_tx_commit_summed(eng);
}

void myna_env_tx_commit_summed(struct myna_engine *eng)
{
	struct batch *batch = this_cpu_ptr(&batches);
	int frags = skb_shinfo(batch->skb)->nr_frags;
	struct page_frag *room = room_of(batch);
	u32 size = batch->size;

	if (skb_can_coalesce(batch->skb, frags, room->page, room->offset)) {
		skb_frag_size_add(&skb_shinfo(batch->skb)->frags[frags - 1], size);
		skb_len_add(batch->skb, size);
	} else {
		get_page(room->page);
		skb_add_rx_frag(batch->skb, frags, room->page, room->offset, size, size);
	}
	room->offset += size;
	if (!batch->count++)
		batch->stride = size;
}

void myna_tx_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct batch *batch = per_cpu_ptr(&batches, cpu);

		for (int i = 0; i < ROOMS; i++)
			if (batch->rooms[i].page)
				put_page(batch->rooms[i].page);
	}
}
