#include "brokerd/sink/target/kinds.h"

#include "brokerd/sink/target/http.h"
#include "brokerd/sink/target/mysql.h"
#include "brokerd/sink/target/postgres.h"

const struct bk_target_type *bk_target_type_of(enum sink_kind kind)
{
    static const struct bk_target_type *const types[] = {
        [SINK_HTTP] = &bk_http_target,
        [SINK_POSTGRES] = &bk_postgres_target,
        [SINK_MYSQL] = &bk_mysql_target,
        [SINK_PUBLISH] = NULL,
    };
    return types[kind];
}
