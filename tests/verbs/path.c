// SPDX-License-Identifier: GPL-2.0
/* Traffic for the suites that shape, lengthen or divide the path. They judge the counters. */
#include <limits.h>

#include "end.h"

#define DC_TARGETS	16
#define SLOT		(16 * KIB)

/* For -t seconds, with @depth requests in flight, each in a place of its own */
static void stream(enum ibv_wr_opcode opcode, u32 len, u32 depth)
{
	struct end *a = PAIR(.size = len * depth, .rd_atomic = 16, .timeout = 16);
	u64 start = now(), posted = 0;

	for (u64 done = 0;; done++) {
		bool more = !posted || now() - start < duration * SECOND;

		for (; more && posted - done < depth; posted++) {
			struct op op = { opcode, len, posted % depth * len, posted % depth * len,
					 posted, .compare_add = 1 };

			post(a, &op);
			if (posted < depth || is_atomic(opcode))
				model(a, &op);
		}
		if (done == posted)
			break;
		DONE(a, done);
	}
	printf("# %llu packets, %llu KiB/s\n", posted * ((len - 1) / mtu_bytes(a) + 1),
	       posted * len / KIB * SECOND / (now() - start));
	SAME(a);
	SAME(a->peer);
}

static void writes(void)
{
	stream(WRITE, 256 * KIB, 16);
}

static void reads(void)
{
	stream(READ, 64 * KIB, 16);
}

/* As a storage server asks for them */
static void long_reads(void)
{
	stream(READ, 4 * MIB, 1);
}

static void adds(void)
{
	stream(FETCH_ADD, sizeof(u64), 16);
}

static void long_send(void)
{
	RUN(PAIR(.size = MIB), SEND, MIB);
}

static void service_level(void)
{
	RUN(PAIR(.sl = 5), SEND, 100);
}

/* The datagrams for 10.0.1.99, which is on the link but does not answer, come first. */
static void absent_neighbour(void)
{
	struct end *a = PAIR(.depth = 256);
	struct mlx5dv_obj obj = { .ah = { ah_to(a, &a->peer->host->gid), &(struct mlx5dv_ah) {} } };

	/* A handle cannot be created for such an address, but its host may go down later. */
	OK(mlx5dv_init_obj(&obj, MLX5DV_OBJ_AH));
	memcpy(obj.ah.out->av->rgid + 12, (u8[]) { 10, 0, 1, 99 }, 4);
	for (int i = 0; i < 200; i++)
		POST(a, SEND, 1000, .ah = obj.ah.in);
	for (int i = 0; i < 200; i++)
		DONE(a, 0);
	RUN(a, SEND, 1000);
}

/* The target must drop this, because of where it comes from or where it is sent. */
static void kept_out(void)
{
	struct end *a = PAIR(), *b = a->peer;
	u64 before = counter(b->host, "drop_wrong_source");

	post_recv(b, 1, 0, 100);
	POST(a, SEND, 100);
	AWAIT(counter(b->host, "drop_wrong_source") > before);
	NOTHING(b);
	SAME(b);
}

/* The initiator's address belongs to another namespace than the initiator. */
static void foreign_gid(void)
{
	u64 sent = counter(&hosts[0], "tx_packets");

	FAILS(PAIR(), IBV_WC_LOC_QP_OP_ERR, SEND, 100);
	EQ(counter(&hosts[0], "tx_packets"), sent);
}

/* What one guest tells another of an end, in a file under $OUT */
struct card {
	union ibv_gid gid;
	u32 qpns[DC_TARGETS];
	u32 rkey;
	u8 *buf;
};

static void card_path(char *path, bool target, const char *suffix)
{
	snprintf(path, PATH_MAX, "%s/card-%d-%d%s", MUST(getenv("OUT")), transport, target, suffix);
}

static void show_card(const struct end *e, const struct card *card)
{
	char path[PATH_MAX], part[PATH_MAX];
	FILE *file;

	card_path(path, e->opts.target, "");
	card_path(part, e->opts.target, ".part");
	file = MUST(fopen(part, "w"));
	EQ(fwrite(card, sizeof(*card), 1, file), 1);
	OK(fclose(file));
	OK(rename(part, path));
}

