cmake_minimum_required(VERSION 3.16)
project(run C)

# The linker takes from the library only the model, and none of its tests.
file(GLOB sources *_*.c)
add_library(model STATIC ${sources})
add_executable(run run.c)
target_link_libraries(run model $<$<NOT:$<C_COMPILER_ID:MSVC>>:m>)
