"""The VAEs: networks, training, latent fits and walks."""
