#include "common/text/sheet.h"

#include <csv.h>

#include "common/base/mem.h"
#include "common/platform/library.h"

#define FUNCTIONS(X) \
    X(csv_init)      \
    X(csv_free)      \
    X(csv_parse)     \
    X(csv_fini) X(csv_write) X(csv_set_delim) X(csv_set_space_func) X(csv_set_realloc_func)
LIBRARY(libcsv, FUNCTIONS);

enum { MAX_TITLE_ROWS = 100, MAX_COLUMNS = 16384, MAX_CELL_BYTES = 1 << 17 };

bool sheet_load(struct fault *fault)
{
    return library_load(&libcsv.library, fault);
}

/* libcsv grows its buffer in small steps, so a quote that is never closed must not take the whole
 * file in. It reports this refusal as a failure to parse. */
static void *grow_cell(void *block, size_t size)
{
    return size <= MAX_CELL_BYTES ? mem_realloc(block, size) : NULL;
}

static void open_parser(struct csv_parser *parser, unsigned char options, char separator)
{
    libcsv.csv_init(parser, options);
    libcsv.csv_set_delim(parser, (unsigned char)separator);
    libcsv.csv_set_realloc_func(parser, grow_cell);
}

/* Finding the header */

struct probe {
    const struct sheet_reader *reader;
    size_t cells;
    bool is_header;
};

static void probe_cell(void *text, size_t len, void *context)
{
    struct probe *probe = context;
    probe->cells++;
    probe->is_header |= probe->reader->is_heading(bytes_of(text, len));
}

/* Sets the separator to the one that makes line the header with the most cells, if any does. */
static bool is_header(struct sheet_reader *reader, struct bytes line)
{
    size_t most = 0;
    for (const char *separator = ",;\t|"; *separator; separator++) {
        struct probe probe = { .reader = reader };
        struct csv_parser parser;
        open_parser(&parser, 0, *separator);
        libcsv.csv_parse(&parser, line.ptr, line.len, probe_cell, NULL, &probe);
        libcsv.csv_fini(&parser, probe_cell, NULL, &probe);
        libcsv.csv_free(&parser);
        if (probe.is_header && probe.cells > most) {
            most = probe.cells;
            reader->separator = *separator;
        }
    }
    return most > 0;
}

static struct bytes first_line(struct bytes text)
{
    size_t len = 0;
    while (len < text.len && text.ptr[len] != '\r' && text.ptr[len] != '\n')
        len++;
    return bytes_of(text.ptr, len);
}

/* Moves *rest to the header, and returns its row's number; 0 if there is none. */
static size_t find_header(struct sheet_reader *reader, struct bytes *rest)
{
    for (size_t number = 1; rest->len && number <= MAX_TITLE_ROWS; number++) {
        struct bytes line = first_line(*rest);
        if (line.len <= MAX_CELL_BYTES && is_header(reader, line))
            return number;
        *rest = bytes_skip(*rest, line.len);
        *rest = bytes_skip(*rest, bytes_starts_with(*rest, BYTES("\r\n")) ? 2 : rest->len > 0);
    }
    return 0;
}

/* Whether spaces stand beside its separators, as someone types them to be read. */
static bool is_padded(struct bytes header, char separator)
{
    for (size_t i = 1; i < header.len; i++) {
        if (header.ptr[i - 1] == (uint8_t)separator && header.ptr[i] == ' ')
            return true;
    }
    return false;
}

/* Reading rows */

struct reading {
    const struct sheet_reader *reader;
    struct csv_parser parser;
    struct buf texts;
    struct buf cells; /* struct bytes, which have no pointer until the row ends */
    size_t number;
    bool has_text;
    bool after_return;
    bool failed;
    struct fault *fault;
};

static void end_cell(void *text, size_t len, void *context)
{
    struct reading *r = context;
    r->after_return = false;
    if (!r->failed && BUF_COUNT(&r->cells, struct bytes) == MAX_COLUMNS)
        r->failed =
            !fault_set(r->fault, FAULT_INVALID_INPUT, "has more than %d cells", MAX_COLUMNS);
    if (r->failed)
        return;
    for (size_t i = 0; i < len && !r->has_text; i++)
        r->has_text = !bytes_has(BYTES(" \t"), ((const uint8_t *)text)[i]);
    buf_append(&r->texts, bytes_of(text, len));
    *BUF_PUSH(&r->texts, char) = 0;
    *BUF_PUSH(&r->cells, struct bytes) = bytes_of(NULL, len);
}

