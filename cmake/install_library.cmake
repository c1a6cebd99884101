# The libraries and their headers: `cmake --install build --component library`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set_target_properties(weft_shared PROPERTIES EXPORT_NAME shared)
set_target_properties(weft_policy_conformance PROPERTIES EXPORT_NAME policy_conformance)
write_basic_package_version_file(WeftConfigVersion.cmake COMPATIBILITY SameMajorVersion)

set(private_libraries -lboost_context)
if(WEFT_LIBURING)
  list(APPEND private_libraries -luring)
endif()
# A C compiler does not add the C++ library by itself.
list(APPEND private_libraries -lstdc++ -lm -pthread)
list(JOIN private_libraries " " private_libraries)

# Adds `component`, with its libraries in `folder`. Further arguments go to each install().
function(weft_install_library component folder)
  set(options COMPONENT ${component} ${ARGN})
  install(TARGETS weft weft_shared weft_clients weft_policy_conformance EXPORT ${component}
          DESTINATION ${folder} ${options} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY arbiter/include/weft policies/include/weft runtime/include/weft
                    integrations/clients/include/weft TYPE INCLUDE ${options})
  if(TARGET weft_tls)
    install(TARGETS weft_tls EXPORT ${component} DESTINATION ${folder} ${options}
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY tls/include/weft TYPE INCLUDE ${options})
    configure_file(cmake/weft-tls.pc.in pkgconfig/${component}/weft-tls.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${component}/weft-tls.pc
            DESTINATION ${folder}/pkgconfig ${options})
  endif()
  install(FILES runtime/gdb/weft_gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/weft ${options})
  install(EXPORT ${component} FILE WeftTargets.cmake NAMESPACE Weft::
          DESTINATION ${folder}/cmake/Weft ${options})
  install(FILES cmake/WeftConfig.cmake ${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake
          DESTINATION ${folder}/cmake/Weft ${options})

  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full)
  file(RELATIVE_PATH pc_to_headers ${full}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/weft.pc.in pkgconfig/${component}/weft.pc @ONLY)
  configure_file(cmake/weft-clients.pc.in pkgconfig/${component}/weft-clients.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${component}/weft-clients.pc
          DESTINATION ${folder}/pkgconfig ${options})
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${component}/weft.pc DESTINATION ${folder}/pkgconfig
          ${options})
endfunction()

weft_install_library(library ${CMAKE_INSTALL_LIBDIR})
# The same in Debian's layout, so that the packages can be made from any build folder.
weft_install_library(multiarch_library lib/${CMAKE_LIBRARY_ARCHITECTURE} EXCLUDE_FROM_ALL)
