// SPDX-License-Identifier: GPL-2.0
/* Reading a fuzzer's input. */
#include "input.h"

static const u8 *input, *input_end;

void input_start(const u8 *data, size_t size)
{
	input = data;
	input_end = data + size;
}

bool input_left(void)
{
	return input < input_end;
}

u8 take8(void)
{
	return input < input_end ? *input++ : 0;
}

u16 take16(void)
{
	u16 low = take8();

	return take8() << 8 | low;
}

/* Change a few short runs of @bytes. */
void take_patches(u8 *bytes, u32 size)
{
	for (u32 n = take8() % 8; n && size; n--) {
		u32 how = take16(), at = (how & 0x7ff) % size;

		for (u32 len = (how >> 11 & 7) + 1; len && at < size; len--, at++)
			bytes[at] = take8() + (how >> 15 ? bytes[at] : 0);
	}
}
