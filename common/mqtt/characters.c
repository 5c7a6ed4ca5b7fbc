#include "common/mqtt/characters.h"

#include "common/mqtt/properties.h"

static bool is_disallowed(uint32_t point)
{
    return point < ' ' || (point >= 0x7F && point <= 0x9F) ||
           (point >= 0xFDD0 && point <= 0xFDEF) || (point & 0xFFFE) == 0xFFFE;
}

bool mqtt_text_disallowed(struct bytes text)
{
    if (words_printable(text))
        return false;
    for (size_t at = 0; at < text.len;) {
        uint32_t point = text.ptr[at++];
        point &= point < 0x80 ? 0x7F : point < 0xE0 ? 0x1F : point < 0xF0 ? 0x0F : 0x07;
        while (at < text.len && (text.ptr[at] & 0xC0) == 0x80)
            point = point << 6 | (text.ptr[at++] & 0x3FU);
        if (is_disallowed(point))
            return true;
    }
    return false;
}

bool mqtt_properties_disallowed(struct bytes encoded)
{
    for (struct mqtt_property p; mqtt_property_next(&encoded, &p);) {
        if (p.id != MQTT_PROP_CORRELATION_DATA &&
            (mqtt_text_disallowed(p.name) || mqtt_text_disallowed(p.value)))
            return true;
    }
    return false;
}
