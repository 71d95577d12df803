// SPDX-License-Identifier: GPL-2.0
/* Read what "rdma -j -r resource show" wrote, perhaps by way of a terminal, pdsh or Windows. */
#include "myna.h"

#define OUTER_ARRAYS	3

struct reader {
	const char *path;
	const char *text, *end;
	enum kind kind;
	json_t *found;
	json_t *seen;		/* the objects of the current dump */
	size_t entries, without_data;
	size_t unread;		/* entries that name a device, and lack data */
	enum kind other;	/* a kind that was found, and not asked for */
};

static char *slurp(const char *path, size_t *len)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "r") : stdin;
	char *text, chunk[4096];
	FILE *memory;
	size_t n;

	memory = open_memstream(&text, len);
	if (!file || !memory)
		err(EXIT_FAILURE, "%s", path);
	while ((n = fread(chunk, 1, sizeof(chunk), file)))
		if (fwrite(chunk, 1, n, memory) != n)
			err(EXIT_FAILURE, "%s", path);
	if (ferror(file) || fclose(memory))
		err(EXIT_FAILURE, "%s", path);
	fclose(file);
	return text;
}

/*
 * All that matters in a dump is ASCII. Without NULs and byte-order marks,
 * UTF-16 is that too; anything else in a name becomes question marks.
 */
static size_t keep_ascii(char *text, size_t len)
{
	size_t kept = 0;

	for (size_t i = 0; i < len; i++) {
		if (!strncmp(text + i, "\xef\xbb\xbf", 3))
			i += 2;
		else if (!strchr("\xff\xfe\x1a", text[i]))
			text[kept++] = text[i] & 0x80 ? '?' : text[i];
	}
	text[kept] = '\0';
	return kept;
}

/* iproute2 lists each QP twice: for its device, and for its port. */
static void add_once(struct reader *r, json_t *object)
{
	char key[160];

	snprintf(key, sizeof(key), "%s/%" JSON_INTEGER_FORMAT, text_of(object, "device"),
		 number_of(object, number_keys[r->kind]));
	if (!json_object_get(r->seen, key))
		json_array_append(r->found, object);
	json_object_set_new(r->seen, key, object);
}

static void read_entry(struct reader *r, const json_t *entry, const json_t *data)
{
	size_t len = json_array_size(data), i;
	uint8_t raw[MAX_DUMP];
	enum kind kind;
	json_t *byte;

	r->entries++;
	json_array_foreach(data, i, byte) {
		double value = json_number_value(byte);

		if (!json_is_number(byte) || value < 0 || value > 255 || value != (int)value)
			errx(EXIT_FAILURE, "%s: entry %zu: element %zu of \"data\" is not a byte",
			     r->path, r->entries, i + 1);
		if (i < sizeof(raw))
			raw[i] = value;
	}

	kind = len <= sizeof(raw) ? identify(raw, len) : NUM_KINDS;
	if (kind == r->kind)
		add_once(r, decode(kind, text_of(entry, "ifname") ?: "?", raw));
	else if (kind != NUM_KINDS)
		r->other = kind;
	else
		warnx("%s: entry %zu (%zu bytes) is cut short or not from myna; skipping it",
		      r->path, r->entries, len);
}

/* How deeply iproute2 nests the entries depends on its version. */
static void walk(struct reader *r, json_t *value)
{
	const char *key;
	json_t *member;
	size_t i;

	if (json_is_array(json_object_get(value, "data"))) {
		read_entry(r, value, json_object_get(value, "data"));
		return;
	}
	r->without_data += json_is_object(value) && json_object_size(value);
	r->unread += !!json_object_get(value, "ifname");
	json_array_foreach(value, i, member)
		walk(r, member);
	json_object_foreach(value, key, member)
		walk(r, member);
}

static int line_of(const char *text, const char *place)
{
	int line = 1;

	for (; text < place; text++)
		line += *text == '\n';
	return line;
}

static const char *skip_space(const char *at)
{
	return at + strspn(at, " \t\r\n");
}

static const char *read_object(struct reader *r, const char *at)
{
	json_error_t error;
	json_t *value;

	value = json_loadb(at, r->end - at, JSON_DISABLE_EOF_CHECK | JSON_DECODE_ANY, &error);
	if (!value && error.line < 0)
		errx(EXIT_FAILURE, "%s: out of memory", r->path);
	if (!value)
		errx(EXIT_FAILURE, "%s: line %d: not JSON: %s", r->path,
		     line_of(r->text, at) + error.line - 1, error.text);
	walk(r, value);
	json_decref(value);
	return at + error.position;
}

