# The same in C++.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

find_package(Weft REQUIRED)

add_executable(check_policy check_policy.cc)
target_link_libraries(check_policy PRIVATE Weft::policy_conformance)

add_executable(count_primes ../../../../examples/count_primes.cc)
target_link_libraries(count_primes PRIVATE Weft::shared)
