// SPDX-License-Identifier: GPL-2.0
/* Print decoded objects for people: a line each, or every field. */
#include <ctype.h>

#include "myna.h"

#define MAX_COLUMNS	12
#define CELL_SIZE	160

static const char * const columns[NUM_KINDS][MAX_COLUMNS] = {
	[QP] = { "device", "qpn", "type", "state", "dest_qpn", "sq_pending", "rq_posted", "pid",
		 "command", "note" },
	[CQ] = { "device", "cqn", "state", "size", "unpolled", "armed", "pid", "command" },
	[MR] = { "device", "index", "key", "type", "state", "length", "access", "pid", "command" },
	[SRQ] = { "device", "srqn", "size", "posted", "limit", "pid", "command" },
};

static const char *format(const json_t *value, char *cell)
{
	if (json_is_string(value))
		return json_string_value(value);
	if (json_is_boolean(value))
		return json_is_true(value) ? "yes" : "no";
	if (!json_is_integer(value))
		return "-";
	snprintf(cell, CELL_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	return cell;
}

/* What most needs attention in a QP */
static const char *note(const json_t *qp, char *cell)
{
	const char *error = text_of(qp, "last_error"), *cause = text_of(qp, "last_cause");
	const char *wait = text_of(qp, "waiting_for");

	if (wait)
		snprintf(cell, CELL_SIZE, "waits for %s", wait);
	else if (cause)
		snprintf(cell, CELL_SIZE, "%s: %s", error ?: "error", cause);
	else if (number_of(qp, "rnr_naks_sent") && json_object_get(qp, "rq_posted") &&
		 !number_of(qp, "rq_posted"))
		return "has turned sends away, and has no receive posted";
	else
		return error ?: "";
	return cell;
}

static const char *access_letters(const json_t *mr, char *cell)
{
	static const char * const keys[] = {
		"local_write", "remote_read", "remote_write", "remote_atomic", "bind",
	};

	strcpy(cell, "lrwab");
	for (int i = 0; cell[i]; i++)
		if (!json_is_true(json_object_get(mr, keys[i])))
			cell[i] = '-';
	return cell;
}

/* Without an object, the heading */
static const char *cell_of(const json_t *object, const char *key, char *cell)
{
	if (!object) {
		strcpy(cell, key);
		for (char *c = cell; *c; c++)
			*c = toupper(*c);
		return cell;
	}
	if (!strcmp(key, "note"))
		return note(object, cell);
	if (!strcmp(key, "access"))
		return access_letters(object, cell);
	return format(json_object_get(object, key), cell);
}

void show_table(enum kind kind, json_t *objects)
{
	const char * const *keys = columns[kind];
	size_t rows = json_array_size(objects);
	int widths[MAX_COLUMNS] = {};
	char cell[CELL_SIZE];

	for (int printing = 0; printing < 2; printing++) {
		for (size_t row = 0; row <= rows; row++) {
			json_t *object = row ? json_array_get(objects, row - 1) : NULL;
			int gap = 0;

			for (int i = 0; keys[i]; i++) {
				const char *text = cell_of(object, keys[i], cell);
				int len = strlen(text);

				if (len > widths[i])
					widths[i] = len;
				if (printing && len) {
					printf("%*s%s", gap, "", text);
					gap = 0;
				}
				gap += widths[i] - len + 2;
			}
			if (printing)
				putchar('\n');
		}
	}
}

void show_full(json_t *objects)
{
	json_t *object, *value;
	char cell[CELL_SIZE];
	const char *key;
	size_t i;

	json_array_foreach(objects, i, object) {
		if (i)
			putchar('\n');
		json_object_foreach(object, key, value)
			printf("%-22s %s\n", key, format(value, cell));
	}
}
