version: 1
model: {layers: 2, hidden: 1024, ffn: 4096}
batch: {sequence: 512, microbatch: 1, microbatches: 2}
parallel: {tensor: 2, data: 4}
tflops: 100
