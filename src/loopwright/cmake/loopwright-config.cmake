# find_package(loopwright CONFIG) defines loopwright_add_library. See docs/building.md.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(loopwright_FOUND FALSE)
  set(loopwright_NOT_FOUND_MESSAGE "loopwright needs CMake 3.21 or later")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.21...3.31)

# The first Python that has loopwright: the project's own, that of the environment in which this
# file lies (under share/ or under site-packages/), or one on the PATH.
function(_loopwright_find_python)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(candidates ${LOOPWRIGHT_PYTHON})
  if(NOT candidates)
    set(candidates ${Python_EXECUTABLE} ${Python3_EXECUTABLE}
      "${here}/../../../bin/python3" "${here}/../../../../../bin/python3" python3 python)
  endif()
  foreach(candidate IN LISTS candidates)
    execute_process(
      COMMAND "${candidate}" -P -c "import loopwright.cli, sys; print(sys.executable, end='')"
      RESULT_VARIABLE failed OUTPUT_VARIABLE found ERROR_QUIET)
    if(NOT failed)
      set(LOOPWRIGHT_PYTHON "${found}" CACHE FILEPATH "A Python that has loopwright" FORCE)
      return()
    endif()
  endforeach()
  set(loopwright_FOUND FALSE PARENT_SCOPE)
  set(loopwright_NOT_FOUND_MESSAGE
    "no Python with loopwright was found: name one with -DLOOPWRIGHT_PYTHON=PATH" PARENT_SCOPE)
endfunction()
_loopwright_find_python()

# loopwright_add_library(NAME [STATIC | SHARED | OBJECT] [SOURCES] FILE.py...
#     [CUDA] [ARCH sm_80] [MACHINE avx2] [EXO_ABI] [PYTHONPATH DIR...] [DEPENDS FILE...])
#
# A library of the procs that the files export. Whatever links to it can include NAME.h.
function(loopwright_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg
    "STATIC;SHARED;OBJECT;CUDA;EXO_ABI" "ARCH;MACHINE" "SOURCES;PYTHONPATH;DEPENDS")
  set(files "")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS arg_SOURCES)
    if(file MATCHES "^[A-Z_]+$")
      message(FATAL_ERROR "loopwright_add_library(${name}) has no option ${file}")
    endif()
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    list(APPEND files "${file}")
  endforeach()
  if(NOT files)
    message(FATAL_ERROR "loopwright_add_library(${name}) needs at least one Python file")
  endif()

  set(home "${CMAKE_CURRENT_BINARY_DIR}/loopwright/${name}")
  set(stem "${home}/${name}")
  if(arg_CUDA OR arg_ARCH)
    if(NOT arg_ARCH)
      set(arg_ARCH sm_80)
    endif()
    set(language CUDA)
    set(options --target cuda --arch ${arg_ARCH})
    set(generated "${stem}.cu" "${stem}.h")
  else()
    set(language C)
    set(options --target c)
    set(generated "${stem}.c" "${stem}.h")
  endif()
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT language IN_LIST languages)
    message(FATAL_ERROR "loopwright_add_library(${name}) needs enable_language(${language})")
  endif()
  if(arg_MACHINE)
    list(APPEND options --machine ${arg_MACHINE})
  endif()
  if(arg_EXO_ABI)
    list(APPEND options --exo-abi)
  endif()
  foreach(directory IN LISTS arg_PYTHONPATH)
    list(APPEND options --pythonpath "${directory}")
  endforeach()

  # The stamp is the output, so that a schedule that emits the same text recompiles nothing.
  add_custom_command(
    OUTPUT "${stem}.stamp"
    BYPRODUCTS ${generated} "${stem}.flags"
    COMMAND "${LOOPWRIGHT_PYTHON}" -P -m loopwright compile ${files} ${options} --quiet --flags
      --outdir "${home}" --stem "${name}" --stamp "${stem}.stamp"
    DEPENDS ${files} ${arg_DEPENDS}
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Scheduling ${name}"
    VERBATIM)

  set(kind "")
  foreach(each STATIC SHARED OBJECT)
    if(arg_${each})
      set(kind ${each})
    endif()
  endforeach()
  add_library(${name} ${kind} "${stem}.stamp" ${generated})
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${home}>")
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # Which instructions and threads the code uses is known only once it has been scheduled.
  if(language STREQUAL CUDA)
    string(REPLACE sm_ "" capability ${arg_ARCH})
    set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES ${capability})
    target_compile_options(${name} PRIVATE "--options-file=${stem}.flags")
    target_include_directories(${name} SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  else()
    target_compile_features(${name} PRIVATE c_std_11)
    target_compile_options(${name} PRIVATE "@${stem}.flags" "$<$<CONFIG:>:-O3>")
  endif()
  if("C" IN_LIST languages)
    find_package(OpenMP QUIET COMPONENTS C)
    target_link_libraries(${name} PRIVATE ${OpenMP_C_LIBRARIES})
  endif()
  target_link_libraries(${name} PRIVATE m)
endfunction()

cmake_policy(POP)
