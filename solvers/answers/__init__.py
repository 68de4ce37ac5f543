"""What turns an interior point or a certificate into an answer that people can act on."""
