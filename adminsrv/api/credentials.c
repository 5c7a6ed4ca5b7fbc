#include "adminsrv/api/credentials.h"

#include <stdint.h>
#include <string.h>

#include "common/schema/schema.h"

enum { MAX_NAME_CHARACTERS = 64, MIN_PASSWORD_CHARACTERS = 8 };

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xc0) != 0x80;
    return count;
}

bool adm_check_username(const char *name, struct fault *fault)
{
    if (!*name || character_count(name) > MAX_NAME_CHARACTERS)
        return fault_set(fault, FAULT_INVALID_INPUT, "username: must be 1 to %d characters long",
                         MAX_NAME_CHARACTERS);
    return field_check_line(name, fault) || fault_within(fault, "username: ");
}

bool adm_check_password(const char *password, struct fault *fault)
{
    if (character_count(password) < MIN_PASSWORD_CHARACTERS)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "password: must be at least %d characters long", MIN_PASSWORD_CHARACTERS);
    return strlen(password) <= UINT16_MAX ||
           fault_set(fault, FAULT_INVALID_INPUT, "password: must be at most 65535 bytes long");
}