/* The other guest's end, with just enough in it to be sent to */
static struct end *take_card(const struct end *e, struct card *card)
{
	struct end *far = MUST(calloc(1, sizeof(*far)));
	char path[PATH_MAX];
	FILE *file;

	card_path(path, !e->opts.target, "");
	AWAIT((file = fopen(path, "r")));
	EQ(fread(card, sizeof(*card), 1, file), 1);
	OK(fclose(file));
	OK(unlink(path));

	*far = (struct end) {
		.host = MUST(calloc(1, sizeof(*far->host))), .opts = e->opts, .buf = card->buf,
		.qp = MUST(calloc(1, sizeof(*far->qp))), .mr = MUST(calloc(1, sizeof(*far->mr))),
	};
	far->host->gid = card->gid;
	far->qp->qp_num = card->qpns[0];
	far->mr->rkey = card->rkey;
	return far;
}

/* The target of visit(), in another guest. A last SEND says what its buffer must hold. */
static void serve(void)
{
	const size_t half = DC_TARGETS * SLOT;
	struct end *b = end_new(host(0), OPTS(.target = true, .size = 2 * half, .rd_atomic = 16));
	struct card card = { b->host->gid, {}, b->mr->rkey, b->buf }, other;
	struct end *far = take_card(b, &other);
	struct ibv_wc wc;
	u64 since;

	for (int i = 0; i < DC_TARGETS; i++) {
		struct end *target = i && transport == DC ? end_clone(b) : b;

		if (!i || target != b)
			bring_up(target, far);
		card.qpns[i] = target->qp->qp_num;
	}
	post_recv(b, 1, half, half);
	show_card(b, &card);

	for (since = now(); !ibv_poll_cq(b->cq, 1, &wc);)
		CHECK(waiting(since, duration * SECOND + 4 * PATIENCE));
	EQ(wc.status, IBV_WC_SUCCESS);
	EQ(wc.byte_len, half);
	OK(memcmp(b->buf, b->buf + half, half));
	/* The last ACK may be lost. */
	sleep(1);
}

/* Write to each slot, add to it and read it back, through a DCT for each slot. */
static void visit(void)
{
	const size_t half = DC_TARGETS * SLOT;
	struct end *a = INITIATOR(.size = 3 * half, .depth = 64, .rd_atomic = 16);
	struct card card = { a->host->gid, { a->qp->qp_num } };
	u64 start;

	show_card(a, &card);
	bring_up(a, take_card(a, &card));
	start = now();
	for (u32 round = 0; round < 2 || now() - start < duration * SECOND; round++) {
		u32 len = round % 2 ? 1500 : SLOT;

		for (int i = 0; i < DC_TARGETS; i++) {
			refill(a, i * SLOT, len);
			POST(a, WRITE, len, i * SLOT, i * SLOT, .qpn = card.qpns[i]);
			POST(a, FETCH_ADD, 8, 2 * half + i * 8, i * SLOT, .compare_add = 1,
			     .qpn = card.qpns[i]);
			POST(a, READ, len, half + i * SLOT, i * SLOT, .qpn = card.qpns[i]);
		}
		for (int i = 0; i < 3 * DC_TARGETS; i++)
			DONE(a, 0);
		for (int i = 0; i < DC_TARGETS; i++) {
			EQ(word_at(a, 2 * half + i * 8), word_at(a, i * SLOT));
			set_word(a, i * SLOT, word_at(a, i * SLOT) + 1);
		}
		OK(memcmp(a->buf, a->buf + half, half));
	}
	POST(a, SEND, half);
	DONE(a, 0);
}

const struct test path_tests[] = {
	{ "writes", writes, RC | DC | NAMED },
	{ "reads", reads, RC | DC | NAMED },
	{ "long_reads", long_reads, RC | DC | NAMED },
	{ "adds", adds, RC | DC | NAMED },
	{ "long_send", long_send, UC | NAMED },
	{ "service_level", service_level, RC | UD | DC | NAMED },
	{ "absent_neighbour", absent_neighbour, UD | NAMED },
	{ "kept_out", kept_out, RC | UD | DC | NAMED },
	{ "foreign_gid", foreign_gid, RC | UD | DC | NAMED },
	{ "serve", serve, RC | DC | NAMED },
	{ "visit", visit, RC | DC | NAMED },
	{}
};
