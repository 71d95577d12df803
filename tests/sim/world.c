// SPDX-License-Identifier: GPL-2.0
/* Simulated time, the events in it, and the one source of chance. */
#include <stdarg.h>
#include "sim.h"

/* More events than this in one microsecond mean that some task spins. */
#define MAX_EVENTS_AT_ONCE	1000000

u64 sim_seed, sim_now, sim_digest;
bool tracing;
struct host *sim_host;

static u64 random_state, next_serial;
static struct event **heap;	/* from index 1 */
static u32 heap_size, heap_room;
static void **blocks;

void fail(const char *format, ...)
{
	va_list args;

	printf("# seed %llu at %llu ns: ", sim_seed, sim_now);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
	fflush(stdout);
	abort();
}

void trace_line(const char *format, ...)
{
	va_list args;

	printf("# %12llu ", sim_now);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void *must_alloc(size_t size)
{
	void *ptr = calloc(1, size);

	expect(ptr, "out of memory");
	return ptr;
}

void *must_grow(void *ptr, size_t size)
{
	ptr = realloc(ptr, size);
	expect(ptr, "out of memory");
	return ptr;
}

/* Zeroed memory that lasts until sim_finish() */
void *world_alloc(size_t size)
{
	void **block = must_alloc(2 * sizeof(void *) + size);

	*block = blocks;
	blocks = block;
	return block + 2;
}

/* SplitMix64 */
u64 rand64(void)
{
	u64 z = random_state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static bool earlier(const struct event *a, const struct event *b)
{
	return a->when != b->when ? a->when < b->when : a->serial < b->serial;
}

static void place(struct event *event, u32 slot)
{
	heap[slot] = event;
	event->slot = slot;
}

static void settle(struct event *event, u32 slot)
{
	u32 child;

	for (; slot > 1 && earlier(event, heap[slot / 2]); slot /= 2)
		place(heap[slot / 2], slot);
	for (; (child = 2 * slot) <= heap_size; slot = child) {
		child += child < heap_size && earlier(heap[child + 1], heap[child]);
		if (!earlier(heap[child], event))
			break;
		place(heap[child], slot);
	}
	place(event, slot);
}

/* An event that is already due sooner stays as it is. */
void event_at(struct event *event, u64 when)
{
	if (event->slot && event->when <= when)
		return;

	if (heap_size + 1 >= heap_room) {
		heap_room = 2 * heap_room + 64;
		heap = must_grow(heap, heap_room * sizeof(*heap));
	}
	event->when = max(when, sim_now);
	event->serial = next_serial++;
	settle(event, event->slot ?: ++heap_size);
}

void event_cancel(struct event *event)
{
	if (!event->slot)
		return;

	if (event->slot < heap_size--)
		settle(heap[heap_size + 1], event->slot);
	event->slot = 0;
}

struct event *event_next(void)
{
	return heap_size ? heap[1] : NULL;
}

/* Fire the next event, unless there is none until @deadline. */
bool sim_step(u64 deadline)
{
	struct event *event = event_next();
	static u32 at_once;

	if (!event || event->when > deadline)
		return false;

	at_once = event->when / US == sim_now / US ? at_once + 1 : 0;
	expect(at_once < MAX_EVENTS_AT_ONCE, "time stands still");
	event_cancel(event);
	sim_now = event->when;
	sim_digest = sim_digest * 1099511628211 + sim_now;
	sim_host = event->host;
	event->fire(event);
	sim_expect_unlocked("an event");
	return true;
}

void sim_run(u64 duration)
{
	u64 deadline = sim_now + duration;

	while (sim_step(deadline))
		;
	sim_now = deadline;
}

void sim_start(u64 seed)
{
	sim_seed = seed;
	random_state = seed;
	sim_now = SECONDS;
	sim_digest = 0;
	sim_alloc_faults = 0;
	dma_reset();
	net_reset();
}

/* Remove every adapter, whatever it is doing, and see that it leaves nothing behind. */
void sim_finish(void)
{
	hosts_remove();
	net_reset();
	expect(!sim_allocations, "the engine has leaked %ld allocations", sim_allocations);

	while (blocks) {
		void **block = blocks;

		blocks = *block;
		free(block);
	}
}
