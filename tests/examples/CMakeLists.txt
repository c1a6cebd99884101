weft_add_test(replicated_store_test SOURCES replicated_store_test.cc
              LIBRARIES replicated_store_parts weft_fixtures)
target_include_directories(replicated_store_test PRIVATE ..)
target_compile_options(replicated_store_test PRIVATE -O0)
add_dependencies(replicated_store_test replicated_store)

if(TARGET gateway)
  weft_add_test(gateway_test LABEL system SOURCES gateway_test.cc LIBRARIES weft_fixtures)
  add_dependencies(gateway_test gateway)
endif()
