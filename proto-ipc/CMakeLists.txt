elx_component(elx_ipc
    DIRS reasons rpc websocket query model model/base model/access model/auth document
    LINK elx_common PkgConfig::pcre2 PkgConfig::sqlite m ${NNG_LIBRARY})
