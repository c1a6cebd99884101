set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED COMPONENTS context)

target_sources(weft-bench PRIVATE floors.cc primitives.cc results.cc two_cores.cc weft_cases.cc)
target_link_libraries(weft-bench PRIVATE weft Boost::context)
