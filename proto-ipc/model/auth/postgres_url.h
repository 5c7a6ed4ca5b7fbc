/* PostgreSQL's connection URI, as libpq reads it:
 *
 *     postgres[ql]://[user[:password]@][host][:port][,...][/database][?name=value&...]
 */
#pragma once

#include "common/base/fault.h"

bool postgres_url_has_scheme(const char *text);
/* Passes only a URI whose one secret is the password before the @, so that it can be masked and
 * reaches no message of libpq's. A fault never quotes the text. */
bool postgres_url_check(const char *text, struct fault *fault);
