// SPDX-License-Identifier: GPL-2.0
/* The rig's driver: it starts a function, builds frames, and works its queues. */
#include <linux/pci_regs.h>
#include "rig.h"

#define QUEUE_SIZE	BIT(LOG_QUEUE_SIZE)

/* From Microsoft's "Verifying the RSS Hash Calculation", with the first of its flows */
static const u8 rss_key[] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static const u8 ipv4_addresses[][4] = { { 66, 9, 149, 187 }, { 161, 142, 100, 80 } };

#define SOURCE_PORT	2794
#define TARGET_PORT	1766

static union ib_gid gid_of(const struct guest *guest, bool ipv4)
{
	union ib_gid gid = { .raw = { 0xfd, [15] = guest->fn->index + 1 } };

	if (ipv4) {
		gid = (union ib_gid){ .raw = { [10] = 0xff, 0xff } };
		memcpy(gid.raw + 12, ipv4_addresses[guest->fn->index], 4);
	}
	return gid;
}

static void *begin(struct guest *guest, u16 opcode, u32 len)
{
	struct command *command = &guest->setup[guest->num_setup++];

	expect(guest->num_setup <= MAX_SETUP);
	command->len = len;
	memset(command->bytes, 0, len);
	MLX5_SET(myna_obj_in, command->bytes, opcode, opcode);
	return command->bytes;
}