static void end_row(int sign, void *context)
{
    struct reading *r = context;
    bool completes_crlf = sign == '\n' && r->after_return;
    r->after_return = sign == '\r';
    if (completes_crlf || r->failed)
        return;
    struct bytes *cells = BUF_ITEMS(&r->cells, struct bytes);
    struct sheet_row row = { r->number, cells, BUF_COUNT(&r->cells, struct bytes) };
    for (size_t i = 0, offset = 0; i < row.count; offset += cells[i++].len + 1)
        cells[i].ptr = r->texts.ptr + offset;
    r->failed = r->has_text && !r->reader->take_row(r->reader->context, &row, r->fault);
    r->number += !r->failed;
    r->texts.len = r->cells.len = 0;
    r->has_text = false;
}

static int nothing_is_space(unsigned char byte)
{
    (void)byte;
    return 0;
}

static bool read_rows(struct reading *r, struct bytes rest)
{
    enum { STEP = 1 << 16 };
    bool parsed = true;
    while (parsed && rest.len && !r->failed) {
        size_t len = rest.len < STEP ? rest.len : STEP;
        parsed = libcsv.csv_parse(&r->parser, rest.ptr, len, end_cell, end_row, r) == len;
        rest = bytes_skip(rest, len);
    }
    parsed = parsed && libcsv.csv_fini(&r->parser, end_cell, end_row, r) == 0;
    if (!parsed && !r->failed)
        fault_format(r->fault, FAULT_INVALID_INPUT,
                     "a quotation mark is out of place or never closed, or a cell is longer than "
                     "%d bytes; a cell that holds \" must stand in quotes, with that sign doubled",
                     MAX_CELL_BYTES);
    return (parsed && !r->failed) || fault_within(r->fault, "row %zu: ", r->number);
}

bool sheet_read(struct sheet_reader *reader, struct bytes file, struct fault *fault)
{
    if (bytes_starts_with(file, BYTES("\xff\xfe")) || bytes_starts_with(file, BYTES("\xfe\xff")) ||
        bytes_has(bytes_of(file.ptr, file.len < 2 ? file.len : 2), 0))
        return fault_set(fault, FAULT_INVALID_INPUT, "the file is UTF-16; save it as CSV UTF-8");
    if (bytes_starts_with(file, BYTES("PK\3\4")) || bytes_starts_with(file, BYTES("\xd0\xcf\x11")))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "the file is a workbook; save it as CSV UTF-8");
    while (bytes_starts_with(file, BYTES("\xef\xbb\xbf")))
        file = bytes_skip(file, 3);
    struct reading r = { .reader = reader, .number = find_header(reader, &file), .fault = fault };
    if (!r.number)
        return fault_set(
            fault, FAULT_INVALID_INPUT,
            "the file needs a header row with a column \"%s\", within its first %d rows",
            reader->heading, MAX_TITLE_ROWS);

    open_parser(&r.parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL, reader->separator);
    /* A spreadsheet writes the spaces that a cell has, and no quotes for their sake. */
    if (!is_padded(first_line(file), reader->separator))
        libcsv.csv_set_space_func(&r.parser, nothing_is_space);
    bool read = read_rows(&r, file);
    libcsv.csv_free(&r.parser);
    buf_deinit(&r.texts);
    buf_deinit(&r.cells);
    return read;
}

/* Writing */

static bool is_negative_number(struct bytes text)
{
    size_t len = bytes_starts_with(text, BYTES("-"));
    while (len && len < text.len && bytes_has(BYTES("0123456789."), text.ptr[len]))
        len++;
    return len > 1 && len == text.len && text.ptr[1] != '.';
}

/* Apostrophes and white space in front do not count, so that the guard can be taken off again, and
 * holds in a program that trims its cells. */
static bool needs_guard(struct bytes text)
{
    static const char *const starts[] = {
        "=",
        "+",
        "-",
        "@",
        "\xef\xbc\x9d",
        "\xef\xbc\x8b",
        "\xef\xbc\x8d",
        "\xef\xbc\xa0", /* full width */
    };
    if (is_negative_number(text))
        return false;
    while (text.len && bytes_has(BYTES("' \t\r\n"), text.ptr[0]))
        text = bytes_skip(text, 1);
    for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
        if (bytes_starts_with(text, bytes_str(starts[i])))
            return true;
    }
    return false;
}

void sheet_append_cell(struct buf *out, struct bytes text)
{
    struct buf guarded = { 0 };
    if (needs_guard(text)) {
        buf_append(&guarded, BYTES("'"));
        buf_append(&guarded, text);
        text = buf_bytes(&guarded);
    }
    size_t room = 2 * text.len + 2;
    uint8_t *place = buf_reserve(out, room);
    out->len += libcsv.csv_write(place, room, text.len ? (const void *)text.ptr : "", text.len);
    buf_deinit(&guarded);
}

struct bytes sheet_unguard(struct bytes cell)
{
    return bytes_starts_with(cell, BYTES("'")) && needs_guard(bytes_skip(cell, 1))
               ? bytes_skip(cell, 1)
               : cell;
}
