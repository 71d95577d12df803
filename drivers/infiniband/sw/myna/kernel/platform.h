/* SPDX-License-Identifier: GPL-2.0 */
/* The engine's platform when it runs in the kernel; see engine/env.h. */
#ifndef MYNA_PLATFORM_H
#define MYNA_PLATFORM_H

#include <linux/atomic.h>
#include <linux/crc32.h>
#include <linux/hrtimer.h>
#include <linux/jhash.h>
#include <linux/list.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/random.h>
#include <linux/rwsem.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/xarray.h>
#include <myna/compat.h>
#include <rdma/ib_verbs.h>
#include "sched/place.h"

struct myna_task_env {
	struct myna_place place;
	u64 expires;		/* U64_MAX while the timer is off */
	struct hrtimer timer;
};

static inline u64 myna_now(void)
{
	return ktime_get_ns();
}

static inline u64 myna_wall_clock(void)
{
	return ktime_get_real_ns();
}

struct myna_engine;

/* ib_core is given no DMA device, so a DMA address is a kernel pointer. */
static inline void *myna_dma_map(struct myna_engine *eng, u64 addr, u32 *len, bool write)
{
	return (void *)(uintptr_t)addr;
}

/* Below so many bytes, no faster method of summing repays its set-up. */
#define MYNA_CRC_BULK	256

/* The kernel's own methods cannot copy as they sum. */
extern bool myna_crc32_shifts_chosen;
#define myna_crc32_copy_pays(len)	((len) >= MYNA_CRC_BULK && myna_crc32_shifts_chosen)

u32 myna_crc32_copy(u32 crc, void *to, const void *from, size_t len);

typedef u32 (*myna_crc_fn_t)(u32 crc, const void *data, size_t len);
extern myna_crc_fn_t myna_crc32_bulk;

static inline u32 myna_crc32(u32 crc, const void *data, size_t len)
{
	return len < MYNA_CRC_BULK ? crc32_le(crc, data, len) : myna_crc32_bulk(crc, data, len);
}

#endif
