/* Follows https://www.sqlite.org/fileformat2.html. A table is a tree of pages, and a long row goes
 * on in a chain of overflow pages. Because of auto_vacuum the file also has a pointer map, which
 * names the parent of every page. So each link is stored twice, and what hangs below a lost page is
 * still found: a lost page costs only the rows that were on it. */
#include "brokerd/store/pages.h"

#include <stdlib.h>
#include <uv.h>

#include "brokerd/store/schema.h"
#include "common/base/buf.h"
#include "common/base/mem.h"

enum {
    PAGE = BK_SCHEMA_PAGE_SIZE,
    WAL_MAGIC = 0x377f0682, /* plus 1 if its checksums read big-endian words */
    WAL_HEADER = 32,
    FRAME_HEADER = 24,
    LOCK_PAGE = (1 << 30) / PAGE + 1,
    LAST_ROOT_OFFSET = 52, /* in the file's header */
    MAP_ENTRY = 5,
    INTERIOR = 5,
    LEAF = 13,
    MAX_LOCAL = PAGE - 35,
    MIN_LOCAL = (PAGE - 12) * 32 / 255 - 23,
    MAX_DEPTH = 20,
    MAX_COLUMNS = 32,
};

/* As the pointer map has them. */
enum role { ROLE_UNKNOWN, ROLE_ROOT, ROLE_FREE, ROLE_FIRST_OVERFLOW, ROLE_OVERFLOW, ROLE_TREE };

struct page {
    int64_t wal_offset; /* of its latest version; 0 if that is in the file itself */
    uint32_t first_child;
    uint32_t next_sibling;
    uint8_t role;
    bool visited;
};

struct bk_pages {
    uv_file file;
    uv_file wal;
    uint32_t count;
    struct page *pages; /* by number, from 1 to count */
    struct buf row;
};

struct scan {
    struct bk_pages *pages;
    bk_row_fn *visit;
    void *context;
    bool complete;
};

static uint64_t big_endian(const uint8_t *in, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | in[i];
    return value;
}

static uint32_t word(const uint8_t *in)
{
    return (uint32_t)big_endian(in, 4);
}

static uv_file open_file(const char *path, const char *suffix)
{
    char *name = mem_printf("%s%s", path, suffix);
    uv_fs_t request;
    uv_file file = uv_fs_open(NULL, &request, name, UV_FS_O_RDONLY, 0, NULL);
    uv_fs_req_cleanup(&request);
    free(name);
    return file;
}

static void close_file(uv_file file)
{
    uv_fs_t request;
    if (file < 0)
        return;
    uv_fs_close(NULL, &request, file, NULL);
    uv_fs_req_cleanup(&request);
}

static uint32_t pages_in(uv_file file)
{
    uv_fs_t request;
    if (file < 0)
        return 0;
    uint64_t size = uv_fs_fstat(NULL, &request, file, NULL) == 0 ? request.statbuf.st_size : 0;
    uv_fs_req_cleanup(&request);
    return (uint32_t)(size / PAGE);
}

static bool read_at(uv_file file, int64_t offset, uint8_t *out, unsigned size)
{
    uv_fs_t request;
    uv_buf_t room = uv_buf_init((char *)out, size);
    if (file < 0)
        return false;
    int count = uv_fs_read(NULL, &request, file, &room, 1, offset, NULL);
    uv_fs_req_cleanup(&request);
    return count == (int)size;
}

static bool exists(const struct bk_pages *pages, uint32_t number)
{
    return number >= 1 && number <= pages->count;
}

static void read_page(const struct bk_pages *pages, uint32_t number, uint8_t out[PAGE])
{
    int64_t in_wal = exists(pages, number) ? pages->pages[number].wal_offset : 0;
    if (!exists(pages, number) ||
        !(in_wal ? read_at(pages->wal, in_wal, out, PAGE)
                 : read_at(pages->file, (int64_t)(number - 1) * PAGE, out, PAGE)))
        memset(out, 0, PAGE);
}

static void add_to_wal_checksum(uint32_t sum[2], const uint8_t *in, size_t size, bool big)
{
    for (size_t i = 0; i < size / 4; i++) {
        uint32_t value = word(in + 4 * i);
        sum[i % 2] += (big ? value : __builtin_bswap32(value)) + sum[1 - i % 2];
    }
}

