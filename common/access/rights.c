#include "common/access/rights.h"

#include <stdlib.h>

#include "common/base/mem.h"

static struct table all_rights;

static size_t text_count(const struct rights *rights)
{
    return rights->group_count + 2 * (size_t)rights->attribute_count + rights->client_id_count;
}

static bool same_rights(const struct interned *first, const struct interned *second)
{
    const struct rights *a = CONTAINER_OF(first, struct rights, interned);
    const struct rights *b = CONTAINER_OF(second, struct rights, interned);
    bool same = a->acl == b->acl && a->group_count == b->group_count &&
                a->attribute_count == b->attribute_count &&
                a->client_id_count == b->client_id_count &&
                a->skips_unknown_groups == b->skips_unknown_groups;
    for (size_t i = 0; same && i < text_count(a); i++)
        same = bytes_equal(a->texts[i], b->texts[i]);
    return same;
}

/* In the order of struct rights. */
static struct bytes text_at(const struct rights_parts *parts, size_t index)
{
    if (index < parts->group_count)
        return parts->groups[index];
    index -= parts->group_count;
    if (index >= 2 * parts->attribute_count)
        return parts->client_ids[index - 2 * parts->attribute_count];
    const struct attribute *attribute = &parts->attributes[index / 2];
    return index % 2 ? attribute->value : attribute->name;
}

struct rights *rights_new(const struct rights_parts *parts)
{
    size_t count = parts->group_count + 2 * parts->attribute_count + parts->client_id_count;
    if (!count && !parts->acl)
        return NULL;
    size_t size = sizeof(struct rights) + count * sizeof(struct bytes);
    for (size_t i = 0; i < count; i++)
        size += text_at(parts, i).len;
    struct rights *fresh = mem_alloc(size);
    *fresh = (struct rights){
        .acl = acl_ref(parts->acl),
        .size = (uint32_t)size,
        .group_count = (uint16_t)parts->group_count,
        .attribute_count = (uint8_t)parts->attribute_count,
        .client_id_count = (uint8_t)parts->client_id_count,
        .skips_unknown_groups = parts->group_count && parts->skips_unknown_groups,
    };
    uint8_t *end = (uint8_t *)&fresh->texts[count];
    uint64_t hash = bytes_hash(BYTES(""), (uintptr_t)parts->acl);
    for (size_t i = 0; i < count; i++) {
        struct bytes text = text_at(parts, i);
        fresh->texts[i] = bytes_of(end, text.len);
        end = bytes_put(end, text);
        hash = bytes_hash(text, hash);
    }

    struct interned *kept = interned_add(&all_rights, &fresh->interned, hash, same_rights);
    if (kept != &fresh->interned) {
        acl_unref(fresh->acl);
        free(fresh);
    }
    return CONTAINER_OF(kept, struct rights, interned);
}

struct rights *rights_of_acl(struct acl *acl)
{
    struct rights_parts parts;
    rights_take_apart(NULL, &parts);
    parts.acl = acl;
    return rights_new(&parts);
}

struct rights *rights_superuser(void)
{
    struct acl *acl = acl_superuser();
    struct rights *rights = rights_of_acl(acl);
    acl_unref(acl);
    return rights;
}

struct rights *rights_ref(struct rights *rights)
{
    if (rights)
        interned_ref(&rights->interned);
    return rights;
}

void rights_unref(struct rights *rights)
{
    if (!rights || !interned_unref(&all_rights, &rights->interned))
        return;
    acl_unref(rights->acl);
    free(rights);
}

void rights_take_apart(const struct rights *rights, struct rights_parts *out)
{
    out->acl = rights_acl(rights);
    out->group_count = rights_group_count(rights);
    out->attribute_count = rights_attribute_count(rights);
    out->client_id_count = rights_client_id_count(rights);
    out->skips_unknown_groups = rights && rights->skips_unknown_groups;
    for (size_t i = 0; i < out->group_count; i++)
        out->groups[i] = rights_group(rights, i);
    for (size_t i = 0; i < out->attribute_count; i++)
        out->attributes[i] = rights_attribute_at(rights, i);
    for (size_t i = 0; i < out->client_id_count; i++)
        out->client_ids[i] = rights_client_id(rights, i);
}

size_t rights_size(const struct rights *rights)
{
    return rights ? rights->size + acl_size(rights->acl) : 0;
}

bool rights_has_group(const struct rights *rights, struct bytes name)
{
    for (size_t i = 0; i < rights_group_count(rights); i++) {
        if (bytes_equal(rights_group(rights, i), name))
            return true;
    }
    return false;
}
