"""Models from other frameworks, and for them: PyTorch checkpoints in, and ONNX out."""
