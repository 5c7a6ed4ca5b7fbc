#include "adminsrv/csv/hashing.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

enum { MAX_THREADS = 16, ROWS_PER_THREAD = 2 };

struct batch {
    const struct adm_hashing *hashing;
    struct adm_user_row *rows[MAX_THREADS * ROWS_PER_THREAD];
    size_t count;
    atomic_size_t next;
};

static struct bytes password_of(const struct adm_hashing *hashing, const struct adm_user_row *row)
{
    return bytes_str(adm_user_file_cell(hashing->file, row, ADM_COLUMN_PASSWORD));
}

static bool needs_work(const struct adm_hashing *hashing, const struct adm_user_row *row)
{
    return password_of(hashing, row).len && (row->hash || !hashing->dry_run);
}

void adm_hashing_begin(struct adm_hashing *hashing, struct adm_user_file *file, bool dry_run)
{
    *hashing = (struct adm_hashing){ .file = file, .dry_run = dry_run };
    for (size_t i = 0; i < file->row_count; i++)
        hashing->total += needs_work(hashing, &file->rows[i]);
}

static void work(void *context)
{
    struct batch *batch = context;
    for (size_t i; (i = batch->next++) < batch->count;) {
        struct adm_user_row *row = batch->rows[i];
        struct bytes password = password_of(batch->hashing, row);
        if (row->hash && password_verify(row->hash, password))
            continue;
        free(row->hash);
        row->hash = batch->hashing->dry_run ? NULL : password_hash(password);
    }
}

void adm_hashing_step(struct adm_hashing *hashing)
{
    size_t cores = uv_available_parallelism();
    size_t wanted = cores > MAX_THREADS ? MAX_THREADS : cores - (cores > 1);
    struct batch batch = { .hashing = hashing };
    while (batch.count < wanted * ROWS_PER_THREAD && hashing->next_row < hashing->file->row_count) {
        struct adm_user_row *row = &hashing->file->rows[hashing->next_row++];
        if (needs_work(hashing, row))
            batch.rows[batch.count++] = row;
    }
    uv_thread_t threads[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && uv_thread_create(&threads[started], work, &batch) == 0)
        started++;
    work(&batch);
    while (started)
        uv_thread_join(&threads[--started]);
    hashing->done += batch.count;
}
