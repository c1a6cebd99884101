# The system service: `cmake --install build --component arbiter`.
include(GNUInstallDirs)

install(TARGETS weft-arbiter COMPONENT arbiter)
# systemd looks in lib/, whatever the directory for libraries is called.
install(FILES systemd/weft-arbiter.service systemd/weft.slice DESTINATION lib/systemd/system
        COMPONENT arbiter)
install(FILES systemd/weft.sysusers DESTINATION lib/sysusers.d RENAME weft.conf COMPONENT arbiter)
install(FILES arbiter.toml DESTINATION ${CMAKE_INSTALL_DATADIR}/weft COMPONENT arbiter)
install(FILES systemd/memcached-weft.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/weft COMPONENT arbiter)

# The weft command, with what it preloads and starts: `--component tools`. It looks for them in
# ../lib/weft and ../libexec/weft.
install(TARGETS weft_cli COMPONENT tools)
install(TARGETS weft-batch-job DESTINATION libexec/weft COMPONENT tools)
install(TARGETS weft_host DESTINATION lib/weft COMPONENT tools)
