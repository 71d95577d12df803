// SPDX-License-Identifier: GPL-2.0
/* What the transport needs of the headers before the BTH: a datagram's GRH, and the ICRC. */
#include "wire.h"

#define LRH_SIZE	8
#define IPV4_SIZE	20
#define IPV6_SIZE	40
#define UDP_SIZE	8
#define UDP_PROTOCOL	17
#define BTH_PROTOCOL	0x1b	/* a GRH's next header in RoCE v1 */

static void build_grh(u8 *grh, const struct myna_path *from, const union ib_gid *to, u8 next)
{
	put_unaligned_be32(6 << 28 | from->tclass << 20 | from->flow_label, grh);
	grh[6] = next;
	grh[7] = from->hop_limit;
	memcpy(grh + 8, &from->dgid, sizeof(from->dgid));
	memcpy(grh + 24, to, sizeof(*to));
}

/* An IP header for the packet that @from describes, without its length. Returns its size. */
static u32 build_ip(u8 *ip, const struct myna_path *from, const union ib_gid *to, u16 ip_flags)
{
	if (myna_gid_is_ipv4(to)) {
		ip[0] = 0x45;
		ip[1] = from->tclass;
		put_unaligned_be16(ip_flags, ip + 6);
		ip[8] = from->hop_limit;
		ip[9] = UDP_PROTOCOL;
		memcpy(ip + 12, from->dgid.raw + 12, 4);
		memcpy(ip + 16, to->raw + 12, 4);
		return IPV4_SIZE;
	}
	build_grh(ip, from, to, UDP_PROTOCOL);
	return IPV6_SIZE;
}

/* What a UD receive starts with: an IPv6 header, or an IPv4 one in its second half */
void myna_wire_grh(u8 *grh, const struct myna_path *from, const union ib_gid *to, u32 size)
{
	u8 *ip = grh + MYNA_GRH_SIZE - IPV4_SIZE;
	u32 sum = 0;

	memset(grh, 0, MYNA_GRH_SIZE);
	if (!myna_gid_is_ipv4(to)) {
		build_ip(grh, from, to, 0);
		put_unaligned_be16(UDP_SIZE + size, grh + 4);
		return;
	}

	build_ip(ip, from, to, MYNA_IP_DONT_FRAGMENT);
	put_unaligned_be16(IPV4_SIZE + UDP_SIZE + size, ip + 2);
	for (int i = 0; i < IPV4_SIZE; i += 2)
		sum += get_unaligned_be16(ip + i);
	sum = (sum & U16_MAX) + (sum >> 16);
	put_unaligned_be16(~(sum + (sum >> 16)), ip + 10);
}

/* RoCE v1 has InfiniBand's own GRH, also between IPv4 addresses, and no UDP header. */
void myna_wire_grh_v1(u8 *grh, const struct myna_path *from, const union ib_gid *to, u32 size)
{
	build_grh(grh, from, to, BTH_PROTOCOL);
	put_unaligned_be16(size, grh + 4);
}

static struct myna_path masked_source(const union ib_gid *sgid)
{
	return (struct myna_path){
		.dgid = *sgid, .flow_label = 0xfffff, .tclass = U8_MAX, .hop_limit = U8_MAX,
	};
}

void myna_icrc_prefix_v1(struct myna_icrc_prefix *prefix, const union ib_gid *sgid,
			 const union ib_gid *dgid)
{
	struct myna_path ones = masked_source(sgid);

	memset(prefix->bytes, U8_MAX, LRH_SIZE);
	build_grh(prefix->bytes + LRH_SIZE, &ones, dgid, BTH_PROTOCOL);
	prefix->size = 0;
	prefix->len = LRH_SIZE + MYNA_GRH_SIZE;
}

void myna_icrc_prefix(struct myna_icrc_prefix *prefix, const union ib_gid *sgid,
		      const union ib_gid *dgid, u16 sport, u16 ip_flags)
{
	struct myna_path ones = masked_source(sgid);
	u8 *udp = prefix->bytes + LRH_SIZE;

	memset(prefix->bytes, U8_MAX, sizeof(prefix->bytes));
	udp += build_ip(udp, &ones, dgid, ip_flags);
	put_unaligned_be16(sport, udp);
	put_unaligned_be16(MYNA_ROCE_PORT, udp + 2);
	prefix->size = 0;
	prefix->len = udp + UDP_SIZE - prefix->bytes;
}

