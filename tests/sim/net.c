// SPDX-License-Identifier: GPL-2.0
/* The network, which drops, copies, delays and marks packets as "net" tells it to. */
#include "sim.h"

#define FRAME_OVERHEAD	66	/* Ethernet, IPv4 and UDP, with the preamble and the gap */

struct net net;

static struct packet *building;
static struct packet *in_flight;	/* while it is being received */

static void arrive(struct event *event);

static struct packet *packet_copy(const struct packet *packet)
{
	size_t size = offsetof(struct packet, bytes) + packet->size;

	return memcpy(must_grow(NULL, size), packet, size);
}

static void free_list(struct packet *packet)
{
	while (packet) {
		struct packet *next = packet->next;

		free(packet);
		packet = next;
	}
}

/* The next packet that the receiver would merge with @first */
static struct packet *take_follower(const struct packet *first)
{
	struct event *event = event_next();
	struct packet *packet = container_of(event, struct packet, arrival);

	if (!event || event->fire != arrive || event->host != first->arrival.host ||
	    event->when > sim_now + net.batch || !myna_gid_equal(&packet->to, &first->to) ||
	    !myna_gid_equal(&packet->from.dgid, &first->from.dgid) ||
	    packet->from.sport != first->from.sport || packet->from.tclass != first->from.tclass)
		return NULL;

	event_cancel(event);
	return packet;
}

static void arrive(struct event *event)
{
	struct packet *first = container_of(event, struct packet, arrival);
	struct myna_rx rx;

	local_bh_disable();
	myna_rx_begin(&rx, &event->host->eng, &first->from, &first->to);
	for (struct packet *packet = first; packet; packet = take_follower(first)) {
		trace("host %u receives opcode %#x for QP %#x, PSN %#x", event->host->index,
		      packet->bytes[0], get_unaligned_be24(packet->bytes + 5),
		      get_unaligned_be24(packet->bytes + 9));
		packet->next = in_flight;
		in_flight = packet;
		myna_rx_packet(&rx, packet->bytes, packet->size);
	}
	if (net.stall)
		myna_env_tx_flush(rx.eng);
	else
		myna_rx_end(&rx);
	local_bh_enable();
	free_list(in_flight);
	in_flight = NULL;
}

/* A copy of @packet reaches the host that it names, with no fault on the way. */
void net_inject(const struct packet *packet, u64 delay)
{
	struct packet *copy = packet_copy(packet);

	copy->arrival = (struct event){ arrive, packet->arrival.host };
	event_at(&copy->arrival, sim_now + delay);
}

/* Everything recorded turns up again within @spread, or with none, at once and in order. */
void net_replay(u64 spread)
{
	u64 count = 0;

	for (struct packet *packet = net.recorded; packet; packet = packet->next)
		count++;
	for (struct packet *packet = net.recorded; packet; packet = packet->next)
		net_inject(packet, spread ? rand64() % spread : count--);
}

static u64 extra_delay(void)
{
	if (chance(net.straggle))
		return below(300 * MS);
	return chance(net.reorder) ? below(net.jitter) : 0;
}

/* @size bytes reach the link into @to after @wait, and cross it. Returns false if it is full. */
bool net_enqueue(struct host *to, u32 size, u64 *wait)
{
	u64 start = max(to->link_free_at, sim_now + *wait);

	if (net.queue && start - sim_now - *wait > net.queue)
		return false;
	to->link_free_at = start + (size + FRAME_OVERHEAD) * 8000ULL / net.mbit;
	*wait = to->link_free_at - sim_now;
	return true;
}

static u64 nic_backlog(const struct host *host)
{
	return (max(host->nic_free_at, sim_now) - sim_now) * net.nic_mbit / 8000;
}

/* How long a packet takes to leave its own interface, whose queue has no end */
static u64 nic_delay(struct host *host, u32 size)
{
	if (!net.nic_mbit)
		return 0;

	host->nic_free_at = max(host->nic_free_at, sim_now) +
			    (size + FRAME_OVERHEAD) * 8000ULL / net.nic_mbit;
	net.nic_peak = max(net.nic_peak, nic_backlog(host));
	return host->nic_free_at - sim_now;
}

static void nic_drained(struct event *event)
{
	myna_link_resume(&event->host->eng);
}

