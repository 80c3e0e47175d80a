"""`python -m numgpu`."""

import sys

from numgpu.cli import main

if __name__ == "__main__":
    sys.exit(main())
