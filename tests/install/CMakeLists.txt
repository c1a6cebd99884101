# Each is a script that takes the build folder. Status 77 stands for a missing tool or privilege.
function(add_install_test name script)
  add_test(NAME Install.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR})
  set_tests_properties(Install.${name} PROPERTIES LABELS install SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

add_install_test(Abi check-abi)
add_install_test(AThirdPartyLinksEachWay link-installed)
add_install_test(ToolsRunWithoutTheBuildFolder run-installed)
add_install_test(ManPagesAndCompletion check-help)
add_install_test(Manual check-manual)
add_install_test(Sanitizers check-sanitizers)
add_install_test(Packages check-packages)
set_tests_properties(Install.Packages PROPERTIES FIXTURES_SETUP packages)

# Never built here; it puts the files in the compile commands, for clang-tidy.
add_library(install_consumer OBJECT EXCLUDE_FROM_ALL consumer/count.c consumer/cpp/check_policy.cc
                                                     consumer/client_library.c consumer/load_late.c
                                                     consumer/main.c consumer/sanitized.cc
                                                     consumer/sanitized_client.cc consumer/use_client.c)
target_link_libraries(install_consumer PRIVATE weft_clients weft_policy_conformance)
if(TARGET weft_tls)
  target_sources(install_consumer PRIVATE consumer/cpp/use_tls.cc)
  target_link_libraries(install_consumer PRIVATE weft_tls)
endif()
