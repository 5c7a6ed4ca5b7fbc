#include "brokerd/core/session/notes.h"

#include "brokerd/core/base/storage.h"

static struct bk_note *note_of(const struct tree_node *node)
{
    return node ? CONTAINER_OF(node, struct bk_note, by_key) : NULL;
}

static int compare_keys(const void *key, const struct tree_node *node)
{
    return bytes_compare(*(const struct bytes *)key, bk_note_key(note_of(node)));
}

static size_t count_of(const struct bk_session *session)
{
    return session->extra ? tree_count(&session->extra->notes) : 0;
}

static size_t size_of(const struct bk_note *note)
{
    return sizeof *note + note->key_len + note->value_len;
}

const struct bk_note *bk_notes_find(const struct bk_session *session, struct bytes key)
{
    return count_of(session) ? note_of(tree_find(&session->extra->notes, &key)) : NULL;
}

const struct bk_note *bk_notes_after(const struct bk_session *session, struct bytes key)
{
    return count_of(session) ? note_of(tree_after(&session->extra->notes, &key)) : NULL;
}

static bool is_stored(const struct bk_sessions *sessions, const struct bk_session *session)
{
    return sessions->base->journal && bk_session_durable(session);
}

static void store(struct bk_sessions *sessions, const struct bk_session *session,
                  const struct bk_note *note, bool created)
{
    struct bk_record record = { .kind = BK_RECORD_NOTE, .id = note->id };
    record.note = (struct bk_note_record){ (int64_t)session->queue.id, bk_note_key(note),
                                           bk_note_value(note) };
    if (is_stored(sessions, session))
        bk_storage_put(sessions->base, &record, created);
}

static void unstore(struct bk_sessions *sessions, const struct bk_session *session,
                    const struct bk_note *note)
{
    if (is_stored(sessions, session))
        bk_journal_delete(sessions->base->journal, BK_RECORD_NOTE, note->id);
}

static struct bk_note *make(uint64_t id, struct bytes key, struct bytes value)
{
    struct bk_note *note = mem_alloc(sizeof *note + key.len + value.len);
    *note = (struct bk_note){ .id = id,
                              .key_len = (uint32_t)key.len,
                              .value_len = (uint32_t)value.len };
    bytes_put(bytes_put(note->data, key), value);
    return note;
}

static void insert(struct bk_sessions *sessions, struct bk_session *session, struct bk_note *note)
{
    struct tree *notes = &bk_session_extra(session)->notes;
    struct bytes key = bk_note_key(note);
    notes->compare = compare_keys;
    tree_insert(notes, &key, &note->by_key);
    bk_account_charge(sessions->accounts, bk_session_account(session), BK_SESSION_BYTES,
                      size_of(note));
}

static void discard(struct bk_sessions *sessions, struct bk_session *session, struct bytes key)
{
    struct bk_note *note = note_of(tree_remove(&session->extra->notes, &key));
    bk_account_refund(sessions->accounts, bk_session_account(session), BK_SESSION_BYTES,
                      size_of(note));
    free(note);
}

void bk_notes_set(struct bk_sessions *sessions, struct bk_session *session, struct bytes key,
                  struct bytes value)
{
    const struct bk_note *old = bk_notes_find(session, key);
    if (old ? bytes_equal(bk_note_value(old), value) : !value.len)
        return;
    struct bk_note *note =
        value.len ? make(old ? old->id : ++sessions->base->last_id, key, value) : NULL;
    if (note)
        store(sessions, session, note, !old);
    else
        unstore(sessions, session, old);
    if (old)
        discard(sessions, session, key);
    if (note)
        insert(sessions, session, note);
}

bool bk_notes_restore(struct bk_sessions *sessions, struct bk_session *session, uint64_t id,
                      struct bytes key, struct bytes value)
{
    if (bk_notes_find(session, key))
        return false;
    insert(sessions, session, make(id, key, value));
    return true;
}

void bk_notes_store_all(struct bk_sessions *sessions, const struct bk_session *session,
                        bool present)
{
    for (size_t i = 0; i < count_of(session); i++) {
        const struct bk_note *note = note_of(tree_at(&session->extra->notes, i));
        if (present)
            store(sessions, session, note, true);
        else
            unstore(sessions, session, note);
    }
}

void bk_notes_clear(struct bk_sessions *sessions, struct bk_session *session)
{
    while (count_of(session))
        bk_notes_set(sessions, session, bk_note_key(note_of(session->extra->notes.root)),
                     BYTES(""));
}
