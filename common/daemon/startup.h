/* What brokerd, adminsrv and the launcher do before anything else, and how they end.
 *
 *     int status;
 *     struct config *config = startup_begin(&program, argc, argv, &status);
 *     if (!config)
 *         return status;
 *     ... on a fault: status = startup_fail(&fault) ...
 *     config_free(config);
 */
#pragma once

#include "common/config/config.h"

/* Trying again would not help: bad flags or config, a taken port, an unusable store. Neither the
 * launcher nor systemd restarts a program that ends with it. (EX_CONFIG of sysexits.h.) */
enum { EXIT_CANNOT_START = 78 };

struct program {
    const char *name;    /* "brokerd": in logs, and in the name of its lock */
    const char *summary; /* one line for -help */
    /* For -check, after the config and the certificates have passed: checks what only this
     * program understands, such as mqttAuth and the stores. It must write nothing. May be NULL. */
    bool (*check)(const struct config *config, struct fault *fault);
    /* It serves nothing itself, so it leaves the certificate to the daemons, and OpenSSL unused. */
    bool only_supervises;
};

/* Parses the flags and serves -help, -version and -check. Otherwise it creates what a first start
 * lacks (config.json, the password hash, the data and run directories, the certificate), sets up
 * the log and the process (umask 077, no SIGPIPE, the descriptor limit), and claims the data
 * directory for this program until the process ends.
 *
 * NULL means exit now with *status; any message has been printed. */
struct config *startup_begin(const struct program *program, int argc, char **argv, int *status);

/* Logs why the program cannot start, tells systemd, and returns EXIT_CANNOT_START. */
int startup_fail(const struct fault *fault);
