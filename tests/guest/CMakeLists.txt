# It takes over the machine, so ctest runs it only inside the guest.
add_executable(machine_test machine.cc machine_test.cc)
target_compile_options(machine_test PRIVATE -O1)
target_link_libraries(machine_test PRIVATE weft_arbiter_rig)
add_dependencies(machine_test arbiter_system_test weft-matrix-job)
