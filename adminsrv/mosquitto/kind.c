#include "adminsrv/mosquitto/kind.h"

#include "adminsrv/mosquitto/text.h"

enum { LINES_EXAMINED = 200, MAGIC_BYTES = 24 };

static const char *const names[] = {
    [MOSQ_CONFIG] = "a mosquitto.conf",
    [MOSQ_PASSWORDS] = "a password file",
    [MOSQ_ACL] = "an ACL file",
    [MOSQ_DYNAMIC_SECURITY] = "a dynamic-security.json",
};

#define COMMON_OPTIONS                                                                          \
    "listener port protocol allow_anonymous password_file acl_file persistence include_dir "    \
    "persistence_location log_dest log_type pid_file per_listener_settings plugin auth_plugin " \
    "connection address addresses certfile keyfile cafile"

/* What the first line, or the start, of a file that is not made of Mosquitto's lines gives away. */
static const char *recognise_whole(struct bytes text, struct bytes first_line)
{
    if (adm_mosq_holds(bytes_of(text.ptr, text.len < MAGIC_BYTES ? text.len : MAGIC_BYTES),
                       "mosquitto db"))
        return "Mosquitto's database, mosquitto.db";
    if (bytes_starts_with(first_line, BYTES("-----BEGIN ")))
        return "a certificate or a key";
    if (!bytes_starts_with(first_line, BYTES("{")) || adm_mosq_holds(first_line, ":$"))
        return NULL;
    if (adm_mosq_holds(text, "\"defaultACLAccess\"") || adm_mosq_holds(text, "\"clients\""))
        return names[MOSQ_DYNAMIC_SECURITY];
    if (adm_mosq_holds(text, "\"lastUserId\""))
        return "an export of this broker, which the plain import takes";
    return "some other JSON file";
}

/* NULL if it is not clear. A bridge has "topic" lines too, but never without two other options. */
static const char *recognise(struct bytes text)
{
    size_t seen = 0;
    size_t passwords = 0;
    size_t rules = 0;
    size_t options = 0;
    for (struct bytes rest = text; rest.len && seen < LINES_EXAMINED;) {
        struct bytes line = adm_mosq_take_line(&rest);
        if (!line.len || line.ptr[0] == '#')
            continue;
        const char *whole = seen++ ? NULL : recognise_whole(text, line);
        if (whole)
            return whole;
        if (adm_mosq_is(line, "services:"))
            return "a Docker Compose file";
        struct bytes value = line;
        struct bytes key = adm_mosq_word(&value);
        if (adm_mosq_holds(line, ":$6$") || adm_mosq_holds(line, ":$7$") ||
            adm_mosq_holds(line, ":$argon2"))
            passwords++;
        else if (value.len && adm_mosq_is_among(key, "topic pattern"))
            rules++;
        else if (value.len && adm_mosq_is_among(key, COMMON_OPTIONS))
            options++;
    }
    if (passwords > rules + options)
        return names[MOSQ_PASSWORDS];
    if (options >= 2 || (options && !rules))
        return names[MOSQ_CONFIG];
    return rules && !options ? names[MOSQ_ACL] : NULL;
}

bool adm_mosq_check_kind(const char *name, struct bytes text, enum mosq_kind expected,
                         struct fault *fault)
{
    const char *found = recognise(text);
    return !found || found == names[expected] ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: is %s, and not %s", name, found,
                     names[expected]);
}
