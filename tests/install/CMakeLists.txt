add_test(NAME Install.AThirdPartyChecksItsPolicy
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/use-installed ${PROJECT_BINARY_DIR})
set_tests_properties(Install.AThirdPartyChecksItsPolicy PROPERTIES LABELS unit TIMEOUT 300)

# Never built here; it puts the file in the compile commands, for clang-tidy.
add_library(install_consumer OBJECT EXCLUDE_FROM_ALL consumer/check_policy.cc)
target_link_libraries(install_consumer PRIVATE weft_policy_conformance)
