/* Each file is first brought into the form of users.json and checked alone, by the readers of
 * users.json, so that a fault's path is one of that file. */
#include "adminsrv/provision/declaration.h"

#include <stdlib.h>

#include "adminsrv/provision/shorthand.h"
#include "adminsrv/provision/source.h"
#include "adminsrv/state/entries.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "common/text/json_place.h"
#include "proto-ipc/document/document.h"
#include "proto-ipc/document/token_groups.h"
#include "proto-ipc/model/provisioned.h"

enum { MAX_SOURCE_BYTES = 32 << 20 };

struct reader {
    struct adm_declaration *declaration;
    size_t file;
    size_t bytes_left;
    bool has_parts;
};

static const struct adm_provision_file *file_at(const struct adm_declaration *declaration, size_t i)
{
    return &BUF_ITEMS(&declaration->files, struct adm_provision_file)[i];
}

static bool locate(const struct adm_provision_file *file, struct fault *fault)
{
    return fault_within(fault, "%s, line %zu: ", file->path,
                        json_place_line(buf_bytes(&file->text), fault->message));
}

bool adm_declaration_blame(const struct adm_declaration *declaration, const struct adm_entry *entry,
                           struct fault *fault)
{
    fault_prepend(fault, "%s", entry->place);
    return locate(file_at(declaration, entry->file), fault);
}

const char *adm_part_path(size_t part)
{
    return part == ADM_PART_USERS ? PROVISIONED_USERS : section_path((enum section)part);
}

struct adm_entry *adm_declaration_find(const struct adm_declaration *declaration, size_t part,
                                       const char *name)
{
    struct json_object *position = jsonx_get(declaration->parts[part].index, name);
    struct adm_entry *entries = BUF_ITEMS(&declaration->parts[part].entries, struct adm_entry);
    return position ? &entries[json_object_get_int64(position)] : NULL;
}

/* Takes place. */
static struct adm_entry *add_entry(struct reader *reader, size_t part, const char *name,
                                   struct json_object *value, char *place, struct fault *fault)
{
    const struct adm_entry *twin = adm_declaration_find(reader->declaration, part, name);
    if (twin) {
        fault_format(fault, FAULT_DUPLICATE, "%s: is declared already, as %s of %s", place,
                     twin->place, file_at(reader->declaration, twin->file)->path);
        free(place);
        return NULL;
    }
    struct adm_part *all = &reader->declaration->parts[part];
    if (!all->index)
        all->index = json_object_new_object();
    jsonx_set_int(all->index, name, (int64_t)BUF_COUNT(&all->entries, struct adm_entry));
    struct adm_entry *entry = BUF_PUSH(&all->entries, struct adm_entry);
    *entry = (struct adm_entry){ .name = mem_strdup(name),
                                 .value = json_object_get(value),
                                 .file = reader->file,
                                 .place = place };
    return entry;
}

static void drop_notes(struct json_object *object)
{
    if (!json_object_is_type(object, json_type_object))
        return;
    json_object_object_foreach (object, key, value) {
        (void)value;
        if (config_is_note(key))
            json_object_object_del(object, key);
    }
}

static void drop_notes_of_items(struct json_object *list)
{
    size_t count = json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
    for (size_t i = 0; i < count; i++)
        drop_notes(json_object_array_get_idx(list, i));
}

/* Before the references are resolved, so that a secret within a note need not be set. */
static void drop_all_notes(struct json_object *root)
{
    drop_notes(root);
    drop_notes_of_items(jsonx_get(root, "users"));
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        if (adm_entries_shape(s) == ADM_SHAPE_SETTINGS)
            drop_notes(section_find(s, root));
        else
            drop_notes_of_items(section_find(s, root));
    }
}

static bool check_user(struct json_object *item, struct fault *fault)
{
    struct user fields = { 0 };
    bool valid = user_read(item, &fields, fault);
    rights_unref(fields.rights);
    return valid;
}

