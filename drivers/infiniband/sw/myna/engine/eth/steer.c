// SPDX-License-Identifier: GPL-2.0
/* Steering a received frame through flow tables and TIRs to receive queues. */
#include "eth.h"

/* Tables and TIRs that one frame may visit, however the guest has joined them */
#define MAX_VISITS	256
#define MAX_HASH_INPUT	(2 * 16 + 2 * 2)

struct steering {
	struct myna_eth *eth;
	const struct myna_frame *frame;
	u64 headers[MYNA_MATCH_SIZE / sizeof(u64)];
	u32 domain;
	int visits;
	bool taken;
};

#define SET(field, value)	MLX5_SET(fte_match_set_lyr_2_4, headers, field, value)
#define FIELD(field)		MLX5_ADDR_OF(fte_match_set_lyr_2_4, headers, field)

static void extract_l4(void *headers, const struct myna_frame *frame)
{
	const u8 *l4 = frame->data + frame->l4;

	if (frame->protocol == MYNA_PROTO_UDP) {
		SET(udp_sport, get_unaligned_be16(l4));
		SET(udp_dport, get_unaligned_be16(l4 + MYNA_L4_DPORT));
		return;
	}
	SET(tcp_sport, get_unaligned_be16(l4));
	SET(tcp_dport, get_unaligned_be16(l4 + MYNA_L4_DPORT));
	SET(tcp_flags, get_unaligned_be16(l4 + MYNA_TCP_OFFSET));
}

static void extract_ip(void *headers, const struct myna_frame *frame)
{
	const u8 *ip = frame->data + frame->l3, *addresses = myna_frame_addresses(frame);
	u32 size = myna_frame_address_size(frame);
	bool ipv4 = frame->ip_version == 4;
	u8 tclass = ipv4 ? ip[MYNA_IPV4_TOS] : get_unaligned_be16(ip) >> 4;

	SET(ip_version, frame->ip_version);
	SET(ip_protocol, frame->protocol);
	SET(ip_dscp, tclass >> 2);
	SET(ip_ecn, tclass);
	SET(frag, frame->fragment);
	SET(ttl_hoplimit, ip[ipv4 ? MYNA_IPV4_TTL : MYNA_IPV6_HOP_LIMIT]);
	/* An IPv4 address takes the end of the room for an IPv6 one. */
	memcpy(FIELD(src_ipv4_src_ipv6) + sizeof(union ib_gid) - size, addresses, size);
	memcpy(FIELD(dst_ipv4_dst_ipv6) + sizeof(union ib_gid) - size, addresses + size, size);
}

/* The frame's headers, in the form in which flow entries give them */
static void extract(void *headers, const struct myna_frame *frame)
{
	memcpy(FIELD(dmac_47_16), frame->data, ETH_ALEN);
	memcpy(FIELD(smac_47_16), frame->data + ETH_ALEN, ETH_ALEN);
	SET(ethertype, frame->ethertype);
	SET(cvlan_tag, frame->tag_type == ETH_P_8021Q);
	SET(svlan_tag, frame->tag_type == ETH_P_8021AD);
	SET(first_prio, frame->tci >> 13);
	SET(first_cfi, frame->tci >> 12);
	SET(first_vid, frame->tci);
	if (frame->ip_version)
		extract_ip(headers, frame);
	if (frame->l4)
		extract_l4(headers, frame);
}

/* Each set bit of the input adds the 32 bits of the key that start at the same place. */
static u32 toeplitz(const u8 *key, const u8 *input, u32 len)
{
	u32 hash = 0;

	for (u32 i = 0; i < len; i++) {
		u64 window = (u64)get_unaligned_be32(key + i) << 8 | key[i + 4];

		for (u32 bits = input[i]; bits; bits &= bits - 1)
			hash ^= window >> (__ffs(bits) + 1);
	}
	return hash;
}

static u32 xor8(const u8 *input, u32 len)
{
	u8 sum = 0, reversed = 0;

	for (u32 i = 0; i < len; i++)
		sum ^= input[i];
	for (int bit = 0; bit < 8; bit++)
		reversed |= (sum >> bit & 1) << (7 - bit);
	return reversed;
}

/* Copy the source at @pair if bit 0 of @wanted is set, and the destination after it if bit 1 is. */
static u32 take_pair(u8 *input, const u8 *pair, u32 size, u8 wanted, bool symmetric)
{
	bool swapped = symmetric && memcmp(pair, pair + size, size) > 0;
	u32 len = 0;

	for (u32 i = 0; i < 2; i++) {
		if (!(wanted & BIT(i)))
			continue;
		memcpy(input + len, pair + (i ^ swapped) * size, size);
		len += size;
	}
	return len;
}

