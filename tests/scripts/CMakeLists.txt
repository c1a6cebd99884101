add_test(NAME Scripts.CheckLayers COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/check_layers_test.py)
set_tests_properties(Scripts.CheckLayers PROPERTIES LABELS unit TIMEOUT 120)
