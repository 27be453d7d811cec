"""ONNX work: turning any classifier into a guard, and calibrating it."""
