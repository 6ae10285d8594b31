"""An integration for each library through which programs reach CUDA."""
