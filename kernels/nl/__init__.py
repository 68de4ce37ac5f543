"""The loops of the AMPL .nl reader: from bytes to tokens, and from tokens to terms."""
