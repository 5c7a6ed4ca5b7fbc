#include "deploy/launcher/winservice_install.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/config/config_file.h"
#include "common/platform/file.h"
#include "common/platform/text.h"
#include "deploy/launcher/executable.h"
#include "deploy/launcher/winservice_rights.h"
#include "deploy/launcher/winservice_run.h"

enum { RESTART_SOON_MS = 5000, RESTART_LATER_MS = 60000, FORGET_FAILURES_S = 24 * 3600 };

/* Quoted as CommandLineToArgvW() reads it: backslashes are doubled only before a quote. */
static void add_word(struct buf *line, const char *word)
{
    buf_printf(line, "%s\"", line->len ? " " : "");
    for (size_t backslashes = 0;; word++) {
        size_t escapes = *word == '"' ? backslashes + 1 : *word ? 0 : backslashes;
        memset(buf_extend(line, escapes), '\\', escapes);
        if (!*word)
            break;
        buf_printf(line, "%c", *word);
        backslashes = *word == '\\' ? backslashes + 1 : 0;
    }
    buf_printf(line, "\"");
}

static void add_flag(struct buf *line, const char *flag, const char *value)
{
    if (!value)
        return;
    buf_printf(line, " %s", flag);
    add_word(line, value);
}

/* A service starts in System32, so its paths are absolute. */
static wchar_t *command_line(const char *program, const struct config *config,
                             const struct config_overrides *given)
{
    struct buf line = { 0 };
    add_word(&line, program);
    buf_printf(&line, " -service run");
    add_flag(&line, "-config", config->path);
    add_flag(&line, "-data", given->data_dir ? config->data_dir : NULL);
    add_flag(&line, "-mqtt", given->mqtt);
    add_flag(&line, "-mqtts", given->mqtts);
    add_flag(&line, "-web", given->web);
    add_flag(&line, "-web-tls", given->web_tls);
    add_flag(&line, "-log-level", given->log_level);
    add_flag(&line, "-log-format", given->log_format);
    wchar_t *wide = windows_widen((const char *)line.ptr);
    buf_deinit(&line);
    return wide;
}

/* Recovery is for a launcher that dies. One that reports a bad config would only repeat itself. */
static bool describe(SC_HANDLE service, struct fault *fault)
{
    SC_ACTION restarts[] = {
        { SC_ACTION_RESTART, RESTART_SOON_MS },
        { SC_ACTION_RESTART, RESTART_SOON_MS },
        { SC_ACTION_RESTART, RESTART_LATER_MS },
    };
    SERVICE_FAILURE_ACTIONSW recovery = { .dwResetPeriod = FORGET_FAILURES_S,
                                          .cActions = ARRAY_LEN(restarts),
                                          .lpsaActions = restarts };
    SERVICE_DESCRIPTIONW description = { L"MQTT broker with a dashboard and a REST API" };
    SERVICE_PRESHUTDOWN_INFO shutdown = { WINSERVICE_STOP_MS };
    return (ChangeServiceConfig2W(service, SERVICE_CONFIG_DESCRIPTION, &description) &&
            ChangeServiceConfig2W(service, SERVICE_CONFIG_FAILURE_ACTIONS, &recovery) &&
            ChangeServiceConfig2W(service, SERVICE_CONFIG_PRESHUTDOWN_INFO, &shutdown)) ||
           windows_fail(fault, GetLastError(), "cannot configure the service");
}

static SC_HANDLE create(SC_HANDLE manager, const wchar_t *command, struct fault *fault)
{
    SC_HANDLE service =
        CreateServiceW(manager, L"" WINDOWS_SERVICE_NAME, L"ELX MQTT Broker", SERVICE_ALL_ACCESS,
                       SERVICE_WIN32_OWN_PROCESS, SERVICE_AUTO_START, SERVICE_ERROR_NORMAL, command,
                       NULL, NULL, NULL, L"NT SERVICE\\" WINDOWS_SERVICE_NAME, NULL);
    if (!service && GetLastError() == ERROR_SERVICE_EXISTS)
        fault_format(fault, FAULT_DUPLICATE,
                     "the service is already installed; uninstall it first");
    else if (!service)
        windows_fail(fault, GetLastError(), "cannot install the service");
    return service;
}

bool winservice_install(SC_HANDLE manager, const struct flags *flags, struct fault *fault)
{
    char *path =
        flags->config ? mem_strdup(flags->config) : file_path_beside_program(CONFIG_FILE_NAME);
    struct config *config = config_load(path, &flags->overrides, fault);
    free(path);
    if (!config)
        return false;

    char *program = launcher_executable("elxmqttbroker");
    wchar_t *command = command_line(program, config, &flags->overrides);
    SC_HANDLE service = create(manager, command, fault);
    bool ok =
        service && describe(service, fault) && winservice_provide_files(program, config, fault);
    if (service && !ok)
        DeleteService(service);
    if (service)
        CloseServiceHandle(service);
    free(command);
    free(program);
    config_free(config);
    return ok;
}
