/* The command line that brokerd, adminsrv and the launcher share. */
#pragma once

#include "common/config/config.h"

/* Strings are borrowed from argv; NULL where the flag was not given. */
struct flags {
    const char *config;
    struct config_overrides overrides;
    bool check;
    bool version;
    bool help;
};

/* Takes one dash or two, and a value after '=' or as the next argument. */
bool flags_parse(struct flags *out, int argc, char **argv, struct fault *fault);
/* One line for each flag, on standard output. */
void flags_print_help(void);
