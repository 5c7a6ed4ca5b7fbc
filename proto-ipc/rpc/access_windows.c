#include "proto-ipc/rpc/access.h"

#include "common/platform/security.h"

int ipc_restrict_listener(nng_listener listener)
{
    return nng_listener_set_ptr(listener, NNG_OPT_IPC_SECURITY_DESCRIPTOR,
                                windows_private()->lpSecurityDescriptor);
}

/* While brokerd is down, any user can make a pipe of its name. */
bool ipc_server_is_trusted(nng_pipe pipe)
{
    uint64_t id;
    return nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_PID, &id) == 0 &&
           windows_is_own_process((DWORD)id);
}
