// SPDX-License-Identifier: GPL-2.0
/* The ICRC, against a bit-by-bit reading of the specification and against captured frames. */
#include <linux/if_ether.h>
#include "cases.h"

#define PCAP_HEADER	24
#define PCAP_RECORD	16
#define UDP_SIZE	8
#define LRH_SIZE	8
#define POLYNOMIAL	0xedb88320

static bool is_ipv4(const u8 *ip)
{
	return ip[0] >> 4 == 4;
}

static u32 ip_size(const u8 *ip)
{
	return is_ipv4(ip) ? 20 : 40;
}

static struct myna_icrc_prefix prefix_of(const u8 *ip)
{
	union ib_gid from = { { [10] = 0xff, 0xff } }, to = from;
	struct myna_icrc_prefix prefix;

	if (is_ipv4(ip)) {
		memcpy(from.raw + 12, ip + 12, 4);
		memcpy(to.raw + 12, ip + 16, 4);
	} else {
		memcpy(&from, ip + 8, sizeof(from));
		memcpy(&to, ip + 24, sizeof(to));
	}
	myna_icrc_prefix(&prefix, &from, &to, get_unaligned_be16(ip + ip_size(ip)),
			 get_unaligned_be16(ip + 6));
	return prefix;
}

/* @len bytes from the IP header to the end of the ICRC */
static u32 engine_icrc(struct myna_icrc_prefix *prefix, const u8 *ip, u32 len)
{
	u32 headers = ip_size(ip) + UDP_SIZE;

	return __le32_to_cpu(myna_icrc(prefix, get_unaligned_be16(ip + 4), ip + headers,
				       len - headers));
}

static u32 plain_crc(u32 crc, const u8 *bytes, u32 len)
{
	for (u32 bit = 0; bit < 8 * len; bit++)
		crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1 ? POLYNOMIAL : 0);
	return crc;
}

static u32 plain_icrc(const u8 *packet, u32 len)
{
	u8 *bytes = memset(world_alloc(LRH_SIZE + len), 0xff, LRH_SIZE);
	u8 *ip = memcpy(bytes + LRH_SIZE, packet, len), *udp = ip + ip_size(ip);

	if (is_ipv4(ip)) {
		ip[1] = 0xff;
		ip[8] = 0xff;
		memset(ip + 10, 0xff, 2);
	} else {
		ip[0] |= 0xf;
		memset(ip + 1, 0xff, 3);
		ip[7] = 0xff;
	}
	memset(udp + 6, 0xff, 2);
	udp[UDP_SIZE + 4] = 0xff;

	return ~plain_crc(U32_MAX, bytes, LRH_SIZE + len - MYNA_ICRC_SIZE);
}

/* One step of the CRC over a zero bit, undone. The polynomial's top bit shows what fell out. */
static u32 step_back(u32 crc)
{
	return crc >> 31 ? (crc ^ POLYNOMIAL) << 1 | 1 : crc << 1;
}

/* The two rules that wire/ip.c gives for its table */
static void icrc_table(void)
{
	for (int n = 0; n < 16; n++) {
		u8 from_id[2 + 14 + UDP_SIZE] = {};

		put_unaligned_be16(BIT(n), from_id);
		expect_eq(myna_icrc_flips[n], plain_crc(0, from_id, sizeof(from_id)));
	}
	for (int n = 0; n < 8; n++) {
		u32 crc = BIT(n);

		for (int bit = 0; bit < 32; bit++)
			crc = step_back(crc);
		expect_eq(myna_icrc_flips[16 + n], crc);
	}
}

/* A run of packets shares one prefix, whatever their ids, marks and sizes. */
static void icrc(void)
{
	u8 ip[40 + UDP_SIZE + MYNA_MAX_PACKET], *udp;
	struct myna_icrc_prefix prefix;
	u32 payload = 0;

	for (u32 i = 0; i < sizeof(ip); i++)
		ip[i] = rand64();
	ip[0] = sim_seed % 2 ? 0x45 : 0x60 | ip[0] >> 4;
	ip[is_ipv4(ip) ? 9 : 6] = 17;
	udp = ip + ip_size(ip);
	put_unaligned_be16(4791, udp + 2);
	prefix = prefix_of(ip);

	for (int n = 0; n < 8; n++) {
		u32 len;

		if (!n || chance(300))
			payload = UDP_SIZE + MYNA_BTH_SIZE + 4 * below(KIB) + MYNA_ICRC_SIZE;
		len = ip_size(ip) + payload;
		if (is_ipv4(ip))
			put_unaligned_be16(len, ip + 2);
		put_unaligned_be16(is_ipv4(ip) ? rand64() : payload, ip + 4);
		put_unaligned_be16(payload, udp + 4);
		udp[UDP_SIZE + 4] = rand64();
		expect_eq(engine_icrc(&prefix, ip, len), plain_icrc(ip, len));
	}
}

/* Any length and alignment gives the plain CRC, and no byte beyond it is stored. */
static void crc_copy(void)
{
	u32 len = below(chance(300) ? 20 : MYNA_MAX_MTU + 1), skew = below(64), crc = rand64();
	u8 *from = world_alloc(skew + len) + skew, *to = world_alloc(64 + len) + 64;

	for (u32 i = 0; i < len; i++)
		from[i] = rand64();
	expect_eq(myna_crc32(crc, from, len), plain_crc(crc, from, len));
	expect_eq(myna_crc32_copy(crc, to, from, len), plain_crc(crc, from, len));
	expect_true(!memcmp(to, from, len));
}

/* The file is a little-endian pcap of Ethernet frames, and those that are IP are RoCEv2. */
static void captured(void)
{
	const char *path = getenv("ROCE_FRAMES");
	u32 record[PCAP_RECORD / 4], checked = 0;
	u8 frame[2 * MYNA_MAX_PACKET];
	FILE *file;

	if (!path || !*path)
		skip("ROCE_FRAMES names no capture");
	file = fopen(path, "rb");
	expect(file && !fseek(file, PCAP_HEADER, SEEK_SET), "cannot read %s", path);

	while (fread(record, sizeof(record), 1, file)) {
		u32 len = record[2], sent;
		struct myna_icrc_prefix prefix;
		struct myna_pkt pkt;
		u8 *ip, *bth;
		u16 type;

		expect(len > ETH_ZLEN && len <= sizeof(frame) && fread(frame, len, 1, file),
		       "%s has a frame that is cut short, or no RoCE", path);
		type = get_unaligned_be16(frame + 2 * ETH_ALEN);
		if (type != ETH_P_IP && type != ETH_P_IPV6)
			continue;

		ip = frame + ETH_HLEN;
		bth = ip + ip_size(ip) + UDP_SIZE;
		memcpy(&sent, frame + len - sizeof(sent), sizeof(sent));
		prefix = prefix_of(ip);
		expect_eq(engine_icrc(&prefix, ip, len - ETH_HLEN), __le32_to_cpu(sent));
		expect_eq(myna_wire_parse(&pkt, bth, frame + len - bth), 0);
		checked++;
	}
	fclose(file);
	expect(checked, "%s has no RoCEv2 frame", path);
	printf("# %u frames\n", checked);
}

const struct test wire_tests[] = {
	{ "icrc", icrc, 10, "the ICRC of IPv4 and IPv6 packets is the specification's" },
	{ "icrc_table", icrc_table, U32_MAX, "the constants that adjust an ICRC can be derived" },
	{ "crc_copy", crc_copy, 1, "a copy that sums in the same pass gives the same CRC" },
	{ "captured", captured, U32_MAX, "frames from other implementations parse and check" },
	{}
};
