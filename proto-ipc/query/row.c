#include "proto-ipc/query/row.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/text/base64.h"

struct bytes query_format_number(double number, char out[QUERY_NUMBER_BYTES])
{
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(out, QUERY_NUMBER_BYTES, "%.*g", digits, number);
        if (strtod(out, NULL) == number)
            break;
    }
    return bytes_str(out);
}

void query_put_json_text(struct buf *out, struct query_value value)
{
    if (value.type == QUERY_BYTES) {
        char *text = base64_encode(value.text);
        buf_append(out, bytes_str(text));
        free(text);
        return;
    }
    for (size_t i = 0; i < value.text.len; i++) {
        uint8_t byte = value.text.ptr[i];
        if (byte == '"' || byte == '\\' || byte < ' ')
            *BUF_PUSH(out, uint8_t) = '\\';
        if (byte >= ' ')
            *BUF_PUSH(out, uint8_t) = byte;
        else if (byte == '\n')
            *BUF_PUSH(out, uint8_t) = 'n';
        else
            buf_printf(out, "u%04x", byte);
    }
}

void query_put_json(struct buf *out, struct query_value value)
{
    if (value.type == QUERY_TEXT || value.type == QUERY_TIME || value.type == QUERY_BYTES) {
        buf_append(out, BYTES("\""));
        query_put_json_text(out, value);
        buf_append(out, BYTES("\""));
    } else {
        buf_append(out, value.type == QUERY_NULL ? BYTES("null") : value.text);
    }
}

void query_put_json_row(struct buf *out, const struct query_row *row)
{
    for (size_t i = 0; i < row->query->column_count; i++) {
        buf_append(out, i ? BYTES(",\"") : BYTES("{\""));
        buf_append(out, bytes_str(row->query->columns[i].name)); /* needs no escapes */
        buf_append(out, BYTES("\":"));
        query_put_json(out, row->values[i]);
    }
    buf_append(out, BYTES("}"));
}
