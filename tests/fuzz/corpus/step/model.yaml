model: {layers: 2, hidden: 64, kv_hidden: 16, ffn: 32, experts: 4, active_experts: 2}
batch: {sequence: 16, microbatch: 1, microbatches: 2}
parallel: {tensor: 2, pipeline: 2, data: 2, expert: 2}
tflops: 180
