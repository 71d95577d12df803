// SPDX-License-Identifier: GPL-2.0
/* Running one input, and checking that it has harmed nothing beyond its own function. */
#include "fuzz.h"

#define MAX_STEPS	64

static void expect_unharmed(struct guest *guest)
{
	u8 header[128], wqe[MYNA_MAX_WQE_SIZE] __aligned(8);
	struct mlx5_cqe64 cqe;
	u32 len;

	while (poll_cq(guest, &cqe))
		expect(get_cqe_opcode(&cqe) == MLX5_CQE_RESP_SEND);

	len = build_headers(header, guest, guest, UDP4, 100);
	post_send(guest, wqe, build_wqe(wqe, guest, header, len, 100, 0));
	rig_run();
	expect(poll_cq(guest, &cqe) && get_cqe_opcode(&cqe) == MLX5_CQE_REQ);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	input_start(data, size);
	rig_begin();
	guest_start(&guests[1]);
	for (int i = 0; i < 32; i++)
		post_receive(&guests[1], DMA(PAGE_RECEIVE), RECEIVE_SIZE);

	fuzz_prepare(&guests[0]);
	for (int n = MAX_STEPS; n && input_left(); n--)
		fuzz_step(&guests[0]);
	rig_run();
	fuzz_finish(&guests[0]);

	card_disconnect(guests[0].fn);
	expect_unharmed(&guests[1]);
	rig_end();
	return 0;
}
