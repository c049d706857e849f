# A mixture of experts with 40 billion parameters on 512 NPUs. Each token visits 6 of 64 experts.
version: 1
model: {layers: 24, hidden: 4096, kv_hidden: 1024, ffn: 2048, experts: 64, active_experts: 6}
batch: {sequence: 4096, microbatch: 1, microbatches: 8}
parallel: {pipeline: 4, data: 128, expert: 32}
tflops: 180  # An assumption: put in what one of your NPUs achieves.
