// SPDX-License-Identifier: GPL-2.0
/* The myna command: parse the arguments, gather the objects and show them. */
#include <ctype.h>
#include <getopt.h>

#include "myna.h"

static const char usage[] =
	"usage: myna {qp|cq|mr|srq} [OPTION]... [NUMBER]\n"
	"       myna doctor\n"
	"\n"
	"Show the queue pairs (DCIs and DCTs too), completion queues, memory regions or\n"
	"shared receive queues of myna adapters: all in a table, or one NUMBER in full.\n"
	"\n"
	"  -d, --device NAME  only this adapter\n"
	"  -f, --file FILE    read a saved \"rdma -j -r resource show\" (- is standard input)\n"
	"  -l, --long         every field of every object\n"
	"  -j, --json         the same, as JSON\n"
	"  -h, --help         this text\n"
	"  -V, --version      the version\n"
	"\n"
	"\"myna doctor\" checks this machine's set-up and says how to mend it.\n";

static const struct option options[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "file", required_argument, NULL, 'f' },
	{ "long", no_argument, NULL, 'l' },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{}
};

/* perftest prints QP numbers as 0x0012, and a leading zero alone is not octal. */
static long parse_number(const char *text)
{
	char *end;
	long value = strtol(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (!isdigit((unsigned char)*text) || *end || value >= 1 << 24)
		errx(EXIT_USAGE, "'%s' is not a 24-bit number, such as 18 or 0x12", text);
	return value;
}

static json_t *choose(json_t *all, enum kind kind, const char *device, long number)
{
	json_t *chosen = json_array(), *object;
	size_t i;

	json_array_foreach(all, i, object)
		if ((!device || !strcmp(device, text_of(object, "device"))) &&
		    (number < 0 || number == number_of(object, number_keys[kind])))
			json_array_append(chosen, object);
	json_decref(all);
	return chosen;
}

static int run(int argc, char **argv)
{
	const char *device = NULL, *file = NULL;
	bool full = false, json = false;
	enum kind kind = 0;
	long number = -1;
	json_t *objects;
	int option;

	while ((option = getopt_long(argc, argv, "d:f:ljhV", options, NULL)) != -1) {
		switch (option) {
		case 'd':
			device = optarg;
			break;
		case 'f':
			file = optarg;
			break;
		case 'l':
			full = true;
			break;
		case 'j':
			json = true;
			break;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'V':
			puts("myna " VERSION);
			return EXIT_SUCCESS;
		default:
			errx(EXIT_USAGE, "see \"myna --help\"");
		}
	}
	if (optind == argc || argc - optind > 2) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[optind], "doctor")) {
		if (argc != 2)
			errx(EXIT_USAGE, "doctor takes no arguments");
		return doctor() ? EXIT_FAILURE : EXIT_SUCCESS;
	}
	while (strcmp(argv[optind], kind_names[kind]))
		if (++kind == NUM_KINDS)
			errx(EXIT_USAGE, "unknown command '%s': choose qp, cq, mr, srq or doctor",
			     argv[optind]);
	if (argv[optind + 1])
		number = parse_number(argv[optind + 1]);

	objects = file ? saved_objects(kind, file) : live_objects(kind, device);
	objects = choose(objects, kind, device, number);
	if (number >= 0 && !json_array_size(objects))
		errx(EXIT_FAILURE, "there is no %s %ld", kind_names[kind], number);
	if (file && device && !json_array_size(objects))
		warnx("%s holds no %s of %s", file, kind_names[kind], device);

	if (json) {
		json_dumpf(objects, stdout, JSON_INDENT(2));
		putchar('\n');
	} else if (full || number >= 0) {
		show_full(objects);
	} else {
		show_table(kind, objects);
	}
	json_decref(objects);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	int status = run(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write");
	return status;
}
