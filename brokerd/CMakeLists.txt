if(NOT WIN32)
    set(cluster_parts cluster/base cluster/nats cluster/log cluster/snapshot)
    set(cluster_driver Driver::nats)
endif()

elx_component(elx_brokerd
    DIRS . app base net net/system net/wire sql presence rules store bridge history
         auth auth/source auth/jwt auth/sql
         core core/api core/base core/message core/account core/outbox core/queue core/session
         core/loops core/route core/client core/restore core/replica
         control control/request control/config control/status control/traffic control/sinks
         sink sink/target web cluster ${cluster_parts}
    LINK elx_ipc PkgConfig::sqlite PkgConfig::xxhash Driver::curl Driver::jwt Driver::mariadb
         Driver::pq ${cluster_driver})

add_executable(brokerd main.c)
target_link_libraries(brokerd PRIVATE elx_brokerd)
