/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the engine asks of its environment, and what it offers in return.
 *
 * The environment is the kernel module or a native test program. Its
 * <platform.h> supplies the kernel's containers, locks and allocators, the
 * trace_myna_*() hooks, struct myna_task_env, and myna_now(), myna_wall_clock(),
 * myna_dma_ptr() and myna_crc32().
 *
 * All but the command calls run with bottom halves off, which also keeps the
 * objects that they look up from being freed.
 */
#ifndef MYNA_ENV_H
#define MYNA_ENV_H

#include <platform.h>
#include "wire.h"

/* Work that the environment schedules. @run returns true if more is ready. */
struct myna_task {
	bool (*run)(struct myna_task *task);
	struct myna_task_env env;
};

void myna_task_init(struct myna_task *task, bool (*run)(struct myna_task *task));
/* Run it soon, but not from within this call. */
void myna_task_wake(struct myna_task *task);
/*
 * Run it at @when on myna_now()'s clock, or earlier: a task asks again each
 * time it runs. One lock of the caller's serializes the calls for a task.
 */
void myna_task_wake_at(struct myna_task *task, u64 when);
/* Wait until it is not running; it never runs again. May sleep. */
void myna_task_stop(struct myna_task *task);

/*
 * Transmit. myna_env_tx_begin() returns room for @size bytes, from the BTH to
 * the ICRC, or NULL, having counted the drop. myna_env_tx_commit() adds the
 * ICRC; without it the room is reused. Packets may wait for myna_env_tx_flush(),
 * which must come before bottom halves are on again, and returns false if the
 * interface's queue pushed back.
 */
u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size);
void myna_env_tx_commit(struct myna_engine *eng);
bool myna_env_tx_flush(struct myna_engine *eng);

/* The adapter on this host that @path leads to and its GID index, or NULL */
struct myna_engine *myna_env_local_peer(struct myna_engine *eng, const struct myna_path *path,
					u8 *gid_index);
/* Whether a QP that is being connected may use such a peer */
bool myna_env_local_copy(struct myna_engine *eng);

/* Attach a GID to an interface, or detach it if @ifindex is 0. May sleep. */
int myna_env_set_gid(struct myna_engine *eng, u8 index, const union ib_gid *gid,
		     u64 netns_cookie, u32 ifindex);

/* Doorbell pages: a zeroed page, and a handle to it. May sleep. */
struct myna_uar;
int myna_env_uar_create(struct myna_uar *uar);
void myna_env_uar_destroy(struct myna_uar *uar);

/* With @steer, on the vector's own CPU. The lock of the vector's one EQ is held. */
void myna_env_interrupt(struct myna_engine *eng, unsigned int vector, bool steer);

/* Received packets that share their addresses, such as one GRO batch */
struct myna_rx {
	struct myna_engine *eng;
	struct myna_path from;
	const union ib_gid *to;
	u32 size;			/* of the current packet */
	u64 now;
	int budget;			/* packets that may be sent in reply */
	struct myna_qp *origin;		/* the sender, if it called directly */
	struct myna_qp *last;		/* that a packet named */
	struct myna_qp *owes_ack;
};

int myna_engine_init(struct myna_engine *eng);
void myna_engine_cleanup(struct myna_engine *eng);
void myna_engine_reset(struct myna_engine *eng);
void myna_engine_start(struct myna_engine *eng, u64 command_ring);
void myna_engine_command(struct myna_engine *eng, unsigned int slot);
void myna_engine_exec(struct myna_engine *eng, const void *in, u32 inlen, void *out, u32 outlen);
void myna_engine_fail(struct myna_engine *eng);
void myna_port_event(struct myna_engine *eng, bool up);
void myna_ring_qp(struct myna_engine *eng, u32 qpn);
void myna_ring_eq(struct myna_engine *eng, u32 eqn, u32 index);

enum myna_activity {
	MYNA_QUIET,
	MYNA_WORKING,	/* through a backlog, which its owner will top up */
	MYNA_RUNG,
};

enum myna_activity myna_uar_scan(struct myna_uar *uar, u64 now, bool all);

/* The caller of myna_rx_packet() has checked the ICRC, which @size includes. */
void myna_rx_begin(struct myna_rx *rx, struct myna_engine *eng, const struct myna_path *from,
		   const union ib_gid *to);
void myna_rx_packet(struct myna_rx *rx, u8 *packet, u32 size);
void myna_rx_end(struct myna_rx *rx);

#endif
