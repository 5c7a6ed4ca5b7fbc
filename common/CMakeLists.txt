elx_component(elx_common
    DIRS . platform
    LINK PkgConfig::openssl PkgConfig::uv PkgConfig::jsonc PkgConfig::crypt Threads::Threads m)
