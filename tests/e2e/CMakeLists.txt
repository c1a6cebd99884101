weft_add_test(e2e_test SOURCES cores_test.cc memcached_test.cc modes_test.cc tools_test.cc LABEL system
              LIBRARIES weft_fixtures)
target_include_directories(e2e_test PRIVATE ..)
add_library(three_cpus MODULE three_cpus.c)
target_compile_definitions(three_cpus PRIVATE _GNU_SOURCE)
target_compile_definitions(e2e_test PRIVATE WEFT_THREE_CPUS="$<TARGET_FILE:three_cpus>")
add_dependencies(e2e_test three_cpus weft_cli weft-bench)

weft_add_test(clients_test SOURCES clients_test.cc LABEL system LIBRARIES weft_fixtures)
target_include_directories(clients_test PRIVATE ..)
add_dependencies(clients_test weft_cli weft-bench)

weft_add_test(redis_test SOURCES redis_test.cc LABEL system LIBRARIES weft_fixtures)
target_include_directories(redis_test PRIVATE ..)
add_dependencies(redis_test weft_cli)

weft_add_test(memcached_limits_test SOURCES memcached_limits_test.cc LABEL system
              LIBRARIES weft_fixtures)
target_include_directories(memcached_limits_test PRIVATE ..)
add_dependencies(memcached_limits_test weft_cli)

weft_add_test(redis_family_test SOURCES redis_failover_test.cc redis_io_threads_test.cc LABEL system
              LIBRARIES weft_fixtures FIXTURE newer_servers)
target_include_directories(redis_family_test PRIVATE ..)
add_dependencies(redis_family_test weft_cli)

weft_add_test(operating_test
              SOURCES outage_test.cc postgres_test.cc steering_test.cc web_servers_test.cc
              LABEL system LIBRARIES weft_fixtures)
target_include_directories(operating_test PRIVATE ..)
add_dependencies(operating_test weft_cli weft_container_files)

weft_add_test(held_writes_test SOURCES held_writes_test.cc LABEL system LIBRARIES weft_fixtures)
target_include_directories(held_writes_test PRIVATE ..)
add_dependencies(held_writes_test weft_cli)

foreach(program awkward_program awkward_program_rseq)
  add_executable(${program} awkward_program.c)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
endforeach()
target_compile_definitions(awkward_program_rseq PRIVATE USES_RSEQ)
weft_add_test(launch_test SOURCES launch_test.cc LABEL system LIBRARIES weft_fixtures)
target_include_directories(launch_test PRIVATE ..)
add_dependencies(launch_test weft_cli awkward_program awkward_program_rseq)

weft_add_test(images_test SOURCES images_test.cc LABEL system LIBRARIES weft_fixtures
              FIXTURE newer_servers)
target_include_directories(images_test PRIVATE ..)
add_dependencies(images_test weft_cli weft_container_files awkward_program)
