target_sources(weft-bench PRIVATE decisions.cc mixes.cc timing.cc)
target_link_libraries(weft-bench PRIVATE weft_arbiter_os)
