/* A mask is replaced by its secret only if the server's address is unchanged. Otherwise whoever
 * may change the address could have the secret sent to a server of their own. */
#include "proto-ipc/model/auth/auth_mask.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/auth/dsn.h"
#include "proto-ipc/model/auth/postgres_url.h"

#define MASK "********"

/* A text that is, or holds, a secret. */
struct secret {
    struct bytes value; /* within the text; empty if there is none */
    struct bytes address;
};

typedef struct secret secret_finder_fn(const char *text);

static struct secret whole_text(const char *text)
{
    return (struct secret){ .value = bytes_str(text) };
}

static const char *past_scheme(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    return scheme_end ? scheme_end + 3 : url;
}

bool auth_url_has_unescaped_password(const char *url)
{
    const char *start = past_scheme(url);
    const char *end = start + strcspn(start, "/?#");
    const char *port = end;
    while (port > start && !strchr(":]@", port[-1]))
        port--;
    bool is_number = port < end && port + strspn(port, "0123456789") == end;
    return port > start && port[-1] == ':' && !is_number && strchr(end, '@');
}

static struct secret within_url(const char *text)
{
    if (auth_url_has_unescaped_password(text)) /* as only a section not in use can be */
        return whole_text(text);
    const char *user = past_scheme(text);
    const char *host = user + strcspn(user, "/?#");
    while (host > user && host[-1] != '@')
        host--;
    const char *colon = memchr(user, ':', (size_t)(host - user));
    struct secret secret = { .address = bytes_str(host) };
    if (colon)
        secret.value = bytes_of(colon + 1, (size_t)(host - colon - 2));
    return secret;
}

/* One that cannot be divided, which only a section not in use can hold, is secret as a whole. */
static struct secret within_dsn(const char *text)
{
    struct dsn_parts parts;
    struct fault fault;
    if (postgres_url_has_scheme(text))
        return postgres_url_check(text, &fault) ? within_url(text) : whole_text(text);
    if (!dsn_split(text, &parts) || (!parts.password.len && strstr(text, "password")))
        return whole_text(text);
    return (struct secret){ parts.password, parts.server };
}

static const struct place {
    const char *section;
    const char *key;
    secret_finder_fn *find;
} places[] = {
    { "sql", "dsn", within_dsn },          { "jwt", "secret", whole_text },
    { "jwt", "secretBase64", whole_text }, { "jwt", "jwksUrl", within_url },
    { "http", "url", within_url },
};

static struct json_object *member(struct json_object *object, const char *key)
{
    return json_object_is_type(object, json_type_object) ? jsonx_get(object, key) : NULL;
}

/* Empty unless the member is a string. */
static const char *text_of(struct json_object *object, const char *key)
{
    struct json_object *value = member(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

/* Replaces part, which lies within the text of the member. */
static void splice(struct json_object *object, const char *key, struct bytes part,
                   struct bytes replacement)
{
    const char *text = text_of(object, key);
    const char *start = (const char *)part.ptr;
    char *spliced = mem_printf("%.*s%.*s%s", (int)(start - text), text, BYTES_ARG(replacement),
                               start + part.len);
    jsonx_set_text(object, key, spliced);
    free(spliced);
}

static struct json_object *headers_of(struct json_object *object)
{
    struct json_object *headers = member(member(object, "http"), "headers");
    return json_object_is_type(headers, json_type_object) ? headers : NULL;
}

struct json_object *auth_config_mask(struct json_object *object)
{
    struct json_object *copy = jsonx_copy(object);
    for (const struct place *place = places; place < places + ARRAY_LEN(places); place++) {
        struct json_object *section = member(copy, place->section);
        struct bytes value = place->find(text_of(section, place->key)).value;
        if (value.len)
            splice(section, place->key, value, BYTES(MASK));
    }
    struct json_object *headers = headers_of(copy);
    if (headers) {
        json_object_object_foreach (headers, name, value) {
            (void)value;
            jsonx_set_text(headers, name, MASK);
        }
    }
    return copy;
}

static void mask_url(struct json_object *section, const char *key)
{
    const char *query = strchr(text_of(section, key), '?');
    if (query)
        splice(section, key, bytes_str(query + 1), BYTES(MASK));

    const char *user = past_scheme(text_of(section, key));
    const char *host = (const char *)within_url(text_of(section, key)).address.ptr;
    if (host > user)
        splice(section, key, bytes_of(user, (size_t)(host - 1 - user)), BYTES(MASK));
}

void auth_config_mask_url(struct json_object *masked)
{
    mask_url(member(masked, "http"), "url");
    mask_url(member(masked, "jwt"), "jwksUrl");
}

static bool check_kept(bool exists, bool same_address, struct fault *fault)
{
    if (!exists)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "holds a mask, but no secret is stored for it");
    return same_address || fault_set(fault, FAULT_INVALID_INPUT,
                                     "the address has changed, so the secret must be given again");
}

static bool unmask_headers(struct json_object *incoming, struct json_object *stored,
                           struct fault *fault)
{
    struct json_object *headers = headers_of(incoming);
    if (!headers)
        return true;
    bool same_url = strcmp(text_of(member(incoming, "http"), "url"),
                           text_of(member(stored, "http"), "url")) == 0;
    json_object_object_foreach (headers, name, value) {
        if (!bytes_equal(jsonx_bytes(value), BYTES(MASK)))
            continue;
        struct json_object *kept = member(headers_of(stored), name);
        if (!check_kept(kept != NULL, same_url, fault))
            return fault_within(fault, "http.headers.%s: ", name);
        jsonx_set(headers, name, jsonx_copy(kept));
    }
    return true;
}

bool auth_config_unmask(struct json_object *incoming, struct json_object *stored,
                        struct fault *fault)
{
    for (const struct place *place = places; place < places + ARRAY_LEN(places); place++) {
        struct json_object *section = member(incoming, place->section);
        const char *text = text_of(section, place->key);
        const char *kept_text = text_of(member(stored, place->section), place->key);
        struct secret given = place->find(text);
        struct secret kept = place->find(kept_text);
        if (!bytes_equal(given.value, BYTES(MASK)))
            continue;
        /* From https:// to http:// is another address too. */
        bool same_scheme =
            place->find != within_url || strncmp(text, kept_text, strcspn(text, ":") + 1) == 0;
        if (!check_kept(kept.value.len > 0, same_scheme && bytes_equal(given.address, kept.address),
                        fault))
            return fault_within(fault, "%s.%s: ", place->section, place->key);
        splice(section, place->key, given.value, kept.value);
    }
    return unmask_headers(incoming, stored, fault);
}
