elx_component(elx_common
    DIRS base platform containers text mqtt history access schema config tls daemon
    LINK PkgConfig::openssl PkgConfig::uv PkgConfig::jsonc PkgConfig::crypt PkgConfig::xxhash
         Driver::csv Threads::Threads m)
