/* SPDX-License-Identifier: GPL-2.0 */
/* An engine with no network and no scheduler, and the commands that tests give it. */
#ifndef MYNA_FAKE_ENV_H
#define MYNA_FAKE_ENV_H

#include <kunit/test.h>

#include "fw/fw.h"

#define COMMAND_BYTES	1024
#define PAGE_4K		4096
#define EQ_ENTRIES	4
#define CQ_ENTRIES	16

/* A ring of one page, and its doorbell record */
struct queue {
	u32 id;
	void *ring;
	__be32 *record;
};

struct fake_env {
	struct myna_engine eng;
	struct kunit *test;
	u64 in[COMMAND_BYTES / 8];
	u64 out[COMMAND_BYTES / 8];
	u32 inlen;
	u32 pd;
	u32 uarn;		/* trapped */
	bool no_pages;		/* for UARs */
	unsigned int interrupts;
	void (*on_interrupt)(struct fake_env *env);
	void (*on_uar_create)(struct fake_env *env);
	void *data;
};

/* An engine call that is not a command */
#define without_bh(call) ({		\
	typeof(call) result__;		\
					\
	local_bh_disable();		\
	result__ = (call);		\
	local_bh_enable();		\
	result__;			\
})

/* A suite's init, which leaves an engine with a PD, a UAR and a GID in test->priv, and its exit */
int fake_env_init(struct kunit *test);
void fake_env_exit(struct kunit *test);
void *env_alloc(struct fake_env *env, size_t size);

/* Start a command in @in; run it for its status; or demand success, and get a number. */
void *env_begin(struct fake_env *env, u16 opcode, u32 id);
int env_run(struct fake_env *env);
u32 env_must(struct fake_env *env);
int env_simple(struct fake_env *env, u16 opcode, u32 id);

/* Each leaves its command in @in. */
u32 env_pd(struct fake_env *env);
struct queue env_eq(struct fake_env *env, bool async);
struct queue env_cq(struct fake_env *env, u32 eqn);
struct queue env_srq(struct fake_env *env);
struct queue env_qp(struct fake_env *env, u32 cqn);
u32 env_dct(struct fake_env *env, u32 cqn, u32 srqn, u64 key);

/* Begin a transition that has every required attribute, and return its context. */
void *env_transition(struct fake_env *env, u16 opcode, u32 qpn);
/* A store to the UAR, of two big-endian words */
void env_store(struct fake_env *env, u32 offset, u32 first, u32 second);

static inline void set_address(void *field, const void *ptr)
{
	put_unaligned_be64((uintptr_t)ptr, field);
}

#endif