static u32 hash_frame(const struct myna_tir *tir, const struct myna_frame *frame,
		      struct mlx5_cqe64 *cqe)
{
	u32 size = myna_frame_address_size(frame), len, ip_len, hash;
	u8 input[MAX_HASH_INPUT];

	if (tir->hash_function == MLX5_RX_HASH_FN_NONE || !frame->ip_version)
		return 0;

	ip_len = take_pair(input, myna_frame_addresses(frame), size, tir->hash_fields,
			   tir->symmetric);
	len = ip_len;
	if (frame->l4)
		len += take_pair(input + len, frame->data + frame->l4, sizeof(__be16),
				 tir->hash_fields / MLX5_HASH_FIELD_SEL_L4_SPORT, tir->symmetric);

	hash = tir->hash_function == MLX5_RX_HASH_FN_TOEPLITZ ? toeplitz(tir->key, input, len) :
								xor8(input, len);
	cqe->rss_hash_result = cpu_to_be32(hash);
	if (ip_len)
		cqe->rss_hash_type = FIELD_PREP(CQE_RSS_HTYPE_IP,
						size == 4 ? CQE_RSS_IPV4 : CQE_RSS_IPV6);
	if (len > ip_len)
		cqe->rss_hash_type |= FIELD_PREP(CQE_RSS_HTYPE_L4,
						 frame->protocol == MYNA_PROTO_TCP ?
						 CQE_RSS_L4_TCP : CQE_RSS_L4_UDP);
	return hash;
}

static void to_tir(struct steering *steering, u32 tirn, u32 tag)
{
	struct mlx5_cqe64 cqe = { .sop_drop_qpn = cpu_to_be32(tag) };
	const struct myna_frame *frame = steering->frame;
	struct myna_engine *eng = steering->eth->eng;
	struct myna_tir *tir = myna_find(eng, MYNA_TIR, tirn);
	struct myna_eth_rq *rq;
	u32 rqn;

	if (!tir || ++steering->visits > MAX_VISITS)
		return;

	/* Despite their names, these bits allow what they name. */
	if (tir->domain && tir->domain == steering->domain &&
	    !(tir->loopback & (myna_mac_is_multicast(frame->data) ?
			       MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST :
			       MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST)))
		return;

	rqn = tir->target;
	if (tir->indirect) {
		struct myna_rqt *rqt = myna_find(eng, MYNA_RQT, tir->target);

		if (!rqt)
			return;
		rqn = rqt->rqns[hash_frame(tir, frame, &cqe) % rqt->size];
	}
	rq = myna_find(eng, MYNA_ETH_RQ, rqn);
	if (rq) {
		myna_eth_rq_deliver(rq, frame, &cqe);
		steering->taken = true;
	}
}

static const struct myna_flow *match(struct myna_flow_table *table, const u64 *headers)
{
	const struct myna_flow *flow;
	unsigned long index;

	xa_for_each(&table->flows, index, flow) {
		u64 differs = 0;

		for (u32 i = 0; i < ARRAY_SIZE(flow->value); i++)
			differs |= (headers[i] ^ flow->value[i]) & flow->group->mask[i];
		if (!differs)
			return flow;
	}
	return NULL;
}

/* Levels only rise along a frame's way, so it cannot go round in a circle. */
static void to_table(struct steering *steering, u32 id, int min_level, u32 tag)
{
	struct myna_flow_table *table = myna_find(steering->eth->eng, MYNA_FLOW_TABLE, id);
	const struct myna_flow *flow;

	if (!table || table->level < min_level || ++steering->visits > MAX_VISITS)
		return;

	flow = match(table, steering->headers);
	if (!flow) {
		to_table(steering, table->miss_table, table->level + 1, tag);
		return;
	}
	for (u32 i = 0; i < flow->num_destinations; i++) {
		const struct myna_destination *to = &flow->destinations[i];

		if (to->is_table)
			to_table(steering, to->id, table->level + 1, flow->tag ?: tag);
		else
			to_tir(steering, to->id, flow->tag ?: tag);
	}
}

void myna_eth_receive(struct myna_eth *eth, const struct myna_frame *frame, u32 domain)
{
	struct steering steering = { .eth = eth, .frame = frame, .domain = domain };

	if (frame->len + ETH_FCS_LEN > eth->mtu) {
		eth->received.too_long.frames++;
		eth->received.too_long.bytes += frame->len;
		return;
	}

	extract(steering.headers, frame);
	to_table(&steering, eth->root_table, 0, 0);
	if (steering.taken)
		myna_traffic_count(eth->received.eth, frame->data, frame->len);
}
