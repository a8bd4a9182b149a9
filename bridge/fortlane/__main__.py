"""`python -m fortlane`."""

from fortlane.cli.main import main

raise SystemExit(main())
