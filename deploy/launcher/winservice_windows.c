/* The -service commands. Each returns when its work is done, not when it has been asked for. */
#include "deploy/launcher/winservice.h"

#include <shellapi.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/text.h"
#include "deploy/launcher/winservice_install.h"
#include "deploy/launcher/winservice_log.h"
#include "deploy/launcher/winservice_rights.h"
#include "deploy/launcher/winservice_run.h"

enum { POLL_MS = 100, MAX_WAIT_MS = 180000, MAX_LOG_SIZE = 32 << 20, MAX_SETTINGS_SIZE = 8192 };

static SERVICE_STATUS_PROCESS status_of(SC_HANDLE service)
{
    SERVICE_STATUS_PROCESS status = { .dwCurrentState = SERVICE_STOPPED };
    DWORD size;
    QueryServiceStatusEx(service, SC_STATUS_PROCESS_INFO, (BYTE *)&status, sizeof status, &size);
    return status;
}

/* Returns the status once the state is another, or when the time is up. */
static SERVICE_STATUS_PROCESS wait_while(SC_HANDLE service, DWORD state)
{
    for (int ms = 0; ms < MAX_WAIT_MS && status_of(service).dwCurrentState == state; ms += POLL_MS)
        Sleep(POLL_MS);
    return status_of(service);
}

/* The log of the installed service, whose flags need not be ours. */
static char *find_log(SC_HANDLE service)
{
    QUERY_SERVICE_CONFIGW *settings = mem_alloc(MAX_SETTINGS_SIZE);
    DWORD size;
    int count = 0;
    wchar_t **words = QueryServiceConfigW(service, settings, MAX_SETTINGS_SIZE, &size)
                          ? CommandLineToArgvW(settings->lpBinaryPathName, &count)
                          : NULL;
    char *config = NULL;
    for (int i = 1; i + 1 < count && !config; i++) {
        if (wcscmp(words[i], L"-config") == 0)
            config = windows_narrow(words[i + 1]);
    }
    char *path = winservice_log_path(&(struct flags){ .config = config });
    free(config);
    LocalFree(words);
    free(settings);
    return path;
}

/* Returns the log's size, and prints what it holds from that offset on. */
static size_t show_log(const char *path, size_t from)
{
    struct buf text = { 0 };
    struct fault ignored;
    file_read(path, MAX_LOG_SIZE, &text, &ignored);
    size_t size = text.len;
    if (from < size)
        (void)fwrite(text.ptr + from, 1, size - from, stderr);
    buf_deinit(&text);
    return size;
}

static bool start(SC_HANDLE service, struct fault *fault)
{
    wait_while(service, SERVICE_STOP_PENDING);
    char *log = find_log(service);
    size_t old_size = show_log(log, SIZE_MAX);
    DWORD error = StartServiceW(service, 0, NULL) ? 0 : GetLastError();
    SERVICE_STATUS_PROCESS status = wait_while(service, SERVICE_START_PENDING);
    bool running = status.dwCurrentState == SERVICE_RUNNING;
    if (!running && show_log(log, old_size) == old_size && error)
        windows_fail(fault, error, "cannot start the service");
    else if (!running)
        fault_format(fault, FAULT_UNAVAILABLE,
                     "the service did not start (status %lu); see %s and the Application event log",
                     status.dwServiceSpecificExitCode, log);
    free(log);
    return running;
}

