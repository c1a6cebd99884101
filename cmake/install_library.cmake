# The libraries and their headers: `cmake --install build --component library`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Weft)
set_target_properties(weft_policy_conformance PROPERTIES EXPORT_NAME policy_conformance)
set_target_properties(weft_arbiter_client PROPERTIES EXPORT_NAME arbiter_client)

install(TARGETS weft weft_policy_conformance weft_arbiter_client weft_runtime_headers weft_support
        EXPORT WeftTargets COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY arbiter/include/weft policies/include/weft runtime/include/weft
        TYPE INCLUDE COMPONENT library)
install(EXPORT WeftTargets NAMESPACE Weft:: DESTINATION ${package_folder} COMPONENT library)

write_basic_package_version_file(WeftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/WeftConfig.cmake ${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT library)
