elx_component(elx_ipc
    DIRS reasons rpc websocket model document
    LINK elx_common PkgConfig::pcre2 ${NNG_LIBRARY})
