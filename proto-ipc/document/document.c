/* A json-c tree of 100,000 users would take some twenty times the file's size. So only the commas
 * and brackets of the outermost object and of "users" are followed here; json-c parses each value
 * between them, and a user's tree is gone before the next is read. */
#include "proto-ipc/document/document.h"

#include <stdlib.h>

#include "common/platform/file.h"
#include "common/text/log.h"
#include "proto-ipc/document/token_groups.h"
#include "proto-ipc/model/version1.h"

struct reader {
    struct bytes text;
    struct bytes rest;
    struct document *document;
    enum document_use use;
    struct json_object *head; /* the members other than the users */
    size_t user_count;
    /* size_t: the places of the users that wait in head, where version 1 is upgraded. */
    struct buf held_users;
    /* Waits until the version is known: a newer format is not damage. */
    bool has_bad_user;
    struct fault bad_user;
};

char *document_path(const char *data_dir)
{
    return file_path_join(data_dir, "users.json");
}

char *document_agreed_path(const char *data_dir)
{
    return file_path_join(data_dir, "users.agreed.json");
}

void document_init(struct document *document)
{
    *document = (struct document){ 0 };
    user_set_init(&document->users);
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        struct fault never;
        document->sections[s] = section_read(s, NULL, "", &never);
    }
}

void document_deinit(struct document *document)
{
    sections_release(document->sections);
    user_set_deinit(&document->users);
    json_object_put(document->upgrade_notes);
}

static bool syntax_error(const struct reader *r, const char *what, struct fault *fault)
{
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < r->text.len - r->rest.len; i++) {
        line += r->text.ptr[i] == '\n';
        column = r->text.ptr[i] == '\n' ? 1 : column + 1;
    }
    return fault_set(fault, FAULT_INVALID_INPUT, "line %zu, column %zu: %s", line, column,
                     r->rest.len ? what : "the text ends too early");
}

static bool is_blank(uint8_t byte)
{
    return bytes_has(BYTES(" \t\r\n"), byte);
}

static void skip_blanks(struct reader *r)
{
    while (r->rest.len && is_blank(r->rest.ptr[0]))
        r->rest = bytes_skip(r->rest, 1);
}

static bool accept_sign(struct reader *r, char sign)
{
    skip_blanks(r);
    if (!bytes_starts_with(r->rest, bytes_of(&sign, 1)))
        return false;
    r->rest = bytes_skip(r->rest, 1);
    return true;
}

/* *value is NULL for null. */
static bool read_value(struct reader *r, struct json_object **value, struct bytes *text,
                       struct fault *fault)
{
    skip_blanks(r);
    if (!r->rest.len)
        return syntax_error(r, "", fault);
    size_t start = r->text.len - r->rest.len;
    size_t end = start;
    bool parsed = jsonx_parse_next(r->text, &end, value, fault);
    *text = bytes_of(r->rest.ptr, end - start);
    r->rest = bytes_skip(r->rest, text->len);
    return parsed;
}

/* Reads what stands between commas, up to the closing sign. */
static bool read_items(struct reader *r, char closing,
                       bool (*read_item)(struct reader *, struct fault *), struct fault *fault)
{
    if (accept_sign(r, closing))
        return true;
    do {
        if (!read_item(r, fault))
            return false;
    } while (accept_sign(r, ','));
    return accept_sign(r, closing) ||
           syntax_error(r, "expected a comma or a closing bracket", fault);
}

static bool check_new_user(const struct user_set *users, const struct user *user,
                           struct fault *fault)
{
    if (!user->id)
        return fault_set(fault, FAULT_INVALID_INPUT, "id: is required");
    if (user_set_find_id(users, user->id))
        return fault_set(fault, FAULT_INVALID_INPUT, "id: is used twice");
    if (user_set_find(users, user->name))
        return fault_set(fault, FAULT_INVALID_INPUT, "username: is used twice");
    return true;
}

static bool add_user(struct reader *r, size_t index, struct json_object *json, struct bytes text,
                     struct fault *fault)
{
    if (!jsonx_expect(json, json_type_object, "", fault))
        return fault_within(fault, "users[%zu]", index);

    struct document *document = r->document;
    struct user fields = { .text = r->use == DOCUMENT_TO_WRITE ? text : BYTES("") };
    bool valid =
        user_read(json, &fields, fault) && check_new_user(&document->users, &fields, fault);
    if (valid)
        user_set_add(&document->users, user_new(&fields));
    if (fields.id > document->last_user_id)
        document->last_user_id = fields.id;
    rights_unref(fields.rights);
    return valid || fault_within(fault, "users[%zu].", index);
}

static bool read_user(struct reader *r, struct fault *fault)
{
    struct json_object *json = NULL;
    struct bytes text;
    if (!read_value(r, &json, &text, fault))
        return false;
    if (json_object_get_int(jsonx_get(r->head, "version")) <= 1 && version1_changes_user(json)) {
        json_object_array_add(jsonx_get(r->head, "users"), json_object_get(json));
        *BUF_PUSH(&r->held_users, size_t) = r->user_count;
    } else if (!r->has_bad_user) {
        r->has_bad_user = !add_user(r, r->user_count, json, text, &r->bad_user);
    }
    r->user_count++;
    json_object_put(json);
    return true;
}

