// SPDX-License-Identifier: GPL-2.0
/* Turn a raw context into named fields, in the units of the verbs API. */
#include <arpa/inet.h>

#include "layout.h"
#include "myna.h"

enum { ST_RC, ST_UC, ST_UD, ST_XRC, ST_DCI = 5, ST_DCT, ST_GSI = 8 };
enum { RQ_OWN, RQ_SHARED };
enum { MODE_PHYSICAL, MODE_PAGES, MODE_WINDOW };

#define PM_MIGRATED	3
#define ALL_24_BITS	0xffffff

const char * const kind_names[NUM_KINDS] = { "qp", "cq", "mr", "srq" };
const char * const number_keys[NUM_KINDS] = { "qpn", "cqn", "index", "srqn" };

/* Each of these is indexed by a field of at most 8 bits. */
#define NAMES 256

static const char * const qp_types[NAMES] = {
	[ST_RC] = "RC", [ST_UC] = "UC", [ST_UD] = "UD", [ST_XRC] = "XRC",
	[ST_DCI] = "DCI", [ST_DCT] = "DCT", [ST_GSI] = "GSI",
};

static const char * const qp_states[NAMES] = {
	"RESET", "INIT", "RTR", "RTS", "SQE", "SQD", "ERR", "DRAINING",
};

static const char * const dct_states[NAMES] = { "ACTIVE", "DRAINING", "DRAINED" };
static const char * const cq_states[NAMES] = { [0] = "OK", [9] = "OVERRUN" };
static const char * const cq_arms[NAMES] = { [6] = "solicited", [9] = "any", [10] = "no" };

static const char * const waits[NAMES] = {
	NULL, "an acknowledgment", "the peer to post a receive", "a free session at the DC target",
	"the link", "a page",
};

/* As enum ibv_wc_status names them */
static const char * const syndromes[NAMES] = {
	[0x01] = "LOC_LEN_ERR", [0x02] = "LOC_QP_OP_ERR", [0x04] = "LOC_PROT_ERR",
	[0x05] = "WR_FLUSH_ERR", [0x06] = "MW_BIND_ERR", [0x10] = "BAD_RESP_ERR",
	[0x11] = "LOC_ACCESS_ERR", [0x12] = "REM_INV_REQ_ERR", [0x13] = "REM_ACCESS_ERR",
	[0x14] = "REM_OP_ERR", [0x15] = "RETRY_EXC_ERR", [0x16] = "RNR_RETRY_EXC_ERR",
	[0x22] = "REM_ABORT_ERR",
};

static const char * const causes[NAMES] = {
#include "causes.h"
};

struct view {
	const uint8_t *raw;
	json_t *out;
};

static uint64_t get(struct view v, enum field field)
{
	unsigned int end = FIELD_BIT(field) + FIELD_WIDTH(field);
	uint64_t value = 0;

	for (unsigned int bit = FIELD_BIT(field); bit < end; bit++)
		value = value << 1 | (v.raw[bit / 8] >> (7 - bit % 8) & 1);
	return value;
}

static void put(struct view v, const char *key, json_t *value)
{
	if (json_object_set_new(v.out, key, value))
		errx(EXIT_FAILURE, "out of memory");
}

static void count(struct view v, const char *key, uint64_t value)
{
	put(v, key, json_integer(value));
}

static void number(struct view v, const char *key, enum field field)
{
	count(v, key, get(v, field));
}

static void number_if(struct view v, const char *key, enum field field, bool valid)
{
	put(v, key, valid ? json_integer(get(v, field)) : json_null());
}

static void flag(struct view v, const char *key, enum field field)
{
	put(v, key, json_boolean(get(v, field)));
}

/* A newer adapter may use a value that has no name here. A nameless 0 means "none". */
static void name(struct view v, const char *key, enum field field, const char * const *names)
{
	unsigned int value = get(v, field);

	put(v, key, names[value] ? json_string(names[value]) :
		    value ? json_sprintf("unknown (%u)", value) : json_null());
}

