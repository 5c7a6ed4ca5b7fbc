#include "brokerd/sql/unix_socket.h"

/* The connector would pass over the path, and give the password to whoever has port 3306. */
bool bk_mariadb_check_unix_socket(struct fault *fault)
{
    return fault_set(fault, FAULT_UNAVAILABLE,
                     "unix(...) does not work on Windows; write tcp(host:port)");
}
