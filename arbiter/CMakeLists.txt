add_library(weft_arbiter_client STATIC client/client.cc client/session.cc protocol/channel.cc
                                       protocol/messages.cc)
target_include_directories(weft_arbiter_client PUBLIC include PRIVATE .)
target_link_libraries(weft_arbiter_client PRIVATE weft_support)

if(NOT WEFT_BUILD_TOOLS)
  return()
endif()

add_library(weft_arbiter_control STATIC control/control.cc control/status_text.cc)
target_include_directories(weft_arbiter_control PUBLIC control/include PRIVATE .)
target_link_libraries(weft_arbiter_control PUBLIC weft_arbiter_client weft_support)