/* Parsed whole, a dump takes 30 times its size, so the outer arrays are opened here. */
static const char *read_value(struct reader *r, const char *at, int arrays)
{
	if (*at != '[' || !arrays || *skip_space(at + 1) == ']')
		return read_object(r, at);

	do
		at = skip_space(read_value(r, skip_space(at + 1), arrays - 1));
	while (*at == ',');
	if (*at != ']')
		errx(EXIT_FAILURE, "%s: line %d: not JSON: ']' expected", r->path,
		     line_of(r->text, at));
	return at + 1;
}

/* "[root@host ~]# rdma ..." also starts with a bracket. */
static bool starts_json(const char *text)
{
	return *text == '{' || (*text == '[' && strchr("[]{", *skip_space(text + 1)));
}

/* Where a dump starts in a line that does not start with one, as after a log's time; or its end */
static const char *skip_remark(const char *line)
{
	size_t len = strcspn(line, "\r\n");
	const char *dump = memmem(line, len, "[{\"", 3);

	while (dump && dump[-1] == '[')
		dump--;
	return dump ?: line + len;
}

/* Several dumps may follow each other, with prompts and remarks between them. */
static bool read_dumps(struct reader *r, const char *text, size_t len)
{
	bool any = false;

	r->text = text;
	r->end = text + len;
	for (const char *at = skip_space(text); *at; at = skip_space(at)) {
		if (!starts_json(at)) {
			at = skip_remark(at);
			continue;
		}
		r->seen = json_object();
		at = read_value(r, at, OUTER_ARRAYS);
		json_decref(r->seen);
		any = true;
	}
	return any;
}

/* The length of the "node1: " that pdsh and its kin put before each line of a host's, or 0 */
static size_t host_label(const char *line)
{
	size_t len = strcspn(line, " \t\r\n\"{}[]");

	return len > 1 && line[len - 1] == ':' && line[len] == ' ' ? len + 1 : 0;
}

/*
 * Move the lines that have the same label as @first out of @text, and return them without
 * it. Hosts' lines may alternate. Both texts keep all the line ends, for messages.
 */
static char *take_host(char *text, const char *first, size_t *len)
{
	char *label = strndup(first, host_label(first)), *own;
	FILE *memory = open_memstream(&own, len);

	if (!label || !memory)
		err(EXIT_FAILURE, NULL);
	for (char *line = text, *end; *line; line = end + !!*end) {
		size_t skip = host_label(line);

		end = strchrnul(line, '\n');
		if (skip == strlen(label) && !strncmp(line, label, skip)) {
			fwrite(line + skip, 1, end - line - skip, memory);
			memset(line, ' ', end - line);
		}
		fputc('\n', memory);
	}
	if (fclose(memory))
		err(EXIT_FAILURE, NULL);
	free(label);
	return own;
}

static bool read_file(struct reader *r)
{
	size_t len, own_len;
	char *text = slurp(r->path, &len);
	bool any = false;

	len = keep_ascii(text, len);
	for (char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (host_label(line)) {
			char *own = take_host(text, line, &own_len);

			any |= read_dumps(r, own, own_len);
			free(own);
		}
	}
	any |= read_dumps(r, text, len);
	free(text);
	return any;
}

json_t *saved_objects(enum kind kind, const char *path)
{
	struct reader r = { .path = path, .kind = kind, .found = json_array(), .other = NUM_KINDS };
	bool any_json = read_file(&r);

	if (json_array_size(r.found) && r.unread)
		warnx("%s: %zu entries have no raw data, and are not shown", path, r.unread);
	if (any_json && kind == QP && !r.entries && !r.without_data)
		warnx("%s is empty; only root can make a raw dump", path);
	if (json_array_size(r.found) || (any_json && !r.entries && !r.without_data))
		return r.found;
	if (r.other != NUM_KINDS)
		errx(EXIT_FAILURE, "%s holds another kind of object: try \"myna %s\"", path,
		     kind_names[r.other]);
	errx(EXIT_FAILURE, "%s holds no raw dump of myna's; make one with \"%s %s\"%s", path,
	     "rdma -j -r resource show", kind_names[kind],
	     kind == SRQ ? ", and an iproute2 later than 6.1" : "");
}
