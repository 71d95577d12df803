/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What myna adds to ConnectX's commands.
 *
 * The layouts follow <linux/mlx5/mlx5_ifc.h>, one array element to a bit, so
 * that MLX5_SET() and MLX5_GET() work on them.
 */
#ifndef MYNA_IFC_H
#define MYNA_IFC_H

#include <linux/types.h>
#include <linux/mlx5/mlx5_ifc.h>

/*
 * An adapter has the vendor commands if the vsd of QUERY_ADAPTER starts with this
 * string. A capability bit would not do, since a ConnectX may give it a meaning.
 */
#define MYNA_VENDOR_SIGNATURE	"myna vendor commands 1"

/* The vendor commands, each with the layouts of its request and its reply */
enum {
	MYNA_CMD_OP_RTS2SQD_QP = 0x5f0,		/* rts2rts_qp_in, myna_obj_out */
	MYNA_CMD_OP_SQD2SQD_QP,			/* rts2rts_qp_in, myna_obj_out */
	MYNA_CMD_OP_BIND_COUNTERS,		/* myna_bind_counters_in, myna_obj_out */
	MYNA_CMD_OP_QUERY_COUNTERS,		/* myna_obj_in, myna_counters_out */
	MYNA_CMD_OP_QUERY_QP,			/* myna_obj_in, myna_query_qp_out */
	MYNA_CMD_OP_QUERY_SRQ,			/* myna_obj_in, myna_query_srq_out */
	MYNA_CMD_OP_CREATE_DCT,			/* myna_create_dct_in, create_dct_out */
	MYNA_CMD_OP_CREATE_MKEY,		/* myna_create_mkey_in, create_mkey_out */
	MYNA_CMD_OP_SET_GID_INTERFACE,		/* myna_set_gid_interface_in, myna_obj_out */
	MYNA_CMD_OP_SET_PAGE_TABLE,		/* myna_set_page_table_in, myna_obj_out */
	MYNA_CMD_OP_END
};

/* op_mod of RTS2SQD_QP: raise SQ_DRAINED once the send queue has drained */
#define MYNA_QP_OPMOD_DRAINED_EVENT 1

/* op_mod of the vendor CREATE_MKEY: the new key takes the index of the key that hdr.id names */
#define MYNA_MKEY_OPMOD_REPLACE	1

/* The adapter never hands out QP numbers from here up. The vendor CREATE_DCT takes one. */
#define MYNA_FIRST_DRIVER_QPN	0x800000

/* An MTU's code in a context, plus this, is log2 of its bytes. */
#define MYNA_MTU_LOG_BASE	7

/* A ring starts page_offset 64ths of a page into its first page. */
#define MYNA_LOG_PAGE_PARTS	6

/* In atomic_caps.atomic_operations: compare-and-swap and fetch-and-add, of each sort */
#define MYNA_ATOMIC_OPS_PLAIN	0x3
#define MYNA_ATOMIC_OPS_MASKED	0xc

/*
 * Why a request failed. It is the vendor_err of an error completion, and
 * last_cause in a QP's context. The values are part of saved dumps.
 */
#define MYNA_CAUSES(X)								\
	X(NONE, 0, "none")							\
	X(MODIFY, 1, "moved to the error state by its owner")			\
	X(BAD_WQE, 2, "malformed work request")					\
	X(BAD_OPCODE, 3, "operation not valid on this type of QP")		\
	X(BAD_ADDRESS_VECTOR, 4, "address vector names no GID")			\
	X(BAD_DOORBELL, 5, "doorbell record beyond the end of the queue")	\
	X(TOO_LONG, 6, "message too long")					\
	X(KEY_UNKNOWN, 7, "no such memory key")					\
	X(KEY_OWNER, 8, "memory key belongs to another PD or QP")		\
	X(KEY_ACCESS, 9, "memory key lacks the access right")			\
	X(KEY_RANGE, 10, "address outside the memory key's range")		\
	X(KEY_STATE, 11, "memory key cannot be bound or invalidated")		\
	X(QP_ACCESS, 12, "QP lacks the access right")				\
	X(MISALIGNED, 13, "atomic address not a multiple of its size")	\
	X(BAD_SEQUENCE, 14, "request opcodes out of sequence")			\
	X(BAD_LENGTH, 15, "packet length does not fit the message or MTU")	\
	X(BAD_RESPONSE, 16, "response does not fit the request")		\
	X(NO_ACK, 17, "no acknowledgment from the peer")			\
	X(NO_RECEIVE, 18, "peer has no receive posted")				\
	X(PEER_NAK, 19, "peer refused the request")				\
	X(CQ_OVERRUN, 20, "completion queue overrun")				\
	X(XRC_SRQ, 21, "no such SRQ in the XRC domain")				\
	X(DC_KEY, 22, "wrong DC key")						\
	X(DC_TARGET, 23, "no such DCT")						\
	X(DC_EXPIRED, 24, "DC session expired at the target")			\
	X(INJECTED, 26, "injected through debugfs")				\
	X(DEVICE_FATAL, 27, "fatal device error")				\
	X(DMA, 28, "memory not mapped for the adapter")				\
	X(LINK_MTU, 29, "packet of this path MTU is too long for the interface") \
	X(NO_PAGE, 30, "on-demand address not mapped, or not writable")		\
	/* ConnectX's code. With any other, UCX ends the process. */		\
	X(DC_ABANDONED, 153, "DC initiator left in mid-message")