int myna_env_tx_room(struct myna_engine *eng)
{
	struct host *host = container_of(eng, struct host, eng);
	int room = net.nic_share - nic_backlog(host);

	if (!net.nic_mbit)
		return INT_MAX;
	if (room <= 0 && !host->nic_drained.slot) {
		host->nic_drained = (struct event){ nic_drained, host };
		event_at(&host->nic_drained,
			 host->nic_free_at - net.nic_share / 2 * 8000ULL / net.nic_mbit);
	}
	return room;
}

static void forward(struct packet *packet, struct host *from, struct host *to, u64 wait)
{
	bool capable = packet->from.tclass & MYNA_ECN_MASK;
	u8 transport = packet->bytes[0] & 0xe0;
	u64 sent = wait;

	packet->arrival.host = to;
	if (chance(net.record) && transport != MYNA_UC && transport != MYNA_UD) {
		packet->next = net.recorded;
		net.recorded = packet_copy(packet);
	}
	if ((net.filter && !net.filter(packet)) || chance(net.drop) ||
	    (from->machine != to->machine &&
	     sim_now < max(from->isolated_until, to->isolated_until)))
		return;

	if (net.mbit && !net_enqueue(to, packet->size, &wait))
		return;
	if (capable && (chance(net.ecn) || (net.mark && wait - sent > net.mark)))
		packet->from.tclass |= MYNA_ECN_CONGESTED;
	do
		net_inject(packet, wait + net.latency + extra_delay());
	while (chance(net.duplicate));
}

u8 *myna_env_tx_begin(struct myna_engine *eng, const struct myna_path *path, u32 psn, u32 size)
{
	struct host *host = container_of(eng, struct host, eng);

	expect(size >= MYNA_BTH_SIZE + MYNA_ICRC_SIZE && size <= MYNA_MAX_PACKET && !(size % 4),
	       "a packet of %u bytes is sent", size);
	if (path->gid_index != (myna_gid_is_ipv4(&path->dgid) ? GID_IPV4 : GID_IPV6)) {
		myna_count(&eng->counters, DROP_NO_ROUTE, 1);
		return NULL;
	}

	free(building);
	building = must_alloc(offsetof(struct packet, bytes) + size);
	sim_unflushed = true;
	building->size = size;
	building->to = path->dgid;
	building->from = *path;
	building->from.dgid = host->gids[path->gid_index];
	return building->bytes;
}

/* Nothing here damages a packet, so its ICRC is left out. */
void myna_env_tx_commit(struct myna_engine *eng)
{
	struct host *from = container_of(eng, struct host, eng);
	struct host *to;
	u8 gid_index;
	u64 wait;

	expect(building, "a packet is committed twice");
	trace("host %u sends opcode %#x to QP %#x, PSN %#x, %u bytes, then %#x", from->index,
	      building->bytes[0], get_unaligned_be24(building->bytes + 5),
	      get_unaligned_be24(building->bytes + 9), building->size, building->bytes[12]);
	net.sent++;
	wait = nic_delay(from, building->size);
	to = host_at(&building->to, &gid_index);
	if (to)
		forward(building, from, to, wait);
	else if (myna_gid_is_multicast(&building->to))
		for (unsigned int i = 0; i < nhosts; i++)
			forward(building, from, hosts[i], wait);
	free(building);
	building = NULL;
}

/* Any register will do to check the engine's sum. */
u32 myna_env_tx_seed(struct myna_engine *eng)
{
	return building->size;
}

void myna_env_tx_commit_summed(struct myna_engine *eng)
{
	u32 len = building->size - MYNA_ICRC_SIZE;
	__le32 icrc = cpu_to_le32(~myna_crc32(building->size, building->bytes, len));

	expect(!memcmp(building->bytes + len, &icrc, sizeof(icrc)), "the engine's ICRC is wrong");
	memset(building->bytes + len, 0, MYNA_ICRC_SIZE);
	myna_env_tx_commit(eng);
}

bool myna_env_tx_flush(struct myna_engine *eng)
{
	sim_unflushed = false;
	return !chance(net.push_back);
}

/* Forget every packet and every event, and have a short, perfect network. */
void net_reset(void)
{
	struct event *event;

	while ((event = event_next())) {
		event_cancel(event);
		if (event->fire == arrive)
			free(container_of(event, struct packet, arrival));
	}
	free_list(net.recorded);
	free(building);
	building = NULL;
	net = (struct net){ .latency = 10 * US };
}
