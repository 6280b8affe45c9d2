"""Policies as ONNX files: writing offbench's own, and playing anyone's."""
