# Stand-ins for NVIDIA's libraries and PyTorch, and jobs that use them. Like a real job, they bring
# no C++ runtime that the agent could lean on.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
add_compile_options(-O1 -fno-optimize-sibling-calls -Wno-deprecated-declarations)
if(NOT GPUTAP_SANITIZE)
  add_link_options(-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
endif()
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

add_library(cuda SHARED cuda.cc)
set_target_properties(cuda PROPERTIES VERSION 580.65.06 SOVERSION 1)

# A driver from before cuCtxRecordEvent.
add_library(old_cuda SHARED cuda.cc)
target_compile_definitions(old_cuda PRIVATE STANDIN_OLD_DRIVER)
set_target_properties(old_cuda PROPERTIES OUTPUT_NAME cuda VERSION 580.65.06 SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin/old-driver)

add_library(cupti SHARED cupti.cc counters.cc)
set_target_properties(cupti PROPERTIES VERSION 2025.3.1 SOVERSION 13
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin/cupti)

foreach(helper nvperf_host nvperf_target)
  add_library(${helper} SHARED nvperf.cc)
  set_target_properties(${helper} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin/cupti)
endforeach()

add_library(nvidia-ml SHARED nvml.cc)
set_target_properties(nvidia-ml PROPERTIES SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin/nvml)

add_library(torch_cpu SHARED torch.cc)
target_link_libraries(torch_cpu job)
add_library(torch_cuda SHARED torch_collectives.cc)
target_link_libraries(torch_cuda torch_cpu)
add_library(c10_cuda SHARED torch_allocator.cc)
target_link_libraries(c10_cuda torch_cpu)

add_library(neighbour SHARED neighbour.cc)
target_link_libraries(neighbour cupti)
set_target_properties(neighbour PROPERTIES INSTALL_RPATH "$ORIGIN/cupti")

add_library(job SHARED job.cc)
target_link_libraries(job cuda)
add_library(nccl SHARED nccl.cc)
target_link_libraries(nccl job)

add_executable(native_job native_job.cc)
target_link_libraries(native_job job)

add_library(saboteur SHARED saboteur.cc)
add_library(python3.99 SHARED future_python.cc)

file(GLOB more_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file ${more_lists})
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
