# The native parts of the Python package: JAX's handler, and under pip their place in the wheel.

add_library(fattn_xla MODULE xla/handler.cpp)
target_link_libraries(fattn_xla PRIVATE fattn)
set_target_properties(fattn_xla PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SKBUILD)
  # A wheel holds no symbolic links, so the library goes by its plain name.
  set_property(TARGET fattn PROPERTY VERSION)
  set_property(TARGET fattn PROPERTY SOVERSION)
  set_target_properties(fattn_xla PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS fattn fattn_cli fattn_xla DESTINATION fattn/native COMPONENT python)
endif()
