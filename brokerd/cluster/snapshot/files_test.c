#include "brokerd/cluster/snapshot/files.h"

#include <sqlite3.h>

#include "brokerd/store/db.h"
#include "common/platform/file.h"
#include "common/testing/test_directory.h"

static char here[] = ".";
static const struct config config = { .data_dir = here };
static struct fault fault;
static int opens_until_change;

static void ignore(void *context, const struct bk_record *record)
{
    (void)context, (void)record;
}

static void make_files(void)
{
    struct bk_db *db = bk_db_new("broker.db");
    assert_int_equal(bk_db_open(db, ignore, NULL), BK_DB_OK);
    assert_int_equal(bk_db_settle(db), BK_DB_OK);
    bk_db_free(db);
    assert_true(file_replace("users.agreed.json", BYTES("before"), &fault));
}

static int on_open(sqlite3 *db, char **error, const void *api)
{
    (void)db, (void)error, (void)api;
    if (--opens_until_change == 0)
        assert_true(file_replace("users.agreed.json", BYTES("after"), &fault));
    return SQLITE_OK;
}

/* The first database to be opened is the store, and the second its copy. */
static bool make_drafts_with_a_change_at(int open)
{
    make_files();
    opens_until_change = open;
    sqlite3_auto_extension((void (*)(void))on_open);
    bool made = bk_drafts_make(&config, true, &fault);
    sqlite3_reset_auto_extension();
    return made;
}

static void users_that_may_not_belong_to_the_store_are_refused(void **state)
{
    (void)state;
    assert_false(make_drafts_with_a_change_at(1));
    assert_int_equal(fault.code, FAULT_CHANGED);
}

static void the_users_may_change_during_the_copy(void **state)
{
    (void)state;
    assert_true(make_drafts_with_a_change_at(2));
    struct buf text = { 0 };
    char *draft = bk_draft_path(&config, BK_PART_USERS);
    assert_true(file_read(draft, 100, &text, &fault));
    assert_true(bytes_equal(buf_bytes(&text), BYTES("before")));
    free(draft);
    buf_deinit(&text);
}

static void a_member_without_the_agreed_users_needs_a_snapshot(void **state)
{
    (void)state;
    const struct bk_marker member = { .id = 1 };
    make_files();
    assert_false(bk_files_need_snapshot(&config, &member));
    assert_int_equal(rename("users.agreed.json", "users.json"), 0);
    assert_true(bk_files_need_snapshot(&config, &member));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_directory(users_that_may_not_belong_to_the_store_are_refused),
        in_directory(the_users_may_change_during_the_copy),
        in_directory(a_member_without_the_agreed_users_needs_a_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