#define VARIANT_ID	GENMASK(15, 0)
#define VARIANT_MARKS	GENMASK(23, 16)		/* byte 4 of the BTH, which counts as ones */

/*
 * Between packets of one flow and size, only the IPv4 id changes in the prefix.
 * Byte 4 of the BTH must be summed as 0xff, whatever the packet holds there. A CRC
 * is linear over GF(2), so flipping one input bit always XORs the same constant
 * into the CRC register. The table has those constants for the register as it
 * stands at the start of the BTH, with crc(r, bytes) as in crc32_le():
 *
 *  - Entry n < 16, for bit n of the id: crc(0, be16(1 << n), then 22 zero bytes),
 *    as 14 bytes of the IPv4 header and the 8 of UDP follow the id.
 *  - Entry 16 + n, for bit n of BTH byte 4: the register r for which
 *    crc(r, 4 zero bytes) is 1 << n. A register is XORed into the next input, so
 *    r has the effect of that bit four bytes later.
 *
 * The simulator's "icrc_table" test derives the table from these two rules.
 */
const u32 myna_icrc_flips[MYNA_ICRC_FLIPS] = {
	0x9b73ead4, 0xed96d3e9, 0x005ca193, 0x00b94326,
	0x0172864c, 0x02e50c98, 0x05ca1930, 0x0b943260,
	0x81256527, 0xd93bcc0f, 0x69069e5f, 0xd20d3cbe,
	0x7f6b7f3d, 0xfed6fe7a, 0x26dcfab5, 0x4db9f56a,
	0xdb710641, 0x6d930ac3, 0xdb261586, 0x6d3d2d4d,
	0xda7a5a9a, 0x6f85b375, 0xdf0b66ea, 0x6567cb95,
};

static noinline void sum_prefix(struct myna_icrc_prefix *prefix, u16 ip_id, u32 size)
{
	u8 *ip = prefix->bytes + LRH_SIZE, *udp = prefix->bytes + prefix->len - UDP_SIZE;

	if (prefix->len == LRH_SIZE + MYNA_GRH_SIZE) {
		put_unaligned_be16(size, ip + 4);
	} else if (udp == ip + IPV4_SIZE) {
		put_unaligned_be16(IPV4_SIZE + UDP_SIZE + size, ip + 2);
		put_unaligned_be16(ip_id, ip + 4);
		put_unaligned_be16(UDP_SIZE + size, udp + 4);
	} else {
		put_unaligned_be16(UDP_SIZE + size, ip + 4);
		put_unaligned_be16(UDP_SIZE + size, udp + 4);
	}

	prefix->crc = myna_crc32(U32_MAX, prefix->bytes, prefix->len);
	prefix->variant = VARIANT_MARKS | ip_id;
	prefix->size = size;
}

static __always_inline u32 seed(struct myna_icrc_prefix *prefix, u16 ip_id, const u8 *packet,
				u32 size)
{
	u32 variant;

	if (prefix->len != LRH_SIZE + IPV4_SIZE + UDP_SIZE)
		ip_id = 0;
	if (size != prefix->size)
		sum_prefix(prefix, ip_id, size);

	variant = FIELD_PREP(VARIANT_MARKS, packet[4]) | FIELD_PREP(VARIANT_ID, ip_id);
	for (u32 changed = variant ^ prefix->variant; changed; changed &= changed - 1)
		prefix->crc ^= myna_icrc_flips[__ffs(changed)];
	prefix->variant = variant;
	return prefix->crc;
}

/* The CRC register with which the sum of a packet starts. The arguments are myna_icrc()'s. */
u32 myna_icrc_seed(struct myna_icrc_prefix *prefix, u16 ip_id, const u8 *packet, u32 size)
{
	return seed(prefix, ip_id, packet, size);
}

/* @size counts from the BTH to the end of the ICRC, and covers at least those two. */
__le32 myna_icrc(struct myna_icrc_prefix *prefix, u16 ip_id, const u8 *packet, u32 size)
{
	u32 crc = seed(prefix, ip_id, packet, size);

	return cpu_to_le32(~myna_crc32(crc, packet, size - MYNA_ICRC_SIZE));
}
