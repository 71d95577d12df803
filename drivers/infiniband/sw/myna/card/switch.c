// SPDX-License-Identifier: GPL-2.0
/*
 * The learning switch that joins the functions, the wires and the tap.
 *
 * The transport must not be entered from within itself, so the RoCE frames that it
 * sends wait in a queue until card_switch_settle(). All others pass at once.
 */
#include "card.h"

#define STATIONS	1024
#define QUEUE_SIZE	1024

LIST_HEAD(card_ports);

/* Where an address was last seen as a source. A collision only costs a flood. */
static struct station {
	struct card_port *port;
	u8 mac[ETH_ALEN];
} stations[STATIONS];

static struct queued {
	struct card_port *from;
	u32 len;
	u8 frame[CARD_MAX_ROCE_FRAME];
} queue[QUEUE_SIZE];

static u32 queue_head, queue_tail;

void card_switch_add(struct card_port *port)
{
	card_link_init(&port->link);
	list_add_tail(&port->node, &card_ports);
}

void card_switch_forget(const struct card_port *port)
{
	for (int i = 0; i < STATIONS; i++)
		if (stations[i].port == port)
			stations[i].port = NULL;
}

void card_switch_remove(struct card_port *port)
{
	card_switch_settle();
	card_switch_forget(port);
	card_link_cleanup(&port->link);
	list_del(&port->node);
}

static struct station *station_of(const u8 *mac)
{
	return &stations[(get_unaligned_be32(mac + 2) * 0x9e3779b1 >> 16) % STATIONS];
}

/* The port that unicast to @mac goes to, or NULL. No guest can take another's own address. */
struct card_port *card_switch_find(const u8 *mac)
{
	struct station *station = station_of(mac);
	struct card_port *port;

	card_for_each_port(port)
		if (port->fn && !memcmp(port->fn->hca.eth.mac, mac, ETH_ALEN))
			return port;
	return memcmp(station->mac, mac, ETH_ALEN) ? NULL : station->port;
}

static void learn(struct card_port *port, const u8 *mac)
{
	struct station *station = station_of(mac);

	if (myna_mac_is_multicast(mac))
		return;

	station->port = port;
	memcpy(station->mac, mac, ETH_ALEN);
}

static void deliver(struct card_port *to, const struct myna_frame *frame)
{
	struct card_function *fn = to->fn;

	if (!fn)
		to->send(to, frame->data, frame->len);
	else if (fn->hca.eth.up && !card_roce_receive(fn, frame))
		myna_eth_receive(&fn->hca.eth, frame, 0);
}

/* A frame has come to the end of a link that took its time. */
void card_switch_deliver(struct card_port *to, u8 *data, u32 len)
{
	struct myna_frame frame;

	if (myna_frame_parse(&frame, data, len))
		deliver(to, &frame);
}

/* A function hears its own frames: that is how it reaches its own QPs. */
static void loop_back(struct card_function *fn, const struct myna_frame *frame, u32 domain)
{
	if (fn && fn->hca.eth.up && !card_roce_receive(fn, frame) && domain)
		myna_eth_receive(&fn->hca.eth, frame, domain);
}

static void output(struct card_port *to, struct card_port *from, const struct myna_frame *frame,
		   u32 domain)
{
	if (to == from)
		loop_back(to->fn, frame, domain);
	else if (to->link.down || from->link.down)
		return;
	else if (card_links_impaired())
		card_link_carry(&to->link, frame->data, frame->len);
	else
		deliver(to, frame);
}

/* @domain is the transport domain of the send queue that @data comes from, or 0. */
void card_switch_forward(struct card_port *from, u8 *data, u32 len, u32 domain)
{
	struct myna_frame frame;
	struct card_port *to;

	if (!myna_frame_parse(&frame, data, len))
		return;

	card_pcap_frame(data, len);
	learn(from, data + ETH_ALEN);
	to = card_switch_find(data);
	if (to) {
		output(to, from, &frame, domain);
		return;
	}
	card_for_each_port(to)
		output(to, from, &frame, domain);
}

void myna_env_eth_send(struct myna_eth *eth, u8 *data, u32 len, u32 domain)
{
	card_switch_forward(&card_function_of(eth->eng)->port, data, len, domain);
}

/* Room for CARD_MAX_ROCE_FRAME bytes, which card_switch_queue() sends; or NULL */
u8 *card_switch_reserve(void)
{
	return queue_tail - queue_head < QUEUE_SIZE ? queue[queue_tail % QUEUE_SIZE].frame : NULL;
}

void card_switch_queue(struct card_port *from, u32 len)
{
	struct queued *entry = &queue[queue_tail++ % QUEUE_SIZE];

	entry->from = from;
	entry->len = len;
}

bool card_switch_congested(void)
{
	return queue_tail - queue_head > QUEUE_SIZE / 2;
}

/* Deliver what is queued, and the replies that it causes. Replies cause no further ones. */
void card_switch_settle(void)
{
	struct card_port *port;

	do {
		for (; queue_head != queue_tail; queue_head++) {
			struct queued *entry = &queue[queue_head % QUEUE_SIZE];

			card_switch_forward(entry->from, entry->frame, entry->len, 0);
		}
		card_for_each_port(port)
			if (port->fn)
				card_roce_end_batch(port->fn);
	} while (queue_head != queue_tail);

	/* The first entries are the ones in the cache. */
	queue_head = 0;
	queue_tail = 0;
}
