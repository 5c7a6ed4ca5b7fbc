#pragma once

/* Lets the event loop go before the calling thread. Where the system declines, nothing changes. */
void bk_lower_thread_priority(void);