#define MYNA_CAUSE_ENUM(name, value, text) MYNA_CAUSE_##name = (value),
enum myna_cause {
	MYNA_CAUSES(MYNA_CAUSE_ENUM)
};

/* What keeps a send queue from moving on */
enum myna_wait {
	MYNA_WAIT_NONE,
	MYNA_WAIT_ACK,
	MYNA_WAIT_RNR,
	MYNA_WAIT_DC_BUSY,
	MYNA_WAIT_LINK,
	MYNA_WAIT_PAGE,
};

/* QUERY_COUNTERS reports these in order. The names are what users see. */
#define MYNA_COUNTERS(X)					\
	X(TX_PACKETS, "tx_packets")				\
	X(TX_BYTES, "tx_bytes")					\
	X(RX_PACKETS, "rx_packets")				\
	X(RX_BYTES, "rx_bytes")					\
	X(RX_WRITES, "rx_write_requests")			\
	X(RX_READS, "rx_read_requests")				\
	X(RX_ATOMICS, "rx_atomic_requests")			\
	X(LOCAL_COPIES, "local_copies")				\
	X(LOCAL_BYTES, "local_bytes")				\
	X(RETRANSMITS, "retransmitted_packets")			\
	X(PROBES, "loss_probes")				\
	X(TIMEOUTS, "ack_timeouts")				\
	X(DUPLICATES, "duplicate_requests")			\
	X(EARLY, "early_requests")				\
	X(TX_SEQ_NAKS, "tx_sequence_naks")			\
	X(RX_SEQ_NAKS, "rx_sequence_naks")			\
	X(TX_HOLES, "tx_hole_reports")				\
	X(RX_HOLES, "rx_hole_reports")				\
	X(TX_RNR_NAKS, "tx_rnr_naks")				\
	X(RX_RNR_NAKS, "rx_rnr_naks")				\
	X(TX_ERROR_NAKS, "tx_error_naks")			\
	X(RX_ERROR_NAKS, "rx_error_naks")			\
	X(TX_CNPS, "tx_cnps")					\
	X(RX_CNPS, "rx_cnps")					\
	X(ECN_MARKS, "ecn_marked_packets")			\
	X(DC_SESSIONS, "dc_sessions")				\
	X(DC_BUSY, "dc_busy_replies")				\
	X(DC_KEY_VIOLATIONS, "dc_key_violations")		\
	X(DC_REFUSED, "dc_unknown_targets")			\
	X(ERROR_CQES, "error_completions")			\
	X(CQ_OVERRUNS, "cq_overruns")				\
	X(ICRC_ERRORS, "icrc_errors")				\
	X(DROP_MALFORMED, "drop_malformed")			\
	X(DROP_PKEY, "drop_wrong_pkey")				\
	X(DROP_QKEY, "drop_wrong_qkey")				\
	X(DROP_NO_QP, "drop_unknown_qp")			\
	X(DROP_STATE, "drop_qp_not_ready")			\
	X(DROP_SOURCE, "drop_wrong_source")			\
	X(DROP_NO_RECEIVE, "drop_no_receive")			\
	X(DROP_SEQUENCE, "drop_out_of_sequence")		\
	X(DROP_INVALID, "drop_invalid_request")			\
	X(DROP_BACKLOG, "drop_responder_busy")			\
	X(DROP_NO_ROUTE, "drop_no_route")			\
	X(DROP_TX, "drop_transmit")				\
	X(PAGE_FAULTS, "page_fault_events")

#define MYNA_COUNTER_ENUM(name, text) MYNA_CNT_##name,
enum myna_counter {
	MYNA_COUNTERS(MYNA_COUNTER_ENUM)
	MYNA_NUM_COUNTERS
};

/* The shape of any command, ConnectX's or myna's, that names one object, and of its reply */
struct mlx5_ifc_myna_obj_in_bits {
	u8 opcode[0x10];
	u8 uid[0x10];
	u8 reserved_at_20[0x10];
	u8 op_mod[0x10];
	u8 reserved_at_40[0x8];
	u8 id[0x18];
	u8 reserved_at_60[0x20];
};

