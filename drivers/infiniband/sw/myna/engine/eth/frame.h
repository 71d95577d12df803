/* SPDX-License-Identifier: GPL-2.0 */
/* Ethernet frames: where their headers lie, and the Internet checksum. */
#ifndef MYNA_FRAME_H
#define MYNA_FRAME_H

#include <linux/if_ether.h>
#include <platform.h>

#define MYNA_MAX_PORT_MTU	10000	/* a port's MTU counts a whole frame, with its FCS */
#define MYNA_MAX_FRAME		(MYNA_MAX_PORT_MTU - ETH_FCS_LEN)
#define MYNA_VLAN_SIZE		4
#define MYNA_VLAN_ID		GENMASK(11, 0)
#define MYNA_IPV4_SIZE		20
#define MYNA_IPV6_SIZE		40
#define MYNA_TCP_SIZE		20
#define MYNA_UDP_SIZE		8
#define MYNA_PROTO_TCP		6
#define MYNA_PROTO_UDP		17

/* Offsets of the fields that the adapter reads or writes */
enum {
	MYNA_ETH_TYPE = 12,

	MYNA_IPV4_TOS = 1,
	MYNA_IPV4_LENGTH = 2,
	MYNA_IPV4_ID = 4,
	MYNA_IPV4_FRAGMENT = 6,
	MYNA_IPV4_TTL = 8,
	MYNA_IPV4_PROTOCOL = 9,
	MYNA_IPV4_CHECKSUM = 10,
	MYNA_IPV4_SOURCE = 12,

	MYNA_IPV6_LENGTH = 4,
	MYNA_IPV6_NEXT = 6,
	MYNA_IPV6_HOP_LIMIT = 7,
	MYNA_IPV6_SOURCE = 8,

	MYNA_L4_DPORT = 2,
	MYNA_TCP_SEQUENCE = 4,
	MYNA_TCP_OFFSET = 12,
	MYNA_TCP_FLAGS = 13,
	MYNA_TCP_CHECKSUM = 16,
	MYNA_UDP_LENGTH = 4,
	MYNA_UDP_CHECKSUM = 6,
};

/**
 * struct myna_frame - a frame, and what parsing has found in it
 * @data: the frame, without its FCS
 * @len: its length
 * @l3: where what follows the Ethernet header and its tags starts
 * @l4: where a whole TCP or UDP header starts, or 0
 * @end: where the IP header says that the datagram ends, which may be beyond @len
 * @tag_type: the EtherType of the outer VLAN tag, or 0
 * @tci: that tag's priority and id
 * @ethertype: the one after the tags
 * @ip_version: 4 or 6 if a whole IP header is at @l3, and otherwise 0
 * @protocol: the IP protocol, after any extension headers
 * @fragment: the datagram is a fragment, and so has no @l4
 */
struct myna_frame {
	u8 *data;
	u32 len;
	u32 l3;
	u32 l4;
	u32 end;
	u16 tag_type;
	u16 tci;
	u16 ethertype;
	u8 ip_version;
	u8 protocol;
	bool fragment;
};

static inline bool myna_mac_is_multicast(const u8 *mac)
{
	return mac[0] & 1;
}

static inline u32 myna_frame_address_size(const struct myna_frame *frame)
{
	return frame->ip_version == 4 ? 4 : 16;
}

/* The IP source address, which the destination follows */
static inline u8 *myna_frame_addresses(const struct myna_frame *frame)
{
	return frame->data + frame->l3 +
	       (frame->ip_version == 4 ? MYNA_IPV4_SOURCE : MYNA_IPV6_SOURCE);
}

bool myna_frame_parse(struct myna_frame *frame, u8 *data, u32 len);
u16 myna_checksum(const u8 *data, u32 len, u32 sum);
void myna_ipv4_set_checksum(u8 *ip);
bool myna_frame_l3_ok(const struct myna_frame *frame);
bool myna_frame_l4_ok(const struct myna_frame *frame);
void myna_frame_set_l4_checksum(const struct myna_frame *frame);

#endif