static bool stop(SC_HANDLE service, struct fault *fault)
{
    SERVICE_STATUS_PROCESS before = wait_while(service, SERVICE_START_PENDING);
    if (before.dwCurrentState == SERVICE_STOPPED)
        return true;
    /* The exe stays locked, against an upgrade, until its process has gone too. */
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, before.dwProcessId);
    SERVICE_STATUS reply;
    bool ok = before.dwCurrentState == SERVICE_STOP_PENDING ||
              ControlService(service, SERVICE_CONTROL_STOP, &reply) ||
              windows_fail(fault, GetLastError(), "cannot stop the service");
    if (ok) {
        wait_while(service, SERVICE_RUNNING);
        ok = wait_while(service, SERVICE_STOP_PENDING).dwCurrentState == SERVICE_STOPPED ||
             fault_set(fault, FAULT_UNAVAILABLE, "the service has not stopped");
    }
    if (process && ok)
        WaitForSingleObject(process, WINSERVICE_STOP_MS);
    if (process)
        CloseHandle(process);
    return ok;
}

static bool uninstall(SC_HANDLE service, struct fault *fault)
{
    return stop(service, fault) &&
           (DeleteService(service) ||
            windows_fail(fault, GetLastError(), "cannot uninstall the service"));
}

static const struct action {
    const char *name;
    const char *outcome;
    bool (*run)(SC_HANDLE service, struct fault *fault); /* NULL for the one that makes it */
    DWORD rights;
} actions[] = {
    { "install", "installed", NULL, 0 },
    { "start", "running", start, SERVICE_START | SERVICE_QUERY_CONFIG },
    { "stop", "stopped", stop, SERVICE_STOP },
    { "uninstall", "uninstalled; its data is kept", uninstall, SERVICE_STOP | DELETE },
};

static bool cannot_open(const char *what, struct fault *fault)
{
    DWORD error = GetLastError();
    if (error == ERROR_ACCESS_DENIED)
        return fault_set(fault, FAULT_FORBIDDEN, "this needs rights: run it as administrator");
    if (error == ERROR_SERVICE_DOES_NOT_EXIST)
        return fault_set(fault, FAULT_NOT_FOUND, "the service is not installed");
    return windows_fail(fault, error, "cannot open %s", what);
}

static bool act_on_service(SC_HANDLE manager, const struct action *action, struct fault *fault)
{
    SC_HANDLE service =
        OpenServiceA(manager, WINDOWS_SERVICE_NAME, action->rights | SERVICE_QUERY_STATUS);
    if (!service)
        return cannot_open("the service", fault);
    bool ok = action->run(service, fault);
    CloseServiceHandle(service);
    return ok;
}

static bool act(const struct action *action, const struct flags *flags, struct fault *fault)
{
    SC_HANDLE manager =
        OpenSCManagerW(NULL, NULL, action->run ? SC_MANAGER_CONNECT : SC_MANAGER_CREATE_SERVICE);
    if (!manager)
        return cannot_open("the service manager", fault);
    bool ok = action->run ? act_on_service(manager, action, fault)
                          : winservice_install(manager, flags, fault);
    CloseServiceHandle(manager);
    if (ok)
        printf("The service " WINDOWS_SERVICE_NAME " is %s.\n", action->outcome);
    return ok;
}

static bool dispatch(const char *name, int argc, char **argv, struct fault *fault)
{
    struct flags flags;
    if (!flags_parse(&flags, argc, argv, fault))
        return false;
    if (flags.check || flags.version)
        return fault_set(fault, FAULT_INVALID_INPUT, "does not go with -check or -version");
    if (strcmp(name, "run") == 0)
        return winservice_run(&flags, argc, argv, fault);
    if (strcmp(name, "protect") == 0 && flags.config)
        return winservice_protect(flags.config, fault);
    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        if (_stricmp(name, actions[i].name) != 0)
            continue;
        if (actions[i].run && argc > 1)
            return fault_set(fault, FAULT_INVALID_INPUT, "other flags go with install only");
        return act(&actions[i], &flags, fault);
    }
    return fault_set(fault, FAULT_INVALID_INPUT, "must be install, start, stop or uninstall");
}

int winservice_main(const char *action, int argc, char **argv)
{
    struct fault fault;
    if (dispatch(action, argc, argv, &fault))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "elxmqttbroker -service %s: %s\n", action, fault.message);
    return EXIT_FAILURE;
}
