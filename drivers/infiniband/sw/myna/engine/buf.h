/* SPDX-License-Identifier: GPL-2.0 */
/* Memory as requests name it, and the only way to reach it. */
#ifndef MYNA_BUF_H
#define MYNA_BUF_H

#include <myna/desc.h>

struct myna_engine;

/* On whose behalf a key is used */
struct myna_owner {
	struct myna_engine *eng;
	u32 pd;
	u32 qpn;
	bool privileged;
};

/*
 * The engine's own memory at @flat, or a list of keyed ranges, which is checked
 * against @owner and @access (one MLX5_PERM_* bit) at every use. With both, the
 * first @head bytes are flat.
 */
struct myna_buf {
	u8 *flat;
	const struct mlx5_wqe_data_seg *sge;
	const struct myna_owner *owner;
	u32 offset;
	u16 head;
	u8 nsge;
	u8 access;
};

static inline struct myna_buf myna_buf_flat(void *ptr)
{
	return (struct myna_buf){ .flat = ptr };
}

static inline struct myna_buf myna_buf_keyed(const struct myna_owner *owner,
					     const struct mlx5_wqe_data_seg *sge,
					     u8 nsge, u32 offset, u8 access)
{
	return (struct myna_buf){
		.sge = sge, .owner = owner, .offset = offset, .nsge = nsge, .access = access,
	};
}

static inline struct mlx5_wqe_data_seg myna_range(u32 key, u64 addr, u32 len)
{
	return (struct mlx5_wqe_data_seg){
		.byte_count = cpu_to_be32(len), .lkey = cpu_to_be32(key), .addr = cpu_to_be64(addr),
	};
}

/* Added to the cause that myna_copy() returns, if its source is at fault */
#define MYNA_SOURCE_FAULT	0x100

struct myna_atomic;

/* Each returns 0 or an enum myna_cause. */
int myna_copy(const struct myna_buf *dst, const struct myna_buf *src, u32 len);
int myna_check(const struct myna_buf *buf, u32 len);
int myna_atomic_apply(const struct myna_buf *buf, u8 op, const struct myna_atomic *args,
		      u64 *original);

#endif
