# The chart, the examples and the device plugin, without a cluster.
add_test(NAME Kubernetes.Plugin COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test-plugin)
add_test(NAME Kubernetes.Chart COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/chart_test.py)
set_tests_properties(Kubernetes.Chart PROPERTIES
  FIXTURES_REQUIRED "kubernetes_programs;promtool" SKIP_RETURN_CODE 77
  ENVIRONMENT "WEFT_BUILD_DIR=${PROJECT_BINARY_DIR};WEFT_VERSION=${PROJECT_VERSION}")
set_tests_properties(Kubernetes.Plugin Kubernetes.Chart PROPERTIES LABELS kubernetes TIMEOUT 900)
