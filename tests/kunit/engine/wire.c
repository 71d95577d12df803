// SPDX-License-Identifier: GPL-2.0
/* Packets against bytes written out from the InfiniBand specification and dc.rst. */
#include <net/checksum.h>

#include "bytes.h"
#include "fake_env.h"
#include "nic.h"

/* After the opcode: MigReq and no padding, the P_Key, the QP number and the PSN */
#define BTH	"40 ffff 00 123456 00 abcdef "
#define RETH	"1122334455667788 a1a2a3a4 00010203 "
#define ATOMIC	"1122334455667788 a1a2a3a4 2122232425262728 3132333435363738 "
#define MASKS	"4142434445464748 5152535455565758 "
#define AETH	"61 0a0b0c "
#define IMM	"c1c2c3c4 "
#define DETH	"80010000 00 654321 "
#define XRCETH	"00 0d0e0f "
#define DC(notice, format) \
	"d1d2d3d4d5d6d7d8 0102030405060708 e1e2e3e4" notice "654321" format "abcde0 f1f2f3f4 "

/* Every field has a value, so that one in the wrong packet shows. */
static const struct myna_pkt model = {
	.sqpn = 0x654321,
	.syndrome = MYNA_NAK_INVALID,
	.msn = 0x770a0b0c,
	.qkey = 0x80010000,
	.srqn = 0x0d0e0f,
	.rkey = 0xa1a2a3a4,
	.missing = 0x102,
	.dma_len = 0x010203,
	.imm = cpu_to_be32(0xc1c2c3c4),
	.va = 0x1122334455667788,
	.original = 0x6162636465666768,
	.atomic = {
		.swap_add = 0x2122232425262728, .compare = 0x3132333435363738,
		.swap_mask = 0x4142434445464748, .compare_mask = 0x5152535455565758,
	},
	.dc = {
		.key = 0xd1d2d3d4d5d6d7d8, .stamp = 0x0102030405060708, .nonce = 0xe1e2e3e4,
		.first_psn = 0xabcde0, .echo = 0xf1f2f3f4, .log_mtu = 10,
	},
};

struct vector {
	const char *name;
	u8 transport;
	u8 op;
	const char *bytes;
};

#define VECTOR(transport, op, bytes) { #transport " " #op, MYNA_##transport, IB_OPCODE_##op, bytes }