static void mtu(struct view v, enum field field)
{
	put(v, "path_mtu", get(v, field) ? json_integer(128 << get(v, field)) : json_null());
}

static void decode_path(struct view v)
{
	struct view path = { v.raw + FIELD_BIT(qpc_primary_address_path) / 8, v.out };
	const uint8_t *gid = path.raw + FIELD_BIT(ads_rgid_rip) / 8;
	char text[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, gid, text, sizeof(text));
	put(v, "dest_gid", strcmp(text, "::") ? json_string(text) : json_null());
	number(path, "gid_index", ads_src_addr_index);
	number(path, "hop_limit", ads_hop_limit);
	number(path, "traffic_class", ads_tclass);
	number(path, "flow_label", ads_flow_label);
	number(path, "service_level", ads_sl);
	number_if(path, "source_port", ads_udp_sport, get(path, ads_grh));
	number(path, "timeout", ads_ack_timeout);
}

static void decode_sq(struct view v)
{
	count(v, "sq_size", 1 << get(v, qpc_log_sq_size));
	number(v, "sq_producer", qpc_sw_sq_wqebb_counter);
	number(v, "sq_fetched", qpc_hw_sq_wqebb_counter);
	number(v, "sq_consumer", myna_qpc_sq_completed);
	count(v, "sq_pending",
	      (uint16_t)(get(v, qpc_sw_sq_wqebb_counter) - get(v, myna_qpc_sq_completed)));
	number(v, "sq_psn", qpc_next_send_psn);
	number(v, "last_acked_psn", qpc_last_acked_psn);
	number(v, "rd_atomic_in_flight", myna_qpc_rd_atomic_in_flight);
	number(v, "congestion_window", myna_qpc_congestion_window);
	number(v, "round_trip_us", myna_qpc_round_trip_us);
	number(v, "retransmitted_packets", myna_qpc_retransmitted_packets);
	number(v, "rnr_naks_received", myna_qpc_rnr_naks_received);
}

static void decode_rq(struct view v)
{
	count(v, "rq_size", 1 << get(v, qpc_log_rq_size));
	count(v, "rq_max_sge", 1 << get(v, qpc_log_rq_stride));
	number(v, "rq_producer", qpc_sw_rq_counter);
	count(v, "rq_consumer", (uint16_t)get(v, qpc_hw_rq_counter));
	count(v, "rq_posted", (uint16_t)(get(v, qpc_sw_rq_counter) - get(v, qpc_hw_rq_counter)));
}

static void decode_queues(struct view v)
{
	number(v, "pd", qpc_pd);
	flag(v, "kernel", qpc_rlky);
	number(v, "send_cq", qpc_cqn_snd);
	number(v, "recv_cq", qpc_cqn_rcv);
	number_if(v, "srq", qpc_srqn_rmpn_xrqn, get(v, qpc_rq_type) == RQ_SHARED);
	number_if(v, "xrcd", qpc_xrcd, get(v, qpc_xrcd));
	number(v, "doorbell_page", qpc_uar_page);
	number(v, "counter_set", qpc_counter_set_id);
	if (!get(v, qpc_no_sq))
		decode_sq(v);
	if (get(v, qpc_rq_type) == RQ_OWN)
		decode_rq(v);
	number(v, "rq_psn", qpc_next_rcv_psn);
	number(v, "msn", qpc_rmsn);
	number(v, "early_packets", myna_qpc_early_packets);
	number(v, "max_rd_atomic", myna_qpc_max_rd_atomic);
	number(v, "max_dest_rd_atomic", myna_qpc_max_dest_rd_atomic);
	number(v, "retry_count", qpc_retry_count);
	number(v, "retries_left", qpc_cur_retry_count);
	number(v, "rnr_retry", qpc_rnr_retry);
	number(v, "rnr_retries_left", qpc_cur_rnr_retry);
	number(v, "min_rnr_timer", qpc_min_rnr_nak);
	flag(v, "remote_read", qpc_rre);
	flag(v, "remote_write", qpc_rwe);
	flag(v, "remote_atomic", qpc_rae);
	flag(v, "local_copy", myna_qpc_local_copy);
	number_if(v, "qkey", qpc_q_key, get(v, qpc_st) == ST_UD || get(v, qpc_st) == ST_GSI);
	number_if(v, "dest_qpn", qpc_remote_qpn, get(v, qpc_remote_qpn));
	mtu(v, qpc_mtu);
	decode_path(v);
}

