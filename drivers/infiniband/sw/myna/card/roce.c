// SPDX-License-Identifier: GPL-2.0
/*
 * RoCE framing: the headers before the BTH, on the way out and on the way in.
 *
 * Version 2 is UDP over IPv4 or IPv6. Version 1 has an EtherType of its own, and then
 * a GRH, which has the form of an IPv6 header. A GID's entry says which one it uses.
 */
#include "card.h"

#define ETH_P_ROCE_V1		0x8915
#define DEFAULT_HOP_LIMIT	64
#define VLAN_PRIORITY		GENMASK(15, 13)

/* A frame's addresses, in the terms of the GID table */
struct envelope {
	struct myna_path from;
	union ib_gid to;
	u16 ip_id;
	u16 ip_flags;
	bool v1;
};

/* The frame that the engine is filling */
static struct {
	u8 *frame;
	u8 *packet;
	u32 size;
	u16 ip_id;
	struct myna_icrc_prefix prefix;
} outgoing;

static bool passes_roce(const struct card_function *fn)
{
	return fn->hca.roce_enabled && fn->hca.eth.up;
}

static u16 vlan_of(const struct myna_gid *gid)
{
	return gid->has_vlan ? gid->vlan_id : 0;
}

static bool is_ipv4(const union ib_gid *gid, bool v1)
{
	return !v1 && myna_gid_is_ipv4(gid);
}

/* The index at which @fn takes packets to @to and @mac, or -1. A group takes any that is alike. */
static int find_gid(struct card_function *fn, const union ib_gid *to, const u8 *mac, u16 vlan,
		    bool v1)
{
	bool group = myna_gid_is_multicast(to);

	if (!passes_roce(fn) || group != myna_mac_is_multicast(mac))
		return -1;

	for (int i = 0; i < MYNA_MAX_GIDS; i++) {
		const struct myna_gid *gid = &fn->hca.eng.gids[i];

		if (!gid->present || gid->v1 != v1 || vlan_of(gid) != vlan)
			continue;
		if (group ? is_ipv4(&gid->gid, v1) == is_ipv4(to, v1) :
			    myna_gid_equal(&gid->gid, to) && !memcmp(gid->mac, mac, ETH_ALEN))
			return i;
	}
	return -1;
}

struct myna_engine *myna_env_local_peer(struct myna_engine *eng, const struct myna_path *path,
					u8 *gid_index)
{
	const struct myna_gid *source = &eng->gids[path->gid_index];
	struct card_port *port = card_switch_find(path->dmac);
	struct card_function *own = card_function_of(eng);
	int index;

	if (!port || !port->fn || !source->present || !passes_roce(own))
		return NULL;
	if (port->fn != own && (port->link.down || own->port.link.down))
		return NULL;

	index = find_gid(port->fn, &path->dgid, path->dmac, vlan_of(source), source->v1);
	if (index < 0)
		return NULL;

	*gid_index = index;
	return &port->fn->hca.eng;
}

bool myna_env_local_copy(struct myna_engine *eng)
{
	return card_options.direct_copy;
}

/* The switch queues nothing, so there is always room. */
int myna_env_tx_room(struct myna_engine *eng)
{
	return INT_MAX;
}

/* The card cannot see its guest's namespaces. */
u64 myna_env_netns(void)
{
	return 0;
}

/* Each of these returns where the next header starts. */
static u8 *put_ethernet(u8 *at, const struct myna_gid *source, const struct myna_path *path)
{
	memcpy(at, path->dmac, ETH_ALEN);
	memcpy(at + ETH_ALEN, source->mac, ETH_ALEN);
	at += MYNA_ETH_TYPE;
	if (source->has_vlan) {
		put_unaligned_be32((u32)ETH_P_8021Q << 16 |
				   FIELD_PREP(VLAN_PRIORITY, path->sl) | source->vlan_id, at);
		at += MYNA_VLAN_SIZE;
	}
	put_unaligned_be16(source->v1 ? ETH_P_ROCE_V1 :
			   myna_gid_is_ipv4(&source->gid) ? ETH_P_IP : ETH_P_IPV6, at);
	return at + sizeof(__be16);
}

/* @from is the receiver's view of the path. */
static u8 *put_ip(u8 *at, const struct myna_path *from, const union ib_gid *to, u16 id, u32 size)
{
	u8 grh[MYNA_GRH_SIZE];

	if (!myna_gid_is_ipv4(to)) {
		myna_wire_grh(at, from, to, size);
		return at + MYNA_IPV6_SIZE;
	}
	myna_wire_grh(grh, from, to, size);
	memcpy(at, grh + MYNA_GRH_SIZE - MYNA_IPV4_SIZE, MYNA_IPV4_SIZE);
	put_unaligned_be16(id, at + MYNA_IPV4_ID);
	myna_ipv4_set_checksum(at);
	return at + MYNA_IPV4_SIZE;
}

