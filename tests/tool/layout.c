// SPDX-License-Identifier: GPL-2.0
/* Compiles only if the myna command finds each field where the adapter puts it. */
#include <assert.h>
#include <stddef.h>

#include <myna/dump.h>

#include "../../scripts/myna/layout.h"

enum { FIELDS(FIELD_CHECK) };

static_assert(DUMP_VERSION == MYNA_DUMP_VERSION, "the command decodes another version");
