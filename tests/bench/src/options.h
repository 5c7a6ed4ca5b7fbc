/* The command line. Texts are borrowed from argv. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/base/fault.h"

enum {
    OPTIONS_MAX_PIDS = 16,
    OPTIONS_MIN_SIZE = 16, /* a payload starts with its publisher, its number and its time */
};

struct pids {
    int ids[OPTIONS_MAX_PIDS];
    size_t count;
};

struct options {
    const char *load;
    const char *url;
    const char *subscribe_url;
    const char *ca;
    const char *username;
    const char *password;
    const char *logins;
    const char *prefix;
    uint32_t mqtt;
    uint32_t clients;
    uint32_t members;
    uint32_t messages;
    uint32_t topics;
    uint32_t filters;
    uint32_t qos;
    uint32_t size;
    uint32_t window;
    uint32_t rate;
    uint32_t keep_alive_s;
    uint32_t threads;
    uint32_t sources;
    uint32_t tag;
    double duration_s;
    double warmup_s;
    double timeout_s;
    struct pids pids;
    bool insecure;
    bool properties;
    bool persistent;
    bool keep;
    bool will;
    bool subscribe;
    bool json;
    bool progress;
    bool help;
    bool version;
};

bool options_parse(struct options *out, int argc, char **argv, struct fault *fault);
void options_describe(FILE *out);
