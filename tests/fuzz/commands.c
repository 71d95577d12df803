// SPDX-License-Identifier: GPL-2.0
/* Fuzzes commands: those that built the rig, with other opcodes and objects, and mangled. */
#include "fuzz.h"

#define MAX_SAMPLES	80
#define MAX_LENGTH	(5 * KIB)

#define OP(name)	MLX5_CMD_OP_##name

static const u16 opcodes[] = {
	OP(QUERY_QP), OP(INIT2INIT_QP), OP(RTS2RTS_QP), OP(SQD_RTS_QP), OP(SQERR2RTS_QP),
	MYNA_CMD_OP_RTS2SQD_QP, MYNA_CMD_OP_SQD2SQD_QP, OP(2ERR_QP), OP(2RST_QP), OP(DESTROY_QP),
	OP(QUERY_DCT), OP(DRAIN_DCT), OP(DESTROY_DCT), OP(QUERY_MKEY), OP(DESTROY_MKEY),
	OP(MODIFY_CQ), OP(QUERY_CQ), OP(DESTROY_CQ), OP(ARM_RQ), OP(QUERY_SRQ), OP(DESTROY_SRQ),
	OP(DEALLOC_PD), OP(DEALLOC_XRCD), OP(DEALLOC_UAR), OP(DESTROY_EQ), OP(ALLOC_Q_COUNTER),
	OP(QUERY_Q_COUNTER), OP(DEALLOC_Q_COUNTER), OP(DETACH_FROM_MCG), OP(QUERY_HCA_CAP), OP(NOP),
};

static struct sample {
	void *bytes;
	u32 len;
} samples[MAX_SAMPLES];

static u32 nsamples;

static void keep(const void *in, u32 inlen)
{
	if (nsamples == MAX_SAMPLES)
		return;

	samples[nsamples++] = (struct sample){ memcpy(world_alloc(inlen), in, inlen), inlen };
}

bool fuzz_prepare(void)
{
	nsamples = 0;
	command_hook = keep;
	return true;
}

/* What the module does to an engine besides commands */
static void disturb(u8 how)
{
	struct myna_engine *eng = &rig.host->eng;

	switch (how % 8) {
	case 0:
		myna_engine_fail(eng);
		break;
	case 1:
		atomic_set(&eng->faults.requests, 1);
		eng->faults.syndrome = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		break;
	case 2:
		atomic_set(&eng->faults.commands, 1);
		eng->faults.status = MLX5_CMD_STAT_INT_ERR;
		break;
	default:
		myna_port_event(eng, how & 1);
	}
}

void fuzz_step(void)
{
	const struct sample *sample = &samples[take8() % nsamples];
	u32 inlen = sample->len, outlen = MAX_LENGTH;
	u8 how = take8();
	void *in, *out;

	if (how >= 0xf8) {
		disturb(how);
		return;
	}
	if (how & 1)
		inlen = take16() % MAX_LENGTH;
	if (how & 2)
		outlen = take16() % MAX_LENGTH;

	/* Each buffer ends where its length says, so that ASan sees any step beyond. */
	in = memcpy(must_alloc(inlen), sample->bytes, min(inlen, sample->len));
	out = must_alloc(outlen);
	if (inlen >= MLX5_ST_SZ_BYTES(myna_obj_in)) {
		if (how & 4)
			MLX5_SET(myna_obj_in, in, opcode, opcodes[take8() % ARRAY_SIZE(opcodes)]);
		if (how & 8)
			MLX5_SET(myna_obj_in, in, id,
				 take8() % 16 + (how & 16 ? rig.qps[0]->qpn : 0));
		if (how & 32)
			MLX5_SET(myna_obj_in, in, op_mod, take8() % 16);
	}
	take_patches(in, inlen);

	sim_host = rig.host;
	myna_engine_exec(&rig.host->eng, in, inlen, out, outlen);
	sim_expect_unlocked("a command");
	free(in);
	free(out);
}
