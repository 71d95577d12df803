/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the card's fuzz targets share. An input is a list of steps by the first guest. The
 * second is a bystander, whose function must still work afterwards.
 */
#ifndef CARD_FUZZ_H
#define CARD_FUZZ_H

#include "../fuzz/input.h"
#include "rig.h"

/* Each target has these. fuzz_finish() follows the last step. */
void fuzz_prepare(struct guest *guest);
void fuzz_step(struct guest *guest);
void fuzz_finish(struct guest *guest);

#endif