/* There is no checksum, since the ICRC covers all that it would. */
static u8 *put_udp(u8 *at, u16 sport, u32 size)
{
	put_unaligned_be16(sport, at);
	put_unaligned_be16(MYNA_ROCE_PORT, at + MYNA_L4_DPORT);
	put_unaligned_be16(MYNA_UDP_SIZE + size, at + MYNA_UDP_LENGTH);
	put_unaligned_be16(0, at + MYNA_UDP_CHECKSUM);
	return at + MYNA_UDP_SIZE;
}

u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size)
{
	const struct myna_gid *source = &eng->gids[path->gid_index];
	struct myna_path from = *path;
	u8 *at;

	if (!source->present || !passes_roce(card_function_of(eng)) ||
	    is_ipv4(&source->gid, source->v1) != is_ipv4(&path->dgid, source->v1)) {
		myna_count(&eng->counters, DROP_NO_ROUTE, 1);
		return NULL;
	}
	/* A payload that fits passes with any headers: a port's path MTU has no room for DC's. */
	if (size > card_function_of(eng)->hca.eth.mtu + MYNA_MAX_HEADERS - MYNA_GRH_SIZE)
		return ERR_PTR(-EMSGSIZE);

	outgoing.frame = card_switch_reserve();
	if (!outgoing.frame) {
		myna_count(&eng->counters, DROP_TX, 1);
		return NULL;
	}

	/* As myna_nic does, so that a receiver's GRO can merge consecutive packets */
	outgoing.ip_id = psn;
	outgoing.size = size;
	from.dgid = source->gid;
	from.hop_limit = path->hop_limit ?: DEFAULT_HOP_LIMIT;
	at = put_ethernet(outgoing.frame, source, path);
	if (source->v1) {
		myna_wire_grh_v1(at, &from, &path->dgid, size);
		outgoing.packet = at + MYNA_GRH_SIZE;
		myna_icrc_prefix_v1(&outgoing.prefix, &source->gid, &path->dgid);
	} else {
		outgoing.packet = put_udp(put_ip(at, &from, &path->dgid, psn, size), path->sport,
					  size);
		myna_icrc_prefix(&outgoing.prefix, &source->gid, &path->dgid, path->sport,
				 MYNA_IP_DONT_FRAGMENT);
	}
	return outgoing.packet;
}

u32 myna_env_tx_seed(struct myna_engine *eng)
{
	return myna_icrc_seed(&outgoing.prefix, outgoing.ip_id, outgoing.packet, outgoing.size);
}

void myna_env_tx_commit(struct myna_engine *eng)
{
	put_unaligned(myna_icrc(&outgoing.prefix, outgoing.ip_id, outgoing.packet, outgoing.size),
		      (__le32 *)(outgoing.packet + outgoing.size - MYNA_ICRC_SIZE));
	myna_env_tx_commit_summed(eng);
}

void myna_env_tx_commit_summed(struct myna_engine *eng)
{
	struct card_function *fn = card_function_of(eng);
	u8 *end = outgoing.packet + outgoing.size;

	myna_traffic_count(fn->hca.eth.sent.roce, outgoing.frame, end - outgoing.frame);
	card_switch_queue(&fn->port, end - outgoing.frame);
}

bool myna_env_tx_flush(struct myna_engine *eng)
{
	return !card_switch_congested();
}

static void open_ipv4(struct envelope *env, const u8 *ip)
{
	static const union ib_gid mapped = { .raw = { [10] = 0xff, 0xff } };

	env->from.dgid = mapped;
	env->to = mapped;
	memcpy(env->from.dgid.raw + 12, ip + MYNA_IPV4_SOURCE, 4);
	memcpy(env->to.raw + 12, ip + MYNA_IPV4_SOURCE + 4, 4);
	env->from.tclass = ip[MYNA_IPV4_TOS];
	env->from.hop_limit = ip[MYNA_IPV4_TTL];
	env->ip_id = get_unaligned_be16(ip + MYNA_IPV4_ID);
	env->ip_flags = get_unaligned_be16(ip + MYNA_IPV4_FRAGMENT);
}

static void open_grh(struct envelope *env, const u8 *ip)
{
	memcpy(&env->from.dgid, ip + MYNA_IPV6_SOURCE, sizeof(env->from.dgid));
	memcpy(&env->to, ip + MYNA_IPV6_SOURCE + sizeof(env->to), sizeof(env->to));
	env->from.tclass = get_unaligned_be16(ip) >> 4;
	env->from.flow_label = FIELD_GET(MYNA_AV_FLOW_LABEL, get_unaligned_be32(ip));
	env->from.hop_limit = ip[MYNA_IPV6_HOP_LIMIT];
}

