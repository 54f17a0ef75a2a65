"""A VAE in plain torch, with no finance: its network, its loss, and the loop that trains it."""
