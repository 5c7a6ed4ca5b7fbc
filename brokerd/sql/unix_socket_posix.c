#include "brokerd/sql/unix_socket.h"

bool bk_mariadb_check_unix_socket(struct fault *fault)
{
    (void)fault;
    return true;
}
