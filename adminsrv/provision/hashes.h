/* The hashes of a declaration's plain passwords. A new hash would disconnect its user, so the
 * stored one is kept for as long as it fits. */
#pragma once

#include "adminsrv/base/app.h"
#include "adminsrv/provision/declaration.h"

/* Starts zeroed, and lasts from one application to the next. */
struct adm_hashes {
    struct buf plains; /* of struct adm_plain, as the last adm_hashes_fill() left them */
};

/* Gives each entry with a plain password its hash. That takes 0.1 s for each one that neither the
 * last call nor a seal knows. Returns false only once app is stopping. */
bool adm_hashes_fill(struct adm_hashes *hashes, struct adm_declaration *declaration,
                     struct adm_app *app);
void adm_hashes_deinit(struct adm_hashes *hashes);