static bool read_item(struct reader *reader, size_t part, struct json_object *item, size_t index,
                      struct fault *fault)
{
    const struct schema *schema =
        part == ADM_PART_USERS ? NULL : section_schema((enum section)part);
    const char *path = adm_part_path(part);
    if (!jsonx_expect(item, json_type_object, "", fault))
        return fault_within(fault, "%s[%zu]", path, index);
    char *password = NULL;
    bool ok = (adm_shorthand_expand(schema, item, &password, fault) &&
               (schema || check_user(item, fault))) ||
              fault_within(fault, "%s[%zu].", path, index);
    /* An item without its key is refused when the whole list is read. */
    struct bytes name = jsonx_bytes(jsonx_get(item, schema ? schema->unique : "username"));
    if (ok && name.len) {
        struct adm_entry *entry = add_entry(reader, part, (const char *)name.ptr, item,
                                            mem_printf("%s[%zu]", path, index), fault);
        if (entry && password)
            entry->password = mem_strdup(password);
        ok = entry;
    }
    free(password);
    return ok;
}

static bool read_items(struct reader *reader, size_t part, struct json_object *list,
                       struct fault *fault)
{
    bool ok = jsonx_expect(list, json_type_array, adm_part_path(part), fault);
    for (size_t i = 0; ok && i < json_object_array_length(list); i++)
        ok = read_item(reader, part, json_object_array_get_idx(list, i), i, fault);
    return ok;
}

static bool read_settings(struct reader *reader, enum section section, struct json_object *object,
                          struct fault *fault)
{
    if (!jsonx_expect(object, json_type_object, section_path(section), fault))
        return false;
    json_object_object_foreach (object, key, value) {
        if (!add_entry(reader, section, key, value, mem_printf("%s.%s", section_path(section), key),
                       fault))
            return false;
    }
    return true;
}

/* The rules of several files follow each other. */
static bool read_whole(struct reader *reader, enum section section, struct json_object *json,
                       struct fault *fault)
{
    bool is_list = json_object_is_type(json, json_type_array) && section_is_list(section);
    struct adm_entry *earlier = adm_declaration_find(reader->declaration, section, ADM_WHOLE);
    for (size_t i = 0; earlier && is_list && i < json_object_array_length(json); i++)
        json_object_array_add(earlier->value, json_object_get(json_object_array_get_idx(json, i)));
    return (earlier && section_is_list(section)) ||
           add_entry(reader, section, ADM_WHOLE, json, mem_strdup(section_path(section)), fault);
}

static bool read_section(struct reader *reader, enum section section, struct json_object *json,
                         struct fault *fault)
{
    /* An export's records of what happened on its own machine declare nothing. */
    if (!json || section == SECTION_APPLIED || section == SECTION_PROVISIONED ||
        section == SECTION_DELETED_USERS)
        return true;
    reader->has_parts = true;
    switch (adm_entries_shape(section)) {
    case ADM_SHAPE_ITEMS:
        return read_items(reader, section, json, fault);
    case ADM_SHAPE_SETTINGS:
        return read_settings(reader, section, json, fault);
    case ADM_SHAPE_WHOLE:
        break;
    }
    return read_whole(reader, section, json, fault);
}

static bool read_head(struct reader *reader, struct json_object *root, struct fault *fault)
{
    uint64_t version = DOCUMENT_VERSION;
    bool prune = false;
    if (!jsonx_read_uint(root, "version", 1, INT64_MAX, &version, fault) ||
        !jsonx_read_bool(root, "prune", &prune, fault))
        return false;
    reader->declaration->prune = reader->declaration->prune || prune;
    return version == DOCUMENT_VERSION ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "version: must be %d; import an older export, and export it again",
                     DOCUMENT_VERSION);
}

static bool read_root(struct reader *reader, struct json_object *root, const char *directory,
                      struct fault *fault)
{
    static const char *const others[] = { "version", "lastUserId", "etagKey", TOKEN_GROUPS_KEY,
                                          "users",   "prune",      NULL };
    struct adm_declaration *declaration = reader->declaration;
    struct json_object *users = jsonx_get(root, "users");
    reader->has_parts = reader->has_parts || users;
    drop_all_notes(root);
    bool ok = read_head(reader, root, fault) &&
              adm_references_resolve(&declaration->references, root, directory, fault) &&
              (!users || read_items(reader, ADM_PART_USERS, jsonx_get(root, "users"), fault));
    for (enum section s = 0; ok && s < SECTION_COUNT; s++)
        ok = read_section(reader, s, section_find(s, root), fault);

