if(TARGET weft_tls)
  weft_add_test(tls_test SOURCES tls_test.cc LIBRARIES weft weft_tls weft_child_process)
endif()
