import sys

from chaser_trio.cli import main

sys.exit(main())
