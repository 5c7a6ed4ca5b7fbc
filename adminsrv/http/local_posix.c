#include "adminsrv/http/local.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/daemon/listen.h"

struct adm_local {
    const char *path;
};

struct adm_local *adm_local_open(const struct config *config, MHD_socket *listener,
                                 struct fault *fault)
{
    if (!listen_local(config->sockets.ctl, SOCK_STREAM, listener, fault))
        return NULL;
    struct adm_local *local = mem_alloc(sizeof *local);
    local->path = config->sockets.ctl;
    return local;
}

/* The daemon accepts for itself. */
bool adm_local_feed(struct adm_local *local, struct MHD_Daemon *daemon, struct fault *fault)
{
    (void)local;
    (void)daemon;
    (void)fault;
    return true;
}

void adm_local_close(struct adm_local *local)
{
    if (local)
        (void)remove(local->path);
    free(local);
}
