/* Debian's source of libjwt leaves out its base64 code. These are its two functions, on OpenSSL. */
#pragma once

#include <openssl/evp.h>
#include <string.h>

/* Ends text with a NUL. */
static inline void jwt_Base64encode(char *text, const char *data, int len)
{
    EVP_EncodeBlock((unsigned char *)text, (const unsigned char *)data, len);
}

/* Returns the length of data, or 0 for text that is not base64. */
static inline int jwt_Base64decode(char *data, const char *text)
{
    int text_len = (int)strlen(text);
    int len = EVP_DecodeBlock((unsigned char *)data, (const unsigned char *)text, text_len);
    /* OpenSSL counts a byte for each sign of padding. */
    while (len > 0 && text[--text_len] == '=')
        len--;
    return len > 0 ? len : 0;
}
