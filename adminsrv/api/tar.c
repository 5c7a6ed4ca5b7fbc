#include "adminsrv/api/tar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/containers/list.h"

enum { BLOCK = 512, TRAILER = 2 * BLOCK };

struct header {
    char name[100], mode[8], uid[8], gid[8], size[12], modified[12], checksum[8], type;
    char link[100], magic[8], rest[247];
};
_Static_assert(sizeof(struct header) == BLOCK, "a header is one block");

/* A stretch of the archive: bytes in memory, or of a file, or else zeros. */
struct piece {
    struct list_node in_order;
    struct buf bytes;
    uv_file file;
    uint64_t size;
};

struct adm_tar {
    int64_t modified_s;
    uint64_t size;
    struct list pieces;
    uint64_t offset; /* in the first piece */
};

struct adm_tar *adm_tar_new(int64_t modified_s)
{
    struct adm_tar *tar = mem_zalloc(sizeof *tar);
    tar->modified_s = modified_s;
    return tar;
}

static void drop_first_piece(struct adm_tar *tar)
{
    struct piece *piece = CONTAINER_OF(list_shift(&tar->pieces), struct piece, in_order);
    if (piece->file >= 0) {
        uv_fs_t request;
        uv_fs_close(NULL, &request, piece->file, NULL);
    }
    buf_deinit(&piece->bytes);
    free(piece);
    tar->offset = 0;
}

void adm_tar_free(struct adm_tar *tar)
{
    while (tar->pieces.first)
        drop_first_piece(tar);
    free(tar);
}

static void add_piece(struct adm_tar *tar, struct buf bytes, uv_file file, uint64_t size)
{
    struct piece *piece = mem_alloc(sizeof *piece);
    *piece = (struct piece){ .bytes = bytes, .file = file, .size = size };
    list_append(&tar->pieces, &piece->in_order);
    tar->size += size;
}

/* In octal where that fits; from 8 GiB, in the binary form that GNU tar introduced. */
static void put_number(char field[12], uint64_t number)
{
    if (number < (uint64_t)1 << 33) {
        (void)snprintf(field, 12, "%011" PRIo64, number);
        return;
    }
    field[0] = (char)0x80;
    for (size_t i = 11; number; number >>= 8)
        field[i--] = (char)(number & 0xff);
}

static void add_member(struct adm_tar *tar, const char *name, struct buf bytes, uv_file file,
                       uint64_t size)
{
    struct header header = { .mode = "0000600", .uid = "0000000", .gid = "0000000", .type = '0' };
    (void)snprintf(header.name, sizeof header.name, "%s", name);
    put_number(header.size, size);
    put_number(header.modified, (uint64_t)tar->modified_s);
    memcpy(header.magic, "ustar\00000", sizeof header.magic);
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const uint8_t *)&header)[i];
    (void)snprintf(header.checksum, sizeof header.checksum, "%06o", sum);

    struct buf head = { 0 };
    buf_append(&head, bytes_of(&header, sizeof header));
    add_piece(tar, head, -1, head.len);
    add_piece(tar, bytes, file, size);
    add_piece(tar, (struct buf){ 0 }, -1, (BLOCK - size % BLOCK) % BLOCK);
}

void adm_tar_add_bytes(struct adm_tar *tar, const char *name, struct buf *content)
{
    add_member(tar, name, *content, -1, content->len);
    *content = (struct buf){ 0 };
}

void adm_tar_add_file(struct adm_tar *tar, const char *name, uv_file file, uint64_t size)
{
    add_member(tar, name, (struct buf){ 0 }, file, size);
}

uint64_t adm_tar_finish(struct adm_tar *tar)
{
    add_piece(tar, (struct buf){ 0 }, -1, TRAILER);
    return tar->size;
}

static ssize_t read_piece(const struct piece *piece, uint64_t offset, char *out, size_t count)
{
    if (piece->file >= 0) {
        uv_fs_t request;
        uv_buf_t into = uv_buf_init(out, (unsigned)count);
        int result = uv_fs_read(NULL, &request, piece->file, &into, 1, (int64_t)offset, NULL);
        uv_fs_req_cleanup(&request);
        return result > 0 ? result : -1;
    }
    if (piece->bytes.len)
        memcpy(out, piece->bytes.ptr + offset, count);
    else
        memset(out, 0, count);
    return (ssize_t)count;
}

ssize_t adm_tar_read(struct adm_tar *tar, char *out, size_t size)
{
    for (; tar->pieces.first; drop_first_piece(tar)) {
        const struct piece *piece = CONTAINER_OF(tar->pieces.first, struct piece, in_order);
        uint64_t left = piece->size - tar->offset;
        if (!left)
            continue;
        ssize_t count = read_piece(piece, tar->offset, out, left < size ? (size_t)left : size);
        tar->offset += count > 0 ? (uint64_t)count : 0;
        return count;
    }
    return 0;
}
