# The same in C++.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

find_package(Weft REQUIRED)

add_executable(check_policy check_policy.cc)
target_link_libraries(check_policy PRIVATE Weft::policy_conformance)

add_executable(count_primes ../../../../examples/count_primes.cc)
target_link_libraries(count_primes PRIVATE Weft::shared)

if(TARGET Weft::tls)
  add_executable(static_tls use_tls.cc)
  target_link_libraries(static_tls PRIVATE Weft::weft Weft::tls)
  add_executable(shared_tls use_tls.cc)
  target_link_libraries(shared_tls PRIVATE Weft::tls Weft::shared)
endif()