static const struct vector vectors[] = {
	VECTOR(RC, SEND_FIRST, "00" BTH),
	VECTOR(RC, SEND_MIDDLE, "01" BTH),
	VECTOR(RC, SEND_LAST, "02" BTH),
	VECTOR(RC, SEND_LAST_WITH_IMMEDIATE, "03" BTH IMM),
	VECTOR(RC, SEND_ONLY, "04" BTH),
	VECTOR(RC, SEND_ONLY_WITH_IMMEDIATE, "05" BTH IMM),
	VECTOR(RC, RDMA_WRITE_FIRST, "06" BTH RETH),
	VECTOR(RC, RDMA_WRITE_MIDDLE, "07" BTH),
	VECTOR(RC, RDMA_WRITE_LAST, "08" BTH),
	VECTOR(RC, RDMA_WRITE_LAST_WITH_IMMEDIATE, "09" BTH IMM),
	VECTOR(RC, RDMA_WRITE_ONLY, "0a" BTH RETH),
	VECTOR(RC, RDMA_WRITE_ONLY_WITH_IMMEDIATE, "0b" BTH RETH IMM),
	VECTOR(RC, RDMA_READ_REQUEST, "0c" BTH RETH),
	VECTOR(RC, RDMA_READ_RESPONSE_FIRST, "0d" BTH AETH),
	VECTOR(RC, RDMA_READ_RESPONSE_MIDDLE, "0e" BTH),
	VECTOR(RC, RDMA_READ_RESPONSE_LAST, "0f" BTH AETH),
	VECTOR(RC, RDMA_READ_RESPONSE_ONLY, "10" BTH AETH),
	VECTOR(RC, ACKNOWLEDGE, "11" BTH AETH),
	VECTOR(RC, ATOMIC_ACKNOWLEDGE, "12" BTH AETH "6162636465666768"),
	VECTOR(RC, COMPARE_SWAP, "13" BTH ATOMIC),
	VECTOR(RC, FETCH_ADD, "14" BTH ATOMIC),
	VECTOR(RC, SEND_LAST_WITH_INVALIDATE, "16" BTH IMM),
	VECTOR(RC, SEND_ONLY_WITH_INVALIDATE, "17" BTH IMM),
	VECTOR(UC, RDMA_WRITE_ONLY_WITH_IMMEDIATE, "2b" BTH RETH IMM),
	VECTOR(UD, SEND_ONLY, "64" BTH DETH),
	VECTOR(UD, SEND_ONLY_WITH_IMMEDIATE, "65" BTH DETH IMM),
	VECTOR(XRC, SEND_MIDDLE, "a1" BTH XRCETH),
	VECTOR(XRC, RDMA_WRITE_ONLY_WITH_IMMEDIATE, "ab" BTH XRCETH RETH IMM),
	VECTOR(XRC, ACKNOWLEDGE, "b1" BTH AETH),
	VECTOR(DC, RDMA_WRITE_ONLY_WITH_IMMEDIATE, "cb" BTH DC("00", "1a") RETH IMM),
	VECTOR(DC, ACKNOWLEDGE, "d1" BTH DC("00", "1a") AETH),
	VECTOR(DC, FETCH_ADD, "d4" BTH DC("00", "1a") ATOMIC),
	{ "DC notice", MYNA_DC, MYNA_OP_DC_CONTROL, "df" BTH DC("01", "1a") },
	{ "masked swap", MYNA_RC, MYNA_OP_MASKED_SWAP, "e0" BTH ATOMIC MASKS },
	{ "masked add", MYNA_RC, MYNA_OP_MASKED_ADD, "e1" BTH ATOMIC MASKS },
	{ "narrow swap", MYNA_RC, MYNA_OP_NARROW_SWAP, "e5" BTH ATOMIC MASKS },
	{ "narrow add", MYNA_RC, MYNA_OP_NARROW_ADD, "e6" BTH ATOMIC MASKS },
	{ "DC masked swap", MYNA_DC, MYNA_OP_MASKED_SWAP, "d8" BTH DC("00", "1a") ATOMIC MASKS },
	{ "DC masked add", MYNA_DC, MYNA_OP_MASKED_ADD, "d9" BTH DC("00", "1a") ATOMIC MASKS },
	{ "DC narrow swap", MYNA_DC, MYNA_OP_NARROW_SWAP, "dd" BTH DC("00", "1a") ATOMIC MASKS },
	{ "DC narrow add", MYNA_DC, MYNA_OP_NARROW_ADD, "de" BTH DC("00", "1a") ATOMIC MASKS },
	{ "hole", MYNA_RC, MYNA_OP_HOLE, "e2" BTH "00000102" },
	{ "keep", MYNA_RC, MYNA_OP_KEEP, "e3" BTH },
	{ "CNP", MYNA_RC, MYNA_OP_CNP, "81 00 ffff 40 123456 00 abcdef +16" },
};

KUNIT_ARRAY_PARAM_DESC(vector, vectors, name);

static struct myna_pkt packet_of(u8 transport, u8 op)
{
	struct myna_pkt pkt = model;

	/* The engine counts PSNs in 32 bits. */
	myna_pkt_init(&pkt, transport, op, 0x123456, 0x99abcdef);
	pkt.dc.notice = op == MYNA_OP_DC_CONTROL ? MYNA_DC_BUSY : MYNA_DC_DATA;
	return pkt;
}

