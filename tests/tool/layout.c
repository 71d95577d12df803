// SPDX-License-Identifier: GPL-2.0
/* Compiles only if the myna command finds each field where the adapter puts it. */
#include <assert.h>
#include <stddef.h>

/* All that mlx5_ifc.h needs of the kernel */
#define u8				char
#define BIT(n)				(1UL << (n))
#define BIT_ULL(n)			(1ULL << (n))
#define DECLARE_FLEX_ARRAY(type, name)	type name[0]

#include <myna/ifc.h>

#include "../../scripts/myna/layout.h"

#define CHECK(context, member, bit, width) \
	static_assert(offsetof(struct mlx5_ifc_##context##_bits, member) == (bit) && \
		      sizeof(((struct mlx5_ifc_##context##_bits *)0)->member) == (width), \
		      #context "." #member " has moved");
FIELDS(CHECK)

static_assert(DUMP_VERSION == MYNA_DUMP_VERSION, "the command decodes another version");
