#include "brokerd/store/change.h"

#include "brokerd/store/fields.h"
#include "brokerd/store/varint.h"

enum { LENGTH_SIZE = 4, HEADER_MAX = 1 + BK_VARINT_MAX + LENGTH_SIZE };

static uint8_t *put_key(uint8_t *out, enum bk_action action, enum bk_record_kind kind, uint64_t id)
{
    *out++ = (uint8_t)(action << 4 | kind);
    return bk_varint_put(out, id);
}

static uint8_t *put_length(uint8_t *out, size_t length)
{
    for (int i = 0; i < LENGTH_SIZE; i++)
        *out++ = (uint8_t)(length >> (8 * i));
    return out;
}

void bk_change_write_record(struct buf *out, enum bk_action action, const struct bk_record *record)
{
    const struct bk_layout *layout = &bk_layouts[record->kind];
    size_t most = HEADER_MAX + layout->count * BK_VARINT_MAX;
    for (size_t i = 0; i < layout->count; i++)
        if (layout->fields[i].is_bytes)
            most += bk_field_bytes(&layout->fields[i], record).len;

    uint8_t *length = put_key(buf_reserve(out, most), action, record->kind, record->id);
    uint8_t *body = length + LENGTH_SIZE;
    uint8_t *end = body;
    for (size_t i = 0; i < layout->count; i++) {
        const struct bk_field *field = &layout->fields[i];
        if (field->is_bytes) {
            struct bytes value = bk_field_bytes(field, record);
            end = bytes_put(bk_varint_put(end, value.len), value);
        } else {
            end = bk_varint_put(end, (uint64_t)bk_field_number(field, record));
        }
    }
    put_length(length, (size_t)(end - body));
    out->len = (size_t)(end - out->ptr);
}

void bk_change_write(struct buf *out, const struct bk_change *change)
{
    uint8_t *end = buf_reserve(out, HEADER_MAX + change->body.len);
    end = put_key(end, change->action, change->kind, change->id);
    if (change->action != BK_ACTION_DELETE)
        end = bytes_put(put_length(end, change->body.len), change->body);
    out->len = (size_t)(end - out->ptr);
}

static bool take_bytes(struct bytes *in, uint64_t count, struct bytes *out)
{
    if (count > in->len)
        return false;
    *out = bytes_of(in->ptr, count);
    *in = bytes_skip(*in, count);
    return true;
}

static bool take_body(struct bytes *in, struct bytes *out)
{
    struct bytes prefix;
    if (!take_bytes(in, LENGTH_SIZE, &prefix))
        return false;
    uint64_t length = 0;
    for (int i = 0; i < LENGTH_SIZE; i++)
        length |= (uint64_t)prefix.ptr[i] << (8 * i);
    return take_bytes(in, length, out);
}

bool bk_change_read(struct bytes *in, struct bk_change *out)
{
    struct bytes tag;
    if (!take_bytes(in, 1, &tag))
        return false;
    unsigned action = tag.ptr[0] >> 4;
    unsigned kind = tag.ptr[0] & 0x0f;
    if (action < BK_ACTION_CREATE || action > BK_ACTION_DELETE || kind >= BK_RECORD_KIND_COUNT)
        return false;
    *out = (struct bk_change){ .action = action, .kind = kind };
    if (!bk_varint_take(in, &out->id) || out->id == 0 || out->id > INT64_MAX)
        return false;
    return action == BK_ACTION_DELETE || take_body(in, &out->body);
}

bool bk_change_decode(const struct bk_change *change, struct bk_record *out)
{
    const struct bk_layout *layout = &bk_layouts[change->kind];
    struct bytes in = change->body;
    memset(out, 0, sizeof *out);
    out->kind = change->kind;
    out->id = change->id;
    for (size_t i = 0; i < layout->count && in.len; i++) {
        const struct bk_field *field = &layout->fields[i];
        uint64_t number;
        struct bytes value;
        if (!bk_varint_take(&in, &number))
            return false;
        if (!field->is_bytes)
            bk_field_set_number(field, out, (int64_t)number);
        else if (take_bytes(&in, number, &value))
            bk_field_set_bytes(field, out, value);
        else
            return false;
    }
    return in.len == 0;
}