static void expect_built(struct kunit *test, const struct myna_pkt *pkt, const char *text)
{
	u8 built[128];
	u8 *payload = myna_wire_build(pkt, memset(built, 0xee, sizeof(built)));
	size_t size = expect_bytes(test, built, text);

	KUNIT_EXPECT_EQ(test, payload - built, size);
	KUNIT_EXPECT_EQ(test, myna_wire_size(pkt), size + 4);
}

static void headers(struct kunit *test)
{
	const struct vector *vector = test->param_value;
	struct myna_pkt pkt = packet_of(vector->transport, vector->op);
	size_t size;
	u8 *bytes = parse_bytes(test, vector->bytes, &size);

	expect_built(test, &pkt, vector->bytes);

	/* Building is right, so it gives these bytes again only if parsing found every field. */
	memset(&pkt, 0, sizeof(pkt));
	KUNIT_ASSERT_EQ(test, myna_wire_parse(&pkt, bytes, size + 4), 0);
	expect_built(test, &pkt, vector->bytes);

	/* Each copy is exactly as long as it claims, so KASAN sees a read past its end. */
	for (size_t cut = 4; cut <= size; cut += 4) {
		u8 *stump = kmemdup(bytes, cut, GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, stump);
		KUNIT_EXPECT_EQ(test, myna_wire_parse(&pkt, stump, cut), MYNA_CNT_DROP_MALFORMED);
		kfree(stump);
	}
}

static void flags_and_padding(struct kunit *test)
{
	struct myna_pkt pkt = packet_of(MYNA_RC, IB_OPCODE_SEND_ONLY);
	u8 packet[24];

	pkt.solicited = true;
	pkt.ack_req = true;
	pkt.len = 5;
	memcpy(myna_wire_build(&pkt, memset(packet, 0xee, sizeof(packet))), "hello", 5);
	expect_bytes(test, packet, "04 f0 ffff 00 123456 80 abcdef 68656c6c6f 000000 eeeeeeee");
	KUNIT_EXPECT_EQ(test, myna_wire_size(&pkt), 24);

	memset(&pkt, 0, sizeof(pkt));
	KUNIT_ASSERT_EQ(test, myna_wire_parse(&pkt, packet, 24), 0);
	KUNIT_EXPECT_TRUE(test, pkt.solicited && pkt.ack_req);
	KUNIT_EXPECT_EQ(test, pkt.len, 5);
	KUNIT_EXPECT_PTR_EQ(test, pkt.data.flat, &packet[12]);
}

static void odd_packets(struct kunit *test)
{
	static const struct {
		const char *name;
		const char *bytes;	/* without the ICRC */
		int verdict;
	} odd[] = {
		{ "no MigReq", "04 00 ffff 00 123456 00 abcdef", 0 },
		{ "limited P_Key", "04 40 7fff 00 123456 00 abcdef", 0 },
		{ "other P_Key", "04 40 8001 00 123456 00 abcdef", MYNA_CNT_DROP_PKEY },
#define MALFORMED(name, bytes) { name, bytes, MYNA_CNT_DROP_MALFORMED }
		MALFORMED("version 1", "04 41 ffff 00 123456 00 abcdef"),
		MALFORMED("padding alone", "04 70 ffff 00 123456 00 abcdef"),
		MALFORMED("not whole words", "04" BTH "01"),
		MALFORMED("ACK with payload", "11" BTH AETH "01020304"),
		MALFORMED("READ with payload", "0c" BTH RETH "01020304"),
		MALFORMED("DC version 2", "c4" BTH DC("00", "2a")),
		MALFORMED("DC MTU 128", "c4" BTH DC("00", "17")),
		MALFORMED("DC MTU 8192", "c4" BTH DC("00", "1d")),
		MALFORMED("DC request with a notice", "c4" BTH DC("01", "1a")),
		MALFORMED("DC notice of nothing", "df" BTH DC("00", "1a")),
		MALFORMED("DC notice 7", "df" BTH DC("07", "1a")),
		MALFORMED("DC stamp 2^62", "c4" BTH "+8 40 +15 1a +7"),
	};
	struct myna_pkt pkt;

	for (int i = 0; i < ARRAY_SIZE(odd); i++) {
		size_t size;
		u8 *bytes = parse_bytes(test, odd[i].bytes, &size);

		KUNIT_EXPECT_EQ_MSG(test, myna_wire_parse(&pkt, bytes, size + 4), odd[i].verdict,
				    "%s", odd[i].name);
	}
}

