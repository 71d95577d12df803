/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two functions on the card's switch, without sockets, each with a stand-in for its guest:
 * some memory, and a driver that starts the function and gives it one SQ and one RQ.
 */
#ifndef CARD_RIG_H
#define CARD_RIG_H

#include <card.h>

/* The guest's pages. A page's DMA address is DMA_BASE plus its offset. */
enum {
	PAGE_COMMANDS,
	PAGE_INBOX,
	PAGE_OUTBOX = PAGE_INBOX + 3,
	PAGE_EQ = PAGE_OUTBOX + 3,
	PAGE_CQ,
	PAGE_SQ,
	PAGE_RQ,
	PAGE_RECORDS,
	PAGE_RECEIVE,
	PAGE_SEND = PAGE_RECEIVE + 2,
	PAGE_READ_ONLY = PAGE_SEND + 2,
	PAGE_UNMAPPED,
	NUM_PAGES
};

#define DMA_BASE	0x100000
#define DMA(page)	(DMA_BASE + (page) * PAGE_SIZE)
#define LOG_QUEUE_SIZE	6
#define MAX_COMMAND	4400
#define MAX_SETUP	24
#define RECEIVE_SIZE	2048

enum { RECORD_RQ, RECORD_SQ, RECORD_CQ };	/* words in PAGE_RECORDS */

struct command {
	u32 len;
	u8 bytes[MAX_COMMAND] __aligned(8);
};

struct guest {
	struct card_function *fn;
	u8 *memory;
	int memfd;
	u32 uarn, cqn, lkey, sqn, rqn, tirn;
	u16 sq_producer, rq_producer;
	u32 cq_consumer;
	/* What started the function, for a fuzzer to vary */
	struct command setup[MAX_SETUP];
	u32 num_setup;
};

extern struct guest guests[2];

__noreturn __printf(1, 2) void fail(const char *format, ...);

#define expect(holds)	((void)((holds) || (fail("%s:%d: %s", __FILE__, __LINE__, #holds), 0)))

static inline void *page_of(const struct guest *guest, int page)
{
	return guest->memory + page * PAGE_SIZE;
}

/* Between these two the functions are powered on. rig_end() checks that nothing is left. */
void rig_begin(void);
void rig_end(void);
void rig_run(void);
void expect_closed(const struct guest *guest);

void guest_map(struct guest *guest, int page);
void guest_start(struct guest *guest);
void guest_write32(struct guest *guest, u64 offset, u32 value);
/* Lay a command out in slot 0 and its mailboxes; ring for it; and do both. */
void command_write(struct guest *guest, const struct command *command, u32 outlen);
void command_ring(struct guest *guest);
u8 command_run(struct guest *guest, const struct command *command);

void post_receive(struct guest *guest, u64 addr, u32 len);
void post_send(struct guest *guest, const void *wqe, u32 size);
/* Copies the next completion, if there is one. */
bool poll_cq(struct guest *guest, struct mlx5_cqe64 *cqe);

enum frame_kind { TCP4, UDP4, TCP6, UDP6, ROCE4, ROCE6, ROCE_V1, NUM_FRAME_KINDS };

/* Write the headers of a frame to @to, with no checksums. Returns their length. */
u32 build_headers(u8 *frame, const struct guest *from, const struct guest *to,
		  enum frame_kind kind, u32 payload);
/* A WQE that sends @header inline, and then @payload bytes of PAGE_SEND. Returns its size. */
u32 build_wqe(u8 *wqe, const struct guest *guest, const u8 *header, u32 header_len, u32 payload,
	      u16 mss);

#endif
