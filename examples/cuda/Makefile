# Regenerates the exact source of kernels.cu. Needs nvcc, and gpuasm on the path.
TARGETS := sm_75 sm_80 sm_90 sm_100 sm_120

all: $(TARGETS:%=kernels.%.s)

$(TARGETS:%=kernels.%.s): kernels.%.s: kernels.cu
	nvcc -cubin -arch=$* $< -o $*.cubin
	gpuasm dis $*.cubin -o $@
	rm $*.cubin
