# Builds $(PROGRAM) from main.cpp, against the CANN that ASCEND_HOME_PATH names.
ifndef ASCEND_HOME_PATH
$(error ASCEND_HOME_PATH is not set: run `eval "$$(plait env)"`, or source a CANN's set_env.sh)
endif

CXXFLAGS ?= -O2

$(PROGRAM): main.cpp ../example.hpp
	$(CXX) -std=c++11 -Wall -Wextra -Werror -pthread $(CXXFLAGS) -I"$$ASCEND_HOME_PATH/include" $< \
	  -L"$$ASCEND_HOME_PATH/lib64" -lhccl -lascendcl $(MPI_FLAGS) -o $@

.PHONY: test clean
test: $(PROGRAM)
	$(LAUNCHER) ./$(PROGRAM)

clean:
	$(RM) $(PROGRAM)
