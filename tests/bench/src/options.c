#include "tests/bench/src/options.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum kind { FLAG, TEXT, COUNT, SECONDS, PID };

struct spec {
    const char *name;
    const char *argument;
    enum kind kind;
    size_t offset;
    const char *preset;
    double min;
    double max;
    const char *help;
};

#define AT(member) offsetof(struct options, member)

/* clang-format off */
static const struct spec specs[] = {
    { "url", "URL", TEXT, AT(url), "mqtt://127.0.0.1:1883", 0, 0,
      "mqtt://, mqtts://, ws:// or wss://" },
    { "subscribe-url", "URL", TEXT, AT(subscribe_url), NULL, 0, 0,
      "another broker for the subscribers, behind a bridge" },
    { "ca", "FILE", TEXT, AT(ca), NULL, 0, 0, "trust these certificates, not the system's" },
    { "insecure", "", FLAG, AT(insecure), NULL, 0, 0, "accept any certificate" },
    { "username", "NAME", TEXT, AT(username), NULL, 0, 0, "one login for all clients" },
    { "password", "TEXT", TEXT, AT(password), NULL, 0, 0, "its password" },
    { "logins", "FILE", TEXT, AT(logins), NULL, 0, 0,
      "lines of name:password, which the clients take in turn" },
    { "mqtt", "3|4|5", COUNT, AT(mqtt), "4", 3, 5, "MQTT 3.1, 3.1.1 or 5.0" },
    { "properties", "", FLAG, AT(properties), NULL, 0, 0,
      "send an expiry, a content type and two user properties" },
    { "prefix", "TOPIC", TEXT, AT(prefix), "bench", 0, 0, "all topics are below this one" },
    { "clients", "N", COUNT, AT(clients), "100", 1, 1e6, "the N of the load" },
    { "members", "N", COUNT, AT(members), "10", 1, 1e3, "of the shared group" },
    { "messages", "N", COUNT, AT(messages), "100000", 1, 1e8, "for retained, fill and drain" },
    { "topics", "N", COUNT, AT(topics), "1", 1, 1e3,
      "that each publisher takes in turn, to defeat caches" },
    { "filters", "N", COUNT, AT(filters), "0", 0, 1e6,
      "further wildcard filters per subscriber, which match nothing" },
    { "qos", "0|1|2", COUNT, AT(qos), "0", 0, 2, "of publishes and subscriptions" },
    { "size", "BYTES", COUNT, AT(size), "64", OPTIONS_MIN_SIZE, 1 << 27, "of a payload" },
    { "window", "N", COUNT, AT(window), "64", 1, 65535,
      "messages under way per publisher, when flat out" },
    { "rate", "N", COUNT, AT(rate), "0", 0, 1e8, "messages, or a storm's attempts, a second; 0 is flat out" },
    { "persistent", "", FLAG, AT(persistent), NULL, 0, 0, "use persistent sessions" },
    { "keep", "", FLAG, AT(keep), NULL, 0, 0, "leave sessions and retained messages behind" },
    { "tag", "N", COUNT, AT(tag), "0", 0, 1e9,
      "runs with the same tag have the same client ids; 0 picks a new one" },
    { "will", "", FLAG, AT(will), NULL, 0, 0, "give each client a will" },
    /* Mosquitto 2.0.21 takes a client that asks for 65535 to have timed out within a second. */
    { "keep-alive", "SECONDS", COUNT, AT(keep_alive_s), "43200", 1, 65535,
      "of each client, which pings that often" },
    { "subscribe", "", FLAG, AT(subscribe), NULL, 0, 0, "in a storm, each client also subscribes" },
    { "threads", "N", COUNT, AT(threads), "1", 1, 256,
      "that share the clients of pairs, tree, idle or storm" },
    { "sources", "N", COUNT, AT(sources), "0", 0, 65000,
      "connect from this many loopback addresses, from 127.0.0.1 up" },
    { "duration", "SECONDS", SECONDS, AT(duration_s), "5", 0, 86400, "of the measurement" },
    { "warmup", "SECONDS", SECONDS, AT(warmup_s), "0.5", 0, 3600, "of traffic before it" },
    { "timeout", "SECONDS", SECONDS, AT(timeout_s), "15", 0.1, 3600,
      "give up after this long without progress" },
    { "pid", "PID", PID, AT(pids), NULL, 1, INT32_MAX,
      "count this process's CPU and memory; may be repeated" },
    { "json", "", FLAG, AT(json), NULL, 0, 0, "print the result as JSON" },
    { "progress", "", FLAG, AT(progress), NULL, 0, 0, "show progress even without a terminal" },
    { "version", "", FLAG, AT(version), NULL, 0, 0, "print the version" },
    { "help", "", FLAG, AT(help), NULL, 0, 0, "print this" },
};
/* clang-format on */