static void decode_dct(struct view v)
{
	number(v, "pd", dctc_pd);
	number(v, "recv_cq", dctc_cqn);
	number(v, "srq", dctc_srqn_xrqn);
	number(v, "counter_set", dctc_counter_set_id);
	number(v, "dc_sessions", myna_qpc_dc_sessions);
	number(v, "dc_key_violations", dctc_dc_access_key_violation_count);
	number(v, "min_rnr_timer", dctc_min_rnr_nak);
	flag(v, "remote_read", dctc_rre);
	flag(v, "remote_write", dctc_rwe);
	flag(v, "remote_atomic", dctc_rae);
	mtu(v, dctc_mtu);
	number(v, "gid_index", dctc_my_addr_index);
	number(v, "hop_limit", dctc_hop_limit);
	number(v, "traffic_class", dctc_tclass);
	number(v, "flow_label", dctc_flow_label);
}

static void decode_qp(struct view v)
{
	bool dct = get(v, myna_qpc_st) == ST_DCT;

	number(v, "qpn", myna_qpc_qpn);
	name(v, "type", myna_qpc_st, qp_types);
	name(v, "state", dct ? dctc_state : qpc_state, dct ? dct_states : qp_states);
	name(v, "waiting_for", myna_qpc_wait, waits);
	name(v, "last_error", myna_qpc_last_syndrome, syndromes);
	name(v, "last_cause", myna_qpc_last_cause, causes);
	if (dct)
		decode_dct(v);
	else
		decode_queues(v);
	number_if(v, "vlan", myna_qpc_vlan_id, get(v, myna_qpc_vlan_valid));
	number(v, "rnr_naks_sent", myna_qpc_rnr_naks_sent);
}

static void decode_cq(struct view v)
{
	number(v, "cqn", myna_cqc_cqn);
	name(v, "state", cqc_status, cq_states);
	name(v, "armed", cqc_st, cq_arms);
	count(v, "size", 1ULL << get(v, cqc_log_cq_size));
	count(v, "entry_bytes", 64 << get(v, cqc_cqe_sz));
	number(v, "producer", cqc_producer_counter);
	number(v, "consumer", cqc_consumer_counter);
	count(v, "unpolled",
	      (get(v, cqc_producer_counter) - get(v, cqc_consumer_counter)) & ALL_24_BITS);
	flag(v, "ignore_overrun", cqc_oi);
	number(v, "moderation_us", cqc_cq_period);
	number(v, "moderation_count", cqc_cq_max_count);
	number(v, "event_queue", cqc_c_eqn_or_apu_element);
	number(v, "doorbell_page", cqc_uar_page);
}

