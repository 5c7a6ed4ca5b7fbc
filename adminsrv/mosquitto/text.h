/* Reads the lines and words of Mosquitto's files, and writes the report's notes. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

void adm_mosq_note(struct mosq_import *import, enum mosq_note kind, const struct mosq_line *line,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Moves line on to the next one of *rest that is neither blank nor a comment. line starts zeroed
 * but for its file. */
bool adm_mosq_next_line(struct mosq_import *import, struct bytes *rest, struct mosq_line *line);
/* Takes a line, which ends in LF, CRLF or CR, off *rest. */
struct bytes adm_mosq_take_line(struct bytes *rest);
/* Takes a word, and the blanks after it, off *text. */
struct bytes adm_mosq_word(struct bytes *text);
/* Takes what precedes the first sign, and the sign, off *text; all of it if there is none. */
struct bytes adm_mosq_until(struct bytes *text, char sign);
struct bytes adm_mosq_trim(struct bytes text);
/* Mosquitto reads only the words that it needs, so people end lines with "# a remark". */
struct bytes adm_mosq_before_remark(struct bytes text);
bool adm_mosq_is(struct bytes word, const char *expected);
bool adm_mosq_holds(struct bytes text, const char *part);
/* Whether word is among those of list, which has a blank between them. */
bool adm_mosq_is_among(struct bytes word, const char *list);
/* These read all of line->text, and note an error where they fail. */
bool adm_mosq_read_flag(struct mosq_import *import, const struct mosq_line *line, bool *out);
bool adm_mosq_read_number(struct mosq_import *import, const struct mosq_line *line, int64_t min,
                          int64_t max, int64_t *out);
