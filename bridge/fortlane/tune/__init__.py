"""`fortlane tune`: time the calls of a script under other settings, and keep the winners for "auto"."""
