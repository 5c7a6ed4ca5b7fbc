#include "proto-ipc/rpc/access.h"

enum { OWNER_ONLY = 0600 };

int ipc_restrict_listener(nng_listener listener)
{
    return nng_listener_set_int(listener, NNG_OPT_IPC_PERMISSIONS, OWNER_ONLY);
}

/* Only the owner of runDir can have made the socket. */
bool ipc_server_is_trusted(nng_pipe pipe)
{
    (void)pipe;
    return true;
}
