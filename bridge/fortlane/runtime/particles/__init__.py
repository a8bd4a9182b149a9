"""Keep particles in containers whose memory Python owns."""
