add_test(NAME Kubernetes.Programs
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetch-programs ${PROJECT_BINARY_DIR})
set_tests_properties(Kubernetes.Programs PROPERTIES FIXTURES_SETUP kubernetes_programs
                     LABELS kubernetes SKIP_RETURN_CODE 77 TIMEOUT 900)

add_test(NAME Kubernetes.Image COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-image ${PROJECT_BINARY_DIR})
set_tests_properties(Kubernetes.Image PROPERTIES FIXTURES_SETUP kubernetes_image
                     FIXTURES_REQUIRED kubernetes_programs
                     LABELS kubernetes SKIP_RETURN_CODE 77 TIMEOUT 900)

add_test(NAME Kubernetes.Cluster
         COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/cluster_test.py ${PROJECT_BINARY_DIR})
set_tests_properties(Kubernetes.Cluster PROPERTIES
                     FIXTURES_REQUIRED "guest_image;kubernetes_programs;kubernetes_image"
                     LABELS kubernetes SKIP_RETURN_CODE 77 TIMEOUT 1800)
