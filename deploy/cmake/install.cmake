# What `cmake --install` puts under any prefix. The programs find each other in one directory.

include(GNUInstallDirs)

install(TARGETS elxmqttbroker brokerd adminsrv elxmqttctl elxmqttbench)
install(FILES deploy/manual/elxmqttctl.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES deploy/manual/elxmqttctl.bash RENAME elxmqttctl
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(DIRECTORY docs/ DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(DIRECTORY deploy/monitoring deploy/nginx deploy/systemd DESTINATION "${CMAKE_INSTALL_DOCDIR}/examples")
