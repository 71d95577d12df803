// SPDX-License-Identifier: GPL-2.0
/* Datagrams: the GRH, Q_Keys, sizes and multicast. */
#include <arpa/inet.h>
#include <netinet/ip.h>

#include "end.h"

#define MULTICAST_QPN	0xffffff
/* UDP, BTH, DETH and ICRC. */
#define OVERHEAD	(8 + 12 + 8 + 4)

static void grh(void)
{
	struct end *a = PAIR(.tclass = 0x68, .hop_limit = 9, .flow_label = 0x12345), *b = a->peer;
	struct iphdr *ip = (void *)b->buf + GRH_SIZE - sizeof(*ip);
	struct ibv_grh *header = (void *)b->buf;
	struct ibv_wc wc = RUN(a, SEND, 100);

	if (is_ipv4(&a->host->gid)) {
		EQ(ip->version, 4);
		EQ(ip->protocol, IPPROTO_UDP);
		EQ(ip->tos & ~IPTOS_ECN_MASK, 0x68);
		EQ(ip->ttl, 9);
		EQ(ntohs(ip->tot_len), sizeof(*ip) + OVERHEAD + 100);
		OK(memcmp(&ip->saddr, &a->host->gid.raw[12], 4));
		OK(memcmp(&ip->daddr, &b->host->gid.raw[12], 4));
	} else {
		EQ(ntohl(header->version_tclass_flow) & ~(IPTOS_ECN_MASK << 20), 0x66812345);
		EQ(header->hop_limit, 9);
		EQ(ntohs(header->paylen), OVERHEAD + 100);
		OK(memcmp(&header->sgid, &a->host->gid, 16));
		OK(memcmp(&header->dgid, &b->host->gid, 16));
	}
	/* libibverbs verifies the IPv4 checksum as it works out the way back. */
	RUN(b, SEND, 100, .ah = MUST(ibv_create_ah_from_wc(b->pd, &wc, header, 1)));
}

/* @op is dropped: it completes, and the next datagram gets the receive. */
static void dropped(struct end *a, const struct op *op)
{
	post_recv(a->peer, 1, 0, 100);
	post(a, op);
	DONE(a, 0);
	POST(a, SEND, 20);
	DONE(a, 0);
	EQ(DONE(a->peer, 1).byte_len, GRH_SIZE + 20);
	model(a, OP(SEND, 20));
	SAME(a->peer);
}

static void qkey(void)
{
	struct ibv_qp_attr attr = { .qkey = QKEY + 1 };
	struct end *a = PAIR(), *b = a->peer;

	dropped(a, OP(SEND, 100, .key = QKEY + 1));
	step("with the high bit set, the QP's own Q_Key is sent");
	RUN(a, SEND, 100, .key = 0x80000000);
	OK(ibv_modify_qp(b->qp, &attr, IBV_QP_QKEY));
	EQ(query(b).qkey, QKEY + 1);
	RUN(a, SEND, 100, .key = QKEY + 1);
}

static void undeliverable(void)
{
	struct end *a = PAIR(), *rc = PAIR(.transport = RC)->peer;

	dropped(a, OP(SEND, 100, .qpn = 0xfffffe));
	post_recv(rc, 1, 0, 200);
	dropped(a, OP(SEND, 100, .to = rc));
	NOTHING(rc);
	SAME(rc);

	step("no receive is posted");
	POST(a, SEND, 100);
	DONE(a, 0);
	RUN(a, SEND, 8, .to = join(INITIATOR(), end_clone(a->peer))->peer, .remote = PAGE);
	RUN(a, SEND, 20);
}

static void too_long(void)
{
	struct end *a = PAIR(), *b = a->peer;

	post_recv(b, 1, 0, 99);
	POST(a, SEND, 100);
	DONE(a, 0);
	EXPECT(b, 1, IBV_WC_LOC_LEN_ERR);
	refill(b, 0, GRH_SIZE + 99);
	FAILS(a, IBV_WC_LOC_LEN_ERR, SEND, (128 << a->host->mtu) + 1);
}

static void sent_then_destroyed(void)
{
	struct end *a = PAIR(), *b = a->peer;

	for (int id = 0; id < 8; id++)
		post_recv(b, id, 0, 100);
	for (int id = 0; id < 8; id++)
		POST(a, SEND, 100, .unsignaled = true);
	OK(ibv_destroy_qp(a->qp));
	for (int id = 0; id < 8; id++)
		DONE(b, id);
}

static void send_to_group(struct end *a, struct ibv_ah *ah, struct end **members, int n)
{
	refill(a, 0, 100);
	POST(a, SEND, 100, .ah = ah, .qpn = MULTICAST_QPN);
	DONE(a, 0);
	for (int i = 0; i < n; i++) {
		EQ(DONE(members[i], 1).src_qp, a->qp->qp_num);
		model(a, OP(SEND, 100, .to = members[i]));
		SAME(members[i]);
		post_recv(members[i], 1, 0, 100);
	}
}

static void multicast(void)
{
	struct end *a = PAIR(), *members[] = { a->peer, TARGET(), INITIATOR() };
	union ibv_gid group;
	struct ibv_ah *ah;

	inet_pton(AF_INET6, is_ipv4(&a->host->gid) ? "::ffff:239.1.2.3" : "ff0e::1:2:3", &group);
	ah = ah_to(a, &group);
	for (int i = 0; i < 3; i++) {
		if (i)
			bring_up(members[i], a);
		post_recv(members[i], 1, 0, 100);
		OK(ibv_attach_mcast(members[i]->qp, &group, 0));
	}
	/* Attaching twice brings no second copy. */
	OK(ibv_attach_mcast(members[0]->qp, &group, 0));
	EQ(ibv_destroy_qp(members[0]->qp), EBUSY);

	for (int n = 3; n; n--) {
		step("%d members", n);
		send_to_group(a, ah, members, n);
		for (int i = 0; i < 3; i++)
			NOTHING(members[i]);
		OK(ibv_detach_mcast(members[n - 1]->qp, &group, 0));
	}
	EQ(ibv_detach_mcast(members[0]->qp, &group, 0), EINVAL);
}

const struct test ud_tests[] = {
	{ "grh", grh, UD },
	{ "qkey", qkey, UD },
	{ "undeliverable", undeliverable, UD },
	{ "too_long", too_long, UD },
	{ "sent_then_destroyed", sent_then_destroyed, UD | MLX5 },
	{ "multicast", multicast, UD | MLX5 },
	{}
};
