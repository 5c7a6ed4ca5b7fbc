/* Telling Mosquitto's files apart, so that one in the wrong place is called what it is. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

enum mosq_kind { MOSQ_CONFIG, MOSQ_PASSWORDS, MOSQ_ACL, MOSQ_DYNAMIC_SECURITY };

/* Fails only if text is plainly something else. The fault starts with name. */
bool adm_mosq_check_kind(const char *name, struct bytes text, enum mosq_kind expected,
                         struct fault *fault);
