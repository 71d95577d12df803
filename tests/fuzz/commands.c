// SPDX-License-Identifier: GPL-2.0
/* Fuzzes commands: those that built the rig, with other opcodes and objects, and mangled. */
#include "fuzz.h"

#define MAX_SAMPLES	100
#define MAX_LENGTH	(5 * KIB)

#define OP(name)	MLX5_CMD_OP_##name
#define VENDOR(name)	MYNA_CMD_OP_##name

static const u16 opcodes[] = {
	OP(QUERY_QP), OP(INIT2INIT_QP), OP(RTS2RTS_QP), OP(SQD_RTS_QP), OP(SQERR2RTS_QP),
	OP(2ERR_QP), OP(2RST_QP), OP(DESTROY_QP), OP(QUERY_DCT), OP(DRAIN_DCT), OP(DESTROY_DCT),
	OP(QUERY_MKEY), OP(DESTROY_MKEY), OP(MODIFY_CQ), OP(QUERY_CQ), OP(DESTROY_CQ),
	OP(MODIFY_RMP), OP(QUERY_RMP), OP(DESTROY_RMP), OP(ARM_XRC_SRQ), OP(QUERY_XRC_SRQ),
	OP(DESTROY_XRC_SRQ), OP(DEALLOC_PD), OP(DEALLOC_XRCD), OP(DEALLOC_UAR), OP(DESTROY_EQ),
	OP(ALLOC_Q_COUNTER), OP(QUERY_Q_COUNTER), OP(DEALLOC_Q_COUNTER), OP(DETACH_FROM_MCG),
	OP(QUERY_HCA_CAP), OP(QUERY_ADAPTER), OP(NOP), OP(PAGE_FAULT_RESUME),
	VENDOR(RTS2SQD_QP), VENDOR(SQD2SQD_QP), VENDOR(BIND_COUNTERS), VENDOR(QUERY_COUNTERS),
	VENDOR(QUERY_QP), VENDOR(QUERY_SRQ), VENDOR(SET_GID_INTERFACE), VENDOR(SET_PAGE_TABLE),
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

/* The vendor form of a create command has a prefix, and then the standard one. */
static void keep_vendor_form(const void *in, u32 inlen)
{
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	bool is_dct = opcode == OP(CREATE_DCT);
	u32 prefix = is_dct ? MLX5_BYTE_OFF(myna_create_dct_in, base) :
			      MLX5_BYTE_OFF(myna_create_mkey_in, base);
	void *whole;

	keep(in, inlen);
	if (!is_dct && opcode != OP(CREATE_MKEY))
		return;

	whole = world_alloc(prefix + inlen);
	memcpy(whole + prefix, in, inlen);
	MLX5_SET(myna_obj_in, whole, opcode, is_dct ? VENDOR(CREATE_DCT) : VENDOR(CREATE_MKEY));
	MLX5_SET(myna_obj_in, whole, id, is_dct ? MYNA_FIRST_DRIVER_QPN : 2);
	keep(whole, prefix + inlen);
}

bool fuzz_prepare(void)
{
	nsamples = 0;
	command_hook = keep_vendor_form;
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
	case 3:
		sim_hole.start = take16() * 4;
		sim_hole.end = sim_hole.start + take16();
		sim_hole.read_only = take8() & 1;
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
		inlen = how & 64 ? take8() % 4 * 16 : take16() % MAX_LENGTH;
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
