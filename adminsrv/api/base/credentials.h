/* What a name and a password that somebody chose must be like. A fault names the field. */
#pragma once

#include <stddef.h>

#include "common/base/fault.h"

struct adm_state;

/* In characters. A setting that suits old firmware must not weaken an administrator's. */
enum { ADM_MIN_ADMIN_PASSWORD_LENGTH = 8 };
/* The same for MQTT users: minPasswordLength. Takes the state's lock. */
size_t adm_min_password_length(struct adm_state *state);

bool adm_check_username(const char *name, struct fault *fault);
bool adm_check_password(const char *password, size_t min_length, struct fault *fault);
