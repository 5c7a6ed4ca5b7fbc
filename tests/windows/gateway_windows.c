/* gateway.exe PORT lets the tests, which run outside Wine, reach a named pipe inside it. A client
 * connects to 127.0.0.1:PORT and sends the pipe's name and a newline. It is answered with a newline
 * once the pipe is open, and from then on speaks to the pipe. */
#include <stdlib.h>
#include <string.h>

#include "common/daemon/listen.h"
#include "common/platform/pipe.h"

enum { NAME_SIZE = 256 };

static DWORD WINAPI serve(void *context)
{
    SOCKET client = (SOCKET)context;
    char name[NAME_SIZE] = "";
    for (int i = 0; i < NAME_SIZE - 1 && recv(client, name + i, 1, 0) == 1 && name[i] != '\n';)
        i++;
    name[strcspn(name, "\n")] = 0;
    HANDLE pipe = windows_pipe_connect(name, &(struct fault){ 0 });
    if (pipe) {
        send(client, "\n", 1, 0);
        windows_splice(pipe, client);
    } else {
        closesocket(client);
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address;
    SOCKET listener;
    u_long off = 0;
    if (argc != 2 || uv_ip4_addr("127.0.0.1", atoi(argv[1]), &address) != 0 ||
        listen_bind((struct sockaddr *)&address, sizeof address, &listener) != 0)
        return EXIT_FAILURE;
    ioctlsocket(listener, FIONBIO, &off);
    for (SOCKET client; (client = accept(listener, NULL, NULL)) != INVALID_SOCKET;)
        CloseHandle(CreateThread(NULL, 0, serve, (void *)client, 0, NULL));
    return EXIT_FAILURE;
}
