#include "brokerd/core/replica/codec.h"

#include <xxhash.h>

#include "brokerd/core/message/stored.h"
#include "brokerd/core/queue/sanity.h"
#include "brokerd/store/change.h"
#include "common/mqtt/topic.h"

enum { BATCH_HEADER_BYTES = 6, EXPIRED = 1, EXPIRES_NOW = 2 };

static void write_word(uint8_t *out, uint32_t word)
{
    for (int i = 0; i < 4; i++)
        out[i] = (uint8_t)(word >> 8 * i);
}

static uint32_t read_word(const uint8_t *in)
{
    return in[0] | (uint32_t)in[1] << 8 | (uint32_t)in[2] << 16 | (uint32_t)in[3] << 24;
}

static uint32_t checksum_of(struct bytes batch)
{
    return (uint32_t)XXH3_64bits_withSeed(batch.ptr + BATCH_HEADER_BYTES,
                                          batch.len - BATCH_HEADER_BYTES, batch.ptr[1]);
}

void bk_codec_begin_batch(struct buf *out, enum bk_batch_kind kind)
{
    out->len = 0;
    uint8_t *header = buf_extend(out, BATCH_HEADER_BYTES);
    header[0] = BK_LOG_FORMAT;
    header[1] = (uint8_t)kind;
}

void bk_codec_end_batch(struct buf *out)
{
    write_word(out->ptr + 2, checksum_of(buf_bytes(out)));
}

struct bk_batch bk_codec_open_batch(struct bytes batch)
{
    if (batch.len < BATCH_HEADER_BYTES)
        return (struct bk_batch){ .format = BK_LOG_FORMAT, .fields.bad = true };
    uint32_t checksum = read_word(batch.ptr + 2);
    bool bad = batch.ptr[0] != BK_LOG_FORMAT || checksum != checksum_of(batch);
    return (struct bk_batch){
        batch.ptr[0], batch.ptr[1], checksum, { bytes_skip(batch, BATCH_HEADER_BYTES), bad }
    };
}

size_t bk_codec_begin_record(struct buf *out, enum bk_log_record kind)
{
    *(uint8_t *)buf_extend(out, BK_RECORD_HEADER_BYTES) = (uint8_t)kind;
    return out->len - BK_RECORD_HEADER_BYTES;
}

void bk_codec_end_record(struct buf *out, size_t start)
{
    write_word(out->ptr + start + 1, (uint32_t)(out->len - start - BK_RECORD_HEADER_BYTES));
}

struct bk_decoder bk_codec_open_record(struct bytes *records, enum bk_log_record *kind)
{
    *kind = BK_LOG_HEARTBEAT;
    if (records->len < BK_RECORD_HEADER_BYTES || records->ptr[0] >= BK_LOG_RECORD_COUNT ||
        read_word(records->ptr + 1) > records->len - BK_RECORD_HEADER_BYTES)
        return (struct bk_decoder){ .bad = true };
    *kind = records->ptr[0];
    struct bytes fields =
        bytes_of(records->ptr + BK_RECORD_HEADER_BYTES, read_word(records->ptr + 1));
    *records = bytes_skip(*records, BK_RECORD_HEADER_BYTES + fields.len);
    return (struct bk_decoder){ .rest = fields };
}

void bk_put_bytes(struct buf *out, struct bytes data)
{
    bk_put_number(out, data.len);
    buf_append(out, data);
}

/* By name, since their numbers differ between releases. */
void bk_put_reason(struct buf *out, enum reason why)
{
    bk_put_bytes(out, why ? bytes_str(reason_name(why)) : BYTES(""));
}

void bk_put_address(struct buf *out, const struct address *address)
{
    bk_put_bytes(out, bytes_of(address->ip, sizeof address->ip));
    bk_put_number(out, address->port);
}

void bk_put_session(struct buf *out, const struct bk_session *session)
{
    bk_put_number(out, session ? session->kind : BK_KIND_COUNT);
    bk_put_bytes(out, session ? bk_session_name(session) : BYTES(""));
}

/* As the store has it, so that one check serves both. */
void bk_put_content(struct buf *out, const struct bk_content *content, int64_t now_ms)
{
    struct bk_record record;
    bk_stored_record_of(content, 1, &record);
    record.message.published_id = record.message.sequence = 0;
    if (content->expires_ms != BK_NEVER)
        record.message.expires_ms =
            content->expires_ms < now_ms ? EXPIRED : EXPIRES_NOW + content->expires_ms - now_ms;
    bk_change_write_record(out, BK_ACTION_CREATE, &record);
}

struct bytes bk_get_bytes(struct bk_decoder *in)
{
    size_t len = bk_get_number(in, SIZE_MAX);
    in->bad |= len > in->rest.len;
    if (in->bad)
        return BYTES("");
    in->rest = bytes_skip(in->rest, len);
    return bytes_of(in->rest.ptr - len, len);
}

struct bytes bk_get_text(struct bk_decoder *in, size_t max_len)
{
    struct bytes text = bk_get_bytes(in);
    in->bad |= text.len > max_len || !bytes_is_text(text);
    return in->bad ? BYTES("") : text;
}

struct bytes bk_get_filter(struct bk_decoder *in)
{
    struct bytes text = bk_get_text(in, UINT16_MAX);
    struct bytes group;
    struct bytes filter;
    in->bad |= !topic_split_share(text, &group, &filter) || !topic_filter_valid(filter);
    return text;
}

void bk_get_name(struct bk_decoder *in, char *out, size_t size)
{
    bytes_copy_text(out, size, bk_get_text(in, size - 1));
}

enum reason bk_get_reason(struct bk_decoder *in, enum reason otherwise)
{
    struct bytes name = bk_get_bytes(in);
    for (enum reason why = REASON_NONE + 1; name.len && why < REASON_COUNT; why++) {
        if (bytes_equal(name, bytes_str(reason_name(why))))
            return why;
    }
    return name.len ? otherwise : REASON_NONE;
}

struct address bk_get_address(struct bk_decoder *in)
{
    struct address address = { 0 };
    struct bytes ip = bk_get_bytes(in);
    in->bad |= ip.len != sizeof address.ip;
    if (!in->bad)
        bytes_put(address.ip, ip);
    address.port = (uint16_t)bk_get_number(in, UINT16_MAX);
    return address;
}

struct bk_named bk_get_session(struct bk_decoder *in, const struct bk_sessions *sessions)
{
    struct bk_named named = { .kind = (uint8_t)bk_get_number(in, BK_KIND_COUNT) };
    named.name = bk_get_bytes(in);
    if (!in->bad && named.kind < BK_KIND_COUNT)
        named.session = bk_session_find(sessions, named.kind, named.name);
    return named;
}

struct bk_content bk_get_content(struct bk_decoder *in, int64_t now_ms)
{
    struct bk_change change;
    struct bk_record record;
    in->bad = in->bad || !bk_change_read(&in->rest, &change) || change.kind != BK_RECORD_MESSAGE ||
              !bk_change_decode(&change, &record) || !bk_record_is_sane(&record);
    if (in->bad)
        return (struct bk_content){ 0 };
    struct bk_content content = bk_stored_content(&record);
    if (content.expires_ms != BK_NEVER)
        content.expires_ms += now_ms - EXPIRES_NOW;
    return content;
}