struct mlx5_ifc_myna_obj_out_bits {
	u8 status[0x8];
	u8 reserved_at_8[0x18];
	u8 syndrome[0x20];
	u8 reserved_at_40[0x8];
	u8 id[0x18];
	u8 reserved_at_60[0x20];
};

/* General capabilities that <linux/mlx5/mlx5_ifc.h> leaves reserved, in some kernels or all */
struct mlx5_ifc_myna_hca_cap_bits {
	u8 reserved_at_0[0x6b];
	u8 log_dma_mmo_max_size[0x5];
	u8 reserved_at_70[0xb2];
	u8 qpc_extension[0x1];
	u8 reserved_at_123[0x30];
	u8 dma_mmo_sq[0x1];
	u8 reserved_at_154[0xc];
};

/* An RTS2RTS_QP with qpc_ext set goes on after the context, and resets a DCI's stream. */
struct mlx5_ifc_myna_reset_stream_in_bits {
	u8 reserved_at_0[0x40];
	u8 qpc_ext[0x1];
	u8 reserved_at_41[0x7ff];
	u8 opt_param_mask_95_32[0x40];
	u8 reserved_at_880[0x10];
	u8 dci_stream_channel_id[0x10];
};

#define MYNA_OPTPAR_32_STREAM	BIT(0)

/* Move the QP or DCT that hdr.id names to a counter set, in any state. Set 0 is the port's. */
struct mlx5_ifc_myna_bind_counters_in_bits {
	struct mlx5_ifc_myna_obj_in_bits hdr;
	u8 reserved_at_80[0x18];
	u8 counter_set_id[0x8];
	u8 reserved_at_a0[0x60];
};

/* What QUERY_QP or QUERY_DCT returns, and the transport's own state at the same moment */
struct mlx5_ifc_myna_query_qp_out_bits {
	struct mlx5_ifc_myna_obj_out_bits hdr;
	union {
		struct mlx5_ifc_qpc_bits qpc;
		struct mlx5_ifc_dctc_bits dctc;
	} hw;

	u8 last_syndrome[0x8];		/* MLX5_CQE_SYNDROME_* */
	u8 last_cause[0x8];		/* enum myna_cause */
	u8 wait[0x8];			/* enum myna_wait */
	u8 rd_atomic_in_flight[0x8];

	u8 sq_completed[0x10];		/* in WQEBBs, as hw_sq_wqebb_counter */
	u8 congestion_window[0x10];	/* packets */

	u8 vlan_valid[0x1];
	u8 local_copy[0x1];
	u8 drained_event[0x1];
	u8 reserved_at_43[0x1];
	u8 vlan_id[0xc];
	u8 early_packets[0x10];

	u8 round_trip_us[0x20];
	u8 dc_sessions[0x20];
	u8 rnr_naks_sent[0x20];
	u8 rnr_naks_received[0x20];
	u8 retransmitted_packets[0x20];
};

/* The position of an RMP or an XRC SRQ */
struct mlx5_ifc_myna_query_srq_out_bits {
	struct mlx5_ifc_myna_obj_out_bits hdr;
	u8 producer_counter[0x10];
	u8 consumer_counter[0x10];
	u8 reserved_at_a0[0x10];
	u8 next_wqe_index[0x10];
	u8 reserved_at_c0[0x40];
};

/* CREATE_DCT under the number in hdr.id, which restrack needs before the DCT exists */
struct mlx5_ifc_myna_create_dct_in_bits {
	struct mlx5_ifc_myna_obj_in_bits hdr;
	struct mlx5_ifc_create_dct_in_bits base;
};

/*
 * CREATE_MKEY for a region with pages. The header of @base is ignored. While a window is
 * bound to such a region, a command that would destroy or replace it gets RES_BUSY.
 */
struct mlx5_ifc_myna_create_mkey_in_bits {
	struct mlx5_ifc_myna_obj_in_bits hdr;
	u8 bind_enable[0x1];		/* a ConnectX lets a window be bound to any region */
	u8 first_byte_offset[0x1f];	/* into the first page; a ConnectX takes start_addr's */
	u8 on_demand[0x1];		/* no list follows; see <myna/paging.h> */
	u8 reserved_at_a1[0x5f];
	struct mlx5_ifc_create_mkey_in_bits base;
};

/*
 * Name the interface of the GID at index hdr.id, after SET_ROCE_ADDRESS. A software
 * adapter carries no traffic for a GID until then. Clearing the GID undoes this.
 */
struct mlx5_ifc_myna_set_gid_interface_in_bits {
	struct mlx5_ifc_myna_obj_in_bits hdr;
	u8 netns_cookie[0x40];
	u8 ifindex[0x20];
	u8 reserved_at_e0[0x20];
};

struct mlx5_ifc_myna_counters_out_bits {
	struct mlx5_ifc_myna_obj_out_bits hdr;
	u8 value[MYNA_NUM_COUNTERS][0x40];
};

#endif
