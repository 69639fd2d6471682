add_executable(fuzz targets.cc)
target_link_libraries(fuzz PRIVATE xla_doctor)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
