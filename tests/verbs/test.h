/* SPDX-License-Identifier: GPL-2.0 */
/* Test cases, their checks, and the hosts that they run on. */
#ifndef TEST_H
#define TEST_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#define KIB		1024UL
#define MIB		(1024 * KIB)
#define GIB		(1024 * MIB)
#define PAGE		(4 * KIB)
#define MS		1000000ULL
#define SECOND		(1000 * MS)
/* How long to wait for what must happen, and for what must not. */
#define PATIENCE	(15 * SECOND)
#define QUIET		(30 * MS)

#define END_OF(table)	(*(&(table) + 1))

enum {
	/* A case runs once for each transport that it names. */
	RC	= 0x01,
	UC	= 0x02,
	UD	= 0x04,
	XRC	= 0x08,
	DC	= 0x10,
	/* It needs libmlx5, or a feature that rxe lacks. */
	MLX5	= 0x100,
	/* It needs two adapters. */
	WIRE	= 0x200,
	/* It runs only with -l, or when named in full. */
	SLOW	= 0x400,
	/* It runs only when named in full. */
	NAMED	= 0x800,
	/* It needs DEVX, and runs only when a pattern chooses it. */
	DEVX	= 0x1000,
	/* It runs as nobody, who may lock UNPRIVILEGED_MEMLOCK bytes. */
	UNPRIVILEGED = 0x2000,
	/* It runs only when a pattern chooses it. */
	CHOSEN	= 0x4000,
};

#define UNPRIVILEGED_MEMLOCK	(2 * MIB)

struct test {
	const char *name;
	void (*run)(void);
	int flags;
};

extern const struct test atomic_tests[], attr_tests[], cq_tests[], data_tests[], dc_tests[],
	dump_tests[], error_tests[], event_tests[], life_tests[], limit_tests[], memory_tests[],
	path_tests[], srq_tests[], trust_tests[], ud_tests[], window_tests[], wire_tests[],
	wqe_tests[], odp_tests[], dmabuf_tests[], cpus_tests[];
extern const struct test devx_tests[], devx_event_tests[], devx_life_tests[], devx_trust_tests[];

/* The running case's transport, and the -t and -o options. */
extern int transport;
extern unsigned int duration;
extern bool all_on_demand;

/* check.c. Each case is a process, so a failed check just exits. */
#define QUOTE(x)	#x
#define LINE(n)		QUOTE(n)
#define AT		__FILE__ ":" LINE(__LINE__)
#define CHECK(cond)	check_eq(AT, #cond, !!(cond), true)
#define EQ(got, want)	check_eq(AT, #got, got, want)
#define OK(call)	check_eq(AT, #call, call, 0)
#define MUST(ptr)	((typeof(ptr))check_made(AT, #ptr, ptr))
#define REFUSED(ptr, err) check_refused(AT, #ptr, (errno = 0, (ptr)), err)
/* Wait for what must come to hold. */
#define AWAIT(cond)	({								\
	for (u64 since_ = now(); !(cond);)						\
		check_eq(AT, #cond, waiting(since_, PATIENCE), true);			\
})
/* Let a failure inside a helper name the line that called it. */
#define TRACED(call)	(caller = AT, (call))

#define EXIT_SKIP	77

extern __thread const char *caller;

noreturn void fail(const char *at, const char *fmt, ...);
noreturn void skip(const char *why);
bool on_linux_6_1(void);
void step(const char *fmt, ...);
void check_eq(const char *at, const char *what, long long got, long long want);
void *check_made(const char *at, const char *what, void *ptr);
void check_refused(const char *at, const char *what, const void *ptr, int err);
u64 now(void);
bool waiting(u64 start, u64 limit);
bool readable(int fd, u64 limit);
u32 random_below(u32 limit);
void random_fill(void *buf, size_t len);
void *map(size_t len, int prot, int flags, int fd);
u64 proc_value(const char *path, const char *key);

/* host.c */
#define MAX_HOSTS	3

struct host {
	const char *name;
	int netns;
	union ibv_gid gid;
	int gid_index;
	int ifindex;
	bool mlx5;
	enum ibv_mtu mtu;
	struct ibv_device *device;
	struct ibv_device_attr attr;
	struct ibv_context *ctx;
	struct ibv_pd *pd;
};

extern struct host hosts[MAX_HOSTS];
extern int nr_hosts;

void host_add(char *spec);
void host_enter(const struct host *h);
struct host *host(int i);
int route_hop_limit(const struct host *h);
u64 counter(const struct host *h, const char *name);
bool is_ipv4(const union ibv_gid *gid);
void drop_privileges(size_t memlock);
pid_t spawn_unprivileged(void (*fn)(void *), void *arg, size_t memlock);
bool reaped(pid_t pid, int options);
void expect_event(struct host *h, enum ibv_event_type type, void *object);
void expect_no_event(struct host *h);

/* netlink.c */
#define MAX_ATTRS	128

struct nlattr;

int resources(struct host *h, int cmd, int id_attr, u32 id, const struct nlattr **tb);
u64 resource_count(struct host *h);

/* stall.c */
void stall(void);

#endif
