/* Every program starts here, so that its main() finds what it would on any other system: arguments
 * in UTF-8, streams that pass bytes unchanged, and sockets that work. */

#include <fcntl.h>
#include <io.h>
#include <stdio.h>

#include "common/base/mem.h"
#include "common/platform/text.h"

int main(int argc, char **argv);
int wmain(int argc, wchar_t **wide_argv);

int wmain(int argc, wchar_t **wide_argv)
{
    /* Nothing is loaded later from beside a portable copy, or from the working directory. */
    SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_SYSTEM32);
    WSADATA winsock;
    WSAStartup(MAKEWORD(2, 2), &winsock);
    /* Or OpenSSL's password prompt would read in the console's code page. */
    SetEnvironmentVariableW(L"OPENSSL_WIN32_UTF8", L"1");
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    /* The C runtime would buffer it where it is a pipe, as it is for the service's log. */
    (void)setvbuf(stderr, NULL, _IONBF, 0);

    char **argv = mem_zalloc(((size_t)argc + 1) * sizeof *argv);
    for (int i = 0; i < argc; i++)
        argv[i] = windows_narrow(wide_argv[i]);

    /* The code page belongs to the console, which outlives us. */
    UINT code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    int status = main(argc, argv);
    (void)fflush(stdout);
    SetConsoleOutputCP(code_page);
    return status;
}
