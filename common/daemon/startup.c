#include "common/daemon/startup.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/config/config_file.h"
#include "common/config/environment.h"
#include "common/config/flags.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "common/text/jsonx.h"
#include "common/text/text.h"
#include "common/tls/selfsigned.h"
#include "common/tls/tls.h"

/* Long enough for a predecessor that was just told to stop, or killed, to let go. */
enum { CLAIM_ATTEMPTS = 40, CLAIM_PAUSE_MS = 50 };

/* Held until the process ends. */
static struct os_lock *claim;

int startup_fail(const struct fault *fault)
{
    log_error("%s", fault->message);
    struct buf status = { 0 };
    buf_append(&status, BYTES("STATUS="));
    text_escape(&status, bytes_str(fault->message), false);
    buf_printf(&status, "\n");
    os_notify((const char *)status.ptr);
    buf_deinit(&status);
    return EXIT_CANNOT_START;
}

static void print_help(const struct program *program)
{
    printf("Usage: %s [flags]\n\n%s\n\n"
           "A variable such as ELXMQTT_MQTT_TCP overrides its key in the file.\n"
           "Flags take one dash or two, and override both:\n",
           program->name, program->summary);
    flags_print_help();
}

static void print_version(const struct program *program)
{
    printf("%s %s\nOpenSSL %s, libuv %s, json-c %s; compiler %s\n", program->name, ELX_VERSION,
           OpenSSL_version(OPENSSL_VERSION_STRING), uv_version_string(), json_c_version(),
           __VERSION__);
}

static void open_log(const struct program *program, const struct config *config)
{
    log_setup(program->name, config->log_level, config->log_format);
    /* The launcher has logged them already. */
    if (getenv(ENVIRONMENT_LAUNCHER_PIPE))
        return;
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warn("%s", config->warnings.items[i]);
}

static bool check_certificates(const struct config *config, struct fault *fault)
{
    if (!config_uses_tls(config))
        return true;
    /* A start makes or mends the self-signed pair, so only the rest can be wrong. */
    if (config->tls.self_signed)
        return tls_check_client_trust(&config->tls, fault);
    struct tls_server *server = tls_server_new(&config->tls, true, fault);
    bool ok = server;
    tls_server_free(server);
    return ok;
}

static int check(const struct program *program, const char *path, const struct flags *flags)
{
    struct fault fault;
    struct config *config = config_load(path, &flags->overrides, &fault);
    if (!config)
        return startup_fail(&fault);
    open_log(program, config);
    char *values = config_describe(config);
    printf("%s", values);
    (void)fflush(stdout);
    free(values);
    bool ok =
        check_certificates(config, &fault) && (!program->check || program->check(config, &fault));
    if (ok && file_exists(config->path))
        printf("%s is valid\n", config->path);
    else if (ok)
        printf("%s does not exist; a start %s\n", config->path,
               config->auth.variable[0] ? "does not need it" : "would create it");
    config_free(config);
    return ok ? EXIT_SUCCESS : startup_fail(&fault);
}

static bool claim_directory(const struct program *program, const struct config *config,
                            struct fault *fault)
{
    char *path = mem_printf("%s/%s.lock", config->data_dir, program->name);
    claim = os_lock_file(path, fault);
    for (int i = 0; !claim && fault->code == FAULT_DUPLICATE && i < CLAIM_ATTEMPTS; i++) {
        uv_sleep(CLAIM_PAUSE_MS);
        claim = os_lock_file(path, fault);
    }
    free(path);
    if (!claim && fault->code == FAULT_DUPLICATE) {
        fault_format(fault, FAULT_DUPLICATE, "%s is in use: another %s is already running there",
                     config->data_dir, program->name);
    }
    return claim;
}

static bool name_sockets(struct config *config, struct fault *fault)
{
    const struct {
        char **path;
        const char *name;
    } sockets[] = {
        { &config->sockets.ipc, "broker.ipc" },
        { &config->sockets.handover, "handover.sock" },
        { &config->sockets.ctl, CONFIG_CTL_SOCKET },
    };
    for (size_t i = 0; i < ARRAY_LEN(sockets); i++) {
        *sockets[i].path = os_socket_path(config->run_dir, sockets[i].name, fault);
        if (!*sockets[i].path)
            return false;
    }
    return true;
}

static bool provide_certificate(const struct config *config, struct fault *fault)
{
    if (!config_uses_tls(config) || !config->tls.self_signed)
        return true;
    struct os_lock *lock = os_lock_directory(config->data_dir, fault);
    bool ok = lock && selfsigned_ensure(&config->tls, fault);
    os_unlock(lock);
    return ok;
}

static bool prepare_directories(const struct program *program, struct config *config,
                                struct fault *fault)
{
    if (!file_make_private_directory(config->data_dir, fault) ||
        !claim_directory(program, config, fault))
        return fault_within(fault, "dataDir: ");
    if (!file_make_directory(config->run_dir, fault) || !name_sockets(config, fault))
        return fault_within(fault, "runDir: ");
    return true;
}

static struct config *start(const struct program *program, const char *path,
                            const struct flags *flags, struct fault *fault)
{
    os_prepare_process();
    struct config *config = config_load_for_start(path, &flags->overrides, fault);
    if (!config)
        return NULL;
    open_log(program, config);
    if (prepare_directories(program, config, fault) &&
        (program->only_supervises || provide_certificate(config, fault)))
        return config;
    config_free(config);
    return NULL;
}

static char *config_path(const struct flags *flags)
{
    char *path = flags->config ? mem_strdup(flags->config) : environment_get(ENVIRONMENT_CONFIG);
    if (path && *path)
        return path;
    free(path);
    return file_path_beside_program(CONFIG_FILE_NAME);
}

struct config *startup_begin(const struct program *program, int argc, char **argv, int *status)
{
    struct flags flags;
    struct fault fault;
    bool parsed = flags_parse(&flags, argc, argv, &fault);
    flags.overrides.environment = true;
    /* Until the file is read, only the flag or the variable can ask for JSON. */
    const char *format =
        flags.overrides.log_format ? flags.overrides.log_format : getenv("ELXMQTT_LOG_FORMAT");
    log_setup(program->name, LOG_LEVEL_INFO,
              format && strcasecmp(format, "json") == 0 ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT);
    *status = EXIT_SUCCESS;
    if (!parsed) {
        fault_format(&fault, fault.code, "%s; see -help", fault.message);
        *status = startup_fail(&fault);
        return NULL;
    }
    if (flags.help || flags.version) {
        (flags.help ? print_help : print_version)(program);
        return NULL;
    }

    char *path = config_path(&flags);
    struct config *config = flags.check ? NULL : start(program, path, &flags, &fault);
    if (!config)
        *status = flags.check ? check(program, path, &flags) : startup_fail(&fault);
    free(path);
    return config;
}
