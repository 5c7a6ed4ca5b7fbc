#include "brokerd/sink/attributes.h"

#include <openssl/crypto.h>

#include "common/mqtt/properties.h"

struct bytes bk_attributes_pack(const struct rights *rights, const struct text_list *names,
                                struct buf *out)
{
    struct buf properties = { 0 };
    for (size_t i = 0; i < names->count; i++) {
        struct bytes value = rights_attribute(rights, bytes_str(names->items[i]));
        if (value.len)
            mqtt_add_user_property(&properties, bytes_str(names->items[i]), value);
    }
    out->len = 0;
    if (properties.len) {
        size_t size = 2 * properties.len + 1;
        OPENSSL_buf2hexstr_ex((char *)buf_reserve(out, size), size, NULL, properties.ptr,
                              properties.len, 0);
        out->len = size - 1;
    }
    buf_deinit(&properties);
    return buf_bytes(out);
}

struct bytes bk_attributes_unpack(struct bytes packed, struct buf *out)
{
    out->len = 0;
    for (size_t i = 0; i + 1 < packed.len; i += 2)
        *BUF_PUSH(out, uint8_t) = (uint8_t)((unsigned)OPENSSL_hexchar2int(packed.ptr[i]) << 4 |
                                            (unsigned)OPENSSL_hexchar2int(packed.ptr[i + 1]));
    return buf_bytes(out);
}
