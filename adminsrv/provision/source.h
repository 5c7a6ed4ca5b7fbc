/* The files that `provision` names: itself, or the *.json in that folder. */
#pragma once

#include "common/base/buf.h"
#include "common/schema/field.h"

/* Adds their paths, in the order of their names. A folder with none is a fault. */
bool adm_source_list(const char *source, struct text_list *paths, struct fault *fault);

/* Changes whenever one of those files or of others does, or one comes or goes. It reads no file. */
uint64_t adm_source_stamp(const char *source, const struct text_list *others);
