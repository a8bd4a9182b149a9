"""`python -m fortlane`."""

from fortlane.cli import main

raise SystemExit(main())
