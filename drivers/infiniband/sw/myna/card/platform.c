// SPDX-License-Identifier: GPL-2.0
/* The engine's allocator, clocks and random numbers, and the server's messages. */
#include <stdarg.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include "card.h"

struct card_options card_options = {
	.direct_copy = true,
	.vendor_commands = true,
	.memory_limit = 1 << 30,
};

struct card_account *card_account;
bool card_warned;

/* Each allocation remembers whom it is charged to, and how much. */
struct allocation {
	struct card_account *account;
	size_t size;
	u8 bytes[];
};

void *kmalloc(size_t size, gfp_t flags)
{
	struct allocation *block;

	if (check_add_overflow(size, sizeof(*block), &size) ||
	    (card_account && size > card_options.memory_limit - card_account->bytes))
		return NULL;

	block = flags & __GFP_ZERO ? calloc(1, size) : malloc(size);
	if (!block)
		return NULL;

	block->account = card_account;
	block->size = size;
	if (card_account)
		card_account->bytes += size;
	return block->bytes;
}

void kfree(const void *ptr)
{
	struct allocation *block;

	if (!ptr)
		return;

	block = container_of(ptr, struct allocation, bytes);
	if (block->account)
		block->account->bytes -= block->size;
	free(block);
}

static u64 nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

u64 myna_now(void)
{
	return nanoseconds(CLOCK_MONOTONIC);
}

u64 myna_wall_clock(void)
{
	return nanoseconds(CLOCK_REALTIME);
}

u32 get_random_u32(void)
{
	static u32 pool[64], left;

	/* Up to 256 bytes come whole, and no signal that the server handles ends the wait. */
	if (!left) {
		WARN_ON_ONCE(getrandom(pool, sizeof(pool), 0) != sizeof(pool));
		left = ARRAY_SIZE(pool);
	}
	return pool[--left];
}

void card_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fputs("myna-card: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
}

/* One function's fault must not end the others, nor fill the log. */
bool card_warn(const char *function, const char *condition)
{
	if (!card_warned)
		card_log("internal error in %s(): %s", function, condition);
	card_warned = true;
	return true;
}
