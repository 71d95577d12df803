// SPDX-License-Identifier: GPL-2.0
/* Checks that end a case, and the waiting and random data that cases share. */
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <time.h>
#include <sys/utsname.h>

#include "test.h"

__thread const char *caller;
static char current_step[128];

void fail(const char *at, const char *fmt, ...)
{
	va_list args;

	printf("# %s: ", at);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	if (caller)
		printf("; last call at %s", caller);
	printf("%s%s\n", *current_step ? "; step: " : "", current_step);
	exit(EXIT_FAILURE);
}

void skip(const char *why)
{
	printf("# %s\n", why);
	exit(EXIT_SKIP);
}

/* Name the table row or round that a later failure belongs to. */
void step(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(current_step, sizeof(current_step), fmt, args);
	va_end(args);
}

void check_eq(const char *at, const char *what, long long got, long long want)
{
	if (got != want)
		fail(at, "%s is %lld (%#llx), not %lld (%#llx)", what, got, got, want, want);
}

void *check_made(const char *at, const char *what, void *ptr)
{
	if (!ptr)
		fail(at, "%s: %m", what);
	return ptr;
}

void check_refused(const char *at, const char *what, const void *ptr, int err)
{
	if (ptr || errno != err)
		fail(at, "%s gave \"%s\", not \"%s\"", what, strerror(ptr ? 0 : errno),
		     strerror(err));
}

u64 now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * SECOND + ts.tv_nsec;
}

/* One turn of a polling loop. The adapter is software and may need this CPU. */
bool waiting(u64 start, u64 limit)
{
	u64 spent = now() - start;

	if (spent > 2 * MS)
		usleep(500);
	else if (spent > MS / 10)
		sched_yield();
	return spent < limit;
}

bool readable(int fd, u64 limit)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };

	return poll(&pfd, 1, limit / MS) == 1;
}

/* The seed is fixed, so a failing case replays with the same data. */
static u64 random_word(void)
{
	static __thread u64 state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state ^ state >> 29;
}

u32 random_below(u32 limit)
{
	return (random_word() >> 24) % limit;
}

void random_fill(void *buf, size_t len)
{
	u64 word;

	for (; len >= sizeof(word); buf += sizeof(word), len -= sizeof(word)) {
		word = random_word();
		memcpy(buf, &word, sizeof(word));
	}
	word = random_word();
	memcpy(buf, &word, len);
}

void *map(size_t len, int prot, int flags, int fd)
{
	void *mem = mmap(NULL, len, prot, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	CHECK(mem != MAP_FAILED);
	return mem;
}

/* The number after @key, on the line of @path that starts with it. */
u64 proc_value(const char *path, const char *key)
{
	FILE *file = MUST(fopen(path, "r"));
	char line[256];

	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, strlen(key))) {
			fclose(file);
			return strtoull(line + strlen(key), NULL, 10);
		}
	}
	fail(AT, "%s has no %s", path, key);
}

bool on_linux_6_1(void)
{
	struct utsname system;

	OK(uname(&system));
	return !strncmp(system.release, "6.1.", 4);
}
