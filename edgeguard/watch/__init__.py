"""`edgeguard watch`: from a source of frames to a stream of events."""
