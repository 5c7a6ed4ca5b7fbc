/* libarchive pushes its output and the web server pulls it, so each read has libarchive write one
 * more step into a buffer. */
#include "adminsrv/api/transfer/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/library.h"

#define FUNCTIONS(X)                     \
    X(archive_entry_free)                \
    X(archive_entry_new)                 \
    X(archive_entry_set_mode)            \
    X(archive_entry_set_mtime)           \
    X(archive_entry_set_pathname)        \
    X(archive_entry_set_size)            \
    X(archive_error_string)              \
    X(archive_write_close)               \
    X(archive_write_data)                \
    X(archive_write_free)                \
    X(archive_write_header)              \
    X(archive_write_new)                 \
    X(archive_write_open)                \
    X(archive_write_set_bytes_per_block) \
    X(archive_write_set_format_pax_restricted)
LIBRARY(libarchive, FUNCTIONS);

enum { STEP_BYTES = 64 << 10 };

struct member {
    char *name;
    struct buf bytes;
    uv_file file; /* holds the content in place of bytes, unless it is -1 */
    uint64_t size;
};

struct adm_tar {
    int64_t modified_s;
    struct buf members;
    struct archive *writer;
    size_t begun;    /* how many headers are written; one more once the archive has ended */
    uint64_t offset; /* in the content of the member that was begun last */
    bool discarding; /* output is only counted */
    uint64_t written;
    struct buf chunk;  /* of a file */
    struct buf output; /* not yet read */
};

struct adm_tar *adm_tar_new(int64_t modified_s, struct fault *fault)
{
    if (!library_load(&libarchive.library, fault))
        return NULL;
    struct adm_tar *tar = mem_zalloc(sizeof *tar);
    tar->modified_s = modified_s;
    return tar;
}

void adm_tar_free(struct adm_tar *tar)
{
    tar->discarding = true; /* the writer fills an unfinished member with zeros */
    libarchive.archive_write_free(tar->writer);
    for (size_t i = 0; i < BUF_COUNT(&tar->members, struct member); i++) {
        struct member *member = &BUF_ITEMS(&tar->members, struct member)[i];
        uv_fs_t request;
        if (member->file >= 0)
            uv_fs_close(NULL, &request, member->file, NULL);
        buf_deinit(&member->bytes);
        free(member->name);
    }
    buf_deinit(&tar->members);
    buf_deinit(&tar->chunk);
    buf_deinit(&tar->output);
    free(tar);
}

void adm_tar_add_bytes(struct adm_tar *tar, const char *name, struct buf *content)
{
    *BUF_PUSH(&tar->members, struct member) =
        (struct member){ mem_strdup(name), *content, -1, content->len };
    *content = (struct buf){ 0 };
}

void adm_tar_add_file(struct adm_tar *tar, const char *name, uv_file file, uint64_t size)
{
    *BUF_PUSH(&tar->members, struct member) =
        (struct member){ .name = mem_strdup(name), .file = file, .size = size };
}

static la_ssize_t on_output(struct archive *writer, void *context, const void *data, size_t len)
{
    (void)writer;
    struct adm_tar *tar = context;
    tar->written += len;
    if (!tar->discarding)
        buf_append(&tar->output, bytes_of(data, len));
    return (la_ssize_t)len;
}

/* Restricted pax is plain ustar, but for a member of 8 GiB or more. */
static bool open_writer(struct adm_tar *tar)
{
    libarchive.archive_write_free(tar->writer);
    tar->writer = mem_checked(libarchive.archive_write_new());
    tar->begun = 0;
    return libarchive.archive_write_set_format_pax_restricted(tar->writer) == ARCHIVE_OK &&
           libarchive.archive_write_set_bytes_per_block(tar->writer, 0) == ARCHIVE_OK &&
           libarchive.archive_write_open(tar->writer, tar, NULL, on_output, NULL) == ARCHIVE_OK;
}

static bool has_ended(const struct adm_tar *tar)
{
    return tar->begun > BUF_COUNT(&tar->members, struct member);
}

/* Writes the next member's header, or the end of the archive. */
static bool write_next_header(struct adm_tar *tar)
{
    size_t index = tar->begun++;
    tar->offset = 0;
    if (has_ended(tar))
        return libarchive.archive_write_close(tar->writer) == ARCHIVE_OK;
    const struct member *member = &BUF_ITEMS(&tar->members, struct member)[index];
    struct archive_entry *entry = mem_checked(libarchive.archive_entry_new());
    libarchive.archive_entry_set_pathname(entry, member->name);
    libarchive.archive_entry_set_mode(entry, AE_IFREG | 0600);
    libarchive.archive_entry_set_size(entry, (la_int64_t)member->size);
    libarchive.archive_entry_set_mtime(entry, (time_t)tar->modified_s, 0);
    int result = libarchive.archive_write_header(tar->writer, entry);
    libarchive.archive_entry_free(entry);
    return result == ARCHIVE_OK;
}

/* The size comes from a trial in which the members get no content, and so are filled with zeros. */
bool adm_tar_finish(struct adm_tar *tar, uint64_t *size, struct fault *fault)
{
    tar->discarding = true;
    bool ok = open_writer(tar);
    while (ok && !has_ended(tar))
        ok = write_next_header(tar);
    *size = tar->written;
    tar->discarding = false;
    return (ok && open_writer(tar)) ||
           fault_set(fault, FAULT_UNAVAILABLE, "cannot write the archive: %s",
                     libarchive.archive_error_string(tar->writer));
}

/* Empty if a file cannot be read. */
static struct bytes next_chunk(struct adm_tar *tar, const struct member *member)
{
    uint64_t left = member->size - tar->offset;
    size_t len = left < STEP_BYTES ? (size_t)left : STEP_BYTES;
    if (member->file < 0)
        return bytes_of(member->bytes.ptr + tar->offset, len);
    uv_fs_t request;
    uv_buf_t into = uv_buf_init((char *)buf_reserve(&tar->chunk, len), (unsigned)len);
    int result = uv_fs_read(NULL, &request, member->file, &into, 1, (int64_t)tar->offset, NULL);
    uv_fs_req_cleanup(&request);
    return bytes_of(into.base, result > 0 ? (size_t)result : 0);
}

static bool write_step(struct adm_tar *tar)
{
    const struct member *members = BUF_ITEMS(&tar->members, struct member);
    if (!tar->begun || tar->offset == members[tar->begun - 1].size)
        return write_next_header(tar);
    struct bytes chunk = next_chunk(tar, &members[tar->begun - 1]);
    tar->offset += chunk.len;
    return chunk.len && libarchive.archive_write_data(tar->writer, chunk.ptr, chunk.len) ==
                            (la_ssize_t)chunk.len;
}

ssize_t adm_tar_read(struct adm_tar *tar, char *out, size_t size)
{
    while (!tar->output.len && !has_ended(tar)) {
        if (!write_step(tar))
            return -1;
    }
    size_t count = tar->output.len < size ? tar->output.len : size;
    bytes_put((uint8_t *)out, bytes_of(tar->output.ptr, count));
    buf_consume(&tar->output, count);
    return (ssize_t)count;
}
