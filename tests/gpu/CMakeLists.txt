# The machine with the GPU has no clang, so the checks' probes are built here, into build/gpu/.
set(object ${CMAKE_SOURCE_DIR}/build/gpu/hooks.bpf.o)
gputap_probe_object(${CMAKE_CURRENT_SOURCE_DIR}/hooks.bpf.c ${object})
add_custom_target(gpu_probes ALL DEPENDS ${object})
add_dependencies(product gpu_probes)

# Nor has it glibc 2.28. build/gpu/old-lib64/ holds a job, and all that it and CUPTI need of a system.
if(NOT GPUTAP_SANITIZE)
  set(folder ${CMAKE_SOURCE_DIR}/build/gpu/old-lib64)
  set(libraries ld-linux-x86-64.so.2 libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1
    libutil.so.1)
  list(TRANSFORM libraries PREPEND ${CMAKE_PREFIX_PATH}/x86_64-conda-linux-gnu/sysroot/lib64/)
  add_executable(old_job old_job.cc)
  set_target_properties(old_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
  target_include_directories(old_job PRIVATE ${CMAKE_SOURCE_DIR}/bench)
  target_link_options(old_job PRIVATE -static-libstdc++ -static-libgcc)
  target_link_libraries(old_job ${CMAKE_PREFIX_PATH}/lib/libcudart_static.a Threads::Threads
    ${CMAKE_DL_LIBS} rt)
  add_custom_command(TARGET old_job POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E copy ${libraries} ${CMAKE_PREFIX_PATH}/lib/libgcc_s.so.1 ${folder})
  add_dependencies(product old_job)
endif()
