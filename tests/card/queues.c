// SPDX-License-Identifier: GPL-2.0
/* What the card's Ethernet queues make of good and bad requests. A failure ends the program. */
#include "rig.h"

static struct guest *const a = &guests[0], *const b = &guests[1];
static u8 header[128], wqe[MYNA_MAX_WQE_SIZE] __aligned(8);

static u32 prepare(enum frame_kind kind, u32 payload, u16 mss)
{
	return build_wqe(wqe, a, header, build_headers(header, a, b, kind, payload), payload, mss);
}

static void send(u32 size)
{
	post_send(a, wqe, size);
	rig_run();
}

static struct mlx5_cqe64 completion(struct guest *guest, u8 opcode)
{
	struct mlx5_cqe64 cqe;

	expect(poll_cq(guest, &cqe));
	expect(get_cqe_opcode(&cqe) == opcode);
	return cqe;
}

static u8 syndrome(struct guest *guest, u8 opcode)
{
	struct mlx5_cqe64 cqe = completion(guest, opcode);

	return ((struct mlx5_err_cqe *)&cqe)->syndrome;
}

static void expect_quiet(struct guest *guest)
{
	struct mlx5_cqe64 cqe;

	expect(!poll_cq(guest, &cqe));
}

static void published_hash(void)
{
	post_receive(b, DMA(PAGE_RECEIVE), RECEIVE_SIZE);
	send(prepare(TCP4, 100, 0));
	expect(be32_to_cpu(completion(b, MLX5_CQE_RESP_SEND).rss_hash_result) == 0x51ccc178);
}

static void wrong_checksum(void)
{
	for (int offload = 0; offload < 2; offload++) {
		u32 size = prepare(TCP4, 100, 0);

		if (!offload)
			wqe[sizeof(struct mlx5_wqe_ctrl_seg) +
			    offsetof(struct mlx5_wqe_eth_seg, cs_flags)] = 0;
		post_receive(b, DMA(PAGE_RECEIVE), RECEIVE_SIZE);
		send(size);
		expect(completion(b, MLX5_CQE_RESP_SEND).hds_ip_ext ==
		       (CQE_L2_OK | (offload ? CQE_L3_OK | CQE_L4_OK : 0)));
	}
}

/* CWR stays on the first segment, and FIN and PSH on the last. */
static void segments(void)
{
	static const u8 flags[] = { 0x90, 0x10, 0x19 };
	u32 len = build_headers(header, a, b, TCP4, 0);

	header[len - MYNA_TCP_SIZE + MYNA_TCP_FLAGS] = 0x99;
	for (int i = 0; i < 3; i++)
		post_receive(b, DMA(PAGE_RECEIVE) + i * RECEIVE_SIZE, RECEIVE_SIZE);
	send(build_wqe(wqe, a, header, len, 2500, 1000));

	for (int i = 0; i < 3; i++) {
		const u8 *ip = page_of(b, PAGE_RECEIVE) + i * RECEIVE_SIZE + ETH_HLEN;

		expect(be32_to_cpu(completion(b, MLX5_CQE_RESP_SEND).byte_cnt) ==
		       len + (i < 2 ? 1000 : 500));
		expect(get_unaligned_be16(ip + MYNA_IPV4_ID) == i);
		expect(get_unaligned_be32(ip + MYNA_IPV4_SIZE + MYNA_TCP_SEQUENCE) == 1000 * i);
		expect(ip[MYNA_IPV4_SIZE + MYNA_TCP_FLAGS] == flags[i]);
	}
}

/* The request fails, the next is flushed, and nothing reaches the other function. */
static void expect_refused(u32 size, u8 why)
{
	post_receive(b, DMA(PAGE_RECEIVE), RECEIVE_SIZE);
	send(size);
	send(prepare(UDP4, 100, 0));
	expect(syndrome(a, MLX5_CQE_REQ_ERR) == why);
	expect(syndrome(a, MLX5_CQE_REQ_ERR) == MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
	expect_quiet(b);
}

static void unmapped_payload(void)
{
	expect(!card_dma_remove(&a->fn->dma, DMA(PAGE_SEND), DMA(PAGE_SEND + 1) - 1));
	expect_refused(prepare(UDP4, 100, 0), MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
}

static void unknown_opcode(void)
{
	u32 size = prepare(UDP4, 100, 0);

	wqe[3] = MLX5_OPCODE_RDMA_WRITE;
	expect_refused(size, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
}

static void endless_segments(void)
{
	expect_refused(prepare(TCP4, 100000, 1), MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
}

static void read_only_buffer(void)
{
	post_receive(b, DMA(PAGE_READ_ONLY), RECEIVE_SIZE);
	post_receive(b, DMA(PAGE_RECEIVE), RECEIVE_SIZE);
	send(prepare(UDP4, 100, 0));
	completion(a, MLX5_CQE_REQ);
	expect(syndrome(b, MLX5_CQE_RESP_ERR) == MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	expect(syndrome(b, MLX5_CQE_RESP_ERR) == MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}

static void short_buffer(void)
{
	post_receive(b, DMA(PAGE_RECEIVE), 100);
	post_receive(b, DMA(PAGE_RECEIVE), RECEIVE_SIZE);
	send(prepare(UDP4, 100, 0));
	send(prepare(UDP4, 100, 0));
	expect(syndrome(b, MLX5_CQE_RESP_ERR) == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
	completion(b, MLX5_CQE_RESP_SEND);
}

static void wrong_icrc(void)
{
	post_receive(b, DMA(PAGE_RECEIVE), RECEIVE_SIZE);
	for (enum frame_kind kind = ROCE4; kind <= ROCE_V1; kind++)
		send(prepare(kind, 64, 0));
	expect(b->fn->hca.eng.counters.values[MYNA_CNT_ICRC_ERRORS] == 3);
	expect_quiet(b);
}

static void stolen_address(void)
{
	u32 len = build_headers(header, b, b, UDP4, 100);

	send(build_wqe(wqe, a, header, len, 100, 0));
	expect(card_switch_find(b->fn->hca.eth.mac) == &b->fn->port);
}

static const struct {
	void (*run)(void);
	const char *name;
} cases[] = {
	{ published_hash, "the Toeplitz hash is the published one" },
	{ wrong_checksum, "a checksum is called good only if it is" },
	{ segments, "segments get their own lengths, ids, sequence numbers and flags" },
	{ unmapped_payload, "a payload that is not mapped fails the send queue" },
	{ unknown_opcode, "an RDMA opcode fails it" },
	{ endless_segments, "a request for 100,000 segments fails it" },
	{ read_only_buffer, "a buffer that may not be written fails the receive queue" },
	{ short_buffer, "a short buffer fails one receive" },
	{ wrong_icrc, "RoCE frames with a wrong ICRC are counted and dropped" },
	{ stolen_address, "a function cannot take another's address" },
};

int main(void)
{
	setlinebuf(stdout);
	printf("1..%zu\n", ARRAY_SIZE(cases));
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		rig_begin();
		guest_start(a);
		guest_start(b);
		cases[i].run();
		expect_closed(b);
		rig_end();
		printf("ok %u - %s\n", i + 1, cases[i].name);
	}
	return 0;
}
