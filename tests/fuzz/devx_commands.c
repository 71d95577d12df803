// SPDX-License-Identifier: GPL-2.0
/* The user's commands: those that any owner has sent, with other opcodes, objects and places. */
#include "devx.h"

#define MAX_SAMPLES	128
#define MAX_LENGTH	(5 * KIB)
#define LISTED_PAGES	4
#define RESIZE_FIELDS	GENMASK(2, 0)
#define CQ_FIELD_SELECT	MLX5_BYTE_OFF(modify_cq_in, modify_field_select_resize_field_select)

#define OP(name)	MLX5_CMD_OP_##name

/* What a field holds, if not the number of an object of some enum myna_kind */
enum { VALUE = MYNA_NUM_KINDS, OFFSET };

#define FIELD(op, layout, name, holds) \
	{ OP(op), __mlx5_bit_off(layout, name), __mlx5_bit_sz(layout, name), holds }
#define QPC(name, holds)	FIELD(CREATE_QP, create_qp_in, qpc.name, holds)
#define CQC(name, holds)	FIELD(CREATE_CQ, create_cq_in, cq_context.name, holds)
#define DCTC(name, holds)	FIELD(CREATE_DCT, create_dct_in, dct_context_entry.name, holds)
#define MKC(name, holds) \
	FIELD(CREATE_MKEY, create_mkey_in, memory_key_mkey_entry.name, holds)
#define MOVE(name, holds)	FIELD(RTS2RTS_QP, rts2rts_qp_in, name, holds)
#define WQ(layout, name, holds) {							\
	OP(CREATE_RMP), __mlx5_bit_off(create_rmp_in, ctx.wq) + __mlx5_bit_off(layout, name), \
	__mlx5_bit_sz(layout, name), holds						\
}

static const struct field {
	u16 opcode;
	u16 offset;	/* in bits */
	u8 bits;
	u8 holds;
} fields[] = {
	QPC(pd, MYNA_PD), QPC(uar_page, MYNA_UAR), QPC(cqn_snd, MYNA_CQ), QPC(cqn_rcv, MYNA_CQ),
	QPC(srqn_rmpn_xrqn, MYNA_SRQ), QPC(xrcd, MYNA_XRCD), QPC(dbr_addr, OFFSET), QPC(st, VALUE),
	QPC(rlky, VALUE), QPC(no_sq, VALUE), QPC(rq_type, VALUE), QPC(log_sq_size, VALUE),
	QPC(log_rq_size, VALUE), QPC(log_rq_stride, VALUE),
	FIELD(CREATE_QP, myna_create_qp_in, dbr_umem_id, MYNA_UMEM),
	FIELD(CREATE_QP, myna_create_qp_in, wq_umem_id, MYNA_UMEM),
	FIELD(CREATE_QP, myna_create_qp_in, wq_umem_offset, OFFSET),

	MOVE(opt_param_mask, VALUE), MOVE(qpc.remote_qpn, MYNA_QP), MOVE(qpc.pd, MYNA_PD),
	MOVE(qpc.counter_set_id, MYNA_COUNTER_SET), MOVE(qpc.mtu, VALUE),

	CQC(uar_page, MYNA_UAR), CQC(c_eqn_or_apu_element, MYNA_EQ), CQC(dbr_addr, OFFSET),
	CQC(log_cq_size, VALUE), CQC(cqe_sz, VALUE), CQC(oi, VALUE),
	FIELD(CREATE_CQ, myna_create_cq_in, dbr_umem_id, MYNA_UMEM),
	FIELD(CREATE_CQ, myna_create_cq_in, cq_umem_id, MYNA_UMEM),
	FIELD(CREATE_CQ, myna_create_cq_in, cq_umem_offset, OFFSET),

	WQ(wq, pd, MYNA_PD), WQ(wq, dbr_addr, OFFSET), WQ(wq, wq_type, VALUE), WQ(wq, lwm, VALUE),
	WQ(wq, log_wq_sz, VALUE), WQ(wq, log_wq_stride, VALUE), WQ(myna_wq, dbr_umem_id, MYNA_UMEM),
	WQ(myna_wq, wq_umem_id, MYNA_UMEM), WQ(myna_wq, wq_umem_offset, OFFSET),

	DCTC(pd, MYNA_PD), DCTC(cqn, MYNA_CQ), DCTC(srqn_xrqn, MYNA_SRQ), DCTC(rlky, VALUE),
	DCTC(counter_set_id, MYNA_COUNTER_SET),

	MKC(pd, MYNA_PD), MKC(access_mode_1_0, VALUE), MKC(free, VALUE), MKC(umr_en, VALUE),
	MKC(length64, VALUE), MKC(en_rinval, VALUE), MKC(lw, VALUE), MKC(log_page_size, VALUE),
	MKC(start_addr, OFFSET), MKC(len, OFFSET), MKC(translations_octword_size, VALUE),
	FIELD(CREATE_MKEY, create_mkey_in, translations_octword_actual_size, VALUE),
	FIELD(CREATE_MKEY, myna_mkey_umem_in, mkey_umem_id, MYNA_UMEM),
	FIELD(CREATE_MKEY, myna_mkey_umem_in, mkey_umem_offset, OFFSET),
};

