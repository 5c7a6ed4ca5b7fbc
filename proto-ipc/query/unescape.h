#pragma once

/* Rewrites valid JSON in place, without the escapes that it does not need. SQLite 3.40 compares
 * names as they are written, so it would not find "\u6e29\u5ea6" as 温度, and it ends a string at
 * \u0000. That one, and half a surrogate pair, become U+FFFD. */
void query_unescape_json(char *json);