static void payload_ends_at_4096(struct kunit *test)
{
	u8 *packet = kunit_kzalloc(test, 12 + 4100 + 4, GFP_KERNEL);
	struct myna_pkt pkt;

	KUNIT_ASSERT_NOT_NULL(test, packet);
	put_unaligned_be32(0x0440ffff, packet);
	KUNIT_EXPECT_EQ(test, myna_wire_parse(&pkt, packet, 12 + 4096 + 4), 0);
	KUNIT_EXPECT_EQ(test, myna_wire_parse(&pkt, packet, 12 + 4100 + 4),
			MYNA_CNT_DROP_MALFORMED);
}

static bool is_defined(u8 opcode)
{
	switch (opcode) {
	case 0x00 ... 0x14:
	case 0x16 ... 0x17:
	case 0x20 ... 0x2b:
	case 0x64 ... 0x65:
	case 0x81:
	case 0xa0 ... 0xb4:
	case 0xb6 ... 0xb7:
	case 0xc0 ... 0xd4:
	case 0xd6 ... 0xd9:
	case 0xdd ... 0xe3:
	case 0xe5 ... 0xe6:
		return true;
	default:
		return false;
	}
}

static void only_defined_opcodes_parse(struct kunit *test)
{
	struct myna_pkt pkt;
	size_t size;
	u8 *packet = parse_bytes(test, "00" BTH DC("00", "1a"), &size);

	for (int opcode = 0; opcode <= 0xff; opcode++) {
		bool parses = false;

		packet[0] = opcode;
		packet[12 + 20] = opcode == 0xdf;
		for (size = 16; size <= 96; size += 4)
			parses |= !myna_wire_parse(&pkt, packet, size);
		KUNIT_EXPECT_EQ_MSG(test, parses, is_defined(opcode), "opcode %#x", opcode);
	}
}

static const union ib_gid v4_from = { .raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 } };
static const union ib_gid v4_to = { .raw = { [10] = 0xff, 0xff, 198, 51, 100, 2 } };
static const union ib_gid v6_from = { .raw = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 } };
static const union ib_gid v6_to = { .raw = { 0x20, 0x01, 0x0d, 0xb8, [15] = 2 } };

#define V4_ADDRESSES	"c0000201 c6336402 "
#define V6_ADDRESSES	"20010db8 +11 01 20010db8 +11 02 "

/* Ethernet's CRC from its definition, one bit at a time */
static u32 crc_by_bits(const u8 *bytes, size_t size)
{
	u32 crc = U32_MAX;

	for (size_t bit = 0; bit < 8 * size; bit++)
		crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
	return ~crc;
}

