/* A fault as the API reports it. Beside the code and the message, a program gets the field that the
 * message starts with, and a reason with its values, so that it need not read English. */
#pragma once

#include "common/base/fault.h"

struct json_object;

/* The caller owns the result. An error that errors.def does not list has its code as its reason. */
struct json_object *adm_error_to_json(const struct fault *fault);
