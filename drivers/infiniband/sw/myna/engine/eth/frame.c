// SPDX-License-Identifier: GPL-2.0
/* Parsing a frame, and computing and checking its checksums. */
#include "frame.h"

#define MAX_TAGS		2
#define IPV4_IS_FRAGMENT	0x3fff	/* more fragments, or an offset */

enum { HOP_BY_HOP = 0, ROUTING = 43, FRAGMENT = 44, DESTINATION = 60 };

static u32 ipv4_header_size(const u8 *ip)
{
	return 4 * (ip[0] & 0xf);
}

/* Each returns where the datagram's payload starts. */
static u32 parse_ipv4(struct myna_frame *frame)
{
	const u8 *ip = frame->data + frame->l3;
	u32 room = frame->len - frame->l3;

	if (room < MYNA_IPV4_SIZE || ip[0] >> 4 != 4 || ipv4_header_size(ip) < MYNA_IPV4_SIZE ||
	    ipv4_header_size(ip) > room)
		return 0;

	frame->ip_version = 4;
	frame->protocol = ip[MYNA_IPV4_PROTOCOL];
	frame->fragment = get_unaligned_be16(ip + MYNA_IPV4_FRAGMENT) & IPV4_IS_FRAGMENT;
	frame->end = frame->l3 + get_unaligned_be16(ip + MYNA_IPV4_LENGTH);
	return frame->l3 + ipv4_header_size(ip);
}

static u32 parse_ipv6(struct myna_frame *frame)
{
	const u8 *ip = frame->data + frame->l3;
	u32 at = frame->l3 + MYNA_IPV6_SIZE;
	u8 next;

	if (at > frame->len || ip[0] >> 4 != 6)
		return 0;

	frame->ip_version = 6;
	frame->end = at + get_unaligned_be16(ip + MYNA_IPV6_LENGTH);
	next = ip[MYNA_IPV6_NEXT];
	/* An extension starts with the next header, and its own length in units of 8, less one. */
	while (at + 8 <= frame->len && !frame->fragment &&
	       (next == HOP_BY_HOP || next == ROUTING || next == FRAGMENT || next == DESTINATION)) {
		frame->fragment = next == FRAGMENT;
		next = frame->data[at];
		at += 8 * (frame->data[at + 1] + 1);
	}
	frame->protocol = next;
	return at;
}

/* Returns false if @data is too short to be a frame. */
bool myna_frame_parse(struct myna_frame *frame, u8 *data, u32 len)
{
	u32 payload = 0;

	if (len < ETH_HLEN)
		return false;

	*frame = (struct myna_frame){ .data = data, .len = len, .l3 = ETH_HLEN };
	frame->ethertype = get_unaligned_be16(data + MYNA_ETH_TYPE);
	for (int tag = 0; tag < MAX_TAGS && frame->l3 + MYNA_VLAN_SIZE <= len; tag++) {
		if (frame->ethertype != ETH_P_8021Q && frame->ethertype != ETH_P_8021AD)
			break;
		if (!tag) {
			frame->tag_type = frame->ethertype;
			frame->tci = get_unaligned_be16(data + frame->l3);
		}
		frame->ethertype = get_unaligned_be16(data + frame->l3 + 2);
		frame->l3 += MYNA_VLAN_SIZE;
	}

	if (frame->ethertype == ETH_P_IP)
		payload = parse_ipv4(frame);
	else if (frame->ethertype == ETH_P_IPV6)
		payload = parse_ipv6(frame);

	if (payload && !frame->fragment &&
	    ((frame->protocol == MYNA_PROTO_TCP && payload + MYNA_TCP_SIZE <= len) ||
	     (frame->protocol == MYNA_PROTO_UDP && payload + MYNA_UDP_SIZE <= len)))
		frame->l4 = payload;
	return true;
}

/* The ones' complement sum of @sum and the big-endian words of @data, as in RFC 1071 */
u16 myna_checksum(const u8 *data, u32 len, u32 sum)
{
	u64 total = sum;
	u32 at = 0;

	for (; at + 4 <= len; at += 4)
		total += get_unaligned_be32(data + at);
	for (; at < len; at++)
		total += at & 1 ? data[at] : data[at] << 8;
	while (total > U16_MAX)
		total = (total & U16_MAX) + (total >> 16);
	return total;
}

void myna_ipv4_set_checksum(u8 *ip)
{
	put_unaligned_be16(0, ip + MYNA_IPV4_CHECKSUM);
	put_unaligned_be16(~myna_checksum(ip, ipv4_header_size(ip), 0), ip + MYNA_IPV4_CHECKSUM);
}

bool myna_frame_l3_ok(const struct myna_frame *frame)
{
	const u8 *ip = frame->data + frame->l3;

	return frame->ip_version && frame->end <= frame->len &&
	       (frame->ip_version == 6 || myna_checksum(ip, ipv4_header_size(ip), 0) == U16_MAX);
}

/* The checksum field, or NULL if the frame does not hold a whole TCP or UDP packet */
static u8 *l4_checksum_field(const struct myna_frame *frame)
{
	u32 at = frame->l4 +
		 (frame->protocol == MYNA_PROTO_TCP ? MYNA_TCP_CHECKSUM : MYNA_UDP_CHECKSUM);

	return frame->l4 && at + 2 <= frame->end && frame->end <= frame->len ? frame->data + at :
									       NULL;
}

static u16 l4_sum(const struct myna_frame *frame)
{
	u32 len = frame->end - frame->l4;
	u16 pseudo;

	pseudo = myna_checksum(myna_frame_addresses(frame), 2 * myna_frame_address_size(frame),
			       frame->protocol + len);
	return myna_checksum(frame->data + frame->l4, len, pseudo);
}

bool myna_frame_l4_ok(const struct myna_frame *frame)
{
	const u8 *field = l4_checksum_field(frame);

	if (!field)
		return false;
	/* Over IPv4, UDP's checksum is optional. */
	if (frame->protocol == MYNA_PROTO_UDP && !get_unaligned_be16(field))
		return frame->ip_version == 4;
	return l4_sum(frame) == U16_MAX;
}

void myna_frame_set_l4_checksum(const struct myna_frame *frame)
{
	u8 *field = l4_checksum_field(frame);
	u16 checksum;

	if (!field)
		return;

	put_unaligned_be16(0, field);
	checksum = ~l4_sum(frame);
	put_unaligned_be16(checksum || frame->protocol == MYNA_PROTO_TCP ? checksum : U16_MAX,
			   field);
}