static void decode_mr(struct view v)
{
	unsigned int mode = get(v, mkc_access_mode_1_0);

	number(v, "index", myna_mkc_index);
	put(v, "key", json_sprintf("0x%x", (uint32_t)(get(v, myna_mkc_index) << 8 |
						      get(v, mkc_mkey_7_0))));
	put(v, "type", json_string(mode == MODE_PHYSICAL ? "DMA" : mode == MODE_WINDOW ? "window" :
				   get(v, mkc_umr_en) ? "fast" : "user"));
	put(v, "state", json_string(get(v, mkc_free) ? "FREE" : "VALID"));
	number(v, "pd", mkc_pd);
	/* As text, since JSON readers lose the low bits of a large number */
	put(v, "address", json_sprintf("0x%llx", (unsigned long long)get(v, mkc_start_addr)));
	number_if(v, "length", mkc_len, !get(v, mkc_length64));
	number(v, "log_page_size", mkc_log_page_size);
	number(v, "first_byte_offset", myna_mkc_first_byte_offset);
	flag(v, "local_write", mkc_lw);
	flag(v, "remote_read", mkc_rr);
	flag(v, "remote_write", mkc_rw);
	flag(v, "remote_atomic", mkc_a);
	flag(v, "bind", myna_mkc_bind_enable);
	flag(v, "remote_invalidate", mkc_en_rinval);
}

static void decode_srq(struct view v)
{
	number(v, "srqn", myna_srqc_srqn);
	count(v, "size", 1 << get(v, srqc_log_srq_size));
	count(v, "max_sge", (1 << get(v, srqc_log_rq_stride)) - 1);
	number(v, "producer", myna_srqc_producer_counter);
	number(v, "consumer", myna_srqc_consumer_counter);
	number(v, "posted", srqc_wqe_cnt);
	number(v, "next_index", myna_srqc_next_wqe_index);
	number(v, "limit", srqc_lwm);
	number(v, "pd", srqc_pd);
	number_if(v, "xrcd", srqc_xrcd, get(v, srqc_xrcd));
	number_if(v, "cq", srqc_cqn, get(v, srqc_xrcd));
}

static bool like_qp(struct view v)
{
	unsigned int st = get(v, myna_qpc_st);

	return st == ST_DCT || (st == get(v, qpc_st) && get(v, qpc_pm_state) == PM_MIGRATED);
}

static bool like_cq(struct view v)
{
	return cq_arms[get(v, cqc_st)] && !get(v, cqc_reserved_at_20);
}

static bool like_mr(struct view v)
{
	return get(v, mkc_qpn) == ALL_24_BITS || get(v, mkc_access_mode_1_0) == MODE_WINDOW;
}

static bool like_srq(struct view v)
{
	return !get(v, srqc_reserved_at_8) && !get(v, srqc_reserved_at_60) &&
	       !get(v, srqc_reserved_at_a0) && get(v, srqc_pd);
}

/* A dump does not say what it describes, and a CQ's is as long as an MR's. */
static const struct {
	enum field version, last;
	bool (*plausible)(struct view v);
	void (*decode)(struct view v);
} formats[NUM_KINDS] = {
	[QP] = { myna_qpc_version, myna_qpc_retransmitted_packets, like_qp, decode_qp },
	[CQ] = { myna_cqc_version, myna_cqc_reserved_at_20, like_cq, decode_cq },
	[MR] = { myna_mkc_version, myna_mkc_first_byte_offset, like_mr, decode_mr },
	[SRQ] = { myna_srqc_version, myna_srqc_next_wqe_index, like_srq, decode_srq },
};

enum kind identify(const uint8_t *raw, size_t len)
{
	struct view v = { .raw = raw };
	enum kind kind;

	for (kind = 0; kind < NUM_KINDS; kind++) {
		size_t size = FIELD_END(formats[kind].last);

		/* Later versions may append fields, but hardly half as many again. */
		if (len >= size && len < size * 3 / 2 && get(v, formats[kind].version) &&
		    formats[kind].plausible(v))
			break;
	}
	return kind;
}

json_t *decode(enum kind kind, const char *device, const uint8_t *raw)
{
	struct view v = { raw, json_object() };
	static bool warned;

	if (get(v, formats[kind].version) > DUMP_VERSION && !warned) {
		warnx("this dump is from a newer myna; the fields that it added are not shown");
		warned = true;
	}
	put(v, "device", printable(device));
	formats[kind].decode(v);
	return v.out;
}
