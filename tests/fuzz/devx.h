/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the DEVX fuzzer share. "The user" is the uid that the input controls. */
#ifndef FUZZ_DEVX_H
#define FUZZ_DEVX_H

#include "driver.h"
#include "input.h"

#define NUM_KEYS	24
#define REGION_SIZE	(8 * KIB)

/* A key, and an address that it covers */
struct target {
	u32 key;
	u64 addr;
};

struct scene {
	struct host *host;
	u16 uid;
	u64 foreign_page;		/* the DMA address of some of another owner's memory */
	struct target keys[NUM_KEYS];	/* of all owners; the user's main region is first */
	u32 nkeys;
	u32 dctn;			/* the user's */
	u64 unpinned;			/* a bit for each number of a umem that is destroyed */
};

extern struct scene scene;

/* devx.c */
void run_until(u64 deadline);
u32 take_number(enum myna_kind kind);
struct sge take_sge(void);
void add_key(u32 key, u64 addr);
struct umem *pinned_umem(u32 id);

/* devx_commands.c */
void samples_start(void);
const void *last_sample(void);
enum myna_kind kind_named_by(u16 opcode);
void send_command(void);

/* devx_queues.c */
void queues_start(void);
void queue_add(const void *create_in, u32 qpn);
void try_newest_queue(void);
void post_request(void);
void post_receive(void);
void scribble(void);
void ring_anything(void);

/* devx_oracle.c */
void oracle_start(u64 start, u64 end);
void oracle_allow(const __be32 *record);
void oracle_check_reply(const void *in, const void *out, u32 outlen);
void oracle_check_references(void);
void oracle_finish(void);

#endif
