/* users.json in memory, as both daemons read it. A document is not locked: any number of threads
 * may read one that nobody changes. */
#pragma once

#include "common/access/password.h"
#include "proto-ipc/model/access/user.h"
#include "proto-ipc/model/section.h"

enum {
    DOCUMENT_VERSION = 2,
    DOCUMENT_MAX_BYTES = 1 << 30,
    DIGEST_SIZE = PASSWORD_TOKEN_HASH_SIZE,
};

struct document {
    const void *sections[SECTION_COUNT]; /* none is NULL */
    struct user_set users;
    uint64_t last_user_id;    /* the highest ever given */
    char digest[DIGEST_SIZE]; /* of the file; "" where there is none */
    /* adminsrv's secret for making ETags; "" where the file has none. */
    char etag_key[PASSWORD_SECRET_SIZE];
    /* For a text of an older version, an array of sentences on what changes; otherwise NULL. */
    struct json_object *upgrade_notes;
    bool outdated; /* the text is of an older version, or its token groups have changed */
};

/* Whether each user keeps its JSON, as whoever writes the file needs. */
enum document_use { DOCUMENT_TO_SERVE, DOCUMENT_TO_WRITE };

/* Where it lies in a data directory. Released with free(). */
char *document_path(const char *data_dir);
/* Likewise, on a node of a cluster: the text that the nodes have agreed on. Both daemons read that,
 * only brokerd writes it, and users.json is kept as a copy of it. */
char *document_agreed_path(const char *data_dir);

/* The defaults, and no users. */
void document_init(struct document *document);
void document_deinit(struct document *document);

/* These fill a document fresh from document_init(), which needs document_deinit() either way.
 * A missing file leaves it as it is; any other fault names the file. Loading logs the
 * upgrade notes, and never writes. */
bool document_parse(struct document *document, struct bytes text, enum document_use use,
                    struct fault *fault);
bool document_load(struct document *document, const char *path, enum document_use use,
                   struct fault *fault);

/* Reads all but the users and their last id from root, which is laid out like users.json. One of
 * an older version is upgraded in place. */
bool document_read_head(struct document *document, struct json_object *root, struct fault *fault);
/* Logs each upgrade note after source, which says what was read. */
void document_log_upgrade(const struct document *document, const char *source);

/* SHA-256, in hex. */
static inline void digest_of(struct bytes text, char digest[DIGEST_SIZE])
{
    password_hash_token(text, digest);
}