#define BEGIN(op, layout, extra) \
	begin(guest, MLX5_CMD_OP_##op, MLX5_ST_SZ_BYTES(layout) + (extra))

/* Run the command that was begun last. Returns the number of what it created. */
static u32 end(struct guest *guest)
{
	const struct command *command = &guest->setup[guest->num_setup - 1];
	const struct mlx5_cmd_layout *slot = page_of(guest, PAGE_COMMANDS);
	u8 status = command_run(guest, command);

	if (status)
		fail("command %#x: status %#x", get_unaligned_be16(command->bytes), status);
	return MLX5_GET(myna_obj_out, slot->out, id);
}

static u32 plain(struct guest *guest, u16 opcode)
{
	begin(guest, opcode, MLX5_ST_SZ_BYTES(myna_obj_in));
	return end(guest);
}

static void boot(struct guest *guest)
{
	void *in;

	for (int page = 0; page < PAGE_UNMAPPED; page++)
		guest_map(guest, page);
	card_config_write(guest->fn, PCI_COMMAND, (u8[]){ PCI_COMMAND_MASTER }, 1);
	guest_write32(guest, offsetof(struct mlx5_init_seg, cmdq_addr_l_sz), DMA(PAGE_COMMANDS));

	plain(guest, MLX5_CMD_OP_ENABLE_HCA);
	in = BEGIN(SET_ISSI, set_issi_in, 0);
	MLX5_SET(set_issi_in, in, current_issi, 1);
	end(guest);
	BEGIN(INIT_HCA, init_hca_in, 0);
	end(guest);
	guest->uarn = plain(guest, MLX5_CMD_OP_ALLOC_UAR);
}

static void create_cq(struct guest *guest)
{
	void *in = BEGIN(CREATE_EQ, create_eq_in, sizeof(u64));
	u32 eqn;

	MLX5_SET(create_eq_in, in, eq_context_entry.log_eq_size, LOG_QUEUE_SIZE);
	MLX5_SET(create_eq_in, in, eq_context_entry.uar_page, guest->uarn);
	put_unaligned_be64(DMA(PAGE_EQ), MLX5_ADDR_OF(create_eq_in, in, pas));
	eqn = end(guest);

	memset(page_of(guest, PAGE_CQ), U8_MAX, PAGE_SIZE);
	in = BEGIN(CREATE_CQ, create_cq_in, sizeof(u64));
	MLX5_SET(create_cq_in, in, cq_context.log_cq_size, LOG_QUEUE_SIZE);
	MLX5_SET(create_cq_in, in, cq_context.uar_page, guest->uarn);
	MLX5_SET(create_cq_in, in, cq_context.c_eqn_or_apu_element, eqn);
	MLX5_SET64(create_cq_in, in, cq_context.dbr_addr, DMA(PAGE_RECORDS) + 4 * RECORD_CQ);
	put_unaligned_be64(DMA(PAGE_CQ), MLX5_ADDR_OF(create_cq_in, in, pas));
	guest->cqn = end(guest);
}

static void create_key(struct guest *guest, u32 pd)
{
	void *mkc = MLX5_ADDR_OF(create_mkey_in, BEGIN(CREATE_MKEY, create_mkey_in, 0),
				 memory_key_mkey_entry);

	MLX5_SET(mkc, mkc, lr, 1);
	MLX5_SET(mkc, mkc, lw, 1);
	MLX5_SET(mkc, mkc, length64, 1);
	MLX5_SET(mkc, mkc, qpn, MYNA_ANY_QPN);
	MLX5_SET(mkc, mkc, pd, pd);
	guest->lkey = end(guest) << 8;
}

static void describe_wq(struct guest *guest, void *wq, u32 pd, int page, u32 stride)
{
	MLX5_SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
	MLX5_SET(wq, wq, pd, pd);
	MLX5_SET(wq, wq, uar_page, guest->uarn);
	MLX5_SET(wq, wq, log_wq_stride, ilog2(stride));
	MLX5_SET(wq, wq, log_wq_sz, LOG_QUEUE_SIZE);
	MLX5_SET64(wq, wq, dbr_addr, DMA(PAGE_RECORDS));
	put_unaligned_be64(DMA(page), MLX5_ADDR_OF(wq, wq, pas));
}

static void create_queues(struct guest *guest, u32 pd, u32 domain)
{
	void *in = BEGIN(CREATE_TIS, create_tis_in, 0);
	u32 tisn;

	MLX5_SET(create_tis_in, in, ctx.transport_domain, domain);
	tisn = end(guest);

	in = BEGIN(CREATE_SQ, create_sq_in, sizeof(u64));
	MLX5_SET(create_sq_in, in, ctx.cqn, guest->cqn);
	MLX5_SET(create_sq_in, in, ctx.tis_lst_sz, 1);
	MLX5_SET(create_sq_in, in, ctx.tis_num_0, tisn);
	describe_wq(guest, MLX5_ADDR_OF(create_sq_in, in, ctx.wq), pd, PAGE_SQ, MLX5_SEND_WQE_BB);
	guest->sqn = end(guest);
	in = BEGIN(MODIFY_SQ, modify_sq_in, 0);
	MLX5_SET(modify_sq_in, in, sqn, guest->sqn);
	MLX5_SET(modify_sq_in, in, ctx.state, MLX5_SQC_STATE_RDY);
	end(guest);

	in = BEGIN(CREATE_RQ, create_rq_in, sizeof(u64));
	MLX5_SET(create_rq_in, in, ctx.cqn, guest->cqn);
	describe_wq(guest, MLX5_ADDR_OF(create_rq_in, in, ctx.wq), pd, PAGE_RQ, MLX5_SEND_WQE_DS);
	guest->rqn = end(guest);
	in = BEGIN(MODIFY_RQ, modify_rq_in, 0);
	MLX5_SET(modify_rq_in, in, rqn, guest->rqn);
	MLX5_SET(modify_rq_in, in, ctx.state, MLX5_RQC_STATE_RDY);
	end(guest);
}

static void create_tir(struct guest *guest, u32 domain)
{
	void *in = BEGIN(CREATE_RQT, create_rqt_in, sizeof(u32)), *tirc;
	u32 rqtn;

	MLX5_SET(create_rqt_in, in, rqt_context.rqt_max_size, 1);
	MLX5_SET(create_rqt_in, in, rqt_context.rqt_actual_size, 1);
	put_unaligned_be32(guest->rqn, in + MLX5_ST_SZ_BYTES(create_rqt_in));
	rqtn = end(guest);

	tirc = MLX5_ADDR_OF(create_tir_in, BEGIN(CREATE_TIR, create_tir_in, 0), ctx);
	MLX5_SET(tirc, tirc, disp_type, MLX5_TIRC_DISP_TYPE_INDIRECT);
	MLX5_SET(tirc, tirc, indirect_table, rqtn);
	MLX5_SET(tirc, tirc, transport_domain, domain);
	MLX5_SET(tirc, tirc, rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
	MLX5_SET(tirc, tirc, rx_hash_field_selector_outer.selected_fields, 0xf);
	memcpy(MLX5_ADDR_OF(tirc, tirc, rx_hash_toeplitz_key), rss_key, sizeof(rss_key));
	guest->tirn = end(guest);
}

/* One entry, which takes every frame */
static void create_flow(struct guest *guest)
{
	void *in = BEGIN(CREATE_FLOW_TABLE, create_flow_table_in, 0), *to;
	u32 table, group;

	MLX5_SET(create_flow_table_in, in, flow_table_context.log_size, 2);
	table = end(guest);
	in = BEGIN(SET_FLOW_TABLE_ROOT, set_flow_table_root_in, 0);
	MLX5_SET(set_flow_table_root_in, in, table_id, table);
	end(guest);
	in = BEGIN(CREATE_FLOW_GROUP, create_flow_group_in, 0);
	MLX5_SET(create_flow_group_in, in, table_id, table);
	MLX5_SET(create_flow_group_in, in, end_flow_index, 3);
	group = end(guest);

	in = BEGIN(SET_FLOW_TABLE_ENTRY, set_fte_in, MLX5_ST_SZ_BYTES(dest_format_struct));
	to = in + MLX5_ST_SZ_BYTES(set_fte_in);
	MLX5_SET(set_fte_in, in, table_id, table);
	MLX5_SET(set_fte_in, in, flow_context.group_id, group);
	MLX5_SET(set_fte_in, in, flow_context.action, MLX5_FLOW_CONTEXT_ACTION_FWD_DEST);
	MLX5_SET(set_fte_in, in, flow_context.destination_list_size, 1);
	MLX5_SET(dest_format_struct, to, destination_type, MLX5_IFC_FLOW_DESTINATION_TYPE_TIR);
	MLX5_SET(dest_format_struct, to, destination_id, guest->tirn);
	end(guest);
}

static void enable_roce(struct guest *guest)
{
	void *in = BEGIN(MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context_in, 0);

	MLX5_SET(modify_nic_vport_context_in, in, field_select.roce_en, 1);
	MLX5_SET(modify_nic_vport_context_in, in, nic_vport_context.roce_en, 1);
	end(guest);

	for (enum frame_kind kind = ROCE4; kind <= ROCE_V1; kind++) {
		union ib_gid gid = gid_of(guest, kind == ROCE4);
		void *entry;

		in = BEGIN(SET_ROCE_ADDRESS, set_roce_address_in, 0);
		entry = MLX5_ADDR_OF(set_roce_address_in, in, roce_address);
		MLX5_SET(set_roce_address_in, in, roce_address_index, kind);
		memcpy(entry, &gid, sizeof(gid));
		memcpy(MLX5_ADDR_OF(roce_addr_layout, entry, source_mac_47_32),
		       guest->fn->hca.eth.mac, ETH_ALEN);
		MLX5_SET(roce_addr_layout, entry, roce_version,
			 kind == ROCE_V1 ? MLX5_ROCE_VERSION_1 : MLX5_ROCE_VERSION_2);
		MLX5_SET(roce_addr_layout, entry, roce_l3_type,
			 kind == ROCE4 ? MLX5_ROCE_L3_TYPE_IPV4 : MLX5_ROCE_L3_TYPE_IPV6);
		end(guest);
	}
}

void guest_start(struct guest *guest)
{
	u32 pd, domain;

	boot(guest);
	pd = plain(guest, MLX5_CMD_OP_ALLOC_PD);
	domain = plain(guest, MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN);
	create_cq(guest);
	create_key(guest, pd);
	create_queues(guest, pd, domain);
	create_tir(guest, domain);
	create_flow(guest);
	enable_roce(guest);
}

static void set_record(struct guest *guest, int word, u32 value)
{
	put_unaligned_be32(value, page_of(guest, PAGE_RECORDS) + 4 * word);
}

void post_receive(struct guest *guest, u64 addr, u32 len)
{
	struct mlx5_wqe_data_seg *ring = page_of(guest, PAGE_RQ);

	ring[guest->rq_producer++ % QUEUE_SIZE] = myna_range(guest->lkey, addr, len);
	set_record(guest, RECORD_RQ, guest->rq_producer);
}

void post_send(struct guest *guest, const void *wqe, u32 size)
{
	u8 (*ring)[MLX5_SEND_WQE_BB] = page_of(guest, PAGE_SQ);

	for (u32 at = 0; at < size; at += MLX5_SEND_WQE_BB)
		memcpy(ring[guest->sq_producer++ % QUEUE_SIZE], wqe + at,
		       min_t(u32, size - at, MLX5_SEND_WQE_BB));
	set_record(guest, RECORD_SQ, guest->sq_producer);
	card_registers_write(guest->fn, guest->uarn * PAGE_SIZE + MYNA_UAR_SEND, wqe, sizeof(u64));
}

bool poll_cq(struct guest *guest, struct mlx5_cqe64 *cqe)
{
	*cqe = ((struct mlx5_cqe64 *)page_of(guest, PAGE_CQ))[guest->cq_consumer % QUEUE_SIZE];
	if ((cqe->op_own ^ guest->cq_consumer / QUEUE_SIZE) & MLX5_CQE_OWNER_MASK)
		return false;

	set_record(guest, RECORD_CQ, ++guest->cq_consumer);
	return true;
}

u32 build_headers(u8 *frame, const struct guest *from, const struct guest *to,
		  enum frame_kind kind, u32 payload)
{
	bool ipv4 = kind == TCP4 || kind == UDP4 || kind == ROCE4;
	bool tcp = kind == TCP4 || kind == TCP6;
	u32 l3_size = ipv4 ? MYNA_IPV4_SIZE : MYNA_IPV6_SIZE;
	u32 l4_size = kind == ROCE_V1 ? 0 : tcp ? MYNA_TCP_SIZE : MYNA_UDP_SIZE;
	union ib_gid gids[] = { gid_of(from, ipv4), gid_of(to, ipv4) };
	u8 *ip = frame + ETH_HLEN, *l4 = ip + l3_size;

	memset(frame, 0, ETH_HLEN + l3_size + l4_size);
	memcpy(frame, to->fn->hca.eth.mac, ETH_ALEN);
	memcpy(frame + ETH_ALEN, from->fn->hca.eth.mac, ETH_ALEN);
	put_unaligned_be16(kind == ROCE_V1 ? 0x8915 : ipv4 ? ETH_P_IP : ETH_P_IPV6, ip - 2);
	ip[0] = ipv4 ? 0x45 : 0x60;
	ip[ipv4 ? MYNA_IPV4_PROTOCOL : MYNA_IPV6_NEXT] = tcp ? MYNA_PROTO_TCP : MYNA_PROTO_UDP;
	if (ipv4) {
		put_unaligned_be16(l3_size + l4_size + payload, ip + MYNA_IPV4_LENGTH);
		memcpy(ip + MYNA_IPV4_SOURCE, gids[0].raw + 12, 4);
		memcpy(ip + MYNA_IPV4_SOURCE + 4, gids[1].raw + 12, 4);
	} else {
		put_unaligned_be16(l4_size + payload, ip + MYNA_IPV6_LENGTH);
		memcpy(ip + MYNA_IPV6_SOURCE, gids, sizeof(gids));
	}
	if (l4_size) {
		put_unaligned_be16(SOURCE_PORT, l4);
		put_unaligned_be16(kind >= ROCE4 ? MYNA_ROCE_PORT : TARGET_PORT,
				   l4 + MYNA_L4_DPORT);
		if (tcp)
			l4[MYNA_TCP_OFFSET] = MYNA_TCP_SIZE / 4 << 4;
		else
			put_unaligned_be16(l4_size + payload, l4 + MYNA_UDP_LENGTH);
	}
	return ETH_HLEN + l3_size + l4_size;
}

u32 build_wqe(u8 *wqe, const struct guest *guest, const u8 *header, u32 header_len, u32 payload,
	      u16 mss)
{
	struct mlx5_wqe_ctrl_seg *ctrl = (void *)wqe;
	struct mlx5_wqe_eth_seg *eth = (void *)(ctrl + 1);
	u32 start = sizeof(*ctrl) + offsetof(struct mlx5_wqe_eth_seg, inline_hdr.start);
	u32 size = ALIGN(start + header_len, MLX5_SEND_WQE_DS) + sizeof(struct mlx5_wqe_data_seg);

	memset(wqe, 0, size);
	ctrl->opmod_idx_opcode = cpu_to_be32(mss ? MLX5_OPCODE_LSO : MLX5_OPCODE_SEND);
	ctrl->qpn_ds = cpu_to_be32(guest->sqn << 8 | size / MLX5_SEND_WQE_DS);
	ctrl->fm_ce_se = MLX5_WQE_CTRL_CQ_UPDATE;
	eth->cs_flags = MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM;
	eth->mss = cpu_to_be16(mss);
	eth->inline_hdr.sz = cpu_to_be16(header_len);
	memcpy(wqe + start, header, header_len);
	((struct mlx5_wqe_data_seg *)(wqe + size))[-1] = myna_range(guest->lkey, DMA(PAGE_SEND),
								    payload);
	return size;
}
