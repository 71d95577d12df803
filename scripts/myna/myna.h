/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the myna command share. A decoded object is a flat JSON object. */
#ifndef MYNA_H
#define MYNA_H

#include <err.h>
#include <errno.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE	2
#define MAX_DUMP	4096

enum kind { QP, CQ, MR, SRQ, NUM_KINDS };

/* decode.c */
extern const char * const kind_names[NUM_KINDS];
extern const char * const number_keys[NUM_KINDS];
/* The kind of object that @raw describes, or NUM_KINDS if it is no dump of myna's */
enum kind identify(const uint8_t *raw, size_t len);
json_t *decode(enum kind kind, const char *device, const uint8_t *raw);

/* live.c. Each object has "device", and "netdev" if it is attached to one. */
json_t *live_devices(void);
json_t *live_objects(enum kind kind, const char *device);
/* The first line of a file, in a static buffer, or "" */
__attribute__((format(printf, 1, 2))) const char *read_line(const char *path_format, ...);

/* saved.c */
json_t *saved_objects(enum kind kind, const char *path);

/* show.c */
void show_table(enum kind kind, json_t *objects);
void show_full(json_t *objects);

/* doctor.c: returns the number of problems */
int doctor(void);

static inline const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static inline json_int_t number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Names come from other users' processes and from files, and go to a terminal. */
static inline json_t *printable(const char *text)
{
	char copy[128];

	snprintf(copy, sizeof(copy), "%s", text);
	for (char *c = copy; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	return json_string(copy);
}

#endif