/* The commands that name an object. Any other opcode comes from the input as a number. */
static const struct naming {
	u16 opcode;
	u8 kind;
} namings[] = {
	{ OP(RST2INIT_QP), MYNA_QP }, { OP(INIT2INIT_QP), MYNA_QP }, { OP(INIT2RTR_QP), MYNA_QP },
	{ OP(RTR2RTS_QP), MYNA_QP }, { OP(RTS2RTS_QP), MYNA_QP }, { OP(SQD_RTS_QP), MYNA_QP },
	{ OP(SQERR2RTS_QP), MYNA_QP }, { OP(2ERR_QP), MYNA_QP }, { OP(2RST_QP), MYNA_QP },
	{ OP(QUERY_QP), MYNA_QP }, { OP(DESTROY_QP), MYNA_QP }, { OP(QUERY_DCT), MYNA_QP },
	{ OP(DRAIN_DCT), MYNA_QP }, { OP(DESTROY_DCT), MYNA_QP }, { OP(ATTACH_TO_MCG), MYNA_QP },
	{ OP(DETACH_FROM_MCG), MYNA_QP }, { OP(QUERY_MKEY), MYNA_MKEY },
	{ OP(DESTROY_MKEY), MYNA_MKEY }, { OP(MODIFY_CQ), MYNA_CQ }, { OP(QUERY_CQ), MYNA_CQ },
	{ OP(DESTROY_CQ), MYNA_CQ }, { OP(MODIFY_RMP), MYNA_SRQ }, { OP(QUERY_RMP), MYNA_SRQ },
	{ OP(DESTROY_RMP), MYNA_SRQ }, { OP(ARM_XRC_SRQ), MYNA_SRQ },
	{ OP(QUERY_XRC_SRQ), MYNA_SRQ }, { OP(DESTROY_XRC_SRQ), MYNA_SRQ },
	{ OP(DEALLOC_PD), MYNA_PD }, { OP(DEALLOC_XRCD), MYNA_XRCD }, { OP(DEALLOC_UAR), MYNA_UAR },
	{ OP(DESTROY_EQ), MYNA_EQ }, { OP(DEALLOC_Q_COUNTER), MYNA_COUNTER_SET },
	{ OP(DESTROY_UMEM), MYNA_UMEM }, { OP(DESTROY_UCTX), MYNA_UCTX },
};

static struct sample {
	void *bytes;
	u32 len;
} samples[MAX_SAMPLES];

static u32 nsamples;

