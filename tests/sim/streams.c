// SPDX-License-Identifier: GPL-2.0
/* A DCI's streams: a failure ends its own stream, and each other request runs exactly once. */
#include "cases.h"

#define TARGETS		4
#define STREAMS		6
#define REQUESTS	60

struct rig {
	struct end from;
	struct end to[TARGETS];
	bool failed[STREAMS];
	u32 next_word;
};

struct request {
	struct end *to;
	u32 word;
	u16 stream;
	u8 due;		/* its syndrome, unless its stream has failed before */
};

/* The first target shares the initiator's machine, and the last one is cut off. */
static void build(struct rig *rig, u8 log_failed_streams)
{
	struct host *host = host_new();
	struct qp_attr attr;

	share_eq(host);
	user_new(host);
	*rig = (struct rig){ { host, mr_new(host, 64 * KIB, ALL_ACCESS), cq_new(host, 8, false) } };
	host->local_copy = chance(500);
	attr = qp_defaults(MLX5_QP_ST_DCI, rig->from.cq);
	attr.log_sq = 8;
	attr.log_failed_streams = log_failed_streams;
	rig->from.qp = qp_new(host, &attr);
	qp_connect(rig->from.qp, NULL);

	for (struct end *to = rig->to; to < rig->to + TARGETS; to++) {
		*to = end_new(64 * KIB);
		attr = qp_defaults(MLX5_QP_ST_DCT, to->cq);
		attr.srq = srq_new(to->host, 2, NULL, 0);
		to->qp = qp_new(to->host, &attr);
	}
	rig->to[0].host->machine = host;
	rig->to[TARGETS - 1].host->isolated_until = U64_MAX;
}

/* Add one to a word of its own, or write many packets, and with a @flaw do that wrongly. */
static struct request post(struct rig *rig, u16 stream, int flaw)
{
	struct request req = { &rig->to[flaw == 1 ? TARGETS - 1 : below(TARGETS - 1)], 0, stream };
	struct wr wr;

	if (chance(300)) {
		wr = wr_between(one_of(MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_READ), &rig->from,
				req.to, 16 * KIB, one_of(8, 3000, 40000));
	} else {
		req.word = rig->next_word += 8;
		wr = wr_between(MLX5_OPCODE_ATOMIC_FA, &rig->from, req.to, req.word, 8);
	}
	wr.stream = 1000 * stream;
	wr.rkey ^= flaw == 2;
	wr.key_error = flaw == 3;
	wr.sge[0].key ^= flaw == 4;
	if (flaw)
		req.due = flaw == 1 ? MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR :
			  flaw == 4 ? MLX5_CQE_SYNDROME_LOCAL_PROT_ERR :
				      MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
	post_send(rig->from.qp, &wr);
	return req;
}

static void one_round(struct rig *rig)
{
	struct request reqs[REQUESTS];
	u16 stream = 0;

	for (struct request *req = reqs; req < reqs + REQUESTS; req++) {
		if (chance(600))
			stream = below(STREAMS);
		*req = post(rig, stream, chance(60) ? between(1, 4) : 0);
	}
	ring(rig->from.qp);

	for (struct request *req = reqs; req < reqs + REQUESTS; req++) {
		if (rig->failed[req->stream])
			req->due = MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
		expect_eq(await(rig->from.cq).syndrome, req->due);
		rig->failed[req->stream] = req->due;
	}
	for (struct request *req = reqs; req < reqs + REQUESTS; req++)
		if (req->word)
			expect_true(mr_word(req->to->mr, req->word) == 1 ||
				    (req->due && !mr_word(req->to->mr, req->word)));
}

static void apart(void)
{
	struct rig rig;

	build(&rig, 3);
	net.drop = one_of(0, 50);
	net.duplicate = one_of(0, 50);
	net.reorder = one_of(0, 100);
	net.jitter = 100 * US;
	for (int round = 0; round < 3; round++) {
		one_round(&rig);
		expect_eq(qp_state(rig.from.qp), MLX5_QP_STATE_RTS);
		for (u16 stream = 0; stream < STREAMS; stream++) {
			expect_eq(qp_reset_stream(rig.from.qp, 1000 * stream),
				  rig.failed[stream] ? 0 : MLX5_CMD_STAT_BAD_PARAM_ERR);
			rig.failed[stream] = false;
		}
	}
}

static void too_many(void)
{
	u8 log_limit = below(3);
	struct rig rig;

	build(&rig, log_limit);
	for (u16 stream = 0; stream < BIT(log_limit); stream++) {
		struct request req;

		expect_eq(qp_state(rig.from.qp), MLX5_QP_STATE_RTS);
		req = post(&rig, stream, between(1, 4));
		ring(rig.from.qp);
		expect_eq(await(rig.from.cq).syndrome, req.due);
	}
	expect_eq(qp_state(rig.from.qp), MLX5_QP_STATE_ERR);
}

const struct test stream_tests[] = {
	{ "streams", apart, 4, "a DCI's streams fail apart, and go on after a reset" },
	{ "streams-limit", too_many, 50, "a DCI fails with its last allowed stream" },
	{}
};
