#include "adminsrv/api/base/credentials.h"

#include <stdint.h>
#include <string.h>

#include "adminsrv/state/state.h"
#include "common/schema/schema.h"
#include "proto-ipc/model/settings.h"

enum { MAX_NAME_CHARACTERS = 64 };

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

bool adm_check_password(const char *password, size_t min_length, struct fault *fault)
{
    if (character_count(password) < min_length)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "password: must be at least %zu characters long", min_length);
    return strlen(password) <= UINT16_MAX ||
           fault_set(fault, FAULT_INVALID_INPUT, "password: must be at most 65535 bytes long");
}

size_t adm_min_password_length(struct adm_state *state)
{
    const struct broker_settings *settings = adm_state_lock(state)->sections[SECTION_BROKER];
    size_t length = settings->min_password_length;
    adm_state_unlock(state);
    return length;
}