/* The driver builds these itself, and never passes on a user's own. */
static bool is_drivers(u16 opcode)
{
	return opcode == OP(CREATE_UMEM) || opcode == OP(CREATE_UCTX) ||
	       (opcode >= MYNA_CMD_OP_RTS2SQD_QP && opcode < MYNA_CMD_OP_END);
}

static void keep(const void *in, u32 inlen)
{
	if (is_drivers(MLX5_GET(myna_obj_in, in, opcode)))
		return;

	expect(nsamples < MAX_SAMPLES, "too many samples");
	samples[nsamples++] = (struct sample){ memcpy(world_alloc(inlen), in, inlen), inlen };
}

void samples_start(void)
{
	nsamples = 0;
	command_hook = keep;
}

const void *last_sample(void)
{
	return samples[nsamples - 1].bytes;
}

/* The kind of object that a command names, or MYNA_NUM_KINDS */
enum myna_kind kind_named_by(u16 opcode)
{
	for (int i = 0; i < ARRAY_SIZE(namings); i++)
		if (namings[i].opcode == opcode)
			return namings[i].kind;
	return MYNA_NUM_KINDS;
}

/* Offsets near the ends of pages and of the number space, and another's DMA address */
static u64 take_offset(void)
{
	u8 how = take8();

	switch (how % 4) {
	case 0:
		return take16() % (2 * REGION_SIZE);
	case 1:
		return (how / 4 % 4) * PAGE_SIZE - take8() * 16;
	case 2:
		return BIT_ULL(how / 4) - take8();
	default:
		return scene.foreign_page;
	}
}

/* Most fields take only small values. */
static u8 take_value(void)
{
	u8 value = take8();

	return value < 0x80 ? value % 4 : value - 0x80;
}

static void set_field(u8 *in, u32 inlen, const struct field *field, u64 value)
{
	for (u32 bit = field->offset + field->bits; bit-- > field->offset; value >>= 1) {
		u8 mask = 0x80 >> bit % 8;

		if (bit / 8 < inlen)
			in[bit / 8] = (in[bit / 8] & ~mask) | (value & 1 ? mask : 0);
	}
}

/* Put all of the new object into one of the user's two spare umems, often at a page's end. */
static void relocate(u8 *in, u32 inlen)
{
	const struct umem *spare = take8() % 4 ? scene.host->umems : scene.host->umems->next;

	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		if (field->opcode != MLX5_GET(myna_obj_in, in, opcode))
			continue;
		if (field->holds == MYNA_UMEM)
			set_field(in, inlen, field, spare->id);
		else if (field->holds == OFFSET && take8() & 1)
			set_field(in, inlen, field, PAGE_SIZE - take8() * 4);
	}
}

static void change_field(u8 *in, u32 inlen)
{
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	const struct field *field = fields;
	u32 count = 0;
	u64 value;

	if (opcode == OP(MODIFY_CQ))
		opcode = OP(CREATE_CQ);
	else if (kind_named_by(opcode) == MYNA_QP)
		opcode = OP(RTS2RTS_QP);
	for (int i = ARRAY_SIZE(fields) - 1; i >= 0; i--) {
		if (fields[i].opcode == opcode) {
			field = &fields[i];
			count++;
		}
	}
	if (!count)
		return;

	field += take8() % count;
	value = field->holds == VALUE ? take_value() :
		field->holds == OFFSET ? take_offset() : take_number(field->holds);
	set_field(in, inlen, field, value);
}

