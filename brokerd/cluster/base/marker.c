#include "brokerd/cluster/base/marker.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/text/jsonx.h"

enum { MAX_FILE_BYTES = 4096 };

static char *path_of(const struct config *config)
{
    return file_path_join(config->data_dir, BK_MARKER_FILE);
}

bool bk_marker_exists(const struct config *config)
{
    char *path = path_of(config);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

static bool parse(struct bytes text, struct bk_marker *out, struct fault *fault)
{
    struct json_object *json = jsonx_parse(text, fault);
    const char *name = "";
    bool ok = json && jsonx_expect(json, json_type_object, "its content", fault) &&
              jsonx_require(json, "name", fault) && jsonx_read_text(json, "name", &name, fault) &&
              jsonx_require(json, "id", fault) &&
              jsonx_read_uint(json, "id", 0, INT64_MAX, &out->id, fault) &&
              jsonx_read_uint(json, "founder", 0, INT64_MAX, &out->founder, fault) &&
              jsonx_read_bool(json, "reload", &out->reload, fault) &&
              jsonx_read_uint(json, "setAside", 0, INT64_MAX, &out->set_aside, fault);
    out->name = mem_strdup(name);
    json_object_put(json);
    return ok;
}

bool bk_marker_read(const struct config *config, struct bk_marker *out, struct fault *fault)
{
    *out = (struct bk_marker){ 0 };
    char *path = path_of(config);
    struct buf text = { 0 };
    bool ok = file_read(path, MAX_FILE_BYTES, &text, fault)
                  ? parse(buf_bytes(&text), out, fault) || fault_within(fault, "%s: ", path)
                  : fault->code == FAULT_NOT_FOUND;
    buf_deinit(&text);
    free(path);
    return ok;
}

void bk_marker_deinit(struct bk_marker *marker)
{
    free(marker->name);
}

bool bk_marker_write(const struct config *config, const struct bk_marker *marker,
                     struct fault *fault)
{
    struct json_object *json = json_object_new_object();
    jsonx_set_text(json, "name", config->cluster.name);
    jsonx_set_int(json, "id", (int64_t)marker->id);
    jsonx_set_int(json, "founder", (int64_t)marker->founder);
    jsonx_set_bool(json, "reload", marker->reload);
    jsonx_set_int(json, "setAside", (int64_t)marker->set_aside);
    const struct bytes parts[] = { jsonx_print_pretty(json), BYTES("\n") };
    char *path = path_of(config);
    bool ok = file_replace_parts(path, parts, ARRAY_LEN(parts), fault);
    free(path);
    json_object_put(json);
    return ok;
}

void bk_marker_remove(const struct config *config)
{
    char *path = path_of(config);
    (void)remove(path);
    free(path);
}
