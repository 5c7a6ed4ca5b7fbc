#include "brokerd/control/request/items.h"

#include "common/text/jsonx.h"

void bk_items_add(struct bk_items *items, struct json_object *item)
{
    buf_append(&items->text, items->count++ ? BYTES(",") : BYTES("["));
    buf_append(&items->text, jsonx_print(item));
    json_object_put(item);
}

struct json_object *bk_items_take(struct bk_items *items)
{
    struct json_object *array = json_object_new_array();
    if (items->count) {
        buf_append(&items->text, BYTES("]\0"));
        json_object_set_serializer(array, json_object_userdata_to_json_string, items->text.ptr,
                                   json_object_free_userdata);
    }
    *items = (struct bk_items){ 0 };
    return array;
}
