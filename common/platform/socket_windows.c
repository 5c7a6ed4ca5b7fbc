#include "common/platform/socket.h"

SOCKET windows_open_socket(int family)
{
    SOCKET socket = WSASocketW(family, SOCK_STREAM, IPPROTO_TCP, NULL, 0,
                               WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    u_long on = 1;
    if (socket != INVALID_SOCKET)
        ioctlsocket(socket, FIONBIO, &on);
    return socket;
}

int windows_socket_error(void)
{
    int error = WSAGetLastError();
    return error == WSAESHUTDOWN ? UV_EPIPE : uv_translate_sys_error(error);
}
