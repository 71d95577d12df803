/* SPDX-License-Identifier: GPL-2.0 */
/*
 * myna-card: PCI functions that QEMU reaches over vfio-user, on one Ethernet switch.
 *
 * One thread runs everything, so the engine needs no locks here, and memory is never
 * unmapped while the engine uses it. The guests' CPUs run beside that thread: whatever
 * is read from guest memory is read once, and trusted no more than a packet.
 */
#ifndef CARD_H
#define CARD_H

#include <stdio.h>
#include "../engine/fw/card/card.h"

#define CARD_VECTORS		64
#define CARD_MAX_FDS		16	/* in one message */
#define CARD_CONFIG_SIZE	4096
#define CARD_UAR_BAR		0
#define CARD_MSIX_BAR		2
#define CARD_LOG_CMD_SLOTS	5

/* What the command line chose */
struct card_options {
	bool direct_copy;
	bool vendor_commands;
	bool device_memory;
	size_t memory_limit;	/* for the objects of one function */
	double loss;		/* the share of frames that a link loses */
	u64 delay;		/* of a link, in nanoseconds */
	u64 rate;		/* of a link, in bits per second; 0 for no limit */
};

extern struct card_options card_options;

/* A descriptor that the loop waits for */
struct card_watch {
	void (*ready)(struct card_watch *watch);
	int fd;
};

/* The way from the switch to one port; see link.c. */
struct card_link {
	struct list_head frames;	/* on their way, in order */
	u32 num_frames;
	u64 busy_until;			/* with sending the last of them */
	struct myna_task task;
	bool down;			/* it passes nothing, in either direction */
};

/* A port of the switch: a function, or else something that takes frames by @send */
struct card_port {
	struct list_head node;
	const char *name;
	struct card_function *fn;
	void (*send)(struct card_port *port, const u8 *frame, u32 len);
	struct card_link link;
};

#define CARD_RECENT_MAPS	256

/* The guest memory that a function may reach */
struct card_dma {
	void *tree;				/* of struct card_map, by address */
	struct card_map *recent[CARD_RECENT_MAPS];	/* by the low bits of a page's number */
	struct list_head files;
};

/* RoCE packets with the same addresses, which one acknowledgment can cover */
struct card_batch {
	struct myna_rx rx;
	struct myna_icrc_prefix prefix;
	union ib_gid to;
	u32 count;
	u16 ip_flags;
	bool open;
};

#define CARD_MAX_TRANSFER	4096
#define CARD_MAX_MESSAGE	(CARD_MAX_TRANSFER + 64)

/* The connection to QEMU */
struct card_client {
	struct card_watch watch;	/* its descriptor is -1 without a client */
	struct myna_task task;
	bool negotiated;
	bool deferred;			/* @task will serve the messages in @in */
	bool stalled;			/* the socket took only part of a reply */
	int fds[CARD_MAX_FDS];
	u32 num_fds;
	u32 fds_end;			/* @fds go with the message that reaches this far */
	u32 in_len;
	u32 out_len;
	u8 in[4 * CARD_MAX_MESSAGE];
	u8 out[CARD_MAX_MESSAGE];
};

struct card_function {
	struct myna_hca hca;
	const char *name;
	unsigned int index;
	struct card_account account;
	struct card_watch listener;
	struct card_client client;
	struct card_dma dma;
	struct card_port port;
	struct card_batch batch;

	u8 config[CARD_CONFIG_SIZE];
	u8 writable[CARD_CONFIG_SIZE];	/* the bits of @config that a guest may change */
	bool bus_master;
	int vectors[CARD_VECTORS];	/* eventfds, or -1 */
	u64 pending;			/* a bit for each vector */

	u64 command_queue;
	u32 rung_slots;		/* whose commands are yet to be fetched */
	u32 health_counter;
	__be32 half_doorbell;
	u8 interface_state;
	bool mute;			/* a fault on demand: commands are ignored */
	bool warned;			/* of a command queue that cannot be reached */
};

static inline struct card_function *card_function_of(struct myna_engine *eng)
{
	return container_of(eng, struct card_function, hca.eng);
}

