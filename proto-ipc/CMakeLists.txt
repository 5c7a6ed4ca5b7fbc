elx_component(elx_ipc DIRS . model LINK elx_common PkgConfig::pcre2 ${NNG_LIBRARY})
