# One iteration for each repetition, and tiny sizes.
export BENCHMARK_MIN_TIME=0.001
mv benchmarks/simulator.py benchmarks/whole.py
printf '#!/bin/sh\nexec benchmarks/whole.py --trial "$@"\n' >benchmarks/simulator.py
chmod +x benchmarks/simulator.py
