/* The kinds of request that a slow or failing store may slow down or refuse. */
#pragma once

enum bk_request {
    BK_REQUEST_READ_ON,         /* more input from a peer whose last packet added to the store */
    BK_REQUEST_PUBLISH,         /* one that would be stored */
    BK_REQUEST_FIRE_WILL,       /* likewise */
    BK_REQUEST_STORE_WILL,      /* refused, it is held in memory until the store recovers */
    BK_REQUEST_RECEIPT,         /* a QoS 2 publish by a stored session */
    BK_REQUEST_CONNECT_CHANGE,  /* makes, removes or alters a stored session */
    BK_REQUEST_CONNECT_RESUME,  /* only takes one up again */
    BK_REQUEST_CONNECT_WILL,    /* needs the store for its will alone */
    BK_REQUEST_CONNECT_CLEAN,   /* needs it for nothing */
    BK_REQUEST_SUBSCRIBE,       /* changes a stored session's subscriptions */
    BK_REQUEST_SUBSCRIBE_AGAIN, /* repeats one */
    BK_REQUEST_UNSUBSCRIBE,
    BK_REQUEST_ADMINISTER, /* deletes or imports what is stored */

    /* The rest concern broker.db itself, also in a cluster. */
    BK_REQUEST_SPILL,     /* moves messages to disk; waiting, only for a publisher that it slows */
    BK_REQUEST_READ_BACK, /* brings them back, which writes their records again */
    BK_REQUEST_COUNT,
};

enum bk_verdict { BK_SERVE, BK_WAIT, BK_REFUSE };
