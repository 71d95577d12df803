/* SPDX-License-Identifier: GPL-2.0 */
/* Expected bytes as text: pairs of hex digits, spaces anywhere, and +N for N zeroes. */
#ifndef MYNA_KUNIT_BYTES_H
#define MYNA_KUNIT_BYTES_H

#include <kunit/test.h>
#include <linux/ctype.h>

#define MAX_BYTES	256

/* The result is zeroed up to MAX_BYTES, and lasts as long as the test. */
static inline u8 *parse_bytes(struct kunit *test, const char *text, size_t *size)
{
	u8 *bytes = kunit_kzalloc(test, MAX_BYTES, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	for (*size = 0; *(text = skip_spaces(text));) {
		KUNIT_ASSERT_LT(test, *size, MAX_BYTES);
		if (*text == '+') {
			size_t zeroes = 0;

			while (isdigit(*++text))
				zeroes = zeroes * 10 + *text - '0';
			*size += zeroes;
		} else {
			KUNIT_ASSERT_EQ(test, hex2bin(&bytes[(*size)++], text, 1), 0);
			text += 2;
		}
	}
	return bytes;
}

/* Returns how many bytes @text has. */
static inline size_t expect_bytes(struct kunit *test, const void *actual, const char *text)
{
	size_t size;
	u8 *expected = parse_bytes(test, text, &size);

	KUNIT_EXPECT_MEMEQ(test, actual, expected, size);
	return size;
}

#endif
