import sys

from uncuda._cli import main

sys.exit(main())