/* Returns where the BTH starts, with the packet's @end; or 0 if the frame is not RoCE. */
static u32 open_envelope(struct envelope *env, const struct myna_frame *frame, u32 *end)
{
	const u8 *ip = frame->data + frame->l3, *udp = frame->data + frame->l4;
	bool ipv4 = frame->ip_version == 4;

	*env = (struct envelope){ .v1 = frame->ethertype == ETH_P_ROCE_V1 };
	memcpy(env->from.dmac, frame->data + ETH_ALEN, ETH_ALEN);
	if (frame->tag_type == ETH_P_8021AD || frame->l3 > ETH_HLEN + MYNA_VLAN_SIZE)
		return 0;

	if (env->v1 && frame->l3 + MYNA_GRH_SIZE <= frame->len) {
		open_grh(env, ip);
		*end = frame->l3 + MYNA_GRH_SIZE + get_unaligned_be16(ip + MYNA_IPV6_LENGTH);
		return frame->l3 + MYNA_GRH_SIZE;
	}
	if (frame->l4 != frame->l3 + (ipv4 ? MYNA_IPV4_SIZE : MYNA_IPV6_SIZE) ||
	    frame->protocol != MYNA_PROTO_UDP ||
	    get_unaligned_be16(udp + MYNA_L4_DPORT) != MYNA_ROCE_PORT)
		return 0;

	if (ipv4)
		open_ipv4(env, ip);
	else
		open_grh(env, ip);
	env->from.sport = get_unaligned_be16(udp);
	*end = frame->end;
	/* IPv6 lets a header name IPv4 addresses, but no GID means that. */
	return !ipv4 && (myna_gid_is_ipv4(&env->to) || myna_gid_is_ipv4(&env->from.dgid)) ? 0 :
	       frame->l4 + MYNA_UDP_SIZE;
}

void card_roce_end_batch(struct card_function *fn)
{
	if (fn->batch.open)
		myna_rx_end(&fn->batch.rx);
	fn->batch.open = false;
}

static bool continues(const struct card_batch *batch, const struct envelope *env)
{
	const struct myna_path *a = &batch->rx.from, *b = &env->from;

	return batch->open && batch->count < MYNA_QUANTUM && batch->ip_flags == env->ip_flags &&
	       myna_gid_equal(&batch->to, &env->to) && myna_gid_equal(&a->dgid, &b->dgid) &&
	       a->gid_index == b->gid_index && a->sport == b->sport && a->tclass == b->tclass &&
	       a->flow_label == b->flow_label && a->hop_limit == b->hop_limit &&
	       !memcmp(a->dmac, b->dmac, ETH_ALEN);
}

static void begin_batch(struct card_function *fn, const struct envelope *env)
{
	struct card_batch *batch = &fn->batch;

	card_roce_end_batch(fn);
	batch->open = true;
	batch->count = 0;
	batch->to = env->to;
	batch->ip_flags = env->ip_flags;
	if (env->v1)
		myna_icrc_prefix_v1(&batch->prefix, &env->from.dgid, &env->to);
	else
		myna_icrc_prefix(&batch->prefix, &env->from.dgid, &env->to, env->from.sport,
				 env->ip_flags);
	myna_rx_begin(&batch->rx, &fn->hca.eng, &env->from, &batch->to);
}

/* Returns false if the frame is not RoCE for one of @fn's GIDs, and so is for its netdev. */
bool card_roce_receive(struct card_function *fn, const struct myna_frame *frame)
{
	struct myna_counter_set *counters = &fn->hca.eng.counters;
	struct envelope env;
	u32 start, end;
	int index;

	start = open_envelope(&env, frame, &end);
	index = start ? find_gid(fn, &env.to, frame->data, frame->tci & MYNA_VLAN_ID, env.v1) : -1;
	if (index < 0)
		return false;

	myna_traffic_count(fn->hca.eth.received.roce, frame->data, frame->len);
	if (end > frame->len || end < start + MYNA_BTH_SIZE + MYNA_ICRC_SIZE ||
	    end > start + MYNA_MAX_PACKET || (!env.v1 && !myna_frame_l3_ok(frame))) {
		myna_count(counters, DROP_MALFORMED, 1);
		return true;
	}

	env.from.gid_index = index;
	if (!continues(&fn->batch, &env))
		begin_batch(fn, &env);
	fn->batch.count++;
	if (myna_icrc(&fn->batch.prefix, env.ip_id, frame->data + start, end - start) ==
	    get_unaligned((const __le32 *)(frame->data + end - MYNA_ICRC_SIZE)))
		myna_rx_packet(&fn->batch.rx, frame->data + start, end - start);
	else
		myna_count(counters, ICRC_ERRORS, 1);
	return true;
}
