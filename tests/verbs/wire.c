// SPDX-License-Identifier: GPL-2.0
/* What an address vector puts in the packet, as captured on the sender's interface. */
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "end.h"

#define ROCE_PORT	4791

struct packet {
	u32 flow_label;
	u16 sport;
	u8 tclass, hop_limit;
};

static int capture(struct host *h)
{
	struct sockaddr_ll at = { AF_PACKET, htons(ETH_P_ALL), h->ifindex };
	int fd;

	host_enter(h);
	fd = socket(AF_PACKET, SOCK_DGRAM, 0);
	OK(bind(fd, (void *)&at, sizeof(at)));
	return fd;
}

/* The next RoCE packet that leaves the interface. The capture ends with it. */
static struct packet first_sent(int fd)
{
	for (;;) {
		socklen_t from_len = sizeof(struct sockaddr_ll);
		struct sockaddr_ll from;
		u32 buf[32] = {};
		struct ip6_hdr *ip6 = (void *)buf;
		struct iphdr *ip = (void *)buf;
		struct udphdr *udp = NULL;
		struct packet seen;

		CHECK(readable(fd, PATIENCE));
		CHECK(recvfrom(fd, buf, sizeof(buf), 0, (void *)&from, &from_len) > 0);
		if (from.sll_protocol == htons(ETH_P_IP) && ip->protocol == IPPROTO_UDP) {
			udp = (void *)&buf[ip->ihl];
			seen = (struct packet) { 0, 0, ip->tos, ip->ttl };
		} else if (from.sll_protocol == htons(ETH_P_IPV6) && ip6->ip6_nxt == IPPROTO_UDP) {
			udp = (void *)(ip6 + 1);
			seen = (struct packet) { ntohl(buf[0]) & 0xfffff, 0, ntohl(buf[0]) >> 20,
						 ip6->ip6_hlim };
		}
		if (from.sll_pkttype == PACKET_OUTGOING && udp && udp->dest == htons(ROCE_PORT)) {
			seen.sport = ntohs(udp->source);
			close(fd);
			return seen;
		}
	}
}

static struct packet sent_by(struct end *e, struct end *sender)
{
	int fd = capture(e->host);

	RUN(sender, SEND, 100);
	return first_sent(fd);
}

/* The port that ib_core's rdma_get_udp_sport() gives a zero flow label. */
static u16 port_for(u32 qpn, u32 remote_qpn)
{
	u64 product = (u64)qpn * remote_qpn;

	return ibv_flow_label_to_udp_sport((product ^ product >> 20 ^ product >> 40) & 0xfffff);
}

static void check_header(const struct end *e, struct packet seen)
{
	EQ(seen.tclass & ~IPTOS_ECN_MASK, e->opts.tclass);
	EQ(seen.hop_limit, transport & (UD | DC) ? e->opts.hop_limit : route_hop_limit(e->host));
	EQ(seen.sport, ibv_flow_label_to_udp_sport(e->opts.flow_label));
	if (!is_ipv4(&e->host->gid))
		EQ(seen.flow_label, e->opts.flow_label);
}

static void header(void)
{
	struct end *a = INITIATOR(.tclass = 0xb8, .hop_limit = 7, .flow_label = 0xfedcb);
	struct end *b = TARGET(.tclass = 0x28, .hop_limit = 200, .flow_label = 1);

	join(a, b);
	check_header(a, sent_by(a, a));
	if (transport == RC) {
		step("the acknowledgment");
		check_header(b, sent_by(b, a));
	}
	if (transport & (UD | DC)) {
		step("another handle, on the same QP");
		a->opts = OPTS(.tclass = 4, .hop_limit = 255, .flow_label = 0x4321);
		a->ah = ah_to(a, &b->host->gid);
		check_header(a, sent_by(a, a));
	}
}

static void port_from_qp_numbers(void)
{
	struct end *a = PAIR();

	EQ(sent_by(a, a).sport, port_for(a->qp->qp_num, a->peer->qp->qp_num));
}

static void set_path(struct end *a, u32 flow_label)
{
	struct ibv_qp_attr attr;

	advance(a, IBV_QPS_SQD);
	a->opts.flow_label = flow_label;
	attr_for(a, IBV_QPS_SQD, &attr);
	/* Not in the mask, so it must not count. */
	attr.dest_qp_num = 0x123456;
	OK(ibv_modify_qp(a->qp, &attr, IBV_QP_STATE | IBV_QP_AV));
	advance(a, IBV_QPS_RTS);
}

static void port_follows_modify(void)
{
	struct end *a = PAIR(.flow_label = 0x11111);
	struct ibv_qp_attr attr;

	step("a modify without an address vector");
	a->opts.flow_label = 0x22222;
	attr_for(a, IBV_QPS_RTS, &attr);
	OK(ibv_modify_qp(a->qp, &attr, IBV_QP_MIN_RNR_TIMER | IBV_QP_ACCESS_FLAGS));
	EQ(sent_by(a, a).sport, ibv_flow_label_to_udp_sport(0x11111));

	step("a new flow label");
	set_path(a, 0x33333);
	EQ(sent_by(a, a).sport, ibv_flow_label_to_udp_sport(0x33333));

	step("no flow label, and the stored destination");
	set_path(a, 0);
	EQ(sent_by(a, a).sport, port_for(a->qp->qp_num, a->peer->qp->qp_num));
}

const struct test wire_tests[] = {
	{ "header", header, RC | UC | UD | DC | WIRE },
	{ "port_from_qp_numbers", port_from_qp_numbers, RC | UC | DC | WIRE },
	{ "port_follows_modify", port_follows_modify, RC | WIRE },
	{}
};
