"""`fortlane tune`: time the calls of a script under the settings that "auto" does not race."""
