"""vLLM and its plug-ins."""
