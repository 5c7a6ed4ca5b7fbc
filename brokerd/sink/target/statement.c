#include "brokerd/sink/target/statement.h"

static void put_name(struct buf *sql, const struct sink_config *config, struct bytes name)
{
    const char *quote = config->mysql ? "`" : "\"";
    buf_printf(sql, "%s", quote);
    for (size_t i = 0; i < name.len; i++)
        buf_printf(sql, "%s%c", name.ptr[i] == (uint8_t)*quote ? quote : "", name.ptr[i]);
    buf_printf(sql, "%s", quote);
}

static void put_table(struct buf *sql, const struct sink_config *config)
{
    const char *name = (config->mysql ? config->mysql : config->postgres)->table;
    const char *dot = strchr(name, '.');
    if (dot) {
        put_name(sql, config, bytes_of(name, (size_t)(dot - name)));
        buf_printf(sql, ".");
    }
    put_name(sql, config, bytes_str(dot ? dot + 1 : name));
}

char *bk_statement_insert(const struct sink_config *config, size_t row_count)
{
    size_t width = config->query.column_count;
    struct buf sql = { 0 };
    buf_printf(&sql, "INSERT INTO ");
    put_table(&sql, config);
    for (size_t i = 0; i < width; i++) {
        buf_printf(&sql, i ? ", " : " (");
        put_name(&sql, config, bytes_str(config->query.columns[i].name));
    }
    for (size_t i = 0; i < row_count * width; i++) {
        buf_append(&sql, i % width ? BYTES(",") : i ? BYTES("),(") : BYTES(") VALUES ("));
        if (config->mysql)
            buf_append(&sql, BYTES("?"));
        else
            buf_printf(&sql, "$%zu", i + 1);
    }
    /* MySQL's forms of this need the right to update, or hide other errors too. */
    buf_printf(&sql, config->mysql ? ")" : ") ON CONFLICT DO NOTHING");
    return (char *)sql.ptr;
}

char *bk_statement_create_table(const struct sink_config *config, const struct query_row *row)
{
    /* For PostgreSQL, and for MySQL. A whole number in the sample says nothing of the next one. */
    static const char *const types[][2] = {
        [QUERY_NULL] = { "text", "text" },
        [QUERY_BOOLEAN] = { "boolean", "boolean" },
        [QUERY_NUMBER] = { "double precision", "double" },
        [QUERY_TEXT] = { "text", "text" },
        [QUERY_TIME] = { "timestamptz", "datetime(3)" },
        [QUERY_JSON] = { "jsonb", "json" },
        [QUERY_BYTES] = { "bytea", "mediumblob" },
    };
    struct buf sql = { 0 };
    bool has_key = false;
    buf_printf(&sql, "CREATE TABLE IF NOT EXISTS ");
    put_table(&sql, config);
    for (size_t i = 0; i < config->query.column_count; i++) {
        const struct query_column *column = &config->query.columns[i];
        bool is_key = column->is_id && !has_key;
        has_key |= is_key;
        buf_printf(&sql, i ? ",\n  " : " (\n  ");
        put_name(&sql, config, bytes_str(column->name));
        buf_printf(&sql, " %s",
                   is_key ? "char(32) PRIMARY KEY"
                          : types[row->values[i].type][config->mysql != NULL]);
    }
    buf_printf(&sql, config->mysql ? "\n) CHARACTER SET utf8mb4" : "\n)");
    return (char *)sql.ptr;
}