/* Takes the frames up to the last commit whose checksums hold, as SQLite does. */
static void apply_wal(struct bk_pages *pages, uint32_t most)
{
    uint8_t header[WAL_HEADER];
    if (!read_at(pages->wal, 0, header, sizeof header) || (word(header) & ~1U) != WAL_MAGIC)
        return;
    bool big = word(header) & 1;
    uint32_t sum[2] = { 0 };
    add_to_wal_checksum(sum, header, 24, big);

    uint8_t frame[FRAME_HEADER + PAGE];
    struct buf numbers = { 0 };
    size_t committed = 0;
    while (read_at(pages->wal, WAL_HEADER + (int64_t)(BUF_COUNT(&numbers, uint32_t) * sizeof frame),
                   frame, sizeof frame)) {
        add_to_wal_checksum(sum, frame, 8, big);
        add_to_wal_checksum(sum, frame + FRAME_HEADER, PAGE, big);
        if (memcmp(frame + 8, header + 16, 8) != 0 || sum[0] != word(frame + 16) ||
            sum[1] != word(frame + 20))
            break;
        *BUF_PUSH(&numbers, uint32_t) = word(frame);
        uint32_t size_after_commit = word(frame + 4);
        if (size_after_commit) {
            committed = BUF_COUNT(&numbers, uint32_t);
            pages->count = size_after_commit < most ? size_after_commit : most;
        }
    }
    for (size_t i = 0; i < committed; i++) {
        uint32_t number = BUF_ITEMS(&numbers, uint32_t)[i];
        if (exists(pages, number))
            pages->pages[number].wal_offset =
                WAL_HEADER + (int64_t)(i * sizeof frame) + FRAME_HEADER;
    }
    buf_deinit(&numbers);
}

static void read_pointer_map(struct bk_pages *pages)
{
    const uint32_t span = PAGE / MAP_ENTRY + 1;
    uint8_t map[PAGE];
    for (uint32_t start = 2; start <= pages->count; start += span) {
        uint32_t first = start + (start == LOCK_PAGE) + 1;
        read_page(pages, first - 1, map);
        for (uint32_t number = first; number < start + span && number <= pages->count; number++) {
            const uint8_t *entry = map + (size_t)(number - first) * MAP_ENTRY;
            struct page *page = &pages->pages[number];
            uint32_t parent = word(entry + 1);
            page->role = entry[0] <= ROLE_TREE ? entry[0] : ROLE_UNKNOWN;
            if (page->role >= ROLE_OVERFLOW && exists(pages, parent)) {
                page->next_sibling = pages->pages[parent].first_child;
                pages->pages[parent].first_child = number;
            }
        }
    }
}

struct bk_pages *bk_pages_open(const char *path)
{
    struct bk_pages *pages = mem_zalloc(sizeof *pages);
    pages->file = open_file(path, "");
    pages->wal = open_file(path, "-wal");
    pages->count = pages_in(pages->file);
    uint32_t most = pages->count + pages_in(pages->wal) + 1;
    pages->pages = mem_zalloc(((size_t)most + 1) * sizeof *pages->pages);
    apply_wal(pages, most);
    read_pointer_map(pages);
    return pages;
}

void bk_pages_close(struct bk_pages *pages)
{
    close_file(pages->file);
    close_file(pages->wal);
    buf_deinit(&pages->row);
    free(pages->pages);
    free(pages);
}

bool bk_pages_is_root(const struct bk_pages *pages, uint32_t page)
{
    uint8_t header[PAGE];
    read_page(pages, 1, header);
    return exists(pages, page) &&
           (pages->pages[page].role == ROLE_ROOT || page <= word(header + LAST_ROOT_OFFSET));
}

/* False if the page has been read before, or the pointer map gives it another role. */
static bool claim(struct bk_pages *pages, uint32_t number, enum role role)
{
    if (!exists(pages, number))
        return false;
    struct page *page = &pages->pages[number];
    if (page->visited || (page->role != role && page->role != ROLE_UNKNOWN))
        return false;
    page->visited = true;
    return true;
}

static bool take_varint(struct bytes *in, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < in->len; i++) {
        *out = i == 8 ? *out << 8 | in->ptr[i] : *out << 7 | (in->ptr[i] & 0x7f);
        if (i == 8 || in->ptr[i] < 0x80) {
            *in = bytes_skip(*in, i + 1);
            return true;
        }
    }
    return false;
}

