/* The format of what nodes write to the log and to each other.
 *
 *     batch    format, kind (a byte each), checksum of the rest (four bytes), and by its kind
 *     record   kind (a byte), length (four bytes), and fields
 *     field    a varint, or a varint length and the bytes
 *
 * A reader ignores fields after those that it knows. Anything else that is new needs a new format.
 * The numbers of the kinds never change. */
#pragma once

#include "brokerd/core/session/session.h"
#include "brokerd/store/varint.h"

enum { BK_LOG_FORMAT = 1, BK_RECORD_HEADER_BYTES = 5 };

enum bk_batch_kind {
    BK_BATCH_PROBE, /* shows its sender that it has caught up */
    BK_BATCH_JOIN,
    BK_BATCH_ENTRY,  /* records, or a part of them */
    BK_BATCH_DIRECT, /* not in the log */
};

enum bk_entry_flag { BK_ENTRY_GOES_ON = 1, BK_ENTRY_AWAITED = 2 };

enum bk_log_record {
    BK_LOG_HEARTBEAT,
    BK_LOG_DEAD,
    BK_LOG_QUIT,
    BK_LOG_DRAINING,
    BK_LOG_FORGET,
    BK_LOG_ORDER,
    BK_LOG_CONFIG,
    BK_LOG_CONNECT,
    BK_LOG_EVICT,
    BK_LOG_LEAVE,
    BK_LOG_TIMEOUT,
    BK_LOG_ERASE,
    BK_LOG_SUBSCRIBE,
    BK_LOG_UNSUBSCRIBE,
    BK_LOG_RECEIPT,
    BK_LOG_NOTE,
    BK_LOG_PUBLISH,
    BK_LOG_PROGRESS,
    BK_LOG_GIVE,
    BK_LOG_RETURN,
    BK_LOG_RELEASE,
    BK_LOG_CANCEL_DELAYED,
    BK_LOG_DELETE_RETAINED,
    BK_LOG_HOLD,
    BK_LOG_RECORD_COUNT,
};

/* Once anything is wrong it is bad, and gives only zeros and empty bytes. */
struct bk_decoder {
    struct bytes rest;
    bool bad;
};

#define BK_ANY_NUMBER (UINT64_C(1) << 60)

/* Starts out afresh; bk_codec_end_batch() follows the fields. */
void bk_codec_begin_batch(struct buf *out, enum bk_batch_kind kind);
void bk_codec_end_batch(struct buf *out);

struct bk_batch {
    uint8_t format;
    uint8_t kind;
    uint32_t checksum;
    struct bk_decoder fields;
};

struct bk_batch bk_codec_open_batch(struct bytes batch);

/* The first returns what the second takes. */
size_t bk_codec_begin_record(struct buf *out, enum bk_log_record kind);
void bk_codec_end_record(struct buf *out, size_t start);

/* Takes the next record off records. */
struct bk_decoder bk_codec_open_record(struct bytes *records, enum bk_log_record *kind);

static inline void bk_put_number(struct buf *out, uint64_t number)
{
    uint8_t *start = buf_extend(out, BK_VARINT_MAX);
    out->len = (size_t)(bk_varint_put(start, number) - out->ptr);
}

void bk_put_bytes(struct buf *out, struct bytes data);
void bk_put_reason(struct buf *out, enum reason why);
void bk_put_address(struct buf *out, const struct address *address);

/* Its kind and name; session may be NULL. */
void bk_put_session(struct buf *out, const struct bk_session *session);

/* Without its ids. Its expiry travels as the time that is left. */
void bk_put_content(struct buf *out, const struct bk_content *content, int64_t now_ms);

static inline uint64_t bk_get_number(struct bk_decoder *in, uint64_t max)
{
    uint64_t number = 0;
    in->bad = in->bad || !bk_varint_take(&in->rest, &number) || number > max;
    return in->bad ? 0 : number;
}

/* What these give is borrowed from the input. */
struct bytes bk_get_bytes(struct bk_decoder *in);
struct bytes bk_get_text(struct bk_decoder *in, size_t max_len);
struct bytes bk_get_filter(struct bk_decoder *in);

/* Into size bytes, with a NUL. */
void bk_get_name(struct bk_decoder *in, char *out, size_t size);

/* One that this release does not know reads as otherwise. */
enum reason bk_get_reason(struct bk_decoder *in, enum reason otherwise);
struct address bk_get_address(struct bk_decoder *in);

struct bk_named {
    uint8_t kind; /* BK_KIND_COUNT for no session */
    struct bytes name;
    struct bk_session *session; /* NULL if there is none by that name here */
};

struct bk_named bk_get_session(struct bk_decoder *in, const struct bk_sessions *sessions);
struct bk_content bk_get_content(struct bk_decoder *in, int64_t now_ms);
