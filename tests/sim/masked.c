// SPDX-License-Identifier: GPL-2.0
/* Masked atomics of 4 and 8 bytes, on RC and DC, against a model that works bit by bit. */
#include "cases.h"

#define AREA	24	/* bytes around the word, at both ends, that are compared */

static u64 model(const struct wr *wr, u64 old)
{
	const struct myna_atomic *args = &wr->atomic;
	bool equal = true, carry = false;
	u64 sum = 0, swapped = 0;

	for (u32 i = 0; i < (wr->narrow ? 32 : 64); i++) {
		u64 have = old >> i & 1, operand = args->swap_add >> i & 1;
		bool masked = args->swap_mask >> i & 1;

		sum |= ((have + operand + carry) & 1) << i;
		carry = have + operand + carry > 1 && !masked;
		swapped |= (masked ? operand : have) << i;
		equal &= !(args->compare_mask >> i & 1) || have == (args->compare >> i & 1);
	}
	if (wr->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA)
		return sum;
	return equal ? swapped : old;
}

static u64 random_mask(void)
{
	u64 masks[] = { 0, U64_MAX, rand64(), BIT_ULL(below(64)) | BIT_ULL(below(32)) };

	return masks[below(ARRAY_SIZE(masks))];
}

static void expect_area(const struct mr *mr, const u8 *wanted)
{
	u8 got[AREA];

	mr_read(mr, 0, got, AREA);
	expect_true(!memcmp(got, wanted, AREA));
}

static void one_atomic(struct end *a, struct end *b, u8 opcode, bool narrow)
{
	u32 offset = narrow ? one_of(8, 12) : 8;
	struct wr wr = wr_between(opcode, a, b, offset, narrow ? 4 : 8);
	u8 local[AREA] __aligned(8), remote[AREA] __aligned(8);
	u64 old;

	for (int i = 0; i < AREA; i++) {
		local[i] = rand64();
		remote[i] = rand64();
	}
	mr_write(a->mr, 0, local, AREA);
	mr_write(b->mr, 0, remote, AREA);
	old = narrow ? *(u32 *)(remote + offset) : *(u64 *)(remote + offset);

	wr.narrow = narrow;
	wr.atomic.swap_add = rand64();
	wr.atomic.swap_mask = random_mask();
	wr.atomic.compare_mask = random_mask();
	wr.atomic.compare = chance(500) ? old ^ (rand64() & ~wr.atomic.compare_mask) : rand64();
	expect_success(request(a->qp, &wr));

	/* The target is in host order. So is a result of 8 bytes, but one of 4 is big-endian. */
	if (narrow) {
		*(u32 *)(remote + offset) = model(&wr, old);
		put_unaligned_be32(old, local + offset);
	} else {
		*(u64 *)(remote + offset) = model(&wr, old);
		*(u64 *)(local + offset) = old;
	}
	expect_area(a->mr, local);
	expect_area(b->mr, remote);
}

static void masked_on(u8 st)
{
	struct end a, b;
	struct wr wr;

	user_pair_new(&a, &b, st);
	for (int i = 0; i < 20; i++) {
		one_atomic(&a, &b, MLX5_OPCODE_ATOMIC_MASKED_CS, i & 1);
		one_atomic(&a, &b, MLX5_OPCODE_ATOMIC_MASKED_FA, i & 1);
	}
	expect_eq(!!counter(a.host, MYNA_CNT_LOCAL_COPIES), a.host->local_copy);
	expect_eq(!net.sent, a.host->local_copy);

	/* A lost response is repeated, and the operation is not. */
	net.drop = 100;
	net.duplicate = 200;
	for (int i = 0; i < 20; i++)
		one_atomic(&a, &b, MLX5_OPCODE_ATOMIC_MASKED_FA, i & 1);
	net.drop = 0;

	/* The region's last word can be reached, and a misaligned word cannot. */
	wr = wr_between(MLX5_OPCODE_ATOMIC_MASKED_FA, &a, &b, b.mr->len - 4, 4);
	wr.narrow = true;
	expect_success(request(a.qp, &wr));
	wr.raddr -= 2;
	expect_outcome(request(a.qp, &wr), REMOTE_INVAL_REQ_ERR, PEER_NAK);
}

static void masked_rc(void)
{
	masked_on(MLX5_QP_ST_RC);
}

static void masked_dc(void)
{
	masked_on(MLX5_QP_ST_DCI);
}

const struct test masked_tests[] = {
	{ "masked_rc", masked_rc, 20, "masked atomics of 4 and 8 bytes change just their word" },
	{ "masked_dc", masked_dc, 20, "the same holds between a DCI and a DCT" },
	{}
};
