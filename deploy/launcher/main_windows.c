/* elxmqttbroker.exe: the launcher, both daemons, and the Windows service around them. */
#include <stdio.h>
#include <string.h>

#include "adminsrv/adminsrv.h"
#include "brokerd/brokerd.h"
#include "common/config/flags.h"
#include "common/platform/os.h"
#include "deploy/launcher/launcher.h"
#include "deploy/launcher/winservice.h"

static bool is_started_as(const char *command, const char *name)
{
    const char *file = command + os_path_last_separator(command) + 1;
    size_t len = strlen(name);
    return _strnicmp(file, name, len) == 0 && (!file[len] || _stricmp(file + len, ".exe") == 0);
}

/* Removes -service from the arguments. Returns its value, or NULL if it is not among them. */
static const char *take_service_flag(int *argc, char **argv)
{
    for (int i = 1; i < *argc; i++) {
        const char *flag = argv[i] + (strncmp(argv[i], "--", 2) == 0);
        size_t len = strcspn(flag, "=");
        if (!bytes_equal(bytes_of(flag, len), BYTES("-service")))
            continue;
        int words = !flag[len] && i + 1 < *argc ? 2 : 1;
        const char *action = words == 2 ? argv[i + 1] : flag + len + (flag[len] == '=');
        *argc -= words;
        memmove(argv + i, argv + i + words, (size_t)(*argc - i + 1) * sizeof *argv);
        return action;
    }
    return NULL;
}

static int run_in_console(int argc, char **argv)
{
    HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
    DWORD mode;
    if (!GetConsoleMode(input, &mode))
        return launcher_main(argc, argv);
    /* With QuickEdit, a click in the window blocks the log, and so the broker, until a key. */
    SetConsoleMode(input, (mode | ENABLE_EXTENDED_FLAGS) & ~(DWORD)ENABLE_QUICK_EDIT_MODE);
    int status = launcher_main(argc, argv);
    SetConsoleMode(input, mode | ENABLE_EXTENDED_FLAGS);

    /* After a double-click the window is ours alone, and would take the message with it. */
    DWORD process;
    if (status && argc == 1 && GetConsoleProcessList(&process, 1) == 1) {
        (void)fputs("Press Enter to close.\n", stderr);
        (void)getchar();
    }
    return status;
}

int main(int argc, char **argv)
{
    if (is_started_as(argv[0], "brokerd"))
        return bk_main(argc, argv);
    if (is_started_as(argv[0], "adminsrv"))
        return adm_main(argc, argv);

    const char *action = take_service_flag(&argc, argv);
    struct flags flags;
    struct fault ignored;
    if (flags_parse(&flags, argc, argv, &ignored) && flags.help) {
        int status = launcher_main(argc, argv);
        puts("  -service ACTION     install (with the flags above), start, stop or uninstall");
        return status;
    }
    return action ? winservice_main(action, argc, argv) : run_in_console(argc, argv);
}
