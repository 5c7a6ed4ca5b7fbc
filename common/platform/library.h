/* Libraries that are loaded at first use, so that a feature that is off keeps none in memory. A
 * file lists the functions that it calls, and calls them through the table that this makes:
 *
 *     #define FUNCTIONS(X) X(mysql_init) X(mysql_close)
 *     LIBRARY(libmariadb, FUNCTIONS);
 *
 *     if (library_load(&libmariadb.library, fault))
 *         mysql = libmariadb.mysql_init(NULL);
 *
 * The name is that of an elx_driver() in deploy/cmake/libraries.cmake, which finds the file. With
 * ELX_LINK_DRIVERS, as on Windows, the linker fills in the table and loading does nothing. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "common/base/fault.h"

struct library {
    const char *file;
    const char *const *names; /* ends with NULL */
    void *functions;          /* a pointer for each name */
    atomic_bool loaded;
};

/* For any thread that may block. A library stays loaded; after a failure the next call tries again.
 */
bool library_load(struct library *library, struct fault *fault);

#define LIBRARY_POINTER(function) __typeof__(function) *(function);
#define LIBRARY_TABLE(FUNCTIONS)   \
    struct {                       \
        FUNCTIONS(LIBRARY_POINTER) \
        struct library library;    \
    }

#ifdef ELX_LINK_DRIVERS
#define LIBRARY_ADDRESS(function) function,
#define LIBRARY(name, FUNCTIONS) \
    static LIBRARY_TABLE(FUNCTIONS)(name) = { FUNCTIONS(LIBRARY_ADDRESS){ .loaded = true } }
#else
#define LIBRARY_NAME(function) #function,
#define LIBRARY(name, FUNCTIONS)                                                \
    extern const char name##_file[];                                            \
    static const char *const name##_names[] = { FUNCTIONS(LIBRARY_NAME) NULL }; \
    static LIBRARY_TABLE(FUNCTIONS)(                                            \
        name) = { .library = { name##_file, name##_names, &(name), false } }
#endif
