# A mixture of experts with 46 billion parameters on 512 NPUs. Each token visits 2 of 16 experts.
version: 1
model: {layers: 16, hidden: 4096, kv_hidden: 1024, ffn: 14336, experts: 16, active_experts: 2}
batch: {sequence: 4096, microbatch: 1, microbatches: 4}
parallel: {pipeline: 2, data: 256, expert: 16}
tflops: 180  # An assumption: put in what one of your NPUs achieves.
