/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's types and small helpers, enough for its real headers to compile natively. */
#ifndef NATIVE_PRELUDE_H
#define NATIVE_PRELUDE_H

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <asm/byteorder.h>
#include <linux/types.h>

#define u8	__u8
#define u16	__u16
#define u32	__u32
#define u64	__u64
#define s32	__s32
#define s64	__s64

#define U8_MAX			UINT8_MAX
#define U16_MAX			UINT16_MAX
#define U32_MAX			UINT32_MAX
#define U64_MAX			ULLONG_MAX
#define NSEC_PER_USEC		1000L
#define NSEC_PER_MSEC		1000000L
#define NSEC_PER_SEC		1000000000L
#define PAGE_SHIFT		12
#define PAGE_SIZE		4096UL

#define __acquires(...)
#define __releases(...)
#define __force
#define __iomem
#define __percpu
#define __printf(format, first)	__attribute__((__format__(printf, format, first)))
#define __packed		__attribute__((__packed__))
#define __aligned(bytes)	__attribute__((__aligned__(bytes)))
#define __noreturn		__attribute__((__noreturn__))
#define noinline		__attribute__((__noinline__))
#define fallthrough		__attribute__((__fallthrough__))
#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)

#define struct_group(name, ...)	union { struct { __VA_ARGS__ }; struct { __VA_ARGS__ } name; }
#define DECLARE_FLEX_ARRAY	__DECLARE_FLEX_ARRAY
#define BUILD_BUG_ON(wrong)	_Static_assert(!(wrong), #wrong)
#define static_assert(right)	_Static_assert(right, #right)
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define sizeof_field(t, member)	sizeof((*(typeof(t) *)0).member)
#define container_of(p, t, m)	((typeof(t) *)((uintptr_t)(p) - offsetof(t, m)))
#define struct_size(p, m, n)	({ typeof(p) s_; sizeof(*s_) + sizeof((*s_).m[0]) * (size_t)(n); })
#define ERR_PTR(err)		((void *)(intptr_t)(err))
#define IS_ERR_OR_NULL(p)	unlikely((uintptr_t)(p) + 4095 <= 4095)

#define xchg(p, value)		__atomic_exchange_n(p, value, __ATOMIC_SEQ_CST)
#define cmpxchg			__sync_val_compare_and_swap
#define cmpxchg64		cmpxchg
#define try_cmpxchg(p, old, new) \
	__atomic_compare_exchange_n(p, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
#define try_cmpxchg64		try_cmpxchg

#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define GENMASK(high, low)	((~0UL >> (63 - (high))) & (~0UL << (low)))
#define GENMASK_ULL		GENMASK
#define FIELD_GET(mask, reg)	(((reg) & (mask)) >> __builtin_ctzl(mask))
#define FIELD_PREP(mask, value)	(((unsigned long)(value) << __builtin_ctzl(mask)) & (mask))
#define DIV_ROUND_UP(n, d)	({ __auto_type d_ = (d); ((n) + d_ - 1) / d_; })
#define DIV_ROUND_UP_ULL	DIV_ROUND_UP
#define ALIGN(n, to)		({ typeof(n) low_ = (to) - 1; ((n) + low_) & ~low_; })
#define IS_ALIGNED(n, to)	(!((n) & ((to) - 1)))
#define ilog2(n)		(63 - __builtin_clzll(n))
#define __ffs			__builtin_ctzl
#define check_add_overflow	__builtin_add_overflow

#define min(a, b)		({ __auto_type x_ = (a); __auto_type y_ = (b); x_ < y_ ? x_ : y_; })
#define max(a, b)		({ __auto_type p_ = (a); __auto_type q_ = (b); p_ > q_ ? p_ : q_; })
#define min3(a, b, c)		({ __auto_type z_ = min(a, b); min(z_, c); })
#define max3(a, b, c)		({ __auto_type r_ = max(a, b); max(r_, c); })
#define min_t(t, a, b)		min((typeof(t))(a), (typeof(t))(b))
#define max_t(t, a, b)		max((typeof(t))(a), (typeof(t))(b))
#define clamp(v, low, high)	min(max(v, low), high)
#define clamp_t(t, v, low, high) min_t(typeof(t), max_t(t, v, low), high)
#define swap(a, b) \
	({ typeof(a) *s_ = &(a), *t_ = &(b), was_ = *s_; *s_ = *t_; *t_ = was_; })

#define cpu_to_be16		__cpu_to_be16
#define cpu_to_be32		__cpu_to_be32
#define cpu_to_be64		__cpu_to_be64
#define cpu_to_le32		__cpu_to_le32
#define be16_to_cpu		__be16_to_cpu
#define be32_to_cpu		__be32_to_cpu
#define be64_to_cpu		__be64_to_cpu

#define UNALIGNED(bits)							\
static inline u##bits get_unaligned_be##bits(const void *from)		\
{									\
	__be##bits value;						\
									\
	memcpy(&value, from, sizeof(value));				\
	return be##bits##_to_cpu(value);				\
}									\
									\
static inline void put_unaligned_be##bits(u##bits value, void *to)	\
{									\
	value = cpu_to_be##bits(value);					\
	memcpy(to, &value, sizeof(value));				\
}

UNALIGNED(16)
UNALIGNED(32)
UNALIGNED(64)

#define get_unaligned(ptr) ({			\
	__auto_type from_ = (ptr);		\
	typeof(*from_ + 0) value_;		\
						\
	memcpy(&value_, from_, sizeof(value_));	\
	value_;					\
})

#define put_unaligned(value, ptr) ({		\
	__auto_type to_ = (ptr);		\
	typeof(*to_) value_ = (value);		\
						\
	memcpy(to_, &value_, sizeof(value_));	\
})

static inline u32 get_unaligned_be24(const void *from)
{
	return *(const u8 *)from << 16 | get_unaligned_be16(from + 1);
}

static inline void put_unaligned_be24(u32 value, void *to)
{
	*(u8 *)to = value >> 16;
	put_unaligned_be16(value, to + 1);
}

static inline s32 sign_extend32(u32 value, int sign_bit)
{
	return (s32)(value << (31 - sign_bit)) >> (31 - sign_bit);
}

static inline u64 div_u64(u64 dividend, u32 divisor)
{
	return dividend / divisor;
}

#endif
