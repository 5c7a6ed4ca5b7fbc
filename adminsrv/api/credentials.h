/* What a name and a password that somebody chose must be like. A fault names the field. */
#pragma once

#include "common/base/fault.h"

bool adm_check_username(const char *name, struct fault *fault);
bool adm_check_password(const char *password, struct fault *fault);
