/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where each field lies in a raw dump: context, member, first bit and width.
 *
 * The command builds without kernel headers, so it cannot use <myna/dump.h>.
 * tests/tool/layout.c holds the two against each other, which also keeps a
 * field from moving under users' saved dumps.
 */
#ifndef LAYOUT_H
#define LAYOUT_H

#define DUMP_VERSION 1

#define FIELDS(X) \
	X(qpc, state, 0x0, 4) \
	X(qpc, st, 0x8, 8) \
	X(qpc, pm_state, 0x13, 2) \
	X(qpc, pd, 0x28, 24) \
	X(qpc, mtu, 0x40, 3) \
	X(qpc, log_rq_size, 0x49, 4) \
	X(qpc, log_rq_stride, 0x4d, 3) \
	X(qpc, no_sq, 0x50, 1) \
	X(qpc, log_sq_size, 0x51, 4) \
	X(qpc, rlky, 0x5b, 1) \
	X(qpc, counter_set_id, 0x60, 8) \
	X(qpc, uar_page, 0x68, 24) \
	X(qpc, remote_qpn, 0xa8, 24) \
	X(qpc, primary_address_path, 0xc0, 352) \
	X(qpc, retry_count, 0x38d, 3) \
	X(qpc, rnr_retry, 0x390, 3) \
	X(qpc, cur_rnr_retry, 0x395, 3) \
	X(qpc, cur_retry_count, 0x398, 3) \
	X(qpc, next_send_psn, 0x3c8, 24) \
	X(qpc, cqn_snd, 0x3e8, 24) \
	X(qpc, last_acked_psn, 0x448, 24) \
	X(qpc, rre, 0x490, 1) \
	X(qpc, rwe, 0x491, 1) \
	X(qpc, rae, 0x492, 1) \
	X(qpc, min_rnr_nak, 0x4a3, 5) \
	X(qpc, next_rcv_psn, 0x4a8, 24) \
	X(qpc, xrcd, 0x4c8, 24) \
	X(qpc, cqn_rcv, 0x4e8, 24) \
	X(qpc, q_key, 0x540, 32) \
	X(qpc, rq_type, 0x565, 3) \
	X(qpc, srqn_rmpn_xrqn, 0x568, 24) \
	X(qpc, rmsn, 0x588, 24) \
	X(qpc, hw_sq_wqebb_counter, 0x5a0, 16) \
	X(qpc, sw_sq_wqebb_counter, 0x5b0, 16) \
	X(qpc, hw_rq_counter, 0x5c0, 32) \
	X(qpc, sw_rq_counter, 0x5e0, 32) \
	X(ads, grh, 0x28, 1) \
	X(ads, ack_timeout, 0x40, 5) \
	X(ads, src_addr_index, 0x48, 8) \
	X(ads, hop_limit, 0x58, 8) \
	X(ads, tclass, 0x64, 8) \
	X(ads, flow_label, 0x6c, 20) \
	X(ads, rgid_rip, 0x80, 128) \
	X(ads, udp_sport, 0x110, 16) \
	X(ads, sl, 0x124, 4) \
	X(dctc, state, 0x4, 4) \
	X(dctc, cqn, 0x48, 24) \
	X(dctc, counter_set_id, 0x60, 8) \
	X(dctc, rre, 0x6c, 1) \
	X(dctc, rwe, 0x6d, 1) \
	X(dctc, rae, 0x6e, 1) \
	X(dctc, min_rnr_nak, 0x93, 5) \
	X(dctc, srqn_xrqn, 0xa8, 24) \
	X(dctc, pd, 0xc8, 24) \
	X(dctc, tclass, 0xe0, 8) \
	X(dctc, flow_label, 0xec, 20) \
	X(dctc, mtu, 0x145, 3) \
	X(dctc, my_addr_index, 0x168, 8) \
	X(dctc, hop_limit, 0x178, 8) \
	X(dctc, dc_access_key_violation_count, 0x180, 32) \
	X(myna_qpc, version, 0x740, 8) \
	X(myna_qpc, qpn, 0x748, 24) \
	X(myna_qpc, st, 0x760, 8) \
	X(myna_qpc, max_rd_atomic, 0x768, 8) \
	X(myna_qpc, max_dest_rd_atomic, 0x770, 8) \
	X(myna_qpc, rd_atomic_in_flight, 0x778, 8) \
	X(myna_qpc, last_syndrome, 0x780, 8) \
	X(myna_qpc, last_cause, 0x788, 8) \
	X(myna_qpc, wait, 0x790, 8) \
	X(myna_qpc, local_copy, 0x798, 1) \
	X(myna_qpc, sq_completed, 0x7a0, 16) \
	X(myna_qpc, congestion_window, 0x7b0, 16) \
	X(myna_qpc, vlan_valid, 0x7c0, 1) \
	X(myna_qpc, vlan_id, 0x7c4, 12) \
	X(myna_qpc, early_packets, 0x7d0, 16) \
	X(myna_qpc, round_trip_us, 0x7e0, 32) \
	X(myna_qpc, dc_sessions, 0x800, 32) \
	X(myna_qpc, rnr_naks_sent, 0x820, 32) \
	X(myna_qpc, rnr_naks_received, 0x840, 32) \
	X(myna_qpc, retransmitted_packets, 0x860, 32) \
	X(cqc, status, 0x0, 4) \
	X(cqc, cqe_sz, 0x8, 3) \
	X(cqc, oi, 0xe, 1) \
	X(cqc, st, 0x14, 4) \
	X(cqc, reserved_at_20, 0x20, 32) \
	X(cqc, log_cq_size, 0x63, 5) \
	X(cqc, uar_page, 0x68, 24) \
	X(cqc, cq_period, 0x84, 12) \
	X(cqc, cq_max_count, 0x90, 16) \
	X(cqc, c_eqn_or_apu_element, 0xa0, 32) \
	X(cqc, consumer_counter, 0x148, 24) \
	X(cqc, producer_counter, 0x168, 24) \
	X(myna_cqc, version, 0x200, 8) \
	X(myna_cqc, cqn, 0x208, 24) \
	X(myna_cqc, reserved_at_20, 0x220, 32) \
	X(mkc, free, 0x1, 1) \
	X(mkc, umr_en, 0x10, 1) \
	X(mkc, a, 0x11, 1) \
	X(mkc, rw, 0x12, 1) \
	X(mkc, rr, 0x13, 1) \
	X(mkc, lw, 0x14, 1) \
	X(mkc, lr, 0x15, 1) \
	X(mkc, access_mode_1_0, 0x16, 2) \
	X(mkc, qpn, 0x20, 24) \
	X(mkc, mkey_7_0, 0x38, 8) \
	X(mkc, length64, 0x60, 1) \
	X(mkc, en_rinval, 0x67, 1) \
	X(mkc, pd, 0x68, 24) \
	X(mkc, start_addr, 0x80, 64) \
	X(mkc, len, 0xc0, 64) \
	X(mkc, log_page_size, 0x1da, 6) \
	X(myna_mkc, version, 0x200, 8) \
	X(myna_mkc, index, 0x208, 24) \
	X(myna_mkc, bind_enable, 0x220, 1) \
	X(myna_mkc, first_byte_offset, 0x221, 31) \
	X(srqc, log_srq_size, 0x4, 4) \
	X(srqc, reserved_at_8, 0x8, 24) \
	X(srqc, log_rq_stride, 0x25, 3) \
	X(srqc, xrcd, 0x28, 24) \
	X(srqc, cqn, 0x48, 24) \
	X(srqc, reserved_at_60, 0x60, 32) \
	X(srqc, reserved_at_a0, 0xa0, 32) \
	X(srqc, pd, 0xc8, 24) \
	X(srqc, lwm, 0xe0, 16) \
	X(srqc, wqe_cnt, 0xf0, 16) \
	X(myna_srqc, version, 0x200, 8) \
	X(myna_srqc, srqn, 0x208, 24) \
	X(myna_srqc, producer_counter, 0x240, 16) \
	X(myna_srqc, consumer_counter, 0x250, 16) \
	X(myna_srqc, next_wqe_index, 0x270, 16)

/* qpc_state and so on, each with its position and width in one number */
#define FIELD_ENUM(context, member, bit, width) context##_##member = (bit) << 16 | (width),
enum field {
	FIELDS(FIELD_ENUM)
};

/* For that test: a field that has moved divides by zero. */
#define FIELD_CHECK(context, member, bit, width) context##_##member##_stays = 1 / \
	(offsetof(struct mlx5_ifc_##context##_bits, member) == (bit) && \
	 sizeof(((struct mlx5_ifc_##context##_bits *)0)->member) == (width)),

#define FIELD_BIT(field)	((field) >> 16)
#define FIELD_WIDTH(field)	((field) & 0xffff)
#define FIELD_END(field)	((FIELD_BIT(field) + FIELD_WIDTH(field) + 7) / 8)

#endif
