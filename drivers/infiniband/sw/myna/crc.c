// SPDX-License-Identifier: GPL-2.0
/* CRC-32 by the fastest means that the kernel has. */
#include <crypto/hash.h>
#include <linux/crc32.h>
#include "nic.h"

/* Below this, saving the vector registers costs more than they gain. */
#define MIN_ACCELERATED	256

/*
 * Before 6.14, x86 offers its carry-less multiplication only as a hash. On
 * later kernels and other machines, crc32_le() is itself accelerated.
 */
static struct crypto_shash *accelerated;

/* Out of line, so that only this path pays for clearing the descriptor. */
static noinline u32 hash_crc32(u32 crc, const void *data, size_t len)
{
	SHASH_DESC_ON_STACK(desc, accelerated);

	desc->tfm = accelerated;
	crypto_shash_import(desc, &crc);
	crypto_shash_update(desc, data, len);
	crypto_shash_export(desc, &crc);
	return crc;
}

u32 myna_crc32(u32 crc, const void *data, size_t len)
{
	if (IS_ENABLED(CONFIG_X86) && accelerated && len >= MIN_ACCELERATED)
		return hash_crc32(crc, data, len);
	return crc32_le(crc, data, len);
}

void myna_crc_init(void)
{
#ifdef CONFIG_X86
	struct crypto_shash *hash;

	if (!boot_cpu_has(X86_FEATURE_PCLMULQDQ))
		return;

	hash = crypto_alloc_shash("crc32-pclmul", 0, 0);
	if (!IS_ERR(hash))
		accelerated = hash;
#endif
}

void myna_crc_exit(void)
{
	if (IS_ENABLED(CONFIG_X86) && accelerated)
		crypto_free_shash(accelerated);
}
