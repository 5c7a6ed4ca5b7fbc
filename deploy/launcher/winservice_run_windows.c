/* The launcher as a service. What it would tell systemd goes to the service manager instead. */
#include "deploy/launcher/winservice_run.h"

#include <stdlib.h>
#include <string.h>

#include "common/daemon/startup.h"
#include "common/platform/os.h"
#include "common/platform/text.h"
#include "deploy/launcher/launcher.h"
#include "deploy/launcher/winservice_log.h"

/* Restoring a large store can take this long. */
enum { START_MS = 120000 };

/* The manager's callbacks take no context. */
static struct {
    const struct flags *flags;
    int argc;
    char **argv;
    SERVICE_STATUS_HANDLE handle;
} host;

static void report(DWORD state, DWORD wait_ms, int exit_status)
{
    const DWORD stops = SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_PRESHUTDOWN | SERVICE_ACCEPT_SHUTDOWN;
    SERVICE_STATUS status = {
        .dwServiceType = SERVICE_WIN32_OWN_PROCESS,
        .dwCurrentState = state,
        .dwControlsAccepted = state == SERVICE_RUNNING ? stops : 0,
        .dwWin32ExitCode = exit_status ? ERROR_SERVICE_SPECIFIC_ERROR : NO_ERROR,
        .dwServiceSpecificExitCode = (DWORD)exit_status,
        .dwCheckPoint = wait_ms ? 1 : 0,
        .dwWaitHint = wait_ms,
    };
    SetServiceStatus(host.handle, &status);
}

static void on_notice(const char *state)
{
    if (strcmp(state, "READY=1") == 0)
        report(SERVICE_RUNNING, 0, 0);
    else if (strcmp(state, "STOPPING=1") == 0)
        report(SERVICE_STOP_PENDING, WINSERVICE_STOP_MS, 0);
}

static DWORD WINAPI on_control(DWORD control, DWORD type, void *data, void *context)
{
    (void)type;
    (void)data;
    (void)context;
    switch (control) {
    case SERVICE_CONTROL_STOP:
    case SERVICE_CONTROL_PRESHUTDOWN:
    case SERVICE_CONTROL_SHUTDOWN:
        windows_request_stop();
        return NO_ERROR;
    case SERVICE_CONTROL_INTERROGATE:
        return NO_ERROR;
    default:
        return ERROR_CALL_NOT_IMPLEMENTED;
    }
}

/* The manager takes only a number, so the words go into the Application event log. */
static void record_failure(const char *why)
{
    HANDLE source = RegisterEventSourceA(NULL, WINDOWS_SERVICE_NAME);
    wchar_t *text = windows_widen(why);
    ReportEventW(source, EVENTLOG_ERROR_TYPE, 0, 1, NULL, 1, 0, (const wchar_t *[]){ text }, NULL);
    free(text);
    DeregisterEventSource(source);
}

static int run_with_log(const char *path)
{
    struct fault fault;
    if (!winservice_log_open(path, &fault)) {
        record_failure(fault.message);
        return EXIT_CANNOT_START;
    }
    int status = launcher_main(host.argc, host.argv);
    char *last_lines = winservice_log_close();
    if (status != EXIT_SUCCESS)
        record_failure(last_lines);
    free(last_lines);
    return status;
}

static void WINAPI serve(DWORD count, char **start_parameters)
{
    (void)count;
    (void)start_parameters;
    host.handle = RegisterServiceCtrlHandlerExA(WINDOWS_SERVICE_NAME, on_control, NULL);
    report(SERVICE_START_PENDING, START_MS, 0);
    windows_forward_notices(on_notice);
    char *path = winservice_log_path(host.flags);
    int status = run_with_log(path);
    free(path);
    report(SERVICE_STOPPED, 0, status);
}

bool winservice_run(const struct flags *flags, int argc, char **argv, struct fault *fault)
{
    static const SERVICE_TABLE_ENTRYA services[] = { { WINDOWS_SERVICE_NAME, serve }, { 0 } };
    host.flags = flags;
    host.argc = argc;
    host.argv = argv;
    return StartServiceCtrlDispatcherA(services) ||
           windows_fail(fault, GetLastError(), "run is for the service manager; use start");
}
