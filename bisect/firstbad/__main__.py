import sys

from firstbad.cli import main

sys.exit(main())
