# Linked ahead of the C library, the host library interposes just as it does when preloaded.
weft_add_test(host_test SOURCES host_test.cc LIBRARIES weft_host)

weft_add_test(memcached_command_line_test SOURCES memcached_command_line_test.cc
              LIBRARIES weft_memcached)
