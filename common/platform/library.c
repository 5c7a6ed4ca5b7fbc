#include "common/platform/library.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

static uv_mutex_t loading;

static void init_lock(void)
{
    if (uv_mutex_init(&loading) != 0)
        abort();
}

static bool fill_in(struct library *library, struct fault *fault)
{
    uv_lib_t handle;
    bool ok = uv_dlopen(library->file, &handle) == 0;
    for (size_t i = 0; ok && library->names[i]; i++) {
        void *function = NULL;
        ok = uv_dlsym(&handle, library->names[i], &function) == 0;
        memcpy((char *)library->functions + i * sizeof function, &function, sizeof function);
    }
    if (ok)
        return true;
    fault_format(fault, FAULT_UNAVAILABLE, "cannot load the library %s; install it (%s)",
                 library->file, uv_dlerror(&handle));
    uv_dlclose(&handle);
    return false;
}

bool library_load(struct library *library, struct fault *fault)
{
    static uv_once_t once = UV_ONCE_INIT;
    if (library->loaded)
        return true;
    uv_once(&once, init_lock);
    uv_mutex_lock(&loading);
    bool loaded = library->loaded || fill_in(library, fault);
    library->loaded = loaded;
    uv_mutex_unlock(&loading);
    return loaded;
}
