"""Check every CUDA instruction and app on a GPU, and time the apps. See docs/cuda-running.md."""
