# The compilers of the pinned environment, which is named by the variable GPUTAP_ENV.
set(prefix $ENV{GPUTAP_ENV})
if(NOT prefix)  # a bare `ninja` that configures again
  set(prefix ${CMAKE_PREFIX_PATH})
endif()
set(CMAKE_PREFIX_PATH ${prefix} CACHE PATH "")
set(CMAKE_CXX_COMPILER_LAUNCHER ${prefix}/bin/ccache)
if("$ENV{GPUTAP_COMPILER}" STREQUAL clang)
  set(CMAKE_CXX_COMPILER ${prefix}/bin/clang++)
else()
  set(CMAKE_CXX_COMPILER ${prefix}/bin/x86_64-conda-linux-gnu-g++)
endif()
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=mold")
