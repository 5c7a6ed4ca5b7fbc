/* The compiled form of a list. Private to the acl*.c files and their tests. */
#pragma once

#include "common/access/acl.h"
#include "common/access/interned.h"

/* In a pattern these stand for the placeholders. None occurs in UTF-8. An attribute's is followed
 * by the length of its name, and the name. */
enum {
    ACL_FIRST_MARK = 0xFC,
    ACL_MARK_ATTRIBUTE = ACL_FIRST_MARK,
    ACL_MARK_USERNAME,
    ACL_MARK_CLIENT_ID,
};
enum { ACL_NO_PLACEHOLDER = UINT32_MAX };

/* A filter with marks for its placeholders and without its final '#'. */
struct acl_pattern {
    struct bytes text;
    bool open;           /* a '#' followed; text is then empty or ends with '/' */
    bool covers_dollar;  /* even a leading wildcard matches '$' topics */
    bool skips_presence; /* it allows '$' topics, and does not spell out that branch */
};

/* Up to the first eight bytes of a topic or a pattern, padded with zeros. */
static inline uint64_t acl_first_bytes(struct bytes text)
{
    uint64_t word = 0;
    if (text.len >= sizeof word)
        memcpy(&word, text.ptr, sizeof word);
    else
        bytes_put((uint8_t *)&word, text);
    return word;
}

struct acl_entry {
    /* How every topic that it matches starts, which rules most entries out at a glance. */
    uint64_t first_bytes;
    uint64_t first_mask;
    struct acl_pattern pattern;
    /* Where the first level with a placeholder starts in the pattern, or ACL_NO_PLACEHOLDER. */
    uint32_t placeholder_level;
    uint16_t next_in_bucket;
    uint8_t checked_access; /* the directions in which it can match a topic */
    bool is_branch : 1;     /* plain levels and then '#', so a comparison of bytes decides */
    bool names_filter : 1;  /* exact, with wildcards */
    bool about_joining : 1; /* says who may join a shared subscription */
    struct acl_rule rule;
};

/* One allocation: the entries are followed by the buckets and the texts. */
struct acl {
    struct interned interned;
    size_t size;
    bool superuser;
    bool about_joining; /* some entry is */
    uint32_t bucket_mask;
    /* In a long list each rule is filed under the hash of its leading plain levels. A bucket holds
     * the index of its first rule, each rule that of the next, and the last one count. NULL in a
     * short list. */
    uint16_t *buckets;
    size_t depth; /* the most levels in any rule */
    size_t count;
    struct acl_entry entries[];
};
