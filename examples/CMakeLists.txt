cmake_minimum_required(VERSION 3.16)
project(synth CXX)
add_compile_options(-g)
find_package(GTest REQUIRED)
add_executable(synth_test synth_test.cc)
target_link_libraries(synth_test GTest::gtest_main)
enable_testing()

# add_gate(NAME PROGRAM OPTION...): a test that runs the program under callblame.
function(add_gate name program)
	add_test(NAME ${name} COMMAND callblame run ${ARGN} -- $<TARGET_FILE:${program}>)
endfunction()

add_gate(table synth_test --watch allocations --own *_Test::TestBody -o table.txt)
add_gate(no_leaks synth_test --budget ${CMAKE_SOURCE_DIR}/leaks.budget)
add_gate(real_time synth_test --forbid Synth::process)