/* Mostly make the command one that names an object, with the fields that it needs to pass. */
static void change_opcode(void *in, u32 inlen)
{
	u8 choice = take8();
	u16 opcode = choice < 0xe0 ? namings[choice % ARRAY_SIZE(namings)].opcode :
				     take16() % 0x1000;

	MLX5_SET(myna_obj_in, in, opcode, opcode);
	if (inlen < MLX5_ST_SZ_BYTES(modify_rmp_in))
		return;

	if (opcode == OP(ATTACH_TO_MCG) || opcode == OP(DETACH_FROM_MCG)) {
		memset(MLX5_ADDR_OF(attach_to_mcg_in, in, multicast_gid), 0xff,
		       sizeof(union ib_gid));
	} else if (opcode == OP(MODIFY_RMP)) {
		MLX5_SET(modify_rmp_in, in, rmp_state, MLX5_RMPC_STATE_RDY);
		MLX5_SET(modify_rmp_in, in, bitmask.lwm, 1);
	} else if (opcode == OP(MODIFY_CQ) && take8() & 1) {
		MLX5_SET(myna_obj_in, in, op_mod, MLX5_CQ_OPMOD_RESIZE);
		put_unaligned_be32(RESIZE_FIELDS, in + CQ_FIELD_SELECT);
	}
}

/* Let later steps use what a successful command has created. */
static void learn(const void *in, u32 id)
{
	const void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);
	struct umem *umem;

	switch (MLX5_GET(myna_obj_in, in, opcode)) {
	case OP(CREATE_QP):
		queue_add(in, id);
		try_newest_queue();
		break;
	case OP(CREATE_DCT):
		scene.dctn = id;
		break;
	case OP(CREATE_MKEY):
		add_key(id << 8 | MLX5_GET(mkc, mkc, mkey_7_0), MLX5_GET64(mkc, mkc, start_addr));
		break;
	case OP(DESTROY_UMEM):
		/* The driver now unpins the pages, which may become anyone's. */
		umem = pinned_umem(MLX5_GET(myna_obj_in, in, id));
		scene.unpinned |= BIT_ULL(umem->id);
		dma_forbid(umem->mem.base, mem_page(&umem->mem, 0) + BIT(umem->mem.shift), true);
		break;
	}
}

/* Each buffer ends where its length says, so that ASan sees any step beyond. */
static void send(void *in, u32 inlen, u32 outlen)
{
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	void *out;
	u8 status;

	if (is_drivers(opcode) || !myna_devx_confine(in, inlen, scene.uid))
		return;

	out = must_alloc(outlen);
	status = command(scene.host, in, inlen, out, outlen);
	trace("command %#x for %#x: status %#x", opcode, MLX5_GET(myna_obj_in, in, id), status);
	oracle_check_reply(in, out, outlen);
	if (!status)
		learn(in, MLX5_GET(myna_obj_out, out, id));
	free(out);
}

void send_command(void)
{
	u32 least = MLX5_ST_SZ_BYTES(myna_obj_in), outlen = MAX_LENGTH, inlen;
	u8 choice = take8(), how = take8();
	const struct sample *sample;
	enum myna_kind kind;
	void *in;

	/* The user's own commands are the last, and come up most. */
	sample = &samples[nsamples - 1 - choice % (choice < 0x80 ? nsamples / 2 : nsamples)];
	inlen = sample->len + (how & 1 ? LISTED_PAGES * sizeof(u64) : 0);
	if (how >> 5 == 7) {
		inlen = least + take16() % KIB;
		outlen = least + take16() % MAX_LENGTH;
	}

	in = must_alloc(inlen);
	for (u32 at = sample->len; at + sizeof(u64) <= inlen; at += sizeof(u64))
		put_unaligned_be64(scene.foreign_page, in + at);
	memcpy(in, sample->bytes, min(inlen, sample->len));
	if (how & 2)
		change_opcode(in, inlen);
	kind = kind_named_by(MLX5_GET(myna_obj_in, in, opcode));
	if (kind != MYNA_NUM_KINDS)
		MLX5_SET(myna_obj_in, in, id, take_number(kind));
	if (how & 32)
		relocate(in, inlen);
	for (int n = how >> 2 & 7; n > 0; n -= 2)
		change_field(in, inlen);
	if (how >> 5 >= 5)
		take_patches(in, inlen);
	send(in, inlen, outlen);
	free(in);
}
