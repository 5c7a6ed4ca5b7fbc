/* The Disallowed Unicode code points: controls and non-characters (5.0 section 1.5.4). A receiver
 * may hang up on one, and would again at each redelivery (section 5.4.9). */
#pragma once

#include "common/base/bytes.h"

/* text is well-formed UTF-8. */
bool mqtt_text_disallowed(struct bytes text);
/* Whether any text among properties that have been checked holds one. */
bool mqtt_properties_disallowed(struct bytes encoded);
