# A dense transformer with 68 billion parameters in its layers, on 512 NPUs.
version: 1
model: {layers: 80, hidden: 8192, kv_hidden: 1024, ffn: 28672, dtype: bf16}
batch: {sequence: 4096, microbatch: 1, microbatches: 8}
parallel: {tensor: 8, pipeline: 4, data: 16}
tflops: 180  # An assumption: put in what one of your NPUs achieves.
