/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the engine asks of its environment: the kernel module, or a native program.
 *
 * The calls are bound at link time. The environment's <platform.h> also supplies the
 * kernel's containers, locks and allocators, struct myna_task_env, myna_now(),
 * myna_wall_clock(), myna_crc32() and myna_dma_map(). Its <trace.h> supplies the
 * trace_myna_*() hooks.
 *
 *	void *myna_dma_map(struct myna_engine *eng, u64 addr, u32 *len, bool write);
 *
 * returns the memory at a DMA address, and shortens @len to the part that is contiguous.
 * It returns NULL if the adapter may not read, or write, that address. The engine drops
 * the pointer before it returns to the environment, which may then unmap the memory.
 */
#ifndef MYNA_ENV_H
#define MYNA_ENV_H

#include "wire/wire.h"
#include <trace.h>

struct myna_engine;
struct myna_uar;

/**
 * struct myna_task - work that the environment schedules
 * @run: does one bounded turn, and returns true if more work is ready. It runs with
 *	bottom halves off, under rcu_read_lock(), and never on two CPUs at once.
 * @bulk: the last turn was long, so the environment may let other tasks go first
 * @env: the environment's own state
 */
struct myna_task {
	bool (*run)(struct myna_task *task);
	bool bulk;
	struct myna_task_env env;
};

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task));

/**
 * myna_task_wake() - run a task soon, but not from within this call
 * @task: the task
 *
 * Context: any, with any lock held.
 */
void myna_task_wake(struct myna_task *task);

/**
 * myna_task_wake_at() - run a task by a deadline
 * @task: the task
 * @when: on myna_now()'s clock
 *
 * Only the earliest deadline is kept, so a task asks again each time it runs.
 *
 * Context: one lock of the caller's serializes the calls for a task.
 */
void myna_task_wake_at(struct myna_task *task, u64 when);

/**
 * myna_task_stop() - wait for a task's turn to end, and keep it from running
 * @task: the task
 *
 * Wake-ups and deadlines are dropped until myna_task_resume().
 *
 * Context: may sleep.
 */
void myna_task_stop(struct myna_task *task);
void myna_task_resume(struct myna_task *task);

/**
 * myna_env_tx_begin() - get room for a packet
 * @eng: the sender
 * @path: the destination
 * @psn: the packet's PSN, which gives its IPv4 id
 * @size: bytes from the BTH to the end of the ICRC
 *
 * The engine fills the room and calls myna_env_tx_commit(), which adds the ICRC.
 * Without that call the room is reused. Committed packets may wait for
 * myna_env_tx_flush(), which must come before bottom halves are on again.
 *
 * Context: bottom halves off, under rcu_read_lock(). A QP's locks may be held, so the
 * environment must not deliver the packet from within these calls.
 * Return: the room; NULL after counting the drop; or ERR_PTR(-EMSGSIZE) if the packet is
 * too long for the interface.
 */
u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size);
void myna_env_tx_commit(struct myna_engine *eng);
/* Returns false if the interface's queue refused a packet since the last flush. */
bool myna_env_tx_flush(struct myna_engine *eng);

/*
 * A platform that can copy and sum in one pass defines myna_crc32_copy_pays(len), and has
 *
 *	u32 myna_crc32_copy(u32 crc, void *to, const void *from, size_t len);
 *
 * whose sum is of the bytes that it has stored, even if @from changes meanwhile. For a payload
 * that repays it, the engine writes the ICRC itself. Once the headers are in the room, it takes
 * myna_icrc_seed() from the first call below, and commits with the second.
 */
u32 myna_env_tx_seed(struct myna_engine *eng);
void myna_env_tx_commit_summed(struct myna_engine *eng);

#ifndef myna_crc32_copy_pays
#define myna_crc32_copy_pays(...)	false

static inline u32 myna_crc32_copy(u32 crc, void *to, const void *from, size_t len)
{
	return myna_crc32(crc, memcpy(to, from, len), len);
}
#endif

/**
 * myna_env_tx_room() - how much more the adapter should put in its interface's queue
 * @eng: the sender
 *
 * Packets that wait for a flush count as queued. After an answer that is not positive,
 * the environment calls myna_link_resume() once the queue has drained.
 *
 * Context: bottom halves off.
 * Return: bytes, which are negative while the adapter is over its share.
 */
int myna_env_tx_room(struct myna_engine *eng);

/* The network namespace of the running command's sender, or 0 if there are no namespaces */
u64 myna_env_netns(void);

/**
 * myna_env_local_peer() - find the adapter on this host that a path leads to
 * @eng: the sender
 * @path: the destination
 * @gid_index: set to the destination's index in the peer's GID table
 *
 * Return: the peer, valid until rcu_read_unlock(), or NULL.
 */
struct myna_engine *myna_env_local_peer(struct myna_engine *eng, const struct myna_path *path,
					u8 *gid_index);
/* Whether a QP that is being connected may use same-host delivery */
bool myna_env_local_copy(struct myna_engine *eng);

/**
 * myna_env_set_gid() - attach a GID to an interface, or detach it
 * @eng: the adapter
 * @index: in its GID table
 * @gid: the address
 * @netns_cookie: the interface's network namespace
 * @ifindex: the interface, or 0 to detach
 *
 * Context: no other command of the adapter is running; may sleep.
 * Return: 0 or a negative errno.
 */
int myna_env_set_gid(struct myna_engine *eng, u8 index, const union ib_gid *gid,
		     u64 netns_cookie, u32 ifindex);

/**
 * myna_env_uar_create() - give a UAR its page
 * @uar: the environment may set its @page, which is zeroed, and its @env
 *
 * A UAR with a page is polled: the environment owns the page, and calls myna_uar_follow()
 * and myna_uar_sweep() until myna_env_uar_destroy() returns. One without is trapped: the
 * environment passes each store to myna_uar_write().
 *
 * Context: in a command, perhaps beside those for other UARs; may sleep.
 * Return: 0 or a negative errno.
 */
int myna_env_uar_create(struct myna_uar *uar);
void myna_env_uar_destroy(struct myna_uar *uar);

/* A QP of this polled UAR has got a message, which its owner may answer. Its rq.lock is held. */
void myna_env_uar_delivered(struct myna_uar *uar);

/**
 * myna_env_interrupt() - tell the driver that an armed EQ has entries
 * @eng: the adapter
 * @vector: the EQ's interrupt vector
 *
 * Context: the EQ's lock is held, so the driver's handler must not call the engine.
 */
void myna_env_interrupt(struct myna_engine *eng, unsigned int vector);

#endif
