# It stands for a stock server, so it links no part of the runtime.
add_executable(differential_server
  server/blocking_io.cc server/catcher.cc server/connection.cc server/credentials.cc
  server/director.cc server/endings.cc server/exec_family.cc
  server/held_endings.cc server/held_failures.cc server/held_order.cc server/held_threads.cc
  server/main.cc server/own_signals.cc server/programs.cc server/record.cc
  server/signal_delivery.cc server/signal_masks.cc server/synchronization.cc
  server/thread_lives.cc server/thread_state.cc server/timeouts.cc server/worker.cc)
target_link_libraries(differential_server PRIVATE weft_support)
# The scenes call the fortified names themselves, besides the plain ones.
target_compile_options(differential_server PRIVATE -O0 -U_FORTIFY_SOURCE)

weft_add_test(differential_test SOURCES differential_test.cc LABEL system LIBRARIES weft_fixtures)
target_include_directories(differential_test PRIVATE ..)
add_dependencies(differential_test differential_server weft_cli weft_container_files)
