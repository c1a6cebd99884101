# What a server needs, in two components. `arbiter` is the system service, and `tools` the weft
# command with what it preloads and starts.
include(GNUInstallDirs)

# Installs systemd/NAME.in with the programs' folder for @bin@, and the host library for @host@.
# That waits until the installation, because `cmake --install --prefix` may name another prefix.
# The unit is written straight to its place, so that installations can run side by side.
function(weft_install_unit name destination component)
  install(CODE "
    set(bin \"${CMAKE_INSTALL_BINDIR}\")
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
    cmake_path(ABSOLUTE_PATH bin BASE_DIRECTORY \"\${prefix}/\" NORMALIZE)
    cmake_path(SET host NORMALIZE \"\${bin}/../lib/weft/libweft-host.so\")
    set(unit \"${destination}/${name}\")
    cmake_path(ABSOLUTE_PATH unit BASE_DIRECTORY \"\${prefix}/\" NORMALIZE)
    message(STATUS \"Installing: \$ENV{DESTDIR}\${unit}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/${name}.in\" \"\$ENV{DESTDIR}\${unit}\"
                   @ONLY NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${unit}\")" COMPONENT ${component})
endfunction()

# systemd looks in lib/, whatever the folder for libraries is called.
set(units lib/systemd/system)
set(data ${CMAKE_INSTALL_DATADIR}/weft)

install(TARGETS weft-arbiter COMPONENT arbiter)
weft_install_unit(weft-arbiter.service ${units} arbiter)
install(FILES systemd/weft.slice DESTINATION ${units} COMPONENT arbiter)
install(FILES systemd/weft.sysusers DESTINATION lib/sysusers.d RENAME weft.conf COMPONENT arbiter)
install(FILES systemd/weft.tmpfiles DESTINATION lib/tmpfiles.d RENAME weft.conf COMPONENT arbiter)
install(FILES arbiter.toml DESTINATION ${data} COMPONENT arbiter)
# The arbiter looks for these in ../lib/weft/container.
if(TARGET weft_container)
  install(TARGETS weft_preload weft_container DESTINATION lib/weft/container COMPONENT arbiter)
endif()
install(FILES man/weft-arbiter.toml.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5 COMPONENT arbiter)

# weft looks for these two in ../libexec/weft and ../lib/weft.
install(TARGETS weft-batch-job DESTINATION libexec/weft COMPONENT tools)
install(TARGETS weft_host DESTINATION lib/weft COMPONENT tools)
install(TARGETS weft_cli COMPONENT tools)
weft_install_unit(weft-metrics.service ${units} tools)
install(FILES monitoring/alerts.yml monitoring/dashboard.json DESTINATION ${data}/monitoring
        COMPONENT tools)
foreach(service haproxy memcached nginx redis-sentinel redis-server)
  weft_install_unit(${service}-weft.conf ${data} tools)
endforeach()
foreach(program weft weft-arbiter)
  install(FILES completion/weft.bash RENAME ${program} COMPONENT tools
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

# Builds all that is installed, and no test or benchmark.
add_custom_target(weft_product ALL)
add_dependencies(weft_product weft weft_shared weft_clients weft_policy_conformance weft-arbiter
                              weft_cli weft_container_files weft_tls)

# Adds the man page PROGRAM.SECTION, whose commands and flags come from the target's --help.
function(weft_install_man_page target program section component)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/man)
  set(page ${program}.${section})
  add_custom_command(OUTPUT ${page}
    COMMAND ${source}/fill-in ${source}/${page}.in ${page} ${CMAKE_CROSSCOMPILING_EMULATOR}
            $<TARGET_FILE:${target}>
    DEPENDS ${target} man/fill-in man/${page}.in VERBATIM)
  target_sources(weft_product PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${page})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  weft_install_man_page(weft-arbiter weft-arbiter 8 arbiter)
  weft_install_man_page(weft_cli weft 1 tools)
endif()
