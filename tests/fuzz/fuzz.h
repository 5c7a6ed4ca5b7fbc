/* What the fuzz targets share. A target defines fuzz_one(), and aborts where something is wrong. */
#pragma once

#include <stdlib.h>

#include "common/base/buf.h"
#include "common/base/fault.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

void fuzz_one(struct bytes input);

/* libFuzzer's entry, which replay.c calls too. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* At the start of a line, has the linker send all calls of a function to __wrap_NAME, which
 * follows. This is how a target keeps its input from reaching the network or the machine's files.
 */
#define STAND_IN(name) __typeof__(name) __wrap_##name

/* These take something off *in, and give what there is where it is too short. */
struct bytes fuzz_take(struct bytes *in, size_t len);
/* What precedes the first sign; the sign goes too. */
struct bytes fuzz_until(struct bytes *in, char sign);
/* One byte as a number below count, such that the digit '3' is 3. */
size_t fuzz_pick(struct bytes *in, size_t count);
#define FUZZ_ANY(in, array) ((array)[fuzz_pick(in, ARRAY_LEN(array))])

/* A target with several parsers: the input's first line names the one that gets the rest. */
struct fuzz_parser {
    const char *name;
    void (*run)(struct bytes input);
};

void fuzz_dispatch(struct bytes input, const struct fuzz_parser *parsers, size_t count);

/* A copy without spare room or a NUL, so that reading past it is caught. Released with free(). */
uint8_t *fuzz_copy(struct bytes data);
/* JSON that the target itself holds. The caller owns the result. */
struct json_object *fuzz_json(const char *text);
/* A directory of this process's own, removed at the end if it is empty. */
const char *fuzz_scratch(void);

/* A refusal says something, in valid text. */
void fuzz_check_fault(const struct fault *fault);
/* value prints as JSON that reads back the same. */
void fuzz_check_json(struct json_object *value);
