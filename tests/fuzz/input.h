/* SPDX-License-Identifier: GPL-2.0 */
/* A fuzzer's input, which goes on with zeroes after its end. */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include <platform.h>

void input_start(const u8 *data, size_t size);
bool input_left(void);
u8 take8(void);
u16 take16(void);
void take_patches(u8 *bytes, u32 size);

#endif