/* Every length at which it changes its way, at every alignment, and a whole packet */
static void crc_by_shifts(struct kunit *test)
{
	u8 *bytes = kunit_kmalloc(test, MYNA_MAX_PACKET, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	get_random_bytes(bytes, MYNA_MAX_PACKET);
	for (int len = 0; len < 140; len++)
		KUNIT_EXPECT_EQ(test, ~myna_crc32_by_shifts(U32_MAX, bytes + len / 8, len),
				crc_by_bits(bytes + len / 8, len));
	KUNIT_EXPECT_EQ(test, ~myna_crc32_by_shifts(myna_crc32_by_shifts(U32_MAX, bytes, 99),
						    bytes + 99, MYNA_MAX_PACKET - 99),
			crc_by_bits(bytes, MYNA_MAX_PACKET));
}

static void crc_while_copying(struct kunit *test)
{
	u8 from[160], to[sizeof(from)];

	get_random_bytes(from, sizeof(from));
	for (int len = 0; len < 140; len++) {
		memset(to, 0, sizeof(to));
		KUNIT_EXPECT_EQ(test, ~myna_crc32_copy(U32_MAX, to + 3, from + len / 8, len),
				crc_by_bits(from + len / 8, len));
		KUNIT_EXPECT_MEMEQ(test, to + 3, from + len / 8, len);
		KUNIT_EXPECT_NULL(test, memchr_inv(to + 3 + len, 0, sizeof(to) - 3 - len));
	}
}

/* @covered is what annex A17 has the ICRC cover: ones for an LRH, and for each variant field. */
static void expect_icrc(struct kunit *test, struct myna_icrc_prefix *prefix, u16 ip_id,
			const char *packet, const char *covered)
{
	size_t size, covered_size;
	u8 *masked = parse_bytes(test, covered, &covered_size);
	u8 *bytes = parse_bytes(test, packet, &size);

	KUNIT_EXPECT_EQ(test, le32_to_cpu(myna_icrc(prefix, ip_id, bytes, size + 4)),
			crc_by_bits(masked, covered_size));
}

#define NO_LRH			"ffffffffffffffff "
#define MASKED_BTH(opcode)	opcode "40 ffff ff 123456 00 abcdef "

static void icrc(struct kunit *test)
{
	struct myna_icrc_prefix prefix;

	KUNIT_ASSERT_EQ(test, crc_by_bits("123456789", 9), 0xcbf43926);

	myna_icrc_prefix(&prefix, &v4_from, &v4_to, 0xc123, 0x4000);
	expect_icrc(test, &prefix, 0x1234, "0a" BTH RETH "01020304",
		    NO_LRH "45 ff 0040 1234 4000 ff 11 ffff" V4_ADDRESSES "c123 12b7 002c ffff"
		    MASKED_BTH("0a") RETH "01020304");
	/* The same prefix serves the next packet, here one with congestion marks. */
	expect_icrc(test, &prefix, 0x1235, "04 40 ffff c0 123456 00 abcdef",
		    NO_LRH "45 ff 002c 1235 4000 ff 11 ffff" V4_ADDRESSES "c123 12b7 0018 ffff"
		    MASKED_BTH("04"));

	myna_icrc_prefix(&prefix, &v6_from, &v6_to, 0xc123, 0);
	expect_icrc(test, &prefix, 0x1234, "11" BTH AETH,
		    NO_LRH "6fffffff 001c 11 ff" V6_ADDRESSES "c123 12b7 001c ffff"
		    MASKED_BTH("11") AETH);
}

static void grh_of_a_datagram(struct kunit *test)
{
	struct myna_path from = { .dgid = v6_from, .flow_label = 0x12345, .tclass = 0xb8 };
	u8 grh[MYNA_GRH_SIZE] __aligned(4);

	from.hop_limit = 63;
	myna_wire_grh(grh, &from, &v6_to, 100);
	expect_bytes(test, grh, "6b812345 006c 11 3f" V6_ADDRESSES);

	from.dgid = v4_from;
	myna_wire_grh(grh, &from, &v4_to, 100);
	expect_bytes(test, grh, "+20 45 b8 0080 0000 4000 3f 11");
	expect_bytes(test, grh + 32, V4_ADDRESSES);
	KUNIT_EXPECT_FALSE(test, ip_fast_csum(grh + 20, 5));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(headers, vector_gen_params),
	KUNIT_CASE(flags_and_padding),
	KUNIT_CASE(odd_packets),
	KUNIT_CASE(payload_ends_at_4096),
	KUNIT_CASE(only_defined_opcodes_parse),
	KUNIT_CASE(crc_by_shifts),
	KUNIT_CASE(crc_while_copying),
	KUNIT_CASE(icrc),
	KUNIT_CASE(grh_of_a_datagram),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_nic_wire",
	.test_cases = cases,
};

kunit_test_suite(suite);
