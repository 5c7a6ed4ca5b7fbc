#pragma once

#include "common/base/fault.h"

/* Whether MariaDB's connector can use a Unix socket on this system. */
bool bk_mariadb_check_unix_socket(struct fault *fault);
