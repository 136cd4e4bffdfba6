cmake_minimum_required(VERSION 3.18)
project(gpuasm LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(GPUASM_SANITIZE "Build under AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(GPUASM_SANITIZE)
  add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=undefined -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB engine_sources CONFIGURE_DEPENDS native/engine/*.cpp native/amd/*.cpp)
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC native)
target_compile_options(engine PUBLIC -Wall -Wextra)

# Builds the module gpuasm.PACKAGE.NAME from the files that match the remaining arguments.
function(add_module package name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  nanobind_add_module(${name} STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
  target_link_libraries(${name} PRIVATE engine)
  install(TARGETS ${name} LIBRARY DESTINATION gpuasm/${package})
endfunction()

add_module(isa _engine native/bindings/*.cpp)
add_module(isa _scans native/scans/*.cpp)
add_module(elf _tables native/elf/tables.cpp)
add_module(source _reader native/source/*.cpp)
target_link_libraries(_reader PRIVATE Threads::Threads)
add_module(program _flow native/program/*.cpp)
add_module(program _graph native/graph/*.cpp)
add_module(amd/binary _yaml native/amd/metadata/yaml.cpp)
add_module(nvidia/binary _decoded native/nvidia/decode/*.cpp)
add_module(nvidia/hazards _pipeline native/nvidia/hazards/*.cpp)

add_module(emulator _machine native/emulator/*.cpp)
target_link_libraries(_machine PRIVATE Threads::Threads)
# Every operation must round by itself. No flag or errno is read, so loops over lanes may be vectorised.
target_compile_options(_machine PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
foreach(file floats integers lanes products races registers transfers)
  set_source_files_properties(native/emulator/${file}.cpp PROPERTIES COMPILE_OPTIONS -O3)
endforeach()

# pip compiles the Python of an ordinary install. Where Python may not write bytecode as it runs, an editable
# one would compile its imports at each start, which takes longer than most commands do.
if(SKBUILD_STATE STREQUAL "editable")
  execute_process(COMMAND ${Python_EXECUTABLE} -m compileall -q ${CMAKE_SOURCE_DIR}/src)
endif()