static bool take_column(struct bytes *in, uint64_t type, struct bk_column *out)
{
    static const uint8_t sizes[] = { 0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0 };
    uint64_t size = type < sizeof sizes ? sizes[type] : (type - sizeof sizes) / 2;
    if (size > in->len)
        return false;
    *out = (struct bk_column){ .is_null = type == 0, .number = type == 9 };
    if (type >= sizeof sizes) {
        out->bytes = bytes_of(in->ptr, size);
    } else if (size) {
        uint64_t sign = (uint64_t)1 << (8 * size - 1);
        out->number = (int64_t)((big_endian(in->ptr, size) ^ sign) - sign);
    }
    *in = bytes_skip(*in, size);
    return true;
}

static bool visit_row(struct scan *scan, struct bytes content, struct bk_row row)
{
    struct bytes types = content;
    uint64_t header_size;
    if (!take_varint(&types, &header_size) || header_size > content.len ||
        header_size < content.len - types.len)
        return false;
    types.len -= content.len - header_size;
    content = bytes_skip(content, header_size);
    struct bk_column columns[MAX_COLUMNS];
    for (uint64_t type; types.len; row.count++)
        if (row.count == MAX_COLUMNS || !take_varint(&types, &type) ||
            !take_column(&content, type, &columns[row.count]))
            return false;
    if (content.len)
        return false;
    row.columns = columns;
    scan->visit(scan->context, &row);
    return true;
}

/* Fills pages->row up to size. False if a page of the chain is lost. */
static bool read_overflow(struct bk_pages *pages, uint32_t number, size_t size)
{
    bool whole = true;
    uint8_t page[PAGE];
    for (enum role role = ROLE_FIRST_OVERFLOW; pages->row.len < size; role = ROLE_OVERFLOW) {
        size_t missing = size - pages->row.len;
        if (!claim(pages, number, role)) {
            memset(buf_extend(&pages->row, missing), 0, missing);
            return false;
        }
        read_page(pages, number, page);
        buf_append(&pages->row, bytes_of(page + 4, missing < PAGE - 4 ? missing : PAGE - 4));
        uint32_t mapped = pages->pages[number].first_child;
        whole &= word(page) != 0 || pages->row.len == size;
        number = mapped ? mapped : word(page);
    }
    return whole;
}

static bool scan_cell(struct scan *scan, struct bytes cell)
{
    struct bk_pages *pages = scan->pages;
    uint64_t size;
    uint64_t id;
    if (!take_varint(&cell, &size) || !take_varint(&cell, &id) || size / PAGE > pages->count)
        return false;
    struct bk_row row = { .id = (int64_t)id };
    if (size <= MAX_LOCAL)
        return size <= cell.len && visit_row(scan, bytes_of(cell.ptr, size), row);

    size_t local = MIN_LOCAL + (size - MIN_LOCAL) % (PAGE - 4);
    if (local > MAX_LOCAL)
        local = MIN_LOCAL;
    if (local + 4 > cell.len)
        return false;
    pages->row.len = 0;
    buf_append(&pages->row, bytes_of(cell.ptr, local));
    row.has_gap = !read_overflow(pages, word(cell.ptr + local), size);
    return visit_row(scan, buf_bytes(&pages->row), row);
}

static void scan_page(struct scan *scan, uint32_t number, int depth)
{
    struct bk_pages *pages = scan->pages;
    if (depth > MAX_DEPTH || !claim(pages, number, depth ? ROLE_TREE : ROLE_ROOT)) {
        scan->complete = false;
        return;
    }
    uint8_t page[PAGE];
    read_page(pages, number, page);
    bool interior = page[0] == INTERIOR;
    size_t header_size = interior ? 12 : 8;
    size_t cells = big_endian(page + 3, 2);
    if ((!interior && page[0] != LEAF) || header_size + 2 * cells > PAGE) {
        interior = false;
        cells = 0;
        scan->complete &= pages->pages[number].first_child != 0;
    }
    for (size_t i = 0; i < cells; i++) {
        size_t offset = big_endian(page + header_size + 2 * i, 2);
        if (offset < header_size || offset + 4 > PAGE)
            scan->complete = false;
        else if (interior)
            scan_page(scan, word(page + offset), depth + 1);
        else
            scan->complete &= scan_cell(scan, bytes_of(page + offset, PAGE - offset));
    }
    if (interior)
        scan_page(scan, word(page + 8), depth + 1);
    for (uint32_t child = pages->pages[number].first_child; child;
         child = pages->pages[child].next_sibling)
        if (!pages->pages[child].visited)
            scan_page(scan, child, depth + 1);
}

bool bk_pages_scan(struct bk_pages *pages, uint32_t root, bk_row_fn *visit, void *context)
{
    struct scan scan = { pages, visit, context, true };
    scan_page(&scan, root, 0);
    return scan.complete;
}
