/* libcurl knows no pipes, and 7.88 cannot take a connected socket. So each of its connections is
 * turned to a loopback port that is open for that one alone, and spliced to the pipe there. */
#include "adminsrv/ctl/rest/channel.h"

#include <shlobj.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/daemon/listen.h"
#include "common/platform/pipe.h"
#include "common/platform/socket.h"
#include "common/platform/text.h"

struct relay {
    HANDLE pipe;
    SOCKET listener;
    SOCKET client;
};

static struct fault failure; /* of the latest attempt to connect */

const char ctl_way_to_rights[] = "an administrator's prompt";

char *ctl_installed_config(void)
{
    wchar_t wide[MAX_PATH] = L"";
    SHGetFolderPathW(NULL, CSIDL_COMMON_APPDATA, NULL, SHGFP_TYPE_CURRENT, wide);
    char *program_data = windows_narrow(wide);
    char *path = mem_printf("%s\\ELX MQTT Broker\\" CONFIG_FILE_NAME, program_data);
    free(program_data);
    return path;
}

static DWORD WINAPI await_client(void *context)
{
    struct relay *relay = context;
    u_long off = 0;
    ioctlsocket(relay->listener, FIONBIO, &off);
    SOCKET accepted;
    while ((accepted = accept(relay->listener, NULL, NULL)) != INVALID_SOCKET &&
           !windows_is_peer(accepted, relay->client))
        closesocket(accepted);
    windows_splice(relay->pipe, accepted);
    closesocket(relay->listener);
    free(relay);
    return 0;
}

/* Takes pipe. Returns a socket that will reach it by connecting to address. */
static SOCKET start_relay(HANDLE pipe, struct sockaddr *address)
{
    struct relay *relay = mem_alloc(sizeof *relay);
    SOCKET client = windows_open_socket(AF_INET);
    *relay = (struct relay){ pipe, INVALID_SOCKET, client };
    int size = sizeof(struct sockaddr_in);
    uv_ip4_addr("127.0.0.1", 0, (struct sockaddr_in *)address);
    HANDLE thread = NULL;
    if (bind(client, address, size) == 0 &&
        listen_bind(address, (size_t)size, &relay->listener) == 0 &&
        getsockname(relay->listener, address, &size) == 0)
        thread = CreateThread(NULL, 0, await_client, relay, 0, NULL);
    if (thread) {
        CloseHandle(thread);
        return client;
    }
    closesocket(relay->listener);
    closesocket(client);
    CloseHandle(pipe);
    free(relay);
    return INVALID_SOCKET;
}

static curl_socket_t open_socket(void *socket, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    fault_format(&failure, FAULT_UNAVAILABLE, "cannot make a loopback connection");
    char *name = mem_printf(WINDOWS_PIPE_PREFIX "%s", (const char *)socket);
    HANDLE pipe = windows_pipe_connect(name, &failure);
    free(name);
    return pipe ? start_relay(pipe, &address->addr) : CURL_SOCKET_BAD;
}

void ctl_channel_use(CURL *curl, const char *socket)
{
    curl_easy_setopt(curl, CURLOPT_IPRESOLVE, (long)CURL_IPRESOLVE_V4);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, socket);
}

const char *ctl_channel_advice(CURL *curl)
{
    (void)curl;
    return failure.message;
}
