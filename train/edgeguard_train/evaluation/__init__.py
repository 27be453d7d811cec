"""`edgeguard evaluate`: what a guard catches, what gets through, and what it flags wrongly."""
