"""`fortlane init`: a first manifest, from a build's log or from plain sources. Start at command.py."""
