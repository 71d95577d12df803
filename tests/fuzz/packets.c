// SPDX-License-Identifier: GPL-2.0
/* Fuzzes packets: those that the rig's QPs have sent, cut, stretched and mangled. */
#include "fuzz.h"

#define NUM_SAMPLES	16
#define MAX_SIZE	(MYNA_MAX_PACKET + 8)

static struct packet *samples[NUM_SAMPLES];
static u32 nsamples;
static bool withhold;		/* so that a mangled packet can take the real one's place */

static bool keep(struct packet *packet)
{
	size_t size = offsetof(struct packet, bytes) + packet->size;

	samples[nsamples++ % NUM_SAMPLES] = memcpy(world_alloc(size), packet, size);
	return !withhold;
}

bool fuzz_prepare(void)
{
	nsamples = 0;
	withhold = take8() & 1;
	net.filter = keep;
	return false;
}

/* Address it to @qp as its peer would, with the PSN that the connection starts from. */
static void address(struct packet *packet, const struct qp *qp)
{
	packet->arrival.host = rig.host;
	packet->to = rig.host->gids[qp->attr.gid_index];
	packet->from.dgid = packet->to;
	packet->from.gid_index = qp->attr.gid_index;
	put_unaligned_be16(U16_MAX, packet->bytes + 2);
	put_unaligned_be24(qp->qpn, packet->bytes + 5);
	put_unaligned_be24(qp->attr.psn, packet->bytes + 9);
}

void fuzz_step(void)
{
	struct packet *packet = must_alloc(sizeof(*packet) + MAX_SIZE);
	u8 how = take8();

	if (nsamples) {
		u32 age = take8() % min(nsamples, NUM_SAMPLES);
		const struct packet *sample = samples[(nsamples - 1 - age) % NUM_SAMPLES];

		memcpy(packet, sample, offsetof(struct packet, bytes) + sample->size);
	}
	if (how & 1 || !nsamples)
		address(packet, take_qp());
	if (how & 2 || !nsamples)
		packet->size = take16() % MAX_SIZE;
	if (how & 4)
		packet->bytes[0] = take8();
	if (how & 8)
		put_unaligned_be24(get_unaligned_be24(packet->bytes + 9) + (signed char)take8(),
				   packet->bytes + 9);
	if (how & 16)
		packet->from.tclass |= MYNA_ECN_CONGESTED;
	if (how >> 5 == 6)
		packet->from.dgid.raw[15]++;
	if (how >> 5 == 7)
		withhold = !withhold;
	take_patches(packet->bytes, min(packet->size, MYNA_MAX_HEADERS));
	net_inject(packet, 0);
	free(packet);
}
