# A third party's project, which knows Weft only as it is installed.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

find_package(Weft REQUIRED)
add_executable(check_policy check_policy.cc)
target_link_libraries(check_policy PRIVATE Weft::policy_conformance)
