"""Libraries through which programs reach CUDA. Activation applies each integration."""