#define card_for_each_port(port)	list_for_each_entry(port, &card_ports, node)

extern struct list_head card_ports;

/* platform.c */
extern bool card_warned;	/* of an internal error */

__printf(1, 2) void card_log(const char *format, ...);

/* loop.c. Those that return int return 0 or a negative errno, as all below do. */
int card_loop_init(void);
int card_watch_add(struct card_watch *watch);
void card_watch_for(struct card_watch *watch, bool input, bool output);
void card_watch_close(struct card_watch *watch);
void card_loop_turn(bool may_sleep);

/* task.c */
bool card_tasks_run(void);
u64 card_next_timer(void);

/* function.c */
struct card_function *card_function_new(const char *name, unsigned int index, const u8 *mac);
void card_function_free(struct card_function *fn);
void card_firmware_reset(struct card_function *fn);
void card_function_reset(struct card_function *fn);

/* socket.c */
int card_listen_at(struct card_watch *listener, const char *path);
int card_listen(struct card_function *fn, const char *path);
int card_connect(struct card_function *fn, int fd);
bool card_client_resume(struct myna_task *task);
void card_disconnect(struct card_function *fn);

/* vfio.c */
#define CARD_HEADER_SIZE	16

u32 card_message_size(const u8 *header);
int card_vfio_serve(struct card_function *fn, const u8 *message, int *fds, u32 num_fds, u8 *reply);

/* pci.c */
u64 card_bar_size(unsigned int bar);
void card_config_reset(struct card_function *fn);
void card_config_write(struct card_function *fn, u32 offset, const u8 *data, u32 len);
void card_vector_set(struct card_function *fn, unsigned int vector, int fd);
void card_interrupts_send(struct card_function *fn);

/* registers.c */
void card_registers_read(struct card_function *fn, u64 offset, u8 *data, u32 len);
void card_registers_write(struct card_function *fn, u64 offset, const u8 *data, u32 len);

/* cmdq.c */
void card_commands_run(struct card_function *fn, u32 slots);

/* dma.c */
int card_dma_init(void);
int card_dma_add(struct card_dma *dma, u64 addr, u64 size, int fd, u64 offset, bool read,
		 bool write);
int card_dma_remove(struct card_dma *dma, u64 addr, u64 last);
bool card_dma_read(struct card_function *fn, u64 addr, void *to, u32 len);
bool card_dma_write(struct card_function *fn, u64 addr, const void *from, u32 len);

/* switch.c */
void card_switch_add(struct card_port *port);
void card_switch_remove(struct card_port *port);
void card_switch_forget(const struct card_port *port);
struct card_port *card_switch_find(const u8 *mac);
void card_switch_forward(struct card_port *from, u8 *frame, u32 len, u32 domain);
void card_switch_deliver(struct card_port *to, u8 *frame, u32 len);
u8 *card_switch_reserve(void);
void card_switch_queue(struct card_port *from, u32 len);
bool card_switch_congested(void);
void card_switch_settle(void);

/* link.c */
void card_link_init(struct card_link *link);
void card_link_cleanup(struct card_link *link);
void card_link_carry(struct card_link *link, const u8 *frame, u32 len);
int card_control_open(const char *path);

static inline bool card_links_impaired(void)
{
	return card_options.loss || card_options.delay || card_options.rate;
}

/* wire.c */
int card_wire_open(const char *path);
void card_wires_close(void);

/* roce.c */
#define CARD_MAX_ROCE_FRAME	(ETH_HLEN + MYNA_VLAN_SIZE + MYNA_IPV6_SIZE + MYNA_UDP_SIZE + \
				 MYNA_MAX_PACKET)

bool card_roce_receive(struct card_function *fn, const struct myna_frame *frame);
void card_roce_end_batch(struct card_function *fn);

/* tap.c */
int card_tap_open(const char *name);

/* record.c */
int card_pcap_open(const char *path);
int card_record_open(const char *path);
void card_pcap_frame(const u8 *frame, u32 len);
void card_record_command(const struct card_function *fn, const void *in, u32 inlen,
			 const void *out, u32 outlen);
void card_record_flush(void);

#endif