    const void *models[SECTION_COUNT] = { 0 };
    ok = ok && sections_read(root, others, models, fault);
    if (models[SECTION_DELETED_USERS])
        *BUF_PUSH(&declaration->deleted_users, const void *) =
            model_ref(models[SECTION_DELETED_USERS]);
    sections_release(models);
    return ok;
}

static struct json_object *parse(const struct adm_provision_file *file, struct fault *fault)
{
    const char *text = (const char *)file->text.ptr;
    if (strspn(text, " \t\r\n") == file->text.len) {
        fault_format(fault, FAULT_INVALID_INPUT, "%s is empty", file->path);
        return NULL;
    }
    size_t line = 1;
    struct json_object *root = jsonx_parse(buf_bytes(&file->text), fault);
    if (!root) {
        fault_prepend(fault, "%s, ", file->path);
    } else if (!jsonx_expect(root, json_type_object, "the file", fault) ||
               !json_place_check_repeats(buf_bytes(&file->text), config_is_note, &line, fault)) {
        fault_prepend(fault, "%s, line %zu: ", file->path, line);
        json_object_put(root);
        return NULL;
    }
    return root;
}

static bool read_file(struct reader *reader, const char *path, struct fault *fault)
{
    struct adm_provision_file *file =
        BUF_PUSH(&reader->declaration->files, struct adm_provision_file);
    *file = (struct adm_provision_file){ .path = mem_strdup(path) };
    if (!file_read(path, reader->bytes_left, &file->text, fault))
        return fault->code == FAULT_TOO_LARGE &&
               fault_set(fault, FAULT_TOO_LARGE, "%s: the files may hold %d MiB in all", path,
                         MAX_SOURCE_BYTES >> 20);
    reader->bytes_left -= file->text.len;
    struct json_object *root = parse(file, fault);
    char *directory = file_path_directory(path);
    bool ok = root && (read_root(reader, root, directory, fault) || locate(file, fault));
    free(directory);
    json_object_put(root);
    return ok;
}

bool adm_declaration_read(struct adm_declaration *declaration, const char *source,
                          struct fault *fault)
{
    struct reader reader = { .declaration = declaration, .bytes_left = MAX_SOURCE_BYTES };
    struct text_list paths = { 0 };
    bool ok = adm_source_list(source, &paths, fault);
    for (; ok && reader.file < paths.count; reader.file++)
        ok = read_file(&reader, paths.items[reader.file], fault);
    text_list_deinit(&paths);
    /* A template that came out blank must not disable every user. */
    return ok && (reader.has_parts ||
                  fault_set(fault, FAULT_INVALID_INPUT,
                            "%s is empty; to declare nothing, write {\"users\": []}", source));
}

static void deinit_part(struct adm_part *part)
{
    for (size_t i = 0; i < BUF_COUNT(&part->entries, struct adm_entry); i++) {
        struct adm_entry *entry = &BUF_ITEMS(&part->entries, struct adm_entry)[i];
        json_object_put(entry->value);
        free(entry->name);
        free(entry->password);
        free(entry->place);
    }
    buf_deinit(&part->entries);
    json_object_put(part->index);
}

void adm_declaration_deinit(struct adm_declaration *declaration)
{
    for (size_t i = 0; i < BUF_COUNT(&declaration->files, struct adm_provision_file); i++) {
        struct adm_provision_file *file =
            &BUF_ITEMS(&declaration->files, struct adm_provision_file)[i];
        free(file->path);
        buf_deinit(&file->text);
    }
    for (size_t part = 0; part < ADM_PART_COUNT; part++)
        deinit_part(&declaration->parts[part]);
    for (size_t i = 0; i < BUF_COUNT(&declaration->deleted_users, const void *); i++)
        model_unref(BUF_ITEMS(&declaration->deleted_users, const void *)[i]);
    buf_deinit(&declaration->files);
    buf_deinit(&declaration->deleted_users);
    text_list_deinit(&declaration->references.files);
}