static bool read_member_value(struct reader *r, const char *key, struct fault *fault)
{
    if (json_object_object_get_ex(r->head, key, NULL))
        return syntax_error(r, "this key is used twice", fault);
    if (strcmp(key, "users") == 0 && accept_sign(r, '[')) {
        jsonx_set(r->head, key, json_object_new_array());
        return read_items(r, ']', read_user, fault);
    }
    struct json_object *value = NULL;
    struct bytes text;
    if (!read_value(r, &value, &text, fault))
        return false;
    jsonx_set(r->head, key, value);
    return true;
}

static bool read_member(struct reader *r, struct fault *fault)
{
    struct json_object *key = NULL;
    struct bytes text;
    if (!read_value(r, &key, &text, fault))
        return false;
    bool read = json_object_is_type(key, json_type_string) && accept_sign(r, ':')
                    ? read_member_value(r, json_object_get_string(key), fault)
                    : syntax_error(r, "expected a key in quotes and a colon", fault);
    json_object_put(key);
    return read;
}

static bool read_root(struct reader *r, struct fault *fault)
{
    if (bytes_starts_with(r->rest, BYTES("\xff\xfe")) ||
        bytes_starts_with(r->rest, BYTES("\xfe\xff")))
        return fault_set(fault, FAULT_INVALID_INPUT, "it is UTF-16; save it as UTF-8");
    if (bytes_starts_with(r->rest, BYTES("\xef\xbb\xbf")))
        r->rest = bytes_skip(r->rest, 3);
    if (!accept_sign(r, '{'))
        return syntax_error(r, "expected '{'", fault);
    if (!read_items(r, '}', read_member, fault))
        return false;
    skip_blanks(r);
    return r->rest.len == 0 || syntax_error(r, "more text follows the end", fault);
}

bool document_read_head(struct document *document, struct json_object *root, struct fault *fault)
{
    static const char *const others[] = { "version",        "lastUserId", "etagKey",
                                          TOKEN_GROUPS_KEY, "users",      NULL };
    const char *etag_key = "";
    uint64_t version = 0;
    struct json_object *users = NULL;
    if (!jsonx_require(root, "version", fault) ||
        !jsonx_read_uint(root, "version", 1, INT64_MAX, &version, fault))
        return false;
    if (version > DOCUMENT_VERSION)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "version: format %llu is from a newer release; this one reads up to %d",
                         (unsigned long long)version, DOCUMENT_VERSION);
    if (version == 1) {
        document->upgrade_notes = json_object_new_array();
        version1_upgrade(root, document->upgrade_notes);
    }
    if (!jsonx_read_text(root, "etagKey", &etag_key, fault))
        return false;
    bytes_copy_text(document->etag_key, sizeof document->etag_key, bytes_str(etag_key));
    return jsonx_read_array(root, "users", &users, fault) &&
           sections_read(root, others, document->sections, fault);
}

void document_log_upgrade(const struct document *document, const char *source)
{
    struct json_object *notes = document->upgrade_notes;
    for (size_t i = 0; notes && i < json_object_array_length(notes); i++)
        log_warn("%s: %s", source, json_object_get_string(json_object_array_get_idx(notes, i)));
}

static bool check_token_groups(struct reader *r, struct fault *fault)
{
    const void **sections = r->document->sections;
    struct json_object *stored = NULL;
    if (!jsonx_read_array(r->head, TOKEN_GROUPS_KEY, &stored, fault))
        return false;
    if (!token_groups_check(stored, sections[SECTION_GROUPS], fault))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "groups: %s; if that is meant, take its name out of %s too",
                         fault->message, TOKEN_GROUPS_KEY);
    struct json_object *due = token_groups_list(sections[SECTION_AUTH], sections[SECTION_GROUPS]);
    r->document->outdated = r->document->upgrade_notes || !json_object_equal(stored, due);
    json_object_put(due);
    return true;
}

static bool finish(struct reader *r, struct fault *fault)
{
    uint64_t last_user_id = 0;
    if (!document_read_head(r->document, r->head, fault) || !check_token_groups(r, fault) ||
        !jsonx_read_uint(r->head, "lastUserId", 0, USER_MAX_ID, &last_user_id, fault))
        return false;
    if (r->has_bad_user) {
        *fault = r->bad_user;
        return false;
    }
    for (size_t i = 0; i < BUF_COUNT(&r->held_users, size_t); i++) {
        struct json_object *user = json_object_array_get_idx(jsonx_get(r->head, "users"), i);
        if (!add_user(r, BUF_ITEMS(&r->held_users, size_t)[i], user, jsonx_print(user), fault))
            return false;
    }
    if (last_user_id > r->document->last_user_id)
        r->document->last_user_id = last_user_id;
    digest_of(r->text, r->document->digest);
    return true;
}

bool document_parse(struct document *document, struct bytes text, enum document_use use,
                    struct fault *fault)
{
    struct reader r = {
        .text = text,
        .rest = text,
        .document = document,
        .use = use,
        .head = json_object_new_object(),
    };
    bool parsed = read_root(&r, fault) && finish(&r, fault);
    json_object_put(r.head);
    buf_deinit(&r.held_users);
    return parsed;
}

bool document_load(struct document *document, const char *path, enum document_use use,
                   struct fault *fault)
{
    struct buf text = { 0 };
    bool loaded = false;
    if (!file_read(path, DOCUMENT_MAX_BYTES, &text, fault))
        loaded = fault->code == FAULT_NOT_FOUND;
    else if (document_parse(document, buf_bytes(&text), use, fault))
        loaded = true;
    else
        fault_format(fault, FAULT_UNAVAILABLE, "%s cannot be used, and is left as it is: %s", path,
                     fault->message);
    if (loaded)
        document_log_upgrade(document, path);
    buf_deinit(&text);
    return loaded;
}
