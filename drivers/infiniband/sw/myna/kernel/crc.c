// SPDX-License-Identifier: GPL-2.0
/* CRC-32 by the fastest means that this machine has. */
#include <crypto/hash.h>
#include "nic.h"

#define TRIALS		8

static struct crypto_shash *pclmul;
bool myna_crc32_shifts_chosen __read_mostly;

static u32 library_crc32(u32 crc, const void *data, size_t len)
{
	return crc32_le(crc, data, len);
}

myna_crc_fn_t myna_crc32_bulk __read_mostly = library_crc32;

/* Before 6.14, x86 offers its carry-less multiplication only as a hash. */
static u32 hash_crc32(u32 crc, const void *data, size_t len)
{
	SHASH_DESC_ON_STACK(desc, pclmul);

	desc->tfm = pclmul;
	crypto_shash_import(desc, &crc);
	crypto_shash_update(desc, data, len);
	crypto_shash_export(desc, &crc);
	return crc;
}

/*
 * For CPUs with no instruction to help, which many guests are given.
 *
 * x^300 + x^155 + x^117 + x^89 + 1 is a multiple of the CRC's polynomial, as Sam
 * Russell's "Chorba" paper notes. So a bit can be taken out of the message if it
 * is added to those 145, 183, 211 and 300 places later. That clears a word with
 * eight shifts, and leaves only the last five for the library's tables.
 *
 * With @copies, each word is also stored at @to, and the sum is of what has been stored.
 */
static __always_inline u32 shift_out(u32 crc, bool copies, void *to, const void *data, size_t len)
{
	u64 carry[5] = { crc };
	__le64 last[5];

	for (; len >= sizeof(last) + sizeof(u64); len -= sizeof(u64), data += sizeof(u64)) {
		u64 word = get_unaligned_le64(data);

		if (copies) {
			put_unaligned_le64(word, to);
			to += sizeof(u64);
		}
		word ^= carry[0];
		carry[0] = carry[1];
		carry[1] = carry[2] ^ word << 17 ^ word << 55;
		carry[2] = carry[3] ^ word >> 47 ^ word >> 9 ^ word << 19;
		carry[3] = carry[4] ^ word >> 45 ^ word << 44;
		carry[4] = word >> 20;
	}
	if (copies)
		data = memcpy(to, data, len);
	if (len < sizeof(last))
		return crc32_le(crc, data, len);

	for (int i = 0; i < ARRAY_SIZE(last); i++)
		last[i] = cpu_to_le64(get_unaligned_le64(data + i * sizeof(u64)) ^ carry[i]);

	crc = crc32_le(0, (u8 *)last, sizeof(last));
	return len > sizeof(last) ? crc32_le(crc, data + sizeof(last), len - sizeof(last)) : crc;
}

u32 myna_crc32_by_shifts(u32 crc, const void *data, size_t len)
{
	return shift_out(crc, false, NULL, data, len);
}

u32 myna_crc32_copy(u32 crc, void *to, const void *from, size_t len)
{
	return shift_out(crc, true, to, from, len);
}

static u64 best_time(myna_crc_fn_t method)
{
	u64 best = U64_MAX;

	for (int i = 0; i < TRIALS; i++) {
		u64 start = ktime_get_ns();
		u32 crc = method(i, page_address(ZERO_PAGE(0)), MYNA_MAX_MTU);

		barrier_data(crc);
		best = min(best, ktime_get_ns() - start);
	}
	return best;
}

static void consider(myna_crc_fn_t method)
{
	if (best_time(method) < best_time(myna_crc32_bulk))
		myna_crc32_bulk = method;
}

/* A CPU's flags do not tell: an emulator's multiplication is slower than a table. */
void myna_crc_init(void)
{
	struct crypto_shash *hash = ERR_PTR(-ENOENT);

	consider(myna_crc32_by_shifts);
#ifdef CONFIG_X86
	if (boot_cpu_has(X86_FEATURE_PCLMULQDQ))
		hash = crypto_alloc_shash("crc32-pclmul", 0, 0);
#endif
	if (!IS_ERR(hash)) {
		pclmul = hash;
		consider(hash_crc32);
	}
	myna_crc32_shifts_chosen = myna_crc32_bulk == myna_crc32_by_shifts;
}

void myna_crc_exit(void)
{
	if (IS_ENABLED(CONFIG_X86) && pclmul)
		crypto_free_shash(pclmul);
}
