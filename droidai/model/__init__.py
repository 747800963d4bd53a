"""Reading and building .tflite models, their inputs, and comparing their outputs."""
