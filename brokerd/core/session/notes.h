/* What a named receiver remembers besides its queue: values under keys of its own choosing. They
 * are all in memory, are stored if its session is, and end with it. */
#pragma once

#include "brokerd/core/session/session.h"

struct bk_note {
    struct tree_node by_key;
    uint64_t id; /* of its record */
    uint32_t key_len;
    uint32_t value_len;
    uint8_t data[]; /* the key, then the value */
};

/* These two return NULL if there is none. A note is valid until the session's notes change. */
const struct bk_note *bk_notes_find(const struct bk_session *session, struct bytes key);
/* The first whose key sorts after this one. */
const struct bk_note *bk_notes_after(const struct bk_session *session, struct bytes key);

/* An empty value deletes the note. key and value may be those of the note that is replaced. */
void bk_notes_set(struct bk_sessions *sessions, struct bk_session *session, struct bytes key,
                  struct bytes value);
/* Stores nothing. False if the key is taken. */
bool bk_notes_restore(struct bk_sessions *sessions, struct bk_session *session, uint64_t id,
                      struct bytes key, struct bytes value);
/* Creates the record of each, or deletes it. */
void bk_notes_store_all(struct bk_sessions *sessions, const struct bk_session *session,
                        bool present);
void bk_notes_clear(struct bk_sessions *sessions, struct bk_session *session);

static inline struct bytes bk_note_key(const struct bk_note *note)
{
    return bytes_of(note->data, note->key_len);
}

static inline struct bytes bk_note_value(const struct bk_note *note)
{
    return bytes_of(note->data + note->key_len, note->value_len);
}
