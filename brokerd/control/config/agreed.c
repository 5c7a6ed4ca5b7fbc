#include "brokerd/control/config/agreed.h"

#include <stdlib.h>

#include "common/platform/file.h"
#include "proto-ipc/document/document.h"

/* What a cluster without a seed starts from. Every node must make the same text. */
#define EMPTY_DOCUMENT BYTES("{\"version\": 2}\n")

/* Both take path. */
static bool read_file(char *path, struct buf *text, struct fault *fault)
{
    bool read = file_read(path, DOCUMENT_MAX_BYTES, text, fault);
    free(path);
    return read;
}

static bool write_file(char *path, struct bytes text, struct fault *fault)
{
    bool written = file_replace(path, text, fault);
    free(path);
    return written;
}

/* Sets *intact if users.json has the running digest, and otherwise saves what it holds. */
static bool inspect(const char *data_dir, const char *running, bool *intact, bool *refused,
                    struct fault *fault)
{
    struct buf text = { 0 };
    char digest[DIGEST_SIZE];
    bool found = read_file(document_path(data_dir), &text, fault);
    digest_of(buf_bytes(&text), digest);
    *intact = found && strcmp(digest, running) == 0;
    bool saved = found && !*intact &&
                 write_file(file_path_join(data_dir, BK_REFUSED_FILE), buf_bytes(&text), fault);
    buf_deinit(&text);
    *refused = saved;
    return !found || *intact || saved;
}

bool bk_agreed_guard(const char *data_dir, const char *running, bool *refused, struct fault *fault)
{
    bool intact = false;
    struct buf text = { 0 };
    bool ok = inspect(data_dir, running, &intact, refused, fault) &&
              (intact || (read_file(document_agreed_path(data_dir), &text, fault) &&
                          write_file(document_path(data_dir), buf_bytes(&text), fault)));
    buf_deinit(&text);
    return ok;
}

bool bk_agreed_replace(const char *data_dir, const char *running, struct bytes text, bool *refused,
                       struct fault *fault)
{
    bool intact = false;
    return inspect(data_dir, running, &intact, refused, fault) &&
           write_file(document_agreed_path(data_dir), text, fault) &&
           write_file(document_path(data_dir), text, fault);
}

static bool adopt(const char *data_dir, struct buf *text, struct fault *fault)
{
    if (!read_file(document_path(data_dir), text, fault)) {
        if (fault->code != FAULT_NOT_FOUND)
            return false;
        buf_append(text, EMPTY_DOCUMENT);
    }
    return write_file(document_agreed_path(data_dir), buf_bytes(text), fault);
}

bool bk_agreed_open(const char *data_dir, bool *refused, struct fault *fault)
{
    struct buf text = { 0 };
    char digest[DIGEST_SIZE];
    bool found = read_file(document_agreed_path(data_dir), &text, fault) ||
                 (fault->code == FAULT_NOT_FOUND && adopt(data_dir, &text, fault));
    digest_of(buf_bytes(&text), digest);
    buf_deinit(&text);
    return found && bk_agreed_guard(data_dir, digest, refused, fault);
}
