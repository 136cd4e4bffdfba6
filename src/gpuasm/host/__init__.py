"""Files, threads and the C++ runtime of the machine that gpuasm runs on."""
