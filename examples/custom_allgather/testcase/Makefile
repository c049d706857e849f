# PACKAGE is where the operator's package was installed.
export PACKAGE ?= $(or $(ASCEND_CUSTOM_OPP_PATH),$(ASCEND_HOME_PATH))/opp/vendors/cust

# The shell expands the paths, so that they may hold spaces.
custom_allgather_aicpu: main.cc
	$(CXX) -std=c++17 -O1 -Wall -pthread $(CXXFLAGS) $< -o $@ \
	  -I"$$ASCEND_HOME_PATH/include" -I"$$PACKAGE/include" \
	  -L"$$ASCEND_HOME_PATH/lib64" -L"$$PACKAGE/lib64" \
	  -Xlinker -rpath -Xlinker "$$PACKAGE/lib64" \
	  -lhccl_custom_allgather_aicpu -lhccl -lhcomm -lascendcl

.PHONY: test clean
test: custom_allgather_aicpu
	./$<

clean:
	rm -f custom_allgather_aicpu
