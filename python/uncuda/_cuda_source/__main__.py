"""`python -m uncuda._cuda_source`, the older spelling of `uncuda nvcc`."""

import sys

from .driver import main

sys.exit(main(sys.argv[1:]))
