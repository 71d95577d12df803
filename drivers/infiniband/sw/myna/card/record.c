// SPDX-License-Identifier: GPL-2.0
/* Recordings: frames in pcap's format, and commands and kernel WQEs as lines of text. */
#include "card.h"

#define PCAP_MAGIC_NANOSECONDS	0xa1b23c4d
#define PCAP_ETHERNET		1

struct recording {
	FILE *file;
	const char *path;
};

static struct recording pcap, text;

static int start(struct recording *recording, const char *path)
{
	recording->path = path;
	recording->file = fopen(path, "we");
	return recording->file ? 0 : -errno;
}

int card_pcap_open(const char *path)
{
	const struct {
		u32 magic;
		u16 major, minor;
		u32 reserved[2];
		u32 max_length;
		u32 link_type;
	} header = { PCAP_MAGIC_NANOSECONDS, 2, 4, {}, MYNA_MAX_FRAME, PCAP_ETHERNET };
	int err = start(&pcap, path);

	if (!err)
		fwrite(&header, sizeof(header), 1, pcap.file);
	return err;
}

int card_record_open(const char *path)
{
	return start(&text, path);
}

void card_pcap_frame(const u8 *frame, u32 len)
{
	u64 now;

	if (!pcap.file)
		return;

	now = myna_wall_clock();
	fwrite((u32[]){ now / NSEC_PER_SEC, now % NSEC_PER_SEC, len, len }, sizeof(u32), 4,
	       pcap.file);
	fwrite(frame, len, 1, pcap.file);
}

static void put_hex(const u8 *bytes, u32 len, char end)
{
	static const char digits[] = "0123456789abcdef";

	for (u32 i = 0; i < len; i++) {
		putc_unlocked(digits[bytes[i] >> 4], text.file);
		putc_unlocked(digits[bytes[i] & 0xf], text.file);
	}
	putc_unlocked(end, text.file);
}

void card_record_command(const struct card_function *fn, const void *in, u32 inlen,
			 const void *out, u32 outlen)
{
	if (!text.file)
		return;

	fprintf(text.file, "%u command %#x ", fn->index, get_unaligned_be16(in));
	put_hex(in, inlen, ' ');
	put_hex(out, outlen, '\n');
}

void card_record_wqe(const struct myna_qp *qp, const void *wqe, u32 size)
{
	if (!text.file || !qp->owner.privileged)
		return;

	fprintf(text.file, "%u wqe %#x ", card_function_of(qp->eng)->index, qp->obj.id);
	put_hex(wqe, size, '\n');
}

/* A full disk ends the recording, and not the guests' cards. */
static void flush(struct recording *recording)
{
	if (!recording->file || (!fflush(recording->file) && !ferror(recording->file)))
		return;

	card_log("%s: the recording ends here: %s", recording->path, strerror(errno));
	fclose(recording->file);
	recording->file = NULL;
}

void card_record_flush(void)
{
	flush(&pcap);
	flush(&text);
}
