/* Runs a cmocka test in an empty directory of its own. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/testing/test_cmocka.h"

static inline int enter_directory(void **state)
{
    *state = mem_strdup("/tmp/elx-unit-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static inline int remove_entry(const char *path, const struct stat *info, int kind,
                               struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static inline int remove_directory(void **state)
{
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

#define in_directory(test) cmocka_unit_test_setup_teardown(test, enter_directory, remove_directory)
