/* Checks of texts that several models hold. A fault says what is wrong and, where it can, at which
 * position (in bytes, from 1); it does not name the field. */
#pragma once

#include "common/base/fault.h"

enum { CHECK_MAX_PEM_BYTES = 512 << 10 };

bool check_filter(const char *text, struct fault *fault);
bool check_no_wildcard(const char *text, struct fault *fault);
/* A DNS name or an IP, without brackets or a port. */
bool check_host(const char *text, struct fault *fault);
/* For a text that replies show, and that is often kept in one file with its key. */
bool check_no_private_key(const char *text, struct fault *fault);
/* One or more certificates in PEM, and no key. */
bool check_certificates(const char *text, struct fault *fault);
/* An unencrypted private key in PEM that belongs to the first of certificates. */
bool check_key(const char *text, const char *certificates, struct fault *fault);