static bool set(struct options *options, const struct spec *spec, const char *text,
                struct fault *fault)
{
    void *target = (char *)options + spec->offset;
    if (spec->kind == FLAG) {
        *(bool *)target = true;
        return true;
    }
    if (spec->kind == TEXT) {
        *(const char **)target = text;
        return true;
    }
    char *end;
    double number = strtod(text, &end);
    bool whole = spec->kind != SECONDS;
    if (end == text || *end || !(number >= spec->min && number <= spec->max) ||
        (whole && number != floor(number)))
        return fault_set(fault, FAULT_INVALID_INPUT, "--%s: must be a %snumber from %.10g to %.10g",
                         spec->name, whole ? "whole " : "", spec->min, spec->max);
    if (spec->kind == SECONDS)
        *(double *)target = number;
    else if (spec->kind == COUNT)
        *(uint32_t *)target = (uint32_t)number;
    else if (options->pids.count < OPTIONS_MAX_PIDS)
        options->pids.ids[options->pids.count++] = (int)number;
    else
        return fault_set(fault, FAULT_INVALID_INPUT, "--pid: at most %d", OPTIONS_MAX_PIDS);
    return true;
}

static bool check(const struct options *options, struct fault *fault)
{
    if (options->properties && options->mqtt != 5)
        return fault_set(fault, FAULT_INVALID_INPUT, "--properties: needs --mqtt 5");
    if (options->password && !options->username)
        return fault_set(fault, FAULT_INVALID_INPUT, "--password: needs --username");
    if (options->logins && options->username)
        return fault_set(fault, FAULT_INVALID_INPUT, "--logins: excludes --username");
    if (options->threads > options->clients || (options->rate && options->threads > options->rate))
        return fault_set(fault, FAULT_INVALID_INPUT, "--threads: at most --clients, and --rate");
    if (!*options->prefix || strlen(options->prefix) > 1000 || strpbrk(options->prefix, "+#"))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "--prefix: must be a topic of 1 to 1000 bytes without wildcards");
    return true;
}

bool options_parse(struct options *out, int argc, char **argv, struct fault *fault)
{
    struct option known[ARRAY_LEN(specs) + 1] = { 0 };
    *out = (struct options){ 0 };
    for (size_t i = 0; i < ARRAY_LEN(specs); i++) {
        known[i].name = specs[i].name;
        known[i].has_arg = specs[i].kind == FLAG ? no_argument : required_argument;
        if (specs[i].preset && !set(out, &specs[i], specs[i].preset, fault))
            return false;
    }
    int found;
    int index = 0;
    while ((found = getopt_long_only(argc, argv, ":", known, &index)) != -1) {
        if (found)
            return fault_set(fault, FAULT_INVALID_INPUT, "%s: %s", argv[optind - 1],
                             found == ':' ? "needs a value" : "unknown option");
        if (!set(out, &specs[index], optarg, fault))
            return false;
    }
    if (argc - optind > 1)
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: one load at a time", argv[optind + 1]);
    out->load = argv[optind];
    return check(out, fault);
}

void options_describe(FILE *out)
{
    enum { COLUMN = 19 };
    for (size_t i = 0; i < ARRAY_LEN(specs); i++) {
        const struct spec *spec = &specs[i];
        (void)fprintf(out, "  --%s %-*s %s", spec->name, COLUMN - (int)strlen(spec->name),
                      spec->argument, spec->help);
        (void)fprintf(out, spec->preset ? " (%s)\n" : "\n", spec->preset);
    }
}
