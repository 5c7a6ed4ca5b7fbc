/* Connecting to MySQL or MariaDB, through Connector/C, which is loaded at first use. It blocks. */
#pragma once

#include <mysql.h>

#include "proto-ipc/model/auth/dsn.h"

struct bk_mariadb {
    MYSQL *mysql;       /* the caller's, to be closed with mysql_close() */
    unsigned timeout_s; /* of each read; after a failure, of the connecting */
    unsigned error;     /* the connector's number for a failure, or 0 */
};

/* timeout_ms limits each step, unless dsn asks for less. A fault never holds the password. */
bool bk_mariadb_connect(struct bk_mariadb *link, const struct dsn *dsn, uint32_t timeout_ms,
                        size_t max_packet_bytes, struct fault *fault);
