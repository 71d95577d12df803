// SPDX-License-Identifier: GPL-2.0
/*
 * What ISA-L lacks: a CRC-32 that copies as it sums, and one that is quick for a header.
 *
 * A CRC is a remainder, so 128 bits can be taken out of a message if their product with
 * x^n mod P is added to the bits n places later. This "folding" needs only carry-less
 * multiplication, and takes its input from the registers that the copy has loaded anyway.
 */
#include <platform.h>

size_t crc32_copy_from = SIZE_MAX;

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE		__attribute__((__target__("avx512f,vpclmulqdq,pclmul")))
#define VECTOR		sizeof(__m512i)
#define ROUND		(4 * VECTOR)	/* four sums hide the latency of a multiplication */

/* To fold by n bits: x^(n - 32) and x^(n + 32) mod P, bit-reflected in 33 bits */
#define BY_2048		_mm_set_epi64x(0x1322d1430, 0x11542778a)
#define BY_1024		_mm_set_epi64x(0x14a7fe880, 0x1e88ef372)
#define BY_512		_mm_set_epi64x(0x1c6e41596, 0x154442bd4)
#define BY_256		_mm_set_epi64x(0x15a546366, 0x0f1da05aa)
#define BY_128		_mm_set_epi64x(0x0ccaa009e, 0x1751997d0)
/* Likewise x^64 mod P; and for Barrett's reduction, the quotient x^64 / P with P itself */
#define X_64		_mm_set_epi64x(0, 0x163cd6124)
#define BARRETT		_mm_set_epi64x(0x1f7011641, 0x1db710641)
#define LOW_32		_mm_set_epi64x(0, U32_MAX)

#define XOR_OF_THREE	0x96		/* as a truth table */

static WIDE __m512i fold(__m512i sum, __m128i by, __m512i next)
{
	__m512i factors = _mm512_broadcast_i32x4(by);

	return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(sum, factors, 0x00),
					 _mm512_clmulepi64_epi128(sum, factors, 0x11), next,
					 XOR_OF_THREE);
}

static WIDE __m128i fold_lane(__m128i sum, __m128i by, __m128i next)
{
	return _mm_clmulepi64_si128(sum, by, 0x00) ^ _mm_clmulepi64_si128(sum, by, 0x11) ^ next;
}

/* Barrett's reduction of the low 64 bits to their remainder */
static WIDE u32 remainder_of(__m128i x)
{
	__m128i quotient = _mm_clmulepi64_si128(x & LOW_32, BARRETT, 0x10) & LOW_32;

	return _mm_extract_epi32(_mm_clmulepi64_si128(quotient, BARRETT, 0x00) ^ x, 1);
}

/* The CRC of the 64 bytes in @sum */
static WIDE u32 reduce(__m512i sum)
{
	__m128i x;

	x = fold_lane(fold_lane(_mm512_extracti32x4_epi32(sum, 0), BY_256,
				_mm512_extracti32x4_epi32(sum, 2)), BY_128,
		      fold_lane(_mm512_extracti32x4_epi32(sum, 1), BY_256,
				_mm512_extracti32x4_epi32(sum, 3)));
	x = _mm_clmulepi64_si128(x, BY_128, 0x10) ^ _mm_srli_si128(x, 8);
	x = _mm_clmulepi64_si128(x & LOW_32, X_64, 0x00) ^ _mm_srli_si128(x, 4);
	return remainder_of(x);
}

static WIDE u32 sum_words(u32 crc, const u32 *words, size_t count)
{
	while (count--)
		crc = remainder_of(_mm_cvtsi32_si128(crc ^ get_unaligned(words++)));
	return crc;
}

/* The source is loaded exactly once, so that the sum is of what was stored. */
static WIDE __m512i move(u8 *to, const u8 *from, size_t at)
{
	__m512i bytes = *(const volatile __m512i_u *)(from + at);

	_mm512_storeu_si512(to + at, bytes);
	return bytes;
}

/* @len is a multiple of VECTOR, and at least ROUND. */
static WIDE u32 copy_vectors(u32 crc, u8 *to, const u8 *from, size_t len)
{
	__m512i a = move(to, from, 0) ^ _mm512_zextsi128_si512(_mm_cvtsi32_si128(crc));
	__m512i b = move(to, from, VECTOR);
	__m512i c = move(to, from, 2 * VECTOR);
	__m512i d = move(to, from, 3 * VECTOR);
	size_t at = ROUND;

	for (; len - at >= ROUND; at += ROUND) {
		a = fold(a, BY_2048, move(to, from, at));
		b = fold(b, BY_2048, move(to, from, at + VECTOR));
		c = fold(c, BY_2048, move(to, from, at + 2 * VECTOR));
		d = fold(d, BY_2048, move(to, from, at + 3 * VECTOR));
	}
	a = fold(fold(a, BY_1024, c), BY_512, fold(b, BY_1024, d));
	for (; at < len; at += VECTOR)
		a = fold(a, BY_512, move(to, from, at));
	return reduce(a);
}

static __attribute__((__constructor__)) void probe(void)
{
	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq"))
		crc32_copy_from = ROUND;
}
#endif

u32 crc32_short(u32 crc, const void *data, size_t len)
{
#ifdef __x86_64__
	if (myna_crc32_copy_pays(ROUND) && !(len % sizeof(u32)))
		return sum_words(crc, data, len / sizeof(u32));
#endif
	return ~crc32_gzip_refl(~crc, data, len);
}

u32 myna_crc32_copy(u32 crc, void *to, const void *from, size_t len)
{
	size_t done = 0;

#ifdef __x86_64__
	if (myna_crc32_copy_pays(len)) {
		done = len - len % VECTOR;
		crc = copy_vectors(crc, to, from, done);
	}
#endif
	if (done == len)
		return crc;
	return myna_crc32(crc, memcpy(to + done, from + done, len - done), len - done);
}
